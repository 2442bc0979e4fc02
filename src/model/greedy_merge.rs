//! Greedily merges compatible assumptions into one configuration.

use super::inputs::Input;
use super::{Model, Stance};
use crate::base::SymbolId;
use crate::kconfig::dotconfig::Answers;
use crate::logic::{Bit, Justifier, Witness};

pub(crate) struct ConfigBuilder<'m, 'a> {
    model: &'m mut Model<'a>,
    justifier: Justifier,
}

/// One configuration.
pub(crate) struct Sample {
    /// The settings that differ from `allnoconfig`.
    pub(crate) answers: Answers,
    /// Evaluates any bit that existed in the model when the sample was created.
    pub(crate) holds: Box<dyn Fn(Bit) -> bool + Send + Sync>,
}

impl<'a> Model<'a> {
    /// Starts a configuration that satisfies `required`. Returns `None` if `required` is
    /// unsatisfiable.
    pub(crate) fn start_config(&mut self, required: &[Bit]) -> Option<ConfigBuilder<'_, 'a>> {
        let assumptions = self.add_stance_assumptions(required, Stance::Ordinary);
        let mut builder = ConfigBuilder { model: self, justifier: Justifier::default() };
        if !builder.add(&assumptions) {
            let witness = builder.model.find_witness(required)?;
            let mut literals = Vec::with_capacity(witness.len());
            for (id, value) in witness {
                let input = builder.model.inputs[id];
                literals.push(builder.model.get_input(input).negated_if(!value));
            }
            builder.add(&literals);
        }
        Some(builder)
    }
}

impl ConfigBuilder<'_, '_> {
    /// Adds `assumptions`. Returns `false` if they conflict with the earlier ones, or if the
    /// justifier reaches its conflict limit.
    pub(crate) fn add(&mut self, assumptions: &[Bit]) -> bool {
        self.model.update_heuristic();
        self.justifier.extend(&self.model.circuit, &self.model.heuristic, assumptions)
    }

    /// Completes the configuration. `should_enable` supplies the answer for each unconstrained
    /// prompt; `false` keeps the default of `n`.
    pub(crate) fn finish(mut self, mut should_enable: impl FnMut(Input) -> bool) -> Sample {
        for id in self.model.spec.symbols.indices() {
            if self.model.is_translated(id) && !self.model.spec.symbols[id].selects.is_empty() {
                let is_unmet = self.model.simplify_unmet(id);
                self.add(&[!is_unmet]);
            }
        }
        let model = self.model;
        let start = model.start.take();
        let mut witness: Witness = self.justifier.to_witness(&model.circuit);
        let mut values = Vec::from_iter(
            model.inputs.iter().map(|&input| model.get_input_preference(input).default_value),
        );
        let mut is_given = vec![false; values.len()];
        for &(id, _) in &witness {
            is_given[id] = true;
        }
        for (id, &input) in model.inputs.iter().enumerate() {
            let is_prompt = matches!(input, Input::Answer(symbol) | Input::AsModule(symbol) if !model.holds_text(symbol));
            if !is_given[id] && is_prompt && should_enable(input) {
                witness.push((id, true));
            }
        }
        for &(id, value) in &witness {
            values[id] = value;
        }
        let sample = Sample {
            answers: model.build_fragment(&witness).answers(),
            holds: Box::new(model.circuit.evaluate(&|id| values[id])),
        };
        model.start = start;
        sample
    }
}

impl Model<'_> {
    fn is_translated(&self, id: SymbolId) -> bool {
        matches!(self.levels[id], super::Slot::Built(_))
    }

    /// Like [`Model::is_unmet`], but returns `Bit::FALSE` if that bit is unsatisfiable, so that
    /// assuming its negation constrains no answer.
    fn simplify_unmet(&mut self, id: SymbolId) -> Bit {
        if let Some(&cached) = self.unmet.get(&id) {
            return cached;
        }
        let is_unmet = self.is_unmet(id);
        let is_unmet =
            if self.is_possible(&[is_unmet], Stance::Ordinary) { is_unmet } else { Bit::FALSE };
        self.unmet.insert(id, is_unmet);
        is_unmet
    }
}
