//! Checks a definition against the other declarations of its name: it must be the only definition,
//! and a global function must have a prototype.

use super::error::{BuildErrorKind, EntityKind, PendingError};
use super::resolve::{DeclarationSite, Resolution};
use super::{LookupScope, UnitAnalyzer};
use crate::base::{FileId, Location};
use crate::c::{IndexEntry, Item, ItemKind};
use crate::logic::Bit;
use crate::project::AnalyzedFile;

const LINKAGE_SPECIFIERS: [&str; 4] = ["static", "extern", "weak", "__weak__"];

fn has_heading_word(code: &AnalyzedFile, item: &Item, word: &str) -> bool {
    let mut identifiers = code.source.list_identifiers(item.heading.clone());
    identifiers.any(|(token, _)| code.source.get_token_text(token) == word)
}

/// Returns whether C allows no other definition of the name of `item` in the unit.
fn is_exclusive_definition(code: &AnalyzedFile, item: &Item) -> bool {
    let is_extern_inline = || has_heading_word(code, item, "extern");
    match item.kind {
        ItemKind::Tag | ItemKind::Enumerator => true,
        ItemKind::Global | ItemKind::Static => {
            !item.is_generated() && !item.is_tentative_definition() && !is_extern_inline()
        }
        _ => false,
    }
}

/// Returns whether an earlier `static` prototype, or a macro of its own file, may give the
/// definition `item` another linkage than its heading shows.
fn may_have_other_linkage(code: &AnalyzedFile, item: &Item) -> bool {
    let source = &code.source;
    source.items.iter().any(|other| match other.kind {
        ItemKind::Macro => has_heading_word(code, item, source.get_token_text(other.name_token)),
        _ => {
            other.name == item.name
                && other.body.is_empty()
                && has_heading_word(code, other, "static")
        }
    })
}

