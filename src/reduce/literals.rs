//! The literals that are true in the failing configuration, and valid configurations that satisfy
//! a subset of them. A literal is identified by its index in [`LiteralTable::entries`].

use super::SearchHints;
use super::cause::FailureCause;
use crate::base::SymbolId;
use crate::kconfig::ast::{Attribute, Tristate, Type};
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::{Configuration, Input, Model, Stance};
use crate::sample::ConfigSpace;
use fixedbitset::FixedBitSet;

/// States that `symbol` has one of `values`. `FOO=m` is two literals, "enabled" and "not y",
/// because a failure may require only one of them.
pub(crate) struct SymbolLiteral<'a> {
    pub(crate) symbol: SymbolId,
    pub(crate) values: Vec<&'a str>,
    pub(crate) bit: Bit,
    /// The distance of `symbol` from the failing code, or `u8::MAX` if it is unknown.
    pub(crate) distance: u8,
}

impl SymbolLiteral<'_> {
    pub(crate) fn is_disabled(&self) -> bool {
        self.values == ["n"]
    }
}

pub(crate) struct LiteralTable<'a> {
    pub(crate) entries: Vec<SymbolLiteral<'a>>,
    pub(crate) model: Model<'a>,
    space: &'a ConfigSpace<'a>,
    failing_config: &'a Answers,
    /// The negations of the causes of other known failures.
    exclusions: Vec<Bit>,
}

impl<'a> LiteralTable<'a> {
    pub(crate) fn new(
        space: &'a ConfigSpace,
        failing_config: &'a Answers,
        hints: &SearchHints,
    ) -> Self {
        // With `y` as the preferred value, no literal is satisfied by disabling a whole subsystem.
        let mut model = space.create_model().with_start(space.get_uniform_answers(Tristate::Yes));
        let spec = space.spec;
        let mut entries = Vec::new();
        for (id, symbol) in spec.symbols.iter_enumerated() {
            let level = model.level(id);
            let value = failing_config.get_raw_value_or_no(symbol.name);
            let enabled = (vec!["y", "m"], level.on);
            let literals = match (symbol.kind, value) {
                (Some(Type::Bool | Type::Tristate), "n") => vec![(vec!["n"], !level.on)],
                (Some(Type::Bool), _) => vec![(vec!["y"], level.on)],
                (Some(Type::Tristate), "y") => vec![enabled, (vec!["y"], level.yes)],
                (Some(Type::Tristate), _) => vec![enabled, (vec!["m", "n"], !level.yes)],
                _ if value == "n" || !spec.has_attribute(id, &Attribute::Prompt) => Vec::new(),
                _ => Vec::from_iter(model.has_value(id, value).map(|bit| (vec![value], bit))),
            };
            let distance = hints.symbol_distances.get(&symbol.name).copied().unwrap_or(u8::MAX);
            for (values, bit) in literals {
                if bit != Bit::TRUE && bit != Bit::FALSE {
                    entries.push(SymbolLiteral { symbol: id, values, bit, distance });
                }
            }
        }
        let exclusions =
            hints.avoided_causes.iter().map(|cause| !cause.encode(&mut model)).collect();
        LiteralTable { entries, model, space, failing_config, exclusions }
    }

    pub(crate) fn collect_bits(&self, literals: impl IntoIterator<Item = usize>) -> Vec<Bit> {
        literals.into_iter().map(|literal| self.entries[literal].bit).collect()
    }

    /// Returns the literals that are false in `config`.
    pub(crate) fn find_violated(&self, config: &Answers) -> FixedBitSet {
        let mut violated = FixedBitSet::with_capacity(self.entries.len());
        for (index, literal) in self.entries.iter().enumerate() {
            let value = config.get_raw_value_or_no(self.space.spec.symbols[literal.symbol].name);
            violated.set(index, !literal.values.contains(&value));
        }
        violated
    }

    /// Returns a configuration that satisfies all `constraints`, and greedily `soft_constraints`.
    /// `assign_input` gives the values of the inputs that remain free.
    pub(crate) fn solve_config(
        &mut self,
        constraints: &[Bit],
        soft_constraints: &[Bit],
        assign_input: impl FnMut(Input) -> bool,
    ) -> Option<Answers> {
        let mut builder = self.model.start_config(constraints)?;
        for &bit in self.exclusions.iter().chain(soft_constraints) {
            builder.add(&[bit]);
        }
        Some(self.space.resolve_sample(&builder.finish(assign_input)))
    }

    /// Returns the symbols with a prompt that differ between `from` and `to`. A symbol is enabled
    /// before its dependents and disabled after them, so that each step changes few values.
    pub(crate) fn list_steps(&self, from: &Answers, to: &Answers) -> Vec<SymbolId> {
        let spec = self.space.spec;
        let mut raised = Vec::new();
        let mut lowered = Vec::new();
        for (id, symbol) in spec.symbols.iter_enumerated() {
            let old_value = from.get_raw_value_or_no(symbol.name);
            let new_value = to.get_raw_value_or_no(symbol.name);
            if old_value == new_value || !spec.has_attribute(id, &Attribute::Prompt) {
                continue;
            }
            if new_value == "n" || old_value == "y" && new_value == "m" {
                lowered.push(id);
            } else {
                raised.push(id);
            }
        }
        raised.into_iter().chain(lowered.into_iter().rev()).collect()
    }

    /// Returns `from`, with the symbols in `steps` set to their values in `to`.
    pub(crate) fn apply_steps(&self, from: &Answers, to: &Answers, steps: &[SymbolId]) -> Answers {
        let mut answers = Configuration::complete_answers(self.space.spec, from);
        for name in steps.iter().map(|&id| self.space.spec.symbols[id].name) {
            answers.set(name, to.get_raw_value_or_no(name));
        }
        self.space.resolve_answers(&answers)
    }

    /// Returns constraints that make at least one of `literals` true and at least one false.
    pub(crate) fn encode_not_all_equal(&mut self, literals: &[usize]) -> [Bit; 2] {
        let bits = self.collect_bits(literals.iter().copied());
        [self.model.circuit.any(bits.iter().copied()), !self.model.circuit.all(bits)]
    }

    /// Returns the literal to report for a `group` of inseparable literals. In order of priority,
    /// it prefers a bool or tristate, a small distance, a prompt, and an enabled symbol.
    pub(crate) fn select_representative(&self, group: &[usize]) -> Option<usize> {
        group.iter().copied().min_by_key(|&index| {
            let literal = &self.entries[index];
            let is_scalar = self.model.holds_text(literal.symbol);
            let is_promptless = !self.space.spec.has_attribute(literal.symbol, &Attribute::Prompt);
            (is_scalar, literal.distance, is_promptless, literal.is_disabled())
        })
    }

    /// Returns the conjunction of `literals`, without those that the others imply.
    pub(crate) fn create_cause(&mut self, mut literals: Vec<usize>) -> FailureCause {
        for index in (0..literals.len()).rev() {
            let mut assumptions = self.collect_bits(literals.iter().copied());
            assumptions[index] = !assumptions[index];
            if !self.model.is_possible(&assumptions, Stance::Ordinary) {
                literals.remove(index);
            }
        }
        let mut cause = FailureCause::default();
        for literal in literals.into_iter().map(|index| &self.entries[index]) {
            let name = self.space.spec.symbols[literal.symbol].name;
            cause.restrict_values(name, &literal.values);
            cause.prefer_value(name, self.failing_config.get_raw_value_or_no(name));
        }
        cause
    }
}
