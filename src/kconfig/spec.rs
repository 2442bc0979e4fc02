//! The Kconfig files of one architecture, with every `source` and macro resolved.

use super::ast::{Attribute, Entry, EntryKind, Expr, Property, Term, Type};
use super::conf_behavior::ConfBehavior;
use super::definition::SymbolDefinition;
use super::undertaker::UndertakerModel;
use crate::base::{
    ChoiceId, IndexVec, InputDiagnostic, Location, Map, Name, NodeId, Set, SymbolId,
    strip_module_suffix,
};
use crate::tree::{Architecture, Profile};
use petgraph::graph::DiGraph;
use smallvec::SmallVec;
use std::sync::Arc;

/// An edge leads from a computed value to a value that it reads. Its weight is the menu node and
/// the line that cause the dependency.
pub(super) type DependencyGraph = DiGraph<(), (NodeId, u32)>;

/// The address of an interned name, as a hash key. Hashing the name itself would load the header of
/// its text, which is seldom in the CPU cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct InternedKey(usize);

impl InternedKey {
    pub(super) fn from_name(name: Name) -> InternedKey {
        InternedKey(name.as_char_ptr() as usize)
    }
}

/// A node of the menu tree.
#[derive(Debug)]
pub struct MenuNode {
    pub entry: Arc<Entry>,
    /// The enclosing menu, choice or `if`.
    pub(crate) parent: Option<NodeId>,
    /// Whether `conf` simplifies the dependency to `n`, so that the entry reads no enclosing condition.
    /// It is computed only for entries on a loop.
    pub(crate) has_false_dependency: bool,
}

/// A `select` or `imply` line, stored in its target symbol.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Select {
    pub(crate) source: SymbolId,
    pub(crate) node: NodeId,
    /// The index of the line among the properties of `node`.
    pub(crate) property: u32,
    pub(crate) is_imply: bool,
}

#[derive(Debug)]
pub struct Symbol {
    pub name: Name,
    /// The first declared type. A symbol without a type is always `n`.
    pub kind: Option<Type>,
    pub definitions: SmallVec<NodeId, 2>,
    pub(crate) selects: Vec<Select>,
    pub(crate) choice: Option<ChoiceId>,
    /// Whether its value depends on invalid or skipped input, or on a dependency loop.
    pub(crate) is_unknown: bool,
    /// Whether `conf` reads its value but never writes it, so that C and make do not see it.
    pub(crate) is_transitional: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Choice {
    pub(crate) definitions: Vec<NodeId>,
    pub(crate) members: Vec<SymbolId>,
    pub(crate) is_tristate: bool,
    pub(crate) is_optional: bool,
}

/// A word or string whose value comes from the toolchain or the environment.
#[derive(Clone, Debug)]
pub(crate) struct Probe {
    /// The source text, such as `$(cc-option,-m64)`.
    pub(crate) text: Name,
    pub(crate) location: Location,
}

#[derive(Debug)]
pub struct Spec {
    pub(crate) architecture: Architecture,
    pub(crate) behavior: ConfBehavior,
    pub(crate) title: Term,
    /// In the order of the files, parents before their children.
    pub nodes: IndexVec<NodeId, MenuNode>,
    /// In the order of their first definitions.
    pub symbols: IndexVec<SymbolId, Symbol>,
    pub(crate) choices: IndexVec<ChoiceId, Choice>,
    pub(crate) probes: Vec<Probe>,
    /// The lines that assign or call macros, each with the number of probes that precede it.
    pub(super) macro_lines: Vec<(usize, super::ast::KconfigStatement)>,
    /// The symbol that enables modules.
    pub(crate) modules: Option<SymbolId>,
    /// Whether a sourced file is missing, which could define or select anything.
    pub(crate) is_incomplete: bool,
    /// The names that invalid or skipped lines may define or select.
    pub(crate) unread_names: Set<Name>,
    pub(crate) profile: Arc<Profile>,
    pub(crate) undertaker_model: Option<Arc<UndertakerModel>>,
    /// The symbols that the user forces to be enabled (`true`) or disabled (`false`).
    pub(crate) forced_symbols: Vec<(Name, bool)>,
    /// False for a C project that has neither Kconfig files nor a model.
    pub(crate) has_model: bool,
    /// For each dependency loop, its symbols, each with the line that makes it depend on the next.
    pub(crate) loops: Vec<Vec<(Name, Location)>>,
    /// Whether the entries on a loop were simplified, which elaboration alone does not do.
    pub(super) has_simplified_entries: bool,
    /// The diagnostics of this architecture, sorted.
    pub(super) diagnostics: Vec<InputDiagnostic>,
    /// Each file that was sourced, or would have been if it existed.
    pub(crate) files: Vec<Name>,
    pub(super) graph: std::sync::OnceLock<DependencyGraph>,
    pub(super) ids: Map<InternedKey, SymbolId>,
    pub(super) choice_by_node: Map<NodeId, ChoiceId>,
    /// The entries that only elaboration discovers: those with macros, and those in files whose
    /// names the dialect does not recognize.
    pub(super) discovered_entries: Vec<Arc<Entry>>,
    pub(super) defined_in_tree: Arc<Map<Name, SymbolDefinition>>,
}

impl Spec {
    pub fn id(&self, name: Name) -> Option<SymbolId> {
        self.ids.get(&InternedKey::from_name(name)).copied()
    }

