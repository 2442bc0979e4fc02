//! Groups the errors about missing names by the Kconfig line that would fix them.

use super::kconfig::merge_architectures;
use super::semantic::{create_candidate, select_architecture};
use crate::base::{ArchitectureId, FileId, Name, deduplicate, format_list};
use crate::c::ExportRestriction;
use crate::check::{CheckContext, Rule};
use crate::finding::{Candidate, Cause, Claim, ErrorSite};
use crate::logic::Bit;
use crate::model::{Model, Note, Stance};
use crate::sema::{BuildError, BuildErrorKind, CauseFinder, EntityKind, ErrorReason, RootCause};
use itertools::Itertools;
use rayon::prelude::*;

/// The build errors that one Kconfig line would fix.
struct ErrorGroup {
    /// That of the first of `sites`.
    root_cause: RootCause,
    is_removed: bool,
    /// True where any of `sites` fails.
    error_condition: Bit,
    sites: Vec<ErrorSite>,
}

impl ErrorGroup {
    /// Returns whether an error in `unit` with the cause `other` belongs to the group.
    fn has_same_cause(&self, other: &RootCause, unit: FileId) -> bool {
        let own = &self.root_cause;
        own.owner == other.owner
            && own.missing_symbol == other.missing_symbol
            && (other.owner.is_some() || self.sites[0].unit == unit)
            && (other.missing_symbol.is_some() || own.error_reason == other.error_reason)
    }
}

/// Returns one candidate for each pair of a symbol and a dependency that it lacks.
pub(crate) fn report_by_cause<'e>(
    context: &CheckContext,
    rule: &'static Rule,
    errors: impl Iterator<Item = &'e BuildError>,
) -> Vec<Candidate> {
    let errors_by_architecture =
        errors.into_group_map_by(|error| select_architecture(context, error));
    let candidates = errors_by_architecture
        .into_par_iter()
        .flat_map_iter(|(architecture, errors)| {
            report_architecture(context, rule, architecture, &errors)
        })
        .collect();
    merge_architectures(context, candidates, |candidate| {
        (None, candidate.format_build_error_subject())
    })
}

/// Moves the sites of each candidate to an earlier one that the same Kconfig line fixes.
pub(super) fn merge_rules(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut merged: Vec<Candidate> = Vec::new();
    let mut indexes = crate::base::Map::default();
    for candidate in candidates {
        let is_dependency =
            candidate.rule.identifying_symbol_count == 2 && candidate.symbols.len() == 2;
        let index = if is_dependency {
            *indexes.entry(candidate.symbols.clone()).or_insert(merged.len())
        } else {
            merged.len()
        };
        match (merged.get_mut(index).map(|first| &mut first.claim), &candidate.claim) {
            (Some(Claim::BuildErrors(sites)), Claim::BuildErrors(other_sites)) => {
                sites.extend_from_slice(other_sites)
            }
            _ => merged.push(candidate),
        }
    }
    merged
}

fn report_architecture(
    context: &CheckContext,
    rule: &'static Rule,
    architecture: ArchitectureId,
    errors: &[&BuildError],
) -> Vec<Candidate> {
    let mut finder = CauseFinder::new(context.project, architecture);
    let scope_bit = context.scope.translate_architectures(&mut finder.model);
    let mut groups: Vec<ErrorGroup> = Vec::new();
    for error in errors {
        let Some(mut root_cause) =
            context.try_solve(error.location, || finder.find_root_cause(error, scope_bit))
        else {
            continue;
        };
        let site = create_site(context, &finder.model, error, &mut root_cause);
        match groups.iter_mut().find(|group| group.has_same_cause(&root_cause, error.unit)) {
            Some(group) => {
                group.error_condition =
                    finder.model.circuit.or(group.error_condition, root_cause.condition);
                group.sites.push(site);
            }
            None => groups.push(ErrorGroup {
                error_condition: root_cause.condition,
                root_cause,
                is_removed: error.is_removed(),
                sites: vec![site],
            }),
        }
    }
    if let Some(first) = groups.first() {
        context.try_solve(first.sites[0].location, || {
            merge_subsumed_groups(&mut finder.model, &mut groups)
        });
    }
    let try_create_candidate = |group: ErrorGroup| {
        let mut candidate = context.try_solve(group.sites[0].location, || {
            create_group_candidate(rule, &mut finder, group)
        })?;
        candidate.primary_architecture = architecture;
        Some(candidate)
    };
    groups.into_iter().filter_map(try_create_candidate).collect()
}

