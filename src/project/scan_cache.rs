//! Scans the sources of a tree, and loads the scans of unchanged files from the cache.

use crate::base::{FileId, IndexVec, InputDiagnostic, Location, Map, Name, index_vec, path};
use crate::cache::Cache;
use crate::tree::Tree;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// The cache is sharded by directory, so that it loads in parallel and an edit rewrites one shard.
const SHARD_COUNT: u64 = 64;

/// The stamp of each file, which also identifies the file, with its scan.
type Shard<T> = Vec<(u128, Arc<T>)>;

/// The cached data of a source file. It depends only on the path and the bytes of the file.
pub(crate) trait FileSummary: Default + Serialize + DeserializeOwned + Send + Sync {
    const CACHE_NAME: &str;
    fn from_source(tree: &Tree, path: &str, bytes: &[u8]) -> Self;
}

impl FileSummary for crate::cpp::Scan {
    const CACHE_NAME: &str = "scans";

    fn from_source(tree: &Tree, _: &str, bytes: &[u8]) -> Self {
        crate::cpp::scan_source(&tree.dialect.normalize_macros(bytes), tree.dialect.prefix)
    }
}

/// Returns the scans of `new_tree`. Reads only `changed_files`, and takes the rest from `old_scans`.
pub(crate) fn rescan_files<T: FileSummary>(
    old_tree: &Tree,
    old_scans: &IndexVec<FileId, Arc<T>>,
    new_tree: &Tree,
    changed_files: &[Name],
) -> IndexVec<FileId, Arc<T>> {
    let mut scans = if new_tree.has_same_files(old_tree) {
        old_scans.to_vec()
    } else {
        let get_old_scan = |file: &Name| {
            old_tree.find_file(file).map_or_else(Arc::default, |id| old_scans[id].clone())
        };
        new_tree.files().iter().map(get_old_scan).collect()
    };
    let sources = changed_files
        .par_iter()
        .filter(|file| path::is_c_source(file) && new_tree.dialect.has_code);
    let rescan_file = |file: &Name| {
        let id = new_tree.find_file(file)?;
        Some((id, scan_file(new_tree, *file, &mut Vec::new()).unwrap_or_default()))
    };
    for (id, scan) in sources.filter_map(rescan_file).collect::<Vec<_>>() {
        scans[id] = scan;
    }
    scans
}

fn scan_file<T: FileSummary>(
    tree: &Tree,
    file: Name,
    buffer: &mut Vec<u8>,
) -> Result<Arc<T>, InputDiagnostic> {
    match tree.read_into(&file, buffer) {
        Ok(()) => Ok(Arc::new(T::from_source(tree, &file, buffer))),
        Err(error) => Err(InputDiagnostic::skipped(
            Location { path: file, line: 1 },
            format!("cannot read the file: {error}"),
        )),
    }
}

/// Returns the scan of each file, and the read errors. A file that is neither C nor assembly, or
/// that `path_filter` rejects, gets an empty scan.
#[tracing::instrument(skip_all)]
pub(crate) fn scan_files<T: FileSummary>(
    tree: &Tree,
    cache: &Cache,
    path_filter: &(dyn Fn(&str) -> bool + Sync),
) -> (IndexVec<FileId, Arc<T>>, Vec<InputDiagnostic>) {
    let mut shards: Vec<Vec<FileId>> = vec![Vec::new(); SHARD_COUNT as usize];
    for (id, file) in tree.files().iter_enumerated() {
        if path::is_c_source(file) && tree.dialect.has_code && path_filter(file) {
            let hash = xxhash_rust::xxh3::xxh3_64(path::parent_directory(file).as_bytes());
            shards[(hash % SHARD_COUNT) as usize].push(id);
        }
    }
    let profile = format!("{:?}", tree.dialect.profile);
    let scan_shard = |buffer: &mut Vec<u8>, (shard_index, files): (usize, Vec<FileId>)| {
        let key = (tree.root(), shard_index, &profile);
        let cached_scans: Map<u128, Arc<T>> =
            cache.load::<Shard<T>>(T::CACHE_NAME, &key).into_iter().flatten().collect();
        let mut results = Vec::new();
        let mut shard = Shard::new();
        let mut is_stale = false;
        for id in files {
            let stamp = if cache.is_enabled() { tree.get_stamp(id) } else { None };
            let cached = stamp.and_then(|stamp| cached_scans.get(&stamp)).cloned();
            is_stale |= stamp.is_some() && cached.is_none();
            let result = cached.map_or_else(|| scan_file(tree, tree.files()[id], buffer), Ok);
            if let Some(stamp) = stamp
                && let Ok(scan) = &result
            {
                shard.push((stamp, scan.clone()));
            }
            results.push((id, result));
        }
        if is_stale {
            cache.store(T::CACHE_NAME, &key, &shard);
        }
        results
    };
    let shards = shards.into_par_iter().enumerate().with_max_len(1);
    let results: Vec<Vec<_>> =
        shards.map_init(|| Vec::with_capacity(1 << 20), scan_shard).collect();
    let mut scans = index_vec![Arc::default(); tree.files().len()];
    let mut read_errors = Vec::new();
    for (id, result) in results.into_iter().flatten() {
        match result {
            Ok(scan) => scans[id] = scan,
            Err(diagnostic) => read_errors.push(diagnostic),
        }
    }
    (scans, read_errors)
}
