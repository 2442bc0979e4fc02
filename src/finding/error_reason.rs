//! Describes why an identifier is missing.

use crate::c::ExportRestriction;
use crate::sema::ErrorReason;
use std::fmt;

/// Formats the relative clause that follows "X uses IDENTIFIER, ".
impl fmt::Display for ErrorReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ErrorReason::DefinitionConfiguredOut => {
                write!(formatter, "whose definition can be configured out")
            }
            ErrorReason::NotExported => write!(formatter, "which is not exported to modules"),
            ErrorReason::DefinitionInModule => {
                write!(formatter, "which can be in a module while this code is built in")
            }
            ErrorReason::DeclarationConfiguredOut => {
                write!(formatter, "whose declaration can be configured out")
            }
            ErrorReason::DefinitionNoLongerBuilt => {
                write!(formatter, "whose definition is no longer built")
            }
            ErrorReason::DeclarationRemoved => {
                write!(formatter, "whose declaration the change removes")
            }
            ErrorReason::DefinitionRemoved => {
                write!(formatter, "whose definition the change removes")
            }
            ErrorReason::DefinedOnlyWith(name) => {
                write!(formatter, "which is defined only with {name}")
            }
            ErrorReason::InModuleWith(name) => write!(
                formatter,
                "which is in a module with {name}=m, while this code can be built in"
            ),
            ErrorReason::DeclaredOnlyWith(name) => {
                write!(formatter, "which is declared only with {name}")
            }
            ErrorReason::NotOnArchitecture(name) => write!(formatter, "which {name} does not have"),
            ErrorReason::BuildErrorWithout(Some(name)) => {
                write!(formatter, "which is a build error without {name}")
            }
            ErrorReason::BuildErrorWithout(None) => write!(formatter, "which can be a build error"),
            ErrorReason::Restricted(ExportRestriction::GplOnly) => {
                write!(formatter, "which is exported only to modules with a GPL-compatible license")
            }
            ErrorReason::Restricted(ExportRestriction::Namespace(namespace)) => {
                write!(formatter, "whose namespace {namespace} the module does not import")
            }
            ErrorReason::Restricted(ExportRestriction::Modules(patterns)) => {
                write!(formatter, "which is exported only to {patterns}")
            }
            ErrorReason::NotDeclaredAsModule(name) => {
                write!(formatter, "which is not declared with {name}=m")
            }
        }
    }
}
