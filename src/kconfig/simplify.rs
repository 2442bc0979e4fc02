//! The simplification that `conf` applies to conditions before it searches for dependency loops:
//! `expr_transform`, then `expr_eliminate_dups`. It is incomplete in the same ways. For example,
//! `A || !A` becomes `y` only for a bool, and `A && !A` remains.

use super::ast::{Expr, Term, Tristate, Type};
use super::spec::Spec;
use crate::base::{Map, Name, Relation};
use itertools::Itertools;

const YES: Expr = Expr::Term(Term::Level(Tristate::Yes));
const NO: Expr = Expr::Term(Term::Level(Tristate::No));

/// How an operand tests a bool or tristate symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SymbolTest {
    Value,
    Negation,
    Equal(Tristate),
    Unequal(Tristate),
}

/// The result of combining two tests of one symbol.
enum JoinedTests {
    Test(SymbolTest),
    /// `n` in a conjunction, `y` in a disjunction.
    Absorbing,
}

pub(crate) struct Simplifier<'a> {
    spec: &'a Spec,
    /// Whether the operands `y` and `n` are eliminated.
    folds_constants: bool,
    /// Whether two operands have been joined into one.
    has_joined: bool,
}

impl<'a> Simplifier<'a> {
    pub(crate) fn new(spec: &'a Spec, folds_constants: bool) -> Self {
        Simplifier { spec, folds_constants, has_joined: false }
    }

    /// Simplifies `expression`. Like older versions of `conf`, a simplifier that does not fold constants
    /// starts to do so once it has joined two operands.
    pub(crate) fn simplify(&mut self, expression: &Expr) -> Expr {
        let simplified = self.simplify_with_polarity(expression, false);
        if self.has_joined && !self.folds_constants {
            self.folds_constants = true;
            return self.simplify_with_polarity(&simplified, false);
        }
        simplified
    }

    fn simplify_with_polarity(&mut self, expression: &Expr, is_negated: bool) -> Expr {
        match expression {
            Expr::Not(inner) => self.simplify_with_polarity(inner, !is_negated),
            Expr::Term(term) => create_literal(*term, is_negated),
            Expr::Compare(left, relation, right) => {
                let relation = if is_negated { relation.negate() } else { *relation };
                match (get_type(self.spec, *left), relation, right) {
                    (Some(Type::Bool), Relation::Equal | Relation::Unequal, Term::Level(level)) => {
                        let is_unequal = relation == Relation::Unequal;
                        match level {
                            Tristate::Yes => create_literal(*left, is_unequal),
                            Tristate::No => create_literal(*left, !is_unequal),
                            Tristate::Mod => create_literal(Term::Level(Tristate::No), is_unequal),
                        }
                    }
                    _ => Expr::Compare(*left, relation, *right),
                }
            }
            Expr::And(operands) | Expr::Or(operands) => {
                let is_conjunction = matches!(expression, Expr::And(_)) != is_negated;
                let simplified =
                    operands.iter().map(|operand| self.simplify_with_polarity(operand, is_negated));
                let simplified = simplified.collect();
                self.combine_operands(simplified, is_conjunction)
            }
        }
    }

    /// Builds the conjunction or disjunction of simplified `operands`.
    fn combine_operands(&mut self, operands: Vec<Expr>, is_conjunction: bool) -> Expr {
        let neutral = if is_conjunction { YES } else { NO };
        let absorbing = if is_conjunction { NO } else { YES };
        let flattened = operands.into_iter().flat_map(|operand| match operand {
            Expr::And(inner) if is_conjunction => inner,
            Expr::Or(inner) if !is_conjunction => inner,
            other => vec![other],
        });
        let mut others = Vec::new();
        let mut names = Vec::new();
        let mut tests: Map<Name, Vec<SymbolTest>> = Map::default();
        for operand in flattened {
            if self.folds_constants && operand == neutral {
                continue;
            }
            if self.folds_constants && operand == absorbing {
                return absorbing;
            }
            let Some((name, kind, mut test)) = as_test(self.spec, &operand) else {
                others.push(operand);
                continue;
            };
            names.push(name);
            let earlier = tests.entry(name).or_default();
            let join = if is_conjunction { join_conjuncts } else { join_disjuncts };
            while let Some((index, joined)) =
                earlier.iter().enumerate().find_map(|(index, &other)| {
                    Some((index, join(kind, other, test).or_else(|| join(kind, test, other))?))
                })
            {
                self.has_joined = true;
                let JoinedTests::Test(joined) = joined else { return absorbing };
                earlier.remove(index);
                test = joined;
            }
            earlier.push(test);
        }
        let tested = names
            .iter()
            .unique()
            .flat_map(|name| tests[name].iter().map(|&test| create_test(Term::Word(*name), test)));
        self.has_joined |= !others.iter().all_unique();
        let mut operands: Vec<Expr> = tested.chain(others.into_iter().unique()).collect();
        match operands.len() {
            0 | 1 => operands.pop().unwrap_or(neutral),
            _ if is_conjunction => Expr::And(operands),
            _ => Expr::Or(operands),
        }
    }
}

