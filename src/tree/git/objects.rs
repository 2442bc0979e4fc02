//! Reads trees, their differences, and blobs.

use super::{Git, split_records};
use crate::base::{Name, Set};
use crate::tree::Overlay;
use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

/// Past this count, `ls-tree` lists the whole revision, since matching is linear in the paths.
const MAX_PATHSPECS: usize = 64;

/// The output format that [`parse_changes`] reads. `dirty` keeps git out of the working trees of
/// submodules, and overrides the settings that would hide an update of one.
pub(crate) const DIFF_FLAGS: [&str; 7] =
    ["-r", "--raw", "-z", "--no-renames", "--no-abbrev", "--relative", "--ignore-submodules=dirty"];

/// What a revision or the index has at a path, with the id of the object.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum TreeEntry {
    Absent,
    File(String),
    Link(String),
    Submodule(String),
}

impl TreeEntry {
    pub(crate) fn new(mode: &str, id: &str) -> TreeEntry {
        match mode {
            "000000" => TreeEntry::Absent,
            "120000" => TreeEntry::Link(id.into()),
            "160000" => TreeEntry::Submodule(id.into()),
            _ => TreeEntry::File(id.into()),
        }
    }
}

pub(crate) struct PathChange {
    /// With replacement characters unless `is_utf8`.
    pub(crate) path: Name,
    pub(crate) is_utf8: bool,
    pub(crate) old: TreeEntry,
    pub(crate) new: TreeEntry,
}

pub(crate) fn parse_changes(output: &[u8]) -> Result<Vec<PathChange>> {
    let records: Vec<&[u8]> = split_records(output).collect();
    let mut changes = Vec::new();
    for [heading, path_bytes] in records.as_chunks::<2>().0 {
        let path = Name::from(&path_bytes.to_str_lossy());
        let fields: Vec<&str> = heading.to_str()?.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, status] = fields[..] else {
            bail!("git listed the change of {path} in an unknown form")
        };
        ensure!(status != "U", "{path} has an unresolved conflict");
        changes.push(PathChange {
            path,
            is_utf8: path_bytes.is_utf8(),
            old: TreeEntry::new(old_mode, old_id),
            new: TreeEntry::new(new_mode, new_id),
        });
    }
    Ok(changes)
}

impl Git<'_> {
    pub(super) fn diff_revisions(&self, old: &str, new: &str) -> Result<Vec<PathChange>> {
        parse_changes(
            &self.run(&[&["diff-tree"][..], &DIFF_FLAGS, &[old, new, "--"]].concat(), b"")?,
        )
    }

    /// Returns the entries of `revision` at those of `paths` that it has.
    pub(super) fn list_entries(
        &self,
        revision: &str,
        paths: &Set<Name>,
    ) -> Result<Vec<(Name, TreeEntry)>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let mut arguments = vec!["ls-tree", "-r", "-z", revision, "--"];
        if paths.len() <= MAX_PATHSPECS {
            arguments.extend(paths.iter().map(|path| &**path));
        }
        let parse_record = |record: &[u8]| {
            let (heading, path) = record.to_str().ok()?.split_once('\t')?;
            let path = paths.get(&Name::from(path))?;
            let (mode, rest) = heading.split_once(' ')?;
            Some((*path, TreeEntry::new(mode, rest.split_once(' ')?.1)))
        };
        Ok(split_records(&self.run(&arguments, b"")?).filter_map(parse_record).collect())
    }

    pub(crate) fn blobs(&self, ids: &[String]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let input = ids.join("\n") + "\n";
        let output = self.run(&["cat-file", "--batch", "--buffer"], input.as_bytes())?;
        let mut rest = &output[..];
        let mut read_next = || {
            let (heading, after) = rest.split_once_str("\n")?;
            let size = heading.rsplit_once_str(" blob ")?.1.to_str().ok()?.parse().ok()?;
            let (content, after) = after.split_at_checked(size)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        ids.iter().map(|id| read_next().with_context(|| format!("git has no blob {id}"))).collect()
    }

    /// Returns the regular files that differ between two revisions, as `new` has them.
    pub(crate) fn between(&self, old: &str, new: &str) -> Result<Overlay> {
        let mut overlay = Overlay::new();
        let mut paths = Vec::new();
        let mut ids = Vec::new();
        for change in self.diff_revisions(old, new)? {
            if let TreeEntry::File(id) = change.new {
                paths.push(change.path);
                ids.push(id);
            } else if matches!(change.old, TreeEntry::File(_)) {
                overlay.insert(change.path, None);
            }
        }
        let contents = self.blobs(&ids)?.into_iter().map(|bytes| Some(bytes.into()));
        overlay.extend(paths.into_iter().zip(contents));
        Ok(overlay)
    }

    /// Names the cause of `error` if the repository is a partial clone.
    pub(super) fn explain_missing_object(&self, error: anyhow::Error) -> anyhow::Error {
        let pattern = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        if self.run(&["config", "--get-regexp", pattern], b"").is_err() {
            return error;
        }
        error.context(
            "this partial clone lacks objects that the check needs, and coroner does not fetch; \
             `git log -p -m RANGE >/dev/null` fetches those of a range, and \
             `git sparse-checkout disable` those outside a sparse checkout",
        )
    }
}
