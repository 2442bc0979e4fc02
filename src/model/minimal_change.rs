//! Finds a configuration that satisfies some assumptions and changes few values of the starting
//! configuration.

use super::Model;
use super::tristate::TristateBits;
use super::witness::ConfigFragment;
use crate::base::{IndexVec, SymbolId};
use crate::logic::{Bit, Witness};

/// The maximum number of attempts to improve on the first candidate.
const MAX_ATTEMPTS: usize = 32;

pub(crate) struct MinimalChange {
    pub(crate) fragment: ConfigFragment,
    /// The symbols that the assumptions force to be selected despite unmet dependencies.
    pub(crate) unmet: Vec<SymbolId>,
}

struct ChangeSearch<'m, 'a> {
    model: &'m mut Model<'a>,
    levels: IndexVec<SymbolId, TristateBits>,
    unmet: Vec<(SymbolId, Bit)>,
}

struct ChangeCandidate {
    witness: Witness,
    changed: Vec<SymbolId>,
    unmet: Vec<SymbolId>,
}

impl Model<'_> {
    /// Returns a small change that satisfies `assumptions`. No `select` overrides a dependency in
    /// the result, unless `assumptions` force it.
    pub(crate) fn find_minimal_change(&mut self, assumptions: &[Bit]) -> Option<MinimalChange> {
        let symbols = self.spec.symbols.indices();
        let levels = symbols.clone().map(|id| self.level(id)).collect();
        let unmet = symbols
            .map(|id| (id, self.is_unmet(id)))
            .filter(|(_, bit)| *bit != Bit::FALSE)
            .collect();
        let mut search = ChangeSearch { model: self, levels, unmet };
        let mut assumptions = assumptions.to_vec();
        let mut tried = Vec::new();
        let mut best = search.find_candidate(&assumptions)?;
        // Each attempt forbids one change, and is kept if its candidate has fewer unmet
        // dependencies or fewer changes.
        while tried.len() < MAX_ATTEMPTS
            && let Some(id) = search.find_next_change(&best, &tried)
        {
            tried.push(id);
            assumptions.push(search.is_unchanged(id));
            match search.find_candidate(&assumptions) {
                Some(other)
                    if (other.unmet.len(), other.changed.len())
                        < (best.unmet.len(), best.changed.len()) =>
                {
                    best = other
                }
                _ => {
                    assumptions.pop();
                }
            }
        }
        Some(MinimalChange { fragment: self.build_fragment(&best.witness), unmet: best.unmet })
    }
}

impl ChangeSearch<'_, '_> {
    fn is_unchanged(&mut self, id: SymbolId) -> Bit {
        let [on, yes] = [self.levels[id].on, self.levels[id].yes]
            .map(|bit| bit.negated_if(!self.model.heuristic.is_true_by_default(bit)));
        self.model.circuit.and(on, yes)
    }

    /// Returns a changed symbol that is not in `tried`. Changed answers come first, since the other
    /// changes follow from them.
    fn find_next_change(&self, best: &ChangeCandidate, tried: &[SymbolId]) -> Option<SymbolId> {
        let answered =
            best.witness.iter().filter_map(|&(input, _)| self.model.inputs[input].symbol());
        let is_new = |id: &SymbolId| !tried.contains(id) && best.changed.binary_search(id).is_ok();
        answered.chain(best.changed.iter().copied()).find(is_new)
    }

    fn find_candidate(&mut self, assumptions: &[Bit]) -> Option<ChangeCandidate> {
        let model = &mut *self.model;
        let mut assumptions = assumptions.to_vec();
        let mut forced = Vec::new();
        loop {
            let witness = model.find_witness(&assumptions)?;
            let mut inputs = model.heuristic.default_inputs().to_vec();
            for &(input, value) in &witness {
                inputs[input] = value;
            }
            let holds = model.circuit.evaluate(&|input| inputs[input]);
            let newly_unmet: Vec<_> =
                self.unmet.iter().filter(|(id, bit)| holds(*bit) && !forced.contains(id)).collect();
            if newly_unmet.is_empty() {
                let differs = |level: &TristateBits| {
                    [level.on, level.yes]
                        .iter()
                        .any(|&bit| holds(bit) != model.heuristic.is_true_by_default(bit))
                };
                let changed =
                    self.levels.indices().filter(|&id| differs(&self.levels[id])).collect();
                return Some(ChangeCandidate { witness, changed, unmet: forced });
            }
            for &(id, is_unmet) in newly_unmet {
                if !model.add_if_possible(&mut assumptions, !is_unmet) {
                    forced.push(id);
                }
            }
        }
    }
}
