//! Finds the symbols that can affect a failure, each with its distance from the failing code.

use super::targets::MakeTargets;
use crate::base::path::SourceKind;
use crate::base::{Condition, FileId, Map, Name, Set, path};
use crate::build::BuildFailure;
use crate::c::{IndexEntry, ItemKind, compute_token_key};
use crate::logic::Bit;
use crate::model::Stance;
use crate::sample::ConfigSpace;
use crate::sample::coverage_targets::encode_compiled;

/// The file is built only with the symbol, and no other such symbol implies it.
pub(crate) const DISTANCE_BUILDS_FILE: u8 = 0;
/// The symbol controls whether the failing line is compiled, or the reported identifier is defined.
pub(crate) const DISTANCE_CONTROLS_LINE: u8 = 1;
/// The file, or a header that it includes directly, tests the symbol.
pub(crate) const DISTANCE_TESTED: u8 = 2;
/// An indirectly included header tests the symbol, or a nearer symbol depends on it.
pub(crate) const DISTANCE_REMOTE: u8 = 3;

/// The limit on the matches of one file name or identifier. More matches carry little information.
const MAX_MATCH_COUNT: usize = 16;

struct CandidateSymbols<'a> {
    space: &'a ConfigSpace<'a>,
    distances: Map<Name, u8>,
}

/// Returns the distance of each symbol that affects `files`.
pub(crate) fn find_for_files(space: &ConfigSpace, files: &[FileId]) -> Map<Name, u8> {
    let mut candidates = CandidateSymbols { space, distances: Map::default() };
    candidates.add_files(files);
    candidates.into_distances()
}

/// Returns the distance of each symbol that affects the target, line or identifier of `failure`.
pub(crate) fn find_for_failure(space: &ConfigSpace, failure: &BuildFailure) -> Map<Name, u8> {
    let project = space.project;
    let mut candidates = CandidateSymbols { space, distances: Map::default() };
    let mut translation_units = match MakeTargets::new(project, failure.target.as_slice()).0.pop() {
        Some(target) if target.name.ends_with(".o") => target.sources,
        _ => Vec::new(),
    };
    if let Some((file_name, line)) = &failure.location {
        let files = resolve_file_name(space, file_name);
        for &file in &files {
            candidates.add_line(file, *line);
        }
        if translation_units.is_empty() {
            translation_units = files;
        }
    }
    if let [translation_unit] = translation_units[..] {
        candidates.add_required_symbols(translation_unit);
    }
    candidates.add_files(&translation_units);
    if let Some(identifier) = &failure.identifier {
        let is_visible = |(file, entry): &(FileId, IndexEntry)| {
            !project.is_host_program(*file)
                && (entry.kind != ItemKind::Declaration
                    || SourceKind::Header.matches(&project.path(*file)))
        };
        let entries = project.index().find_entries(compute_token_key(identifier));
        for (file, entry) in entries.filter(is_visible).take(MAX_MATCH_COUNT) {
            candidates.add_line(file, entry.line);
            candidates.add_condition(&project.presence(file), DISTANCE_CONTROLS_LINE);
        }
    }
    candidates.into_distances()
}

/// Returns the source files that `name` can refer to. A linker reports a source file without its
/// directory, or reports the object or the module.
fn resolve_file_name(space: &ConfigSpace, name: &str) -> Vec<FileId> {
    let project = space.project;
    if let Some(file) = project.tree.find_file(name) {
        return vec![file];
    }
    let targets = MakeTargets::new(project, &[name.into()]);
    let has_name = |file: &FileId| path::file_name(&project.path(*file)) == name;
    let same_name_files = project.scans.indices().filter(has_name);
    targets.sources().chain(same_name_files).take(MAX_MATCH_COUNT).collect()
}

impl CandidateSymbols<'_> {
    /// Keeps the minimum `distance` of each symbol.
    fn add_symbol(&mut self, name: Name, distance: u8) {
        if let Some(symbol) = self.space.project.kconfig.find_symbol_for_macro(name) {
            let minimum = self.distances.entry(symbol).or_insert(distance);
            *minimum = distance.min(*minimum);
        }
    }

    fn add_condition(&mut self, condition: &Condition, distance: u8) {
        for name in condition.collect_symbols() {
            self.add_symbol(name, distance);
        }
    }

    fn add_line(&mut self, file: FileId, line: u32) {
        let condition = self.space.project.arms(file).get_line_condition(line);
        self.add_condition(&condition, DISTANCE_CONTROLS_LINE);
    }

    /// Adds the symbols that `translation_unit` requires, except those that another one implies.
    fn add_required_symbols(&mut self, translation_unit: FileId) {
        let presence = self.space.project.presence(translation_unit);
        let mut model = self.space.create_model();
        let built = encode_compiled(&mut model, &presence, &Condition::TRUE, false);
        let mut required = Vec::from_iter(
            presence.collect_symbols().into_iter().map(|name| (name, model.level_of(name).on)),
        );
        let mut implies = |premise, conclusion: Bit| {
            !model.is_possible(&[premise, !conclusion], Stance::Ordinary)
        };
        required.retain(|&(_, enabled)| implies(built, enabled));
        while let Some((name, enabled)) = required.pop() {
            required.retain(|&(_, other)| !implies(enabled, other));
            if !required.iter().any(|&(_, other)| implies(other, enabled)) {
                self.add_symbol(name, DISTANCE_BUILDS_FILE);
            }
        }
    }

    /// Adds the symbols that `files` and their headers test, by a breadth-first search of includes.
    fn add_files(&mut self, files: &[FileId]) {
        let ConfigSpace { project, architecture, .. } = *self.space;
        for &file in files {
            self.add_condition(&project.presence(file), DISTANCE_CONTROLS_LINE);
        }
        let is_relevant = |header: FileId| {
            !project.is_host_program(header)
                && project.list_architectures(header).contains(&architecture)
        };
        let mut frontier = files.to_vec();
        let mut visited = Set::from_iter(files.iter().copied());
        let mut depth = 0;
        while !frontier.is_empty() {
            let distance = if depth < 2 { DISTANCE_TESTED } else { DISTANCE_REMOTE };
            for file in std::mem::take(&mut frontier) {
                let scan = &project.scans[file];
                for branch in project.arms(file).branches.iter() {
                    self.add_condition(&branch.local_condition, distance);
                }
                for reference in scan.references.iter() {
                    if let Some(name) = reference.name.strip_prefix(project.tree.dialect.prefix) {
                        self.add_symbol(name.into(), distance);
                    }
                }
                for include in scan.includes.iter() {
                    for header in project.includes.resolve_include(&project.tree, file, include) {
                        if visited.insert(header) && is_relevant(header) {
                            frontier.push(header);
                        }
                    }
                }
            }
            depth += 1;
        }
    }

    /// Adds the dependencies of the nearest symbols, and removes symbols of other architectures.
    fn into_distances(mut self) -> Map<Name, u8> {
        let spec = self.space.spec;
        let nearest =
            self.distances.iter().filter(|(_, distance)| **distance <= DISTANCE_CONTROLS_LINE);
        for symbol in Vec::from_iter(nearest.filter_map(|(name, _)| spec.find_symbol(*name))) {
            for &node in symbol.definitions.iter() {
                for (_, dependency, _) in spec.list_dependencies(node) {
                    for name in dependency.collect_symbols() {
                        self.add_symbol(name, DISTANCE_REMOTE);
                    }
                }
            }
        }
        self.distances.retain(|name, _| spec.id(*name).is_some());
        self.distances
    }
}
