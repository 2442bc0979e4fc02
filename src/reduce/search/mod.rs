//! Delta debugging over valid configurations.
//!
//! A passing run violates some literal that the failure requires, and a failing run violates none.
//! The search completes the required literals found so far to configurations that differ maximally
//! from the original. If such a completion passes, it bisects the literals that the run violates
//! until one is left.

mod bisect;

use super::literals::LiteralTable;
use super::{Oracle, Reduction, ReductionOutcome, SearchHints, TestResult};
use crate::base::{Map, deduplicate};
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::sample::ConfigSpace;
use anyhow::Result;
use fixedbitset::FixedBitSet;

/// A cause in Linux takes about 20 runs for each of its symbols.
const MAX_RUN_COUNT: usize = 400;

/// A step of the search is abandoned after this many consecutive inconclusive runs.
const MAX_INCONCLUSIVE_COUNT: usize = 6;

/// The number of further completions that test a cause after a refinement has made it smaller.
const COMPLETIONS_AFTER_REFINEMENT: usize = 3;

/// The index of the run of the original configuration.
const ORIGINAL_RUN: usize = 0;

struct OracleRun {
    config: Answers,
    /// The literals that are false in `config`.
    violated: FixedBitSet,
    result: TestResult,
}

struct CauseSearch<'a, 'o> {
    literals: LiteralTable<'a>,
    hints: &'a SearchHints,
    oracle: Oracle<'o>,
    random: fastrand::Rng,
    runs: Vec<OracleRun>,
    /// Indices into `runs`, by the digest of the configuration.
    run_indices: Map<u128, usize>,
    /// The literals that no failing run has violated.
    candidates: FixedBitSet,
    /// Each group contains a literal that the failure requires.
    required_groups: Vec<Vec<usize>>,
    /// Whether the failure has a second cause. A failing run then eliminates no literal permanently.
    has_multiple_causes: bool,
    is_exact: bool,
}

/// Finds the settings of `failing_config` that make `oracle` fail.
#[tracing::instrument(skip_all)]
pub fn reduce(
    space: &ConfigSpace,
    failing_config: &Answers,
    hints: &SearchHints,
    oracle: Oracle,
) -> Result<ReductionOutcome> {
    let literals = LiteralTable::new(space, failing_config, hints);
    let mut candidates = FixedBitSet::with_capacity(literals.entries.len());
    candidates.insert_range(..);
    let mut search = CauseSearch {
        literals,
        hints,
        oracle,
        random: fastrand::Rng::with_seed(0),
        runs: Vec::new(),
        run_indices: Map::default(),
        candidates,
        required_groups: Vec::new(),
        has_multiple_causes: false,
        is_exact: true,
    };
    search.test_config(failing_config.clone())?;
    search.find_cause()
}

impl CauseSearch<'_, '_> {
    fn find_cause(&mut self) -> Result<ReductionOutcome> {
        if !self.is_reproducible(ORIGINAL_RUN)? {
            return Ok(ReductionOutcome::Flaky);
        }
        if self.runs[ORIGINAL_RUN].result != TestResult::Fails {
            let is_stable = self.is_reproducible(ORIGINAL_RUN)?;
            return Ok(if is_stable {
                ReductionOutcome::NoFailure
            } else {
                ReductionOutcome::Flaky
            });
        }
        let mut completion_count = 0;
        let mut inconclusive_count = 0;
        let mut is_refined = false;
        while self.runs.len() < MAX_RUN_COUNT {
            if let Some(run) = self.find_unexplained_pass() {
                if !self.explain_pass(run)? {
                    return Ok(ReductionOutcome::Flaky);
                }
                completion_count = 0;
                inconclusive_count = 0;
                is_refined = false;
            } else if completion_count < self.completion_limit()
                && inconclusive_count < MAX_INCONCLUSIVE_COUNT
            {
                match self.test_completion(completion_count, inconclusive_count)? {
                    Some(TestResult::Inconclusive) => inconclusive_count += 1,
                    Some(_) => {
                        completion_count += 1;
                        inconclusive_count = 0;
                    }
                    None => {
                        completion_count = usize::MAX;
                        self.is_exact = false;
                    }
                }
            } else if is_refined {
                break;
            } else {
                is_refined = true;
                if self.refine_groups()? {
                    completion_count =
                        self.hints.max_completions.saturating_sub(COMPLETIONS_AFTER_REFINEMENT);
                }
            }
        }
        self.confirm_cause()
    }

