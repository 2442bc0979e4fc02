//! Follows each reference through macros and inline functions to the names that can be missing.
//! Errors that no configuration has are dropped at each step, so nearly all names have none.

use super::error::{BuildErrorKind, ErrorDetail, PendingError, StubMismatch, merge_errors};
use super::reachability::UseKind;
use super::resolve::{Definition, Resolution};
use super::{LookupScope, UnitAnalyzer};
use crate::base::{ArchitectureId, Location, Name};
use crate::c::{ItemKind, Namespace, Reference, TokenKey};
use crate::logic::Bit;
use crate::project::AnalyzedFile;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

impl UnitAnalyzer<'_> {
    /// Returns the errors that a reference to `name` can cause.
    pub(super) fn find_name_errors(
        &mut self,
        name: TokenKey,
        scope: LookupScope,
    ) -> Option<Rc<[PendingError]>> {
        let is_in_unit = scope == LookupScope::TranslationUnit;
        // A name that leads back to itself gets its errors of the previous pass.
        match self.caches[scope as usize].errors.entry(name) {
            Entry::Occupied(known) => return known.get().clone(),
            Entry::Vacant(entry) if is_in_unit => {
                entry.insert(self.unit.previous_errors.get(&name).cloned())
            }
            Entry::Vacant(entry) => entry.insert(None),
        };
        let resolution = self.resolve(name, scope);
        let mut errors = if resolution.scope == scope {
            self.recurse(Vec::new(), |this| this.find_resolution_errors(name, &resolution))
        } else {
            self.find_name_errors(name, LookupScope::Global)
                .map_or(Vec::new(), |errors| errors.to_vec())
        };
        if is_in_unit {
            self.specialize_errors(name, &resolution, &mut errors);
        }
        errors.retain(|error| self.can_happen(error.condition, scope));
        let errors = merge_errors(&mut self.circuit, errors)?;
        self.cache(scope).errors.insert(name, Some(errors.clone()));
        Some(errors)
    }

    /// Adapts the `errors` of `name` to the includes and the module of the current unit.
    fn specialize_errors(
        &mut self,
        name: TokenKey,
        resolution: &Resolution,
        errors: &mut Vec<PendingError>,
    ) {
        for error in errors.iter_mut().filter(|error| error.kind == BuildErrorKind::Unresolved) {
            let is_in_own_module = self.encode_own_module_definition(error.name);
            error.condition = self.and(error.condition, !is_in_own_module);
        }
        if !resolution.has_site(|kind| kind != ItemKind::Unknown) {
            return;
        }
        if self.unit.has_known_includes {
            errors.retain(|error| {
                error.kind != BuildErrorKind::Undeclared || error.identifier.is_some()
            });
            if !self.is_always_declared(resolution) {
                let is_visible = self.encode_visible_declaration(&resolution.sites);
                // A compile error precedes a link error.
                errors.splice(
                    ..0,
                    self.find_undeclared_error(name, is_visible, LookupScope::TranslationUnit),
                );
            }
        }
        if resolution.has_site(|kind| kind == ItemKind::Declaration) {
            errors.extend(self.find_import_error(name, !resolution.may_be_defined));
        }
    }

    fn find_resolution_errors(
        &mut self,
        name: TokenKey,
        resolution: &Resolution,
    ) -> Vec<PendingError> {
        let mut errors = Vec::new();
        if resolution.sites.is_empty() {
            if self.list_removed_items(name).next().is_some() {
                let error =
                    PendingError::new(name, BuildErrorKind::Undeclared, self.encode_removal(name));
                errors.push(PendingError { detail: ErrorDetail::Removed, ..error });
            }
            return errors;
        }
        if resolution.has_site(|kind| kind != ItemKind::Unknown) {
            errors.extend(self.find_undeclared_error(
                name,
                resolution.may_be_declared,
                resolution.scope,
            ));
        }
        let is_external = self.and(resolution.may_be_declared, !resolution.may_be_defined);
        if is_external != Bit::FALSE {
            // A macro's argument is too weak a declaration to tie a name to a plain definition.
            let providers = self.find_providers(name);
            if resolution.has_site(|kind| kind == ItemKind::Declaration)
                || !providers.is_spelled_out
            {
                let condition = self.and(is_external, providers.is_missing);
                let detail =
                    if providers.is_removed { ErrorDetail::Removed } else { ErrorDetail::None };
                errors.push(PendingError {
                    detail,
                    ..PendingError::new(name, BuildErrorKind::Unresolved, condition)
                });
            }
        }
        for definition in &resolution.definitions {
            // A global function of the unit is checked once, where it is defined.
            let is_expanded =
                matches!(definition.site.entry.kind, ItemKind::Macro | ItemKind::Static);
            if is_expanded && definition.is_unique != Bit::FALSE {
                self.add_definition_errors(name, definition, resolution, &mut errors);
            }
        }
        errors
    }

    /// Returns the error for `name` where `is_declared` is false. A name that is never declared, or
    /// that an architecture uses without any known declaration, comes from the compiler, from a
    /// generated header, or from a macro.
    fn find_undeclared_error(
        &mut self,
        name: TokenKey,
        is_declared: Bit,
        scope: LookupScope,
    ) -> Option<PendingError> {
        if is_declared == Bit::FALSE || !self.can_happen(!is_declared, scope) {
            return None;
        }
        let relevant = if scope == LookupScope::Global {
            self.oracle.selected
        } else {
            self.unit.architectures & self.oracle.selected
        };
        let lacking = relevant - self.circuit.get_support(is_declared);
        let spellings = [name, Namespace::Tag.qualify(name)];
        let is_mentioned = |&id: &ArchitectureId| {
            spellings.iter().any(|&word| self.project.is_mentioned_by_architecture(id, word))
        };
        let unknown = lacking.iter().filter(is_mentioned).collect();
        let is_unknown = self.circuit.is_one_of(unknown);
        Some(PendingError::new(
            name,
            BuildErrorKind::Undeclared,
            self.and(!is_declared, !is_unknown),
        ))
    }

    fn add_definition_errors(
        &mut self,
        name: TokenKey,
        definition: &Definition,
        resolution: &Resolution,
        errors: &mut Vec<PendingError>,
    ) {
        let Definition { code, item, site, is_unique, .. } = definition;
        if let Some(stub) = self.find_stub_mismatch(definition, resolution) {
            let error = PendingError::new(name, BuildErrorKind::Mismatched, *is_unique);
            errors.push(PendingError { detail: ErrorDetail::Stub(Arc::new(stub)), ..error });
        }
        if site.line.is_true != Bit::TRUE && self.is_failing_stub(definition) {
            errors.push(PendingError::new(name, BuildErrorKind::FailedAssertion, *is_unique));
        }
        // The compile errors of the unit's own functions are reported where those are defined.
        let is_in_source =
            site.entry.kind == ItemKind::Static && !self.project.is_header(code.file);
        let is_inline_function = site.entry.kind == ItemKind::Static && !is_in_source;
        for inner in self.find_item_errors(code, *item, site.scope) {
            // A constant argument decides whether an inline function reaches an assertion.
            if is_inline_function && inner.kind == BuildErrorKind::FailedAssertion {
                continue;
            }
            if !is_in_source || inner.kind.needs_live_reference() {
                errors.push(PendingError {
                    condition: self.and(inner.condition, *is_unique),
                    ..inner
                });
            }
        }
    }

    /// Returns whether `definition` starts by breaking the build, as `({ BUILD_BUG(); 0; })` does.
    fn is_failing_stub(&self, definition: &Definition) -> bool {
        let source = &definition.code.source;
        let body = source.body(definition.item);
        let is_assertion = |reference: &Reference| {
            let mut assertions = self.project.tree.dialect.build_error_macros.iter();
            reference.guard.is_none()
                && assertions.any(|name| name == source.get_token_text(reference.token_index))
        };
        body.uses.iter().find(|reference| reference.is_evaluated).is_some_and(is_assertion)
    }

    /// Returns the mismatch if another branch of its file declares `definition`, and differently.
    fn find_stub_mismatch(
        &mut self,
        definition: &Definition,
        resolution: &Resolution,
    ) -> Option<StubMismatch> {
        let code = &definition.code;
        let mut sites = resolution.sites.iter();
        let real = sites
            .find(|site| site.file == code.file && site.entry.kind == ItemKind::Declaration)?;
        let signatures = [
            code.source.parse_signature(definition.item)?,
            code.source.parse_signature(code.source.find_item(&real.entry)?)?,
        ];
        signatures[0].describe_mismatch(&signatures[1], None)?;
        let has_both = self.and(real.may_hold, definition.is_unique);
        if self.can_happen(has_both, LookupScope::Global) {
            return None;
        }
        let stub = self.locate_token(code, definition.get_item().name_token);
        let declaration = Location { path: stub.path, line: real.entry.line };
        Some(StubMismatch { stub, declaration, difference: String::new(), signatures })
    }

    /// Returns the errors that the references in `item` can cause.
    pub(super) fn find_item_errors(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        scope: LookupScope,
    ) -> Vec<PendingError> {
        let source = &code.source;
        let is_macro = source.items[item].kind == ItemKind::Macro;
        let is_in_source = !self.project.is_header(code.file);
        let mut found = Vec::new();
        for reference in
            source.body(item).uses.iter().filter(|reference| reference.parameter.is_none())
        {
            let Some(errors) = self.find_name_errors(reference.name, scope) else { continue };
            let written_identifier = Name::from(source.get_token_text(reference.token_index));
            for error in errors.iter() {
                // A macro may use a local variable of its caller.
                let local = source.body(item).find_local(error.name, reference.token_index);
                if local.is_some_and(|local| local.token_index != reference.token_index) {
                    continue;
                }
                let Some(mut error) = bind_to_reference(error, code, item, reference) else {
                    continue;
                };
                let use_kind = match reference.argument_count {
                    _ if !error.kind.needs_live_reference() => UseKind::Compiled,
                    Some(_) => UseKind::Called,
                    None => UseKind::Referenced,
                };
                let is_live = self.encode_live_reference(code, item, reference, use_kind, scope);
                error.condition = self.and(error.condition, is_live);
                // The compiler rejects an inline function where it is defined.
                let is_site = !is_macro
                    && (is_in_source || use_kind == UseKind::Compiled && !error.is_removed());
                if error.site.is_none() && is_site {
                    error.site =
                        Some((self.locate_token(code, reference.token_index), written_identifier));
                }
                if self.can_happen(error.condition, scope) {
                    found.push(error);
                }
            }
        }
        for mut error in self.find_member_errors(code, item, scope) {
            if is_macro {
                error.site = None;
            }
            found.push(error);
        }
        merge_errors(&mut self.circuit, found).map_or(Vec::new(), |errors| errors.to_vec())
    }
}

/// Returns `error` for `reference` of `item`, or `None` if the error of a stub does not affect it.
fn bind_to_reference(
    error: &PendingError,
    code: &AnalyzedFile,
    item: usize,
    reference: &Reference,
) -> Option<PendingError> {
    let mut error = error.clone();
    if error.identifier.is_some() {
        return Some(error);
    }
    error.identifier = Some(code.source.get_token_text(reference.token_index).into());
    if let ErrorDetail::Stub(stub) = &error.detail {
        let call = code.source.describe_call(item, reference)?;
        let difference = stub.signatures[0].describe_mismatch(&stub.signatures[1], Some(&call))?;
        let signatures = stub.signatures.clone();
        error.detail =
            ErrorDetail::Stub(Arc::new(StubMismatch { difference, signatures, ..**stub }));
    }
    Some(error)
}
