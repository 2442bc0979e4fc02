//! Runs a script in coroner's sandbox, as another user or as on an older host.
#![allow(dead_code, reason = "each test binary uses a part of the helpers")]

use crate::support::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Host {
    /// The arguments of `restrict.c`.
    pub(crate) restrictions: &'static [&'static str],
    pub(crate) landlock_abi: Option<u32>,
}

pub(crate) const CURRENT_USER: Host = Host::new(&[]);
pub(crate) const UNPRIVILEGED: Host = Host::new(&["unprivileged"]);
pub(crate) const NO_NAMESPACES: Host = Host::new(&["unprivileged", "no-namespaces"]);

/// Hosts on which every guarantee of the sandbox holds.
pub(crate) const SUPPORTED_HOSTS: [Host; 7] = [
    CURRENT_USER,
    UNPRIVILEGED,
    NO_NAMESPACES,
    Host::new(&["no-namespaces", "no-close-range"]),
    Host::new(&["unprivileged", "outer-ruleset"]),
    UNPRIVILEGED.with_landlock_abi(1),
    NO_NAMESPACES.with_landlock_abi(1),
];

impl Host {
    pub(crate) const fn new(restrictions: &'static [&'static str]) -> Host {
        Host { restrictions, landlock_abi: None }
    }

    pub(crate) const fn with_landlock_abi(self, version: u32) -> Host {
        Host { landlock_abi: Some(version), ..self }
    }
}

/// The directory of the compiled helper programs.
static HELPERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support/sandbox");
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME"));
    std::fs::create_dir_all(&directory).unwrap();
    let compile = |name: &str, flags: &[&str]| {
        let source = sources.join(name).with_extension("c");
        run(isolated("cc").arg(source).args(flags).arg("-o").arg(directory.join(name)));
    };
    compile("restrict", &[]);
    compile("attempts", &[]);
    compile("old_landlock", &["-shared", "-fPIC", "-ldl"]);
    directory
});

/// A directory with `tree`, which has one dead block, and with `home`, `tmp` and `outside`.
pub(crate) struct Fixture {
    directory: TempDir,
    pub(crate) host: Host,
}

impl Fixture {
    pub(crate) fn new(host: Host) -> Fixture {
        let settings = "[build]\ncommand = \"sh -e script && make\"\nheader = \"config.h\"\n";
        let directory = tree(&[
            ("tree/Kconfig", "config USED\n\tbool \"Used\"\n"),
            ("tree/Makefile", "obj-y += main.o\nall: $(obj-y)\n"),
            ("tree/main.c", "#ifdef CONFIG_MISSPELLED\nint dead;\n#endif\n"),
            ("tree/coroner.toml", settings),
            ("tree/script", ""),
            ("tree/README", "canary"),
            ("outside/file", "canary"),
            ("home/secret", "canary"),
        ]);
        std::fs::create_dir(directory.path().join("tmp")).unwrap();
        let fixture = Fixture { directory, host };
        fixture.copy_helper("old_landlock", "old_landlock.so");
        fixture
    }

    pub(crate) fn path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join(relative_path)
    }

    pub(crate) fn copy_helper(&self, name: &str, relative_path: &str) {
        run(isolated("cp").arg(HELPERS.join(name)).arg(self.path(relative_path)));
    }

    /// Replaces `@ROOT@` in `text` with the fixture's directory.
    pub(crate) fn write(&self, relative_path: &str, text: &str) {
        let root = self.directory.path();
        write(root, relative_path, text.replace("@ROOT@", root.to_str().unwrap()));
    }

    pub(crate) fn write_program(&self, relative_path: &str, script: &str) {
        self.write(relative_path, &format!("#!/bin/sh\n{script}\n"));
        run(isolated("chmod").arg("755").arg(self.path(relative_path)));
    }

    /// Gives all files to the user whom the host runs commands as.
    pub(crate) fn transfer_ownership(&self) {
        if self.host.restrictions.contains(&"unprivileged") && rustix::process::geteuid().is_root()
        {
            run(isolated("chown").args(["-Rh", "65534:65534"]).arg(self.directory.path()));
        }
    }

    /// Returns a command that runs the absolute path `program` on the host, with descriptor 7
    /// open for appending to `outside/log`.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = isolated("/bin/sh");
        command.args(["-c", "exec \"$@\" 7>>\"$0\""]).arg(self.path("outside/log"));
        command.arg(HELPERS.join("restrict")).args(self.host.restrictions);
        command.arg("--").arg(program.as_ref()).current_dir(self.path("tree"));
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command.env("XDG_CACHE_HOME", self.path("home/cache"));
        command.env("XDG_CONFIG_HOME", self.path("home/config"));
        command.env("XDG_STATE_HOME", self.path("home/state"));
        command.env("PATH", SYSTEM_PATH).env_remove("LD_LIBRARY_PATH");
        if let Some(version) = self.host.landlock_abi {
            command.env("LANDLOCK_ABI", version.to_string());
            command.env("LD_PRELOAD", self.path("old_landlock.so"));
        }
        command
    }

    pub(crate) fn coroner(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_coroner"))
    }

    /// Returns a `coroner check` whose build runs `script` first.
    pub(crate) fn prepare_check(&self, script: &str) -> Command {
        self.write("tree/script", script);
        self.transfer_ownership();
        let mut command = self.coroner();
        command.args(["check", "--rule=dead-block"]);
        command
    }

    /// The dead block is confirmed only if the script succeeds.
    pub(crate) fn assert_confirms(&self, check: &mut Command) {
        let run = Run::from(check.output().unwrap());
        assert_eq!(run.status, 1, "{:?}\n{}{}", self.host, run.stdout, run.stderr);
        assert!(run.stdout.contains("= confirmed"), "{:?}\n{}", self.host, run.stdout);
        assert_eq!(self.path("tmp").read_dir().unwrap().count(), 0, "scratch must be removed");
    }

    /// Returns a `PATH` that begins with these directories of the fixture.
    pub(crate) fn build_search_path(&self, directories: &[&str]) -> String {
        let entries = directories.iter().map(|name| format!("{}:", self.path(name).display()));
        entries.collect::<String>() + SYSTEM_PATH
    }
}

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(crate) fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "timeout while waiting until {description}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
