//! Selects the new diagnostics of a step that are findings: one for each defect, and none for a
//! defect that another rule reports.

use super::builder::{BuildConfig, UnitResult};
use super::compare::{Outcome, Step};
use super::diagnostic::{Diagnostic, Stage};
use super::plan::Planner;
use super::reduce::{Reducer, Reduction, Trigger, shows_diagnostic};
use super::report::create_finding;
use crate::base::{FileId, Name, format_count};
use crate::finding::{Claim, Finding};
use crate::model::Note;
use crate::project::Project;
use crate::sema::BuildErrorKind;
use itertools::Itertools;

/// The number of findings for one compilation. Later errors often follow from the first ones.
const MAX_FINDINGS_PER_COMPILATION: usize = 6;

/// The number of findings of one step that are reduced.
const MAX_REDUCTIONS: usize = 8;

/// The number of further identifiers that the message of a finding names.
const MAX_NAMED_IDENTIFIERS: usize = 8;

/// A finding, with what is needed to test a later commit for it.
pub(super) struct Regression {
    pub(super) finding: Finding,
    pub(super) diagnostic: Diagnostic,
    pub(super) config: BuildConfig,
    pub(super) unit: Name,
    /// The result with the other value of the symbol that decides it.
    passing_result: Option<UnitResult>,
    /// Whether some builds may lack it, and no symbol or linkage was found to decide that.
    has_unknown_cause: bool,
}

/// Returns whether `finding`, which is of a static rule, predicts `diagnostic` in `unit`.
fn is_same_defect(
    project: &Project,
    finding: &Finding,
    unit: Name,
    diagnostic: &Diagnostic,
) -> bool {
    if finding.is_fixed() {
        return false;
    }
    match &finding.claim {
        Claim::BuildErrors(sites) => sites.iter().any(|site| {
            let is_in_unit = project.tree.files().get(site.unit) == Some(&unit);
            site.location == diagnostic.location && site.kind != BuildErrorKind::Unresolved
                || Some(site.identifier) == diagnostic.identifier
                    && (is_in_unit || diagnostic.stage == Stage::Linker)
        }),
        _ => {
            finding.rule.is_syntax_error
                && finding.location.path == diagnostic.location.path
                && diagnostic.is_error
        }
    }
}

/// Returns the symbols that confirmed findings of `known` report as missing dependencies of `unit`.
fn list_missing_dependencies(known: &[Finding], unit: FileId) -> Vec<Name> {
    let is_about_unit = |finding: &&Finding| match &finding.claim {
        Claim::BuildErrors(sites) => sites.iter().any(|site| site.unit == unit),
        _ => false,
    };
    let confirmed = known.iter().filter(|finding| finding.is_confirmed());
    confirmed.filter(is_about_unit).filter_map(|finding| finding.symbols.get(1).copied()).collect()
}

/// Adds `regressions` to `findings`. An unconfirmed finding of the same defect is removed.
pub(crate) fn merge_findings(findings: &mut Vec<Finding>, regressions: Vec<Finding>) {
    findings.retain(|finding| {
        let Claim::BuildErrors(sites) = &finding.claim else { return true };
        let is_predicted = |regression: &Finding| {
            let has_same_dependency =
                finding.symbols.get(1).is_some_and(|symbol| regression.symbols.contains(symbol));
            let mut sites =
                sites.iter().filter(|site| site.location.path == regression.location.path);
            sites.any(|site| has_same_dependency || Some(site.identifier) == regression.identifier)
        };
        finding.is_confirmed() || finding.is_fixed() || !regressions.iter().any(is_predicted)
    });
    findings.extend(regressions);
}

/// Returns the diagnostics of `outcome` that are worth a finding each.
fn select_diagnostics<'a>(
    project: &Project,
    outcome: &'a Outcome,
    known: &[Finding],
) -> Vec<&'a Diagnostic> {
    let unit = project.path(outcome.compilation.unit);
    let is_known = |diagnostic: &Diagnostic| {
        let mut certain = known.iter().filter(|finding| finding.is_certain());
        certain.any(|finding| is_same_defect(project, finding, unit, diagnostic))
    };
    let is_compiler_error = |found: &&Diagnostic| found.is_error && found.stage == Stage::Compiler;
    let mut diagnostics = Vec::from_iter(&outcome.new_diagnostics);
    if diagnostics.iter().any(is_compiler_error) {
        diagnostics.retain(is_compiler_error);
    }
    // Further diagnostics on the line of a known one are its consequences.
    let known_lines =
        diagnostics.iter().filter(|found| is_known(found)).map(|found| found.location);
    let known_lines = Vec::from_iter(known_lines);
    diagnostics.retain(|diagnostic| !known_lines.contains(&diagnostic.location));
    // A group has the severity of its first diagnostic, and the limit omits the last ones.
    diagnostics.sort_by_key(|diagnostic| !diagnostic.is_error);
    diagnostics.into_iter().unique_by(|diagnostic| diagnostic.compute_key()).collect()
}

/// Returns one regression for each distinct new diagnostic of `outcomes` that `known` lacks.
pub(super) fn collect_regressions(
    step: &Step,
    planner: &mut Planner,
    outcomes: &[Outcome],
    known: &[Finding],
) -> Vec<Regression> {
    let mut collector = Collector {
        step,
        outcomes,
        known,
        regressions: Vec::new(),
        covered: Vec::new(),
        reduction_count: 0,
    };
    for outcome in outcomes {
        if let Ok(result) = &outcome.result {
            collector.add_outcome(planner, outcome, result);
        }
    }
    collector.regressions
}

struct Collector<'a> {
    step: &'a Step<'a>,
    outcomes: &'a [Outcome],
    known: &'a [Finding],
    regressions: Vec<Regression>,
    /// The diagnostics that are no finding of their own.
    covered: Vec<&'a Diagnostic>,
    reduction_count: usize,
}

