//! The data that is stored for a build.

use crate::build::{
    BuildFailure, BuildResult, BuildStep, ExitReason, FailureKind, is_machine_failure,
    parse_failures, reports_missing_file,
};
use crate::kconfig::dotconfig;
use crate::kconfig::dotconfig::Answers;
use crate::project::Project;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The inputs other than the configuration that identify a build.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    pub(crate) revision: String,
    pub(crate) architecture: String,
    pub(crate) toolchain: String,
    /// A JSON list.
    pub(crate) targets: String,
    /// The test command, as a JSON list.
    pub(crate) command: String,
    /// The prefix of symbol names in a `.config`.
    pub(crate) prefix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// One of the builds that the user requested.
    Sample,
    /// A run of a reduction. It may build only the failing file.
    Reduction,
    /// A build that matches two causes, to show which failure occurs first.
    Masking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    /// The configuration builds none of the targets.
    Skipped,
    BuildFailed,
    TestFailed,
    Flaky,
    MissingTool,
    /// A resource of the machine ran out or failed, or the build was killed.
    Exhausted,
    TimedOut,
    /// The test ended with the status 125.
    Untestable,
}

/// The user's classification of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Label {
    /// The configuration makes no sense, though Kconfig allows it
    Illegal,
    Bug,
}

impl Outcome {
    pub(crate) fn is_failure(self) -> bool {
        ![Outcome::Passed, Outcome::Skipped, Outcome::Untestable].contains(&self)
    }

    pub(crate) fn is_environment(self) -> bool {
        [Outcome::MissingTool, Outcome::Exhausted, Outcome::TimedOut].contains(&self)
    }

    /// Whether the outcome is deterministic enough for a reduction.
    pub(crate) fn is_reducible(self) -> bool {
        [Outcome::BuildFailed, Outcome::TestFailed, Outcome::MissingTool].contains(&self)
    }
}

pub struct Record {
    pub values: Answers,
    pub outcome: Outcome,
    pub message: Option<String>,
    pub step: BuildStep,
    pub exit_reason: ExitReason,
    pub seconds: f64,
    pub image_bytes: Option<u64>,
    pub log: String,
}

/// A stored build without its configuration and its log.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct BuildRow {
    pub(crate) id: i64,
    pub(crate) setup: i64,
    pub(crate) role: Role,
    pub(crate) origin: String,
    pub(crate) outcome: Outcome,
    pub(crate) message: Option<String>,
    pub(crate) label: Option<Label>,
    pub(crate) seconds: f64,
    pub(crate) image_bytes: Option<i64>,
    /// Whether `conf` warned of unmet dependencies.
    #[serde(rename = "has_unmet")]
    pub(crate) has_unmet_dependencies: bool,
}

/// Whether the same inputs can give another result after the machine is repaired.
fn needs_retry(outcome: Outcome, message: Option<&str>) -> bool {
    outcome.is_environment()
        || outcome == Outcome::BuildFailed && message.is_some_and(reports_missing_file)
}

impl BuildRow {
    pub(crate) fn needs_retry(&self) -> bool {
        needs_retry(self.outcome, self.message.as_deref())
    }

    pub(crate) fn count_outcomes<'a>(
        rows: impl IntoIterator<Item = &'a BuildRow>,
    ) -> BTreeMap<Outcome, usize> {
        rows.into_iter().map(|row| row.outcome).counts().into_iter().collect()
    }
}

impl Record {
    pub(crate) fn needs_retry(&self) -> bool {
        needs_retry(self.outcome, self.message.as_deref())
    }

    /// Returns the record of a configuration that builds none of the targets.
    pub fn skipped(values: Answers) -> Record {
        Record {
            values,
            outcome: Outcome::Skipped,
            message: None,
            step: BuildStep::Build,
            exit_reason: ExitReason::SUCCESS,
            seconds: 0.0,
            image_bytes: None,
            log: String::new(),
        }
    }

    pub(crate) fn from_result(project: &Project, result: BuildResult) -> Record {
        let values =
            Answers::parse(&dotconfig::encode(&result.config), project.tree.dialect.prefix);
        let mut record = Record {
            values,
            outcome: Outcome::Passed,
            message: None,
            step: result.step,
            exit_reason: result.exit_reason,
            seconds: result.seconds,
            image_bytes: result.image_bytes,
            log: result.log,
        };
        if let Some(failure) = record.parse_failures(project).into_iter().next() {
            record.outcome = record.classify_failure(&failure, result.is_flaky);
            if record.outcome.is_failure() {
                record.message = Some(failure.message);
            }
        }
        record
    }

    fn classify_failure(&self, failure: &BuildFailure, is_flaky: bool) -> Outcome {
        if self.exit_reason == ExitReason::TimedOut {
            return Outcome::TimedOut;
        }
        if is_flaky {
            return Outcome::Flaky;
        }
        match (failure.kind, self.step) {
            (FailureKind::MissingTool, _) => Outcome::MissingTool,
            (FailureKind::Exhausted, _) => Outcome::Exhausted,
            (_, BuildStep::Build) if is_machine_failure(self.exit_reason, &self.log) => {
                Outcome::Exhausted
            }
            (_, BuildStep::Build) => Outcome::BuildFailed,
            _ if self.exit_reason == ExitReason::Exit(125) => Outcome::Untestable,
            _ => Outcome::TestFailed,
        }
    }

    pub(super) fn parse_failures(&self, project: &Project) -> Vec<BuildFailure> {
        match self.exit_reason {
            ExitReason::SUCCESS => Vec::new(),
            exit_reason => parse_failures(project, self.step, exit_reason, &self.log),
        }
    }
}
