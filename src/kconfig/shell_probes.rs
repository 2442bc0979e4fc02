//! Evaluates the probes with a real toolchain. `conf` runs their commands sequentially; here all
//! commands that do not depend on a pending output run as one batch.

use super::ast::{Entry, EntryKind, KconfigStatement};
use super::macros::{MacroExpander, ShellEnvironment, is_unknown, restore_references};
use super::spec::{Probe, Spec};
use crate::base::{Location, MAX_NESTING, Map, Name};
use anyhow::{Result, anyhow, bail};
use itertools::{Either, Itertools};

/// The number of bytes of a command's output that `conf` reads.
const MAX_OUTPUT_BYTES: usize = 4095;

impl Spec {
    /// Returns the value of each probe. `environment` holds the variables that make exports to
    /// `conf`. `run_commands` returns the standard output of each command.
    pub(crate) fn evaluate_probes(
        &self,
        environment: Map<String, String>,
        mut run_commands: impl FnMut(&[String]) -> Result<Vec<Vec<u8>>>,
    ) -> Result<Map<Name, Name>> {
        let mut shell = ShellEnvironment { environment, ..ShellEnvironment::default() };
        for _ in 0..MAX_NESTING {
            let values = self.expand_probes(&shell)?;
            let commands = Vec::from_iter(shell.pending_commands.take());
            if commands.is_empty() {
                return Ok(values);
            }
            let outputs = run_commands(&commands)?.into_iter().map(|mut output| {
                output.truncate(MAX_OUTPUT_BYTES);
                String::from_utf8_lossy(&output).trim_end_matches('\n').replace('\n', " ")
            });
            shell.outputs.extend(commands.into_iter().zip(outputs));
        }
        bail!(
            "a chain of $(shell,…) commands that use each other's output is longer than {MAX_NESTING}"
        )
    }

    /// Hashes all Kconfig text on which the values of the probes depend.
    pub(crate) fn compute_probe_digest(&self) -> u128 {
        let headings = self.list_probed_headings().map(|entry| ("", 1, entry.name.as_str()));
        let lines = self.list_macro_uses().map(|line| match line {
            Either::Left(KconfigStatement::Assign { name, operator, value, .. }) => {
                (name.as_str(), *operator as u8, value.as_str())
            }
            Either::Left(KconfigStatement::Call(_, text)) => (text.as_str(), 0, ""),
            Either::Left(_) => Default::default(),
            Either::Right(probe) => ("", 0, probe.text.as_str()),
        });
        crate::cache::compute_digest(&Vec::from_iter(lines.chain(headings)))
    }

    /// Each word of the macros and probes that could name an environment variable, with its line.
    pub(crate) fn list_probe_words(&self) -> impl Iterator<Item = (Location, &str)> {
        let texts = self.list_macro_uses().filter_map(|line| match line {
            Either::Left(KconfigStatement::Assign { location, value, .. }) => {
                Some((*location, value.as_str()))
            }
            Either::Left(KconfigStatement::Call(location, text)) => {
                Some((*location, text.as_str()))
            }
            Either::Left(_) => None,
            Either::Right(probe) => Some((probe.location, probe.text.as_str())),
        });
        texts.flat_map(|(location, text)| {
            crate::base::split_words(text).map(move |word| (location, word))
        })
    }

    /// Returns the lines that assign or call macros, and the probes, in source order.
    fn list_macro_uses(&self) -> impl Iterator<Item = Either<&KconfigStatement, &Probe>> {
        let lines = self.macro_lines.iter().map(|(index, line)| (*index, Either::Left(line)));
        let probes = self.probes.iter().map(Either::Right).enumerate();
        lines.merge_by(probes, |line, probe| line.0 <= probe.0).map(|(_, line)| line)
    }

    fn expand_probes(&self, shell: &ShellEnvironment) -> Result<Map<Name, Name>> {
        let mut macros = MacroExpander::with_shell(shell, &self.architecture);
        let mut values = Map::default();
        let add_location = |location: Location| move |message| anyhow!("{location}: {message}");
        for line in self.list_macro_uses() {
            match line {
                Either::Left(KconfigStatement::Assign { location, name, operator, value }) => {
                    macros
                        .assign(*location, name, *operator, value)
                        .map_err(add_location(*location))?
                }
                Either::Left(KconfigStatement::Call(location, text)) => {
                    macros.expand(text, *location).map_err(add_location(*location))?;
                }
                Either::Left(_) => {}
                Either::Right(&Probe { text, location }) => {
                    values.insert(
                        text,
                        Name::from(
                            &macros.expand(&text, location).map_err(add_location(location))?,
                        ),
                    );
                }
            }
        }
        for entry in self.list_probed_headings() {
            let text = restore_references(&entry.name);
            let heading =
                macros.expand(&text, entry.location).map_err(add_location(entry.location))?;
            values.insert(entry.name, Name::from(&heading));
        }
        Ok(values)
    }

    /// The menus and comments whose prompt has a probe, like `Compiler: $(CC_VERSION_TEXT)`.
    fn list_probed_headings(&self) -> impl Iterator<Item = &Entry> {
        self.nodes.iter().map(|node| &*node.entry).filter(|entry| {
            matches!(entry.kind, EntryKind::Menu | EntryKind::Comment) && is_unknown(&entry.name)
        })
    }
}
