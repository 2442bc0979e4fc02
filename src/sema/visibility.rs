//! Computes the conditions under which a translation unit includes a file.

use super::UnitAnalyzer;
use super::include_closure::Inclusion;
use crate::base::{ArchitectureSet, FileId, Map, Set};
use crate::logic::Bit;
use std::collections::VecDeque;

/// The conditions of this many nested conditional `#include`s count. Outer ones count as true.
const MAX_CONDITION_DEPTH: u8 = 3;

impl UnitAnalyzer<'_> {
    /// Returns a bit that is true where the current unit may include `file`.
    pub(super) fn compute_visibility(&mut self, file: FileId) -> Bit {
        self.compute_visibility_at_depth(file, 0)
    }

    fn compute_visibility_at_depth(&mut self, file: FileId, depth: u8) -> Bit {
        let Inclusion { always, sometimes, .. } = self.closure.get_inclusion(file);
        if always == self.unit.architectures {
            return Bit::TRUE;
        }
        if always == sometimes || depth == MAX_CONDITION_DEPTH {
            return self.circuit.is_one_of(sometimes);
        }
        if let Some(&known) = self.unit.visibilities.get(&(file, depth)) {
            return known;
        }
        let mut is_visible = self.circuit.is_one_of(always);
        for (source, edge) in self.closure.find_entry_edges(self.project, file) {
            let conditions = [
                self.circuit.is_one_of(edge.architectures),
                !self.translate_line(source, edge.line).is_false,
                self.compute_visibility_at_depth(source, depth + 1),
            ];
            let is_followed = self.circuit.all(conditions);
            is_visible = self.or(is_visible, is_followed);
        }
        self.unit.visibilities.insert((file, depth), is_visible);
        is_visible
    }

    /// Returns the architectures on which the current unit must include `file`.
    pub(super) fn find_certain_inclusion(&self, file: FileId) -> ArchitectureSet {
        let mut reached = Map::from_iter([(self.unit.file, self.unit.architectures)]);
        let mut pending = VecDeque::from([self.unit.file]);
        while let Some(source) = pending.pop_front() {
            let source_architectures = reached[&source];
            for edge in self.project.list_include_edges(source) {
                let architectures = source_architectures & edge.certain;
                let known = reached.entry(edge.target).or_default();
                if !architectures.is_subset(*known) {
                    *known |= architectures;
                    pending.push_back(edge.target);
                }
            }
        }
        reached.get(&file).copied().unwrap_or_default()
    }

    /// Returns a bit that is true where some file may include the public header `file`.
    pub(super) fn compute_global_inclusion(&mut self, file: FileId) -> Bit {
        if let Some(&known) = self.inclusions.get(&file) {
            return known;
        }
        let project = self.project;
        let public = project.get_file_architectures(file).public;
        let mut has_includer = false;
        // The unconditional `#include`s so far. Thousands of files may have the same one.
        let mut resolved = Set::default();
        let mut unconditional = ArchitectureSet::EMPTY;
        let mut conditional = Vec::new();
        for (includer, include) in project.find_direct_includers(file) {
            let architectures = project.get_file_architectures(includer).users & public;
            if architectures.is_subset(unconditional)
                || resolved.contains(&(include.name, architectures))
            {
                continue;
            }
            has_includer = true;
            let key = (include.name, architectures);
            let targets = project.resolve_on_architectures(includer, include);
            let architectures = targets
                .iter()
                .find(|(target, _)| *target == file)
                .map_or(ArchitectureSet::EMPTY, |(_, set)| *set & architectures);
            let condition = project.get_cached_branches(includer).get_line_condition(include.line);
            if condition.collect_symbols().is_empty() {
                unconditional |= architectures;
                resolved.insert(key);
            } else {
                conditional.push((architectures, condition));
            }
            if unconditional == public {
                break;
            }
        }
        // A compiler flag or a computed `#include` may name a header that nothing else includes.
        let mut is_included =
            self.circuit.is_one_of(if has_includer { unconditional } else { public });
        for (architectures, condition) in conditional {
            if !architectures.is_subset(unconditional) {
                let is_architecture = self.circuit.is_one_of(architectures);
                let may_hold = !self.circuit.translate(&condition, self.as_module).is_false;
                let is_followed = self.and(is_architecture, may_hold);
                is_included = self.or(is_included, is_followed);
            }
        }
        self.inclusions.insert(file, is_included);
        is_included
    }
}
