//! Runs the selected rules and their builds, on a tree or on a change.

use super::selection::{self, RuleSelection};
use crate::base::{InputDiagnostic, Name, Set};
use crate::build::BuildCache;
use crate::cache::Cache;
use crate::change::{ChangeCheckResult, ChangeChecker};
use crate::check::FileCounts;
use crate::confirm::{ConfirmationWork, confirm_findings};
use crate::finding::Finding;
use crate::kconfig::UserConstraints;
use crate::project::Project;
use crate::regression::{RegressionChecker, merge_findings};
use crate::report::{Baseline, RunSummary};
use crate::rules;
use crate::tree::{Scope, Tree};
use crate::vcs::PatchSeries;
use anyhow::Result;
use std::cell::RefCell;
use std::sync::Arc;

/// The result of the analysis and the builds, before it is formatted.
pub(super) struct Analysis<'a> {
    pub(super) tree: &'a Tree,
    pub(super) scope: Scope,
    pub(super) findings: Vec<Finding>,
    pub(super) problems: Vec<InputDiagnostic>,
    pub(super) summary: RunSummary,
    /// Whether unread Kconfig input outside `scope` may hide findings within it.
    pub(super) has_incomplete_model: bool,
    /// Whether any finding or any file was to be built.
    pub(super) has_builds: bool,
}

pub(super) struct Analyzer<'a> {
    pub(super) selection: RuleSelection,
    pub(super) baseline: Option<Baseline>,
    pub(super) series: Option<&'a PatchSeries>,
    pub(super) paths: &'a [String],
    pub(super) create_scope: &'a (dyn Fn(&Tree) -> Result<Scope> + Sync),
    pub(super) cache: Cache,
    pub(super) is_confirming: bool,
    pub(super) max_compilations: usize,
}

impl<'a> Analyzer<'a> {
    pub(super) fn analyze(&self, tree: Tree, constraints: UserConstraints) -> Result<Analysis<'a>> {
        let scope = (self.create_scope)(&tree)?;
        if let Some(series) = self.series.filter(|series| series.is_empty()) {
            return Ok(Analysis::from_empty_change(series, scope));
        }
        let build_cache = BuildCache::new(&tree, &self.cache);
        let work = RefCell::new(ConfirmationWork::default());
        let confirm = |project: &Project, scope: &Scope, findings: &mut Vec<Finding>| {
            self.remove_accepted(project, findings);
            if self.is_confirming {
                confirm_findings(project, scope, findings, &build_cache, &mut work.borrow_mut());
            }
        };
        let result = self.run_static_rules(tree, constraints, &scope, &confirm)?;
        // Freeing the projects piece by piece would take as long as a small check.
        let ChangeCheckResult { base, project, findings, diagnostics } =
            Box::leak(Box::new(result));
        let work = work.into_inner();
        let mut analysis = Analysis {
            tree: &project.tree,
            has_incomplete_model: has_unread_kconfig_outside_scope(project, &scope)?,
            scope,
            findings: std::mem::take(findings),
            problems: std::mem::take(diagnostics),
            summary: RunSummary {
                commit_count: self.series.map(PatchSeries::commit_count),
                compilation_count: work.compilation_count,
                inapplicable_rules: self.selection.list_inapplicable(project),
                ..RunSummary::default()
            },
            has_builds: work.finding_count > 0,
        };
        self.find_regressions(base.as_ref(), project, &build_cache, work, &mut analysis)?;

