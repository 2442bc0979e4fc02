//! Asks the tree's modpost about an object in which resident code or data references `__init` or
//! `__exit` sections. Building modpost takes seconds, so other objects skip it.

use super::builder::{BuiltUnit, ConfiguredBuild};
use super::diagnostic::{Diagnostic, Stage};
use crate::base::{FileId, Name, deduplicate, split_words};
use crate::build::{BuildTrace, run_modpost};
use crate::c::{ItemKind, compute_token_key};
use anyhow::Result;
use regex::Regex;
use std::sync::LazyLock;

/// The number of objects with discarded definitions that are linked with the checked one.
const MAX_PROVIDERS: usize = 4;

const DISCARDED_ATTRIBUTES: [&str; 5] =
    ["__init", "__initdata", "__initconst", "__exit", "__exitdata"];

pub(super) fn find_mismatches(
    build: &ConfiguredBuild,
    trace: &BuildTrace,
    unit: &BuiltUnit,
) -> Result<Vec<Diagnostic>> {
    static MISMATCH: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"[Ss]ection mismatch in reference: (\w+)\S* (\(.*?\)) -> ([^\s.]+|\.\S+)\S* (\(.*\))|(\w+): (EXPORT_SYMBOL used for \w+ symbol)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let names = unit.object.list_resident_references();
    let mut providers = deduplicate(names.into_iter().flat_map(|name| find_providers(build, name)));
    providers.truncate(MAX_PROVIDERS);
    if providers.is_empty() && !unit.object.references_discarded_section
        || !build.project.tree.contains_file("scripts/mod/modpost.c")
    {
        return Ok(Vec::new());
    }
    let providers = build.build_objects(&providers)?;
    let objects = Vec::from_iter(providers.iter().chain([unit]).map(|built| &built.object));
    let log = run_modpost(build.directory, trace, &objects)?;
    let mut diagnostics = Vec::new();
    for captures in MISMATCH.captures_iter(&log) {
        let groups = Vec::from_iter(captures.iter().skip(1).flatten().map(|group| group.as_str()));
        let (source, target, message) = match groups[..] {
            [source, from, target, to] => {
                (source, target, format!("section mismatch: {source} {from} -> {target} {to}"))
            }
            _ => (groups[0], groups[0], groups.join(": ")),
        };
        if unit.object.has_definition(source.into()) || providers.is_empty() {
            diagnostics.push(Diagnostic {
                stage: Stage::Modpost,
                is_error: !build.values.is_enabled("SECTION_MISMATCH_WARN_ONLY".into()),
                location: build.locate_word(unit.file, target),
                identifier: Some(target.into()),
                observed: format!("modpost says \"{}\"", &captures[0]),
                message,
            });
        }
    }
    Ok(diagnostics)
}

/// Returns the built files whose text defines `name` in a discarded section.
fn find_providers(build: &ConfiguredBuild, name: Name) -> Vec<FileId> {
    let project = build.project;
    let mut files = Vec::new();
    for (file, entry) in project.index().find_entries(compute_token_key(&name)) {
        if entry.kind != ItemKind::Global
            || build.values.find_link_targets(project, file, entry.line).is_empty()
        {
            continue;
        }
        // The attribute may be on the line before the name.
        let text = project.tree.read_text(&project.path(file)).unwrap_or_default();
        let lines = text.lines().skip(entry.line.saturating_sub(2) as usize).take(2);
        if lines.flat_map(split_words).any(|word| DISCARDED_ATTRIBUTES.contains(&word)) {
            files.push(file);
        }
    }
    files
}
