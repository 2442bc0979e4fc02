//! Justifies the assumptions backward to the inputs, taking the cheaper operand of each
//! disjunction.
//!
//! On a conflict it backjumps to the latest decision in the conflict set. It learns no clauses, and
//! stops after a few conflicts. This decides nearly all queries in less time than varisat's setup.

use super::Witness;
use super::aig::{Bit, Circuit, Gate};
use super::cost_heuristic::CostHeuristic;

/// Beyond this number of conflicts, a clause-learning solver is faster.
const MAX_CONFLICTS: usize = 200;

pub(crate) enum JustifyResult {
    Justified(Witness),
    Contradiction,
    ConflictLimit,
}

/// An index into [`Justifier::conflict_sets`]. Index 0 is the empty set.
type ConflictSetId = u32;
const NOT_REQUIRED: ConflictSetId = ConflictSetId::MAX;

/// A set of decisions: the union of two earlier sets, plus an optional decision.
#[derive(Clone, Copy)]
struct ConflictSet(ConflictSetId, ConflictSetId, Option<u32>);

/// Two bits of which one must be true, and the decisions that require this.
#[derive(Clone, Copy)]
struct Disjunction(Bit, Bit, ConflictSetId);

/// The queue of disjunctions that are false under the default inputs. It is processed first, since
/// its input changes constrain the other disjunctions.
const DEFAULT_FALSE: usize = 0;
/// The queue of disjunctions that are true under the default inputs.
const DEFAULT_TRUE: usize = 1;

/// The lengths to which backjumping restores the justifier's lists.
#[derive(Clone, Copy, Default)]
struct Checkpoint {
    required: usize,
    queue_lengths: [usize; 2],
    processed_counts: [usize; 2],
}

#[derive(Default)]
pub(crate) struct Justifier {
    /// Indexed by [`Bit::index`]: the decisions that require the bit to be true.
    reasons: Vec<ConflictSetId>,
    required: Vec<Bit>,
    /// Indexed by [`DEFAULT_FALSE`] and [`DEFAULT_TRUE`], like `processed_counts`.
    disjunctions: [Vec<Disjunction>; 2],
    processed_counts: [usize; 2],
    /// For each decision, the state before it and the alternative that was not taken.
    decisions: Vec<(Checkpoint, Bit)>,
    conflict_sets: Vec<ConflictSet>,
    pending: Vec<(Bit, ConflictSetId)>,
}

impl Justifier {
    pub(crate) fn run(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
        assumptions: &[Bit],
    ) -> JustifyResult {
        self.restore(Checkpoint::default());
        match self.justify(circuit, heuristic, assumptions, MAX_CONFLICTS) {
            Ok(()) => JustifyResult::Justified(self.to_witness(circuit)),
            Err(outcome) => outcome,
        }
    }

    /// Adds `assumptions` to those that earlier calls have justified. On failure, returns `false`
    /// and leaves the state unchanged. Earlier decisions are never revised, so each call costs only
    /// its own work.
    pub(crate) fn extend(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
        assumptions: &[Bit],
    ) -> bool {
        let before = Checkpoint { required: self.required.len(), ..Checkpoint::default() };
        let is_justified = self.justify(circuit, heuristic, assumptions, MAX_CONFLICTS / 8).is_ok();
        for bit in &self.required[before.required..] {
            self.reasons[bit.index()] = 0;
        }
        self.restore(if is_justified {
            Checkpoint { required: self.required.len(), ..before }
        } else {
            before
        });
        is_justified
    }

    pub(crate) fn to_witness(&self, circuit: &Circuit) -> Witness {
        self.required
            .iter()
            .filter_map(|&bit| Some((circuit.input_id(bit)?, !bit.is_negated())))
            .collect()
    }

    fn justify(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
        assumptions: &[Bit],
        max_conflicts: usize,
    ) -> Result<(), JustifyResult> {
        self.reasons.resize(2 * circuit.gates().len(), NOT_REQUIRED);
        self.decisions.clear();
        self.conflict_sets.clear();
        self.conflict_sets.push(ConflictSet(0, 0, None));
        self.pending.clear();
        self.pending.extend(assumptions.iter().map(|&assumption| (assumption, 0)));
        for _ in 0..max_conflicts {
            let Err(conflict) = self.search(circuit, heuristic) else { return Ok(()) };
            let mut conflict_decisions = self.collect_decisions(conflict);
            let Some(latest) = conflict_decisions.pop() else {
                return Err(JustifyResult::Contradiction);
            };
            let (checkpoint, alternative) = self.decisions[latest as usize];
            self.decisions.truncate(latest as usize);
            self.restore(checkpoint);
            let conflict_set = conflict_decisions.into_iter().fold(0, |rest, decision| {
                self.add_conflict_set(ConflictSet(rest, 0, Some(decision)))
            });
            self.pending.clear();
            self.pending.push((alternative, conflict_set));
        }
        Err(JustifyResult::ConflictLimit)
    }