fn create_literal(term: Term, is_negated: bool) -> Expr {
    match term {
        _ if !is_negated => Expr::Term(term),
        Term::Level(Tristate::Yes) => NO,
        Term::Level(Tristate::No) => YES,
        _ => Expr::Not(Box::new(Expr::Term(term))),
    }
}

fn get_type(spec: &Spec, term: Term) -> Option<Type> {
    spec.find_symbol(term.as_symbol()?)?.kind
}

fn as_test(spec: &Spec, operand: &Expr) -> Option<(Name, Type, SymbolTest)> {
    let (term, test) = match operand {
        Expr::Term(term) => (*term, SymbolTest::Value),
        Expr::Not(inner) if let Expr::Term(term) = **inner => (term, SymbolTest::Negation),
        Expr::Compare(term, Relation::Equal, Term::Level(level)) => {
            (*term, SymbolTest::Equal(*level))
        }
        Expr::Compare(term, Relation::Unequal, Term::Level(level)) => {
            (*term, SymbolTest::Unequal(*level))
        }
        _ => return None,
    };
    let kind = get_type(spec, term).filter(|kind| !kind.is_scalar())?;
    Some((term.as_symbol()?, kind, test))
}

fn create_test(term: Term, test: SymbolTest) -> Expr {
    match test {
        SymbolTest::Value => create_literal(term, false),
        SymbolTest::Negation => create_literal(term, true),
        SymbolTest::Equal(level) => Expr::Compare(term, Relation::Equal, Term::Level(level)),
        SymbolTest::Unequal(level) => Expr::Compare(term, Relation::Unequal, Term::Level(level)),
    }
}

/// `expr_join_or`, for one order of the operands.
fn join_disjuncts(kind: Type, left: SymbolTest, right: SymbolTest) -> Option<JoinedTests> {
    Some(match (left, right) {
        _ if left == right => JoinedTests::Test(left),
        (SymbolTest::Equal(first), SymbolTest::Equal(second)) => {
            JoinedTests::Test(SymbolTest::Unequal(find_third_level(first, second)?))
        }
        (SymbolTest::Value, SymbolTest::Negation) if kind == Type::Bool => JoinedTests::Absorbing,
        _ => return None,
    })
}

/// `expr_join_and`, for one order of the operands. The comparisons of a bool are already gone.
fn join_conjuncts(_: Type, left: SymbolTest, right: SymbolTest) -> Option<JoinedTests> {
    Some(JoinedTests::Test(match (left, right) {
        _ if left == right => left,
        (
            SymbolTest::Value,
            SymbolTest::Equal(Tristate::Yes) | SymbolTest::Unequal(Tristate::Mod),
        ) => SymbolTest::Equal(Tristate::Yes),
        (SymbolTest::Value, SymbolTest::Unequal(Tristate::No)) => SymbolTest::Value,
        (SymbolTest::Equal(first), SymbolTest::Unequal(second)) if first == second => {
            return Some(JoinedTests::Absorbing);
        }
        (SymbolTest::Equal(_), SymbolTest::Unequal(_)) => left,
        (SymbolTest::Unequal(first), SymbolTest::Unequal(second)) => {
            SymbolTest::Equal(find_third_level(first, second)?)
        }
        _ => return None,
    }))
}

fn find_third_level(first: Tristate, second: Tristate) -> Option<Tristate> {
    Tristate::ALL.into_iter().find(|&level| level != first && level != second)
}
