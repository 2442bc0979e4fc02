//! Computes for each file and each branch whether any configuration of any architecture compiles it.

use super::unsat::{QueryGroup, UnsatCandidate, solve_on_any_architecture};
use crate::base::path::{self, SourceKind};
use crate::base::{Condition, DiagnosticKind, FileId, InputDiagnostic, Location, ParallelIndices};
use crate::check::{CheckContext, Rule};
use crate::cpp::BranchTree;
use crate::finding::{BlockDefect, BranchLines, Candidate, Claim};
use rayon::prelude::*;

/// The satisfiability of one file and of its branches.
pub(crate) struct BlockAnalysis {
    pub(crate) file: FileId,
    pub(crate) presence_condition: Condition,
    pub(crate) branch_tree: BranchTree,
    pub(crate) is_built: bool,
    /// Indexed by branch.
    is_compiled: Vec<bool>,
    /// Indexed by the first branch of each conditional: whether all its branches can be skipped.
    can_fall_through: Vec<bool>,
}

#[tracing::instrument(skip_all)]
pub(crate) fn analyze_blocks(context: &CheckContext) -> Vec<BlockAnalysis> {
    let project = context.project;
    let prepare_file = |file: FileId| {
        let (shared_condition, diagnostic) = project.compute_presence_with_diagnostic(file);
        if let Some(diagnostic) = diagnostic {
            context.add_diagnostic(diagnostic);
        }
        let branch_tree = project.arms(file);
        let queries = build_queries(&branch_tree);
        ((file, branch_tree), QueryGroup { shared_condition, queries })
    };
    let selected_files = project.scans.par_indices().filter(|&file| needs_analysis(context, file));
    let (files, groups): (Vec<_>, Vec<_>) = selected_files.map(prepare_file).unzip();

    let locate_query = |file_index: usize, query_index: usize| {
        let (file, branch_tree): &(FileId, BranchTree) = &files[file_index];
        let branches = &branch_tree.branches;
        let line = match query_index {
            0 => 1,
            _ => branches[(query_index - 1) % branches.len()].line,
        };
        Location { path: project.path(*file), line }
    };
    let results = solve_on_any_architecture(context, &groups, locate_query);
    (files, groups, results)
        .into_par_iter()
        .map(|((file, branch_tree), group, results)| {
            let (is_compiled, can_fall_through) = results[1..].split_at(branch_tree.branches.len());
            BlockAnalysis {
                file,
                presence_condition: group.shared_condition,
                branch_tree,
                is_built: results[0],
                is_compiled: is_compiled.to_vec(),
                can_fall_through: can_fall_through.to_vec(),
            }
        })
        .collect()
}

/// Returns whether `file` is configurable source code, and it or its Makefile is in scope.
fn needs_analysis(context: &CheckContext, file: FileId) -> bool {
    let CheckContext { project, scope, .. } = *context;
    let variants = &project.kbuild.variants[file];
    let file_path = project.path(file);
    scope.may_differ(|impact| impact.files.contains(&file_path))
        && path::is_c_source(&file_path)
        && !project.is_host_program(file)
        && (!variants.is_empty()
            || !project.scans[file].directives.is_empty()
            || !project.scans[file].references.is_empty()
            || !project.scans[file].unprefixed_arguments.is_empty())
        && (scope.has_path(&file_path)
            || variants.iter().any(|variant| scope.has_path(&variant.location.path)))
}

/// Returns the queries of a file: `TRUE` for the file itself, then the presence condition of each
/// branch, then the fall-through condition of each branch.
fn build_queries(branch_tree: &BranchTree) -> Vec<Condition> {
    let branches = &branch_tree.branches;
    let mut queries = vec![Condition::TRUE];
    queries.extend(branches.iter().map(|branch| branch.presence_condition.clone()));
    queries.extend((0..branches.len()).map(|index| compute_fall_through(branch_tree, index)));
    queries
}

/// Returns the condition under which the conditional that the branch `index` opens is reached and
/// none of its branches is taken. Returns `FALSE` if that branch is an `#elif` or `#else`.
fn compute_fall_through(branch_tree: &BranchTree, index: usize) -> Condition {
    let branches = &branch_tree.branches;
    if branches[index].first_branch != index {
        return Condition::FALSE;
    }
    let any_taken = Condition::any(
        branch_tree.list_sibling_branches(index).map(|other| &branches[other].local_condition),
    );
    if branch_tree.list_sibling_branches(index).any(|other| branches[other].is_else) {
        return Condition::FALSE;
    }
    branch_tree.get_branch_condition(branches[index].parent).and(&any_taken.not())
}

