//! Reads a patch file, a commit range or the index as a base tree and a series of steps.

mod settings;

use crate::base::{InputDiagnostic, Location, Map, Set, path};
use crate::tree::{
    Commit, CommitRange, ContentDigest, Git, Overlay, Snapshot, Tree, Updates, digest_bytes,
};
use anyhow::Result;
use std::path::Path;

pub enum ChangeSource<'a> {
    /// A file, a directory, or `-`.
    Patch(&'a Path),
    Git(&'a str),
    Staged,
    Uncommitted,
}

pub struct SeriesStep {
    /// Empty where there is no commit or subject to name.
    pub label: String,
    pub(crate) changes: Overlay,
}

#[derive(Default)]
pub(crate) struct Merges {
    /// The trees that the change builds on besides [`PatchSeries::start`].
    pub(crate) other_bases: Vec<Tree>,
    /// The commits of a range with merges, each after its parents.
    pub(crate) commits: Vec<GraphCommit>,
}

pub(crate) struct GraphCommit {
    pub(crate) label: String,
    pub(crate) tree: Tree,
    /// Never empty.
    pub(crate) parents: Vec<Tree>,
}

pub struct PatchSeries {
    pub(crate) start: Tree,
    /// Commits that are not linear form a single step, and `merges` has the details.
    pub steps: Vec<SeriesStep>,
    /// The parts of the change that `steps` omit. `check` counts their files as skipped.
    pub diagnostics: Vec<InputDiagnostic>,
    /// Why `steps` end before the input does. `check` reports on `steps`, and then exits 2.
    pub error: Option<anyhow::Error>,
    pub(crate) merges: Merges,
}

impl PatchSeries {
    pub(crate) fn new(start: Tree, steps: Vec<SeriesStep>) -> PatchSeries {
        PatchSeries {
            start,
            steps,
            diagnostics: Vec::new(),
            error: None,
            merges: Merges::default(),
        }
    }

    #[tracing::instrument(skip_all)]
    pub fn read(
        root: &Path,
        source: ChangeSource,
        validate_rule: RuleValidator,
    ) -> Result<PatchSeries> {
        let mut series = match source {
            ChangeSource::Git(range) => {
                PatchSeries::from_range(root, &Git(root).read_range(range)?)?
            }
            ChangeSource::Staged => PatchSeries::from_index(root)?,
            ChangeSource::Uncommitted => PatchSeries::from_working_tree(root)?,
            ChangeSource::Patch(path) => PatchSeries::from_patch_file(root, path)?,
        };
        series.start = settings::select_settings(&series, validate_rule)?;
        Ok(series)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.merges.commits.is_empty() && self.steps.iter().all(|step| step.changes.is_empty())
    }

    pub(crate) fn commit_count(&self) -> usize {
        self.steps.len().max(self.merges.commits.len())
    }

    /// Returns a digest of all but `start`, or `None` if the series has merges.
    pub(crate) fn compute_digest(&self) -> Option<ContentDigest> {
        if !self.merges.commits.is_empty() || !self.merges.other_bases.is_empty() {
            return None;
        }
        let mut listing = format!("{:?}", self.diagnostics);
        for step in &self.steps {
            listing += &format!("\n{:?}", step.label);
            for (file, content) in &step.changes {
                listing +=
                    &format!(" {:?} {:?}", file.as_str(), content.as_deref().map(digest_bytes));
            }
        }
        Some(digest_bytes(listing.as_bytes()))
    }

    /// Returns the tree before the first step, and the tree after each step.
    pub fn build_trees(&self) -> Vec<Tree> {
        let mut trees = vec![self.start.clone()];
        for step in &self.steps {
            trees.push(trees[trees.len() - 1].with_overlay(&step.changes));
        }
        trees
    }

    fn from_index(root: &Path) -> Result<PatchSeries> {
        let git = Git(root);
        let merge_heads = git.list_merge_heads()?;
        let (start, updates, blobs) = Snapshot::read(
            root,
            || git.resolve_head(),
            |index, head| {
                let merged = merge_heads.iter().map(|id| Updates::between(root, head, id));
                std::iter::once(Updates::from_index(index, head)).chain(merged).collect()
            },
        )?;
        let staged = start.apply(&updates[0], &blobs);
        let step = SeriesStep { label: String::new(), changes: staged.changes };
        let mut series = PatchSeries::new(start.tree.clone(), vec![step]);
        series.diagnostics = staged.diagnostics;
        for updates in &updates[1..] {
            let merged = start.apply(updates, &blobs);
            series.add_base(merged.result.tree, &merged.diagnostics);
        }
        Ok(series)
    }

    fn from_working_tree(root: &Path) -> Result<PatchSeries> {
        let mut series = PatchSeries::from_index(root)?;
        let working_tree = Tree::open_without_settings(root)?;
        let ignored_paths = Git(root).list_ignored_paths()?;
        let mut changes = Overlay::new();
        series.diagnostics = working_tree.diagnostics().to_vec();
        for file in working_tree.list_differing_files(&series.start) {
            let mut paths = path::ancestors(&file).chain([file.as_str()]);
            if paths.any(|path| ignored_paths.contains(path)) {
                continue;
            }
            match working_tree.read(&file) {
                Ok(content) => _ = changes.insert(file, Some(content.into())),
                // The listing omits some tracked files, such as those in hidden directories.
                Err(_) if !Tree::would_list(&file) => {}
                Err(_) if !working_tree.contains_file(&file) => _ = changes.insert(file, None),
                Err(error) => {
                    let location = Location { path: file, line: 0 };
                    let message = format!("cannot read this file: {error}");
                    series.diagnostics.push(InputDiagnostic::skipped(location, message));
                }
            }
        }
        series.steps = vec![SeriesStep { label: String::new(), changes }];
        Ok(series)
    }

    /// Reads the series of `commits`, which must be consecutive.
    pub(crate) fn from_commits(root: &Path, commits: &[Commit]) -> Result<PatchSeries> {
        let bases = commits.iter().take(1).flat_map(Commit::parents).cloned().collect();
        PatchSeries::from_range(root, &CommitRange { commits: commits.to_vec(), bases })
    }

    fn from_range(root: &Path, range: &CommitRange) -> Result<PatchSeries> {
        let CommitRange { commits, bases } = range;
        let (Some(base), Some(tip)) = (bases.first(), commits.last()) else {
            return Ok(PatchSeries::new(Tree::open_without_settings(root)?, Vec::new()));
        };
        let is_linear = commits[0].parent == *base
            && commits.iter().all(|commit| commit.merged_parents.is_empty());
        if is_linear {
            return PatchSeries::from_linear_commits(root, commits);
        }

        // The tip comes first, and every other revision after the one that it is derived from.
        let mut known: Set<&String> =
            commits.iter().map(|commit| &commit.id).chain([base]).collect();
        let mut edges = vec![(base, &tip.id)];
        let outside = bases.iter().chain(commits.iter().flat_map(Commit::parents));
        edges.extend(outside.filter(|id| known.insert(id)).map(|id| (base, id)));
        edges
            .extend(commits[..commits.len() - 1].iter().map(|commit| (&commit.parent, &commit.id)));
        let (start, updates, blobs) = Snapshot::read(
            root,
            || Ok(base.clone()),
            |_, _| edges.iter().map(|(old, new)| Updates::between(root, old, new)).collect(),
        )?;

        let mut series = PatchSeries::new(start.tree.clone(), Vec::new());
        let mut snapshots: Map<&String, Snapshot> = Map::from_iter([(base, start)]);
        for (&(old, new), updates) in edges.iter().zip(&updates) {
            let transition = snapshots[old].apply(updates, &blobs);
            if *new == tip.id {
                series
                    .steps
                    .push(SeriesStep { label: tip.label.clone(), changes: transition.changes });
                series.diagnostics = transition.diagnostics;
            } else if bases.contains(new) {
                series.add_base(transition.result.tree.clone(), &transition.diagnostics);
            }
            snapshots.insert(new, transition.result);
        }
        if commits.len() > 1 {
            let create_commit = |commit: &Commit| GraphCommit {
                label: commit.label.clone(),
                tree: snapshots[&commit.id].tree.clone(),
                parents: commit.parents().map(|id| snapshots[id].tree.clone()).collect(),
            };
            series.merges.commits = commits.iter().map(create_commit).collect();
        }
        Ok(series)
    }

    fn from_linear_commits(root: &Path, commits: &[Commit]) -> Result<PatchSeries> {
        let read_updates = |commit: &Commit| Updates::between(root, &commit.parent, &commit.id);
        let (mut snapshot, updates, blobs) = Snapshot::read(
            root,
            || Ok(commits[0].parent.clone()),
            |_, _| commits.iter().map(read_updates).collect(),
        )?;
        let mut series = PatchSeries::new(snapshot.tree.clone(), Vec::new());
        for (commit, updates) in commits.iter().zip(&updates) {
            let transition = snapshot.apply(updates, &blobs);
            series
                .diagnostics
                .retain(|diagnostic| !transition.changes.contains_key(&diagnostic.location.path));
            series.diagnostics.extend(transition.diagnostics);
            series
                .steps
                .push(SeriesStep { label: commit.label.clone(), changes: transition.changes });
            snapshot = transition.result;
        }
        Ok(series)
    }

    /// Adds a merged tree. Its `diagnostics`, relative to `start`, are not those of the change.
    fn add_base(&mut self, tree: Tree, diagnostics: &[InputDiagnostic]) {
        self.diagnostics.retain(|diagnostic| !diagnostics.contains(diagnostic));
        self.merges.other_bases.push(tree);
    }
}

/// Returns the tree at `revision`, without a checkout.
pub(crate) fn read_tree_at_revision(root: &Path, revision: &str) -> Result<Tree> {
    let (snapshot, _, _) = Snapshot::read(root, || Ok(revision.into()), |_, _| Ok(Vec::new()))?;
    snapshot.tree.with_own_settings()
}

/// Fails if the settings name a rule that does not exist.
pub(crate) type RuleValidator = fn(&str) -> Result<()>;
