//! Checks a patch, a commit range or the index. The rules run on the old and the new tree,
//! restricted to what the change can affect, and the findings are compared.

mod affected_architectures;
mod changed_declarations;
mod changed_includes;
mod dependent_symbols;
mod dependent_units;
mod impact;
mod kconfig_diff;
mod merges;
mod named_symbols;
mod same_owner_units;
mod tree_diff;
mod unread_input;
mod widened_errors;

pub(crate) use tree_diff::ChangedLine;
pub use tree_diff::TreeDiff;
pub use widened_errors::find_widened_errors;

use crate::base::{InputDiagnostic, Name, Set};
use crate::cache::Cache;
use crate::check::{CheckOutput, Rule};
use crate::finding::{ChangeInfo, ChangeStatus, Claim, Finding, Status, fingerprint};
use crate::project::Project;
use crate::rules;
use crate::tree::{ImpactSet, Scope, Tree};
use crate::vcs::PatchSeries;
use anyhow::Result;

/// The rules, scope and confirmation to apply to each tree of a change.
pub struct ChangeChecker<'a> {
    pub rules: &'a [&'static Rule],
    pub scope: &'a (dyn Fn(&Tree) -> Result<Scope> + Sync),
    /// Sets the status of the findings of one tree.
    pub confirm: &'a dyn Fn(&Project, &Scope, &mut Vec<Finding>),
}

pub(crate) struct ChangeCheckResult {
    /// The tree before the first step.
    pub(crate) base: Option<Project>,
    /// The tree after the last step.
    pub(crate) project: Project,
    pub(crate) findings: Vec<Finding>,
    /// The diagnostics that are new, or are in a changed file.
    pub(crate) diagnostics: Vec<InputDiagnostic>,
}

/// The findings that only one of two trees has. None is confirmed yet.
pub struct FindingDiff {
    pub new: Vec<Finding>,
    pub fixed: Vec<Finding>,
    diagnostics: Vec<InputDiagnostic>,
    tree_diff: TreeDiff,
}

/// A finding that a step introduced, and that no later step has fixed yet.
struct OpenFinding {
    /// The finding with the paths and symbol names of the latest step.
    finding: Finding,
    introducing_step: usize,
    /// The key of the finding after `introducing_step`.
    original_key: fingerprint::FindingKey,
}

impl OpenFinding {
    fn new(finding: Finding, introducing_step: usize) -> OpenFinding {
        OpenFinding { original_key: finding.to_key(), finding, introducing_step }
    }
}

/// A build failure that one step introduces and a later step fixes.
struct TransientFailure {
    introducing_step: usize,
    fixing_step: usize,
    /// The key of the finding after `introducing_step`.
    key: fingerprint::FindingKey,
}

/// The output of the rules on the old and on the new tree.
struct OutputPair {
    old: CheckOutput,
    new: CheckOutput,
}

