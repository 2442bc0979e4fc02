//! Finds a minimal set of source lines that make some assumptions unsatisfiable.
//!
//! Symbols are detached from their definitions, and each line becomes a constraint on them.
//! Constraints are added until the assumptions are unsatisfiable, and then reduced to a minimal
//! core.

use super::inputs::Input;
use super::tristate::TristateBits;
use super::{Model, Stance};
use crate::base::{
    Condition, ConditionNode, Location, Map, Name, Set, SymbolId, deduplicate, format_list,
    truncate_line,
};
use crate::kconfig::ast::{Attribute, Expr, Property, Term, Tristate};
use crate::kconfig::{Spec, Symbol, implication};
use crate::logic::Bit;

/// A source line that is part of a conflict.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    /// `None` for a symbol that this architecture does not define.
    pub(crate) location: Option<Location>,
    /// The meaning of the line. Empty for a line of a presence condition, whose source text is
    /// sufficient.
    pub(crate) text: String,
    pub(crate) symbols: Vec<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LineConstraint<'a> {
    /// A line of a presence condition.
    Line(Location),
    Depends(SymbolId, Location, ByAddress<'a>),
    Selected(SymbolId, usize),
    /// The complete definition of the symbol.
    Definition(SymbolId),
    Undefined(Name),
    Transitional(SymbolId),
}

#[derive(Clone, Copy)]
struct ByAddress<'a>(&'a Property);

impl PartialEq for ByAddress<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for ByAddress<'_> {}

impl std::hash::Hash for ByAddress<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.line.hash(state);
    }
}

/// No explanation is given if it involves more symbols than this, since it would be unreadable.
const MAX_SYMBOLS: usize = 250;

/// The same limit for lines of Makefiles and C sources.
const MAX_LINES: usize = 2_000;

pub(crate) struct Explainer<'a> {
    pub(crate) model: Model<'a>,
    lines: Vec<(LineConstraint<'a>, Bit)>,
    line_symbols: Map<Location, Vec<Name>>,
    /// The explanations by assumptions. Many blocks of a file have the same query.
    cache: Map<Vec<Bit>, Vec<Note>>,
}

impl<'a> Explainer<'a> {
    pub(crate) fn new(model: Model<'a>) -> Self {
        let model = Model { is_detached: true, ..model };
        Explainer { model, lines: Vec::new(), line_symbols: Map::default(), cache: Map::default() }
    }

    /// Translates `condition` so that each of its source lines can appear in an explanation.
    pub(crate) fn translate_assumption(&mut self, condition: &Condition) -> Bit {
        self.translate_with_selectors(condition, true, &mut Map::default())
    }

    fn translate_with_selectors(
        &mut self,
        condition: &Condition,
        expected: bool,
        memo: &mut Map<(usize, bool), Bit>,
    ) -> Bit {
        crate::base::ensure_stack(|| self.translate_node(condition, expected, memo))
    }

    /// Translates `condition` with a selector input for each source line. If the selector is false,
    /// the line is replaced by the constant that favors the result `expected`.
    fn translate_node(
        &mut self,
        condition: &Condition,
        expected: bool,
        memo: &mut Map<(usize, bool), Bit>,
    ) -> Bit {
        let expected = expected != condition.is_negated();
        let key = condition.shared_identity().map(|identity| (identity, expected));
        let bit = match (key.and_then(|key| memo.get(&key)), condition.node()) {
            (Some(&bit), _) => bit,
            (_, None) => Bit::TRUE,
            (_, Some(ConditionNode::Atom(atom))) => self.model.translate_atom(*atom),
            (_, Some(ConditionNode::And(a, b))) => {
                let left = self.translate_with_selectors(a, expected, memo);
                let right = self.translate_with_selectors(b, expected, memo);
                self.model.circuit.and(left, right)
            }
            (_, Some(ConditionNode::At(location, inner))) => {
                let selector = self.model.get_opaque_input(location.path, u32::MAX - location.line);
                if self.lines.len() <= MAX_LINES
                    && !self.lines.contains(&(LineConstraint::Line(*location), selector))
                {
                    self.lines.push((LineConstraint::Line(*location), selector));
                    self.line_symbols.insert(*location, inner.collect_symbols());
                }
                let inner = self.translate_with_selectors(inner, expected, memo);
                self.model.circuit.choose(selector, inner, Bit::constant(expected))
            }
        };
        if let Some(key) = key {
            memo.insert(key, bit);
        }
        bit.negated_if(condition.is_negated())
    }

    /// Returns the lines that make `assumptions` unsatisfiable. Returns no notes if the explanation
    /// exceeds `MAX_SYMBOLS` or `MAX_LINES`.
    pub(crate) fn explain_conflict(&mut self, assumptions: &[Bit], stance: Stance) -> Vec<Note> {
        let lines = std::mem::take(&mut self.lines);
        if lines.len() > MAX_LINES {
            return Vec::new();
        }
        if !self.cache.contains_key(assumptions) {
            let notes = self.find_conflict_notes(assumptions, lines, stance);
            self.cache.insert(assumptions.to_vec(), notes);
        }
        self.cache[assumptions].clone()
    }

