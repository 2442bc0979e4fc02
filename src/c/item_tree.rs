//! The identifiers that a file declares, or provides to other files.

use super::item::{Item, ItemKind};
use super::lexer::{Depth, TokenKey, Tokens, compute_token_key, is_identifier};
use super::{declarations, line_at, line_ends, module_tags};
use crate::base::{decode_source, deduplicate, split_words, strip_bom};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexEntry {
    #[serde(with = "postcard::fixint::le")]
    pub(crate) name: TokenKey,
    /// The line whose branch gives the presence condition, or 0 for the whole file.
    pub(crate) line: u32,
    pub(crate) kind: ItemKind,
}

/// Returns the entries of the file at `path`. Unless `has_all_constants` is set, they omit most
/// unconditional constants.
pub(crate) fn build_item_tree(
    path: &str,
    bytes: &[u8],
    has_all_constants: bool,
) -> Vec<IndexEntry> {
    let text = strip_bom(bytes);
    let tokens =
        (!path.ends_with(".S")).then(|| Tokens::of(text, Depth::TopLevel, has_all_constants));
    let Some(tokens) = tokens.filter(|tokens| tokens.is_balanced) else {
        return list_unknown_entries(text);
    };
    let is_header = path.ends_with(".h");
    let mut items = declarations::parse_items(&tokens, text);
    items.extend(module_tags::list_module_items(&tokens, text, &items));
    items.retain(|item| match item.kind {
        ItemKind::Invocation => false,
        ItemKind::Global | ItemKind::Export | ItemKind::Unknown | ItemKind::Declaration => true,
        _ => is_header,
    });
    let ends = if items.is_empty() { Vec::new() } else { line_ends(text) };
    let create_entry = |item: &Item| IndexEntry {
        name: item.name,
        line: line_at(&ends, tokens.all[item.condition_token as usize].at),
        kind: item.kind,
    };
    items.iter().map(create_entry).collect()
}

/// Returns an entry for each identifier in `text`, since a file that cannot be parsed may define
/// any of them.
pub(super) fn list_unknown_entries(text: &[u8]) -> Vec<IndexEntry> {
    let text = decode_source(text);
    let names = split_words(&text)
        .filter(|text| !text.starts_with(|c: char| c.is_ascii_digit()))
        .map(compute_token_key);
    let entry = |name| IndexEntry { name, line: 0, kind: ItemKind::Unknown };
    deduplicate(names.filter(|&name| is_identifier(name))).into_iter().map(entry).collect()
}
