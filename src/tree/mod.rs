//! The files of a project. Only this module reads them, and it never writes to them.

mod build_output;
mod content_digest;
mod dialect;
mod find_root;
mod generated;
mod git;
mod profile;
mod scope;
mod settings;
mod walk;

pub(crate) use content_digest::{ContentDigest, digest_bytes};
pub(crate) use dialect::{Architecture, Dialect};
pub use find_root::locate_tree;
pub(crate) use generated::TemplateLanguage;
pub(crate) use git::Git;
pub(crate) use git::commits::{Commit, CommitRange};
pub(crate) use git::snapshot::{Snapshot, Updates};
pub(crate) use profile::Profile;
pub(crate) use scope::ImpactSet;
pub use scope::Scope;
pub(crate) use settings::CustomBuild;
pub(crate) use settings::FILE_NAME as SETTINGS_FILE_NAME;
pub(crate) use settings::Settings;

use crate::base::{
    FileId, IndexVec, InputDiagnostic, Map, Name, ParallelIndices, Set, decode_source,
    has_bare_returns, path,
};
use crate::cache::get_metadata_stamp;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// The size limit of a file. Linux's largest has 24 MB.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// File contents that replace those on disk. `None` marks a deleted file.
pub type Overlay = BTreeMap<Name, Option<Arc<[u8]>>>;

/// A source directory with an optional in-memory overlay. It is cheap to clone.
#[derive(Clone)]
pub struct Tree {
    root: PathBuf,
    /// Sorted, and without build output.
    files: Arc<IndexVec<FileId, Name>>,
    ids: Arc<Map<&'static str, FileId>>,
    links: Arc<[Name]>,
    diagnostics: Arc<[InputDiagnostic]>,
    overlay: Map<&'static str, Arc<[u8]>>,
    stamps: Arc<IndexVec<FileId, OnceLock<Option<u128>>>>,
    /// Whether reading any file failed with an I/O error.
    has_read_error: Arc<AtomicBool>,
    /// A time before any file was read.
    listing_time: SystemTime,
    pub dialect: Dialect,
    pub(crate) settings: Settings,
}

impl Tree {
    /// Lists the tree whose root is `root`.
    pub fn open(root: &Path) -> Result<Tree> {
        Tree::open_without_settings(root)?.with_own_settings()
    }

    /// Like [`Tree::open`], but does not read `coroner.toml`.
    pub(crate) fn open_without_settings(root: &Path) -> Result<Tree> {
        git::snapshot::restore_sparse_files(Tree::list_files(root)?)
    }

    /// Lists the files on disk.
    #[tracing::instrument(skip_all)]
    fn list_files(root: &Path) -> Result<Tree> {
        let root = root.canonicalize()?;
        let profile = Profile::new(profile::detect_project(&root), Default::default())?;
        let walk::SourceListing { files, links, diagnostics } =
            walk::list_sources(&root, &profile)?;
        Ok(Tree {
            links: links.into(),
            diagnostics: diagnostics.into(),
            ..Tree::from_files(files, root, Arc::new(profile))
        })
    }

    /// Detects a known project whose marker files are not on disk, as in a sparse checkout.
    pub(crate) fn with_detected_profile(self) -> Result<Tree> {
        if !self.dialect.markers.is_empty() {
            return Ok(self);
        }
        match profile::detect_project_with(|path| {
            self.contains_file(path) || !self.paths_below(path).is_empty()
        }) {
            Some(name) => Ok(self.with_profile(Profile::new(Some(name), Default::default())?)),
            None => Ok(self),
        }
    }

    fn from_files(files: Vec<Name>, root: PathBuf, profile: Arc<Profile>) -> Tree {
        let ids = Arc::new(files.iter().map(Name::as_str).zip((0..).map(FileId::new)).collect());
        Tree {
            dialect: Dialect::new(profile, &files),
            settings: Settings::default(),
            overlay: Map::default(),
            links: Arc::default(),
            diagnostics: Arc::default(),
            has_read_error: Arc::default(),
            listing_time: SystemTime::now(),
            stamps: Arc::new(files.iter().map(|_| OnceLock::new()).collect()),
            root,
            files: Arc::new(files.into()),
            ids,
        }
    }

