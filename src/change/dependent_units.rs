//! The translation units that may compile or link differently after a change: those that are built
//! differently, and those that reference an identifier whose declaration, definition or export
//! changed.

use super::changed_declarations::ChangedDeclaration;
use super::changed_includes::IncludeChange;
use super::dependent_symbols::DependentSymbols;
use super::impact::{ConditionDigestCache, ProjectDiff};
use super::tree_diff::TreeDiff;
use super::{changed_declarations, changed_includes};
use crate::base::{ArchitectureId, FileId, IndexVec, Map, Name, Set, deduplicate, path};
use crate::c::{IndexEntry, ItemKind, TokenKey, compute_token_key};
use crate::project::Project;
use crate::tree::ImpactSet;
use rayon::prelude::*;

/// Searching for more names takes longer than analyzing every file.
const MAX_NAMES: usize = 20_000;

/// Past this many includers, it is quicker to search all files than to list the rest.
const MAX_INCLUDER_COUNT: usize = 3_000;

/// A name, and a file that a unit must read to meet it.
type VisibleName = (Name, FileId);

/// `None` if it could be any.
pub(crate) fn find_dependent_units(
    projects: [&Project; 2],
    edit: &TreeDiff,
    implying: DependentSymbols,
    is_rebuilt: bool,
    untouched: &IndexVec<ArchitectureId, bool>,
) -> Option<Set<Name>> {
    let [near, wide] = [implying.symbols, implying.promptless_symbols]
        .map(|options| ImpactSet { symbols: options, ..ImpactSet::default() });
    let mut files: Set<Name> =
        edit.files.iter().copied().filter(|file| path::is_c_source(file)).collect();
    if is_rebuilt {
        files.extend(ProjectDiff::new(projects, &wide).find_affected_files());
    }
    let comparison = ProjectDiff::new(projects, &near);
    let touched = Vec::from_iter(untouched.indices().filter(|&id| !untouched[id]));
    let offered = |summaries: &mut ConditionDigestCache, &file: &Name| {
        let mut offers = changed_declarations::find_changed_declarations(
            projects,
            &comparison,
            file,
            false,
            summaries,
        );
        let headers = if changed_declarations::is_unknown_on_one_side(projects, file) {
            Vec::new()
        } else {
            changed_includes::find_changed_includes(projects, &comparison, file, summaries)
        };
        for header in headers {
            if changed_includes::has_changed_guard(projects, &comparison, header, &touched) {
                // Whoever includes the file met these names, and may no longer include the header.
                let all = changed_declarations::find_changed_declarations(
                    projects,
                    &comparison,
                    header,
                    true,
                    summaries,
                );
                offers.extend(
                    all.into_iter().flat_map(|offer| [offer, ChangedDeclaration { file, ..offer }]),
                );
            }
        }
        Vec::from_iter(offers.into_iter().flat_map(|offer| places(projects, offer)))
    };
    let mut changed: Vec<VisibleName> =
        files.par_iter().map_init(ConditionDigestCache::default, offered).flatten_iter().collect();
    changed.extend(find_removed_declarations(projects, edit));

    let project = projects[1];
    let sources = files.iter().filter(|file| file.ends_with(".c"));
    let mut found = Vec::from_iter(sources.filter_map(|file| project.tree.find_file(file)));
    for &header in files.iter().filter(|file| file.ends_with(".h")) {
        let Some(id) = project.tree.find_file(&header) else { continue };
        if changed_declarations::is_unknown_on_one_side(projects, header) {
            continue;
        }
        // An added `#include` rarely causes an error, so it is not followed to thousands of units.
        let is_affected = match changed_includes::compare_includes(projects, &comparison, header) {
            IncludeChange::None => false,
            IncludeChange::Added => {
                project.find_transitive_includers([id], MAX_INCLUDER_COUNT).is_some()
            }
            IncludeChange::Removed => true,
        };
        if is_affected {
            found.push(id);
        }
    }
    found.extend(users(projects, changed, &touched)?);
    // A source file that is included is analyzed as part of its includer.
    let found = project.find_transitive_includers(found, usize::MAX)?;
    files.extend(found.into_iter().map(|file| project.path(file)));
    Some(files)
}

