//! Builds the tree of a revision in memory, from the working tree and git's objects.

use super::environment::Repository;
use super::index::{GitIndex, TrackedFiles};
use super::objects::{PathChange, TreeEntry};
use super::{Git, run_concurrently};
use crate::base::{
    FileId, IndexVec, InputDiagnostic, Location, MAX_NESTING, Map, Name, Set, index_vec, path,
};
use crate::tree::{Overlay, Tree, settings, walk};
use anyhow::{Result, ensure};
use bstr::ByteSlice;
use itertools::Itertools;
use rayon::prelude::*;
use std::path::Path;
use std::sync::Arc;

/// The blobs that one `git cat-file` reads. This bounds its output buffer.
const BLOB_BATCH_SIZE: usize = 2048;

struct PathUpdate {
    /// Relative to the tree.
    path: Name,
    entry: TreeEntry,
    /// The submodule that has the object, or "".
    repository: Name,
}

/// What turns one revision into another, before the blobs are read.
#[derive(Default)]
pub(crate) struct Updates {
    updates: Vec<PathUpdate>,
    diagnostics: Vec<InputDiagnostic>,
}

/// The content of blobs by id.
#[derive(Default)]
pub(crate) struct Blobs(Map<String, Arc<[u8]>>);

/// The tree of one revision.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) tree: Tree,
    /// The targets of its symbolic links.
    links: Arc<Map<Name, String>>,
}

pub(crate) struct Transition {
    pub(crate) result: Snapshot,
    pub(crate) changes: Overlay,
    /// The changed paths whose content is unknown.
    pub(crate) diagnostics: Vec<InputDiagnostic>,
}

/// How the working tree of one repository relates to a revision.
struct Checkout {
    tracked_files: TrackedFiles,
    changes: Vec<PathChange>,
}

impl Checkout {
    fn read(index: &GitIndex, revision: &str) -> Result<Checkout> {
        let (tracked_files, changes) =
            run_concurrently(|| index.list_tracked_files(), || index.diff_working_tree(revision));
        Ok(Checkout { tracked_files: tracked_files?, changes: changes? })
    }
}

fn join_path(directory: Name, relative: &str) -> Name {
    if directory.is_empty() {
        relative.into()
    } else {
        Name::from(&format!("{directory}/{relative}"))
    }
}

/// Whether the submodule at `directory` is checked out and has `commit`.
fn has_commit(directory: &Path, commit: &str) -> bool {
    directory.join(".git").exists()
        && Git(directory).resolve_object(&format!("{commit}^{{tree}}")).is_some()
}

impl Updates {
    pub(crate) fn between(root: &Path, old: &str, new: &str) -> Result<Updates> {
        let git = Git(root);
        let changes = git.diff_revisions(old, new);
        Updates::from_changes(root, changes.map_err(|error| git.explain_missing_object(error))?)
    }

    pub(crate) fn from_index(index: &GitIndex, head: &str) -> Result<Updates> {
        Updates::from_changes(index.git.0, index.diff_staged(head)?)
    }

    /// Replaces the update of a submodule with the changes between its two commits.
    fn from_changes(root: &Path, changes: Vec<PathChange>) -> Result<Updates> {
        let mut result = Updates::default();
        let mut pending = vec![(Name::from(""), changes)];
        while let Some((repository, changes)) = pending.pop() {
            for change in changes {
                let path = join_path(repository, &change.path);
                if !change.is_utf8 {
                    if change.new != TreeEntry::Absent && path::is_c_source(&path) {
                        result.add_diagnostic(path, walk::NOT_UTF8.into());
                    }
                    continue;
                }
                let TreeEntry::Submodule(new) = &change.new else {
                    result.updates.push(PathUpdate { path, entry: change.new, repository });
                    continue;
                };
                let directory = root.join(path.as_str());
                let old = match change.old {
                    TreeEntry::Submodule(old) => old,
                    _ => Git(root).hash_empty_tree()?,
                };
                if let Some(missing) =
                    [new, &old].into_iter().find(|id| !has_commit(&directory, id))
                {
                    let message = format!(
                        "the update of this submodule is not checked, since its commit {missing} \
                         is not there; run `git submodule update --init`"
                    );
                    result.add_diagnostic(path, message);
                } else {
                    pending.push((path, Git(&directory).diff_revisions(&old, new)?));
                }
            }
        }
        Ok(result)
    }