impl<'a> Collector<'a> {
    fn add_outcome(&mut self, planner: &mut Planner, outcome: &'a Outcome, result: &UnitResult) {
        let project = self.step.after.project;
        let diagnostics = select_diagnostics(project, outcome, self.known);
        let first_index = self.regressions.len();
        let mut dependencies = list_missing_dependencies(self.known, outcome.compilation.unit);
        dependencies.retain(|&symbol| result.values.get_value(symbol) != "y");
        let mut fixed_result = None;
        let mut omitted_count = 0;
        for diagnostic in diagnostics {
            if self.merge_duplicate(outcome, diagnostic) {
                continue;
            }
            // What disappears with those dependencies belongs to the findings that ask for them.
            let fixed_result = fixed_result.get_or_insert_with(|| {
                Reducer { step: self.step, planner, diagnostic, outcome, result }
                    .build_with_symbols(&dependencies)
            });
            if fixed_result
                .as_ref()
                .is_some_and(|fixed| shows_diagnostic(fixed, diagnostic) == Some(false))
                || self.merge_same_cause(first_index, diagnostic)
            {
                self.covered.push(diagnostic);
            } else if self.regressions.len() - first_index < MAX_FINDINGS_PER_COMPILATION {
                self.add_diagnostic(planner, outcome, result, diagnostic);
            } else {
                omitted_count += 1;
            }
        }
        if omitted_count > 0
            && let Some(last) = self.regressions.last_mut()
        {
            let count = format_count(omitted_count, "more diagnostic");
            last.finding.message += &format!("; {count} in this build");
        }
    }

    /// Returns whether an earlier build showed `diagnostic`, and adds the architecture of `outcome`
    /// to its finding.
    fn merge_duplicate(&mut self, outcome: &Outcome, diagnostic: &Diagnostic) -> bool {
        let is_same = |other: &&mut Regression| is_same_diagnostic(&other.diagnostic, diagnostic);
        let Some(other) = self.regressions.iter_mut().find(is_same) else {
            return self.covered.iter().any(|other| is_same_diagnostic(other, diagnostic));
        };
        let architectures = &mut other.finding.architectures;
        architectures.push(outcome.compilation.config.toolchain.architecture);
        architectures.sort_unstable();
        architectures.dedup();
        true
    }

    /// Adds `diagnostic` to a regression from `first_index` on that has the same cause, and returns
    /// whether there is one. One missing header or dependency causes many diagnostics.
    fn merge_same_cause(&mut self, first_index: usize, diagnostic: &Diagnostic) -> bool {
        let results = self.outcomes.iter().flat_map(|outcome| &outcome.result);
        let has_same_cause = |other: &&mut Regression| match &other.passing_result {
            Some(result) => shows_diagnostic(result, diagnostic) == Some(false),
            None if diagnostic.stage == Stage::Modpost => {
                has_same_form(&other.diagnostic, diagnostic)
            }
            // Errors of unknown cause count as one if the same builds show them.
            None => {
                let is_shown = |result, found| shows_diagnostic(result, found) == Some(true);
                other.has_unknown_cause
                    && (diagnostic.stage, diagnostic.is_error) == (other.diagnostic.stage, true)
                    && results.clone().all(|result| {
                        is_shown(result, diagnostic) == is_shown(result, &other.diagnostic)
                    })
            }
        };
        let Some(other) = self.regressions[first_index..].iter_mut().find(has_same_cause) else {
            return false;
        };
        if let Some(identifier) = diagnostic.identifier
            && other.finding.notes.len() < MAX_NAMED_IDENTIFIERS
        {
            other.finding.message += &format!("; also {identifier}");
        }
        let text = diagnostic.message.clone();
        let location = Some(diagnostic.location);
        other.finding.notes.push(Note { location, text, symbols: Vec::new() });
        true
    }

    fn add_diagnostic(
        &mut self,
        planner: &mut Planner,
        outcome: &Outcome,
        result: &UnitResult,
        diagnostic: &Diagnostic,
    ) {
        let step = self.step;
        let project = step.after.project;
        let file = outcome.compilation.unit;
        let mut reduction = Reduction::default();
        if self.reduction_count < MAX_REDUCTIONS {
            self.reduction_count += 1;
            reduction =
                Reducer { step, planner, diagnostic, outcome, result }.reduce(self.outcomes);
        }
        let (config, result) = match &reduction.smaller_build {
            Some((config, result)) => (config, result),
            None => (&outcome.compilation.config, result),
        };
        let unit = project.path(file);
        self.regressions.push(Regression {
            finding: create_finding(
                project,
                unit,
                diagnostic,
                (config, result),
                &reduction.trigger,
            ),
            diagnostic: diagnostic.clone(),
            config: config.clone(),
            unit,
            has_unknown_cause: matches!(
                reduction.trigger,
                Trigger::Unknown | Trigger::Architecture
            ),
            passing_result: reduction.passing_result,
        });
    }
}

/// Returns whether the messages differ only in their identifiers.
fn has_same_form(left: &Diagnostic, right: &Diagnostic) -> bool {
    let [left, right] = [left, right]
        .map(|found| found.identifier.map(|name| found.compute_key().replace(name.as_str(), "")));
    left == right
}

/// Compilers word the same defect differently, and several units can include the same line.
fn is_same_diagnostic(left: &Diagnostic, right: &Diagnostic) -> bool {
    if left.location == right.location
        && left.stage == Stage::Compiler
        && right.stage == Stage::Compiler
    {
        return true;
    }
    let is_about_module = left.stage == Stage::Modpost;
    left.compute_key() == right.compute_key()
        && (is_about_module || left.location.path == right.location.path)
}
