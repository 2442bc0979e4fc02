//! Helpers of both test binaries.
#![allow(dead_code, reason = "each test binary uses a part of the helpers")]

pub(crate) mod campaigns;
pub(crate) mod changes;
pub(crate) mod incremental;
pub(crate) mod missing_dependency;
pub(crate) mod reduction;
pub(crate) mod sampling;
pub(crate) mod stats_export;

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;
use tempfile::TempDir;

pub(crate) const BLOCK_RULES: &str = "--rule=dead-block,undead-block,dead-file";

pub(crate) struct Run {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Run {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stderr))
    }

    pub(crate) fn findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }
}

/// A command that the developer's own build settings and cache do not reach.
pub(crate) fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for variable in ["ARCH", "CROSS_COMPILE", "LLVM", "CC", "MAKEFLAGS", "KCONFIG_CONFIG"] {
        command.env_remove(variable);
    }
    let home = Path::new(env!("CARGO_TARGET_TMPDIR"));
    command
        .env("XDG_CACHE_HOME", home.join("cache"))
        .env("XDG_CONFIG_HOME", home.join("config"))
        .env("XDG_STATE_HOME", home.join("state"));
    command
}

pub(crate) fn command(tree: &Path) -> Command {
    let mut command = isolated(env!("CARGO_BIN_EXE_coroner"));
    command.arg("-C").arg(tree);
    command
}

pub(crate) fn coroner(tree: &Path, arguments: &[&str]) -> Run {
    command(tree).args(arguments).output().unwrap().into()
}

/// Runs a helper program that must succeed.
pub(crate) fn run(command: &mut Command) -> Run {
    let run = Run::from(command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")));
    assert_eq!(run.status, 0, "{command:?}\n{}\n{}", run.stdout, run.stderr);
    run
}

pub(crate) fn corpus(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name)
}

pub(crate) fn write(tree: &Path, file: &str, text: impl AsRef<[u8]>) {
    let path = tree.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // In a linked copy this removes the link, and leaves the shared file alone.
    drop(fs::remove_file(&path));
    fs::write(path, text).unwrap();
}

pub(crate) fn read(tree: &Path, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(tree.join(file)).unwrap()).into_owned()
}

pub(crate) fn append(tree: &Path, file: &str, text: &str) {
    write(tree, file, read(tree, file) + text);
}

pub(crate) fn replace(tree: &Path, file: &str, from: &str, to: &str) {
    let text = read(tree, file);
    assert!(text.contains(from), "{file} lacks {from:?}");
    write(tree, file, text.replacen(from, to, 1));
}

/// Returns the unified diff that changes `file` from `old_text` to `new_text`.
pub(crate) fn format_diff(file: &str, old_text: &str, new_text: &str) -> String {
    let old_name = if old_text.is_empty() { "/dev/null".into() } else { format!("a/{file}") };
    let diff = similar::TextDiff::from_lines(old_text, new_text);
    diff.unified_diff().header(&old_name, &format!("b/{file}")).to_string()
}

pub(crate) fn line_of(tree: &Path, file: &str, text: &str) -> usize {
    1 + read(tree, file)
        .lines()
        .position(|line| line.contains(text))
        .unwrap_or_else(|| panic!("{file} lacks {text:?}"))
}

pub(crate) fn tree(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    files.iter().for_each(|(file, text)| write(directory.path(), file, text));
    directory
}

pub(crate) fn copy_of(tree: &Path) -> TempDir {
    let directory = TempDir::new().unwrap();
    run(Command::new("cp").arg("-r").arg(tree.join(".")).arg(directory.path()));
    directory
}

/// A copy made of hard links. Change it only through [`write`].
pub(crate) fn linked_copy_of(tree: &Path) -> TempDir {
    let directory = TempDir::new_in(kernels()).unwrap();
    run(Command::new("cp").arg("-al").arg(tree.join(".")).arg(directory.path()));
    directory
}

/// Every entry's name, size, mode and times.
pub(crate) fn snapshot(tree: &Path) -> String {
    // Other tests link to the same files, and that changes their ctime.
    let shared = ["-not", "-type", "d", "-links", "+1", "-printf", "%P %s %m %T@\n"];
    let listing = run(Command::new("find").arg(tree).args(shared).args([
        "-o",
        "-printf",
        "%P %s %m %T@ %C@\n",
    ]))
    .stdout;
    let mut lines: Vec<&str> = listing.lines().collect();
    lines.sort_unstable();
    lines.join("\n")
}

