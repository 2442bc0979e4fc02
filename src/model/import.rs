//! Evaluates a bit of one model under the answers of another, so that one query can compare two
//! versions of the Kconfig files.

use super::scalar::FreeValue;
use super::{Input, Model};
use crate::base::{Map, Name, SymbolId, ensure_stack};
use crate::logic::{Bit, Gate};

struct BitImporter<'m, 'a, 'b> {
    target: &'m mut Model<'a>,
    source: &'m Model<'b>,
    rename: &'m dyn Fn(Name) -> Name,
    /// The value of [`Input::InModule`].
    is_in_module: bool,
    imported_nodes: Map<usize, Bit>,
}

impl Model<'_> {
    /// Returns, for each of `bits` of `source`, a bit of this model that is true for the answers
    /// for which that is true in a module or outside one. `rename` gives this model's name of a
    /// symbol of `source`.
    pub(crate) fn import_bits(
        &mut self,
        source: &Model,
        bits: &[Bit],
        rename: &dyn Fn(Name) -> Name,
    ) -> Vec<Bit> {
        let [built_in, in_module] = [false, true].map(|is_in_module| {
            let mut importer = BitImporter {
                target: self,
                source,
                rename,
                is_in_module,
                imported_nodes: Map::default(),
            };
            Vec::from_iter(bits.iter().map(|&bit| importer.import(bit)))
        });
        built_in
            .into_iter()
            .zip(in_module)
            .map(|(first, second)| self.circuit.or(first, second))
            .collect()
    }
}

impl BitImporter<'_, '_, '_> {
    fn import(&mut self, bit: Bit) -> Bit {
        if let Some(imported) = self.imported_nodes.get(&bit.node()) {
            return imported.negated_if(bit.is_negated());
        }
        let imported = match self.source.circuit.gate(bit) {
            Gate::False => Bit::FALSE,
            Gate::Input(id, _) => match self.convert_input(self.source.inputs[id as usize]) {
                Some(Input::InModule(_)) => Bit::constant(self.is_in_module),
                Some(input) => self.target.get_input(input),
                None => Bit::FALSE,
            },
            Gate::And(left, right) => {
                let left = ensure_stack(|| self.import(left));
                let right = ensure_stack(|| self.import(right));
                self.target.circuit.and(left, right)
            }
        };
        self.imported_nodes.insert(bit.node(), imported);
        imported.negated_if(bit.is_negated())
    }

    /// Returns `None` for the answer to a symbol that the target lacks.
    fn convert_input(&self, input: Input) -> Option<Input> {
        let convert =
            |id: SymbolId| self.target.spec.id((self.rename)(self.source.spec.symbols[id].name));
        Some(match input {
            Input::Answer(id) => Input::Answer(convert(id)?),
            Input::AsModule(id) => Input::AsModule(convert(id)?),
            Input::AtLeast(FreeValue::User(id), bound) => {
                Input::AtLeast(FreeValue::User(convert(id)?), bound)
            }
            Input::StringEquals(FreeValue::User(id), text) => {
                Input::StringEquals(FreeValue::User(convert(id)?), text)
            }
            other => other,
        })
    }
}
