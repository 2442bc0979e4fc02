//! The lines and files that differ between two trees, and which of them caused a finding.

use crate::base::{Location, Map, Name, Set, path, split_words, truncate_line};
use crate::finding::Finding;
use crate::model::Note;
use crate::tree::Tree;
use rayon::prelude::*;
use similar::{Algorithm, DiffTag};

/// Above this number of pairs of a removed and an added file, only files with equal names are
/// compared.
const MAX_RENAME_PAIRS: usize = 10_000;

pub(crate) struct ChangedLine {
    /// The location in the new tree. A removed line has the location of its successor.
    pub(crate) location: Location,
    pub(crate) text: String,
    pub(crate) is_removed: bool,
}

impl ChangedLine {
    fn parse_defined_symbol(&self) -> Option<Name> {
        let mut words = self.text.split_whitespace();
        match words.next()? {
            "config" | "menuconfig" => words.next().map(Name::from),
            _ => None,
        }
    }
}

pub struct TreeDiff {
    /// Every file that is added, removed or changed.
    pub(crate) files: Vec<Name>,
    pub(crate) lines: Vec<ChangedLine>,
    renames: Map<Name, Name>,
    /// The new name of each symbol whose `config` line was renamed.
    renamed_symbols: Map<Name, Name>,
}

impl TreeDiff {
    /// Compares only the files of `before` and `after`. A whole release changes millions of lines.
    pub(crate) fn without_lines(before: &Tree, after: &Tree) -> TreeDiff {
        let files: Vec<Name> = after.list_differing_files(before).collect();
        TreeDiff {
            renames: detect_file_renames(before, after, &files),
            files,
            lines: Vec::new(),
            renamed_symbols: Map::default(),
        }
    }

    /// Compares the files and lines of `before` and `after`.
    pub fn compare_trees(before: &Tree, after: &Tree) -> TreeDiff {
        let TreeDiff { files, renames, .. } = TreeDiff::without_lines(before, after);
        let old_paths: Map<Name, Name> = renames.iter().map(|(old, new)| (*new, *old)).collect();
        let diff_file = |&path: &Name| {
            let old_text =
                before.read_text(old_paths.get(&path).unwrap_or(&path)).unwrap_or_default();
            let new_text = after.read_text(&path).unwrap_or_default();
            diff_lines(path, &old_text, &new_text)
        };
        let lines: Vec<ChangedLine> = files
            .par_iter()
            .filter(|file| !renames.contains_key(file))
            .flat_map_iter(diff_file)
            .collect();
        TreeDiff { files, renamed_symbols: detect_symbol_renames(&lines), lines, renames }
    }

    /// Returns the path in the new tree of the old tree's file `path`.
    pub(crate) fn get_new_path(&self, path: Name) -> Name {
        self.renames.get(&path).copied().unwrap_or(path)
    }

    /// Returns the name in the new tree of the old tree's symbol `name`.
    pub(crate) fn get_new_symbol_name(&self, name: Name) -> Name {
        self.renamed_symbols.get(&name).copied().unwrap_or(name)
    }

    /// Returns the path in the old tree of the new tree's file `path`.
    pub(crate) fn get_old_path(&self, path: Name) -> Name {
        self.renames.iter().find(|(_, new)| **new == path).map_or(path, |(old, _)| *old)
    }

    /// Replaces the paths and symbol names in `finding`, which is of the old tree, by those of the
    /// new tree.
    pub fn apply_renames(&self, finding: &mut Finding) {
        finding.location.path = self.get_new_path(finding.location.path);
        let rename_word = |word: &str| {
            let name = Name::from(word);
            self.renamed_symbols.get(&name).copied().unwrap_or(self.get_new_path(name)).as_str()
        };
        finding.fingerprint.subject =
            Vec::from_iter(finding.fingerprint.subject.split(' ').map(rename_word)).join(" ");
    }

    /// Returns a note on the changed line that most likely caused `finding`.
    pub(crate) fn find_cause(&self, finding: &Finding) -> Option<Note> {
        let cited_lines: Set<Location> =
            finding.notes.iter().filter_map(|note| note.location).collect();
        let cited_files: Set<Name> = cited_lines
            .iter()
            .map(|location| location.path)
            .chain([finding.location.path])
            .collect();
        let line = self
            .lines
            .iter()
            .filter(|line| !line.text.trim().is_empty())
            .min_by_key(|line| rank_cause(line, finding, &cited_lines, &cited_files))?;
        let text = if line.is_removed {
            format!("the change removes `{}` here", truncate_line(&line.text.trim()))
        } else {
            "the change adds this line".into()
        };
        Some(Note { location: Some(line.location), text, symbols: Vec::new() })
    }
}

