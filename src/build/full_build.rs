//! Builds all or some targets of a configuration from the unmodified sources, and runs the test.

use super::build_directory::BuildDirectory;
use super::context::{BuildContext, SourceMode};
use super::driver::MakeOptions;
use super::process::{self, ExitReason};
use super::scheduler;
use super::source_overlay;
use super::test_command::TestCommand;
use super::toolchain::Toolchain;
use crate::kconfig::{Spec, dotconfig};
use crate::tree::Tree;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::{Duration, Instant};

/// The build directory of a full kernel takes gigabytes, so further cores go to make's `-j`.
const MAX_CONCURRENT_KERNELS: usize = 4;

/// The number of runs that a test must fail to count as deterministic.
const MAX_TEST_RUNS: usize = 3;

/// The settings that all builds of a campaign share.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BuildSettings {
    pub(crate) toolchain: Toolchain,
    pub(crate) test: Option<TestCommand>,
    /// Applies to the build, and separately to each run of the test.
    #[serde(rename = "time_limit")]
    pub(crate) timeout: Duration,
}

#[derive(Clone, Hash, Serialize, Deserialize)]
pub(crate) struct BuildJob {
    /// The text of a complete `.config`.
    pub(crate) config: String,
    /// Empty for the tree's default target.
    pub(crate) targets: Vec<String>,
    /// Whether make continues after the first error, as with `-k`.
    pub(crate) keeps_going: bool,
    /// Whether the test command runs after a successful build.
    pub(crate) is_tested: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BuildStep {
    Build,
    Test,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BuildResult {
    /// The text of `.config` after the build.
    pub(crate) config: String,
    /// The last step that ran.
    pub(crate) step: BuildStep,
    #[serde(rename = "ending")]
    pub(crate) exit_reason: ExitReason,
    pub(crate) log: String,
    /// Whether `step` failed, and passed when it was repeated.
    pub(crate) is_flaky: bool,
    pub(crate) seconds: f64,
    pub(crate) image_bytes: Option<u64>,
}

struct MakeResult {
    exit_reason: ExitReason,
    log: String,
    is_flaky: bool,
}

pub(crate) struct Builder<'a> {
    context: BuildContext,
    spec: &'a Spec,
    settings: &'a BuildSettings,
}

impl<'a> Builder<'a> {
    pub(crate) fn open(
        tree: &'a Tree,
        spec: &'a Spec,
        settings: &'a BuildSettings,
    ) -> Result<Self> {
        let toolchain = &settings.toolchain;
        ensure!(toolchain.find_programs().next().is_some(), "install {}", toolchain.compiler);
        let context = BuildContext::open(tree, SourceMode::Unmodified, &[toolchain], None)?;
        Ok(Builder { context, spec, settings })
    }

    /// Calls `on_result` with the index and the result of each job as soon as it finishes.
    pub(crate) fn build_all(
        &self,
        jobs: &[BuildJob],
        on_result: &mut dyn FnMut(usize, BuildResult) -> Result<()>,
    ) -> Result<()> {
        let core_count = rayon::current_num_threads();
        let mut worker_count = core_count.min(jobs.len());
        if self.is_kbuild() && jobs.iter().any(|job| job.targets.is_empty()) {
            worker_count = worker_count.min(MAX_CONCURRENT_KERNELS);
        }
        let run_job = |job: &BuildJob| self.run_job(job, core_count / worker_count);
        scheduler::stream_jobs(jobs, worker_count, run_job, |index, result| {
            on_result(index, result?)
        })
    }

    fn is_kbuild(&self) -> bool {
        self.context.tree().settings.build.is_none()
    }

    pub(crate) fn run_job(&self, job: &BuildJob, core_count: usize) -> Result<BuildResult> {
        self.context.with_build_directory(self.spec, &self.settings.toolchain, |directory| {
            self.run_job_in(directory, job, core_count)
        })
    }

