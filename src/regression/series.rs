//! Checks each commit of a change on its own tree, and follows its findings through the later ones.

use super::builder::{BuildConfig, Omission, TreeBuilder};
use super::collect::{Regression, collect_regressions};
use super::compare::{Outcome, Step};
use super::diagnostic::Stage;
use super::plan::{Compilation, Planner, Priority};
use super::reduce::shows_diagnostic;
use super::subjects::{Selection, select_all, select_subjects};
use super::{BuildCoverage, ChangedLines};
use crate::base::path::SourceKind;
use crate::base::{Location, Name, Set};
use crate::build::{BuildCache, ConfigTarget, create_progress_bar};
use crate::change::TreeDiff;
use crate::confirm::FailedCompilation;
use crate::finding::{ChangeInfo, ChangeStatus, Finding, fingerprint};
use crate::project::Project;
use crate::tree::{Scope, Tree};
use crate::vcs::{GraphCommit, Merges, PatchSeries};
use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use std::sync::Arc;

pub(super) const BUDGET_EXCEEDED: &str = "the limit of --max-compilations was reached";

pub(crate) struct RegressionChecker<'a> {
    create_scope: &'a dyn Fn(&Tree) -> Result<Scope>,
    cache: &'a Arc<BuildCache>,
    /// The findings of the other rules, after confirmation.
    known_findings: &'a [Finding],
    /// The number of compilations that may still be planned.
    budget: usize,
    progress: ProgressBar,
    regressions: Vec<Regression>,
    pub(crate) coverage: BuildCoverage,
    pub(crate) compilation_count: usize,
}

/// A commit, with the tree that it is compared with.
struct Commit {
    label: String,
    parent: Tree,
    tree: Tree,
    /// The other parents of a merge.
    merged_trees: Vec<Tree>,
}

fn list_commits(series: &PatchSeries) -> Vec<Commit> {
    // The trees of a range with merges come without settings.
    let apply_settings = |tree: &Tree| tree.clone().with_settings_of(&series.start);
    let create_commit = |label: &str, parent: &Tree, tree: &Tree, merged_trees: &[Tree]| Commit {
        label: label.into(),
        parent: apply_settings(parent),
        tree: apply_settings(tree),
        merged_trees: merged_trees.iter().map(apply_settings).collect(),
    };
    let Merges { other_bases, commits: graph } = &series.merges;
    let mut commits = Vec::new();
    for GraphCommit { label, tree, parents } in graph {
        commits.push(create_commit(label, &parents[0], tree, &parents[1..]));
    }
    if commits.is_empty() {
        let trees = series.build_trees();
        for (step, [parent, tree]) in series.steps.iter().zip(trees.array_windows()) {
            commits.push(create_commit(&step.label, parent, tree, other_bases));
        }
    }
    commits
}

impl<'a> RegressionChecker<'a> {
    pub(crate) fn new(
        create_scope: &'a dyn Fn(&Tree) -> Result<Scope>,
        cache: &'a Arc<BuildCache>,
        known_findings: &'a [Finding],
        budget: usize,
    ) -> Self {
        RegressionChecker {
            create_scope,
            cache,
            known_findings,
            budget,
            progress: create_progress_bar().with_message("compiling"),
            regressions: Vec::new(),
            coverage: BuildCoverage::default(),
            compilation_count: 0,
        }
    }

    /// Checks `series`. `first` and `last` are the projects before and after it.
    #[tracing::instrument(skip_all)]
    pub(crate) fn check_series(
        &mut self,
        series: &PatchSeries,
        [first, last]: [&Project; 2],
    ) -> Result<()> {
        let commits = list_commits(series);
        let mut previous: Option<Project> = None;
        for (index, commit) in commits.iter().enumerate() {
            let has_tree = |project: &&Project, tree: &Tree| {
                project.tree.list_differing_files(tree).next().is_none()
            };
            let find_project = |tree: &Tree| {
                previous.iter().chain([first, last]).find(|project| has_tree(project, tree))
            };
            let mut loaded = [None, None];
            let [loaded_before, loaded_after] = &mut loaded;
            let before = find_project(&commit.parent).unwrap_or_else(|| {
                loaded_before.insert(first.load_changed_tree(commit.parent.clone()))
            });
            let after = find_project(&commit.tree).unwrap_or_else(|| {
                loaded_after.insert(before.load_changed_tree(commit.tree.clone()))
            });
            let share = self.budget.div_ceil(commits.len() - index);
            self.check_commit(commit, [before, after], share)?;
            previous = loaded_after.take();
        }
        Ok(())
    }

