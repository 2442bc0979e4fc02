//! Temporary directories. Ctrl-C removes them, and after SIGKILL the next run does.

use super::process::{install_interrupt_handler, lock_registry};
use super::removal::{remove_recursively, remove_with_retries};
use rayon::prelude::*;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const DIRECTORY_PREFIX: &str = "coroner-";

/// This file is locked while its directory is in use.
const LOCK_FILE_NAME: &str = "coroner-scratch.lock";

/// A private directory that is removed on drop, or when the user interrupts the process.
pub(crate) struct TempDirectory {
    path: PathBuf,
    _lock: File,
}

impl TempDirectory {
    pub(crate) fn new() -> io::Result<TempDirectory> {
        install_interrupt_handler();
        let mut registry = lock_registry();
        let directory = tempfile::Builder::new()
            .prefix(DIRECTORY_PREFIX)
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()?;
        let path = directory.keep().canonicalize()?;
        registry.directories.push(path.clone());
        drop(registry);
        // The file gets its final name only when locked, so that no other run sees it unlocked.
        let lock = File::create_new(path.join("lock"))?;
        if lock.lock().is_ok() {
            std::fs::rename(path.join("lock"), path.join(LOCK_FILE_NAME))?;
            remove_stale_siblings(&path);
        }
        Ok(TempDirectory { path, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempDirectory {
    fn drop(&mut self) {
        // One thread takes seconds to remove the symbolic links of a source overlay.
        let entries = WalkDir::new(&self.path).min_depth(3).max_depth(3).into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_dir()).par_bridge().for_each(|entry| {
            let _ = remove_recursively(entry.path());
        });
        remove_with_retries(&self.path);
        lock_registry().directories.retain(|directory| *directory != self.path);
    }
}

/// Removes the temporary directories next to `directory` that killed runs of the same user left.
/// They can take gigabytes.
fn remove_stale_siblings(directory: &Path) {
    let Some(Ok(entries)) = directory.parent().map(Path::read_dir) else { return };
    for entry in entries.flatten() {
        let sibling = entry.path();
        if entry.file_name().to_string_lossy().starts_with(DIRECTORY_PREFIX)
            && get_directory_owner(&sibling) == get_directory_owner(directory)
            && is_unlocked(&sibling)
        {
            let _ = remove_recursively(&sibling);
        }
    }
}

fn get_directory_owner(path: &Path) -> Option<u32> {
    let metadata = path.symlink_metadata().ok()?;
    metadata.is_dir().then_some(metadata.uid())
}

fn is_unlocked(directory: &Path) -> bool {
    let lock = File::options().write(true).open(directory.join(LOCK_FILE_NAME));
    lock.is_ok_and(|lock| lock.try_lock().is_ok())
}
