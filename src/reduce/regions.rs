//! Variability regions: code that is compiled under exactly the same configurations.

use super::cause::FailureCause;
use crate::base::{Location, Map};
use crate::logic::Bit;
use crate::model::{Model, Stance};
use crate::project::Project;
use crate::sample::coverage_targets::CoverageTarget;
use crate::sample::{ConfigSpace, coverage_targets};
use crate::tree::Scope;

pub(crate) struct Region {
    /// Whether the cause enables the region. Otherwise it disables it.
    pub(crate) is_enabled: bool,
    /// Line 0 denotes a whole file.
    pub(crate) locations: Vec<Location>,
}

/// Returns the regions whose condition references a symbol of `cause`, and is decided by `cause`.
#[tracing::instrument(skip_all)]
pub(crate) fn find_regions(space: &ConfigSpace, cause: &FailureCause) -> Vec<Region> {
    let project = space.project;
    let mut model = space.create_model();
    let targets = coverage_targets::collect_targets(project, &Scope::default(), space.architecture);
    let cause_bit = cause.encode(&mut model);
    let mut regions = Vec::<Region>::new();
    // Each bucket holds the presence bit and the index of the regions with one fingerprint.
    let mut buckets = Map::<_, Vec<(Bit, usize)>>::default();
    for target in targets.iter().filter(|target| references_cause(project, target, cause)) {
        let enclosing =
            target.parent.map_or(Bit::TRUE, |outer| targets[outer].encode(&mut model, true));
        let presence = target.encode(&mut model, true);
        let mut is_satisfiable =
            |assumptions: &[Bit]| model.is_possible(assumptions, Stance::Ordinary);
        let may_be_enabled = is_satisfiable(&[cause_bit, presence]);
        let may_be_disabled = is_satisfiable(&[cause_bit, enclosing, !presence]);
        if may_be_enabled == may_be_disabled
            || !is_satisfiable(&[enclosing, presence.negated_if(may_be_enabled)])
        {
            continue;
        }
        let bucket =
            buckets.entry((may_be_enabled, model.compute_fingerprint(presence))).or_default();
        match bucket.iter().find(|(other, _)| is_equivalent(&mut model, presence, *other)) {
            Some(&(_, index)) => regions[index].locations.push(target.location),
            None => {
                bucket.push((presence, regions.len()));
                regions
                    .push(Region { is_enabled: may_be_enabled, locations: vec![target.location] });
            }
        }
    }
    regions.sort_by_key(|region| (!region.is_enabled, std::cmp::Reverse(region.locations.len())));
    regions
}

/// Returns whether the condition of `target` references a symbol of `cause`.
fn references_cause(project: &Project, target: &CoverageTarget, cause: &FailureCause) -> bool {
    let is_file = target.parent.is_none();
    let condition = if is_file {
        project.compute_build_condition(target.file)
    } else {
        target.branch_condition.clone()
    };
    let mut symbols = condition
        .collect_symbols()
        .into_iter()
        .filter_map(|name| project.kconfig.find_symbol_for_macro(name));
    symbols.any(|name| cause.0.contains_key(&name))
}

fn is_equivalent(model: &mut Model, first: Bit, second: Bit) -> bool {
    !model.is_possible(&[first, !second], Stance::Ordinary)
        && !model.is_possible(&[!first, second], Stance::Ordinary)
}