/// Returns the removed names that the index of the new tree cannot lead to: constants, and the
/// names of a deleted header, which its former includers stand in for.
fn find_removed_declarations([before, after]: [&Project; 2], edit: &TreeDiff) -> Vec<VisibleName> {
    let edited_files = Set::from_iter(edit.files.iter().copied());
    let mut remaining_files: Map<Name, Vec<FileId>> = Map::default();
    let mut found = Vec::new();
    for item in after.removals().into_iter().flat_map(|removals| removals.items()) {
        let header = item.location.path;
        if !header.ends_with(".h") || !edited_files.contains(&header) {
            continue;
        }
        let files = remaining_files.entry(header).or_insert_with(|| {
            if let Some(file) = after.tree.find_file(&header) {
                return vec![file];
            }
            let old_file = before.tree.find_file(&header).into_iter();
            let includers = old_file
                .flat_map(|file| before.includes.find_includers(&before.tree, &before.scans, file));
            deduplicate(
                includers.filter_map(|(includer, _)| after.tree.find_file(&before.path(includer))),
            )
        });
        found.extend(files.iter().map(|&file| (item.identifier, file)));
    }
    found
}

/// Where a changed name is met: in the header that says something else of it, and wherever that
/// which is linked otherwise is declared.
fn places(projects: [&Project; 2], offer: ChangedDeclaration) -> Vec<VisibleName> {
    let mut places = Vec::from_iter(offer.file.ends_with(".h").then_some(offer.file));
    let name = compute_token_key(&offer.name);
    let has =
        |project: &Project, role| project.index().find_entries(name).any(|(_, e)| e.kind == role);
    let is_only_exported =
        |project| has(project, ItemKind::Export) && !has(project, ItemKind::Global);
    let by_macro = projects.into_iter().any(is_only_exported);
    let is_defined = by_macro || projects.into_iter().any(|project| has(project, ItemKind::Global));
    let declares = |(_, entry): &(FileId, IndexEntry)| {
        entry.kind == ItemKind::Declaration
            || by_macro && entry.kind == ItemKind::Unknown && entry.line > 0
    };
    for project in projects.into_iter().filter(|_| offer.is_linked && is_defined) {
        let entries = project.index().find_entries(name).filter(declares);
        places.extend(entries.map(|(file, _)| project.path(file)));
    }
    let ids = deduplicate(places).into_iter().filter_map(|file| projects[1].tree.find_file(&file));
    ids.map(|file| (offer.name, file)).collect()
}

/// The sources that use one of the names, also through macros and inline functions.
fn users(
    projects: [&Project; 2],
    changed: Vec<VisibleName>,
    touched: &[ArchitectureId],
) -> Option<Vec<FileId>> {
    let project = projects[1];
    let is_public =
        |file| project.kconfig.specs.indices().any(|id| project.is_public_header(file, id));
    let everywhere = || Vec::from_iter(project.scans.indices());
    let mut is_wide = Map::default();
    let (wide, mut narrow): (Vec<VisibleName>, Vec<VisibleName>) =
        changed.into_iter().partition(|&(_, file)| {
            let has_many =
                || project.find_transitive_includers([file], MAX_INCLUDER_COUNT).is_none();
            *is_wide.entry(file).or_insert_with(|| is_public(file) && has_many())
        });

    let mut found = Vec::new();
    let wide = acting_otherwise(projects, touched, wide);
    if !wide.is_empty() {
        let all = everywhere();
        let (public, private): (Vec<_>, Vec<_>) =
            with_code(project, &all).partition(|&header| is_public(header));
        let next =
            |names: &[Name]| acting_otherwise(projects, touched, wrappers(project, &public, names));
        let names = closure(wide, next)?;
        found.extend(sources_with(project, &all, &names));
        narrow.extend(wrappers(project, &private, &names));
    }
    if !narrow.is_empty() {
        let (names, places): (Vec<_>, Vec<_>) = narrow.into_iter().unzip();
        let includers = project.find_transitive_includers(places, MAX_INCLUDER_COUNT);
        let seen = includers.map_or_else(everywhere, |files| {
            Vec::from_iter(project.find_transitive_includes(files, |_| true))
        });
        let headers = Vec::from_iter(with_code(project, &seen));
        let next = |names: &[Name]| {
            wrappers(project, &headers, names).into_iter().map(|(name, _)| name).collect()
        };
        found.extend(sources_with(project, &seen, &closure(names, next)?));
    }
    Some(found)
}

