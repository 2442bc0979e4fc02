//! A circuit whose inputs are the atoms of presence conditions, independent of any Kconfig model.

use crate::base::{
    ArchitectureId, ArchitectureSet, Atom, Condition, FoldedNode, IndexVec, Map, Name, ValueInC,
    ensure_stack,
};
use crate::logic::{Bit, Circuit, Gate, InputProbability};
use crate::tree::Dialect;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    Atom(Atom),
    /// The architecture is one of these.
    Architectures(ArchitectureSet),
    /// Each symbol is enabled, or `y` if its flag is set, with all that it depends on and selects.
    Implied(Vec<(Name, bool)>),
}

/// A condition with free variables, as two bits that hold for all values of those.
#[derive(Clone, Copy)]
pub(super) struct Truth {
    pub(super) is_true: Bit,
    pub(super) is_false: Bit,
}

impl Truth {
    pub(super) const UNKNOWN: Truth = Truth { is_true: Bit::FALSE, is_false: Bit::FALSE };

    pub(super) fn exact(bit: Bit) -> Truth {
        Truth { is_true: bit, is_false: !bit }
    }

    pub(super) fn negate(self) -> Truth {
        Truth { is_true: self.is_false, is_false: self.is_true }
    }
}

pub(super) struct SymbolicCircuit {
    gates: Circuit,
    variables: Vec<Variable>,
    variable_bits: Map<Variable, Bit>,
    /// For each [`Bit::index`], the architectures outside which the bit is evidently false.
    supports: Vec<ArchitectureSet>,
    all_architectures: ArchitectureSet,
    architecture_names: IndexVec<ArchitectureId, Name>,
    /// The results of [`Condition::fold`], for each value of `as_module`.
    translations: Map<Bit, Map<usize, Truth>>,
    /// Keeps the addresses in `translations` from being reused.
    translated_conditions: Vec<Condition>,
    exported_nodes: Map<usize, Condition>,
}

impl SymbolicCircuit {
    pub(super) fn new(dialect: &Dialect) -> SymbolicCircuit {
        let all_architectures = dialect.architectures.indices().collect();
        SymbolicCircuit {
            gates: Circuit::default(),
            variables: Vec::new(),
            variable_bits: Map::default(),
            supports: vec![ArchitectureSet::EMPTY, all_architectures],
            all_architectures,
            architecture_names: dialect
                .architectures
                .iter()
                .map(|architecture| architecture.name)
                .collect(),
            translations: Map::default(),
            translated_conditions: Vec::new(),
            exported_nodes: Map::default(),
        }
    }

    pub(super) fn get_gate(&self, bit: Bit) -> Gate {
        self.gates.gate(bit)
    }

    pub(super) fn get_variable(&self, input: u32) -> &Variable {
        &self.variables[input as usize]
    }

    /// Returns the architectures outside which `bit` is evidently false.
    pub(super) fn get_support(&self, bit: Bit) -> ArchitectureSet {
        self.supports[bit.index()]
    }

    pub(super) fn add_variable(&mut self, variable: Variable) -> Bit {
        let all = self.all_architectures;
        let supports = match variable {
            Variable::Architectures(set) if set.is_empty() => return Bit::FALSE,
            Variable::Architectures(set) if set == all => return Bit::TRUE,
            Variable::Architectures(set) => [set, all - set],
            _ => [all, all],
        };
        *self.variable_bits.entry(variable).or_insert_with_key(|variable| {
            self.variables.push(variable.clone());
            self.supports.extend(supports);
            self.gates.add_input(InputProbability::Mixed)
        })
    }

    pub(super) fn is_one_of(&mut self, architectures: ArchitectureSet) -> Bit {
        self.add_variable(Variable::Architectures(architectures))
    }

    pub(super) fn and(&mut self, left: Bit, right: Bit) -> Bit {
        let support = self.get_support(left) & self.get_support(right);
        if support.is_empty() {
            return Bit::FALSE;
        }
        // An operand that is true on all architectures of the other adds nothing.
        if (self.get_support(left) & self.get_support(!right)).is_empty() {
            return left;
        }
        if (self.get_support(right) & self.get_support(!left)).is_empty() {
            return right;
        }
        let conjunction = self.gates.and(left, right);
        for &gate in &self.gates.gates()[self.supports.len() / 2..] {
            let Gate::And(left, right) = gate else { continue };
            let if_true = self.get_support(left) & self.get_support(right);
            let if_false = self.get_support(!left) | self.get_support(!right);
            self.supports.extend([if_true, if_false]);
        }
        conjunction
    }

    pub(super) fn or(&mut self, left: Bit, right: Bit) -> Bit {
        !self.and(!left, !right)
    }

    pub(super) fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        bits.into_iter().fold(Bit::TRUE, |all, bit| self.and(all, bit))
    }

    pub(super) fn any(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        !self.all(bits.into_iter().map(|bit| !bit))
    }

    pub(super) fn translate_atom(&mut self, atom: Atom) -> Bit {
        match atom {
            Atom::Arch(name) => {
                let id = self.architecture_names.position(|other| *other == name);
                self.is_one_of(id.into_iter().collect())
            }
            _ => self.add_variable(Variable::Atom(atom)),
        }
    }

    /// Returns the value of `condition` in a C file, which is in a module if `as_module` is true.
    pub(super) fn translate(&mut self, condition: &Condition, as_module: Bit) -> Truth {
        if condition.node().is_none() {
            return Truth::exact(Bit::constant(condition.is_true()));
        }
        let mut cache = std::mem::take(self.translations.entry(as_module).or_default());
        let cached_count = cache.len();
        let truth = condition.fold(&mut cache, |node| match node {
            FoldedNode::True => Truth::exact(Bit::TRUE),
            FoldedNode::Atom(Atom::AsModule) => Truth::exact(as_module),
            FoldedNode::Atom(atom) => match atom.classify_in_c() {
                ValueInC::Known(value) => Truth::exact(Bit::constant(value)),
                ValueInC::Unknown => Truth::UNKNOWN,
                ValueInC::Configured => Truth::exact(self.translate_atom(*atom)),
            },
            FoldedNode::Not(operand) => Truth::negate(operand),
            FoldedNode::At(operand) => operand,
            FoldedNode::And(left, right) => Truth {
                is_true: self.and(left.is_true, right.is_true),
                is_false: self.or(left.is_false, right.is_false),
            },
        });
        if cache.len() > cached_count {
            self.translated_conditions.push(condition.clone());
        }
        self.translations.insert(as_module, cache);
        truth
    }

    /// Returns `bit` as a condition that any model can translate.
    pub(super) fn export(&mut self, bit: Bit) -> Condition {
        let condition = match self.exported_nodes.get(&bit.node()) {
            Some(condition) => condition.clone(),
            None => {
                let condition = ensure_stack(|| self.export_gate(self.get_gate(bit)));
                self.exported_nodes.insert(bit.node(), condition.clone());
                condition
            }
        };
        if bit.is_negated() { condition.not() } else { condition }
    }

    fn export_gate(&mut self, gate: Gate) -> Condition {
        match gate {
            Gate::False => Condition::FALSE,
            Gate::And(left, right) => self.export(left).and(&self.export(right)),
            Gate::Input(input, _) => match self.get_variable(input) {
                Variable::Atom(atom) => (*atom).into(),
                Variable::Architectures(set) => set.iter().fold(Condition::FALSE, |any, id| {
                    any.or(&Atom::Arch(self.architecture_names[id]).into())
                }),
                Variable::Implied(_) => Condition::TRUE,
            },
        }
    }
}
