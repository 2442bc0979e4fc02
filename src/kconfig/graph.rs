//! The dependency graph of a [`Spec`]. Its vertices are numbered in three ranges: the symbols, the
//! menu nodes, which represent their own dependencies, and the choices.

use super::ast::{Attribute, EntryKind, Property, Term};
use super::spec::{DependencyGraph, Spec};
use crate::base::{ChoiceId, IndexVec, Name, NodeId, Set, SymbolId};
use petgraph::algo::has_path_connecting;
use petgraph::graph::NodeIndex;

fn get_node_vertex(spec: &Spec, node: NodeId) -> usize {
    spec.symbols.len() + node.index()
}

fn get_choice_vertex(spec: &Spec, choice: ChoiceId) -> usize {
    spec.symbols.len() + spec.nodes.len() + choice.index()
}

fn count_vertices(spec: &Spec) -> usize {
    spec.symbols.len() + spec.nodes.len() + spec.choices.len()
}

/// The reversed edges, as linked adjacency lists without locations. Every run needs them for every
/// architecture, and a [`DependencyGraph`] is slower to build.
struct ReverseGraph {
    /// For each vertex, the index of its first edge, or `u32::MAX` if it has none.
    first_edges: Vec<u32>,
    edges: Vec<ReverseEdge>,
}

struct ReverseEdge {
    dependent: u32,
    /// The index of the next edge of the same vertex, or `u32::MAX`.
    next_edge: u32,
}

impl ReverseGraph {
    /// Omits the edges of each dependent vertex for which `is_included` returns false.
    fn from_spec(spec: &Spec, is_included: impl Fn(usize) -> bool) -> ReverseGraph {
        let vertex_count = count_vertices(spec);
        let mut graph = ReverseGraph {
            first_edges: vec![u32::MAX; vertex_count],
            edges: Vec::with_capacity(4 * vertex_count),
        };
        visit_edges(spec, |dependent, dependency, _, _| {
            if is_included(dependent) {
                graph.add_edge(dependent, dependency);
            }
        });
        graph
    }

    fn add_edge(&mut self, dependent: usize, dependency: usize) {
        let next_edge =
            std::mem::replace(&mut self.first_edges[dependency], self.edges.len() as u32);
        self.edges.push(ReverseEdge { dependent: dependent as u32, next_edge });
    }

    fn list_dependents(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let get_edge = |index: u32| self.edges.get(index as usize);
        std::iter::successors(get_edge(self.first_edges[vertex]), move |edge| {
            get_edge(edge.next_edge)
        })
        .map(|edge| edge.dependent as usize)
    }
}

/// Returns the length of the longest path from each vertex, or `None` for a vertex that reaches a
/// loop which is not cut yet.
pub(super) fn compute_depths(spec: &Spec) -> Vec<Option<u32>> {
    let is_cut = |vertex: usize| {
        !spec.loops.is_empty()
            && spec.symbols.get(SymbolId::new(vertex)).is_some_and(|symbol| symbol.is_unknown)
    };
    let graph = ReverseGraph::from_spec(spec, |vertex| !is_cut(vertex));
    let vertex_count = graph.first_edges.len();
    // For each vertex, the number of its dependencies whose depth is not final yet.
    let mut pending_counts = vec![0u32; vertex_count];
    for edge in &graph.edges {
        pending_counts[edge.dependent as usize] += 1;
    }
    let mut depths = vec![0; vertex_count];
    let mut worklist =
        Vec::from_iter((0..vertex_count).filter(|&vertex| pending_counts[vertex] == 0));
    while let Some(vertex) = worklist.pop() {
        for dependent in graph.list_dependents(vertex) {
            depths[dependent] = depths[dependent].max(depths[vertex] + 1);
            pending_counts[dependent] -= 1;
            if pending_counts[dependent] == 0 {
                worklist.push(dependent);
            }
        }
    }
    let results = depths.into_iter().zip(pending_counts);
    results.map(|(depth, pending_count)| (pending_count == 0).then_some(depth)).collect()
}

impl Spec {
    fn get_dependency_graph(&self) -> &DependencyGraph {
        self.graph.get_or_init(|| build_dependency_graph(self))
    }

