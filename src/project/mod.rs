//! A source tree with its parsed Kconfig files, Makefiles and sources, and the queries that
//! combine them.

mod compile_contexts;
mod compiler_inputs;
pub(crate) mod format_condition;
mod include_graph;
mod index;
mod macro_environment;
mod mentions;
mod presence;
mod scan_cache;
mod search;
mod spelling;
mod symbol_readers;
mod symbol_tests;

pub use format_condition::format_condition;
pub(crate) use index::{AnalyzedFile, IncludeEdge, Index};
pub(crate) use presence::{IncludePath, LinkTarget, MAX_INCLUDE_PATHS};
pub(crate) use spelling::SpellingSuggester;

use crate::base::{ArchitectureId, FileId, IndexVec, InputDiagnostic, Map, Name, Set, path};
use crate::cache::Cache;
use crate::cpp::{Includes, Overrides, Scan, Usage};
use crate::kbuild::Kbuild;
use crate::kconfig::{Kconfig, UserConstraints};
use crate::tree::Tree;
use rayon::prelude::*;
use std::sync::{Arc, OnceLock};

pub struct Project {
    pub tree: Tree,
    pub kconfig: Arc<Kconfig>,
    pub kbuild: Arc<Kbuild>,
    /// The scan is empty for a file that is neither C nor assembly.
    pub scans: IndexVec<FileId, Arc<Scan>>,
    pub(crate) includes: Arc<Includes>,
    pub(crate) overrides: Overrides,
    /// The files that host programs compile or include, without the configuration header.
    unconfigured_files: Set<FileId>,
    /// For a file under `arch/`, the other architectures that build it or include it by path.
    cross_arch_includers: Map<FileId, Vec<ArchitectureId>>,
    read_errors: Vec<InputDiagnostic>,
    /// Loaded on first use, because most commands do not need it.
    index: OnceLock<Index>,
    cache: Cache,
}

/// The parsed Kconfig files and Makefiles of a tree.
struct BuildFiles {
    kconfig: Arc<Kconfig>,
    kbuild: Arc<Kbuild>,
}

/// The scanned C and assembly files of a tree.
struct ScannedSources {
    scans: IndexVec<FileId, Arc<Scan>>,
    includes: Arc<Includes>,
    read_errors: Vec<InputDiagnostic>,
}

impl Project {
    pub fn load(tree: Tree, cache: &Cache) -> Project {
        Project::load_with(tree, UserConstraints::default(), cache)
    }

    pub(crate) fn load_with(tree: Tree, constraints: UserConstraints, cache: &Cache) -> Project {
        Project::load_subset(tree, constraints, true, cache, None)
    }

    /// Loads the project and its [`Index`] in parallel.
    pub(crate) fn load_indexed(tree: Tree, constraints: UserConstraints, cache: &Cache) -> Project {
        let (project, index) = rayon::join(
            || Project::load_with(tree.clone(), constraints, cache),
            || Index::load(&tree, cache),
        );
        Project { index: index.into(), ..project }
    }

    /// Loads enough of `tree` to find one build variant of each of `files`, but possibly not all.
    pub(crate) fn load_for_files(tree: Tree, files: &[FileId], cache: &Cache) -> Project {
        let directories: Set<&str> =
            files.iter().map(|&file| path::parent_directory(tree.files()[file].as_str())).collect();
        let project = Project::load_subset(
            tree,
            UserConstraints::default(),
            !files.is_empty(),
            cache,
            Some(&|file| directories.contains(path::parent_directory(file))),
        );
        if files.iter().all(|&file| !project.kbuild.variants[file].is_empty()) {
            project
        } else {
            Project::load(project.tree, cache)
        }
    }

