//! Computes the implication condition of a symbol: a condition that holds whenever the symbol is
//! enabled.

use super::ast::{Attribute, Expr, Property, Term, Tristate};
use super::spec::{Select, Spec};
use crate::base::{Location, Name, NodeId, Relation, Set, SymbolId, deduplicate};
use itertools::Itertools;

/// `symbol` implies `condition`. As in Kconfig, the condition holds when it is not `n`.
pub struct Implication {
    pub(crate) symbol: Name,
    pub condition: Expr,
    /// The lines from which `condition` was derived.
    pub(crate) lines: Vec<Location>,
}

const YES: Expr = Expr::Term(Term::Level(Tristate::Yes));
const NO: Expr = Expr::Term(Term::Level(Tristate::No));

/// Returns the conjunction of `parts`, flattened and without constants or duplicates.
pub(crate) fn build_conjunction(parts: impl IntoIterator<Item = Expr>) -> Expr {
    let flattened = parts.into_iter().flat_map(|part| match part {
        Expr::And(inner) => inner,
        single => vec![single],
    });
    join_operands(flattened, YES, NO, Expr::And)
}

/// Returns the disjunction of `parts`, flattened and without constants or duplicates.
pub(crate) fn build_disjunction(parts: impl IntoIterator<Item = Expr>) -> Expr {
    let flattened = parts.into_iter().flat_map(|part| match part {
        Expr::Or(inner) => inner,
        single => vec![single],
    });
    join_operands(flattened, NO, YES, Expr::Or)
}

fn join_operands(
    parts: impl Iterator<Item = Expr>,
    neutral: Expr,
    absorbing: Expr,
    join: fn(Vec<Expr>) -> Expr,
) -> Expr {
    let mut operands: Vec<Expr> = parts.filter(|part| *part != neutral).unique().collect();
    if operands.contains(&absorbing) {
        return absorbing;
    }
    match operands.len() {
        0 | 1 => operands.pop().unwrap_or(neutral),
        _ => join(operands),
    }
}

/// Returns the `depends on` line `property` as one expression: `X if Y` is `X || Y=n`.
pub(crate) fn build_dependency(expr: &Expr, property: &Property) -> Expr {
    let exemption = property.condition.iter().map(|condition| compare_with_no(condition, true));
    build_disjunction([expr.clone()].into_iter().chain(exemption))
}

/// `condition = n`, or `condition != n`, as `expr_trans_compare` of `conf` builds it. It compares each
/// symbol by itself, so `!A = n` becomes `A != n`, which holds for `A=m` too.
pub(crate) fn compare_with_no(condition: &Expr, is_equal: bool) -> Expr {
    let compare_each = |operands: &[Expr]| -> Vec<Expr> {
        operands.iter().map(|operand| compare_with_no(operand, is_equal)).collect()
    };
    match condition {
        Expr::Term(term) => {
            let relation = if is_equal { Relation::Equal } else { Relation::Unequal };
            Expr::Compare(*term, relation, Term::Level(Tristate::No))
        }
        Expr::Compare(..) if is_equal => Expr::Not(Box::new(condition.clone())),
        Expr::Compare(..) => condition.clone(),
        Expr::Not(inner) => compare_with_no(inner, !is_equal),
        Expr::And(operands) if is_equal => build_disjunction(compare_each(operands)),
        Expr::Or(operands) if !is_equal => build_disjunction(compare_each(operands)),
        Expr::And(operands) | Expr::Or(operands) => build_conjunction(compare_each(operands)),
    }
}

impl Spec {
    /// Returns the conjunction of all dependencies of `node`, outermost first.
    pub(crate) fn build_dependency_expr(&self, node: NodeId) -> Expr {
        let mut dependencies: Vec<_> = self.list_dependencies(node).collect();
        dependencies.sort_by_key(|(location, ..)| {
            (location.path == self.entry(node).location.path, location.line)
        });
        build_conjunction(
            dependencies.into_iter().map(|(_, expr, property)| build_dependency(expr, property)),
        )
    }

    /// Returns the conjunction of the selecting symbol and the `if` condition of `select`.
    pub(crate) fn build_select_expr(&self, select: Select) -> Expr {
        let source = Expr::Term(Term::Word(self.symbols[select.source].name));
        build_conjunction(
            [source].into_iter().chain(self.get_select_property(select).1.condition.clone()),
        )
    }

    /// Returns the condition under which a prompt, a default, an `imply` or a `select` enables
    /// `id`.
    pub fn implication(&self, id: SymbolId) -> Implication {
        let symbol = &self.symbols[id];
        let is_scalar = symbol.kind.is_some_and(|kind| kind.is_scalar());
        let mut alternatives = Vec::new();
        let mut lines = Vec::new();
        let is_selectable = symbol.choice.is_none() && !is_scalar;
        let selects: &[Select] = if is_selectable { &symbol.selects } else { &[] };
        for &node in &symbol.definitions {
            let entry = self.entry(node);
            lines.push(entry.location);
            lines.extend(self.list_dependencies(node).map(|(location, ..)| location));
            let mut triggers = Vec::new();
            for property in &entry.properties {
                let value = match &property.attribute {
                    Attribute::Prompt => self.compute_menu_visibility(node),
                    Attribute::Default(_) if is_scalar => YES,
                    Attribute::Default(value) => value.clone(),
                    _ => continue,
                };
                lines.push(entry.get_property_location(property));
                triggers
                    .push(build_conjunction([value].into_iter().chain(property.condition.clone())));
            }
            let implies = selects.iter().filter(|select| select.is_imply);
            triggers.extend(implies.map(|select| self.build_select_expr(*select)));
            alternatives.push(build_conjunction([
                self.build_dependency_expr(node),
                build_disjunction(triggers),
            ]));
        }
        for &select in selects {
            lines.push(self.get_select_property(select).0);
            if !select.is_imply {
                alternatives.push(self.build_select_expr(select));
            }
        }
        let siblings = symbol.choice.iter().flat_map(|&choice| &self.choices[choice].members);
        let not_chosen = siblings.filter(|&&sibling| sibling != id).map(|&sibling| {
            let sibling = Term::Word(self.symbols[sibling].name);
            Expr::Not(Box::new(Expr::Term(sibling)))
        });
        let condition = if symbol.is_unknown {
            YES
        } else {
            build_conjunction([build_disjunction(alternatives)].into_iter().chain(not_chosen))
        };
        Implication { symbol: symbol.name, condition, lines: deduplicate(lines) }
    }

    /// Returns the conjunction of the `visible if` conditions of `node` and its ancestors.
    fn compute_menu_visibility(&self, node: NodeId) -> Expr {
        let properties = self.list_ancestors(node).flat_map(|node| &self.entry(node).properties);
        build_conjunction(properties.filter_map(|property| match &property.attribute {
            Attribute::VisibleIf(expr) => Some(expr.clone()),
            _ => None,
        }))
    }

    /// Returns `roots` and all symbols that their implication conditions reference, transitively.
    pub(crate) fn compute_slice(&self, roots: &[SymbolId]) -> Vec<SymbolId> {
        let mut queue = deduplicate(roots.iter().copied());
        let mut visited: Set<SymbolId> = queue.iter().copied().collect();
        let mut next_index = 0;
        while let Some(&id) = queue.get(next_index) {
            for name in self.implication(id).condition.collect_symbols() {
                if let Some(referenced) = self.id(name)
                    && visited.insert(referenced)
                {
                    queue.push(referenced);
                }
            }
            next_index += 1;
        }
        queue
    }
}
