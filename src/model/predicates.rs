//! Predicates on single lines of Kconfig.

use super::Model;
use super::inputs::Input;
use crate::base::{Location, Name, Set, SymbolId};
use crate::kconfig::Select;
use crate::kconfig::ast::Attribute;
use crate::logic::Bit;

impl Model<'_> {
    /// Returns a bit that is true if `select` raises `target` above its dependencies, so that
    /// `conf` warns.
    pub(crate) fn overrides_dependency(&mut self, target: SymbolId, select: Select) -> Bit {
        let symbol = &self.spec.symbols[target];
        let is_ignored = select.is_imply
            || symbol.choice.is_some()
            || symbol.kind.is_none_or(|kind| kind.is_scalar());
        // No finding may depend on a definition that could not be read.
        let is_unread = symbol.is_unknown || self.spec.symbols[select.source].is_unknown;
        if is_ignored || is_unread {
            return Bit::FALSE;
        }
        let limit = self.translate_direct_dependency(target);
        if limit.yes == Bit::TRUE {
            return Bit::FALSE;
        }
        let lower_bound = self.translate_select(select);
        let lower_bound = self.round_to_type(lower_bound, target);
        if self.spec.behavior.warns_of_unmet_module {
            self.exceeds(lower_bound, limit)
        } else {
            self.circuit.and(lower_bound.on, !limit.on)
        }
    }

    /// Returns a bit that is true if any `select` overrides the dependencies of `target`.
    pub(crate) fn is_unmet(&mut self, target: SymbolId) -> Bit {
        let selects = self.spec.symbols[target].selects.iter();
        let overrides: Vec<Bit> =
            selects.map(|&select| self.overrides_dependency(target, select)).collect();
        self.circuit.any(overrides)
    }

    /// Returns a bit that is true if no `select` overrides the dependencies of the symbol `name`, or
    /// of a symbol on which it depends directly or indirectly.
    pub(crate) fn has_met_dependencies(&mut self, name: Name) -> Bit {
        let spec = self.spec;
        let mut pending = Vec::from_iter(spec.id(name));
        let mut visited = Set::from_iter(pending.iter().copied());
        let mut are_met = Bit::TRUE;
        while let Some(id) = pending.pop() {
            let is_unmet = self.is_unmet(id);
            are_met = self.circuit.and(are_met, !is_unmet);
            let definitions = spec.symbols[id].definitions.iter();
            for (_, expression, _) in definitions.flat_map(|&node| spec.list_dependencies(node)) {
                let dependencies = expression.collect_symbols().into_iter();
                let ids = dependencies.filter_map(|dependency| spec.id(dependency));
                pending.extend(ids.filter(|&id| visited.insert(id)));
            }
        }
        are_met
    }

    /// Returns a bit that is true if the `range` at `location` is the first one of the symbol `id`
    /// that applies.
    pub(crate) fn is_active_range(&mut self, id: SymbolId, location: Location) -> Bit {
        self.is_first_to_apply(id, location, |attribute| matches!(attribute, Attribute::Range(..)))
    }

    /// Returns a bit that is true if the default at `location` is the first default of the symbol
    /// `id` that applies.
    pub(crate) fn is_active_default(&mut self, id: SymbolId, location: Location) -> Bit {
        self.is_first_to_apply(id, location, |attribute| matches!(attribute, Attribute::Default(_)))
    }

    /// Returns a bit that is true if the line at `location` is the first that applies among the lines
    /// of the symbol `id` that satisfy `is_rival`.
    fn is_first_to_apply(
        &mut self,
        id: SymbolId,
        location: Location,
        is_rival: fn(&Attribute) -> bool,
    ) -> Bit {
        let spec = self.spec;
        let mut is_undecided = Bit::TRUE;
        let properties = spec.list_properties(&spec.symbols[id].definitions);
        for (node, property) in properties.filter(|(_, property)| is_rival(&property.attribute)) {
            let applies = self.translate_property_condition(node, property).on;
            if spec.entry(node).get_property_location(property) == location {
                return self.circuit.and(is_undecided, applies);
            }
            is_undecided = self.circuit.and(is_undecided, !applies);
        }
        Bit::FALSE
    }

    /// Returns a bit that is true if the default at `location` supplies the value of the scalar
    /// symbol `id`: it is the first that applies, and the user enters no value.
    pub(crate) fn is_default_used(&mut self, id: SymbolId, location: Location) -> Bit {
        let is_active = self.is_active_default(id, location);
        let is_user_value = self.get_input(Input::Answer(id));
        self.circuit.and(is_active, !is_user_value)
    }
}
