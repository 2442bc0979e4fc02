//! The files of Linux that `conf` and `make prepare0` may read. The builds that fill the cache see
//! no other file, so these are the whole key of an entry.

use crate::base::Name;
use crate::base::path::{self, SourceKind};
use crate::tree::Tree;

/// The directories with headers that host programs and the generators of offsets include.
const HEADER_DIRECTORIES: [&str; 6] =
    ["arch", "include", "kernel", "security/selinux/include", "tools/arch", "tools/include"];

/// What a change to a file invalidates. Each variant invalidates more than the previous one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Invalidation {
    Nothing,
    /// Generated files, which make finds by their dependencies.
    GeneratedFiles,
    /// The output of `conf`.
    Configuration,
    /// Also the host programs and the results of probes.
    Everything,
}

/// The inputs on which a layer depends.
#[derive(Clone, Copy, Debug)]
pub(crate) enum InputSet {
    /// What building `conf` reads or runs: `scripts/` and the Makefiles.
    BuildSystem,
    All,
}

impl InputSet {
    /// `file` must be an input.
    pub(crate) fn contains(self, tree: &Tree, file: &str) -> bool {
        matches!(self, InputSet::All)
            || path::is_within(file, "scripts")
            || !path::is_c_source(file) && !tree.dialect.is_kconfig(file)
    }
}

pub(crate) fn classify_input(tree: &Tree, file: &str) -> Invalidation {
    let is_within = |directory| path::is_within(file, directory);
    let name = path::file_name(file);
    if tree.dialect.is_kconfig(file) {
        return Invalidation::Configuration;
    }
    if file == "Makefile" || is_within("scripts") {
        return Invalidation::Everything;
    }
    if file != "Kbuild" && !HEADER_DIRECTORIES.into_iter().any(is_within) || file.contains("/dts/")
    {
        return Invalidation::Nothing;
    }
    let is_generator = name.contains("offsets") || name == "bounds.c" || file.contains("/tools/");
    let is_architecture_makefile = name.starts_with("Makefile") && file.matches('/').count() == 2;
    match SourceKind::from_path(file) {
        Some(SourceKind::C | SourceKind::Assembly) if !is_generator => Invalidation::Nothing,
        Some(_) => Invalidation::GeneratedFiles,
        None if name.ends_with(".sh") => Invalidation::Everything,
        None if file.contains("/configs/") || is_within("arch") && is_architecture_makefile => {
            Invalidation::Configuration
        }
        None if is_within("kernel") && name == "Makefile" => Invalidation::Nothing,
        None => Invalidation::GeneratedFiles,
    }
}

pub(crate) fn list_inputs(tree: &Tree) -> Vec<Name> {
    let is_input = |file: &Name| classify_input(tree, file) != Invalidation::Nothing;
    tree.files().iter().copied().filter(is_input).collect()
}
