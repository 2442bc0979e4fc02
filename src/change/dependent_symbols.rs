//! Which options may owe what they need to a Kconfig entry that a change edits.
//!
//! Nearly every option is influenced by such an edit in some way. But code can lose a name only if
//! its option brings the edited one with it, and those are few. The exception is an option that is
//! on without being asked for, as an architecture's own is: any code may rely on what that brings.

use super::kconfig_diff::KconfigDiff;
use crate::base::{Name, NodeId, Set, SymbolId};
use crate::kconfig::ast::{Attribute, Entry, EntryKind, Expr, Type};
use crate::kconfig::{Kconfig, Spec};
use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Dfs;

#[derive(Default)]
pub(crate) struct DependentSymbols {
    /// The edited options, all that depend on one or select one, and the libraries confined to those.
    pub(crate) symbols: Set<Name>,
    /// What those select that has no prompt, and so relies on its selectors' dependencies.
    pub(crate) promptless_symbols: Set<Name>,
}

type Graph = DiGraphMap<Name, ()>;

#[derive(Default)]
struct Graphs {
    /// From an option to each whose entry names it.
    readers: Graph,
    /// From an option to each to which it may give a new value, or deny an old one.
    dependents: Graph,
    /// From an option to each without a prompt that it selects.
    libraries: Graph,
    /// From an option to each that comes with it: by a `select`, or by a default that nobody is asked about.
    followers: Graph,
}

impl Kconfig {
    pub(crate) fn from_kconfig_diff(
        versions: [&Kconfig; 2],
        influence: &KconfigDiff,
    ) -> DependentSymbols {
        let (mut graphs, mut seen) = (Graphs::default(), Set::<*const Entry>::default());
        let (mut orphans, mut selects) = (Vec::new(), [Set::default(), Set::default()]);
        for (kconfig, selects) in versions.into_iter().zip(&mut selects) {
            for (spec, edited) in kconfig.specs.iter().zip(&influence.edited_on) {
                for node in spec.nodes.indices().filter(|&node| seen.insert(spec.entry(node))) {
                    graphs.add(spec, node);
                }
                let edited = edited.iter().filter_map(|&name| spec.id(name));
                for option in
                    edited.filter(|&id| is_on_unasked(spec, id)).map(|id| &spec.symbols[id])
                {
                    orphans.extend(influence.influenced.get(&option.name));
                    for (_, line) in spec.list_properties(&option.definitions) {
                        if let Attribute::Select(target) = line.attribute {
                            let architecture = spec.architecture.name;
                            selects.insert((architecture, option.name, target, &line.condition));
                        }
                    }
                }
            }
        }
        let differing = selects[0].symmetric_difference(&selects[1]);
        orphans.extend(differing.filter_map(|(_, _, target, _)| target.as_symbol()));
        let orphans = reached(&graphs.followers, orphans.iter());
        let options = reached(&graphs.readers, influence.edited.iter().chain(&orphans));
        let libraries = reached(&graphs.libraries, options.iter());
        let specs = || versions.into_iter().flat_map(|kconfig| kconfig.specs.iter());
        let is_confined = |name: Name| {
            let is_so_on =
                |spec| Spec::id(spec, name).is_some_and(|id| is_confined(spec, id, &libraries));
            influence.influenced.contains(&name) && specs().any(is_so_on)
        };
        for (selector, library, _) in graphs.libraries.all_edges() {
            if libraries.contains(&selector) && is_confined(library) {
                graphs.dependents.add_edge(selector, library, ());
            }
        }
        let options = reached(&graphs.dependents, options.iter());
        DependentSymbols {
            promptless_symbols: reached(&graphs.libraries, options.iter()),
            symbols: options,
        }
    }
}

/// Whether a library may owe one of its values to these selectors alone. Code that does not ask
/// for it may then meet that value for the first time, as when it can suddenly be a module.
fn is_confined(spec: &Spec, id: SymbolId, selectors: &Set<Name>) -> bool {
    let library = &spec.symbols[id];
    !library.selects.iter().any(|select| {
        let selector = &spec.symbols[select.source];
        let line = &spec.entry(select.node).properties[select.property as usize];
        let gives_each_value = selector.kind == library.kind || library.kind == Some(Type::Bool);
        gives_each_value && line.condition.is_none() && !selectors.contains(&selector.name)
    })
}

