//! Locates hunks in a file and applies them. Line terminators never prevent a match, and other
//! white space is ignored if there is no exact match.

use super::{FileDiff, Position};
use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use memchr::memmem;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineKind {
    Context,
    Removed,
    Added,
}

#[derive(Clone)]
pub(crate) struct HunkLine {
    pub(crate) kind: LineKind,
    /// Includes the terminator, if the line has one.
    pub(crate) text: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct Hunk {
    position: Position,
    header: String,
    /// The number of the first line. For a side without lines, that of the preceding line.
    old_start: usize,
    new_start: usize,
    pub(crate) lines: Vec<HunkLine>,
}

/// How well hunks match a file. A greater score is a better match.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MatchScore {
    /// The hunks that match at the line that their header states.
    unshifted_hunk_count: usize,
    matched_line_count: usize,
}

impl std::ops::AddAssign for MatchScore {
    fn add_assign(&mut self, other: MatchScore) {
        self.unshifted_hunk_count += other.unshifted_hunk_count;
        self.matched_line_count += other.matched_line_count;
    }
}

impl Hunk {
    pub(crate) fn new(
        position: Position,
        header: String,
        old_start: usize,
        new_start: usize,
        lines: Vec<HunkLine>,
    ) -> Result<Hunk> {
        ensure!(
            lines.iter().any(|line| line.kind != LineKind::Context),
            "{position}: the hunk adds and removes no line; it may be a word diff"
        );
        Ok(Hunk { position, header, old_start, new_start, lines })
    }

    pub(crate) fn to_reversed(&self) -> Hunk {
        let mut hunk = self.clone();
        std::mem::swap(&mut hunk.old_start, &mut hunk.new_start);
        for line in &mut hunk.lines {
            line.kind = match line.kind {
                LineKind::Context => LineKind::Context,
                LineKind::Removed => LineKind::Added,
                LineKind::Added => LineKind::Removed,
            };
        }
        hunk
    }

    /// Whether the hunk inserts lines into an empty file.
    pub(crate) fn has_empty_preimage(&self) -> bool {
        self.old_start == 0 && self.preimage().next().is_none()
    }

    pub(crate) fn is_submodule_update(&self) -> bool {
        self.old_start <= 1
            && self.lines.iter().all(|line| line.text.starts_with(b"Subproject commit "))
    }

    /// The lines that the file must contain.
    fn preimage(&self) -> impl Iterator<Item = &[u8]> {
        self.lines.iter().filter(|line| line.kind != LineKind::Added).map(|line| &line.text[..])
    }
}

/// Normalized lines in one buffer, so that substring search finds a run of lines in linear time.
struct SearchText {
    /// A line feed precedes and follows each line.
    text: Vec<u8>,
    /// The offset of each line feed.
    offsets: Vec<usize>,
    ignores_white_space: bool,
}

impl SearchText {
    fn new<'a>(lines: impl Iterator<Item = &'a [u8]>, ignores_white_space: bool) -> SearchText {
        let mut text = vec![b'\n'];
        let mut offsets = vec![0];
        for line in lines {
            if ignores_white_space {
                text.extend(bstr::join(" ", line.fields()));
            } else {
                text.extend(line.lines().next().unwrap_or_default());
            }
            offsets.push(text.len());
            text.push(b'\n');
        }
        SearchText { text, offsets, ignores_white_space }
    }

    /// Returns the line index, not below `minimum`, that is nearest to `expected` and at which the
    /// preimage of `hunk` starts.
    fn find_nearest(&self, hunk: &Hunk, minimum: usize, expected: usize) -> Option<usize> {
        let needle = SearchText::new(hunk.preimage(), self.ignores_white_space);
        let length = needle.offsets.len() - 1;
        let line_count = self.offsets.len() - 1;
        let expected = expected.clamp(minimum, line_count);
        let search = |first: usize, last: usize, find: fn(&[u8], &[u8]) -> Option<usize>| {
            let start = self.offsets[first];
            let end = self.offsets[(last + length).min(line_count)];
            let offset = start + find(&self.text[start..=end], &needle.text)?;
            self.offsets.binary_search(&offset).ok()
        };
        let before = search(minimum, expected, memmem::rfind);
        let last = before.map_or(line_count, |index| expected + (expected - index));
        search(expected, last, memmem::find).or(before)
    }
}

/// Returns `content` after the hunks of `diff`, and how well they matched.
pub(crate) fn apply(diff: &FileDiff, content: &[u8]) -> Result<(Vec<u8>, MatchScore)> {
    let lines: Vec<&[u8]> = content.lines_with_terminator().collect();
    let mut search_text = SearchText::new(lines.iter().copied(), false);
    let mut result: Vec<u8> = Vec::with_capacity(content.len());
    let mut append = |line: &[u8]| {
        if !result.is_empty() && !result.ends_with(b"\n") {
            result.push(b'\n');
        }
        result.extend(line);
    };
    let mut score = MatchScore::default();
    let mut next_index = 0;
    let mut shift = 0;
    for (hunk, number) in diff.hunks.iter().zip(1..) {
        let length = hunk.preimage().count();
        let stated = hunk.old_start.saturating_sub(usize::from(length > 0));
        let expected = stated.saturating_add_signed(shift);
        let mut start = search_text.find_nearest(hunk, next_index, expected);
        if start.is_none() && !search_text.ignores_white_space {
            search_text = SearchText::new(lines.iter().copied(), true);
            start = search_text.find_nearest(hunk, next_index, expected);
        }
        let start = start.with_context(|| {
            let Hunk { position, header, .. } = hunk;
            format!("{position}: hunk {number} of {} does not apply: {header}", diff.old_path)
        })?;
        score += MatchScore {
            unshifted_hunk_count: usize::from(start == stated),
            matched_line_count: length,
        };
        shift = start.cast_signed() - stated.cast_signed();
        for line in &lines[next_index..start] {
            append(line);
        }
        next_index = start;
        for line in &hunk.lines {
            match line.kind {
                LineKind::Context => append(lines[next_index]),
                LineKind::Added => append(&line.text),
                LineKind::Removed => {}
            }
            next_index += usize::from(line.kind != LineKind::Added);
        }
    }
    for line in &lines[next_index..] {
        append(line);
    }
    Ok((result, score))
}