    fn find_conflict_notes(
        &mut self,
        assumptions: &[Bit],
        mut constraints: Vec<(LineConstraint<'a>, Bit)>,
        stance: Stance,
    ) -> Vec<Note> {
        let mut expanded = Set::default();
        let mut postponed = Vec::new();
        loop {
            let query: Vec<Bit> = assumptions
                .iter()
                .copied()
                .chain(constraints.iter().map(|constraint| constraint.1))
                .collect();
            let query = self.model.add_stance_assumptions(&query, stance);
            let model = &mut self.model;
            let Some(witness) = model.solve(&query) else {
                break;
            };
            let witness_symbols = witness.iter().filter_map(|&(id, _)| match model.inputs[id] {
                Input::Opaque(variable)
                    if variable.valid_from.path.is_empty() && variable.valid_from.line < 2 =>
                {
                    Some(variable.name)
                }
                _ => None,
            });
            let mut new_symbols: Vec<Name> =
                witness_symbols.filter(|name| expanded.insert(*name)).collect();
            new_symbols.sort();
            if new_symbols.is_empty() && postponed.is_empty() || expanded.len() > MAX_SYMBOLS {
                return Vec::new();
            }
            // Single lines are easier to read than whole definitions, so they are tried first.
            let new_constraints: Vec<LineConstraint> = if new_symbols.is_empty() {
                std::mem::take(&mut postponed)
            } else {
                new_symbols
                    .iter()
                    .flat_map(|&name| self.collect_constraints(name, &mut postponed))
                    .collect()
            };
            constraints.extend(
                new_constraints
                    .into_iter()
                    .map(|constraint| (constraint, self.translate_constraint(constraint))),
            );
        }
        let bits: Vec<Bit> = constraints.iter().map(|constraint| constraint.1).collect();
        let core = self.model.find_minimal_conflict(assumptions, &bits, stance).unwrap_or_default();
        core.into_iter().map(|index| self.describe_constraint(constraints[index].0)).collect()
    }

    fn collect_constraints(
        &self,
        name: Name,
        postponed: &mut Vec<LineConstraint<'a>>,
    ) -> Vec<LineConstraint<'a>> {
        let spec = self.model.spec;
        let Some(id) = spec.id(name) else {
            let is_free = spec.may_be_unread(name)
                || spec.is_intentionally_disabled(&name)
                || !spec.is_undefined(name);
            return if is_free { Vec::new() } else { vec![LineConstraint::Undefined(name)] };
        };
        let symbol = &spec.symbols[id];
        postponed.push(LineConstraint::Definition(id));
        if symbol.is_unknown || spec.is_incomplete {
            return Vec::new();
        }
        if symbol.is_transitional {
            return vec![LineConstraint::Transitional(id)];
        }
        let mut constraints = Vec::new();
        if has_enforced_dependencies(symbol) {
            for (location, _, property) in spec.list_dependencies(symbol.definitions[0]) {
                constraints.push(LineConstraint::Depends(id, location, ByAddress(property)));
            }
        }
        if symbol.choice.is_none() {
            for (index, select) in symbol.selects.iter().enumerate() {
                if !select.is_imply {
                    constraints.push(LineConstraint::Selected(id, index));
                }
            }
        }
        constraints
    }

    fn translate_constraint(&mut self, constraint: LineConstraint) -> Bit {
        let model = &mut self.model;
        match constraint {
            LineConstraint::Line(_) => Bit::TRUE,
            LineConstraint::Transitional(id) => !model.is_transitional_written(id),
            LineConstraint::Depends(id, _, line) => {
                let value = model.level(id);
                let limit = model.translate_depends_line(line.0);
                let limit = model.round_to_type(limit, id);
                !model.exceeds(value, limit)
            }
            LineConstraint::Selected(id, index) => {
                let select = model.spec.symbols[id].selects[index];
                let value = model.level(id);
                let mut lower_bound = model.translate_select(select);
                // An enabled selector has its dependencies met, so the explanation need not list
                // them.
                if has_enforced_dependencies(&model.spec.symbols[select.source]) {
                    let source = model.level(select.source);
                    let (_, line) = model.spec.get_select_property(select);
                    let condition = line
                        .condition
                        .as_ref()
                        .map_or(Bit::TRUE, |condition| model.translate_condition(condition).on);
                    lower_bound.on = model.circuit.and(source.on, condition);
                }
                !model.exceeds(lower_bound, value)
            }
            LineConstraint::Definition(id) => {
                let value = model.level(id);
                let definition = model.translate_definition(id);
                let on = model.circuit.iff(value.on, definition.on);
                let yes = model.circuit.iff(value.yes, definition.yes);
                model.circuit.and(on, yes)
            }
            LineConstraint::Undefined(name) => {
                let value: TristateBits = model.level_of(name);
                !value.on
            }
        }
    }

