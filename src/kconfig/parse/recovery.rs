//! Estimates what a line that could not be parsed may have defined or selected.

use crate::base::{Name, is_word_byte, split_words};
use crate::kconfig::ast::UnreadLine;
use crate::kconfig::grammar::KEYWORDS;
use itertools::Itertools;

/// The keywords whose first operand is a symbol whose value they change.
const DEFINING_KEYWORDS: [&str; 6] =
    ["configdefault", "config", "menuconfig", "select", "enable", "imply"];

/// The keyword that equals the first word of `text`, or differs from it by case or by one edit.
pub(crate) fn guess_keyword(text: &str) -> Option<&'static str> {
    let word = split_words(text).next()?;
    if let Some(keyword) = KEYWORDS.into_iter().find(|keyword| *keyword == word) {
        return Some(keyword);
    }
    let word = word.to_ascii_lowercase();
    KEYWORDS.into_iter().find(|keyword| {
        keyword.len() > 3
            && keyword.len().abs_diff(word.len()) <= 1
            && strsim::osa_distance(&word, keyword) <= 1
    })
}

/// `keyword` is the result of [`guess_keyword`] for `text`.
pub(crate) fn describe_unread_line(text: &str, keyword: Option<&str>) -> UnreadLine {
    let line_words: Vec<&str> = split_words(text).collect();
    let is_defining = keyword.is_some_and(|keyword| DEFINING_KEYWORDS.contains(&keyword));
    let mut names = Vec::new();
    if is_defining || keyword.is_none() {
        // A stray character may have split a name, and a lost space may have joined it to its keyword.
        let joined =
            line_words.iter().tuple_windows().map(|(left, right)| format!("{left}{right}"));
        let first = line_words.first().copied().unwrap_or_default();
        let operands = DEFINING_KEYWORDS.iter().filter_map(|keyword| first.strip_prefix(keyword));
        names.extend(line_words.iter().copied().chain(operands).map(Name::from));
        names.extend(joined.map(|name| Name::from(&name)));
    }
    let may_be_source = match keyword {
        Some(keyword) => keyword.ends_with("source"),
        None => text.contains("source") || text.contains("Kconfig") || text.contains("Config."),
    };
    let has_unknown_operand = is_defining && (line_words.len() < 2 || text.contains("$("));
    let start = text.trim_start();
    let length = start.bytes().take_while(|&byte| is_word_byte(byte) || byte == b'-').count();
    UnreadLine {
        names,
        variable: Name::from(&start[..length]),
        // NUL bytes indicate UTF-16, in which no word is recognized.
        may_affect_any_symbol: may_be_source || has_unknown_operand || text.contains('\0'),
    }
}
