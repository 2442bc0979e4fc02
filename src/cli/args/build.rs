//! The options of the commands that build whole configurations.

use crate::build::{BuildSettings, TestCommand, Toolchain};
use crate::campaign::MakeTargets;
use crate::cli::Common;
use crate::sample::ConfigSpace;
use anyhow::{Context, Result};
use clap::Args;
use std::path::Path;
use std::time::Duration;

#[derive(Args)]
pub(crate) struct BuildArguments {
    /// Build only this, where the configuration builds it at all
    #[arg(long, value_name = "MAKE_TARGET")]
    target: Vec<String>,
    /// Stop a build or a test after this many seconds
    #[arg(long, alias = "time-limit", value_name = "SECONDS", default_value = "14400", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// A test, with KCONFIG_CONFIG naming the configuration: exit 0 passes, and 125 skips, as in `git bisect run`
    #[arg(last = true)]
    pub(crate) command: Vec<String>,
}

impl BuildArguments {
    pub(crate) fn has_targets(&self) -> bool {
        !self.target.is_empty()
    }

    pub(crate) fn resolve_targets(&self, space: &ConfigSpace) -> MakeTargets {
        MakeTargets::new(space.project, &self.target)
    }

    pub(crate) fn time_limit(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }

    pub(crate) fn create_test(&self, common: &Common) -> Result<Option<TestCommand>> {
        let test = TestCommand::new(&self.command, &common.resolve_path(Path::new(".")));
        // A name with a slash may be a product of the build, so it need not exist yet.
        if let Some(name) = self.command.first().filter(|name| !name.contains('/')) {
            which::which(name).ok().with_context(|| format!("cannot find the command {name}"))?;
        }
        Ok(test)
    }

    pub(crate) fn create_settings(
        &self,
        common: &Common,
        space: &ConfigSpace,
    ) -> Result<BuildSettings> {
        let toolchain =
            Toolchain::from_environment(&space.project.tree, space.architecture, space.alias);
        Ok(BuildSettings { toolchain, test: self.create_test(common)?, timeout: self.time_limit() })
    }
}
