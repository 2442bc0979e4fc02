//! The cache of results between runs, under `$XDG_CACHE_HOME/coroner`.
//!
//! The cache is optional: an entry that is missing, corrupt or from another build of coroner is
//! recomputed, and write errors are ignored.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::hash::Hash;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// The size limit of the cache. Above it, the least recently used entries are removed.
const MAX_BYTES: u64 = 512 << 20;

/// The number of bytes that a run writes before it applies the size limit again.
const TRIM_INTERVAL: u64 = 32 << 20;

/// The name prefix of an entry that is being written, or whose writer was killed.
const PARTIAL_PREFIX: &str = ".coroner-partial-";

#[derive(Clone, Default)]
pub struct Cache {
    /// `None` disables the cache.
    directory: Option<PathBuf>,
}

/// Returns the size, inode number and timestamps of a file, which git also uses to detect changes.
pub(crate) fn get_metadata_stamp(metadata: &std::fs::Metadata) -> [i64; 6] {
    [
        metadata.size() as i64,
        metadata.ino() as i64,
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    ]
}

pub fn compute_digest(value: &impl Hash) -> u128 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// Returns coroner's directory below the one that the XDG environment `variable` names, or else
/// below `default`, which is relative to the home directory.
pub(crate) fn find_user_directory(variable: &str, default: &str) -> Option<PathBuf> {
    let configured =
        std::env::var_os(variable).map(PathBuf::from).filter(|directory| directory.is_absolute());
    Some(configured.or_else(|| Some(std::env::home_dir()?.join(default)))?.join("coroner"))
}

impl Cache {
    pub(crate) fn open_user_cache() -> Cache {
        Cache { directory: find_user_directory("XDG_CACHE_HOME", ".cache") }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.directory.is_some()
    }

    pub(crate) fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    fn get_entry_path(&self, kind: &str, key: &impl Hash) -> Option<PathBuf> {
        let executable_stamp = std::env::current_exe()
            .and_then(std::fs::metadata)
            .ok()
            .map(|metadata| get_metadata_stamp(&metadata));
        Some(
            self.directory
                .as_ref()?
                .join(format!("{kind}-{:032x}", compute_digest(&(executable_stamp, key)))),
        )
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, kind: &str, key: &impl Hash) -> Option<T> {
        let path = self.get_entry_path(kind, key)?;
        let bytes = std::fs::read(&path).ok()?;
        let _ = std::fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        postcard::from_bytes(verify_checksum(&bytes)?).ok()
    }

    /// Returns the cached value if `compute_stamp` returns the stamp that was stored with it.
    /// Otherwise calls `compute`, and stores the result if it has a stamp.
    pub(crate) fn get_or_compute<T: Serialize + DeserializeOwned, E>(
        &self,
        (kind, key): (&str, impl Hash),
        compute_stamp: impl Fn(&T) -> Option<u128>,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if let Some((stored_stamp, value)) = self.load(kind, &key)
            && compute_stamp(&value) == Some(stored_stamp)
        {
            return Ok(value);
        }
        let value = compute()?;
        if self.is_enabled()
            && let Some(stamp) = compute_stamp(&value)
        {
            self.store(kind, &key, &(stamp, &value));
        }
        Ok(value)
    }

    /// Writes the entry atomically, so concurrent runs need no lock. Errors are ignored.
    pub(crate) fn store(&self, kind: &str, key: &impl Hash, value: &impl Serialize) {
        let Some(directory) = &self.directory else { return };
        let Some(path) = self.get_entry_path(kind, key) else { return };
        let write = || -> anyhow::Result<()> {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            let content = postcard::to_vec(value)?;
            let mut file = tempfile::NamedTempFile::with_prefix_in(PARTIAL_PREFIX, directory)?;
            file.write_all(&xxh3_128(&content).to_le_bytes())?;
            file.write_all(&content)?;
            file.persist(path)?;
            // One run stores hundreds of entries, so the directory is not listed for each.
            static WRITTEN_BYTES: AtomicU64 = AtomicU64::new(0);
            let size = content.len() as u64;
            let previous = WRITTEN_BYTES.fetch_add(size, Relaxed);
            if previous == 0 || previous / TRIM_INTERVAL != (previous + size) / TRIM_INTERVAL {
                trim_cache(directory, MAX_BYTES)?;
            }
            Ok(())
        };
        let _ = write();
    }
}

/// Returns the content of an entry whose checksum is correct.
fn verify_checksum(entry: &[u8]) -> Option<&[u8]> {
    let (checksum, content) = entry.split_first_chunk()?;
    (u128::from_le_bytes(*checksum) == xxh3_128(content)).then_some(content)
}

/// Returns the digest of a name of the form `KIND-DIGEST`, if it has `digit_count` hexadecimal digits.
pub(crate) fn parse_name_digest(name: &str, digit_count: usize) -> Option<u128> {
    let (_, digits) = name.rsplit_once('-')?;
    if digits.len() != digit_count {
        return None;
    }
    u128::from_str_radix(digits, 16).ok()
}

fn trim_cache(directory: &Path, max_bytes: u64) -> std::io::Result<()> {
    trim_directory(
        directory,
        max_bytes,
        |name| name.starts_with(PARTIAL_PREFIX) || parse_name_digest(name, 32).is_some(),
        |name, bytes| name.starts_with(PARTIAL_PREFIX) || verify_checksum(bytes).is_some(),
    )
}

/// Removes the oldest of coroner's files in `directory` until the rest fit in `max_bytes`.
///
/// Only regular files that `has_own_name` accepts are counted. One is removed only if
/// `has_own_content`, given its name and its bytes, confirms that coroner wrote it.
pub(crate) fn trim_directory(
    directory: &Path,
    max_bytes: u64,
    has_own_name: impl Fn(&str) -> bool,
    has_own_content: impl Fn(&str, &[u8]) -> bool,
) -> std::io::Result<()> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(directory)?.flatten() {
        if let Ok(name) = entry.file_name().into_string()
            && has_own_name(&name)
            && let Ok(metadata) = entry.metadata()
            && metadata.is_file()
        {
            files.push((metadata.modified()?, metadata.len(), name));
        }
    }
    files.sort();
    let mut total_bytes = 0;
    for (_, size, name) in files.into_iter().rev() {
        total_bytes += size;
        if total_bytes <= max_bytes {
            continue;
        }
        let path = directory.join(&name);
        if std::fs::read(&path).is_ok_and(|bytes| has_own_content(&name, &bytes)) {
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn trim_removes_the_oldest_entries_and_no_foreign_file() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache { directory: Some(directory.path().into()) };
        let mut paths = Vec::new();
        for key in 0..4 {
            cache.store("test", &key, &[0_u8; 4]);
            paths.push(cache.get_entry_path("test", &key).unwrap());
        }
        for name in ["builds.db".into(), format!("backup-{:032x}", 1)] {
            let path = directory.path().join(name);
            std::fs::write(&path, [1; 100]).unwrap();
            paths.push(path);
        }
        for (path, age_seconds) in paths.iter().zip(0..) {
            let modified = SystemTime::now() - Duration::from_secs(age_seconds);
            std::fs::File::open(path).unwrap().set_modified(modified).unwrap();
        }
        // Each entry has 20 bytes.
        trim_cache(directory.path(), 45).unwrap();
        let exists = Vec::from_iter(paths.iter().map(|path| path.exists()));
        assert_eq!(exists, [true, true, false, false, true, true]);
    }
}
