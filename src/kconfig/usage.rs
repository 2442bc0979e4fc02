//! How the Kconfig files of all architectures use each symbol. It needs no elaboration.

use super::Kconfig;
use super::ast::{Attribute, Entry, EntryKind, KconfigStatement, Term};
use crate::base::{Map, Name, split_words};

#[derive(Default)]
pub(crate) struct SymbolUsage {
    /// The symbols that select it, each with the path of its Kconfig file.
    pub(crate) selectors: Vec<(Name, Name)>,
    /// The number of `depends on` and `if` lines that name it.
    pub(crate) dependent_count: usize,
    /// Whether an expression of another entry names it.
    pub(crate) is_read: bool,
    /// The targets of its `select` and `imply` lines.
    pub(crate) selected_symbols: Vec<Name>,
    /// Whether it has a special meaning for `conf`, like the symbol that enables modules.
    pub(crate) is_special: bool,
    pub(crate) has_prompt: bool,
}

impl Kconfig {
    /// Returns the usage of each symbol that a Kconfig file names.
    pub(crate) fn index_usage(&self, is_foreign: impl Fn(&str) -> bool) -> Map<Name, SymbolUsage> {
        let mut usage = Map::default();
        let is_sourced =
            |path: &Name| self.sourced.as_ref().is_none_or(|paths| paths.contains(path));
        let files = self.specs.parsed.iter();
        for (_, file) in files.filter(|(path, _)| !is_foreign(path) || is_sourced(path)) {
            for statement in &file.statements {
                if let KconfigStatement::Entry(entry) = statement {
                    add_entry(&mut usage, entry);
                }
            }
        }
        usage
    }
}

fn add_entry(usage: &mut Map<Name, SymbolUsage>, entry: &Entry) {
    let is_config = entry.kind == EntryKind::Config;
    for property in &entry.properties {
        let mut read_terms = Vec::new();
        match &property.attribute {
            Attribute::Select(target) | Attribute::Imply(target) => {
                let targets = list_possible_symbols(*target);
                usage.entry(entry.name).or_default().selected_symbols.extend(targets);
                if let (Attribute::Select(_), Some(name)) =
                    (&property.attribute, target.as_symbol())
                {
                    usage
                        .entry(name)
                        .or_default()
                        .selectors
                        .push((entry.name, entry.location.path));
                }
                if let Some(condition) = &property.condition {
                    condition.visit_terms(&mut |term| read_terms.push(term));
                }
            }
            _ => property.visit_terms(&mut |term| read_terms.push(term)),
        }
        match &property.attribute {
            Attribute::Prompt if is_config => {
                usage.entry(entry.name).or_default().has_prompt = true
            }
            Attribute::Modules
            | Attribute::Transitional
            | Attribute::Environment(_)
            | Attribute::Unwritten => usage.entry(entry.name).or_default().is_special = true,
            Attribute::Depends(expression) => {
                for name in expression.collect_symbols() {
                    usage.entry(name).or_default().dependent_count += 1;
                }
            }
            _ => {}
        }
        for name in read_terms.into_iter().flat_map(list_possible_symbols) {
            if !is_config || name != entry.name {
                usage.entry(name).or_default().is_read = true;
            }
        }
    }
}

/// Returns the symbol of `term`, or each word of it if it is a macro call.
fn list_possible_symbols(term: Term) -> Vec<Name> {
    match term {
        Term::Macro { text, .. } => split_words(&text).map(Name::from).collect(),
        _ => Vec::from_iter(term.as_symbol()),
    }
}
