//! Keeps input that could not be read from making findings appear new or fixed.
//! A tree with such input lacks the findings that depend on it.

use super::tree_diff::TreeDiff;
use crate::base::{InputDiagnostic, Name, Set, path, split_words};
use crate::finding::Finding;
use crate::project::Project;
use crate::tree::{ImpactSet, Tree};
use itertools::Itertools;

/// Returns an impact of only the changed files if `after` has unread Kconfig input and `before` has
/// none. Any symbol may then differ, so no other file is worth analyzing.
pub(crate) fn compute_unread_kconfig_impact(
    before: &Project,
    after: &Project,
    tree_diff: &TreeDiff,
) -> Option<ImpactSet> {
    if !before.kconfig.diagnostics.is_empty() || after.kconfig.diagnostics.is_empty() {
        return None;
    }
    let files: Set<Name> = tree_diff.files.iter().copied().collect();
    Some(ImpactSet { units: Some(files.clone()), files, ..ImpactSet::default() })
}

/// The diagnostics of two trees, compared by file and message.
pub(crate) struct DiagnosticDiff {
    added: Vec<InputDiagnostic>,
    removed: Vec<InputDiagnostic>,
    unchanged: Vec<InputDiagnostic>,
    /// The text of the lines that have a diagnostic in the old version of a changed file.
    unread_lines: Set<String>,
}

impl DiagnosticDiff {
    pub(crate) fn new(
        old_tree: &Tree,
        mut old: Vec<InputDiagnostic>,
        new: Vec<InputDiagnostic>,
        tree_diff: &TreeDiff,
    ) -> DiagnosticDiff {
        let mut unread_lines = Set::default();
        for diagnostic in
            old.iter_mut().filter(|diagnostic| tree_diff.files.contains(&diagnostic.location.path))
        {
            let text = old_tree.read_text(&diagnostic.location.path).unwrap_or_default();
            let index = diagnostic.location.line.saturating_sub(1) as usize;
            unread_lines.extend(text.lines().nth(index).map(String::from));
            diagnostic.location.path = tree_diff.get_new_path(diagnostic.location.path);
        }
        let (unchanged, added) = partition_by_match(new.clone(), &old);
        let (_, removed) = partition_by_match(old, &new);
        DiagnosticDiff { added, removed, unchanged, unread_lines }
    }

    /// Removes the findings that only one tree has because the other could not be read.
    pub(crate) fn remove_unsupported(
        &self,
        tree_diff: &TreeDiff,
        new: &mut Vec<Finding>,
        fixed: &mut Vec<Finding>,
    ) {
        let hides = |diagnostics: &[InputDiagnostic], finding: &Finding| {
            !finding.rule.is_syntax_error
                && diagnostics.iter().any(|diagnostic| may_hide(diagnostic, finding))
        };
        new.retain(|finding| {
            !hides(&self.removed, finding) || self.involves_changed_line(tree_diff, finding)
        });
        fixed.retain(|finding| !hides(&self.added, finding));
    }

    /// Returns whether the change adds a line that the finding cites, or removes a valid line that names
    /// one of its symbols.
    fn involves_changed_line(&self, tree_diff: &TreeDiff, finding: &Finding) -> bool {
        let is_subject = |word: &str| {
            finding.symbols.iter().chain(&finding.identifier).any(|name| *name == word)
        };
        tree_diff.lines.iter().any(|line| {
            if line.is_removed {
                !self.unread_lines.contains(&line.text) && split_words(&line.text).any(is_subject)
            } else {
                line.location == finding.location
                    || finding.notes.iter().any(|note| note.location == Some(line.location))
            }
        })
    }

    /// Returns the added diagnostics, and the old ones of changed files. An old syntax error is no
    /// finding of the change, so its file counts as skipped.
    pub(crate) fn into_reported(self, tree_diff: &TreeDiff) -> Vec<InputDiagnostic> {
        let mut diagnostics = self.added;
        for diagnostic in self.unchanged {
            if tree_diff.files.binary_search(&diagnostic.location.path).is_ok() {
                diagnostics.push(InputDiagnostic::skipped(diagnostic.location, diagnostic.message));
            }
        }
        diagnostics.sort();
        diagnostics
    }
}

/// Splits `diagnostics` into those that have a match of their own in `others`, and the rest.
fn partition_by_match(
    diagnostics: Vec<InputDiagnostic>,
    others: &[InputDiagnostic],
) -> (Vec<InputDiagnostic>, Vec<InputDiagnostic>) {
    let mut counts =
        others.iter().map(|other| (other.location.path, other.message.clone())).counts();
    diagnostics.into_iter().partition(|diagnostic| {
        let count =
            counts.entry((diagnostic.location.path, diagnostic.message.clone())).or_default();
        let has_match = *count > 0;
        *count = count.saturating_sub(1);
        has_match
    })
}

/// Kconfig files and Makefiles affect any finding. C code affects the findings of its own file,
/// and those about the identifiers that it may define.
fn may_hide(diagnostic: &InputDiagnostic, finding: &Finding) -> bool {
    !path::is_c_source(&diagnostic.location.path)
        || diagnostic.location.path == finding.location.path
        || finding.identifier.is_some()
}
