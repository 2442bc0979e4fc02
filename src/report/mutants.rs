//! Formats mutants, with their statuses if they were scored.

use crate::base::{format_count, format_percentage, get_variant_name};
use crate::mutate::{MutantSet, MutantStatus};
use serde_json::{Value, json};
use std::path::PathBuf;

/// Returns the number of killed mutants, and the number of those with a decided status.
fn compute_score(statuses: &[MutantStatus]) -> (usize, usize) {
    let count = |predicate: fn(&&MutantStatus) -> bool| statuses.iter().filter(predicate).count();
    (
        count(|status| matches!(status, MutantStatus::Killed { .. })),
        count(|status| !matches!(status, MutantStatus::Undecided { .. })),
    )
}

pub(crate) fn format_mutants_json(
    mutant_set: &MutantSet,
    patches: &[PathBuf],
    statuses: &[MutantStatus],
) -> Value {
    let mutants = mutant_set.mutants.iter().enumerate().map(|(index, mutant)| {
        json!({
            "kind": mutant.kind, "path": mutant.location.path, "line": mutant.location.line, "description": mutant.description,
            "patch": patches.get(index), "result": statuses.get(index),
        })
    });
    let (killed, scored) = compute_score(statuses);
    json!({ "schema": 1, "mutants": Vec::from_iter(mutants), "equivalent": mutant_set.equivalent_count, "killed": killed, "scored": scored })
}

pub(crate) fn format_mutants_lines(
    mutant_set: &MutantSet,
    patches: &[PathBuf],
    statuses: &[MutantStatus],
) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, mutant) in mutant_set.mutants.iter().enumerate() {
        let patch =
            patches.get(index).map_or(String::new(), |patch| format!(" ({})", patch.display()));
        lines.push(format!(
            "{}: {} [{}]{patch}",
            mutant.location,
            mutant.description,
            get_variant_name(&mutant.kind)
        ));
        lines.extend(statuses.get(index).map(|status| match status {
            MutantStatus::Killed { by, failure: Some(failure) } => {
                format!("   killed under {by}: {failure}")
            }
            MutantStatus::Killed { by, failure: None } => format!("   killed by {by}"),
            MutantStatus::Survived { reason } => format!("   survived: {reason}"),
            MutantStatus::Undecided { reason } => format!("   undecided: {reason}"),
        }));
    }
    lines.push(format!(
        "{}; {} discarded as equivalent",
        format_count(mutant_set.mutants.len(), "mutant"),
        mutant_set.equivalent_count
    ));
    let (killed, scored) = compute_score(statuses);
    if scored > 0 {
        lines.push(format!("killed: {}", format_percentage(killed, scored)));
    }
    lines
}
