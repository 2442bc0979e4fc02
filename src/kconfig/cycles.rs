//! Detects dependency loops, which `conf` rejects. The symbols on a loop become unknown, as do
//! those whose dependency chain exceeds [`MAX_CHAIN_LENGTH`].

use super::ast::{Attribute, Expr, Property, Term, Tristate};
use super::grammar::CONF_DIRECTORIES;
use super::graph;
use super::graph::build_dependency_graph;
use super::implication::compare_with_no;
use super::simplify::Simplifier;
use super::spec::{DependencyGraph, Spec};
use crate::base::{InputDiagnostic, Location, Map, Name, NodeId, Set, SymbolId};
use crate::tree::Tree;
use itertools::Itertools;
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::NodeIndex;
use petgraph::visit::{EdgeRef, NodeFiltered};

/// The maximum number of symbols in a dependency chain.
const MAX_CHAIN_LENGTH: u32 = 20_000;

/// Fills `spec.loops`, and returns a diagnostic if a chain exceeds [`MAX_CHAIN_LENGTH`].
pub(crate) fn cut_loops_and_chains(tree: &Tree, spec: &mut Spec) -> Vec<InputDiagnostic> {
    let mut depths = graph::compute_depths(spec);
    if depths.contains(&None) {
        // Older versions of `expr_eliminate_dups` return before they fold constants.
        let returns_early =
            |directory| tree.file_contains(&format!("{directory}expr.c"), "if (!trans_count)");
        simplify_entries_on_loops(spec, !CONF_DIRECTORIES.into_iter().any(returns_early));
        cut_loops(spec);
        depths = graph::compute_depths(spec);
    }
    // Each symbol of a chain contributes two vertices: the symbol and its menu node.
    let is_too_deep =
        |id: &SymbolId| depths[id.index()].is_some_and(|depth| depth > 2 * MAX_CHAIN_LENGTH);
    let too_deep = Vec::from_iter(spec.symbols.indices().filter(is_too_deep));
    for &id in &too_deep {
        spec.symbols[id].is_unknown = true;
    }
    let Some(&first) = too_deep.first() else { return Vec::new() };
    let message =
        format!("this option's dependency chain is past the limit of {MAX_CHAIN_LENGTH} options");
    vec![InputDiagnostic::skipped(spec.get_symbol_location(first), message)]
}

fn find_cyclic_components(graph: &DependencyGraph) -> Vec<Vec<NodeIndex>> {
    let mut components = kosaraju_scc(graph);
    components
        .retain(|vertices| vertices.len() > 1 || graph.contains_edge(vertices[0], vertices[0]));
    components
}

/// Removes the references that `conf` simplifies away before it searches for loops. Entries on no loop
/// keep their conditions as written.
fn simplify_entries_on_loops(spec: &mut Spec, folds_constants: bool) {
    let graph = build_dependency_graph(spec);
    let mut nodes = std::collections::BTreeSet::new();
    for component in find_cyclic_components(&graph) {
        let vertices: Set<NodeIndex> = component.iter().copied().collect();
        let edges = component.iter().flat_map(|&vertex| graph.edges(vertex));
        let cyclic_edges = edges.filter(|edge| vertices.contains(&edge.target()));
        nodes.extend(cyclic_edges.map(|edge| edge.weight().0));
    }
    let mut constraints = Map::default();
    for node in nodes {
        simplify_entry(spec, node, folds_constants, &mut constraints);
    }
    spec.has_simplified_entries = true;
}

const NO: Expr = Expr::Term(Term::Level(Tristate::No));

fn simplify_entry(
    spec: &mut Spec,
    node: NodeId,
    folds_constants: bool,
    constraints: &mut Map<NodeId, Expr>,
) {
    let mut simplifier = Simplifier::new(spec, folds_constants);
    let dependency =
        simplifier.simplify(&conjoin_dependencies(spec, node, folds_constants, constraints));
    let is_false = dependency == NO;
    let constraint = extract_constraint(dependency);
    let mut entry = spec.entry(node).clone();
    for property in &mut entry.properties {
        if let Some(original) = get_dependency(property) {
            let simplified = if is_false { NO } else { simplifier.simplify(&original) };
            if has_fewer_symbols(&simplified, &original) {
                property.attribute = Attribute::Depends(simplified);
                property.condition = None;
            }
            continue;
        }
        let original = match (&mut property.attribute, &mut property.condition) {
            (Attribute::VisibleIf(condition), _) | (_, Some(condition)) => condition,
            _ => continue,
        };
        let mut simplifier = Simplifier::new(spec, folds_constants);
        let conjunction =
            simplifier.simplify(&Expr::And(vec![constraint.clone(), original.clone()]));
        let simplified = if conjunction == NO { NO } else { simplifier.simplify(original) };
        if has_fewer_symbols(&simplified, original) {
            *original = simplified;
        }
    }
    spec.nodes[node].has_false_dependency = is_false;
    spec.nodes[node].entry = entry.into();
}

