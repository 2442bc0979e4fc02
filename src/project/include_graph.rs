//! Queries on the `#include` graph.

use super::Project;
use crate::base::path::SourceKind;
use crate::base::{ArchitectureId, Condition, FileId, Set, path};
use crate::cpp::Include;
use std::collections::VecDeque;

impl Project {
    pub(crate) fn is_header(&self, file: FileId) -> bool {
        SourceKind::Header.matches(&self.path(file))
    }

    /// Returns each `#include` that may resolve to `file`, with the file that contains it.
    pub(crate) fn find_direct_includers(
        &self,
        file: FileId,
    ) -> impl Iterator<Item = (FileId, &Include)> {
        self.includes.find_includers(&self.tree, &self.scans, file)
    }

    /// Returns whether `file` is in the include path of every file of `architecture`.
    pub(crate) fn is_public_header(&self, file: FileId, architecture: ArchitectureId) -> bool {
        let path = self.path(file).as_str();
        let architecture = &self.tree.dialect.architectures[architecture];
        match path::get_architecture_name(path) {
            Some(name) => {
                let relative_path = &path["arch/".len() + name.len() + 1..];
                let is_in_directory = |directory: &str| path::is_within(relative_path, directory);
                if architecture.header_fallback.is_some_and(|base| base == name) {
                    // The other architecture has a directory for this one.
                    is_in_directory("include")
                        || is_in_directory(&architecture.name) && self.is_header(file)
                } else {
                    architecture.name == name && is_in_directory("include")
                }
            }
            None => path.starts_with("include/"),
        }
    }

    /// Returns the condition under which the header `file` is included. It is true unless every
    /// `#include` of `file` depends on a symbol.
    pub(crate) fn compute_include_condition(
        &self,
        file: FileId,
        architecture: ArchitectureId,
    ) -> Condition {
        if !self.is_header(file) {
            return Condition::TRUE;
        }
        let mut disjunction = Condition::FALSE;
        for (includer, include) in self.find_direct_includers(file) {
            if self.list_architectures(includer).contains(&architecture) {
                let condition = self.get_cached_branches(includer).get_line_condition(include.line);
                if condition.collect_symbols().is_empty() {
                    return Condition::TRUE;
                }
                disjunction = disjunction.or(&condition);
            }
        }
        if disjunction.is_false() { Condition::TRUE } else { disjunction }
    }

    /// Returns `files` and their transitive includers, or `None` if their count exceeds `limit`.
    pub(crate) fn find_transitive_includers(
        &self,
        files: impl IntoIterator<Item = FileId>,
        limit: usize,
    ) -> Option<Set<FileId>> {
        let mut visited = Set::from_iter(files);
        let mut pending = VecDeque::from_iter(visited.iter().copied());
        while let Some(file) = pending.pop_front() {
            for (includer, _) in self.find_direct_includers(file) {
                if visited.insert(includer) {
                    pending.push_back(includer);
                }
                if visited.len() > limit {
                    return None;
                }
            }
        }
        Some(visited)
    }

    /// Returns `files` and what they include transitively through the `#include`s that
    /// `is_followed` accepts.
    pub(crate) fn find_transitive_includes(
        &self,
        mut files: Set<FileId>,
        is_followed: impl Fn(&Include) -> bool,
    ) -> Set<FileId> {
        let mut pending = Vec::from_iter(files.iter().copied());
        while let Some(file) = pending.pop() {
            for include in self.scans[file].includes.iter().filter(|include| is_followed(include)) {
                for target in self.includes.resolve_include(&self.tree, file, include) {
                    if files.insert(target) {
                        pending.push(target);
                    }
                }
            }
        }
        files
    }
}
