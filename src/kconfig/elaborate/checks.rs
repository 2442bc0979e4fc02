//! The checks that newer versions of `conf` apply to all definitions of a symbol together.

use super::Elaborator;
use crate::base::{ChoiceId, Location, SymbolId};
use crate::kconfig::ast::{Attribute, Expr, Term, Tristate, Type};
use crate::kconfig::grammar::MemberPrompts;
use crate::kconfig::simplify::Simplifier;

impl Elaborator<'_> {
    /// Reports the definitions that `conf` rejects, and makes their symbols unknown.
    pub(super) fn check_definitions(&mut self) {
        for id in self.spec.symbols.indices() {
            let symbol = &self.spec.symbols[id];
            if symbol.choice.is_none() && !symbol.is_transitional
                || self.spec.unread_names.contains(&symbol.name)
            {
                continue;
            }
            let name = symbol.name;
            let error = match symbol.choice {
                Some(choice) if !symbol.is_transitional => self.find_member_error(id, choice),
                _ => self.find_transitional_error(id),
            };
            if let Some((location, message)) = error {
                self.reject_line(location, format!("{name} {message}"));
                self.spec.unread_names.insert(name);
            }
        }
    }

    fn find_member_error(
        &self,
        id: SymbolId,
        choice: ChoiceId,
    ) -> Option<(Location, &'static str)> {
        let spec = &self.spec;
        let symbol = &spec.symbols[id];
        let is_inside = |node| spec.find_enclosing_choice(node) == Some(choice);
        let member = symbol.definitions.iter().copied().find(|&node| is_inside(node))?;
        if self.grammar.requires_bool_members && symbol.kind != Some(Type::Bool) {
            return Some((spec.entry(member).location, "is a choice member, and must be bool"));
        }
        spec.list_properties(&symbol.definitions).find_map(|(node, property)| {
            let message = match (&property.attribute, self.grammar.member_prompts) {
                (Attribute::Default(_), _) if self.grammar.rejects_member_defaults => {
                    "is a choice member, and cannot have a default"
                }
                (Attribute::Prompt, MemberPrompts::InsideChoice) if !is_inside(node) => {
                    "is a choice member, and cannot have a prompt outside its choice"
                }
                (Attribute::Prompt, MemberPrompts::InOneEntry) if node != member => {
                    "is a choice member, and cannot have a prompt in another entry"
                }
                _ => return None,
            };
            Some((spec.entry(node).get_property_location(property), message))
        })
    }

    fn find_transitional_error(&self, id: SymbolId) -> Option<(Location, &'static str)> {
        if !self.grammar.rejects_transitional_properties {
            return None;
        }
        let spec = &self.spec;
        let definitions = &spec.symbols[id].definitions;
        let property = spec.list_properties(definitions).find(|(_, property)| {
            !matches!(
                property.attribute,
                Attribute::Type(_)
                    | Attribute::Transitional
                    | Attribute::Modules
                    | Attribute::Depends(_)
            )
        });
        if let Some((node, property)) = property {
            let message = "is transitional, and can have only a type and a help text";
            return Some((spec.entry(node).get_property_location(property), message));
        }
        // A probe may expand to `y`, so only a dependency on a symbol or on `n` is certainly rejected.
        let node = definitions.iter().copied().find(|&node| {
            let dependency =
                Simplifier::new(spec, true).simplify(&spec.build_dependency_expr(node));
            dependency == Expr::Term(Term::Level(Tristate::No))
                || !dependency.collect_symbols().is_empty()
        })?;
        Some((spec.entry(node).location, "is transitional, and cannot have a dependency"))
    }
}
