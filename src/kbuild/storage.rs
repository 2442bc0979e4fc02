//! The representation of make's variables and environments.

use super::parse::text::Text;
use super::value::{MakeValue, UNKNOWN};
use crate::base::{Atom, Condition, FreeVariable, Location, Map, Name};
use std::rc::Rc;

/// A variable that a parent make process exports.
#[derive(Clone)]
pub(crate) struct InheritedVariable {
    pub(crate) is_defined: Condition,
    /// Empty where `is_defined` is false.
    pub(crate) value: MakeValue,
}

pub(crate) type Environment = Map<Name, InheritedVariable>;

#[derive(Clone)]
pub(crate) enum PartContent {
    Expanded(MakeValue),
    /// Nonempty text with a reference.
    Deferred(Text),
}

/// The contribution of one assignment to a variable.
#[derive(Clone)]
pub(crate) struct VariablePart {
    pub(super) presence_condition: Condition,
    pub(super) content: PartContent,
    pub(super) is_appended: bool,
}

pub(crate) struct MakeVariable {
    /// A lookup holds a second reference, since `$(eval …)` may assign the variable meanwhile.
    pub(super) parts: Rc<Vec<VariablePart>>,
    pub(super) is_defined: Condition,
    pub(super) is_simple: Condition,
    pub(super) is_override: Condition,
}

impl InheritedVariable {
    /// A variable that may be undefined, or have any value.
    pub(crate) fn create_unknown(name: Name, since: Location) -> InheritedVariable {
        let create_unknown =
            |name| Condition::from(Atom::Opaque(FreeVariable { valid_from: since, name }));
        let is_defined = create_unknown(name);
        let is_nonempty = is_defined.and(&create_unknown(Name::from(&format!("$({name})"))));
        InheritedVariable { is_defined, value: MakeValue::from_word(UNKNOWN, is_nonempty, since) }
    }

    pub(crate) fn new(value: MakeValue) -> InheritedVariable {
        InheritedVariable { is_defined: Condition::TRUE, value }
    }
}

impl MakeVariable {
    pub(crate) fn new(initial: InheritedVariable, is_simple: bool) -> MakeVariable {
        let mut parts = Vec::new();
        if !initial.value.items.is_empty() {
            let content = PartContent::Expanded(initial.value);
            parts.push(VariablePart {
                presence_condition: Condition::TRUE,
                content,
                is_appended: false,
            });
        }
        MakeVariable {
            parts: Rc::new(parts),
            is_defined: initial.is_defined,
            is_simple: Condition::constant(is_simple),
            is_override: Condition::FALSE,
        }
    }

    pub(crate) fn has_deferred_part(&self) -> bool {
        self.parts.iter().any(|part| matches!(part.content, PartContent::Deferred(_)))
    }
}

/// The conditions under which a variable's last directive is `export`, and `unexport`.
pub(crate) struct ExportState {
    pub(crate) exported: Condition,
    pub(crate) unexported: Condition,
}
