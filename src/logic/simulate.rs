//! Simulates the circuit on 256 random input vectors in parallel, one in each bit (lane) of a few
//! machine words.

use super::aig::{Bit, Circuit, Gate, InputProbability};

const WORD_COUNT: usize = 4;
pub(crate) type Lanes = [u64; WORD_COUNT];

pub(crate) struct Simulation {
    values: Vec<Lanes>,
    random: fastrand::Rng,
}

impl Default for Simulation {
    fn default() -> Self {
        Simulation { values: Vec::new(), random: fastrand::Rng::with_seed(0) }
    }
}

impl Simulation {
    /// Whether some lane satisfies all `assumptions`.
    pub(crate) fn has_satisfying_lane(&mut self, circuit: &Circuit, assumptions: &[Bit]) -> bool {
        self.find_satisfying_lanes(circuit, assumptions) != [0; WORD_COUNT]
    }

    pub(crate) fn find_satisfying_lanes(
        &mut self,
        circuit: &Circuit,
        assumptions: &[Bit],
    ) -> Lanes {
        for gate in &circuit.gates()[self.values.len()..] {
            let lanes = match *gate {
                Gate::False => [0; WORD_COUNT],
                Gate::Input(_, probability) => self.generate_lanes(probability),
                Gate::And(a, b) => intersect_lanes(self.get_lanes(a), self.get_lanes(b)),
            };
            self.values.push(lanes);
        }
        assumptions.iter().fold([!0; WORD_COUNT], |lanes, &assumption| {
            intersect_lanes(lanes, self.get_lanes(assumption))
        })
    }

    fn get_lanes(&self, bit: Bit) -> Lanes {
        self.values[bit.node()].map(|word| if bit.is_negated() { !word } else { word })
    }

    /// Returns a word in which each bit is set with probability 2^-`exponent`.
    fn generate_word(&mut self, exponent: u32) -> u64 {
        (0..exponent).fold(!0, |word, _| word & self.random.u64(..))
    }

    fn generate_lanes(&mut self, probability: InputProbability) -> Lanes {
        match probability {
            // Deeply nested symbols are `y` only if nearly all inputs are true, and widely selected
            // symbols are `n` only if nearly all are false.
            InputProbability::Mixed => {
                let low_density = self.generate_word(3) & 0xffff_ffff | self.generate_word(1) << 32;
                [
                    !self.generate_word(4),
                    !self.generate_word(3),
                    !self.generate_word(2),
                    low_density,
                ]
            }
            InputProbability::OneIn(count) => {
                std::array::from_fn(|_| self.generate_word(count.max(2).ilog2()))
            }
            InputProbability::Never => [0; WORD_COUNT],
        }
    }
}

fn intersect_lanes(a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|word| a[word] & b[word])
}
