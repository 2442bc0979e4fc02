//! Parses unified and context diffs, and applies them in memory.

mod header;
pub(crate) mod hunk;
pub(crate) mod parser;
mod paths;
mod reader;
pub(crate) mod workspace;

pub(crate) use parser::{NORMAL_FORMAT_ERROR, parse};
pub(crate) use paths::resolve_paths;

use crate::base::{Name, path};
use hunk::{Hunk, LineKind};
use std::fmt;

/// A line of the patch input, for messages.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) file: Name,
    pub(crate) line: usize,
    /// The line within the decoded text of a MIME part, which starts at `line`.
    pub(crate) decoded_line: Option<usize>,
}

impl Position {
    pub(crate) fn start_of(file: Name) -> Position {
        Position { file, line: 1, decoded_line: None }
    }

    pub(crate) fn advance(&mut self, line_count: usize) {
        *self.decoded_line.as_mut().unwrap_or(&mut self.line) += line_count;
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)?;
        match self.decoded_line {
            Some(line) => write!(formatter, " (line {line} after decoding)"),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileOperation {
    Modify,
    Create,
    Delete,
    Rename,
    Copy,
    /// The inverse of `Copy`: deletes the old path, and leaves the new path unchanged.
    DeleteCopy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileType {
    Text,
    Binary,
    SymbolicLink,
    Submodule,
}

/// The abbreviated object ids of an `index` line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BlobIds {
    pub(crate) old: Name,
    pub(crate) new: Name,
}

/// The changes to one file.
#[derive(Clone)]
pub(crate) struct FileDiff {
    pub(crate) position: Position,
    pub(crate) operation: FileOperation,
    pub(crate) file_type: FileType,
    /// The paths are as the header states them until [`resolve_paths`] makes them relative to the
    /// tree. After that they differ only for a rename or a copy.
    pub(crate) old_path: Name,
    pub(crate) new_path: Name,
    pub(crate) blob_ids: Option<BlobIds>,
    has_git_header: bool,
    hunks: Vec<Hunk>,
}

impl FileDiff {
    fn new(position: Position, old_path: Name, new_path: Name) -> FileDiff {
        FileDiff {
            position,
            operation: FileOperation::Modify,
            file_type: FileType::Text,
            old_path,
            new_path,
            blob_ids: None,
            has_git_header: false,
            hunks: Vec::new(),
        }
    }

    fn has_two_paths(&self) -> bool {
        matches!(
            self.operation,
            FileOperation::Rename | FileOperation::Copy | FileOperation::DeleteCopy
        )
    }

    fn to_reversed(&self) -> FileDiff {
        FileDiff {
            operation: match self.operation {
                FileOperation::Create => FileOperation::Delete,
                FileOperation::Delete => FileOperation::Create,
                FileOperation::Copy => FileOperation::DeleteCopy,
                FileOperation::DeleteCopy => FileOperation::Copy,
                FileOperation::Modify | FileOperation::Rename => self.operation,
            },
            old_path: self.new_path,
            new_path: self.old_path,
            blob_ids: self.blob_ids.map(|ids| BlobIds { old: ids.new, new: ids.old }),
            hunks: self.hunks.iter().map(Hunk::to_reversed).collect(),
            ..*self
        }
    }

    /// Whether the diff states nothing about the tree after it, so that it reverts in any tree.
    pub(crate) fn only_deletes(&self) -> bool {
        let mut lines = self.hunks.iter().flat_map(|hunk| &hunk.lines);
        matches!(self.operation, FileOperation::Modify | FileOperation::Delete)
            && lines.all(|line| line.kind == LineKind::Removed)
    }

    /// Whether applying this diff can result in `content`. `None` is a deleted file.
    pub(crate) fn can_produce(&self, content: Option<&[u8]>) -> bool {
        match content {
            Some(content) => hunk::apply(&self.to_reversed(), content).is_ok(),
            None => self.operation == FileOperation::Delete,
        }
    }
}

/// Returns the diffs that undo `diffs`.
pub(crate) fn reverse(diffs: &[FileDiff]) -> Vec<FileDiff> {
    diffs.iter().rev().map(FileDiff::to_reversed).collect()
}

/// Hashes the paths and the changed lines without their white space, as `git patch-id` does.
pub(crate) fn compute_patch_id(diffs: &[FileDiff]) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    for diff in diffs {
        hasher.update(diff.new_path.as_bytes());
        for line in diff.hunks.iter().flat_map(|hunk| &hunk.lines) {
            if line.kind != LineKind::Context {
                hasher.update(&[line.kind as u8]);
                for word in line.text.split(u8::is_ascii_whitespace) {
                    hasher.update(word);
                }
            }
        }
    }
    hasher.digest128()
}

/// Whether `file` has the name of a C source, a Kconfig file or a Makefile.
fn is_analyzed(file: &str) -> bool {
    let name = path::file_name(file);
    path::is_c_source(name)
        || name.ends_with(".mk")
        || ["Kconfig", "Config.", "Kbuild", "Makefile"].iter().any(|start| name.starts_with(start))
}

/// Compiles a byte-oriented regular expression on first use.
macro_rules! pattern {
    ($source:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
            regex::bytes::Regex::new(concat!("(?-u)", $source)).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;
