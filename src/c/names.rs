//! Lists the names that a file defines, for comparing two versions of it.

use super::item::ItemKind;
use super::lexer::TokenKey;
use super::{ParsedFile, item_tree};
use crate::base::{Location, Name, Set};
use crate::cpp::lexer::{CommentLexer, read_word_at, skip_spaces, starts_line};

/// A definition or a declaration.
#[derive(Clone)]
pub(crate) struct NamedItem {
    pub(crate) identifier: Name,
    pub(crate) kind: ItemKind,
    pub(crate) location: Location,
}

/// Returns the line and the name of each `#define` in `text`.
pub(crate) fn find_macro_names(text: &[u8]) -> impl Iterator<Item = (u32, &str)> {
    let mut lexer = CommentLexer::new(text);
    memchr::memchr_iter(b'#', text).filter_map(move |hash| {
        let keyword = skip_spaces(text, hash + 1);
        if read_word_at(text, keyword) != b"define"
            || !starts_line(text, hash)
            || !lexer.is_code(hash)
        {
            return None;
        }
        let name = read_word_at(text, skip_spaces(text, keyword + "define".len()));
        Some((lexer.get_line_number(hash), str::from_utf8(name).ok()?))
    })
}

impl ParsedFile {
    /// Returns the functions, variables and macros of the file at `path`.
    pub(crate) fn list_named_items(&self, path: Name) -> Vec<NamedItem> {
        let mut items = Vec::new();
        for item in &self.items {
            if matches!(
                item.kind,
                ItemKind::Global
                    | ItemKind::Static
                    | ItemKind::Macro
                    | ItemKind::Declaration
                    | ItemKind::Enumerator
            ) {
                items.push(NamedItem {
                    identifier: self.get_token_text(item.name_token).into(),
                    kind: item.kind,
                    location: Location { path, line: self.get_token_line(item.name_token) },
                });
            }
        }
        let listed_names = Set::from_iter(items.iter().map(|item| item.identifier.as_str()));
        for (line, name) in find_macro_names(&self.text) {
            if !name.is_empty() && !listed_names.contains(name) {
                items.push(NamedItem {
                    identifier: name.into(),
                    kind: ItemKind::Macro,
                    location: Location { path, line },
                });
            }
        }
        items
    }

    /// Returns all identifiers of a file that could not be parsed, and none of any other file.
    pub(crate) fn list_unknown_names(&self) -> Set<TokenKey> {
        if self.tokens.is_balanced {
            return Set::default();
        }
        item_tree::list_unknown_entries(&self.text).into_iter().map(|entry| entry.name).collect()
    }
}
