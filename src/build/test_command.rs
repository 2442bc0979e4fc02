//! The user's test command. It may need a board or a network, so it runs outside the sandbox.

use super::process::{self, ExitReason};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::Duration;

/// A program and its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TestCommand(pub(crate) Vec<String>);

impl TestCommand {
    /// Resolves a relative program path against `base_directory`, so that the command can run in any
    /// directory. Returns `None` if `words` is empty.
    pub(crate) fn new(words: &[String], base_directory: &Path) -> Option<Self> {
        let mut words = words.to_vec();
        let program = words.first_mut()?;
        if program.contains('/')
            && let Ok(path) = std::path::absolute(base_directory.join(&*program))
            && path.is_file()
        {
            *program = path.display().to_string();
        }
        Some(Self(words))
    }

    /// Returns the exit reason and the log. A missing program gives exit status 127, as in a shell.
    pub(crate) fn run(
        &self,
        working_directory: &Path,
        config_path: &Path,
        timeout: Duration,
    ) -> Result<(ExitReason, String)> {
        let Self(words) = self;
        let program = &words[0];
        let mut command = std::process::Command::new(program);
        command.args(&words[1..]).current_dir(working_directory).env("KCONFIG_CONFIG", config_path);
        process::tie_to_parent(&mut command, process::Leadership::ProcessGroup);
        match process::run_with_log(command, timeout, process::MAX_LOG_BYTES) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                Ok((ExitReason::Exit(127), format!("{program}: command not found")))
            }
            result => result.with_context(|| format!("cannot run {program}")),
        }
    }
}
