//! Distinguishes code from comments and literals, by examining only the bytes that can start one.

use bstr::ByteSlice;
use memchr::{memchr, memchr3, memmem};
use std::borrow::Cow;

/// A lexer whose queries must have nondecreasing offsets.
pub(crate) struct CommentLexer<'a> {
    text: &'a [u8],
    /// The offset at which code resumes. All earlier bytes are classified.
    code_start: usize,
    line: u32,
    counted_offset: usize,
    comment_end_finder: memmem::Finder<'static>,
}

impl<'a> CommentLexer<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        CommentLexer {
            text,
            code_start: 0,
            line: 1,
            counted_offset: 0,
            comment_end_finder: memmem::Finder::new("*/"),
        }
    }

    pub(crate) fn is_code(&mut self, offset: usize) -> bool {
        while self.code_start < offset {
            let Some(distance) = memchr3(b'/', b'"', b'\'', &self.text[self.code_start..offset])
            else {
                self.code_start = offset;
                break;
            };
            let start = self.code_start + distance;
            self.code_start = self.find_token_end(start).unwrap_or(start + 1);
        }
        self.code_start == offset
    }

    pub(crate) fn get_line_number(&mut self, offset: usize) -> u32 {
        self.line +=
            memchr::memchr_iter(b'\n', &self.text[self.counted_offset..offset]).count() as u32;
        self.counted_offset = offset;
        self.line
    }

    /// Returns the end of the comment or literal at `start`, or `None` if none starts there.
    pub(crate) fn find_token_end(&self, start: usize) -> Option<usize> {
        let text = self.text;
        match (text[start], text.get(start + 1)) {
            (b'/', Some(b'*')) => Some(
                self.comment_end_finder
                    .find(&text[start + 2..])
                    .map_or(text.len(), |end| start + end + 4),
            ),
            (b'/', Some(b'/')) => Some(find_line_end(text, start)),
            (b'"', _) if let Some(end) = find_raw_string_end(text, start) => Some(end),
            (quote @ (b'"' | b'\''), _) => {
                let mut offset = start + 1;
                // An unmatched quote, as in an assembler comment, extends only to the end of its
                // line.
                while let Some(distance) =
                    text.get(offset..).and_then(|rest| memchr3(quote, b'\\', b'\n', rest))
                {
                    offset += distance;
                    match text[offset] {
                        b'\\' => {
                            offset += if text[offset + 1..].starts_with(b"\r\n") { 3 } else { 2 }
                        }
                        b'\n' => return Some(offset),
                        _ => return Some(offset + 1),
                    }
                }
                Some(text.len())
            }
            _ => None,
        }
    }

    /// Returns the directive at `start` without comments and continuations, and its end offset.
    pub(crate) fn read_logical_line(&self, start: usize) -> (Cow<'a, [u8]>, usize) {
        let text = self.text;
        let mut joined = Vec::new();
        let mut segment_start = start;
        let mut offset = start;
        while offset < text.len() && text[offset] != b'\n' {
            let continuation =
                if text[offset] == b'\\' { find_continuation_end(text, offset) } else { None };
            match (continuation, self.find_token_end(offset)) {
                (Some(end), _) | (_, Some(end)) if !matches!(text[offset], b'"' | b'\'') => {
                    joined.extend(&text[segment_start..offset]);
                    if continuation.is_none() {
                        joined.push(b' ');
                    }
                    segment_start = end;
                    offset = end;
                }
                (_, end) => offset = end.unwrap_or(offset + 1),
            }
        }
        if segment_start == start {
            return (Cow::Borrowed(&text[start..offset]), offset);
        }
        joined.extend(&text[segment_start..offset]);
        (Cow::Owned(joined), offset)
    }

    /// Returns the offset of the `/*` that no `*/` closes, if the text has one.
    pub(crate) fn find_unterminated_comment(&self) -> Option<usize> {
        let text = self.text;
        let is_closed = |start: usize| {
            let content = &text[start + 2..];
            let is_terminator = |star: usize| {
                let mut next = star + 1;
                while content.get(next) == Some(&b'\\')
                    && let Some(end) = find_continuation_end(content, next)
                {
                    next = end;
                }
                content.get(next) == Some(&b'/')
            };
            memchr::memchr_iter(b'*', content).any(is_terminator)
        };
        // If the last `/*` is closed, all are, and the text need not be lexed.
        let mut slashes = memchr::memrchr_iter(b'/', text);
        if is_closed(slashes.find(|&slash| text.get(slash + 1) == Some(&b'*'))?) {
            return None;
        }
        let mut offset = 0;
        loop {
            let start = offset + memchr3(b'/', b'"', b'\'', &text[offset..])?;
            if text[start..].starts_with(b"/*") && !is_closed(start) {
                return Some(start);
            }
            offset = self.find_token_end(start).unwrap_or(start + 1);
        }
    }

    /// Returns the first offset, from `offset` on, that is neither whitespace nor in a comment.
    pub(crate) fn skip_whitespace_and_comments(&self, mut offset: usize) -> usize {
        while let Some(byte) = self.text.get(offset) {
            offset = match self.find_token_end(offset) {
                Some(end) if *byte == b'/' => end,
                _ if byte.is_ascii_whitespace() => offset + 1,
                _ => break,
            };
        }
        offset
    }
}

