//! Finds the files that an edit to a Makefile or to a Kconfig entry affects.

use super::subjects::{BranchGoal, create_symbol_goals};
use crate::base::{Atom, Condition, FileId, Location, Map, Name, path, split_words};
use crate::change::{ChangedLine, TreeDiff};
use crate::kbuild::{BuildVariant, Linkage};
use crate::project::Project;
use itertools::Itertools;
use rayon::prelude::*;
use std::sync::Arc;

/// The number of files that are compiled for each edited symbol or Makefile.
const MAX_FILES_PER_EDIT: usize = 3;

/// The number of symbols of an edited Kconfig entry that are each tried as a module.
const MAX_MODULAR_OPERANDS: usize = 3;

/// The files that one edit to Kconfig or to a Makefile affects, the most directly affected first.
pub(super) struct AffectedFiles {
    pub(super) origin: Location,
    pub(super) files: Vec<FileId>,
    /// How many of `files` are compiled.
    pub(super) limit: usize,
    pub(super) goals: Vec<BranchGoal>,
}

fn is_in_kernel(variant: &&BuildVariant) -> bool {
    variant.linkage != Linkage::HostProgram
}

pub(super) fn find_makefile_edits(
    [before, after]: [&Project; 2],
    diff: &TreeDiff,
) -> Vec<AffectedFiles> {
    let mut groups = Vec::new();
    if Arc::ptr_eq(&before.kbuild, &after.kbuild) {
        return groups;
    }
    let is_code = |line: &&ChangedLine| {
        !line.text.trim().is_empty()
            && !line.text.trim_start().starts_with('#')
            && after.kbuild.depends_on_file(&line.location.path)
    };
    let lines = diff.lines.iter().filter(|line| !path::is_c_source(&line.location.path));
    let lines = Vec::from_iter(lines.filter(is_code).map(|line| line.location));
    let Some(&first_line) = lines.first() else { return groups };
    let mut newly_built = Vec::new();
    let mut listed: Map<Name, Vec<(u32, FileId)>> = Map::default();
    for (file, variants) in after.kbuild.variants.iter_enumerated() {
        let Some(variant) = variants.iter().find(is_in_kernel) else { continue };
        let old_file = before.tree.find_file(&diff.get_old_path(after.path(file)));
        let was_built = old_file.is_some_and(|old| {
            let mut old_variants = before.kbuild.variants[old].iter();
            old_variants.any(|variant| before.kbuild.makefiles[variant.makefile].is_reached)
        });
        let makefile = &after.kbuild.makefiles[variant.makefile];
        if !was_built && makefile.is_reached {
            newly_built.push(file);
        }
        for line in lines.iter().filter(|line| makefile.files.contains(&line.path)) {
            let distance = line.line.abs_diff(variant.location.line);
            listed.entry(line.path).or_default().push((distance, file));
        }
    }
    let limit = newly_built.len();
    groups.push(AffectedFiles { origin: first_line, files: newly_built, limit, goals: Vec::new() });
    for origin in lines.into_iter().unique_by(|line| line.path) {
        let nearest = listed.remove(&origin.path).unwrap_or_default().into_iter().sorted();
        let nearest = Vec::from_iter(nearest.unique_by(|(_, file)| *file));
        // A line that lists an object affects only that. Any other may change the flags of all.
        let listed_count = nearest.iter().filter(|(distance, _)| *distance == 0).count();
        let mut files = Vec::from_iter(nearest.into_iter().map(|(_, file)| file));
        if listed_count > 0 {
            files.truncate(listed_count);
        }
        let limit = listed_count.max(MAX_FILES_PER_EDIT);
        groups.push(AffectedFiles { origin, files, limit, goals: Vec::new() });
    }
    groups
}

pub(super) fn find_kconfig_edits(
    [before, after]: [&Project; 2],
    diff: &TreeDiff,
) -> Vec<AffectedFiles> {
    if Arc::ptr_eq(&before.kconfig, &after.kconfig) {
        return Vec::new();
    }
    let edited = after.kconfig.diff_symbols(&before.kconfig).edited;
    // Each edited symbol of a file, with the number of other symbols that the file needs.
    let find_symbols = |file: FileId| {
        let variants = after.kbuild.variants[file].iter().filter(is_in_kernel);
        let mut found = Vec::new();
        for symbols in variants.map(|variant| variant.presence_condition.collect_symbols()) {
            let own = symbols.iter().filter(|symbol| edited.contains(symbol));
            found.extend(own.map(|&symbol| (symbol, symbols.len(), file)));
        }
        if !after.kbuild.variants[file].is_empty() {
            let tested = after.scans[file].references.iter().map(|reference| reference.name);
            found.extend(
                tested.filter(|name| edited.contains(name)).map(|name| (name, usize::MAX, file)),
            );
        }
        found
    };
    let files = Vec::from_iter(after.scans.indices());
    let mut found: Vec<_> = files.into_par_iter().flat_map_iter(find_symbols).collect();
    found.sort_unstable();
    let mut groups = Vec::new();
    for chunk in found.chunk_by(|left, right| left.0 == right.0) {
        let symbol = chunk[0].0;
        let Some(definition) = after.kconfig.definitions().get(&symbol) else { continue };
        groups.push(AffectedFiles {
            origin: definition.location,
            files: chunk.iter().map(|(_, _, file)| *file).unique().collect(),
            limit: MAX_FILES_PER_EDIT,
            goals: create_kconfig_goals(after, diff, symbol, definition.location),
        });
    }
    groups
}

/// Returns the goals for an edit to the entry of `symbol` at `definition`: built-in code while a
/// symbol of an edited expression is a module, and both values of `symbol`.
fn create_kconfig_goals(
    project: &Project,
    diff: &TreeDiff,
    symbol: Name,
    definition: Location,
) -> Vec<BranchGoal> {
    let text = project.tree.read_text(&definition.path).unwrap_or_default();
    let following_lines = text.lines().skip(definition.line as usize);
    let line_count =
        following_lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])).count();
    let is_in_entry = |line: &&ChangedLine| {
        let entry_lines = definition.line..=definition.line + line_count as u32 + 1;
        line.location.path == definition.path && entry_lines.contains(&line.location.line)
    };
    let mut operands = Vec::new();
    for line in diff.lines.iter().filter(is_in_entry) {
        let expression =
            split_words(&line.text).skip_while(|word| !["if", "depends"].contains(word));
        operands.extend(
            expression
                .map(Name::from)
                .filter(|name| project.kconfig.definitions().contains_key(name)),
        );
    }
    let is_builtin = Condition::from(Atom::AsModule).not();
    let create_goal = |operand| BranchGoal {
        condition: is_builtin.and(&Atom::Mod(operand).into()),
        changed_line: None,
    };
    let goals = operands.into_iter().unique().take(MAX_MODULAR_OPERANDS).map(create_goal);
    goals.chain(create_symbol_goals(&symbol)).collect()
}
