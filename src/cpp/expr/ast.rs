//! The syntax tree of `#if` expressions, and its constant folding.

use crate::base::Name;
use crate::cpp::integer::{Integer, Signedness};
use crate::cpp::operator::Operator;
use serde::{Deserialize, Serialize};

/// `IS_ENABLED` and the related macros of `linux/kconfig.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConfigPredicate {
    Enabled,
    Builtin,
    Module,
    Reachable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expr {
    Number(Integer),
    Macro(Name),
    Defined(Name),
    Is(ConfigPredicate, Name),
    /// An unknown value: a call of another macro, or a constant that depends on the target.
    Opaque,
    Not(Box<Expr>),
    /// An operand, and the operations that apply to it from left to right. A list keeps the tree
    /// of a long `A || B || …` shallow.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Conditional(Box<[Expr; 3]>),
}

impl ConfigPredicate {
    pub(crate) fn from_macro_name(name: &str) -> Option<ConfigPredicate> {
        Some(match name {
            "IS_ENABLED" => ConfigPredicate::Enabled,
            "IS_BUILTIN" => ConfigPredicate::Builtin,
            "IS_MODULE" => ConfigPredicate::Module,
            "IS_REACHABLE" => ConfigPredicate::Reachable,
            _ => return None,
        })
    }
}

impl Expr {
    /// Returns the value if the literals determine it for all macro values, as in `0 && X`.
    pub(crate) fn fold_literals(&self) -> Option<Integer> {
        match self {
            Expr::Number(number) => Some(*number),
            Expr::Not(inner) => inner.fold_literals().map(|value| (!value.is_true()).into()),
            Expr::Chain(first, operations) => {
                operations.iter().fold(first.fold_literals(), |left, (operator, right)| {
                    apply_to_literals(left, *operator, right.fold_literals())
                })
            }
            Expr::Conditional(parts) => {
                let [test, then, otherwise] = &**parts;
                let is_true = test.fold_literals()?.is_true();
                let chosen = if is_true { then } else { otherwise };
                let other = if is_true { otherwise } else { then };
                let signedness =
                    other.fold_literals().map_or(Signedness::Unknown, |value| value.signedness);
                Some(chosen.fold_literals()?.convert(signedness))
            }
            _ => None,
        }
    }

    /// Whether an operation that is always evaluated has the literal divisor 0.
    pub(super) fn divides_by_zero(&self) -> bool {
        match self {
            Expr::Not(inner) => inner.divides_by_zero(),
            Expr::Conditional(parts) => parts[0].divides_by_zero(),
            Expr::Chain(first, operations) => {
                let has_zero_divisor = |(operator, right): &(Operator, Expr)| match operator {
                    Operator::And | Operator::Or => false,
                    Operator::Divide | Operator::Remainder
                        if right.fold_literals().is_some_and(|value| !value.is_true()) =>
                    {
                        true
                    }
                    _ => right.divides_by_zero(),
                };
                first.divides_by_zero() || operations.iter().any(has_zero_divisor)
            }
            _ => false,
        }
    }

    pub(crate) fn visit_names(&self, visit: &mut impl FnMut(Name)) {
        match self {
            Expr::Number(_) | Expr::Opaque => {}
            Expr::Macro(name) | Expr::Defined(name) | Expr::Is(_, name) => visit(*name),
            Expr::Not(inner) => inner.visit_names(visit),
            Expr::Chain(first, operations) => {
                first.visit_names(visit);
                for (_, operand) in operations {
                    operand.visit_names(visit);
                }
            }
            Expr::Conditional(parts) => {
                for part in parts.iter() {
                    part.visit_names(visit);
                }
            }
        }
    }
}

/// An operand is `None` if its value depends on a macro.
fn apply_to_literals(
    left: Option<Integer>,
    operator: Operator,
    right: Option<Integer>,
) -> Option<Integer> {
    match (left, operator, right) {
        (Some(left), _, Some(right)) => left.apply(operator, right),
        (_, Operator::And, _) if !left.or(right)?.is_true() => Some(false.into()),
        (_, Operator::Or, _) if left.or(right)?.is_true() => Some(true.into()),
        _ => None,
    }
}