    fn check_commit(
        &mut self,
        commit: &Commit,
        [before, after]: [&Project; 2],
        budget: usize,
    ) -> Result<()> {
        let mut diff = TreeDiff::compare_trees(&before.tree, &after.tree);
        let scope = (self.create_scope)(&after.tree)?;
        let old_builder = TreeBuilder::new(before, &(self.create_scope)(&before.tree)?, self.cache);
        let builder = TreeBuilder::new(after, &scope, self.cache);
        let changed_files = diff.files.clone();
        // A merge changes only the files that differ from all of its parents.
        let mut inherited_files: Set<Name> = Set::default();
        for merged_tree in &commit.merged_trees {
            let differing: Set<Name> = merged_tree.list_differing_files(&after.tree).collect();
            inherited_files.extend(changed_files.iter().filter(|file| !differing.contains(file)));
        }
        diff.lines.retain(|line| !inherited_files.contains(&line.location.path));
        let progress = self.progress.clone();
        let changes = ChangedLines::new(Some(&diff));
        let step =
            Step { before: Some(&old_builder), after: &builder, changes, progress: &progress };
        self.recheck_regressions(&step, &changed_files, &commit.label);
        let mut selection = select_subjects([before, after], &diff, &scope);
        selection.subjects.retain(|subject| !inherited_files.contains(&subject.origin.path));
        let label = Some(commit.label.clone()).filter(|label| !label.is_empty());
        let mut regressions = self.check_selection(&step, &scope, &selection, budget);
        for merged_tree in &commit.merged_trees {
            self.remove_inherited(&step, merged_tree, &mut regressions)?;
        }
        self.add_regressions(&step, regressions, label);
        Ok(())
    }

    /// Removes the `regressions` of a merge that its parent `merged_tree` has too.
    fn remove_inherited(
        &mut self,
        step: &Step,
        merged_tree: &Tree,
        regressions: &mut Vec<Regression>,
    ) -> Result<()> {
        if regressions.is_empty() {
            return Ok(());
        }
        let project = step.after.project.load_changed_tree(merged_tree.clone());
        let builder = TreeBuilder::new(&project, &(self.create_scope)(merged_tree)?, self.cache);
        regressions
            .retain(|regression| !regression.is_shown_by(&builder, regression.unit, &step.changes));
        self.compilation_count += builder.compilation_count();
        Ok(())
    }

    /// Compiles the sources in scope, and reports all of their diagnostics.
    pub(crate) fn check_tree(&mut self, project: &Project) -> Result<()> {
        let scope = (self.create_scope)(&project.tree)?;
        let builder = TreeBuilder::new(project, &scope, self.cache);
        let progress = self.progress.clone();
        let step = Step {
            before: None,
            after: &builder,
            changes: ChangedLines::new(None),
            progress: &progress,
        };
        let regressions =
            self.check_selection(&step, &scope, &select_all(project, &scope), self.budget);
        self.add_regressions(&step, regressions, None);
        Ok(())
    }

    /// Reports the errors of `failures`, which the confirmation of other findings met in `after`.
    pub(crate) fn check_failures(
        &mut self,
        before: Option<&Project>,
        after: &Project,
        failures: Vec<FailedCompilation>,
        label: Option<String>,
    ) -> Result<()> {
        let mut compilations = Vec::new();
        for FailedCompilation { toolchain, answers, unit } in
            failures.into_iter().unique_by(|failure| failure.unit)
        {
            let Some(unit) = after.tree.find_file(&unit) else { continue };
            compilations.push(Compilation {
                priority: Priority::Minimal,
                config: BuildConfig { toolchain, target: ConfigTarget::Minimal(answers) },
                unit,
                condition: after.compute_build_condition(unit),
                required_by: None,
            });
        }
        if compilations.is_empty() {
            return Ok(());
        }
        let scope = (self.create_scope)(&after.tree)?;
        let diff = before.map(|before| TreeDiff::compare_trees(&before.tree, &after.tree));
        let old_builder = before.map(|before| TreeBuilder::new(before, &scope, self.cache));
        let builder = TreeBuilder::new(after, &scope, self.cache);
        let progress = self.progress.clone();
        let changes = ChangedLines::new(diff.as_ref());
        let step =
            Step { before: old_builder.as_ref(), after: &builder, changes, progress: &progress };
        let mut outcomes = step.run_compilations(compilations);
        for outcome in &mut outcomes {
            outcome.new_diagnostics.retain(|diagnostic| {
                let mut reported = self.regressions.iter().map(|other| other.diagnostic.location);
                diagnostic.is_error && !reported.contains(&diagnostic.location)
            });
        }
        let mut planner = Planner::new(&builder, &scope);
        let regressions = collect_regressions(&step, &mut planner, &outcomes, self.known_findings);
        self.add_regressions(&step, regressions, label);
        Ok(())
    }

