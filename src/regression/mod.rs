//! The rule `build-regression`: compiles what a change affects under the configurations that are
//! most likely to break it, and reports each diagnostic that the tree before the change lacks.
//!
//! `subjects` selects the code, `plan` the configurations, and `builder` runs them. `compare` keeps
//! the new diagnostics, `reduce` finds the symbols that cause each, `collect` groups them by defect,
//! and `report` words the findings.

mod build_edits;
mod builder;
mod collect;
mod compare;
mod config_values;
mod diagnostic;
mod header_users;
mod include_order;
mod linkage;
mod module_info;
mod plan;
mod portability;
mod reduce;
mod report;
mod section_mismatch;
mod series;
mod subjects;
mod suspects;

pub(crate) use collect::merge_findings;
pub(crate) use series::RegressionChecker;

use crate::base::{Location, Map, Name, Set};
use crate::change::TreeDiff;
use std::collections::BTreeSet;

/// What `build-regression` compiled, and what it did not.
#[derive(Clone, Debug, Default)]
pub(crate) struct BuildCoverage {
    pub(crate) compiled_units: BTreeSet<Name>,
    pub(crate) config_count: usize,
    /// The number of planned compilations at which the build did not arrive.
    pub(crate) unreached_count: usize,
    pub(crate) architectures: BTreeSet<Name>,
    /// Whether the tree has several, so that a report names them.
    pub(crate) has_architectures: bool,
    /// The changed code that was not compiled, with the reason.
    pub(crate) omissions: BTreeSet<(Location, String)>,
    /// The changed files that are no part of any build.
    pub(crate) unbuilt_files: BTreeSet<Name>,
    /// The number of files that a change can affect indirectly, and that the sample leaves out.
    pub(crate) unsampled_file_count: usize,
}

/// The lines of the new tree that a change adds.
struct ChangedLines<'a> {
    /// `None` if there is no change, and all code counts as new.
    diff: Option<&'a TreeDiff>,
    added_lines: Map<Name, Set<u32>>,
}

impl<'a> ChangedLines<'a> {
    fn new(diff: Option<&'a TreeDiff>) -> ChangedLines<'a> {
        let mut added_lines: Map<Name, Set<u32>> = Map::default();
        for line in diff.iter().flat_map(|diff| &diff.lines) {
            let numbers = added_lines.entry(line.location.path).or_default();
            if !line.is_removed {
                numbers.insert(line.location.line);
            }
        }
        ChangedLines { diff, added_lines }
    }

    fn has_file(&self, path: Name) -> bool {
        self.added_lines.contains_key(&path)
    }

    fn has_line(&self, location: Location) -> bool {
        self.added_lines.get(&location.path).is_some_and(|lines| lines.contains(&location.line))
    }
}
