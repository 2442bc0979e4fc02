//! Findings: what a rule reports, what a build must observe to confirm it, and the result.

mod candidate;
mod claim;
mod conf_check;
mod error_reason;
pub mod fingerprint;
mod rule;
mod status;

pub(crate) use candidate::{Candidate, Cause};
pub(crate) use claim::{BlockDefect, BranchLines, Claim, ErrorSite, MakeError};
pub(crate) use conf_check::{ConfCheck, ConfRun, ConfVerdict};
pub(crate) use fingerprint::FindingKey;
pub(crate) use rule::{RuleMetadata, Severity, SubjectKind};
pub use status::Status;
pub(crate) use status::{ChangeInfo, ChangeStatus, Confirmation, Evidence, Reproduction};

use crate::model::Note;

/// A candidate with the results of the later stages: confirmation and change attribution.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(crate) candidate: Candidate,
    pub confirmation: Confirmation,
    /// `None` unless a change was checked.
    pub(crate) change: Option<ChangeInfo>,
}

impl Finding {
    pub(crate) fn is_fixed(&self) -> bool {
        self.change.as_ref().is_some_and(|change| change.status == ChangeStatus::Fixed)
    }

    pub(crate) fn caused_by(&self) -> Option<&Note> {
        self.change.as_ref()?.caused_by.as_ref()
    }

    pub(crate) fn fixed_by(&self) -> Option<&str> {
        self.change.as_ref()?.fixed_by.as_deref()
    }

    pub(crate) fn base_config(&self) -> Option<&'static str> {
        self.confirmation.reproduction.as_ref()?.base_config
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        matches!(self.confirmation.status, Status::Confirmed { .. })
    }

    /// Returns whether the finding is confirmed, or is a syntax error, which needs no build.
    pub(crate) fn is_certain(&self) -> bool {
        self.is_confirmed() || self.rule.is_syntax_error
    }

    /// Returns the rule's severity if the finding is certain, and `Warning` otherwise.
    pub(crate) fn severity(&self) -> Severity {
        if self.is_certain() && !self.is_warning { self.rule.severity } else { Severity::Warning }
    }
}

impl From<Candidate> for Finding {
    fn from(candidate: Candidate) -> Finding {
        let status = Status::Unconfirmed { reason: "no build was run (--no-confirm)".into() };
        Finding {
            candidate,
            confirmation: Confirmation { status, reproduction: None },
            change: None,
        }
    }
}

impl std::ops::Deref for Finding {
    type Target = Candidate;

    fn deref(&self) -> &Candidate {
        &self.candidate
    }
}

impl std::ops::DerefMut for Finding {
    fn deref_mut(&mut self) -> &mut Candidate {
        &mut self.candidate
    }
}
