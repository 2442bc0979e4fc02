//! The types and helper functions that all modules share. None depends on a file format.

mod architecture_set;
pub(crate) mod atomic_write;
mod condition;
mod condition_serde;
mod diagnostic;
mod formatting;
mod ids;
mod location;
pub mod path;
mod stack;
mod terminal;
mod text;

pub(crate) use architecture_set::ArchitectureSet;
pub(crate) use atomic_write::write_atomically;
pub use condition::{Atom, Condition};
pub(crate) use condition::{ConditionNode, FoldedNode, FreeVariable, Relation, ValueInC};
pub use condition_serde::WithSharedConditions;
pub(crate) use diagnostic::InputDiagnostic;
pub use diagnostic::{DiagnosticKind, Tool};
pub(crate) use formatting::{
    format_count, format_list, format_percentage, get_variant_name, truncate_line,
};
pub use ids::FileId;
pub(crate) use ids::{ArchitectureId, ChoiceId, NodeId, ParallelIndices, SymbolId};
pub use location::Location;
pub use stack::STACK_BYTES;
pub(crate) use stack::{MAX_NESTING, ensure_stack};
pub(crate) use terminal::{print_to_stderr, sanitize_text};
pub(crate) use text::{
    BARE_RETURNS_MESSAGE, decode_source, find_closing_bracket, has_bare_returns, is_word_byte,
    split_arguments, split_words, strip_bom, strip_module_suffix,
};

pub(crate) use oxc_index::{IndexVec, index_vec};

/// An interned string, which is one machine word to copy, compare and hash. It is ordered by its
/// text.
pub type Name = ustr::Ustr;
pub(crate) type Map<K, V> = rustc_hash::FxHashMap<K, V>;
pub(crate) type Set<K> = rustc_hash::FxHashSet<K>;

/// Returns the first occurrence of each of `items`, in order.
pub(crate) fn deduplicate<T: Copy + Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let mut seen = Set::default();
    items.into_iter().filter(|item| seen.insert(*item)).collect()
}
