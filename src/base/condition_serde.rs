//! Serializes conditions so that a shared node is written once, and is shared again after
//! deserialization.

use super::condition::{Atom, Condition, ConditionNode};
use super::{Location, Map};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use std::cell::RefCell;

/// A wrapper for a value that contains conditions. They can be serialized only inside one.
pub struct WithSharedConditions<T>(pub T);

/// A condition is stored as a sequence of instructions for a stack machine, in postfix order.
#[derive(Serialize, Deserialize)]
struct Instruction {
    opcode: Opcode,
    /// Whether the result gets the next index for [`Opcode::Load`].
    is_shared: bool,
    is_negated: bool,
}

#[derive(Serialize, Deserialize)]
enum Opcode {
    True,
    Atom(Atom),
    And,
    At(Location),
    Load(usize),
}

// serde passes no state to the values that it visits.
thread_local! {
    static WRITTEN_INDEXES: RefCell<Map<usize, usize>> = RefCell::default();
    static SHARED_CONDITIONS: RefCell<Vec<Condition>> = RefCell::default();
}

impl<T: Serialize> Serialize for WithSharedConditions<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let result = self.0.serialize(serializer);
        WRITTEN_INDEXES.take();
        result
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for WithSharedConditions<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let result = T::deserialize(deserializer);
        SHARED_CONDITIONS.take();
        result.map(WithSharedConditions)
    }
}

/// `indexes` maps the identity of each shared node that is already encoded to its index.
fn encode_condition(root: &Condition, indexes: &mut Map<usize, usize>) -> SmallVec<Instruction, 8> {
    enum EncodeStep<'a> {
        Enter(&'a Condition),
        Leave(&'a Condition),
    }
    let mut instructions = SmallVec::new();
    let mut steps: SmallVec<EncodeStep, 16> = SmallVec::new();
    steps.push(EncodeStep::Enter(root));
    while let Some(step) = steps.pop() {
        match step {
            EncodeStep::Enter(condition) => {
                if let Some(&index) = condition.shared_identity().and_then(|key| indexes.get(&key))
                {
                    instructions.push(Instruction {
                        opcode: Opcode::Load(index),
                        is_shared: false,
                        is_negated: condition.is_negated(),
                    });
                } else {
                    steps.push(EncodeStep::Leave(condition));
                    steps.extend(condition.operands().rev().map(EncodeStep::Enter));
                }
            }
            EncodeStep::Leave(condition) => {
                let opcode = match condition.node() {
                    None => Opcode::True,
                    Some(ConditionNode::Atom(atom)) => Opcode::Atom(*atom),
                    Some(ConditionNode::And(..)) => Opcode::And,
                    Some(ConditionNode::At(location, _)) => Opcode::At(*location),
                };
                let identity = condition.shared_identity();
                if let Some(identity) = identity {
                    indexes.insert(identity, indexes.len());
                }
                instructions.push(Instruction {
                    opcode,
                    is_shared: identity.is_some(),
                    is_negated: condition.is_negated(),
                });
            }
        }
    }
    instructions
}

impl Instruction {
    /// Returns `None` if an operand is not on `stack`, or an index is out of range.
    fn execute(self, stack: &mut SmallVec<Condition, 8>) -> Option<Condition> {
        let condition = match self.opcode {
            Opcode::True => Condition::TRUE,
            Opcode::Atom(atom) => Condition::from(atom),
            Opcode::And => {
                let right = stack.pop()?;
                Condition::new(ConditionNode::And(stack.pop()?, right))
            }
            Opcode::At(location) => Condition::new(ConditionNode::At(location, stack.pop()?)),
            Opcode::Load(index) => {
                SHARED_CONDITIONS.with_borrow(|shared| shared.get(index).cloned())?
            }
        };
        if self.is_shared {
            SHARED_CONDITIONS.with_borrow_mut(|shared| shared.push(condition.clone()));
        }
        Some(if self.is_negated { condition.not() } else { condition })
    }
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let instructions =
            WRITTEN_INDEXES.with_borrow_mut(|indexes| encode_condition(self, indexes));
        serializer.collect_seq(instructions.iter())
    }
}

struct ConditionVisitor;

impl<'de> Visitor<'de> for ConditionVisitor {
    type Value = Condition;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("the instructions of a condition")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut instructions: A) -> Result<Condition, A::Error> {
        let create_error = || A::Error::custom("a stored condition refers to a missing operand");
        let mut stack = SmallVec::new();
        while let Some(instruction) = instructions.next_element::<Instruction>()? {
            let condition = instruction.execute(&mut stack).ok_or_else(create_error)?;
            stack.push(condition);
        }
        stack.pop().ok_or_else(create_error)
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ConditionVisitor)
    }
}
