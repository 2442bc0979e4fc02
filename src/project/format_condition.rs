//! Converts a presence condition to a simplified Kconfig expression.
//!
//! The condition becomes a sum of products over multi-valued variables: those of a symbol are `n`,
//! `m` and `y`. Products are expanded and removed while the sum stays equivalent, and then factor_sum.

use crate::base::{
    ArchitectureId, Atom, Condition, ConditionNode, MAX_NESTING, Map, Name, Relation, Set,
    strip_module_suffix,
};
use crate::kconfig::Kconfig;
use crate::kconfig::ast::{Expr, Term, Tristate, Type};
use crate::kconfig::implication::{build_conjunction, build_disjunction};

/// A condition with a longer sum is printed as it was written.
const MAX_PRODUCTS: usize = 96;

/// A condition with a longer product is printed as it was written.
const MAX_PRODUCT_LENGTH: usize = 200;

/// The number of operands that are printed of a condition that is not simplified.
const MAX_PRINTED_OPERANDS: usize = 1000;

/// Each restricted variable, with the bit set of its allowed values.
type Product = Vec<(Variable, u128)>;
type Sum = Vec<Product>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Level(Name),
    Architecture,
    /// False or true.
    Flag(Atom),
}

const NO: u128 = 1;
const MOD: u128 = 2;
const YES: u128 = 4;

struct ConditionFormatter<'a> {
    kconfig: &'a Kconfig,
    /// The bit set of the architectures that the caller reports separately.
    architectures: u128,
}

/// Omits `defined(MODULE)` if `condition` has symbols, whose values imply it. Omits the
/// architecture unless the result differs among `architectures`.
pub fn format_condition(
    kconfig: &Kconfig,
    condition: &Condition,
    architectures: &[ArchitectureId],
) -> Expr {
    let architectures = architectures.iter().fold(0, |set, id| set | 1 << (id.index() % 128));
    let formatter = ConditionFormatter { kconfig, architectures };
    match formatter.compute_sum(condition) {
        Some(mut sum) => {
            let has_symbols =
                sum.iter().flatten().any(|(variable, _)| matches!(variable, Variable::Level(_)));
            if has_symbols {
                for product in &mut sum {
                    product.retain(|(variable, _)| *variable != Variable::Flag(Atom::AsModule));
                }
            }
            formatter.factor_sum(formatter.minimize_sum(sum))
        }
        None => {
            let mut budget = MAX_PRINTED_OPERANDS;
            formatter.convert_verbatim(condition, true, 0, &mut budget)
        }
    }
}

fn get_allowed_values(product: &Product, variable: Variable) -> Option<u128> {
    product.iter().find(|(other, _)| *other == variable).map(|(_, values)| *values)
}

/// Returns the literals of `b` for whose variable `a` allows a value that `b` does not.
fn find_uncovered_literals<'a>(
    a: &'a Product,
    b: &'a Product,
) -> impl Iterator<Item = &'a (Variable, u128)> {
    b.iter().filter(|(variable, values)| {
        get_allowed_values(a, *variable).is_none_or(|own| own & !values != 0)
    })
}

