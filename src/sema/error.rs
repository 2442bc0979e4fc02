//! The diagnostics of a compiler, a linker or modpost that the analysis predicts.

use super::circuit::SymbolicCircuit;
use crate::base::{ArchitectureSet, Condition, FileId, Location, Map, Name};
use crate::c::{ExportRestriction, IndexEntry, ItemKind, Signature, TokenKey};
use crate::logic::Bit;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum BuildErrorKind {
    /// The declaration of the name is configured out.
    Undeclared,
    /// A header declares it, and the unit does not include that.
    NotIncluded,
    /// The architecture lacks the header of an `#include`.
    MissingHeader,
    /// It is declared, and there is nothing to link to.
    Unresolved,
    /// It is exported, and modpost does not let the unit's module use it.
    RejectedImport,
    /// Its definition is a compile-time assertion that fails, such as `BUILD_BUG()`.
    FailedAssertion,
    /// A stub with another signature replaces it.
    Mismatched,
    /// The unit defines it twice.
    Redefined,
    /// Another object of the same image or module defines it too.
    MultiplyDefined,
    MissingPrototype,
    Unused,
}

impl BuildErrorKind {
    /// Returns whether the error disappears if the compiler eliminates the reference.
    pub(crate) fn needs_live_reference(self) -> bool {
        matches!(self, Self::Unresolved | Self::RejectedImport | Self::FailedAssertion)
    }

    /// Returns whether other objects than that of the unit decide the error.
    pub(crate) fn is_link_error(self) -> bool {
        matches!(self, Self::Unresolved | Self::RejectedImport | Self::MultiplyDefined)
    }

    pub(crate) fn is_warning(self) -> bool {
        matches!(self, Self::MissingPrototype | Self::Unused)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntityKind {
    Function,
    Variable,
    Macro,
    Enumerator,
    Type,
    Member,
    LocalVariable,
    Label,
    Header,
}

impl EntityKind {
    pub(super) fn from_item(kind: ItemKind, has_parameters: bool) -> EntityKind {
        match kind {
            ItemKind::Macro | ItemKind::Constant => EntityKind::Macro,
            ItemKind::Enumerator => EntityKind::Enumerator,
            ItemKind::Typedef | ItemKind::Tag => EntityKind::Type,
            ItemKind::Member => EntityKind::Member,
            _ if has_parameters => EntityKind::Function,
            _ => EntityKind::Variable,
        }
    }

    pub(crate) fn has_linkage(self) -> bool {
        matches!(self, EntityKind::Function | EntityKind::Variable)
    }

    pub(crate) fn describe(self) -> &'static str {
        match self {
            EntityKind::Function => "function",
            EntityKind::Variable => "variable",
            EntityKind::Macro => "macro",
            EntityKind::Enumerator => "enumerator",
            EntityKind::Type => "type",
            EntityKind::Member => "member",
            EntityKind::LocalVariable => "local variable",
            EntityKind::Label => "label",
            EntityKind::Header => "header",
        }
    }
}

pub(crate) struct StubMismatch {
    pub(crate) stub: Location,
    pub(crate) declaration: Location,
    /// How the stub differs, for the first call.
    pub(crate) difference: String,
    /// Those of the stub and of the declaration.
    pub(super) signatures: [Signature; 2],
}

#[derive(Clone, Default)]
pub(crate) enum ErrorDetail {
    #[default]
    None,
    /// A change removed the last definition or declaration of the name.
    Removed,
    Stub(Arc<StubMismatch>),
    Restriction(ExportRestriction),
    /// The lines of the declarations of a member, a local or a label, of the references to an
    /// unused name, or of the other definition in a conflict.
    Lines(EntityKind, Arc<[Location]>),
}

/// An error that is being propagated from a name to the code that references it.
#[derive(Clone)]
pub(super) struct PendingError {
    pub(super) name: TokenKey,
    pub(super) kind: BuildErrorKind,
    pub(super) condition: Bit,
    /// Known from the first reference on.
    pub(super) identifier: Option<Name>,
    /// The line that the finding reports, and the name that is written there.
    pub(super) site: Option<(Location, Name)>,
    pub(super) detail: ErrorDetail,
    /// The function that contains a local variable or a label.
    pub(super) function: Option<Name>,
}

impl PendingError {
    pub(super) fn new(name: TokenKey, kind: BuildErrorKind, condition: Bit) -> PendingError {
        PendingError {
            name,
            kind,
            condition,
            identifier: None,
            site: None,
            detail: ErrorDetail::None,
            function: None,
        }
    }

    /// Makes `location`, at which `identifier` is written, the site of the error.
    pub(super) fn with_site(self, location: Location, identifier: Name) -> PendingError {
        PendingError { identifier: Some(identifier), site: Some((location, identifier)), ..self }
    }

    pub(super) fn with_lines(
        self,
        entity: EntityKind,
        lines: impl IntoIterator<Item = Location>,
    ) -> PendingError {
        PendingError { detail: ErrorDetail::Lines(entity, lines.into_iter().collect()), ..self }
    }

    pub(super) fn is_removed(&self) -> bool {
        matches!(self.detail, ErrorDetail::Removed)
    }
}

/// Returns one error for each name and kind, which has the first site. `None` if there is none.
pub(super) fn merge_errors(
    circuit: &mut SymbolicCircuit,
    errors: Vec<PendingError>,
) -> Option<Rc<[PendingError]>> {
    if errors.len() < 2 {
        return (!errors.is_empty()).then(|| errors.into());
    }
    let mut merged: Vec<PendingError> = Vec::new();
    let mut indexes = Map::default();
    for error in errors {
        let index = *indexes.entry((error.name, error.kind)).or_insert(merged.len());
        match merged.get_mut(index) {
            Some(first) => first.condition = circuit.or(first.condition, error.condition),
            None => merged.push(error),
        }
    }
    Some(merged.into())
}

/// A predicted diagnostic of one translation unit.
#[derive(Clone)]
pub(crate) struct BuildError {
    pub(crate) unit: FileId,
    pub(crate) kind: BuildErrorKind,
    pub(crate) entity: EntityKind,
    pub(super) name: TokenKey,
    pub(crate) identifier: Name,
    /// The name at `location`. It is a macro or an inline function if it is not `identifier`.
    pub(crate) written_identifier: Name,
    pub(crate) location: Location,
    /// Includes that the unit is built. [`super::encode_error_condition`] translates it.
    pub(crate) condition: Condition,
    pub(crate) architectures: ArchitectureSet,
    pub(crate) detail: ErrorDetail,
    /// The function that contains a local variable or a label.
    pub(crate) function: Option<Name>,
    /// The declarations of the name that the unit can see.
    pub(crate) declarations: Vec<(FileId, IndexEntry)>,
    /// For each stub that the unit calls, the condition that it calls the real function. With
    /// stubs, a compiler eliminates more references than the analysis predicts.
    pub(crate) no_stub_conditions: Arc<[Condition]>,
}

impl BuildError {
    pub(crate) fn is_removed(&self) -> bool {
        matches!(self.detail, ErrorDetail::Removed)
    }

    /// Returns the lines of an [`ErrorDetail::Lines`].
    pub(crate) fn get_related_lines(&self) -> &[Location] {
        match &self.detail {
            ErrorDetail::Lines(_, lines) => lines,
            _ => &[],
        }
    }
}
