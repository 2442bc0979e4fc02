//! Evaluates presence conditions in the configuration of one build.

use crate::base::{Atom, Condition, FileId, Name, strip_module_suffix};
use crate::kconfig::dotconfig::Answers;
use crate::project::{LinkTarget, Project};

/// The `.config` that `conf` wrote.
pub(super) struct ConfigValues {
    pub(super) answers: Answers,
    pub(super) architecture: Name,
}

impl ConfigValues {
    pub(super) fn get_value(&self, symbol: Name) -> &str {
        self.answers.get_raw_value_or_no(symbol)
    }

    pub(super) fn is_enabled(&self, symbol: Name) -> bool {
        self.get_value(symbol) != "n"
    }

    /// Returns false only if the symbols and the architecture make `condition` false.
    pub(super) fn may_hold(&self, condition: &Condition) -> bool {
        let evaluate_atom = |atom: &Atom| match *atom {
            Atom::Yes(name) => Some(self.get_value(name) == "y"),
            Atom::Mod(name) => Some(self.get_value(name) == "m"),
            Atom::Defined(name) => Some(
                !matches!(self.get_value(name), "n" | "m")
                    || strip_module_suffix(&name).is_some_and(|name| self.get_value(name) == "m"),
            ),
            Atom::Arch(name) => Some(name == self.architecture),
            _ => None,
        };
        condition.evaluate(&evaluate_atom) != Some(false)
    }

    /// Returns what `line` of `file` may be linked into.
    pub(super) fn find_link_targets(
        &self,
        project: &Project,
        file: FileId,
        line: u32,
    ) -> Vec<LinkTarget> {
        let mut targets = project.find_link_targets(file);
        targets.retain(|target| self.may_hold(&target.presence_condition));
        if !targets.is_empty()
            && !self.may_hold(&project.get_cached_branches(file).get_line_condition(line))
        {
            targets.clear();
        }
        targets
    }
}
