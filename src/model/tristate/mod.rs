//! Translates the values of bool and tristate symbols, and of Kconfig expressions.

mod unread;

use super::inputs::Input;
use super::scalar::FreeValue;
use super::{Model, Slot};
use crate::base::{Name, NodeId, SymbolId, ensure_stack};
use crate::kconfig::Select;
use crate::kconfig::ast::{Attribute, EntryKind, Expr, Property, Term, Tristate, Type};
use crate::kconfig::implication::compare_with_no;
use crate::logic::Bit;

/// A tristate value. `yes` implies `on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TristateBits {
    /// At least `m`.
    pub on: Bit,
    pub yes: Bit,
}

impl TristateBits {
    pub(crate) const NO: TristateBits = TristateBits::boolean(Bit::FALSE);
    pub(crate) const YES: TristateBits = TristateBits::boolean(Bit::TRUE);

    pub(crate) const fn boolean(bit: Bit) -> TristateBits {
        TristateBits { on: bit, yes: bit }
    }

    pub(crate) fn constant(level: Tristate) -> TristateBits {
        TristateBits {
            on: Bit::constant(level >= Tristate::Mod),
            yes: Bit::constant(level == Tristate::Yes),
        }
    }
}

/// The context of an expression, which determines the meaning of the constants `m` and `n`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExprContext {
    Value,
    /// `m` holds only if modules are enabled.
    Condition,
    /// Like `Condition`, and `n` disables a symbol deliberately.
    Dependency,
}

