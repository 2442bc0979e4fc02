//! Samples a small set of configurations to build. Each strategy produces a list of goals, which
//! one greedy loop merges into valid configurations.

mod config_space;
pub(crate) mod coverage_targets;
mod covering_array;
mod reference_configs;
mod strategy;
mod variants;

pub use config_space::ConfigSpace;
pub(crate) use strategy::{Sampler, SamplingDomain, SamplingPlan, Strategy};

use crate::logic::Bit;
use crate::model::{Input, Model, Sample, Stance};

/// The number of goals that are compared pairwise for the lower bound.
const MAX_BOUND_CANDIDATES: usize = 400;

pub(crate) struct Covering {
    pub(crate) samples: Vec<Sample>,
    /// The minimum number of configurations that satisfy all satisfiable required goals.
    pub(crate) lower_bound: usize,
}

/// Satisfies each satisfiable goal, in at most `limit` configurations.
///
/// `get_goal` maps an index below `goal_count` to a conjunction of bits. The goals from
/// `required_count` on are satisfied only where they need no further configuration. `choose_input`
/// assigns the inputs that no goal constrains.
pub(crate) fn cover_goals<G: AsRef<[Bit]>>(
    model: &mut Model,
    goal_count: usize,
    required_count: usize,
    get_goal: impl Fn(usize) -> G,
    limit: usize,
    mut choose_input: impl FnMut(Input) -> bool,
) -> Covering {
    let is_required = |index: u32| (index as usize) < required_count;
    let mut uncovered = Vec::from_iter(0..goal_count as u32);
    let mut samples: Vec<Sample> = Vec::new();
    // The goals that are covered last are the most likely to exclude each other.
    let mut bound_candidates = Vec::new();
    let mut tried_count = 0;
    while samples.len() < limit
        && let Some(&seed) = uncovered.get(tried_count)
        && is_required(seed)
    {
        tried_count += 1;
        let seed_goal = get_goal(seed as usize);
        if !model.is_possible(seed_goal.as_ref(), Stance::Ordinary) {
            continue;
        }
        let Some(mut builder) = model.start_config(seed_goal.as_ref()) else { continue };
        uncovered.drain(..tried_count);
        tried_count = 0;
        for &index in &uncovered {
            builder.add(get_goal(index as usize).as_ref());
        }
        let sample = builder.finish(&mut choose_input);
        let covered = uncovered.extract_if(.., |index| {
            get_goal(*index as usize).as_ref().iter().all(|&bit| (sample.holds)(bit))
        });
        let covered = Vec::from_iter(covered.filter(|&index| is_required(index)));
        bound_candidates.extend(covered.into_iter().rev().take(MAX_BOUND_CANDIDATES / 16));
        bound_candidates.push(seed);
        samples.push(sample);
    }
    let candidates = bound_candidates.into_iter().rev().take(MAX_BOUND_CANDIDATES);
    let lower_bound =
        count_exclusive_goals(model, candidates.map(|index| get_goal(index as usize)));
    Covering { samples, lower_bound }
}

/// Returns the size of a greedy subset of `goals` whose members exclude each other. Each member
/// needs its own configuration.
fn count_exclusive_goals<G: AsRef<[Bit]>>(
    model: &mut Model,
    goals: impl Iterator<Item = G>,
) -> usize {
    let mut exclusive_goals: Vec<G> = Vec::new();
    for goal in goals {
        let conflicts_with = |other: &G| {
            !model.is_possible(&[other.as_ref(), goal.as_ref()].concat(), Stance::Ordinary)
        };
        if exclusive_goals.iter().all(conflicts_with) {
            exclusive_goals.push(goal);
        }
    }
    exclusive_goals.len()
}
