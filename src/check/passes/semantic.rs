//! Runs name resolution and the link model on translation units, for the rules that predict the
//! diagnostics of the compiler and the linker.

use crate::base::path::{self, SourceKind};
use crate::base::{
    ArchitectureId, ArchitectureSet, FileId, InputDiagnostic, Location, Name, deduplicate,
};
use crate::check::{CheckContext, Rule};
use crate::finding::{Candidate, Cause, Claim, ErrorSite};
use crate::logic::Bit;
use crate::model::{Model, Note};
use crate::project::Project;
use crate::sema::{BuildError, MAX_DEPTH, UnitAnalyzer, encode_error_condition};
use itertools::Itertools;
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Creates the candidates for the errors that belong to a rule. The errors are sorted by unit.
pub(crate) type SemanticCheckFn = fn(&CheckContext, &[BuildError]) -> Vec<Candidate>;

/// The number of translation units that a worker takes at a time. Adjacent ones share headers.
const BATCH_SIZE: usize = 32;

/// Each worker has a model of every architecture, so memory grows with their number.
const MAX_WORKER_COUNT: usize = 8;

#[tracing::instrument(skip_all)]
pub(crate) fn run_semantic_checks(
    context: &CheckContext,
    checks: &[SemanticCheckFn],
) -> Vec<Candidate> {
    let project = context.project;
    if checks.is_empty() || !project.tree.dialect.links {
        return Vec::new();
    }
    let units: Vec<FileId> =
        project.scans.indices().filter(|&file| needs_analysis(context, file)).collect();
    if units.is_empty() {
        return Vec::new();
    }
    for architecture in project.tree.dialect.architectures.iter().skip(ArchitectureSet::CAPACITY) {
        let location =
            Location { path: format!("arch/{}/Kconfig", architecture.name).into(), line: 1 };
        let message =
            format!("C is analyzed on at most {} architectures", ArchitectureSet::CAPACITY);
        context.add_diagnostic(InputDiagnostic::skipped(location, message));
    }
    // Builds the identifier index before the worker threads need it.
    project.index();
    let errors = find_build_errors(context, &units);
    let candidates = checks.par_iter().flat_map_iter(|check| check(context, &errors)).collect();
    super::error_causes::merge_rules(candidates)
}

/// Returns whether `file` is a C translation unit in scope.
fn needs_analysis(context: &CheckContext, file: FileId) -> bool {
    let CheckContext { project, scope, .. } = *context;
    let unit_path = project.path(file);
    // A missing dependency also concerns the Kconfig file and the Makefile, so naming one of those
    // selects the translation units in and below its directory.
    let selects_directory = |scope_path: &String| {
        !path::is_c_source(scope_path)
            && project.tree.contains_file(scope_path)
            && path::is_within(&unit_path, path::parent_directory(scope_path))
    };
    SourceKind::C.matches(&unit_path)
        && scope.may_differ(|impact| {
            impact.units.as_ref().is_none_or(|units| units.contains(&unit_path))
        })
        && (scope.has_path(&unit_path)
            || !scope.ignored.is_match(unit_path.as_str())
                && scope.paths.iter().any(selects_directory))
}

#[tracing::instrument(skip_all)]
fn find_build_errors(context: &CheckContext, units: &[FileId]) -> Vec<BuildError> {
    let batches = Vec::from_iter(units.chunks(BATCH_SIZE));
    let next_batch = AtomicUsize::new(0);
    let run_worker = |_| {
        let mut analyzer = None;
        let mut errors = Vec::new();
        while let Some(batch) = batches.get(next_batch.fetch_add(1, Ordering::Relaxed)) {
            let analyzer =
                analyzer.get_or_insert_with(|| UnitAnalyzer::new(context.project, context.scope));
            errors.extend(batch.iter().flat_map(|&unit| analyze_unit(context, analyzer, unit)));
        }
        errors
    };
    let workers = (0..batches.len().min(MAX_WORKER_COUNT)).into_par_iter().with_max_len(1);
    let mut errors: Vec<BuildError> = workers.flat_map_iter(run_worker).collect();
    errors.sort_by_key(|error| error.unit);
    errors
}

fn analyze_unit(
    context: &CheckContext,
    analyzer: &mut UnitAnalyzer,
    unit: FileId,
) -> Vec<BuildError> {
    let location = Location { path: context.project.path(unit), line: 1 };
    let errors = analyzer.find_build_errors(unit).unwrap_or_else(|error| {
        context.add_diagnostic(InputDiagnostic::skipped(location, error.to_string()));
        Vec::new()
    });
    if analyzer.is_past_depth_limit {
        let message = format!("this file uses a chain of more than {MAX_DEPTH} macros and calls");
        context.add_diagnostic(InputDiagnostic::skipped(location, message));
    }
    errors
}

