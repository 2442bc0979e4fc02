//! Finds by text search the files that may define an identifier.

use super::linker_script::is_linker_script;
use crate::base::path::SourceKind;
use crate::base::{ArchitectureId, FileId, Map, Name, deduplicate};
use crate::c::{ItemKind, compute_token_key};
use crate::finding::ErrorSite;
use crate::kbuild::Linkage;
use crate::project::Project;
use crate::sema::BuildErrorKind;

/// For the identifier of each link error, the translation units and linker scripts that decide it.
pub(crate) struct DefinitionCandidates(Map<Name, Vec<FileId>>);

impl DefinitionCandidates {
    pub(crate) fn from_sites<'a>(
        project: &Project,
        architecture: ArchitectureId,
        sites: impl Iterator<Item = &'a ErrorSite>,
    ) -> DefinitionCandidates {
        let sites = Vec::from_iter(sites.filter(|site| site.kind.is_link_error()));
        let searched_sites = sites.iter().filter(|site| site.kind == BuildErrorKind::Unresolved);
        let identifiers = deduplicate(searched_sites.map(|site| site.identifier));
        let may_define = |&file: &FileId| {
            let path = project.path(file);
            let is_source = SourceKind::C.matches(&path) || SourceKind::Assembly.matches(&path);
            (is_source || is_linker_script(&path))
                && !project.is_host_program(file)
                && project.list_architectures(file).contains(&architecture)
        };
        let files: Vec<FileId> = project.scans.indices().filter(may_define).collect();
        let mut occurrences = project.search_words(&files, &identifiers);
        // A macro may generate the identifier in a file from which the change removed it.
        for &identifier in &identifiers {
            let removed_items = project.removed_items(compute_token_key(&identifier));
            let files =
                removed_items.iter().filter_map(|item| project.tree.find_file(&item.location.path));
            occurrences.extend(files.filter(may_define).map(|file| (file, identifier)));
        }
        for site in sites.iter().filter(|site| site.kind != BuildErrorKind::Unresolved) {
            let files = site.other_file.into_iter().chain(list_import_files(project, site));
            occurrences.extend(files.map(|file| (file, site.identifier)));
        }
        let mut files_by_identifier: Map<Name, Vec<FileId>> = Map::default();
        for (file, identifier) in occurrences {
            let candidates = files_by_identifier.entry(identifier).or_default();
            if is_linker_script(&project.path(file)) {
                candidates.push(file);
                continue;
            }
            let include_paths = project.find_include_paths(file, architecture, usize::MAX);
            let units = include_paths.iter().map(|include_path| include_path.unit);
            candidates.extend(units.filter(|&unit| is_linked_into_kernel(project, unit)));
        }
        DefinitionCandidates(files_by_identifier)
    }

    pub(crate) fn add_files(&mut self, identifier: Name, files: &[FileId]) {
        self.0.entry(identifier).or_default().extend(files);
    }

    /// Returns an empty slice unless `site` is a link error.
    pub(crate) fn get_files(&self, site: &ErrorSite) -> &[FileId] {
        if !site.kind.is_link_error() {
            return &[];
        }
        self.0.get(&site.identifier).map_or(&[], Vec::as_slice)
    }
}

/// Returns the files that export the identifier of a rejected import at `site`, and the sources
/// of the importing module that mention its license or its namespaces.
fn list_import_files(project: &Project, site: &ErrorSite) -> Vec<FileId> {
    if site.kind != BuildErrorKind::RejectedImport {
        return Vec::new();
    }
    let variants = &project.kbuild.variants;
    let modules = Vec::from_iter(
        variants[site.unit]
            .iter()
            .filter(|variant| variant.linkage == Linkage::Module)
            .map(|variant| variant.link_target),
    );
    let is_part = |&file: &FileId| {
        variants[file].iter().any(|variant| modules.contains(&variant.link_target))
    };
    let parts = Vec::from_iter(variants.indices().filter(is_part));
    let tagged_parts =
        project.search_words(&parts, &["MODULE_LICENSE".into(), "MODULE_IMPORT_NS".into()]);
    let entries = project.index().find_entries(compute_token_key(&site.identifier));
    let exports = entries.filter(|(_, entry)| entry.kind == ItemKind::Export);
    exports.map(|(file, _)| file).chain(tagged_parts.into_iter().map(|(file, _)| file)).collect()
}

/// Returns false for boot code, which is linked separately.
fn is_linked_into_kernel(project: &Project, unit: FileId) -> bool {
    project.kbuild.variants[unit].iter().any(|variant| {
        variant.linkage != Linkage::CustomRule
            || project.kbuild.makefiles[variant.makefile].is_reached
    })
}
