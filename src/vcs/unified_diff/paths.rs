//! Converts the file names in diff headers to paths in the tree. This infers what the user would
//! pass to `patch` as `-p`, and which subdirectory of the patch's repository the tree is.

use super::workspace::read_regular_file;
use super::{FileDiff, FileOperation, hunk};
use crate::base::{Name, Set, path};
use crate::vcs::mbox::Patch;
use anyhow::{Context, Result, anyhow, bail};
use std::cmp::{Ordering, Reverse};
use std::path::Path;

/// The most leading components that are removed from a file name.
const MAX_STRIP_COUNT: usize = 32;

/// Makes the paths of `patches` relative to `root`, and removes the diffs of files in other
/// directories of the repository. A patch with an invalid path gets an `error`.
pub(crate) fn resolve_paths(root: &Path, patches: &mut [Patch]) -> Result<()> {
    let root = root.canonicalize()?;
    let mut resolver = Resolver {
        subdirectories: list_subdirectory_candidates(&root),
        root: &root,
        earlier_paths: Set::default(),
        previous_strip_count: None,
    };
    for patch in patches.iter_mut() {
        if let Err(error) = resolver.strip_prefixes(patch) {
            patch.set_error(&error);
        }
    }
    let Some(subdirectory) = resolver.select_subdirectory(patches) else { return Ok(()) };
    let first_diff = patches.iter().flat_map(|patch| &patch.diffs).next().cloned();
    for patch in patches.iter_mut() {
        let diffs = std::mem::take(&mut patch.diffs);
        let diffs = diffs.into_iter().filter_map(|diff| relocate(diff, &subdirectory.path));
        patch.diffs = diffs.collect();
        // Only an enclosing repository bounds what a patch may read outside the tree.
        let leaves_tree =
            |diff: &&FileDiff| diff.old_path.starts_with("../") || diff.new_path.starts_with("../");
        if !subdirectory.is_in_repository
            && let Some(diff) = patch.diffs.iter().find(leaves_tree)
        {
            let error = anyhow!("{}: a renamed or copied path is outside the tree", diff.position);
            patch.set_error(&error);
        }
    }
    if let Some(FileDiff { position, new_path, .. }) = first_diff
        && patches.iter().all(|patch| patch.diffs.is_empty() && patch.error.is_none())
    {
        let tree = &subdirectory.path;
        bail!("{position}: {new_path} and all other paths are outside the tree, which is {tree}/");
    }
    Ok(())
}

/// A trailing part of the root's path, which a patch from an enclosing repository has before the
/// paths of the tree.
struct Subdirectory {
    path: String,
    /// Whether the directory that contains `path` is the root of the tree's git repository.
    is_in_repository: bool,
}

/// Lists the candidates up to the root of the repository, if that is above `root`.
fn list_subdirectory_candidates(root: &Path) -> Vec<Subdirectory> {
    let is_repository = |directory: &Path| directory.join(".git").exists();
    let repository = root.ancestors().find(|directory| is_repository(directory));
    let mut candidates = Vec::new();
    for ancestor in root.ancestors().skip(1) {
        let is_in_repository = Some(ancestor) == repository;
        let path = root.strip_prefix(ancestor).unwrap_or(root).to_string_lossy().into_owned();
        candidates.push(Subdirectory { path, is_in_repository });
        if is_in_repository {
            break;
        }
    }
    candidates
}

struct Resolver<'a> {
    root: &'a Path,
    subdirectories: Vec<Subdirectory>,
    /// The paths of the preceding patches, which may have created them.
    earlier_paths: Set<Name>,
    previous_strip_count: Option<usize>,
}

