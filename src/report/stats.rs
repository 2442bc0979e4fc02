//! The tables of `coroner stats`.

use super::{Report, sanitize_text};
use crate::base::format_count;
use crate::finding::Finding;
use crate::stats::{COLUMNS, Counting, RevisionStats, Row};
use crate::tree::Tree;
use anyhow::Result;
use serde_json::{Value, json};
use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum StatsFormat {
    Human,
    Json,
    Csv,
    Latex,
    Html,
}

pub(crate) struct Statistics<'a> {
    /// One for each revision, oldest first.
    pub(crate) revisions: &'a [RevisionStats],
    /// The tree of the last revision.
    pub(crate) tree: &'a Tree,
    pub(crate) findings: &'a [Finding],
}

fn list_rows(statistics: &RevisionStats) -> impl Iterator<Item = &Row> {
    statistics.rows.iter().chain([&statistics.total])
}

impl Statistics<'_> {
    pub(crate) fn write(&self, format: StatsFormat, output: &mut impl Write) -> Result<()> {
        match format {
            StatsFormat::Human => {
                self.revisions.iter().try_for_each(|statistics| write_human(statistics, output))
            }
            StatsFormat::Latex => {
                self.revisions.iter().try_for_each(|statistics| write_latex(statistics, output))
            }
            StatsFormat::Json => Ok(writeln!(output, "{:#}", self.to_json()?)?),
            StatsFormat::Csv => self.write_csv(output),
            StatsFormat::Html => super::html::write(
                &Report {
                    tree: self.tree,
                    findings: self.findings,
                    refuted: 0,
                    problems: &[],
                    summary: None,
                    is_quiet: false,
                },
                self.revisions,
                output,
            ),
        }
    }

    /// Puts the last revision at the top level, so that the document has the fields of one without `--git`.
    fn to_json(&self) -> Result<Value> {
        let mut document = serde_json::to_value(self.revisions.last())?;
        document["schema"] = json!(1);
        if self.revisions.iter().any(|statistics| !statistics.revision.is_empty()) {
            document["revisions"] = serde_json::to_value(self.revisions)?;
        }
        Ok(document)
    }

    fn write_csv(&self, output: &mut impl Write) -> Result<()> {
        let mut table = csv::Writer::from_writer(Vec::new());
        let has_revisions = self.revisions.iter().any(|statistics| !statistics.revision.is_empty());
        table.write_record(
            ["subsystem"].into_iter().chain(COLUMNS).chain(has_revisions.then_some("revision")),
        )?;
        for (statistics, row) in self
            .revisions
            .iter()
            .flat_map(|statistics| list_rows(statistics).map(move |row| (statistics, row)))
        {
            let cells = [row.subsystem.clone()]
                .into_iter()
                .chain(row.counts.map(|count| count.to_string()));
            table.write_record(
                cells
                    .chain(has_revisions.then(|| statistics.revision.clone()))
                    .map(super::csv::escape_cell),
            )?;
        }
        Ok(output.write_all(&table.into_inner()?)?)
    }
}

fn write_human(statistics: &RevisionStats, output: &mut impl Write) -> Result<()> {
    if !statistics.revision.is_empty() {
        writeln!(output, "== {}\n", sanitize_text(&statistics.revision))?;
    }
    let width =
        list_rows(statistics).map(|row| row.subsystem.chars().count()).max().unwrap_or(0).max(9);
    let line = |name: &str, cells: [String; COLUMNS.len()]| {
        let cells = cells
            .iter()
            .zip(COLUMNS)
            .map(|(cell, column)| format!("  {cell:>0$}", column.len().max(6)));
        format!("{:<width$}{}", sanitize_text(name), String::from_iter(cells))
    };
    writeln!(output, "{}", line("subsystem", COLUMNS.map(String::from)))?;
    list_rows(statistics).try_for_each(|row| {
        writeln!(output, "{}", line(&row.subsystem, row.counts.map(|count| count.to_string())))
    })?;
    let defect = match statistics.counting {
        Counting::Findings => "a finding of dead-block or undead-block",
        Counting::Arms => "a branch that is dead or undead on all architectures",
        Counting::Architectures => "a branch that is dead or undead on some architecture",
    };
    writeln!(
        output,
        "\nA block is an #if, #ifdef, #ifndef, #elif or #else. A defect is {defect}."
    )?;
    let model = &statistics.model;
    let types =
        Vec::from_iter(model.symbols_by_type.iter().map(|(kind, count)| format!("{count} {kind}")))
            .join(", ");
    writeln!(
        output,
        "Model: {} on {} ({types}).",
        format_count(model.symbols, "option"),
        format_count(model.architectures, "architecture")
    )?;
    writeln!(
        output,
        "Lines: {} depends on or if, {} select, {} imply, {} choice.",
        model.dependencies, model.selects, model.implies, model.choices
    )?;
    writeln!(
        output,
        "{}, with {} options on the right on average.",
        format_count(model.implications, "implication condition"),
        model.mean_symbols_implied
    )?;
    for (verb, change) in [("came", &statistics.added), ("went", &statistics.removed)]
        .into_iter()
        .flat_map(|(verb, all)| all.iter().map(move |one| (verb, one)))
    {
        writeln!(
            output,
            "{}",
            sanitize_text(&format!(
                "{verb}: {}: {} [{}]",
                change.location, change.message, change.rule
            ))
        )?;
    }
    Ok(output.write_all(if statistics.revision.is_empty() { b"" } else { b"\n" })?)
}

fn escape_latex(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        // A bracket or a star at the start of a row would belong to the `\\` before it.
        '[' | ']' | '*' => format!("{{{c}}}"),
        '\\' | '^' | '~' | '<' | '>' | '|' => format!("\\texttt{{\\char{}}}", c as u32),
        _ => c.into(),
    };
    sanitize_text(text).chars().map(escape).collect()
}

fn write_latex(statistics: &RevisionStats, output: &mut impl Write) -> Result<()> {
    let line = |row: &Row| {
        format!(
            "{} & {} \\\\\n",
            escape_latex(&row.subsystem),
            row.counts.map(|count| count.to_string()).join(" & ")
        )
    };
    let title = if statistics.revision.is_empty() {
        "subsystem".into()
    } else {
        escape_latex(&statistics.revision)
    };
    writeln!(
        output,
        "\\begin{{tabular}}{{l{}}}\n\\hline\n{title} & {} \\\\\n\\hline",
        "r".repeat(COLUMNS.len()),
        COLUMNS.join(" & ")
    )?;
    Ok(writeln!(
        output,
        "{}\\hline\n{}\\hline\n\\end{{tabular}}",
        String::from_iter(statistics.rows.iter().map(line)),
        line(&statistics.total)
    )?)
}
