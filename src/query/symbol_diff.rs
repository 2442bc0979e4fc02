//! The symbols whose values differ between two configurations, with the cause of each change.

use super::request::ConfigRequest;
use super::solve_config::{ConfigSolver, SolvedConfig};
use crate::base::{Name, Set, SymbolId, format_list};
use crate::kconfig::dotconfig::{Answers, Setting, parse_value};
use crate::model::Configuration;

pub(crate) struct SymbolChange {
    pub(crate) symbol: Name,
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) reason: String,
}

/// Why a value changed, in the order in which changes are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ChangeCause {
    Requested,
    Needed,
    Derived,
    /// `conf` would not keep the value of the input file, even without any request.
    Rejected,
}

/// Lists each value of `input` that `solution` lacks, and each value that `requests` changed. A symbol
/// that a configuration omits counts as `n`.
pub(crate) fn list_symbol_changes(
    solver: &ConfigSolver,
    requests: &[ConfigRequest],
    solution: &SolvedConfig,
    input: &Answers,
) -> Vec<SymbolChange> {
    let spec = solver.spec;
    let is_changed = |&id: &SymbolId| {
        let name = spec.symbols[id].name;
        let result = solution.answers.get_raw_value_or_no(name);
        match input.get_raw_value(name) {
            Some(input_value) => !is_same_value(solver, id, input_value, result),
            None => solver.start.get_raw_value_or_no(name) != result,
        }
    };
    let changed_symbols: Vec<SymbolId> = spec.symbols.indices().filter(is_changed).collect();
    let requested: Set<SymbolId> = requests.iter().filter_map(ConfigRequest::symbol).collect();
    let changed_answers = solution.fragment.answers();
    let mut configuration = Configuration::new(spec, solver.probes, &solution.answers);
    let mut sortable_changes = Vec::new();
    for &id in &changed_symbols {
        let name = spec.symbols[id].name;
        let from = input.get_raw_value(name).unwrap_or(solver.start.get_raw_value_or_no(name));
        let to = solution.answers.get_raw_value_or_no(name);
        let (cause, explanation) = if requested.contains(&id) {
            (ChangeCause::Requested, "requested".into())
        } else if changed_answers.get_rank(name).is_some()
            && solver.start.get_raw_value_or_no(name) != to
        {
            (ChangeCause::Needed, explain_need(solver, requests, &changed_symbols, id))
        } else if !is_same_value(solver, id, from, solver.start.get_raw_value_or_no(name)) {
            (ChangeCause::Rejected, configuration.explain_rejection(id, from))
        } else {
            (ChangeCause::Derived, configuration.explain_value(id))
        };
        sortable_changes.push((
            cause,
            SymbolChange { symbol: name, from: from.into(), to: to.into(), reason: explanation },
        ));
    }
    sortable_changes.sort_by_key(|(cause, _)| *cause);
    let mut changes: Vec<SymbolChange> =
        sortable_changes.into_iter().map(|(_, change)| change).collect();
    for Setting { name, value, .. } in input.settings() {
        if spec.id(*name).is_none() && value != "n" {
            let explanation = if spec.is_undefined(*name) {
                "no Kconfig file defines it".into()
            } else {
                format!("the Kconfig files of {} do not define it", spec.architecture.name)
            };
            changes.push(SymbolChange {
                symbol: *name,
                from: value.clone(),
                to: "n".into(),
                reason: explanation,
            });
        }
    }
    changes
}

/// Whether `conf` reads both texts as the same value, like `yes` and `y`.
fn is_same_value(solver: &ConfigSolver, id: SymbolId, left: &str, right: &str) -> bool {
    let parse_value = |text| solver.spec.symbols[id].kind.and_then(|kind| parse_value(text, kind));
    left == right || parse_value(left).is_some() && parse_value(left) == parse_value(right)
}

/// Names the requests and the changed symbols that depend on symbol `id`.
fn explain_need(
    solver: &ConfigSolver,
    requests: &[ConfigRequest],
    changed_symbols: &[SymbolId],
    id: SymbolId,
) -> String {
    let spec = solver.spec;
    let name = spec.symbols[id].name;
    let labels = requests
        .iter()
        .filter(|request| request.depends_on(name))
        .map(|request| request.label.clone());
    let candidates =
        changed_symbols.iter().copied().chain(requests.iter().filter_map(ConfigRequest::symbol));
    let symbols = candidates
        .filter(|&other| {
            other != id && spec.implication(other).condition.collect_symbols().contains(&name)
        })
        .map(|other| spec.symbols[other].name.to_string());
    let mut dependents: Vec<String> = labels.chain(symbols).collect();
    dependents.sort();
    dependents.dedup();
    if dependents.is_empty() {
        return "needed to keep the dependencies met".into();
    }
    format!("needed for {}", format_list(dependents))
}
