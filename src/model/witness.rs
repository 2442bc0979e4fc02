//! Converts a witness into configuration settings.

use super::Model;
use super::inputs::Input;
use super::scalar::{FreeValue, parse_number};
use crate::base::{ChoiceId, Map, Name, SymbolId, deduplicate};
use crate::kconfig::ast::Type;
use crate::kconfig::dotconfig::{Answers, format_value};
use crate::logic::{Bit, InputId, Witness};
use std::collections::BTreeMap;

/// The difference between a witness and the model's starting configuration.
#[derive(Clone, Debug, Default)]
pub struct ConfigFragment {
    /// In the order of the Kconfig files, with values in `.config` syntax.
    pub(crate) settings: Vec<(Name, String)>,
    /// Macros that are not Kconfig symbols, each with its required value, or `None` if it must be
    /// undefined.
    pub(crate) macros: Vec<(Name, Option<i128>)>,
}

impl ConfigFragment {
    pub(crate) fn apply_to(&self, answers: &mut Answers) {
        for (name, value) in &self.settings {
            answers.set(*name, value);
        }
    }

    pub fn answers(&self) -> Answers {
        let mut answers = Answers::default();
        self.apply_to(&mut answers);
        answers
    }
}

impl Model<'_> {
    /// Returns a fragment that satisfies `assumptions` and from which no setting can be removed.
    pub fn smallest(&mut self, assumptions: &[Bit]) -> Option<ConfigFragment> {
        let mut best = self.find_witness(assumptions)?;
        let mut assumptions = assumptions.to_vec();
        for (id, value) in self.collect_changed_settings(&best) {
            assumptions.push(self.get_input(self.inputs[id]).negated_if(value));
            let count_changes =
                |model: &Self, witness: &Witness| model.collect_changed_settings(witness).len();
            match self.find_witness(&assumptions) {
                Some(other) if count_changes(self, &other) < count_changes(self, &best) => {
                    best = other
                }
                _ => {
                    assumptions.pop();
                }
            }
        }
        Some(self.build_fragment(&best))
    }

    /// Returns the settings in `witness` that differ from their default values.
    fn collect_changed_settings(&self, witness: &Witness) -> Witness {
        let default_inputs = self.heuristic.default_inputs();
        let is_changed =
            |&(id, value): &(InputId, bool)| self.is_setting(id) && value != default_inputs[id];
        witness.iter().copied().filter(is_changed).collect()
    }

    pub(crate) fn build_fragment(&self, witness: &Witness) -> ConfigFragment {
        let given: Map<InputId, bool> = witness.iter().copied().collect();
        let value = |id: InputId| {
            *given.get(&id).unwrap_or(&self.get_input_preference(self.inputs[id]).default_value)
        };
        let input = |input| match self.input_bits.get(&input) {
            Some(&bit) => self.circuit.input_id(bit).is_some_and(value),
            None => self.get_input_preference(input).default_value,
        };
        // Evaluating the circuit is slow, and only free values and choices need it.
        let evaluated = std::cell::OnceCell::new();
        let holds = |bit| evaluated.get_or_init(|| self.circuit.evaluate(&value))(bit);

        let mut fragment = ConfigFragment::default();
        let mut changed = Vec::new();
        for &(id, is_true) in witness {
            let input = self.inputs[id];
            if let Some(symbol) = input.symbol()
                && is_true != self.get_input_preference(input).default_value
            {
                changed.push(symbol);
            }
            if let Input::Macro(variable) = input {
                let value = is_true
                    .then(|| self.find_nearest_number(FreeValue::Macro(variable), 1, &holds));
                fragment.macros.push((variable.name, value));
            }
        }
        changed.sort_unstable();
        changed.dedup();
        let mut values = BTreeMap::new();
        for id in changed {
            let is_answered = input(Input::Answer(id));
            let value = if self.holds_text(id) {
                if !is_answered {
                    continue;
                }
                self.format_user_value(id, &holds)
            } else if !is_answered {
                "n".into()
            } else if input(Input::AsModule(id)) {
                "m".into()
            } else {
                "y".into()
            };
            values.insert(id, value);
        }
        for choice in deduplicate(values.keys().filter_map(|&id| self.spec.symbols[id].choice)) {
            self.disambiguate_choice(choice, &mut values, &holds);
        }
        let settings = values.into_iter().map(|(id, value)| (self.spec.symbols[id].name, value));
        fragment.settings = settings.collect();
        fragment.macros.sort();

        fragment
    }

    /// The model accepts several enabled members of a choice, and prefers the first. `conf` prefers
    /// the last in the file. This edits `values` so that the order of the settings does not matter.
    fn disambiguate_choice(
        &self,
        choice: ChoiceId,
        values: &mut BTreeMap<SymbolId, String>,
        holds: &impl Fn(Bit) -> bool,
    ) {
        let members = &self.spec.choices[choice].members;
        let is_enabled = |id: &SymbolId| match values.get(id) {
            Some(value) => value != "n",
            None => self.get_input_preference(Input::Answer(*id)).default_value,
        };
        let enabled: Vec<SymbolId> = members.iter().copied().filter(is_enabled).collect();
        if enabled.len() < 2 {
            return;
        }
        let state = self.choices.get(&choice);
        let mode = state.and_then(|state| state.mode);
        if mode.is_some_and(|mode| holds(mode.on) && !holds(mode.yes)) {
            for id in enabled {
                if self.spec.symbols[id].kind == Some(Type::Tristate) {
                    values.insert(id, "m".into());
                } else {
                    values.remove(&id);
                }
            }
            return;
        }
        let chosen = match state.and_then(|state| state.chosen.as_ref()) {
            Some(chosen) => members.iter().find(|id| chosen.get(id).is_some_and(|&bit| holds(bit))),
            // No assumption depends on which member is chosen.
            None => enabled.iter().find(|id| values.get(id).is_some_and(|value| value == "y")),
        };
        let chosen = chosen.copied();
        for id in enabled {
            if self.get_input_preference(Input::Answer(id)).default_value {
                values.insert(id, "n".into());
            } else {
                values.remove(&id);
            }
        }
        if let Some(id) = chosen {
            values.insert(id, "y".into());
        }
    }

    pub(super) fn find_string_value(
        &self,
        free_value: FreeValue,
        holds: &impl Fn(Bit) -> bool,
    ) -> Option<Name> {
        let mut strings = self.comparisons.get(&free_value)?.equal_strings.iter();
        strings.find(|(_, bit)| holds(*bit)).map(|(text, _)| *text)
    }

    pub(super) fn find_nearest_number(
        &self,
        free_value: FreeValue,
        preferred: i128,
        holds: &impl Fn(Bit) -> bool,
    ) -> i128 {
        let bounds = self
            .comparisons
            .get(&free_value)
            .into_iter()
            .flat_map(|comparisons| &comparisons.at_least);
        bounds.fold(
            preferred,
            |value, (&bound, &bit)| {
                if holds(bit) { value.max(bound) } else { value.min(bound - 1) }
            },
        )
    }

    fn format_user_value(&self, id: SymbolId, holds: &impl Fn(Bit) -> bool) -> String {
        let kind = self.spec.symbols[id].kind;
        let free_value = FreeValue::User(id);
        let start = self.get_starting_value(id).and_then(|text| parse_number(&text, kind));
        match kind {
            Some(Type::Int) => {
                self.find_nearest_number(free_value, start.unwrap_or(0), holds).to_string()
            }
            Some(Type::Hex) => {
                format!("{:#x}", self.find_nearest_number(free_value, start.unwrap_or(0), holds))
            }
            // If no compared string matches, any other string satisfies the witness.
            _ => format_value(
                &self.find_string_value(free_value, holds).unwrap_or("other".into()),
                Type::String,
            ),
        }
    }
}
