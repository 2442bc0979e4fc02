//! The `#include` graph with the architectures on which each edge exists.

use crate::base::{ArchitectureId, ArchitectureSet, FileId, Name, Set, path, split_words};
use crate::c::{TokenKey, compute_token_key, find_macro_names};
use crate::cpp::Include;
use crate::project::Project;

#[derive(Clone, Copy)]
pub(crate) struct IncludeEdge {
    pub(crate) target: FileId,
    pub(crate) line: u32,
    pub(crate) architectures: ArchitectureSet,
    /// Those on which the `#include` is always compiled, and has no other possible target.
    pub(crate) certain: ArchitectureSet,
    /// Whether the `#include` is inside an `#if` that tests a symbol.
    pub(crate) is_conditional: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct FileArchitectures {
    /// Those that may build or include the file.
    pub(crate) users: ArchitectureSet,
    /// Those that have it in the include path of every file.
    pub(crate) public: ArchitectureSet,
}

impl Project {
    pub(crate) fn get_file_architectures(&self, file: FileId) -> FileArchitectures {
        *self.index().files[file].architectures.get_or_init(|| {
            let all = self.tree.dialect.architectures.indices();
            let public = all.filter(|&id| self.is_public_header(file, id)).collect();
            FileArchitectures {
                users: public | self.list_architectures(file).into_iter().collect(),
                public,
            }
        })
    }

    pub(crate) fn list_include_edges(&self, file: FileId) -> &[IncludeEdge] {
        self.index().files[file].include_edges.get_or_init(|| {
            let mut edges = Vec::new();
            for include in &self.scans[file].includes {
                let condition = self.get_cached_branches(file).get_line_condition(include.line);
                let value = condition.evaluate_in_c();
                if value == Some(false) {
                    continue;
                }
                let is_conditional = value.is_none() && !condition.collect_symbols().is_empty();
                let targets = self.resolve_on_architectures(file, include);
                let mut covered = ArchitectureSet::EMPTY;
                let mut ambiguous = ArchitectureSet::EMPTY;
                // A public header hides its `uapi` counterpart, and includes that itself.
                for &(_, architectures) in targets
                    .iter()
                    .filter(|(target, _)| !self.tree.dialect.is_uapi_header(&self.path(*target)))
                {
                    ambiguous |= covered & architectures;
                    covered |= architectures;
                }
                for (target, architectures) in targets {
                    let certain = if value.is_some() {
                        architectures - ambiguous
                    } else {
                        ArchitectureSet::EMPTY
                    };
                    edges.push(IncludeEdge {
                        target,
                        line: include.line,
                        architectures,
                        certain,
                        is_conditional,
                    });
                }
            }
            edges.into()
        })
    }

    /// Returns the possible targets of `include`, a directive of `file`, each with the
    /// architectures on which it may be the one.
    pub(crate) fn resolve_on_architectures(
        &self,
        file: FileId,
        include: &Include,
    ) -> Vec<(FileId, ArchitectureSet)> {
        let dialect = &self.tree.dialect;
        let mut targets = self.includes.resolve_include(&self.tree, file, include);
        let is_public = |&target: &FileId| !self.get_file_architectures(target).public.is_empty();
        if !include.is_quoted {
            if targets.iter().any(is_public) {
                targets.retain(|target| is_public(target));
            }
            // Such a header is in the include path only of an architecture that extends another.
            for other in self.includes.find_files_named(path::file_name(&include.name)) {
                let other_path = self.path(other);
                let base = other_path.strip_suffix(include.name.as_str());
                if base.is_some_and(|base| base.ends_with('/') && !base.contains("include/"))
                    && is_public(&other)
                {
                    targets.push(other);
                }
            }
            let wrapped_name = include.name.strip_prefix("uapi/asm/");
            targets.extend(
                wrapped_name.and_then(|name| {
                    self.tree.find_file(&format!("include/uapi/asm-generic/{name}"))
                }),
            );
        }
        // kbuild wraps a header of `asm-generic` only for an architecture that lacks its own.
        let paths = targets.iter().map(|&target| self.path(target));
        let owners = paths
            .filter(|path| !dialect.is_uapi_header(path))
            .filter_map(|path| dialect.find_file_architecture(&path));
        let owners: ArchitectureSet = owners.collect();
        let find_architectures = |target: FileId| {
            let architectures = self.get_file_architectures(target);
            if self.path(target).contains("/asm-generic/") {
                architectures.public - owners
            } else if include.is_quoted
                || include.name.contains("../")
                || architectures.public.is_empty()
            {
                architectures.users
            } else {
                architectures.public
            }
        };
        targets.into_iter().map(|target| (target, find_architectures(target))).collect()
    }

    /// Returns whether the headers or the top Makefile of `architecture` contain the word `name`.
    pub(crate) fn is_mentioned_by_architecture(
        &self,
        architecture: ArchitectureId,
        name: TokenKey,
    ) -> bool {
        let collect_words = || {
            let description = &self.tree.dialect.architectures[architecture];
            let directories =
                [Some(description.name), description.header_fallback].into_iter().flatten();
            let mut words = Set::default();
            for directory in directories.map(|name| format!("arch/{name}")) {
                for file in self.tree.files_below(&directory) {
                    let path = self.path(file);
                    let is_makefile = path::parent_directory(&path) == directory
                        && path::file_name(&path).starts_with("Makefile");
                    if is_makefile || self.is_public_header(file, architecture) {
                        let text = self.tree.read_text(&path).unwrap_or_default();
                        words.extend(split_words(&text).map(compute_token_key));
                    }
                }
            }
            words
        };
        self.index().architecture_words[architecture].get_or_init(collect_words).contains(&name)
    }

    /// Returns whether `file` has a `#define` of `name`. The index omits most constants.
    pub(crate) fn defines_macro(&self, file: FileId, name: Name) -> bool {
        let list_names = || -> Set<TokenKey> {
            let text = self.tree.read(&self.path(file)).unwrap_or_default();
            find_macro_names(&text).map(|(_, name)| compute_token_key(name)).collect()
        };
        let names = self.index().files[file].macro_names.get_or_init(|| Box::new(list_names()));
        names.contains(&compute_token_key(&name))
    }
}
