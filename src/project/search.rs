//! Plain text search for whole words, independent of any parser.

use super::Project;
use crate::base::{FileId, Map, Name, deduplicate, is_word_byte, split_words};
use aho_corasick::packed;
use itertools::Either;
use rayon::prelude::*;

/// The SIMD searcher accepts only a few dozen patterns.
const NAMES_PER_PASS: usize = 48;

/// With more passes, a hash lookup of each word of the text is faster.
const MAX_PASSES: usize = 6;

impl Project {
    pub(crate) fn contains_word(&self, file: FileId, word: &str) -> bool {
        let text = self.tree.read(&self.path(file)).unwrap_or_default();
        memchr::memmem::find_iter(&text, word)
            .any(|start| find_enclosing_word(&text, start) == word.as_bytes())
    }

    /// Returns the numbers of the lines of `file` that contain `word` as a whole word.
    pub(crate) fn find_lines_with_word(&self, file: FileId, word: &str) -> Vec<u32> {
        let text = self.tree.read_text(&self.path(file)).unwrap_or_default();
        let has_word =
            |line: &str| line.contains(word) && split_words(line).any(|found| found == word);
        text.lines().zip(1..).filter(|(line, _)| has_word(line)).map(|(_, number)| number).collect()
    }

    /// Returns each pair of one of `files` and one of `names` that occurs in it as a whole word.
    pub(crate) fn search_words(&self, files: &[FileId], names: &[Name]) -> Vec<(FileId, Name)> {
        if names.is_empty() {
            return Vec::new();
        }
        let names_by_bytes =
            Map::from_iter(names.iter().map(|name| (name.as_str().as_bytes(), *name)));
        let build_searcher = |names: &[Name]| packed::Searcher::new(names.iter().map(Name::as_str));
        let searchers: Option<Vec<_>> = if names.len() <= MAX_PASSES * NAMES_PER_PASS {
            names.chunks(NAMES_PER_PASS).map(build_searcher).collect()
        } else {
            None
        };
        let search_file = |text: &mut Vec<u8>, &file: &FileId| {
            // `scan_files` reports read errors.
            let _ = self.tree.read_into(&self.path(file), text);
            let text = &text[..];
            let words = match &searchers {
                Some(searchers) => {
                    let matches = searchers.iter().flat_map(|searcher| searcher.find_iter(text));
                    Either::Left(matches.map(|found| find_enclosing_word(text, found.start())))
                }
                None => Either::Right(split_byte_words(text)),
            };
            deduplicate(words.filter_map(|word| Some((file, *names_by_bytes.get(word)?))))
        };
        files.par_iter().map_init(Vec::new, search_file).flatten_iter().collect()
    }
}

/// Returns the whole word of `text` that contains `offset`.
fn find_enclosing_word(text: &[u8], offset: usize) -> &[u8] {
    let before = text[..offset].iter().rev().take_while(|&&byte| is_word_byte(byte)).count();
    let after = text[offset..].iter().take_while(|&&byte| is_word_byte(byte)).count();
    &text[offset - before..offset + after]
}

fn split_byte_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !is_word_byte(byte)).filter(|word| !word.is_empty())
}
