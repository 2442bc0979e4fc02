//! Runs varisat on a growing part of the assumptions' cone.
//!
//! Gates that are not encoded yet are free, so "unsatisfiable" is final at any size. A model is
//! accepted only if it justifies the assumptions down to the inputs. Otherwise the unencoded gates
//! that its justification reaches are encoded next.

use super::Witness;
use super::aig::{Bit, Circuit, Gate};
use super::cost_heuristic::CostHeuristic;
use super::justify::{Justifier, JustifyResult};
use crate::base::{Map, Set};
use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use varisat::{ExtendFormula, Lit, Var};

/// The number of gates that the first round encodes. It grows by half in each round.
const FIRST_ROUND_GATE_COUNT: usize = 128;

/// varisat has no resource limit, but stops when it cannot write its proof. The proof size is a
/// machine-independent measure of work. No query on Linux needs 2 MiB in total.
const MAX_PROOF_BYTES: usize = 4 << 20;

/// Each round raises the limit by this much per gate, since the proof also contains clauses and
/// models.
const PROOF_BYTES_PER_GATE: usize = 64;

/// A query exceeded the limit on the proof size.
#[derive(Debug)]
pub(crate) struct BudgetExceeded;

/// A writer that discards its input, and fails when the remaining byte count is exhausted.
struct ProofSizeLimiter(Rc<Cell<usize>>);

impl std::io::Write for ProofSizeLimiter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.set(self.0.get().checked_sub(bytes.len()).ok_or(std::io::ErrorKind::QuotaExceeded)?);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Cone<'a> {
    circuit: &'a Circuit,
    heuristic: &'a CostHeuristic,
    solver: varisat::Solver<'static>,
    variables: Map<usize, Var>,
    encoded: Set<usize>,
    remaining_proof_bytes: Rc<Cell<usize>>,
}

impl<'a> Cone<'a> {
    pub(crate) fn new(circuit: &'a Circuit, heuristic: &'a CostHeuristic) -> Self {
        let mut solver = varisat::Solver::new();
        let remaining_proof_bytes = Rc::<Cell<usize>>::default();
        solver.write_proof(
            ProofSizeLimiter(remaining_proof_bytes.clone()),
            varisat::ProofFormat::Varisat,
        );
        Cone {
            circuit,
            heuristic,
            solver,
            variables: Map::default(),
            encoded: Set::default(),
            remaining_proof_bytes,
        }
    }

    /// Makes varisat check its own proof at each step.
    #[cfg(test)]
    pub(crate) fn check_proofs(&mut self) {
        self.solver = varisat::Solver::new();
        self.solver.enable_self_checking();
    }

    pub(crate) fn solve(&mut self, assumptions: &[Bit]) -> Result<Option<Witness>, BudgetExceeded> {
        self.remaining_proof_bytes.set(MAX_PROOF_BYTES);
        let mut frontier = assumptions.to_vec();
        let mut budget = FIRST_ROUND_GATE_COUNT;
        let literals: Vec<Lit> =
            assumptions.iter().map(|&assumption| self.get_literal(assumption)).collect();
        loop {
            self.encode(frontier, budget);
            self.remaining_proof_bytes
                .update(|remaining| remaining + PROOF_BYTES_PER_GATE * self.variables.len());
            self.solver.assume(&literals);
            if !self.solver.solve().map_err(|_| BudgetExceeded)? {
                return Ok(None);
            }
            match self.justify_model(assumptions) {
                Ok(witness) => return Ok(Some(witness)),
                Err(gates) => frontier = gates,
            }
            budget += budget / 2;
        }
    }

    /// Returns an unsatisfiable subset of `assumptions`, which the last call of `solve` must have
    /// found unsatisfiable. varisat's failed core can be wrong, so it is verified.
    pub(crate) fn shrink_core(&mut self, assumptions: &[Bit]) -> Result<Vec<Bit>, BudgetExceeded> {
        let failed = self.solver.failed_core().unwrap_or_default().to_vec();
        let core: Vec<Bit> = assumptions
            .iter()
            .copied()
            .filter(|&assumption| failed.contains(&self.get_literal(assumption)))
            .collect();
        Ok(if core.len() < assumptions.len() && self.solve(&core)?.is_none() {
            core
        } else {
            assumptions.to_vec()
        })
    }