impl Model<'_> {
    pub(crate) fn compute_min(&mut self, a: TristateBits, b: TristateBits) -> TristateBits {
        let on = self.circuit.and(a.on, b.on);
        let is_boolean = a.on == a.yes && b.on == b.yes;
        TristateBits { on, yes: if is_boolean { on } else { self.circuit.and(a.yes, b.yes) } }
    }

    pub(super) fn compute_max(&mut self, a: TristateBits, b: TristateBits) -> TristateBits {
        negate_level(self.compute_min(negate_level(a), negate_level(b)))
    }

    fn choose_level(
        &mut self,
        condition: Bit,
        then: TristateBits,
        otherwise: TristateBits,
    ) -> TristateBits {
        let mut choose = |a, b| self.circuit.choose(condition, a, b);
        TristateBits { on: choose(then.on, otherwise.on), yes: choose(then.yes, otherwise.yes) }
    }

    pub(crate) fn is_level(&mut self, value: TristateBits, level: Tristate) -> Bit {
        match level {
            Tristate::No => !value.on,
            Tristate::Mod => self.circuit.and(value.on, !value.yes),
            Tristate::Yes => value.yes,
        }
    }

    pub(crate) fn exceeds(&mut self, a: TristateBits, b: TristateBits) -> Bit {
        let on = self.circuit.and(a.on, !b.on);
        let yes = self.circuit.and(a.yes, !b.yes);
        self.circuit.or(on, yes)
    }

    pub(crate) fn holds_text(&self, id: SymbolId) -> bool {
        self.spec.symbols[id].kind.is_some_and(Type::is_scalar)
    }

    pub(super) fn are_modules_enabled(&mut self) -> Bit {
        match self.spec.modules {
            Some(id) => self.level(id).on,
            None if self.spec.has_diagnostics() && self.answers.is_none() => {
                self.get_opaque_input(unread::UNREAD_MODULES.into(), 0)
            }
            None => Bit::FALSE,
        }
    }

    /// Rounds `m` up to `y` unless `is_tristate` is set and modules are enabled.
    pub(super) fn round_module_to_yes(
        &mut self,
        value: TristateBits,
        is_tristate: bool,
    ) -> TristateBits {
        if value.on == value.yes || !is_tristate {
            return TristateBits::boolean(value.on);
        }
        let modules = self.are_modules_enabled();
        let forced = self.circuit.and(value.on, !modules);
        TristateBits { on: value.on, yes: self.circuit.or(value.yes, forced) }
    }

    /// Rounds `m` up to `y` unless the symbol `id` is a tristate and modules are enabled.
    pub(crate) fn round_to_type(&mut self, value: TristateBits, id: SymbolId) -> TristateBits {
        self.round_module_to_yes(value, self.spec.symbols[id].kind == Some(Type::Tristate))
    }

    /// Returns the value of the symbol `name`, which need not be defined on this architecture.
    pub fn level_of(&mut self, name: Name) -> TristateBits {
        match self.spec.id(name) {
            Some(id) => self.level(id),
            None if self.spec.may_be_unread(name) => self.create_opaque_level(name, true),
            None if self.other_specs.iter().any(|spec| spec.id(name).is_some()) => {
                self.create_opaque_level(name, true)
            }
            None if !self.spec.is_undefined(name) => TristateBits::NO,
            None if self.spec.is_intentionally_disabled(&name) => {
                self.create_gated_level(Input::AllowBroken, name)
            }
            None if self.is_detached => self.create_opaque_level(name, true),
            None => self.create_gated_level(Input::AllowUndefined, name),
        }
    }

    pub fn level(&mut self, id: SymbolId) -> TristateBits {
        let symbol = &self.spec.symbols[id];
        match self.levels[id] {
            Slot::Built(value) => return value,
            Slot::Building if self.answers.is_some() => return TristateBits::NO,
            Slot::Building => return self.create_opaque_level(symbol.name, true),
            Slot::Empty => self.levels[id] = Slot::Building,
        }
        let value = match symbol.kind {
            Some(kind) if self.is_detached && !kind.is_scalar() => {
                self.create_opaque_level(symbol.name, kind == Type::Tristate)
            }
            _ => ensure_stack(|| self.translate_definition(id)),
        };
        // State explicitly that `yes` implies `on`. The solver would otherwise derive it through
        // each of hundreds of selectors.
        let value = if symbol.selects.is_empty() {
            value
        } else {
            TristateBits { yes: self.circuit.restate_with_implied(value.yes, value.on), ..value }
        };
        self.levels[id] = Slot::Built(value);
        value
    }

    /// Returns the value of the symbol `id` as a function of the user's answer and of other
    /// symbols.
    pub(super) fn translate_definition(&mut self, id: SymbolId) -> TristateBits {
        let spec = self.spec;
        let symbol = &spec.symbols[id];
        if symbol.is_unknown {
            return match self.answers {
                Some(_) => self.translate_answer(id).1,
                None => self.create_opaque_level(symbol.name, symbol.kind != Some(Type::Bool)),
            };
        }
        if symbol.kind.is_none_or(Type::is_scalar) {
            return TristateBits::NO;
        }
        if self.is_architecture_specific(id) {
            return self.create_opaque_level(symbol.name, true);
        }
        if spec.undertaker_model.is_some() {
            return if spec.has_attribute(id, &Attribute::Prompt) {
                self.translate_answer(id).1
            } else {
                TristateBits::YES
            };
        }
        let visible = self.translate_visibility(id);
        let (is_given, answer) = self.translate_answer(id);
        let is_answered = self.circuit.and(visible.on, is_given);
        let mut value = self.compute_min(answer, visible);
        // For a visible symbol, a free answer covers every value that the default can produce.
        if is_answered != Bit::TRUE {
            let default = self.translate_unanswered(id, !visible.on, is_given);
            let default = self.compute_min(TristateBits::boolean(!is_answered), default);
            value = self.compute_max(value, default);
        }
        if let Some(choice) = symbol.choice {
            let chosen = self.is_chosen(choice, id);
            let is_exclusive = if spec.is_choice_symbol(choice) { visible.yes } else { Bit::TRUE };
            value = self.choose_level(is_exclusive, TristateBits::boolean(chosen), value);
        } else {
            let selected = self.translate_reverse_dependency(id, false);
            value = self.compute_max(value, selected);
        }
        if spec.behavior.imply_forbids_module {
            let implied = self.translate_reverse_dependency(id, true);
            let forced = self.circuit.and(implied.yes, value.on);
            value.yes = self.circuit.or(value.yes, forced);
        }
        // Out-of-tree boards and packages may select a promptless symbol.
        let may_be_selected_externally =
            spec.profile.is_open_ended && !spec.has_attribute(id, &Attribute::Prompt);
        if spec.is_intentionally_disabled(&symbol.name) || may_be_selected_externally {
            let free_level = self
                .create_gated_level(Input::AllowBroken, Name::from(&format!("{}?", symbol.name)));
            value = self.compute_max(value, free_level);
        }
        // The missing Kconfig file may select a promptless symbol.
        let may_be_selected_by_unread_file = spec.is_incomplete
            && self.answers.is_none()
            && !spec.has_attribute(id, &Attribute::Prompt);
        if may_be_selected_by_unread_file || self.is_selected_elsewhere(symbol.name) {
            let selected = self.create_opaque_level(Name::from(&format!("{}?", symbol.name)), true);
            value = self.compute_max(value, selected);
        }
        self.round_to_type(value, id)
    }

    /// Returns the value of the symbol `id` without an answer or a `select`: its first applicable
    /// default, raised by `imply`.
    fn translate_unanswered(
        &mut self,
        id: SymbolId,
        is_hidden: Bit,
        is_given: Bit,
    ) -> TristateBits {
        let spec = self.spec;
        let symbol = &spec.symbols[id];
        let only_if = if is_given == Bit::TRUE { is_hidden } else { Bit::TRUE };
        let value = self.translate_default(id, only_if);
        let implied = self.translate_reverse_dependency(id, true);
        if implied == TristateBits::NO || symbol.choice.is_some() {
            return value;
        }
        let raised = self.compute_max(value, implied);
        let limit = self.translate_direct_dependency(id);
        let limit = if spec.behavior.imply_forbids_module {
            TristateBits::boolean(limit.on)
        } else {
            limit
        };
        let limited = self.compute_min(raised, limit);
        self.choose_level(implied.on, limited, value)
    }

    /// Returns the first applicable default of the symbol `id`. The result is valid only if
    /// `only_if` holds.
    pub(super) fn translate_default(&mut self, id: SymbolId, only_if: Bit) -> TristateBits {
        let mut value = TristateBits::NO;
        let mut is_undecided = only_if;
        for (node, property) in self.spec.list_properties(&self.spec.symbols[id].definitions) {
            if let Attribute::Default(expr) = &property.attribute {
                let condition = self.translate_property_condition(node, property);
                if self.circuit.and(is_undecided, condition.on) == Bit::FALSE {
                    continue;
                }
                let default = self.translate_expr(expr, ExprContext::Value);
                let default = self.compute_min(default, condition);
                let default = self.compute_min(default, TristateBits::boolean(is_undecided));
                value = self.compute_max(value, default);
                is_undecided = self.circuit.and(is_undecided, !condition.on);
            }
        }
        value
    }

    /// Returns the maximum over the `imply` lines that target the symbol `id` if `is_imply`, and
    /// over the `select` lines otherwise.
    pub(crate) fn translate_reverse_dependency(
        &mut self,
        id: SymbolId,
        is_imply: bool,
    ) -> TristateBits {
        let mut value = TristateBits::NO;
        for &select in &self.spec.symbols[id].selects {
            if select.is_imply == is_imply {
                let lower_bound = self.translate_select(select);
                value = self.compute_max(value, lower_bound);
            }
        }
        value
    }

    /// Returns the lower bound that `select` imposes on its target.
    pub(crate) fn translate_select(&mut self, select: Select) -> TristateBits {
        let condition =
            self.translate_property_condition(select.node, self.spec.get_select_property(select).1);
        if condition == TristateBits::NO {
            return condition;
        }
        let source = self.level(select.source);
        self.compute_min(source, condition)
    }

    /// Returns the maximum of the dependencies of the definitions of the symbol `id`. `conf`
    /// ignores definitions without dependencies.
    pub(crate) fn translate_direct_dependency(&mut self, id: SymbolId) -> TristateBits {
        let spec = self.spec;
        let definitions = spec.symbols[id].definitions.iter().copied();
        let dependent = definitions.filter(|&node| spec.list_dependencies(node).next().is_some());
        let values: Vec<TristateBits> =
            dependent.map(|node| self.translate_dependency(node)).collect();
        let value = values.into_iter().reduce(|a, b| self.compute_max(a, b));
        self.round_to_type(value.unwrap_or(TristateBits::YES), id)
    }

    /// Returns the highest value that the user can give to the symbol `id`.
    pub(crate) fn translate_visibility(&mut self, id: SymbolId) -> TristateBits {
        let symbol = &self.spec.symbols[id];
        if symbol.is_transitional {
            return TristateBits::YES;
        }
        let mut visible = self.translate_prompt_visibility(&symbol.definitions);
        if let Some(choice) = symbol.choice {
            visible = self.translate_member_visibility(choice, id, visible);
        }
        self.round_to_type(visible, id)
    }

    pub(super) fn translate_prompt_visibility(&mut self, definitions: &[NodeId]) -> TristateBits {
        let spec = self.spec;
        let mut visible = TristateBits::NO;
        for (node, prompt) in spec.list_properties(definitions) {
            if prompt.attribute == Attribute::Prompt {
                let mut prompt_level = self.translate_property_condition(node, prompt);
                if spec.nodes[node].has_false_dependency {
                    visible = self.compute_max(visible, prompt_level);
                    continue;
                }
                for menu in spec
                    .list_ancestors(node)
                    .filter(|&node| spec.entry(node).kind == EntryKind::Menu)
                {
                    let menu = self.translate_menu_visibility(menu, ExprContext::Condition);
                    prompt_level = self.compute_min(prompt_level, menu);
                }
                visible = self.compute_max(visible, prompt_level);
            }
        }
        visible
    }

    /// Returns the conjunction of the `visible if` lines of `menu`.
    pub(super) fn translate_menu_visibility(
        &mut self,
        menu: NodeId,
        context: ExprContext,
    ) -> TristateBits {
        let properties = self.spec.entry(menu).properties.iter();
        properties.fold(TristateBits::YES, |visible, property| match &property.attribute {
            Attribute::VisibleIf(expr) => {
                let value = self.translate_expr(expr, context);
                self.compute_min(visible, value)
            }
            _ => visible,
        })
    }

    /// Returns the `if` condition of `property` combined with the dependencies of `node`.
    pub(crate) fn translate_property_condition(
        &mut self,
        node: NodeId,
        property: &Property,
    ) -> TristateBits {
        let dependency = self.translate_dependency(node);
        match &property.condition {
            Some(condition) if dependency != TristateBits::NO => {
                // `bool "prompt" if n` is as deliberate as `depends on n`.
                let is_prompt = property.attribute == Attribute::Prompt;
                let own_condition = self.translate_expr(
                    condition,
                    if is_prompt { ExprContext::Dependency } else { ExprContext::Condition },
                );
                self.compute_min(dependency, own_condition)
            }
            _ => dependency,
        }
    }

    /// Returns the dependencies of `node`, including those of the enclosing entries.
    pub(crate) fn translate_dependency(&mut self, node: NodeId) -> TristateBits {
        if let Some(value) = self.dependencies[node] {
            return value;
        }
        let spec = self.spec;
        let entry = spec.entry(node);
        let parent = spec.nodes[node].parent;
        let choice = parent.filter(|&parent| spec.entry(parent).kind == EntryKind::Choice);
        let choice = choice.and_then(|parent| spec.find_choice(parent));
        let mut value = match choice.filter(|&choice| spec.is_choice_symbol(choice)) {
            _ if spec.nodes[node].has_false_dependency => {
                self.translate_term(Term::Level(Tristate::No), ExprContext::Dependency)
            }
            Some(choice) => self.translate_choice_mode(choice),
            None => parent.map_or(TristateBits::YES, |parent| self.translate_dependency(parent)),
        };
        for property in &entry.properties {
            if value != TristateBits::NO && matches!(property.attribute, Attribute::Depends(_)) {
                let own_condition = self.translate_depends_line(property);
                value = self.compute_min(value, own_condition);
            }
        }
        if entry.is_damaged && self.answers.is_none() {
            let unread = self.create_opaque_level(Name::from(&entry.location.to_string()), true);
            value = self.compute_min(value, unread);
        }
        self.dependencies[node] = Some(value);
        value
    }

    /// Translates one `depends on X` or `depends on X if Y` line.
    pub(crate) fn translate_depends_line(&mut self, property: &Property) -> TristateBits {
        let Attribute::Depends(expr) = &property.attribute else { return TristateBits::YES };
        let value = self.translate_expr(expr, ExprContext::Dependency);
        let Some(condition) = &property.condition else { return value };
        let is_exempt = self.translate_expr(&compare_with_no(condition, true), ExprContext::Value);
        self.compute_max(value, is_exempt)
    }

    /// Translates `expr` as a condition, in which `m` requires modules.
    pub(crate) fn translate_condition(&mut self, expr: &Expr) -> TristateBits {
        self.translate_expr(expr, ExprContext::Condition)
    }

    pub(super) fn translate_expr(&mut self, expr: &Expr, context: ExprContext) -> TristateBits {
        match expr {
            Expr::Term(term) => self.translate_term(*term, context),
            Expr::Compare(left, relation, right) => {
                TristateBits::boolean(self.compare_terms(*left, *relation, *right))
            }
            Expr::Not(inner) => negate_level(self.translate_expr(inner, context)),
            Expr::And(operands) => operands.iter().fold(TristateBits::YES, |value, operand| {
                let operand = if value == TristateBits::NO {
                    value
                } else {
                    self.translate_expr(operand, context)
                };
                self.compute_min(value, operand)
            }),
            Expr::Or(operands) => operands.iter().fold(TristateBits::NO, |value, operand| {
                let operand = if value == TristateBits::YES {
                    value
                } else {
                    self.translate_expr(operand, context)
                };
                self.compute_max(value, operand)
            }),
        }
    }

    fn translate_term(&mut self, term: Term, context: ExprContext) -> TristateBits {
        match term {
            Term::Level(Tristate::Mod) if context != ExprContext::Value => {
                TristateBits { on: self.are_modules_enabled(), yes: Bit::FALSE }
            }
            Term::Level(Tristate::No) if context == ExprContext::Dependency => {
                self.create_gated_level(Input::AllowBroken, "n".into())
            }
            Term::Level(level) => TristateBits::constant(level),
            Term::Word(name) => match self.spec.id(name) {
                Some(id) => self.level(id),
                None => term.as_symbol().map_or(TristateBits::NO, |name| self.level_of(name)),
            },
            Term::Probe(text) => match self.probes {
                Some(probes) => {
                    let level = probes.get(&text).and_then(|value| Tristate::from_letter(value));
                    match level {
                        None | Some(Tristate::No) => TristateBits::NO,
                        Some(level) => self.translate_term(Term::Level(level), context),
                    }
                }
                None => {
                    TristateBits::boolean(self.equals_string(FreeValue::Probe(text), "y".into()))
                }
            },
            Term::Quoted(_) | Term::Environment(_) | Term::Macro { .. } => TristateBits::NO,
        }
    }
}

fn negate_level(value: TristateBits) -> TristateBits {
    TristateBits { on: !value.yes, yes: !value.on }
}
