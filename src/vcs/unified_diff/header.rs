//! Parses the lines that precede the hunks of one file.

use super::reader::LineReader;
use super::{BlobIds, FileDiff, FileOperation, FileType, pattern};
use crate::base::{Name, path};
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

/// Twice `PATH_MAX`.
const MAX_HEADER_BYTES: usize = 8 << 10;

/// For a name with more spaces, only the `---` and `+++` lines are used.
const MAX_NAME_SPACES: usize = 32;

/// The object ids of the empty blob, in SHA-1 and in SHA-256.
const EMPTY_BLOB_IDS: [&str; 2] = [
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
];

pub(crate) struct GitHeader {
    /// Its paths are empty if only the `---` and `+++` lines can determine them.
    pub(crate) diff: FileDiff,
    /// Whether the header is a valid diff without hunks.
    pub(crate) is_complete: bool,
}

/// Parses a `diff --git` line and its extended header lines.
pub(crate) fn parse_git_header(reader: &mut LineReader) -> Result<GitHeader> {
    let mut diff = FileDiff::new(reader.position, Name::default(), Name::default());
    diff.has_git_header = true;
    let names = read_operand(reader, "diff --git ".len())?;
    let mut source = String::new();
    let mut destination = String::new();
    let mut changes_mode = false;
    let mut changes_content = false;
    loop {
        let line = reader.peek(0).trim_ascii_end();
        match line.splitn_str(3, " ").collect::<Vec<_>>()[..] {
            [b"rename" | b"copy", b"from" | b"old", name] => source = unquote(name),
            [b"rename", b"to" | b"new", name] => {
                diff.operation = FileOperation::Rename;
                destination = unquote(name);
            }
            [b"copy", b"to", name] => {
                diff.operation = FileOperation::Copy;
                destination = unquote(name);
            }
            [b"new", b"file", _] => diff.operation = FileOperation::Create,
            [b"deleted", b"file", _] => diff.operation = FileOperation::Delete,
            [b"old", b"mode", _] => {}
            [b"new", b"mode", _] => changes_mode = true,
            [b"similarity", b"index", percent] => changes_content |= percent != b"100%",
            [b"dissimilarity", b"index", _] => changes_content = true,
            [b"index", ids, ..] => diff.blob_ids = parse_blob_ids(ids),
            [b"Binary", b"files", _] | [b"GIT", b"binary", b"patch"] => {
                diff.file_type = FileType::Binary;
            }
            _ => break,
        }
        if line.ends_with(b" 120000") {
            diff.file_type = FileType::SymbolicLink;
        } else if line.ends_with(b" 160000") {
            diff.file_type = FileType::Submodule;
        }
        reader.read();
    }
    if diff.has_two_paths() {
        // `source` and `destination` never have prefixes, whichever ones `names` has.
        diff.old_path = format!("a/{source}").into();
        diff.new_path = format!("b/{destination}").into();
    } else if let Some((old_path, new_path)) = split_git_names(names) {
        diff.old_path = old_path.into();
        diff.new_path = new_path.into();
    }
    changes_content |= diff.blob_ids.is_some_and(|ids| ids.old != ids.new);
    let is_empty_blob = |id: Name| EMPTY_BLOB_IDS.iter().any(|empty| empty.starts_with(&*id));
    let is_complete = match diff.operation {
        _ if diff.file_type == FileType::Binary => true,
        FileOperation::Create => diff.blob_ids.is_some_and(|ids| is_empty_blob(ids.new)),
        // `git diff --irreversible-delete` omits the hunk.
        FileOperation::Delete => true,
        FileOperation::Modify => changes_mode && !changes_content,
        FileOperation::Rename | FileOperation::Copy | FileOperation::DeleteCopy => !changes_content,
    };
    Ok(GitHeader { diff, is_complete })
}

/// Parses the `---` and `+++` lines of a unified diff, or the `***` and `---` lines of a context
/// diff, into `diff`.
pub(crate) fn parse_file_names(reader: &mut LineReader, diff: &mut FileDiff) -> Result<()> {
    let old = parse_file_name(read_operand(reader, "--- ".len())?);
    let new = parse_file_name(read_operand(reader, "+++ ".len())?);
    if diff.has_two_paths() {
        return Ok(());
    }
    if old.is_absent && !new.is_absent {
        diff.operation = FileOperation::Create;
    } else if new.is_absent && !old.is_absent {
        diff.operation = FileOperation::Delete;
    } else if old.path.is_none() || new.path.is_none() {
        // The file that exists has the epoch as its real modification time.
        diff.operation =
            if old.path.is_none() { FileOperation::Create } else { FileOperation::Delete };
    }
    let has_both_names = old.path.is_some() && new.path.is_some();
    if has_both_names || diff.new_path.is_empty() {
        let position = diff.position;
        let describe = || format!("{position}: both file names of the diff are /dev/null");
        diff.old_path = old.path.or(new.path).with_context(describe)?;
        diff.new_path = new.path.or(old.path).with_context(describe)?;
    }
    Ok(())
}

