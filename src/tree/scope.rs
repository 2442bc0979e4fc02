//! The part of a tree that the user selected. It restricts what is reported, never what is
//! analyzed.

use super::Tree;
use crate::base::{ArchitectureId, Name, Set, path};
use anyhow::Result;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Empty for the whole tree.
    pub(crate) paths: Vec<String>,
    /// Each selected architecture, with the name or alias that selected it. Empty for all.
    pub(crate) architectures: Vec<(ArchitectureId, Name)>,
    /// The architecture to explain and build a finding on first, if the finding applies to it.
    pub(crate) preferred_architecture: Option<ArchitectureId>,
    pub(crate) ignored: globset::GlobSet,
    /// `None` unless a change is being checked.
    pub(crate) impact: Option<Arc<ImpactSet>>,
}

/// What a change can affect.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImpactSet {
    pub(crate) files: Set<Name>,
    pub(crate) symbols: Set<Name>,
    /// The translation units that may compile or link differently. `None` for all.
    pub(crate) units: Option<Set<Name>>,
    pub(crate) has_kconfig_changes: bool,
    /// The symbols that only one of the two trees defines.
    pub(crate) added_or_removed_symbols: Set<Name>,
    pub(crate) has_makefile_changes: bool,
    /// The symbols that an added or removed line names, with or without the prefix.
    pub(crate) named_symbols: Set<Name>,
}

impl Scope {
    pub fn new(tree: &Tree, paths: Vec<String>, architectures: &[String]) -> Result<Scope> {
        let dialect = &tree.dialect;
        let ignored = tree.settings.compile_ignore_globs()?;
        let selected = architectures
            .iter()
            .map(|name| Ok((dialect.find_architecture(name)?, Name::from(name))));
        let from_environment =
            std::env::var("ARCH").ok().and_then(|name| dialect.find_architecture(&name).ok());
        let preferred = from_environment.or(dialect.find_host_architecture());
        Ok(Scope {
            paths,
            architectures: selected.collect::<Result<_>>()?,
            preferred_architecture: preferred,
            ignored,
            impact: None,
        })
    }

    pub(crate) fn has_path(&self, file: &str) -> bool {
        let is_selected = self.paths.is_empty()
            || self.paths.iter().any(|selected| path::is_within(file, selected));
        is_selected && (self.ignored.is_empty() || !self.ignored.is_match(file))
    }

    /// Returns `differs` of the impact set, or true if no change is being checked.
    pub(crate) fn may_differ(&self, differs: impl FnOnce(&ImpactSet) -> bool) -> bool {
        self.impact.as_deref().is_none_or(differs)
    }

    pub(crate) fn has_architecture(&self, id: ArchitectureId) -> bool {
        self.architectures.is_empty()
            || self.architectures.iter().any(|(selected, _)| *selected == id)
    }

    /// Returns a sort key that puts the preferred architecture first, and the others by popularity.
    pub(crate) fn architecture_priority(
        &self,
        tree: &Tree,
        id: ArchitectureId,
    ) -> impl Ord + use<> {
        (
            Some(id) != self.preferred_architecture,
            std::cmp::Reverse(tree.dialect.get_popularity_rank(id)),
        )
    }

    /// Returns the first `count` architecture ids, with the preferred one first.
    pub(crate) fn order_architectures(&self, count: usize) -> Vec<ArchitectureId> {
        let mut order: Vec<ArchitectureId> = (0..count).map(ArchitectureId::new).collect();
        order.sort_by_key(|id| Some(*id) != self.preferred_architecture);
        order
    }
}
