//! Decides whether a bit of the symbolic circuit can be true in the Kconfig model of some
//! architecture.

use super::circuit::{SymbolicCircuit, Variable};
use crate::base::{
    ArchitectureId, ArchitectureSet, Condition, FileId, IndexVec, Map, Name, ensure_stack,
};
use crate::logic::{Bit, Gate};
use crate::model::{Model, Stance};
use crate::project::Project;
use crate::tree::Scope;

/// A query for more architectures than this is tried on the generic model first.
const MAX_DIRECT_QUERY_COUNT: usize = 2;

/// A model, with the bits of the symbolic circuit that have been translated into it.
pub(super) struct Interpretation<'a> {
    pub(super) model: Model<'a>,
    /// `None` for the generic model.
    architecture: Option<ArchitectureId>,
    /// True where the architecture is built under a value of `ARCH` that the user selected.
    scope_bit: Bit,
    translated_nodes: Map<u32, Bit>,
    results: Map<Bit, bool>,
}

impl<'a> Interpretation<'a> {
    fn new(model: Model<'a>, architecture: Option<ArchitectureId>, scope_bit: Bit) -> Self {
        Interpretation {
            model,
            architecture,
            scope_bit,
            translated_nodes: Map::default(),
            results: Map::default(),
        }
    }

    pub(super) fn translate(&mut self, circuit: &SymbolicCircuit, bit: Bit) -> Bit {
        if let Some(architecture) = self.architecture {
            if !circuit.get_support(bit).contains(architecture) {
                return Bit::FALSE;
            }
            if !circuit.get_support(!bit).contains(architecture) {
                return Bit::TRUE;
            }
        }
        let node = bit.node() as u32;
        if let Some(translated) = self.translated_nodes.get(&node) {
            return translated.negated_if(bit.is_negated());
        }
        let translated = match circuit.get_gate(bit) {
            Gate::False => Bit::FALSE,
            Gate::Input(input, _) => self.translate_variable(circuit.get_variable(input), input),
            Gate::And(left, right) => ensure_stack(|| match self.translate(circuit, left) {
                Bit::FALSE => Bit::FALSE,
                left => {
                    let right = self.translate(circuit, right);
                    self.model.circuit.and(left, right)
                }
            }),
        };
        self.translated_nodes.insert(node, translated);
        translated.negated_if(bit.is_negated())
    }

    fn translate_variable(&mut self, variable: &Variable, input: u32) -> Bit {
        let model = &mut self.model;
        match variable {
            Variable::Atom(atom) => model.translate_atom(*atom),
            Variable::Architectures(_) => model.get_opaque_input("architectures".into(), input),
            Variable::Implied(literals) => {
                let find_literal = |&(name, is_yes): &(Name, bool)| {
                    Some((model.spec.id(name).filter(|&id| !model.holds_text(id))?, is_yes))
                };
                let literals = literals.iter().filter_map(find_literal).collect();
                model.translate_with_implied(literals)
            }
        }
    }

    fn is_possible(&mut self, circuit: &SymbolicCircuit, bit: Bit) -> bool {
        let translated = self.translate(circuit, bit);
        if let Some(&result) = self.results.get(&translated) {
            return result;
        }
        let result = self.model.is_possible(&[translated, self.scope_bit], Stance::Ordinary);
        self.results.insert(translated, result);
        result
    }
}

pub(super) struct Oracle<'a> {
    project: &'a Project,
    scope: &'a Scope,
    /// The selected architectures, by priority.
    order: Vec<ArchitectureId>,
    pub(super) selected: ArchitectureSet,
    generic: Option<Interpretation<'a>>,
    interpretations: IndexVec<ArchitectureId, Option<Interpretation<'a>>>,
    results: Map<Bit, bool>,
}

