//! The text of the directive that opens a preprocessor branch, and edits that replace it.

use super::LineEdit;
use crate::base::{is_word_byte, strip_bom};
use crate::cpp::Branch;
use crate::cpp::lexer::CommentLexer;
use bstr::ByteSlice;

pub(crate) struct BranchDirective {
    /// The condition in `#if` syntax, also for `#ifdef` and `#ifndef`.
    pub(crate) expression: String,
    is_first_branch: bool,
    lines: std::ops::Range<u32>,
}

impl BranchDirective {
    /// Parses the directive of `branch` in `content`. Returns `None` for an `#else`.
    pub(crate) fn parse(content: &[u8], branch: &Branch) -> Option<BranchDirective> {
        let text = strip_bom(content);
        let line_offset: usize =
            text.lines_with_terminator().take(branch.line as usize - 1).map(<[u8]>::len).sum();
        let hash_offset = line_offset + text[line_offset..].find_byte(b'#')?;
        let logical_line = CommentLexer::new(text)
            .read_logical_line(hash_offset + 1)
            .0
            .trim()
            .to_str_lossy()
            .into_owned();
        let keyword_length = logical_line.bytes().take_while(|&byte| is_word_byte(byte)).count();
        let (keyword, operand) = logical_line.split_at(keyword_length);
        let operand = Vec::from_iter(operand.split_whitespace()).join(" ");
        let expression = match keyword.trim_start_matches("el") {
            "if" => operand,
            "ifdef" => format!("defined({operand})"),
            "ifndef" => format!("!defined({operand})"),
            _ => return None,
        };
        Some(BranchDirective {
            expression,
            is_first_branch: keyword.starts_with("if"),
            lines: branch.line..branch.last_line + 1,
        })
    }

    /// Returns an edit that makes the directive test `expression`, and preserves all line numbers.
    pub(crate) fn replace_expression(&self, expression: &str) -> LineEdit {
        let keyword = if self.is_first_branch { "if" } else { "elif" };
        LineEdit {
            lines: self.lines.clone(),
            replacement: format!("#{keyword} {expression}{}", "\n".repeat(self.lines.len())),
        }
    }
}
