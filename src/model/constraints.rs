//! The constraints that a query must assume besides the circuit: the symbols that the user forces
//! on or off, and the conditions of a model that is given as implications, which may form cycles.

use super::Model;
use super::inputs::Input;
use crate::base::{Set, SymbolId};
use crate::kconfig::ast::Attribute;
use crate::logic::Bit;

impl Model<'_> {
    pub(super) fn collect_model_constraints(&mut self, assumptions: &[Bit]) -> Vec<Bit> {
        let spec = self.spec;
        if self.ignores_kconfig {
            return Vec::new();
        }
        let forced = spec.forced_symbols.iter().map(|&(name, is_on)| {
            let atom = self.translate_atom(crate::base::Atom::Defined(name));
            if is_on { atom } else { !self.level_of(name).on }
        });
        let mut constraints: Vec<Bit> = forced.collect();
        if spec.undertaker_model.is_none() || self.is_detached {
            return constraints;
        }
        // Only the symbols that the query depends on are constrained, since all others can be `n`.
        let inputs = self.circuit.collect_inputs(assumptions.iter().chain(&constraints).copied());
        let queried = inputs
            .into_iter()
            .filter_map(|id| if let Input::Answer(id) = self.inputs[id] { Some(id) } else { None });
        let always_on = self.always_on.get_or_insert_with(|| {
            spec.symbols
                .indices()
                .filter(|&id| !spec.has_attribute(id, &Attribute::Prompt))
                .collect()
        });
        let mut pending: Vec<SymbolId> = queried.chain(always_on.iter().copied()).collect();
        let mut seen = Set::default();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                let node = spec.symbols[id].definitions[0];
                let is_on = self.level(id).on;
                let dependency = self.translate_dependency(node).on;
                constraints.push(self.circuit.implies(is_on, dependency));
                for (_, expr, _) in spec.list_dependencies(node) {
                    expr.visit_terms(&mut |term| {
                        pending.extend(term.as_symbol().and_then(|name| spec.id(name)))
                    });
                }
            }
        }
        constraints
    }
}