    /// Decides disjunctions until none is left. Returns the conflict set if two required bits
    /// conflict.
    fn search(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
    ) -> Result<(), ConflictSetId> {
        let mut is_swept = false;
        loop {
            self.propagate(circuit, heuristic)?;
            let has_pending =
                |&queue: &usize| self.processed_counts[queue] < self.disjunctions[queue].len();
            let Some(queue) = [DEFAULT_FALSE, DEFAULT_TRUE].into_iter().find(has_pending) else {
                return Ok(());
            };
            let needs_sweep = queue == DEFAULT_TRUE && !is_swept;
            is_swept = queue == DEFAULT_TRUE;
            if needs_sweep {
                self.propagate_unit_disjunctions(circuit, heuristic)?;
                continue;
            }
            let Disjunction(a, b, conflict_set) =
                self.disjunctions[queue][self.processed_counts[queue]];
            self.processed_counts[queue] += 1;
            if !self.resolve_disjunction(a, b, conflict_set) {
                let [first, second] = heuristic.rank_alternatives(circuit, a, b);
                let conflict_set = self.add_conflict_set(ConflictSet(
                    conflict_set,
                    0,
                    Some(self.decisions.len() as u32),
                ));
                let required = self.required.len();
                let queue_lengths = self.disjunctions.each_ref().map(Vec::len);
                self.decisions.push((
                    Checkpoint { required, queue_lengths, processed_counts: self.processed_counts },
                    second,
                ));
                self.pending.push((first, conflict_set));
            }
        }
    }

    /// Propagates the disjunctions that have only one operand left. A symbol that must be `n` has a
    /// disjunction for each of its hundreds of selectors, and the conflicting one may be last.
    fn propagate_unit_disjunctions(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
    ) -> Result<(), ConflictSetId> {
        let mut next = self.processed_counts[DEFAULT_TRUE];
        while let Some(&Disjunction(a, b, conflict_set)) = self.disjunctions[DEFAULT_TRUE].get(next)
        {
            self.resolve_disjunction(a, b, conflict_set);
            self.propagate(circuit, heuristic)?;
            next += 1;
        }
        Ok(())
    }

    /// Returns whether `a || b` needs no decision. If one operand is excluded, requires the other.
    fn resolve_disjunction(&mut self, a: Bit, b: Bit, conflict_set: ConflictSetId) -> bool {
        let get_reason =
            |bit: Bit| Some(self.reasons[bit.index()]).filter(|&reason| reason != NOT_REQUIRED);
        if get_reason(a).is_some() || get_reason(b).is_some() {
            return true;
        }
        let (other, exclusion_reason) = if let Some(reason) = get_reason(!a) {
            (b, reason)
        } else if let Some(reason) = get_reason(!b) {
            (a, reason)
        } else {
            return false;
        };
        let conflict_set = self.add_conflict_set(ConflictSet(conflict_set, exclusion_reason, None));
        self.pending.push((other, conflict_set));
        true
    }

    fn propagate(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
    ) -> Result<(), ConflictSetId> {
        while let Some((bit, conflict_set)) = self.pending.pop() {
            if self.reasons[bit.index()] != NOT_REQUIRED {
                continue;
            }
            if self.reasons[(!bit).index()] != NOT_REQUIRED {
                return Err(self.add_conflict_set(ConflictSet(
                    conflict_set,
                    self.reasons[(!bit).index()],
                    None,
                )));
            }
            self.reasons[bit.index()] = conflict_set;
            self.required.push(bit);
            match circuit.gate(bit) {
                Gate::And(a, b) if !bit.is_negated() => {
                    self.pending.extend([(a, conflict_set), (b, conflict_set)])
                }
                Gate::And(a, b) if !self.resolve_disjunction(!a, !b, conflict_set) => {
                    let queue = if heuristic.is_true_by_default(bit) {
                        DEFAULT_TRUE
                    } else {
                        DEFAULT_FALSE
                    };
                    self.disjunctions[queue].push(Disjunction(!a, !b, conflict_set));
                }
                Gate::False if bit == Bit::FALSE => return Err(conflict_set),
                _ => {}
            }
        }
        Ok(())
    }

    fn add_conflict_set(&mut self, union: ConflictSet) -> ConflictSetId {
        match union {
            ConflictSet(only, 0, None) | ConflictSet(0, only, None) => only,
            _ => {
                self.conflict_sets.push(union);
                self.conflict_sets.len() as ConflictSetId - 1
            }
        }
    }

    /// Returns the decisions in `conflict_set` in ascending order.
    fn collect_decisions(&self, conflict_set: ConflictSetId) -> Vec<u32> {
        let mut decisions = Vec::new();
        let mut pending = std::collections::BinaryHeap::from([conflict_set]);
        let mut last = NOT_REQUIRED;
        // A set refers only to earlier sets, so duplicates leave the heap consecutively.
        while let Some(conflict_set) = pending.pop().filter(|&conflict_set| conflict_set != 0) {
            if std::mem::replace(&mut last, conflict_set) != conflict_set {
                let ConflictSet(a, b, decision) = self.conflict_sets[conflict_set as usize];
                decisions.extend(decision);
                pending.extend([a, b]);
            }
        }
        decisions.sort_unstable();
        decisions.dedup();
        decisions
    }

    fn restore(&mut self, checkpoint: Checkpoint) {
        for bit in self.required.drain(checkpoint.required..) {
            self.reasons[bit.index()] = NOT_REQUIRED;
        }
        for (queue, length) in self.disjunctions.iter_mut().zip(checkpoint.queue_lengths) {
            queue.truncate(length);
        }
        self.processed_counts = checkpoint.processed_counts;
    }
}
