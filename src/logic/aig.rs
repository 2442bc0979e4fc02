//! A hash-consed and-inverter graph. A node's operands always precede it.

use super::Witness;
use crate::base::Map;
use xxhash_rust::xxh3::xxh3_64;

/// Inputs are numbered in creation order.
pub(crate) type InputId = usize;

/// A node or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bit(u32);

impl Bit {
    pub const FALSE: Bit = Bit(0);
    pub const TRUE: Bit = Bit(1);

    pub(crate) fn constant(value: bool) -> Bit {
        Bit(value.into())
    }

    pub(crate) fn node(self) -> usize {
        (self.0 >> 1) as usize
    }

    /// Returns an index that differs between a node's two polarities, for tables with an entry for
    /// each.
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub(crate) fn negated_if(self, negate: bool) -> Bit {
        Bit(self.0 ^ u32::from(negate))
    }
}

impl std::ops::Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        self.negated_if(true)
    }
}

/// The probability that simulation sets an input to true.
#[derive(Clone, Copy, Debug)]
pub(crate) enum InputProbability {
    /// High in some lanes and low in others.
    Mixed,
    OneIn(u16),
    Never,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Gate {
    False,
    Input(u32, InputProbability),
    And(Bit, Bit),
}

pub(crate) struct Circuit {
    gates: Vec<Gate>,
    inputs: u32,
    ands: Map<u64, Bit>,
    /// The nodes that are equivalent to one of their operands, in ascending order, with that
    /// operand.
    pub(super) restated: Vec<(usize, Bit)>,
}

impl Default for Circuit {
    fn default() -> Self {
        Circuit { gates: vec![Gate::False], inputs: 0, ands: Map::default(), restated: Vec::new() }
    }
}

impl Circuit {
    pub(crate) fn gates(&self) -> &[Gate] {
        &self.gates
    }

    pub(crate) fn gate(&self, bit: Bit) -> Gate {
        self.gates[bit.node()]
    }

    pub(crate) fn add_input(&mut self, probability: InputProbability) -> Bit {
        self.gates.push(Gate::Input(self.inputs, probability));
        self.inputs += 1;
        Bit((self.gates.len() as u32 - 1) << 1)
    }

    /// Returns the input's id if `bit` is an input or its negation.
    pub(crate) fn input_id(&self, bit: Bit) -> Option<InputId> {
        match self.gate(bit) {
            Gate::Input(id, _) => Some(id as InputId),
            _ => None,
        }
    }

    pub(crate) fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let (a, b) = (a.min(b), a.max(b));
        if a == Bit::FALSE || a == !b {
            return Bit::FALSE;
        }
        if a == Bit::TRUE || a == b {
            return b;
        }
        // Only `b`, the later node, can have `a` as an operand.
        if let Gate::And(x, y) = self.gate(b) {
            match (b.is_negated(), a == x || a == y, !a == x || !a == y) {
                (false, true, _) => return b,
                (false, _, true) => return Bit::FALSE,
                (true, _, true) => return a,
                (true, true, _) => return self.and(a, !if a == x { y } else { x }),
                _ => {}
            }
        }
        let key = u64::from(a.0) << 32 | u64::from(b.0);
        *self.ands.entry(key).or_insert_with(|| {
            self.gates.push(Gate::And(a, b));
            Bit((self.gates.len() as u32 - 1) << 1)
        })
    }

    /// Returns a bit equivalent to `bit` from which `implied` follows by unit propagation. `bit`
    /// must imply `implied`.
    pub(crate) fn restate_with_implied(&mut self, bit: Bit, implied: Bit) -> Bit {
        let next_node = self.gates.len();
        let conjunction = self.and(bit, implied);
        if conjunction.index() == 2 * next_node {
            self.restated.push((next_node, bit));
        }
        conjunction
    }

    pub(crate) fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub(crate) fn implies(&mut self, a: Bit, b: Bit) -> Bit {
        self.or(!a, b)
    }