/// Parses a line that states a change on its own: `diff -r` prints one for a binary file, and
/// `git diff --submodule=log` prints one for a submodule.
pub(crate) fn parse_summary_line(reader: &LineReader) -> Option<FileDiff> {
    let line = reader.peek(0);
    let to_name = |bytes: &[u8]| Name::from(&unquote(bytes));
    if line.len() > MAX_HEADER_BYTES {
        return None;
    }
    if let Some(names) = line.strip_prefix(b"Binary files ") {
        let (old, new) = names.strip_suffix(b" differ")?.split_once_str(" and ")?;
        let diff = FileDiff::new(reader.position, to_name(old), to_name(new));
        return Some(FileDiff { file_type: FileType::Binary, ..diff });
    }
    let summary = line.strip_prefix(b"Submodule ")?;
    let captures = pattern!(r"^(.+) [0-9a-f]{7,}\.\.\.?[0-9a-f]{7,}(:| \()").captures(summary)?;
    let submodule = to_name(&captures[1]);
    let diff = FileDiff::new(
        reader.position,
        format!("a/{submodule}").into(),
        format!("b/{submodule}").into(),
    );
    Some(FileDiff { file_type: FileType::Submodule, has_git_header: true, ..diff })
}

/// Reads a header line, and returns what follows its first `keyword_length` bytes.
fn read_operand<'a>(reader: &mut LineReader<'a>, keyword_length: usize) -> Result<&'a [u8]> {
    let position = reader.position;
    let line = reader.read().unwrap_or_default();
    ensure!(line.len() <= MAX_HEADER_BYTES, "{position}: the header line exceeds 8 KiB");
    Ok(line.get(keyword_length..).unwrap_or_default().trim_ascii())
}

fn parse_blob_ids(text: &[u8]) -> Option<BlobIds> {
    let parse_id = |id: &[u8]| {
        let is_id = id.len() >= 4 && id.iter().all(u8::is_ascii_hexdigit);
        is_id.then(|| Name::from(&id.to_str_lossy()))
    };
    let (old, new) = text.split_once_str("..")?;
    Some(BlobIds { old: parse_id(old)?, new: parse_id(new)? })
}

/// Splits the operand of `diff --git`: two names of one file, which may contain unquoted spaces.
fn split_git_names(names: &[u8]) -> Option<(String, String)> {
    let split = |offset: usize| (unquote(&names[..offset]), unquote(&names[offset + 1..]));
    names.find_iter(" ").take(MAX_NAME_SPACES).map(split).find(|(old, new)| {
        let has_same_depth = old.matches('/').count() == new.matches('/').count();
        has_same_depth && path::file_name(old) == path::file_name(new)
    })
}

struct FileName {
    /// `None` for `/dev/null`.
    path: Option<Name>,
    /// `diff -N` gives an absent file the epoch as its timestamp.
    is_absent: bool,
}

fn parse_file_name(text: &[u8]) -> FileName {
    // Mail programs expand the tab that precedes the timestamp.
    let timestamp_offset = text.find_byte(b'\t').or_else(|| {
        text.find_byte(b' ')?;
        let timestamp = pattern!(r" +(\d{4}-\d\d-\d\d \d|\w{3} \w{3} +\d+ \d+:|\([\w ]+\)$)");
        Some(timestamp.find(text)?.start())
    });
    let (name, timestamp) = text.split_at(timestamp_offset.unwrap_or(text.len()));
    let name = unquote(name.trim_ascii_end());
    if name == "/dev/null" {
        return FileName { path: None, is_absent: true };
    }
    let is_absent = ["1970-01-01 ", "1969-12-31 ", ":00 1970", ":00 1969"]
        .iter()
        .any(|epoch| timestamp.contains_str(epoch));
    FileName { path: Some(name.into()), is_absent }
}

/// Decodes a name that git or diff has written as a C string literal.
fn unquote(name: &[u8]) -> String {
    let [b'"', quoted @ .., b'"'] = name else {
        return name.to_str_lossy().into_owned();
    };
    let mut remainder = quoted;
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match remainder {
            [] => return bytes.to_str_lossy().into_owned(),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, rest)
            }
            [b'\\', letter, rest @ ..] => match b"abtnvfr".find_byte(*letter) {
                Some(index) => (b"\x07\x08\t\n\x0b\x0c\r"[index], rest),
                None => (*letter, rest),
            },
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        remainder = rest;
    }
}
