//! The inputs to the Kconfig model that come from the command line, not from the tree.

use super::undertaker::UndertakerModel;
use crate::base::Name;
use std::sync::Arc;

/// The constraints that the user adds to those of the tree.
#[derive(Clone, Debug, Default)]
pub(crate) struct UserConstraints {
    /// A model that replaces the Kconfig files.
    pub(crate) undertaker_model: Option<Arc<UndertakerModel>>,
    /// The symbols that are forced to be enabled (`true`) or disabled (`false`).
    pub(crate) forced_symbols: Vec<(Name, bool)>,
}

impl UserConstraints {
    pub(crate) fn is_empty(&self) -> bool {
        self.undertaker_model.is_none() && self.forced_symbols.is_empty()
    }
}
