//! Computes the presence condition and the linkage of each source file. Makefiles are evaluated
//! symbolically, for all configurations and architectures at once, and no command is executed.

mod bdd;
mod cache;
mod context;
mod directory;
mod dynamic;
mod eval;
mod exports;
mod flags;
mod functions;
mod link;
mod makefile;
mod missing;
mod objects;
pub mod parse;
mod pipeline;
mod references;
mod rule;
mod scripts;
mod storage;
mod targets;
mod top_makefile;
mod value;
mod variables;
mod variants;

pub(crate) use flags::Flag;
pub(crate) use references::{find_switch_variables, find_symbol_references, may_assign_variable};
pub use targets::Linkage;
pub(crate) use variants::MissingSource;
pub use variants::{BuildVariant, Kbuild};
