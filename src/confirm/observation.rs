//! The result of testing one finding in one build.

use crate::base::Name;
use crate::finding::Evidence;

/// The reason for a finding whose condition is unsatisfiable with a toolchain's probe values.
pub(crate) const UNSUPPORTED_BY_TOOLCHAIN: &str = "it requires a feature that this toolchain lacks";

/// The symbol assignments of a witness configuration.
pub(crate) type Assignments = Vec<(Name, String)>;

/// The variants are ordered by precedence: the maximum of several observations is the decisive one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Observation {
    /// Has a reason if the build was expected to be conclusive.
    Inconclusive(Option<String>),
    Confirms(Evidence, String),
    Refutes(String),
}

impl Observation {
    pub(crate) fn from_reason(reason: impl Into<String>) -> Observation {
        Observation::Inconclusive(Some(reason.into()))
    }

    pub(crate) fn from_error(error: &anyhow::Error) -> Observation {
        Observation::from_reason(format!("{error:#}"))
    }

    pub(crate) fn is_conclusive(&self) -> bool {
        !matches!(self, Observation::Inconclusive(_))
    }
}
