//! Each pass does the analysis that the rules of one kind share.

pub(crate) mod blocks;
pub(crate) mod error_causes;
pub(crate) mod kconfig;
pub(crate) mod missing_prefix;
pub(crate) mod semantic;
pub(crate) mod undefined_references;
pub(crate) mod unsat;
