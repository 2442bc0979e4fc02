//! Reduces a failing configuration to the few settings that cause the failure. This module runs no
//! process: an oracle returns the test result of each configuration.

mod cause;
mod literals;
pub(crate) mod regions;
mod search;

pub use cause::FailureCause;
pub(crate) use regions::{Region, find_regions};
pub use search::reduce;

use crate::base::{Map, Name};
use crate::kconfig::dotconfig::Answers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestResult {
    Passes,
    Fails,
    Inconclusive,
}

pub(crate) type Oracle<'a> = &'a mut dyn FnMut(&Answers) -> anyhow::Result<TestResult>;

pub struct SearchHints {
    /// The symbols that affect the failing code, each with its distance from that code.
    pub(crate) symbol_distances: Map<Name, u8>,
    /// The causes of other failures, which could mask this one.
    pub(crate) avoided_causes: Vec<FailureCause>,
    /// The maximum number of completions that test whether a cause is sufficient.
    pub(crate) max_completions: usize,
    /// The maximum number of symbols that a completion enables. Each one can add build time.
    pub(crate) max_enabled_symbols: usize,
}

impl Default for SearchHints {
    fn default() -> Self {
        SearchHints {
            symbol_distances: Map::default(),
            avoided_causes: Vec::new(),
            max_completions: 8,
            max_enabled_symbols: usize::MAX,
        }
    }
}

pub enum ReductionOutcome {
    Cause(Reduction),
    /// One configuration gave two different test results.
    Flaky,
    NoFailure,
}

pub struct Reduction {
    pub cause: FailureCause,
    /// The number of other tested configurations that match `cause` and fail.
    pub(crate) completion_count: usize,
    /// False if too many runs were inconclusive, so that `cause` may be too large or too small.
    pub(crate) is_exact: bool,
}