    /// Scans the sources that `path_filter` accepts, or all if it is `None`.
    #[tracing::instrument(name = "load_project", skip_all)]
    fn load_subset(
        tree: Tree,
        constraints: UserConstraints,
        with_makefiles: bool,
        cache: &Cache,
        path_filter: Option<&(dyn Fn(&str) -> bool + Sync)>,
    ) -> Project {
        let load_build_files = || {
            let kconfig = Arc::new(Kconfig::load_with(&tree, constraints, cache));
            let kbuild = if with_makefiles {
                Kbuild::load(&tree, &kconfig.collect_scalar_symbols(), cache)
            } else {
                Kbuild::empty(&tree)
            };
            BuildFiles { kconfig, kbuild: Arc::new(kbuild) }
        };
        let scan_sources = || {
            let (scans, read_errors) = match path_filter {
                // Scanning a few files is faster than loading the cache.
                Some(path_filter) => scan_cache::scan_files(&tree, &Cache::default(), path_filter),
                None => scan_cache::scan_files(&tree, cache, &|_| true),
            };
            let includes = Arc::new(Includes::from_scans(&tree, &scans));
            ScannedSources { scans, includes, read_errors }
        };
        let (build_files, sources) = rayon::join(load_build_files, scan_sources);
        Project::from_parts(tree, build_files, sources, cache, None)
    }

    /// Loads `tree`, another version of the same directory, and shares what is unchanged with `self`.
    pub fn load_changed_tree(&self, tree: Tree) -> Project {
        let changed_files: Vec<Name> = tree.list_differing_files(&self.tree).collect();
        let has_same_files = tree.has_same_files(&self.tree);
        let update_index = || match self.index.get() {
            Some(index) => index.update_files(&self.tree, &tree, &changed_files).into(),
            None => OnceLock::new(),
        };
        let (build_files, (sources, index)) = rayon::join(
            || self.update_build_files(&tree, &changed_files, has_same_files),
            || {
                rayon::join(
                    || self.update_sources(&tree, &changed_files, has_same_files),
                    update_index,
                )
            },
        );
        let project = Project::from_parts(tree, build_files, sources, &self.cache, Some(self));
        Project { index, ..project }
    }

    fn update_build_files(
        &self,
        tree: &Tree,
        changed_files: &[Name],
        has_same_files: bool,
    ) -> BuildFiles {
        let is_kconfig_unchanged =
            !changed_files.iter().any(|file| self.kconfig.depends_on_file(file));
        let kconfig = if is_kconfig_unchanged {
            self.kconfig.clone()
        } else {
            Arc::new(self.kconfig.reload_changed(tree, changed_files, &self.cache))
        };
        let is_kbuild_unchanged = (is_kconfig_unchanged
            || kconfig.collect_scalar_symbols() == self.kconfig.collect_scalar_symbols())
            && has_same_files
            && !changed_files.iter().any(|file| self.kbuild.depends_on_file(file));
        let kbuild = if is_kbuild_unchanged {
            self.kbuild.clone()
        } else {
            Arc::new(Kbuild::load(tree, &kconfig.collect_scalar_symbols(), &Cache::default()))
        };
        BuildFiles { kconfig, kbuild }
    }

    fn update_sources(
        &self,
        tree: &Tree,
        changed_files: &[Name],
        has_same_files: bool,
    ) -> ScannedSources {
        let scans = scan_cache::rescan_files(&self.tree, &self.scans, tree, changed_files);
        let list_includes = |scan: &Scan| {
            Vec::from_iter(scan.includes.iter().map(|include| (include.name, include.is_quoted)))
        };
        let has_same_includes = has_same_files
            && changed_files
                .iter()
                .filter_map(|file| tree.find_file(file))
                .all(|id| list_includes(&scans[id]) == list_includes(&self.scans[id]));
        let includes = if has_same_includes {
            self.includes.clone()
        } else {
            Arc::new(Includes::from_scans(tree, &scans))
        };
        ScannedSources { scans, includes, read_errors: self.read_errors.clone() }
    }

