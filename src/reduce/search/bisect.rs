//! Narrows the literals that a passing run violates to the one that the failure requires.

use super::{CauseSearch, MAX_INCONCLUSIVE_COUNT, MAX_RUN_COUNT, ORIGINAL_RUN, OracleRun};
use crate::kconfig::dotconfig::Answers;
use crate::reduce::TestResult;
use anyhow::Result;

/// The number of ways to halve a set of literals that are compared. An attempt costs no run.
const SPLIT_ATTEMPT_COUNT: usize = 4;

/// Up to this many literals are halved by the solver, which can separate any separable pair.
const MAX_SMALL_SET_SIZE: usize = 8;

/// The distance of the symbols that control the failing code or the definitions that it uses.
const MAX_NEAR_DISTANCE: u8 = 1;

impl CauseSearch<'_, '_> {
    /// Bisects the path from `passing_run` to the nearest failing run, and returns the last passing
    /// run on that path.
    pub(super) fn bisect_path(&mut self, mut passing_run: usize) -> Result<usize> {
        let is_usable_failure = |&run: &usize| {
            self.runs[run].result == TestResult::Fails
                && (run == ORIGINAL_RUN || !self.has_multiple_causes)
        };
        let count_differences = |&run: &usize| {
            self.runs[run].violated.symmetric_difference_count(&self.runs[passing_run].violated)
        };
        let failing_run = (0..self.runs.len())
            .filter(is_usable_failure)
            .min_by_key(count_differences)
            .unwrap_or(ORIGINAL_RUN);
        let from = self.runs[passing_run].config.clone();
        let to = self.runs[failing_run].config.clone();
        let steps = self.literals.list_steps(&from, &to);
        let mut low = 0;
        let mut high = steps.len();
        while high - low > 1 {
            let candidates = self.list_violated_candidates(passing_run);
            if candidates.len() <= MAX_SMALL_SET_SIZE {
                break;
            }
            let middle = usize::midpoint(low, high);
            let config = self.literals.apply_steps(&from, &to, &steps[..middle]);
            let violated = self.literals.find_violated(&config);
            let violated_count = candidates.iter().filter(|&&literal| violated[literal]).count();
            // If all or none of `candidates` are violated, the result follows from earlier runs.
            let result = if violated_count == candidates.len() {
                TestResult::Passes
            } else if violated_count == 0 {
                TestResult::Fails
            } else {
                let run = self.test_config(config)?;
                let result = self.runs[run].result;
                if result == TestResult::Passes && self.satisfies_all(run, &self.list_required()) {
                    passing_run = run;
                }
                result
            };
            match result {
                TestResult::Passes => low = middle,
                TestResult::Fails => high = middle,
                TestResult::Inconclusive => break,
            }
        }
        Ok(passing_run)
    }

    /// Tests a configuration that satisfies the near literals that `passing_run` violates, which are
    /// few and probably required, and violates the others. Returns the passing run to continue from.
    pub(super) fn test_near_literals(&mut self, passing_run: usize) -> Result<usize> {
        let (near, far): (Vec<usize>, Vec<usize>) = self
            .list_violated_candidates(passing_run)
            .into_iter()
            .partition(|&literal| self.literals.entries[literal].distance <= MAX_NEAR_DISTANCE);
        if near.is_empty() || far.len() <= MAX_SMALL_SET_SIZE {
            return Ok(passing_run);
        }
        let satisfied = self.list_satisfied_candidates(passing_run);
        let constraints = self.literals.collect_bits(satisfied.into_iter().chain(near));
        let negations = Vec::from_iter(self.literals.collect_bits(far).into_iter().map(|bit| !bit));
        let Some(config) = self.literals.solve_config(&constraints, &negations, |_| false) else {
            return Ok(passing_run);
        };
        let run = self.test_config(config)?;
        Ok(if self.runs[run].result == TestResult::Passes { run } else { passing_run })
    }

