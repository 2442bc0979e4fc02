//! Presence conditions: formulas for when a file is built or a branch is compiled, on any
//! architecture.

use super::{Location, Map, Name, Set};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Relation {
    /// Returns whether the relation is true of two operands that compare as `order`.
    pub fn is_satisfied_by(self, order: Ordering) -> bool {
        match self {
            Relation::Equal => order.is_eq(),
            Relation::Unequal => order.is_ne(),
            Relation::Less => order.is_lt(),
            Relation::AtMost => order.is_le(),
            Relation::Greater => order.is_gt(),
            Relation::AtLeast => order.is_ge(),
        }
    }

    /// Returns the equivalent relation for swapped operands.
    pub(crate) fn swap_operands(self) -> Self {
        match self {
            Relation::Less => Relation::Greater,
            Relation::AtMost => Relation::AtLeast,
            Relation::Greater => Relation::Less,
            Relation::AtLeast => Relation::AtMost,
            symmetric => symmetric,
        }
    }

    pub(crate) fn negate(self) -> Self {
        match self {
            Relation::Equal => Relation::Unequal,
            Relation::Unequal => Relation::Equal,
            Relation::Less => Relation::AtLeast,
            Relation::AtMost => Relation::Greater,
            Relation::Greater => Relation::AtMost,
            Relation::AtLeast => Relation::Less,
        }
    }

    /// Returns the operator in Kconfig syntax.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Relation::Equal => "=",
            Relation::Unequal => "!=",
            Relation::Less => "<",
            Relation::AtMost => "<=",
            Relation::Greater => ">",
            Relation::AtLeast => ">=",
        }
    }
}

/// A value that the analysis cannot determine. Equal variables have equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FreeVariable {
    /// The first line at which the variable has this value; line 0 is the start of the file.
    pub(crate) valid_from: Location,
    pub(crate) name: Name,
}

/// A leaf of a condition. Symbol names have no `CONFIG_` prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atom {
    /// The symbol is `y`.
    Yes(Name),
    /// The symbol is `m`.
    Mod(Name),
    /// The configuration header defines the macro of this name, which may end in `_MODULE`.
    Defined(Name),
    /// The value of that macro, or 0 if it is undefined, has this relation to the number.
    Compare(Name, Relation, i128),
    /// A macro that is not a symbol is defined.
    Macro(FreeVariable),
    /// The value of such a macro has this relation to the number.
    MacroCompare(FreeVariable, Relation, i64),
    /// Any other expression that may be true or false.
    Opaque(FreeVariable),
    /// False in a default build, but no proof may rely on that. Examples are a `#define` that users
    /// edit by hand, and a header that is included without a configuration.
    AssumedFalse(FreeVariable),
    /// The file is being compiled as part of a module.
    AsModule,
    Arch(Name),
}

/// What is known of an atom while a C file is compiled in an ordinary build.
pub(crate) enum ValueInC {
    Known(bool),
    Unknown,
    /// The configuration decides it.
    Configured,
}

impl Atom {
    pub(crate) fn classify_in_c(&self) -> ValueInC {
        match self {
            Atom::AssumedFalse(_) => ValueInC::Known(false),
            Atom::Macro(variable) => match variable.name.as_str() {
                "__KERNEL__" | "__GNUC__" => ValueInC::Known(true),
                "__ASSEMBLY__" | "__ASSEMBLER__" | "__cplusplus" | "__CHECKER__"
                | "__GENKSYMS__" | "__BINDGEN__" | "USE_HOSTCC" => ValueInC::Known(false),
                _ => ValueInC::Unknown,
            },
            Atom::MacroCompare(..) | Atom::Opaque(_) => ValueInC::Unknown,
            _ => ValueInC::Configured,
        }
    }

