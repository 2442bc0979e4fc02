//! Computes the values that a compiler can fold: those of `IS_ENABLED`, of constants and of stubs.

use super::circuit::Truth;
use super::resolve::Definition;
use super::{LookupScope, UnitAnalyzer};
use crate::base::{Atom, Name, Relation, ensure_stack};
use crate::c::{ItemKind, compute_token_key, parse_local_name};
use crate::cpp::expr::{ConfigPredicate, Expr, Operator};
use crate::cpp::{Integer, Signedness};
use crate::logic::Bit;
use crate::project::AnalyzedFile;
use smallvec::SmallVec;

/// Each value with the condition under which it is the one. Elsewhere the value is unknown.
pub(super) type ConditionalValue = SmallVec<(Bit, i64), 2>;

const MAX_CASES: usize = 8;

/// A named constant of unknown value has a number below this, which only identifies it.
const SYMBOLIC: i64 = -(1 << 60);

/// Returns `None` where C leaves the result undefined, or where it depends on the operands' types.
fn compute_operation(operator: Operator, a: i64, b: i64) -> Option<i64> {
    let is_natural = a >= 0 && b >= 0;
    match operator {
        Operator::Compare(relation @ (Relation::Equal | Relation::Unequal))
            if a.max(b) < SYMBOLIC =>
        {
            Some(relation.is_satisfied_by(a.cmp(&b)).into())
        }
        _ if a.min(b) < SYMBOLIC => None,
        Operator::ShiftRight | Operator::Divide | Operator::Remainder if !is_natural => None,
        Operator::ShiftLeft => a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?),
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        _ => Some(Integer::from(a).apply(operator, b.into())?.bits.cast_signed()),
    }
}

/// The item that contains an expression.
#[derive(Clone, Copy)]
pub(super) struct ExprSite<'c> {
    pub(super) code: &'c AnalyzedFile,
    pub(super) item: usize,
    pub(super) scope: LookupScope,
}

