//! The C front end: what a file defines, declares and references, under all its `#if` branches at
//! once.
//!
//! Parses C without preprocessing it, and does no I/O. If brackets are unbalanced, every
//! identifier of the file gets `ItemKind::Unknown`.

mod body;
mod const_expr;
mod declarations;
mod item;
mod item_tree;
mod keywords;
mod lexer;
mod module_tags;
mod names;
mod occurrences;
mod pastes;
mod receiver;
mod records;
mod signature;
mod walker;

pub(crate) use body::{Body, BranchCondition, Local, LocalKind, Reference};
pub(crate) use const_expr::parse_local_name;
pub(crate) use item::{Item, ItemKind};
pub(crate) use item_tree::{IndexEntry, build_item_tree};
pub(crate) use lexer::{Namespace, TokenKey, compute_token_key};
pub(crate) use module_tags::{
    ExportRestriction, GPL_COMPATIBLE_LICENSES, PROPRIETARY_LICENSE, matches_module,
};
pub(crate) use names::{NamedItem, find_macro_names};
pub(crate) use pastes::{PasteRole, Piece, Pieces};
pub(crate) use receiver::{Receiver, TypeName};
pub(crate) use records::MemberList;
pub(crate) use signature::Signature;

use crate::base::strip_bom;
use itertools::Itertools;
use lexer::{Depth, TokenSlice, Tokens};
use std::sync::OnceLock;

/// A parsed file. Each body is walked on first access.
pub(crate) struct ParsedFile {
    text: Vec<u8>,
    tokens: Tokens,
    pub(crate) items: Vec<Item>,
    bodies: Vec<OnceLock<Box<Body>>>,
    /// For each token, the bracket that encloses it, or that it closes.
    parents: OnceLock<Vec<u32>>,
    line_ends: OnceLock<Vec<u32>>,
    /// The items' names with their positions, sorted.
    by_name: OnceLock<Vec<(TokenKey, u32)>>,
    /// The positions of the items that are calls of macros.
    calls: OnceLock<Vec<usize>>,
}

impl ParsedFile {
    /// Unless `has_all_constants` is set, the items omit most unconditional constants.
    pub(crate) fn parse(bytes: Vec<u8>, has_all_constants: bool) -> ParsedFile {
        ParsedFile::parse_to_depth(bytes, Depth::Whole, has_all_constants)
    }

    /// Like [`ParsedFile::parse`], but leaves every function body empty.
    pub(crate) fn parse_top_level(bytes: Vec<u8>) -> ParsedFile {
        ParsedFile::parse_to_depth(bytes, Depth::TopLevel, false)
    }

    fn parse_to_depth(bytes: Vec<u8>, depth: Depth, has_all_constants: bool) -> ParsedFile {
        let text =
            if strip_bom(&bytes).len() < bytes.len() { strip_bom(&bytes).into() } else { bytes };
        let tokens = Tokens::of(&text, depth, has_all_constants);
        let items =
            if tokens.is_balanced { declarations::parse_items(&tokens, &text) } else { Vec::new() };
        let bodies = items.iter().map(|_| OnceLock::new()).collect();
        let (parents, line_ends, by_name, calls) = Default::default();
        ParsedFile { text, tokens, items, bodies, parents, line_ends, by_name, calls }
    }

    pub(crate) fn body(&self, item: usize) -> &Body {
        self.bodies[item]
            .get_or_init(|| Box::new(walker::walk_item(&self.tokens.all, &self.items[item])))
    }

    /// Returns the line number of the token at index `token`.
    pub(crate) fn get_token_line(&self, token: u32) -> u32 {
        let ends = self.line_ends.get_or_init(|| line_ends(&self.text));
        line_at(ends, self.tokens.all[token as usize].at)
    }

    /// Returns the text of the identifier or number at index `token`.
    pub(crate) fn get_token_text(&self, token: u32) -> &str {
        self.tokens.all[token as usize].spelling(&self.text)
    }

    pub(crate) fn get_token_key(&self, token: u32) -> TokenKey {
        self.tokens.all[token as usize].word
    }

    /// Returns whether any token of `range` is inside an `#if` other than an include guard.
    pub(crate) fn is_conditional(&self, range: std::ops::Range<u32>) -> bool {
        self.tokens.is_conditional(range)
    }

    /// Returns whether `name` occurs in a branch that the parser omitted.
    pub(crate) fn has_omitted_name(&self, name: TokenKey) -> bool {
        self.tokens.omitted_names.contains(&name)
    }

    fn get_all_tokens(&self) -> TokenSlice<'_> {
        TokenSlice { all: &self.tokens.all, start: 0, end: self.tokens.all.len() }
    }

    /// Returns the token indexes of the macro calls that may paste `name` together from an
    /// argument.
    pub(crate) fn find_generating_macro_calls<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = u32> {
        let is_part = move |argument: TokenSlice| {
            let part = self.get_token_text(argument.start as u32);
            let is_edge =
                |at: usize| name.as_bytes().get(at).is_none_or(|byte| !byte.is_ascii_lowercase());
            let stands_out = |(at, _)| {
                (is_edge(usize::wrapping_sub(at, 1)) || is_edge(at)) && is_edge(at + part.len())
            };
            argument.bare_name().is_some()
                && part != name
                && name.match_indices(part).any(stands_out)
        };
        let makes = move |item: &&Item| {
            TokenSlice::new(&self.tokens.all, &item.arguments)
                .split_at_commas()
                .take(2)
                .any(is_part)
        };
        let calls = self.calls.get_or_init(|| {
            self.items.iter().positions(|item| !item.arguments.is_empty()).collect()
        });
        calls.iter().map(|&item| &self.items[item]).filter(makes).map(|item| item.name_token)
    }

    /// Returns a digest of the tokens of `item`, which ignores layout, and its line range.
    pub(crate) fn digest_item(&self, item: usize) -> (u128, std::ops::Range<u32>) {
        let item = &self.items[item];
        // The members of a structure are items of their own.
        let end =
            if item.kind == ItemKind::Tag { 0 } else { item.body.end }.max(item.name_token + 1);
        let text = |token: &lexer::Token| {
            if token.word == lexer::NUMBER {
                xxhash_rust::xxh3::xxh3_64(token.spelling(&self.text).as_bytes())
            } else {
                token.word
            }
        };
        let words = Vec::from_iter(
            self.tokens.all[item.heading.start.min(end) as usize..end as usize].iter().map(text),
        );
        (
            crate::cache::compute_digest(&words),
            self.get_token_line(item.name_token)..self.get_token_line(end - 1) + 1,
        )
    }

    /// Returns the index of the item that corresponds to `entry`.
    pub(crate) fn find_item(&self, entry: &IndexEntry) -> Option<usize> {
        let is_it = |item: &Item| {
            item.kind == entry.kind && self.get_token_line(item.condition_token) == entry.line
        };
        let by_name = self.by_name.get_or_init(|| {
            let mut names = Vec::from_iter(self.items.iter().map(|item| item.name).zip(0..));
            names.sort_unstable();
            names
        });
        let later = &by_name[by_name.partition_point(|(name, _)| *name < entry.name)..];
        let named = later.iter().take_while(|(name, _)| *name == entry.name);
        named.map(|&(_, item)| item as usize).find(|&item| is_it(&self.items[item]))
    }
}

fn line_ends(text: &[u8]) -> Vec<u32> {
    memchr::memchr_iter(b'\n', text).map(|at| at as u32).collect()
}

fn line_at(ends: &[u32], offset: u32) -> u32 {
    1 + ends.partition_point(|&end| end < offset) as u32
}
