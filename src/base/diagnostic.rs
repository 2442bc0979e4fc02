//! Diagnostics about input that a parser could not interpret. No finding may depend on that input.

use super::Location;
use serde::{Deserialize, Serialize};

/// A program that reads the tree during a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Tool {
    Conf,
    Make,
    Preprocessor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DiagnosticKind {
    /// The tool rejects the input too. `check` reports a `syntax-error` finding.
    SyntaxError(Tool),
    /// The input is unreadable, exceeds a limit, or uses syntax that only the tool supports.
    /// `check` counts the file as skipped.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputDiagnostic {
    pub location: Location,
    pub kind: DiagnosticKind,
    pub message: String,
}

impl InputDiagnostic {
    pub(crate) fn syntax_error(location: Location, tool: Tool, message: impl Into<String>) -> Self {
        InputDiagnostic {
            location,
            kind: DiagnosticKind::SyntaxError(tool),
            message: message.into(),
        }
    }

    pub(crate) fn skipped(location: Location, message: impl Into<String>) -> Self {
        InputDiagnostic { location, kind: DiagnosticKind::Skipped, message: message.into() }
    }
}
