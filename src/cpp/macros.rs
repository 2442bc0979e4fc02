//! Tracks the symbolic state of each macro through a file, and converts `#if` expressions to
//! conditions.

use super::expr::{ConfigPredicate, Expr, Operator};
use super::integer::{Integer, Signedness};
use crate::base::{Atom, Condition, FreeVariable, Location, Map, Name, Relation, ensure_stack};
use itertools::Itertools;
use std::cmp::Ordering;

/// How code outside the file may change a symbol's macro before the file tests it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MacroOverride {
    pub(crate) may_define: bool,
    pub(crate) may_undefine: bool,
}

/// The facts about the rest of the tree on which a file's `#if` expressions depend.
pub trait MacroEnvironment {
    /// Returns the symbol of `macro_name`, without its prefix, and its overrides. Returns `None` if
    /// `macro_name` is an ordinary macro in this file.
    fn resolve_symbol(&self, macro_name: Name) -> Option<(Name, MacroOverride)>;
    /// Whether the file is also compiled without any configuration.
    fn is_also_unconfigured(&self) -> bool;
    /// Whether the file is preprocessed only as assembly, where an unknown directive is a comment.
    fn is_assembly(&self) -> bool;
}

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Known(Integer),
    Symbol(Name),
    Macro(FreeVariable),
    Opaque,
}

impl Operand {
    const ZERO: Operand = Operand::Known(Integer { bits: 0, signedness: Signedness::Signed });

    fn signedness(self) -> Signedness {
        match self {
            Operand::Known(integer) => integer.signedness,
            _ => Signedness::Unknown,
        }
    }

    /// Converts to the common type with an operand of `signedness`.
    fn convert(self, signedness: Signedness) -> Operand {
        match self {
            Operand::Known(integer) => Operand::Known(integer.convert(signedness)),
            _ if signedness == Signedness::Signed => self,
            _ => Operand::Opaque,
        }
    }
}

/// The result of an expression.
enum ExprValue {
    /// 1 where the condition holds, and 0 elsewhere.
    Boolean(Condition),
    Numeric(OperandCases),
}

impl ExprValue {
    fn into_cases(self) -> OperandCases {
        match self {
            ExprValue::Boolean(condition) => merge_cases(convert_to_cases(condition)),
            ExprValue::Numeric(cases) => cases,
        }
    }
}

/// Conditional values, of which exactly one holds in each configuration.
type OperandCases = Vec<(Condition, Operand)>;

/// A value with more cases than this becomes `Operand::Opaque`.
const MAX_CASES: usize = 16;

#[derive(Clone)]
struct MacroState {
    defined: Condition,
    value: OperandCases,
    /// The line of the last `#include` whose possible effects have been applied.
    synced_include_line: u32,
    overrides: MacroOverride,
}

pub(crate) struct MacroTable<'left_operand, E> {
    path: Name,
    environment: &'left_operand E,
    states: Map<Name, MacroState>,
    /// The line of the current directive.
    pub(crate) line: u32,
    /// The line of the last `#include` before `line`.
    pub(crate) last_include_line: u32,
    opaque_count: u32,
}

impl<'left_operand, E: MacroEnvironment> MacroTable<'left_operand, E> {
    pub(crate) fn new(path: Name, environment: &'left_operand E) -> Self {
        MacroTable {
            path,
            environment,
            states: Map::default(),
            line: 0,
            last_include_line: 0,
            opaque_count: 0,
        }
    }

    fn create_free_variable(&self, name: Name, line: u32) -> FreeVariable {
        FreeVariable { valid_from: Location { path: self.path, line }, name }
    }

    pub(crate) fn create_opaque_condition(&mut self) -> Condition {
        self.opaque_count += 1;
        Atom::Opaque(
            self.create_free_variable(Name::from(&format!("#{}", self.opaque_count)), self.line),
        )
        .into()
    }

