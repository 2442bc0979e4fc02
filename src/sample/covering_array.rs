//! Covering arrays: every valid combination of the values of any `t` symbols.

use super::{Covering, cover_goals};
use crate::base::SymbolId;
use crate::kconfig::ast::Tristate;
use crate::logic::Bit;
use crate::model::{Input, Model, Stance};
use anyhow::{Result, ensure};
use smallvec::SmallVec;

/// The maximum number of enumerated tuples. Past it, pairs are drawn at random and triples are refused.
const MAX_ENUMERATED_TUPLES: u128 = 4_000_000;

/// The default number of configurations if pairs are drawn at random.
const DEFAULT_CONFIG_COUNT: usize = 200;

/// The number of random uncovered pairs that are tried for each configuration.
const PAIRS_PER_CONFIG: usize = 40_000;

/// The number of random pairs from which coverage is estimated.
const ESTIMATE_PAIR_COUNT: usize = 100_000;

/// Indices in `Factors::values`. A tuple with fewer than three elements repeats its last.
type ValueTuple = [u32; 3];

/// One satisfiable value of a symbol.
#[derive(Clone, Copy)]
pub(crate) struct FactorValue {
    pub(crate) symbol: SymbolId,
    pub(crate) value: Tristate,
    /// True if `symbol` has `value`.
    pub(crate) bit: Bit,
}

/// The values of the symbols that can take more than one, grouped by symbol.
pub(crate) struct Factors {
    values: Vec<FactorValue>,
}

/// Counts all valid tuples or, if `is_estimate`, those in a random sample.
pub(crate) struct CoverageRatio {
    pub(crate) covered_count: usize,
    pub(crate) valid_count: usize,
    pub(crate) is_estimate: bool,
}

/// Returns the binomial coefficient of `count` and `t`.
fn count_combinations(count: usize, t: usize) -> u128 {
    (0..t).fold(1, |product, index| {
        product * count.saturating_sub(index) as u128 / (index as u128 + 1)
    })
}

/// Fails if `t` is 3 and `symbol_count` symbols have more than `MAX_ENUMERATED_TUPLES` triples.
pub(crate) fn check_tuple_count(symbol_count: usize, t: usize) -> Result<()> {
    let tuple_count = count_combinations(symbol_count, t) << t;
    ensure!(
        t < 3 || tuple_count <= MAX_ENUMERATED_TUPLES,
        "{symbol_count} options have at least {tuple_count} triples of values, past the limit of {MAX_ENUMERATED_TUPLES}; name fewer paths, or use -t 2"
    );
    Ok(())
}

impl Factors {
    pub(crate) fn new(model: &mut Model, symbols: &[SymbolId]) -> Factors {
        let mut values = Vec::new();
        for &symbol in symbols {
            let level = model.level(symbol);
            let start = values.len();
            for value in [Tristate::Yes, Tristate::Mod, Tristate::No] {
                let bit = model.is_level(level, value);
                if model.is_possible(&[bit], Stance::Ordinary) {
                    values.push(FactorValue { symbol, value, bit });
                }
            }
            if values.len() == start + 1 {
                values.pop();
            }
        }
        Factors { values }
    }

