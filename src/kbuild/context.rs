//! The inputs that all Makefile evaluations share.

use super::scripts::BuildSystem;
use crate::base::{Name, Set};
use crate::tree::Tree;

/// The read-only inputs of all Makefile evaluations.
pub(crate) struct EvalContext<'a> {
    pub(super) tree: &'a Tree,
    /// The int, hex and string symbols.
    pub(super) scalar_symbols: &'a Set<Name>,
    pub(super) build_system: BuildSystem,
}
