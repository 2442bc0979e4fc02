//! An evaluated rule of a Makefile.

use super::value::MakeValue;
use crate::base::Name;

pub(crate) struct MakeRule {
    pub(crate) targets: MakeValue,
    pub(crate) pattern: Option<Name>,
    pub(crate) prerequisites: MakeValue,
    pub(crate) has_recipe: bool,
}
