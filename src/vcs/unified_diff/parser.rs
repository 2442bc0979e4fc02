//! Finds the diffs in a text that may also contain prose, and parses their hunks.

use super::header::GitHeader;
use super::hunk::{Hunk, HunkLine, LineKind};
use super::reader::LineReader;
use super::{FileDiff, FileOperation, FileType, Position, header, pattern};
use crate::base::{Name, truncate_line};
use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use std::borrow::Cow;

pub(crate) const NORMAL_FORMAT_ERROR: &str =
    "the diff has the normal format; create it with `diff -u`";

const CONTEXT_HUNK_SEPARATOR: &[u8] = b"***************";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Indentation {
    /// Indented diffs are parsed, as `patch` does.
    Allowed,
    /// Indented diffs are prose, as for `git apply`.
    Ignored,
}

/// Returns the diffs of `text`, which starts at `start`. A damaged diff is an error.
pub(crate) fn parse(
    text: &[u8],
    start: Position,
    indentation: Indentation,
) -> Result<Vec<FileDiff>> {
    let text = remove_colors(text);
    let mut reader = LineReader::new(&text, start);
    let mut diffs: Vec<FileDiff> = Vec::new();
    let mut unparsed_hunk = None;
    while !reader.is_at_end() {
        if indentation == Indentation::Allowed {
            reader.detect_indentation();
        }
        if let Some(diff) = parse_file_diff(&mut reader)? {
            diffs.push(diff);
            continue;
        }
        let position = reader.position;
        let line = reader.read().unwrap_or_default();
        let next_line = reader.peek(0);
        if is_hunk_header(line) {
            let cause = "the hunk does not follow a `---` and `+++` header or a complete hunk";
            unparsed_hunk.get_or_insert((position, cause));
        } else if line.starts_with(b"diff ")
            && next_line.first().is_some_and(u8::is_ascii_digit)
            && pattern!(r"^\d+(,\d+)?[acd]\d+(,\d+)?$").is_match(next_line)
        {
            unparsed_hunk.get_or_insert((position, NORMAL_FORMAT_ERROR));
        } else if line == b"---"
            && !next_line.starts_with(b">")
            && diffs.iter().all(|diff| diff.hunks.is_empty())
        {
            // The commit message ends here, and it may cite hunks and the output of `diff -r`.
            unparsed_hunk = None;
            diffs.retain(|diff| diff.has_git_header);
        }
    }
    if let Some((position, cause)) = unparsed_hunk {
        bail!("{position}: {cause}");
    }
    Ok(diffs)
}

/// Removes the escape sequences of `--color`. An uncolored diff keeps those of its content.
fn remove_colors(text: &[u8]) -> Cow<'_, [u8]> {
    if text.contains(&0x1b) && pattern!(r"(?m)^[ \t]*(\x1b\[[0-9;]*m)+(diff |@@ )").is_match(text) {
        return pattern!(r"\x1b\[[0-9;]*[mK]").replace_all(text, b"");
    }
    Cow::Borrowed(text)
}

/// Also matches a damaged header.
fn is_hunk_header(line: &[u8]) -> bool {
    line.starts_with(b"@") && pattern!(r"^@+\s*-\d+(,\d+)?\s+[-+]\d").is_match(line)
}

/// Parses the diff that starts at the next line, if one does.
fn parse_file_diff(reader: &mut LineReader) -> Result<Option<FileDiff>> {
    let position = reader.position;
    let line = reader.peek(0);
    ensure!(
        !line.starts_with(b"diff --cc ") && !line.starts_with(b"diff --combined "),
        "{position}: a combined diff of a merge cannot be applied; \
         use `git show --first-parent`, or check the merge with --git"
    );
    let GitHeader { mut diff, is_complete } = if line.starts_with(b"diff --git ") {
        header::parse_git_header(reader)?
    } else if let Some(diff) = header::parse_summary_line(reader) {
        reader.read();
        return Ok(Some(diff));
    } else if is_at_unified_header(reader) || is_at_context_header(reader) {
        let diff = FileDiff::new(position, Name::default(), Name::default());
        GitHeader { diff, is_complete: false }
    } else {
        return Ok(None);
    };
    let is_unified = is_at_unified_header(reader);
    if is_unified || is_at_context_header(reader) {
        header::parse_file_names(reader, &mut diff)?;
        parse_hunks(reader, &mut diff, is_unified)?;
    } else {
        ensure!(
            is_complete && !diff.new_path.is_empty(),
            "{}: expected the `---` and `+++` lines of `{}`; the patch is truncated or wrapped",
            reader.position,
            truncate_line(&line.as_bstr())
        );
    }
    Ok(Some(diff))
}

