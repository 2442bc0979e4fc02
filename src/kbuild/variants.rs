//! The result for a whole tree: the build variants of each source file.

use super::makefile::Makefile;
use super::scripts::is_makefile;
use super::targets::Linkage;
use crate::base::{
    Condition, FileId, IndexVec, InputDiagnostic, Location, Map, Name, index_vec, path,
};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};

/// One compilation of a file, with its linkage and condition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildVariant {
    pub linkage: Linkage,
    /// Includes the conditions of all enclosing directories.
    pub presence_condition: Condition,
    /// The condition under which the Makefile lists the object, if make reads that Makefile.
    pub(crate) local_condition: Condition,
    pub target: Name,
    /// The object or module that it is linked into first.
    pub(crate) link_target: Name,
    /// The index of the Makefile in [`Kbuild::makefiles`].
    pub(crate) makefile: usize,
    /// The line that lists the object.
    pub(crate) location: Location,
}

/// An object or directory that a Makefile lists and that make cannot build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MissingSource {
    /// The path from the root. A directory has a trailing slash.
    pub target: Name,
    /// Includes the conditions of all enclosing directories.
    pub presence_condition: Condition,
    /// The line that lists `target`.
    pub location: Location,
    /// The index of the Makefile in [`Kbuild::makefiles`].
    pub(crate) makefile: usize,
    pub linkage: Linkage,
}

#[derive(Serialize, Deserialize)]
pub struct Kbuild {
    pub(crate) makefiles: Vec<Makefile>,
    /// The variants of each file. Empty for a file that no Makefile lists.
    pub variants: IndexVec<FileId, Vec<BuildVariant>>,
    pub missing_sources: Vec<MissingSource>,
    /// The words of `name-m` while `name.o` is built in, which kbuild ignores, with their sources.
    pub(crate) ignored_parts: Vec<(FileId, BuildVariant)>,
    pub diagnostics: Vec<InputDiagnostic>,
}

impl BuildVariant {
    /// Returns the symbols that enable the object in its Makefile, from the outermost condition to
    /// the innermost.
    pub(crate) fn list_enabling_symbols(&self) -> Vec<Name> {
        self.local_condition.collect_positive_symbols()
    }
}

impl Kbuild {
    /// Maps each symbol to the sources that it enables in their own Makefiles.
    pub(crate) fn index_sources_by_symbol(&self) -> Map<Name, Vec<FileId>> {
        let mut sources: Map<Name, Vec<FileId>> = Map::default();
        for (file, variants) in self.variants.iter_enumerated() {
            for symbol in variants.iter().flat_map(BuildVariant::list_enabling_symbols) {
                let files = sources.entry(symbol).or_default();
                if files.last() != Some(&file) {
                    files.push(file);
                }
            }
        }
        sources
    }

    /// Returns the Makefile that lists `file`, or else that of the nearest directory above it.
    pub(crate) fn find_makefile(&self, tree: &Tree, file: FileId) -> Option<&Makefile> {
        if let Some(variant) = self.variants[file].first() {
            return Some(&self.makefiles[variant.makefile]);
        }
        let source = tree.files()[file];
        let enclosing = self.makefiles.iter().filter(|makefile| {
            makefile.directory.is_empty() || path::is_within(&source, &makefile.directory)
        });
        enclosing.max_by_key(|makefile| makefile.directory.len())
    }

    /// Whether a change to the content of `file` could change this result.
    pub(crate) fn depends_on_file(&self, file: &str) -> bool {
        is_makefile(file)
            || self.makefiles.iter().any(|makefile| makefile.files.iter().any(|path| *path == file))
    }

    /// Returns the result for a tree without Makefiles.
    pub(crate) fn empty(tree: &Tree) -> Kbuild {
        Kbuild {
            makefiles: Vec::new(),
            variants: index_vec![Vec::new(); tree.files().len()],
            missing_sources: Vec::new(),
            ignored_parts: Vec::new(),
            diagnostics: Vec::new(),
        }
    }

    /// Returns the condition under which `file` is compiled with a linkage that satisfies
    /// `accepts_linkage`.
    pub fn get_build_condition(
        &self,
        file: FileId,
        accepts_linkage: impl Fn(Linkage) -> bool,
    ) -> Condition {
        Condition::any(
            self.variants[file]
                .iter()
                .filter(|variant| accepts_linkage(variant.linkage))
                .map(|variant| &variant.presence_condition),
        )
    }
}
