//! Runs a campaign in rounds. Each round builds samples and reduces their new failures, and later
//! samples avoid the verified causes. The rounds do not depend on the number of cores.

use super::analysis;
use super::database::Database;
use super::executor::{BuildRequest, Executor};
use super::random::RandomConfigGenerator;
use super::record::{BuildRow, Label, Outcome, Role};
use crate::base::{Map, Set};
use crate::kconfig::dotconfig::Answers;
use crate::reduce::{FailureCause, ReductionOutcome};
use anyhow::Result;
use rayon::prelude::*;
use std::sync::LazyLock;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MIN_ROUND_SIZE: usize = 8;

/// By default, Slurm accepts arrays of up to 1,001 tasks.
const MAX_ROUND_SIZE: usize = 1000;

/// After this many failed reductions of one message, only statistics are used for it.
const MAX_FAILED_REDUCTIONS: usize = 2;

/// The maximum number of earlier causes that a new cause is built together with.
const MAX_MASKING_BUILDS: usize = 4;

pub(crate) enum Samples {
    Random {
        count: usize,
        seed: u64,
    },
    /// Configurations with their names.
    Given(Vec<(String, Answers)>),
}

impl Samples {
    /// Returns the `origin` column of each sample.
    fn list_origins(&self) -> Vec<String> {
        match self {
            Samples::Random { count, seed } => {
                (1..=*count).map(|number| format!("seed {seed} #{number}")).collect()
            }
            Samples::Given(configs) => configs
                .iter()
                .map(|(name, values)| format!("{name} {:032x}", values.compute_digest()))
                .collect(),
        }
    }
}

pub(crate) struct Campaign<'a> {
    pub(crate) executor: &'a Executor<'a>,
    pub(crate) database: &'a Database,
    pub(crate) setup: i64,
    /// Whether failures are reduced, and their causes avoided.
    pub(crate) reduces_failures: bool,
}