    pub fn find_symbol(&self, name: Name) -> Option<&Symbol> {
        Some(&self.symbols[self.id(name)?])
    }

    /// Returns the bool and tristate symbols.
    pub fn list_boolean_symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.symbols
            .indices()
            .filter(|&id| self.symbols[id].kind.is_some_and(|kind| !kind.is_scalar()))
    }

    /// Whether no Kconfig file defines `name`, on any architecture.
    pub(crate) fn is_undefined(&self, name: Name) -> bool {
        !self.defined_in_tree.contains_key(&name)
    }

    /// Whether `name` is an int, hex or string symbol somewhere in the tree, or is undefined and
    /// could be one.
    pub(crate) fn may_be_scalar(&self, name: Name) -> bool {
        let definition = self.defined_in_tree.get(&name);
        match definition {
            Some(definition) => definition.is_scalar,
            None => strip_module_suffix(&name).is_none(),
        }
    }

    /// Whether invalid or skipped input may define or select `name`.
    pub(crate) fn may_be_unread(&self, name: Name) -> bool {
        let is_unread_module =
            || strip_module_suffix(&name).is_some_and(|symbol| self.is_damaged(symbol));
        self.is_incomplete
            || self.unread_names.contains(&name)
            || self.is_external(name)
            || self.has_diagnostics() && is_unread_module()
    }

    /// Whether some Kconfig input of this architecture is invalid or was skipped.
    pub(crate) fn has_diagnostics(&self) -> bool {
        !self.diagnostics.is_empty()
    }

    /// Whether a line that could not be read may be part of the definition of `name`.
    pub(crate) fn is_damaged(&self, name: Name) -> bool {
        self.has_diagnostics()
            && (self.unread_names.contains(&name) || self.may_lack_any_definition())
    }

    /// Whether a missing file may select any symbol, or add defaults to it. In an open-ended tree,
    /// files are missing by design, and are assumed to select only symbols without a prompt.
    pub(crate) fn may_lack_any_definition(&self) -> bool {
        self.is_incomplete && !self.profile.is_open_ended
    }

    /// Whether `name` is defined outside the model.
    pub(crate) fn is_external(&self, name: Name) -> bool {
        let is_in_space = |model: &UndertakerModel| {
            model
                .configuration_space
                .as_ref()
                .is_some_and(|space| space.is_match(&format!("{}{name}", model.prefix)))
        };
        !self.has_model
            || self.profile.is_external(&name)
            || self.undertaker_model.as_deref().is_some_and(|model| !is_in_space(model))
    }

