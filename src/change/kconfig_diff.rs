//! The symbols whose values a change to the Kconfig files can alter.

use crate::base::{IndexVec, Name, NodeId, Set};
use crate::kconfig::ast::{Attribute, Entry, EntryKind, KconfigDigests};
use crate::kconfig::{Kconfig, Spec, graph};
use rayon::prelude::*;
use std::hash::{BuildHasher, Hash};

/// Without the seed, all that consists of zeros would come to zero, as a bare `bool` does.
fn digest(value: impl Hash) -> u64 {
    rustc_hash::FxSeededState::with_seed(1).hash_one(value)
}

impl Entry {
    /// Most entries are shared by all architectures.
    fn digests(&self) -> KconfigDigests {
        *self.digests.get_or_init(|| {
            let of = |counts: &dyn Fn(&Attribute) -> bool| {
                let lines = self.properties.iter().filter(|line| counts(&line.attribute));
                lines.fold(0, |all, line| digest((all, &line.attribute, &line.condition)))
            };
            let named = |lines: u64| digest((self.kind as u8, self.name, lines));
            let is_outward =
                |line: &Attribute| matches!(line, Attribute::Select(_) | Attribute::Imply(_));
            let is_free = self.has_unconditional_prompt()
                && self.declared_type().is_some_and(|kind| !kind.is_scalar());
            let is_overruled = |line: &Attribute| is_free && matches!(line, Attribute::Default(_));
            KconfigDigests {
                all: named(of(&|_| true)),
                value: named(of(&|line| !is_outward(line))),
                shown_value: named(of(&|line| !is_outward(line) && !is_overruled(line))),
                may_hide: self.kind == EntryKind::Choice
                    || self
                        .properties
                        .iter()
                        .any(|line| matches!(line.attribute, Attribute::VisibleIf(_))),
                dependencies: of(&|line| matches!(line, Attribute::Depends(_))),
            }
        })
    }
}

/// What a change does to the options, on any architecture.
#[derive(Default)]
pub(crate) struct KconfigDiff {
    /// Those that only one version defines.
    pub(crate) added_or_removed: Set<Name>,
    /// Those whose own entries differ.
    pub(crate) edited: Set<Name>,
    /// The same by architecture. Empty if Kconfig is as it was.
    pub(crate) edited_on: Vec<Vec<Name>>,
    /// Those whose values can.
    pub(crate) influenced: Set<Name>,
}

impl KconfigDiff {
    /// Whether it goes beyond the edited options.
    pub(crate) fn has_transitive_effect(&self) -> bool {
        !self.influenced.is_subset(&self.edited)
    }
}

impl Kconfig {
    pub(crate) fn diff_symbols(&self, before: &Kconfig) -> KconfigDiff {
        let is_in_one = |name: &&Name| {
            self.definitions().contains_key(name) != before.definitions().contains_key(name)
        };
        let renamed: Set<Name> = self
            .definitions()
            .keys()
            .chain(before.definitions().keys())
            .filter(is_in_one)
            .copied()
            .collect();
        let on_architecture = |(old, new): (&Spec, &Spec)| {
            let (then, now) = (signatures(old), signatures(new));
            let (mut edited, mut changed) = (Vec::new(), renamed.clone());
            for (spec, own, other, others) in [(old, &then, new, &now), (new, &now, old, &then)] {
                for (position, (option, own)) in
                    spec.symbols.indices().zip(spec.symbols.iter().zip(own))
                {
                    let is_in_place =
                        other.symbols.get(position).is_some_and(|same| same.name == option.name);
                    let counterpart =
                        if is_in_place { Some(position) } else { other.id(option.name) };
                    let counterpart = counterpart.map(|id| others[id.index()]);
                    edited.extend(
                        (counterpart.map(|both| both[0]) != Some(own[0])).then_some(option.name),
                    );
                    changed.extend(
                        (counterpart.map(|both| both[1]) != Some(own[1])).then_some(option.name),
                    );
                }
            }
            // Every tristate reads the option that enables modules.
            let modules = [old, new].map(|spec| spec.modules.map(|id| spec.symbols[id].name));
            changed.extend(graph::find_dependent_symbols(new, &changed));
            if modules[0] != modules[1]
                || modules[1].is_some_and(|name| changed.contains(&name))
                || old.behavior != new.behavior
            {
                changed.extend(new.symbols.iter().map(|option| option.name));
            }
            (edited, changed)
        };
        let (edited, changed): (Vec<_>, Vec<_>) =
            before.specs.par_iter().zip(self.specs.par_iter()).map(on_architecture).unzip();
        KconfigDiff {
            added_or_removed: renamed,
            edited: edited.iter().flatten().copied().collect(),
            edited_on: edited,
            influenced: changed.into_iter().flatten().collect(),
        }
    }
}

/// For each option, a digest of its own entries, and one of all lines that decide its value.
fn signatures(spec: &Spec) -> Vec<[u64; 2]> {
    // For each node, those of it and all around it.
    let mut nodes: IndexVec<NodeId, KconfigDigests> = IndexVec::with_capacity(spec.nodes.len());
    for node in &spec.nodes {
        let (own, outer) =
            (node.entry.digests(), node.parent.map(|parent| nodes[parent]).unwrap_or_default());
        let may_hide = own.may_hide || outer.may_hide;
        let value = digest((if may_hide { own.value } else { own.shown_value }, outer.value));
        nodes.push(KconfigDigests {
            all: digest((own.all, outer.all)),
            value,
            shown_value: value,
            may_hide,
            dependencies: digest((own.dependencies, outer.dependencies)),
        });
    }
    let signature = |option: &crate::kconfig::Symbol| {
        let selects = option.selects.iter().map(|select| {
            // What else the selector selects is no concern of this option.
            let selector = spec.entry(select.node);
            let line = &selector.properties[select.property as usize];
            digest((
                selector.name.as_char_ptr(),
                select.is_imply,
                &line.condition,
                nodes[select.node].dependencies,
            ))
        });
        let rivals = option
            .choice
            .iter()
            .flat_map(|&choice| &spec.choices[choice].members)
            .map(|&id| digest(spec.symbols[id].name));
        let rivals = rivals.fold(0, |all, part| digest((all, part)));
        let own = option.definitions.iter().map(|&node| nodes[node]);
        let [all, value] = own.fold([rivals; 2], |[all, value], node| {
            [digest((all, node.all)), digest((value, node.value))]
        });
        [all, selects.fold(value, |all, part| digest((all, part)))]
    };
    spec.symbols.iter().map(signature).collect()
}
