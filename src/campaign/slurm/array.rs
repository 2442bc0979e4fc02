//! The files of one job array. A run locks the arrays that it waits for, so an unlocked array
//! belongs to a run that was killed.

use super::task::write_synced;
use anyhow::Result;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const DIRECTORY_PREFIX: &str = "array-";

pub(crate) struct JobArray {
    pub(crate) directory: PathBuf,
    /// The key of each task's job.
    pub(crate) keys: Vec<String>,
    lock: File,
}

/// Returns `None` if another run holds the lock. On a file system without locks, two runs may
/// collect from one array, and the slower one then lacks a result.
fn lock_directory(directory: &Path) -> std::io::Result<Option<File>> {
    let lock = File::options().create(true).append(true).open(directory.join("lock"))?;
    Ok(match lock.try_lock() {
        Err(TryLockError::WouldBlock) => None,
        Ok(()) | Err(TryLockError::Error(_)) => Some(lock),
    })
}

impl JobArray {
    pub(crate) fn create(spool: &Path, keys: Vec<String>) -> Result<JobArray> {
        let directory = loop {
            std::fs::create_dir_all(spool)?;
            match tempfile::TempDir::with_prefix_in(DIRECTORY_PREFIX, spool) {
                // Another run has removed the empty spool.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => break result?.keep(),
            }
        };
        // Other runs ignore the directory until it has the file `keys`.
        let lock =
            lock_directory(&directory)?.ok_or(std::io::Error::from(ErrorKind::WouldBlock))?;
        write_synced(&directory.join("keys"), keys.join("\n").as_bytes())?;
        Ok(JobArray { directory, keys, lock })
    }

    /// Locks each abandoned array that has a key that `is_needed` accepts.
    pub(crate) fn adopt_all(spool: &Path, is_needed: impl Fn(&str) -> bool) -> Vec<JobArray> {
        let adopt = |directory: PathBuf| {
            let keys = std::fs::read_to_string(directory.join("keys")).ok()?;
            if !keys.lines().any(&is_needed) {
                return None;
            }
            let lock = lock_directory(&directory).ok()??;
            Some(JobArray { directory, keys: keys.lines().map(String::from).collect(), lock })
        };
        spool
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| adopt(entry.path()))
            .collect()
    }

    pub(crate) fn task_path(&self, index: usize) -> PathBuf {
        self.directory.join(format!("{index}.task"))
    }

    pub(crate) fn result_path(&self, index: usize) -> PathBuf {
        self.directory.with_added_extension(format!("{index}.result"))
    }

    /// `None` if the submitter was killed before `sbatch` answered.
    pub(crate) fn job_id(&self) -> Option<String> {
        std::fs::read_to_string(self.directory.join("id")).ok().filter(|id| !id.is_empty())
    }

    pub(crate) fn set_job_id(&self, job_id: &str) -> Result<()> {
        write_synced(&self.directory.join("id"), job_id.as_bytes())
    }

    pub(crate) fn unfinished_tasks(&self) -> impl Iterator<Item = usize> {
        (0..self.keys.len()).filter(|&index| self.task_path(index).exists())
    }

    /// Marks a task as needing no further collection.
    pub(crate) fn finish_task(&self, index: usize) {
        let _ = std::fs::remove_file(self.task_path(index));
        let _ = std::fs::remove_file(self.result_path(index));
    }

    /// Removes the array, unless it has tasks that another run may need.
    pub(crate) fn release(self) {
        if self.unfinished_tasks().next().is_none() {
            self.remove();
        }
    }

    /// Also removes the spool, if it is then empty.
    pub(crate) fn remove(self) {
        // NFS cannot remove a directory that has an open file.
        drop(self.lock);
        if std::fs::remove_dir_all(&self.directory).is_ok() {
            let _ = self.directory.parent().map(std::fs::remove_dir);
        }
    }
}
