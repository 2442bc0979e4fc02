//! The meaning of the circuit's inputs.

use super::Model;
use super::scalar::{FreeValue, parse_number};
use super::tristate::TristateBits;
use crate::base::{FreeVariable, Location, Map, Name, SymbolId};
use crate::kconfig::ast::{Tristate, Type};
use crate::logic::{Bit, InputId, InputPreference, InputProbability};

/// The result of each probe with the current toolchain, and the values of `ARCH` and `SUBARCH`.
pub type Probes = Map<Name, Name>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// The user answers `y` or `m`, or enters a scalar value.
    Answer(SymbolId),
    /// The user's answer is `m`.
    AsModule(SymbolId),
    AtLeast(FreeValue, i128),
    StringEquals(FreeValue, Name),
    /// A macro that is not a Kconfig symbol is defined.
    Macro(FreeVariable),
    Opaque(FreeVariable),
    /// The translation unit with this index is compiled into a module.
    InModule(u32),
    AllowBroken,
    AllowUndefined,
}

impl Input {
    /// Returns the symbol to whose answer this input belongs.
    pub(crate) fn symbol(self) -> Option<SymbolId> {
        match self {
            Input::Answer(id) | Input::AsModule(id) => Some(id),
            Input::AtLeast(FreeValue::User(id), _)
            | Input::StringEquals(FreeValue::User(id), _) => Some(id),
            _ => None,
        }
    }
}

/// The flip cost of an input that no configuration controls.
const UNCONTROLLABLE_COST: u32 = 1000;