    /// The first call loads the index in parallel, so it must not come from parallel code.
    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::load(&self.tree, &self.cache))
    }

    /// Reuses the compile contexts of `previous` if it has the same Makefiles and include graph.
    fn from_parts(
        tree: Tree,
        build_files: BuildFiles,
        sources: ScannedSources,
        cache: &Cache,
        previous: Option<&Project>,
    ) -> Project {
        let mut project = Project {
            tree,
            kconfig: build_files.kconfig,
            kbuild: build_files.kbuild,
            scans: sources.scans,
            includes: sources.includes,
            overrides: Overrides::default(),
            unconfigured_files: Set::default(),
            cross_arch_includers: Map::default(),
            read_errors: sources.read_errors,
            index: OnceLock::new(),
            cache: cache.clone(),
        };
        let is_reusable = |previous: &&Project| {
            Arc::ptr_eq(&previous.kbuild, &project.kbuild)
                && Arc::ptr_eq(&previous.includes, &project.includes)
        };
        let compute_contexts = || match previous.filter(is_reusable) {
            Some(previous) => {
                (previous.unconfigured_files.clone(), previous.cross_arch_includers.clone())
            }
            None => rayon::join(
                || compile_contexts::find_unconfigured_files(&project),
                || compile_contexts::find_cross_arch_includers(&project),
            ),
        };
        let (overrides, (unconfigured_files, cross_arch_includers)) =
            rayon::join(|| compile_contexts::collect_overrides(&project), compute_contexts);
        project.overrides = overrides;
        project.unconfigured_files = unconfigured_files;
        project.cross_arch_includers = cross_arch_includers;
        project
    }

    /// Returns the diagnostics of all inputs, except those of preprocessor directives.
    pub fn collect_diagnostics(&self) -> Vec<InputDiagnostic> {
        [
            &self.kconfig.diagnostics[..],
            &self.kbuild.diagnostics,
            &self.read_errors,
            self.tree.diagnostics(),
        ]
        .concat()
    }

    /// Returns the identifiers with the symbol prefix that C code declares for another purpose.
    pub(crate) fn collect_declared_identifiers(&self) -> Set<Name> {
        let references = self.scans.par_iter().flat_map_iter(|scan| &scan.references);
        references
            .filter(|reference| reference.usage == Usage::Declared)
            .map(|reference| reference.name)
            .collect()
    }

    /// Returns whether `file` is also compiled without a configuration, and the other
    /// architectures that build or include it.
    pub(crate) fn get_compile_contexts(&self, file: FileId) -> (bool, Option<Set<ArchitectureId>>) {
        (
            self.unconfigured_files.contains(&file),
            self.cross_arch_includers.get(&file).map(|ids| ids.iter().copied().collect()),
        )
    }

    /// Returns the evaluated Makefiles, the files that they include, and the build system's own.
    pub(crate) fn list_makefiles(&self) -> Vec<Name> {
        let evaluated_files = self.kbuild.makefiles.iter().flat_map(|makefile| &makefile.files);
        let mut files = Vec::from_iter(evaluated_files.copied());
        if !files.is_empty() {
            let scripts = self.tree.paths_below("scripts").iter().copied();
            files.extend(scripts.filter(|file| file.starts_with("scripts/Makefile")));
            files.push("Makefile".into());
        }
        crate::base::deduplicate(files)
    }

    pub fn path(&self, file: FileId) -> Name {
        self.tree.files()[file]
    }

    /// Returns the architectures that may build or include `file`, based on its directory.
    pub(crate) fn list_architectures(&self, file: FileId) -> Vec<ArchitectureId> {
        let dialect = &self.tree.dialect;
        let Some(owner) = dialect.find_file_architecture(&self.path(file)) else {
            return dialect.architectures.indices().collect();
        };
        let includers = self.cross_arch_includers.get(&file).map_or(&[][..], Vec::as_slice);
        let uses_owner_directory = |id: ArchitectureId| {
            dialect.architectures[id].header_fallback == Some(dialect.architectures[owner].name)
        };
        dialect
            .architectures
            .indices()
            .filter(|id| *id == owner || uses_owner_directory(*id) || includers.contains(id))
            .collect()
    }
}
