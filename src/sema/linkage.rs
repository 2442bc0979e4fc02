//! Computes when a global name is in the image, in a module, or exported.

use super::UnitAnalyzer;
use crate::base::{ArchitectureSet, FileId, Name};
use crate::c::{IndexEntry, ItemKind, TokenKey};
use crate::logic::Bit;
use std::rc::Rc;

pub(super) struct GlobalDefinitions {
    /// True where a reference finds nothing to link to, unless in its own module. False on an
    /// architecture for which the name may come from outside the sources.
    pub(super) is_missing: Bit,
    /// Whether some file defines it without the help of a macro.
    pub(super) is_spelled_out: bool,
    /// Whether a change removed its last definition.
    pub(super) is_removed: bool,
    /// The modules that may define it, each with its condition.
    modules: Vec<(Name, Bit)>,
}

impl UnitAnalyzer<'_> {
    pub(super) fn find_providers(&mut self, name: TokenKey) -> Rc<GlobalDefinitions> {
        if let Some(known) = self.providers.get(&name) {
            return known.clone();
        }
        let project = self.project;
        let is_removed = self.is_last_definition_removed(name);
        let mut is_built_in = Bit::FALSE;
        let mut is_exported = Bit::FALSE;
        let mut modules = Vec::new();
        let mut defining_architectures = ArchitectureSet::EMPTY;
        let mut mentioning_architectures = ArchitectureSet::EMPTY;
        let mut has_definition = false;
        let mut is_spelled_out = is_removed;
        for (file, entry) in project.index().find_entries(name) {
            let may_provide = match entry.kind {
                ItemKind::Global => true,
                // An export that outlives the definition provides nothing.
                ItemKind::Export => !is_removed,
                ItemKind::Unknown => !project.is_header(file),
                _ => false,
            };
            if !may_provide {
                continue;
            }
            is_spelled_out |= entry.kind == ItemKind::Global;
            has_definition |= entry.kind != ItemKind::Unknown && !project.is_host_program(file);
            let architectures = project.get_file_architectures(file).users;
            if entry.kind == ItemKind::Unknown {
                mentioning_architectures |= architectures;
            }
            let line_condition = project.get_cached_branches(file).get_line_condition(entry.line);
            let links = self.get_link_targets(file);
            for link in links.iter() {
                let as_module = Bit::constant(link.module.is_some());
                let conditions = [
                    self.circuit.is_one_of(architectures),
                    !self.circuit.translate(&link.presence_condition, as_module).is_false,
                    !self.circuit.translate(&line_condition, as_module).is_false,
                ];
                let may_hold = self.circuit.all(conditions);
                if entry.kind != ItemKind::Unknown {
                    defining_architectures |= self.circuit.get_support(may_hold);
                }
                match link.module {
                    None => is_built_in = self.or(is_built_in, may_hold),
                    Some(module) => modules.push((module, may_hold)),
                }
                // The words of assembly are not told apart, and an unlisted file may be in any module.
                if entry.kind == ItemKind::Export || entry.line == 0 || link.is_unlisted {
                    let is_empty = self.encode_empty_export(file, entry);
                    let may_export = self.and(may_hold, !is_empty);
                    is_exported = self.or(is_exported, may_export);
                }
            }
        }
        // Only other architectures define it, unless this one does so through a macro or in assembly.
        if has_definition {
            let others = self.oracle.selected - defining_architectures - mentioning_architectures;
            defining_architectures |= others
                .iter()
                .filter(|&id| !project.is_mentioned_by_architecture(id, name))
                .collect();
        }
        let is_known = if is_removed {
            self.encode_removal(name)
        } else {
            self.circuit.is_one_of(defining_architectures)
        };
        let is_available_to_module = self.and(self.as_module, is_exported);
        let is_available_to_image = self.and(!self.as_module, is_built_in);
        let is_missing =
            self.circuit.all([is_known, !is_available_to_module, !is_available_to_image]);
        let providers =
            Rc::new(GlobalDefinitions { is_missing, is_spelled_out, is_removed, modules });
        self.providers.insert(name, providers.clone());
        providers
    }

    /// Returns a bit that is true where the macro of the export `entry` expands to nothing.
    fn encode_empty_export(&mut self, file: FileId, entry: IndexEntry) -> Bit {
        let project = self.project;
        let mut is_empty = Bit::FALSE;
        let mut may_have_text = Bit::FALSE;
        if entry.kind != ItemKind::Export || !project.has_restricted_export(entry.name) {
            return is_empty;
        }
        let export = project.describe_export(file, entry).into_iter();
        for (header, definition) in
            export.flat_map(|export| project.index().find_entries(export.macro_name))
        {
            let Some((code, item)) = self.find_item(header, &definition) else { continue };
            let presence = self.translate_line(header, definition.line);
            if definition.kind == ItemKind::Macro && code.source.items[item].body.is_empty() {
                is_empty = self.or(is_empty, presence.is_true);
            } else {
                may_have_text = self.or(may_have_text, !presence.is_false);
            }
        }
        self.and(is_empty, !may_have_text)
    }

    /// Returns a bit that is true where the current unit is in a module that may define `name`.
    pub(super) fn encode_own_module_definition(&mut self, name: TokenKey) -> Bit {
        let providers = self.find_providers(name);
        let own = providers.modules.iter().filter(|(module, _)| self.unit.modules.contains(module));
        let is_defined = self.circuit.any(own.map(|(_, condition)| *condition));
        self.and(self.as_module, is_defined)
    }
}
