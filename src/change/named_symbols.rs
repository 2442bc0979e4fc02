//! Finds the symbols that the lines of a change name.

use super::tree_diff::TreeDiff;
use crate::base::{Name, Set, split_words};
use crate::project::Project;

/// Returns the symbols of either of `projects` that an added or removed line of `tree_diff` names,
/// with or without the prefix.
pub(crate) fn find_named_symbols(projects: [&Project; 2], tree_diff: &TreeDiff) -> Set<Name> {
    let dialect = &projects[1].tree.dialect;
    let mut words: Set<Name> = Set::default();
    for line in &tree_diff.lines {
        let normalized = dialect.normalize_macros(line.text.as_bytes());
        for word in split_words(&String::from_utf8_lossy(&normalized)) {
            match word.strip_prefix(dialect.prefix) {
                Some(name) => words.extend(dialect.list_phase_names(name.into())),
                // The name of every symbol is interned already.
                None => words.extend(Name::from_existing(word)),
            }
        }
    }
    let mut symbols = Set::default();
    for project in projects {
        symbols
            .extend(words.iter().filter_map(|&word| project.kconfig.find_symbol_for_macro(word)));
    }
    symbols
}