    fn create_initial_state(&self, name: Name) -> MacroState {
        let create_flag_state = |defined: Condition| MacroState {
            value: convert_to_cases(defined.clone()),
            defined,
            synced_include_line: u32::MAX,
            overrides: MacroOverride::default(),
        };
        if name == "MODULE" {
            return create_flag_state(Atom::AsModule.into());
        }
        let Some((symbol, overrides)) = self.environment.resolve_symbol(name) else {
            let variable = self.create_free_variable(name, 0);
            let defined = Condition::from(Atom::Macro(variable));
            let value =
                vec![(defined.clone(), Operand::Macro(variable)), (defined.not(), Operand::ZERO)];
            let overrides = MacroOverride { may_define: true, may_undefine: true };
            return MacroState {
                defined,
                value,
                synced_include_line: self.last_include_line,
                overrides,
            };
        };
        let value = vec![(Condition::TRUE, Operand::Symbol(symbol))];
        let mut state = MacroState {
            defined: Atom::Defined(symbol).into(),
            value,
            synced_include_line: 0,
            overrides,
        };
        if self.environment.is_also_unconfigured() {
            let is_unconfigured =
                Atom::AssumedFalse(self.create_free_variable("#unconfigured".into(), 0)).into();
            state.assign(&is_unconfigured, &Condition::FALSE, Operand::ZERO);
        }
        self.apply_overrides(&mut state, name, 0);
        state
    }

    /// Applies to `state` the changes that other files may have made to the macro `name`.
    fn apply_overrides(&self, state: &mut MacroState, name: Name, line: u32) {
        state.synced_include_line = self.last_include_line;
        let create_assumption = |directive: &str| {
            Atom::AssumedFalse(
                self.create_free_variable(Name::from(&format!("{directive} {name}")), line),
            )
            .into()
        };
        if state.overrides.may_undefine {
            state.assign(&create_assumption("#undef"), &Condition::FALSE, Operand::ZERO);
        }
        if state.overrides.may_define {
            state.assign(&create_assumption("#define"), &Condition::TRUE, Operand::Opaque);
        }
    }

    fn get_state(&mut self, name: Name) -> &mut MacroState {
        let mut state =
            self.states.remove(&name).unwrap_or_else(|| self.create_initial_state(name));
        if state.synced_include_line < self.last_include_line {
            self.apply_overrides(&mut state, name, self.last_include_line);
        }
        self.states.entry(name).or_insert(state)
    }

    /// Applies a `#define` or `#undef` that has `presence_condition`. Developers edit such lines
    /// manually, so no proof may depend on the current text.
    pub(crate) fn assign_macro(
        &mut self,
        name: Name,
        presence_condition: &Condition,
        defined: bool,
        value: Option<Integer>,
    ) {
        let is_edited =
            Condition::from(Atom::AssumedFalse(self.create_free_variable(name, self.line)));
        let edited_to =
            Atom::AssumedFalse(self.create_free_variable("#define".into(), self.line)).into();
        let value =
            if defined { value.map_or(Operand::Opaque, Operand::Known) } else { Operand::ZERO };
        let state = self.get_state(name);
        state.assign(presence_condition, &Condition::constant(defined), value);
        state.assign(&presence_condition.and(&is_edited), &edited_to, Operand::Opaque);
    }

    pub(crate) fn evaluate_condition(&mut self, expr: &Expr) -> Condition {
        if let Expr::Conditional(parts) = expr {
            let [test, then, otherwise] =
                parts.each_ref().map(|part| self.evaluate_condition(part));
            return test.if_then_else(&then, &otherwise);
        }
        let value = ensure_stack(|| self.evaluate(expr));
        self.test_nonzero(value)
    }

    fn test_nonzero(&mut self, value: ExprValue) -> Condition {
        match value {
            ExprValue::Boolean(condition) => condition,
            ExprValue::Numeric(cases) => {
                self.compare(&cases, Relation::Unequal, &create_constant_cases(0))
            }
        }
    }

    fn evaluate_predicate(&mut self, predicate: ConfigPredicate, name: Name) -> Condition {
        let mut is_one = |name: Name| {
            let value = self.get_state(name).value.clone();
            self.compare(&value, Relation::Equal, &create_constant_cases(1))
        };
        let builtin = is_one(name);
        let module = is_one(Name::from(&format!("{name}_MODULE")));
        match predicate {
            ConfigPredicate::Builtin => builtin,
            ConfigPredicate::Module => module,
            ConfigPredicate::Enabled => builtin.or(&module),
            ConfigPredicate::Reachable => {
                builtin.or(&module.and(&self.get_state("MODULE".into()).defined))
            }
        }
    }

