//! Output formats, one file each. No other module formats findings.

mod baseline;
mod campaign;
mod campaign_page;
mod config_diff;
mod csv;
mod excerpts;
mod html;
mod human;
mod json;
mod mutants;
mod query;
mod reduction;
mod sarif;
mod short;
mod stats;
mod summary;

pub(crate) use crate::base::{print_to_stderr, sanitize_text};
pub(crate) use baseline::Baseline;
pub(crate) use campaign::{
    format_campaign_json, format_campaign_lines, format_outcomes, write_campaign_csv,
};
pub(crate) use campaign_page::format_campaign_page;
pub(crate) use config_diff::write_differences;
pub(crate) use human::print_diagnostics;
pub(crate) use mutants::{format_mutants_json, format_mutants_lines};
pub(crate) use query::{write_changes, write_conflict, write_objections, write_sections};
pub(crate) use reduction::{format_reduction_json, format_reduction_lines};
pub(crate) use stats::{Statistics, StatsFormat};
pub(crate) use summary::RunSummary;

use crate::base::InputDiagnostic;
use crate::finding::Finding;
use crate::tree::Tree;
use anyhow::Result;
use codespan_reporting::term::termcolor::WriteColor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Human,
    Short,
    Json,
    Sarif,
    Csv,
    Html,
}

pub(crate) struct Report<'a> {
    pub(crate) tree: &'a Tree,
    /// The confirmed ones first, and each group by path and line.
    pub(crate) findings: &'a [Finding],
    /// How many candidates a build refuted.
    pub(crate) refuted: usize,
    pub(crate) problems: &'a [InputDiagnostic],
    /// `None` for `stats`, which has counts of its own.
    pub(crate) summary: Option<&'a RunSummary>,
    /// Whether the human format omits its summary.
    pub(crate) is_quiet: bool,
}

impl Report<'_> {
    pub(crate) fn write(&self, format: Format, output: &mut impl WriteColor) -> Result<()> {
        match format {
            Format::Human => human::write(self, output),
            Format::Short => short::write(self, output),
            Format::Json => json::write(self, output),
            Format::Sarif => sarif::write(self, output),
            Format::Html => html::write(self, &[], output),
            Format::Csv => csv::write(self, output),
        }
    }

    fn list_architecture_names(&self, finding: &Finding) -> Vec<&'static str> {
        let all = &self.tree.dialect.architectures;
        finding.architectures.iter().map(|&id| all[id].name.as_str()).collect()
    }
}
