//! Proves that a condition is unsatisfiable on every architecture. For each such candidate it
//! computes the affected architectures, the cause, and the source lines that the proof uses.

use crate::base::{
    ArchitectureId, Condition, IndexVec, Location, Name, deduplicate, format_list, path,
    strip_module_suffix, truncate_line,
};
use crate::check::CheckContext;
use crate::finding::{BlockDefect, Candidate, Cause, Claim};
use crate::kconfig::Spec;
use crate::logic::Bit;
use crate::model::{Explainer, Model, Note, Stance, try_solve};
use crate::project::format_condition;
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

/// The number of query groups that justifies one more model of the first architecture.
const GROUPS_PER_THREAD: usize = 4000;

/// The number of candidates that are explained on one model. It is small for load balancing: some
/// explanations take 1,000 times the median time.
const EXPLANATION_BATCH_SIZE: usize = 64;

/// A candidate without its explanation. The conjunction of its three conditions is unsatisfiable.
pub(crate) struct UnsatCandidate {
    /// Its message states the defect. [`explain_candidates`] appends the cause.
    pub(crate) candidate: Candidate,
    /// The architectures that the candidate may affect.
    pub(crate) eligible_architectures: Vec<ArchitectureId>,
    /// The condition under which the file is built.
    pub(crate) presence_condition: Condition,
    /// The condition of the enclosing branches.
    pub(crate) enclosing_condition: Condition,
    /// The condition that the candidate claims to be false wherever the other two are true.
    pub(crate) target_condition: Condition,
}

impl UnsatCandidate {
    fn is_branch(&self) -> bool {
        matches!(self.candidate.claim, Claim::Branch { .. })
    }
}

/// Queries that are each solved in conjunction with `shared_condition`.
pub(crate) struct QueryGroup {
    pub(crate) shared_condition: Condition,
    pub(crate) queries: Vec<Condition>,
}

/// Returns, for each query of `groups`, whether it is satisfiable on some architecture.
/// A query that exceeds the solver limit counts as satisfiable, which produces no finding, and is
/// recorded at the location that `locate_query` returns for its group index and query index.
pub(crate) fn solve_on_any_architecture(
    context: &CheckContext,
    groups: &[QueryGroup],
    locate_query: impl Fn(usize, usize) -> Location + Sync,
) -> Vec<Vec<bool>> {
    let specs = &context.project.kconfig.specs;
    let results: Vec<Vec<AtomicBool>> = groups
        .iter()
        .map(|group| group.queries.iter().map(|_| AtomicBool::new(false)).collect())
        .collect();
    let is_pending = |group_index: usize| {
        let mut queries = groups[group_index].queries.iter().zip(&results[group_index]);
        queries.any(|(query, result)| !query.is_false() && !result.load(Relaxed))
    };
    let solve_groups = |model: &mut Model, group_indices: &mut dyn Iterator<Item = usize>| {
        for group_index in group_indices.filter(|&index| is_pending(index)) {
            let group = &groups[group_index];
            let shared_bit = model.bit(&group.shared_condition);
            for (query_index, result) in results[group_index].iter().enumerate() {
                if shared_bit != Bit::FALSE && !result.load(Relaxed) {
                    let assumptions = [shared_bit, model.bit(&group.queries[query_index])];
                    let solve = || model.is_possible(&assumptions, Stance::AllowBroken);
                    let location = locate_query(group_index, query_index);
                    result.fetch_or(context.try_solve(location, solve).unwrap_or(true), Relaxed);
                }
            }
        }
    };

    // Most queries are satisfiable on the first architecture, so all threads work on that first.
    let order = context.scope.order_architectures(specs.len());
    let chunk_count = rayon::current_num_threads().min(1 + groups.len() / GROUPS_PER_THREAD);
    let chunk_size = groups.len().div_ceil(chunk_count);
    (0..chunk_count).into_par_iter().for_each(|chunk_index| {
        let start = chunk_index * chunk_size;
        let group_indices = &mut (start..groups.len().min(start + chunk_size));
        if chunk_index == 0 {
            solve_groups(&mut context.lock_model(order[0]), group_indices)
        } else {
            solve_groups(&mut Model::new(&specs[order[0]]), group_indices)
        }
    });

    let pending_groups: Vec<usize> = (0..groups.len()).filter(|&index| is_pending(index)).collect();
    if !pending_groups.is_empty() {
        order[1..].par_iter().with_max_len(1).for_each(|&architecture| {
            solve_groups(&mut context.lock_model(architecture), &mut pending_groups.iter().copied())
        });
    }
    results
        .into_iter()
        .map(|group| group.into_iter().map(AtomicBool::into_inner).collect())
        .collect()
}

