//! Recognizes the symbols of shared library code by how the tree selects them.

use super::CheckContext;
use crate::base::{Name, Set, path};

/// The number of options with a prompt, outside `arch/`, that select a library symbol.
pub(crate) const MIN_SELECTOR_COUNT: usize = 3;

impl CheckContext<'_> {
    /// Returns the number of options with a prompt that select `symbol` outside `arch/`, if it is a
    /// library symbol: they are in several directories, and outnumber the selectors in `arch/`.
    pub(crate) fn count_library_selectors(&self, symbol: Name) -> Option<usize> {
        let mut directories = Set::default();
        let mut selector_count = 0;
        let mut architecture_count = 0;
        for &(selector, file) in &self.find_symbol_usage(symbol)?.selectors {
            if path::get_architecture_name(&file).is_some() {
                architecture_count += 1;
            } else if self.find_symbol_usage(selector).is_some_and(|usage| usage.has_prompt) {
                selector_count += 1;
                directories.insert(path::parent_directory(file.as_str()));
            }
        }
        let is_library = directories.len() > 1
            && selector_count > architecture_count
            && selector_count >= MIN_SELECTOR_COUNT;
        is_library.then_some(selector_count)
    }
}
