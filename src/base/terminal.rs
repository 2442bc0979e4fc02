//! Prints text from a tree safely.

use std::io::Write;

/// Prints `line` on stderr. A closed stderr is not an error.
pub(crate) fn print_to_stderr(line: &str) {
    let _ = std::io::stderr().write_all((sanitize_text(line) + "\n").as_bytes());
}

/// Replaces the control characters of `text`, which a terminal would interpret.
pub(crate) fn sanitize_text(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}
