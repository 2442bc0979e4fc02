//! Source locations.

use super::Name;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A line of a file. `line` is 1-based, and `path` is relative to the tree's root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub path: Name,
    pub line: u32,
}

impl Location {
    /// Returns `PATH:LINE`, or `PATH` if `line` is 0, which denotes the whole file.
    pub(crate) fn to_short_string(self) -> String {
        if self.line == 0 { self.path.to_string() } else { self.to_string() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}