    /// If `literal` requires a tristate to be enabled, tests whether `y` or `m` matters too. This
    /// takes fewer runs than a bisection.
    pub(super) fn test_other_level(&mut self, literal: usize) -> Result<()> {
        let entries = &self.literals.entries;
        if entries[literal].values != ["y", "m"] {
            return Ok(());
        }
        let required = self.list_required();
        let is_level_literal = |&other: &usize| {
            entries[other].symbol == entries[literal].symbol && !required.contains(&other)
        };
        let Some(level_literal) = self.candidates.ones().find(is_level_literal) else {
            return Ok(());
        };
        let mut constraints = self.literals.collect_bits(required);
        constraints.push(!entries[level_literal].bit);
        let soft_constraints = self.literals.collect_bits(self.candidates.ones());
        if let Some(config) = self.literals.solve_config(&constraints, &soft_constraints, |_| false)
        {
            self.test_config(config)?;
        }
        Ok(())
    }

    /// Bisects `group` down to inseparable literals, while the `fixed` literals stay true. With
    /// `prefer_candidates`, all other candidates are soft constraints.
    pub(super) fn isolate_group(
        &mut self,
        mut group: Vec<usize>,
        fixed: &[usize],
        prefer_candidates: bool,
    ) -> Result<Vec<usize>> {
        let mut fixed = fixed.to_vec();
        let mut inconclusive_count = 0;
        while group.len() > 1
            && let Some(config) =
                self.split_group(&group, &fixed, inconclusive_count, prefer_candidates)
        {
            let run = self.test_config(config)?;
            let OracleRun { violated, result, .. } = &self.runs[run];
            let (violated_part, satisfied_part): (Vec<usize>, Vec<usize>) =
                group.iter().partition(|&&literal| violated[literal]);
            match result {
                TestResult::Fails => {
                    inconclusive_count = 0;
                    group = satisfied_part;
                }
                TestResult::Passes => {
                    inconclusive_count = 0;
                    fixed.extend(satisfied_part);
                    group = violated_part;
                }
                TestResult::Inconclusive => {
                    inconclusive_count += 1;
                    if inconclusive_count >= MAX_INCONCLUSIVE_COUNT
                        || self.runs.len() >= MAX_RUN_COUNT
                    {
                        self.is_exact = false;
                        break;
                    }
                }
            }
        }
        Ok(group)
    }

    /// Returns a configuration that violates about half of `group`, or `None` if it is inseparable.
    fn split_group(
        &mut self,
        group: &[usize],
        fixed: &[usize],
        inconclusive_count: usize,
        prefer_candidates: bool,
    ) -> Option<Answers> {
        let fixed_bits = self.literals.collect_bits(fixed.iter().copied());
        let mut other_bits = Vec::new();
        if prefer_candidates {
            let others = self.candidates.ones().filter(|literal| !group.contains(literal));
            other_bits = self.literals.collect_bits(others);
            other_bits.retain(|bit| !fixed_bits.contains(bit));
        }
        let mut order = group.to_vec();
        order.sort_by_key(|&literal| self.literals.entries[literal].distance);
        let mut best_config = None;
        let mut best_part_size = 0;
        for attempt in 0..SPLIT_ATTEMPT_COUNT {
            if inconclusive_count > 0 || attempt > 1 {
                self.random.shuffle(&mut order);
            } else if attempt == 1 {
                order.reverse();
            }
            let mut soft_constraints = self.literals.collect_bits(order.iter().copied());
            for bit in &mut soft_constraints[order.len() / 2..] {
                *bit = !*bit;
            }
            soft_constraints.extend(&other_bits);
            let mut constraints = fixed_bits.clone();
            if attempt + 1 == SPLIT_ATTEMPT_COUNT && best_config.is_none() {
                constraints.extend(self.literals.encode_not_all_equal(group));
            }
            let config = self.literals.solve_config(&constraints, &soft_constraints, |_| false)?;
            let violated = self.literals.find_violated(&config);
            let violated_count = group.iter().filter(|&&literal| violated[literal]).count();
            let smaller_part_size = violated_count.min(group.len() - violated_count);
            if smaller_part_size > best_part_size {
                best_part_size = smaller_part_size;
                best_config = Some(config);
            }
            if 3 * smaller_part_size >= group.len() {
                break;
            }
        }
        best_config
    }
}