/// Returns the site of `error`, which takes the notes of `root_cause`.
fn create_site(
    context: &CheckContext,
    model: &Model,
    error: &BuildError,
    root_cause: &mut RootCause,
) -> ErrorSite {
    let spec = model.spec;
    let BuildError { identifier, written_identifier, .. } = *error;
    let owner_name =
        root_cause.owner.map_or(context.project.path(error.unit), |id| spec.symbols[id].name);
    let mut subject = match error.entity {
        EntityKind::Function | EntityKind::Variable => identifier.to_string(),
        _ if error.kind != BuildErrorKind::Undeclared => identifier.to_string(),
        entity => format!("the {} {identifier}", entity.describe()),
    };
    if written_identifier != identifier {
        subject += &format!(" through {written_identifier}");
    }
    let mut notes = std::mem::take(&mut root_cause.notes);
    if let Some(owner) = root_cause.owner
        && !error.is_removed()
        && error.kind != BuildErrorKind::RejectedImport
    {
        let text = match root_cause.missing_symbol {
            Some(id) => {
                format!("no sufficient `depends on` or `select` of {} here", spec.symbols[id].name)
            }
            None => format!("no dependency here ensures that {identifier} is available"),
        };
        notes.push(Note {
            location: Some(spec.get_symbol_location(owner)),
            text,
            symbols: vec![owner_name],
        });
    }
    ErrorSite {
        message: format!("{owner_name} uses {subject}, {}", root_cause.error_reason),
        label: format!("needs {identifier}"),
        notes,
        ..ErrorSite::from_error(context.project, error)
    }
}

/// Merges each group into another one whose fix also fixes it. For example, a driver that lacks
/// both REGMAP_I2C and REGMAP needs only the first, which enables the second.
fn merge_subsumed_groups(model: &mut Model, groups: &mut Vec<ErrorGroup>) {
    for index in (0..groups.len()).rev() {
        let subsuming_index = (0..groups.len()).find(|&other| {
            other != index && is_fixed_by(model, &groups[index], &groups[other].root_cause)
        });
        if let Some(other) = subsuming_index {
            let group = groups.remove(index);
            let target = &mut groups[if other > index { other - 1 } else { other }];
            target.error_condition =
                model.circuit.or(target.error_condition, group.error_condition);
            target.sites.extend(group.sites);
        }
    }
}

/// Returns whether adding the dependency that `other_cause` lacks is satisfiable, and prevents all
/// errors of `group`.
fn is_fixed_by(model: &mut Model, group: &ErrorGroup, other_cause: &RootCause) -> bool {
    let Some((owner, missing_symbol)) = other_cause.owner.zip(other_cause.missing_symbol) else {
        return false;
    };
    if group.root_cause.owner != Some(owner) {
        return false;
    }
    let owner_value = model.level(owner);
    let missing_value = model.level(missing_symbol);
    let is_dependency_met = !model.exceeds(owner_value, missing_value);
    model.is_possible(&[owner_value.on, is_dependency_met], Stance::Ordinary)
        && !model.is_possible(&[group.error_condition, is_dependency_met], Stance::Ordinary)
}

fn create_group_candidate(
    rule: &'static Rule,
    finder: &mut CauseFinder,
    group: ErrorGroup,
) -> Candidate {
    let spec = finder.model.spec;
    let help = create_help(finder, &group);
    let ErrorGroup { root_cause, is_removed, sites, .. } = group;
    let cause = match sites[0].kind {
        kind if kind.is_link_error() => Cause::Kbuild,
        _ if is_removed => Cause::Code,
        _ => Cause::Kconfig,
    };
    let mut candidate = create_candidate(rule, &mut finder.model, root_cause.condition, sites);
    candidate.cause = cause;
    let symbol_ids = root_cause.owner.into_iter().chain(root_cause.missing_symbol);
    candidate.symbols = symbol_ids.map(|id| spec.symbols[id].name).collect();
    candidate.help = Some(help);
    candidate
}

/// Returns the Kconfig line that fixes `group` if there is one, and otherwise a change to the code.
fn create_help(finder: &mut CauseFinder, group: &ErrorGroup) -> String {
    let spec = finder.model.spec;
    let root_cause = &group.root_cause;
    let ErrorSite { unit, identifier, .. } = group.sites[0];
    let mut help = if let Some((owner, missing_symbol)) =
        root_cause.owner.zip(root_cause.missing_symbol)
        && let Some(line) =
            finder.suggest_kconfig_fix(unit, group.error_condition, owner, missing_symbol)
    {
        format!("add `{line}` to {}", spec.symbols[owner].name)
    } else if let Some(id) = root_cause.missing_symbol {
        format!("guard the use with {}, or give {identifier} a stub", spec.symbols[id].name)
    } else {
        match root_cause.error_reason {
            _ if group.is_removed => format!("update the uses of {identifier}, or restore it"),
            ErrorReason::NotExported => {
                format!("export {identifier}, or keep this code out of modules")
            }
            ErrorReason::NotOnArchitecture(_) => {
                format!("depend on the architectures that have {identifier}")
            }
            ErrorReason::Restricted(ExportRestriction::Namespace(namespace)) => {
                format!("import {namespace} with MODULE_IMPORT_NS")
            }
            ErrorReason::Restricted(_) => {
                format!("do not use {identifier} in this module, or change its export")
            }
            _ => format!("guard the use as {identifier} is guarded, or give it a stub"),
        }
    };
    let other_identifiers: Vec<Name> =
        deduplicate(group.sites.iter().map(|site| site.identifier)).split_off(1);
    if !other_identifiers.is_empty() {
        help += &format!("; also missing: {}", format_list(other_identifiers));
    }
    help
}