impl ConditionFormatter<'_> {
    fn list_symbol_types(&self, name: Name) -> impl Iterator<Item = Type> {
        self.kconfig.specs.iter().filter_map(move |spec| spec.find_symbol(name)?.kind)
    }

    fn get_domain(&self, variable: Variable) -> u128 {
        match variable {
            Variable::Level(name)
                if self.list_symbol_types(name).any(|kind| kind == Type::Tristate) =>
            {
                NO | MOD | YES
            }
            Variable::Level(name) if !self.kconfig.definitions().contains_key(&name) => {
                NO | MOD | YES
            }
            Variable::Architecture => self.architectures,
            _ => NO | YES,
        }
    }

    fn convert_atom(&self, atom: Atom) -> (Variable, u128) {
        let convert_macro = |name: Name| match strip_module_suffix(&name) {
            Some(symbol) if !self.kconfig.definitions().contains_key(&name) => {
                (Variable::Level(symbol), MOD)
            }
            _ => (Variable::Level(name), YES),
        };
        match atom {
            Atom::Yes(name) => (Variable::Level(name), YES),
            Atom::Mod(name) => (Variable::Level(name), MOD),
            Atom::Defined(name) => convert_macro(name),
            Atom::Compare(name, relation, bound)
                if !self.list_symbol_types(name).any(Type::is_scalar) =>
            {
                let (variable, defined_values) = convert_macro(name);
                let filter_values = |value: i128, values| {
                    if relation.is_satisfied_by(value.cmp(&bound)) { values } else { 0 }
                };
                (variable, filter_values(1, defined_values) | filter_values(0, !defined_values))
            }
            Atom::Arch(name) => {
                let index =
                    self.kconfig.specs.iter().position(|spec| spec.architecture.name == name);
                (Variable::Architecture, index.map_or(0, |index| 1 << (index % 128)))
            }
            Atom::AssumedFalse(_) => (Variable::Flag(atom), 0),
            _ => (Variable::Flag(atom), YES),
        }
    }

    /// Returns `None` if a sum exceeds `MAX_PRODUCTS` or a product exceeds `MAX_PRODUCT_LENGTH`.
    fn compute_sum(&self, root: &Condition) -> Option<Sum> {
        /// The second field is the value that the condition must have.
        enum TraversalStep<'a> {
            Enter(&'a Condition, bool),
            Leave(&'a Condition, bool),
        }
        let mut cache: Map<(usize, bool), Sum> = Map::default();
        let mut steps = vec![TraversalStep::Enter(root, true)];
        let mut results: Vec<Sum> = Vec::new();
        while let Some(step) = steps.pop() {
            let (TraversalStep::Enter(condition, value) | TraversalStep::Leave(condition, value)) =
                step;
            let polarity = value != condition.is_negated();
            let key = condition.shared_identity().map(|identity| (identity, polarity));
            if let TraversalStep::Enter(..) = step {
                if let Some(sum) = key.and_then(|key| cache.get(&key)) {
                    results.push(sum.clone());
                } else {
                    steps.push(TraversalStep::Leave(condition, value));
                    let operands = condition.operands().rev();
                    steps.extend(operands.map(|operand| TraversalStep::Enter(operand, polarity)));
                }
                continue;
            }
            let sum = match condition.node() {
                None => build_constant_sum(polarity),
                Some(ConditionNode::At(..)) => results.pop()?,
                Some(ConditionNode::Atom(atom)) => match self.restrict_literal(*atom, polarity) {
                    (_, 0) => Sum::new(),
                    literal => self.minimize_sum(vec![vec![literal]]),
                },
                Some(ConditionNode::And(..)) => {
                    let right = results.pop()?;
                    let left = results.pop()?;
                    let sum: Sum = if polarity {
                        itertools::iproduct!(&left, &right)
                            .filter_map(|(a, b)| multiply_products(a, b))
                            .collect()
                    } else {
                        [left, right].concat()
                    };
                    if sum.len() > MAX_PRODUCTS
                        || sum.iter().any(|product| product.len() > MAX_PRODUCT_LENGTH)
                    {
                        return None;
                    }
                    self.minimize_sum(sum)
                }
            };
            if let Some(key) = key {
                cache.insert(key, sum.clone());
            }
            results.push(sum);
        }
        results.pop()
    }

    /// Returns the variable of `atom`, and its values for which `atom` equals `polarity`.
    fn restrict_literal(&self, atom: Atom, polarity: bool) -> (Variable, u128) {
        let (variable, values) = self.convert_atom(atom);
        (variable, self.get_domain(variable) & if polarity { values } else { !values })
    }

    /// Removes unrestricted variables and subsumed products, and expands products, to a fixed point.
    fn minimize_sum(&self, mut sum: Sum) -> Sum {
        loop {
            for product in &mut sum {
                product.retain(|(variable, values)| *values != self.get_domain(*variable));
            }
            if !simplify_one_product(&mut sum) {
                return sum;
            }
        }
    }

    /// Converts `sum` to an expression by factoring out its most frequent literal, recursively.
    fn factor_sum(&self, sum: Sum) -> Expr {
        if sum.iter().any(Product::is_empty) {
            return Expr::Term(Term::Level(Tristate::Yes));
        }
        let count_occurrences = |literal: &&(Variable, u128)| {
            sum.iter().filter(|product| product.contains(literal)).count()
        };
        let Some(&factor) = sum.iter().flatten().rev().max_by_key(count_occurrences) else {
            return Expr::Term(Term::Level(Tristate::No));
        };
        let (mut quotient, remainder): (Sum, Sum) =
            sum.into_iter().partition(|product| product.contains(&factor));
        for product in &mut quotient {
            product.retain(|literal| *literal != factor);
        }
        build_disjunction([
            build_conjunction([self.format_literal(factor), self.factor_sum(quotient)]),
            self.factor_sum(remainder),
        ])
    }

    /// Converts `root`, or its negation if `value` is false, without simplification. An ellipsis
    /// replaces the operands that exceed `budget` or `MAX_NESTING`.
    fn convert_verbatim(
        &self,
        root: &Condition,
        value: bool,
        depth: usize,
        budget: &mut usize,
    ) -> Expr {
        let mut is_conjunction = None;
        let mut operands = Vec::new();
        let mut visited = Set::default();
        let mut pending = vec![(root, value)];
        while let Some((condition, value)) = pending.pop() {
            if *budget == 0 || depth > MAX_NESTING {
                operands.push(Expr::Term(Term::Word("…".into())));
                break;
            }
            let polarity = value != condition.is_negated();
            if condition.shared_identity().is_some_and(|key| !visited.insert((key, polarity))) {
                continue;
            }
            match condition.node() {
                None => operands.push(self.factor_sum(build_constant_sum(polarity))),
                Some(ConditionNode::Atom(atom)) => {
                    *budget -= 1;
                    operands.push(self.format_literal(self.restrict_literal(*atom, polarity)));
                }
                Some(ConditionNode::And(..))
                    if *is_conjunction.get_or_insert(polarity) != polarity =>
                {
                    *budget -= 1;
                    operands.push(self.convert_verbatim(condition, value, depth + 1, budget));
                }
                Some(_) => {
                    pending.extend(condition.operands().rev().map(|operand| (operand, polarity)))
                }
            }
        }
        if is_conjunction == Some(false) {
            build_disjunction(operands)
        } else {
            build_conjunction(operands)
        }
    }

    fn format_literal(&self, (variable, values): (Variable, u128)) -> Expr {
        let make_word = |text: &str| Term::Word(text.into());
        let compare_level = |name: Name, relation, level| {
            Expr::Compare(Term::Word(name), relation, Term::Level(level))
        };
        let format_boolean = |term: Term| {
            if values & NO == 0 { Expr::Term(term) } else { Expr::Not(Box::new(Expr::Term(term))) }
        };
        let compare_number = |name: Name, relation: Relation, bound: i128| {
            Expr::Compare(
                Term::Word(name),
                if values == YES { relation } else { relation.negate() },
                make_word(&bound.to_string()),
            )
        };
        let domain = self.get_domain(variable);
        match variable {
            _ if values == 0 || values == domain => {
                self.factor_sum(build_constant_sum(values != 0))
            }
            Variable::Level(name) if values == NO || values == domain & !NO => {
                format_boolean(Term::Word(name))
            }
            Variable::Level(name) => match values {
                MOD => compare_level(name, Relation::Equal, Tristate::Mod),
                YES => compare_level(name, Relation::Equal, Tristate::Yes),
                _ => compare_level(
                    name,
                    Relation::Unequal,
                    if values & YES == 0 { Tristate::Yes } else { Tristate::Mod },
                ),
            },
            Variable::Architecture => {
                let specs = self
                    .kconfig
                    .specs
                    .iter_enumerated()
                    .filter(|(id, _)| values >> (id.index() % 128) & 1 == 1);
                build_disjunction(specs.map(|(_, spec)| {
                    Expr::Compare(
                        Term::Environment("SRCARCH".into()),
                        Relation::Equal,
                        Term::Quoted(spec.architecture.name),
                    )
                }))
            }
            Variable::Flag(Atom::Compare(name, relation, bound)) => {
                compare_number(name, relation, bound)
            }
            Variable::Flag(Atom::MacroCompare(unknown, relation, bound)) => {
                compare_number(unknown.name, relation, bound.into())
            }
            Variable::Flag(Atom::Macro(unknown)) => {
                format_boolean(make_word(&format!("defined({})", unknown.name)))
            }
            Variable::Flag(Atom::Opaque(unknown)) if unknown.valid_from.line > 0 => {
                format_boolean(make_word(&format!("unknown({})", unknown.valid_from)))
            }
            Variable::Flag(Atom::Opaque(unknown)) => {
                format_boolean(make_word(&format!("unknown({})", unknown.valid_from.path)))
            }
            Variable::Flag(_) => format_boolean(make_word("defined(MODULE)")),
        }
    }
}