    fn add_diagnostic(&mut self, path: Name, message: String) {
        self.diagnostics.push(InputDiagnostic::skipped(Location { path, line: 0 }, message));
    }

    /// Returns what turns `tree`, as it is on disk, into `revision`. Its diagnostics are those of
    /// the listing that remain.
    fn from_working_tree(tree: &Tree, revision: &str, checkout: Checkout) -> Result<Updates> {
        let mut result = Updates::default();
        let mut is_tracked: IndexVec<FileId, bool> = index_vec![false; tree.files().len()];
        let mut unlisted_paths = Set::default();
        let links: Set<&str> = tree.symbolic_links().iter().map(Name::as_str).collect();
        let mut pending = vec![(Name::from(""), revision.to_owned(), checkout)];
        while let Some((repository, revision, checkout)) = pending.pop() {
            let mut uncertain_paths = Set::default();
            let mut path = String::new();
            for file in checkout.tracked_files.iter() {
                let relative = file.path.to_str_lossy();
                path.clear();
                if !repository.is_empty() {
                    path.extend([repository.as_str(), "/"]);
                }
                path.push_str(&relative);
                let id = tree.find_file(&path);
                if let Some(id) = id {
                    is_tracked[id] = true;
                } else if links.contains(path.as_str()) {
                    for id in tree.files_below(&path) {
                        is_tracked[id] = true;
                    }
                    unlisted_paths.insert(Name::from(&path));
                    continue;
                } else if !walk::is_listed(&path, &tree.dialect) {
                    continue;
                }
                if id.is_none() || !file.is_compared {
                    uncertain_paths.insert(Name::from(&relative));
                }
            }
            let mut entries = Vec::new();
            for change in checkout.changes.into_iter().filter(|change| change.is_utf8) {
                uncertain_paths.remove(&change.path);
                entries.push((change.path, change.old));
            }
            let directory = tree.root().join(repository.as_str());
            entries.extend(Git(&directory).list_entries(&revision, &uncertain_paths)?);
            let mut submodules = Vec::new();
            for (relative, entry) in entries {
                let path = join_path(repository, &relative);
                match entry {
                    TreeEntry::Submodule(commit) => submodules.push((path, commit)),
                    entry => result.updates.push(PathUpdate { path, entry, repository }),
                }
            }
            let read_submodule = |(path, commit): &(Name, String)| {
                let directory = tree.root().join(path.as_str());
                has_commit(&directory, commit)
                    .then(|| Checkout::read(&GitIndex::open(Git(&directory))?, commit))
                    .transpose()
            };
            let checkouts: Vec<_> =
                submodules.par_iter().map(read_submodule).collect::<Result<_>>()?;
            for ((path, commit), checkout) in submodules.into_iter().zip(checkouts) {
                match checkout {
                    Some(checkout) => pending.push((path, commit, checkout)),
                    // The files on disk are the best available version.
                    None => {
                        for id in tree.files_below(&path) {
                            is_tracked[id] = true;
                        }
                        unlisted_paths.insert(path);
                    }
                }
            }
        }
        let updated: Set<Name> = result.updates.iter().map(|update| update.path).collect();
        for (&path, is_tracked) in tree.files().iter().zip(is_tracked) {
            // A user's own `coroner.toml` need not be committed.
            if !is_tracked && path != settings::FILE_NAME && !updated.contains(&path) {
                result.updates.push(PathUpdate {
                    path,
                    entry: TreeEntry::Absent,
                    repository: "".into(),
                });
            }
        }
        unlisted_paths.retain(|path| !updated.contains(path));
        let diagnostics = tree
            .diagnostics()
            .iter()
            .filter(|diagnostic| unlisted_paths.contains(&diagnostic.location.path));
        result.diagnostics = diagnostics.cloned().collect();
        Ok(result)
    }
}

