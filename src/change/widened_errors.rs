//! Finds the predicted build errors that exist before a change, and that it extends to
//! configurations which used to build. An old finding must not hide those.

use super::TreeDiff;
use super::changed_declarations::is_unknown_on_one_side;
use crate::base::{ArchitectureId, Name, Set};
use crate::finding::{Finding, fingerprint};
use crate::logic::Bit;
use crate::model::{Model, Stance, try_solve};
use crate::project::Project;
use crate::sema::encode_error_condition;
use rayon::prelude::*;

fn encode_failure(model: &mut Model, project: &Project, finding: &Finding) -> Bit {
    let mut fails = Bit::FALSE;
    for site in finding.get_error_sites() {
        let has_error = encode_error_condition(model, project, site.unit, &site.condition);
        fails = model.circuit.or(fails, has_error);
    }
    fails
}

/// Returns whether one of `symbols` is in a Makefile condition of a unit of `finding`.
fn is_built_by(project: &Project, finding: &Finding, symbols: &Set<Name>) -> bool {
    let variants =
        finding.get_error_sites().iter().flat_map(|site| &project.kbuild.variants[site.unit]);
    variants
        .flat_map(|variant| variant.presence_condition.collect_symbols())
        .any(|symbol| symbols.contains(&symbol))
}

/// Returns the indexes of the `new` findings, of `after`, that occur under some answers to Kconfig
/// under which their counterparts among the `old` findings, of `before`, do not. The cause must be
/// in the code, or in the entry of a symbol that builds it: a driver that drops a `select` is not
/// responsible for the others that lack it.
pub fn find_widened_errors(
    [before, after]: [&Project; 2],
    tree_diff: &TreeDiff,
    old: &[Finding],
    new: &[Finding],
) -> Set<usize> {
    let partners = fingerprint::find_partners(&super::list_keys(old), &super::list_keys(new));
    let pairs = partners
        .into_iter()
        .enumerate()
        .filter_map(|(new_index, old_index)| Some((old_index?, new_index)));
    let pairs = Vec::from_iter(
        pairs.filter(|&(_, new_index)| !new[new_index].get_error_sites().is_empty()),
    );
    let has_unknown_file =
        || tree_diff.files.iter().any(|&file| is_unknown_on_one_side([before, after], file));
    if pairs.is_empty() || has_unknown_file() {
        return Set::default();
    }
    let edited_symbols = if std::sync::Arc::ptr_eq(&before.kconfig, &after.kconfig) {
        Set::default()
    } else {
        after.kconfig.diff_symbols(&before.kconfig).edited
    };
    let check_architecture = |architecture: ArchitectureId| {
        let mut pairs = pairs.clone();
        pairs.retain(|&(_, new_index)| new[new_index].architectures.contains(&architecture));
        let name = after.tree.dialect.architectures[architecture].name;
        let old_architecture = before.tree.dialect.find_architecture(&name).ok();
        let Some(old_architecture) = old_architecture.filter(|_| !pairs.is_empty()) else {
            return Vec::new();
        };
        let mut old_model = Model::new(&before.kconfig.specs[old_architecture]);
        let mut model = Model::new(&after.kconfig.specs[architecture]);
        let old_bits = Vec::from_iter(
            pairs.iter().map(|&(index, _)| encode_failure(&mut old_model, before, &old[index])),
        );
        let old_bits =
            model.import_bits(&old_model, &old_bits, &|name| tree_diff.get_new_symbol_name(name));
        let mut widened = Vec::new();
        for ((old_index, index), failed_before) in pairs.into_iter().zip(old_bits) {
            let mut query = vec![encode_failure(&mut model, after, &new[index]), !failed_before];
            if !is_built_by(after, &new[index], &edited_symbols) {
                query.push(!encode_failure(&mut model, before, &old[old_index]));
            }
            if try_solve(|| model.is_possible(&query, Stance::Ordinary)).unwrap_or(true) {
                widened.push(index);
            }
        }
        widened
    };
    after.kconfig.specs.par_indices().flat_map_iter(check_architecture).collect()
}
