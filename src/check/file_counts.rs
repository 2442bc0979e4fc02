//! Counts the files in scope by whether coroner checked them.

use super::passes::undefined_references::is_defconfig;
use crate::base::{Name, Set, path};
use crate::project::Project;
use rayon::prelude::*;

/// The suffixes of languages that a build compiles and coroner does not read.
const UNSUPPORTED_SUFFIXES: [&str; 7] = [".rs", ".cc", ".cpp", ".cxx", ".hpp", ".s", ".asm"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    /// A Kconfig file or a defconfig.
    Kconfig,
    /// A Makefile, or C or assembly that the configuration applies to.
    Code,
    /// Part of a program that is built without the configuration, as in Linux's `tools/`.
    HostProgram,
    UnsupportedLanguage,
    /// Documentation, data and scripts.
    Other,
}

impl FileKind {
    /// Classifies `file`, which need not exist in `project`, since a change may have deleted it.
    pub(crate) fn classify(project: &Project, file: &str) -> FileKind {
        let dialect = &project.tree.dialect;
        let file_name = path::file_name(file);
        let is_makefile = || {
            let mut names = dialect.makefiles.iter();
            names.any(|name| file_name.starts_with(name.as_str()) || file_name.ends_with(".mk"))
        };
        if path::is_c_source(file) && dialect.has_code {
            let is_program = match project.tree.find_file(file) {
                Some(id) => project.is_host_program(id),
                None => dialect.is_foreign(file),
            };
            if is_program { FileKind::HostProgram } else { FileKind::Code }
        } else if UNSUPPORTED_SUFFIXES.iter().any(|suffix| file.ends_with(suffix)) {
            FileKind::UnsupportedLanguage
        } else if dialect.is_kconfig(file) || is_defconfig(file) {
            FileKind::Kconfig
        } else if !is_makefile() {
            FileKind::Other
        } else if dialect.is_foreign(file) {
            FileKind::HostProgram
        } else {
            FileKind::Code
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FileCounts {
    pub(crate) checked: usize,
    /// The files and directories that have a [`crate::base::InputDiagnostic`].
    pub(crate) skipped: usize,
    pub(crate) unsupported_language: usize,
    pub(crate) host_program: usize,
    /// The checked C files whose identifiers are unknown, since their brackets do not balance.
    pub(crate) unresolved: usize,
}

impl FileCounts {
    /// Counts `files`. Makefiles and sources count as checked only if `reads_code` is true.
    pub(crate) fn count_files(
        project: &Project,
        files: &[Name],
        skipped_files: &Set<Name>,
        reads_code: bool,
    ) -> FileCounts {
        let readable_files = files.par_iter().filter(|file| !skipped_files.contains(file));
        let kinds: Vec<FileKind> =
            readable_files.clone().map(|file| FileKind::classify(project, file)).collect();
        let is_unresolved = |file: &&Name| {
            project
                .tree
                .find_file(file)
                .is_some_and(|id| project.has_unknown_names(id) && !project.is_host_program(id))
        };
        let mut counts = FileCounts {
            skipped: skipped_files.len(),
            unresolved: readable_files.filter(is_unresolved).count(),
            ..FileCounts::default()
        };
        for kind in kinds {
            match kind {
                FileKind::Kconfig => counts.checked += 1,
                _ if !reads_code => {}
                FileKind::Code => counts.checked += 1,
                FileKind::HostProgram => counts.host_program += 1,
                FileKind::UnsupportedLanguage => counts.unsupported_language += 1,
                FileKind::Other => {}
            }
        }
        counts
    }
}