impl BlockAnalysis {
    /// Returns the diagnostics of the file's directives, without the syntax errors in branches that
    /// no configuration compiles.
    pub(crate) fn list_diagnostics(&self, context: &CheckContext) -> Vec<InputDiagnostic> {
        let diagnostics = &self.branch_tree.diagnostics;
        let project = context.project;
        // Assembly that no Makefile builds may not be preprocessor input: `# if` starts a comment.
        let is_unbuilt_assembly = || {
            SourceKind::Assembly.matches(&project.path(self.file))
                && project.kbuild.variants[self.file].is_empty()
        };
        if diagnostics.is_empty() || is_unbuilt_assembly() {
            return Vec::new();
        }
        let get_condition = |diagnostic: &InputDiagnostic| match diagnostic.kind {
            DiagnosticKind::SyntaxError(_) => {
                self.branch_tree.get_error_condition(diagnostic.location.line)
            }
            DiagnosticKind::Skipped => Condition::TRUE,
        };
        let shared_condition =
            if self.is_built { self.presence_condition.clone() } else { Condition::TRUE };
        let group = QueryGroup {
            shared_condition,
            queries: diagnostics.iter().map(get_condition).collect(),
        };
        let results =
            solve_on_any_architecture(context, &[group], |_, index| diagnostics[index].location);
        diagnostics
            .iter()
            .zip(&results[0])
            .filter(|(_, is_satisfiable)| **is_satisfiable)
            .map(|(diagnostic, _)| diagnostic.clone())
            .collect()
    }

    pub(crate) fn is_dead(&self, branch_index: usize) -> bool {
        !self.is_compiled[branch_index]
    }

    pub(crate) fn is_undead(&self, branch_index: usize) -> bool {
        let mut siblings = self.branch_tree.list_sibling_branches(branch_index);
        !self.can_fall_through[self.branch_tree.branches[branch_index].first_branch]
            && siblings.all(|other| self.is_compiled[other] == (other == branch_index))
    }

    /// Returns the indices of the branches that are in scope, whose parent can be compiled, and
    /// that are neither intentionally constant nor an `#error` assertion.
    pub(crate) fn list_reportable_branches(
        &self,
        context: &CheckContext,
    ) -> impl Iterator<Item = usize> {
        let is_reportable =
            self.is_built && context.scope.has_path(&context.project.path(self.file));
        let branch_count = if is_reportable { self.branch_tree.branches.len() } else { 0 };
        (0..branch_count).filter(|&index| {
            let branch = &self.branch_tree.branches[index];
            !branch.is_deliberate
                && !branch.contains_only_error
                && branch.parent.is_none_or(|parent| self.is_compiled[parent])
        })
    }

    /// Returns the candidate that the branch `branch_index` is never compiled, or never skipped.
    pub(crate) fn create_candidate(
        &self,
        context: &CheckContext,
        rule: &'static Rule,
        branch_index: usize,
        defect: BlockDefect,
    ) -> UnsatCandidate {
        let branch = &self.branch_tree.branches[branch_index];
        let first_branch = &self.branch_tree.branches[branch.first_branch];
        let enclosing_condition = self.branch_tree.get_branch_condition(branch.parent);
        let target_condition = if defect == BlockDefect::Undead {
            branch.local_condition.not()
        } else {
            branch.local_condition.clone()
        };
        let claim = Claim::Branch {
            file: self.file,
            lines: BranchLines {
                opening: first_branch.line,
                directive_end: branch.last_line,
                closing: first_branch.closing_line,
            },
            defect,
            enclosing_condition: enclosing_condition.clone(),
            target_condition: target_condition.clone(),
        };
        let location = Location { path: context.project.path(self.file), line: branch.line };
        UnsatCandidate {
            candidate: Candidate::new(rule, location, claim),
            eligible_architectures: context.project.list_architectures(self.file),
            presence_condition: self.presence_condition.clone(),
            enclosing_condition,
            target_condition,
        }
    }
}