impl Resolver<'_> {
    fn exists(&self, file: &str) -> bool {
        self.root.join(file).symlink_metadata().is_ok()
    }

    /// Whether `file` is known, as a path of the tree or of its repository.
    fn is_known(&self, file: &str) -> bool {
        let in_subdirectory =
            |subdirectory: &Subdirectory| strip_directory(file, &subdirectory.path);
        self.exists(file)
            || Name::from_existing(file).is_some_and(|name| self.earlier_paths.contains(&name))
            || self.subdirectories.iter().filter_map(in_subdirectory).any(|file| self.exists(file))
    }

    fn strip_prefixes(&mut self, patch: &mut Patch) -> Result<()> {
        for diff in &mut patch.diffs {
            for name in [&mut diff.old_path, &mut diff.new_path] {
                if let Ok(relative) = Path::new(name.as_str()).strip_prefix(self.root) {
                    *name = format!("b/{}", relative.display()).into();
                }
            }
        }
        // `git diff --no-index OLD NEW` names a created file as an ordinary git diff does.
        let compares_directories = patch.diffs.iter().any(|diff| {
            diff.has_git_header
                && !diff.has_two_paths()
                && strip_components(&diff.old_path, 1) != strip_components(&diff.new_path, 1)
                && path::parent_directory(&diff.old_path) != path::parent_directory(&diff.new_path)
        });
        let is_ambiguous = |diff: &FileDiff| compares_directories || !has_git_prefixes(diff);
        let ambiguous_diffs: Vec<_> =
            patch.diffs.iter().filter(|diff| is_ambiguous(diff)).collect();
        let inferred_count = self.infer_strip_count(&ambiguous_diffs);
        self.previous_strip_count = inferred_count.or(self.previous_strip_count);
        for diff in &mut patch.diffs {
            let strip_count = match patch.strip_count {
                Some(count) => count,
                None if is_ambiguous(diff) => self.select_strip_count(diff),
                None => 1,
            };
            self.strip_prefix(diff, strip_count)?;
            self.earlier_paths.insert(diff.new_path);
        }
        Ok(())
    }

    /// Returns the count for which most of `diffs` name files of the tree, if any does.
    fn infer_strip_count(&self, diffs: &[&FileDiff]) -> Option<usize> {
        let rate = |count| diffs.iter().map(|diff| self.rate_strip_count(diff, count)).sum();
        let (rating, _, Reverse(count)): (usize, _, _) = (0..=MAX_STRIP_COUNT)
            .map(|count| {
                // `patch -p1` is the convention, but git writes equal names only without prefixes.
                let has_standard_prefix =
                    |diff: &&FileDiff| count == usize::from(has_distinct_prefixes(diff));
                (rate(count), diffs.iter().all(has_standard_prefix), Reverse(count))
            })
            .max()?;
        (rating > 0).then_some(count)
    }

    /// Returns 2 if removing `count` components gives a known file, 1 if it gives a plausible path
    /// for a created or deleted file, and otherwise 0.
    fn rate_strip_count(&self, diff: &FileDiff, count: usize) -> usize {
        let rate = |name: Name| {
            let file = strip_components(&name, count)?;
            let is_expected_count = count <= 1 || self.previous_strip_count == Some(count);
            if self.is_known(&file) {
                // Removing all directories turns any Makefile into the top-level one.
                return (is_expected_count
                    || file.contains('/')
                    || self.matches_content(diff, &file))
                .then_some(2);
            }
            let directory = if is_expected_count {
                file.split_once('/')?.0
            } else {
                path::parent_directory(&file)
            };
            let may_be_absent = diff.operation != FileOperation::Modify;
            (may_be_absent && !directory.is_empty() && self.is_known(directory)).then_some(1)
        };
        rate(diff.new_path).max(rate(diff.old_path)).unwrap_or(0)
    }

    /// Whether `diff` applies to `file`, or is already applied to it.
    fn matches_content(&self, diff: &FileDiff, file: &str) -> bool {
        read_regular_file(self.root, file).is_ok_and(|content| {
            let applies =
                diff.operation != FileOperation::Create && hunk::apply(diff, &content).is_ok();
            applies || diff.operation != FileOperation::Delete && diff.can_produce(Some(&content))
        })
    }

    /// Returns the count of the whole patch, unless concatenated diffs need different counts.
    fn select_strip_count(&self, diff: &FileDiff) -> usize {
        let has_directory = diff.new_path.contains('/');
        let is_relative = !diff.new_path.starts_with(['/', '.']);
        let has_prefix = !diff.has_git_header || has_distinct_prefixes(diff);
        let default_count = usize::from(has_directory && is_relative && has_prefix);
        let patch_count = self.previous_strip_count.unwrap_or(default_count);
        let is_valid = strip_components(&diff.new_path, patch_count).is_some();
        let may_be_absent = diff.operation != FileOperation::Modify;
        if is_valid && (may_be_absent || self.rate_strip_count(diff, patch_count) > 0) {
            return patch_count;
        }
        let own_count = (0..=1).find(|&count| self.rate_strip_count(diff, count) > 0);
        own_count.unwrap_or(if is_valid { patch_count } else { default_count })
    }

    fn strip_prefix(&self, diff: &mut FileDiff, count: usize) -> Result<()> {
        let position = diff.position;
        let describe = |name: Name| format!("{position}: the path {name} is outside the tree");
        let old_path = strip_components(&diff.old_path, count);
        let new_path = strip_components(&diff.new_path, count);
        if diff.has_two_paths() {
            diff.old_path = old_path.with_context(|| describe(diff.old_path))?.into();
            diff.new_path = new_path.with_context(|| describe(diff.new_path))?.into();
            return Ok(());
        }
        // Names such as `file.orig` and `file.new` denote one file. `patch` prefers the shorter.
        let rank = |file: &String| (!self.is_known(file), path::file_name(file).len());
        let file = new_path.into_iter().chain(old_path).min_by_key(rank);
        diff.new_path = file.with_context(|| describe(diff.new_path))?.into();
        diff.old_path = diff.new_path;
        Ok(())
    }

    /// Returns the subdirectory that the tree is in the repository of `patches`, if their paths
    /// are not relative to the tree.
    fn select_subdirectory(&self, patches: &[Patch]) -> Option<&Subdirectory> {
        let diffs: Vec<&FileDiff> = patches.iter().flat_map(|patch| &patch.diffs).collect();
        self.subdirectories.iter().rev().find(|subdirectory| {
            if subdirectory.is_in_repository {
                self.has_repository_paths(&diffs, &subdirectory.path)
            } else {
                self.has_prefixed_paths(&diffs, &subdirectory.path)
            }
        })
    }

    /// Whether the paths of `diffs` start at the root of the repository, in which the tree is
    /// `subdirectory`.
    fn has_repository_paths(&self, diffs: &[&FileDiff], subdirectory: &str) -> bool {
        let paths = diffs.iter().flat_map(|diff| [diff.old_path.as_str(), diff.new_path.as_str()]);
        let prefixed_paths: Vec<&str> =
            paths.filter(|file| path::is_within(file, subdirectory)).collect();
        if !prefixed_paths.is_empty() {
            // The tree may also contain a directory that has its own name.
            let inner_paths =
                prefixed_paths.iter().filter_map(|path| strip_directory(path, subdirectory));
            return inner_paths.filter(|file| self.exists(file)).count()
                >= prefixed_paths.iter().filter(|file| self.exists(file)).count();
        }
        // Either all paths are outside the tree, or all are relative to it.
        let rate = |diff: &FileDiff, file: &str| {
            let directory = path::parent_directory(file);
            let has_directory = diff.old_path.contains('/') && self.exists(directory);
            (self.matches_content(diff, file), self.exists(file), has_directory)
        };
        let compare = |diff: &&FileDiff| {
            let outer_path = to_outer_path(diff.old_path, subdirectory);
            rate(diff, &outer_path).cmp(&rate(diff, &diff.old_path))
        };
        let orderings: Vec<Ordering> = diffs.iter().map(compare).collect();
        orderings.contains(&Ordering::Greater) && !orderings.contains(&Ordering::Less)
    }

    /// Whether `diffs` name files of the tree after `prefix`, which is no directory of the tree.
    fn has_prefixed_paths(&self, diffs: &[&FileDiff], prefix: &str) -> bool {
        let is_prefixed = |diff: &&FileDiff| {
            diff.operation != FileOperation::Create
                && strip_directory(&diff.old_path, prefix).is_some_and(|file| self.exists(file))
        };
        !self.exists(prefix) && diffs.iter().any(is_prefixed)
    }
}

