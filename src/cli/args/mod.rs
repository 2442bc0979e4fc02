//! Argument groups that several commands share.

pub(crate) mod build;
pub(crate) mod change;
pub(crate) mod common;
pub(crate) mod constraints;
pub(crate) mod paths;