    /// An empty cause claims that every configuration fails, which requires more evidence.
    fn completion_limit(&self) -> usize {
        let factor = if self.required_groups.is_empty() { 3 } else { 1 };
        factor * self.hints.max_completions
    }

    /// Runs the oracle on `config` unless it was tested before, and returns the index of its run.
    fn test_config(&mut self, config: Answers) -> Result<usize> {
        let run = *self.run_indices.entry(config.compute_digest()).or_insert(self.runs.len());
        if run == self.runs.len() {
            let result = (self.oracle)(&config)?;
            let violated = self.literals.find_violated(&config);
            self.runs.push(OracleRun { config, violated, result });
        }
        if self.runs[run].result == TestResult::Fails {
            self.candidates.difference_with(&self.runs[run].violated);
        }
        Ok(run)
    }

    /// Runs the oracle again on the configuration of `run`, and compares the results.
    fn is_reproducible(&mut self, run: usize) -> Result<bool> {
        Ok((self.oracle)(&self.runs[run].config)? == self.runs[run].result)
    }

    fn list_required(&self) -> Vec<usize> {
        deduplicate(self.required_groups.concat())
    }

    fn is_candidate(&self, literal: usize) -> bool {
        self.has_multiple_causes || self.candidates[literal]
    }

    fn passing_runs(&self) -> impl Iterator<Item = usize> {
        (0..self.runs.len()).filter(|&run| self.runs[run].result == TestResult::Passes)
    }

    fn list_violated_candidates(&self, run: usize) -> Vec<usize> {
        self.runs[run].violated.ones().filter(|&literal| self.is_candidate(literal)).collect()
    }

    fn list_satisfied_candidates(&self, run: usize) -> Vec<usize> {
        self.runs[run].violated.zeroes().filter(|&literal| self.is_candidate(literal)).collect()
    }

    fn satisfies_all(&self, run: usize, literals: &[usize]) -> bool {
        !literals.iter().any(|&literal| self.runs[run].violated[literal])
    }

    /// Returns the passing run that satisfies all required literals and violates fewest candidates.
    fn find_unexplained_pass(&self) -> Option<usize> {
        let required = self.list_required();
        self.passing_runs()
            .filter(|&run| self.satisfies_all(run, &required))
            .min_by_key(|&run| self.list_violated_candidates(run).len())
    }

    /// Finds a required literal that the passing `run` violates. Returns false if the test is flaky.
    fn explain_pass(&mut self, run: usize) -> Result<bool> {
        if self.list_violated_candidates(run).is_empty() {
            if self.has_multiple_causes
                || !self.is_reproducible(run)?
                || !self.is_reproducible(ORIGINAL_RUN)?
            {
                return Ok(false);
            }
            self.has_multiple_causes = true;
            self.required_groups = Vec::new();
        }
        let run = self.test_near_literals(run)?;
        let run = self.bisect_path(run)?;
        let violated = self.list_violated_candidates(run);
        let group = self.isolate_group(violated, &self.list_satisfied_candidates(run), false)?;
        if let Some(literal) = self.literals.select_representative(&group) {
            self.required_groups.push(group);
            self.test_other_level(literal)?;
        }
        Ok(true)
    }