impl UnitAnalyzer<'_> {
    pub(super) fn evaluate_truth(&mut self, expr: &Expr, site: ExprSite) -> Truth {
        let cases = self.evaluate(expr, site);
        self.test_cases(&cases)
    }

    fn test_cases(&mut self, cases: &ConditionalValue) -> Truth {
        let mut encode = |expected: bool| {
            let matching =
                cases.iter().filter(|(_, value)| *value >= SYMBOLIC && (*value != 0) == expected);
            self.circuit.any(matching.map(|(condition, _)| *condition))
        };
        Truth { is_true: encode(true), is_false: encode(false) }
    }

    fn evaluate(&mut self, expr: &Expr, site: ExprSite) -> ConditionalValue {
        let mut cases = ConditionalValue::new();
        ensure_stack(|| match expr {
            Expr::Number(number) => {
                let value = number.bits.cast_signed();
                if value >= 0 || number.signedness == Signedness::Signed {
                    cases.push((Bit::TRUE, value));
                }
            }
            Expr::Defined(name) if name == "MODULE" => {
                cases.extend([(!self.as_module, 0), (self.as_module, 1)])
            }
            Expr::Opaque | Expr::Defined(_) => {}
            Expr::Macro(name) if let Some(local) = parse_local_name(name) => {
                cases = self.evaluate_local(local, site)
            }
            Expr::Macro(name) => cases = self.evaluate_name(*name, site.scope),
            Expr::Is(predicate, name) => {
                if let Some(holds) = self.evaluate_predicate(*predicate, *name) {
                    cases.extend([(!holds, 0), (holds, 1)]);
                }
            }
            Expr::Not(operand) => {
                let truth = self.evaluate_truth(operand, site);
                cases.extend([(truth.is_false, 1), (truth.is_true, 0)]);
            }
            Expr::Chain(first, operations) => {
                cases = self.evaluate(first, site);
                for (operator, operand) in operations {
                    let right = self.evaluate(operand, site);
                    cases = self.apply_operator(std::mem::take(&mut cases), *operator, right);
                }
            }
            Expr::Conditional(parts) => {
                let test = self.evaluate_truth(&parts[0], site);
                self.add_cases(test.is_false, &parts[2], site, &mut cases);
                self.add_cases(test.is_true, &parts[1], site, &mut cases);
            }
        });
        self.merge_cases(cases)
    }

    fn apply_operator(
        &mut self,
        left: ConditionalValue,
        operator: Operator,
        right: ConditionalValue,
    ) -> ConditionalValue {
        let mut cases = ConditionalValue::new();
        if matches!(operator, Operator::And | Operator::Or) {
            let left = self.test_cases(&left);
            let right = self.test_cases(&right);
            if operator == Operator::And {
                cases.push((self.or(left.is_false, right.is_false), 0));
                cases.push((self.and(left.is_true, right.is_true), 1));
            } else {
                cases.push((self.or(left.is_true, right.is_true), 1));
                cases.push((self.and(left.is_false, right.is_false), 0));
            }
            return self.merge_cases(cases);
        }
        for (left, right) in itertools::iproduct!(&left, &right) {
            if let Some(value) = compute_operation(operator, left.1, right.1) {
                cases.push((self.and(left.0, right.0), value));
            }
        }
        if matches!(operator, Operator::BitAnd | Operator::Multiply) {
            cases.extend(left.into_iter().chain(right).filter(|(_, value)| *value == 0));
        }
        self.merge_cases(cases)
    }

    /// Adds the cases of `expr`, restricted to `condition`, to `cases`.
    fn add_cases(
        &mut self,
        condition: Bit,
        expr: &Expr,
        site: ExprSite,
        cases: &mut ConditionalValue,
    ) {
        if condition != Bit::FALSE {
            for (case_condition, value) in self.evaluate(expr, site) {
                cases.push((self.and(condition, case_condition), value));
            }
        }
    }

    fn merge_cases(&mut self, cases: ConditionalValue) -> ConditionalValue {
        let mut merged = ConditionalValue::new();
        for (condition, value) in cases.into_iter().filter(|case| case.0 != Bit::FALSE) {
            match merged.iter_mut().find(|case| case.1 == value) {
                Some(case) => case.0 = self.or(case.0, condition),
                None => merged.push((condition, value)),
            }
        }
        // Zero decides the most tests.
        merged.sort_by_key(|(_, value)| *value != 0);
        merged.truncate(MAX_CASES);
        merged
    }

    fn evaluate_predicate(&mut self, predicate: ConfigPredicate, name: Name) -> Option<Bit> {
        let symbol = Name::from(name.strip_prefix(self.project.tree.dialect.prefix)?);
        let is_builtin = self.circuit.translate_atom(Atom::Defined(symbol));
        let is_module = self.circuit.translate_atom(Atom::Mod(symbol));
        let counts_module = match predicate {
            ConfigPredicate::Builtin => Bit::FALSE,
            ConfigPredicate::Enabled => Bit::TRUE,
            ConfigPredicate::Reachable => self.as_module,
            ConfigPredicate::Module => return Some(is_module),
        };
        let is_module = self.and(is_module, counts_module);
        Some(self.or(is_builtin, is_module))
    }

    /// Returns the value of the variable declared at the token `local`, where all the assignments
    /// that can be reached agree on it.
    fn evaluate_local(&mut self, local: u32, site: ExprSite) -> ConditionalValue {
        let ExprSite { code, item, scope } = site;
        let key = (code.file, local);
        if let Some(known) = self.cache(scope).local_values.get(&key) {
            return known.clone();
        }
        self.cache(scope).local_values.insert(key, ConditionalValue::new());
        let assignments = code
            .source
            .body(item)
            .assignments
            .iter()
            .filter(|assignment| assignment.local == local);
        let mut cases = ConditionalValue::new();
        // True where none of the previous assignments can be reached.
        let mut is_unassigned = Bit::TRUE;
        for assignment in assignments {
            let guard = self.recurse(None, |this| {
                Some(this.evaluate_guard(code, item, assignment.guard, scope))
            });
            let is_omitted = self.translate_token(code, assignment.token_index).is_false;
            let is_skipped =
                self.or(is_omitted, guard.map_or(Bit::FALSE, |guard| guard.is_blocked));
            let assigned =
                self.evaluate(&code.source.translate_expression(item, &assignment.value), site);
            let mut next_cases = ConditionalValue::new();
            for &(condition, value) in &assigned {
                next_cases.push((self.circuit.all([is_unassigned, !is_skipped, condition]), value));
            }
            for (condition, value) in cases {
                let is_same =
                    assigned.iter().find(|case| case.1 == value).map_or(Bit::FALSE, |case| case.0);
                let keeps_value = self.or(is_skipped, is_same);
                next_cases.push((self.and(condition, keeps_value), value));
            }
            is_unassigned = self.and(is_unassigned, is_skipped);
            cases = self.merge_cases(next_cases);
            if is_unassigned == Bit::FALSE && cases.is_empty() {
                break;
            }
        }
        self.cache(scope).local_values.insert(key, cases.clone());
        cases
    }

    /// Returns the value of a constant, or the result of a function or macro for any arguments.
    pub(super) fn evaluate_name(
        &mut self,
        identifier: Name,
        scope: LookupScope,
    ) -> ConditionalValue {
        let name = compute_token_key(&identifier);
        let resolution = self.resolve(name, scope);
        if let Some(known) = self.cache(resolution.scope).values.get(&name) {
            return known.clone();
        }
        self.cache(resolution.scope).values.insert(name, ConditionalValue::new());
        let is_named_constant = !identifier.contains(char::is_lowercase);
        // Enumerators are compared with each other, and most have no explicit value.
        let has_value =
            |kind| kind == ItemKind::Constant || kind == ItemKind::Enumerator && !is_named_constant;
        let constants = self.list_definitions(&resolution.sites, has_value);
        let mut cases = ConditionalValue::new();
        for definition in resolution.definitions.iter().chain(&constants) {
            self.recurse((), |this| this.add_returned_values(definition, &mut cases));
        }
        let mut cases = self.merge_cases(cases);
        if cases.is_empty()
            && is_named_constant
            && !resolution
                .list_macros()
                .any(|definition| definition.get_item().parameters.is_some())
        {
            cases.push((Bit::TRUE, i64::MIN + (name >> 4) as i64));
        }
        // A function that a macro generates may be a stub that returns 0, so a reference that
        // depends on another result supports no finding.
        let dialect = &self.project.tree.dialect;
        if dialect.generates_stubs && !is_named_constant {
            let sites = resolution.sites.iter().filter(|site| site.entry.kind != ItemKind::Unknown);
            cases.push((!self.circuit.any(sites.map(|site| site.may_hold)), 0));
        }
        // The compiler may fold such a test either way, so both branches count as eliminated.
        if dialect.feature_tests.contains(&identifier) {
            cases.extend([(Bit::TRUE, 0), (Bit::TRUE, 1)]);
        }
        self.cache(resolution.scope).values.insert(name, cases.clone());
        cases
    }

    /// A `return` gives the value if it is always reached, and none before it can be.
    fn add_returned_values(&mut self, definition: &Definition, cases: &mut ConditionalValue) {
        let Definition { code, item, site, .. } = definition;
        // Under a test such as `#ifndef NAME`, it is the definition if there is no other.
        let mut is_undecided = definition.is_unrivaled;
        for statement in &code.source.body(*item).returns {
            if is_undecided == Bit::FALSE {
                return;
            }
            let guard = self.evaluate_guard(code, *item, statement.guard, site.scope);
            let presence = if code
                .is_in_same_branch(statement.token_index, definition.get_item().condition_token)
            {
                Truth::exact(Bit::TRUE)
            } else {
                self.translate_token(code, statement.token_index)
            };
            let is_taken = self.circuit.all([is_undecided, presence.is_true, guard.is_passed]);
            if is_taken != Bit::FALSE {
                let value = code.source.translate_expression(*item, &statement.value);
                self.add_cases(
                    is_taken,
                    &value,
                    ExprSite { code, item: *item, scope: site.scope },
                    cases,
                );
            }
            let is_skipped = self.or(guard.is_blocked, presence.is_false);
            is_undecided = self.and(is_undecided, is_skipped);
        }
    }
}
