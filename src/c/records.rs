//! Parses the members of structures and unions.

use super::ParsedFile;
use super::declarations::find_declarator;
use super::keywords::{is_basic_type, is_tag, is_typeof};
use super::lexer::{TokenKey, TokenSlice, is, is_identifier, is_reserved};
use std::ops::Range;

pub(crate) struct Member {
    pub(crate) name: TokenKey,
    pub(crate) token_index: u32,
    /// Empty if a macro declares the member.
    pub(crate) specifiers: Range<u32>,
}

#[derive(Default)]
pub(crate) struct MemberList {
    /// Includes the members of anonymous structures and unions.
    pub(crate) members: Vec<Member>,
    /// Whether a macro may declare other members.
    pub(crate) is_incomplete: bool,
}

/// Returns the tag and the opening brace, if the keyword at `keyword` starts a type definition.
pub(super) fn find_type_body(code: TokenSlice, keyword: usize) -> Option<(Option<usize>, usize)> {
    let mut tag = None;
    for at in code.part(keyword + 1, code.end).steps().take(6) {
        let word = code.word(at);
        let is_attribute_call = is_reserved(word) && is!(code.word(at + 1), "(");
        let is_attribute_operand = is!(word, "(") && is_reserved(code.word(at - 1));
        if is!(word, "{") {
            return Some((tag, at));
        } else if is_attribute_call || is_attribute_operand {
        } else if is_identifier(word) && tag.is_none_or(|tag| is_reserved(code.word(tag))) {
            tag = Some(at);
        } else {
            break;
        }
    }
    None
}

/// Returns the members that `code`, the inside of a structure's braces, declares.
pub(super) fn list_members(code: TokenSlice) -> MemberList {
    let mut list = MemberList::default();
    list.add_declarations(code);
    list
}

impl MemberList {
    fn add_declarations(&mut self, code: TokenSlice) {
        let mut start = code.start;
        while start < code.end {
            let end = code.part(start, code.end).find(|word| is!(word, ";"));
            self.add_declaration(code.part(start, end));
            start = end + 1;
        }
    }

    fn add_member(&mut self, code: TokenSlice, token: usize, specifiers: Range<u32>) {
        self.members.push(Member { name: code.word(token), token_index: token as u32, specifiers });
    }

    fn add_declaration(&mut self, code: TokenSlice) {
        let first = code.word(code.start);
        let is_macro_call = is_identifier(first)
            && is!(code.word(code.start + 1), "(")
            && !is!(code.word(code.start + 2), "*")
            && !is_basic_type(first)
            && !is_typeof(first);
        if is_macro_call || code.bare_name().is_some() {
            self.is_incomplete = true;
            for at in (code.start + 1..code.end).filter(|&at| is_identifier(code.word(at))) {
                if is!(code.word(at + 1), "," | ")" | ";" | "[" | ":") || at + 1 == code.end {
                    self.add_member(code, at, 0..0);
                }
            }
            return;
        }
        let mut specifiers = None;
        for (part, position) in code.split_at_commas().zip(0..) {
            if let Some((name, _)) = find_declarator(part, position == 0) {
                let specifiers = specifiers.get_or_insert(part.part(part.start, name).range());
                self.add_member(code, name, specifiers.clone());
            }
        }
        // An attribute after the brace of an anonymous structure looks like a member's name.
        let is_anonymous =
            specifiers.as_ref().is_none_or(|range| is_reserved(code.word(range.end as usize)));
        let keyword = code.find(is_tag);
        match find_type_body(code, keyword) {
            Some((_, brace)) if is_anonymous => {
                crate::base::ensure_stack(|| self.add_declarations(code.inside(brace)));
            }
            // With `-fms-extensions`, `struct base;` embeds the members of `base`.
            None if specifiers.is_none() && keyword < code.end => self.is_incomplete = true,
            _ => {}
        }
    }
}

impl ParsedFile {
    /// Returns the members of the structure or union whose opening brace is the token `brace`.
    pub(crate) fn list_members(&self, brace: u32) -> MemberList {
        list_members(self.get_all_tokens().inside(brace as usize))
    }
}
