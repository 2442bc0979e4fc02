//! Finds the symbols that no file outside Kconfig reads. The cheapest searches come first, and the
//! text of the whole tree is searched only for the symbols that remain.

use super::Project;
use super::mentions::get_line_prefix;
use crate::base::{Name, Set, is_word_byte, path};
use crate::cpp::DirectiveKind;
use crate::cpp::lexer::CommentLexer;
use bstr::ByteSlice;
use rayon::prelude::*;
use std::ops::Range;

const DOCUMENT_SUFFIXES: [&str; 5] = [".rst", ".txt", ".md", ".html", ".yaml"];

impl Project {
    /// Removes from `symbols` those whose macros occur in C or assembly code.
    pub(crate) fn remove_symbols_of_code(&self, symbols: &mut Vec<Name>) {
        if symbols.is_empty() {
            return;
        }
        let macros: Set<Name> = symbols.iter().flat_map(|&name| self.list_macros(name)).collect();
        let find_in_scan = |scan: &std::sync::Arc<crate::cpp::Scan>| {
            let mut names = Vec::from_iter(scan.references.iter().map(|reference| reference.name));
            for directive in &scan.directives {
                if let DirectiveKind::If(Some(test)) | DirectiveKind::Elif(Some(test)) =
                    &directive.kind
                {
                    test.visit_names(&mut |name| names.push(name));
                }
            }
            names.retain(|name| macros.contains(name));
            names
        };
        let used_macros: Set<Name> = self.scans.par_iter().flat_map_iter(find_in_scan).collect();
        symbols.retain(|&symbol| !self.list_macros(symbol).any(|name| used_macros.contains(&name)));
    }

    /// Removes from `symbols` those that one of `files` may read: by the full name, by a name that
    /// is pasted together, or as the argument of a macro that adds the prefix.
    pub(crate) fn remove_symbols_of_files(&self, files: &[Name], symbols: &mut Vec<Name>) {
        let patterns: Set<Name> =
            symbols.iter().flat_map(|&symbol| self.list_patterns(symbol)).collect();
        let prefix = self.tree.dialect.prefix;
        let is_reader = |file: &str, text: &[u8], range: Range<usize>| {
            let is_word_start = range.start == 0 || !is_word_byte(text[range.start - 1]);
            if self.is_read_by_generator(text, range.clone()) {
                true
            } else if !is_word_start
                || self.tree.dialect.is_kconfig(file) && !path::is_c_source(file)
            {
                false
            } else if !text[range.clone()].starts_with(prefix.as_bytes()) {
                if path::is_c_source(file) {
                    is_macro_argument(text, range)
                } else {
                    is_table_entry(file, text, range)
                }
            } else if text[range.end - 1] == b'_' {
                is_pasted(&text[range.end..])
            } else {
                is_read_by_name(file, text, range)
            }
        };
        let found = self.search_patterns(files, &Vec::from_iter(patterns), is_reader);
        symbols
            .retain(|&symbol| !self.list_patterns(symbol).iter().any(|name| found.contains(name)));
    }

    /// Returns whether the bare name at `range` of `text` is tested in a comment from which the build
    /// may generate code, like BusyBox's `//applet:IF_NAME(…)`.
    fn is_read_by_generator(&self, text: &[u8], range: Range<usize>) -> bool {
        let dialect = &self.tree.dialect;
        if dialect.generated.is_empty() {
            return false;
        }
        let start = range.start - get_line_prefix(text, range.start).len();
        let line = text[start..].lines().next().unwrap_or_default();
        let test = [b"(", dialect.prefix.as_bytes(), &text[range], b")"].concat();
        line.starts_with(b"//") && dialect.normalize_macros(line).contains_str(test)
    }

    /// Returns the macros that stand for `symbol`, in any phase of the build.
    fn list_macros(&self, symbol: Name) -> impl Iterator<Item = Name> {
        let dialect = &self.tree.dialect;
        dialect.list_phase_names(symbol).flat_map(|name| {
            ["", "_MODULE"].map(|suffix| Name::from(&format!("{}{name}{suffix}", dialect.prefix)))
        })
    }

    /// Returns the texts that can read `symbol`: its macros, its bare names, and each start of its
    /// macro that ends in `_`.
    fn list_patterns(&self, symbol: Name) -> Vec<Name> {
        let dialect = &self.tree.dialect;
        let mut patterns = Vec::from_iter(self.list_macros(symbol));
        patterns.extend(dialect.list_phase_names(symbol));
        for (offset, _) in symbol.match_indices('_') {
            patterns.push(Name::from(&format!("{}{}", dialect.prefix, &symbol[..=offset])));
        }
        // `CONFIG_$(PHASE_)NAME`
        for variable in &dialect.phase_variables {
            for name in dialect.list_phase_names(symbol) {
                patterns.push(Name::from(&format!("{}$({variable}){name}", dialect.prefix)));
            }
        }
        patterns
    }
}

/// Returns whether `rest`, which follows the start of a name, appends a computed text to it.
fn is_pasted(rest: &[u8]) -> bool {
    rest.starts_with(b"$") || rest.trim_ascii_start().starts_with(b"##")
}

/// Returns whether the word at `range` of the C code `text` is a whole argument of a call.
fn is_macro_argument(text: &[u8], range: Range<usize>) -> bool {
    matches!(text[..range.start].trim_ascii_end().last(), Some(b'(' | b','))
        && matches!(text[range.end..].trim_ascii_start().first(), Some(b')' | b','))
        && CommentLexer::new(text).is_code(range.start)
}

/// Returns whether the word at `range` of `text` is a column of a data file, from which a generator
/// may derive a test of the symbol.
fn is_table_entry(file: &str, text: &[u8], range: Range<usize>) -> bool {
    let is_data_file = file.contains('/') && !path::file_name(file).contains('.');
    is_data_file && text[..range.start].ends_with(b"\t") && text[range.end..].starts_with(b"\t")
}

/// Returns whether the macro at `range` of `text` is read, as opposed to set or described. The scans
/// have the references of C code, so only a `#pragma` or a string could match there.
fn is_read_by_name(file: &str, text: &[u8], range: Range<usize>) -> bool {
    let before = get_line_prefix(text, range.start).trim_ascii_start();
    let after = &text[range.end..];
    let is_setting = before.is_empty() && after.starts_with(b"=");
    let is_comment = before.starts_with(b"# ") && !before.contains_str("if");
    let is_document = DOCUMENT_SUFFIXES.iter().any(|suffix| file.ends_with(suffix))
        && path::file_name(file) != "CMakeLists.txt";
    let is_whole_word = !after.first().is_some_and(|&byte| is_word_byte(byte));
    let is_string = before.ends_with(b"\"");
    is_whole_word
        && !(is_setting || is_comment || is_document)
        && (is_string || !path::is_c_source(file))
}
