//! Computes when a reference reaches the compiler, and when it survives into the object file.

use super::circuit::Truth;
use super::const_eval::ExprSite;
use super::{LookupScope, UnitAnalyzer};
use crate::base::{Relation, ensure_stack};
use crate::c::{BranchCondition, ItemKind, Reference, TokenKey};
use crate::cpp::expr::{Expr, Operator};
use crate::logic::Bit;
use crate::project::AnalyzedFile;

/// How far a reference must get to cause an error.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum UseKind {
    Compiled,
    /// Into the object, as a call.
    Called,
    /// Into the object, as an address or a value. An inline function that ignores it removes it.
    Referenced,
}

/// What the compiler can prove of a guard together with those that enclose it.
#[derive(Clone, Copy)]
pub(super) struct GuardState {
    pub(super) is_blocked: Bit,
    pub(super) is_passed: Bit,
}

impl UnitAnalyzer<'_> {
    /// Returns a bit that is true where `reference` of `item` must get as far as `use_kind`.
    pub(super) fn encode_live_reference(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        reference: &Reference,
        use_kind: UseKind,
        scope: LookupScope,
    ) -> Bit {
        if use_kind != UseKind::Compiled && !reference.is_evaluated {
            return Bit::FALSE;
        }
        let is_live = self.encode_live_token(code, item, reference.token_index, use_kind, scope);
        if use_kind == UseKind::Compiled || is_live == Bit::FALSE {
            return is_live;
        }
        let guard = self.evaluate_guard(code, item, reference.guard, scope);
        self.and(is_live, !guard.is_blocked)
    }

    /// Returns a bit that is true where `token` is compiled, and no enclosing call drops it.
    pub(super) fn encode_live_token(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        token: u32,
        use_kind: UseKind,
        scope: LookupScope,
    ) -> Bit {
        let source = &code.source;
        let mut is_live = self.translate_token(code, token).is_true;
        for callee in source.list_enclosing_calls(token) {
            let name = source.get_token_key(callee);
            if is_live == Bit::FALSE {
                break;
            }
            if callee == source.items[item].name_token && !source.items[item].is_generated() {
                continue;
            }
            // The argument for a macro's parameter may be any macro.
            if source.items[item].kind == ItemKind::Macro
                && source.body(item).parameters.contains(&name)
            {
                if use_kind == UseKind::Compiled {
                    return Bit::FALSE;
                }
                continue;
            }
            let index = source.find_argument_index(callee, token);
            let is_passed = self.recurse(Bit::FALSE, |this| {
                this.encode_passed_argument(name, index, use_kind, scope)
            });
            is_live = self.and(is_live, is_passed);
        }
        is_live
    }

    /// Returns a bit that is true where no definition of `name` may drop the argument `index`.
    pub(super) fn encode_passed_argument(
        &mut self,
        name: TokenKey,
        index: u8,
        use_kind: UseKind,
        scope: LookupScope,
    ) -> Bit {
        let resolution = self.resolve(name, scope);
        if resolution.definitions.is_empty() {
            return Bit::TRUE;
        }
        let key = (name, index, use_kind);
        if let Some(&known) = self.cache(resolution.scope).passed_arguments.get(&key) {
            return known;
        }
        let mut is_passed = Bit::TRUE;
        self.cache(resolution.scope).passed_arguments.insert(key, is_passed);
        for definition in &resolution.definitions {
            let is_macro = definition.site.entry.kind == ItemKind::Macro;
            if !is_macro && use_kind != UseKind::Referenced {
                continue;
            }
            let scope = definition.site.scope;
            let body = definition.code.source.body(definition.item);
            let mut is_used = Bit::FALSE;
            match (body.parameters.len().checked_sub(1), &body.uses[..]) {
                (None, [alias]) if is_macro => {
                    is_used = self.recurse(Bit::FALSE, |this| {
                        this.encode_passed_argument(alias.name, index, use_kind, scope)
                    });
                }
                (None, _) => continue,
                (Some(last), references) => {
                    // The last parameter stands for all further arguments.
                    let parameter = Some(index.min(last as u8));
                    for reference in
                        references.iter().filter(|reference| reference.parameter == parameter)
                    {
                        let is_live = self.encode_live_reference(
                            &definition.code,
                            definition.item,
                            reference,
                            use_kind,
                            scope,
                        );
                        is_used = self.or(is_used, is_live);
                    }
                }
            }
            let is_dropped = self.and(definition.site.may_hold, !is_used);
            is_passed = self.and(is_passed, !is_dropped);
        }
        self.cache(resolution.scope).passed_arguments.insert(key, is_passed);
        is_passed
    }

    pub(super) fn evaluate_guard(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        guard: Option<u32>,
        scope: LookupScope,
    ) -> GuardState {
        let Some(index) = guard else {
            return GuardState { is_blocked: Bit::FALSE, is_passed: Bit::TRUE };
        };
        let key = ((code.file, item), index);
        if let Some(&known) = self.cache(scope).guards.get(&key) {
            return known;
        }
        let guard = &code.source.body(item).guards[index as usize];
        let outer = ensure_stack(|| self.evaluate_guard(code, item, guard.outer, scope));
        let site = ExprSite { code, item, scope };
        let translate = |tokens| code.source.translate_expression(item, tokens);
        let test = match &guard.condition {
            BranchCondition::Unreachable => Truth::exact(Bit::FALSE),
            BranchCondition::True(test) => self.evaluate_truth(&translate(test), site),
            BranchCondition::False(test) => self.evaluate_truth(&translate(test), site).negate(),
            BranchCondition::Equal(operand, value) => {
                let comparison = vec![(Operator::Compare(Relation::Equal), translate(value))];
                self.evaluate_truth(&Expr::Chain(Box::new(translate(operand)), comparison), site)
            }
        };
        let is_omitted = self.translate_token(code, guard.token_index).is_false;
        let is_blocked = self.and(!is_omitted, test.is_false);
        let is_passed = self.or(is_omitted, test.is_true);
        let state = GuardState {
            is_blocked: self.or(outer.is_blocked, is_blocked),
            is_passed: self.and(outer.is_passed, is_passed),
        };
        self.cache(scope).guards.insert(key, state);
        state
    }
}