    fn run_job_in(
        &self,
        directory: &BuildDirectory,
        job: &BuildJob,
        core_count: usize,
    ) -> Result<BuildResult> {
        let driver = self.context.driver;
        let start_time = Instant::now();
        let config_path = driver.install_config(directory, &job.config)?;
        let job_count = if self.is_kbuild() { core_count } else { 1 };
        let MakeResult { exit_reason, log, is_flaky } = self.run_make(directory, job, job_count)?;
        let output_directory = driver.get_output_directory(directory);
        let config = match source_overlay::read_regular_file(&config_path) {
            Ok(bytes) => dotconfig::decode(&bytes),
            Err(_) => job.config.clone(),
        };
        let mut result = BuildResult {
            config,
            step: BuildStep::Build,
            exit_reason,
            log,
            is_flaky,
            seconds: 0.0,
            image_bytes: None,
        };
        if exit_reason == ExitReason::SUCCESS {
            result.image_bytes = self.measure_image(&output_directory, job);
            if job.is_tested
                && let Some(test) = &self.settings.test
            {
                self.run_test(test, &output_directory, &config_path, &mut result)?;
            }
        }
        for prefix in [driver.get_source_directory(directory), output_directory] {
            result.log = result.log.replace(&format!("{}/", prefix.display()), "");
        }
        result.seconds = start_time.elapsed().as_secs_f64();
        Ok(result)
    }

    /// The first error of a parallel make is nondeterministic, so a serial make repeats a failure.
    fn run_make(
        &self,
        directory: &BuildDirectory,
        job: &BuildJob,
        job_count: usize,
    ) -> Result<MakeResult> {
        let run_once = |options| -> Result<MakeResult> {
            let command =
                self.context.driver.create_build_command(directory, &job.targets, options);
            let (exit_reason, log) =
                process::run_with_log(command, self.settings.timeout, process::MAX_LOG_BYTES)?;
            Ok(MakeResult { exit_reason, log, is_flaky: false })
        };
        let keeps_going = job.keeps_going || job_count > 1;
        let first_run = run_once(MakeOptions { job_count, keeps_going })?;
        if job_count == 1 || job.keeps_going || !should_retry(first_run.exit_reason) {
            return Ok(first_run);
        }
        let serial_run = run_once(MakeOptions { job_count: 1, keeps_going: false })?;
        if serial_run.exit_reason == ExitReason::SUCCESS {
            return Ok(MakeResult { is_flaky: true, ..first_run });
        }
        Ok(serial_run)
    }

    /// Updates `result`. The log of a failed test replaces the build log; any other is appended.
    fn run_test(
        &self,
        test: &TestCommand,
        output_directory: &Path,
        config_path: &Path,
        result: &mut BuildResult,
    ) -> Result<()> {
        let run_once = || test.run(output_directory, config_path, self.settings.timeout);
        let (exit_reason, log) = run_once()?;
        if should_retry(exit_reason) {
            result.is_flaky =
                (1..MAX_TEST_RUNS).any(|_| matches!(run_once(), Ok((ExitReason::SUCCESS, _))));
            result.log.clear();
        }
        result.step = BuildStep::Test;
        result.exit_reason = exit_reason;
        result.log += &log;
        Ok(())
    }

    /// Returns the size of the image in bytes, or else the total size of `job.targets`.
    fn measure_image(&self, output_directory: &Path, job: &BuildJob) -> Option<u64> {
        let tree = self.context.tree();
        let image = match &tree.settings.build {
            Some(build) => build.image.as_ref(),
            None => tree.dialect.kbuild.as_ref()?.image.as_ref(),
        };
        let get_size = |file: &String| {
            let metadata = output_directory.join(file).metadata().ok()?;
            metadata.is_file().then_some(metadata.len())
        };
        let target_sizes = job.targets.iter().filter_map(get_size);
        image.and_then(get_size).or_else(|| target_sizes.reduce(|total, size| total + size))
    }
}

fn should_retry(exit_reason: ExitReason) -> bool {
    !matches!(exit_reason, ExitReason::SUCCESS | ExitReason::TimedOut)
}
