//! Splits a Kconfig file into logical lines, joining continued lines and skipping help text.

use super::tokens::get_reference_length;
use crate::kconfig::grammar::Grammar;
use std::borrow::Cow;

pub(crate) struct LogicalLines<'a> {
    rest: &'a str,
    line_number: u32,
    grammar: &'a Grammar,
    has_final_newline: bool,
}

impl<'a> LogicalLines<'a> {
    pub(crate) fn new(text: &'a str, grammar: &'a Grammar) -> Self {
        LogicalLines {
            rest: text,
            line_number: 0,
            grammar,
            has_final_newline: text.ends_with('\n'),
        }
    }

    /// Whether the line that was read last is the file's last, and has no newline.
    pub(crate) fn lacks_final_newline(&self) -> bool {
        self.rest.is_empty() && !self.has_final_newline
    }

    /// The next physical line, and the text after it. To `conf`, a carriage return is part of the line.
    fn peek_physical_line(&self) -> Option<(&'a str, &'a str)> {
        if self.rest.is_empty() {
            return None;
        }
        let (line, rest) = match memchr::memchr(b'\n', self.rest.as_bytes()) {
            Some(offset) => (&self.rest[..offset], &self.rest[offset + 1..]),
            None => (self.rest, ""),
        };
        Some((if self.grammar.is_conf { line } else { line.trim_end_matches('\r') }, rest))
    }

    fn read_physical_line(&mut self) -> Option<&'a str> {
        let (line, rest) = self.peek_physical_line()?;
        self.rest = rest;
        self.line_number += 1;
        Some(line)
    }

    /// Skips help text, which ends at the first line that is indented less than its first, or not at
    /// all. Returns whether the text has a line that is not blank.
    pub(crate) fn skip_help(&mut self) -> bool {
        let mut margin = 0;
        let mut is_first = true;
        let mut has_text = false;
        while let Some((line, rest)) = self.peek_physical_line() {
            if let Some(indent) = get_indentation(line) {
                // `conf` takes even an unindented line as help if it follows `help` directly.
                if indent < margin.max(1) && !is_first {
                    break;
                }
                if margin == 0 {
                    margin = indent;
                }
                has_text = true;
            }
            is_first = false;
            self.rest = rest;
            self.line_number += 1;
        }
        has_text
    }

    /// A final backslash continues no comment, and for `conf` no string and no macro either.
    fn is_continued(&self, line: &str) -> bool {
        if !line.ends_with('\\') {
            return false;
        }
        let bytes = line.as_bytes();
        let mut quote = None;
        let mut offset = 0;
        while offset < bytes.len() {
            match (bytes[offset], quote) {
                (b'#', None) => return false,
                (b'"' | b'\'', None) => quote = Some(bytes[offset]),
                (b'\\', Some(_)) => offset += 1,
                (b'$', _) if !self.grammar.lacks_macros && bytes.get(offset + 1) == Some(&b'(') => {
                    match get_reference_length(&line[offset..]) {
                        Some(length) => offset += length - 1,
                        None => return !self.grammar.is_conf,
                    }
                }
                (byte, Some(opening)) if byte == opening => quote = None,
                _ => {}
            }
            offset += 1;
        }
        quote.is_none() || !self.grammar.is_conf
    }
}

impl<'a> Iterator for LogicalLines<'a> {
    type Item = (u32, Cow<'a, str>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut physical_line = self.read_physical_line()?;
        let mut line = Cow::Borrowed(physical_line);
        let first_line_number = self.line_number;
        while self.is_continued(physical_line) {
            physical_line = self.read_physical_line().unwrap_or_default();
            let joined = line.to_mut();
            joined.pop();
            joined.push(' ');
            joined.push_str(physical_line);
        }
        Some((first_line_number, line))
    }
}

/// The column of the first character, or `None` for a blank line.
fn get_indentation(line: &str) -> Option<usize> {
    let mut column = 0;
    for byte in line.bytes() {
        match byte {
            b'\t' => column = (column & !7) + 8,
            b' ' => column += 1,
            _ => return Some(column),
        }
    }
    None
}