fn is_at_unified_header(reader: &LineReader) -> bool {
    reader.peek(0).starts_with(b"--- ") && reader.peek(1).starts_with(b"+++ ")
}

fn is_at_context_header(reader: &LineReader) -> bool {
    reader.peek(0).starts_with(b"*** ")
        && reader.peek(1).starts_with(b"--- ")
        && (reader.peek(2).starts_with(CONTEXT_HUNK_SEPARATOR) || reader.peek(1).contains(&b'\t'))
}

fn parse_hunks(reader: &mut LineReader, diff: &mut FileDiff, is_unified: bool) -> Result<()> {
    while reader.advance_to(if is_unified { b"@@" } else { CONTEXT_HUNK_SEPARATOR }) {
        let hunk = if is_unified { parse_unified_hunk(reader) } else { parse_context_hunk(reader) };
        let number = diff.hunks.len() + 1;
        diff.hunks.push(hunk.with_context(|| format!("hunk {number} of {}", diff.new_path))?);
    }
    let position = reader.position;
    let path = diff.new_path;
    ensure!(
        !diff.hunks.is_empty(),
        "{position}: expected a hunk of {path}; the patch is truncated or damaged"
    );
    let next_line = reader.peek(0);
    ensure!(
        !next_line.starts_with(b"+") && !is_hunk_header(next_line.trim_ascii_start()),
        "{position}: the last hunk of {path} has more lines than its header counts"
    );
    let is_truncated = if next_line.starts_with(b"--- ") {
        !is_at_unified_header(reader)
    } else {
        next_line.starts_with(b"diff -") && reader.peek(1).is_empty()
    };
    ensure!(!is_truncated, "{position}: the header is incomplete; the patch is truncated");
    if diff.hunks.iter().any(Hunk::is_submodule_update) {
        diff.file_type = FileType::Submodule;
    }
    // A file may have the epoch as its real modification time.
    let has_only =
        |kind| diff.hunks.iter().flat_map(|hunk| &hunk.lines).all(|line| line.kind == kind);
    if diff.operation == FileOperation::Create && !has_only(LineKind::Added)
        || diff.operation == FileOperation::Delete && !has_only(LineKind::Removed)
    {
        diff.operation = FileOperation::Modify;
    }
    Ok(())
}

/// Reads the lines of one hunk.
struct HunkReader<'r, 'a> {
    reader: &'r mut LineReader<'a>,
    header: String,
    /// Whether the whole diff was converted to CRLF, so that one CR of each line is not content.
    is_crlf: bool,
}

impl<'r, 'a> HunkReader<'r, 'a> {
    /// Reads the hunk's header line.
    fn new(reader: &'r mut LineReader<'a>) -> Self {
        let header = reader.read_with_terminator().unwrap_or_default();
        let is_crlf = header.ends_with(b"\r\n");
        HunkReader { reader, header: truncate_line(&header.trim_ascii_end().as_bstr()), is_crlf }
    }

    /// Reads a line whose marker has `marker_width` columns.
    fn read_line(
        &mut self,
        marker_width: usize,
        changed_kind: Option<LineKind>,
    ) -> Result<HunkLine> {
        let position = self.reader.position;
        let line = self.reader.read_with_terminator();
        let line = line.with_context(|| format!("{position}: the patch is truncated"))?;
        let mut line = line.strip_suffix(b"\n").unwrap_or(line);
        if self.is_crlf {
            line = line.strip_suffix(b"\r").unwrap_or(line);
        }
        let content = line.get(marker_width..).unwrap_or_default();
        let (kind, content) = match (line, changed_kind) {
            ([b' ', ..], _) => (LineKind::Context, content),
            ([b'-', ..], _) => (LineKind::Removed, content),
            ([b'+', ..], _) => (LineKind::Added, content),
            ([b'!', ..], Some(kind)) => (kind, content),
            // Mail programs drop the space before an empty line or a tab.
            ([] | [b'\r'] | [b'\t', ..], _) => (LineKind::Context, line),
            // Webmail replaces it with a no-break space.
            ([0xc2, 0xa0, content @ ..], _) => (LineKind::Context, content),
            _ => bail!(
                "{position}: the line does not start with '+', '-' or a space; \
                 the hunk is truncated, or a mail program has wrapped it"
            ),
        };
        let mut text = content.to_vec();
        if self.reader.peek(0).starts_with(b"\\ ") {
            self.reader.read();
        } else {
            text.push(b'\n');
        }
        Ok(HunkLine { kind, text })
    }
}