    fn evaluate_cases(&mut self, expr: &Expr) -> OperandCases {
        ensure_stack(|| self.evaluate(expr)).into_cases()
    }

    fn evaluate(&mut self, expr: &Expr) -> ExprValue {
        match expr {
            Expr::Defined(name) => ExprValue::Boolean(self.get_state(*name).defined.clone()),
            Expr::Not(inner) => ExprValue::Boolean(self.evaluate_condition(inner).not()),
            Expr::Is(predicate, name) => {
                ExprValue::Boolean(self.evaluate_predicate(*predicate, *name))
            }
            Expr::Number(number) => {
                ExprValue::Numeric(vec![(Condition::TRUE, Operand::Known(*number))])
            }
            Expr::Macro(name) => {
                ExprValue::Numeric(merge_cases(self.get_state(*name).value.clone()))
            }
            Expr::Opaque => ExprValue::Numeric(vec![(Condition::TRUE, Operand::Opaque)]),
            Expr::Conditional(parts) => {
                let test = self.evaluate_condition(&parts[0]);
                let then = self.evaluate_cases(&parts[1]);
                let otherwise = self.evaluate_cases(&parts[2]);
                let mut cases = restrict_cases(&test, convert_cases(&then, &otherwise));
                cases.extend(restrict_cases(&test.not(), convert_cases(&otherwise, &then)));
                ExprValue::Numeric(merge_cases(cases))
            }
            Expr::Chain(first, operations) => {
                let mut value = ensure_stack(|| self.evaluate(first));
                for (operator, right) in operations {
                    value = self.apply_operator(value, *operator, right);
                }
                value
            }
        }
    }

    fn apply_operator(&mut self, left: ExprValue, operator: Operator, right: &Expr) -> ExprValue {
        match operator {
            Operator::And => {
                ExprValue::Boolean(self.test_nonzero(left).and(&self.evaluate_condition(right)))
            }
            Operator::Or => {
                ExprValue::Boolean(self.test_nonzero(left).or(&self.evaluate_condition(right)))
            }
            Operator::Compare(relation) => {
                let right = self.evaluate_cases(right);
                ExprValue::Boolean(self.compare(&left.into_cases(), relation, &right))
            }
            _ => {
                let compute_case = |(condition, left_operand, right_operand)| match (
                    left_operand,
                    right_operand,
                ) {
                    (Operand::Known(left_operand), Operand::Known(right_operand)) => (
                        condition,
                        left_operand
                            .apply(operator, right_operand)
                            .map_or(Operand::Opaque, Operand::Known),
                    ),
                    _ => (condition, Operand::Opaque),
                };
                let cases = combine_cases(&left.into_cases(), &self.evaluate_cases(right))
                    .map(compute_case)
                    .collect();
                ExprValue::Numeric(merge_cases(cases))
            }
        }
    }

    fn compare(
        &mut self,
        left: &OperandCases,
        relation: Relation,
        right: &OperandCases,
    ) -> Condition {
        let mut result_condition = Condition::FALSE;
        for (case_condition, left_operand, right_operand) in combine_cases(left, right) {
            let comparison = match (left_operand, right_operand) {
                (Operand::Known(left_operand), Operand::Known(right_operand)) => {
                    match left_operand.apply(Operator::Compare(relation), right_operand) {
                        Some(result) => Condition::constant(result.is_true()),
                        None => self.create_opaque_condition(),
                    }
                }
                (_, Operand::Known(bound)) => {
                    self.compare_to_constant(left_operand, relation, bound)
                }
                (Operand::Known(bound), _) => {
                    self.compare_to_constant(right_operand, relation.swap_operands(), bound)
                }
                _ => self.create_opaque_condition(),
            };
            result_condition = result_condition.or(&case_condition.and(&comparison));
        }
        result_condition
    }

