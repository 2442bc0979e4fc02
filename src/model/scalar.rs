//! Translates the values of int, hex and string symbols, and comparisons.
//!
//! A value is a list of cases, each a known string or a free value. A free value is not
//! bit-blasted: it has one bit for each comparison with it, kept consistent with the other
//! comparisons.

use super::inputs::Input;
use super::{Model, Slot};
use crate::base::{FreeVariable, Name, Relation, SymbolId};
use crate::kconfig::ast::{Attribute, Expr, Term, Tristate, Type};
use crate::logic::Bit;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FreeValue {
    /// The value that the user enters.
    User(SymbolId),
    Probe(Name),
    Environment(Name),
    Macro(FreeVariable),
    /// The value of a symbol whose definition could not be read.
    Unread(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Known(Name),
    Free(FreeValue),
}

/// Values with their conditions, of which exactly one holds.
pub(super) type Cases = Vec<(Bit, Value)>;

#[derive(Clone)]
pub(super) struct ScalarValue {
    pub(crate) cases: Cases,
    /// Whether the `.config` has a line for the symbol.
    pub(crate) is_written: Bit,
}

#[derive(Default)]
pub(super) struct Comparisons {
    pub(crate) at_least: BTreeMap<i128, Bit>,
    pub(crate) equal_strings: Vec<(Name, Bit)>,
}

/// Parses `text` as `conf` does for a symbol of type `kind`. Returns `None` if it is not a number.
pub(super) fn parse_number(text: &str, kind: Option<Type>) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let hex = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
    let (digits, radix) = match (kind, hex) {
        (Some(Type::Bool | Type::Tristate), _) => return Some(Tristate::from_letter(text)? as i128),
        (Some(Type::Int), _) => (digits, 10),
        (Some(Type::Hex), _) | (_, Some(_)) => (hex.unwrap_or(digits), 16),
        _ => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    Some(sign * i128::from(u64::from_str_radix(digits, radix).ok()?))
}

/// One operand of a comparison.
#[derive(Clone, Copy)]
struct Operand {
    value: Value,
    kind: Option<Type>,
}

impl Model<'_> {
    pub(super) fn translate_scalar(&mut self, id: SymbolId) -> ScalarValue {
        let symbol = &self.spec.symbols[id];
        let is_unread =
            symbol.is_unknown && self.answers.is_none() || self.is_architecture_specific(id);
        match self.scalars.get(&id) {
            Some(Slot::Built(scalar)) => return scalar.clone(),
            None if !is_unread => {}
            _ => {
                let cases = vec![(Bit::TRUE, Value::Free(FreeValue::Unread(symbol.name)))];
                return ScalarValue { cases, is_written: self.get_opaque_input(symbol.name, 0) };
            }
        }
        self.scalars.insert(id, Slot::Building);
        let scalar = crate::base::ensure_stack(|| self.define_scalar(id));
        self.scalars.insert(id, Slot::Built(scalar.clone()));
        scalar
    }

    fn define_scalar(&mut self, id: SymbolId) -> ScalarValue {
        let spec = self.spec;
        let symbol = &spec.symbols[id];
        let visible = self.translate_visibility(id).on;
        let (is_given, user_value) = match self.answers {
            None => (self.get_input(Input::Answer(id)), Value::Free(FreeValue::User(id))),
            Some(answers) => {
                match symbol.kind.and_then(|kind| answers.get_typed_value(symbol.name, kind)) {
                    Some(text) => (Bit::TRUE, Value::Known(text)),
                    None => (Bit::FALSE, Value::Known(Name::default())),
                }
            }
        };
        let mut is_user_value = self.circuit.and(visible, is_given);
        if spec.behavior.range_resets_value && self.answers.is_some() {
            let clamped = self.clamp_to_range(id, vec![(Bit::TRUE, user_value)]).into_iter();
            let in_range =
                self.circuit.any(clamped.filter(|case| case.1 == user_value).map(|case| case.0));
            is_user_value = self.circuit.and(is_user_value, in_range);
        }
        let mut cases = Cases::new();
        let mut is_undecided = !is_user_value;
        let mut is_written = visible;
        self.add_case(&mut cases, is_user_value, user_value);
        for (node, property) in spec.list_properties(&symbol.definitions) {
            let Attribute::Default(default) = &property.attribute else { continue };
            let applies = self.translate_property_condition(node, property).on;
            let is_active = self.circuit.and(is_undecided, applies);
            if let Expr::Term(term) = default
                && is_active != Bit::FALSE
            {
                for (condition, value) in self.translate_cases(*term).0 {
                    let condition = self.circuit.and(is_active, condition);
                    self.add_case(&mut cases, condition, value);
                }
                is_written = self.circuit.or(is_written, applies);
                is_undecided = self.circuit.and(is_undecided, !applies);
            }
        }
        let empty = match symbol.kind {
            Some(Type::Int) if spec.behavior.empty_number_is_zero => "0",
            Some(Type::Hex) if spec.behavior.empty_number_is_zero => "0x0",
            _ => "",
        };
        self.add_case(&mut cases, is_undecided, Value::Known(empty.into()));
        ScalarValue { cases: self.clamp_to_range(id, cases), is_written }
    }

    fn add_case(&mut self, cases: &mut Cases, condition: Bit, value: Value) {
        match cases.iter_mut().find(|case| case.1 == value) {
            Some(case) => case.0 = self.circuit.or(case.0, condition),
            None if condition != Bit::FALSE => cases.push((condition, value)),
            None => {}
        }
    }

    /// Clamps each value in `cases` to the first `range` of the symbol `id` that applies.
    fn clamp_to_range(&mut self, id: SymbolId, cases: Cases) -> Cases {
        let symbol = &self.spec.symbols[id];
        let mut clamped = Cases::new();
        let mut is_undecided = Bit::TRUE;
        let is_number = matches!(symbol.kind, Some(Type::Int | Type::Hex));
        for (node, property) in self.spec.list_properties(&symbol.definitions) {
            let Attribute::Range(low, high) = property.attribute else { continue };
            if !is_number {
                continue;
            }
            let applies = self.translate_property_condition(node, property).on;
            let is_active = self.circuit.and(is_undecided, applies);
            is_undecided = self.circuit.and(is_undecided, !applies);
            for &(condition, value) in &cases {
                let mut is_in_range = self.circuit.and(is_active, condition);
                for (bound, relation) in [(low, Relation::Less), (high, Relation::Greater)] {
                    let (limits, limit_kind) = self.translate_cases(bound);
                    let limit_kind =
                        limit_kind.filter(|kind| matches!(kind, Type::Int | Type::Hex));
                    for (is_limit, limit) in limits {
                        let value_operand = to_range_operand(value, symbol.kind);
                        let other = to_range_operand(limit, limit_kind.or(symbol.kind));
                        // `strtoll` saturates, so not even a free value exceeds `i64::MAX`.
                        let is_unbounded = relation == Relation::Greater
                            && matches!(other.value, Value::Known(text) if text.parse() == Ok(i64::MAX));
                        let is_beyond = if is_unbounded {
                            Bit::FALSE
                        } else {
                            self.compare_operands(value_operand, relation, other)
                        };
                        let is_clamped = self.circuit.all([is_in_range, is_limit, is_beyond]);
                        self.add_case(&mut clamped, is_clamped, limit);
                        is_in_range = self.circuit.and(is_in_range, !is_clamped);
                    }
                }
                self.add_case(&mut clamped, is_in_range, value);
            }
        }
        for (condition, value) in cases {
            let condition = self.circuit.and(is_undecided, condition);
            self.add_case(&mut clamped, condition, value);
        }
        clamped
    }

    /// Returns the possible values of `term`, and the type that determines how they are parsed as
    /// numbers.
    pub(super) fn translate_cases(&mut self, term: Term) -> (Cases, Option<Type>) {
        let create_single_case = |value| (vec![(Bit::TRUE, value)], None);
        let known = |level: Tristate| Value::Known(level.as_str().into());
        match term {
            Term::Level(level) => (vec![(Bit::TRUE, known(level))], Some(Type::Tristate)),
            Term::Quoted(text) | Term::Macro { text, .. } => create_single_case(Value::Known(text)),
            Term::Probe(name) | Term::Environment(name) if self.probes.is_some() => {
                let value = self.probes.and_then(|probes| probes.get(&name));
                create_single_case(Value::Known(value.copied().unwrap_or_default()))
            }
            Term::Probe(text) => create_single_case(Value::Free(FreeValue::Probe(text))),
            Term::Environment(name) => (self.translate_environment(name), None),
            Term::Word(name) => match self.spec.id(name).map(|id| (id, self.spec.symbols[id].kind))
            {
                Some((id, Some(kind))) if kind.is_scalar() => {
                    (self.translate_scalar(id).cases, Some(kind))
                }
                Some((id, Some(kind))) => {
                    let value = self.level(id);
                    let cases =
                        Tristate::ALL.map(|level| (self.is_level(value, level), known(level)));
                    (cases.into_iter().filter(|case| case.0 != Bit::FALSE).collect(), Some(kind))
                }
                // An untyped or undefined symbol evaluates to its own name.
                _ => {
                    let is_on = term.as_symbol().map_or(Bit::FALSE, |name| self.level_of(name).on);
                    let mut cases = Cases::new();
                    self.add_case(&mut cases, !is_on, Value::Known(name));
                    self.add_case(&mut cases, is_on, Value::Free(FreeValue::Unread(name)));
                    (cases, None)
                }
            },
        }
    }

    /// Returns the possible values of `name`, which is `ARCH` or `SUBARCH`, with the default first.
    pub(super) fn list_environment_values(&self, name: Name) -> Vec<Name> {
        let architecture = &self.spec.architecture;
        match architecture.header_fallback {
            Some(host) if name == "SUBARCH" => vec![host, "x86_64".into(), "i386".into()],
            _ => architecture.aliases.clone(),
        }
    }

    fn translate_environment(&mut self, name: Name) -> Cases {
        let values = self.list_environment_values(name);
        let other = |&value: &Name| {
            (self.equals_string(FreeValue::Environment(name), value), Value::Known(value))
        };
        let mut cases: Cases = values[1..].iter().map(other).collect();
        let is_other = self.circuit.any(cases.iter().map(|case| case.0));
        cases.push((!is_other, Value::Known(values[0])));
        cases
    }

    pub(super) fn compare_terms(&mut self, left: Term, relation: Relation, right: Term) -> Bit {
        let (left_cases, left_kind) = self.translate_cases(left);
        let (right_cases, right_kind) = self.translate_cases(right);
        let mut true_cases = Vec::new();
        let mut false_cases = Vec::new();
        for &(is_left, value) in &left_cases {
            for &(is_right, other) in &right_cases {
                let left = Operand { value, kind: left_kind };
                let right = Operand { value: other, kind: right_kind };
                let holds = self.compare_operands(left, relation, right);
                if holds != Bit::FALSE {
                    true_cases.push([is_left, is_right, holds]);
                }
                if holds != Bit::TRUE {
                    false_cases.push([is_left, is_right, !holds]);
                }
            }
        }
        // The shorter list gives the smaller circuit: `A != n` becomes the `on` bit of `A`.
        let negate = false_cases.len() < true_cases.len();
        let cases = if negate { false_cases } else { true_cases };
        let cases: Vec<Bit> = cases.into_iter().map(|case| self.circuit.all(case)).collect();
        self.circuit.any(cases).negated_if(negate)
    }

    fn compare_operands(&mut self, left: Operand, relation: Relation, right: Operand) -> Bit {
        let as_strings = left.kind == Some(Type::String) && right.kind == Some(Type::String);
        let parse_operand = |text: Name, operand: Operand| {
            if as_strings { None } else { parse_number(&text, operand.kind) }
        };
        match (left.value, right.value) {
            (Value::Known(a), Value::Known(b)) => {
                let numbers = parse_operand(a, left).zip(parse_operand(b, right));
                Bit::constant(
                    relation.is_satisfied_by(numbers.map_or_else(|| a.cmp(&b), |(a, b)| a.cmp(&b))),
                )
            }
            (Value::Known(_), Value::Free(_)) => {
                self.compare_operands(right, relation.swap_operands(), left)
            }
            (Value::Free(free_value), Value::Known(text)) => {
                let is_level = matches!(right.kind, Some(Type::Bool | Type::Tristate));
                let holds_number = matches!(left.kind, Some(Type::Int | Type::Hex));
                let is_numeric = (holds_number || !is_level) && left.kind != Some(Type::String);
                let bound = if is_numeric { parse_operand(text, right) } else { None };
                match (bound, relation) {
                    (Some(bound), _) => self.compare_free_value(free_value, relation, bound),
                    (None, Relation::Equal | Relation::Unequal) => {
                        let is_equal = if holds_number {
                            Bit::FALSE
                        } else {
                            self.equals_string(free_value, text)
                        };
                        is_equal.negated_if(relation == Relation::Unequal)
                    }
                    _ => self.get_opaque_input(
                        Name::from(&format!("{free_value:?}{relation:?}{text}")),
                        0,
                    ),
                }
            }
            (Value::Free(a), Value::Free(b)) if a == b => {
                Bit::constant(relation.is_satisfied_by(std::cmp::Ordering::Equal))
            }
            (Value::Free(a), Value::Free(b)) => {
                self.get_opaque_input(Name::from(&format!("{a:?}{relation:?}{b:?}")), 0)
            }
        }
    }

    pub(super) fn compare_free_value(
        &mut self,
        free_value: FreeValue,
        relation: Relation,
        bound: i128,
    ) -> Bit {
        match relation {
            Relation::AtLeast => self.is_at_least(free_value, bound),
            Relation::Greater => self.is_at_least(free_value, bound + 1),
            Relation::Equal => {
                let is_at_least = self.is_at_least(free_value, bound);
                let is_greater = self.is_at_least(free_value, bound + 1);
                self.circuit.and(is_at_least, !is_greater)
            }
            _ => !self.compare_free_value(free_value, relation.negate(), bound),
        }
    }

    /// Returns the bit for `free_value >= bound`. A new bit is implied by that of the next higher
    /// bound, and implies that of the next lower bound.
    fn is_at_least(&mut self, free_value: FreeValue, bound: i128) -> Bit {
        if bound <= 0
            && matches!(free_value, FreeValue::User(id) if self.spec.symbols[id].kind == Some(Type::Hex))
        {
            return Bit::TRUE;
        }
        let known = &self.comparisons.entry(free_value).or_default().at_least;
        if let Some(&bit) = known.get(&bound) {
            return bit;
        }
        let lower = known.range(..bound).next_back().map_or(Bit::TRUE, |(_, bit)| *bit);
        let higher = known.range(bound..).next().map_or(Bit::FALSE, |(_, bit)| *bit);
        let free = self.get_input(Input::AtLeast(free_value, bound));
        let is_above_lower = self.circuit.and(lower, free);
        let bit = self.circuit.or(higher, is_above_lower);
        self.comparisons.entry(free_value).or_default().at_least.insert(bound, bit);
        bit
    }

    /// Returns the bit for `free_value == text`. A new bit excludes those of all earlier strings.
    pub(super) fn equals_string(&mut self, free_value: FreeValue, text: Name) -> Bit {
        let known = &self.comparisons.entry(free_value).or_default().equal_strings;
        if let Some(&(_, bit)) = known.iter().find(|(string, _)| *string == text) {
            return bit;
        }
        let is_other = self.circuit.any(known.iter().map(|(_, bit)| *bit));
        let free = self.get_input(Input::StringEquals(free_value, text));
        let bit = self.circuit.and(free, !is_other);
        self.comparisons.entry(free_value).or_default().equal_strings.push((text, bit));
        bit
    }

    /// Returns a bit that is true if a constant bound of the `range` that applies to the symbol `id`
    /// excludes the number `text`.
    pub(crate) fn is_beyond_constant_bound(&mut self, id: SymbolId, text: Name) -> Bit {
        let spec = self.spec;
        let symbol = &spec.symbols[id];
        let value = to_range_operand(Value::Known(text), symbol.kind);
        let mut is_beyond = Bit::FALSE;
        for (node, property) in spec.list_properties(&symbol.definitions) {
            let Attribute::Range(low, high) = property.attribute else { continue };
            let is_active =
                self.is_active_range(id, spec.entry(node).get_property_location(property));
            for (bound, relation) in [(low, Relation::Less), (high, Relation::Greater)] {
                if let Term::Word(limit) | Term::Quoted(limit) = bound
                    && bound.as_symbol().is_none()
                {
                    let limit = to_range_operand(Value::Known(limit), symbol.kind);
                    let is_excluded = self.compare_operands(value, relation, limit);
                    let is_excluded = self.circuit.and(is_active, is_excluded);
                    is_beyond = self.circuit.or(is_beyond, is_excluded);
                }
            }
        }
        is_beyond
    }

    /// Returns a bit that is true if the int, hex or string symbol `id` has the value `text`.
    pub(crate) fn has_text(&mut self, id: SymbolId, text: Name) -> Bit {
        let kind = self.spec.symbols[id].kind;
        let mut holds = Bit::FALSE;
        for (condition, value) in self.translate_scalar(id).cases {
            let expected = Operand { value: Value::Known(text), kind };
            let is_equal =
                self.compare_operands(Operand { value, kind }, Relation::Equal, expected);
            let is_equal = self.circuit.and(condition, is_equal);
            holds = self.circuit.or(holds, is_equal);
        }
        holds
    }

    /// Returns a bit that is true if the symbol `id` is enabled or, for a scalar symbol, has a
    /// value.
    pub(crate) fn is_enabled(&mut self, id: SymbolId) -> Bit {
        if self.holds_text(id) { self.translate_scalar(id).is_written } else { self.level(id).on }
    }
}

/// Returns `value`, a symbol's value or a `range` bound, as an operand. A known string is converted
/// to decimal as `strtoll` parses it.
fn to_range_operand(value: Value, kind: Option<Type>) -> Operand {
    let Value::Known(text) = value else { return Operand { value, kind } };
    let radix = if kind == Some(Type::Hex) { 16 } else { 10 };
    let decimal = parse_saturating(&text, radix).to_string();
    Operand { value: Value::Known(Name::from(&decimal)), kind: Some(Type::Int) }
}

/// Parses `text` like `strtoll`: only the leading digits count, and a number that overflows
/// saturates.
fn parse_saturating(text: &str, radix: u32) -> i64 {
    let text = text.trim_start();
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if radix == 16 {
        digits = digits.strip_prefix("0x").or(digits.strip_prefix("0X")).unwrap_or(digits);
    }
    digits.chars().map_while(|digit| digit.to_digit(radix)).fold(0_i64, |number, digit| {
        number.saturating_mul(radix.into()).saturating_add(sign * i64::from(digit))
    })
}
