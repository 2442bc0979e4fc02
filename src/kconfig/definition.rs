//! The index of all symbols that a tree defines, on any architecture.

use super::ast::{Entry, EntryKind, Type};
use crate::base::{Location, Map, Name};
use serde::{Deserialize, Serialize};

/// The first definition of a symbol in the tree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SymbolDefinition {
    pub(crate) location: Location,
    /// Whether any definition of the symbol has the type int, hex or string.
    pub(crate) is_scalar: bool,
    /// Whether any definition of the symbol has the type tristate.
    pub(crate) is_tristate: bool,
}

/// Merges the `config` entries among `entries` by symbol name.
pub(super) fn index_definitions<'a>(
    entries: impl Iterator<Item = &'a Entry>,
) -> Map<Name, SymbolDefinition> {
    let mut definitions: Map<Name, SymbolDefinition> = Map::default();
    for entry in entries.filter(|entry| entry.kind == EntryKind::Config) {
        let is_scalar = entry.declared_type().is_some_and(Type::is_scalar);
        let definition = definitions.entry(entry.name).or_insert(SymbolDefinition {
            location: entry.location,
            is_scalar: false,
            is_tristate: false,
        });
        definition.location = definition.location.min(entry.location);
        definition.is_scalar |= is_scalar;
        definition.is_tristate |= entry.declared_type() == Some(Type::Tristate);
    }
    definitions
}
