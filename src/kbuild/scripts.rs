//! The build system's own Makefiles. They are not evaluated, since they mostly depend on make's
//! command line, but their syntax errors and pattern rules are collected.

use super::missing::RuleIndex;
use super::parse;
use super::parse::{ParsedMakefile, Statement};
use crate::base::{InputDiagnostic, Location, Name, Tool, path};
use crate::tree::Tree;
use rayon::prelude::*;

/// The behavior of the build system that applies to every directory.
pub(crate) struct BuildSystem {
    pub(crate) rules: RuleIndex,
    /// Whether `$(name-)` alone makes `name.o` a composite object, as since Linux 4.16.
    pub(crate) counts_disabled_parts: bool,
    /// Until Linux 5.4, `obj-y` was compiled even in a directory that only a module led to.
    pub(crate) needs_builtin_directory: bool,
    pub(crate) diagnostics: Vec<InputDiagnostic>,
}

/// Whether the name of `file` is that of a Makefile or of a build system script.
pub(super) fn is_makefile(file: &str) -> bool {
    let name = path::file_name(file);
    name.starts_with("Makefile") || name == "Kbuild" || is_script(file)
}

/// Whether `file` is `scripts/Makefile.NAME` or `scripts/Kbuild.include`.
pub(crate) fn is_script(file: &str) -> bool {
    let suffix =
        file.strip_prefix("scripts/Makefile.").filter(|suffix| !suffix.contains(['.', '/', '~']));
    file == "scripts/Kbuild.include"
        || suffix.is_some_and(|suffix| !["orig", "rej"].contains(&suffix))
}

/// Parses the Makefile at `path`. An unreadable file yields no statements and one diagnostic.
pub(crate) fn parse_file(tree: &Tree, path: Name) -> ParsedMakefile {
    match tree.read_text(&path) {
        Ok(text) => parse::parse_makefile(path, &text, tree.dialect.prefix),
        Err(error) => ParsedMakefile {
            diagnostics: vec![describe_read_error(path, &error)],
            ..ParsedMakefile::default()
        },
    }
}

pub(crate) fn describe_read_error(path: Name, error: &std::io::Error) -> InputDiagnostic {
    InputDiagnostic::skipped(Location { path, line: 1 }, format!("cannot read this file: {error}"))
}

/// Returns the statements of `file`, including those in conditionals.
fn flatten_statements(file: &ParsedMakefile) -> Vec<&Statement> {
    let mut statements = Vec::from_iter(&file.statements);
    let mut index = 0;
    while let Some(&statement) = statements.get(index) {
        if let Statement::If { branches, .. } = statement {
            statements.extend(branches.iter().flatten());
        }
        index += 1;
    }
    statements
}

/// Returns the diagnostics of a file that is not evaluated, as if make took every branch.
pub(crate) fn find_diagnostics(file: &ParsedMakefile) -> Vec<InputDiagnostic> {
    let invalid_lines =
        flatten_statements(file).into_iter().filter_map(|statement| match statement {
            Statement::Invalid(location, message) => {
                Some(InputDiagnostic::syntax_error(*location, Tool::Make, *message))
            }
            _ => None,
        });
    file.diagnostics.iter().cloned().chain(invalid_lines).collect()
}

impl BuildSystem {
    pub(crate) fn from_tree(tree: &Tree) -> BuildSystem {
        let has_scripts = tree.contains_file("scripts/Makefile.build");
        let paths = tree.paths_below("scripts").par_iter();
        let paths = paths.filter(|file| has_scripts && is_script(file));
        let files: Vec<ParsedMakefile> = paths.map(|&path| parse_file(tree, path)).collect();
        let scripts = ["scripts/Makefile.build", "scripts/Makefile.lib"]
            .map(|file| tree.read_text(file).unwrap_or_default());
        let contains =
            |text: &str| !has_scripts || scripts.iter().any(|script| script.contains(text));
        BuildSystem {
            rules: RuleIndex::from_build_system(tree, files.iter().flat_map(flatten_statements)),
            counts_disabled_parts: contains("$3 -)") || contains("$(m:.o=-))"),
            needs_builtin_directory: !has_scripts || scripts[0].contains("ifdef need-builtin"),
            diagnostics: files.iter().flat_map(find_diagnostics).collect(),
        }
    }
}