/// The maximum [`Cause`] over the architectures, which are analyzed in parallel.
struct AtomicCause(AtomicU8);

impl AtomicCause {
    fn new(cause: Cause) -> AtomicCause {
        AtomicCause(AtomicU8::new(cause as u8))
    }

    fn load(&self) -> Cause {
        const CAUSES: [Cause; 4] = [Cause::Code, Cause::Kconfig, Cause::Kbuild, Cause::Missing];
        CAUSES[usize::from(self.0.load(Relaxed))]
    }

    /// Returns whether the value is below `cause`. `Code` is final, since it needs no model.
    fn can_raise_to(&self, cause: Cause) -> bool {
        (Cause::Kconfig..cause).contains(&self.load())
    }

    fn raise_to(&self, cause: Cause) {
        self.0.fetch_max(cause as u8, Relaxed);
    }
}

/// Completes `candidates`, and omits those that affect no selected architecture.
#[tracing::instrument(skip_all)]
pub(crate) fn explain_candidates(
    context: &CheckContext,
    mut candidates: Vec<UnsatCandidate>,
) -> Vec<Candidate> {
    if candidates.is_empty() {
        return Vec::new();
    }
    assign_causes_and_architectures(context, &mut candidates);
    candidates.retain(|unsat| !unsat.candidate.architectures.is_empty());
    context.process_by_architecture(
        &mut candidates,
        |unsat| unsat.candidate.architectures[0],
        usize::MAX,
        |spec, batch| attach_configs(context, spec, batch),
    );
    context.process_by_architecture(
        &mut candidates,
        |unsat| unsat.candidate.primary_architecture,
        EXPLANATION_BATCH_SIZE,
        |spec, batch| {
            let mut explainer = Explainer::new(Model::new(spec));
            for unsat in batch {
                explain_candidate(context, &mut explainer, unsat);
            }
        },
    );
    candidates.into_iter().map(|unsat| unsat.candidate).collect()
}

fn assign_causes_and_architectures(context: &CheckContext, candidates: &mut [UnsatCandidate]) {
    let specs = &context.project.kconfig.specs;
    let mut unconstrained_model = Model::without_kconfig(&specs[0]);
    let causes: Vec<AtomicCause> = candidates
        .iter()
        .map(|unsat| AtomicCause::new(compute_initial_cause(&mut unconstrained_model, unsat)))
        .collect();
    let analyze_architecture = |architecture: ArchitectureId| {
        let mut model = context.lock_model(architecture);
        let scope_bit = if context.scope.has_architecture(architecture) {
            context.scope.translate_architectures(&mut model)
        } else {
            Bit::FALSE
        };
        let is_affected = |(unsat, cause): (&UnsatCandidate, &AtomicCause)| {
            let solve = || analyze_on_model(&mut model, unsat, cause, scope_bit);
            unsat.eligible_architectures.contains(&architecture)
                && context.try_solve(unsat.candidate.location, solve).unwrap_or(false)
        };
        candidates.iter().zip(&causes).map(is_affected).collect::<Vec<bool>>()
    };
    let is_affected: IndexVec<ArchitectureId, Vec<bool>> =
        specs.par_indices().with_max_len(1).map(analyze_architecture).collect::<Vec<_>>().into();

    for (index, (unsat, cause)) in candidates.iter_mut().zip(causes).enumerate() {
        let candidate = &mut unsat.candidate;
        candidate.cause = cause.load();
        candidate.architectures = specs.indices().filter(|&id| is_affected[id][index]).collect();
        let file_symbols = if unsat.enclosing_condition.is_true() {
            unsat.presence_condition.collect_symbols()
        } else {
            Vec::new()
        };
        let symbol_groups = [unsat.target_condition.collect_symbols(), file_symbols];
        candidate.primary_architecture =
            context.select_primary_architecture(&candidate.architectures, &symbol_groups);
    }
}

