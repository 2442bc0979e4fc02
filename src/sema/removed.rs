//! Decides whether a name is missing because a change removed it.

use super::UnitAnalyzer;
use crate::base::ArchitectureSet;
use crate::c::{ItemKind, NamedItem, TokenKey};
use crate::logic::Bit;

impl<'a> UnitAnalyzer<'a> {
    pub(super) fn list_removed_items(&self, name: TokenKey) -> std::slice::Iter<'a, NamedItem> {
        self.project.removed_items(name).iter()
    }

    /// Returns a bit that is true on the architectures that had a removed item of `name`.
    pub(super) fn encode_removal(&mut self, name: TokenKey) -> Bit {
        let dialect = &self.project.tree.dialect;
        let owners = self
            .list_removed_items(name)
            .map(|item| dialect.find_file_architecture(&item.location.path));
        owners
            .collect::<Option<ArchitectureSet>>()
            .map_or(Bit::TRUE, |owners| self.circuit.is_one_of(owners))
    }

    /// Returns whether the change removed a global definition of `name`, and no linked file of
    /// the same architectures may have another.
    pub(super) fn is_last_definition_removed(&mut self, name: TokenKey) -> bool {
        if !self.list_removed_items(name).any(|item| item.kind == ItemKind::Global) {
            return false;
        }
        let project = self.project;
        let is_affected = self.encode_removal(name);
        let affected = self.circuit.get_support(is_affected);
        !project.index().find_entries(name).any(|(file, entry)| {
            (entry.kind == ItemKind::Global
                || entry.kind == ItemKind::Unknown && !project.is_header(file))
                && !(project.get_file_architectures(file).users & affected).is_empty()
                && !self.get_link_targets(file).is_empty()
        })
    }

    /// Returns whether the current unit may have included a removed declaration of `name`.
    pub(super) fn was_declaration_visible(&self, name: TokenKey) -> bool {
        let project = self.project;
        let is_unit_changed = project
            .removals()
            .is_some_and(|removals| removals.is_changed(project.path(self.unit.file)));
        self.list_removed_items(name).any(|item| {
            let is_header = item.location.path.ends_with(".h");
            match project.tree.find_file(&item.location.path) {
                Some(file) if self.closure.contains(file) => true,
                // The change may have removed the `#include` as well.
                Some(file) => {
                    is_header
                        && (is_unit_changed
                            || !project.get_file_architectures(file).public.is_empty())
                }
                None => is_header,
            }
        })
    }
}