    /// Compares after conversion to the common type. `number` is unsigned above `i64::MAX`.
    fn compare_to_constant(
        &mut self,
        number: Operand,
        relation: Relation,
        bound: Integer,
    ) -> Condition {
        let signed_bound = i128::from(bound.bits.cast_signed());
        let unsigned_bound = i128::from(bound.bits);
        let is_equality = matches!(relation, Relation::Equal | Relation::Unequal);
        if signed_bound >= 0 && (is_equality || bound.signedness == Signedness::Signed) {
            return self.compare_exactly(number, relation, signed_bound);
        }
        if signed_bound < 0 && matches!(number, Operand::Macro(_)) {
            // A macro may be unsigned at any value, as `1U` is.
            return self.create_opaque_condition();
        }
        let as_signed = self.compare_exactly(number, relation, signed_bound);
        let as_unsigned = self.compare_exactly(number, relation, unsigned_bound);
        let is_unsigned = self.compare_exactly(number, Relation::Greater, i64::MAX.into());
        let is_negative = self.compare_exactly(number, Relation::Less, 0);
        // The conversion adds 2^64 to a negative `number`.
        let if_negative = if signed_bound < 0 {
            as_signed.clone()
        } else {
            Condition::constant(relation.is_satisfied_by(Ordering::Greater))
        };
        let with_signed_bound = is_unsigned.if_then_else(&as_unsigned, &as_signed);
        let with_unsigned_bound = is_negative.if_then_else(&if_negative, &as_unsigned);
        match bound.signedness {
            Signedness::Signed => with_signed_bound,
            Signedness::Unsigned => with_unsigned_bound,
            Signedness::Unknown => self
                .create_opaque_condition()
                .if_then_else(&with_signed_bound, &with_unsigned_bound),
        }
    }

    /// Compares the mathematical values of `number` and `bound`.
    fn compare_exactly(&mut self, number: Operand, relation: Relation, bound: i128) -> Condition {
        match number {
            Operand::Symbol(name) => Atom::Compare(name, relation, bound).into(),
            Operand::Macro(variable) if let Ok(bound) = bound.try_into() => {
                Atom::MacroCompare(variable, relation, bound).into()
            }
            _ => self.create_opaque_condition(),
        }
    }
}

/// Converts one operand of `?:` to the type that it has in common with the `other`.
fn convert_cases(cases: &OperandCases, other: &OperandCases) -> OperandCases {
    let signedness = other.iter().map(|(_, number)| number.signedness()).all_equal_value();
    let signedness = signedness.unwrap_or(Signedness::Unknown);
    cases
        .iter()
        .map(|(condition, number)| (condition.clone(), number.convert(signedness)))
        .collect()
}

impl MacroState {
    fn assign(&mut self, case_condition: &Condition, defined: &Condition, value: Operand) {
        self.defined = case_condition.if_then_else(defined, &self.defined);
        let mut cases = restrict_cases(&case_condition.not(), std::mem::take(&mut self.value));
        cases.push((case_condition.clone(), value));
        self.value = merge_cases(cases);
    }
}

fn create_constant_cases(number: i64) -> OperandCases {
    vec![(Condition::TRUE, Operand::Known(number.into()))]
}

fn convert_to_cases(condition: Condition) -> OperandCases {
    vec![(condition.not(), Operand::ZERO), (condition, Operand::Known(true.into()))]
}

fn restrict_cases(condition: &Condition, cases: OperandCases) -> OperandCases {
    cases
        .into_iter()
        .map(|(case_condition, number)| (condition.and(&case_condition), number))
        .collect()
}

fn combine_cases<'left_operand>(
    left: &'left_operand OperandCases,
    right: &'left_operand OperandCases,
) -> impl Iterator<Item = (Condition, Operand, Operand)> {
    left.iter().flat_map(move |(left_condition, left_operand)| {
        right.iter().map(move |(right_condition, right_operand)| {
            (left_condition.and(right_condition), *left_operand, *right_operand)
        })
    })
}

fn merge_cases(cases: OperandCases) -> OperandCases {
    let mut merged = OperandCases::new();
    for (case_condition, number) in
        cases.into_iter().filter(|(case_condition, _)| !case_condition.is_false())
    {
        match merged.iter_mut().find(|(_, other)| *other == number) {
            Some((condition, _)) => *condition = condition.or(&case_condition),
            None => merged.push((case_condition, number)),
        }
    }
    if merged.len() > MAX_CASES { vec![(Condition::TRUE, Operand::Opaque)] } else { merged }
}
