use crate::build::Builder;
use crate::campaign::{Backend, Executor, ReductionReport};
use crate::cli::args::build::BuildArguments;
use crate::cli::args::paths;
use crate::cli::output::{PlainFormat, print_json, print_lines};
use crate::cli::{Common, Exit};
use crate::reduce::{ReductionOutcome, find_regions};
use crate::report::{format_reduction_json, format_reduction_lines};
use anyhow::{Result, bail, ensure};
use clap::Args;
use std::path::{Path, PathBuf};

/// Find the few options of a failing configuration that cause the failure
#[derive(Args)]
#[command(after_help = "Without a command, the test is that the build fails with the same error.

Examples:
  coroner reduce --config broken.config
  coroner reduce --config broken.config --target drivers/hwmon/
  coroner reduce --config broken.config --format json -- ./build-and-boot.sh")]
pub(crate) struct Reduce {
    /// The configuration that fails
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    #[arg(long, value_enum, default_value = "human")]
    format: PlainFormat,
    #[command(flatten)]
    build: BuildArguments,
}

impl Reduce {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let tree = common.open_tree(&[])?.0;
        let test = self.build.create_test(common)?;
        ensure!(
            test.is_none() || !self.build.has_targets(),
            "a command does its own building; omit --target"
        );
        let (answers, stated) = paths::read_config(&common.resolve_path(&self.config), &tree)?;
        let architecture = common.select_architecture(&tree, stated)?;
        let space = common.create_config_space(common.load_project(tree), architecture)?;
        let values = space.resolve_answers(&answers);
        let experiment = match test {
            Some(test) => ReductionReport::from_command(
                &space,
                &values,
                &test,
                &common.resolve_path(Path::new(".")),
                self.build.time_limit(),
            )?,
            None => {
                let settings = self.build.create_settings(common, &space)?;
                let builder = Builder::open(&space.project.tree, space.spec, &settings)?;
                Executor::new(
                    &space,
                    self.build.resolve_targets(&space),
                    Backend::Local(builder.into()),
                )
                .build_and_reduce(&values)?
            }
        };
        let (regions, exit) = match &experiment.outcome {
            ReductionOutcome::Cause(found) => (
                find_regions(&space, &found.cause),
                if found.is_exact { Exit::Clean } else { Exit::Unconfirmed },
            ),
            ReductionOutcome::Flaky => (Vec::new(), Exit::Defect),
            ReductionOutcome::NoFailure => {
                bail!("{} does not fail, so there is nothing to reduce", self.config.display())
            }
        };
        match self.format {
            PlainFormat::Human => print_lines(&format_reduction_lines(&experiment, &regions))?,
            PlainFormat::Json => print_json(&format_reduction_json(&experiment, &regions))?,
        }
        Ok(exit)
    }
}