        let mut files = project.tree.files().raw.clone();
        if let Some(series) = self.series {
            analysis.problems.extend_from_slice(&series.diagnostics);
            files = list_changed_files(series);
        }
        files.retain(|file| analysis.scope.has_path(file));
        let skipped_files = list_skipped_files(&analysis.problems, &analysis.scope);
        analysis.summary.files =
            FileCounts::count_files(project, &files, &skipped_files, self.selection.reads_code());
        Ok(analysis)
    }

    fn remove_accepted(&self, project: &Project, findings: &mut Vec<Finding>) {
        if let Some(baseline) = &self.baseline {
            baseline.remove_accepted(&project.tree, findings);
        }
    }

    fn run_static_rules(
        &self,
        tree: Tree,
        constraints: UserConstraints,
        scope: &Scope,
        confirm: &dyn Fn(&Project, &Scope, &mut Vec<Finding>),
    ) -> Result<ChangeCheckResult> {
        let selection = &self.selection;
        if let Some(series) = self.series {
            let checker =
                ChangeChecker { rules: &selection.rules, scope: self.create_scope, confirm };
            let checked = checker.check(series, constraints, &self.cache)?;
            selection.validate(&checked.project)?;
            return Ok(checked);
        }
        let project = if selection.reads_code() || !constraints.is_empty() {
            Project::load_with(tree, constraints, &self.cache)
        } else {
            Project::load_for_files(tree, &[], &self.cache)
        };
        selection.validate(&project)?;
        selection::require_analyzable_file(&project, self.paths)?;
        let mut output = rules::check(&project, scope, &selection.rules);
        confirm(&project, scope, &mut output.findings);
        Ok(ChangeCheckResult {
            base: None,
            project,
            findings: output.findings,
            diagnostics: output.diagnostics,
        })
    }

    /// Adds the findings of `build-regression`, and the errors that confirmation met, to `analysis`.
    fn find_regressions(
        &self,
        base: Option<&Project>,
        project: &Project,
        cache: &Arc<BuildCache>,
        work: ConfirmationWork,
        analysis: &mut Analysis,
    ) -> Result<()> {
        let is_selected = self.selection.compiles_code(project);
        if !is_selected && work.failures.is_empty() {
            return Ok(());
        }
        let mut checker = RegressionChecker::new(
            self.create_scope,
            cache,
            &analysis.findings,
            self.max_compilations,
        );
        match self.series.zip(base) {
            _ if !is_selected => {}
            Some((series, base)) => checker.check_series(series, [base, project])?,
            None => checker.check_tree(project)?,
        }
        let last_step = self.series.and_then(|series| series.steps.last());
        let label = last_step.map(|step| step.label.clone()).filter(|label| !label.is_empty());
        checker.check_failures(base, project, work.failures, label)?;

        let mut regressions = checker.take_findings(project);
        let RegressionChecker { coverage, compilation_count, .. } = checker;
        self.remove_accepted(project, &mut regressions);
        merge_findings(&mut analysis.findings, regressions);
        for (location, reason) in &coverage.omissions {
            let message = format!("not compiled: {reason}");
            analysis.problems.push(InputDiagnostic::skipped(*location, message));
        }
        analysis.has_builds |= compilation_count > 0;
        analysis.summary.compilation_count += compilation_count;
        analysis.summary.coverage = is_selected.then_some(coverage);
        Ok(())
    }
}

impl<'a> Analysis<'a> {
    /// For a change without any content that coroner could compare.
    fn from_empty_change(series: &'a PatchSeries, scope: Scope) -> Analysis<'a> {
        let skipped = list_skipped_files(&series.diagnostics, &scope).len();
        // The index is a step without a label, and counts as a commit only if it changes something.
        let commit_count = series.steps.iter().filter(|step| !step.label.is_empty()).count();
        let summary = RunSummary {
            commit_count: Some(commit_count),
            files: FileCounts { skipped, ..FileCounts::default() },
            ..RunSummary::default()
        };
        Analysis {
            tree: &series.start,
            scope,
            findings: Vec::new(),
            problems: series.diagnostics.clone(),
            summary,
            has_incomplete_model: false,
            has_builds: false,
        }
    }
}

/// Returns whether Kconfig input outside the paths of `scope` is unread, and may constrain any
/// symbol or one that the files in scope use. The files that the settings ignore do not count.
fn has_unread_kconfig_outside_scope(project: &Project, scope: &Scope) -> Result<bool> {
    let tree_scope = Scope::new(&project.tree, Vec::new(), &[])?;
    let mut files = project.kconfig.diagnostics.iter().map(|diagnostic| diagnostic.location.path);
    if !files.any(|file| tree_scope.has_path(&file) && !scope.has_path(&file)) {
        return Ok(false);
    }
    let mut symbols = Set::default();
    for (id, spec) in project.kconfig.specs.iter_enumerated() {
        if scope.has_architecture(id) {
            if spec.is_incomplete {
                return Ok(true);
            }
            symbols.extend(&spec.unread_names);
        }
    }
    Ok(uses_any_symbol(project, scope, &symbols))
}

/// Returns whether a file in `scope` names one of `symbols`, or is built depending on one.
fn uses_any_symbol(project: &Project, scope: &Scope, symbols: &Set<Name>) -> bool {
    let tree = &project.tree;
    let files =
        Vec::from_iter(tree.files().indices().filter(|&file| scope.has_path(&project.path(file))));
    let variants = files.iter().flat_map(|&file| &project.kbuild.variants[file]);
    let mut build_symbols =
        variants.flat_map(|variant| variant.presence_condition.collect_symbols());
    let prefix = tree.dialect.prefix;
    let spell_symbol =
        |name: &Name| ["", "_MODULE"].map(|suffix| Name::from(&format!("{prefix}{name}{suffix}")));
    let macros = Vec::from_iter(symbols.iter().flat_map(spell_symbol));
    let mut kconfig_files = files.clone();
    kconfig_files.retain(|&file| tree.dialect.is_kconfig(&project.path(file)));
    build_symbols.any(|symbol| symbols.contains(&symbol))
        || !project.search_words(&files, &macros).is_empty()
        || !project
            .search_words(&kconfig_files, &Vec::from_iter(symbols.iter().copied()))
            .is_empty()
}

fn list_changed_files(series: &PatchSeries) -> Vec<Name> {
    crate::base::deduplicate(series.steps.iter().flat_map(|step| step.changes.keys().copied()))
}

fn list_skipped_files(problems: &[InputDiagnostic], scope: &Scope) -> Set<Name> {
    problems
        .iter()
        .map(|diagnostic| diagnostic.location.path)
        .filter(|file| scope.has_path(file))
        .collect()
}
