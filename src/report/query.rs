//! Prints the output of `why` and `config`.

use super::excerpts::Excerpts;
use super::sanitize_text;
use crate::base::{format_count, format_list};
use crate::kconfig::Spec;
use crate::kconfig::dotconfig::encode;
use crate::model::InvalidAssignment;
use crate::query::{RequestConflict, Section, SymbolChange};
use crate::tree::Tree;
use anyhow::Result;
use codespan_reporting::diagnostic::{Diagnostic, LabelStyle};
use codespan_reporting::term::termcolor::WriteColor;
use std::io::Write;

pub(crate) fn write_sections(
    title: &str,
    sections: &[Section],
    output: &mut impl Write,
) -> Result<()> {
    writeln!(output, "{}", sanitize_text(title))?;
    for (heading, lines) in sections {
        writeln!(
            output,
            "\n{}{}",
            sanitize_text(heading),
            if lines.is_empty() { "" } else { ":" }
        )?;
        lines.iter().try_for_each(|line| writeln!(output, "    {}", sanitize_text(line)))?;
    }
    Ok(())
}

pub(crate) fn write_changes(
    changes: &[SymbolChange],
    file: &str,
    output: &mut impl Write,
) -> Result<()> {
    for SymbolChange { symbol: option, from, to, reason: why } in changes {
        let line = encode(&format!("{option}: {from} → {to}  ({why})"));
        writeln!(output, "{}", sanitize_text(&String::from_utf8_lossy(&line)))?;
    }
    Ok(writeln!(
        output,
        "wrote {}; {} changed",
        sanitize_text(file),
        format_count(changes.len(), "option")
    )?)
}

pub(crate) fn write_conflict(
    tree: &Tree,
    conflict: &RequestConflict,
    output: &mut impl WriteColor,
) -> Result<()> {
    let mut excerpts = Excerpts::new(tree);
    let labels = conflict
        .reasons
        .iter()
        .filter_map(|reason| excerpts.label(LabelStyle::Primary, reason.location?, &reason.text));
    let notes = conflict
        .reasons
        .iter()
        .filter(|reason| reason.location.is_none())
        .map(|reason| sanitize_text(&reason.text));
    let together = if conflict.requests.len() > 1 { " together" } else { "" };
    let message = format!(
        "no configuration of this architecture and toolchain has {}{together}",
        format_list(&conflict.requests)
    );
    let diagnostic = Diagnostic::error()
        .with_message(sanitize_text(&message))
        .with_labels(labels.collect())
        .with_notes(notes.collect());
    excerpts.emit(&diagnostic, output)
}

pub(crate) fn write_objections(
    tree: &Tree,
    spec: &Spec,
    file: &str,
    assignments: &[InvalidAssignment],
    output: &mut impl Write,
) -> Result<()> {
    for InvalidAssignment { setting, symbol: option, reason: why } in assignments {
        let prefix = tree.dialect.prefix;
        let location = spec.get_symbol_location(*option);
        let line = format!(
            "{file}:{}: {prefix}{}={} is not allowed: {why} ({location})",
            setting.line, setting.name, setting.value
        );
        writeln!(output, "{}", sanitize_text(&line))?;
    }
    Ok(())
}
