//! One module for each command.

pub(crate) mod campaign;
mod campaign_run;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod config;
pub(crate) mod cover;
pub(crate) mod diff;
pub(crate) mod man;
pub(crate) mod model;
pub(crate) mod mutate;
pub(crate) mod reduce;
pub(crate) mod rules;
pub(crate) mod stats;
pub(crate) mod why;
