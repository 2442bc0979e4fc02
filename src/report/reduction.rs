//! Formats the result of `reduce`.

use crate::base::{Location, format_count, format_list};
use crate::campaign::ReductionReport;
use crate::reduce::{ReductionOutcome, Region};
use serde_json::{Value, json};

/// The maximum number of enabled regions, and of disabled regions, in the human format.
const MAX_SHOWN: usize = 10;

fn format_locations(region: &Region) -> impl Iterator<Item = String> {
    region.locations.iter().copied().map(Location::to_short_string)
}

pub(crate) fn format_reduction_json(experiment: &ReductionReport, regions: &[Region]) -> Value {
    let runs = experiment.run_count;
    let message = &experiment.message;
    let ReductionOutcome::Cause(found) = &experiment.outcome else {
        return json!({ "schema": 1, "cause": null, "t": null, "runs": runs, "message": message, "flaky": true });
    };
    let region = |region: &Region| json!({ "turned": if region.is_enabled { "on" } else { "off" }, "places": Vec::from_iter(format_locations(region)) });
    json!({
        "schema": 1, "cause": found.cause.settings(), "values": found.cause, "t": found.cause.0.len(), "runs": runs,
        "message": message, "interaction": found.cause.0.len() > 1, "completions": found.completion_count,
        "exact": found.is_exact, "regions": Vec::from_iter(regions.iter().map(region)),
    })
}

pub(crate) fn format_reduction_lines(
    experiment: &ReductionReport,
    regions: &[Region],
) -> Vec<String> {
    let runs = format_count(experiment.run_count, "run");
    let mut lines =
        Vec::from_iter(experiment.message.iter().map(|message| format!("failure: {message}")));
    let ReductionOutcome::Cause(found) = &experiment.outcome else {
        lines.push(format!(
            "the test is flaky: it gave different results for one configuration, within {runs}"
        ));
        return lines;
    };
    let t = found.cause.0.len();
    lines.push(format!("cause: {}", found.cause));
    lines.push(format!("t = {t}{}", if t > 1 { ", an interaction fault" } else { "" }));
    lines.push(format!(
        "{runs}; it also fails in {} with that cause",
        format_count(found.completion_count, "other configuration")
    ));
    if !found.is_exact {
        lines.push(
            "too many runs were inconclusive, so the cause may be too large or too small".into(),
        );
    }
    for group in regions.chunk_by(|a, b| a.is_enabled == b.is_enabled) {
        lines.push(format!(
            "it turns {} {}:",
            if group[0].is_enabled { "on" } else { "off" },
            format_count(group.len(), "region")
        ));
        lines.extend(
            group
                .iter()
                .take(MAX_SHOWN)
                .map(|region| format!("   {}", format_list(format_locations(region)))),
        );
        if group.len() > MAX_SHOWN {
            lines.push("   --format json lists the others".into());
        }
    }
    lines
}
