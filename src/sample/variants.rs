//! One configuration for each distinct preprocessor output of some files. The search branches only
//! on reachable conditions, in source order, and never on an unsatisfiable combination.

use super::coverage_targets::{CoverageTarget, encode_compiled};
use crate::base::{Condition, Location, deduplicate};
use crate::cpp::Usage;
use crate::logic::Bit;
use crate::model::{Model, Sample, Stance};
use crate::project::Project;

/// Returns at most `limit` samples, and whether they cover all variants of `targets`.
pub(crate) fn enumerate_variants(
    project: &Project,
    model: &mut Model,
    targets: &[CoverageTarget],
    limit: usize,
) -> (Vec<Sample>, bool) {
    let conditions = encode_conditions(project, model, targets);
    let is_any_compiled = model.circuit.any(conditions.iter().copied());

    // Each unexplored subtree of the search: its assumptions, and the index of its next condition.
    let mut pending = Vec::new();
    if model.is_possible(&[is_any_compiled], Stance::Ordinary) {
        pending.push((vec![is_any_compiled], 0));
    }
    let mut samples = Vec::new();
    while samples.len() < limit
        && let Some((mut assumptions, next_index)) = pending.pop()
    {
        for (index, &condition) in conditions.iter().enumerate().skip(next_index) {
            let mut is_satisfiable = |bit: Bit| {
                model.is_possible(&[&assumptions[..], &[bit]].concat(), Stance::Ordinary)
            };
            if is_satisfiable(condition) && is_satisfiable(!condition) {
                pending.push(([&assumptions[..], &[!condition]].concat(), index + 1));
                assumptions.push(condition);
            }
        }
        if let Some(builder) = model.start_config(&assumptions) {
            samples.push(builder.finish(|_| false));
        }
    }
    (samples, pending.is_empty())
}

/// Returns the distinct bits of `targets` and of the `IS_ENABLED`s in their files, in source order.
fn encode_conditions(project: &Project, model: &mut Model, targets: &[CoverageTarget]) -> Vec<Bit> {
    let mut conditions = Vec::new();
    for target in targets {
        conditions.push((target.location, target.encode(model, true)));
        if target.parent.is_some() {
            continue;
        }
        let branch_tree = project.arms(target.file);
        for reference in &project.scans[target.file].references {
            if reference.usage == Usage::IsEnabledArgument
                && let Some(name) = reference.name.strip_prefix(project.tree.dialect.prefix)
            {
                let is_enabled = Condition::from_enabled_symbol(name.into());
                let condition = branch_tree.get_line_condition(reference.line).and(&is_enabled);
                let location = Location { line: reference.line, ..target.location };
                conditions.push((
                    location,
                    encode_compiled(model, &target.file_condition, &condition, true),
                ));
            }
        }
    }
    conditions.sort_by_key(|(location, _)| *location);
    deduplicate(conditions.into_iter().map(|(_, bit)| bit))
}
