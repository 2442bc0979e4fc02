//! Resolves revisions and ranges to commits.

use super::Git;
use super::environment::Repository;
use crate::base::{Map, Set, deduplicate};
use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

/// How far back a mailed patch's commit is looked for.
const MAX_SERIES: &str = "--max-count=500";

/// In a longer range, a merge stands for the commits of its side branch.
const MAX_GRAPH_COMMITS: usize = 500;

#[derive(Clone)]
pub(crate) struct Commit {
    pub(crate) id: String,
    /// The first parent, or the empty tree.
    pub(crate) parent: String,
    /// The other parents of a merge.
    pub(crate) merged_parents: Vec<String>,
    /// The short id and the subject.
    pub(crate) label: String,
    is_root: bool,
}

impl Commit {
    pub(crate) fn parents(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.parent).chain(&self.merged_parents)
    }
}

pub(crate) struct CommitRange {
    /// Each comes after its parents.
    pub(crate) commits: Vec<Commit>,
    /// The revisions that `commits` build on. A defect that one of them has is not new.
    pub(crate) bases: Vec<String>,
}

impl Git<'_> {
    pub(crate) fn resolve_commit(&self, name: &str) -> Result<String> {
        let name = if name.is_empty() { "HEAD" } else { name };
        if let Some(id) = self.resolve_object(&format!("{name}^{{commit}}")) {
            return Ok(id);
        }
        let hint =
            if self.is_shallow()? { " in this shallow clone; fetch more history" } else { "" };
        bail!("git knows no commit '{name}'{hint}")
    }

    fn is_shallow(&self) -> Result<bool> {
        Ok(self.read_text(&["rev-parse", "--is-shallow-repository"])? == "true")
    }

    /// Returns the commit `REV`, or the first-parent line of `A..B`, oldest first.
    pub(crate) fn list_first_parent_commits(&self, range: &str) -> Result<Vec<Commit>> {
        match split_range(range) {
            Some((from, to)) => {
                let excluded = format!("^{}", self.resolve_commit(from)?);
                self.list_commits(&["--first-parent", &excluded, &self.resolve_commit(to)?])
            }
            None => Ok(self.read_range(range)?.commits),
        }
    }

    /// Resolves `REV`, `A..B` or `A...B`. Both ranges are the commits of `B` that `A` lacks.
    pub(crate) fn read_range(&self, range: &str) -> Result<CommitRange> {
        let Some((from, to)) = split_range(range) else {
            let commits = self.list_commits(&["--max-count=1", &self.resolve_commit(range)?])?;
            for commit in commits.iter().filter(|commit| commit.is_root) {
                let object = self.read_text(&["cat-file", "commit", &commit.id])?;
                let has_parent =
                    object.lines().nth(1).is_some_and(|line| line.starts_with("parent "));
                ensure!(
                    !has_parent,
                    "this shallow clone lacks the parent of {}; run `git fetch --deepen=1`",
                    commit.label
                );
            }
            return Ok(CommitRange { bases: list_outside_parents(&commits), commits });
        };
        let from_id = self.resolve_commit(from)?;
        let to_id = self.resolve_commit(to)?;
        let mut commits = self.list_commits(&[&format!("^{from_id}"), &to_id])?;
        ensure!(
            !commits.is_empty() || from_id == to_id,
            "the range '{range}' is reversed: its end is an ancestor of its start"
        );
        let mut bases = list_outside_parents(&commits);
        let has_root = commits.iter().any(|commit| commit.is_root);
        if has_root {
            ensure!(
                bases.contains(&from_id) || !self.is_shallow()?,
                "this shallow clone lacks the commit at which '{range}' branches off; \
                 run `git fetch --unshallow`"
            );
            let empty_tree = self.hash_empty_tree()?;
            if bases.len() > 1 {
                bases.retain(|base| *base != empty_tree);
            }
        }
        if bases.contains(&from_id) {
            bases = vec![from_id];
        } else if bases.len() > 1 {
            let output = self.read_text(&["merge-base", "--all", &from_id, &to_id])?;
            bases = output.lines().map(String::from).collect();
        }
        // The history below a second root is another project's, or is cut off.
        if has_root || commits.len() > MAX_GRAPH_COMMITS {
            commits = collapse_side_branches(commits);
        }
        Ok(CommitRange { commits, bases })
    }

    fn list_commits(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        // Sorting a single commit topologically would walk the whole history.
        let order = if selection.contains(&"--max-count=1") { "--no-walk" } else { "--topo-order" };
        let flags = ["rev-list", order, "--reverse", "--encoding=UTF-8", "--format=%P%n%h %s"];
        let listing = self.read_text(&[&flags, selection, &["--"]].concat())?;
        let lines: Vec<&str> = listing.lines().collect();
        let mut commits = Vec::new();
        for record in lines.chunks(3) {
            let [heading, parents, label] = record else {
                bail!("git listed commits in an unknown form")
            };
            let mut parent_ids = parents.split_whitespace().map(String::from);
            commits.push(Commit {
                id: heading.trim_start_matches("commit ").into(),
                parent: parent_ids.next().map_or_else(|| self.hash_empty_tree(), Ok)?,
                merged_parents: parent_ids.collect(),
                label: (*label).into(),
                is_root: parents.is_empty(),
            });
        }
        Ok(commits)
    }

    /// Returns the commits that a merge in progress adds as parents of the next commit.
    pub(crate) fn list_merge_heads(&self) -> Result<Vec<String>> {
        let Some(repository) = Repository::find(self.0) else { return Ok(Vec::new()) };
        match std::fs::read_to_string(repository.git_directory.join("MERGE_HEAD")) {
            Ok(text) => Ok(text.lines().map(String::from).collect()),
            // `git merge` runs the hook pre-merge-commit before it writes the file.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(std::env::vars_os()
                .filter_map(|(name, _)| {
                    self.resolve_object(name.to_str()?.strip_prefix("GITHEAD_")?)
                })
                .collect()),
            Err(error) => Err(error).context("cannot read MERGE_HEAD"),
        }
    }

    pub(crate) fn is_in_head(&self, commit: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD"], b"").is_ok()
    }

    /// Returns the recent commit that changed the blob at `path` from `old` to `new`. The ids may
    /// be abbreviated.
    pub(crate) fn find_commit_by_blobs(&self, path: &str, [old, new]: [&str; 2]) -> Option<String> {
        let recent = self.run(&["rev-list", MAX_SERIES, "HEAD"], b"").ok()?;
        let arguments = ["diff-tree", "--stdin", "-r", "--raw", "--", path];
        let changes = self.run(&arguments, &recent).ok()?;
        let mut commit = None;
        for line in changes.to_str_lossy().lines() {
            match line.split([' ', '\t']).collect::<Vec<_>>()[..] {
                [id] => commit = Some(id.to_owned()),
                [_, _, from, to, ..] if from.starts_with(old) && to.starts_with(new) => {
                    return commit;
                }
                _ => {}
            }
        }
        None
    }
}

fn split_range(range: &str) -> Option<(&str, &str)> {
    range.split_once("...").or(range.split_once(".."))
}

fn list_outside_parents(commits: &[Commit]) -> Vec<String> {
    let ids: Set<&String> = commits.iter().map(|commit| &commit.id).collect();
    let parents = commits.iter().flat_map(Commit::parents).filter(|id| !ids.contains(id));
    deduplicate(parents).into_iter().cloned().collect()
}

/// Keeps the first-parent line of the last commit.
fn collapse_side_branches(commits: Vec<Commit>) -> Vec<Commit> {
    let by_id: Map<&String, &Commit> = commits.iter().map(|commit| (&commit.id, commit)).collect();
    let line = std::iter::successors(commits.last(), |commit| by_id.get(&commit.parent).copied());
    let mut line: Vec<Commit> = line.cloned().collect();
    line.reverse();
    for commit in &mut line {
        commit.merged_parents.retain(|parent| !by_id.contains_key(parent));
    }
    line
}
