//! Finds the symbols of an object that the kernel's link or modpost would leave undefined.
//!
//! The index clears most symbols without a build. For each of the rest, every file that may define
//! it is compiled, as for a finding of `missing-dependency`.

use super::builder::{BuiltUnit, ConfiguredBuild};
use super::diagnostic::{Diagnostic, Stage, find_tree_path};
use crate::base::path::{self, SourceKind};
use crate::base::{FileId, Location, Name, Set};
use crate::c::{IndexEntry, ItemKind, compute_token_key};
use crate::confirm::{BuildErrorVerifier, DefinitionCandidates, Observation, create_trace_request};
use crate::finding::ErrorSite;
use crate::sema::BuildErrorKind;
use anyhow::Result;
use regex::Regex;
use std::sync::LazyLock;

/// The number of symbols of one object that are verified.
const MAX_SYMBOLS: usize = 16;

/// The number of includers of a declaration that are searched for a definition with a pasted name.
const MAX_INCLUDERS: usize = 24;

/// The routines of libgcc, compiler-rt and libatomic that compilers call for arithmetic.
static RUNTIME_ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^__(u?(div|mod|divmod)[dt]i[34]|mulo[dt]i4|aeabi_(u?ldivmod|[df](add|r?sub|mul|div|cmp|2).*|u?[il]2[df])|(add|sub|mul|div|neg|eq|ne|[gl][et]|unord)[sdt]f[23]|fix(uns)?[sdt]f[sdt]i|float(un)?[sdt]i[sdt]f|(extend|trunc)[sdt]f[sdt]f2|atomic_[a-z_]+_(8|16))$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A symbol that no definition in the index provides.
struct Suspect {
    name: Name,
    /// Further units that may define it under a name that a macro pastes.
    extra_units: Vec<FileId>,
}

pub(super) fn find_unresolved_symbols(
    build: &ConfiguredBuild,
    unit: &BuiltUnit,
) -> Result<Vec<Diagnostic>> {
    let project = build.project;
    let names = unit.object.list_references();
    let suspects = names.into_iter().filter_map(|name| classify_symbol(build, unit, name));
    let suspects = Vec::from_iter(suspects.take(MAX_SYMBOLS));
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let create_site = |suspect: &Suspect| {
        let location = build.locate_word(unit.file, &suspect.name);
        ErrorSite::new(unit.file, BuildErrorKind::Unresolved, suspect.name, location)
    };
    let sites = Vec::from_iter(suspects.iter().map(create_site));
    let mut candidates =
        DefinitionCandidates::from_sites(project, build.architecture, sites.iter());
    for suspect in &suspects {
        candidates.add_files(suspect.name, &suspect.extra_units);
    }
    let request = create_trace_request(project, &candidates, &Vec::from_iter(&sites));
    let trace = build.driver.trace_build(build.directory, &request)?;
    let mut verifier = BuildErrorVerifier::new(
        project,
        build.directory,
        &build.values.answers,
        &trace,
        &candidates,
    );
    let mut diagnostics = Vec::new();
    for site in &sites {
        let (Observation::Confirms(_, observed), _) = verifier.verify_sites(&[site]) else {
            continue;
        };
        let mut location = site.location;
        if location.line == 1 {
            let log = unit.object.link(build.directory, &trace, &[])?;
            location = find_reference_in_log(build, &log, site.identifier).unwrap_or(location);
        }
        diagnostics.push(Diagnostic {
            stage: Stage::Linker,
            is_error: true,
            location,
            identifier: Some(site.identifier),
            message: format!("undefined reference to `{}'", site.identifier),
            observed,
        });
    }
    Ok(diagnostics)
}