fn kernels() -> PathBuf {
    std::env::var_os("CORONER_TEST_KERNELS")
        .map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from)
}

/// Debian's source of a kernel, unpacked on first use.
pub(crate) fn linux(version: &str) -> PathBuf {
    static UNPACKING: Mutex<()> = Mutex::new(());
    let _guard = UNPACKING.lock().unwrap();
    let name = format!("linux-source-{version}");
    let tree = kernels().join(&name);
    if !tree.exists() {
        let unpacked = TempDir::new_in(kernels()).unwrap();
        run(Command::new("tar")
            .arg("-xf")
            .arg(format!("/usr/src/{name}.tar.xz"))
            .arg("-C")
            .arg(unpacked.path()));
        fs::rename(unpacked.path().join(name), &tree).unwrap();
    }
    tree
}

/// A kernel's own make, in a build directory of its own.
pub(crate) struct Kernel {
    pub(crate) tree: PathBuf,
    pub(crate) build: TempDir,
    pub(crate) variables: Vec<(&'static str, &'static str)>,
}

impl Kernel {
    pub(crate) fn new(tree: &Path, variables: &[(&'static str, &'static str)]) -> Kernel {
        Kernel {
            tree: tree.to_owned(),
            build: TempDir::new().unwrap(),
            variables: variables.to_vec(),
        }
    }

    pub(crate) fn make(&self, arguments: &[&str]) -> Run {
        let mut make = isolated("make");
        make.args(["-s", "-j2", "-C"])
            .arg(&self.tree)
            .arg(format!("O={}", self.build.path().display()));
        run(make.envs(self.variables.iter().copied()).args(arguments))
    }

    /// What a finding's `config` field is for.
    pub(crate) fn allnoconfig_with(&self, settings: &Value) {
        let lines = settings
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| format!("CONFIG_{name}={}\n", value.as_str().unwrap()));
        write(self.build.path(), "given", String::from_iter(lines));
        self.make(&["allnoconfig", "KCONFIG_ALLCONFIG=given"]);
    }

    pub(crate) fn coroner(&self, arguments: &[&str]) -> Run {
        command(&self.tree)
            .envs(self.variables.iter().copied())
            .args(arguments)
            .output()
            .unwrap()
            .into()
    }

    pub(crate) fn config_path(&self) -> String {
        self.build.path().join(".config").display().to_string()
    }

    pub(crate) fn config(&self) -> String {
        read(self.build.path(), ".config")
    }

    pub(crate) fn assert_olddefconfig_changes_nothing(&self) -> Run {
        let ours = self.config();
        let log = self.make(&["olddefconfig"]);
        let theirs = self.config();
        let difference = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
        assert!(
            ours == theirs,
            "{:?}: ours and conf's first differ at {difference:?}",
            self.variables
        );
        log
    }
}

/// How many rounds a sampled test makes. `CORONER_TEST_ROUNDS` asks for a thorough run.
pub(crate) fn rounds(default_count: u64) -> u64 {
    std::env::var("CORONER_TEST_ROUNDS").map_or(default_count, |rounds| rounds.parse().unwrap())
}

/// A command that finds the coroner under test, and has a git identity of its own.
pub(crate) fn in_repository(program: impl AsRef<std::ffi::OsStr>, tree: &Path) -> Command {
    let directory = Path::new(env!("CARGO_BIN_EXE_coroner")).parent().unwrap();
    let mut command = isolated(program);
    command
        .current_dir(tree)
        .env("PATH", format!("{}:{}", directory.display(), std::env::var("PATH").unwrap()));
    let identity = [("NAME", "Test"), ("EMAIL", "test@example.org")];
    for (role, (field, value)) in
        ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| identity.map(|part| (role, part)))
    {
        command.env(format!("GIT_{role}_{field}"), value);
    }
    command.env("GIT_CONFIG_GLOBAL", "/dev/null");
    command
}

pub(crate) fn git(tree: &Path, arguments: &[&str]) -> String {
    run(in_repository("git", tree)
        .args(["-c", "gc.auto=0", "-c", "core.looseCompression=0"])
        .args(arguments))
    .stdout
}

pub(crate) fn commit(tree: &Path, subject: &str) {
    git(tree, &["add", "-Af"]);
    git(tree, &["commit", "-qm", subject]);
}