    pub fn symbol_name(&self) -> Option<Name> {
        match *self {
            Atom::Yes(name) | Atom::Mod(name) | Atom::Defined(name) | Atom::Compare(name, ..) => {
                Some(name)
            }
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(crate) enum ConditionNode {
    Atom(Atom),
    And(Condition, Condition),
    /// A condition with the source line that imposes it, so that findings can cite the line.
    At(Location, Condition),
}

impl ConditionNode {
    /// Releases the operands, and moves those with operands of their own and no other owner to
    /// `orphans`.
    fn release_operands(&mut self, orphans: &mut SmallVec<ConditionNode, 4>) {
        let mut release = |operand: &mut Condition| {
            if let Some(node) = operand.node.take().and_then(Arc::into_inner)
                && !matches!(node, ConditionNode::Atom(_))
            {
                orphans.push(node);
            }
        };
        match self {
            ConditionNode::Atom(_) => {}
            ConditionNode::And(left, right) => {
                release(left);
                release(right);
            }
            ConditionNode::At(_, inner) => release(inner),
        }
    }
}

/// The default implementation would recurse once for each level of the formula.
impl Drop for ConditionNode {
    fn drop(&mut self) {
        let mut orphans = SmallVec::new();
        self.release_operands(&mut orphans);
        while let Some(mut orphan) = orphans.pop() {
            orphan.release_operands(&mut orphans);
        }
    }
}

/// A node of a formula, with the results of [`Condition::fold`] in place of its operands.
pub(crate) enum FoldedNode<'a, T> {
    True,
    Atom(&'a Atom),
    Not(T),
    And(T, T),
    At(T),
}

/// The number of nodes that [`Condition::evaluate`] visits before it starts to cache results.
const UNCACHED_NODE_COUNT: usize = 128;

/// A shared, immutable formula. Constants are folded as it is built.
#[derive(Clone, Debug)]
pub struct Condition {
    /// `None` is true.
    node: Option<Arc<ConditionNode>>,
    negated: bool,
}

impl Condition {
    pub(crate) const TRUE: Condition = Condition::constant(true);
    pub(crate) const FALSE: Condition = Condition::constant(false);

    pub(crate) const fn constant(value: bool) -> Self {
        Condition { node: None, negated: !value }
    }

    pub(super) fn new(node: ConditionNode) -> Self {
        Condition { node: Some(Arc::new(node)), negated: false }
    }

    /// Returns the condition that `symbol` is `y` or `m`.
    pub(crate) fn from_enabled_symbol(symbol: Name) -> Self {
        Condition::from(Atom::Yes(symbol)).or(&Atom::Mod(symbol).into())
    }

    pub fn is_true(&self) -> bool {
        self.node.is_none() && !self.negated
    }

    pub(crate) fn is_false(&self) -> bool {
        self.node.is_none() && self.negated
    }

    pub(crate) fn node(&self) -> Option<&ConditionNode> {
        self.node.as_deref()
    }

    pub(crate) fn is_negated(&self) -> bool {
        self.negated
    }

    /// Returns the address of the top node if it has several owners, so that a traversal can visit
    /// it once.
    pub(crate) fn shared_identity(&self) -> Option<usize> {
        let node = self.node.as_ref()?;
        (Arc::strong_count(node) > 1).then_some(Arc::as_ptr(node) as usize)
    }

    pub fn not(&self) -> Self {
        Condition { node: self.node.clone(), negated: !self.negated }
    }

    pub fn and(&self, other: &Self) -> Self {
        if self.is_false() || other.is_true() {
            return self.clone();
        }
        if other.is_false() || self.is_true() {
            return other.clone();
        }
        if let Some(left) = &self.node
            && let Some(right) = &other.node
            && Arc::ptr_eq(left, right)
        {
            return if self.negated == other.negated { self.clone() } else { Condition::FALSE };
        }
        Condition::new(ConditionNode::And(self.clone(), other.clone()))
    }

    pub fn or(&self, other: &Self) -> Self {
        if self.is_false() {
            other.clone()
        } else if other.is_false() {
            self.clone()
        } else {
            self.not().and(&other.not()).not()
        }
    }

    /// Returns the condition that equals `then` where `self` is true, and `otherwise` elsewhere.
    pub fn if_then_else(&self, then: &Self, otherwise: &Self) -> Self {
        self.and(then).or(&self.not().and(otherwise))
    }

    pub(crate) fn any<'a>(conditions: impl IntoIterator<Item = &'a Condition>) -> Self {
        let conditions = conditions.into_iter();
        conditions.fold(Condition::FALSE, |any, next| any.or(next))
    }

    pub fn with_location(self, location: Location) -> Self {
        match self.node {
            None => self,
            Some(_) => Condition::new(ConditionNode::At(location, self)),
        }
    }

    /// Returns whether `self` and `other` are the same node or the same atom, with the same
    /// polarity.
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        self.negated == other.negated
            && match (self.node(), other.node()) {
                (None, None) => true,
                (Some(ConditionNode::Atom(left)), Some(ConditionNode::Atom(right))) => {
                    left == right
                }
                (Some(left), Some(right)) => std::ptr::eq(left, right),
                _ => false,
            }
    }

    /// Returns the value in three-valued logic: `None` if it depends on an atom for which
    /// `value_of` returns `None`.
    pub fn evaluate(&self, value_of: &impl Fn(&Atom) -> Option<bool>) -> Option<bool> {
        /// A node that waits for the value of an operand.
        struct Frame<'a> {
            condition: &'a Condition,
            unvisited_operand: Option<&'a Condition>,
            has_unknown_operand: bool,
        }
        let mut stack: SmallVec<Frame, 16> = SmallVec::new();
        let mut cache: Map<usize, Option<bool>> = Map::default();
        let mut node_count = 0;
        let mut current = self;
        loop {
            node_count += 1;
            let cache_key = |condition: &Condition| {
                if node_count > UNCACHED_NODE_COUNT { condition.shared_identity() } else { None }
            };
            let cached = cache_key(current).and_then(|key| cache.get(&key).copied());
            let mut descend = |unvisited_operand| {
                let condition = current;
                stack.push(Frame { condition, unvisited_operand, has_unknown_operand: false });
            };
            let mut value = match (cached, current.node()) {
                (Some(value), _) => value,
                (_, None) => Some(true),
                (_, Some(ConditionNode::Atom(atom))) => value_of(atom),
                (_, Some(ConditionNode::At(_, inner))) => {
                    descend(None);
                    current = inner;
                    continue;
                }
                (_, Some(ConditionNode::And(left, right))) => {
                    descend(Some(right));
                    current = left;
                    continue;
                }
            };
            loop {
                value = value.map(|value| value != current.negated);
                let Some(frame) = stack.last_mut() else { return value };
                if value != Some(false) {
                    frame.has_unknown_operand |= value.is_none();
                    if let Some(operand) = frame.unvisited_operand.take() {
                        current = operand;
                        break;
                    }
                    if frame.has_unknown_operand {
                        value = None;
                    }
                }
                current = frame.condition;
                stack.pop();
                if let Some(key) = cache_key(current) {
                    cache.insert(key, value);
                }
            }
        }
    }