    /// Returns `then` if `condition` is true, and `otherwise` if it is false.
    pub(crate) fn choose(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        if then == otherwise {
            return then;
        }
        let then = self.and(condition, then);
        let otherwise = self.and(!condition, otherwise);
        self.or(then, otherwise)
    }

    pub(crate) fn iff(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a, b, !b)
    }

    pub(crate) fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        bits.into_iter().fold(Bit::TRUE, |all, bit| self.and(all, bit))
    }

    pub(crate) fn any(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        !self.all(bits.into_iter().map(|bit| !bit))
    }

    /// Evaluates the whole circuit, and returns a function that gives the value of any existing
    /// bit.
    pub(crate) fn evaluate(&self, input: &dyn Fn(InputId) -> bool) -> impl Fn(Bit) -> bool + use<> {
        let read = |values: &[bool], bit: Bit| values[bit.node()] != bit.is_negated();
        let mut values = Vec::with_capacity(self.gates.len());
        for gate in &self.gates {
            values.push(match *gate {
                Gate::False => false,
                Gate::Input(id, _) => input(id as InputId),
                Gate::And(a, b) => read(&values, a) && read(&values, b),
            });
        }
        move |bit| read(&values, bit)
    }

    /// Returns a function that gives the structural digest of any existing bit. `input` gives the
    /// digests of the inputs.
    pub(crate) fn compute_digests(
        &self,
        input: &dyn Fn(InputId) -> u64,
    ) -> impl Fn(Bit) -> u64 + use<> {
        let read = |digests: &[u64], bit: Bit| digests[bit.node()] ^ u64::from(bit.is_negated());
        let mut digests = Vec::with_capacity(self.gates.len());
        for gate in &self.gates {
            digests.push(match *gate {
                Gate::False => 0,
                Gate::Input(id, _) => input(id as InputId),
                Gate::And(a, b) => {
                    let a = read(&digests, a);
                    let b = read(&digests, b);
                    xxh3_64([a.min(b), a.max(b)].map(u64::to_le_bytes).as_flattened())
                }
            });
        }
        move |bit| read(&digests, bit)
    }

    /// Returns the inputs in the cone of `bits`.
    pub(crate) fn collect_inputs(&self, bits: impl Iterator<Item = Bit>) -> Vec<InputId> {
        let mut pending = Vec::from_iter(bits);
        let mut seen = crate::base::Set::default();
        let mut inputs = Vec::new();
        while let Some(bit) = pending.pop() {
            if !seen.insert(bit.node()) {
                continue;
            }
            match self.gate(bit) {
                Gate::Input(id, _) => inputs.push(id as InputId),
                Gate::And(a, b) => pending.extend([a, b]),
                Gate::False => {}
            }
        }
        inputs
    }

    /// Whether `witness` makes all `assumptions` true regardless of the other inputs.
    pub(crate) fn accepts(&self, witness: &Witness, assumptions: &[Bit]) -> bool {
        let inputs: Map<InputId, bool> = witness.iter().copied().collect();
        let mut memo = Map::default();
        assumptions.iter().all(|&assumption| {
            self.evaluate_partially(assumption, &inputs, &mut memo) == Some(true)
        })
    }

    fn evaluate_partially(
        &self,
        bit: Bit,
        inputs: &Map<InputId, bool>,
        memo: &mut Map<usize, Option<bool>>,
    ) -> Option<bool> {
        let value = match (memo.get(&bit.node()), self.gate(bit)) {
            (Some(&value), _) => value,
            (None, Gate::False) => Some(false),
            (None, Gate::Input(id, _)) => inputs.get(&(id as InputId)).copied(),
            (None, Gate::And(a, b)) => match self.evaluate_partially(b, inputs, memo) {
                Some(false) => Some(false),
                b => self
                    .evaluate_partially(a, inputs, memo)
                    .and_then(|a| if a { b } else { Some(false) }),
            },
        };
        memo.insert(bit.node(), value);
        value.map(|value| value != bit.is_negated())
    }
}
