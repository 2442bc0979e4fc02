//! Derives from the `depends on` lines alone which symbols a symbol requires. That refutes most
//! conditions about its Makefile line without a solver.

use super::ast::{Expr, Tristate, Type};
use super::spec::Spec;
use crate::base::{Atom, Condition, Map, Name, SymbolId};

/// Three assignments to a symbol and to all that it requires: the highest values, the lowest values
/// with the symbol at `y`, and the lowest values with the symbol enabled.
pub(crate) struct RequiredSymbols {
    assignments: [Map<Name, Tristate>; 3],
}

impl RequiredSymbols {
    pub(crate) fn new(spec: &Spec, id: SymbolId) -> RequiredSymbols {
        let lowest = collect_lowest_values(spec, id, Tristate::Mod);
        let highest = lowest.keys().map(|&name| (name, Tristate::Yes)).collect();
        RequiredSymbols {
            assignments: [highest, collect_lowest_values(spec, id, Tristate::Yes), lowest],
        }
    }

    /// Returns whether `condition` is false under each assignment, on `architecture` or else on any.
    pub(crate) fn refutes(&self, condition: &Condition, architecture: Option<Name>) -> bool {
        self.assignments.iter().all(|values| {
            let evaluate_atom = |atom: &Atom| match atom {
                Atom::Yes(name) => Some(*values.get(name)? == Tristate::Yes),
                Atom::Mod(name) => Some(*values.get(name)? == Tristate::Mod),
                Atom::Arch(name) => Some(*name == architecture?),
                _ => None,
            };
            condition.evaluate(&evaluate_atom) == Some(false)
        })
    }
}

/// Returns the lowest value of each symbol that the symbol `id` requires to have `value`.
fn collect_lowest_values(spec: &Spec, id: SymbolId, value: Tristate) -> Map<Name, Tristate> {
    let mut values: Map<Name, Tristate> = Map::default();
    let mut pending = vec![(id, value)];
    while let Some((id, value)) = pending.pop() {
        let symbol = &spec.symbols[id];
        // A bool may be `y` with a dependency that is `m`.
        let (value, required_value) = match symbol.kind {
            Some(Type::Bool) => (Tristate::Yes, Tristate::Mod),
            Some(Type::Tristate) => (value, value),
            _ => continue,
        };
        if values.get(&symbol.name).is_some_and(|&known| known >= value) {
            continue;
        }
        values.insert(symbol.name, value);
        let &[node] = &symbol.definitions[..] else { continue };
        for (_, expression, property) in spec.list_dependencies(node) {
            for conjunct in expression.collect_conjuncts() {
                if let Expr::Term(term) = conjunct
                    && property.condition.is_none()
                    && let Some(dependency) = term.as_symbol().and_then(|name| spec.id(name))
                {
                    pending.push((dependency, required_value));
                }
            }
        }
    }
    values
}
