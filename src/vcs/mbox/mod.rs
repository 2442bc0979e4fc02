//! Extracts patches from a diff, a mail, an mbox, or a directory of these.

mod files;
mod message;
mod order;
mod subject;

pub(crate) use order::{list_orders, remove_obsolete};

use super::unified_diff;
use super::unified_diff::parser::Indentation;
use super::unified_diff::{FileDiff, Position, pattern};
use crate::base::{BARE_RETURNS_MESSAGE, Name, has_bare_returns, strip_bom};
use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use message::{Envelope, Message, Part};
use std::path::Path;

/// One message that contains a diff, or that should contain one.
pub(crate) struct Patch {
    pub(crate) envelope: Envelope,
    /// Names the patch in a report. It is empty for a single diff without a subject.
    pub(crate) label: String,
    pub(crate) diffs: Vec<FileDiff>,
    /// The `-p` option of a quilt series.
    pub(crate) strip_count: Option<usize>,
    /// Why the patch cannot be applied to any tree. `diffs` is then empty.
    pub(crate) error: Option<String>,
}

impl Patch {
    pub(crate) fn set_error(&mut self, error: &anyhow::Error) {
        self.diffs.clear();
        self.error = Some(format!("{error:#}"));
    }
}

/// Returns the patches of `path` in input order. There is at least one.
pub(crate) fn read(path: &Path) -> Result<Vec<Patch>> {
    if !files::is_collection(path) {
        return parse(&files::read(path, 0)?, &files::get_display_name(path));
    }
    let mut patches = Vec::new();
    let mut byte_count = 0;
    for entry in files::list(path)? {
        let bytes = files::read(&entry.path, byte_count)?;
        byte_count += bytes.len();
        let name = Name::from(&files::get_display_name(&entry.path));
        for mut patch in parse_file(&bytes, name, entry.is_patch) {
            if patch.label.is_empty() {
                patch.label = crate::base::path::file_name(&name).into();
            }
            if entry.is_reversed {
                patch.diffs = unified_diff::reverse(&patch.diffs);
            }
            if entry.is_in_series_file {
                // The series file, not the subject, determines the order and the membership.
                patch.envelope.subject = subject::MailSubject::default();
            }
            patch.strip_count = entry.strip_count;
            patches.push(patch);
        }
    }
    ensure!(!patches.is_empty(), "{} contains no patch", path.display());
    Ok(patches)
}

/// Returns the patches of the single file `name`. There is at least one.
pub(crate) fn parse(bytes: &[u8], name: &str) -> Result<Vec<Patch>> {
    let patches = parse_file(bytes, name.into(), true);
    ensure!(
        !patches.is_empty(),
        "{name}:1: no unified diff: there are only cover letters, replies and other mail"
    );
    Ok(patches)
}

/// If `is_patch`, text that is neither a mail nor a diff is an error.
fn parse_file(bytes: &[u8], name: Name, is_patch: bool) -> Vec<Patch> {
    let mut patches = Vec::new();
    for message in message::parse_mbox(strip_bom(bytes), name) {
        let diffs = extract_diffs(&message, is_patch);
        let mut patch = Patch {
            label: message.envelope.subject.text.clone(),
            envelope: message.envelope,
            diffs: Vec::new(),
            strip_count: None,
            error: None,
        };
        match diffs {
            Ok(diffs) if diffs.is_empty() => continue,
            Ok(diffs) => patch.diffs = diffs,
            Err(error) => patch.set_error(&error),
        }
        patches.push(patch);
    }
    patches
}

