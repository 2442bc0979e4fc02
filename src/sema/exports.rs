//! Applies modpost's rules for the exports that only some modules may use.

use super::UnitAnalyzer;
use super::error::{BuildErrorKind, ErrorDetail, PendingError};
use crate::base::path;
use crate::c::{
    ExportRestriction, ItemKind, Namespace, PROPRIETARY_LICENSE, TokenKey, compute_token_key,
    matches_module,
};
use crate::logic::Bit;

impl UnitAnalyzer<'_> {
    /// Returns the error if the module of the current unit may not use the export of `name`.
    /// `is_external` is true where the unit has no definition of it.
    pub(super) fn find_import_error(
        &mut self,
        name: TokenKey,
        is_external: Bit,
    ) -> Option<PendingError> {
        let project = self.project;
        // A unit that is in several modules may have other headers in each.
        if self.unit.modules.len() != 1
            || !self.unit.is_proprietary && !project.has_restricted_export(name)
        {
            return None;
        }
        let mut restriction = None;
        let mut is_rejected = Bit::FALSE;
        let mut may_be_accepted = self.encode_own_module_definition(name);
        for (file, entry) in
            project.index().find_entries(name).filter(|(_, entry)| entry.kind == ItemKind::Export)
        {
            let mut is_exported = Bit::FALSE;
            for link in self.get_link_targets(file).iter() {
                let presence = self
                    .circuit
                    .translate(&link.presence_condition, Bit::constant(link.module.is_some()));
                is_exported = self.or(is_exported, !presence.is_false);
            }
            let presence = self.translate_line(file, entry.line);
            let restrictions = project
                .describe_export(file, entry)
                .into_iter()
                .flat_map(|export| &export.restrictions);
            let mut is_permitted = !presence.is_false;
            for &other in restrictions {
                let is_satisfied = self.encode_satisfied_restriction(other);
                is_permitted = self.and(is_permitted, is_satisfied);
                if is_satisfied != Bit::TRUE {
                    restriction.get_or_insert(other);
                    let is_violated =
                        self.circuit.all([is_exported, presence.is_true, !is_satisfied]);
                    is_rejected = self.or(is_rejected, is_violated);
                }
            }
            let is_permitted = self.and(is_exported, is_permitted);
            may_be_accepted = self.or(may_be_accepted, is_permitted);
        }
        let condition =
            self.circuit.all([self.as_module, is_external, is_rejected, !may_be_accepted]);
        let error = PendingError::new(name, BuildErrorKind::RejectedImport, condition);
        Some(PendingError { detail: ErrorDetail::Restriction(restriction?), ..error })
    }

    /// Returns a bit that is true where the unit's module may satisfy `restriction`.
    fn encode_satisfied_restriction(&mut self, restriction: ExportRestriction) -> Bit {
        match restriction {
            ExportRestriction::GplOnly => Bit::constant(!self.unit.is_proprietary),
            ExportRestriction::Modules(patterns) => {
                let mut names = self
                    .unit
                    .modules
                    .iter()
                    .map(|module| path::file_name(module).trim_end_matches(".o"));
                Bit::constant(names.any(|name| matches_module(&patterns, name)))
            }
            ExportRestriction::Namespace(namespace) => {
                let name = compute_token_key(&namespace);
                if let Some(&known) = self.unit.imported_namespaces.get(&name) {
                    return known;
                }
                let is_imported = self.encode_module_tag(name, true);
                self.unit.imported_namespaces.insert(name, is_imported);
                is_imported
            }
        }
    }

    pub(super) fn has_proprietary_license(&mut self) -> bool {
        !self.unit.modules.is_empty()
            && self.encode_module_tag(PROPRIETARY_LICENSE, false) == Bit::TRUE
    }

    /// Returns a bit that is true where a source of the unit's module may have the tag `name`. With
    /// `counts_headers`, so may any header, since any of those sources may include it.
    fn encode_module_tag(&mut self, name: TokenKey, counts_headers: bool) -> Bit {
        let project = self.project;
        let mut has_tag = Bit::FALSE;
        for (file, entry) in project.index().find_entries(Namespace::ModuleTag.qualify(name)) {
            let is_in_module = if project.is_header(file) {
                let is_near = || {
                    path::is_within(
                        &project.path(self.unit.file),
                        path::parent_directory(&project.path(file)),
                    )
                };
                counts_headers && (self.closure.contains(file) || is_near())
            } else {
                let links = self.get_link_targets(file);
                links.iter().any(|link| {
                    link.module.is_some_and(|module| self.unit.modules.contains(&module))
                })
            };
            if is_in_module {
                let is_omitted = self.translate_line(file, entry.line).is_false;
                has_tag = self.or(has_tag, !is_omitted);
            }
        }
        has_tag
    }
}
