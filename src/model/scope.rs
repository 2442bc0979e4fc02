//! Restricts a query to the architectures that the user selected.

use super::Model;
use crate::base::Name;
use crate::logic::Bit;
use crate::tree::Scope;

impl Scope {
    /// Returns a bit that is true if the model's architecture is built under a requested value of
    /// `ARCH`.
    pub(crate) fn translate_architectures(&self, model: &mut Model) -> Bit {
        let aliases = model.spec.architecture.aliases.clone();
        let names: Vec<Name> = self
            .architectures
            .iter()
            .map(|(_, name)| *name)
            .filter(|name| aliases.contains(name))
            .collect();
        if self.architectures.is_empty() || names.contains(&aliases[0]) {
            return Bit::TRUE;
        }
        let bits: Vec<Bit> = names.into_iter().map(|alias| model.is_alias(alias)).collect();
        model.circuit.any(bits)
    }
}
