//! Converts a patch series into a base tree and one step for each patch.

use super::history::{PatchSeries, SeriesStep};
use super::mbox::Patch;
use super::unified_diff::hunk::MatchScore;
use super::unified_diff::workspace::PatchWorkspace;
use super::unified_diff::{FileDiff, FileOperation, FileType};
use super::{mbox, unified_diff};
use crate::base::{InputDiagnostic, Name, Set, format_list};
use crate::tree::{Commit, Git, Overlay, Tree};
use anyhow::{Result, anyhow};
use std::path::Path;

/// How many guesses are made of how much of a series the tree already contains.
const MAX_PARTIAL_ATTEMPTS: usize = 8;

impl PatchSeries {
    pub(crate) fn from_patch_file(root: &Path, path: &Path) -> Result<PatchSeries> {
        let patches = prepare_patches(root, mbox::read(path)?)?;
        let orders = list_orders(&patches);
        match find_commits(Git(root), &orders[0]) {
            Some(commits) => PatchSeries::from_commits(root, &commits),
            None => apply_series(&Tree::open_without_settings(root)?, &orders),
        }
    }

    /// What a patch or an mbox in memory does to a tree.
    pub fn of_mail(tree: &Tree, bytes: &[u8]) -> Result<PatchSeries> {
        let patches = prepare_patches(tree.root(), mbox::parse(bytes, "<memory>")?)?;
        apply_series(tree, &list_orders(&patches))
    }
}

fn prepare_patches(root: &Path, mut patches: Vec<Patch>) -> Result<Vec<Patch>> {
    let replaced = mbox::remove_obsolete(&mut patches);
    if !replaced.is_empty() {
        let subjects = format_list(replaced.iter().map(|label| format!("\"{label}\"")));
        crate::base::print_to_stderr(&format!("note: a later version replaces {subjects}"));
    }
    unified_diff::resolve_paths(root, &mut patches)?;
    Ok(patches)
}

fn list_orders(patches: &[Patch]) -> Vec<Vec<&Patch>> {
    let to_series = |order: Vec<usize>| order.into_iter().map(|index| &patches[index]).collect();
    mbox::list_orders(patches).into_iter().map(to_series).collect()
}

/// The result of applying a series as far as it applies.
struct SeriesApplication {
    /// What turns the tree into the base of the series.
    base: Overlay,
    steps: Vec<SeriesStep>,
    diagnostics: Vec<InputDiagnostic>,
    /// How well the hunks match the tree as it is.
    score: MatchScore,
    /// Why the patch after `steps` does not apply.
    error: Option<anyhow::Error>,
}

/// Applies the first of `orders` that applies completely, or else the one that applies furthest.
fn apply_series(tree: &Tree, orders: &[Vec<&Patch>]) -> Result<PatchSeries> {
    let workspace = PatchWorkspace::new(tree);
    let mut best = find_best_attempt(&workspace, &orders[0])?;
    for series in &orders[1..] {
        if best.error.is_some() {
            let attempt = find_best_attempt(&workspace, series)?;
            if attempt.steps.len() > best.steps.len() {
                best = attempt;
            }
        }
    }
    if best.error.is_some()
        && let Some(restored) = restore_old_blobs(Git(tree.root()), &workspace, &orders[0])
        && let Ok(attempt) = attempt_series(restored, &orders[0], 0)
        && attempt.steps.len() > best.steps.len()
    {
        best = attempt;
    }
    match best.error {
        Some(error) if best.steps.is_empty() => Err(error),
        error => {
            best.diagnostics.sort();
            best.diagnostics.dedup();
            let start = tree.with_overlay(&best.base);
            Ok(PatchSeries {
                diagnostics: best.diagnostics,
                error,
                ..PatchSeries::new(start, best.steps)
            })
        }
    }
}

/// The tree may contain none of the patches, all of them, or the first few. Lines that are added at
/// the end of a file apply in either case, so the best match decides.
fn find_best_attempt(workspace: &PatchWorkspace, series: &[&Patch]) -> Result<SeriesApplication> {
    let applies = |diffs: &[FileDiff]| workspace.clone().apply(diffs).is_ok();
    let is_reversible =
        |patch: &Patch| patch.error.is_none() && applies(&unified_diff::reverse(&patch.diffs));
    let may_be_boundary = |&count: &usize| {
        let next = series[count];
        is_reversible(series[count - 1]) && (applies(&next.diffs) || !is_reversible(next))
    };
    let partial_counts = (1..series.len()).filter(may_be_boundary).take(MAX_PARTIAL_ATTEMPTS);
    let mut best = attempt_series(workspace.clone(), series, 0)?;
    for applied_count in std::iter::once(series.len()).chain(partial_counts) {
        let mut applied_diffs = series[..applied_count].iter().flat_map(|patch| &patch.diffs);
        if !applied_diffs.all(FileDiff::only_deletes)
            && let Ok(attempt) = attempt_series(workspace.clone(), series, applied_count)
            && (attempt.steps.len(), attempt.score) > (best.steps.len(), best.score)
        {
            best = attempt;
        }
    }
    Ok(best)
}