    /// Reads and applies the tree's `coroner.toml`.
    pub(crate) fn with_own_settings(self) -> Result<Tree> {
        let settings = Settings::load(&self)?;
        let configured_profile = settings.dialect.clone().map(|setting| setting.0);
        let mut tree = Tree { settings, ..self };
        // The build generates this header, whatever its name is.
        let header = tree.settings.build.as_ref().and_then(|build| path::join("", &build.header));
        if let Some(header) = header.filter(|header| tree.contains_file(header)) {
            tree = tree.with_overlay(&Overlay::from([(Name::from(&header), None)]));
        }
        Ok(match configured_profile {
            Some(profile) => tree.with_profile(profile),
            None => tree,
        })
    }

    /// Takes the settings and the profile of `other`.
    pub(crate) fn with_settings_of(self, other: &Tree) -> Tree {
        let dialect = Dialect::new(other.dialect.profile.clone(), &self.files.raw);
        Tree { settings: other.settings.clone(), dialect, ..self }
    }

    pub(crate) fn with_profile(self, profile: Profile) -> Tree {
        Tree { dialect: Dialect::new(Arc::new(profile), &self.files.raw), ..self }
    }

    /// Returns the tree with `changes` applied. It keeps the settings, so that a change cannot
    /// alter how it is checked.
    pub fn with_overlay(&self, changes: &Overlay) -> Tree {
        let mut tree = self.clone();
        if changes.iter().any(|(file, content)| self.contains_file(file) != content.is_some()) {
            let kept = self.files.iter().filter(|file| !changes.contains_key(file));
            let present =
                changes.iter().filter(|(_, content)| content.is_some()).map(|(file, _)| file);
            let mut files: Vec<Name> = kept.chain(present).copied().collect();
            files.sort();
            tree = Tree {
                settings: tree.settings,
                overlay: tree.overlay,
                links: tree.links,
                diagnostics: tree.diagnostics,
                listing_time: tree.listing_time,
                ..Tree::from_files(files, tree.root, tree.dialect.profile)
            };
        }
        for (file, content) in changes {
            tree.overlay.remove(file.as_str());
            if let Some(content) = content {
                tree.overlay.insert(file.as_str(), content.clone());
            }
        }
        tree
    }

    /// Returns the sorted paths that are in only one of `self` and `other`, or differ in content.
    /// Both trees must have the same root.
    pub fn list_differing_files(&self, other: &Tree) -> impl Iterator<Item = Name> {
        let mut files: BTreeSet<Name> =
            self.overlay.keys().chain(other.overlay.keys()).map(|&file| file.into()).collect();
        files.retain(|file| {
            let is_shared = self
                .overlay
                .get(file.as_str())
                .zip(other.overlay.get(file.as_str()))
                .is_some_and(|(left, right)| Arc::ptr_eq(left, right));
            !is_shared && self.read(file).ok() != other.read(file).ok()
        });
        if !self.has_same_files(other) {
            files.extend(self.files.iter().filter(|file| !other.contains_file(file)));
            files.extend(other.files.iter().filter(|file| !self.contains_file(file)));
        }
        files.into_iter()
    }

    pub(crate) fn has_same_files(&self, other: &Tree) -> bool {
        Arc::ptr_eq(&self.files, &other.files) || self.files == other.files
    }

    /// Returns the files whose content comes from the overlay and not from disk.
    pub(crate) fn overlay_files(&self) -> impl Iterator<Item = (Name, &[u8])> {
        self.overlay.iter().map(|(file, content)| (Name::from(file), &**content))
    }

    /// Returns a digest of the metadata of `file`; equal stamps imply equal content. A file in the
    /// overlay has none. Nor has a file that changed in the last two seconds, since it could change
    /// again within the timestamp resolution.
    pub(crate) fn get_stamp(&self, file: FileId) -> Option<u128> {
        let stamp = *self.stamps[file].get_or_init(|| self.compute_disk_stamp(file));
        if self.overlay.contains_key(self.files[file].as_str()) { None } else { stamp }
    }

