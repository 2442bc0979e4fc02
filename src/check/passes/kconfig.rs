//! Runs the rules that analyze the Kconfig model of each architecture, and merges their candidates.

use super::undefined_references::is_defconfig;
use crate::base::{ArchitectureId, InputDiagnostic, Location, Map, Name, Set, SymbolId};
use crate::check::CheckContext;
use crate::finding::{Candidate, Claim};
use crate::kconfig::{Spec, Symbol};
use crate::logic::Bit;
use crate::model::{Model, SolverLimitExceeded, Stance, try_solve};
use rayon::prelude::*;

/// The pairs of a rule name and a line whose query is satisfiable on some architecture.
type SatisfiableLines = Set<(&'static str, Location)>;

/// The model of one architecture, and the candidates that the rules report for it.
pub(crate) struct ArchitectureContext<'s, 'a> {
    pub(crate) model: &'s mut Model<'a>,
    pub(crate) check_context: &'s CheckContext<'a>,
    /// True where the architecture is built under an `ARCH` value that the user selected.
    scope_bit: Bit,
    candidates: Vec<Candidate>,
    /// Includes the results of the architecture that was analyzed first.
    satisfiable_lines: SatisfiableLines,
}

pub(crate) type KconfigCheckFn = fn(&mut ArchitectureContext);

impl<'s, 'a> ArchitectureContext<'s, 'a> {
    /// Returns the symbols to check: all, or those that the checked change can affect.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = (SymbolId, &'a Symbol)> + use<'s, 'a> {
        let scope = self.check_context.scope;
        let symbols = self.model.spec.symbols.iter_enumerated();
        symbols
            .filter(|(_, symbol)| scope.may_differ(|impact| impact.symbols.contains(&symbol.name)))
    }

    pub(crate) fn is_in_scope(&self, location: Location) -> bool {
        self.check_context.scope.has_path(&location.path)
    }

    /// Returns whether the user selected this architecture.
    pub(crate) fn is_selected(&self) -> bool {
        self.scope_bit != Bit::FALSE
    }

    /// Returns whether an ordinary build of this architecture can satisfy `assumption`.
    pub(crate) fn is_satisfiable(&mut self, assumption: Bit) -> bool {
        let assumptions = [self.scope_bit, assumption];
        try_solve(|| self.model.has_reliable_witness(&assumptions)).unwrap_or_else(|error| {
            self.record_solver_limit(error);
            false
        })
    }

    /// Records `error` at the definition of a symbol of the query, or else at the root Kconfig file.
    fn record_solver_limit(&self, error: SolverLimitExceeded) {
        let root = Location { path: self.model.spec.architecture.root_kconfig, line: 1 };
        let location = error.location.unwrap_or(root);
        self.check_context.add_diagnostic(InputDiagnostic::skipped(location, error.to_string()));
    }

    /// Adds `candidate`, unless the architecture is not selected or the definition of one of its
    /// symbols was not parsed completely.
    pub(crate) fn report(&mut self, candidate: Candidate) {
        let spec = self.model.spec;
        if self.is_selected() && !candidate.symbols.iter().any(|&name| spec.is_damaged(name)) {
            self.candidates.push(candidate);
        }
    }

    /// Returns whether `location` is in scope and the result of `build_assumption` is unsatisfiable
    /// here and on the first architecture. If it is satisfiable, the candidates of `rule_name` at
    /// `location` are discarded on all architectures.
    pub(crate) fn may_be_unsatisfiable_everywhere(
        &mut self,
        rule_name: &'static str,
        location: Location,
        build_assumption: impl FnOnce(&mut Model) -> Bit,
    ) -> bool {
        if !self.is_in_scope(location) || self.satisfiable_lines.contains(&(rule_name, location)) {
            return false;
        }
        let assumption = build_assumption(self.model);
        let solve = || self.model.is_possible(&[assumption], Stance::AllowBroken);
        let is_satisfiable = self.check_context.try_solve(location, solve).unwrap_or(true);
        if is_satisfiable {
            self.satisfiable_lines.insert((rule_name, location));
        }
        !is_satisfiable
    }
}

