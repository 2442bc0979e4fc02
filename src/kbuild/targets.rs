//! The objects and subdirectories that one Makefile builds.

use super::missing::RuleIndex;
use crate::base::{Condition, FileId, Location, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Linkage {
    /// `obj-y`, which requires its directory to be built in as well.
    Builtin,
    /// `lib-y`, which is built in whenever make enters its directory.
    Library,
    Module,
    /// Built by a rule of the Makefile itself, as boot code and a vDSO are.
    CustomRule,
    /// A program for the build machine or for user space.
    HostProgram,
}

#[derive(Clone, Debug)]
pub(crate) struct ObjectTarget {
    pub(crate) source: FileId,
    /// The name of the make target.
    pub(crate) target: Name,
    pub(crate) linkage: Linkage,
    /// The word of `obj-y` or `obj-m` that it is part of, or else its own target.
    pub(crate) link_target: Name,
    pub(crate) presence_condition: Condition,
    pub(crate) location: Location,
}

#[derive(Clone, Debug)]
pub(crate) struct SubdirEdge {
    pub(crate) directory: Name,
    pub(crate) presence_condition: Condition,
    pub(crate) is_builtin: bool,
}

/// A listed object or directory that neither the tree nor the Makefile's rules provide.
pub(crate) struct MissingTarget {
    /// A directory has a trailing slash.
    pub(crate) path: Name,
    pub(crate) linkage: Linkage,
    pub(crate) presence_condition: Condition,
    pub(crate) location: Location,
}

#[derive(Default)]
pub(crate) struct MakefileTargets {
    pub(crate) missing_targets: Vec<MissingTarget>,
    /// The objects that the Makefile names, but may list in no configuration.
    pub(crate) inactive_objects: Vec<ObjectTarget>,
    /// The words of `name-m` for each built-in `name.o`.
    pub(crate) ignored_parts: Vec<ObjectTarget>,
    pub(crate) rules: RuleIndex,
    /// Whether the Makefile lists anything for kbuild, which shows that kbuild reads it.
    pub(crate) has_kbuild_lists: bool,
    pub(crate) objects: Vec<ObjectTarget>,
    pub(crate) subdirectory_edges: Vec<SubdirEdge>,
}