    fn describe_constraint(&self, constraint: LineConstraint) -> Note {
        let spec = self.model.spec;
        let name = |id: SymbolId| spec.symbols[id].name;
        let (location, text, symbols) = match constraint {
            LineConstraint::Line(location) => {
                (Some(location), String::new(), self.line_symbols[&location].clone())
            }
            LineConstraint::Depends(id, location, ByAddress(line)) => {
                let Attribute::Depends(expr) = &line.attribute else {
                    unreachable!("LineConstraint::Depends must refer to a `depends on` line")
                };
                let text = format!("{} depends on {expr}{}", name(id), format_if_clause(line));
                let mut symbols = vec![name(id)];
                symbols.extend(implication::build_dependency(expr, line).collect_symbols());
                (Some(location), text, symbols)
            }
            LineConstraint::Selected(id, index) => {
                let select = spec.symbols[id].selects[index];
                let (location, property) = spec.get_select_property(select);
                let selector = name(select.source);
                let text = format!("{selector} selects {}{}", name(id), format_if_clause(property));
                (Some(location), text, vec![selector, name(id)])
            }
            LineConstraint::Definition(id) => {
                (Some(spec.get_symbol_location(id)), describe_definition(spec, id), vec![name(id)])
            }
            LineConstraint::Transitional(id) => {
                let text = format!("{} is transitional, so conf never writes it", name(id));
                (Some(spec.get_symbol_location(id)), text, vec![name(id)])
            }
            LineConstraint::Undefined(name) => {
                (None, format!("no Kconfig file defines {name}"), vec![name])
            }
        };
        Note { location, text, symbols }
    }
}

/// Whether the dependencies of `symbol` always hold when it is enabled: it has one known
/// definition, and nothing selects it.
fn has_enforced_dependencies(symbol: &Symbol) -> bool {
    let is_selected =
        symbol.choice.is_none() && symbol.selects.iter().any(|select| !select.is_imply);
    symbol.definitions.len() == 1 && !is_selected && !symbol.is_unknown
}

/// Returns ` if CONDITION` for a conditional `property`, and an empty string otherwise.
fn format_if_clause(property: &Property) -> String {
    match &property.condition {
        Some(condition) => format!(" if {condition}"),
        None => String::new(),
    }
}

/// Summarizes how the symbol `id` gets its value.
fn describe_definition(spec: &Spec, id: SymbolId) -> String {
    let symbol = &spec.symbols[id];
    let name = symbol.name;
    if symbol.choice.is_some() {
        return match spec.build_dependency_expr(symbol.definitions[0]) {
            Expr::Term(Term::Level(Tristate::Yes)) => format!("{name} is one member of a choice"),
            dependency => format!("{name} is one member of a choice, and depends on {dependency}"),
        };
    }
    if spec.has_attribute(id, &Attribute::Prompt) {
        let condition = spec.implication(id).condition;
        if condition == Expr::Term(Term::Level(Tristate::Yes)) {
            return format!("{name} has a prompt and no dependencies");
        }
        let condition = truncate_line(&condition);
        if symbol.selects.is_empty() {
            return format!("{name} depends on {condition}");
        }
        return format!("{name} is enabled only if {condition}");
    }
    let mut defaults = Vec::new();
    for (_, property) in spec.list_properties(&symbol.definitions) {
        if let Attribute::Default(value) = &property.attribute {
            defaults.push(format!("{value}{}", format_if_clause(property)));
        }
    }
    if !defaults.is_empty() {
        return describe_promptless_default(spec, id, &defaults);
    }
    if symbol.selects.is_empty() {
        return format!("{name} has no prompt and no default, and nothing selects it");
    }
    let selectors =
        deduplicate(symbol.selects.iter().map(|select| spec.symbols[select.source].name));
    format!("{name} is enabled only by {}", format_list(selectors))
}

/// Describes the promptless symbol `id` by its formatted `defaults`, its dependencies, and the
/// symbols that select or imply it.
fn describe_promptless_default(spec: &Spec, id: SymbolId, defaults: &[String]) -> String {
    let symbol = &spec.symbols[id];
    let name = symbol.name;
    let defaults = truncate_line(&defaults.join(", else "));
    let mut text = format!("{name} defaults to {defaults} and has no prompt");
    let dependency = implication::build_disjunction(
        symbol.definitions.iter().map(|&node| spec.build_dependency_expr(node)),
    );
    if dependency != Expr::Term(Term::Level(Tristate::Yes)) {
        text += &format!("; {name} depends on {}", truncate_line(&dependency));
    }
    for (is_imply, singular, plural) in [(false, "selects", "select"), (true, "implies", "imply")] {
        let selects = symbol.selects.iter().filter(|select| select.is_imply == is_imply);
        let sources = deduplicate(selects.map(|select| spec.symbols[select.source].name));
        if !sources.is_empty() {
            let verb = if sources.len() == 1 { singular } else { plural };
            text += &format!("; {} {verb} {name}", format_list(sources));
        }
    }
    text
}
