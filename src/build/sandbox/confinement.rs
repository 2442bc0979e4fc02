//! Confines a child process between `fork` and `exec`. No method of [`Confinement`] but `new` may
//! allocate or take a lock, because another thread may have held that lock during the fork.

use super::filter::{Policy, compile_filter};
use super::supervisor::Supervisor;
use super::syscalls::Abi;
use crate::build::process::check_result;
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::mount::MountPropagationFlags;
use rustix::process::{Resource, Rlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};
use std::ffi::{CStr, CString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

const FIRST_INHERITED_DESCRIPTOR: RawFd = 3;

/// The mechanisms that confine a process in addition to Landlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mechanisms {
    pub(crate) has_read_only_mounts: bool,
    /// `None` means no seccomp filter.
    pub(crate) policy: Option<Policy>,
}

pub(crate) struct Confinement {
    writable_directory: CString,
    ruleset: Option<Arc<OwnedFd>>,
    has_read_only_mounts: bool,
    filter: Option<Vec<libc::sock_filter>>,
    supervisor: Option<Supervisor>,
    uid_map: String,
    gid_map: String,
}

impl Confinement {
    pub(crate) fn new(
        writable_directory: &Path,
        ruleset: Option<Arc<OwnedFd>>,
        mechanisms: Mechanisms,
    ) -> io::Result<Confinement> {
        let abis = Abi::list_host_abis();
        if abis.is_empty() && mechanisms.policy.is_some() {
            let architecture = std::env::consts::ARCH;
            return Err(io::Error::other(format!("there is no seccomp filter for {architecture}")));
        }
        let mut supervisor = None;
        if mechanisms.policy.is_some_and(Policy::needs_supervisor) {
            supervisor = Some(Supervisor::start(writable_directory)?);
        }
        let uid = rustix::process::geteuid().as_raw();
        let gid = rustix::process::getegid().as_raw();
        Ok(Confinement {
            writable_directory: CString::new(writable_directory.as_os_str().as_bytes())?,
            ruleset,
            has_read_only_mounts: mechanisms.has_read_only_mounts,
            filter: mechanisms.policy.map(|policy| compile_filter(abis, policy)),
            supervisor,
            uid_map: format!("{uid} {uid} 1"),
            gid_map: format!("{gid} {gid} 1"),
        })
    }

    /// Irreversibly confines the calling process, and moves it to `working_directory`.
    pub(crate) fn apply(&self, working_directory: &CStr) -> io::Result<()> {
        close_descriptors_on_exec()?;
        if self.has_read_only_mounts {
            self.enter_mount_namespace()?;
            self.mount_read_only()?;
        }
        rustix::process::chdir(working_directory)?;
        // A crash handler of the host would store the core dump outside the scratch directory.
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        drop_capabilities()?;
        if let Some(ruleset) = &self.ruleset {
            // SAFETY: the call takes a descriptor and flags, and accesses no memory.
            check_result(unsafe {
                libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0)
            })?;
        }
        self.install_filter()
    }

    fn enter_mount_namespace(&self) -> io::Result<()> {
        // SAFETY: without CLONE_FILES, `unshare` invalidates nothing that the process owns.
        let unshare = |flags| check_result(unsafe { libc::unshare(flags) });
        if unshare(libc::CLONE_NEWNS).is_ok() {
            return Ok(());
        }
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
        write_file(c"/proc/self/setgroups", "deny")?;
        write_file(c"/proc/self/uid_map", &self.uid_map)?;
        write_file(c"/proc/self/gid_map", &self.gid_map)
    }

    /// Fails with `EBUSY` while any file of the new namespace is open for writing.
    fn mount_read_only(&self) -> io::Result<()> {
        let writable = self.writable_directory.as_c_str();
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        rustix::mount::mount_change(c"/", private)?;
        rustix::mount::mount_bind(writable, writable)?;
        set_read_only(c"/", true)?;
        set_read_only(writable, false)?;
        // The inherited stdin belongs to a writable mount, where root could `fchmod` /dev/null.
        let null = rustix::fs::open(c"/dev/null", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        // SAFETY: nothing in the child owns descriptor 0.
        check_result(unsafe { libc::dup2(null.as_raw_fd(), libc::STDIN_FILENO) })?;
        Ok(())
    }

    fn install_filter(&self) -> io::Result<()> {
        let Some(filter) = &self.filter else { return Ok(()) };
        let program =
            libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
        let install = |flags: libc::c_ulong| {
            // SAFETY: the kernel only reads `program` and `filter`, which outlive the call.
            check_result(unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
            })
        };
        let Some(supervisor) = &self.supervisor else { return install(0).map(drop) };
        // Since Linux 5.19, a signal need not interrupt a call that the supervisor is executing.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let listener = install(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| install(flags))?;
        // SAFETY: the call returned a new descriptor, which nothing else owns.
        supervisor.send_listener(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
    }
}

/// The descriptors stay open until `exec`, because one of them reports a failure to the parent.
fn close_descriptors_on_exec() -> io::Result<()> {
    let first = FIRST_INHERITED_DESCRIPTOR;
    // SAFETY: with this flag the call closes nothing, and it accesses no memory.
    let result =
        unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    if result == 0 {
        return Ok(());
    }
    // Linux before 5.11 lacks the flag, and some container profiles deny the call.
    let directory =
        rustix::fs::open(c"/proc/self/fd", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 1024];
    let mut entries = RawDir::new(directory, &mut buffer);
    while let Some(entry) = entries.next() {
        if let Ok(name) = entry?.file_name().to_str()
            && let Ok(descriptor) = name.parse::<RawFd>()
            && descriptor >= first
        {
            // SAFETY: the call only sets a flag of the descriptor.
            check_result(unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) })?;
        }
    }
    Ok(())
}

/// Root keeps `CAP_DAC_OVERRIDE`, to read a tree that another user owns. With `no_new_privs`,
/// `exec` cannot restore the other capabilities.
fn drop_capabilities() -> io::Result<()> {
    let kept = rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets)?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}

fn write_file(path: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}

/// Applies to the mount at `path` and to all mounts below it.
fn set_read_only(path: &CStr, is_read_only: bool) -> io::Result<()> {
    let mut attributes =
        libc::mount_attr { attr_set: 0, attr_clr: 0, propagation: 0, userns_fd: 0 };
    if is_read_only {
        attributes.attr_set = libc::MOUNT_ATTR_RDONLY;
    } else {
        attributes.attr_clr = libc::MOUNT_ATTR_RDONLY;
    }
    // SAFETY: the kernel only reads `path` and `attributes`, which outlive the call.
    check_result(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &attributes,
            size_of_val(&attributes),
        )
    })?;
    Ok(())
}
