//! A campaign's analysis for the terminal and as JSON, and its builds as CSV.

use super::csv::escape_cell;
use crate::base::{format_count, get_variant_name};
use crate::campaign::analysis::{CampaignAnalysis, Masking, UnexplainedFailures};
use crate::campaign::{Cluster, Database, DecisionNode, Explanation, Outcome};
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;

pub(crate) fn format_outcomes(outcomes: &BTreeMap<Outcome, usize>) -> String {
    let each =
        outcomes.iter().map(|(outcome, count)| format!("{count} {}", get_variant_name(outcome)));
    let total = format_count(outcomes.values().sum(), "build");
    if outcomes.is_empty() {
        total
    } else {
        format!("{total}: {}", Vec::from_iter(each).join(", "))
    }
}

pub(super) fn get_kind(cluster: &Cluster) -> &'static str {
    match cluster.outcome {
        _ if cluster.is_illegal => "illegal",
        Outcome::Flaky => "flaky",
        outcome if outcome.is_environment() => "environment",
        _ => "tree",
    }
}

pub(super) fn describe_support(cause: &Explanation) -> String {
    let evidence = if cause.verified { "verified by builds" } else { "statistical" };
    let against = if cause.passing_count > 0 {
        format!(", and {} pass with it", cause.passing_count)
    } else {
        String::new()
    };
    format!("{evidence}; explains {}{against}", cause.explained_count)
}

pub(super) fn describe_masking(masking: &Masking) -> String {
    let verb = if masking.dominates { "dominates" } else { "sometimes masks" };
    let builds = format_count(masking.build_count, "build");
    format!(
        "#{} {verb} #{}: it came first in {builds} with both causes",
        masking.first, masking.masked
    )
}

pub(super) fn describe_unexplained(group: &UnexplainedFailures) -> String {
    let count = format_count(group.count, "build");
    let assessment = get_variant_name(&group.assessment);
    format!("#{}: {assessment}; {count}, such as build {}", group.cluster, group.build)
}

fn draw_tree(node: &DecisionNode, heading: &str, indent: &str, lines: &mut Vec<String>) {
    lines.push(format!(
        "{heading}: {} of {} fail with this error",
        node.failing,
        node.failing + node.others
    ));
    if let Some(split) = &node.split {
        let values = split.values.join("|");
        draw_tree(
            &split.then,
            &format!("{indent}├─ {}={values}", split.symbol),
            &format!("{indent}│  "),
            lines,
        );
        draw_tree(
            &split.otherwise,
            &format!("{indent}└─ otherwise"),
            &format!("{indent}   "),
            lines,
        );
    }
}

pub(crate) fn format_campaign_lines(analysis: &CampaignAnalysis) -> Vec<String> {
    let mut lines = vec![format_outcomes(&analysis.count_outcomes())];
    if analysis.experiment_count > 0 {
        lines.push(format!("{} besides", format_count(analysis.experiment_count, "experiment")));
    }
    for (cluster, number) in analysis.clusters.iter().zip(1..) {
        let count = format_count(cluster.builds.len(), "build");
        let example = cluster.builds[0];
        lines.extend([String::new(), format!("#{number} {}", cluster.message)]);
        lines.push(format!("   {count}, such as build {example}; kind: {}", get_kind(cluster)));
        lines.extend(
            cluster
                .causes
                .iter()
                .map(|cause| format!("   cause: {} ({})", cause.settings, describe_support(cause))),
        );
        if cluster.causes.is_empty() {
            lines.push("   cause: not known".into());
        }
        draw_tree(&cluster.tree, "   all builds", "   ", &mut lines);
    }
    for (heading, items) in [
        ("Masking", Vec::from_iter(analysis.masking.iter().map(describe_masking))),
        (
            "Illegal combinations, learned from labels",
            analysis.illegal_combinations.iter().map(ToString::to_string).collect(),
        ),
        (
            "Without a verified cause, likeliest bugs first",
            analysis.unexplained.iter().map(describe_unexplained).collect(),
        ),
    ] {
        lines.extend([String::new(), heading.into()].into_iter().filter(|_| !items.is_empty()));
        lines.extend(items.iter().map(|item| format!("   {item}")));
    }
    lines
}

pub(crate) fn format_campaign_json(analysis: &CampaignAnalysis) -> Value {
    let cluster = |(cluster, number): (&Cluster, usize)| {
        let main = cluster.causes.first();
        json!({
            "id": number, "message": cluster.message, "count": cluster.builds.len(), "kind": get_kind(cluster),
            "outcome": cluster.outcome, "cause": main.map(|cause| cause.settings.settings()).unwrap_or_default(),
            "verified": main.is_some_and(|cause| cause.verified), "causes": cluster.causes,
            "builds": cluster.builds, "tree": cluster.tree,
        })
    };
    json!({
        "schema": 1, "builds": analysis.samples.len(), "failures": analysis.count_failures(), "outcomes": analysis.count_outcomes(),
        "experiments": analysis.experiment_count, "experiment_seconds": analysis.experiment_seconds,
        "build_seconds": analysis.samples.iter().map(|row| row.seconds).sum::<f64>(),
        "clusters": Vec::from_iter(analysis.clusters.iter().zip(1..).map(cluster)),
        "masking": analysis.masking, "illegal": analysis.illegal_combinations, "unexplained": analysis.unexplained,
    })
}

/// One row for each build, and one column for each bool and tristate symbol if `with_options` is true.
pub(crate) fn write_campaign_csv(
    database: &Database,
    with_options: bool,
    output: impl Write,
) -> Result<()> {
    const COLUMNS: &str = "id role origin revision architecture toolchain targets command outcome message label seconds image_bytes";
    let rows = database.read_rows()?;
    let setups = BTreeMap::from_iter(database.read_setups()?);
    let options = if with_options { database.read_symbols()? } else { Vec::new() };
    let mut table = csv::Writer::from_writer(output);
    table.write_record(
        COLUMNS
            .split(' ')
            .map(String::from)
            .chain(options.iter().map(|name| escape_cell(name.to_string()))),
    )?;
    database.visit_levels(|build, levels| {
        let Ok(row) = rows.binary_search_by_key(&build, |row| row.id).map(|index| &rows[index])
        else {
            return Ok(());
        };
        let setup = setups.get(&row.setup).cloned().unwrap_or_default();
        for cell in [
            row.id.to_string(),
            get_variant_name(&row.role),
            row.origin.clone(),
            setup.revision,
            setup.architecture,
            setup.toolchain,
            setup.targets,
            setup.command,
            get_variant_name(&row.outcome),
            row.message.clone().unwrap_or_default(),
            get_variant_name(&row.label),
            format!("{:.3}", row.seconds),
            row.image_bytes.map_or(String::new(), |bytes| bytes.to_string()),
        ] {
            table.write_field(escape_cell(cell))?;
        }
        let letter = |index| {
            [levels.get(index).copied().filter(|letter| b"ym".contains(letter)).unwrap_or(b'n')]
        };
        Ok(table.write_record((0..options.len()).map(letter))?)
    })?;
    Ok(table.flush()?)
}
