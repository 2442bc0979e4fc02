//! A model that allows every configuration of several architectures, and some more. One
//! unsatisfiable query on it replaces a query on each architecture.

use super::Model;
use crate::base::{Name, NodeId, SymbolId, path};
use crate::kconfig::Spec;

fn list_dependency_locations(
    spec: &Spec,
    node: NodeId,
) -> impl Iterator<Item = crate::base::Location> {
    spec.list_dependencies(node).map(|(location, ..)| location)
}

impl<'a> Model<'a> {
    /// Returns a model of `spec` in which all that differs in one of `other_specs` is free.
    pub(crate) fn generalize(spec: &'a Spec, other_specs: Vec<&'a Spec>) -> Model<'a> {
        Model { other_specs, ..Model::new(spec) }
    }

    /// Returns whether one of `other_specs` lacks the symbol `id`, or defines it differently.
    pub(super) fn is_architecture_specific(&self, id: SymbolId) -> bool {
        let spec = self.spec;
        let symbol = &spec.symbols[id];
        let has_same_definitions = |other_spec: &&Spec| {
            let Some(other) = other_spec.find_symbol(symbol.name) else { return false };
            let is_same_definition = |(&own, &other): (&NodeId, &NodeId)| {
                spec.entry(own).location == other_spec.entry(other).location
                    && list_dependency_locations(spec, own)
                        .eq(list_dependency_locations(other_spec, other))
            };
            other.definitions.len() == symbol.definitions.len()
                && other.is_unknown == symbol.is_unknown
                && symbol.definitions.iter().zip(&other.definitions).all(is_same_definition)
        };
        !self.other_specs.iter().all(has_same_definitions)
    }

    /// Returns whether one of `other_specs` has a `select` or `imply` of `name` that `spec` may lack.
    pub(super) fn is_selected_elsewhere(&self, name: Name) -> bool {
        self.other_specs.iter().any(|other_spec| {
            let mut selects =
                other_spec.find_symbol(name).into_iter().flat_map(|symbol| &symbol.selects);
            selects.any(|select| {
                path::get_architecture_name(&other_spec.entry(select.node).location.path).is_some()
                    || self.spec.id(other_spec.symbols[select.source].name).is_none()
            })
        })
    }
}