    /// Whether the value of `dependent` depends on that of `dependency`, directly or transitively.
    pub(crate) fn depends_on(&self, dependent: SymbolId, dependency: SymbolId) -> bool {
        let start = NodeIndex::new(dependent.index());
        let end = NodeIndex::new(dependency.index());
        has_path_connecting(self.get_dependency_graph(), start, end, None)
    }

    /// Returns the number of references to the symbol `id` in `depends on` and `if` lines.
    pub(crate) fn count_dependents(&self, id: SymbolId) -> usize {
        let node_vertices = self.symbols.len()..self.symbols.len() + self.nodes.len();
        self.get_dependency_graph()
            .neighbors_directed(NodeIndex::new(id.index()), petgraph::Incoming)
            .filter(|dependent| node_vertices.contains(&dependent.index()))
            .count()
    }
}

/// Returns the symbols whose values depend on one of `names`, which need not be defined.
pub(crate) fn find_dependent_symbols(spec: &Spec, names: &Set<Name>) -> Vec<Name> {
    if names.is_empty() {
        return Vec::new();
    }
    let mut graph = ReverseGraph::from_spec(spec, |_| true);
    let mut worklist: Vec<usize> =
        names.iter().filter_map(|&name| Some(spec.id(name)?.index())).collect();
    let has_undefined_names = worklist.len() < names.len();
    let is_member = |symbol: SymbolId| spec.symbols[symbol].choice.is_some();
    // `conf` allows some dependencies to form a loop, so the graph lacks their edges. Add them.
    for id in spec.nodes.indices() {
        let symbol = find_defined_symbol(spec, id);
        let node_vertex = get_node_vertex(spec, id);
        for property in &spec.entry(id).properties {
            let target = find_select_target(spec, property);
            let lacks_edges = target.is_some_and(is_member)
                || matches!(property.attribute, Attribute::Range(..))
                || symbol.is_some_and(is_member);
            if !lacks_edges && !has_undefined_names {
                continue;
            }
            let dependent = target.or(symbol).map_or(node_vertex, SymbolId::index);
            if lacks_edges
                && let Some(target) = target
                && let Some(symbol) = symbol
            {
                graph.add_edge(target.index(), symbol.index());
            }
            property.visit_terms(&mut |term| {
                let Term::Word(name) = term else { return };
                if names.contains(&name) && spec.id(name).is_none() {
                    worklist.extend([dependent, node_vertex]);
                } else if lacks_edges && let Some(dependency) = spec.id(name) {
                    graph.add_edge(dependent, dependency.index());
                }
            });
        }
    }
    let mut is_reached = vec![false; graph.first_edges.len()];
    while let Some(vertex) = worklist.pop() {
        if !is_reached[vertex] {
            is_reached[vertex] = true;
            worklist.extend(graph.list_dependents(vertex));
        }
    }
    let reached_symbols = spec.symbols.iter().zip(is_reached).filter(|(_, is_reached)| *is_reached);
    reached_symbols.map(|(symbol, _)| symbol.name).collect()
}

/// Returns the symbol that `node` defines, if it is a `config` entry.
fn find_defined_symbol(spec: &Spec, node: NodeId) -> Option<SymbolId> {
    let entry = spec.entry(node);
    if entry.kind == EntryKind::Config { spec.id(entry.name) } else { None }
}

/// Returns the target of `property`, if it is a `select` or `imply` of a defined symbol.
fn find_select_target(spec: &Spec, property: &Property) -> Option<SymbolId> {
    match property.attribute {
        Attribute::Select(Term::Word(name)) | Attribute::Imply(Term::Word(name)) => spec.id(name),
        _ => None,
    }
}

pub(super) fn build_dependency_graph(spec: &Spec) -> DependencyGraph {
    let vertex_count = count_vertices(spec);
    let mut graph = DependencyGraph::with_capacity(vertex_count, 4 * vertex_count);
    for _ in 0..vertex_count {
        graph.add_node(());
    }
    visit_edges(spec, |dependent, dependency, node, line| {
        graph.add_edge(NodeIndex::new(dependent), NodeIndex::new(dependency), (node, line));
    });
    graph
}

