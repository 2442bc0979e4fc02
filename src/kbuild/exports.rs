//! Passes exported variables from a directory's Makefile to those of its subdirectories.

use super::context::EvalContext;
use super::directory::evaluate_directory;
use super::makefile::Makefile;
use super::storage::Environment;
use crate::base::{InputDiagnostic, Location, Map, Name, Set};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// The number of times that one Makefile is evaluated again, which bounds cycles of directories.
const MAX_EVALUATION_COUNT: usize = 8;

/// Reevaluates each element of `makefiles` that inherits a variable. `makefiles` must exclude the
/// architectures' top Makefiles.
pub(crate) fn propagate_exports(
    context: &EvalContext,
    top_exports: &Environment,
    makefiles: &mut [Makefile],
) {
    let mut changed =
        Vec::from_iter((0..makefiles.len()).filter(|&index| !makefiles[index].exports.is_empty()));
    if changed.is_empty() {
        return;
    }
    let indexes: Map<Name, usize> =
        makefiles.iter().map(|makefile| makefile.directory).zip(0..).collect();
    let get_children = |makefile: &Makefile| {
        let subdirectory_edges = makefile
            .targets
            .subdirectory_edges
            .iter()
            .filter(|edge| edge.directory != makefile.directory);
        Set::from_iter(subdirectory_edges.filter_map(|edge| indexes.get(&edge.directory).copied()))
    };
    let mut parents = vec![BTreeSet::new(); makefiles.len()];
    for (index, makefile) in makefiles.iter().enumerate() {
        for child in get_children(makefile) {
            parents[child].insert(index);
        }
    }
    let mut evaluation_counts = vec![0; makefiles.len()];
    // Ordered by depth, so that most Makefiles are evaluated after their parents.
    let mut pending = BTreeSet::new();
    loop {
        for index in changed {
            for child in get_children(&makefiles[index]) {
                parents[child].insert(index);
                pending.insert((makefiles[child].directory.matches('/').count(), child));
            }
        }
        let Some(&(depth, _)) = pending.first() else { return };
        changed = pending.extract_if(..(depth + 1, 0), |_| true).map(|(_, index)| index).collect();
        changed.retain(|&index| {
            evaluation_counts[index] += 1;
            if evaluation_counts[index] == MAX_EVALUATION_COUNT + 1 {
                let location = Location { path: makefiles[index].files[0], line: 1 };
                let message =
                    "cannot evaluate exported variables, since directories descend into each other";
                makefiles[index].diagnostics.push(InputDiagnostic::skipped(location, message));
            }
            evaluation_counts[index] <= MAX_EVALUATION_COUNT
        });
        let evaluate = |&index: &usize| {
            let environments =
                Vec::from_iter(parents[index].iter().map(|&parent| &makefiles[parent].exports));
            evaluate_directory(context, top_exports, &environments, makefiles[index].files[0])
        };
        let results: Vec<Makefile> = changed.par_iter().map(evaluate).collect();
        for (&index, makefile) in changed.iter().zip(results) {
            makefiles[index] = makefile;
        }
    }
}
