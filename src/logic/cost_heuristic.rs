//! Estimates the cost of making each bit true, so that searches change few inputs from their
//! defaults.

use super::aig::{Bit, Circuit, Gate, InputId};

/// An input's default value, and the cost of changing it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputPreference {
    pub(crate) default_value: bool,
    pub(crate) flip_cost: u32,
}

#[derive(Default)]
pub(crate) struct CostHeuristic {
    /// Indexed by [`Bit::index`]. Zero exactly for the bits that are true under the default inputs.
    costs: Vec<u32>,
    default_inputs: Vec<bool>,
}

impl CostHeuristic {
    /// Computes the costs of the nodes that were added to `circuit` since the last call.
    pub(crate) fn extend(
        &mut self,
        circuit: &Circuit,
        mut get_preference: impl FnMut(InputId) -> InputPreference,
    ) {
        let first_node = self.costs.len() / 2;
        let processed_count = circuit.restated.partition_point(|(node, _)| *node < first_node);
        let mut restated = circuit.restated[processed_count..].iter().peekable();
        for (gate, node) in circuit.gates()[first_node..].iter().zip(first_node..) {
            let equivalent = restated.next_if(|(next, _)| *next == node);
            let (true_cost, false_cost) = match *gate {
                _ if let Some(&(_, bit)) = equivalent => (self.cost(bit), self.cost(!bit)),
                Gate::False => (u32::MAX, 0),
                Gate::Input(id, _) => {
                    let InputPreference { default_value, flip_cost } =
                        get_preference(id as InputId);
                    if default_value { (0, flip_cost) } else { (flip_cost, 0) }
                }
                Gate::And(a, b) => {
                    (self.cost(a).saturating_add(self.cost(b)), self.cost(!a).min(self.cost(!b)))
                }
            };
            self.costs.extend([true_cost, false_cost]);
            if matches!(gate, Gate::Input(..)) {
                self.default_inputs.push(true_cost == 0);
            }
        }
    }

    /// Returns the default value of each input, indexed by [`InputId`].
    pub(crate) fn default_inputs(&self) -> &[bool] {
        &self.default_inputs
    }

    pub(crate) fn cost(&self, bit: Bit) -> u32 {
        self.costs[bit.index()]
    }

    pub(crate) fn is_true_by_default(&self, bit: Bit) -> bool {
        self.cost(bit) == 0
    }

    /// Returns `a` and `b` with the cheaper first. On a tie an input comes first, since it needs no
    /// further justification.
    pub(crate) fn rank_alternatives(&self, circuit: &Circuit, a: Bit, b: Bit) -> [Bit; 2] {
        let rank = |bit| (self.cost(bit), circuit.input_id(bit).is_none());
        if rank(b) < rank(a) { [b, a] } else { [a, b] }
    }
}
