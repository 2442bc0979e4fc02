//! The source overlay that all builds of a Kbuild tree read. Creating 70,000 links takes seconds,
//! so the overlays of large trees stay in the cache, and each run updates the entries that differ.
//!
//! A run locks an overlay for as long as it builds. No build can write to one.
//!
//! Each file is a link to `.coroner/NAME`. `.coroner` links to the same directory below `../root`, which
//! links to the tree. So a link fits in its inode, and one change points all links to another tree.

use super::process::without_forks;
use super::removal::remove_recursively;
use super::sandbox::directory::Directory;
use super::source_overlay::{FileOverrides, create_full_overlay};
use crate::base::{Map, Name, Set, path};
use crate::cache::{Cache, compute_digest, parse_name_digest};
use crate::tree::Tree;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A smaller overlay is created faster than it is found.
const MIN_CACHED_FILE_COUNT: usize = 5000;

/// The number of overlays that the cache keeps. One of Linux takes about 60 MB.
const MAX_CACHED_OVERLAYS: usize = 8;

/// Overlays outlive an upgrade of coroner, unless this changes with their layout or manifest.
const FORMAT_VERSION: u32 = 1;

const DIRECTORY_LINK: &str = ".coroner";

/// The contents of an overlay. It is absent while they are being changed.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    /// Sorted.
    links: Vec<Name>,
    copies: Vec<Name>,
    directories: Set<Name>,
}

pub(crate) struct SharedOverlay {
    source_directory: PathBuf,
    _lock: Option<File>,
}

/// What an overlay contains.
pub(crate) struct OverlayContents<'a> {
    /// Distinguishes overlays whose files differ widely, so that none is converted into another.
    pub(crate) kind: &'static str,
    pub(crate) tree: &'a Tree,
    /// Sorted.
    pub(crate) files: Vec<Name>,
    pub(crate) overrides: FileOverrides,
    /// The overrides that make must see as newer than every restored file. All others are older.
    pub(crate) modified_files: Set<Name>,
}

impl SharedOverlay {
    /// Uses an overlay of `cache` if possible, and otherwise creates one below `temp_directory`.
    #[tracing::instrument(name = "open_overlay", skip_all)]
    pub(crate) fn open(
        contents: &OverlayContents,
        cache: &Cache,
        temp_directory: &Path,
    ) -> io::Result<SharedOverlay> {
        if contents.files.len() >= MIN_CACHED_FILE_COUNT
            && let Some(cache_directory) = cache.directory()
            && let Ok(overlay) = open_cached(contents, &cache_directory.join("overlays"))
        {
            return Ok(overlay);
        }
        update_overlay(contents, temp_directory, &Manifest::default())?;
        Ok(SharedOverlay { source_directory: temp_directory.join("source"), _lock: None })
    }

    /// Creates an overlay of the whole, unmodified `tree` below `temp_directory`.
    pub(crate) fn create_complete(tree: &Tree, temp_directory: &Path) -> io::Result<SharedOverlay> {
        let source_directory = temp_directory.join("source");
        create_full_overlay(tree, &source_directory)?;
        Ok(SharedOverlay { source_directory, _lock: None })
    }

    pub(crate) fn source_directory(&self) -> &Path {
        &self.source_directory
    }
}

fn open_cached(contents: &OverlayContents, pool: &Path) -> io::Result<SharedOverlay> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(pool)?;
    let pool = pool.canonicalize()?;
    let is_plain = |c: char| c.is_alphanumeric() || "_-+./@".contains(c);
    if !pool.to_str().is_some_and(|path| path.chars().all(is_plain)) {
        return Err(io::Error::other("make cannot use the path of the cache"));
    }
    let version = contents.tree.read("Makefile")?;
    let version = Vec::from_iter(version.split(|&byte| byte == b'\n').take(3));
    let try_slot = |slot: usize| {
        let digest = compute_digest(&(FORMAT_VERSION, &version, slot)) as u32;
        let directory = pool.join(format!("{}-{digest:08x}", contents.kind));
        Some((lock_overlay(&directory)?, directory))
    };
    let (lock, directory) = (0..MAX_CACHED_OVERLAYS / 2)
        .find_map(try_slot)
        .ok_or_else(|| io::Error::other("all overlays are in use"))?;

    let manifest_path = directory.join("manifest");
    let previous = read_manifest(&directory);
    if previous.is_none() {
        remove_recursively(&directory.join("source"))?;
        remove_oldest_overlays(&pool)?;
    }
    remove_recursively(&manifest_path)?;
    let manifest = update_overlay(contents, &directory, &previous.unwrap_or_default())?;
    std::fs::write(manifest_path, postcard::to_vec(&manifest).map_err(io::Error::other)?)?;
    Ok(SharedOverlay { source_directory: directory.join("source"), _lock: Some(lock) })
}

/// The lock is next to `directory`, and is never removed, so that two runs cannot hold different
/// files of that name.
fn lock_overlay(directory: &Path) -> Option<File> {
    let lock = File::create(directory.with_extension("lock")).ok()?;
    lock.try_lock().ok()?;
    Directory::create(directory).ok()?;
    Some(lock)
}

