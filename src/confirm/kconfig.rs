//! Verifies a claim about Kconfig against a run of the tree's `conf`.

use super::instrument;
use super::observation::Observation;
use crate::build::ConfOutput;
use crate::finding::{ConfCheck, ConfRun, ConfVerdict, Evidence};

/// Evaluates `check` on a successful run. `is_control` is true for the finding's own configuration.
pub(crate) fn verify_output(
    check: &ConfCheck,
    output: &ConfOutput,
    finding_index: usize,
    is_control: bool,
) -> Observation {
    let marker_value = output.values.get_raw_value(instrument::format_marker_symbol(finding_index));
    let run = ConfRun {
        values: Some(&output.values),
        log: &output.log,
        is_marker_true: marker_value == Some("y"),
        is_targeted: is_control,
    };
    evaluate_check(check, &run)
}

/// Evaluates `check` on the `log` of a run that wrote no configuration.
pub(crate) fn verify_failure_log(check: &ConfCheck, log: &str) -> Observation {
    evaluate_check(check, &ConfRun { values: None, log, is_marker_true: false, is_targeted: true })
}

fn evaluate_check(check: &ConfCheck, run: &ConfRun) -> Observation {
    match (check.predicate)(run) {
        ConfVerdict::Confirmed(observed) => Observation::Confirms(Evidence::Build, observed),
        ConfVerdict::Refuted(observed) => Observation::Refutes(observed),
        ConfVerdict::Inconclusive => Observation::Inconclusive(None),
    }
}