/// Returns `Code` if the `#if` conditions alone are unsatisfiable, and `Kconfig` otherwise.
fn compute_initial_cause(unconstrained_model: &mut Model, unsat: &UnsatCandidate) -> Cause {
    let assumptions = [
        unconstrained_model.bit(&unsat.enclosing_condition),
        unconstrained_model.bit(&unsat.target_condition),
    ];
    let is_unsatisfiable =
        || !unconstrained_model.is_possible(&assumptions, Stance::AllowUndefined);
    if unsat.is_branch() && try_solve(is_unsatisfiable).unwrap_or(false) {
        Cause::Code
    } else {
        Cause::Kconfig
    }
}

/// Raises `cause` to what the proof needs on `model`. Returns whether an ordinary build of the
/// architecture reaches the candidate.
fn analyze_on_model(
    model: &mut Model,
    unsat: &UnsatCandidate,
    cause: &AtomicCause,
    scope_bit: Bit,
) -> bool {
    let presence = model.bit(&unsat.presence_condition);
    let enclosing = model.bit(&unsat.enclosing_condition);
    let target = model.bit(&unsat.target_condition);
    if cause.can_raise_to(Cause::Missing)
        && model.is_possible(&[presence, enclosing, target], Stance::AllowUndefined)
    {
        cause.raise_to(Cause::Missing);
    } else if cause.can_raise_to(Cause::Kbuild)
        && presence != Bit::TRUE
        && model.is_possible(&[enclosing, target], Stance::AllowUndefined)
    {
        cause.raise_to(Cause::Kbuild);
    }
    if unsat.is_branch() {
        model.is_possible(&[scope_bit, presence, enclosing], Stance::Ordinary)
    } else {
        scope_bit != Bit::FALSE
    }
}

/// Sets the `config` of each branch among `candidates` to one that compiles the enclosing code.
fn attach_configs(context: &CheckContext, spec: &Spec, candidates: &mut [&mut UnsatCandidate]) {
    let mut model = Model::new(spec);
    for unsat in candidates.iter_mut().filter(|unsat| unsat.is_branch()) {
        let assumptions = [
            model.bit(&unsat.presence_condition),
            model.bit(&unsat.enclosing_condition),
            context.scope.translate_architectures(&mut model),
        ];
        let witness =
            context.try_solve(unsat.candidate.location, || model.find_witness(&assumptions));
        if let Some(witness) = witness.flatten() {
            unsat.candidate.config = model.build_fragment(&witness).settings;
        }
    }
}

/// Sets the symbols and the notes of `unsat`, and appends the cause to its message.
fn explain_candidate(
    context: &CheckContext,
    explainer: &mut Explainer,
    unsat: &mut UnsatCandidate,
) {
    let kconfig = &context.project.kconfig;
    let mut notes = compute_notes(explainer, unsat);
    // For an undefined `X_MODULE`, the undefined symbol is `X`.
    let resolve_symbol = |name: Name| {
        kconfig.find_symbol_for_macro(name).or_else(|| strip_module_suffix(&name)).unwrap_or(name)
    };
    let target_symbols: Vec<Name> =
        deduplicate(unsat.target_condition.collect_symbols().into_iter().map(resolve_symbol));
    let mut undefined_symbols: Vec<Name> = Vec::new();
    if unsat.candidate.cause == Cause::Missing {
        // A note without a location is about a symbol without a definition.
        for note in notes.iter().filter(|note| note.location.is_none()) {
            undefined_symbols.extend(&note.symbols);
        }
        if undefined_symbols.is_empty() {
            let symbols =
                target_symbols.iter().copied().chain(unsat.presence_condition.collect_symbols());
            undefined_symbols
                .extend(symbols.filter(|name| !kconfig.definitions().contains_key(name)));
        }
    }
    let cause_text = format_cause(context, unsat, &undefined_symbols, &notes);

    let candidate = &mut unsat.candidate;
    let own_symbols = candidate.symbols.iter().chain(&undefined_symbols).chain(&target_symbols);
    let note_symbols = notes.iter().flat_map(|note| &note.symbols).copied().map(resolve_symbol);
    candidate.symbols = deduplicate(own_symbols.copied().chain(note_symbols));
    candidate.message = format!("{}: {cause_text}", candidate.message);
    if !undefined_symbols.is_empty() {
        candidate.help = Some("correct the name, or remove the code that depends on it".into());
    }
    for note in notes.iter_mut().filter(|note| note.text.is_empty()) {
        note.text = format_condition_note(note);
    }
    candidate.notes = notes;
}

