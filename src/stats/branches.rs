//! Counts defects as undertaker does: each branch separately, even inside dead code or after an
//! undead branch.

use super::Defect;
use crate::base::{ArchitectureId, Condition, FileId, Location, ParallelIndices, path};
use crate::finding::Cause;
use crate::logic::Bit;
use crate::model::{Model, Stance};
use crate::project::Project;
use crate::tree::Scope;
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The satisfiability queries for one preprocessor branch.
struct BranchQuery {
    location: Location,
    file_condition: Condition,
    /// The branch is compiled. If this is unsatisfiable, the branch is dead.
    compiled: TrackedCondition,
    /// The enclosing code is compiled without the branch. If this is unsatisfiable, the branch is
    /// undead.
    skipped: TrackedCondition,
}

struct TrackedCondition {
    condition: Condition,
    /// Whether `condition` is satisfiable on some architecture analyzed so far.
    is_satisfiable: AtomicBool,
}

impl TrackedCondition {
    fn new(condition: Condition) -> Self {
        TrackedCondition { condition, is_satisfiable: AtomicBool::new(false) }
    }
}

impl BranchQuery {
    fn get_condition(&self, is_dead: bool) -> &TrackedCondition {
        if is_dead { &self.compiled } else { &self.skipped }
    }
}

/// A defect on one architecture.
struct LocalDefect {
    query_index: usize,
    is_dead: bool,
    cause: Cause,
}

/// Returns the dead and undead branches in `scope`. With `includes_local`, a defect on one
/// architecture that builds the file is sufficient.
#[tracing::instrument(skip_all)]
pub(crate) fn find_branch_defects(
    project: &Project,
    scope: &Scope,
    includes_local: bool,
) -> Vec<Defect> {
    let is_counted = |&file: &FileId| {
        let path = project.path(file);
        !project.scans[file].directives.is_empty()
            && path::is_c_source(&path)
            && scope.has_path(&path)
            && !project.is_host_program(file)
    };
    let queries: Vec<BranchQuery> = project
        .scans
        .par_indices()
        .filter(is_counted)
        .flat_map_iter(|file| create_queries(project, file))
        .collect();
    let mut defects: Vec<LocalDefect> = scope
        .order_architectures(project.kconfig.specs.len())
        .iter()
        .par_bridge()
        .flat_map_iter(|&id| find_local_defects(project, scope, id, &queries, includes_local))
        .collect();
    if !includes_local {
        defects.retain(|defect| {
            !queries[defect.query_index].get_condition(defect.is_dead).is_satisfiable.load(Relaxed)
        });
    }
    // Dead takes precedence over undead. Among architectures, the greatest `Cause` is kept.
    defects.sort_unstable_by_key(|defect| {
        (defect.query_index, !defect.is_dead, std::cmp::Reverse(defect.cause))
    });
    defects.dedup_by_key(|defect| defect.query_index);
    let to_defect = |defect: LocalDefect| Defect {
        location: queries[defect.query_index].location,
        is_dead: defect.is_dead,
        cause: defect.cause,
        is_confirmed: false,
    };
    defects.into_iter().map(to_defect).collect()
}

/// Returns a query for each branch of `file` that depends on a symbol and is not deliberate.
fn create_queries(project: &Project, file: FileId) -> Vec<BranchQuery> {
    let file_condition = project.presence(file);
    let branch_tree = project.arms(file);
    let mut queries = Vec::new();
    for branch in branch_tree.branches.iter() {
        if branch.is_deliberate || branch.presence_condition.collect_symbols().is_empty() {
            continue;
        }
        let skipped =
            branch_tree.get_branch_condition(branch.parent).and(&branch.local_condition.not());
        queries.push(BranchQuery {
            location: Location { path: project.path(file), line: branch.line },
            file_condition: file_condition.clone(),
            compiled: TrackedCondition::new(branch.presence_condition.clone()),
            skipped: TrackedCondition::new(skipped),
        });
    }
    queries
}

/// Solves `queries` on `architecture`, and marks the satisfiable conditions.
fn find_local_defects(
    project: &Project,
    scope: &Scope,
    architecture: ArchitectureId,
    queries: &[BranchQuery],
    includes_local: bool,
) -> Vec<LocalDefect> {
    let spec = &project.kconfig.specs[architecture];
    let mut model = Model::new(spec);
    let mut code_model = Model::without_kconfig(spec);
    let mut defects = Vec::new();
    for (query_index, query) in queries.iter().enumerate() {
        if !includes_local
            && query.compiled.is_satisfiable.load(Relaxed)
            && query.skipped.is_satisfiable.load(Relaxed)
        {
            continue;
        }
        let presence = model.bit(&query.file_condition);
        if !model.is_possible(&[presence], Stance::AllowBroken) {
            continue;
        }
        for is_dead in [true, false] {
            let TrackedCondition { condition, is_satisfiable } = query.get_condition(is_dead);
            let bit = model.bit(condition);
            if model.is_possible(&[presence, bit], Stance::AllowBroken) {
                is_satisfiable.store(true, Relaxed);
            } else if scope.has_architecture(architecture) {
                let cause = find_cause(&mut model, &mut code_model, presence, condition);
                defects.push(LocalDefect { query_index, is_dead, cause });
            }
        }
    }
    defects
}

/// Classifies why `condition` is unsatisfiable with `presence`. `code_model` ignores Kconfig.
fn find_cause(
    model: &mut Model,
    code_model: &mut Model,
    presence: Bit,
    condition: &Condition,
) -> Cause {
    let code_bit = code_model.bit(condition);
    let bit = model.bit(condition);
    if !code_model.is_possible(&[code_bit], Stance::AllowUndefined) {
        Cause::Code
    } else if !model.is_possible(&[bit], Stance::AllowUndefined) {
        Cause::Kconfig
    } else if !model.is_possible(&[presence, bit], Stance::AllowUndefined) {
        Cause::Kbuild
    } else {
        Cause::Missing
    }
}