/// Returns `None` if `name` may be defined for `unit`, or if no build could show that it is not.
fn classify_symbol(build: &ConfiguredBuild, unit: &BuiltUnit, name: Name) -> Option<Suspect> {
    let project = build.project;
    let entries = Vec::from_iter(project.index().find_entries(compute_token_key(&name)));
    if entries.iter().any(|(file, entry)| may_provide(build, unit, *file, entry)) {
        return None;
    }
    if RUNTIME_ROUTINE.is_match(&name) {
        let makefile = format!("arch/{}/Makefile", build.values.architecture);
        let links_libgcc = project.tree.file_contains(&makefile, "print-libgcc-file-name");
        return (!links_libgcc).then_some(Suspect { name, extra_units: Vec::new() });
    }
    let is_definition = |(file, entry): &(FileId, IndexEntry)| {
        entry.kind == ItemKind::Global
            && !project.is_host_program(*file)
            && project.list_architectures(*file).contains(&build.architecture)
    };
    if entries.iter().any(is_definition) {
        return Some(Suspect { name, extra_units: Vec::new() });
    }
    let declarations = entries.iter().filter(|(_, entry)| entry.kind == ItemKind::Declaration);
    let declarations = Vec::from_iter(declarations.map(|(file, entry)| (*file, entry.line)));
    if declarations.is_empty() {
        return None;
    }
    let is_new = |&(file, line): &(FileId, u32)| {
        build.changes.has_line(Location { path: project.path(file), line })
    };
    let is_newly_declared = declarations.iter().all(is_new);
    let mut uses = project.find_lines_with_word(unit.file, &name).into_iter();
    if !is_newly_declared && !uses.any(|line| is_new(&(unit.file, line))) {
        return None;
    }
    // A file that defines a function includes its declaration, unless it is assembly.
    let declaring_files = declarations.iter().map(|(file, _)| *file);
    let mut files = match project.find_transitive_includers(declaring_files, MAX_INCLUDERS) {
        Some(includers) => includers,
        None if is_newly_declared => Set::default(),
        None => return None,
    };
    let siblings =
        project.tree.files_below(path::parent_directory(project.path(unit.file).as_str()));
    files.extend(siblings.filter(|&file| SourceKind::Assembly.matches(&project.path(file))));
    files.extend(build.changes.added_lines.keys().filter_map(|path| project.tree.find_file(path)));
    let mut extra_units = Vec::from_iter(files);
    extra_units.retain(|&file| !project.kbuild.variants[file].is_empty());
    extra_units.sort_unstable();
    Some(Suspect { name, extra_units })
}

/// Returns whether `entry` of `file` may resolve a reference from `unit` in this configuration.
fn may_provide(
    build: &ConfiguredBuild,
    unit: &BuiltUnit,
    file: FileId,
    entry: &IndexEntry,
) -> bool {
    if !matches!(entry.kind, ItemKind::Global | ItemKind::Export | ItemKind::Unknown) {
        return false;
    }
    let find_targets = |file, line| build.values.find_link_targets(build.project, file, line);
    let targets = find_targets(file, entry.line);
    if !unit.is_module {
        return targets.iter().any(|target| target.module.is_none());
    }
    if entry.kind != ItemKind::Global {
        return !targets.is_empty();
    }
    let own_targets = find_targets(unit.file, 0);
    targets.iter().any(|target| {
        target.is_uncertain || own_targets.iter().any(|own| own.module == target.module)
    })
}

/// Returns the source line of the first reference to `name` in the `log` of GNU ld or lld.
fn find_reference_in_log(build: &ConfiguredBuild, log: &str, name: Name) -> Option<Location> {
    let name = regex::escape(&name);
    let pattern = format!(
        r"([^\s:(]+):(\d+)\S* undefined reference to .{name}'|undefined symbol: {name}\n.*\(([^\s:]+):(\d+)\)"
    );
    let (_, [file, line]) = Regex::new(&pattern).ok()?.captures(log)?.extract();
    let sources = build.driver.get_source_directory(build.directory);
    Some(Location {
        path: find_tree_path(&build.project.tree, &sources, file)?,
        line: line.parse().ok()?,
    })
}
