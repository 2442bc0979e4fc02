//! Queries on the tokens of a file, which need no grammar and so miss no use of an identifier.

use super::ParsedFile;
use super::keywords::{is_statement_keyword, is_tag, is_typeof};
use super::lexer::{TokenKey, is, is_identifier};
use std::ops::Range;

const NO_PARENT: u32 = u32::MAX;

impl ParsedFile {
    /// Returns the bracket that encloses `token`, or that it closes.
    pub(super) fn find_parent(&self, token: usize) -> Option<usize> {
        let compute_parents = || {
            let all = &self.tokens.all;
            let mut parents = Vec::with_capacity(all.len());
            let mut open: Vec<u32> = Vec::new();
            for (token, index) in all.iter().zip(0..) {
                while open.pop_if(|bracket| all[*bracket as usize].last < index).is_some() {}
                parents.push(open.last().copied().unwrap_or(NO_PARENT));
                if token.last > index {
                    open.push(index);
                }
            }
            parents
        };
        let parent = self.parents.get_or_init(compute_parents)[token];
        (parent != NO_PARENT).then_some(parent as usize)
    }

    /// Returns the token of each callee that has `token` in an argument, innermost first.
    pub(crate) fn list_enclosing_calls(&self, token: u32) -> impl Iterator<Item = u32> {
        let code = self.get_all_tokens();
        let brackets =
            std::iter::successors(self.find_parent(token as usize), |&open| self.find_parent(open));
        brackets.filter_map(move |open| {
            let callee = code.word(open.checked_sub(1)?);
            let is_call = is!(code.word(open), "(")
                && is_identifier(callee)
                && !is_statement_keyword(callee)
                && !is_typeof(callee)
                && !is!(code.word(open.wrapping_sub(2)), "->" | "##")
                // The text of an object-like macro may start with a parenthesis.
                && self.tokens.macros.binary_search_by_key(&(open as u32 - 1), |range| range.start).is_err();
            is_call.then_some(open as u32 - 1)
        })
    }

    /// Returns the index of the argument of `callee` that contains `token`.
    pub(crate) fn find_argument_index(&self, callee: u32, token: u32) -> u8 {
        let arguments = self.get_all_tokens().inside(callee as usize + 1);
        let preceding = arguments.split_at_commas().take(u8::MAX.into());
        preceding.take_while(|argument| argument.end <= token as usize).count() as u8
    }

    /// Returns the tokens of `range` that may be ordinary identifiers or labels.
    pub(crate) fn list_identifiers(
        &self,
        range: Range<u32>,
    ) -> impl Iterator<Item = (u32, TokenKey)> {
        let code = self.get_all_tokens();
        range.filter_map(move |token| {
            let word = code.word(token as usize);
            let previous = code.word((token as usize).wrapping_sub(1));
            let is_ordinary =
                is_identifier(word) && !is!(previous, "." | "->" | "#") && !is_tag(previous);
            is_ordinary.then_some((token, word))
        })
    }

    pub(crate) fn list_occurrences(
        &self,
        name: TokenKey,
        range: Range<u32>,
    ) -> impl Iterator<Item = u32> {
        let matches = range.filter(move |&token| self.get_token_key(token) == name);
        matches.filter(|&token| self.list_identifiers(token..token + 1).next().is_some())
    }

    /// Returns the tokens of `range` that a macro replaces by the argument for `parameter`.
    pub(crate) fn list_parameter_occurrences(
        &self,
        parameter: TokenKey,
        range: Range<u32>,
    ) -> impl Iterator<Item = u32> {
        range.filter(move |&token| {
            self.get_token_key(token) == parameter && !is!(self.get_token_key(token - 1), "#")
        })
    }

    /// Returns the tokens of `range` that name a member.
    pub(crate) fn list_member_accesses(&self, range: Range<u32>) -> impl Iterator<Item = u32> {
        let code = self.get_all_tokens();
        range.filter(move |&token| {
            let at = token as usize;
            is!(code.word(at.wrapping_sub(1)), "." | "->")
                && is_identifier(code.word(at))
                && !is!(code.word(at + 1), "##")
        })
    }

    /// Returns the tokens outside `#define`s.
    pub(crate) fn get_code_range(&self) -> Range<u32> {
        self.tokens.code.clone()
    }

    /// Returns the semicolon after the top-level token `token`.
    pub(crate) fn find_statement_end(&self, token: u32) -> u32 {
        let code = self.get_all_tokens();
        code.part(token as usize, self.tokens.code.end as usize).find(|word| is!(word, ";")) as u32
    }

    /// Returns whether `line`, which has no code, is inside a function, a type or an initializer.
    pub(crate) fn is_line_in_brackets(&self, line: u32) -> bool {
        let code = &self.tokens.all[..self.tokens.code.end as usize];
        let line_ends = self.line_ends.get_or_init(|| super::line_ends(&self.text));
        let Some(&offset) = line_ends.get(line as usize - 1) else { return false };
        let next = code.partition_point(|token| token.at < offset);
        next < code.len() && next > 0 && self.find_parent(next).is_some()
    }

    pub(crate) fn is_call(&self, token: u32) -> bool {
        is!(self.get_all_tokens().word(token as usize + 1), "(")
    }

    /// Returns whether `token` is an operand of `##`.
    pub(crate) fn is_pasted(&self, token: u32) -> bool {
        let code = self.get_all_tokens();
        let at = token as usize;
        is!(code.word(at + 1), "##")
            || is!(code.word(at.wrapping_sub(1)), "##") && !is!(code.word(at.wrapping_sub(2)), ",")
    }

    /// Returns whether `token` is the left operand of an assignment whose value is discarded.
    pub(crate) fn is_assignment_target(&self, token: u32) -> bool {
        let code = self.get_all_tokens();
        let at = token as usize;
        let is_in_block = || {
            let Some(brace) = self.find_parent(at) else { return false };
            // The last statement of a statement expression gives its value.
            is!(code.word(brace), "{") && !is!(code.word(brace.wrapping_sub(1)), "(")
        };
        let follows_test = || {
            let open = self.find_parent(at - 1).unwrap_or(0);
            is!(code.word(open.wrapping_sub(1)), "if" | "while" | "for")
        };
        let previous = code.word(at.wrapping_sub(1));
        is!(code.word(at + 1), "=")
            && (is!(previous, ";" | "{" | "}" | "else") || is!(previous, ")") && follows_test())
            && is_in_block()
    }
}
