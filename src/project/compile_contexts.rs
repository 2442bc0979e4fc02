//! Code that is compiled in more than one context: with other flags, by another architecture,
//! or into a host program that has no configuration.

use super::Project;
use crate::base::{ArchitectureId, FileId, Map, Name, Set, path};
use crate::cpp::{Include, MacroOverride, Overrides};
use crate::kbuild::{Flag, Linkage};

/// Collects the macros that sources and compiler flags define or undefine.
pub(crate) fn collect_overrides(project: &Project) -> Overrides {
    let Project { tree, kbuild, .. } = project;
    let mut flag_overrides = Vec::new();
    for (makefile_index, makefile) in kbuild.makefiles.iter().enumerate() {
        let overrides: Vec<_> =
            makefile.flags.iter().flat_map(|flag| list_flag_overrides(project, *flag)).collect();
        if overrides.is_empty() {
            continue;
        }
        // Subdirectories may inherit the flags, which also apply to objects of other directories.
        let is_listed = |file: &FileId| {
            kbuild.variants[*file].iter().any(|variant| variant.makefile == makefile_index)
        };
        let affected_files = if makefile.directory.is_empty() {
            None
        } else {
            let listed_files = tree.files().indices().filter(is_listed);
            Some(tree.files_below(&makefile.directory).chain(listed_files).collect())
        };
        flag_overrides.push((overrides, affected_files));
    }
    Overrides::from_scans(&project.scans, tree.dialect.prefix, flag_overrides)
}

fn list_flag_overrides(project: &Project, flag: Flag) -> Vec<(Name, MacroOverride)> {
    match flag {
        Flag::Define(name) => vec![(name, MacroOverride { may_define: true, may_undefine: false })],
        Flag::Undefine(name) => {
            vec![(name, MacroOverride { may_define: false, may_undefine: true })]
        }
        Flag::Include(name) => {
            let files = project.includes.find_files_named(&name);
            let changes = files.flat_map(|file| {
                project.scans[file].list_macro_changes(project.tree.dialect.prefix)
            });
            changes.map(|(name, change, _)| (name, change)).collect()
        }
    }
}

impl Project {
    /// Returns whether `file` is compiled only into programs outside the configured build.
    pub(crate) fn is_host_program(&self, file: FileId) -> bool {
        let variants = &self.kbuild.variants[file];
        if variants.is_empty() {
            self.tree.dialect.is_foreign(&self.path(file))
        } else {
            variants.iter().all(|variant| variant.linkage == Linkage::HostProgram)
        }
    }
}

/// Returns whether `include` resolves without an `-I` flag of the configured build.
fn is_relative_include(include: &Include) -> bool {
    include.is_quoted || include.name.as_bytes().windows(3).any(|window| window == b"../")
}

/// Returns the sources of host programs, and the files that they include by relative paths.
pub(crate) fn find_unconfigured_files(project: &Project) -> Set<FileId> {
    let is_in_host_program = |file: &FileId| {
        let variants = &project.kbuild.variants[*file];
        project.is_host_program(*file)
            || variants.iter().any(|variant| variant.linkage == Linkage::HostProgram)
    };
    let sources = project.scans.indices().filter(is_in_host_program).collect();
    project.find_transitive_includes(sources, is_relative_include)
}

/// Maps each file to the architectures that build or include it from outside their own directory.
pub(crate) fn find_cross_arch_includers(project: &Project) -> Map<FileId, Vec<ArchitectureId>> {
    let dialect = &project.tree.dialect;
    let get_owner = |file: FileId| dialect.find_file_architecture(&project.path(file));
    // The key `None` stands for generic code.
    let mut files_by_includer: Map<Option<ArchitectureId>, Set<FileId>> = Map::default();
    for (file, scan) in project.scans.iter_enumerated() {
        if path::get_architecture_name(&project.path(file)).is_some() {
            for variant in &project.kbuild.variants[file] {
                let makefile_owner = dialect.find_file_architecture(&variant.location.path);
                if makefile_owner == get_owner(file) {
                    continue;
                }
                // A generic Makefile may name the file through `$(SRCARCH)`.
                let builds_file = |&id: &ArchitectureId| {
                    makefile_owner.is_none_or(|owner| owner == id)
                        && Some(id) != get_owner(file)
                        && project.may_hold_on(&variant.presence_condition, id)
                };
                for architecture in dialect.architectures.indices().filter(builds_file) {
                    files_by_includer.entry(Some(architecture)).or_default().insert(file);
                }
            }
        }
        for include in &scan.includes {
            if !include.name.starts_with("..") && !include.name.starts_with("arch/") {
                continue;
            }
            let is_cross_arch = |&target: &FileId| {
                get_owner(target).is_some()
                    && get_owner(target) != get_owner(file)
                    && !project.is_host_program(file)
            };
            let targets = project.includes.resolve_include(&project.tree, file, include);
            let files = files_by_includer.entry(get_owner(file)).or_default();
            files.extend(targets.into_iter().filter(is_cross_arch));
        }
    }
    let mut includers: Map<FileId, Vec<ArchitectureId>> = Map::default();
    for (includer, files) in files_by_includer {
        for file in project.find_transitive_includes(files, is_relative_include) {
            let architectures = includers.entry(file).or_default();
            match includer {
                Some(architecture) => architectures.push(architecture),
                None => architectures.extend(dialect.architectures.indices()),
            }
        }
    }
    includers
}