impl Campaign<'_> {
    /// Returns the rows of `samples`, including those that earlier runs stored.
    #[tracing::instrument(skip_all, name = "run_campaign")]
    pub(crate) fn run(&self, samples: &Samples) -> Result<Vec<BuildRow>> {
        let origins = samples.list_origins();
        let requested_origins = Set::from_iter(&origins);
        self.retry_failures(&requested_origins)?;
        let stored_origins = Set::from_iter(self.read_samples()?.into_iter().map(|row| row.origin));
        let executor = self.executor;
        let Executor { space, targets, progress, .. } = executor;
        let generator = LazyLock::new(|| RandomConfigGenerator::new(space, targets));
        progress.set_length(origins.len() as u64);
        let is_adaptive = self.reduces_failures && matches!(samples, Samples::Random { .. });
        let mut examined_builds = Set::default();
        let mut round_start = 0;
        while round_start < origins.len() {
            let round_size = if is_adaptive {
                (round_start / 2).clamp(MIN_ROUND_SIZE, MAX_ROUND_SIZE)
            } else {
                MAX_ROUND_SIZE
            };
            let round = round_start..origins.len().min(round_start + round_size);
            let is_pending = |&index: &usize| !stored_origins.contains(&origins[index]);
            let pending = Vec::from_iter(round.clone().filter(is_pending));
            progress.inc((round.len() - pending.len()) as u64);
            // An interrupted round continues with the causes that were known at its start.
            if is_adaptive && pending.len() == round.len() {
                self.reduce_new_failures(&mut examined_builds)?;
            }
            let avoided_causes = if is_adaptive && !pending.is_empty() {
                self.read_avoided_causes()?
            } else {
                Vec::new()
            };
            let create_request = |&index: &usize| {
                let values = match samples {
                    Samples::Random { seed, .. } => {
                        let sample_seed = xxh3_64_with_seed(&(index as u64).to_le_bytes(), *seed);
                        generator.generate_config(sample_seed, &avoided_causes)
                    }
                    Samples::Given(configs) => configs[index].1.clone(),
                };
                BuildRequest { origin: origins[index].clone(), values }
            };
            progress.set_message("building");
            let requests = pending.par_iter().map(create_request);
            let scope = executor.full_scope();
            executor.build_all(Role::Sample, requests, scope, &mut |_| progress.inc(1))?;
            round_start = round.end;
        }
        if self.reduces_failures {
            self.reduce_new_failures(&mut examined_builds)?;
        }
        let mut rows = self.read_samples()?;
        rows.retain(|row| requested_origins.contains(&row.origin));
        Ok(rows)
    }

    /// Rebuilds the stored configurations of the samples in `origins` that the machine made fail.
    fn retry_failures(&self, origins: &Set<&String>) -> Result<()> {
        let executor = self.executor;
        let mut rows = self.read_samples()?;
        rows.retain(|row| row.needs_retry() && origins.contains(&row.origin));
        for batch in rows.chunks(MAX_ROUND_SIZE) {
            let mut requests = Vec::new();
            for row in batch {
                let values =
                    executor.space.resolve_answers(&self.database.read_record(row.id)?.values);
                requests.push(BuildRequest { origin: row.origin.clone(), values });
            }
            executor.progress.set_message("retrying");
            let scope = executor.full_scope();
            executor.build_all(Role::Sample, requests.into_par_iter(), scope, &mut |_| {})?;
        }
        Ok(())
    }

    /// Returns the samples of `setup`, in the numeric order of their origins.
    fn read_samples(&self) -> Result<Vec<BuildRow>> {
        let mut rows = self.database.read_rows()?;
        rows.retain(|row| row.setup == self.setup && row.role == Role::Sample);
        rows.sort_by(|a, b| (a.origin.len(), &a.origin).cmp(&(b.origin.len(), &b.origin)));
        Ok(rows)
    }

    /// Returns each cause that a reduction found for `setup`, with its failure message.
    fn read_reduced_causes(&self) -> Result<Vec<(String, FailureCause)>> {
        let mut causes = Vec::new();
        for reduction in self.database.read_reductions()? {
            if reduction.setup == self.setup
                && let Some(cause) = reduction.cause
            {
                causes.push((reduction.message, cause));
            }
        }
        Ok(causes)
    }

    fn read_avoided_causes(&self) -> Result<Vec<FailureCause>> {
        let reduced = self.read_reduced_causes()?.into_iter().map(|(_, cause)| cause);
        Ok(reduced.chain(analysis::infer_illegal_combinations(self.database)?).collect())
    }

    /// Reduces each failure that no reduced cause explains, and adds it to `examined_builds`. The
    /// most frequent messages go first, because they mask the others.
    fn reduce_new_failures(&self, examined_builds: &mut Set<i64>) -> Result<()> {
        let mut failed_rows = self.read_samples()?;
        failed_rows.retain(|row| row.outcome.is_reducible() && row.label != Some(Label::Illegal));
        let mut message_counts = Map::<Option<String>, usize>::default();
        for row in &failed_rows {
            *message_counts.entry(row.message.clone()).or_default() += 1;
        }
        failed_rows.sort_by_key(|row| std::cmp::Reverse(message_counts[&row.message]));
        for row in &failed_rows {
            if examined_builds.insert(row.id) {
                self.reduce_if_unexplained(row)?;
            }
        }
        Ok(())
    }

    fn reduce_if_unexplained(&self, row: &BuildRow) -> Result<()> {
        let mut earlier = self.database.read_reductions()?;
        earlier.retain(|reduction| {
            reduction.setup == self.setup && Some(&reduction.message) == row.message.as_ref()
        });
        let failed_count = earlier.iter().filter(|reduction| reduction.cause.is_none()).count();
        if failed_count >= MAX_FAILED_REDUCTIONS
            || earlier.iter().any(|reduction| reduction.build == row.id)
        {
            return Ok(());
        }
        let record = self.database.read_record(row.id)?;
        let mut known_causes = earlier.iter().flat_map(|reduction| &reduction.cause);
        if known_causes.any(|cause| cause.matches(&record.values)) {
            return Ok(());
        }
        match self.executor.reduce_failure(&record, self.read_avoided_causes()?)?.outcome {
            ReductionOutcome::Cause(reduction) if reduction.is_exact => {
                self.run_masking_builds(row, &reduction.cause)?;
                let completion_count = reduction.completion_count as i64;
                self.database.add_reduction(row.id, Some(&reduction.cause), completion_count)
            }
            outcome => self.database.atomically(|| {
                if matches!(outcome, ReductionOutcome::Flaky) {
                    self.database.set_outcome(row.id, Outcome::Flaky)?;
                }
                self.database.add_reduction(row.id, None, 0)
            }),
        }
    }

    /// Builds `cause` together with the causes of other messages. Later samples avoid all of them,
    /// so only these builds show which failure masks the other.
    fn run_masking_builds(&self, row: &BuildRow, cause: &FailureCause) -> Result<()> {
        let executor = self.executor;
        let earlier_causes = self.read_reduced_causes()?;
        let mut model = executor.space.create_model();
        let cause_bit = cause.encode(&mut model);
        let earlier_bits =
            Vec::from_iter(earlier_causes.iter().map(|(_, earlier)| earlier.encode(&mut model)));
        let other_causes = earlier_causes
            .iter()
            .zip(&earlier_bits)
            .filter(|((message, _), _)| Some(message) != row.message.as_ref());
        for ((_, other_cause), &other_bit) in other_causes.take(MAX_MASKING_BUILDS) {
            let Some(mut builder) = model.start_config(&[cause_bit, other_bit]) else { continue };
            for &earlier_bit in &earlier_bits {
                builder.add(&[!earlier_bit]);
            }
            let values = executor.space.resolve_sample(&builder.finish(|_| false));
            let request = BuildRequest { origin: format!("{cause} with {other_cause}"), values };
            executor.build_one(Role::Masking, request, executor.full_scope())?;
        }
        Ok(())
    }
}