impl UnitAnalyzer<'_> {
    /// Returns the errors of `item` as a definition in a source of the current unit.
    pub(super) fn find_conflicts(&mut self, code: &AnalyzedFile, item: usize) -> Vec<PendingError> {
        let item = &code.source.items[item];
        let is_global = item.kind == ItemKind::Global;
        let mut errors = Vec::new();
        if !is_global && !is_exclusive_definition(code, item) {
            return errors;
        }
        let resolution = self.resolve(item.name, LookupScope::TranslationUnit);
        if resolution.sites.len() < 2 && !is_global {
            return errors;
        }
        // A macro may rename the definition.
        let written_name =
            self.resolve(code.source.get_token_key(item.name_token), LookupScope::TranslationUnit);
        let macros = written_name.sites.iter().filter(|site| site.entry.kind.is_macro());
        let is_macro = self.encode_visible_declaration(macros);
        let is_compiled = self.translate_token(code, item.condition_token).is_true;
        let is_defined = self.and(is_compiled, !is_macro);

        let mut conflicts = Vec::new();
        if is_exclusive_definition(code, item) {
            for site in &resolution.sites {
                let is_active = if site.entry.kind.is_macro() { is_compiled } else { is_defined };
                conflicts.extend(
                    self.find_redefinition(code, item, is_active, site, &resolution)
                        .map(|conflict| (BuildErrorKind::Redefined, conflict)),
                );
            }
        }
        if is_global && !item.is_weak && !item.is_optional {
            for (file, entry) in self.project.index().find_entries(item.name) {
                if entry.kind == ItemKind::Global
                    && file != code.file
                    && !self.project.is_header(file)
                {
                    conflicts.extend(
                        self.find_multiple_definition(is_defined, file, entry)
                            .map(|conflict| (BuildErrorKind::MultiplyDefined, conflict)),
                    );
                }
            }
        }
        let entity = EntityKind::from_item(item.kind, item.parameters.is_some());
        for (kind, (condition, other)) in conflicts {
            errors.push(PendingError::new(item.name, kind, condition).with_lines(entity, [other]));
        }
        if is_global && item.parameters.is_some() && !item.is_optional {
            errors.extend(self.find_missing_prototype(item, is_defined, &resolution));
        }
        if !errors.is_empty() && may_have_other_linkage(code, item) {
            errors.retain(|error| error.kind != BuildErrorKind::MultiplyDefined);
        }
        // A macro may give the definition another linkage.
        for error in errors.iter_mut().filter(|error| error.kind != BuildErrorKind::Redefined) {
            let has_other_linkage =
                self.encode_specifier(code, item.heading.clone(), &LINKAGE_SPECIFIERS);
            error.condition = self.and(error.condition, !has_other_linkage);
        }
        let add_site = |error: PendingError| {
            error.with_site(
                self.locate_token(code, item.name_token),
                code.source.get_token_text(item.name_token).into(),
            )
        };
        errors.into_iter().map(add_site).collect()
    }

    /// Returns the condition under which the unit also compiles the definition at `site`, and its
    /// location. `is_active` is true where `item` is compiled.
    fn find_redefinition(
        &mut self,
        code: &AnalyzedFile,
        item: &Item,
        is_active: Bit,
        site: &DeclarationSite,
        resolution: &Resolution,
    ) -> Option<(Bit, Location)> {
        let scope = LookupScope::TranslationUnit;
        // Two definitions in one file are reported at the second.
        let is_later = site.file == code.file
            && site.entry.line >= code.source.get_token_line(item.condition_token);
        if is_later || matches!(site.entry.kind, ItemKind::Declaration | ItemKind::Unknown) {
            return None;
        }
        let is_included = self.compute_visibility(site.file);
        let condition = self.circuit.all([is_active, site.line.is_true, is_included]);
        if !self.can_happen(condition, scope) {
            return None;
        }
        let (other_code, other) = self.find_item(site.file, &site.entry)?;
        let other = &other_code.source.items[other];
        let is_certain = self.circuit.is_one_of(self.find_certain_inclusion(site.file));
        let is_extern_inline =
            self.encode_specifier(&other_code, other.heading.clone(), &["extern"]);
        let condition = self.circuit.all([condition, is_certain, !is_extern_inline]);
        let is_macro_stub = || {
            let mut sites = resolution.sites.iter();
            let identifier = code.source.get_token_text(item.name_token);
            other.kind == ItemKind::Macro
                && other.parameters.is_some()
                && item.parameters.is_some()
                && site.line.is_true != Bit::TRUE
                && other_code
                    .source
                    .list_occurrences(item.name, other.body.clone())
                    .next()
                    .is_none()
                && sites
                    .any(|real| real.file == site.file && real.entry.kind == ItemKind::Declaration)
                && !self
                    .project
                    .tree
                    .file_contains(&self.project.path(code.file), &format!("undef {identifier}"))
        };
        (is_exclusive_definition(&other_code, other) || is_macro_stub())
            .then(|| (condition, self.locate_token(&other_code, other.name_token)))
    }

    /// Returns the condition under which the definition `entry` of `file` is linked with the
    /// unit, and its location. `is_defined` is true where the unit has a definition.
    fn find_multiple_definition(
        &mut self,
        is_defined: Bit,
        file: FileId,
        entry: IndexEntry,
    ) -> Option<(Bit, Location)> {
        if file == self.unit.file {
            return None;
        }
        let line_condition = self.project.get_cached_branches(file).get_line_condition(entry.line);
        let mut is_linked_together = Bit::FALSE;
        for link in self.get_link_targets(file).iter().filter(|link| !link.is_uncertain) {
            let as_module = Bit::constant(link.module.is_some());
            let conditions = [
                self.encode_built_condition(|own| own.module == link.module),
                self.circuit.translate(&link.presence_condition, as_module).is_true,
                self.circuit.translate(&line_condition, as_module).is_true,
            ];
            let has_both = self.circuit.all(conditions);
            is_linked_together = self.or(is_linked_together, has_both);
        }
        let condition = self.and(is_defined, is_linked_together);
        if !self.can_happen(condition, LookupScope::TranslationUnit) {
            return None;
        }
        let (code, item) = self.find_item(file, &entry)?;
        let item = &code.source.items[item];
        if may_have_other_linkage(&code, item) {
            return None;
        }
        let has_other_linkage =
            self.encode_specifier(&code, item.heading.clone(), &LINKAGE_SPECIFIERS);
        let condition = self.and(condition, !has_other_linkage);
        // A prototype may make the definition weak, and a macro of the other unit may rename it.
        let mut entries = self.project.index().find_entries(entry.name);
        let is_uncertain = entries.any(|(_, other)| {
            other.kind.is_macro() || other.kind == ItemKind::Unknown && other.line > 0
        }) || code.source.items.iter().any(|other| {
            other.name == item.name
                && other.kind != ItemKind::Global
                && other.kind != ItemKind::Export
                && !other.body.is_empty()
        });
        (!item.is_weak && !item.is_optional && !is_uncertain)
            .then(|| (condition, self.locate_token(&code, item.name_token)))
    }

    fn find_missing_prototype(
        &mut self,
        item: &Item,
        is_defined: Bit,
        resolution: &Resolution,
    ) -> Option<PendingError> {
        if !resolution.has_site(|kind| kind == ItemKind::Declaration) {
            return None;
        }
        let others = resolution.sites.iter().filter(|site| site.entry.kind != ItemKind::Global);
        let is_declared = self.encode_visible_declaration(others);
        let condition = self.and(is_defined, !is_declared);
        let has_error = self.unit.has_known_includes
            && is_declared != Bit::FALSE
            && self.can_happen(condition, LookupScope::TranslationUnit);
        has_error.then(|| PendingError::new(item.name, BuildErrorKind::MissingPrototype, condition))
    }
}