    fn check_selection(
        &mut self,
        step: &Step,
        scope: &Scope,
        selection: &Selection,
        budget: usize,
    ) -> Vec<Regression> {
        let mut planner = Planner::new(step.after, scope);
        let mut plan = planner.plan_subjects(&selection.subjects, budget);
        let skipped = plan.compilations.split_off(budget.min(plan.compilations.len()));
        let project = step.after.project;
        for compilation in skipped {
            let location = compilation
                .required_by
                .unwrap_or(Location { path: project.path(compilation.unit), line: 0 });
            plan.omissions.push((location, BUDGET_EXCEEDED.into()));
        }
        self.budget -= plan.compilations.len();
        let mut outcomes = step.run_compilations(plan.compilations);
        // Some trees do not build in a minimal configuration at all.
        let create_retry = |compilation: &Compilation| {
            let config =
                BuildConfig { target: ConfigTarget::Default, ..compilation.config.clone() };
            Compilation { config, ..compilation.clone() }
        };
        let retries =
            list_unchecked(&outcomes).into_iter().unique_by(|outcome| outcome.compilation.unit);
        let retries = retries.map(|outcome| create_retry(&outcome.compilation)).collect();
        outcomes.extend(step.run_compilations(retries));

        self.record_coverage(project, &outcomes);
        self.coverage.omissions.extend(plan.omissions);
        self.coverage.unbuilt_files.extend(plan.unbuilt_files);
        // A later commit of a series may add a file to the build.
        let BuildCoverage { unbuilt_files, compiled_units, .. } = &mut self.coverage;
        unbuilt_files.retain(|file| !compiled_units.contains(file));
        self.coverage.unsampled_file_count += selection.unsampled_count;
        collect_regressions(step, &mut planner, &outcomes, self.known_findings)
    }

    fn record_coverage(&mut self, project: &Project, outcomes: &[Outcome]) {
        let coverage = &mut self.coverage;
        let mut configs: Vec<&BuildConfig> = Vec::new();
        for outcome in outcomes {
            let Ok(result) = &outcome.result else { continue };
            coverage.compiled_units.insert(project.path(outcome.compilation.unit));
            coverage.architectures.insert(result.values.architecture);
            if !configs.iter().any(|config| config.is_same(&outcome.compilation.config)) {
                configs.push(&outcome.compilation.config);
            }
        }
        coverage.unreached_count +=
            outcomes.iter().filter(|outcome| outcome.result.is_err()).count();
        coverage.has_architectures = project.tree.dialect.architectures.len() > 1;
        coverage.config_count += configs.len();
        for outcome in list_unchecked(outcomes)
            .into_iter()
            .unique_by(|outcome| outcome.compilation.required_by)
        {
            let unit = project.path(outcome.compilation.unit);
            let reason = match &outcome.result {
                Err(Omission::Failed(reason)) => reason.clone(),
                // No Makefile that coroner reads lists it, and the real build agrees.
                Err(Omission::NotBuilt)
                    if project.kbuild.variants[outcome.compilation.unit].is_empty() =>
                {
                    coverage.unbuilt_files.insert(unit);
                    continue;
                }
                Err(Omission::NotBuilt) => {
                    format!("make does not build {unit} in a configuration that enables it")
                }
                Ok(result) => {
                    let error = result.find_compiler_error().map_or("", |error| &error.message);
                    format!("{unit} does not compile before the change either: {error}")
                }
            };
            coverage
                .omissions
                .extend(outcome.compilation.required_by.map(|location| (location, reason)));
        }
    }

