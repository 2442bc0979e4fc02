//! Runs the git commands that read the index.

use super::objects::{DIFF_FLAGS, PathChange, TreeEntry, parse_changes};
use super::{Git, capture_output, split_records};
use crate::base::{Name, Set};
use anyhow::Result;
use bstr::ByteSlice;
use std::process::Command;
use tempfile::TempDir;

pub(crate) struct GitIndex<'a> {
    pub(super) git: Git<'a>,
    /// The configuration keys of filter drivers, which git runs on a file with a recent timestamp.
    filter_keys: Vec<String>,
    /// Receives the tree objects that git writes while it expands a sparse index.
    object_directory: Option<TempDir>,
}

pub(super) struct TrackedFile<'a> {
    pub(crate) path: &'a [u8],
    /// False under `assume-unchanged` and `skip-worktree`, where git ignores the file on disk.
    pub(crate) is_compared: bool,
}

/// The output of `git ls-files -v -z`.
pub(super) struct TrackedFiles(Vec<u8>);

impl TrackedFiles {
    pub(crate) fn iter(&self) -> impl Iterator<Item = TrackedFile<'_>> {
        split_records(&self.0).filter_map(|record| {
            Some(TrackedFile { path: record.get(2..)?, is_compared: record[0] == b'H' })
        })
    }
}

impl<'a> GitIndex<'a> {
    pub(crate) fn open(git: Git<'a>) -> Result<GitIndex<'a>> {
        let mut index = GitIndex { git, filter_keys: Vec::new(), object_directory: None };
        let output = git.run(&["config", "--list", "--name-only", "-z"], b"")?;
        let mut may_be_sparse = false;
        for key in split_records(&output).map(ByteSlice::to_str_lossy) {
            may_be_sparse |= key == "index.sparse";
            if key.starts_with("filter.") {
                index.filter_keys.push(key.into_owned());
            }
        }
        if may_be_sparse {
            let objects = git.0.join(git.read_text(&["rev-parse", "--git-path", "objects"])?);
            let directory = TempDir::new()?;
            std::fs::create_dir(directory.path().join("info"))?;
            let alternate = objects.canonicalize()?.into_os_string().into_encoded_bytes();
            std::fs::write(directory.path().join("info/alternates"), alternate)?;
            index.object_directory = Some(directory);
        }
        Ok(index)
    }

    fn create_command(&self) -> Command {
        let mut command = self.git.create_command();
        // `-c` would split a driver's name at `=`.
        command.env("CORONER_EMPTY_VALUE", "");
        for key in &self.filter_keys {
            command.arg(format!("--config-env={key}=CORONER_EMPTY_VALUE"));
        }
        if let Some(directory) = &self.object_directory {
            command.env("GIT_OBJECT_DIRECTORY", directory.path());
        }
        command
    }

    fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        capture_output(self.create_command().args(arguments), b"")
            .map_err(|error| self.git.explain_missing_object(error))
    }

    fn diff(&self, operands: &[&str]) -> Result<Vec<PathChange>> {
        parse_changes(&self.run(&[&["diff-index"][..], &DIFF_FLAGS, operands, &["--"]].concat())?)
    }

    /// Returns the tracked paths at which the working tree may differ from `revision`.
    pub(super) fn diff_working_tree(&self, revision: &str) -> Result<Vec<PathChange>> {
        self.diff(&[revision])
    }

    pub(super) fn diff_staged(&self, head: &str) -> Result<Vec<PathChange>> {
        self.diff(&["--cached", "--ita-invisible-in-index", head])
    }

    pub(super) fn list_tracked_files(&self) -> Result<TrackedFiles> {
        self.run(&["ls-files", "-v", "-z"]).map(TrackedFiles)
    }

    /// Returns the entries that have the `skip-worktree` bit.
    pub(super) fn list_skipped_entries(&self) -> Result<Vec<(Name, TreeEntry)>> {
        let parse_record = |record: &[u8]| {
            let (heading, path) = record.strip_prefix(b"S ")?.to_str().ok()?.split_once('\t')?;
            let mut fields = heading.split(' ');
            Some((Name::from(path), TreeEntry::new(fields.next()?, fields.next()?)))
        };
        let output = self.run(&["ls-files", "-t", "--stage", "-z"])?;
        Ok(split_records(&output).filter_map(parse_record).collect())
    }
}

impl Git<'_> {
    /// Returns the untracked files and directories that git ignores.
    pub(crate) fn list_ignored_paths(self) -> Result<Set<String>> {
        let arguments =
            ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"];
        let output = GitIndex::open(self)?.run(&arguments)?;
        let paths = split_records(&output).map(ByteSlice::to_str_lossy);
        Ok(paths.map(|path| path.trim_end_matches('/').to_owned()).collect())
    }
}