/// Returns the lines that differ between `old_text` and `new_text` of the file at `path`.
fn diff_lines(path: Name, old_text: &str, new_text: &str) -> Vec<ChangedLine> {
    let old = Vec::from_iter(old_text.lines());
    let new = Vec::from_iter(new_text.lines());
    let create_line = |index: usize, text: &str, is_removed| {
        let location = Location { path, line: (index + 1).min(new.len()).max(1) as u32 };
        ChangedLine { location, text: text.into(), is_removed }
    };
    let mut lines = Vec::new();
    for operation in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, removed, added) = operation.as_tag_tuple();
        if tag != DiffTag::Equal {
            lines.extend(added.clone().map(|index| create_line(index, new[index], false)));
            lines.extend(removed.map(|index| create_line(added.start, old[index], true)));
        }
    }
    lines
}

/// Ranks `line` as the cause of `finding`, by a category and a tie-breaker; lower is more likely.
/// `cited_lines` are the locations of the finding's notes. `cited_files` are their paths and the
/// finding's own.
fn rank_cause(
    line: &ChangedLine,
    finding: &Finding,
    cited_lines: &Set<Location>,
    cited_files: &Set<Name>,
) -> (usize, usize) {
    if !line.is_removed && line.location == finding.location {
        return (0, 0);
    }
    if !line.is_removed && cited_lines.contains(&line.location) {
        return (1, 0);
    }
    if line.is_removed
        && let Some(identifier) = finding.identifier
        && split_words(&line.text).any(|word| identifier == word)
    {
        return (2, 0);
    }
    let find_symbol_index = |word: &str| {
        let name = word.strip_prefix("CONFIG_").unwrap_or(word);
        finding.symbols.iter().position(|symbol| name == *symbol)
    };
    let is_build_file = !path::is_c_source(&line.location.path);
    let is_cited_file = cited_files.contains(&line.location.path);
    let distance = line.location.line.abs_diff(finding.location.line) as usize;
    match split_words(&line.text).filter_map(find_symbol_index).min() {
        Some(index) if line.is_removed && line.parse_defined_symbol().is_some() => (2, index),
        Some(index) if is_build_file && is_cited_file => (3, index),
        Some(index) if is_build_file => (4, index),
        None if is_build_file && is_cited_file => (5, distance),
        Some(index) => (6, index),
        None if is_cited_file => (7, distance),
        None if is_build_file => (8, 0),
        None => (9, 0),
    }
}

/// Maps old symbol names to new ones. A symbol was renamed if an added `config` line has the
/// location of its removed one.
fn detect_symbol_renames(lines: &[ChangedLine]) -> Map<Name, Name> {
    let list_definitions = |is_removed: bool| {
        let lines = lines.iter().filter(move |line| line.is_removed == is_removed);
        lines.filter_map(|line| Some((line.location, line.parse_defined_symbol()?)))
    };
    let added: Map<Location, Name> = list_definitions(false).collect();
    let moved: Set<Name> = added.values().copied().collect();
    list_definitions(true)
        .filter(|(_, old)| !moved.contains(old))
        .filter_map(|(location, old)| Some((old, *added.get(&location)?)))
        .collect()
}

/// Maps old paths to new ones. A removed file was renamed to the added file that shares the most
/// lines with it, if that is at least 50%.
fn detect_file_renames(before: &Tree, after: &Tree, files: &[Name]) -> Map<Name, Name> {
    let digest_unmatched_files = |tree: &Tree, other: &Tree| {
        let unmatched_files = files.iter().filter(|file| !other.contains_file(file));
        let digest_lines = |file: &Name| {
            Set::from_iter(
                tree.read_text(file)
                    .unwrap_or_default()
                    .lines()
                    .map(|line| crate::cache::compute_digest(&line)),
            )
        };
        Vec::from_iter(unmatched_files.map(|file| (*file, digest_lines(file))))
    };
    if files.iter().all(|file| after.contains_file(file)) {
        return Map::default();
    }
    let removed = digest_unmatched_files(before, after);
    let mut added = digest_unmatched_files(after, before);
    let compares_all = removed.len() * added.len() <= MAX_RENAME_PAIRS;
    let mut renames = Map::default();
    for (old, old_lines) in &removed {
        let has_same_name = |new: &Name| path::file_name(new) == path::file_name(old);
        let candidates =
            added.iter().enumerate().filter(|(_, (new, _))| compares_all || has_same_name(new));
        let compute_similarity_percent = |lines: &Set<u128>| {
            100 * old_lines.intersection(lines).count() / old_lines.len().max(lines.len()).max(1)
        };
        let best = candidates
            .map(|(index, (new, lines))| {
                (compute_similarity_percent(lines), has_same_name(new), index)
            })
            .max();
        if let Some((50.., _, index)) = best {
            renames.insert(*old, added.remove(index).0);
        }
    }
    renames
}