    fn add_regressions(
        &mut self,
        step: &Step,
        mut regressions: Vec<Regression>,
        label: Option<String>,
    ) {
        if let Some(diff) = step.changes.diff {
            for Regression { finding, .. } in &mut regressions {
                let caused_by = diff.find_cause(finding);
                finding.change = Some(ChangeInfo {
                    commit: label.clone(),
                    caused_by,
                    ..ChangeInfo::new(ChangeStatus::New)
                });
            }
        }
        self.regressions.extend(regressions);
        let builders = step.before.into_iter().chain([step.after]);
        self.compilation_count += builders.map(TreeBuilder::compilation_count).sum::<usize>();
    }

    /// Builds each earlier finding that `changed_files` can affect again, after the commit `label`.
    fn recheck_regressions(&mut self, step: &Step, changed_files: &[Name], label: &str) {
        for regression in &mut self.regressions {
            let diagnostic = &regression.diagnostic;
            let may_affect = |file: &Name| {
                !SourceKind::C.matches(file)
                    || [regression.unit, diagnostic.location.path].contains(file)
                    || diagnostic.stage != Stage::Compiler
            };
            if regression.finding.fixed_by().is_none() && changed_files.iter().any(may_affect) {
                regression.follow_commit(step, changed_files, label);
            }
        }
    }

    /// `project` is the tree after the last commit.
    pub(crate) fn take_findings(&mut self, project: &Project) -> Vec<Finding> {
        self.progress.finish_and_clear();
        let mut findings =
            Vec::from_iter(self.regressions.drain(..).map(|regression| regression.finding));
        crate::check::sort_findings(&mut findings);
        fingerprint::assign_fingerprints(project, &mut findings);
        findings
    }
}

/// Returns the outcomes that a changed line requires, and for which no build has checked that line.
fn list_unchecked(outcomes: &[Outcome]) -> Vec<&Outcome> {
    let is_checked_by = |required: &Compilation, other: &Outcome| {
        other.compilation.unit == required.unit
            && other.result.as_ref().is_ok_and(|result| {
                (result.find_compiler_error().is_none() || !other.new_diagnostics.is_empty())
                    && (other.compilation.config.is_same(&required.config)
                        || result.values.may_hold(&required.condition))
            })
    };
    let required = outcomes.iter().filter(|outcome| outcome.compilation.required_by.is_some());
    required
        .filter(|outcome| !outcomes.iter().any(|other| is_checked_by(&outcome.compilation, other)))
        .collect()
}

impl Regression {
    /// Returns whether `builder` shows the diagnostic in `unit`.
    fn is_shown_by(&self, builder: &TreeBuilder, unit: Name, changes: &ChangedLines) -> bool {
        let result = builder.compile_unit(&self.config, unit, changes);
        result.is_ok_and(|result| shows_diagnostic(&result, &self.diagnostic) == Some(true))
    }

    /// Updates the location of the finding after the commit `label`, or records that it fixes it.
    fn follow_commit(&mut self, step: &Step, changed_files: &[Name], label: &str) {
        let old_unit = self.unit;
        self.unit = step.changes.diff.map_or(old_unit, |diff| diff.get_new_path(old_unit));
        let result = step.after.compile_unit(&self.config, self.unit, &step.changes);
        let is_absent = match &result {
            Ok(result) => shows_diagnostic(result, &self.diagnostic) == Some(false),
            Err(omission) => matches!(omission, Omission::NotBuilt),
        };
        // A commit on another branch lacks the diagnostic without fixing it.
        let is_fixed = is_absent
            && step.before.is_some_and(|before| self.is_shown_by(before, old_unit, &step.changes));
        let key = self.diagnostic.compute_key();
        let mut diagnostics = result.iter().flat_map(|result| &result.diagnostics);
        if let Some(current) = diagnostics.find(|other| other.compute_key() == key) {
            self.diagnostic.location = current.location;
            self.finding.location = current.location;
        }
        if let Some(change) = &mut self.finding.change {
            change.fixed_by = is_fixed.then(|| label.to_owned());
            // The line may have moved.
            let has_changed_file = |location: Location| changed_files.contains(&location.path);
            change.caused_by.take_if(|note| note.location.is_some_and(has_changed_file));
        }
    }
}