    /// Returns a combined stamp of `files` and of the list of all paths.
    pub(crate) fn compute_files_stamp<'a>(
        &self,
        files: impl Iterator<Item = &'a Name>,
    ) -> Option<u128> {
        let listing_digest =
            self.files.iter().map(Name::precomputed_hash).fold(0, u64::wrapping_add);
        let ids = Set::from_iter(files.filter_map(|file| self.find_file(file)));
        let mut sum = u128::from(listing_digest);
        for id in ids {
            sum = sum.wrapping_add(self.get_stamp(id)?);
        }
        self.was_readable().then_some(sum)
    }

    /// Returns a combined stamp of all files.
    pub(crate) fn compute_tree_stamp(&self) -> Option<u128> {
        let stamps = self.files.par_indices().map(|file| self.get_stamp(file));
        let sum = stamps.try_reduce(|| 0, |sum, stamp| Some(sum.wrapping_add(stamp)))?;
        // A report includes the diagnostics of the listing, which have no stamps of their own.
        let diagnostics_digest = crate::cache::compute_digest(&format!("{:?}", self.diagnostics));
        self.was_readable().then_some(sum.wrapping_add(diagnostics_digest))
    }

    /// Returns whether all reads succeeded. An unreadable file can become readable without a change
    /// to its stamp.
    fn was_readable(&self) -> bool {
        !self.has_read_error.load(Relaxed)
    }

    fn compute_disk_stamp(&self, file: FileId) -> Option<u128> {
        let path = self.files[file].as_str();
        let metadata = self.root.join(path).metadata().ok()?;
        let now = std::time::UNIX_EPOCH.elapsed().ok()?.as_secs() as i64;
        if metadata.ctime() >= now - 2 {
            return None;
        }
        let fields = get_metadata_stamp(&metadata).map(i64::to_le_bytes);
        Some(xxh3_128_with_seed(fields.as_flattened(), xxh3_64(path.as_bytes())))
    }

    /// Returns a diagnostic for each directory or file that the listing omits as unreadable.
    pub fn diagnostics(&self) -> &[InputDiagnostic] {
        &self.diagnostics
    }

    /// Returns false for a path that the listing omits by its name, such as build output.
    pub(crate) fn would_list(path: &str) -> bool {
        walk::is_listed(path, &Profile::default())
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub fn files(&self) -> &IndexVec<FileId, Name> {
        &self.files
    }

    /// Returns the symbolic links on disk, both to files and to directories.
    pub(crate) fn symbolic_links(&self) -> &[Name] {
        &self.links
    }

    pub fn find_file(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    pub(crate) fn contains_file(&self, path: &str) -> bool {
        self.ids.contains_key(path)
    }

    /// Returns the files at any depth below `directory`.
    pub(crate) fn files_below(
        &self,
        directory: &str,
    ) -> impl ExactSizeIterator<Item = FileId> + Clone + use<> {
        self.find_range_below(directory).map(FileId::new)
    }

    /// Returns the paths of the files at any depth below `directory`.
    pub(crate) fn paths_below(&self, directory: &str) -> &[Name] {
        &self.files.raw[self.find_range_below(directory)]
    }

    fn find_range_below(&self, directory: &str) -> std::ops::Range<usize> {
        let files = &self.files.raw;
        if directory.is_empty() {
            return 0..files.len();
        }
        let prefix = format!("{directory}/");
        let start = files.partition_point(|file| file.as_str() < &*prefix);
        start..start + files[start..].partition_point(|file| path::is_within(file, directory))
    }

    /// Replaces the content of `buffer` with that of the file at `path`.
    pub(crate) fn read_into(&self, path: &str, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        if !self.contains_file(path) {
            return Err(io::Error::new(io::ErrorKind::NotFound, "no such file"));
        }
        if let Some(content) = self.overlay.get(path) {
            buffer.extend_from_slice(content);
        } else {
            let byte_count = File::open(self.root.join(path))
                .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(buffer))
                .inspect_err(|_| self.has_read_error.store(true, Relaxed))?;
            if byte_count as u64 == MAX_FILE_BYTES {
                return Err(io::Error::other("larger than the limit of 256 MiB"));
            }
        }
        if has_bare_returns(buffer) && path::is_c_source(path) {
            for byte in buffer.iter_mut().filter(|byte| **byte == b'\r') {
                *byte = b'\n';
            }
        }
        Ok(())
    }

    pub(crate) fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let mut buffer = Vec::with_capacity(16 << 10);
        self.read_into(path, &mut buffer)?;
        Ok(buffer)
    }

    pub fn read_text(&self, path: &str) -> io::Result<String> {
        Ok(decode_source(&self.read(path)?).into_owned())
    }

    /// Returns whether the file at `path` exists and contains `text`. Callers detect version
    /// differences with it, because backports make the version number of a stable kernel
    /// unreliable.
    pub(crate) fn file_contains(&self, path: &str, text: &str) -> bool {
        self.read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }
}
