//! Resolves `source` lines and macros from an architecture's root file, and builds its [`Spec`].

mod checks;
mod generated;
mod sources;
mod symbols;

use super::ast::*;
use super::conf_behavior::ConfBehavior;
use super::constraints::UserConstraints;
use super::grammar::Grammar;
use super::macros::{MacroError, MacroExpander, is_unknown, is_unread, normalize_variables};
use super::spec::{Choice, MenuNode, Probe, Select, Spec};
use crate::base::{
    ChoiceId, IndexVec, InputDiagnostic, Location, MAX_NESTING, Map, Name, NodeId, Set, path,
};
use crate::tree::{Architecture, Tree};
use std::sync::Arc;

struct Elaborator<'a> {
    tree: &'a Tree,
    parsed: &'a Map<Name, Arc<KconfigFile>>,
    grammar: &'a Grammar,
    spec: Spec,
    /// Filled only if `conf` rejects a file that is sourced twice.
    sourced_files: Set<Name>,
    /// Whether a statement was read, after which `mainmenu` may be invalid.
    has_statements: bool,
    macros: MacroExpander<'a>,
    /// For each expanded text that has an unknown part, the name of its probe.
    probes: Map<String, Name>,
    /// The source texts that already name a probe.
    probe_texts: Set<Name>,
    open_blocks: Vec<NodeId>,
    /// The files being elaborated, each with its first node that an unmatched end of a block has
    /// not yet made unknown.
    open_files: Vec<(Name, NodeId)>,
    named_choices: Map<Name, ChoiceId>,
    selects: Vec<(Name, Select)>,
    diagnostics: Vec<InputDiagnostic>,
}

pub(crate) fn build_spec(
    tree: &Tree,
    parsed: &Map<Name, Arc<KconfigFile>>,
    grammar: &Grammar,
    behavior: ConfBehavior,
    architecture: &Architecture,
    constraints: &UserConstraints,
) -> (Spec, Vec<InputDiagnostic>) {
    // Preallocation avoids repeated reallocation of the tables, for each architecture.
    let statement_count = parsed.values().map(|file| file.statements.len()).sum();
    let mut elaborator = Elaborator {
        tree,
        parsed,
        grammar,
        sourced_files: Set::default(),
        has_statements: false,
        spec: Spec {
            has_simplified_entries: false,
            architecture: architecture.clone(),
            behavior,
            title: Term::Quoted("Main menu".into()),
            nodes: IndexVec::with_capacity(statement_count),
            symbols: IndexVec::with_capacity(statement_count),
            choices: IndexVec::new(),
            probes: Vec::new(),
            macro_lines: Vec::new(),
            modules: None,
            is_incomplete: false,
            unread_names: Default::default(),
            profile: tree.dialect.profile.clone(),
            undertaker_model: constraints.undertaker_model.clone(),
            forced_symbols: constraints.forced_symbols.clone(),
            has_model: constraints.undertaker_model.is_some()
                || tree.contains_file(&architecture.root_kconfig)
                || tree.dialect.root != "Kconfig",
            loops: Vec::new(),
            diagnostics: Vec::new(),
            files: Vec::new(),
            graph: Default::default(),
            ids: Map::with_capacity_and_hasher(statement_count, Default::default()),
            choice_by_node: Map::default(),
            discovered_entries: Vec::new(),
            defined_in_tree: Default::default(),
        },
        macros: MacroExpander::new(architecture, &tree.dialect.variables),
        probes: Map::default(),
        probe_texts: Default::default(),
        open_blocks: Vec::new(),
        open_files: Vec::new(),
        named_choices: Map::default(),
        selects: Vec::with_capacity(statement_count),
        diagnostics: Vec::new(),
    };
    let root = architecture.root_kconfig;
    match &constraints.undertaker_model {
        Some(model) => {
            for statement in &model.file.statements {
                elaborator.elaborate_statement(statement, 0, true);
            }
        }
        None if elaborator.spec.has_model => {
            elaborator.elaborate_file(root, Location { path: root, line: 1 })
        }
        None => {}
    }
    elaborator.finish()
}