/// Returns the source lines that the proof of `unsat` uses. Those of `#if` directives and Makefiles
/// have no text yet, and come first.
fn compute_notes(explainer: &mut Explainer, unsat: &UnsatCandidate) -> Vec<Note> {
    // The candidate's own condition is not tracked, so its line does not become a note.
    let mut assumptions = vec![
        explainer.model.bit(&unsat.target_condition),
        explainer.translate_assumption(&unsat.enclosing_condition),
    ];
    if unsat.candidate.cause > Cause::Kconfig {
        assumptions.push(explainer.translate_assumption(&unsat.presence_condition));
    }
    // The candidate is already proven, so it remains valid without notes.
    let mut notes = try_solve(|| explainer.explain_conflict(&assumptions, Stance::AllowBroken))
        .unwrap_or_default();
    let own_path = unsat.candidate.location.path;
    notes.sort_by_key(|note| {
        (!note.text.is_empty(), note.location.is_some_and(|location| location.path != own_path))
    });
    notes
}

/// Returns the clause of the message that states why the condition is unsatisfiable.
fn format_cause(
    context: &CheckContext,
    unsat: &UnsatCandidate,
    undefined_symbols: &[Name],
    notes: &[Note],
) -> String {
    let candidate = &unsat.candidate;
    if !undefined_symbols.is_empty() {
        return context.format_undefined_symbols(undefined_symbols, candidate.location.path);
    }
    let format_briefly = |condition: &Condition| {
        let kconfig = &context.project.kconfig;
        truncate_line(&format_condition(kconfig, condition, &candidate.architectures))
    };
    let is_undead = matches!(candidate.claim, Claim::Branch { defect: BlockDefect::Undead, .. });
    let subject = if is_undead { "skipping it" } else { "it" };
    match (candidate.cause, &candidate.claim) {
        (Cause::Missing, _) => "it requires an option that no Kconfig file defines".into(),
        (Cause::Code, _) => "this follows from the #if conditions alone".into(),
        (_, Claim::Conf(_)) => {
            notes.first().map_or("Kconfig does not allow it".into(), |note| note.text.clone())
        }
        (_, Claim::DeadFile { .. }) if unsat.presence_condition.is_false() => {
            "this follows from the Makefile conditions alone".into()
        }
        (_, Claim::DeadFile { .. }) => format!(
            "it requires {}, which Kconfig does not allow",
            format_briefly(&unsat.presence_condition)
        ),
        (Cause::Kconfig, _) => format!(
            "{subject} requires {}, which Kconfig does not allow here",
            format_briefly(&unsat.target_condition)
        ),
        (Cause::Kbuild, _) => format!(
            "{subject} requires {}, which is never true when the file is built",
            format_briefly(&unsat.target_condition)
        ),
    }
}

/// Returns the text for a `note` at an `#if` directive or at a line of a Makefile.
fn format_condition_note(note: &Note) -> String {
    if note.location.is_some_and(|location| path::is_c_source(&location.path)) {
        "inside this `#if`".into()
    } else if note.symbols.is_empty() {
        "the file is built only by this line".into()
    } else {
        format!("whether the file is built depends on {}", format_list(&note.symbols))
    }
}
