//! Resolves each `#include` to its possible target files. Include paths are not evaluated, so the
//! result is an over-approximation.

use super::scan::{Include, Scan};
use crate::base::{FileId, IndexVec, Map, Name, path};
use crate::tree::Tree;
use rayon::prelude::*;
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock};

pub(crate) type IncludeTargets = SmallVec<FileId, 4>;

pub(crate) struct Includes {
    /// Maps a file name to the files that have it.
    files_by_name: Map<&'static str, SmallVec<FileId, 2>>,
    /// Maps a file name to the `#include`s that end in it, each as the including file and an index
    /// into its `Scan::includes`.
    directives_by_file_name: Map<&'static str, Vec<(FileId, u32)>>,
    /// Maps the path in an `#include` to its candidates, which are computed lazily.
    candidates: Map<Name, OnceLock<Box<[IncludeCandidate]>>>,
    /// For each file, the targets of each of its `#include`s, which are computed lazily.
    resolved_targets: IndexVec<FileId, OnceLock<Box<[IncludeTargets]>>>,
}

/// A file whose path ends in the path that an `#include` names.
struct IncludeCandidate {
    file: FileId,
    is_system: bool,
    is_foreign: bool,
}

impl Includes {
    #[tracing::instrument(skip_all)]
    pub(crate) fn from_scans(tree: &Tree, scans: &IndexVec<FileId, Arc<Scan>>) -> Includes {
        let index_files = || {
            let mut files_by_name: Map<_, SmallVec<_, _>> = Map::default();
            for (id, file) in
                tree.files().iter_enumerated().filter(|(_, file)| path::is_c_source(file))
            {
                files_by_name.entry(path::file_name(file.as_str())).or_default().push(id);
            }
            files_by_name
        };
        let index_directives = || {
            let mut directives_by_path: Map<Name, Vec<_>> = Map::default();
            for (file, scan) in scans.iter_enumerated() {
                for (include, index) in scan.includes.iter().zip(0..) {
                    directives_by_path.entry(include.name).or_default().push((file, index));
                }
            }
            let candidates =
                directives_by_path.keys().map(|&name| (name, OnceLock::new())).collect();
            let mut directives_by_file_name: Map<_, Vec<_>> = Map::default();
            for (name, mut directives) in directives_by_path {
                directives_by_file_name
                    .entry(path::file_name(name.as_str()))
                    .or_default()
                    .append(&mut directives);
            }
            (directives_by_file_name, candidates)
        };
        let (files_by_name, (mut directives_by_file_name, candidates)) =
            rayon::join(index_files, index_directives);
        directives_by_file_name.par_iter_mut().for_each(|(_, directives)| directives.sort());
        let resolved_targets = scans.iter().map(|_| OnceLock::new()).collect();
        Includes { files_by_name, directives_by_file_name, candidates, resolved_targets }
    }

    /// Returns the files with the file name `name`, in any directory.
    pub(crate) fn find_files_named(&self, name: &str) -> impl Iterator<Item = FileId> + use<'_> {
        self.files_by_name.get(name).into_iter().flatten().copied()
    }

    /// Returns each `#include` of `file` with its possible targets.
    pub(crate) fn resolve_file_includes<'a>(
        &'a self,
        tree: &Tree,
        scans: &'a IndexVec<FileId, Arc<Scan>>,
        file: FileId,
    ) -> impl Iterator<Item = (&'a Include, &'a IncludeTargets)> + use<'a> {
        let includes = &scans[file].includes;
        let resolve =
            || includes.iter().map(|include| self.resolve_include(tree, file, include)).collect();
        includes.iter().zip(self.resolved_targets[file].get_or_init(resolve))
    }

    /// Returns the possible targets of `include`, a directive of the file `from`.
    pub(crate) fn resolve_include(
        &self,
        tree: &Tree,
        from: FileId,
        include: &Include,
    ) -> IncludeTargets {
        let files = tree.files();
        let name = include.name.as_str();
        let from = files[from].as_str();
        if include.is_quoted
            && let Some(relative_path) = path::join(path::parent_directory(from), name)
            && let Some(file) = tree.find_file(&relative_path)
        {
            return [file].into_iter().collect();
        }
        let is_foreign = tree.dialect.is_foreign(from);
        let mut system_targets = IncludeTargets::new();
        let mut nearest_targets = IncludeTargets::new();
        let mut max_shared_depth = 0;
        let cached_candidates = self.candidates.get(&include.name).into_iter();
        let candidates = cached_candidates.flat_map(|cached_candidates| {
            cached_candidates.get_or_init(|| self.find_candidates(tree, name))
        });
        for candidate in candidates.filter(|candidate| is_foreign || !candidate.is_foreign) {
            if candidate.is_system && !is_foreign {
                system_targets.push(candidate.file);
                continue;
            }
            let shared_depth = path::count_common_directories(from, &files[candidate.file]);
            if shared_depth >= max_shared_depth
                && (shared_depth > 0 || !is_foreign || strip_relative_prefix(name) != name)
            {
                if shared_depth > max_shared_depth {
                    nearest_targets.clear();
                }
                max_shared_depth = shared_depth;
                nearest_targets.push(candidate.file);
            }
        }
        if system_targets.is_empty() || max_shared_depth > 1 {
            system_targets.extend(nearest_targets);
        }
        system_targets
    }

    fn find_candidates(&self, tree: &Tree, name: &str) -> Box<[IncludeCandidate]> {
        let create_candidate = |file: FileId| {
            let path = tree.files()[file].as_str();
            let strip_generic_path =
                || path.strip_suffix(name.strip_prefix("asm/")?)?.strip_suffix("asm-generic/");
            let base =
                path.strip_suffix(strip_relative_prefix(name)).or_else(strip_generic_path)?;
            (base.is_empty() || base.ends_with('/')).then(|| IncludeCandidate {
                file,
                is_system: is_system_directory(base),
                is_foreign: tree.dialect.is_foreign(path),
            })
        };
        self.find_files_named(path::file_name(name)).filter_map(create_candidate).collect()
    }

    /// Returns each file that may include `file`, with the `#include` directive.
    pub(crate) fn find_includers<'a>(
        &'a self,
        tree: &'a Tree,
        scans: &'a IndexVec<FileId, Arc<Scan>>,
        file: FileId,
    ) -> impl Iterator<Item = (FileId, &'a Include)> {
        let directives = self
            .directives_by_file_name
            .get(path::file_name(&tree.files()[file]))
            .into_iter()
            .flatten();
        directives.map(|&(from, index)| (from, &scans[from].includes[index as usize])).filter(
            move |(from, include)| {
                *from != file && self.resolve_include(tree, *from, include).contains(&file)
            },
        )
    }
}

/// Returns the part of `name` after its last `..`, which is a suffix of the target's path for every
/// search directory.
fn strip_relative_prefix(name: &str) -> &str {
    name.rsplit_once("../").map_or(name, |(_, rest)| rest).trim_start_matches("./")
}

/// Whether `base` is `include/`, `arch/*/include/`, or `uapi/` in one of them.
fn is_system_directory(base: &str) -> bool {
    let base = base.strip_suffix("uapi/").unwrap_or(base);
    let below_arch = base.strip_prefix("arch/").and_then(|rest| rest.split_once('/'));
    below_arch.map_or(base, |(_, rest)| rest) == "include/"
}