/// Returns `None` if an entry was added to or removed from the overlay after its manifest.
fn read_manifest(directory: &Path) -> Option<Manifest> {
    let get_time = |path: &Path| path.symlink_metadata().and_then(|entry| entry.modified()).ok();
    let manifest_time = get_time(&directory.join("manifest"))?;
    let manifest: Manifest =
        postcard::from_bytes(&std::fs::read(directory.join("manifest")).ok()?).ok()?;
    let source = directory.join("source");
    let is_intact = |name: &Name| {
        get_time(&source.join(name.as_str())).is_some_and(|time| time <= manifest_time)
    };
    manifest.directories.par_iter().all(is_intact).then_some(manifest)
}

fn remove_oldest_overlays(pool: &Path) -> io::Result<()> {
    let mut overlays = Vec::new();
    for entry in std::fs::read_dir(pool)?.flatten() {
        if parse_name_digest(&entry.file_name().to_string_lossy(), 8).is_some() {
            overlays.push((entry.metadata()?.modified()?, entry.path()));
        }
    }
    overlays.sort();
    for (_, directory) in overlays.into_iter().rev().skip(MAX_CACHED_OVERLAYS) {
        if let Some(_lock) = lock_overlay(&directory) {
            remove_recursively(&directory.join("manifest"))?;
            remove_recursively(&directory)?;
        }
    }
    Ok(())
}

/// Converts the overlay in `directory` from `previous` into `contents`.
fn update_overlay(
    contents: &OverlayContents,
    directory: &Path,
    previous: &Manifest,
) -> io::Result<Manifest> {
    let OverlayContents { tree, files, overrides, .. } = contents;
    remove_recursively(&directory.join("root"))?;
    std::os::unix::fs::symlink(tree.root(), directory.join("root"))?;
    let source = Directory::create(&directory.join("source"))?;

    let links = Vec::from_iter(files.iter().copied().filter(|file| !overrides.contains_key(file)));
    let copies = Vec::from_iter(overrides.keys().copied());
    let old_links = Set::from_iter(previous.links.iter().copied());
    let new_links = Set::from_iter(links.iter().copied());
    let parents =
        Set::from_iter(links.iter().chain(&copies).map(|file| path::parent_directory(file)));
    let ancestors = parents.iter().flat_map(|parent| path::ancestors(parent).chain([*parent]));
    let directories: Set<Name> = ancestors.map(Name::from).collect();

    let mut obsolete = Vec::from_iter(old_links.difference(&new_links).chain(&previous.copies));
    obsolete.extend(previous.directories.difference(&directories));
    // An entry is removed before its directory.
    obsolete.sort_by_key(|path| std::cmp::Reverse(path.len()));
    for entry in obsolete {
        let parent = source.open_subdirectory(path::parent_directory(entry))?;
        parent.remove_entry(path::file_name(entry).as_ref())?;
    }

    let mut added_links: Map<&str, Vec<&str>> = Map::default();
    for name in directories.difference(&previous.directories) {
        added_links.insert(name, Vec::new());
    }
    for file in new_links.difference(&old_links) {
        added_links.entry(path::parent_directory(file)).or_default().push(path::file_name(file));
    }
    added_links.par_iter().try_for_each(|(&name, file_names)| -> io::Result<()> {
        let parent = source.create_subdirectory(name)?;
        if !previous.directories.contains(&Name::from(name)) {
            let depth = Path::new(name).components().count();
            let target = format!("{}root/{name}", "../".repeat(depth + 1));
            rustix::fs::symlinkat(target, &parent, DIRECTORY_LINK)?;
        }
        for &file_name in file_names {
            rustix::fs::symlinkat(format!("{DIRECTORY_LINK}/{file_name}"), &parent, file_name)?;
        }
        Ok(())
    })?;
    // A concurrent fork would inherit a writable descriptor, and `exec` would fail with ETXTBSY.
    without_forks(|| write_copies(contents, &source))?;
    Ok(Manifest { links, copies, directories })
}

fn write_copies(contents: &OverlayContents, source: &Directory) -> io::Result<()> {
    // make gives a special meaning to the first seconds of the epoch.
    let old_time = UNIX_EPOCH + Duration::from_secs(86_400);
    for (file, bytes) in &contents.overrides {
        let parent = source.open_subdirectory(path::parent_directory(file))?;
        // A modified script must stay executable.
        let mut copy = parent.create_file(path::file_name(file), 0o755)?;
        copy.write_all(bytes)?;
        if !contents.modified_files.contains(file) {
            copy.set_modified(old_time)?;
        }
    }
    Ok(())
}

/// Returns a time that precedes that of the modified files of an overlay that is opened afterwards.
pub(crate) fn get_time_before_modifications() -> SystemTime {
    // Some file systems round timestamps down to two seconds.
    SystemTime::now() - Duration::from_secs(3)
}