impl Model<'_> {
    pub(super) fn get_input(&mut self, input: Input) -> Bit {
        if let Some(&bit) = self.input_bits.get(&input) {
            return bit;
        }
        let bit = self.circuit.add_input(self.get_input_probability(input));
        self.inputs.push(input);
        self.input_bits.insert(input, bit);
        bit
    }

    pub(crate) fn get_input_id(&mut self, input: Input) -> InputId {
        let bit = self.get_input(input);
        self.circuit.input_id(bit).unwrap_or_default()
    }

    /// Returns a function that gives equal digests to bits with the same structure over the same
    /// answers, even in different models.
    pub(crate) fn compute_digests(&self) -> impl Fn(Bit) -> u64 + use<> {
        self.circuit.compute_digests(&|id| {
            let symbol = self.inputs[id].symbol().map(|id| self.spec.symbols[id].name);
            let input_without_id = match self.inputs[id] {
                Input::Answer(_) => Input::Answer(SymbolId::new(0)),
                Input::AsModule(_) => Input::AsModule(SymbolId::new(0)),
                Input::AtLeast(FreeValue::User(_), bound) => {
                    Input::AtLeast(FreeValue::User(SymbolId::new(0)), bound)
                }
                Input::StringEquals(FreeValue::User(_), text) => {
                    Input::StringEquals(FreeValue::User(SymbolId::new(0)), text)
                }
                other => other,
            };
            crate::cache::compute_digest(&(symbol, input_without_id)) as u64
        })
    }

    /// Whether a configuration controls the input `id`.
    pub(crate) fn is_setting(&self, id: InputId) -> bool {
        self.inputs[id].symbol().is_some()
    }

    pub(crate) fn get_opaque_input(&mut self, name: Name, line: u32) -> Bit {
        let since = Location { path: Name::default(), line };
        self.get_input(Input::Opaque(FreeVariable { valid_from: since, name }))
    }

    /// Returns a free tristate value, which can be `m` only if `may_be_module`.
    pub(super) fn create_opaque_level(&mut self, name: Name, may_be_module: bool) -> TristateBits {
        let on = self.get_opaque_input(name, 0);
        let as_module = if may_be_module { self.get_opaque_input(name, 1) } else { Bit::FALSE };
        TristateBits { on, yes: self.circuit.and(on, !as_module) }
    }

    /// Returns a value that is free if the input `gate` is true, and `n` otherwise.
    pub(super) fn create_gated_level(&mut self, gate: Input, name: Name) -> TristateBits {
        if self.answers.is_some() {
            return TristateBits::NO;
        }
        let gate = self.get_input(gate);
        let free = self.create_opaque_level(name, true);
        self.compute_min(TristateBits::boolean(gate), free)
    }

    /// Returns whether the user answers the bool or tristate symbol `id`, and the answer.
    pub(super) fn translate_answer(&mut self, id: SymbolId) -> (Bit, TristateBits) {
        let symbol = &self.spec.symbols[id];
        let kind = symbol.kind.unwrap_or(Type::Bool);
        if let Some(answers) = self.answers {
            let level = answers
                .get_typed_value(symbol.name, kind)
                .and_then(|value| Tristate::from_letter(&value));
            return (
                Bit::constant(level.is_some()),
                level.map_or(TristateBits::NO, TristateBits::constant),
            );
        }
        let on = self.get_input(Input::Answer(id));
        let as_module = match kind {
            Type::Tristate => self.get_input(Input::AsModule(id)),
            _ => Bit::FALSE,
        };
        // A member that the user does not enable has no answer, so the choice's default applies.
        let is_given = if symbol.choice.is_some() { on } else { Bit::TRUE };
        (is_given, TristateBits { on, yes: self.circuit.and(on, !as_module) })
    }

    fn get_input_probability(&self, input: Input) -> InputProbability {
        match input {
            Input::Answer(id) => match self.spec.symbols[id].choice {
                Some(choice) => {
                    let mut members = self.spec.choices[choice].members.iter();
                    let remaining_count = members.clone().count()
                        - members.position(|&member| member == id).unwrap_or(0);
                    InputProbability::OneIn(remaining_count as u16 + 1)
                }
                None => InputProbability::Mixed,
            },
            Input::AsModule(_) => InputProbability::OneIn(8),
            Input::StringEquals(FreeValue::Environment(_), _) => InputProbability::OneIn(8),
            Input::StringEquals(FreeValue::Probe(_), _)
            | Input::AtLeast(FreeValue::Probe(_), _) => InputProbability::Mixed,
            Input::AllowUndefined => InputProbability::Never,
            _ => InputProbability::OneIn(2),
        }
    }

    /// Returns the value of the symbol `id` in the starting configuration.
    pub(super) fn get_starting_value(&self, id: SymbolId) -> Option<Name> {
        let symbol = &self.spec.symbols[id];
        self.start?.get_typed_value(symbol.name, symbol.kind?)
    }

    pub(super) fn get_input_preference(&self, input: Input) -> InputPreference {
        let start = |id| self.get_starting_value(id);
        let (default_value, flip_cost) = match input {
            Input::Answer(id) if self.holds_text(id) => (start(id).is_some(), 10),
            Input::Answer(id) => (start(id).is_some_and(|value| value != "n"), 10),
            Input::AsModule(id) => (start(id).is_some_and(|value| value == "m"), 10),
            Input::AtLeast(FreeValue::User(id), bound) => {
                let value =
                    start(id).and_then(|text| parse_number(&text, self.spec.symbols[id].kind));
                (value.is_some_and(|value| value >= bound), 5)
            }
            Input::StringEquals(FreeValue::User(id), text) => (start(id) == Some(text), 5),
            // Most probes test for a feature that a recent toolchain has.
            Input::AtLeast(FreeValue::Probe(_), _) => (true, UNCONTROLLABLE_COST),
            Input::StringEquals(FreeValue::Probe(probe), text) => {
                (text == "y" && !is_probe_for_optional_tool(probe), UNCONTROLLABLE_COST)
            }
            Input::InModule(_) => (false, 1),
            _ => (false, UNCONTROLLABLE_COST),
        };
        InputPreference { default_value, flip_cost }
    }
}

/// Whether `probe` tests for LLVM or Rust. A plain `make` uses the GNU tools, so a witness avoids
/// relying on these where it can.
fn is_probe_for_optional_tool(probe: Name) -> bool {
    let probe = probe.to_ascii_lowercase();
    let mut words = probe.split(|character: char| !character.is_ascii_alphabetic());
    words.any(|word| ["clang", "llvm", "lld", "rust", "rustc"].contains(&word))
}
