//! The files and symbolic links of a tree while patches are applied to it in memory.

use super::hunk::MatchScore;
use super::{FileDiff, FileOperation, FileType, hunk, is_analyzed};
use crate::base::{InputDiagnostic, Location, Map, Name, Set, path};
use crate::tree::{Overlay, Tree};
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// The most symbolic links that are followed in one path, as in Linux.
const MAX_LINK_DEPTH: usize = 40;

#[derive(Clone)]
enum WorkspaceEntry {
    File(Arc<[u8]>),
    /// A symbolic link, with its target.
    Link(Name),
}

#[derive(Clone)]
pub(crate) struct PatchWorkspace<'a> {
    tree: &'a Tree,
    /// What differs from `tree`. `None` is a deleted entry.
    entries: BTreeMap<Name, Option<WorkspaceEntry>>,
    /// The target of each symbolic link.
    links: Map<Name, Name>,
}

/// The effect of one patch.
#[derive(Default)]
pub(crate) struct Application {
    /// Has only the files that a tree lists.
    pub(crate) changes: Overlay,
    /// The changes that can affect analyzed code and that `changes` omits.
    pub(crate) diagnostics: Vec<InputDiagnostic>,
    pub(crate) score: MatchScore,
}

/// The state of one call of [`PatchWorkspace::apply`].
#[derive(Default)]
struct Transaction {
    /// The entries of the renamed and copied paths before the patch.
    sources: Map<Name, WorkspaceEntry>,
    /// The paths at which the patch has put a new entry.
    created_paths: Set<Name>,
    changed_paths: BTreeSet<Name>,
    application: Application,
}

impl Transaction {
    fn add_problem(&mut self, path: Name, message: &str) {
        self.application
            .diagnostics
            .push(InputDiagnostic::skipped(Location { path, line: 0 }, message));
    }
}

/// Reads a file that the tree may not list, unless its path contains a symbolic link.
pub(crate) fn read_regular_file(root: &Path, file: &str) -> io::Result<Vec<u8>> {
    let (directory, relative) = ascend(root, file);
    let path = directory.join(relative);
    if !path.is_file() || path.canonicalize()? != path {
        return Err(io::ErrorKind::NotFound.into());
    }
    std::fs::read(path)
}

/// Applies the leading `../` components of `file` to `directory`.
fn ascend<'a>(mut directory: &'a Path, mut file: &'a str) -> (&'a Path, &'a str) {
    while let (Some(parent), Some(rest)) = (directory.parent(), file.strip_prefix("../")) {
        directory = parent;
        file = rest;
    }
    (directory, file)
}

fn read_link(root: &Path, link: &str) -> Option<Name> {
    Some(root.join(link).read_link().ok()?.to_string_lossy().into())
}