/// Returns no diffs for a message that is not meant to be applied.
fn extract_diffs(message: &Message, is_patch_file: bool) -> Result<Vec<FileDiff>> {
    let subject = &message.envelope.subject;
    // The diff of a cover letter compares two versions of the series.
    if subject.is_cover_letter() {
        return Ok(Vec::new());
    }
    let parts = match &message.parts {
        Ok(parts) => parts,
        Err(error) => bail!("{}: cannot decode the mail: {error:#}", message.position),
    };
    if let Some(part) = parts.iter().find(|part| has_bare_returns(&part.text)) {
        let is_text = !part.text.contains(&0) && part.text.trim_ascii().contains(&b'\r');
        ensure!(!is_text, "{}: {BARE_RETURNS_MESSAGE}", part.position);
    }
    let is_git_log = parts.iter().any(|part| part.text.starts_with(b"commit "));
    let mut diffs = Vec::new();
    // A commit message may cite an indented diff.
    if message.is_mail || is_git_log {
        diffs = parse_parts(parts, Indentation::Ignored)?;
    }
    if diffs.is_empty() && !has_shortlog(parts) {
        diffs = parse_parts(parts, Indentation::Allowed)?;
    }
    if !diffs.is_empty() {
        return Ok(diffs);
    }
    let has_unparsed_diff = parts.iter().any(|part| has_unparsed_diff(part, subject.is_reply));
    let expects_diff = if message.is_mail {
        subject.has_patch_tag && !subject.is_reply && !has_shortlog(parts)
    } else {
        is_patch_file
    };
    if has_unparsed_diff || expects_diff {
        bail!(explain_missing_diff(parts, message.position));
    }
    Ok(Vec::new())
}

fn parse_parts(parts: &[Part], indentation: Indentation) -> Result<Vec<FileDiff>> {
    let mut diffs = Vec::new();
    let mut patch_ids = crate::base::Set::default();
    for part in parts.iter().filter(|part| !part.is_html) {
        let part_diffs = unified_diff::parse(&part.text, part.position, indentation)?;
        // Senders attach a patch and also paste it.
        if patch_ids.insert(unified_diff::compute_patch_id(&part_diffs)) {
            diffs.extend(part_diffs);
        }
    }
    Ok(diffs)
}

/// Whether the message has the list of commits that a cover letter has.
fn has_shortlog(parts: &[Part]) -> bool {
    parts.iter().any(|part| {
        pattern!(r"(?m)^\S.* \(\d+\):\r?\n  \S").is_match(&part.text)
            && !pattern!(r"(?m)^---\r?$").is_match(&part.text)
    })
}

/// Whether `part`, from which no diff was parsed, evidently contains one that is not a quotation.
fn has_unparsed_diff(part: &Part, is_reply: bool) -> bool {
    if part.is_html {
        let is_quotation =
            is_reply && pattern!(r"<blockquote|&gt;( |&nbsp;)*@@").is_match(&part.text);
        return !is_quotation && pattern!(r"@@( |&nbsp;)-\d").is_match(&part.text);
    }
    part.is_patch_attachment || !is_reply && has_normal_diff(&part.text)
}

/// Whether `text` has a hunk in the default format of `diff`.
fn has_normal_diff(text: &[u8]) -> bool {
    pattern!(r"(?m)^\d+(,\d+)?[acd]\d+(,\d+)?\r?\n[<>]").is_match(text)
}

fn explain_missing_diff(parts: &[Part], start: Position) -> String {
    let diagnose = |part: &Part| {
        let text = &part.text;
        let cause = if text.trim_ascii().is_empty() {
            return None;
        } else if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
            "no unified diff: the text is UTF-16; convert it to UTF-8"
        } else if text.contains(&0) {
            "no unified diff: the data is binary; if it is compressed, use gzip or decompress it"
        } else if part.is_html || pattern!(r"(?i)^\s*<(!doctype|html)").is_match(text) {
            "no unified diff: the text is HTML; get the patch as plain text"
        } else if has_normal_diff(text) {
            unified_diff::NORMAL_FORMAT_ERROR
        } else if pattern!(r"(?m)^>[> ]*@@ -").is_match(text) {
            "no unified diff: the text only quotes one with `>`"
        } else {
            return None;
        };
        Some(format!("{}: {cause}", part.position))
    };
    parts.iter().find_map(diagnose).unwrap_or_else(|| {
        if parts.iter().all(|part| part.text.trim().is_empty()) {
            format!("{start}: no unified diff: the patch is empty")
        } else {
            format!("{start}: no unified diff: no line starts a `diff --git` or `---` header")
        }
    })
}