impl Graphs {
    fn add(&mut self, spec: &Spec, node: NodeId) {
        let entry = spec.entry(node);
        if entry.kind != EntryKind::Config {
            return;
        }
        let mut read = Vec::from_iter(
            spec.list_dependencies(node).flat_map(|(_, expr, _)| expr.collect_symbols()),
        );
        let mut selected = Vec::new();
        for line in &entry.properties {
            match line.attribute {
                Attribute::Imply(_) => {}
                Attribute::Select(target) => {
                    line.visit_terms(&mut |term| selected.extend(term.as_symbol()));
                    let Some(target) = target.as_symbol().and_then(|name| spec.id(name)) else {
                        continue;
                    };
                    let name = spec.symbols[target].name;
                    self.followers.add_edge(entry.name, name, ());
                    for condition in
                        line.condition.iter().flat_map(|condition| condition.collect_symbols())
                    {
                        self.followers.add_edge(condition, name, ());
                    }
                    if !spec.has_attribute(target, &Attribute::Prompt) {
                        self.libraries.add_edge(entry.name, name, ());
                    }
                }
                _ => line.visit_terms(&mut |term| read.extend(term.as_symbol())),
            }
        }
        if is_decided_by_default(entry) {
            read.iter().for_each(|&name| _ = self.followers.add_edge(name, entry.name, ()));
            for (name, &target) in opposed(spec, node).into_iter().cartesian_product(&selected) {
                self.dependents.add_edge(name, target, ());
            }
        }
        let modules = spec.modules.filter(|_| entry.declared_type() == Some(Type::Tristate));
        read.extend(modules.map(|id| spec.symbols[id].name));
        read.iter().for_each(|&name| _ = self.dependents.add_edge(name, entry.name, ()));
        for name in read.into_iter().chain(selected) {
            self.readers.add_edge(name, entry.name, ());
        }
    }
}

/// The options without which an entry may be on. Code that names none may rely on what it selects.
fn opposed(spec: &Spec, node: NodeId) -> Vec<Name> {
    fn negated(expr: &Expr) -> Vec<Name> {
        match expr {
            Expr::Term(_) => Vec::new(),
            Expr::Not(_) | Expr::Compare(..) => expr.collect_symbols(),
            Expr::And(all) | Expr::Or(all) => all.iter().flat_map(negated).collect(),
        }
    }
    let defaults = spec.entry(node).properties.iter().filter_map(|line| match &line.attribute {
        Attribute::Default(value) => Some(line.condition.iter().chain([value])),
        _ => None,
    });
    let dependencies = spec.list_dependencies(node).map(|(_, expr, _)| expr);
    dependencies.chain(defaults.flatten()).flat_map(negated).collect()
}

fn is_decided_by_default(entry: &Entry) -> bool {
    !entry.has_unconditional_prompt()
        && entry.properties.iter().any(|line| matches!(line.attribute, Attribute::Default(_)))
}

/// Whether a default or a choice can force the option on, also through its selectors.
fn is_on_unasked(spec: &Spec, id: SymbolId) -> bool {
    let (mut pending, mut seen) = (vec![id], Set::from_iter([id]));
    while let Some(id) = pending.pop() {
        let option = &spec.symbols[id];
        let mut entries = option.definitions.iter().map(|&node| spec.entry(node));
        if option.choice.is_some() || entries.any(is_decided_by_default) {
            return true;
        }
        let selectors = option.selects.iter().map(|select| select.source);
        pending.extend(selectors.filter(|&selector| seen.insert(selector)));
    }
    false
}

fn reached<'a>(graph: &Graph, starts: impl Iterator<Item = &'a Name>) -> Set<Name> {
    let mut search = Dfs::empty(graph);
    search.stack.extend(starts);
    std::iter::from_fn(|| search.next(graph)).collect()
}
