//! Confines a tree's own code: it reads only the tree and the tools, writes only to the scratch
//! directory, and reaches no socket and no other process. `docs/sandbox.md` is the manual.
//!
//! Landlock restricts file access, read-only mounts protect file metadata, and a seccomp filter
//! restricts the rest. Where the host lacks a mechanism, the filter passes the affected system
//! calls to a supervisor thread, which executes them only within the scratch directory.

mod confinement;
pub(crate) mod directory;
mod emulation;
mod filter;
mod rename;
mod supervisor;
mod syscalls;
mod tools;

use super::machine_failure;
use super::process::{self, ProcessOutput};
use super::scheduler::ProcessSlot;
use anyhow::{Context, Result, anyhow, ensure};
use confinement::{Confinement, Mechanisms};
use filter::{Policy, Signals};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use std::ffi::{CString, OsStr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Once};
use std::time::Duration;

/// The timeout of one command. No step of a check takes nearly this long.
const TIMEOUT: Duration = Duration::from_secs(900);

/// The first Landlock ABI versions that allow renames across directories, restrict truncation,
/// and restrict signals.
const RENAME_ABI: i64 = 2;
const TRUNCATION_ABI: i64 = 3;
const SIGNAL_ABI: i64 = 6;

/// The origin of the sandboxed code, which determines the mechanisms that the host must support.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    /// Any build. It runs fully confined or not at all.
    Untrusted,
    /// The Kconfig probes of the user's working tree. They run as confined as the host allows.
    OwnProbes,
}

#[derive(Clone)]
pub(crate) struct Sandbox {
    writable_directory: PathBuf,
    confinement: Arc<Confinement>,
}

impl Sandbox {
    /// `writable_directory` must be canonical. The installations of `tools` become readable.
    pub(crate) fn new(
        readable_paths: &[&Path],
        writable_directory: &Path,
        tools: &[PathBuf],
        trust: Trust,
    ) -> Result<Sandbox> {
        std::fs::create_dir_all(writable_directory.join("tmp"))?;
        let ruleset = create_ruleset(readable_paths, writable_directory, tools)?.map(Arc::new);
        let start_first = |candidates: Vec<Mechanisms>| {
            let mut result = Err(anyhow!("no confinement mechanism is available"));
            for mechanisms in candidates {
                result = result
                    .or_else(|_| Sandbox::start(writable_directory, ruleset.clone(), mechanisms));
            }
            result
        };
        let complete = if ruleset.is_some() {
            let can_rename = can_rename_across_directories(writable_directory)?;
            start_first(list_complete_mechanisms(query_landlock_abi(), can_rename)).context(
                "this host allows neither a mount namespace nor a seccomp supervisor that can \
                 confine a build; allow unprivileged user namespaces",
            )
        } else {
            Err(anyhow!("this kernel has no Landlock, which Linux 5.13 and later can enable"))
        };
        match complete {
            Err(error) if trust == Trust::OwnProbes => {
                static NOTE: Once = Once::new();
                NOTE.call_once(|| {
                    eprintln!(
                        "note: the Kconfig probes of your working tree run in a partial sandbox: \
                         {error}"
                    );
                });
                start_first(list_partial_mechanisms()).context("cannot start a process")
            }
            result => result,
        }
    }

    /// Fails unless a trial command succeeds under `mechanisms`.
    fn start(
        writable_directory: &Path,
        ruleset: Option<Arc<OwnedFd>>,
        mechanisms: Mechanisms,
    ) -> Result<Sandbox> {
        let confinement = Arc::new(Confinement::new(writable_directory, ruleset, mechanisms)?);
        let sandbox = Sandbox { writable_directory: writable_directory.to_owned(), confinement };
        // The supervisor must be allowed to read the memory of the caller, which Yama can forbid.
        let script = match mechanisms.policy {
            Some(policy) if policy.supervises_metadata => "chmod 700 tmp",
            Some(policy) if policy.supervises_renames => {
                "mkdir -p old && mv old tmp && rmdir tmp/old"
            }
            _ => ":",
        };
        let mut trial = sandbox.create_command("/bin/sh", writable_directory);
        trial.args(["-c", &format!("PATH=$PATH:/usr/bin:/bin; {script}")]);
        let output = process::run_with_output(&mut trial, TIMEOUT).context("cannot run /bin/sh")?;
        ensure!(output.succeeded, "{}", output.first_error_line());
        Ok(sandbox)
    }