fn has_distinct_prefixes(diff: &FileDiff) -> bool {
    let old_prefix = diff.old_path.split_once('/').map(|(prefix, _)| prefix);
    let new_prefix = diff.new_path.split_once('/').map(|(prefix, _)| prefix);
    old_prefix.is_some() && new_prefix.is_some() && old_prefix != new_prefix
}

/// Whether each name is known to have exactly one component before the path.
fn has_git_prefixes(diff: &FileDiff) -> bool {
    let has_default_prefix = |name: Name| name.starts_with("a/") || name.starts_with("b/");
    if diff.has_git_header {
        has_distinct_prefixes(diff)
    } else {
        has_default_prefix(diff.old_path) && has_default_prefix(diff.new_path)
    }
}

/// Removes `count` leading components as `patch -p` does. Returns `None` unless the rest is a path
/// that stays in the tree and out of its `.git`.
fn strip_components(name: &str, count: usize) -> Option<String> {
    let mut remainder = name;
    for _ in 0..count {
        remainder = remainder.split_once('/')?.1.trim_start_matches('/');
    }
    if remainder.split('/').any(|part| part == ".." || part.eq_ignore_ascii_case(".git")) {
        return None;
    }
    path::join("", remainder).filter(|file| !file.is_empty())
}

fn strip_directory<'a>(file: &'a str, directory: &str) -> Option<&'a str> {
    file.strip_prefix(directory)?.strip_prefix('/')
}

/// Makes the paths of `diff` relative to `subdirectory`. Returns `None` if it changes nothing there.
fn relocate(mut diff: FileDiff, subdirectory: &str) -> Option<FileDiff> {
    let old_path = strip_directory(diff.old_path.as_str(), subdirectory);
    let new_path = strip_directory(diff.new_path.as_str(), subdirectory);
    match (old_path, new_path) {
        (Some(old_path), Some(new_path)) => {
            diff.old_path = old_path.into();
            diff.new_path = new_path.into();
        }
        (Some(old_path), None) if diff.operation == FileOperation::Rename => {
            diff.old_path = old_path.into();
            diff.new_path = to_outer_path(diff.new_path, subdirectory);
        }
        (None, Some(new_path)) => {
            diff.old_path = to_outer_path(diff.old_path, subdirectory);
            diff.new_path = new_path.into();
        }
        _ => return None,
    }
    Some(diff)
}

/// Makes `file`, a path of the repository outside `subdirectory`, relative to `subdirectory`.
fn to_outer_path(file: Name, subdirectory: &str) -> Name {
    format!("{}{file}", "../".repeat(subdirectory.split('/').count())).into()
}