    pub(crate) fn count_symbols(&self) -> usize {
        self.values.chunk_by(|a, b| a.symbol == b.symbol).count()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = FactorValue> {
        self.values.iter().copied()
    }

    fn is_enumerable(&self, t: usize) -> bool {
        t != 2 || count_combinations(self.values.len(), t) <= MAX_ENUMERATED_TUPLES
    }

    fn have_same_symbol(&self, a: u32, b: u32) -> bool {
        self.values[a as usize].symbol == self.values[b as usize].symbol
    }

    fn enumerate_tuples(&self, t: usize) -> Vec<ValueTuple> {
        let value_count = self.values.len() as u32;
        let mut tuples = Vec::from_iter((0..value_count).map(|first| [first; 3]));
        for length in 1..t.min(self.count_symbols()) {
            let mut longer_tuples = Vec::new();
            for mut tuple in tuples {
                let last = tuple[2];
                for next in (last..value_count).filter(|&next| !self.have_same_symbol(next, last)) {
                    tuple[length..].fill(next);
                    longer_tuples.push(tuple);
                }
            }
            tuples = longer_tuples;
        }
        tuples
    }

    fn get_bits(&self, tuple: ValueTuple) -> SmallVec<Bit, 3> {
        tuple.iter().map(|&index| self.values[index as usize].bit).collect()
    }

    fn draw_pair(&self, random: &mut fastrand::Rng) -> ValueTuple {
        loop {
            let first = random.u32(..self.values.len() as u32);
            let second = random.u32(..self.values.len() as u32);
            if !self.have_same_symbol(first, second) {
                return [first, second, second];
            }
        }
    }

    /// Covers the valid tuples of `t` values with at most `limit` configurations.
    pub(crate) fn cover_tuples(
        &self,
        model: &mut Model,
        t: usize,
        limit: Option<usize>,
        seed: u64,
    ) -> Covering {
        let mut random = fastrand::Rng::with_seed(seed);
        if !self.is_enumerable(t) {
            return self.cover_random_pairs(model, limit.unwrap_or(DEFAULT_CONFIG_COUNT), random);
        }
        let mut tuples = self.enumerate_tuples(t);
        random.shuffle(&mut tuples);
        let get_goal = |index: usize| self.get_bits(tuples[index]);
        cover_goals(
            model,
            tuples.len(),
            tuples.len(),
            get_goal,
            limit.unwrap_or(usize::MAX),
            |_| false,
        )
    }

    fn cover_random_pairs(
        &self,
        model: &mut Model,
        limit: usize,
        mut random: fastrand::Rng,
    ) -> Covering {
        let lower_bound = self.compute_choice_bound(model);
        let mut samples = Vec::new();
        let mut matrix = CoverageMatrix::new(self);
        for _ in 0..limit {
            let pairs: Vec<ValueTuple> = std::iter::repeat_with(|| self.draw_pair(&mut random))
                .take(100 * PAIRS_PER_CONFIG)
                .filter(|pair| !matrix.covers(pair))
                .take(PAIRS_PER_CONFIG)
                .collect();
            let get_goal = |index: usize| self.get_bits(pairs[index]);
            let choose_input = |input| {
                if matches!(input, Input::AsModule(_)) { random.bool() } else { random.u8(..4) > 0 }
            };
            let mut covering =
                cover_goals(model, pairs.len(), pairs.len(), get_goal, 1, choose_input);
            let Some(sample) = covering.samples.pop() else { break };
            matrix.add_configuration(self.values.iter().map(|value| (sample.holds)(value.bit)));
            samples.push(sample);
        }
        Covering { samples, lower_bound }
    }

    /// Returns the size of the largest choice, whose members each need a configuration, or 2 if
    /// that is more.
    fn compute_choice_bound(&self, model: &Model) -> usize {
        let mut choices: Vec<_> = self
            .values
            .iter()
            .filter(|factor| factor.value == Tristate::Yes)
            .filter_map(|factor| model.spec.symbols[factor.symbol].choice)
            .collect();
        choices.sort_unstable();
        choices.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0).max(2)
    }

    /// Each of `configurations` has one flag for each of [`Factors::values`], set if it has the value.
    pub(crate) fn measure_coverage(
        &self,
        model: &mut Model,
        t: usize,
        configurations: impl Iterator<Item = Vec<bool>>,
    ) -> CoverageRatio {
        let mut matrix = CoverageMatrix::new(self);
        for flags in configurations {
            matrix.add_configuration(flags.into_iter());
        }
        let is_estimate = !self.is_enumerable(t);
        let mut tuples = if is_estimate {
            let mut random = fastrand::Rng::with_seed(u64::MAX);
            Vec::from_iter((0..ESTIMATE_PAIR_COUNT).map(|_| self.draw_pair(&mut random)))
        } else {
            self.enumerate_tuples(t)
        };
        let covered_count = tuples.extract_if(.., |tuple| matrix.covers(tuple)).count();
        let missed_count = tuples
            .into_iter()
            .filter(|&tuple| model.is_possible(&self.get_bits(tuple), Stance::Ordinary))
            .count();
        CoverageRatio { covered_count, valid_count: covered_count + missed_count, is_estimate }
    }
}

struct CoverageMatrix {
    /// For each value, the bit set of the configurations that have it.
    rows: Vec<SmallVec<u64, 4>>,
    config_count: usize,
}

impl CoverageMatrix {
    fn new(factors: &Factors) -> CoverageMatrix {
        CoverageMatrix { rows: vec![SmallVec::new(); factors.values.len()], config_count: 0 }
    }

    fn add_configuration(&mut self, flags: impl Iterator<Item = bool>) {
        let word_index = self.config_count / 64;
        for (row, has_value) in self.rows.iter_mut().zip(flags) {
            row.resize(word_index + 1, 0);
            row[word_index] |= u64::from(has_value) << (self.config_count % 64);
        }
        self.config_count += 1;
    }

    fn covers(&self, tuple: &ValueTuple) -> bool {
        let [a, b, c] = tuple.map(|index| &self.rows[index as usize]);
        a.iter().zip(b).zip(c).any(|((a, b), c)| a & b & c != 0)
    }
}