impl Blobs {
    fn read<'a>(root: &Path, all_updates: impl IntoIterator<Item = &'a Updates>) -> Result<Blobs> {
        let updates = all_updates.into_iter().flat_map(|updates| &updates.updates);
        let requests = updates.filter_map(|update| match &update.entry {
            TreeEntry::File(id) | TreeEntry::Link(id) => Some((update.repository, id.clone())),
            TreeEntry::Absent | TreeEntry::Submodule(_) => None,
        });
        let mut blobs = Blobs::default();
        for (repository, ids) in requests.unique().into_group_map() {
            let directory = root.join(repository.as_str());
            let git = Git(&directory);
            let read_batch = |ids| Ok(Vec::from_iter(git.blobs(ids)?.into_iter().map(Arc::from)));
            let batches: Result<Vec<Vec<Arc<[u8]>>>> =
                ids.par_chunks(BLOB_BATCH_SIZE).map(read_batch).collect();
            let batches = batches.map_err(|error| git.explain_missing_object(error))?;
            blobs.0.extend(ids.into_iter().zip(batches.into_iter().flatten()));
        }
        Ok(blobs)
    }
}

impl Snapshot {
    /// Reads the tree at `root` as the result of `resolve_revision` has it, without its settings.
    /// `read_updates` runs concurrently, and the returned blobs cover its result.
    pub(crate) fn read(
        root: &Path,
        resolve_revision: impl FnOnce() -> Result<String> + Send,
        read_updates: impl FnOnce(&GitIndex, &str) -> Result<Vec<Updates>> + Send,
    ) -> Result<(Snapshot, Vec<Updates>, Blobs)> {
        let query_git = || {
            let (index, revision) =
                run_concurrently(|| GitIndex::open(Git(root)), resolve_revision);
            let revision = revision?;
            let index = index?;
            let (checkout, updates) = run_concurrently(
                || Checkout::read(&index, &revision),
                || read_updates(&index, &revision),
            );
            anyhow::Ok((updates?, checkout?, revision))
        };
        let (queries, tree) = run_concurrently(query_git, || Tree::list_files(root));
        let (updates, checkout, revision) = queries?;
        let mut tree = tree?;
        let is_unknown_to_git = checkout.tracked_files.iter().next().is_none()
            && checkout.changes.is_empty()
            && updates.iter().all(|updates| updates.updates.is_empty());
        ensure!(
            !is_unknown_to_git || Git(root).read_path_prefix()?.is_empty(),
            "git tracks no file in {}",
            root.display()
        );
        let mut restoration = Updates::from_working_tree(&tree, &revision, checkout)?;
        tree.diagnostics = std::mem::take(&mut restoration.diagnostics).into();
        let blobs = Blobs::read(root, updates.iter().chain([&restoration]))?;
        Ok((Snapshot::restore(tree, &restoration, &blobs)?, updates, blobs))
    }

    /// Applies `updates` to a tree that is as on disk.
    fn restore(tree: Tree, updates: &Updates, blobs: &Blobs) -> Result<Snapshot> {
        let read_link = |&link: &Name| {
            let target = tree.root().join(link.as_str()).read_link().ok()?;
            Some((link, target.into_os_string().into_string().ok()?))
        };
        let links = Arc::new(tree.symbolic_links().iter().filter_map(read_link).collect());
        let Transition { mut result, diagnostics, .. } =
            Snapshot { tree, links }.apply(updates, blobs);
        result.tree.diagnostics = [&result.tree.diagnostics, &diagnostics[..]].concat().into();
        result.tree = result.tree.with_detected_profile()?;
        Ok(result)
    }