    /// Returns the value that the condition has in every C file and configuration, if there is one.
    pub(crate) fn evaluate_in_c(&self) -> Option<bool> {
        self.evaluate(&|atom| match atom.classify_in_c() {
            ValueInC::Known(value) => Some(value),
            _ => None,
        })
    }

    /// Computes a result bottom-up, without recursion, and visits each shared node once. The keys
    /// of `cache` are addresses, so every condition that was folded with it must outlive it.
    pub(crate) fn fold<T: Clone>(
        &self,
        cache: &mut Map<usize, T>,
        mut combine: impl FnMut(FoldedNode<T>) -> T,
    ) -> T {
        enum FoldStep<'a> {
            Enter(&'a Condition),
            Leave(&'a Condition),
            Negate,
        }
        let mut steps: SmallVec<FoldStep, 16> = SmallVec::new();
        let mut results: SmallVec<T, 8> = SmallVec::new();
        steps.push(FoldStep::Enter(self));
        while let Some(step) = steps.pop() {
            let mut pop_result = || results.pop().expect("operands are folded before their node");
            let result = match step {
                FoldStep::Enter(condition) => {
                    if condition.negated {
                        steps.push(FoldStep::Negate);
                    }
                    match condition.shared_identity().and_then(|key| cache.get(&key)) {
                        Some(result) => result.clone(),
                        None => {
                            steps.push(FoldStep::Leave(condition));
                            steps.extend(condition.operands().rev().map(FoldStep::Enter));
                            continue;
                        }
                    }
                }
                FoldStep::Negate => combine(FoldedNode::Not(pop_result())),
                FoldStep::Leave(condition) => {
                    let result = combine(match condition.node() {
                        None => FoldedNode::True,
                        Some(ConditionNode::Atom(atom)) => FoldedNode::Atom(atom),
                        Some(ConditionNode::At(..)) => FoldedNode::At(pop_result()),
                        Some(ConditionNode::And(..)) => {
                            let right = pop_result();
                            FoldedNode::And(pop_result(), right)
                        }
                    });
                    if let Some(key) = condition.shared_identity() {
                        cache.insert(key, result.clone());
                    }
                    result
                }
            };
            results.push(result);
        }
        results.pop().expect("the root has a result")
    }

    /// Returns the operands of the top node, in source order.
    pub(crate) fn operands(&self) -> impl DoubleEndedIterator<Item = &Condition> {
        let operands = match self.node() {
            None | Some(ConditionNode::Atom(_)) => [None, None],
            Some(ConditionNode::At(_, inner)) => [Some(inner), None],
            Some(ConditionNode::And(left, right)) => [Some(left), Some(right)],
        };
        operands.into_iter().flatten()
    }

    /// Returns the condition with each atom replaced by the result of `replace`.
    pub(crate) fn replace_atoms(&self, replace: &impl Fn(&Atom) -> Condition) -> Condition {
        self.replace_atoms_cached(replace, &mut Map::default())
    }

    /// `cache` maps the identity of a shared node to its result, without the negation.
    fn replace_atoms_cached(
        &self,
        replace: &impl Fn(&Atom) -> Condition,
        cache: &mut Map<usize, Condition>,
    ) -> Condition {
        let Some(node) = self.node() else { return self.clone() };
        let identity = self.shared_identity();
        let cached = identity.and_then(|identity| cache.get(&identity).cloned());
        let result = cached.unwrap_or_else(|| {
            super::ensure_stack(|| match node {
                ConditionNode::Atom(atom) => replace(atom),
                ConditionNode::At(location, inner) => {
                    inner.replace_atoms_cached(replace, cache).with_location(*location)
                }
                ConditionNode::And(left, right) => {
                    let left = left.replace_atoms_cached(replace, cache);
                    left.and(&right.replace_atoms_cached(replace, cache))
                }
            })
        });
        cache.extend(identity.map(|identity| (identity, result.clone())));
        if self.negated { result.not() } else { result }
    }

    /// Returns each atom with the polarity in which it occurs, in source order.
    pub fn collect_literals(&self) -> Vec<(Atom, bool)> {
        let mut literals = Vec::new();
        let mut seen = Set::default();
        let mut pending = vec![(self, true)];
        while let Some((condition, polarity)) = pending.pop() {
            let polarity = polarity != condition.negated;
            let identity = condition.shared_identity();
            if identity.is_some_and(|identity| !seen.insert((identity, polarity))) {
                continue;
            }
            match condition.node() {
                None => {}
                Some(ConditionNode::Atom(atom)) => literals.push((*atom, polarity)),
                Some(ConditionNode::And(left, right)) => {
                    pending.extend([(right, polarity), (left, polarity)])
                }
                Some(ConditionNode::At(_, inner)) => pending.push((inner, polarity)),
            }
        }
        super::deduplicate(literals)
    }

    /// Returns the symbols that occur without a negation, in source order.
    pub(crate) fn collect_positive_symbols(&self) -> Vec<Name> {
        let literals = self.collect_literals();
        let positive_literals = literals.iter().filter(|(_, is_positive)| *is_positive);
        super::deduplicate(positive_literals.filter_map(|(atom, _)| atom.symbol_name()))
    }

    /// Returns the symbols that the condition references, in source order.
    pub fn collect_symbols(&self) -> Vec<Name> {
        super::deduplicate(
            self.collect_literals().iter().filter_map(|(atom, _)| atom.symbol_name()),
        )
    }
}

impl From<Atom> for Condition {
    fn from(atom: Atom) -> Self {
        Condition::new(ConditionNode::Atom(atom))
    }
}
