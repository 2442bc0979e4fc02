//! One architecture's Kconfig as a circuit, in which every assignment of the inputs is a valid
//! configuration. Only the symbols that a query depends on are translated.
//!
//! If the user's answers and the probes' values are given, the same definitions fold to constants,
//! so they also evaluate a configuration.

mod choice;
mod conditions;
mod configuration;
mod constraints;
mod explain;
mod generic;
mod greedy_merge;
mod implied_literals;
mod import;
mod inputs;
mod minimal_change;
mod predicates;
mod scalar;
mod scope;
mod solver_limit;
mod tristate;
mod user_config;
mod validate;
mod witness;

pub use configuration::Configuration;
pub(crate) use explain::{Explainer, Note};
pub(crate) use greedy_merge::Sample;
pub(crate) use inputs::Input;
pub use inputs::Probes;
pub use solver_limit::within_effort;
pub(crate) use solver_limit::{SolverLimitExceeded, try_solve};
pub(crate) use tristate::TristateBits;
pub(crate) use user_config::UserConfig;
pub(crate) use validate::InvalidAssignment;
pub(crate) use witness::ConfigFragment;

use crate::base::{ChoiceId, Condition, IndexVec, Map, Name, NodeId, SymbolId, index_vec};
use crate::kconfig::Spec;
use crate::kconfig::dotconfig::Answers;
use crate::logic::{Bit, Circuit, CostHeuristic, Solver, Witness};

/// The assumptions that are added to a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    /// An ordinary build. Used for witnesses.
    Ordinary,
    /// Symbols and code that are disabled deliberately or by hand may be enabled. Used for proofs.
    AllowBroken,
    /// Undefined symbols may be enabled as well, which shows whether one of them causes a conflict.
    AllowUndefined,
}

enum Slot<T> {
    Empty,
    /// The translation is in progress. Reaching this state indicates a cycle through `range` or
    /// `modules`.
    Building,
    Built(T),
}

pub struct Model<'a> {
    pub(crate) spec: &'a Spec,
    /// For a generic model, the other architectures whose configurations it allows.
    other_specs: Vec<&'a Spec>,
    pub(crate) circuit: Circuit,
    /// `None` leaves the user's answers free.
    answers: Option<&'a Answers>,
    /// `None` leaves the probes' values free.
    probes: Option<&'a Probes>,
    /// The configuration from which witnesses should differ least. `None` is `allnoconfig`.
    start: Option<&'a Answers>,
    /// Whether symbols are free inputs, independent of their definitions.
    is_detached: bool,
    /// Whether macros are inputs, and Kconfig is not consulted at all.
    ignores_kconfig: bool,
    /// The index of the current translation unit. Each unit of a query has its own
    /// [`Input::InModule`].
    unit: u32,
    inputs: Vec<Input>,
    input_bits: Map<Input, Bit>,
    levels: IndexVec<SymbolId, Slot<TristateBits>>,
    scalars: Map<SymbolId, Slot<scalar::ScalarValue>>,
    dependencies: IndexVec<NodeId, Option<TristateBits>>,
    choices: Map<ChoiceId, choice::ChoiceState>,
    comparisons: Map<scalar::FreeValue, scalar::Comparisons>,
    /// The results of exact translation, by condition identity. Each entry owns its condition, so
    /// that the identity is not reused.
    translations: Map<usize, (Condition, Bit)>,
    /// The same for `must_hold` and `may_hold`, by identity, expected value and `as_module`.
    must_translations: Map<(usize, bool, Bit), (Condition, Bit)>,
    always_on: Option<Vec<SymbolId>>,
    unmet: Map<SymbolId, Bit>,
    heuristic: CostHeuristic,
    solver: Solver,
}