/// Returns the architecture with the highest priority of those on which `error` occurs.
pub(super) fn select_architecture(context: &CheckContext, error: &BuildError) -> ArchitectureId {
    let get_priority =
        |&id: &ArchitectureId| context.scope.architecture_priority(&context.project.tree, id);
    error.architectures.iter().min_by_key(get_priority).unwrap_or_default()
}

/// Returns a candidate that reports the first of `sites`, with a `config` that satisfies `condition`.
pub(super) fn create_candidate(
    rule: &'static Rule,
    model: &mut Model,
    condition: Bit,
    sites: Vec<ErrorSite>,
) -> Candidate {
    let first_site = sites[0].clone();
    let architectures =
        sites.iter().fold(ArchitectureSet::EMPTY, |all, site| all | site.architectures);
    let mut candidate = Candidate::new(rule, first_site.location, Claim::BuildErrors(sites));
    if let Some(witness) = model.find_witness(&[condition]) {
        candidate.config = model.build_fragment(&witness).settings;
    }
    candidate.architectures = architectures.iter().collect();
    candidate.set_error_site(first_site);
    candidate
}

/// The texts of a finding that [`report_by_subject`] creates.
pub(crate) struct ErrorDescription {
    pub(crate) location: Location,
    pub(crate) message: String,
    pub(crate) label: String,
    pub(crate) notes: Vec<(Location, String)>,
    pub(crate) help: String,
    /// Errors with equal subjects are one finding. It also identifies that in a baseline.
    pub(crate) subject: String,
    pub(crate) symbols: Vec<Name>,
}

/// Returns one candidate for each subject that `describe` gives to one of `errors`.
pub(crate) fn report_by_subject<'e>(
    context: &CheckContext,
    rule: &'static Rule,
    errors: impl Iterator<Item = &'e BuildError>,
    describe: impl Fn(&BuildError, ArchitectureId) -> ErrorDescription,
) -> Vec<Candidate> {
    let describe_error = |error| {
        let architecture = select_architecture(context, error);
        (architecture, error, describe(error, architecture))
    };
    let mut described = Vec::from_iter(errors.map(describe_error));
    described.sort_by_key(|(id, ..)| {
        (context.scope.architecture_priority(&context.project.tree, *id), *id)
    });
    let groups =
        described.into_iter().into_group_map_by(|(.., description)| description.subject.clone());
    let mut groups = Vec::from_iter(
        groups
            .into_iter()
            .sorted_by(|left, right| left.0.cmp(&right.0))
            .map(|(_, group)| (group, None)),
    );
    let create_candidates =
        |spec: &_, batch: &mut [&mut (Vec<DescribedError>, Option<Candidate>)]| {
            let mut model = Model::new(spec);
            for (group, candidate) in batch.iter_mut().map(|pair| &mut **pair) {
                *candidate = context.try_solve(group[0].2.location, || {
                    create_group_candidate(context, rule, &mut model, group)
                });
            }
        };
    context.process_by_architecture(
        &mut groups,
        |(group, _)| group[0].0,
        usize::MAX,
        create_candidates,
    );
    groups.into_iter().filter_map(|(_, candidate)| candidate).collect()
}

type DescribedError<'e> = (ArchitectureId, &'e BuildError, ErrorDescription);

fn create_group_candidate(
    context: &CheckContext,
    rule: &'static Rule,
    model: &mut Model,
    group: &[DescribedError],
) -> Candidate {
    let create_site = |(_, error, description): &DescribedError| {
        let create_note = |(location, text): &(Location, String)| Note {
            location: Some(*location),
            text: text.clone(),
            symbols: Vec::new(),
        };
        ErrorSite {
            location: description.location,
            message: description.message.clone(),
            label: description.label.clone(),
            notes: description.notes.iter().map(create_note).collect(),
            ..ErrorSite::from_error(context.project, error)
        }
    };
    let (architecture, error, description) = &group[0];
    let fails = encode_error_condition(model, context.project, error.unit, &error.condition);
    let scope_bit = context.scope.translate_architectures(model);
    let condition = model.circuit.and(fails, scope_bit);
    let mut candidate =
        create_candidate(rule, model, condition, group.iter().map(create_site).collect());
    candidate.primary_architecture = *architecture;
    candidate.cause = if error.kind.is_link_error() { Cause::Kbuild } else { Cause::Kconfig };
    candidate.symbols = description.symbols.clone();
    candidate.help = Some(description.help.clone());
    candidate.fingerprint.subject = description.subject.clone();
    candidate
}

/// Returns the symbols in the `#if` conditions that enclose any of `locations`.
pub(crate) fn list_guard_symbols(
    project: &Project,
    locations: impl IntoIterator<Item = Location>,
) -> Vec<Name> {
    let list_symbols = |location: Location| {
        let file = project.tree.find_file(&location.path)?;
        Some(project.get_cached_branches(file).get_line_condition(location.line).collect_symbols())
    };
    let names = locations.into_iter().filter_map(list_symbols).flatten();
    deduplicate(names.filter_map(|name| project.kconfig.find_symbol_for_macro(name)))
}
