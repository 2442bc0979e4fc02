//! Renders diagnostics with their source lines.

use super::sanitize_text;
use crate::base::{Location, Map, Name};
use crate::tree::Tree;
use anyhow::Result;
use codespan_reporting::diagnostic::{Diagnostic, Label, LabelStyle};
use codespan_reporting::files::{Files, SimpleFiles};
use codespan_reporting::term::termcolor::WriteColor;
use codespan_reporting::term::{self, Config};

/// The source files that have been quoted so far.
pub(crate) struct Excerpts<'a> {
    tree: &'a Tree,
    files: SimpleFiles<String, String>,
    ids: Map<Name, usize>,
}

impl<'a> Excerpts<'a> {
    pub(crate) fn new(tree: &'a Tree) -> Self {
        Excerpts { tree, files: SimpleFiles::new(), ids: Map::default() }
    }

    /// Underlines a line without its indentation. `None` if the file has no such line.
    pub(crate) fn label(
        &mut self,
        style: LabelStyle,
        location: Location,
        text: &str,
    ) -> Option<Label<usize>> {
        let id = *self.ids.entry(location.path).or_insert_with(|| {
            let mut source = self.tree.read_text(&location.path).unwrap_or_default();
            let is_plain =
                |byte: u8| (b' '..=b'~').contains(&byte) | (byte == b'\t') | (byte == b'\n');
            if !source.bytes().fold(true, |all, byte| all & is_plain(byte)) {
                source = source
                    .replace("\r\n", "\n")
                    .replace(|c: char| c.is_control() && !"\t\n".contains(c), " ");
            }
            self.files.add(sanitize_text(&location.path), source)
        });
        let range = self.files.line_range(id, (location.line as usize).checked_sub(1)?).ok()?;
        let line = &self.files.source(id).ok()?[range.clone()];
        let start = range.start + line.len() - line.trim_start().len();
        let range = start..start + line.trim().len();
        (!range.is_empty()).then(|| Label::new(style, id, range).with_message(sanitize_text(text)))
    }

    pub(crate) fn emit(
        &self,
        diagnostic: &Diagnostic<usize>,
        output: &mut impl WriteColor,
    ) -> Result<()> {
        let config = Config { tab_width: 8, ..Config::default() };
        Ok(term::emit_to_write_style(output, &config, &self.files, diagnostic).map_err(
            |error| match error {
                codespan_reporting::files::Error::Io(error) => error,
                other => std::io::Error::other(other),
            },
        )?)
    }
}
