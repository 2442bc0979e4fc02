//! The command line. This is the only module that parses arguments and chooses the exit status.

mod args;
mod commands;
mod output;
mod output_directory;
mod report_cache;
mod reproducers;

use crate::base::STACK_BYTES;
use crate::report::print_to_stderr;
use anyhow::{Result, anyhow};
use args::change::ChangeArguments;
use args::common::{Common, find_symbol};
use clap::{Parser, Subcommand};
use std::num::NonZeroUsize;
use std::process::ExitCode;

/// Finds where Kconfig, the Makefiles and the #ifdefs of a tree disagree.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  coroner check --git origin/master..
  coroner check fs/ext4
  coroner why fs/f2fs/compress.c:100

Exit status: 0 checked and clean, or done; 1 a confirmed defect, or the answer is no; \
2 could not run; 3 only unconfirmed findings or skipped input."
)]
struct Cli {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(commands::check::Check),
    Why(commands::why::Why),
    Config(commands::config::Config),
    Model(commands::model::Export),
    Cover(commands::cover::Cover),
    Diff(commands::diff::Diff),
    Campaign(commands::campaign::CampaignArguments),
    Reduce(commands::reduce::Reduce),
    Mutate(commands::mutate::Mutate),
    Stats(commands::stats::Stats),
    Rules(commands::rules::Rules),
    Completions(commands::completions::Completions),
    Man(commands::man::Man),
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
enum Exit {
    Clean = 0,
    Defect = 1,
    CouldNotRun = 2,
    Unconfirmed = 3,
}

pub fn main() -> ExitCode {
    let Cli { common, command } = Cli::parse();
    output::initialize(&common);
    let exit = match run_in_thread_pool(command, &common) {
        Ok(Exit::Clean) if common.has_used_incomplete_model() => {
            print_to_stderr(
                "coroner: the result is uncertain, since a part of the model is unknown",
            );
            Exit::Unconfirmed
        }
        Ok(exit) => exit,
        Err(error) => {
            print_error(&error);
            Exit::CouldNotRun
        }
    };
    ExitCode::from(exit as u8)
}

fn run_in_thread_pool(command: Command, common: &Common) -> Result<Exit> {
    let thread_count = common.jobs.map_or(0, NonZeroUsize::get);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(thread_count).stack_size(STACK_BYTES);
    let pool = builder.build().map_err(|error| {
        anyhow!(
            "cannot start the worker threads, each with a stack of {} MiB: {error}\n\
             use fewer threads with -j N, or raise the limits that `ulimit -a` shows",
            STACK_BYTES >> 20
        )
    })?;
    pool.install(|| crate::model::within_effort(|| run_command(command, common)))
}

fn run_command(command: Command, common: &Common) -> Result<Exit> {
    match command {
        Command::Check(check) => check.run(common),
        Command::Config(config) => config.run(common),
        Command::Model(export) => export.run(common),
        Command::Stats(stats) => stats.run(common),
        Command::Cover(cover) => cover.run(common),
        Command::Diff(diff) => diff.run(common),
        Command::Campaign(campaign) => campaign.run(common),
        Command::Reduce(reduce) => reduce.run(common),
        Command::Mutate(mutate) => mutate.run(common),
        Command::Why(why) => why.run(common),
        Command::Rules(rules) => rules.run(),
        Command::Completions(completions) => completions.run(),
        Command::Man(man) => man.run(),
    }
}

/// Prints `error`, unless it only says that the reader of standard output has exited.
fn print_error(error: &anyhow::Error) {
    let io_error = error.downcast_ref::<std::io::Error>();
    if io_error.is_some_and(|io_error| io_error.kind() == std::io::ErrorKind::BrokenPipe) {
        return;
    }
    for line in format!("coroner: {error:#}").lines() {
        print_to_stderr(line);
    }
}