/// Reverts the first `applied_count` patches, and then applies all. Fails if they do not revert.
fn attempt_series(
    mut workspace: PatchWorkspace,
    series: &[&Patch],
    applied_count: usize,
) -> Result<SeriesApplication> {
    let mut score = MatchScore::default();
    for patch in series[..applied_count].iter().rev() {
        score += workspace.apply(&unified_diff::reverse(get_diffs(patch)?))?.score;
    }
    let base = workspace.to_overlay()?;
    let mut attempt =
        SeriesApplication { base, steps: Vec::new(), diagnostics: Vec::new(), score, error: None };
    for (index, patch) in series.iter().enumerate() {
        match get_diffs(patch).and_then(|diffs| workspace.apply(diffs)) {
            Ok(application) => {
                if index >= applied_count {
                    attempt.score += application.score;
                }
                attempt.diagnostics.extend(application.diagnostics);
                attempt
                    .steps
                    .push(SeriesStep { label: patch.label.clone(), changes: application.changes });
            }
            Err(error) => {
                attempt.error = Some(describe_failure(error, series, index));
                break;
            }
        }
    }
    Ok(attempt)
}

fn get_diffs(patch: &Patch) -> Result<&[FileDiff]> {
    match &patch.error {
        Some(error) => Err(anyhow!(error.clone())),
        None => Ok(&patch.diffs),
    }
}

fn describe_failure(error: anyhow::Error, series: &[&Patch], index: usize) -> anyhow::Error {
    if series.len() == 1 {
        return error;
    }
    let label = &series[index].label;
    error.context(format!("stopped at patch {} of {}, \"{label}\"", index + 1, series.len()))
}

/// Returns the consecutive commits of the current branch from which `series` was made.
fn find_commits(git: Git, series: &[&Patch]) -> Option<Vec<Commit>> {
    let mut commits: Vec<Commit> = Vec::new();
    for patch in series {
        let commit = find_commit(git, patch)?;
        if commits.last().is_some_and(|previous| previous.id != commit.parent) {
            return None;
        }
        commits.push(commit);
    }
    Some(commits)
}

fn find_commit(git: Git, patch: &Patch) -> Option<Commit> {
    let text_diffs = || patch.diffs.iter().filter(|diff| diff.file_type == FileType::Text);
    let (path, ids) = text_diffs().find_map(|diff| Some((diff.new_path, diff.blob_ids?)))?;
    let has_blob =
        |revision: &str, blob: &str| match git.resolve_object(&format!("{revision}:./{path}")) {
            Some(id) => id.starts_with(blob),
            None => blob.bytes().all(|digit| digit == b'0'),
        };
    let id = match &patch.envelope.commit {
        Some(stated) if git.is_in_head(stated) && has_blob(stated, &ids.new) => stated.clone(),
        _ if has_blob("HEAD", &ids.old) => return None,
        _ => git.find_commit_by_blobs(&path, [&ids.old, &ids.new])?,
    };
    let commit = git.list_first_parent_commits(&id).ok()?.pop()?;
    // An edited mail is no longer that commit.
    let changes = git.between(&commit.parent, &commit.id).ok()?;
    let matches_commit = |diff: &FileDiff| match changes.get(&diff.new_path) {
        Some(content) => diff.can_produce(content.as_deref()),
        None => !Tree::would_list(&diff.new_path),
    };
    let paths: Set<Name> =
        patch.diffs.iter().flat_map(|diff| [diff.old_path, diff.new_path]).collect();
    let is_same =
        text_diffs().all(matches_commit) && changes.keys().all(|path| paths.contains(path));
    is_same.then_some(commit)
}

/// Returns `workspace` with each file of `series` in the version that its `index` line names, if
/// the repository has all those blobs, and the tree or `HEAD` has all those paths.
fn restore_old_blobs<'a>(
    git: Git,
    workspace: &PatchWorkspace<'a>,
    series: &[&Patch],
) -> Option<PatchWorkspace<'a>> {
    let mut restored = workspace.clone();
    let mut seen_paths = Set::default();
    let mut paths = Vec::new();
    let mut ids = Vec::new();
    let diffs = series.iter().flat_map(|patch| &patch.diffs);
    for diff in diffs.filter(|diff| diff.file_type == FileType::Text) {
        let Some(blob_ids) = diff.blob_ids else {
            seen_paths.extend([diff.old_path, diff.new_path]);
            continue;
        };
        if diff.operation != FileOperation::Create && seen_paths.insert(diff.old_path) {
            let is_known_path = workspace.contains(diff.old_path)
                || workspace.contains(diff.new_path)
                || git.resolve_object(&format!("HEAD:./{}", diff.old_path)).is_some();
            if !is_known_path {
                return None;
            }
            paths.push(diff.old_path);
            ids.push(blob_ids.old.to_string());
        }
        if seen_paths.insert(diff.new_path) {
            restored.set_file(diff.new_path, None);
        }
    }
    for (path, blob) in paths.into_iter().zip(git.blobs(&ids).ok()?) {
        restored.set_file(path, Some(blob.into()));
    }
    Some(restored)
}