fn build_constant_sum(value: bool) -> Sum {
    if value { vec![Product::new()] } else { Sum::new() }
}

/// Removes or expands one product of `sum`. Returns false if neither is possible.
fn simplify_one_product(sum: &mut Sum) -> bool {
    for index in (0..sum.len()).rev() {
        for other_index in (0..sum.len()).filter(|&other_index| other_index != index) {
            let uncovered = Vec::from_iter(
                find_uncovered_literals(&sum[index], &sum[other_index]).take(2).copied(),
            );
            match uncovered[..] {
                [] => {
                    sum.remove(index);
                    return true;
                }
                // If the other product differs in only one variable, this one may take its values too.
                [(variable, other_values)] => {
                    for (own_variable, own_values) in &mut sum[index] {
                        if *own_variable == variable && other_values & !*own_values != 0 {
                            *own_values |= other_values;
                            return true;
                        }
                    }
                }
                _ => {}
            }
        }
    }
    false
}

/// Returns the conjunction of `a` and `b`, or `None` if it is unsatisfiable.
fn multiply_products(a: &Product, b: &Product) -> Option<Product> {
    let mut product = a.clone();
    for &(variable, values) in b {
        match product.iter_mut().find(|(other, _)| *other == variable) {
            Some((_, allowed_values)) => *allowed_values &= values,
            None => product.push((variable, values)),
        }
    }
    product.iter().all(|(_, values)| *values != 0).then_some(product)
}
