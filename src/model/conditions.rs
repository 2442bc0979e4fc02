//! Translates presence conditions into the circuit.

use super::Model;
use super::inputs::Input;
use super::scalar::{FreeValue, Value, parse_number};
use super::tristate::TristateBits;
use crate::base::{
    Atom, Condition, ConditionNode, Name, Relation, SymbolId, ValueInC, strip_module_suffix,
};
use crate::kconfig::ast::{Term, Tristate, Type};
use crate::logic::Bit;
use smallvec::SmallVec;
use std::ops::ControlFlow;

/// How a translation treats the atoms that no configuration decides.
#[derive(Clone, Copy)]
enum Mode {
    /// Each is an input of the circuit.
    Exact,
    /// The result must hold for all of their values.
    Must { as_module: Bit },
}

/// A conjunction or an annotated condition whose operands are being translated.
struct Frame<'c> {
    condition: &'c Condition,
    /// The value that the condition's node, without its negation, is tested for.
    expected: bool,
    /// The operand that remains to be translated.
    right: Option<&'c Condition>,
    left_result: Option<Bit>,
}

impl Model<'_> {
    pub fn bit(&mut self, condition: &Condition) -> Bit {
        self.translate(condition, true, Mode::Exact)
    }

    /// Returns a bit that is true if `condition` holds in a C file for all values of its free
    /// variables.
    pub fn must_hold(&mut self, condition: &Condition, as_module: Bit) -> Bit {
        self.translate(condition, true, Mode::Must { as_module })
    }

    /// Returns a bit that is true if `condition` holds in a C file for some values of its free
    /// variables.
    pub fn may_hold(&mut self, condition: &Condition, as_module: Bit) -> Bit {
        !self.translate(condition, false, Mode::Must { as_module })
    }

    /// Returns a bit that is true if `condition` has the value `expected`.
    #[inline(always)]
    fn translate(&mut self, mut condition: &Condition, mut expected: bool, mode: Mode) -> Bit {
        let mut frames: SmallVec<Frame, 16> = SmallVec::new();
        loop {
            expected ^= condition.is_negated();
            let result = match (self.get_translation(condition, expected, mode), condition.node()) {
                (Some(result), _) => result,
                (None, None) => Bit::constant(expected),
                (None, Some(ConditionNode::Atom(atom))) => {
                    let result = match mode {
                        Mode::Exact => self.translate_atom(*atom).negated_if(!expected),
                        Mode::Must { as_module } => {
                            self.translate_must_atom(*atom, expected, as_module)
                        }
                    };
                    self.store_translation(condition, expected, mode, result);
                    result
                }
                (None, Some(ConditionNode::At(_, inner))) => {
                    frames.push(Frame { condition, expected, right: None, left_result: None });
                    condition = inner;
                    continue;
                }
                (None, Some(ConditionNode::And(left, right))) => {
                    frames.push(Frame {
                        condition,
                        expected,
                        right: Some(right),
                        left_result: None,
                    });
                    condition = left;
                    continue;
                }
            };
            match self.complete_frames(&mut frames, result, mode) {
                ControlFlow::Break(result) => return result,
                ControlFlow::Continue(next) => (condition, expected) = next,
            }
        }
    }

    /// Passes an operand's `result` up through `frames`. Breaks with the result of the whole condition, or
    /// continues with the next operand and its expected value.
    #[inline(always)]
    fn complete_frames<'c>(
        &mut self,
        frames: &mut SmallVec<Frame<'c>, 16>,
        mut result: Bit,
        mode: Mode,
    ) -> ControlFlow<Bit, (&'c Condition, bool)> {
        while let Some(frame) = frames.last_mut() {
            if let Some(right) = frame.right.take()
                && result != Bit::constant(!frame.expected)
            {
                frame.left_result = Some(result);
                return ControlFlow::Continue((right, frame.expected));
            }
            result = match frame.left_result {
                Some(left) if frame.expected => self.circuit.and(left, result),
                Some(left) => self.circuit.or(left, result),
                None => result,
            };
            self.store_translation(frame.condition, frame.expected, mode, result);
            frames.pop();
        }
        ControlFlow::Break(result)
    }

    #[inline(always)]
    fn get_translation(&self, condition: &Condition, expected: bool, mode: Mode) -> Option<Bit> {
        let identity = condition.shared_identity()?;
        Some(match mode {
            Mode::Exact => self.translations.get(&identity)?.1.negated_if(!expected),
            Mode::Must { as_module } => {
                self.must_translations.get(&(identity, expected, as_module))?.1
            }
        })
    }

    #[inline(always)]
    fn store_translation(
        &mut self,
        condition: &Condition,
        expected: bool,
        mode: Mode,
        result: Bit,
    ) {
        let Some(identity) = condition.shared_identity() else { return };
        match mode {
            Mode::Exact => self
                .translations
                .insert(identity, (condition.clone(), result.negated_if(!expected))),
            Mode::Must { as_module } => self
                .must_translations
                .insert((identity, expected, as_module), (condition.clone(), result)),
        };
    }

    fn translate_must_atom(&mut self, atom: Atom, expected: bool, as_module: Bit) -> Bit {
        match atom.classify_in_c() {
            ValueInC::Known(value) => Bit::constant(value == expected),
            ValueInC::Unknown => Bit::FALSE,
            ValueInC::Configured if atom == Atom::AsModule => as_module.negated_if(!expected),
            ValueInC::Configured => self.translate_atom(atom).negated_if(!expected),
        }
    }

    /// Returns the value of the symbol `name` as C and make see it.
    fn get_written_level(&mut self, name: Name) -> TristateBits {
        let mut level = match self.spec.id(name) {
            Some(id) => {
                let level = self.level(id);
                self.hide_if_transitional(id, level)
            }
            None => self.level_of(name),
        };
        level.on =
            self.weaken_if_incomplete(name, level.on, |model| model.create_unread_level(name).on);
        level.yes =
            self.weaken_if_incomplete(name, level.yes, |model| model.create_unread_level(name).yes);
        level
    }

    fn hide_if_transitional(&mut self, id: SymbolId, level: TristateBits) -> TristateBits {
        let symbol = &self.spec.symbols[id];
        if !symbol.is_transitional || symbol.is_unknown {
            return level;
        }
        let is_written = self.is_transitional_written(id);
        self.compute_min(level, TristateBits::boolean(is_written))
    }

    /// Returns `Bit::FALSE`, or in a detached model an input, so that the `transitional` line can
    /// appear in an explanation.
    pub(super) fn is_transitional_written(&mut self, id: SymbolId) -> Bit {
        if self.is_detached {
            self.get_opaque_input(self.spec.symbols[id].name, 2)
        } else {
            Bit::FALSE
        }
    }

    pub(crate) fn translate_atom(&mut self, atom: Atom) -> Bit {
        match atom {
            Atom::Yes(name) => self.get_written_level(name).yes,
            Atom::Mod(name) if self.spec.undertaker_model.is_some() => self
                .spec
                .id(format!("{name}_MODULE").into())
                .map_or(Bit::FALSE, |id| self.level(id).on),
            Atom::Mod(name) => {
                let value = self.get_written_level(name);
                self.is_level(value, Tristate::Mod)
            }
            Atom::Defined(name) => self.is_defined(name),
            Atom::Compare(name, relation, bound) => self.compare_macro(name, relation, bound),
            Atom::Macro(variable) => self.get_input(Input::Macro(variable)),
            Atom::MacroCompare(variable, relation, bound) => {
                self.compare_free_value(FreeValue::Macro(variable), relation, bound.into())
            }
            Atom::Opaque(variable) => self.get_input(Input::Opaque(variable)),
            Atom::AssumedFalse(variable) => {
                let gate = self.get_input(Input::AllowBroken);
                let free = self.get_input(Input::Opaque(variable));
                self.circuit.and(gate, free)
            }
            Atom::AsModule => self.get_input(Input::InModule(self.unit)),
            Atom::Arch(name) => Bit::constant(name == self.architecture()),
        }
    }

    /// Returns a bit that is true if `ARCH` equals `alias`.
    pub(crate) fn is_alias(&mut self, alias: Name) -> Bit {
        self.compare_terms(Term::Environment("ARCH".into()), Relation::Equal, Term::Quoted(alias))
    }

    /// Translates `defined(name)`. `X` is defined for `y` and for any scalar value. `X_MODULE` is
    /// defined for `X=m`, and may also be a symbol itself.
    fn is_defined(&mut self, name: Name) -> Bit {
        if self.ignores_kconfig {
            return self.get_opaque_input(name, 0);
        }
        let as_module = match strip_module_suffix(&name) {
            Some(base_name) if self.spec.is_undefined(name) => {
                return self.translate_atom(Atom::Mod(base_name));
            }
            Some(base_name) if !self.spec.is_undefined(base_name) => {
                self.translate_atom(Atom::Mod(base_name))
            }
            _ => Bit::FALSE,
        };
        let is_symbol_defined = match self.spec.id(name) {
            Some(id) if self.holds_text(id) => {
                let is_written = TristateBits::boolean(self.translate_scalar(id).is_written);
                let is_written = self.hide_if_transitional(id, is_written).on;
                self.weaken_if_incomplete(name, is_written, |model| {
                    model.create_unread_level(name).yes
                })
            }
            _ => self.get_written_level(name).yes,
        };
        self.circuit.or(is_symbol_defined, as_module)
    }

    fn compare_macro(&mut self, name: Name, relation: Relation, bound: i128) -> Bit {
        let constant = |value: i128| Bit::constant(relation.is_satisfied_by(value.cmp(&bound)));
        let is_defined = self.is_defined(name);
        let id = if self.ignores_kconfig { None } else { self.spec.id(name) };
        let result_if_defined = match id.map(|id| (id, self.spec.symbols[id].kind)) {
            Some((id, kind)) if self.holds_text(id) => {
                let mut holds = Bit::FALSE;
                for (condition, value) in self.translate_scalar(id).cases {
                    // The header prefixes a hex value with "0x". Other values follow C's rules for
                    // literals.
                    let case_holds = match value {
                        Value::Free(free_value) => {
                            self.compare_free_value(free_value, relation, bound)
                        }
                        Value::Known(text) => {
                            match parse_number(&text, kind.filter(|&kind| kind == Type::Hex)) {
                                Some(value) if kind != Some(Type::String) => constant(value),
                                _ => self.compare_free_value(
                                    FreeValue::Unread(name),
                                    relation,
                                    bound,
                                ),
                            }
                        }
                    };
                    let case_holds = self.circuit.and(condition, case_holds);
                    holds = self.circuit.or(holds, case_holds);
                }
                self.weaken_if_incomplete(name, holds, |model| {
                    model.compare_free_value(FreeValue::Unread(name), relation, bound)
                })
            }
            Some((id, None)) if self.spec.symbols[id].is_unknown => {
                self.compare_free_value(FreeValue::Unread(name), relation, bound)
            }
            None if self.spec.may_be_scalar(name) => {
                self.compare_free_value(FreeValue::Unread(name), relation, bound)
            }
            _ => constant(1),
        };
        self.circuit.choose(is_defined, result_if_defined, constant(0))
    }
}
