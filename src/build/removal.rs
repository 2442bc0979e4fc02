//! Removes directories that builds have written to.

use super::sandbox::directory::Directory;
use std::io;
use std::path::Path;
use std::time::Duration;

const MAX_ATTEMPTS: usize = 20;
const RETRY_DELAY: Duration = Duration::from_millis(50);

/// Also removes directories that a build made read-only.
pub(crate) fn remove_recursively(path: &Path) -> io::Result<()> {
    let (parent, name) = Directory::open_parent(path)?;
    parent.remove_entry(name)
}

/// Retries because a killed child may still be writing to `directory`.
pub(crate) fn remove_with_retries(directory: &Path) {
    for _ in 0..MAX_ATTEMPTS {
        if remove_recursively(directory).is_ok() || !directory.exists() {
            return;
        }
        std::thread::sleep(RETRY_DELAY);
    }
}
