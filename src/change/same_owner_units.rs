//! A missing dependency of a symbol is one finding, however many of its translation units fail. So
//! it is new only if none of the symbol's other translation units had it before.

use crate::base::{FileId, Map, Name, ParallelIndices, Set, path};
use crate::finding::{Claim, Finding};
use crate::project::Project;
use rayon::prelude::*;

/// Returns the translation units in which `findings` predict a build error.
pub(crate) fn list_failing_units(project: &Project, findings: &[Finding]) -> Vec<Name> {
    let sites = findings.iter().flat_map(|finding| finding.get_error_sites());
    sites.map(|site| project.path(site.unit)).collect()
}

/// Returns the translation units that the owner symbols of `findings` also build, and that may
/// therefore have the same build errors.
pub(crate) fn find_same_owner_units(project: &Project, findings: &[Finding]) -> Vec<Name> {
    let get_directory = |file: FileId| path::parent_directory(project.path(file).as_str());
    let mut link_targets = Set::default();
    let mut owners = Map::<_, Vec<Name>>::default();
    for finding in findings {
        if let (Claim::BuildErrors(failures), Some(&owner)) =
            (&finding.claim, finding.symbols.first())
        {
            link_targets.extend(
                project.kbuild.variants[failures[0].unit].iter().map(|variant| variant.link_target),
            );
            owners.entry(get_directory(failures[0].unit)).or_default().push(owner);
        }
    }
    let all_owners = Set::from_iter(owners.values().flatten().copied());
    let is_sibling = |&file: &FileId| {
        project.kbuild.variants[file].iter().any(|variant| {
            let symbols = variant.presence_condition.collect_symbols();
            let is_owned =
                |owners: &Vec<Name>| symbols.iter().any(|symbol| owners.contains(symbol));
            link_targets.contains(&variant.link_target)
                || owners.get(get_directory(file)).is_some_and(is_owned)
                // The last is the file's own symbol. Those before it may stand for a subsystem.
                || symbols.last().is_some_and(|own| all_owners.contains(own))
        })
    };
    if owners.is_empty() {
        return Vec::new();
    }
    project.scans.par_indices().filter(is_sibling).map(|file| project.path(file)).collect()
}
