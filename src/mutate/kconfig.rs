//! Mutants that lack one `select` or `depends on`.

use super::{LineEdit, MutantCandidate, MutantEffect, solve_witness};
use crate::base::{Name, truncate_line};
use crate::kconfig::Kconfig;
use crate::kconfig::ast::{Attribute, EntryKind, Property, Term};
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::Model;
use crate::sample::ConfigSpace;
use crate::tree::{Scope, Tree};

pub(crate) struct RemovedProperty {
    symbol: Name,
    property: Property,
}

/// Returns one mutant for each `select` and `depends on` of a `config` entry in `scope`.
pub(crate) fn find_candidates(space: &ConfigSpace, scope: &Scope) -> Vec<MutantCandidate> {
    let tree = &space.project.tree;
    let mut candidates = Vec::new();
    let mut current_path = Name::default();
    let mut file_lines = Vec::new();
    for entry in space.spec.nodes.iter().map(|node| &node.entry) {
        if entry.kind != EntryKind::Config || !scope.has_path(&entry.location.path) {
            continue;
        }
        if current_path != entry.location.path {
            current_path = entry.location.path;
            file_lines = tree
                .read_text(&current_path)
                .unwrap_or_default()
                .lines()
                .map(String::from)
                .collect();
        }
        for property in &entry.properties {
            let lines = file_lines.get(property.line as usize - 1..).unwrap_or_default();
            let text = lines.first().map_or("", |line| line.trim());
            let is_removable =
                matches!(property.attribute, Attribute::Select(_) | Attribute::Depends(_))
                    && (text.starts_with("select") || text.starts_with("depends"));
            if !is_removable {
                continue;
            }
            let continuation_count =
                lines.iter().take_while(|line| line.trim_end().ends_with('\\')).count();
            let end_line = property.line + 1 + continuation_count as u32;
            let removed = RemovedProperty { symbol: entry.name, property: property.clone() };
            candidates.push(MutantCandidate {
                location: entry.get_property_location(property),
                description: format!("drop `{}` from {}", truncate_line(&text), entry.name),
                edits: vec![LineEdit {
                    lines: property.line..end_line,
                    replacement: String::new(),
                }],
                effect: Some(MutantEffect::Kconfig(removed)),
            });
        }
    }
    candidates
}

impl RemovedProperty {
    /// Returns the answers for a configuration of `mutated_tree` that violates the property.
    pub(crate) fn find_witness(&self, space: &ConfigSpace, mutated_tree: &Tree) -> Option<Answers> {
        let kconfig = Kconfig::load(mutated_tree);
        let spec = &kconfig.specs[space.architecture];
        let mut model = Model::new(spec).with_probes(Some(&space.probes));
        let id = spec.id(self.symbol)?;
        let level = model.level(id);
        let violation = match &self.property.attribute {
            Attribute::Select(Term::Word(target)) => {
                let target =
                    spec.id(*target).filter(|&target| spec.symbols[target].choice.is_none())?;
                let condition = model
                    .translate_property_condition(spec.symbols[id].definitions[0], &self.property);
                let selected_level = model.compute_min(level, condition);
                let target_level = model.level(target);
                let lower_bound = model.round_to_type(selected_level, target);
                model.exceeds(lower_bound, target_level)
            }
            Attribute::Depends(_) => {
                // A `select` overrides the dependency in the original tree too, so the value must
                // also exceed the reverse dependency.
                let dependency = model.translate_depends_line(&self.property);
                let reverse_dependency = model.translate_reverse_dependency(id, false);
                let exceeded = [dependency, reverse_dependency].map(|bound| {
                    let bound = model.round_to_type(bound, id);
                    model.exceeds(level, bound)
                });
                model.circuit.all(exceeded)
            }
            _ => Bit::FALSE,
        };
        solve_witness(&mut model, violation)
    }
}
