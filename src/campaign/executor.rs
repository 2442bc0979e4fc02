//! Builds configurations, locally or through Slurm, and stores each result.

use super::candidate_symbols;
use super::database::Database;
use super::record::{Record, Role, Setup};
use super::revision::InputRevision;
use super::slurm::Slurm;
use super::targets::MakeTargets;
use crate::base::Set;
use crate::build::{BuildResult, BuildSettings, Builder, create_progress_bar};
use crate::kconfig::dotconfig::Answers;
use crate::sample::ConfigSpace;
use anyhow::{Context, Result};
use indicatif::ProgressBar;
use rayon::iter::Either;
use rayon::prelude::*;
use std::cell::RefCell;

pub(crate) enum Backend<'a> {
    Local(Box<Builder<'a>>),
    Slurm(Slurm<'a>),
}

/// A configuration to build.
pub(crate) struct BuildRequest {
    /// Distinguishes the request from all others with the same role.
    pub(crate) origin: String,
    pub(crate) values: Answers,
}

/// The parts of a configuration to build.
#[derive(Clone, Copy)]
pub(crate) struct BuildScope<'a> {
    pub(crate) targets: &'a MakeTargets,
    pub(crate) keep_going: bool,
    pub(crate) run_test: bool,
}

/// The destination of an executor's results.
#[derive(Clone, Copy)]
struct ResultStore<'a> {
    database: &'a Database,
    setup: i64,
    /// The inputs that `setup` identifies.
    revision: &'a InputRevision,
}

pub(crate) struct Executor<'a> {
    pub(crate) space: &'a ConfigSpace<'a>,
    pub(crate) targets: MakeTargets,
    backend: Backend<'a>,
    store: Option<ResultStore<'a>>,
    /// The message and the file of each failure whose candidate symbols are stored.
    analyzed_failures: RefCell<Set<(String, Option<String>)>>,
    pub(crate) progress: ProgressBar,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(space: &'a ConfigSpace, targets: MakeTargets, backend: Backend<'a>) -> Self {
        Executor {
            space,
            targets,
            backend,
            store: None,
            analyzed_failures: Default::default(),
            progress: create_progress_bar(),
        }
    }

    /// Stores all later results in `database`, and returns the id of their setup.
    pub(crate) fn attach_database(
        &mut self,
        database: &'a Database,
        settings: &BuildSettings,
        revision: &'a InputRevision,
    ) -> Result<i64> {
        let test_command = settings.test.as_ref().map_or(&[][..], |test| &test.0);
        let setup = Setup {
            revision: revision.id(),
            architecture: self.space.alias.to_string(),
            toolchain: revision.toolchain.clone(),
            targets: serde_json::to_string(&self.targets.names())?,
            command: serde_json::to_string(test_command)?,
            prefix: self.space.spec.profile.prefix.to_string(),
        };
        let id = database.resume_setup(&setup, |programs| revision.id_without(programs))?;
        self.store = Some(ResultStore { database, setup: id, revision });
        Ok(id)
    }

    /// The scope with all targets and the test.
    pub(super) fn full_scope(&self) -> BuildScope<'_> {
        BuildScope { targets: &self.targets, keep_going: false, run_test: true }
    }

    /// Calls `on_result` with each result after it is stored.
    pub(super) fn build_all(
        &self,
        role: Role,
        requests: impl IndexedParallelIterator<Item = BuildRequest>,
        scope: BuildScope,
        on_result: &mut dyn FnMut(Record),
    ) -> Result<()> {
        let space = self.space;
        // A job's text takes less memory than `values`, which is dropped here.
        let prepare_job =
            |BuildRequest { origin, values }| match scope.targets.create_job(space, &values) {
                Some(mut job) => {
                    job.keeps_going = scope.keep_going;
                    job.is_tested = scope.run_test;
                    Either::Left((job, origin))
                }
                None => Either::Right((Record::skipped(values), origin)),
            };
        let ((jobs, origins), skipped): ((Vec<_>, Vec<_>), Vec<_>) =
            requests.map(prepare_job).collect();
        for (record, origin) in skipped {
            if role == Role::Sample {
                self.store_result(role, &origin, &record)?;
            }
            on_result(record);
        }
        if jobs.is_empty() {
            return Ok(());
        }
        let mut handle_result = |job_index: usize, result: BuildResult| {
            let record = Record::from_result(space.project, result);
            self.store_result(role, &origins[job_index], &record)?;
            on_result(record);
            Ok(())
        };
        match &self.backend {
            Backend::Local(builder) => builder.build_all(&jobs, &mut |job_index, result| {
                // Builds read the tree itself, so an edit during one invalidates its result.
                if let Some(store) = self.store {
                    store.revision.verify(&space.project.tree)?;
                }
                handle_result(job_index, result)
            }),
            Backend::Slurm(slurm) => slurm.build_all(&jobs, &origins, &mut handle_result),
        }
    }

    /// Reuses a stored result, so that a resumed campaign repeats no experiment.
    pub(super) fn build_one(
        &self,
        role: Role,
        request: BuildRequest,
        scope: BuildScope,
    ) -> Result<Record> {
        if let Some(ResultStore { database, setup, .. }) = self.store
            && let Some(build) = database.find_build(setup, role, &request.origin)?
        {
            let record = database.read_record(build)?;
            if !record.needs_retry() {
                return Ok(record);
            }
        }
        let mut result = None;
        self.build_all(role, rayon::iter::once(request), scope, &mut |record| {
            result = Some(record);
        })?;
        result.context("the build produced no result")
    }

    fn store_result(&self, role: Role, origin: &str, record: &Record) -> Result<()> {
        let Some(ResultStore { database, setup, .. }) = self.store else { return Ok(()) };
        if role == Role::Sample
            && let Some(failure) = record.parse_failures(self.space.project).first()
        {
            let file = failure.location.as_ref().map(|(file, _)| file.clone());
            if self.analyzed_failures.borrow_mut().insert((failure.message.clone(), file)) {
                let distances = candidate_symbols::find_for_failure(self.space, failure);
                database.add_symbol_distances(&failure.message, &distances)?;
            }
        }
        // A concurrent run of the same campaign may have stored the build already.
        database.atomically(|| {
            match database.find_build(setup, role, origin)? {
                Some(build) => database.store_retry(build, record)?,
                None => {
                    database.add(setup, role, origin, record)?;
                }
            }
            Ok(())
        })
    }
}
