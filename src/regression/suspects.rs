//! Lists the symbols that may cause a diagnostic, the most likely first. Builds then test them.

use super::builder::UnitResult;
use super::diagnostic::Diagnostic;
use crate::base::{FileId, Name, Set, split_words};
use crate::c::{ItemKind, compute_token_key};
use crate::project::Project;
use itertools::Itertools;

/// How many macros deep the uses of an identifier are followed.
const MAX_MACRO_DEPTH: usize = 3;

const MAX_MACROS_PER_LEVEL: usize = 8;

struct SuspectSearch<'a> {
    project: &'a Project,
    result: &'a UnitResult,
    symbols: Vec<Name>,
}

/// `result` is that of the compilation of `unit` that printed `diagnostic`.
pub(super) fn list_suspects(
    project: &Project,
    unit: FileId,
    diagnostic: &Diagnostic,
    result: &UnitResult,
) -> Vec<Name> {
    let mut search = SuspectSearch { project, result, symbols: Vec::new() };
    let file = project.tree.find_file(&diagnostic.location.path).unwrap_or(unit);
    if diagnostic.message.contains("incomplete") || diagnostic.message.contains("storage size") {
        search.add_tags(file, diagnostic.location.line);
    }
    if let Some(identifier) = diagnostic.identifier {
        search.add_definitions(identifier);
        search.add_occurrences(identifier, file, &diagnostic.message);
        search.add_macros(identifier, file);
    }
    let enclosing = project.get_cached_branches(file).get_line_condition(diagnostic.location.line);
    search.symbols.extend(enclosing.collect_symbols());
    search.symbols.extend(project.scans[unit].references.iter().map(|reference| reference.name));
    let macros = search.symbols.into_iter();
    macros.filter_map(|name| project.kconfig.find_symbol_for_macro(name)).unique().collect()
}

impl SuspectSearch<'_> {
    /// Adds the symbols of the conditions that exclude `line` of `file`, the innermost first.
    fn add_excluded_line(&mut self, file: FileId, line: u32) {
        let tree = self.project.get_cached_branches(file);
        let mut branch = tree.find_branch_at_line(line);
        while let Some(index) = branch
            && !self.result.values.may_hold(&tree.get_branch_condition(branch))
        {
            let local_condition = &tree.branches[index].local_condition;
            if !self.result.values.may_hold(local_condition) {
                self.symbols.extend(local_condition.collect_symbols());
            }
            branch = tree.branches[index].parent;
        }
    }

    /// Adds what excludes a declaration of `identifier`, its file, or the `#include` of its header.
    fn add_definitions(&mut self, identifier: Name) {
        let project = self.project;
        let mut unread_files = Vec::new();
        let mut build_symbols = Vec::new();
        for (file, entry) in project.index().find_entries(compute_token_key(&identifier)) {
            if self.result.dependencies.contains(&file) {
                self.add_excluded_line(file, entry.line);
            } else if entry.kind == ItemKind::Global {
                let symbols = project.compute_build_condition(file).collect_symbols();
                build_symbols.extend(
                    symbols
                        .into_iter()
                        .rev()
                        .filter(|&name| self.result.values.get_value(name) != "y"),
                );
            } else if !project.is_host_program(file) {
                unread_files.push(file);
            }
        }
        if !unread_files.is_empty() {
            self.add_excluded_includes(unread_files);
        }
        self.symbols.extend(build_symbols);
    }

    /// Adds what excludes the `#include`s that lead from a compiled file to one of `headers`, the
    /// shortest chain first.
    fn add_excluded_includes(&mut self, headers: Vec<FileId>) {
        const MAX_CHAIN_LENGTH: usize = 6;
        let project = self.project;
        let mut visited = Set::from_iter(headers.iter().copied());
        let mut level = headers;
        for _ in 0..MAX_CHAIN_LENGTH {
            for header in std::mem::take(&mut level) {
                for (includer, include) in project.find_direct_includers(header) {
                    if self.result.dependencies.contains(&includer) {
                        self.add_excluded_line(includer, include.line);
                    } else if project.is_header(includer) && visited.insert(includer) {
                        level.push(includer);
                    }
                }
            }
        }
    }

    /// Adds what excludes any line with `identifier` in the compiled files. The index has no members.
    fn add_occurrences(&mut self, identifier: Name, own_file: FileId, message: &str) {
        let project = self.project;
        let words = split_words(message).tuple_windows();
        let mut tags = words.filter(|(keyword, _)| ["struct", "union"].contains(keyword));
        let definition = tags.next().map(|(keyword, tag)| format!("{keyword} {tag} {{"));
        let is_likely = |file: FileId| match &definition {
            Some(text) => project.tree.file_contains(&project.path(file), text),
            None => file == own_file,
        };
        let occurrences = project.search_words(&self.result.dependencies, &[identifier]);
        for (file, _) in occurrences.into_iter().sorted_by_cached_key(|(file, _)| !is_likely(*file))
        {
            for line in project.find_lines_with_word(file, &identifier) {
                self.add_excluded_line(file, line);
            }
        }
    }

    /// Adds what excludes the definitions of the structures and unions that `line` of `file` names.
    fn add_tags(&mut self, file: FileId, line: u32) {
        let text = self.project.tree.read_text(&self.project.path(file)).unwrap_or_default();
        let source_line = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
        for (keyword, tag) in split_words(source_line).tuple_windows() {
            if ["struct", "union"].contains(&keyword) {
                self.add_occurrences(tag.into(), file, &format!("{keyword} {tag}"));
            }
        }
    }

    /// Adds what selects the definitions of the macros around the uses of `identifier` in `file`.
    fn add_macros(&mut self, identifier: Name, file: FileId) {
        let project = self.project;
        let read_words = |file: FileId, first_line: u32, line_count: usize| {
            let text = project.tree.read_text(&project.path(file)).unwrap_or_default();
            let lines = text.lines().skip(first_line.saturating_sub(1) as usize);
            let mut index = 0;
            let lines = lines.take_while_inclusive(|line| {
                index += 1;
                index < line_count || line.ends_with('\\')
            });
            Vec::from_iter(lines.flat_map(split_words).map(Name::from))
        };
        let uses = project.find_lines_with_word(file, &identifier).into_iter().rev();
        let mut names = Vec::from_iter(uses.flat_map(|line| read_words(file, line - 1, 2)));
        let mut visited = Set::default();
        for _ in 0..MAX_MACRO_DEPTH {
            let level = std::mem::take(&mut names).into_iter().filter(|name| visited.insert(*name));
            let find_definitions = |name: Name| {
                let entries = project.index().find_entries(compute_token_key(&name));
                let is_compiled = |file: &FileId| self.result.dependencies.contains(file);
                let macros = entries
                    .filter(|(file, entry)| entry.kind == ItemKind::Macro && is_compiled(file));
                Some(macros.collect_vec()).filter(|definitions| !definitions.is_empty())
            };
            let definitions =
                level.filter_map(find_definitions).take(MAX_MACROS_PER_LEVEL).concat();
            for (file, entry) in definitions {
                self.add_excluded_line(file, entry.line);
                names.extend(read_words(file, entry.line, 1));
            }
        }
    }
}
