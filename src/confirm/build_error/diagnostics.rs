//! Recognizes the diagnostic of a compiler or linker that an error site predicts.

use crate::base::split_words;
use crate::build::{ErrorLine, LocatedMessage};
use crate::finding::ErrorSite;
use crate::sema::BuildErrorKind;

/// The flags that enable the warnings which sites predict. `W=1` includes them.
pub(super) const WARNING_FLAGS: [&str; 6] = [
    "-Wunused-function",
    "-Wunused-variable",
    "-Wunused-const-variable",
    "-Wunused-but-set-variable",
    "-Wunused-label",
    "-Wmissing-prototypes",
];

/// Returns the message of the first diagnostic in `log` that concerns `site`.
pub(super) fn find_diagnostic(log: &str, site: &ErrorSite) -> Option<String> {
    let lines: Vec<&str> = log.lines().collect();
    let index = (0..lines.len()).find(|&index| starts_with_diagnostic(&lines[index..], site))?;
    let line = lines[index];
    let labels = ["error: ", "warning: ", "undefined", "multiple definition"];
    let offset = labels.iter().find_map(|label| line.find(label));
    Some(line[offset.unwrap_or(0)..].into())
}

/// Returns whether the first of `lines` is a diagnostic about `site`.
fn starts_with_diagnostic(lines: &[&str], site: &ErrorSite) -> bool {
    let line = lines[0];
    let has_identifier = |text: &str| split_words(text).any(|word| word == site.identifier);
    let has_any = |texts: &[&str]| texts.iter().any(|text| line.contains(text));
    let error_message = ErrorLine::parse(line).map(|error| error.message_without_suggestion());
    let is_at_site = || {
        LocatedMessage::parse(line).is_some_and(|message| {
            message.line == site.location.line
                && message.path.ends_with(crate::base::path::file_name(&site.location.path))
        })
    };
    let is_diagnostic = error_message.is_some() || line.contains("warning: ");
    match site.kind {
        BuildErrorKind::Unresolved => line.contains("undefined") && has_identifier(line),
        BuildErrorKind::RejectedImport => line.contains("modpost") && has_identifier(line),
        BuildErrorKind::MultiplyDefined => {
            has_any(&["multiple definition", "duplicate symbol"]) && has_identifier(line)
        }
        BuildErrorKind::Undeclared | BuildErrorKind::NotIncluded => {
            // Some compilers only warn about an implicit declaration, and then the link fails.
            let is_implicit = has_any(&["undefined reference", "implicit declaration"])
                && has_identifier(
                    line.split_once("did you mean").map_or(line, |(message, _)| message),
                );
            // These messages name the variable, not its type.
            let is_incomplete = error_message.is_some()
                && has_any(&["incomplete", "undefined type", "storage size"])
                && is_at_site();
            error_message.is_some_and(has_identifier) || is_implicit || is_incomplete
        }
        BuildErrorKind::MissingHeader => {
            error_message.is_some_and(|message| message.contains(site.identifier.as_str()))
        }
        BuildErrorKind::FailedAssertion => error_message.is_some() && line.contains("BUILD_BUG"),
        // Some diagnostics have the identifier only in the source line that they quote.
        BuildErrorKind::Mismatched => {
            is_diagnostic && lines.iter().take(2).any(|line| has_identifier(line))
        }
        // If one definition is a macro, the error is about its expansion.
        BuildErrorKind::Redefined => {
            error_message.is_some()
                && (is_at_site() || lines.iter().take(2).any(|line| has_identifier(line)))
        }
        BuildErrorKind::MissingPrototype => {
            is_diagnostic && line.contains("no previous prototype") && has_identifier(line)
        }
        BuildErrorKind::Unused => {
            is_at_site() && has_identifier(line) && has_any(&["unused", "not used", "not needed"])
        }
    }
}
