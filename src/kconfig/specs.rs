//! The [`Spec`] of each architecture, elaborated on first access. Most queries about a patch need
//! only one architecture.

use super::ast::KconfigFile;
use super::conf_behavior::ConfBehavior;
use super::constraints::UserConstraints;
use super::definition::SymbolDefinition;
use super::grammar::Grammar;
use super::spec::Spec;
use super::{cycles, elaborate};
use crate::base::{ArchitectureId, IndexVec, InputDiagnostic, Map, Name, ParallelIndices};
use crate::tree::Tree;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

pub struct Specs {
    tree: Tree,
    pub(super) parsed: Map<Name, Arc<KconfigFile>>,
    pub(super) grammar: Grammar,
    behavior: ConfBehavior,
    pub(super) constraints: UserConstraints,
    pub(super) defined: Arc<Map<Name, SymbolDefinition>>,
    elaborated: IndexVec<ArchitectureId, OnceLock<Spec>>,
}

impl Specs {
    pub(super) fn new(
        tree: &Tree,
        parsed: Map<Name, Arc<KconfigFile>>,
        grammar: Grammar,
        constraints: UserConstraints,
    ) -> Specs {
        let elaborated = tree.dialect.architectures.iter().map(|_| OnceLock::new()).collect();
        Specs {
            tree: tree.clone(),
            parsed,
            grammar,
            behavior: ConfBehavior::detect(tree),
            constraints,
            defined: Arc::default(),
            elaborated,
        }
    }

    fn elaborate_architecture(&self, id: ArchitectureId) -> (Spec, Vec<InputDiagnostic>) {
        let architecture = &self.tree.dialect.architectures[id];
        elaborate::build_spec(
            &self.tree,
            &self.parsed,
            &self.grammar,
            self.behavior,
            architecture,
            &self.constraints,
        )
    }

    /// Elaborates all architectures, cuts their loops, and returns their sorted diagnostics. It must
    /// precede any access to a spec, unless the tree is known to have no diagnostic and no loop.
    #[tracing::instrument(skip_all)]
    pub(super) fn elaborate_all(&mut self) -> Vec<InputDiagnostic> {
        let elaborate_and_check = |id| {
            let (mut spec, mut diagnostics) = self.elaborate_architecture(id);
            if spec.undertaker_model.is_none() {
                diagnostics.extend(cycles::cut_loops_and_chains(&self.tree, &mut spec));
            }
            diagnostics.sort();
            spec.diagnostics = diagnostics.clone();
            (OnceLock::from(spec), diagnostics)
        };
        let (elaborated, diagnostics): (_, Vec<_>) =
            self.par_indices().map(elaborate_and_check).unzip();
        self.elaborated = IndexVec::from_vec(elaborated);
        Vec::from_iter(BTreeSet::from_iter(diagnostics.into_iter().flatten()))
    }

    pub(super) fn set_definitions(&mut self, defined: Arc<Map<Name, SymbolDefinition>>) {
        for spec in self.iter_mut() {
            spec.defined_in_tree = defined.clone();
        }
        self.defined = defined;
    }

    pub(crate) fn len(&self) -> usize {
        self.elaborated.len()
    }

    pub(crate) fn profile(&self) -> &crate::tree::Profile {
        &self.tree.dialect.profile
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Spec> + Clone {
        self.indices().map(|id| &self[id])
    }

    pub(crate) fn indices(&self) -> impl ExactSizeIterator<Item = ArchitectureId> + Clone + use<> {
        self.elaborated.indices()
    }

    pub(crate) fn par_indices(
        &self,
    ) -> impl IndexedParallelIterator<Item = ArchitectureId> + use<> {
        self.elaborated.par_indices()
    }

    pub(crate) fn iter_enumerated(&self) -> impl Iterator<Item = (ArchitectureId, &Spec)> {
        self.indices().zip(self.iter())
    }

    pub(crate) fn par_iter_enumerated(
        &self,
    ) -> impl IndexedParallelIterator<Item = (ArchitectureId, &Spec)> {
        self.par_indices().zip(self.par_iter())
    }

    /// Iterates over the specs that are already elaborated.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Spec> {
        self.elaborated.iter_mut().filter_map(OnceLock::get_mut)
    }

    pub(crate) fn par_iter(&self) -> impl IndexedParallelIterator<Item = &Spec> {
        self.par_indices().map(|id| &self[id])
    }
}

impl std::ops::Index<usize> for Specs {
    type Output = Spec;

    fn index(&self, index: usize) -> &Spec {
        &self[ArchitectureId::new(index)]
    }
}

impl std::ops::Index<ArchitectureId> for Specs {
    type Output = Spec;

    fn index(&self, id: ArchitectureId) -> &Spec {
        self.elaborated[id].get_or_init(|| Spec {
            defined_in_tree: self.defined.clone(),
            ..self.elaborate_architecture(id).0
        })
    }
}
