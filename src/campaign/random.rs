//! Generates random configurations that avoid known causes.

use super::candidate_symbols::{self, DISTANCE_REMOTE};
use super::targets::MakeTargets;
use crate::base::{Condition, SymbolId};
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::{Configuration, Model, Stance};
use crate::reduce::FailureCause;
use crate::sample::ConfigSpace;
use crate::sample::coverage_targets::encode_compiled;

/// The maximum probability of enabling a symbol at `DISTANCE_REMOTE` from the targets.
const MAX_REMOTE_DENSITY: f64 = 0.2;

/// Beyond this many hard constraints, a value is dropped unless it fits without a SAT query.
const MAX_CONSTRAINT_COUNT: usize = 200;

pub(crate) struct RandomConfigGenerator<'a> {
    space: &'a ConfigSpace<'a>,
    targets: &'a MakeTargets,
    /// The symbols that affect the targets, each with whether it is nearer than `DISTANCE_REMOTE`.
    target_symbols: Vec<(SymbolId, bool)>,
}

impl<'a> RandomConfigGenerator<'a> {
    pub(crate) fn new(space: &'a ConfigSpace, targets: &'a MakeTargets) -> Self {
        let distances =
            candidate_symbols::find_for_files(space, &Vec::from_iter(targets.sources()));
        let mut target_symbols = Vec::new();
        for id in space.spec.list_boolean_symbols() {
            if let Some(&distance) = distances.get(&space.spec.symbols[id].name) {
                target_symbols.push((id, distance < DISTANCE_REMOTE));
            }
        }
        RandomConfigGenerator { space, targets, target_symbols }
    }

    pub(crate) fn generate_config(&self, seed: u64, avoided_causes: &[FailureCause]) -> Answers {
        if self.targets.sources().next().is_some() {
            self.generate_for_targets(seed, avoided_causes)
        } else {
            self.generate_for_tree(seed, avoided_causes)
        }
    }

    /// Randomizes all symbols, then makes a minimal change that avoids `avoided_causes`.
    fn generate_for_tree(&self, seed: u64, avoided_causes: &[FailureCause]) -> Answers {
        let values = self
            .space
            .resolve_answers(&Configuration::create_random_answers(self.space.spec, seed));
        if !avoided_causes.iter().any(|cause| cause.matches(&values)) {
            return values;
        }
        let mut model = self.space.create_model().with_start(&values);
        let exclusions = encode_exclusions(&mut model, avoided_causes);
        let mut changed = values.clone();
        if let Some(witness) = model.find_witness(&exclusions) {
            model.build_fragment(&witness).apply_to(&mut changed);
        }
        self.space.resolve_answers(&changed)
    }

    /// Randomizes only the symbols that affect the targets, and constrains their final values. If
    /// all symbols were random, one that hundreds of others select would never be disabled.
    fn generate_for_targets(&self, seed: u64, avoided_causes: &[FailureCause]) -> Answers {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut model = self.space.create_model();
        let mut constraints = encode_exclusions(&mut model, avoided_causes);
        let mut target_bits = Vec::new();
        for target in &self.targets.0 {
            let condition = &target.presence_condition;
            target_bits.push(encode_compiled(&mut model, condition, &Condition::TRUE, false));
        }
        let mut symbols = self.target_symbols.clone();
        random.shuffle(&mut target_bits);
        random.shuffle(&mut symbols);
        symbols.sort_by_key(|&(_, is_near)| !is_near);
        for bit in target_bits {
            if model.is_possible(&[&constraints[..], &[bit]].concat(), Stance::Ordinary) {
                constraints.push(bit);
                break;
            }
        }
        let remote_density = random.f64() * MAX_REMOTE_DENSITY;
        let mut soft_constraints = Vec::new();
        for (id, is_near) in symbols {
            let level = model.level(id);
            let density = if is_near { 0.5 } else { remote_density };
            let is_enabled = random.f64() < density;
            let is_yes = is_enabled && !random.bool();
            let value_bits = [level.on.negated_if(!is_enabled), level.yes.negated_if(!is_yes)];
            // Near symbols are few, so each one can have its own SAT queries.
            if is_near && constraints.len() < MAX_CONSTRAINT_COUNT {
                for bit in value_bits {
                    model.add_if_possible(&mut constraints, bit);
                }
            }
            if is_near || is_enabled {
                soft_constraints.extend(value_bits);
            }
        }
        let Some(mut builder) = model.start_config(&constraints) else {
            return self.generate_for_tree(seed, avoided_causes);
        };
        for bit in soft_constraints {
            builder.add(&[bit]);
        }
        self.space.resolve_sample(&builder.finish(|_| false))
    }
}

/// Returns the negations of `causes`, omitting each one that conflicts with the earlier ones.
fn encode_exclusions(model: &mut Model, causes: &[FailureCause]) -> Vec<Bit> {
    let mut exclusions = Vec::new();
    for cause in causes {
        let is_absent = !cause.encode(model);
        model.add_if_possible(&mut exclusions, is_absent);
    }
    exclusions
}
