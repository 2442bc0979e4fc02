//! Binary decision diagrams, with which the evaluator discards contradictory conditions. They know
//! that `y` excludes `m` and that architectures exclude each other, but no Kconfig constraint.

use crate::base::{Atom, Condition, FoldedNode, Map, Name, ensure_stack};

/// The number of conjunctions after which every further result is unknown.
const MAX_OPERATION_COUNT: usize = 300_000;

/// Twice the index of a node, plus 1 if it is negated.
type BddEdge = u32;
const TRUE: BddEdge = 0;
const FALSE: BddEdge = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BddNode {
    /// Larger variables are closer to the root. The terminal has 0.
    variable: usize,
    high: BddEdge,
    low: BddEdge,
}

/// A set of atoms of which at most one is true.
#[derive(PartialEq, Eq, Hash)]
enum ExclusiveGroup {
    Tristate(Name),
    Architecture,
    Single(Atom),
}

#[derive(Default)]
pub(crate) struct Bdd {
    /// The node with index `i + 1`, since 0 is the terminal.
    nodes: Vec<BddNode>,
    edges: Map<BddNode, BddEdge>,
    conjunctions: Map<(BddEdge, BddEdge), BddEdge>,
    atoms: Map<Atom, BddEdge>,
    /// For each group, the condition that none of its converted atoms is true.
    group_remainders: Map<ExclusiveGroup, BddEdge>,
    /// The condition that no converted `Atom::AssumedFalse` is true.
    is_ordinary: BddEdge,
    converted: Map<usize, Option<BddEdge>>,
    /// Keeps the keys of `converted` allocated.
    roots: Vec<Condition>,
}

impl Bdd {
    /// Returns a constant if `condition` is a tautology or a contradiction, and else `condition`.
    pub(crate) fn simplify(&mut self, condition: Condition) -> Condition {
        match self.convert_condition(&condition) {
            Some(TRUE) => Condition::TRUE,
            Some(FALSE) => Condition::FALSE,
            _ => condition,
        }
    }

    /// Whether `condition` is satisfiable in an ordinary build, in which every `Atom::AssumedFalse`
    /// is false. Returns false if `MAX_OPERATION_COUNT` is exceeded.
    pub(crate) fn may_hold(&mut self, condition: &Condition) -> bool {
        let edge =
            self.convert_condition(condition).and_then(|edge| self.conjoin(edge, self.is_ordinary));
        edge.is_some_and(|edge| edge != FALSE)
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.conjunctions.len() > MAX_OPERATION_COUNT
    }

    fn convert_condition(&mut self, condition: &Condition) -> Option<BddEdge> {
        if condition.node().is_none() {
            return Some(if condition.is_true() { TRUE } else { FALSE });
        }
        self.roots.push(condition.clone());
        let mut converted = std::mem::take(&mut self.converted);
        let edge = condition.fold(&mut converted, |node| match node {
            FoldedNode::True => Some(TRUE),
            FoldedNode::Atom(atom) => self.convert_atom(*atom),
            FoldedNode::Not(edge) => Some(edge? ^ 1),
            FoldedNode::And(left, right) => self.conjoin(left?, right?),
            FoldedNode::At(edge) => edge,
        });
        self.converted = converted;
        edge
    }

    fn convert_atom(&mut self, atom: Atom) -> Option<BddEdge> {
        if let Some(&edge) = self.atoms.get(&atom) {
            return Some(edge);
        }
        let group = match atom {
            Atom::Yes(symbol) | Atom::Mod(symbol) => ExclusiveGroup::Tristate(symbol),
            Atom::Arch(_) => ExclusiveGroup::Architecture,
            _ => ExclusiveGroup::Single(atom),
        };
        let variable = self.create_node(self.nodes.len() + 1, TRUE, FALSE);
        let remainder = self.group_remainders.get(&group).copied().unwrap_or(TRUE);
        let edge = self.conjoin(remainder, variable)?;
        let remainder = self.conjoin(remainder, variable ^ 1)?;
        self.group_remainders.insert(group, remainder);
        self.atoms.insert(atom, edge);
        if let Atom::AssumedFalse(_) = atom {
            self.is_ordinary = self.conjoin(self.is_ordinary, edge ^ 1)?;
        }
        Some(edge)
    }

    fn create_node(&mut self, variable: usize, high: BddEdge, low: BddEdge) -> BddEdge {
        if high == low {
            return high;
        }
        // `high` is never negated, which makes the representation canonical.
        let sign = high & 1;
        let node = BddNode { variable, high: high ^ sign, low: low ^ sign };
        let edge = self.edges.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            2 * self.nodes.len() as BddEdge
        });
        *edge ^ sign
    }

    /// `edge` must not be a constant.
    fn get_node(&self, edge: BddEdge) -> BddNode {
        let node = self.nodes[edge as usize / 2 - 1];
        BddNode { high: node.high ^ (edge & 1), low: node.low ^ (edge & 1), ..node }
    }

    /// Returns `None` once `MAX_OPERATION_COUNT` is exceeded.
    fn conjoin(&mut self, left: BddEdge, right: BddEdge) -> Option<BddEdge> {
        if left == FALSE || right == FALSE || left == right ^ 1 {
            return Some(FALSE);
        }
        if left == TRUE || left == right {
            return Some(right);
        }
        if right == TRUE {
            return Some(left);
        }
        if let Some(&edge) = self.conjunctions.get(&(left, right)) {
            return Some(edge);
        }
        if self.is_exhausted() {
            return None;
        }
        let variable = self.get_node(left).variable.max(self.get_node(right).variable);
        let [left_node, right_node] = [left, right].map(|edge| match self.get_node(edge) {
            node if node.variable == variable => node,
            _ => BddNode { variable, high: edge, low: edge },
        });
        let high = ensure_stack(|| self.conjoin(left_node.high, right_node.high))?;
        let low = ensure_stack(|| self.conjoin(left_node.low, right_node.low))?;
        let edge = self.create_node(variable, high, low);
        self.conjunctions.insert((left, right), edge);
        Some(edge)
    }
}
