use crate::check::{Pass, Rule};
use crate::cli::Exit;
use crate::cli::output::stdout;
use crate::finding::Severity;
use crate::rules;
use crate::rules::RULES;
use anyhow::Result;
use clap::Args;
use std::io::Write;

/// List the rules, or explain one
#[derive(Args)]
#[command(after_help = "Examples:
  coroner rules
  coroner rules unmet-dependency")]
pub(crate) struct Rules {
    rule: Option<String>,
    /// Print the whole manual, as docs/rules.md has it
    #[arg(long, conflicts_with = "rule")]
    markdown: bool,
}

fn describe_default(rule: &Rule) -> String {
    let level = if rule.severity == Severity::Error { "error" } else { "warning" };
    let state = match rule.pass {
        Pass::Build => "on for commits",
        _ if rule.is_for_changes => "on for changes",
        _ if rule.is_default => "on",
        _ => "off",
    };
    format!("{level}, {state}")
}

/// Returns the first line of the manual of `rule`.
pub(crate) fn get_summary(rule: &Rule) -> &'static str {
    rule.manual.lines().next().unwrap_or_default()
}

impl Rules {
    pub(crate) fn run(self) -> Result<Exit> {
        let mut out = stdout();
        if let Some(name) = &self.rule {
            let rule = rules::find_rule(name)?;
            writeln!(
                out,
                "{} ({} by default)\n\n{}",
                rule.name,
                describe_default(rule),
                rule.manual
            )?;
        } else if self.markdown {
            writeln!(
                out,
                "# Rules\n\n`coroner rules --markdown` writes this page from the files under `src/rules/`."
            )?;
            for rule in RULES {
                writeln!(
                    out,
                    "\n## {}\n\n*{} by default*\n\n{}",
                    rule.name,
                    describe_default(rule),
                    rule.manual
                )?;
            }
        } else {
            for rule in RULES {
                writeln!(
                    out,
                    "{:<23}{:<25}{}",
                    rule.name,
                    describe_default(rule),
                    get_summary(rule)
                )?;
            }
        }
        out.flush()?;
        Ok(Exit::Clean)
    }
}
