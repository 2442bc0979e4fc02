//! The predictions that confirmation tests with the tree's own tools.

use super::ConfCheck;
use crate::base::{ArchitectureSet, Condition, FileId, Location, Name};
use crate::model::Note;
use crate::project::Project;
use crate::sema::{BuildError, BuildErrorKind};
use std::sync::Arc;

/// What a build must observe if a candidate is a real defect.
#[derive(Clone, Debug)]
pub(crate) enum Claim {
    /// `target_condition` is false wherever `enclosing_condition` is true.
    Branch {
        file: FileId,
        lines: BranchLines,
        defect: BlockDefect,
        enclosing_condition: Condition,
        target_condition: Condition,
    },
    /// No configuration builds `file`.
    DeadFile { file: FileId },
    /// Where `condition` is true, `symbol` is enabled and make does not build `file`.
    DroppedObject { file: FileId, symbol: Name, condition: Condition },
    /// The output of `conf` satisfies the check.
    Conf(ConfCheck),
    /// make stops with the error.
    Make(MakeError),
    /// A build fails at one or more of these sites. The finding reports the first.
    BuildErrors(Vec<ErrorSite>),
    /// A build has already shown the defect.
    Observed,
    /// No build can show the defect.
    Untestable,
}

/// An error with which make stops.
#[derive(Clone, Debug)]
pub(crate) struct MakeError {
    /// The directory whose Makefile make must read.
    pub(crate) directory: Name,
    /// The make target: an object, or a directory with a trailing slash.
    pub(crate) target: Option<Name>,
    /// The condition under which make reaches the error.
    pub(crate) condition: Condition,
    /// The error line contains one of these.
    pub(crate) expected_substrings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockDefect {
    /// The branch is never compiled.
    Dead,
    /// The branch is never skipped.
    Undead,
    /// The macro of this symbol is not defined at the opening line.
    Undefined(Name),
    /// No macro has the bare name of this symbol at the opening line.
    Unprefixed(Name),
    /// The opening line is compiled while this symbol is `m`, and its macro is then undefined.
    ModuleIgnored(Name),
    /// The preprocessor reports an error in the file.
    Rejected,
}

/// The line numbers of a branch of a preprocessor conditional.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BranchLines {
    /// The line of the `#if` that opens the conditional.
    pub(crate) opening: u32,
    /// The last line of the branch's own directive.
    pub(crate) directive_end: u32,
    /// The last line of the `#endif`.
    pub(crate) closing: u32,
}

/// A reference to `identifier` that is predicted to cause a diagnostic of the compiler or the linker.
#[derive(Clone, Debug)]
pub(crate) struct ErrorSite {
    /// The translation unit that contains the reference.
    pub(crate) unit: FileId,
    pub(crate) kind: BuildErrorKind,
    pub(crate) identifier: Name,
    pub(crate) location: Location,
    /// See [`BuildError::condition`]. `architectures` and `no_stub_conditions` are also the error's.
    pub(crate) condition: Condition,
    pub(crate) architectures: ArchitectureSet,
    pub(crate) no_stub_conditions: Arc<[Condition]>,
    /// The file of the other definition in a conflict.
    pub(crate) other_file: Option<FileId>,
    /// The finding's message, if it reports this site. `label` and `notes` are used likewise.
    pub(crate) message: String,
    pub(crate) label: String,
    pub(crate) notes: Vec<Note>,
}

impl ErrorSite {
    /// Returns a site without texts, which every configuration is assumed to reach.
    pub(crate) fn new(
        unit: FileId,
        kind: BuildErrorKind,
        identifier: Name,
        location: Location,
    ) -> ErrorSite {
        ErrorSite {
            unit,
            kind,
            identifier,
            location,
            condition: Condition::TRUE,
            architectures: ArchitectureSet::EMPTY,
            no_stub_conditions: Arc::default(),
            other_file: None,
            message: String::new(),
            label: String::new(),
            notes: Vec::new(),
        }
    }

    /// Returns the site of `error`, without texts.
    pub(crate) fn from_error(project: &Project, error: &BuildError) -> ErrorSite {
        ErrorSite {
            condition: error.condition.clone(),
            architectures: error.architectures,
            no_stub_conditions: error.no_stub_conditions.clone(),
            other_file: error
                .get_related_lines()
                .first()
                .and_then(|other| project.tree.find_file(&other.path)),
            ..ErrorSite::new(error.unit, error.kind, error.identifier, error.location)
        }
    }
}
