//! Keeps proofs and witnesses from depending on Kconfig input that could not be read.

use crate::base::Name;
use crate::kconfig::ast::Attribute;
use crate::logic::{Bit, InputId};
use crate::model::inputs::Input;
use crate::model::scalar::FreeValue;
use crate::model::{Model, Stance};

/// Names the value of the `modules` symbol if an unread line may have declared one.
pub(super) const UNREAD_MODULES: &str = "modules?";

impl Model<'_> {
    /// Whether an ordinary build satisfies `assumptions` regardless of the unread Kconfig input.
    /// A finding that needs a witness must use this, not [`Model::is_possible`].
    pub(crate) fn has_reliable_witness(&mut self, assumptions: &[Bit]) -> bool {
        if !self.is_possible(assumptions, Stance::Ordinary) {
            return false;
        }
        if self.spec.may_lack_any_definition() {
            let inputs = self.circuit.collect_inputs(assumptions.iter().copied());
            return !inputs.into_iter().any(|id| {
                self.is_setting(id) || self.is_unread(id) || self.inputs[id] == Input::AllowBroken
            });
        }
        if !self.spec.has_diagnostics() && self.spec.loops.is_empty() {
            return true;
        }
        let Some(mut witness) = self.find_witness(assumptions) else { return false };
        witness.retain(|&(id, _)| !self.is_unread(id));
        self.circuit.accepts(&witness, assumptions)
    }

    fn is_unread(&self, id: InputId) -> bool {
        let name = match self.inputs[id] {
            Input::Opaque(variable) if variable.valid_from.path.is_empty() => variable.name,
            Input::AtLeast(FreeValue::Unread(name), _)
            | Input::StringEquals(FreeValue::Unread(name), _) => name,
            _ => return false,
        };
        name == UNREAD_MODULES
            || self.spec.may_be_unread(name)
            || self.spec.find_symbol(name).is_some_and(|symbol| symbol.is_unknown)
    }

    /// Returns `bit`, a test of `name` in C or make. A missing file may redefine a symbol without a
    /// prompt, so that a proof must assume the result of `create_unknown` in its place.
    pub(in crate::model) fn weaken_if_incomplete(
        &mut self,
        name: Name,
        bit: Bit,
        create_unknown: impl FnOnce(&mut Self) -> Bit,
    ) -> Bit {
        if !self.spec.may_lack_any_definition() || self.answers.is_some() {
            return bit;
        }
        if self.spec.id(name).is_none_or(|id| self.spec.has_attribute(id, &Attribute::Prompt)) {
            return bit;
        }
        let is_proof = self.get_input(Input::AllowBroken);
        let variable = create_unknown(self);
        self.circuit.choose(is_proof, variable, bit)
    }

    /// Returns a free value for the definition of `name` that a missing file may contain.
    pub(in crate::model) fn create_unread_level(&mut self, name: Name) -> super::TristateBits {
        self.create_opaque_level(Name::from(&format!("{name}??")), true)
    }
}