impl ChangeChecker<'_> {
    /// Returns the findings that `series` introduces or fixes.
    #[tracing::instrument(skip_all)]
    pub(crate) fn check(
        &self,
        series: &PatchSeries,
        constraints: crate::kconfig::UserConstraints,
        cache: &Cache,
    ) -> Result<ChangeCheckResult> {
        let load =
            if self.has_semantic_rules() { Project::load_indexed } else { Project::load_with };
        let first = load(series.start.clone(), constraints, cache);
        let mut trees = series.build_trees().into_iter().skip(1);
        let mut last =
            first.load_changed_tree(trees.next().unwrap_or_else(|| series.start.clone()));
        let mut net = self.diff_findings(&first, &last)?;
        let mut transient_failures = Vec::new();
        if series.steps.len() > 1 {
            let mut open_findings: Vec<_> =
                net.new.drain(..).map(|finding| OpenFinding::new(finding, 0)).collect();
            for (tree, step) in trees.zip(1..) {
                let next = last.load_changed_tree(tree);
                let difference = self.diff_findings(&last, &next)?;
                transient_failures.extend(update_open_findings(
                    &mut open_findings,
                    difference,
                    step,
                ));
                last = next;
            }
            net = self.diff_findings(&first, &last)?;
            let open_keys: Vec<_> =
                open_findings.iter().map(|open| open.finding.to_key()).collect();
            let matches = fingerprint::find_partners(&open_keys, &list_keys(&net.new));
            for (finding, matched_index) in net.new.iter_mut().zip(matches) {
                let step = matched_index.map(|index| open_findings[index].introducing_step);
                get_change_info(finding).commit = step.map(|step| series.steps[step].label.clone());
            }
        } else {
            let label =
                series.steps.first().map(|step| &step.label).filter(|label| !label.is_empty());
            for finding in &mut net.new {
                get_change_info(finding).commit = label.cloned();
            }
        }
        let mut transient_findings = self.check_merges(series, &first, &last, &mut net)?;
        (self.confirm)(&last, &(self.scope)(&last.tree)?, &mut net.new);
        net.new.append(&mut transient_findings);
        net.new.extend(self.confirm_transient_failures(series, &first, transient_failures)?);
        Ok(ChangeCheckResult {
            base: Some(first),
            project: last,
            findings: net.new.into_iter().chain(net.fixed).collect(),
            diagnostics: net.diagnostics,
        })
    }

    /// Returns the findings of `failures`, each confirmed on the tree that introduces it.
    fn confirm_transient_failures(
        &self,
        series: &PatchSeries,
        first: &Project,
        mut failures: Vec<TransientFailure>,
    ) -> Result<Vec<Finding>> {
        if failures.is_empty() {
            return Ok(Vec::new());
        }
        failures.sort_by_key(|failure| failure.introducing_step);
        let trees = series.build_trees();
        let mut findings = Vec::new();
        for group in
            failures.chunk_by(|left, right| left.introducing_step == right.introducing_step)
        {
            let step = group[0].introducing_step;
            let before = first.load_changed_tree(trees[step].clone());
            let after = first.load_changed_tree(trees[step + 1].clone());
            let mut step_findings = Vec::new();
            for mut finding in self.diff_findings(&before, &after)?.new {
                let key = finding.to_key();
                if let Some(failure) = group.iter().find(|failure| failure.key == key) {
                    let change = get_change_info(&mut finding);
                    change.commit = Some(series.steps[step].label.clone());
                    change.fixed_by = Some(series.steps[failure.fixing_step].label.clone());
                    step_findings.push(finding);
                }
            }
            (self.confirm)(&after, &(self.scope)(&after.tree)?, &mut step_findings);
            findings.append(&mut step_findings);
        }
        Ok(findings)
    }

    fn has_semantic_rules(&self) -> bool {
        self.rules.iter().any(|rule| rule.needs_identifier_index())
    }

    /// Returns the findings that only one of `before` and `after` has.
    pub fn diff_findings(&self, before: &Project, after: &Project) -> Result<FindingDiff> {
        let has_semantic_rules = self.has_semantic_rules();
        if has_semantic_rules {
            before.index();
            after.index();
        }
        let tree_diff = TreeDiff::compare_trees(&before.tree, &after.tree);
        let impact = unread_input::compute_unread_kconfig_impact(before, after, &tree_diff)
            .or_else(|| impact::compute_impact([before, after], &tree_diff, has_semantic_rules));
        let mut outputs = self.run_rules(before, after, self.rules, impact.as_ref(), &tree_diff)?;
        let (mut fixed, mut added) = outputs.find_unmatched([before, after], &tree_diff);
        let mut units = Set::default();
        units.extend(same_owner_units::find_same_owner_units(before, &fixed));
        units.extend(same_owner_units::find_same_owner_units(after, &added));
        // A new or fixed finding may also occur in translation units outside the impact.
        let analyzed_units = impact.as_ref().and_then(|impact| impact.units.as_ref());
        if analyzed_units.is_some_and(|analyzed| !units.is_subset(analyzed)) {
            self.recheck_units(before, after, units, &tree_diff, &mut outputs)?;
            (fixed, added) = outputs.find_unmatched([before, after], &tree_diff);
        }
        let diagnostics = unread_input::DiagnosticDiff::new(
            &before.tree,
            outputs.old.diagnostics,
            outputs.new.diagnostics,
            &tree_diff,
        );
        diagnostics.remove_unsupported(&tree_diff, &mut added, &mut fixed);
        for finding in &mut added {
            get_change_info(finding).caused_by = tree_diff.find_cause(finding);
        }
        let old_architectures = &before.tree.dialect.architectures;
        let new_architectures = &after.tree.dialect.architectures;
        for finding in &mut fixed {
            finding.change = Some(ChangeInfo::new(ChangeStatus::Fixed));
            finding.confirmation.status = Status::Unconfirmed {
                reason: "fixed findings are not confirmed by a build".into(),
            };
            finding.architectures = finding
                .architectures
                .iter()
                .filter_map(|&id| {
                    new_architectures.position(|new| new.name == old_architectures[id].name)
                })
                .collect();
        }
        Ok(FindingDiff {
            new: added,
            fixed,
            diagnostics: diagnostics.into_reported(&tree_diff),
            tree_diff,
        })
    }

    /// Runs the semantic rules again on `units` and on the translation units that fail, and replaces
    /// their findings in `outputs`.
    fn recheck_units(
        &self,
        before: &Project,
        after: &Project,
        mut units: Set<Name>,
        tree_diff: &TreeDiff,
        outputs: &mut OutputPair,
    ) -> Result<()> {
        for (project, output) in [(before, &mut outputs.old), (after, &mut outputs.new)] {
            units.extend(same_owner_units::list_failing_units(project, &output.findings));
            output.findings.retain(|finding| !matches!(finding.claim, Claim::BuildErrors(_)));
        }
        let rules =
            Vec::from_iter(self.rules.iter().copied().filter(|rule| rule.needs_identifier_index()));
        let impact = ImpactSet { units: Some(units), ..ImpactSet::default() };
        let rechecked = self.run_rules(before, after, &rules, Some(&impact), tree_diff)?;
        for (output, rechecked) in
            [(&mut outputs.old, rechecked.old), (&mut outputs.new, rechecked.new)]
        {
            output.findings.extend(rechecked.findings);
            crate::check::sort_findings(&mut output.findings);
        }
        Ok(())
    }

    /// Runs `rules` on both projects. The findings of `before` get the paths and symbol names of
    /// `after`.
    fn run_rules(
        &self,
        before: &Project,
        after: &Project,
        rules: &[&'static Rule],
        impact: Option<&ImpactSet>,
        tree_diff: &TreeDiff,
    ) -> Result<OutputPair> {
        let impact = impact.cloned().map(std::sync::Arc::new);
        let check_project = |project: &Project| -> Result<_> {
            let scope = Scope { impact: impact.clone(), ..(self.scope)(&project.tree)? };
            Ok(rules::check(project, &scope, rules))
        };
        let (old, new) = rayon::join(|| check_project(before), || check_project(after));
        let mut old = old?;
        for finding in &mut old.findings {
            tree_diff.apply_renames(finding);
        }
        Ok(OutputPair { old, new: new? })
    }
}