/// Parses `FIRST[,SECOND]`.
fn parse_range(text: &str) -> Option<(usize, Option<usize>)> {
    let parse_number = |digits: &str| Some(digits.parse::<u32>().ok()? as usize);
    match text.split_once(',') {
        Some((first, second)) => Some((parse_number(first)?, Some(parse_number(second)?))),
        None => Some((parse_number(text)?, None)),
    }
}

fn parse_unified_hunk(reader: &mut LineReader) -> Result<Hunk> {
    let position = reader.position;
    let mut hunk_reader = HunkReader::new(reader);
    let header = hunk_reader.header.clone();
    let parse_ranges = || {
        let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        Some((parse_range(old)?, parse_range(new)?))
    };
    let ((old_start, old_count), (new_start, new_count)) =
        parse_ranges().with_context(|| format!("{position}: malformed hunk header `{header}`"))?;
    let mut old_count = old_count.unwrap_or(1);
    let mut new_count = new_count.unwrap_or(1);
    let mut lines = Vec::new();
    while old_count + new_count > 0 {
        let line_position = hunk_reader.reader.position;
        let line = hunk_reader.read_line(1, None)?;
        let describe = || format!("{line_position}: the line counts of `{header}` are wrong");
        if line.kind != LineKind::Added {
            old_count = old_count.checked_sub(1).with_context(describe)?;
        }
        if line.kind != LineKind::Removed {
            new_count = new_count.checked_sub(1).with_context(describe)?;
        }
        lines.push(line);
    }
    Hunk::new(position, header, old_start, new_start, lines)
}

/// One side of a hunk of `diff -c`.
struct ContextSection {
    start: usize,
    /// `None` if the range has zero lines or one.
    line_count: Option<usize>,
    /// Empty if this side has no changed line.
    lines: Vec<HunkLine>,
}

fn parse_context_section(
    reader: &mut LineReader,
    changed_kind: LineKind,
) -> Result<ContextSection> {
    let position = reader.position;
    let mut hunk_reader = HunkReader::new(reader);
    let header = &hunk_reader.header;
    let (start, end) = parse_range(header.trim_matches(['*', '-', ' ']))
        .with_context(|| format!("{position}: malformed hunk header `{header}`"))?;
    let line_count = end.map(|end| (end + 1).saturating_sub(start.max(1)));
    let mut lines = Vec::new();
    if matches!(hunk_reader.reader.peek(0), [b' ' | b'!' | b'+' | b'-', b' ' | b'\t', ..]) {
        for _ in 0..line_count.unwrap_or(1) {
            lines.push(hunk_reader.read_line(2, Some(changed_kind))?);
        }
    }
    Ok(ContextSection { start, line_count, lines })
}

fn parse_context_hunk(reader: &mut LineReader) -> Result<Hunk> {
    reader.read();
    let position = reader.position;
    let header = truncate_line(&reader.peek(0).as_bstr());
    let old = parse_context_section(reader, LineKind::Removed)?;
    let new = parse_context_section(reader, LineKind::Added)?;
    let mut old_lines = old.lines.into_iter().peekable();
    let mut new_lines = new.lines.into_iter().peekable();
    let is_change = |line: &HunkLine| line.kind != LineKind::Context;
    let lines = Vec::from_iter(std::iter::from_fn(|| {
        let change = old_lines.next_if(is_change).or_else(|| new_lines.next_if(is_change));
        change.or_else(|| old_lines.next().or(new_lines.next()))
    }));
    for (line_count, other_kind) in
        [(old.line_count, LineKind::Added), (new.line_count, LineKind::Removed)]
    {
        let actual_count = lines.iter().filter(|line| line.kind != other_kind).count();
        ensure!(
            line_count.is_none_or(|count| count == actual_count),
            "{position}: the line counts of `{header}` are wrong, or the patch is truncated"
        );
    }
    Hunk::new(position, header, old.start, new.start, lines)
}
