//! Splits a logical line into tokens. Like `conf`, it ignores unsupported characters.

use crate::base::{Relation, find_closing_bracket, is_word_byte};
use crate::kconfig::grammar::Grammar;
use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum KconfigToken<'a> {
    Word(&'a str),
    /// A word that contains `$(…)`.
    MacroWord(&'a str),
    Quoted {
        text: Cow<'a, str>,
        has_macro: bool,
    },
    And,
    Or,
    Not,
    Open,
    Close,
    Relation(Relation),
    /// An assignment operator, or a `$(` without `)`.
    Invalid,
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct LineLexer<'a> {
    pub(crate) rest: &'a str,
    pub(crate) grammar: &'a Grammar,
}

impl<'a> LineLexer<'a> {
    /// Reads the token at the start of a line, which never contains `/` or `.`.
    pub(crate) fn read_first_token(&mut self) -> KconfigToken<'a> {
        if self.grammar.skips_to_first_word && !self.rest.trim_ascii_start().starts_with('#') {
            let has_macros = !self.grammar.lacks_macros;
            self.rest = self.rest.trim_start_matches(|character: char| match character {
                '$' | '=' => !has_macros,
                _ => !character.is_ascii_alphanumeric() && !matches!(character, '_' | '-'),
            });
        }
        match self.scan_token(false) {
            KconfigToken::Word(word) if !self.grammar.keeps_dashes => {
                match word.trim_matches('-') {
                    "" => {
                        self.rest = self.rest.trim_start_matches(['-', ' ', '\t']);
                        self.scan_token(false)
                    }
                    "help"
                        if !self.grammar.is_conf
                            || !word.ends_with('-')
                            || word.ends_with("help---") =>
                    {
                        KconfigToken::Word("help")
                    }
                    _ => KconfigToken::Word(word),
                }
            }
            token => token,
        }
    }

    pub(crate) fn read_token(&mut self) -> KconfigToken<'a> {
        loop {
            let token = self.scan_token(!self.grammar.lacks_path_words);
            if self.grammar.keeps_dashes || token != KconfigToken::Word("---") {
                return token;
            }
        }
    }

    fn scan_token(&mut self, allows_paths: bool) -> KconfigToken<'a> {
        let has_order = !self.grammar.lacks_order_comparisons;
        let has_macros = !self.grammar.lacks_macros;
        let mut offset = 0;
        let (token, length) = loop {
            break match self.rest.as_bytes()[offset..] {
                [b' ' | b'\t', ..] => {
                    offset += 1;
                    continue;
                }
                [] | [b'#', ..] => (KconfigToken::End, 0),
                [first, ..] if self.is_in_word(first, allows_paths) => {
                    self.read_word(&self.rest[offset..], allows_paths)
                }
                [b'"' | b'\'', ..] => self.read_string(&self.rest[offset..]),
                [b'&', b'&', ..] => (KconfigToken::And, 2),
                [b'|', b'|', ..] => (KconfigToken::Or, 2),
                [b'!', b'=', ..] => (KconfigToken::Relation(Relation::Unequal), 2),
                [b'<', b'=', ..] if has_order => (KconfigToken::Relation(Relation::AtMost), 2),
                [b'>', b'=', ..] if has_order => (KconfigToken::Relation(Relation::AtLeast), 2),
                [b':' | b'+', b'=', ..] if has_macros => (KconfigToken::Invalid, 2),
                [b'<', ..] if has_order => (KconfigToken::Relation(Relation::Less), 1),
                [b'>', ..] if has_order => (KconfigToken::Relation(Relation::Greater), 1),
                [b'=', ..] => (KconfigToken::Relation(Relation::Equal), 1),
                [b'!', ..] => (KconfigToken::Not, 1),
                [b'(', ..] => (KconfigToken::Open, 1),
                [b')', ..] => (KconfigToken::Close, 1),
                _ => {
                    offset += 1;
                    continue;
                }
            };
        };
        self.rest = &self.rest[offset + length..];
        token
    }

    fn is_in_word(&self, byte: u8, allows_paths: bool) -> bool {
        match byte {
            b'-' => true,
            b'/' | b'.' => allows_paths,
            b'$' => !self.grammar.lacks_macros,
            _ => is_word_byte(byte),
        }
    }

    /// Returns the word at the start of `input`, and its length.
    fn read_word(&self, input: &'a str, allows_paths: bool) -> (KconfigToken<'a>, usize) {
        let bytes = input.as_bytes();
        let mut length = 0;
        let mut has_macro = false;
        while length < bytes.len() && self.is_in_word(bytes[length], allows_paths) {
            if bytes[length..].starts_with(b"$(") {
                let Some(reference) = get_reference_length(&input[length..]) else {
                    return (KconfigToken::Invalid, input.len());
                };
                has_macro = true;
                length += reference;
            } else {
                length += 1;
            }
        }
        let word = &input[..length];
        (if has_macro { KconfigToken::MacroWord(word) } else { KconfigToken::Word(word) }, length)
    }

    /// Returns the string at the start of `input`, and its length. `conf` closes a string at the end
    /// of the line, with a warning.
    fn read_string(&self, input: &'a str) -> (KconfigToken<'a>, usize) {
        let quote = input.as_bytes()[0];
        let mut rest = &input[1..];
        let mut text = Cow::Borrowed("");
        let mut has_macro = false;
        let mut may_have_macro = !self.grammar.lacks_macros;
        while let Some(offset) = memchr::memchr3(quote, b'\\', b'$', rest.as_bytes()) {
            text += &rest[..offset];
            rest = &rest[offset..];
            let length = if rest.as_bytes()[0] == quote {
                return (KconfigToken::Quoted { text, has_macro }, input.len() - rest.len() + 1);
            } else if let Some(escaped) = rest.strip_prefix('\\') {
                rest = escaped;
                rest.ceil_char_boundary(1)
            } else if !may_have_macro || !rest.starts_with("$(") {
                1
            } else if let Some(length) = get_reference_length(rest) {
                has_macro = true;
                length
            } else if self.grammar.is_conf || has_macro {
                return (KconfigToken::Invalid, input.len());
            } else {
                may_have_macro = false;
                1
            };
            text += &rest[..length];
            rest = &rest[length..];
        }
        text += rest;
        (KconfigToken::Quoted { text, has_macro }, input.len())
    }
}

/// The length of the `$(…)` at the start of `input`.
pub(crate) fn get_reference_length(input: &str) -> Option<usize> {
    Some(find_closing_bracket(input.strip_prefix("$(")?, b'(', b')')? + 3)
}