impl<'a> Model<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Model {
            spec,
            other_specs: Vec::new(),
            circuit: Circuit::default(),
            answers: None,
            probes: None,
            start: None,
            is_detached: false,
            ignores_kconfig: false,
            unit: 0,
            inputs: Vec::new(),
            input_bits: Map::default(),
            levels: spec.symbols.iter().map(|_| Slot::Empty).collect(),
            scalars: Map::default(),
            dependencies: index_vec![None; spec.nodes.len()],
            choices: Map::default(),
            comparisons: Map::default(),
            translations: Map::default(),
            must_translations: Map::default(),
            always_on: None,
            unmet: Map::default(),
            heuristic: CostHeuristic::default(),
            solver: Solver::default(),
        }
    }

    /// Creates a model that ignores Kconfig, to analyze `#if` conditions in isolation.
    pub(crate) fn without_kconfig(spec: &'a Spec) -> Self {
        Model { ignores_kconfig: true, ..Model::new(spec) }
    }

    pub(crate) fn with_probes(self, probes: Option<&'a Probes>) -> Self {
        Model { probes, ..self }
    }

    pub(crate) fn with_answers(self, answers: &'a Answers) -> Self {
        Model { answers: Some(answers), ..self }
    }

    pub(crate) fn with_start(self, start: &'a Answers) -> Self {
        Model { start: Some(start), ..self }
    }

    pub(crate) fn architecture(&self) -> Name {
        self.spec.architecture.name
    }

    /// Makes the conditions that are translated from now on refer to another translation unit.
    pub(crate) fn start_next_unit(&mut self) {
        self.unit += 1;
        self.translations.clear();
    }

    /// Returns `assumptions` extended by the constraints and by the assumptions of `stance`.
    pub(crate) fn add_stance_assumptions(
        &mut self,
        assumptions: &[Bit],
        stance: Stance,
    ) -> smallvec::SmallVec<Bit, 8> {
        let mut assumptions = smallvec::SmallVec::from_iter(
            assumptions.iter().copied().chain(self.collect_model_constraints(assumptions)),
        );
        if stance != Stance::AllowUndefined {
            assumptions.push(!self.get_input(Input::AllowUndefined));
        }
        if stance == Stance::Ordinary {
            assumptions.push(!self.get_input(Input::AllowBroken));
            assumptions
                .extend(self.spec.profile.avoided.iter().map(|&name| !self.level_of(name).on));
        }
        self.update_heuristic();
        assumptions
    }

    fn update_heuristic(&mut self) {
        let mut heuristic = std::mem::take(&mut self.heuristic);
        heuristic.extend(&self.circuit, |id| self.get_input_preference(self.inputs[id]));
        self.heuristic = heuristic;
    }

    pub fn is_possible(&mut self, assumptions: &[Bit], stance: Stance) -> bool {
        if assumptions.contains(&Bit::FALSE) {
            return false;
        }
        let assumptions = self.add_stance_assumptions(assumptions, stance);
        self.solver
            .is_satisfiable(&self.circuit, &self.heuristic, &assumptions)
            .unwrap_or_else(|_| self.raise_limit_exceeded(&assumptions))
    }

    /// Appends `assumption` to `assumptions` if the result is satisfiable in an ordinary build.
    /// Returns whether it did.
    pub(crate) fn add_if_possible(&mut self, assumptions: &mut Vec<Bit>, assumption: Bit) -> bool {
        assumptions.push(assumption);
        let is_satisfiable = self.is_possible(assumptions, Stance::Ordinary);
        if !is_satisfiable {
            assumptions.pop();
        }
        is_satisfiable
    }

    /// Returns a value that is equal for bits that are equivalent in ordinary builds, and rarely
    /// for others.
    pub(crate) fn compute_fingerprint(&mut self, bit: Bit) -> impl std::hash::Hash + Eq + use<> {
        let assumptions = self.add_stance_assumptions(&[bit], Stance::Ordinary);
        self.solver.compute_fingerprint(&self.circuit, &assumptions)
    }

    /// Returns input values that satisfy `assumptions` in an ordinary build.
    pub(crate) fn find_witness(&mut self, assumptions: &[Bit]) -> Option<Witness> {
        let assumptions = self.add_stance_assumptions(assumptions, Stance::Ordinary);
        self.solve(&assumptions)
    }

    fn solve(&mut self, assumptions: &[Bit]) -> Option<Witness> {
        self.solver
            .find_witness(&self.circuit, &self.heuristic, assumptions)
            .unwrap_or_else(|_| self.raise_limit_exceeded(assumptions))
    }

    /// Returns the indices of a minimal subset of `optional` that is unsatisfiable with `fixed`.
    pub(crate) fn find_minimal_conflict(
        &mut self,
        fixed: &[Bit],
        optional: &[Bit],
        stance: Stance,
    ) -> Option<Vec<usize>> {
        let fixed = self.add_stance_assumptions(fixed, stance);
        let core = crate::logic::Cone::new(&self.circuit, &self.heuristic)
            .find_minimal_core(&fixed, optional);
        core.unwrap_or_else(|_| self.raise_limit_exceeded(&[&fixed, optional].concat()))
    }
}