    /// Returns the indices of a minimal subset of `optional` that is unsatisfiable with `fixed`.
    /// Later elements are removed first. Returns `None` if all are satisfiable together.
    pub(crate) fn find_minimal_core(
        &mut self,
        fixed: &[Bit],
        optional: &[Bit],
    ) -> Result<Option<Vec<usize>>, BudgetExceeded> {
        let combine = |kept: &[usize]| {
            Vec::from_iter(fixed.iter().copied().chain(kept.iter().map(|&index| optional[index])))
        };
        let mut kept: Vec<usize> = (0..optional.len()).collect();
        if self.solve(&combine(&kept))?.is_some() {
            return Ok(None);
        }
        let core = self.shrink_core(&combine(&kept))?;
        kept.retain(|&index| core.contains(&optional[index]));
        // The remaining set is small, and is solved faster without the clauses encoded so far.
        let mut cone = Cone::new(self.circuit, self.heuristic);
        let mut justifier = Justifier::default();
        for index in (0..kept.len()).rev() {
            let remainder = combine(&[&kept[..index], &kept[index + 1..]].concat());
            let is_unsatisfiable = match justifier.run(self.circuit, self.heuristic, &remainder) {
                JustifyResult::ConflictLimit => cone.solve(&remainder)?.is_none(),
                outcome => matches!(outcome, JustifyResult::Contradiction),
            };
            if is_unsatisfiable {
                kept.remove(index);
            }
        }
        Ok(Some(kept))
    }

    /// varisat tries false first, so a false variable represents the node's default value.
    fn get_literal(&mut self, bit: Bit) -> Lit {
        let variable = self.variables.entry(bit.node()).or_insert_with(|| self.solver.new_var());
        variable.lit(!self.heuristic.is_true_by_default(bit))
    }

    /// Encodes `gates`, and then up to `budget` gates below them in breadth-first order.
    fn encode(&mut self, gates: Vec<Bit>, budget: usize) {
        let mut remaining = budget + gates.len();
        let mut queue = VecDeque::from(gates);
        while remaining > 0
            && let Some(bit) = queue.pop_front()
        {
            if !self.encoded.insert(bit.node()) {
                continue;
            }
            remaining -= 1;
            let output = self.get_literal(bit.negated_if(bit.is_negated()));
            match self.circuit.gate(bit) {
                Gate::False => self.solver.add_clause(&[!output]),
                Gate::Input(..) => {}
                Gate::And(a, b) => {
                    let x = self.get_literal(a);
                    let y = self.get_literal(b);
                    self.solver.add_clause(&[!output, x]);
                    self.solver.add_clause(&[!output, y]);
                    self.solver.add_clause(&[output, !x, !y]);
                    queue.extend([a, b]);
                }
            }
        }
    }

    /// Returns the inputs that justify `assumptions` in the solver's model or, as the error, the
    /// unencoded gates that the justification reaches.
    fn justify_model(&self, assumptions: &[Bit]) -> Result<Witness, Vec<Bit>> {
        let mut is_flipped = vec![false; self.variables.len()];
        for literal in self.solver.model().unwrap_or_default() {
            is_flipped[literal.index()] = literal.is_positive();
        }
        let holds = |bit: Bit| {
            self.heuristic.is_true_by_default(bit)
                != is_flipped[self.variables[&bit.node()].index()]
        };
        let mut witness = Vec::new();
        let mut frontier = Vec::new();
        let mut seen = Set::default();
        let mut pending = assumptions.to_vec();
        while let Some(bit) = pending.pop() {
            if !seen.insert(bit) {
                continue;
            }
            match self.circuit.gate(bit) {
                Gate::Input(id, _) => witness.push((id as usize, !bit.is_negated())),
                _ if !self.encoded.contains(&bit.node()) => frontier.push(bit),
                Gate::And(a, b) if !bit.is_negated() => pending.extend([a, b]),
                Gate::And(a, b) if seen.contains(&!a) || seen.contains(&!b) => {}
                Gate::And(a, b) => {
                    pending.extend(
                        self.heuristic
                            .rank_alternatives(self.circuit, !a, !b)
                            .into_iter()
                            .find(|&b| holds(b)),
                    );
                }
                Gate::False => {}
            }
        }
        if frontier.is_empty() { Ok(witness) } else { Err(frontier) }
    }
}