    /// Tests a configuration that satisfies the required literals and violates other candidates.
    /// Returns `None` if the required literals are unsatisfiable.
    fn test_completion(
        &mut self,
        completion_index: usize,
        inconclusive_count: usize,
    ) -> Result<Option<TestResult>> {
        let required = self.list_required();
        let entries = &self.literals.entries;
        let mut free =
            Vec::from_iter(self.candidates.ones().filter(|literal| !required.contains(literal)));
        // An arbitrary int, hex or string value could cause an unrelated failure.
        free.retain(|&literal| !self.literals.model.holds_text(entries[literal].symbol));
        self.random.shuffle(&mut free);
        // Symbols are enabled before others are disabled, while their dependencies are satisfiable.
        free.sort_by_key(|&literal| (entries[literal].distance, !entries[literal].is_disabled()));
        // The first completion is minimal: it enables no symbol.
        let enable_limit = if completion_index == 0 { 0 } else { self.hints.max_enabled_symbols };
        let mut enable_count = 0;
        free.retain(|&literal| {
            if !entries[literal].is_disabled() {
                return true;
            }
            enable_count += 1;
            enable_count <= enable_limit
        });
        // Each inconclusive run halves the probability of negating a literal.
        let mut soft_constraints: Vec<Bit> = Vec::with_capacity(free.len());
        for literal in free {
            let is_negated = self.random.usize(..1 << inconclusive_count) == 0;
            soft_constraints.push(entries[literal].bit.negated_if(is_negated));
        }
        let constraints = self.literals.collect_bits(required);
        let density = if completion_index > 0 && entries.len() <= self.hints.max_enabled_symbols {
            0.3 + 0.5 * self.random.f64()
        } else {
            0.0
        };
        let assign_input = |_| self.random.f64() < density;
        let Some(config) =
            self.literals.solve_config(&constraints, &soft_constraints, assign_input)
        else {
            return Ok(None);
        };
        let run = self.test_config(config)?;
        Ok(Some(self.runs[run].result))
    }

    /// Bisects each group again, because literals that are inseparable within the original
    /// configuration may be separable without it. Returns whether a literal was eliminated.
    fn refine_groups(&mut self) -> Result<bool> {
        let previous_count = self.list_required().len();
        for index in 0..self.required_groups.len() {
            let mut group = std::mem::take(&mut self.required_groups[index]);
            if group.iter().any(|&literal| self.candidates[literal]) {
                group.retain(|&literal| self.is_candidate(literal));
            }
            self.required_groups[index] = self.isolate_group(group, &self.list_required(), true)?;
        }
        Ok(self.list_required().len() < previous_count)
    }

    /// Repeats the runs that the cause depends on, and returns the cause if they are reproducible.
    fn confirm_cause(&mut self) -> Result<ReductionOutcome> {
        let required = if self.is_exact {
            let groups = self.required_groups.iter();
            deduplicate(groups.filter_map(|group| self.literals.select_representative(group)))
        } else {
            self.list_required()
        };
        let is_completion = |&run: &usize| {
            self.runs[run].result == TestResult::Fails && self.satisfies_all(run, &required)
        };
        let completions = Vec::from_iter((ORIGINAL_RUN + 1..self.runs.len()).filter(is_completion));
        let find_nearest_pass = |&literal: &usize| {
            self.passing_runs()
                .filter(|&run| self.runs[run].violated[literal])
                .min_by_key(|&run| self.runs[run].violated.intersection_count(&self.candidates))
        };
        let nearest_passes = required.iter().filter_map(find_nearest_pass);
        for run in deduplicate(nearest_passes.chain(completions.last().copied())) {
            if !self.is_reproducible(run)? {
                return Ok(ReductionOutcome::Flaky);
            }
        }
        let has_evidence =
            self.candidates.count_ones(..) < self.literals.entries.len() || !required.is_empty();
        Ok(ReductionOutcome::Cause(Reduction {
            cause: self.literals.create_cause(required),
            completion_count: completions.len(),
            is_exact: self.is_exact && has_evidence && self.runs.len() < MAX_RUN_COUNT,
        }))
    }
}
