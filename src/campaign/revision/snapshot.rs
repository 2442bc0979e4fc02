//! Content digests of a set of files. A file is read only if its metadata has changed.

use crate::base::Map;
use crate::cache;
use crate::campaign::database::has_campaign_header;
use rayon::prelude::*;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::hash::Hash;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use xxhash_rust::xxh3::Xxh3;

/// A file that is younger can be written again without a change of its timestamps.
const TIMESTAMP_RESOLUTION_SECONDS: i64 = 2;

const CHUNK_BYTES: u64 = 256 << 10;

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct FileState {
    path: OsString,
    /// Equal stamps imply equal content. `None` if the metadata does not prove that.
    stamp: Option<u128>,
    modified_nanoseconds: i64,
    /// `None` for a campaign's database or report.
    digest: Option<u128>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputSnapshot(pub(crate) Vec<FileState>);

/// The states of a [`InputSnapshot`], by path.
pub(crate) struct SnapshotIndex<'a> {
    states: Map<&'a OsStr, &'a FileState>,
    /// A file whose ctime is not below this gets no stamp.
    stamp_deadline: i64,
}

impl InputSnapshot {
    /// `paths` are absolute. Digests of unchanged files are taken from `previous`.
    pub(crate) fn capture(paths: Vec<PathBuf>, previous: &InputSnapshot) -> InputSnapshot {
        let index = previous.index();
        let capture_file = |path: PathBuf| {
            let metadata = path.symlink_metadata().ok()?;
            Some(index.capture_file(Path::new("/"), path, metadata))
        };
        InputSnapshot(paths.into_par_iter().filter_map(capture_file).collect())
    }

    pub(crate) fn recapture(&self) -> InputSnapshot {
        InputSnapshot::capture(
            self.0.iter().map(|state| PathBuf::from(&state.path)).collect(),
            self,
        )
    }

    pub(crate) fn index(&self) -> SnapshotIndex<'_> {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        SnapshotIndex {
            states: self.0.iter().map(|state| (state.path.as_os_str(), state)).collect(),
            stamp_deadline: now - TIMESTAMP_RESOLUTION_SECONDS,
        }
    }

    pub(crate) fn digests(&self) -> impl Iterator<Item = (&Path, u128)> {
        self.0.iter().filter_map(|state| Some((Path::new(&state.path), state.digest?)))
    }

    /// Returns the files that `other` lacks, or has with other content.
    pub(crate) fn iter_changed<'a>(
        &'a self,
        other: &'a InputSnapshot,
    ) -> impl Iterator<Item = &'a Path> {
        self.iter_differing(other, |state| state.digest)
    }

    /// Returns a file that has another modification time in `other`.
    pub(crate) fn find_rewritten<'a>(&'a self, other: &'a InputSnapshot) -> Option<&'a Path> {
        self.iter_differing(other, |state| state.modified_nanoseconds).next()
    }

    fn iter_differing<'a, T: PartialEq>(
        &'a self,
        other: &'a InputSnapshot,
        get_property: fn(&FileState) -> T,
    ) -> impl Iterator<Item = &'a Path> {
        let other_states = other.index().states;
        let differs = move |state: &&FileState| {
            let other_state = other_states.get(state.path.as_os_str());
            state.digest.is_some()
                && other_state.is_none_or(|other| get_property(other) != get_property(state))
        };
        self.0.iter().filter(differs).map(|state| Path::new(&state.path))
    }
}

impl SnapshotIndex<'_> {
    /// `metadata` describes `path` below `root`, without following a symbolic link.
    pub(crate) fn capture_file(
        &self,
        root: &Path,
        path: PathBuf,
        mut metadata: Metadata,
    ) -> FileState {
        let mut link_target = None;
        if metadata.is_symlink() {
            let full_path = root.join(&path);
            link_target = full_path.read_link().ok();
            metadata = full_path.metadata().ok().filter(Metadata::is_file).unwrap_or(metadata);
        }
        let mut stamp = (metadata.ctime() < self.stamp_deadline)
            .then(|| cache::compute_digest(&(cache::get_metadata_stamp(&metadata), &link_target)));
        let digest = match self.states.get(path.as_os_str()) {
            Some(previous) if stamp.is_some() && previous.stamp == stamp => previous.digest,
            _ => hash_file(&root.join(&path), &metadata, link_target).unwrap_or_else(|_| {
                // The next attempt may succeed although the metadata is equal.
                stamp = None;
                Some(0)
            }),
        };
        let modified_nanoseconds =
            metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        FileState { path: path.into(), stamp, modified_nanoseconds, digest }
    }
}

/// Returns `None` for the output of a `campaign` command.
fn hash_file(
    path: &Path,
    metadata: &Metadata,
    link_target: Option<PathBuf>,
) -> io::Result<Option<u128>> {
    let mut hasher = Xxh3::new();
    let is_executable = metadata.mode() & 0o100 != 0;
    (link_target, is_executable).hash(&mut hasher);
    if metadata.is_file() {
        let mut file = File::open(path)?;
        let mut chunk = Vec::with_capacity(metadata.len().min(CHUNK_BYTES) as usize + 1);
        file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        if is_campaign_output(&chunk) {
            return Ok(None);
        }
        hasher.update(&chunk);
        while chunk.len() as u64 == CHUNK_BYTES {
            chunk.clear();
            file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            hasher.update(&chunk);
        }
    }
    Ok(Some(hasher.digest128()))
}

/// Recognizes a database, an export and a report of each format by its first bytes.
fn is_campaign_output(content: &[u8]) -> bool {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        let headers = [
            r"\d+ builds?: \d+ [a-z-]+[,\n]",
            r"id,role,origin,revision,",
            r#"\{\n  "build_seconds": [^\n]*\n  "builds": "#,
            r"<!DOCTYPE html>[^\n]*<title>coroner campaign</title>",
        ];
        Regex::new(&format!("(?-u)^(?:{})", headers.join("|"))).expect("the pattern is valid")
    });
    has_campaign_header(content) || HEADER.is_match(content)
}