impl<'a> PatchWorkspace<'a> {
    pub(crate) fn new(tree: &'a Tree) -> PatchWorkspace<'a> {
        let read = |link: &Name| Some((*link, read_link(tree.root(), link)?));
        let links = tree.symbolic_links().iter().filter_map(read).collect();
        PatchWorkspace { tree, entries: BTreeMap::new(), links }
    }

    /// Replaces or deletes a regular file.
    pub(crate) fn set_file(&mut self, file: Name, content: Option<Arc<[u8]>>) {
        self.set_entry(file, content.map(WorkspaceEntry::File));
    }

    pub(crate) fn contains(&self, file: Name) -> bool {
        self.read(file).is_ok_and(|entry| entry.is_some())
    }

    /// All differences from the tree.
    pub(crate) fn to_overlay(&self) -> Result<Overlay> {
        self.create_overlay(&self.entries.keys().copied().collect())
    }

    /// Applies the diffs of one patch. After an error, the workspace holds a part of them.
    pub(crate) fn apply(&mut self, diffs: &[FileDiff]) -> Result<Application> {
        let mut transaction = Transaction::default();
        for diff in diffs.iter().filter(|diff| diff.has_two_paths()) {
            transaction
                .sources
                .extend(self.read(diff.old_path)?.map(|entry| (diff.old_path, entry)));
        }
        let mut stated_paths: Set<Name> = diffs.iter().map(|diff| diff.new_path).collect();
        for diff in diffs {
            // `diff -r` follows links, so it repeats a change under each name of the file.
            let real_path = self.resolve_links(diff.new_path);
            match real_path.filter(|real_path| *real_path != diff.new_path) {
                Some(real_path) if !diff.has_git_header => {
                    if stated_paths.insert(real_path) {
                        let diff =
                            FileDiff { old_path: real_path, new_path: real_path, ..diff.clone() };
                        self.apply_diff(&diff, &mut transaction)?;
                    }
                }
                _ => self.apply_diff(diff, &mut transaction)?,
            }
        }
        transaction.application.changes = self.create_overlay(&transaction.changed_paths)?;
        Ok(transaction.application)
    }

    fn apply_diff(&mut self, diff: &FileDiff, transaction: &mut Transaction) -> Result<()> {
        let FileDiff { position, operation, old_path, new_path, .. } = *diff;
        let is_moved_submodule = operation == FileOperation::Rename
            && diff.hunks.is_empty()
            && !self.links.contains_key(&old_path)
            && !self.entries.contains_key(&old_path)
            && self.tree.root().join(&*old_path).is_dir();
        if diff.file_type == FileType::Submodule || is_moved_submodule {
            if self.has_analyzed_files(&old_path) {
                transaction.add_problem(old_path, "the patch lacks this submodule's changes");
            }
            return Ok(());
        }
        if new_path.contains(char::REPLACEMENT_CHARACTER) && !self.tree.contains_file(&new_path) {
            if is_analyzed(&new_path) {
                transaction.add_problem(new_path, "the file name is not UTF-8");
            }
            return Ok(());
        }
        if diff.file_type == FileType::Binary && is_analyzed(&new_path) {
            transaction.add_problem(new_path, "the patch has a binary diff of this file");
        }
        // git renames and copies a file as it was before the patch.
        let is_replaced = transaction.created_paths.contains(&old_path);
        let original = match operation {
            FileOperation::Copy => transaction.sources.get(&old_path).cloned(),
            FileOperation::Rename if is_replaced => transaction.sources.get(&old_path).cloned(),
            _ => None,
        };
        let removes_source = original.is_none()
            && matches!(
                operation,
                FileOperation::Rename | FileOperation::Delete | FileOperation::DeleteCopy
            );
        let source = match original {
            _ if operation == FileOperation::Create => None,
            Some(entry) => Some(entry),
            None => self.read(old_path)?,
        };
        // `patch` creates a missing file if the hunk has no old lines. `diff -rN` does not say
        // whether a binary file is new.
        let may_create = operation == FileOperation::Create
            || !diff.has_git_header && diff.hunks.iter().all(hunk::Hunk::has_empty_preimage);
        ensure!(
            source.is_some() || may_create,
            "{position}: the patch changes {old_path}, which is not in the tree"
        );
        if matches!(operation, FileOperation::Create | FileOperation::Copy) {
            let is_occupied = match self.read(new_path)? {
                Some(WorkspaceEntry::File(content)) => !content.is_empty() || diff.hunks.is_empty(),
                Some(WorkspaceEntry::Link(_)) => true,
                None => false,
            };
            ensure!(
                !is_occupied || transaction.sources.contains_key(&new_path),
                "{position}: the patch creates {new_path}, which the tree already has"
            );
        }
        let result = apply_hunks(diff, source.as_ref(), &mut transaction.application.score)?;
        if let Some(WorkspaceEntry::Link(target)) = source {
            self.report_directory_link(old_path, target, transaction);
        }
        if removes_source {
            self.set_entry(old_path, None);
            transaction.changed_paths.insert(old_path);
        }
        if !matches!(operation, FileOperation::Delete | FileOperation::DeleteCopy) {
            if let WorkspaceEntry::Link(target) = result {
                self.report_directory_link(new_path, target, transaction);
            }
            if operation != FileOperation::Modify {
                transaction.created_paths.insert(new_path);
            }
            self.set_entry(new_path, Some(result));
            transaction.changed_paths.insert(new_path);
        }
        Ok(())
    }

    fn set_entry(&mut self, path: Name, entry: Option<WorkspaceEntry>) {
        match entry {
            Some(WorkspaceEntry::Link(target)) => self.links.insert(path, target),
            _ => self.links.remove(&path),
        };
        self.entries.insert(path, entry);
    }

    fn read(&self, file: Name) -> Result<Option<WorkspaceEntry>> {
        if let Some(entry) = self.entries.get(&file) {
            return Ok(entry.clone());
        }
        if let Some(target) = read_link(self.tree.root(), &file) {
            return Ok(Some(WorkspaceEntry::Link(target)));
        }
        let content = if self.tree.contains_file(&file) {
            self.tree.read(&file)
        } else {
            read_regular_file(self.tree.root(), &file)
        };
        match content {
            Ok(content) => Ok(Some(WorkspaceEntry::File(content.into()))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {file}")),
        }
    }

    /// Returns `file` with all symbolic links resolved, or `None` if they loop or leave the tree.
    fn resolve_links(&self, file: Name) -> Option<Name> {
        let mut file = file.to_string();
        for _ in 0..MAX_LINK_DEPTH {
            let prefixes = std::iter::once(&*file).chain(path::ancestors(&file));
            let get_link = |prefix| self.links.get_key_value(&Name::from_existing(prefix)?);
            let Some((link, target)) = prefixes.filter_map(get_link).last() else {
                return Some(file.into());
            };
            file = path::join(
                path::parent_directory(link),
                &format!("{target}{}", &file[link.len()..]),
            )?;
        }
        None
    }

    fn has_analyzed_files(&self, directory: &str) -> bool {
        let created = self.entries.range(Name::from(&format!("{directory}/"))..).map(|(k, _)| k);
        let created = created.take_while(|file| path::is_within(file, directory));
        let listed = &self.tree.paths_below(directory);
        listed.iter().chain(created).any(|file| is_analyzed(file))
    }

    /// Adds a diagnostic for a changed link that an overlay cannot represent, if analyzed code can be
    /// behind it. That is a link to a directory, or one that leaves the tree.
    fn report_directory_link(&self, link: Name, target: Name, transaction: &mut Transaction) {
        let directory = path::parent_directory(&link);
        let inner_target = path::join(directory, &target);
        let can_affect_code = match inner_target
            .and_then(|target| self.resolve_links(target.into()))
        {
            Some(real_target) => self.has_analyzed_files(&real_target),
            None => is_analyzed(&link) || self.tree.root().join(directory).join(&*target).is_dir(),
        };
        if can_affect_code && self.is_listed(link) {
            let message = "the patch changes this symbolic link, whose target is a directory or \
                           outside the tree";
            transaction.add_problem(link, message);
        }
    }

    /// Whether the tree lists `file`, or would list it if it existed.
    fn is_listed(&self, file: Name) -> bool {
        let is_on_disk = || {
            self.tree
                .root()
                .join(&*file)
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_file())
        };
        self.tree.contains_file(&file)
            || !file.starts_with("../") && Tree::would_list(&file) && !is_on_disk()
    }

    /// The content of `changed_paths` and of the links that lead to or through them.
    fn create_overlay(&self, changed_paths: &BTreeSet<Name>) -> Result<Overlay> {
        let mut overlay = Overlay::new();
        let changes_links = changed_paths.iter().any(|file| self.links.contains_key(file));
        for &file in changed_paths.iter().chain(self.links.keys()) {
            let mut real_path = file;
            if let Some(target) = self.links.get(&file) {
                let Some(resolved) = self.resolve_links(file) else { continue };
                real_path = resolved;
                let is_chain = path::join(path::parent_directory(&file), target)
                    .is_none_or(|target| target != *resolved);
                let is_changed = changed_paths.contains(&file) || changed_paths.contains(&resolved);
                if !(is_changed || changes_links && is_chain) {
                    continue;
                }
            }
            if self.is_listed(file) {
                let content = match self.read(real_path)? {
                    Some(WorkspaceEntry::File(content)) => Some(content),
                    _ => None,
                };
                overlay.insert(file, content);
            }
        }
        Ok(overlay)
    }
}

/// Returns the entry that `diff` makes of `source`. A binary file keeps its content, and a new one
/// is empty.
fn apply_hunks(
    diff: &FileDiff,
    source: Option<&WorkspaceEntry>,
    score: &mut MatchScore,
) -> Result<WorkspaceEntry> {
    let content = match source {
        Some(WorkspaceEntry::File(content)) => content,
        Some(WorkspaceEntry::Link(target)) => target.as_bytes(),
        None => b"",
    };
    let (result, hunk_score) = hunk::apply(diff, content)?;
    *score += hunk_score;
    ensure!(
        diff.operation != FileOperation::Delete
            || diff.hunks.is_empty()
            || result.trim().is_empty(),
        "{}: the patch deletes {}, but not all of its lines",
        diff.position,
        diff.old_path
    );
    if diff.file_type == FileType::SymbolicLink || matches!(source, Some(WorkspaceEntry::Link(_))) {
        return Ok(WorkspaceEntry::Link(result.trim().to_str_lossy().into()));
    }
    Ok(WorkspaceEntry::File(result.into()))
}
