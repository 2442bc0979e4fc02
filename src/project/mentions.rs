//! Textual searches for uses that no parser sees. Each match only suppresses a finding.

use super::Project;
use crate::base::{FileId, Name, Set, deduplicate, is_word_byte, path, split_words};
use crate::tree::TemplateLanguage;
use aho_corasick::AhoCorasick;
use rayon::prelude::*;

impl Project {
    /// Calls `inspect` with the path, the text and the match offset for each occurrence of one of
    /// `patterns` in `files`. Returns the patterns for which it returned true.
    pub(super) fn search_patterns(
        &self,
        files: &[Name],
        patterns: &[Name],
        inspect: impl Fn(&str, &[u8], std::ops::Range<usize>) -> bool + Sync,
    ) -> Set<Name> {
        if patterns.is_empty() {
            return Set::default();
        }
        let Ok(searcher) = AhoCorasick::new(patterns.iter().map(Name::as_str)) else {
            return patterns.iter().copied().collect();
        };
        let search_file = |text: &mut Vec<u8>, file: &Name| {
            let mut found = Set::default();
            if self.tree.read_into(file, text).is_err() {
                return found;
            }
            // The overlapping search is several times slower, and most files have no match.
            if searcher.is_match(&text[..]) {
                for occurrence in searcher.find_overlapping_iter(&text[..]) {
                    let pattern = patterns[occurrence.pattern()];
                    if !found.contains(&pattern) && inspect(file, text, occurrence.range()) {
                        found.insert(pattern);
                    }
                }
            }
            found
        };
        files.par_iter().map_init(Vec::new, search_file).flatten_iter().collect()
    }

    /// Returns those of `names` that one of `files` may define as a macro: with `#define` or
    /// `#undef`, even in a comment, as a macro's parameter, or with the flag `-D`.
    pub(crate) fn find_defined_macros(&self, files: &[Name], names: &[Name]) -> Set<Name> {
        self.search_patterns(files, names, |_, text, range| {
            if text.get(range.end).is_some_and(|&byte| is_word_byte(byte)) {
                return false;
            }
            let before = String::from_utf8_lossy(get_line_prefix(text, range.start));
            if before.trim_end().ends_with("-D") {
                return true;
            }
            let words = Vec::from_iter(split_words(&before));
            let is_parameter = words.first() == Some(&"define")
                && before.matches('(').count() == 1
                && !before.contains(')')
                && words.get(1).is_some_and(|name| before.contains(&format!("{name}(")));
            !before.bytes().next_back().is_some_and(is_word_byte)
                && (matches!(words.last(), Some(&("define" | "undef"))) || is_parameter)
        })
    }

    /// Returns those of `names` that a source, a Makefile or a script of the tree may define as a macro.
    pub(crate) fn find_macros_defined_anywhere(&self, names: &[Name]) -> Set<Name> {
        if names.is_empty() {
            return Set::default();
        }
        let dialect = &self.tree.dialect;
        let mut sources = Vec::new();
        let mut files = self.list_makefiles();
        for (file, path) in self.tree.files().iter_enumerated() {
            if path::is_c_source(path) && !dialect.is_foreign(path) {
                sources.push(file);
            } else if dialect.is_build_input(path) && !dialect.is_foreign(path) {
                files.push(*path);
            }
        }
        files.extend(self.search_words(&sources, names).iter().map(|&(file, _)| self.path(file)));
        self.find_defined_macros(&deduplicate(files), names)
    }

    /// Returns those of `names` that occur in one of `files`, as whole words and outside comments.
    pub(crate) fn find_mentioned_names(&self, files: &[Name], names: &[Name]) -> Set<Name> {
        self.search_patterns(files, names, |file, text, range| {
            let is_name_byte = |byte: &u8| is_word_byte(*byte) || *byte == b'-';
            let before = get_line_prefix(text, range.start);
            let is_whole_word = !before.last().is_some_and(is_name_byte)
                && !text.get(range.end).is_some_and(is_name_byte);
            // C code can use a file name only in a string.
            let is_code = if path::is_c_source(file) {
                text.get(range.end) == Some(&b'"')
            } else {
                !before.contains(&b'#')
            };
            is_whole_word && is_code
        })
    }

    /// Returns the text of the Makefile at `path`, or an empty string if it is unreadable.
    pub(crate) fn read_makefile(&self, path: &str) -> String {
        self.tree.read_text_as(TemplateLanguage::Make, path).unwrap_or_default()
    }

    /// Returns the files in the directory of `file`, without those of its subdirectories.
    pub(crate) fn list_sibling_files(&self, file: FileId) -> Vec<FileId> {
        let directory = path::parent_directory(self.path(file).as_str());
        let files = self.tree.files_below(directory);
        files.filter(|&other| path::parent_directory(&self.path(other)) == directory).collect()
    }
}

/// Returns the text from the start of the line that contains `offset` up to `offset`.
pub(super) fn get_line_prefix(text: &[u8], offset: usize) -> &[u8] {
    let start = memchr::memrchr(b'\n', &text[..offset]).map_or(0, |newline| newline + 1);
    &text[start..offset]
}
