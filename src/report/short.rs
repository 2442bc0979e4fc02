//! One line for each finding, as editors and `b4` read them.

use super::{Report, sanitize_text};
use crate::finding::Severity;
use anyhow::Result;
use std::io::Write;

pub(crate) fn write(report: &Report, output: &mut impl Write) -> Result<()> {
    for finding in report.findings.iter().filter(|finding| !finding.is_fixed()) {
        let level = if finding.severity() == Severity::Error { "ERROR" } else { "WARNING" };
        let cause = finding
            .caused_by()
            .and_then(|reason| reason.location)
            .filter(|location| *location != finding.location);
        let cause = cause.map_or(String::new(), |location| {
            format!(" (caused by the change to {}, line {})", location.path, location.line)
        });
        let fixed_by =
            finding.fixed_by().map_or(String::new(), |commit| format!(" (until {commit})"));
        let line = format!(
            "{}: {level}: {}{cause}{fixed_by} [{}]",
            finding.location, finding.message, finding.rule.name
        );
        writeln!(output, "{}", sanitize_text(&line))?;
    }
    Ok(())
}
