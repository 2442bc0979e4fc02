//! Calls `sbatch` and `squeue`.

use super::task::write_synced;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;

/// Its arguments are coroner's executable and the array's directory.
const TASK_SCRIPT: &str = r#"#!/bin/sh
exec "$1" -j "${SLURM_CPUS_PER_TASK:-1}" campaign work "$2/$SLURM_ARRAY_TASK_ID.task"
"#;

fn run_command(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output =
        command.output().with_context(|| format!("cannot run {name}; is Slurm installed?"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Submits the tasks in `directory`, and returns `JOB` or `JOB;CLUSTER`.
pub(crate) fn submit(directory: &Path, task_count: usize, options: &[String]) -> Result<String> {
    let script = directory.join("task.sh");
    write_synced(&script, TASK_SCRIPT.as_bytes())?;
    // Of the user's `--array=RANGE%LIMIT`, the limit on simultaneous tasks applies.
    let user_range = options.iter().rev().find_map(|option| option.strip_prefix("--array="));
    let limit = user_range.and_then(|range| range.find('%').map(|start| &range[start..]));
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--parsable", "--job-name=coroner", "--output=%a.out"]).args(options);
    sbatch.arg(format!("--array=0-{}{}", task_count - 1, limit.unwrap_or_default()));
    sbatch.arg("--chdir").arg(directory).arg(script).arg(std::env::current_exe()?).arg(directory);
    run_command(&mut sbatch)
}

/// Returns `true` also while the controller does not respond.
pub(crate) fn is_queued(job_id: &str) -> bool {
    let mut squeue = Command::new("squeue");
    squeue.args(["--noheader", "--format=%i"]);
    let mut job = job_id;
    if let Some((number, cluster)) = job_id.split_once(';') {
        job = number;
        squeue.arg(format!("--clusters={cluster}"));
    }
    match run_command(squeue.args(["--jobs", job])) {
        Ok(listing) => listing.lines().any(|line| line.starts_with(job)),
        Err(error) => !error.to_string().contains("Invalid job id"),
    }
}