    /// Whether the dialect lists `name` under `off_on_purpose`, like `BROKEN`.
    pub(crate) fn is_intentionally_disabled(&self, name: &str) -> bool {
        self.profile.off_on_purpose.iter().any(|other| *other == name)
    }

    /// Returns the choice that `node` defines.
    pub(crate) fn find_choice(&self, node: NodeId) -> Option<ChoiceId> {
        self.choice_by_node.get(&node).copied()
    }

    pub(crate) fn entry(&self, node: NodeId) -> &Entry {
        &self.nodes[node].entry
    }

    /// Returns the location of the first definition of `symbol` that has a prompt, or else of its
    /// first definition.
    pub(crate) fn get_symbol_location(&self, symbol: SymbolId) -> Location {
        let definitions = &self.symbols[symbol].definitions;
        let prompted =
            definitions.iter().find(|&&node| self.entry(node).has_attribute(&Attribute::Prompt));
        self.entry(*prompted.unwrap_or(&definitions[0])).location
    }

    /// Returns `node` and all nodes that enclose it, innermost first.
    pub(crate) fn list_ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    /// Returns the properties of all `definitions`, in order.
    pub(crate) fn list_properties<'a>(
        &'a self,
        definitions: &'a [NodeId],
    ) -> impl Iterator<Item = (NodeId, &'a Property)> {
        let list_properties = |&node: &NodeId| {
            self.entry(node).properties.iter().map(move |property| (node, property))
        };
        definitions.iter().flat_map(list_properties)
    }

    /// Whether any definition of `symbol` has `attribute`.
    pub(crate) fn has_attribute(&self, symbol: SymbolId, attribute: &Attribute) -> bool {
        let mut definitions = self.symbols[symbol].definitions.iter();
        definitions.any(|&node| self.entry(node).has_attribute(attribute))
    }

    /// Returns each `depends on` and enclosing `if` that applies to `node`, innermost first.
    pub(crate) fn list_dependencies(
        &self,
        node: NodeId,
    ) -> impl Iterator<Item = (Location, &Expr, &Property)> {
        self.list_ancestors(node).flat_map(move |node| {
            let entry = self.entry(node);
            entry.properties.iter().filter_map(|property| match &property.attribute {
                Attribute::Depends(expr) => {
                    Some((entry.get_property_location(property), expr, property))
                }
                _ => None,
            })
        })
    }

    pub(crate) fn get_select_property(&self, select: Select) -> (Location, &Property) {
        let entry = self.entry(select.node);
        let property = &entry.properties[select.property as usize];
        (entry.get_property_location(property), property)
    }

    /// Returns the `select` or `imply` of `target` that `selector` has at `location`.
    pub(crate) fn find_select(
        &self,
        selector: Name,
        target: Name,
        location: Location,
    ) -> Option<(SymbolId, Select)> {
        let target = self.id(target)?;
        let selects = &self.symbols[target].selects;
        let list_selects = |&node: &NodeId| {
            let remaining = &selects[selects.partition_point(|select| select.node < node)..];
            remaining.iter().take_while(move |select| select.node == node)
        };
        let mut candidates = self.find_symbol(selector)?.definitions.iter().flat_map(list_selects);
        Some((target, *candidates.find(|&&select| self.get_select_property(select).0 == location)?))
    }

    /// Whether `choice` is a symbol, on which its members depend.
    pub(crate) fn is_choice_symbol(&self, choice: ChoiceId) -> bool {
        let choice = &self.choices[choice];
        self.behavior.choice_is_symbol || choice.is_tristate || choice.is_optional
    }

    /// Returns the innermost choice that encloses `node`.
    pub(crate) fn find_enclosing_choice(&self, node: NodeId) -> Option<ChoiceId> {
        let mut enclosing = self.list_ancestors(node).skip(1);
        self.find_choice(enclosing.find(|&node| self.entry(node).kind == EntryKind::Choice)?)
    }
}
