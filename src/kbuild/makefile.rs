//! The result of evaluating one Makefile.

use super::eval::Evaluator;
use super::flags::Flag;
use super::storage::Environment;
use super::targets::MakefileTargets;
use crate::base::{Condition, InputDiagnostic, Name};
use serde::{Deserialize, Serialize};

/// An evaluated Makefile.
#[derive(Serialize, Deserialize)]
pub(crate) struct Makefile {
    /// The directory that make builds with it. Empty for an architecture's top Makefile.
    pub(crate) directory: Name,
    /// The path of this Makefile, followed by those of the files that it includes.
    pub(crate) files: Vec<Name>,
    pub(crate) flags: Vec<Flag>,
    /// Whether a chain of subdirectory edges leads from the root to `directory`.
    pub(crate) is_reached: bool,
    /// The directories whose Makefiles descend into `directory`.
    pub(crate) parents: Vec<Name>,
    /// The condition under which make enters `directory`.
    pub(crate) entry_condition: Condition,
    /// This field and the following ones are emptied by `link_makefiles`.
    #[serde(skip)]
    pub(super) exports: Environment,
    #[serde(skip)]
    pub(super) targets: MakefileTargets,
    #[serde(skip)]
    pub(super) diagnostics: Vec<InputDiagnostic>,
}

impl Makefile {
    pub(super) fn new(directory: Name, targets: MakefileTargets, evaluator: Evaluator) -> Makefile {
        Makefile {
            directory,
            files: evaluator.input_files,
            flags: evaluator.flags,
            is_reached: false,
            parents: Vec::new(),
            entry_condition: Condition::FALSE,
            exports: Environment::default(),
            targets,
            diagnostics: evaluator.diagnostics,
        }
    }
}
