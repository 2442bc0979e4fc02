//! The effect of a change, through `#include` directives, on headers whose text may be unchanged.

use super::impact::{ConditionDigestCache, ProjectDiff};
use crate::base::{ArchitectureId, Name, Set, deduplicate};
use crate::project::Project;

/// The headers that a file includes in one tree only, or under another test.
pub(crate) fn find_changed_includes(
    projects: [&Project; 2],
    comparison: &ProjectDiff,
    file: Name,
    summaries: &mut ConditionDigestCache,
) -> Vec<Name> {
    let [old, new] = projects.map(|project| {
        let Some(id) = project.tree.find_file(&file) else { return Vec::new() };
        Vec::from_iter(project.scans[id].includes.iter().map(|include| {
            let reach = project.get_cached_branches(id).get_line_condition(include.line);
            let (test, is_influenced) = comparison.digest_condition(&reach, summaries);
            ((include.name, include.is_quoted, test), is_influenced, id, include)
        }))
    });
    let mut headers = Vec::new();
    for (project, own, others) in [(projects[0], &old, &new), (projects[1], &new, &old)] {
        let others = Set::from_iter(others.iter().map(|(key, ..)| key));
        let differing =
            own.iter().filter(|(key, is_influenced, ..)| *is_influenced || !others.contains(key));
        for &(.., id, include) in differing {
            let targets = project.includes.resolve_include(&project.tree, id, include);
            headers.extend(targets.into_iter().map(|target| project.path(target)));
        }
    }
    deduplicate(headers)
}

/// Whether the tests around all the `#include`s of a header, taken together, may differ.
pub(crate) fn has_changed_guard(
    projects: [&Project; 2],
    comparison: &ProjectDiff,
    header: Name,
    architectures: &[ArchitectureId],
) -> bool {
    let [Some(old), Some(new)] = projects.map(|project| project.tree.find_file(&header)) else {
        return false;
    };
    let seen_on = projects[1].list_architectures(new);
    architectures.iter().filter(|id| seen_on.contains(id)).any(|&architecture| {
        // ConditionDigestCache go by address, and these conditions do not last.
        let [old, new] = [(projects[0], old), (projects[1], new)].map(|(project, id)| {
            comparison.digest_condition(
                &project.compute_include_condition(id, architecture),
                &mut ConditionDigestCache::default(),
            )
        });
        old != new || new.1
    })
}

pub(crate) enum IncludeChange {
    None,
    Added,
    /// An `#include` is removed, or has another condition.
    Removed,
}

/// Returns how the `#include`s of `header` differ between the two trees.
pub(crate) fn compare_includes(
    projects: [&Project; 2],
    comparison: &ProjectDiff,
    header: Name,
) -> IncludeChange {
    let [old, new] = projects.map(|project| {
        let Some(id) = project.tree.find_file(&header) else { return Set::default() };
        Set::from_iter(project.list_include_edges(id).iter().map(|edge| {
            let condition = project.get_cached_branches(id).get_line_condition(edge.line);
            let (digest, _) =
                comparison.digest_condition(&condition, &mut ConditionDigestCache::default());
            (project.path(edge.target), digest)
        }))
    });
    if !old.is_subset(&new) {
        IncludeChange::Removed
    } else if old.len() < new.len() {
        IncludeChange::Added
    } else {
        IncludeChange::None
    }
}
