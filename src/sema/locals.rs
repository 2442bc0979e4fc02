//! Finds the local variables and labels of a function that can be undeclared or unused.

use super::error::{BuildErrorKind, EntityKind, PendingError};
use super::reachability::UseKind;
use super::unused::UnusedCandidate;
use super::{LookupScope, UnitAnalyzer};
use crate::c::{Local, LocalKind};
use crate::logic::Bit;
use crate::project::AnalyzedFile;

impl UnitAnalyzer<'_> {
    pub(super) fn find_local_errors(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
    ) -> Vec<PendingError> {
        let source = &code.source;
        let body = source.body(item);
        let text = source.items[item].body.clone();
        let mut errors = Vec::new();
        for local in &body.locals {
            if source.is_conditional(local.token_index..local.token_index + 1)
                && !self.unit.includes_in_item
            {
                errors.extend(self.find_undeclared_local(code, item, local));
            }
            if local.kind == LocalKind::Variable {
                let scope = local.declarator_end..local.scope_end;
                let reads = source.list_occurrences(local.name, scope.clone());
                let attributes =
                    [local.specifiers.clone(), local.token_index..local.declarator_end];
                let candidate = UnusedCandidate {
                    entity: EntityKind::LocalVariable,
                    item,
                    name_token: local.token_index,
                    attributes,
                    scope,
                };
                let is_read = |&token: &u32| !source.is_assignment_target(token);
                errors.extend(self.find_unused_error(code, &candidate, reads.filter(is_read)));
            }
        }
        for &label in &body.labels {
            let attributes = [label..label, label + 2..(label + 3).min(text.end)];
            let candidate = UnusedCandidate {
                entity: EntityKind::Label,
                item,
                name_token: label,
                attributes,
                scope: text.clone(),
            };
            let name = source.get_token_key(label);
            let jumps =
                body.jumps.iter().copied().filter(|&jump| source.get_token_key(jump) == name);
            let others = source
                .list_occurrences(name, text.clone())
                .filter(|token| body.labels.binary_search(token).is_err());
            errors.extend(self.find_unused_error(code, &candidate, jumps.chain(others)));
        }
        if source.is_conditional(text) {
            errors.extend(
                body.jumps.iter().filter_map(|&jump| self.find_undeclared_label(code, item, jump)),
            );
        }
        for error in &mut errors {
            error.function = Some(source.get_token_text(source.items[item].name_token).into());
        }
        errors
    }

    /// Returns the first reference in the scope of `local` that can be compiled without it.
    fn find_undeclared_local(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        local: &Local,
    ) -> Option<PendingError> {
        let source = &code.source;
        let body = source.body(item);
        let function = &source.items[item];
        let is_declaration_certain = match local.kind {
            LocalKind::Variable => true,
            // Another branch may have another header for the same body.
            LocalKind::Parameter => {
                code.is_in_same_branch(function.name_token, function.condition_token)
            }
            LocalKind::Other => false,
        };
        if !is_declaration_certain
            || code.is_in_same_branch(local.token_index, local.scope_end - 1)
            || source.has_omitted_name(local.name)
        {
            return None;
        }
        let resolution = self.resolve(local.name, LookupScope::TranslationUnit);
        let is_global = self.encode_visible_declaration(&resolution.sites);
        for token in source.list_occurrences(local.name, local.declarator_end..local.scope_end) {
            if body.labels.contains(&token) || body.jumps.contains(&token) {
                continue;
            }
            let declarations =
                Vec::from_iter(body.list_locals(local.name, token).map(|local| local.token_index));
            let error = self.find_undeclared_token(code, item, token, &declarations, is_global);
            if let Some(error) = error {
                let lines =
                    declarations.iter().map(|&declaration| self.locate_token(code, declaration));
                return Some(error.with_lines(EntityKind::LocalVariable, lines));
            }
        }
        None
    }

    fn find_undeclared_label(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        jump: u32,
    ) -> Option<PendingError> {
        let source = &code.source;
        let name = source.get_token_key(jump);
        let mut labels = source.body(item).labels.clone();
        labels.retain(|&label| source.get_token_key(label) == name);
        if labels.is_empty() || source.has_omitted_name(name) {
            return None;
        }
        let error = self.find_undeclared_token(code, item, jump, &labels, Bit::FALSE)?;
        Some(error.with_lines(
            EntityKind::Label,
            labels.iter().map(|&label| self.locate_token(code, label)),
        ))
    }

    /// Returns an error if `token` can be compiled without any of `declarations`, while
    /// `is_declared_elsewhere` is false.
    fn find_undeclared_token(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        token: u32,
        declarations: &[u32],
        is_declared_elsewhere: Bit,
    ) -> Option<PendingError> {
        let scope = LookupScope::TranslationUnit;
        let mut condition = !is_declared_elsewhere;
        for &declaration in declarations {
            let is_omitted = self.translate_token(code, declaration).is_false;
            condition = self.and(condition, is_omitted);
        }
        if condition == Bit::FALSE {
            return None;
        }
        let is_compiled = self.encode_live_token(code, item, token, UseKind::Compiled, scope);
        let condition = self.and(condition, is_compiled);
        if !self.can_happen(condition, scope) {
            return None;
        }
        let error = PendingError::new(
            code.source.get_token_key(token),
            BuildErrorKind::Undeclared,
            condition,
        );
        Some(
            error.with_site(
                self.locate_token(code, token),
                code.source.get_token_text(token).into(),
            ),
        )
    }
}