impl OutputPair {
    /// Returns the findings that only `old` has, and those that only `new` has in some
    /// configuration.
    fn find_unmatched(
        &self,
        projects: [&Project; 2],
        tree_diff: &TreeDiff,
    ) -> (Vec<Finding>, Vec<Finding>) {
        let old = &self.old.findings;
        let new = &self.new.findings;
        let (is_old_matched, mut is_new_matched) =
            fingerprint::mark_paired_keys(&list_keys(old), &list_keys(new));
        for index in find_widened_errors(projects, tree_diff, old, new) {
            is_new_matched[index] = false;
        }
        (clone_unmatched(old, &is_old_matched), clone_unmatched(new, &is_new_matched))
    }
}

fn clone_unmatched(findings: &[Finding], is_matched: &[bool]) -> Vec<Finding> {
    let unmatched = findings.iter().zip(is_matched).filter(|(_, is_matched)| !**is_matched);
    unmatched.map(|(finding, _)| finding.clone()).collect()
}

/// Applies `difference`, which is that of `step`, to `open_findings`. Returns the build failures
/// that `step` fixes.
fn update_open_findings(
    open_findings: &mut Vec<OpenFinding>,
    difference: FindingDiff,
    step: usize,
) -> Vec<TransientFailure> {
    for open in open_findings.iter_mut() {
        difference.tree_diff.apply_renames(&mut open.finding);
    }
    let open_keys: Vec<_> = open_findings.iter().map(|open| open.finding.to_key()).collect();
    let (is_fixed, _) = fingerprint::mark_paired_keys(&open_keys, &list_keys(&difference.fixed));
    let mut failures = Vec::new();
    for (open, is_fixed) in std::mem::take(open_findings).into_iter().zip(is_fixed) {
        if !is_fixed {
            open_findings.push(open);
        } else if open.finding.rule.breaks_build {
            failures.push(TransientFailure {
                introducing_step: open.introducing_step,
                fixing_step: step,
                key: open.original_key,
            });
        }
    }
    open_findings.extend(difference.new.into_iter().map(|finding| OpenFinding::new(finding, step)));
    failures
}

fn list_keys(findings: &[Finding]) -> Vec<fingerprint::FindingKey> {
    findings.iter().map(|finding| finding.to_key()).collect()
}

/// Returns the change information of a new finding.
fn get_change_info(finding: &mut Finding) -> &mut ChangeInfo {
    finding.change.get_or_insert(ChangeInfo::new(ChangeStatus::New))
}
