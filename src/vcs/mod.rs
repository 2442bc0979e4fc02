//! Reads patches, mail and git history into a base tree and a series of changes.

mod history;
mod mbox;
mod series;
mod unified_diff;

pub use history::{ChangeSource, PatchSeries};
pub(crate) use history::{GraphCommit, Merges, read_tree_at_revision};