/// Returns the end of the GNU C raw string `R"delimiter(…)delimiter"` that opens at `quote`.
fn find_raw_string_end(text: &[u8], quote: usize) -> Option<usize> {
    const MAX_DELIMITER_BYTES: usize = 16;
    let before = text[..quote].strip_suffix(b"R")?;
    let encoding = before.rsplit(|&byte| !crate::base::is_word_byte(byte)).next()?;
    let delimiter = read_word_at(text, quote + 1);
    let open = quote + 1 + delimiter.len();
    if !matches!(encoding, b"" | b"L" | b"u" | b"U" | b"u8")
        || delimiter.len() > MAX_DELIMITER_BYTES
        || text.get(open) != Some(&b'(')
    {
        return None;
    }
    let terminator = [b")", delimiter, b"\""].concat();
    Some(text[open..].find(&terminator).map_or(text.len(), |end| open + end + terminator.len()))
}

/// Whether the line that ends at the offset `newline` has a continuation.
pub(crate) fn is_continued(text: &[u8], newline: usize) -> bool {
    text[..newline].iter().rfind(|byte| !matches!(byte, b' ' | b'\t' | b'\r')) == Some(&b'\\')
}

pub(crate) fn find_continuation_end(text: &[u8], backslash: usize) -> Option<usize> {
    let blanks =
        text[backslash + 1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
    let newline = backslash + 1 + blanks.count();
    (text.get(newline) == Some(&b'\n')).then_some(newline + 1)
}

/// Returns the offset of the newline that ends the logical line at `offset`.
pub(crate) fn find_line_end(text: &[u8], mut offset: usize) -> usize {
    while let Some(distance) = memchr(b'\n', &text[offset..]) {
        if !is_continued(text, offset + distance) {
            return offset + distance;
        }
        offset += distance + 1;
    }
    text.len()
}

/// Returns the identifier or number at `offset`, which may be empty.
pub(crate) fn read_word_at(text: &[u8], offset: usize) -> &[u8] {
    let rest = &text[offset..];
    &rest[..rest.iter().take_while(|&&byte| crate::base::is_word_byte(byte)).count()]
}

pub(crate) fn skip_spaces(text: &[u8], offset: usize) -> usize {
    offset + text[offset..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0c')).count()
}

/// Returns the end of the `#`, or of its digraph `%:`, at `offset`.
pub(crate) fn find_hash_end(text: &[u8], offset: usize) -> Option<usize> {
    match text[offset..] {
        [b'#', ..] => Some(offset + 1),
        [b'%', b':', ..] => Some(offset + 2),
        _ => None,
    }
}

/// Returns the text before `offset` without the blanks at its end.
fn trim_blanks_before(text: &[u8], offset: usize) -> &[u8] {
    let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\x0b' | b'\x0c' | b'\r');
    &text[..offset - text[..offset].iter().rev().take_while(is_blank).count()]
}

/// Whether only whitespace and comments precede the offset `hash` on its logical line.
pub(crate) fn starts_line(text: &[u8], hash: usize) -> bool {
    let mut before = trim_blanks_before(text, hash);
    loop {
        let previous = match before {
            [] => return true,
            [line @ .., b'\n'] if !is_continued(text, line.len()) => return true,
            [line @ .., b'\n'] => trim_blanks_before(text, line.len()).len().saturating_sub(1),
            [comment @ .., b'*', b'/'] => {
                // Any `/*` after the previous `*/` may open the comment, since it may contain others.
                let start = comment.rfind("*/").map_or(0, |end| end.saturating_sub(1));
                let mut openings =
                    comment[start..].find_iter("/*").map(|distance| start + distance);
                let Some(first) = openings.next() else { return false };
                if openings.any(|opening| trim_blanks_before(text, opening).ends_with(b"\n")) {
                    return true;
                }
                first
            }
            _ => return false,
        };
        before = trim_blanks_before(text, previous);
    }
}
