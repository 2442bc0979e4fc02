//! Reduces a failure with the user's command as the oracle. Exit statuses are those of
//! `git bisect run`.

use super::build_oracle::ReductionReport;
use crate::build::{ExitReason, TempDirectory, TestCommand};
use crate::kconfig::dotconfig;
use crate::kconfig::dotconfig::Answers;
use crate::reduce::{SearchHints, TestResult, reduce};
use crate::sample::ConfigSpace;
use anyhow::{Result, ensure};
use std::path::Path;
use std::time::Duration;

impl ReductionReport {
    /// Reduces the configuration `values`, under which `test` fails.
    pub(crate) fn from_command(
        space: &ConfigSpace,
        values: &Answers,
        test: &TestCommand,
        working_directory: &Path,
        timeout: Duration,
    ) -> Result<ReductionReport> {
        let temp_directory = TempDirectory::new()?;
        let config_path = temp_directory.path().join(".config");
        let progress = crate::build::create_progress_bar();
        let mut run_count = 0;
        let mut first_exit_reason = None;
        let mut oracle = |values: &Answers| {
            run_count += 1;
            progress.set_message(format!("run {run_count}"));
            crate::base::write_atomically(
                &config_path,
                dotconfig::encode(&space.format_config(values)),
            )?;
            let (exit_reason, log) = test.run(working_directory, &config_path, timeout)?;
            if run_count == 1 {
                ensure!(
                    exit_reason != ExitReason::Exit(125),
                    "the command exits with 125 (skip) for the original configuration: {}",
                    log.lines().last().unwrap_or_default()
                );
                let program = &test.0[0];
                ensure!(
                    exit_reason != ExitReason::Exit(127) || which::which(program).is_ok(),
                    "cannot find the command {program}"
                );
            }
            let original_exit_reason = *first_exit_reason.get_or_insert(exit_reason);
            Ok(match exit_reason {
                ExitReason::SUCCESS => TestResult::Passes,
                ExitReason::Exit(1..125) => TestResult::Fails,
                ExitReason::Exit(125) => TestResult::Inconclusive,
                _ if exit_reason == original_exit_reason => TestResult::Fails,
                _ => TestResult::Inconclusive,
            })
        };
        let outcome = reduce(space, values, &SearchHints::default(), &mut oracle)?;
        Ok(ReductionReport { outcome, message: None, run_count })
    }
}
