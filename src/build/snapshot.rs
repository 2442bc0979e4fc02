//! The files of a build directory, in a form that is independent of its path and of the overlay's.

use super::build_directory::BuildDirectory;
use super::process::without_forks;
use super::sandbox::directory::Directory;
use super::source_overlay::read_regular_file;
use crate::base::path;
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;
use walkdir::WalkDir;

/// The size limit of a snapshot. One of Linux has a few megabytes.
const MAX_BYTES: usize = 64 << 20;

const PLACEHOLDERS: [&str; 2] = ["@CORONER_SOURCE@", "@CORONER_OUTPUT@"];

#[derive(PartialEq, Eq, Serialize, Deserialize)]
enum EntryKind {
    File,
    Executable,
    Link,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    kind: EntryKind,
    /// The target, for a link.
    content: bstr::BString,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Snapshot(BTreeMap<String, Entry>);

fn list_paths<'a>(directory: &'a BuildDirectory) -> [&'a [u8]; 2] {
    [&directory.environment.shared_source_directory, &directory.path]
        .map(|path| path.as_os_str().as_bytes())
}

fn replace_all(content: &[u8], old: [&[u8]; 2], new: [&[u8]; 2]) -> Vec<u8> {
    if content.starts_with(b"\x7fELF") {
        return content.to_vec();
    }
    content.replace(old[0], new[0]).replace(old[1], new[1])
}

impl Snapshot {
    /// Reads the entries of `directory` whose relative path `is_included` accepts.
    pub(crate) fn capture(
        directory: &BuildDirectory,
        is_included: impl Fn(&str) -> bool,
    ) -> Result<Snapshot> {
        let mut entries = BTreeMap::new();
        let mut byte_count = 0;
        for entry in WalkDir::new(&directory.path).follow_root_links(false) {
            let entry = entry?;
            let name = entry.path().strip_prefix(&directory.path)?;
            let name = name.to_str().context("a build created a name that is not UTF-8")?;
            if entry.file_type().is_dir() || !is_included(name) {
                continue;
            }
            let (kind, content) = if entry.path_is_symlink() {
                (EntryKind::Link, entry.path().read_link()?.into_os_string().into_vec())
            } else if entry.path().symlink_metadata()?.permissions().mode() & 0o100 != 0 {
                (EntryKind::Executable, read_regular_file(entry.path())?)
            } else {
                (EntryKind::File, read_regular_file(entry.path())?)
            };
            byte_count += content.len();
            ensure!(byte_count <= MAX_BYTES, "the build directory exceeds {MAX_BYTES} bytes");
            let placeholders = PLACEHOLDERS.map(str::as_bytes);
            let content = replace_all(&content, list_paths(directory), placeholders).into();
            entries.insert(name.to_owned(), Entry { kind, content });
        }
        Ok(Snapshot(entries))
    }

    /// Removes the entries that `lower` has too.
    pub(crate) fn subtract(mut self, lower: &Snapshot) -> Snapshot {
        self.0.retain(|name, entry| lower.0.get(name) != Some(entry));
        self
    }

    /// Makes `layers` the only contents of `directory`. A later layer overrides an earlier one. All
    /// files get the modification time `time`.
    pub(crate) fn restore(
        layers: &[&Snapshot],
        directory: &BuildDirectory,
        time: SystemTime,
    ) -> Result<()> {
        let root = Directory::open(&directory.path)?;
        for name in root.list_entries()? {
            root.remove_entry(&name)?;
        }
        let entries = BTreeMap::from_iter(layers.iter().flat_map(|layer| &layer.0));
        for (name, entry) in entries {
            let parent = root.create_subdirectory(path::parent_directory(name))?;
            let name = path::file_name(name);
            let placeholders = PLACEHOLDERS.map(str::as_bytes);
            let content = replace_all(&entry.content, placeholders, list_paths(directory));
            let write_file = |mode| {
                let mut file = parent.create_file(name, mode)?;
                file.write_all(&content)?;
                file.set_modified(time)
            };
            match entry.kind {
                EntryKind::File => write_file(0o644)?,
                // A concurrent fork would inherit the descriptor, and `exec` would fail.
                EntryKind::Executable => without_forks(|| write_file(0o755))?,
                EntryKind::Link => rustix::fs::symlinkat(content, &parent, name)?,
            }
        }
        Ok(())
    }
}