impl Elaborator<'_> {
    fn reject_line(&mut self, location: Location, message: impl Into<String>) {
        self.diagnostics.push(self.grammar.create_diagnostic(location, message));
    }

    fn report_macro_error(&mut self, location: Location, error: MacroError) {
        match error {
            MacroError::Rejected(message) => self.reject_line(location, message),
            MacroError::LimitExceeded(message) => {
                self.diagnostics.push(InputDiagnostic::skipped(location, message))
            }
        }
    }

    /// `outer_block_count` is the number of blocks that were open at the start of the file.
    fn elaborate_statement(
        &mut self,
        statement: &KconfigStatement,
        outer_block_count: usize,
        is_discovered: bool,
    ) {
        let is_first = !self.has_statements;
        self.has_statements |=
            !matches!(statement, KconfigStatement::Call(..) | KconfigStatement::Unread(_));
        match statement {
            KconfigStatement::Entry(entry) => {
                let entry = if entry.has_macros {
                    Arc::new(self.expand_entry(entry))
                } else {
                    entry.clone()
                };
                if is_discovered || entry.has_macros {
                    self.spec.discovered_entries.push(entry.clone());
                }
                self.add_entry(entry);
            }
            KconfigStatement::End(kind, location) => {
                self.end_block(*kind, *location, outer_block_count)
            }
            KconfigStatement::Source { location, path, is_relative, is_optional } => {
                let base = if *is_relative { path::parent_directory(&location.path) } else { "" };
                self.elaborate_source(path, *location, base, *is_optional);
            }
            KconfigStatement::Call(location, text) => {
                self.spec.macro_lines.push((self.spec.probes.len(), statement.clone()));
                match self.macros.expand(text, *location) {
                    Ok(result)
                        if self.grammar.is_conf && !result.is_empty() && !is_unknown(&result) =>
                    {
                        self.reject_line(
                            *location,
                            "this macro expands to text, which is not a statement",
                        );
                    }
                    Ok(_) => {}
                    Err(error) => self.report_macro_error(*location, error),
                }
            }
            KconfigStatement::Assign { location, name, operator, value } => {
                self.spec.macro_lines.push((self.spec.probes.len(), statement.clone()));
                if let Err(error) = self.macros.assign(*location, name, *operator, value) {
                    self.report_macro_error(*location, error);
                    self.macros.mark_unread(name);
                }
            }
            KconfigStatement::MainMenu(location, title) => {
                if !is_first && self.grammar.requires_mainmenu_first {
                    self.reject_line(
                        *location,
                        "'mainmenu' must be the first statement of the root file",
                    );
                }
                self.spec.title =
                    self.expand_term(Name::from(&normalize_variables(title)), true, *location);
            }
            KconfigStatement::Unread(line) => {
                self.spec.is_incomplete |= line.may_affect_any_symbol;
                self.spec.unread_names.extend(&line.names);
                if !line.variable.is_empty() && !self.grammar.has_keyword(&line.variable) {
                    self.macros.mark_unread(&line.variable);
                }
            }
            KconfigStatement::AttributeAfterSource(location) => {
                let end = self.spec.nodes.next_idx();
                let continues_entry = self.spec.nodes.last().is_some_and(|last| {
                    last.entry.location.path != location.path
                        && last.parent == self.open_blocks.last().copied()
                });
                if continues_entry {
                    let message = "this attribute continues the last entry of the sourced file";
                    self.diagnostics.push(InputDiagnostic::skipped(*location, message));
                    self.mark_unread(end - 1..end);
                } else {
                    self.reject_line(*location, "this attribute belongs to no entry");
                }
            }
        }
    }

    /// Makes the symbols that an unsourced file defines or selects unknown, since some build
    /// sources that file.
    fn mark_unsourced_files_unread(&mut self) {
        let sourced = Set::from_iter(self.spec.files.iter());
        for (path, file) in self.parsed.iter().filter(|(path, _)| !sourced.contains(path)) {
            let mut names = Vec::new();
            for statement in &file.statements {
                if let KconfigStatement::Entry(entry) = statement {
                    names.extend(get_affected_names(entry));
                }
            }
            // A foreign file, such as a sample, may add symbols but does not affect existing ones.
            names.retain(|name| {
                !(self.tree.dialect.is_foreign(path) && self.spec.id(*name).is_some())
            });
            self.spec.unread_names.extend(names);
        }
    }

    /// Makes the symbols that `nodes` define, select or imply unknown.
    fn mark_unread(&mut self, nodes: std::ops::Range<NodeId>) {
        for node in &self.spec.nodes[nodes] {
            self.spec.unread_names.extend(get_affected_names(&node.entry));
        }
    }

    /// Calls [`Self::mark_unread`] for each damaged entry and all that it encloses. The members of a
    /// choice depend on each other, so one that is unknown makes all of them unknown.
    fn mark_damaged_entries(&mut self) {
        let mut is_damaged: IndexVec<NodeId, bool> = IndexVec::with_capacity(self.spec.nodes.len());
        for id in self.spec.nodes.indices() {
            let node = &self.spec.nodes[id];
            is_damaged.push(node.entry.is_damaged || node.parent.is_some_and(|id| is_damaged[id]));
            if is_damaged[id] {
                self.mark_unread(id..id + 1);
            }
        }
        let spec = &mut self.spec;
        for choice in &spec.choices {
            let names = choice.members.iter().map(|&member| spec.symbols[member].name);
            if names.clone().any(|name| spec.unread_names.contains(&name)) {
                spec.unread_names.extend(names);
            }
        }
    }

    fn expand_entry(&mut self, entry: &Entry) -> Entry {
        let mut entry = entry.clone();
        let location = entry.location;
        let diagnostic_count = self.diagnostics.len();
        let mut has_unread_macro = false;
        if !self.grammar.lacks_macros
            && let Ok(name) = self.macros.expand(&entry.name, location)
        {
            entry.name = Name::from(&name);
        }
        for property in &mut entry.properties {
            let location = Location { line: property.line, ..location };
            property.rewrite_terms(&mut |term| {
                if let Term::Macro { text, is_quoted } = *term {
                    *term = self.expand_term(text, is_quoted, location);
                    has_unread_macro |= diagnostic_count > 0
                        && self.macros.expand(&text, location).is_ok_and(|text| is_unread(&text));
                }
            });
        }
        entry.is_damaged |= has_unread_macro || self.diagnostics.len() > diagnostic_count;
        entry
    }

    /// Expands `text` to a constant or a symbol, or else registers it as a probe.
    fn expand_term(&mut self, text: Name, is_quoted: bool, location: Location) -> Term {
        let variable = text.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')'));
        let is_architecture_variable = |name: &&str| ["ARCH", "SUBARCH"].contains(name);
        if let Some(name) =
            variable.filter(is_architecture_variable).filter(|name| !self.macros.is_variable(name))
        {
            return Term::Environment(name.into());
        }
        let unknown_text = match self.macros.expand(&text, location) {
            Ok(expanded) if expanded.is_empty() && !is_quoted && self.grammar.is_conf => {
                self.reject_line(location, format!("the operand {text} expands to nothing"));
                location.to_string()
            }
            Ok(expanded) if !is_unknown(&expanded) => return Term::new(&expanded, is_quoted),
            Ok(unknown) => unknown,
            Err(error) => {
                self.report_macro_error(location, error);
                location.to_string()
            }
        };
        let probes = &mut self.spec.probes;
        Term::Probe(*self.probes.entry(unknown_text).or_insert_with(|| {
            // The same source text has another value if a variable was reassigned in between.
            let is_taken = !self.probe_texts.insert(text);
            let text = if is_taken { Name::from(&format!("{text}$(#{location})")) } else { text };
            probes.push(Probe { text, location });
            text
        }))
    }

    fn add_entry(&mut self, mut entry: Arc<Entry>) {
        let option_env_index = entry
            .properties
            .iter()
            .position(|property| matches!(property.attribute, Attribute::Environment(_)));
        if let Some(index) = option_env_index {
            self.lower_option_env(Arc::make_mut(&mut entry), index);
        }
        let node = self.spec.nodes.next_idx();
        let parent = self.open_blocks.last().copied();
        let Entry { kind, name, location, .. } = *entry;
        self.spec.nodes.push(MenuNode { entry, parent, has_false_dependency: false });
        match kind {
            EntryKind::Config => return self.define_symbol(node, name),
            EntryKind::Comment => return,
            EntryKind::Choice => {
                let next = self.spec.choices.next_idx();
                let choice = if name.is_empty() {
                    next
                } else {
                    *self.named_choices.entry(name).or_insert(next)
                };
                if choice == next {
                    self.spec.choices.push(Choice::default());
                }
                self.spec.choices[choice].definitions.push(node);
                self.spec.choice_by_node.insert(node, choice);
            }
            EntryKind::Menu | EntryKind::If => {}
        }
        if self.open_blocks.len() == MAX_NESTING {
            self.diagnostics.push(InputDiagnostic::skipped(
                location,
                format!("blocks nest deeper than {MAX_NESTING}"),
            ));
            self.spec.is_incomplete = true;
        }
        if self.open_blocks.len() >= MAX_NESTING {
            self.spec.nodes[node].parent = None;
            Arc::make_mut(&mut self.spec.nodes[node].entry).is_damaged = true;
        }
        self.open_blocks.push(node);
    }

    /// Replaces the `option env="X"` at `index` with the default `$(X)` and
    /// [`Attribute::Unwritten`].
    fn lower_option_env(&mut self, entry: &mut Entry, index: usize) {
        let mut property = entry.properties[index].clone();
        if let Attribute::Environment(name) = property.attribute {
            let value = self.expand_term(Name::from(&format!("$({name})")), true, entry.location);
            entry.properties[index].attribute = Attribute::Default(Expr::Term(value));
            property.attribute = Attribute::Unwritten;
            entry.properties.push(property);
        }
    }
}

/// The name of `entry`, and the targets of its `select` and `imply` lines.
fn get_affected_names(entry: &Entry) -> impl Iterator<Item = Name> {
    let targets = entry.properties.iter().filter_map(|property| match property.attribute {
        Attribute::Select(target) | Attribute::Imply(target) => target.as_symbol(),
        _ => None,
    });
    targets.chain([entry.name])
}
