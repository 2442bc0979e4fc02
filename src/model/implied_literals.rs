//! Derives the symbols that a symbol implies from its `depends on` and `select` lines.

use super::Model;
use crate::base::{NodeId, Set, SymbolId};
use crate::kconfig::Spec;
use crate::kconfig::ast::{Attribute, Expr, Type};
use crate::logic::Bit;

impl Model<'_> {
    /// Returns a bit that is true if each symbol of `given` is enabled (`y`, if its flag is set),
    /// along with all symbols that it transitively depends on and selects.
    ///
    /// The implied literals hold whenever the dependencies of the symbols in `given` are met.
    /// Stating them explicitly saves the solver from deriving them for each query.
    pub(crate) fn translate_with_implied(&mut self, given: Vec<(SymbolId, bool)>) -> Bit {
        let spec = self.spec;
        let mut literals = given.clone();
        let mut seen = Set::from_iter(given);
        // The first pass follows dependencies and the second selects. The symbols of the first
        // pass, `literals[..met_count]`, are known to have their dependencies met.
        let mut met_count = 0;
        for follows_selects in [false, true] {
            let mut next_index = 0;
            while let Some(&(id, is_yes)) = literals.get(next_index) {
                next_index += 1;
                let &[node] = &spec.symbols[id].definitions[..] else { continue };
                let dependencies = collect_dependency_symbols(spec, node);
                let is_known = |dependency: &Option<SymbolId>| {
                    dependency.is_some_and(|id| {
                        seen.contains(&(id, true)) || !is_yes && seen.contains(&(id, false))
                    })
                };
                let implied: Vec<SymbolId> = if !follows_selects {
                    dependencies.into_iter().flatten().collect()
                } else if next_index <= met_count || dependencies.iter().all(is_known) {
                    collect_selected_symbols(spec, node)
                } else {
                    // A symbol that is only selected may have unmet dependencies, and then its
                    // own selects have no effect.
                    continue;
                };
                // A bool may be `y` with a dependency that is `m`.
                let propagates_yes = is_yes && spec.symbols[id].kind == Some(Type::Tristate);
                for implied_id in implied {
                    let kind = spec.symbols[implied_id].kind;
                    let literal = (implied_id, propagates_yes || kind == Some(Type::Bool));
                    if kind.is_some_and(|kind| !kind.is_scalar()) && seen.insert(literal) {
                        literals.push(literal);
                    }
                }
            }
            met_count = next_index;
        }
        let mut bits = Vec::with_capacity(2 * literals.len());
        for (id, is_yes) in literals {
            let level = self.level(id);
            bits.push(level.on);
            bits.push(if is_yes { level.yes } else { Bit::TRUE });
        }
        self.circuit.all(bits)
    }
}

/// Returns one element for each conjunct of the dependencies of `node`: the symbol, if the conjunct
/// is a plain unconditional reference to one, and `None` otherwise.
fn collect_dependency_symbols(spec: &Spec, node: NodeId) -> Vec<Option<SymbolId>> {
    let mut symbols = Vec::new();
    for (_, expr, property) in spec.list_dependencies(node) {
        for conjunct in expr.collect_conjuncts() {
            symbols.push(match conjunct {
                Expr::Term(term) if property.condition.is_none() => {
                    term.as_symbol().and_then(|name| spec.id(name))
                }
                _ => None,
            });
        }
    }
    symbols
}

/// Returns the targets of the unconditional `select` lines of `node`, except choice members.
fn collect_selected_symbols(spec: &Spec, node: NodeId) -> Vec<SymbolId> {
    let mut symbols = Vec::new();
    for property in &spec.entry(node).properties {
        if let Attribute::Select(term) = property.attribute
            && property.condition.is_none()
            && let Some(id) = term.as_symbol().and_then(|name| spec.id(name))
            && spec.symbols[id].choice.is_none()
        {
            symbols.push(id);
        }
    }
    symbols
}
