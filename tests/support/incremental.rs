//! Fixtures that the fast and the kernel tests of `incremental` share.

use coroner::cache::Cache;
use coroner::change::{ChangeChecker, TreeDiff};
use coroner::check::Rule;
use coroner::finding::Finding;
use coroner::project::Project;
use coroner::rules::{self, RULES};
use coroner::tree::Scope;
use coroner::tree::{Overlay, Tree};
use std::collections::BTreeSet;
use std::path::Path;

/// The descriptions of the findings that a change introduces and fixes.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct ChangedFindings {
    pub(crate) new: BTreeSet<String>,
    pub(crate) fixed: BTreeSet<String>,
}

impl ChangedFindings {
    pub(crate) fn is_empty(&self) -> bool {
        self.new.is_empty() && self.fixed.is_empty()
    }

    /// Returns whether the new and the fixed findings are the same references, with other causes.
    fn is_reworded(&self) -> bool {
        let [new, fixed] = [&self.new, &self.fixed]
            .map(|findings| Vec::from_iter(findings.iter().map(|text| text.split(", wh").next())));
        new == fixed
    }

    /// Returns the findings that `other` does not have in the same field.
    pub(crate) fn subtract(&self, other: &ChangedFindings) -> ChangedFindings {
        ChangedFindings { new: &self.new - &other.new, fixed: &self.fixed - &other.fixed }
    }
}

/// A project before an edit, with the findings of a full run.
pub(crate) struct BaseProject {
    pub(crate) project: Project,
    pub(crate) rules: Vec<&'static Rule>,
    pub(crate) findings: Vec<Finding>,
}

pub(crate) fn describe_finding(finding: &Finding) -> String {
    format!("{} {}", finding.location.path, finding.message)
}

pub(crate) fn run_full_check(project: &Project, rules: &[&'static Rule]) -> Vec<Finding> {
    rules::check(project, &Scope::new(&project.tree, Vec::new(), &[]).unwrap(), rules).findings
}

impl BaseProject {
    pub(crate) fn load(tree: &Path, is_selected: impl Fn(&Rule) -> bool) -> BaseProject {
        let rules = Vec::from_iter(
            RULES.iter().copied().filter(|rule| rule.is_default && is_selected(rule)),
        );
        let project = Project::load(Tree::open(tree).unwrap(), &Cache::default());
        BaseProject { findings: run_full_check(&project, &rules), project, rules }
    }

    pub(crate) fn check_incrementally(&self, changes: &Overlay) -> ChangedFindings {
        let scope = |tree: &Tree| Scope::new(tree, Vec::new(), &[]);
        let checker = ChangeChecker { rules: &self.rules, scope: &scope, confirm: &|_, _, _| {} };
        let after = self.project.load_changed_tree(self.project.tree.with_overlay(changes));
        let difference = checker.diff_findings(&self.project, &after).unwrap();
        ChangedFindings {
            new: difference.new.iter().map(describe_finding).collect(),
            fixed: difference.fixed.iter().map(describe_finding).collect(),
        }
    }

    pub(crate) fn diff_full_runs(&self, changes: &Overlay) -> ChangedFindings {
        let after = Project::load(self.project.tree.with_overlay(changes), &Cache::default());
        after.record_removals(&self.project);
        self.compare_findings(&after, run_full_check(&after, &self.rules))
    }

    /// Compares the base's findings with `new`, which are those of a full run on `after`.
    fn compare_findings(&self, after: &Project, new: Vec<Finding>) -> ChangedFindings {
        let mut old = self.findings.clone();
        let tree_diff = TreeDiff::compare_trees(&self.project.tree, &after.tree);
        for finding in &mut old {
            tree_diff.apply_renames(finding);
        }
        let list_keys =
            |findings: &[Finding]| Vec::from_iter(findings.iter().map(|finding| finding.to_key()));
        let (is_old_matched, mut is_new_matched) =
            coroner::finding::fingerprint::mark_paired_keys(&list_keys(&old), &list_keys(&new));
        for index in
            coroner::change::find_widened_errors([&self.project, after], &tree_diff, &old, &new)
        {
            is_new_matched[index] = false;
        }
        let describe_unmatched = |findings: &[Finding], is_matched: &[bool]| {
            let unmatched = findings.iter().zip(is_matched).filter(|(_, is_matched)| !**is_matched);
            unmatched.map(|(finding, _)| describe_finding(finding)).collect()
        };
        ChangedFindings {
            new: describe_unmatched(&new, &is_new_matched),
            fixed: describe_unmatched(&old, &is_old_matched),
        }
    }
}

/// Returns whether the edit of `file` adds a diagnostic, or makes the identifiers of that file unknown.
fn has_new_unread_input(before: &Project, after: &Project, file: &str) -> bool {
    let [old, new] = [before, after].map(|project| {
        let id = project.tree.find_file(file).unwrap();
        project.index();
        project.collect_diagnostics().len()
            + project.arms(id).diagnostics.len()
            + usize::from(project.has_unknown_names(id))
    });
    new > old
}

/// Deletes and then restores each line of the files that `is_edited` accepts, and asserts that the
/// incremental check matches full runs. Returns the number of lines that change a finding.
pub(crate) fn check_line_edits(base: BaseProject, is_edited: impl Fn(&str) -> bool) -> u64 {
    let mut failures = String::new();
    let mut effective_edit_count = 0;
    let mut compare = |actual: ChangedFindings,
                       expected: ChangedFindings,
                       has_unread_input: bool,
                       edit: String| {
        // Findings that unread input hides from one full run are neither new nor fixed.
        let extra = actual.subtract(&expected);
        let missed = expected.subtract(&actual);
        // Nor is a defect that both trees have, and for which full runs name different causes.
        let is_miss_expected = has_unread_input || missed.is_reworded();
        if actual != expected && !(is_miss_expected && extra.is_empty()) {
            failures += &format!("{edit}: adds {extra:?}, and misses {missed:?}\n");
        }
    };
    let files = base.project.tree.files().iter().filter(|file| is_edited(file));
    for &file in files {
        let text = base.project.tree.read_text(&file).unwrap();
        for (line_index, line) in text.lines().enumerate() {
            let kept =
                text.split_inclusive('\n').enumerate().filter(|(index, _)| *index != line_index);
            let edited_text = String::from_iter(kept.map(|(_, line)| line));
            let changes = Overlay::from([(file, Some(edited_text.into_bytes().into()))]);
            let expected = base.diff_full_runs(&changes);
            effective_edit_count += u64::from(!expected.is_empty());
            let project =
                Project::load(base.project.tree.with_overlay(&changes), &Cache::default());
            let has_unread_input = has_new_unread_input(&base.project, &project, &file);
            let edit = format!("{file} without {line:?}");
            compare(base.check_incrementally(&changes), expected, has_unread_input, edit);

            let rules = base.rules.clone();
            let edited = BaseProject { findings: run_full_check(&project, &rules), project, rules };
            let revert = Overlay::from([(file, Some(text.as_bytes().into()))]);
            let expected = edited.compare_findings(&base.project, base.findings.clone());
            compare(
                edited.check_incrementally(&revert),
                expected,
                has_unread_input,
                format!("{file} with {line:?} again"),
            );
        }
    }
    assert!(failures.is_empty(), "{failures}");
    effective_edit_count
}