impl<'a> Oracle<'a> {
    pub(super) fn new(project: &'a Project, scope: &'a Scope) -> Oracle<'a> {
        let all = project.tree.dialect.architectures.indices();
        let selected: ArchitectureSet =
            all.clone().filter(|&id| scope.has_architecture(id)).collect();
        let mut order = Vec::from_iter(selected.iter());
        order.sort_by_key(|&id| scope.architecture_priority(&project.tree, id));
        Oracle {
            project,
            scope,
            order,
            selected,
            generic: None,
            interpretations: all.map(|_| None).collect(),
            results: Map::default(),
        }
    }

    pub(super) fn get_interpretation(
        &mut self,
        architecture: ArchitectureId,
    ) -> &mut Interpretation<'a> {
        self.interpretations[architecture].get_or_insert_with(|| {
            let mut model = Model::new(&self.project.kconfig.specs[architecture]);
            let is_selected = self.scope.translate_architectures(&mut model);
            let has_one_compiler = encode_one_compiler(&mut model);
            let scope_bit = model.circuit.and(is_selected, has_one_compiler);
            Interpretation::new(model, Some(architecture), scope_bit)
        })
    }

    fn get_generic_interpretation(&mut self) -> &mut Interpretation<'a> {
        self.generic.get_or_insert_with(|| {
            let specs = &self.project.kconfig.specs;
            let other_specs = self.order[1..].iter().map(|&id| &specs[id]).collect();
            Interpretation::new(
                Model::generalize(&specs[self.order[0]], other_specs),
                None,
                Bit::TRUE,
            )
        })
    }

    pub(super) fn is_possible(&mut self, circuit: &SymbolicCircuit, bit: Bit) -> bool {
        if let Some(&result) = self.results.get(&bit) {
            return result;
        }
        let support = circuit.get_support(bit) & self.selected;
        let may_be_possible = support.len() <= MAX_DIRECT_QUERY_COUNT
            || self.get_generic_interpretation().is_possible(circuit, bit);
        let result = may_be_possible
            && (0..self.order.len()).any(|rank| {
                let architecture = self.order[rank];
                support.contains(architecture)
                    && self.get_interpretation(architecture).is_possible(circuit, bit)
            });
        self.results.insert(bit, result);
        result
    }

    /// Returns the selected architectures on which `bit` can be true.
    pub(super) fn find_architectures(
        &mut self,
        circuit: &SymbolicCircuit,
        bit: Bit,
    ) -> ArchitectureSet {
        let support = circuit.get_support(bit) & self.selected;
        support.iter().filter(|&id| self.get_interpretation(id).is_possible(circuit, bit)).collect()
    }

    /// Returns whether `bit` can be true on more than one architecture, selected or not.
    pub(super) fn is_portable(&mut self, circuit: &SymbolicCircuit, bit: Bit) -> bool {
        let is_possible = |&id: &ArchitectureId| {
            let interpretation = self.get_interpretation(id);
            let translated = interpretation.translate(circuit, bit);
            interpretation.model.is_possible(&[translated], Stance::Ordinary)
        };
        circuit.get_support(bit).iter().filter(is_possible).nth(1).is_some()
    }

    /// Returns the selected architectures on which the error `bit` of `unit` has a witness that
    /// depends neither on unread Kconfig input nor on an unmet dependency.
    pub(super) fn find_failing_architectures(
        &mut self,
        circuit: &SymbolicCircuit,
        bit: Bit,
        unit: FileId,
    ) -> ArchitectureSet {
        let project = self.project;
        let possible = self.find_architectures(circuit, bit);
        let has_witness = |&architecture: &ArchitectureId| {
            let interpretation = self.get_interpretation(architecture);
            let fails = interpretation.translate(circuit, bit);
            let is_met = encode_met_dependencies(&mut interpretation.model, project, unit);
            interpretation.model.has_reliable_witness(&[fails, is_met, interpretation.scope_bit])
        };
        possible.iter().filter(has_witness).collect()
    }
}

/// The model has a free input for each probe, so it also allows two compilers at once, or none.
fn encode_one_compiler(model: &mut Model) -> Bit {
    let spec = model.spec;
    let mut has_none = Bit::TRUE;
    let mut has_one = Bit::FALSE;
    for id in spec.profile.compiler_symbols.iter().filter_map(|&name| spec.id(name)) {
        let is_enabled = model.level(id).on;
        has_one = model.circuit.choose(is_enabled, has_none, has_one);
        has_none = model.circuit.and(has_none, !is_enabled);
    }
    if has_none == Bit::TRUE { Bit::TRUE } else { has_one }
}

/// A build that fails only because a `select` overrides a dependency is another rule's finding.
fn encode_met_dependencies(model: &mut Model, project: &Project, unit: FileId) -> Bit {
    let mut is_met = Bit::TRUE;
    for variant in &project.kbuild.variants[unit] {
        for name in variant.presence_condition.collect_symbols() {
            if let Some(id) = model.spec.id(name) {
                let is_unmet = model.is_unmet(id);
                is_met = model.circuit.and(is_met, !is_unmet);
            }
        }
    }
    is_met
}

/// Returns a bit that is true where `unit` has the error whose condition is `condition`.
pub(crate) fn encode_error_condition(
    model: &mut Model,
    project: &Project,
    unit: FileId,
    condition: &Condition,
) -> Bit {
    let fails = model.bit(condition);
    let is_met = encode_met_dependencies(model, project, unit);
    model.circuit.and(fails, is_met)
}