/// The names of public headers, without those that come to the same in both trees.
fn acting_otherwise(
    projects: [&Project; 2],
    architectures: &[ArchitectureId],
    met: Vec<VisibleName>,
) -> Vec<Name> {
    let is_seen = |(_, file): &&VisibleName| {
        architectures.iter().any(|&id| projects[1].is_public_header(*file, id))
    };
    match &deduplicate(met.iter().filter(is_seen).map(|(name, _)| *name))[..] {
        [] => Vec::new(),
        names => crate::sema::filter_changed_summaries(projects, architectures, names),
    }
}

/// The names, and all that `next` leads to from them.
fn closure(mut fresh: Vec<Name>, next: impl Fn(&[Name]) -> Vec<Name>) -> Option<Vec<Name>> {
    let mut names = Set::default();
    while names.len() <= MAX_NAMES {
        fresh.retain(|name| names.insert(*name));
        if fresh.is_empty() {
            return Some(Vec::from_iter(names));
        }
        fresh = next(&fresh);
    }
    None
}

/// The headers among some files that have macros or inline functions.
fn with_code(project: &Project, files: &[FileId]) -> impl Iterator<Item = FileId> {
    files.iter().copied().filter(|&file| {
        let mut entries = project.index().outlines[file].iter();
        entries.any(|entry| matches!(entry.kind, ItemKind::Macro | ItemKind::Static))
            && !project.is_host_program(file)
    })
}

fn sources_with(project: &Project, files: &[FileId], names: &[Name]) -> Vec<FileId> {
    let is_source =
        |&file: &FileId| project.path(file).ends_with(".c") && !project.is_host_program(file);
    let sources = Vec::from_iter(files.iter().copied().filter(is_source));
    project.search_words(&sources, names).into_iter().map(|(file, _)| file).collect()
}

/// The macros and inline functions that use one of the names.
fn wrappers(project: &Project, headers: &[FileId], names: &[Name]) -> Vec<VisibleName> {
    let name_keys: Set<TokenKey> = names.iter().map(|name| compute_token_key(name)).collect();
    let in_header = |header: FileId| {
        let source = &project.analyze_file(header).source;
        let wraps = |&item: &usize| {
            let mut uses = source.body(item).uses.iter();
            let mut members = source.list_member_accesses(source.items[item].body.clone());
            uses.any(|used| {
                used.parameter.is_none()
                    && name_keys.contains(&source.get_token_key(used.token_index))
            }) || members.any(|token| name_keys.contains(&source.get_token_key(token)))
        };
        let has_text =
            |&item: &usize| matches!(source.items[item].kind, ItemKind::Macro | ItemKind::Static);
        let name = |item: usize| Name::from(source.get_token_text(source.items[item].name_token));
        let items = (0..source.items.len()).filter(has_text).filter(wraps);
        Vec::from_iter(items.map(|item| (name(item), header)))
    };
    let found =
        deduplicate(project.search_words(headers, names).into_iter().map(|(header, _)| header));
    found.into_par_iter().flat_map_iter(in_header).collect()
}