    /// Returns a confined command. It inherits only the environment variables that locate tools.
    pub(crate) fn create_command(
        &self,
        program: impl AsRef<OsStr>,
        working_directory: &Path,
    ) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(tools::list_tool_variables());
        command.env("HOME", &self.writable_directory);
        command.env("TMPDIR", self.writable_directory.join("tmp"));
        command.envs([("LC_ALL", "C"), ("CCACHE_DISABLE", "1")]);
        process::tie_to_parent(&mut command, process::Leadership::Session);
        let confinement = self.confinement.clone();
        // A path with a NUL byte becomes the empty path, for which `chdir` fails.
        let directory = CString::new(working_directory.as_os_str().as_bytes()).unwrap_or_default();
        // SAFETY: `apply` neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || confinement.apply(&directory)) };
        command
    }

    pub(crate) fn run(&self, command: &mut Command) -> Result<ProcessOutput> {
        let _slot = ProcessSlot::acquire();
        let result = process::run_with_output(command, TIMEOUT);
        if result.as_ref().map_or(true, |output| output.is_machine_failure) {
            machine_failure::record();
        }
        result.with_context(|| format!("cannot run {}", command.get_program().display()))
    }
}

/// Returns the combinations that keep every guarantee together with Landlock, best first.
fn list_complete_mechanisms(landlock_abi: i64, can_rename: bool) -> Vec<Mechanisms> {
    let mut candidates = Vec::new();
    for has_read_only_mounts in [true, false] {
        let policy = Policy {
            supervises_metadata: !has_read_only_mounts,
            supervises_renames: landlock_abi < RENAME_ABI || !can_rename,
            restricts_truncation: landlock_abi < TRUNCATION_ABI && !has_read_only_mounts,
            signals: if landlock_abi < SIGNAL_ABI { Signals::Supervised } else { Signals::Allowed },
        };
        candidates.push(Mechanisms { has_read_only_mounts, policy: Some(policy) });
        // A process can have only one supervisor, and a container manager may already be it.
        let unsupervised = Policy { signals: Signals::Denied, ..policy };
        if policy.needs_supervisor() && !unsupervised.needs_supervisor() {
            candidates.push(Mechanisms { has_read_only_mounts, policy: Some(unsupervised) });
        }
    }
    candidates
}

/// Returns the combinations that need neither Landlock nor a supervisor, best first.
fn list_partial_mechanisms() -> Vec<Mechanisms> {
    let mut candidates = Vec::new();
    for policy in [Some(Policy { signals: Signals::Denied, ..Policy::default() }), None] {
        for has_read_only_mounts in [true, false] {
            candidates.push(Mechanisms { has_read_only_mounts, policy });
        }
    }
    candidates
}

/// Returns `None` on a kernel without Landlock.
fn create_ruleset(
    readable_paths: &[&Path],
    writable_directory: &Path,
    tools: &[PathBuf],
) -> Result<Option<OwnedFd>> {
    let read = AccessFs::from_read(ABI::V6);
    let all = AccessFs::from_all(ABI::V6);
    let ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(readable_paths, read))?
        .add_rules(path_beneath_rules(tools::list_tool_paths(tools, readable_paths), read))?
        .add_rules(path_beneath_rules([writable_directory, Path::new("/dev/null")], all))?;
    Ok(ruleset.into())
}

/// Returns a negative number on a kernel without Landlock.
fn query_landlock_abi() -> i64 {
    const LANDLOCK_CREATE_RULESET_VERSION: libc::c_ulong = 1;
    let no_attributes = std::ptr::null::<libc::c_void>();
    // SAFETY: with this flag the call accesses no memory.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            no_attributes,
            0_usize,
            LANDLOCK_CREATE_RULESET_VERSION,
        )
    };
    version as i64
}

/// A Landlock ruleset around coroner itself can forbid this, whatever the kernel supports.
fn can_rename_across_directories(writable_directory: &Path) -> Result<bool> {
    let source = writable_directory.join("rename-trial");
    let target = writable_directory.join("tmp/rename-trial");
    std::fs::write(&source, "")?;
    let can_rename = std::fs::rename(&source, &target).is_ok();
    std::fs::remove_file(if can_rename { target } else { source })?;
    Ok(can_rename)
}
