//! Analyzes C preprocessor directives: the conditional branches of a file, and their presence
//! conditions. The input is bytes, and no I/O occurs. An unparsable construct gets an unknown
//! condition.

mod branches;
mod error;
pub mod expr;
mod includes;
mod integer;
pub(crate) mod lexer;
mod macros;
mod operator;
mod overrides;
mod scan;

pub use branches::{Branch, BranchTree};
pub(crate) use includes::Includes;
pub(crate) use integer::{Integer, Signedness};
pub use macros::{MacroEnvironment, MacroOverride};
pub(crate) use overrides::{IncludeContext, Overrides};
pub use scan::scan_source;
pub(crate) use scan::{ConfigReference, DirectiveKind, Include, Scan, Usage};
