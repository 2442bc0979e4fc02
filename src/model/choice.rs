//! Translates choices: which member is chosen and, in older kernels, whether the choice is `y`, `m`
//! or `n`.

use super::Model;
use super::tristate::TristateBits;
use crate::base::{ChoiceId, Map, SymbolId};
use crate::kconfig::ast::{Attribute, Expr, Term, Type};
use crate::logic::Bit;

#[derive(Default)]
pub(super) struct ChoiceState {
    pub(super) mode: Option<TristateBits>,
    pub(super) chosen: Option<Map<SymbolId, Bit>>,
}

/// Chooses the first candidate whose condition holds.
struct ChoiceSelector {
    chosen: Map<SymbolId, Bit>,
    is_undecided: Bit,
}

impl ChoiceSelector {
    fn add_candidate(&mut self, model: &mut Model, member: SymbolId, condition: Bit) {
        let is_selected = model.circuit.and(self.is_undecided, condition);
        let chosen = self.chosen.entry(member).or_insert(Bit::FALSE);
        *chosen = model.circuit.or(*chosen, is_selected);
        self.is_undecided = model.circuit.and(self.is_undecided, !condition);
    }
}

impl Model<'_> {
    /// Returns the value of a choice that is a symbol of its own. `conf` derives the user's answer
    /// for it from the answers for its members.
    pub(super) fn translate_choice_mode(&mut self, id: ChoiceId) -> TristateBits {
        if let Some(mode) = self.choices.entry(id).or_default().mode {
            return mode;
        }
        let choice = &self.spec.choices[id];
        let prompt = self.translate_prompt_visibility(&choice.definitions);
        let visible = self.round_module_to_yes(prompt, choice.is_tristate);
        let mut answer = TristateBits::NO;
        if choice.is_optional || choice.is_tristate {
            for &member in &choice.members {
                let (_, member_answer) = self.translate_answer(member);
                answer = self.compute_max(answer, member_answer);
            }
        }
        let minimum = TristateBits {
            on: if choice.is_optional { Bit::FALSE } else { prompt.on },
            yes: Bit::FALSE,
        };
        let mode = self.compute_min(answer, visible);
        let mode = self.compute_max(mode, minimum);
        let mode = self.round_module_to_yes(mode, choice.is_tristate);
        self.choices.entry(id).or_default().mode = Some(mode);
        mode
    }

    /// Restricts the visibility `prompt` of `member`. A choice at `y` hides the members that can
    /// only be `m`, and a choice at `m` hides bool members.
    pub(super) fn translate_member_visibility(
        &mut self,
        id: ChoiceId,
        member: SymbolId,
        prompt: TristateBits,
    ) -> TristateBits {
        if !self.spec.is_choice_symbol(id) {
            return prompt;
        }
        let mode = self.translate_choice_mode(id);
        if self.spec.symbols[member].kind == Some(Type::Tristate) {
            return TristateBits {
                on: self.circuit.choose(mode.yes, prompt.yes, prompt.on),
                yes: prompt.yes,
            };
        }
        self.compute_min(prompt, TristateBits::boolean(mode.yes))
    }

    pub(super) fn is_chosen(&mut self, id: ChoiceId, member: SymbolId) -> Bit {
        if self.choices.entry(id).or_default().chosen.is_none() {
            let chosen = self.select_member(id);
            self.choices.entry(id).or_default().chosen = Some(chosen);
        }
        let chosen = self.choices[&id].chosen.as_ref().and_then(|chosen| chosen.get(&member));
        chosen.copied().unwrap_or(Bit::FALSE)
    }

    fn select_member(&mut self, id: ChoiceId) -> Map<SymbolId, Bit> {
        let spec = self.spec;
        let choice = &spec.choices[id];
        let is_symbol = spec.is_choice_symbol(id);
        let members =
            choice.members.iter().map(|&member| (member, self.translate_visibility(member).on));
        let members: Vec<(SymbolId, Bit)> = members.collect();
        let rank = |member: SymbolId| {
            self.answers.and_then(|answers| answers.get_rank(spec.symbols[member].name))
        };
        let mut latest_first = members.clone();
        latest_first.sort_by_key(|&(member, _)| std::cmp::Reverse(rank(member)));

        let mut selector = ChoiceSelector { chosen: Map::default(), is_undecided: Bit::TRUE };
        for &(member, visible) in &latest_first {
            let (_, answer) = self.translate_answer(member);
            let condition = self.circuit.and(visible, answer.yes);
            selector.add_candidate(self, member, condition);
            // Older versions remember only the last `y`.
            if is_symbol && answer.yes == Bit::TRUE {
                break;
            }
        }
        // Newer versions skip a member that the user set to `n`, unless no other is visible.
        let is_disabled = |model: &mut Self, member| {
            if model.answers.is_some() && !is_symbol {
                model.translate_answer(member).0
            } else {
                Bit::FALSE
            }
        };
        let defaults = self.select_default_member(id, &members);
        for &(member, visible) in &members {
            let is_disabled = is_disabled(self, member);
            let condition = self.circuit.all([visible, defaults[&member], !is_disabled]);
            selector.add_candidate(self, member, condition);
        }
        if self.answers.is_some() {
            for &(member, visible) in &members {
                let is_disabled = is_disabled(self, member);
                let condition = self.circuit.and(visible, !is_disabled);
                selector.add_candidate(self, member, condition);
            }
            for &(member, visible) in latest_first.iter().rev() {
                selector.add_candidate(self, member, visible);
            }
        }
        selector.chosen
    }

    /// Chooses the first default that applies and is visible, or else the first visible member.
    fn select_default_member(
        &mut self,
        id: ChoiceId,
        members: &[(SymbolId, Bit)],
    ) -> Map<SymbolId, Bit> {
        let spec = self.spec;
        let mut selector = ChoiceSelector { chosen: Map::default(), is_undecided: Bit::TRUE };
        for (node, property) in spec.list_properties(&spec.choices[id].definitions) {
            if let Attribute::Default(Expr::Term(Term::Word(name))) = property.attribute
                && let Some(&(member, visible)) =
                    members.iter().find(|member| Some(member.0) == spec.id(name))
            {
                let applies = self.translate_property_condition(node, property).on;
                let condition = self.circuit.and(applies, visible);
                selector.add_candidate(self, member, condition);
            }
        }
        for &(member, visible) in members {
            selector.add_candidate(self, member, visible);
        }
        selector.chosen
    }
}