    pub(crate) fn apply(&self, updates: &Updates, blobs: &Blobs) -> Transition {
        let mut changes = Overlay::new();
        let mut links = self.links.clone();
        let mut updated_links = Set::default();
        for &PathUpdate { path, ref entry, .. } in &updates.updates {
            if walk::is_output(&path, &self.tree.dialect) {
                continue;
            }
            // The path may have been a directory, a submodule, or a link to a directory.
            for &file in self.tree.paths_below(&path) {
                if !matches!(entry, TreeEntry::Absent) || !self.tree.contains_file(&path) {
                    changes.entry(file).or_insert(None);
                }
            }
            if links.contains_key(&path) {
                Arc::make_mut(&mut links).remove(&path);
            }
            match entry {
                TreeEntry::File(id) => {
                    changes.insert(path, Some(blobs.0[id].clone()));
                }
                TreeEntry::Link(id) => {
                    Arc::make_mut(&mut links).insert(path, blobs.0[id].to_str_lossy().into_owned());
                    updated_links.insert(path);
                }
                TreeEntry::Absent | TreeEntry::Submodule(_) => {
                    changes.insert(path, None);
                }
            }
        }

        // A link has the content of its target, so it changes with the target.
        let mut diagnostics = updates.diagnostics.clone();
        let mut link_changes = Overlay::new();
        for (&link, text) in links.iter() {
            let target = resolve_link(&links, link);
            let changed_target = target.and_then(|target| changes.get(&target));
            let is_retargeted = !Arc::ptr_eq(&links, &self.links)
                && (updated_links.contains(&link) || target != resolve_link(&self.links, link));
            let content = match (changed_target, target) {
                (Some(content), _) => content.clone(),
                _ if !is_retargeted => continue,
                (None, Some(target)) => self.tree.read(&target).ok().map(Arc::from),
                (None, None) => {
                    // A link that leaves the tree is followed only if the working tree has it too.
                    let file = self.tree.root().join(link.as_str());
                    let is_on_disk = file.read_link().is_ok_and(|actual| actual == Path::new(text));
                    if is_on_disk && file.is_dir() {
                        changes.retain(|path, _| !path::is_within(path, &link));
                    }
                    let is_readable = is_on_disk && file.is_file();
                    is_readable.then(|| std::fs::read(file).ok()).flatten().map(Arc::from)
                }
            };
            if content.is_none() && self.tree.dialect.is_build_input(&link) {
                diagnostics.push(walk::create_link_diagnostic(link, Path::new(text)));
            }
            link_changes.insert(link, content);
        }
        changes.append(&mut link_changes);
        diagnostics.sort();
        Transition {
            result: Snapshot { tree: self.tree.with_overlay(&changes), links },
            changes,
            diagnostics,
        }
    }
}

/// Returns the path that `link` leads to, or `None` if it leaves the tree or forms a loop.
fn resolve_link(links: &Map<Name, String>, link: Name) -> Option<Name> {
    let mut current = link.to_string();
    for _ in 0..MAX_NESTING {
        let prefixes = std::iter::once(current.as_str()).chain(path::ancestors(&current));
        let outermost =
            prefixes.filter_map(|prefix| links.get_key_value(&Name::from(prefix))).last();
        let Some((prefix, target)) = outermost else { return Some(Name::from(&current)) };
        current = path::join(
            path::parent_directory(prefix),
            &format!("{target}{}", &current[prefix.len()..]),
        )?;
    }
    None
}

/// Adds the files that a sparse checkout omits from the disk, as the index has them.
pub(crate) fn restore_sparse_files(tree: Tree) -> Result<Tree> {
    let has_patterns =
        |repository: Repository| repository.git_directory.join("info/sparse-checkout").exists();
    if !Repository::find(tree.root()).is_some_and(has_patterns) {
        return Ok(tree);
    }
    let mut updates = Updates::default();
    for (path, entry) in GitIndex::open(Git(tree.root()))?.list_skipped_entries()? {
        if !tree.contains_file(&path)
            && walk::is_listed(&path, &tree.dialect)
            && !matches!(entry, TreeEntry::Submodule(_))
        {
            updates.updates.push(PathUpdate { path, entry, repository: "".into() });
        }
    }
    let blobs = Blobs::read(tree.root(), [&updates])?;
    let mut tree = Snapshot::restore(tree, &updates, &blobs)?.tree;
    let diagnostics =
        tree.diagnostics.iter().filter(|diagnostic| !tree.contains_file(&diagnostic.location.path));
    tree.diagnostics = diagnostics.cloned().collect();
    Ok(tree)
}