/// Visits the edges from `dependent`, which has a prompt inside `menu`, to the symbols in the
/// `visible if` conditions of `menu`.
fn visit_visibility_edges(
    spec: &Spec,
    dependent: usize,
    menu: NodeId,
    visit: &mut impl FnMut(usize, usize, NodeId, u32),
) {
    for property in &spec.entry(menu).properties {
        if let Attribute::VisibleIf(condition) = &property.attribute {
            for dependency in
                condition.collect_symbols().into_iter().filter_map(|name| spec.id(name))
            {
                visit(dependent, dependency.index(), menu, property.line);
            }
        }
    }
}

/// Calls `visit(dependent, dependency, node, line)` for each edge. `node` and `line` identify the
/// source line that causes the edge.
fn visit_edges(spec: &Spec, mut visit: impl FnMut(usize, usize, NodeId, u32)) {
    // For each node, the innermost menu with a `visible if`, which may be the node itself.
    let mut conditional_menus: IndexVec<NodeId, Option<NodeId>> =
        IndexVec::with_capacity(spec.nodes.len());
    for (id, node) in spec.nodes.iter_enumerated() {
        let entry = &node.entry;
        let node_vertex = get_node_vertex(spec, id);
        conditional_menus.push(node.parent.and_then(|parent| conditional_menus[parent]));
        if let Some(parent) = node.parent
            && !node.has_false_dependency
        {
            visit(node_vertex, get_node_vertex(spec, parent), id, entry.location.line);
        }
        let symbol = find_defined_symbol(spec, id);
        let choice = match symbol {
            Some(symbol) => spec.symbols[symbol].choice,
            None => spec.find_choice(id),
        };
        // The selected member of a choice depends on the visibility of all members, so the edges
        // of a member start at the vertex of its choice.
        let value_vertex = match choice {
            Some(choice) => Some(get_choice_vertex(spec, choice)),
            None => symbol.map(SymbolId::index),
        };
        if let Some(value_vertex) = value_vertex {
            visit(value_vertex, node_vertex, id, entry.location.line);
            if choice.is_some()
                && let Some(member) = symbol
            {
                visit(member.index(), value_vertex, id, entry.location.line);
            }
        }
        for property in &entry.properties {
            if matches!(property.attribute, Attribute::Prompt)
                && let Some(value_vertex) = value_vertex
                && !node.has_false_dependency
            {
                let mut next_menu = conditional_menus[id];
                while let Some(menu) = next_menu {
                    visit_visibility_edges(spec, value_vertex, menu, &mut visit);
                    next_menu =
                        spec.nodes[menu].parent.and_then(|parent| conditional_menus[parent]);
                }
            }
            let mut visit_term = |dependent: usize, term: Term| {
                if let Term::Word(name) = term
                    && let Some(dependency) = spec.id(name)
                {
                    visit(dependent, dependency.index(), id, property.line);
                }
            };
            let dependent = match (&property.attribute, value_vertex) {
                (Attribute::Depends(_), _) => node_vertex,
                (Attribute::VisibleIf(_), _) => {
                    conditional_menus[id] = Some(id);
                    continue;
                }
                (Attribute::Select(_) | Attribute::Imply(_), _) => {
                    let Some(target) = find_select_target(spec, property) else { continue };
                    // A `select` has no effect on a choice member, but the loop check of `conf`
                    // follows it.
                    let target_vertex = match spec.symbols[target].choice {
                        None => target.index(),
                        Some(_) if matches!(property.attribute, Attribute::Imply(_)) => continue,
                        Some(choice) => get_choice_vertex(spec, choice),
                    };
                    visit_term(target_vertex, Term::Word(entry.name));
                    target_vertex
                }
                (
                    Attribute::Prompt | Attribute::Default(_) | Attribute::Range(..),
                    Some(vertex),
                ) => vertex,
                _ => continue,
            };
            let operand = match &property.attribute {
                Attribute::Depends(expression) => Some(expression),
                Attribute::Default(expression) if choice.is_none() => Some(expression),
                _ => None,
            };
            if let Some(operand) = operand {
                operand.visit_terms(&mut |term| visit_term(dependent, term));
            }
            if let Some(condition) = &property.condition {
                condition.visit_terms(&mut |term| visit_term(dependent, term));
            }
        }
    }
}
