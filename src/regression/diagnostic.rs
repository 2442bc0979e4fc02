//! The errors and warnings about one translation unit.

use crate::base::{Location, Name, path};
use crate::build::{LocatedMessage, MessageLevel, normalize_message};
use crate::tree::Tree;
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;

/// The tool that prints a diagnostic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Compiler,
    Linker,
    Modpost,
}

#[derive(Clone, Debug)]
pub(super) struct Diagnostic {
    pub(super) stage: Stage,
    pub(super) is_error: bool,
    pub(super) location: Location,
    pub(super) identifier: Option<Name>,
    pub(super) message: String,
    /// What the build showed.
    pub(super) observed: String,
}

impl Diagnostic {
    /// Returns a text that is equal for the same diagnostic in another revision or configuration.
    pub(super) fn compute_key(&self) -> String {
        static HINTS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"; did you mean .*| \[-W.*\]$| \(first use.*| [{(]aka [^})]*[})]")
                .expect("the pattern is valid")
        });
        normalize_message(&HINTS.replace_all(&self.message, ""))
    }

    /// Returns the name of the header, if the preprocessor did not find one.
    pub(super) fn get_missing_header(&self) -> Option<&str> {
        let header = self.message.strip_suffix(": No such file or directory");
        Some(header.or(self.message.strip_suffix(" file not found"))?.trim_matches('\''))
    }
}

/// Returns the path in `tree` of a file that a tool names `printed_path`.
pub(super) fn find_tree_path(tree: &Tree, sources: &Path, printed_path: &str) -> Option<Name> {
    let relative = Path::new(printed_path).strip_prefix(sources).ok().and_then(Path::to_str);
    let path = path::join("", relative.unwrap_or(printed_path))?;
    tree.contains_file(&path).then(|| path.into())
}

/// Parses the `log` of compiling `unit`, whose sources are below `sources`. A diagnostic within a
/// macro gets the location of the outermost use of that macro.
pub(super) fn parse_compiler_log(
    tree: &Tree,
    sources: &Path,
    unit: Name,
    log: &str,
) -> Vec<Diagnostic> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"'([A-Za-z_]\w*)'").expect("the pattern is valid"));
    let find_identifier = |text: &str| {
        let text = text.split_once("did you mean").map_or(text, |(text, _)| text);
        let text = text.split_once("no member named").map_or(text, |(_, text)| text);
        QUOTED.captures(text).map(|captures| Name::from(&captures[1]))
    };
    let source_prefix = format!("{}/", sources.display());
    let mut diagnostics: Vec<Diagnostic> = Vec::new();
    let mut is_in_expansion = false;
    for line in log.lines().filter_map(LocatedMessage::parse) {
        let path = find_tree_path(tree, sources, line.path);
        let location = path.map(|path| Location { path, line: line.line.max(1) });
        let message = line.message.replace(&source_prefix, "");
        if line.level == MessageLevel::Note {
            // The notes after any other note explain that note's location.
            is_in_expansion &= message.contains(" of macro '");
            if is_in_expansion && let Some(diagnostic) = diagnostics.last_mut() {
                diagnostic.location = location.unwrap_or(diagnostic.location);
                if diagnostic.message.contains("__compiletime_assert_") {
                    diagnostic.identifier = find_identifier(&message);
                }
            }
            continue;
        }
        is_in_expansion = true;
        let is_error = line.level == MessageLevel::Error;
        let label = if is_error { "error" } else { "warning" };
        diagnostics.push(Diagnostic {
            stage: Stage::Compiler,
            is_error,
            location: location.unwrap_or(Location { path: unit, line: 1 }),
            identifier: find_identifier(&message),
            observed: format!("compiling {unit} gives \"{label}: {message}\""),
            message,
        });
    }
    diagnostics
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diagnostics_in_macros_are_located_at_the_outermost_use() {
        let tree = Tree::open("corpus/demo".as_ref()).unwrap();
        let log = "\
/s/./include/x.h:5:2: error: call to '__compiletime_assert_7' declared with attribute error: failed
/s/include/x.h:9:1: note: in expansion of macro 'BUILD_BUG'
/s/drivers/lamp.c:3:9: note: in expansion of macro 'PMD_ORDER'
    3 | a.c:1: error: quoted source
/s/drivers/../drivers/lamp.c:4:1: warning: 'struct a' has no member named 'b'; did you mean 'c'?
/s/drivers/lamp.c:1:1: note: declared here
/s/drivers/lamp.c:2:1: note: in expansion of macro 'DECLARE'
";
        let diagnostics = parse_compiler_log(&tree, "/s".as_ref(), "main.c".into(), log);
        let summary = diagnostics.iter().map(|diagnostic| {
            let identifier = diagnostic.identifier.unwrap();
            format!("{} {} {identifier}", diagnostic.location, diagnostic.is_error)
        });
        let expected = ["drivers/lamp.c:3 true PMD_ORDER", "drivers/lamp.c:4 false b"];
        assert_eq!(Vec::from_iter(summary), expected);
        assert_eq!(diagnostics[1].compute_key(), "'struct a' has no member named 'b'");
    }
}
