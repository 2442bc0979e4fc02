//! Resolves `source` lines, and checks that each file closes the blocks that it opens.

use super::Elaborator;
use super::generated::may_exist_at_build_time;
use crate::base::{InputDiagnostic, Location, MAX_NESTING, Name, NodeId, path};
use crate::kconfig::ast::EntryKind;
use crate::kconfig::macros::{is_unknown, normalize_variables};
use crate::kconfig::parse;

/// The maximum number of entries of one architecture. Linux has 20,000.
const MAX_ENTRIES: usize = 2_000_000;

/// The maximum number of files that one architecture may source, including repeats.
const MAX_SOURCES: usize = 200_000;

impl Elaborator<'_> {
    fn skip_source(&mut self, location: Location, message: String) {
        self.diagnostics.push(InputDiagnostic::skipped(location, message));
        self.spec.is_incomplete = true;
    }

    fn reject_source(&mut self, location: Location, message: String) {
        self.reject_line(location, message);
        self.spec.is_incomplete = true;
    }

    /// Elaborates the file `path`, which the line at `location` sources.
    pub(super) fn elaborate_file(&mut self, path: Name, location: Location) {
        if self.open_files.iter().any(|(open, _)| *open == path) {
            return self.reject_source(location, format!("{path} sources itself"));
        }
        if self.open_files.len() > MAX_NESTING
            || self.spec.nodes.len() > MAX_ENTRIES
            || self.spec.files.len() > MAX_SOURCES
        {
            let limits =
                format!("{MAX_NESTING} nested files, {MAX_SOURCES} files or {MAX_ENTRIES} entries");
            return self.skip_source(location, format!("{path} is past the limit of {limits}"));
        }
        if self.grammar.rejects_second_source
            && !path::is_c_source(&path)
            && !self.sourced_files.insert(path)
        {
            return self
                .reject_line(location, format!("this tree's conf cannot source {path} twice"));
        }
        let discovered_file;
        let (file, is_discovered) = match self.parsed.get(&path) {
            Some(file) => (&**file, self.tree.dialect.is_foreign(&path)),
            None => match parse::read_file(self.tree, path, self.grammar) {
                Ok(file) => {
                    discovered_file = file;
                    (&discovered_file, true)
                }
                Err(error) if self.is_certainly_missing(&path) => {
                    return self.reject_source(location, format!("cannot read {path}: {error}"));
                }
                Err(error) => {
                    return self.skip_source(location, format!("cannot read {path}: {error}"));
                }
            },
        };
        self.diagnostics.extend(file.diagnostics.iter().cloned());
        if let Some(last_line) = file.unterminated_line
            && self.open_files.is_empty()
            && self.grammar.requires_final_newline
        {
            self.reject_line(last_line, "the last line of the root file does not end in a newline");
        }
        self.open_files.push((path, self.spec.nodes.next_idx()));
        self.spec.files.push(path);
        let outer_block_count = self.open_blocks.len();
        for statement in &file.statements {
            self.elaborate_statement(statement, outer_block_count, is_discovered);
        }
        self.reject_unclosed_blocks(outer_block_count);
        self.open_files.pop();
    }

    /// Whether the configurator fails because the sourced file `path` does not exist. One that expands
    /// patterns may ignore a path without a match.
    fn is_certainly_missing(&self, path: &str) -> bool {
        let may_be_ignored = !self.grammar.lacks_source_patterns
            && (self.grammar.is_conf || self.tree.dialect.is_open_ended);
        let is_root = self.open_files.is_empty();
        !self.tree.contains_file(path)
            && !is_root
            && !may_be_ignored
            && !may_exist_at_build_time(self.tree, path)
    }

    /// Closes the innermost block of `kind` among those that the current file opened.
    pub(super) fn end_block(
        &mut self,
        kind: EntryKind,
        location: Location,
        outer_block_count: usize,
    ) {
        let own_blocks = self.open_blocks[outer_block_count..].iter().rev();
        let is_match = |&node: &NodeId| self.spec.entry(node).kind == kind;
        if let Some(inner_count) = own_blocks.take(MAX_NESTING).position(is_match) {
            self.reject_unclosed_blocks(self.open_blocks.len() - inner_count);
            self.open_blocks.pop();
            return;
        }
        self.reject_line(location, format!("this 'end{0}' has no '{0}'", kind.keyword()));
        // The missing opening line may precede any entry of the file.
        let end = self.spec.nodes.next_idx();
        let first = self
            .open_files
            .last_mut()
            .map_or(NodeId::new(0), |(_, first)| std::mem::replace(first, end));
        self.mark_unread(first..end);
    }

    /// Reports and closes all open blocks but the first `kept_count`.
    fn reject_unclosed_blocks(&mut self, kept_count: usize) {
        let unclosed = self.open_blocks.split_off(kept_count);
        if let Some(&first) = unclosed.first() {
            self.mark_unread(first..self.spec.nodes.next_idx());
        }
        for node in unclosed {
            let entry = self.spec.entry(node);
            // The opening line of a damaged block has its own diagnostic, and may be misplaced help text.
            if !entry.is_damaged {
                let message = format!("this '{0}' has no 'end{0}'", entry.kind.keyword());
                self.reject_line(entry.location, message);
            }
        }
    }

    /// Resolves the `source` path `literal` relative to the directory `base`. It may be a pattern
    /// that matches many files, or name a file that the build generates.
    pub(super) fn elaborate_source(
        &mut self,
        literal: &str,
        location: Location,
        base: &str,
        is_optional: bool,
    ) {
        let normalized = normalize_variables(literal);
        let sources = &self.tree.dialect.sources;
        let is_match = |(pattern, _): &(&String, _)| {
            globset::Glob::new(pattern)
                .is_ok_and(|glob| glob.compile_matcher().is_match(&normalized))
        };
        let mut replacement = sources.get(&normalized);
        if replacement.is_none() && normalized.contains('$') {
            replacement = sources.iter().find(is_match).map(|(_, replacement)| replacement);
        }
        if replacement.is_some_and(String::is_empty) {
            return;
        }
        let expanded = self.macros.expand(replacement.unwrap_or(&normalized), location).ok();
        let resolved = expanded.filter(|path| !is_unknown(path));
        let Some(path) = resolved.and_then(|path| path::join(base, &path)) else {
            return self.skip_source(location, format!("cannot find \"{normalized}\" in the tree"));
        };
        let is_pattern = path.contains(['*', '?', '[', '{']) && !self.tree.contains_file(&path);
        if replacement.is_none() && !self.supports_source_path(literal, &normalized, is_pattern) {
            self.reject_line(
                location,
                format!("this tree's conf does not expand the path \"{literal}\""),
            );
        }
        if is_pattern {
            // A pattern may also match what the files before it have sourced.
            for path in self.tree.find_matching_files(&path) {
                if replacement.is_none() || !self.spec.files.contains(&path) {
                    self.elaborate_file(path, location);
                }
            }
        } else if is_optional && !self.tree.contains_file(&path) {
            self.spec.files.push(Name::from(&path));
        } else {
            self.elaborate_file(self.tree.resolve_template(&path), location);
        }
    }

    /// `normalized` is `literal` after [`normalize_variables`].
    fn supports_source_path(&self, literal: &str, normalized: &str, is_pattern: bool) -> bool {
        // A template's `INSERT` line becomes a pattern, which `conf` never sees.
        if !self.grammar.lacks_source_patterns || !self.tree.dialect.generated.is_empty() {
            return true;
        }
        let has_foreign_variable =
            if self.grammar.lacks_macros { literal.contains("$(") } else { literal != normalized };
        !is_pattern && !has_foreign_variable
    }
}
