//! The top-level items of a file.

use super::lexer::{Token, TokenKey};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ItemKind {
    /// A prototype, or data that is `extern`.
    Declaration,
    /// A function or data that other objects can link to.
    Global,
    Static,
    Macro,
    /// An object-like macro whose text has no identifier.
    Constant,
    Enumerator,
    Typedef,
    /// The definition of a structure, a union or an enumeration.
    Tag,
    /// A member inside an `#if`. Other members are no items.
    Member,
    Export,
    /// It may be declared, defined or exported here: by a macro, in assembly, or as a weak symbol.
    Unknown,
    /// A macro call at file scope, such as `module_init(…)`.
    Invocation,
}

impl ItemKind {
    pub(crate) fn is_macro(self) -> bool {
        matches!(self, ItemKind::Macro | ItemKind::Constant)
    }

    pub(crate) fn is_function_or_variable(self) -> bool {
        matches!(self, ItemKind::Declaration | ItemKind::Global | ItemKind::Static)
    }
}

/// Ranges and indexes are those of tokens.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// Qualified by its [`super::Namespace`].
    pub(crate) name: TokenKey,
    pub(crate) name_token: u32,
    pub(crate) kind: ItemKind,
    /// The token whose branch gives the item's presence condition. A function may have a header or
    /// a body in each branch.
    pub(crate) condition_token: u32,
    /// The specifiers of a declaration, or the macro of an export.
    pub(crate) heading: Range<u32>,
    pub(crate) parameters: Option<Range<u32>>,
    pub(crate) body: Range<u32>,
    /// The arguments of the macro call that generates the item.
    pub(crate) arguments: Range<u32>,
    /// Whether it may go unused without a warning.
    pub(crate) is_optional: bool,
    pub(crate) is_weak: bool,
}

impl Item {
    pub(super) fn new(all: &[Token], name_token: usize, kind: ItemKind) -> Item {
        let index = name_token as u32;
        Item {
            name: all[name_token].word,
            name_token: index,
            kind,
            condition_token: index,
            heading: index..index,
            parameters: None,
            body: index..index,
            arguments: index..index,
            is_optional: false,
            is_weak: false,
        }
    }

    /// Returns whether it is a variable without an initializer, which C may define again.
    pub(crate) fn is_tentative_definition(&self) -> bool {
        matches!(self.kind, ItemKind::Static | ItemKind::Global) && self.body.is_empty()
    }

    /// Returns whether a macro call at file scope generates it.
    pub(crate) fn is_generated(&self) -> bool {
        self.kind == ItemKind::Invocation || !self.arguments.is_empty()
    }
}
