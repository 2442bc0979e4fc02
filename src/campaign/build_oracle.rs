//! Reduces a failing build, with further builds as the oracle.

use super::candidate_symbols;
use super::executor::{BuildRequest, BuildScope, Executor};
use super::record::{Outcome, Record, Role};
use super::targets::MakeTargets;
use crate::base::{FileId, Map};
use crate::build::{BuildFailure, BuildStep, FailureKind};
use crate::kconfig::dotconfig::Answers;
use crate::reduce::{FailureCause, ReductionOutcome, SearchHints, TestResult, reduce};
use anyhow::Result;

/// In a tree with more symbols a build takes minutes, so the `LARGE_TREE_` limits apply.
const MAX_SMALL_TREE_SYMBOL_COUNT: usize = 1000;
const LARGE_TREE_MAX_COMPLETIONS: usize = 4;
const LARGE_TREE_MAX_ENABLED_SYMBOLS: usize = 200;

pub(crate) struct ReductionReport {
    pub(crate) outcome: ReductionOutcome,
    /// The message of the reduced failure.
    pub(crate) message: Option<String>,
    /// The number of builds or runs of the command.
    pub(crate) run_count: usize,
}

impl Executor<'_> {
    /// Builds the configuration `values`, and reduces its first failure.
    pub(crate) fn build_and_reduce(&self, values: &Answers) -> Result<ReductionReport> {
        let request = BuildRequest { origin: String::new(), values: values.clone() };
        let record = self.build_one(Role::Sample, request, self.full_scope())?;
        let mut report = self.reduce_failure(&record, Vec::new())?;
        report.run_count += 1;
        Ok(report)
    }

    pub(super) fn reduce_failure(
        &self,
        failed: &Record,
        avoided_causes: Vec<FailureCause>,
    ) -> Result<ReductionReport> {
        let space = self.space;
        let message = failed.message.clone();
        let Some(expected) = failed.parse_failures(space.project).into_iter().next() else {
            return Ok(ReductionReport {
                outcome: ReductionOutcome::NoFailure,
                message,
                run_count: 0,
            });
        };
        let mut hints = SearchHints {
            symbol_distances: candidate_symbols::find_for_failure(space, &expected),
            avoided_causes,
            ..SearchHints::default()
        };
        if space.spec.symbols.len() > MAX_SMALL_TREE_SYMBOL_COUNT {
            hints.max_completions = LARGE_TREE_MAX_COMPLETIONS;
            hints.max_enabled_symbols = LARGE_TREE_MAX_ENABLED_SYMBOLS;
        }
        let failing_object = self.find_failing_object(&expected, &failed.values);
        let scope = BuildScope {
            targets: failing_object.as_ref().unwrap_or(&self.targets),
            keep_going: true,
            run_test: failed.step == BuildStep::Test,
        };
        let mut run_count = 0;
        let mut repeat_counts = Map::<u128, usize>::default();
        let mut oracle = |values: &Answers| {
            let digest = values.compute_digest();
            let repeat_count = repeat_counts.entry(digest).or_default();
            *repeat_count += 1;
            let origin = format!("{digest:032x} #{repeat_count} for {}", expected.message);
            self.progress.set_message(format!("experiment {}", run_count + 1));
            let request = BuildRequest { origin, values: values.clone() };
            let record = self.build_one(Role::Reduction, request, scope)?;
            if record.outcome != Outcome::Skipped {
                run_count += 1;
            }
            let actual = record.parse_failures(space.project);
            Ok(classify_build(&expected, failed.step, &actual, record.step))
        };
        let outcome =
            match reduce(space, &space.resolve_answers(&failed.values), &hints, &mut oracle)? {
                ReductionOutcome::NoFailure => ReductionOutcome::Flaky,
                outcome => outcome,
            };
        Ok(ReductionReport { outcome, message, run_count })
    }

    /// Returns the object of a compile error if Kbuild can build it alone, which takes seconds.
    fn find_failing_object(&self, failure: &BuildFailure, values: &Answers) -> Option<MakeTargets> {
        let project = self.space.project;
        let object = failure.target.as_ref().filter(|target| target.ends_with(".o"))?;
        let targets = MakeTargets::new(project, std::slice::from_ref(object));
        let is_regular =
            |&file: &FileId| project.find_link_targets(file).iter().all(|link| !link.is_unlisted);
        let sources = &targets.0[0].sources;
        let reproduces_failure = failure.kind == FailureKind::Compile
            && project.tree.settings.build.is_none()
            && !sources.is_empty()
            && sources.iter().all(is_regular)
            && targets.select_goals(self.space, values).is_some();
        reproduces_failure.then_some(targets)
    }
}

/// A different failure in `actual` may mask `expected`, unless it occurs at a later stage.
fn classify_build(
    expected: &BuildFailure,
    expected_step: BuildStep,
    actual: &[BuildFailure],
    actual_step: BuildStep,
) -> TestResult {
    if actual.iter().any(|failure| failure.message == expected.message) {
        return TestResult::Fails;
    }
    let reached_test = expected_step == BuildStep::Build && actual_step == BuildStep::Test;
    let reached_link = expected.kind == FailureKind::Compile
        && actual.iter().any(|failure| failure.kind == FailureKind::Link);
    if actual.is_empty() || reached_test || reached_link {
        TestResult::Passes
    } else {
        TestResult::Inconclusive
    }
}
