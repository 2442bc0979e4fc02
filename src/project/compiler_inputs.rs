//! What the build passes to the compiler besides the source file.

use super::Project;
use crate::base::{ArchitectureId, FileId, path};
use crate::kbuild::Flag;

impl Project {
    /// Returns the indexes of the Makefiles whose flags may apply to `unit`.
    fn list_governing_makefiles(&self, unit: FileId) -> impl Iterator<Item = usize> {
        let unit_path = self.path(unit);
        let makefiles = self.kbuild.makefiles.iter().enumerate();
        makefiles.filter_map(move |(index, makefile)| {
            let is_ancestor =
                !makefile.directory.is_empty() && path::is_within(&unit_path, &makefile.directory);
            let lists_unit =
                || self.kbuild.variants[unit].iter().any(|variant| variant.makefile == index);
            (is_ancestor || lists_unit()).then_some(index)
        })
    }

    /// Returns the headers that `-include` may add to `unit`.
    pub(crate) fn list_forced_includes(&self, unit: FileId) -> Vec<FileId> {
        let mut headers = Vec::from_iter(
            self.tree.dialect.forced_includes.iter().filter_map(|path| self.tree.find_file(path)),
        );
        for variant in &self.kbuild.variants[unit] {
            for flag in &self.kbuild.makefiles[variant.makefile].flags {
                if let Flag::Include(name) = flag {
                    headers.extend(
                        self.includes
                            .find_files_named(name)
                            .filter(|&file| !self.is_host_program(file)),
                    );
                }
            }
        }
        headers
    }

    /// Returns whether a Makefile whose flags may apply to `unit` contains `text`.
    pub(crate) fn has_makefile_text(&self, unit: FileId, text: &str) -> bool {
        let mut files = self
            .list_governing_makefiles(unit)
            .flat_map(|index| &self.kbuild.makefiles[index].files);
        files.any(|file| self.tree.file_contains(file, text))
    }

    /// Returns whether the Kbuild files of `architecture` name the header `name`, which is in `asm/`.
    pub(crate) fn may_generate_header(&self, architecture: ArchitectureId, name: &str) -> bool {
        let architecture = &self.tree.dialect.architectures[architecture];
        let directories =
            [Some(architecture.name), architecture.header_fallback].into_iter().flatten();
        let mut files = itertools::iproduct!(
            directories,
            ["Makefile", "include/asm/Kbuild", "include/uapi/asm/Kbuild"]
        );
        files.any(|(directory, file)| {
            self.tree.file_contains(&format!("arch/{directory}/{file}"), path::file_name(name))
        })
    }

    /// Returns whether `unit` includes a header of the host's C library, although the dialect
    /// builds without one. It then links against that library.
    pub(crate) fn includes_host_header(&self, unit: FileId) -> bool {
        self.scans[unit].includes.iter().any(|include| {
            !include.is_quoted
                && self.tree.dialect.host_headers.contains(&include.name)
                && self.get_cached_branches(unit).get_line_condition(include.line).is_true()
        })
    }
}
