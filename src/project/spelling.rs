//! Suggests the symbol that a misspelled name stands for.

use crate::base::{Name, path};
use crate::kconfig::Kconfig;
use std::cmp::Reverse;

pub(crate) struct SpellingSuggester {
    candidates: Vec<SpellingCandidate>,
}

struct SpellingCandidate {
    signature: NameSignature,
    symbol: Name,
    defining_file: Name,
}

/// A summary of a name that rejects most candidates without a string comparison.
#[derive(Clone, Copy)]
struct NameSignature {
    /// A bit set of the characters, ignoring case.
    characters: u64,
    length: usize,
    part_count: usize,
}

impl NameSignature {
    fn new(name: &str) -> NameSignature {
        let characters =
            name.bytes().fold(0, |set, byte| set | 1 << (byte.to_ascii_uppercase() % 64));
        let part_count = 1 + name.bytes().filter(|&byte| byte == b'_').count();
        NameSignature { characters, length: name.len(), part_count }
    }
}

/// Splits `name` at underscores, and sorts the parts.
fn split_sorted_parts(name: &str) -> Vec<&str> {
    let mut parts: Vec<&str> = name.split('_').collect();
    parts.sort_unstable();
    parts
}

impl SpellingSuggester {
    pub(crate) fn new(kconfig: &Kconfig) -> SpellingSuggester {
        let candidates =
            kconfig.definitions().iter().map(|(&symbol, definition)| SpellingCandidate {
                signature: NameSignature::new(&symbol),
                symbol,
                defining_file: definition.location.path,
            });
        SpellingSuggester { candidates: candidates.collect() }
    }

    /// Returns the symbol of which `name` is probably a misspelling. Prefers a symbol that is
    /// defined near `referencing_file`.
    pub(crate) fn find_likely_symbol(&self, name: &str, referencing_file: &str) -> Option<Name> {
        let signature = NameSignature::new(name);
        let parts = split_sorted_parts(name);
        let rank_candidate = |candidate: &SpellingCandidate| {
            let SpellingCandidate { signature: other, symbol, defining_file } = *candidate;
            let extra = other.characters & !signature.characters;
            let missing = signature.characters & !other.characters;
            let is_close = other.length.abs_diff(signature.length) <= 2
                && extra.count_ones().max(missing.count_ones()) <= 2;
            if !(is_close || missing == 0 && other.part_count == signature.part_count + 1) {
                return None;
            }
            let shared_depth = path::count_common_directories(referencing_file, &defining_file);
            let is_permutation = symbol.len() == name.len()
                && extra | missing == 0
                && split_sorted_parts(&symbol) == parts;
            let distance = if is_permutation {
                0
            } else if is_close && let Some(distance) = compute_typo_distance(name, &symbol) {
                distance
            } else if shared_depth >= 2 && lacks_one_part(&parts, &split_sorted_parts(&symbol)) {
                3
            } else {
                return None;
            };
            Some((distance, Reverse(shared_depth), symbol))
        };
        self.candidates.iter().filter_map(rank_candidate).min().map(|(.., symbol)| symbol)
    }

    /// Returns the symbol that is closest to the user input `name`, at any edit distance.
    pub(crate) fn find_nearest_symbol(&self, name: &str) -> Option<Name> {
        let name = name.to_uppercase();
        self.find_likely_symbol(&name, "").or_else(|| {
            let symbols = self.candidates.iter().map(|candidate| candidate.symbol);
            symbols.min_by_key(|symbol| (strsim::osa_distance(&name, symbol), *symbol))
        })
    }
}

/// Returns the edit distance, or `None` if it is too large for a typo. Names that differ in their
/// digits usually denote different hardware models, and also give `None`.
fn compute_typo_distance(name: &str, symbol: &str) -> Option<usize> {
    let count_digits = |text: &str| {
        text.bytes()
            .filter(u8::is_ascii_digit)
            .fold(0u64, |histogram, digit| histogram + (1 << (4 * (digit - b'0'))))
    };
    let distance = strsim::osa_distance(&name.to_uppercase(), &symbol.to_uppercase());
    let limit = if name.len() >= 12 { 2 } else { usize::from(name.len() >= 4) };
    let has_other_number =
        count_digits(name) != count_digits(symbol) && (distance > 1 || name.len() == symbol.len());
    (distance <= limit && !has_other_number).then_some(distance)
}

fn lacks_one_part(short: &[&str], long: &[&str]) -> bool {
    short.len() >= 2
        && long.len() == short.len() + 1
        && short.iter().all(|part| long.contains(part))
}