fn has_fewer_symbols(simplified: &Expr, original: &Expr) -> bool {
    Set::from_iter(simplified.collect_symbols()).len()
        < Set::from_iter(original.collect_symbols()).len()
}

/// The expression of a `depends on` line, without any simplification.
fn get_dependency(property: &Property) -> Option<Expr> {
    let Attribute::Depends(expression) = &property.attribute else { return None };
    Some(match &property.condition {
        Some(condition) => Expr::Or(vec![expression.clone(), compare_with_no(condition, true)]),
        None => expression.clone(),
    })
}

/// The conjunction of the `depends on` lines of `node` and of its parent's constraint, which is cached in
/// `constraints`. The recursion is as deep as the blocks nest.
fn conjoin_dependencies(
    spec: &Spec,
    node: NodeId,
    folds_constants: bool,
    constraints: &mut Map<NodeId, Expr>,
) -> Expr {
    let mut conjuncts =
        Vec::from_iter(spec.entry(node).properties.iter().filter_map(get_dependency));
    if let Some(parent) = spec.nodes[node].parent {
        if !constraints.contains_key(&parent) {
            let inherited = conjoin_dependencies(spec, parent, folds_constants, constraints);
            let simplified = Simplifier::new(spec, folds_constants).simplify(&inherited);
            constraints.insert(parent, extract_constraint(simplified));
        }
        conjuncts.push(constraints[&parent].clone());
    }
    Expr::And(conjuncts)
}

/// Keeps the conjuncts of a simplified `dependency` that can be joined with a further condition. Each
/// disjunction is replaced by `m`, which keeps the conjunction from being a constant.
fn extract_constraint(dependency: Expr) -> Expr {
    let is_yes = |conjunct: &&Expr| **conjunct == Expr::Term(Term::Level(Tristate::Yes));
    let conjuncts = dependency.collect_conjuncts().into_iter().filter(|conjunct| !is_yes(conjunct));
    let abstracted = conjuncts.map(|conjunct| match conjunct {
        Expr::Or(_) => Expr::Term(Term::Level(Tristate::Mod)),
        _ => conjunct.clone(),
    });
    Expr::And(abstracted.unique().collect())
}

fn cut_loops(spec: &mut Spec) {
    let graph = build_dependency_graph(spec);
    for component in find_cyclic_components(&graph) {
        let symbols = component.iter().filter(|vertex| vertex.index() < spec.symbols.len());
        let symbols: Vec<NodeIndex> = symbols.copied().collect();
        let Some(&first) = symbols.iter().min() else {
            continue;
        };
        let steps = find_shortest_cycle(spec, &graph, &component, first);
        spec.loops.push(steps);
        for symbol in symbols {
            spec.symbols[SymbolId::new(symbol.index())].is_unknown = true;
        }
    }
}

/// Returns each symbol on the shortest cycle through `first` in `component`, with the line that
/// makes it depend on the next symbol.
fn find_shortest_cycle(
    spec: &Spec,
    graph: &DependencyGraph,
    component: &[NodeIndex],
    first: NodeIndex,
) -> Vec<(Name, Location)> {
    let members: Set<NodeIndex> = component.iter().copied().collect();
    let subgraph = NodeFiltered::from_fn(graph, |vertex| members.contains(&vertex));
    let closes_cycle = |vertex| graph.contains_edge(vertex, first);
    let mut path =
        astar(&subgraph, first, closes_cycle, |_| 1, |_| 0).map_or(vec![first], |(_, path)| path);
    path.push(first);
    let mut steps = Vec::new();
    let mut reader = first;
    for pair in path.windows(2).filter(|pair| pair[1].index() < spec.symbols.len()) {
        if let Some(edge) = graph.edges_connecting(pair[0], pair[1]).next() {
            let (node, line) = *edge.weight();
            let path = spec.entry(node).location.path;
            steps.push((spec.symbols[SymbolId::new(reader.index())].name, Location { path, line }));
            reader = edge.target();
        }
    }
    steps
}
