//! The interface to a tree's build system, and its implementations.

pub(crate) mod command;
pub(crate) mod instrument;
pub(crate) mod kbuild;
pub(crate) mod kbuild_probes;

use super::build_directory::BuildDirectory;
use super::trace::{BuildTrace, TraceRequest};
use crate::base::Name;
use crate::kconfig::dotconfig::Answers;
use crate::model::Probes;
use anyhow::Result;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;

/// Selects how a configuration is generated.
#[derive(Clone, Debug)]
pub(crate) enum ConfigTarget {
    /// `allnoconfig`, with these user values.
    Minimal(Answers),
    AllYes,
    AllMod,
    Default,
    /// A defconfig of the tree.
    File(Name),
}

impl ConfigTarget {
    pub(crate) fn is_minimal(&self) -> bool {
        matches!(self, ConfigTarget::Minimal(_))
    }

    pub(crate) fn compute_cache_key(&self) -> String {
        match self {
            ConfigTarget::Minimal(answers) => answers.to_text("CONFIG_"),
            target => format!("{target:?}"),
        }
    }

    /// Returns the name of the configuration for messages.
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            ConfigTarget::Minimal(_) => "the nearest configuration",
            ConfigTarget::AllYes => "allyesconfig",
            ConfigTarget::AllMod => "allmodconfig",
            ConfigTarget::Default | ConfigTarget::File(_) => "the default configuration",
        }
    }
}

/// A failure of `conf`. Its cause can be the defect that is being confirmed.
#[derive(Debug)]
pub(crate) struct ConfError {
    pub(crate) summary: String,
    pub(crate) log: String,
}

impl fmt::Display for ConfError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.summary)
    }
}

impl std::error::Error for ConfError {}

pub(crate) struct ConfOutput {
    pub(crate) values: Answers,
    /// The stderr of `conf`.
    pub(crate) log: String,
}

/// The values of make's `-j` and `-k` for a full build.
#[derive(Clone, Copy)]
pub(crate) struct MakeOptions {
    pub(crate) job_count: usize,
    pub(crate) keeps_going: bool,
}

pub(crate) trait BuildDriver: Sync {
    fn required_tools(&self) -> &'static [&'static str];

    fn evaluate_probes(&self, directory: &BuildDirectory) -> Result<Probes>;

    fn configure(&self, directory: &BuildDirectory, target: &ConfigTarget) -> Result<ConfOutput>;

    /// Like `configure`, for a job that goes on to `trace_build`.
    fn configure_for_build(
        &self,
        directory: &BuildDirectory,
        target: &ConfigTarget,
    ) -> Result<ConfOutput> {
        self.configure(directory, target)
    }

    /// Runs the configured build, and records how it treats the files of `request`.
    fn trace_build(&self, directory: &BuildDirectory, request: &TraceRequest)
    -> Result<BuildTrace>;

    /// Returns the shell commands with which a user builds `goal` in the configuration `$FILE`.
    fn format_user_commands(&self, directory: &BuildDirectory, goal: &[&str]) -> Vec<String>;

    /// Extends the user's `make` command to build `objects` in the configuration of `directory`.
    fn add_object_targets(
        &self,
        directory: &BuildDirectory,
        make: &mut Command,
        objects: &[String],
    );

    /// Prepares `directory` for a full build of the `.config` text `config`. Returns its path.
    fn install_config(&self, directory: &BuildDirectory, config: &str) -> Result<PathBuf>;

    fn create_build_command(
        &self,
        directory: &BuildDirectory,
        targets: &[String],
        options: MakeOptions,
    ) -> Command;

    fn get_output_directory(&self, directory: &BuildDirectory) -> PathBuf;

    fn get_source_directory(&self, directory: &BuildDirectory) -> PathBuf;
}
