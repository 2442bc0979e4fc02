//! The incremental check of a change reports the difference between two full runs.

use crate::support::incremental::*;
use crate::support::*;
use coroner::check::Rule;

#[test]
fn line_edits_to_architectures_defaults_and_promptless_symbols_match_full_runs() {
    assert!(
        check_line_edits(BaseProject::load(&corpus("change-impact"), |_| true), |_| true) >= 30
    );
}

#[test]
fn line_edits_to_conditional_includes_match_full_runs() {
    assert!(
        check_line_edits(
            BaseProject::load(&corpus("includes"), Rule::needs_identifier_index),
            |_| true
        ) >= 5
    );
}

#[test]
fn line_edits_to_dropped_objects_match_full_runs() {
    let base =
        BaseProject::load(&corpus("dropped-objects"), |rule| rule.name == "object-not-built");
    assert!(check_line_edits(base, |_| true) >= 10);
}
