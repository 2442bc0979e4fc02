//! Checks a change that contains merges. A merge introduces only what none of its parents has.

use super::{ChangeChecker, FindingDiff, get_change_info, list_keys};
use crate::finding::{Finding, fingerprint};
use crate::project::Project;
use crate::tree::Tree;
use crate::vcs::{Merges, PatchSeries};
use anyhow::Result;

/// A finding that a commit introduced.
struct FindingOrigin {
    commit_index: usize,
    /// The finding in the tree of that commit.
    original: Finding,
    /// The finding with the paths and symbol names of the latest commit.
    current: Finding,
}

impl ChangeChecker<'_> {
    /// Removes from `net` what a merged base has too, and attributes the rest to commits. Returns
    /// the build failures that one commit introduces and a later one fixes, confirmed.
    pub(super) fn check_merges(
        &self,
        series: &PatchSeries,
        first: &Project,
        last: &Project,
        net: &mut FindingDiff,
    ) -> Result<Vec<Finding>> {
        let Merges { other_bases, commits } = &series.merges;
        self.remove_inherited(first, other_bases, last, net)?;

        let mut origins: Vec<FindingOrigin> = Vec::new();
        let mut transient_findings = Vec::new();
        for (commit_index, commit) in commits.iter().enumerate() {
            let project = load_project(first, &commit.tree);
            // The closest parent is the cheapest to compare, and usually the only one needed.
            let mut parents = commit.parents.clone();
            parents.sort_by_cached_key(|parent| parent.list_differing_files(&commit.tree).count());
            let mut difference = self.diff_findings(&load_project(first, &parents[0]), &project)?;
            self.remove_inherited(first, &parents[1..], &project, &mut difference)?;

            for origin in &mut origins {
                difference.tree_diff.apply_renames(&mut origin.current);
            }
            let keys: Vec<_> = origins.iter().map(|origin| origin.current.to_key()).collect();
            let (is_fixed, _) = fingerprint::mark_paired_keys(&keys, &list_keys(&difference.fixed));
            for (origin, is_fixed) in std::mem::take(&mut origins).into_iter().zip(is_fixed) {
                if !is_fixed {
                    origins.push(origin);
                } else if origin.original.rule.breaks_build {
                    let introducing_commit = &commits[origin.commit_index];
                    let mut findings = vec![origin.original];
                    let change = get_change_info(&mut findings[0]);
                    change.commit = Some(introducing_commit.label.clone());
                    change.fixed_by = Some(commit.label.clone());
                    let broken = load_project(first, &introducing_commit.tree);
                    (self.confirm)(&broken, &(self.scope)(&broken.tree)?, &mut findings);
                    transient_findings.append(&mut findings);
                }
            }
            origins.extend(difference.new.into_iter().map(|finding| FindingOrigin {
                commit_index,
                original: finding.clone(),
                current: finding,
            }));
        }

        let keys: Vec<_> = origins.iter().map(|origin| origin.current.to_key()).collect();
        let matches = fingerprint::find_partners(&keys, &list_keys(&net.new));
        for (finding, matched_index) in net.new.iter_mut().zip(matches) {
            if let Some(index) = matched_index {
                get_change_info(finding).commit =
                    Some(commits[origins[index].commit_index].label.clone());
            }
        }
        Ok(transient_findings)
    }

    /// Keeps in `difference` only what also distinguishes `after` from each of `bases`.
    fn remove_inherited(
        &self,
        first: &Project,
        bases: &[Tree],
        after: &Project,
        difference: &mut FindingDiff,
    ) -> Result<()> {
        for base in bases {
            if difference.new.is_empty()
                && difference.fixed.is_empty()
                && difference.diagnostics.is_empty()
            {
                break;
            }
            let other = self.diff_findings(&load_project(first, base), after)?;
            retain_matched(&mut difference.new, &other.new);
            retain_matched(&mut difference.fixed, &other.fixed);
            difference.diagnostics.retain(|diagnostic| other.diagnostics.contains(diagnostic));
        }
        Ok(())
    }
}

/// Loads `tree` with the settings and the constraints of `first`.
fn load_project(first: &Project, tree: &Tree) -> Project {
    first.load_changed_tree(tree.clone().with_settings_of(&first.tree))
}

fn retain_matched(findings: &mut Vec<Finding>, others: &[Finding]) {
    let (is_matched, _) = fingerprint::mark_paired_keys(&list_keys(findings), &list_keys(others));
    let mut is_matched = is_matched.into_iter();
    findings.retain(|_| is_matched.next() == Some(true));
}