#[tracing::instrument(skip_all)]
pub(crate) fn run_kconfig_checks(
    context: &CheckContext,
    checks: &[KconfigCheckFn],
) -> Vec<Candidate> {
    if checks.is_empty() {
        return Vec::new();
    }
    let may_differ = context.scope.may_differ(|impact| {
        impact.has_kconfig_changes || impact.files.iter().any(|file| is_defconfig(file))
    });
    if !may_differ {
        return Vec::new();
    }
    let order = context.scope.order_architectures(context.project.kconfig.specs.len());
    let (mut candidates, first_satisfiable_lines) =
        check_architecture(context, checks, order[0], Set::default());
    let (other_candidates, mut satisfiable_lines): (Vec<_>, Vec<_>) = order[1..]
        .par_iter()
        .with_max_len(1)
        .map(|&id| check_architecture(context, checks, id, first_satisfiable_lines.clone()))
        .unzip();
    candidates.extend(other_candidates.into_iter().flatten());
    satisfiable_lines.push(first_satisfiable_lines);
    candidates.retain(|candidate| {
        let key = (candidate.rule.name, candidate.location);
        !satisfiable_lines.iter().any(|lines| lines.contains(&key))
    });

    let mut candidates = merge_architectures(context, candidates, |candidate| {
        (Some(candidate.location), candidate.symbols.first().map_or(String::new(), Name::to_string))
    });
    context.process_by_architecture(
        &mut candidates,
        |candidate| candidate.architectures[0],
        usize::MAX,
        |spec, batch| attach_configs(context, spec, batch),
    );
    candidates
}

fn check_architecture(
    check_context: &CheckContext,
    checks: &[KconfigCheckFn],
    architecture: ArchitectureId,
    satisfiable_lines: SatisfiableLines,
) -> (Vec<Candidate>, SatisfiableLines) {
    let model = &mut *check_context.lock_model(architecture);
    let scope_bit = check_context.scope.translate_architectures(model);
    let mut context = ArchitectureContext {
        model,
        check_context,
        scope_bit,
        candidates: Vec::new(),
        satisfiable_lines,
    };
    for check in checks {
        if let Err(error) = try_solve(|| check(&mut context)) {
            context.record_solver_limit(error);
        }
    }
    for candidate in &mut context.candidates {
        candidate.set_architecture(architecture);
    }
    (context.candidates, context.satisfiable_lines)
}

/// Sets the `config` of each of `candidates` to a witness of its check's assumption.
fn attach_configs(context: &CheckContext, spec: &Spec, candidates: &mut [&mut Candidate]) {
    let mut model = Model::new(spec);
    for candidate in candidates {
        let Claim::Conf(conf_check) = &candidate.claim else { continue };
        let assumptions = [
            (conf_check.build_assumption)(&mut model).unwrap_or(Bit::FALSE),
            context.scope.translate_architectures(&mut model),
        ];
        let witness = context.try_solve(candidate.location, || model.find_witness(&assumptions));
        if let Some(witness) = witness.flatten() {
            candidate.config = model.build_fragment(&witness).settings;
        }
    }
}

/// Merges the `candidates` that have the same rule and the same `get_key`. The result is the
/// candidate of the architecture with the highest priority, with the architectures of all.
pub(crate) fn merge_architectures(
    context: &CheckContext,
    mut candidates: Vec<Candidate>,
    get_key: impl Fn(&Candidate) -> (Option<Location>, String),
) -> Vec<Candidate> {
    candidates.sort_by_key(|candidate| {
        let architecture = candidate.primary_architecture;
        (context.scope.architecture_priority(&context.project.tree, architecture), architecture)
    });
    let mut by_key: Map<_, Candidate> = Map::default();
    for candidate in candidates {
        let architectures = candidate.architectures.clone();
        let first = by_key.entry((candidate.rule.name, get_key(&candidate))).or_insert(candidate);
        first.architectures.extend(architectures);
        first.architectures.sort_unstable();
        first.architectures.dedup();
    }
    let mut merged: Vec<Candidate> = by_key.into_values().collect();
    merged.sort_by_key(|candidate| (candidate.location, candidate.rule.name, get_key(candidate)));
    merged
}
