//! Runs the jobs of every command that builds. Jobs may start further jobs and wait for each other,
//! so they get threads of their own, and [`ProcessSlot`] bounds how many commands run at once.

use anyhow::Result;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};

static RUNNING_PROCESS_COUNT: Mutex<usize> = Mutex::new(0);
static SLOT_RELEASED: Condvar = Condvar::new();

/// The permission to run one command. There is one for each core that `--jobs` allows.
pub(super) struct ProcessSlot;

impl ProcessSlot {
    pub(super) fn acquire() -> ProcessSlot {
        let count = RUNNING_PROCESS_COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        let is_exhausted = |count: &mut usize| *count >= rayon::current_num_threads();
        *SLOT_RELEASED.wait_while(count, is_exhausted).unwrap_or_else(PoisonError::into_inner) += 1;
        ProcessSlot
    }
}

impl Drop for ProcessSlot {
    fn drop(&mut self) {
        *RUNNING_PROCESS_COUNT.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        SLOT_RELEASED.notify_one();
    }
}

/// Worker threads belong to no rayon pool, so they use the global pool. Sets its thread count to
/// that of the caller's pool, which is the value of `--jobs`.
fn configure_global_pool() {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
    // It fails if the pool exists already.
    let _ = builder.stack_size(crate::base::STACK_BYTES).build_global();
}

/// Starts `jobs` in order on `worker_count` threads, and calls `on_result` with the index and the
/// result of each as soon as it finishes. After an error of `on_result`, no further job starts.
pub(crate) fn stream_jobs<Job: Sync, Output: Send>(
    jobs: &[Job],
    worker_count: usize,
    run_job: impl Fn(&Job) -> Output + Sync,
    mut on_result: impl FnMut(usize, Output) -> Result<()>,
) -> Result<()> {
    configure_global_pool();
    let next_index = &AtomicUsize::new(0);
    let run_job = &run_job;
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        for sender in vec![sender; worker_count.min(jobs.len())] {
            let run_worker = move || loop {
                let index = next_index.fetch_add(1, Relaxed);
                let Some(job) = jobs.get(index) else { return };
                let _ = sender.send((index, run_job(job)));
            };
            std::thread::Builder::new()
                .stack_size(crate::base::STACK_BYTES)
                .spawn_scoped(scope, run_worker)?;
        }
        let result = receiver.iter().try_for_each(|(index, output)| on_result(index, output));
        next_index.store(jobs.len(), Relaxed);
        result
    })
}

/// Returns the result of each of `jobs`, in order. Must not be called from rayon's global pool.
pub(crate) fn run_jobs<Job: Sync, Output: Send>(
    jobs: &[Job],
    run_job: impl Fn(&Job) -> Output + Sync,
) -> Vec<Output> {
    let mut outputs: Vec<Option<Output>> = jobs.iter().map(|_| None).collect();
    // One more worker than cores keeps them busy while a job waits for another.
    let _ = stream_jobs(jobs, rayon::current_num_threads() + 1, &run_job, |index, output| {
        outputs[index] = Some(output);
        Ok(())
    });
    // A job has no output only if no thread could be started.
    let finish_job = |(output, job): (Option<Output>, _)| output.unwrap_or_else(|| run_job(job));
    outputs.into_iter().zip(jobs).map(finish_job).collect()
}
