//! Decides whether bits of a circuit are satisfiable together. Independent of Kconfig and C.
//!
//! A query uses the cheapest method that decides it: random simulation, then greedy justification,
//! then varisat on the necessary part of the query's cone.

mod aig;
mod cone;
mod cost_heuristic;
mod justify;
mod simulate;

pub use aig::Bit;
pub(crate) use aig::{Circuit, Gate, InputId, InputProbability};
pub(crate) use cone::{BudgetExceeded, Cone};
pub(crate) use cost_heuristic::{CostHeuristic, InputPreference};
pub(crate) use justify::Justifier;

use crate::base::Map;
use justify::JustifyResult;
use simulate::Simulation;

/// A partial input assignment that satisfies the assumptions regardless of the other inputs.
pub(crate) type Witness = Vec<(InputId, bool)>;

/// A solver for one circuit, which may grow between queries.
#[derive(Default)]
pub(crate) struct Solver {
    simulation: Simulation,
    justifier: Justifier,
    /// The unsatisfiable cores that varisat has found, keyed by their highest bit.
    cores: Map<Bit, Vec<Vec<Bit>>>,
}

impl Solver {
    pub(crate) fn is_satisfiable(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
        assumptions: &[Bit],
    ) -> Result<bool, BudgetExceeded> {
        Ok(!assumptions.contains(&Bit::FALSE)
            && (self.simulation.has_satisfying_lane(circuit, assumptions)
                || self.find_witness(circuit, heuristic, assumptions)?.is_some()))
    }

    /// Returns a value that is equal for equivalent `assumptions`, and rarely for others.
    pub(crate) fn compute_fingerprint(
        &mut self,
        circuit: &Circuit,
        assumptions: &[Bit],
    ) -> simulate::Lanes {
        self.simulation.find_satisfying_lanes(circuit, assumptions)
    }

    /// Returns a witness that leaves most inputs at their default values.
    pub(crate) fn find_witness(
        &mut self,
        circuit: &Circuit,
        heuristic: &CostHeuristic,
        assumptions: &[Bit],
    ) -> Result<Option<Witness>, BudgetExceeded> {
        let mut known_cores =
            assumptions.iter().filter_map(|assumption| self.cores.get(assumption)).flatten();
        if known_cores.any(|core| core.iter().all(|bit| assumptions.contains(bit))) {
            return Ok(None);
        }
        let witness = match self.justifier.run(circuit, heuristic, assumptions) {
            JustifyResult::Justified(witness) => witness,
            JustifyResult::Contradiction => return Ok(None),
            JustifyResult::ConflictLimit => {
                let mut cone = Cone::new(circuit, heuristic);
                let Some(witness) = cone.solve(assumptions)? else {
                    let core = cone.shrink_core(assumptions)?;
                    self.cores
                        .entry(core.iter().copied().max().unwrap_or(Bit::TRUE))
                        .or_default()
                        .push(core);
                    return Ok(None);
                };
                witness
            }
        };
        debug_assert!(circuit.accepts(&witness, assumptions));
        Ok(Some(witness))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUT_COUNT: usize = 7;

    fn generate_circuit(random: &mut fastrand::Rng) -> (Circuit, Vec<Bit>) {
        let mut circuit = Circuit::default();
        let mut bits: Vec<Bit> =
            (0..INPUT_COUNT).map(|_| circuit.add_input(InputProbability::Mixed)).collect();
        for _ in 0..60 {
            let mut pick = || bits[random.usize(..bits.len())].negated_if(random.bool());
            bits.push(circuit.and(pick(), pick()));
        }
        let assumptions =
            (0..4).map(|_| bits[random.usize(INPUT_COUNT..bits.len())].negated_if(random.bool()));
        (circuit, assumptions.collect())
    }

    #[test]
    fn every_method_agrees_with_the_truth_table() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut satisfiable_count = 0;
        let mut unsatisfiable_count = 0;
        for _ in 0..2000 {
            let (circuit, assumptions) = generate_circuit(&mut random);
            let row = |row: usize| (0..INPUT_COUNT).map(|i| (i, row >> i & 1 == 1)).collect();
            let expected = (0..1 << INPUT_COUNT).any(|r| circuit.accepts(&row(r), &assumptions));
            let mut heuristic = CostHeuristic::default();
            heuristic.extend(&circuit, |_| InputPreference { default_value: false, flip_cost: 1 });
            let mut solver = Solver::default();
            assert_eq!(
                solver.is_satisfiable(&circuit, &heuristic, &assumptions).unwrap(),
                expected
            );
            assert_eq!(
                solver.find_witness(&circuit, &heuristic, &assumptions).unwrap().is_some(),
                expected
            );
            let mut checked = Cone::new(&circuit, &heuristic);
            checked.check_proofs();
            let witness = checked.solve(&assumptions).unwrap();
            assert_eq!(witness.is_some(), expected);
            assert!(witness.is_none_or(|witness| circuit.accepts(&witness, &assumptions)));
            if expected {
                satisfiable_count += 1;
            } else {
                unsatisfiable_count += 1;
            }
        }
        assert!(satisfiable_count > 300, "{satisfiable_count}");
        assert!(unsatisfiable_count > 300, "{unsatisfiable_count}");
    }

    #[test]
    fn core_is_unsatisfiable_and_minimal() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let (circuit, assumptions) = generate_circuit(&mut random);
            let mut heuristic = CostHeuristic::default();
            heuristic.extend(&circuit, |_| InputPreference { default_value: false, flip_cost: 1 });
            let is_satisfiable = |assumptions: &[Bit]| {
                Cone::new(&circuit, &heuristic).solve(assumptions).unwrap().is_some()
            };
            let Some(core) =
                Cone::new(&circuit, &heuristic).find_minimal_core(&[], &assumptions).unwrap()
            else {
                assert!(is_satisfiable(&assumptions));
                continue;
            };
            let core: Vec<Bit> = core.into_iter().map(|index| assumptions[index]).collect();
            assert!(!is_satisfiable(&core));
            for omitted in 0..core.len() {
                assert!(is_satisfiable(&[&core[..omitted], &core[omitted + 1..]].concat()));
            }
        }
    }
}
