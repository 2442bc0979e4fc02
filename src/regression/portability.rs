//! Finds the headers and functions that new code needs, and that only some architectures have.

use super::subjects::Subject;
use crate::base::{ArchitectureId, Condition, FileId, Set, path, split_words};
use crate::c::compute_token_key;
use crate::project::Project;
use itertools::Itertools;

/// The number of distinct sets of architectures that are returned.
const MAX_REQUIREMENTS: usize = 3;

/// A header or an identifier that only some architectures have.
pub(super) struct ArchitectureRequirement {
    /// The condition of the line that needs it.
    pub(super) condition: Condition,
    pub(super) providers: Set<ArchitectureId>,
    /// Whether the line fails wherever it is compiled without a provider.
    pub(super) is_certain: bool,
}

pub(super) fn find_architecture_requirements(
    project: &Project,
    subject: &Subject,
) -> Vec<ArchitectureRequirement> {
    let branches = project.get_cached_branches(subject.file);
    let is_new = |line: u32| subject.new_lines.as_ref().is_none_or(|lines| lines.contains(&line));
    let find_providers = |files: Vec<FileId>| -> Option<Set<ArchitectureId>> {
        let files =
            Vec::from_iter(files.into_iter().filter(|&file| !project.is_host_program(file)));
        let is_specific =
            |&file: &FileId| path::get_architecture_name(&project.path(file)).is_some();
        (!files.is_empty() && files.iter().all(is_specific))
            .then(|| files.iter().flat_map(|&file| project.list_architectures(file)).collect())
    };
    let mut requirements = Vec::new();
    let mut add = |line: u32, files: Vec<FileId>, is_certain: bool| {
        if let Some(providers) = find_providers(files) {
            let condition = branches.get_line_condition(line);
            requirements.push(ArchitectureRequirement { condition, providers, is_certain });
        }
    };
    for include in
        project.scans[subject.file].includes.iter().filter(|include| is_new(include.line))
    {
        let mut files =
            project.includes.resolve_include(&project.tree, subject.file, include).to_vec();
        if let Some(name) = include.name.strip_prefix("asm/") {
            let generic =
                ["include", "include/uapi"].map(|root| format!("{root}/asm-generic/{name}"));
            files.extend(generic.iter().filter_map(|path| project.tree.find_file(path)));
        }
        add(include.line, files, subject.new_lines.is_some());
    }
    let text = project.tree.read_text(&project.path(subject.file)).unwrap_or_default();
    for (line, number) in text.lines().zip(1..).filter(|(_, number)| is_new(*number)) {
        let callees = line.split('(').rev().skip(1).filter_map(|before| split_words(before).last());
        for word in callees {
            let entries = project.index().find_entries(compute_token_key(word));
            add(number, entries.map(|(file, _)| file).collect(), false);
        }
    }
    let distinct = requirements
        .into_iter()
        .unique_by(|found| found.providers.iter().copied().sorted().collect_vec());
    distinct.take(MAX_REQUIREMENTS).collect()
}
