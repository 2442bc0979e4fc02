//! A cursor over the lines of a diff that removes the diff's indentation.

use super::Position;
use bstr::ByteSlice;

#[derive(Clone)]
pub(crate) struct LineReader<'a> {
    remainder: &'a [u8],
    /// The position of the next line.
    pub(crate) position: Position,
    /// The white space that precedes every line of the current diff.
    pub(crate) indentation: &'a [u8],
}

impl<'a> LineReader<'a> {
    pub(crate) fn new(text: &'a [u8], position: Position) -> LineReader<'a> {
        LineReader { remainder: text, position, indentation: b"" }
    }

    /// Takes the indentation from the next line.
    pub(crate) fn detect_indentation(&mut self) {
        let length = self.remainder.find_not_byteset(" \t").unwrap_or(0);
        self.indentation = &self.remainder[..length];
    }

    pub(crate) fn read_with_terminator(&mut self) -> Option<&'a [u8]> {
        let line = self.remainder.lines_with_terminator().next()?;
        self.remainder = &self.remainder[line.len()..];
        self.position.advance(1);
        match line.strip_prefix(self.indentation) {
            Some(unindented) => Some(unindented),
            None if line.trim_ascii().is_empty() => Some(b"\n"),
            None => Some(line),
        }
    }

    pub(crate) fn read(&mut self) -> Option<&'a [u8]> {
        self.read_with_terminator()?.lines().next().or(Some(b""))
    }

    /// The line `distance` lines after the next one. It is empty past the end of the text.
    pub(crate) fn peek(&self, distance: usize) -> &'a [u8] {
        let mut reader = self.clone();
        std::iter::from_fn(|| reader.read()).nth(distance).unwrap_or_default()
    }

    /// Skips empty lines if a line that starts with `prefix` follows them, and returns whether the
    /// next line then starts with `prefix`.
    pub(crate) fn advance_to(&mut self, prefix: &[u8]) -> bool {
        let mut reader = self.clone();
        while !reader.is_at_end() && reader.peek(0).is_empty() {
            reader.read();
        }
        let is_found = reader.peek(0).starts_with(prefix);
        if is_found {
            *self = reader;
        }
        is_found
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.remainder.is_empty()
    }
}
