//! Finds the translation units that relied on a header for an `#include` that it has lost.

use crate::base::path::{self, SourceKind};
use crate::base::{ArchitectureId, FileId, Map, Set};
use crate::model::{Model, Stance};
use crate::project::Project;
use std::rc::Rc;

/// Follows `#include`s as the preprocessor does in one configuration.
pub(super) struct IncludeWalker<'a, 'm> {
    project: &'a Project,
    architecture: ArchitectureId,
    /// A model in which every symbol has a value.
    model: &'a mut Model<'m>,
    active_includes: Map<FileId, Rc<[FileId]>>,
}

impl<'a, 'm> IncludeWalker<'a, 'm> {
    pub(super) fn new(
        project: &'a Project,
        architecture: ArchitectureId,
        model: &'a mut Model<'m>,
    ) -> Self {
        IncludeWalker { project, architecture, model, active_includes: Map::default() }
    }

    /// Returns up to `limit` built units that reach the end of `header` before one of `lost_headers`.
    /// Half of them never include that, so their own code may need it.
    pub(super) fn find_exposed_units(
        &mut self,
        header: FileId,
        lost_headers: &[FileId],
        limit: usize,
    ) -> Vec<FileId> {
        let project = self.project;
        let mut units = Vec::new();
        for (unit, variants) in project.kbuild.variants.iter_enumerated() {
            if variants.is_empty() || !SourceKind::C.matches(&project.path(unit)) {
                continue;
            }
            let is_built = self.model.bit(&project.compute_build_condition(unit));
            if !self.model.is_possible(&[is_built], Stance::Ordinary) {
                continue;
            }
            let order = self.list_completed_files(unit);
            let Some(index) = order.iter().position(|&file| file == header) else { continue };
            if lost_headers.iter().any(|lost| !order[..index].contains(lost)) {
                let is_included_later = lost_headers.iter().all(|lost| order.contains(lost));
                // The fewer files precede the header, the fewer names it can rely on.
                units.push((is_included_later, index, unit));
            }
        }
        units.sort_unstable();
        let (never, later): (Vec<_>, Vec<_>) =
            units.into_iter().partition(|(is_later, ..)| !is_later);
        itertools::interleave(never, later).take(limit).map(|(_, _, unit)| unit).collect()
    }

    /// Returns the files of `unit` in the order in which the preprocessor reaches their ends.
    fn list_completed_files(&mut self, unit: FileId) -> Vec<FileId> {
        let mut order = Vec::new();
        let mut visited = Set::from_iter([unit]);
        let mut stack = vec![(unit, self.get_active_includes(unit), 0)];
        while let Some((file, includes, index)) = stack.pop() {
            let Some(&target) = includes.get(index) else {
                order.push(file);
                continue;
            };
            stack.push((file, includes, index + 1));
            if visited.insert(target) {
                stack.push((target, self.get_active_includes(target), 0));
            }
        }
        order
    }

    fn get_active_includes(&mut self, file: FileId) -> Rc<[FileId]> {
        if let Some(includes) = self.active_includes.get(&file) {
            return includes.clone();
        }
        let project = self.project;
        let mut includes = Vec::new();
        for include in &project.scans[file].includes {
            let condition = project.get_cached_branches(file).get_line_condition(include.line);
            let is_active = self.model.bit(&condition);
            if !self.model.is_possible(&[is_active], Stance::Ordinary) {
                continue;
            }
            let targets = project.includes.resolve_include(&project.tree, file, include);
            let is_visible = |target: &FileId| {
                !project.is_host_program(*target)
                    && project.list_architectures(*target).contains(&self.architecture)
            };
            // The architecture's header precedes the generic one, and both precede those of UAPI.
            let rank_target = |&target: &FileId| {
                let path = project.path(target);
                (path::get_architecture_name(&path).is_none(), path.contains("/uapi/"))
            };
            let generic = include
                .name
                .strip_prefix("asm/")
                .and_then(|name| project.tree.find_file(&format!("include/asm-generic/{name}")));
            includes
                .extend(targets.into_iter().filter(is_visible).min_by_key(rank_target).or(generic));
        }
        self.active_includes.entry(file).or_insert(includes.into()).clone()
    }
}
