//! Runs builds as a Slurm job array. A task reads a task file and writes a result file, in a spool
//! directory beside the database that all nodes share. Only the submitter writes the database.

mod array;
mod queue;
pub(crate) mod task;

use super::revision::InputRevision;
use crate::base::{Map, format_count};
use crate::build::{BuildJob, BuildResult, BuildSettings};
use crate::tree::Tree;
use anyhow::{Context, Result, bail};
use array::JobArray;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use task::{SlurmTask, TaskResult};

const SPOOL_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Slurm's manual asks programs to limit their queries, so the interval doubles up to this.
const MAX_QUEUE_POLL_INTERVAL: Duration = Duration::from_secs(10);

/// How long a file that another host wrote may stay invisible. NFS caches a directory's
/// attributes for up to 60 s by default.
const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(70);

/// How often one run submits a task whose result file is corrupt.
const MAX_SUBMISSIONS: usize = 2;

pub(crate) struct Slurm<'a> {
    /// Absolute.
    spool: PathBuf,
    tree: &'a Tree,
    settings: &'a BuildSettings,
    revision: &'a InputRevision,
    /// Further arguments for `sbatch`.
    sbatch_arguments: &'a [String],
}

/// The jobs without a result: each one's index, by a key that identifies it across runs.
type PendingJobs = Map<String, usize>;

type ResultHandler<'a> = dyn FnMut(usize, BuildResult) -> Result<()> + 'a;

impl<'a> Slurm<'a> {
    pub(crate) fn new(
        database: &Path,
        tree: &'a Tree,
        settings: &'a BuildSettings,
        revision: &'a InputRevision,
        sbatch_arguments: &'a [String],
    ) -> Result<Self> {
        let spool = std::path::absolute(database)?.with_added_extension("slurm");
        Ok(Slurm { spool, tree, settings, revision, sbatch_arguments })
    }

    pub(crate) fn check_installed() -> Result<()> {
        for program in ["sbatch", "squeue"] {
            which::which(program).ok().with_context(|| {
                format!("cannot find {program}; --slurm needs Slurm's commands")
            })?;
        }
        Ok(())
    }

    /// An array that a killed run left in the queue is waited for, and not submitted again.
    pub(crate) fn build_all(
        &self,
        jobs: &[BuildJob],
        origins: &[String],
        on_result: &mut ResultHandler,
    ) -> Result<()> {
        let setup = serde_json::to_string(&(self.revision.id(), self.settings))?;
        let compute_key = |job_and_origin| {
            format!("{:032x}", crate::cache::compute_digest(&(&setup, job_and_origin)))
        };
        let mut pending =
            PendingJobs::from_iter(jobs.iter().zip(origins).map(compute_key).zip(0..));
        for array in JobArray::adopt_all(&self.spool, |key| pending.contains_key(key)) {
            let is_queued = array.job_id().is_some_and(|id| queue::is_queued(&id));
            collect_results(&array, is_queued, &mut pending, on_result)?;
            array.release();
        }
        let mut submission_count = 0;
        while !pending.is_empty() {
            let array = self.submit(jobs, &pending)?;
            submission_count += 1;
            let failures = collect_results(&array, true, &mut pending, on_result)?;
            if let Some(error) = failures.task_error {
                array.release();
                bail!("a Slurm task failed: {error}");
            }
            if failures.missing_count > 0
                || !pending.is_empty() && submission_count == MAX_SUBMISSIONS
            {
                bail!(
                    "{} ended without a result; see {}/*.out, and run again to continue",
                    format_count(pending.len(), "Slurm task"),
                    array.directory.display()
                );
            }
            array.release();
        }
        Ok(())
    }

    fn submit(&self, jobs: &[BuildJob], pending: &PendingJobs) -> Result<JobArray> {
        self.revision.verify(self.tree)?;
        let mut keys = Vec::from_iter(pending.keys().cloned());
        keys.sort_by_key(|key| pending[key]);
        let array = JobArray::create(&self.spool, keys)
            .with_context(|| format!("cannot write in {}", self.spool.display()))?;
        task::write_revision(&array.directory, self.revision)?;
        for (index, key) in array.keys.iter().enumerate() {
            let task = SlurmTask {
                root: self.tree.root().into(),
                settings: self.settings.clone(),
                job: jobs[pending[key]].clone(),
                result: array.result_path(index),
            };
            task.write(&array.task_path(index))?;
        }
        match queue::submit(&array.directory, array.keys.len(), self.sbatch_arguments) {
            Ok(job_id) => array.set_job_id(&job_id).map(|()| array),
            Err(error) => {
                array.remove();
                Err(error)
            }
        }
    }
}

#[derive(Default)]
struct TaskFailures {
    /// How many tasks left no result file.
    missing_count: usize,
    task_error: Option<String>,
}

/// Passes the results of the `pending` jobs of `array` to `on_result`, and removes those jobs from
/// `pending`. If the array `was_queued`, waits until it has ended and its results are visible.
fn collect_results(
    array: &JobArray,
    was_queued: bool,
    pending: &mut PendingJobs,
    on_result: &mut ResultHandler,
) -> Result<TaskFailures> {
    let job_id = array.job_id().unwrap_or_default();
    let mut unfinished = Vec::from_iter(
        array.unfinished_tasks().filter(|&index| pending.contains_key(&array.keys[index])),
    );
    let mut failures = TaskFailures::default();
    let mut queue_poll_interval = 2 * SPOOL_POLL_INTERVAL;
    let mut last_queue_poll = Instant::now();
    let mut end_time: Option<Instant> = None;
    loop {
        let mut missing_count = 0;
        for index in std::mem::take(&mut unfinished) {
            let Ok(bytes) = std::fs::read(array.result_path(index)) else {
                missing_count += 1;
                unfinished.push(index);
                continue;
            };
            match serde_json::from_slice::<TaskResult>(&bytes) {
                Ok(Ok(result)) => {
                    if let Some(job_index) = pending.remove(&array.keys[index]) {
                        on_result(job_index, result)?;
                    }
                    array.finish_task(index);
                }
                Ok(Err(error)) => {
                    failures.task_error.get_or_insert(error);
                    array.finish_task(index);
                }
                // The rest of the file may still arrive while the array runs.
                Err(_) => unfinished.push(index),
            }
        }
        let is_final = !was_queued
            || end_time
                .is_some_and(|time| missing_count == 0 || time.elapsed() > VISIBILITY_TIMEOUT);
        if is_final || unfinished.is_empty() {
            for &index in &unfinished {
                array.finish_task(index);
            }
            return Ok(TaskFailures { missing_count, ..failures });
        }
        std::thread::sleep(SPOOL_POLL_INTERVAL);
        if end_time.is_none() && last_queue_poll.elapsed() >= queue_poll_interval {
            end_time = (!queue::is_queued(&job_id)).then(Instant::now);
            last_queue_poll = Instant::now();
            queue_poll_interval = MAX_QUEUE_POLL_INTERVAL.min(2 * queue_poll_interval);
        }
    }
}
