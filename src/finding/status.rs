//! The results of confirming a candidate, and of attributing it to a change.

use crate::base::Name;
use crate::model::Note;
use serde::Serialize;

/// The tools that confirmed a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The tree's own `conf` and any preprocessor, without the file's real command line.
    Preprocessor,
    /// The tree's own tools for every step.
    Build,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Confirmed { architecture: Name, evidence: Evidence, observed: String },
    Unconfirmed { reason: String },
    Refuted { observed: String },
}

/// The configuration and the commands that reproduce a build error.
#[derive(Clone, Debug)]
pub(crate) struct Reproduction {
    /// The text of a complete `.config`.
    pub(crate) config: String,
    /// Shell commands, in which `$FILE` is the path of a file that contains `config`.
    pub(crate) commands: Vec<String>,
    /// The make target that gives `config`, if that is not `allnoconfig` with the finding's settings.
    pub(crate) base_config: Option<&'static str>,
    /// The path to which `config` was written.
    pub(crate) config_path: Option<String>,
}

/// The result of the builds that tested a candidate.
#[derive(Clone, Debug)]
pub struct Confirmation {
    pub status: Status,
    pub(crate) reproduction: Option<Reproduction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangeStatus {
    New,
    Fixed,
}

/// How a change relates to a finding.
#[derive(Clone, Debug)]
pub(crate) struct ChangeInfo {
    pub(crate) status: ChangeStatus,
    /// The changed line that is most related to the finding.
    pub(crate) caused_by: Option<Note>,
    /// The commit or patch that introduces the finding.
    pub(crate) commit: Option<String>,
    /// A later commit or patch of the series that fixes it.
    pub(crate) fixed_by: Option<String>,
}

impl ChangeInfo {
    pub(crate) fn new(status: ChangeStatus) -> ChangeInfo {
        ChangeInfo { status, caused_by: None, commit: None, fixed_by: None }
    }
}
