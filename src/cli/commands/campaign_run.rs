use crate::build::Builder;
use crate::campaign::slurm::Slurm;
use crate::campaign::{Backend, BuildRow, Campaign, Database, Executor, InputRevision, Samples};
use crate::cli::args::build::BuildArguments;
use crate::cli::args::paths;
use crate::cli::output::print_lines;
use crate::cli::{Common, Exit};
use crate::kconfig::dotconfig::Answers;
use crate::sample::{ConfigSpace, Sampler, SamplingDomain, SamplingPlan, Strategy};
use crate::tree::Scope;
use anyhow::Result;
use clap::Args;
use rayon::prelude::*;
use std::path::PathBuf;

const DEFAULT_SAMPLE_COUNT: usize = 20;

/// Build many configurations, and record each result. Run it again to resume
#[derive(Args)]
#[command(after_help = "Examples:
  coroner campaign run --db builds.db -n 200 --seed 1
  coroner campaign run --db builds.db -n 40 --target drivers/hwmon/g760a.o
  coroner campaign run --db builds.db --strategy blocks fs/ext4 --target fs/ext4/
  coroner campaign run --db builds.db --configs configs -- ./boot-test.sh
  coroner campaign run --db builds.db -n 5000 --slurm --sbatch=--cpus-per-task=16")]
pub(crate) struct Run {
    /// What a strategy is to cover [default: the whole tree]
    #[arg(conflicts_with = "configs")]
    paths: Vec<PathBuf>,
    /// The database, which is created if it does not exist
    #[arg(long, value_name = "FILE")]
    db: PathBuf,
    /// How many configurations [default: 20 random ones, or all of a strategy's]
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "configs")]
    count: Option<usize>,
    #[arg(long, value_name = "N", default_value = "0", conflicts_with = "configs")]
    seed: u64,
    /// As for `coroner cover` [default: random, or blocks if paths are named]
    #[arg(long, value_enum, conflicts_with = "configs")]
    strategy: Option<Strategy>,
    /// How many options t-wise combines
    #[arg(short, default_value = "2", value_parser = clap::value_parser!(u8).range(1..=3))]
    t: u8,
    /// Build the configurations in this directory
    #[arg(long, value_name = "DIR")]
    configs: Option<PathBuf>,
    /// Do not reduce failures or exclude known causes
    #[arg(long)]
    no_learn: bool,
    /// Build in Slurm job arrays; the nodes must share the tree, the database's directory and this program
    #[arg(long)]
    slurm: bool,
    /// An additional argument for sbatch
    #[arg(long, value_name = "ARGUMENT", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    #[command(flatten)]
    build: BuildArguments,
}

impl Run {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let file = common.resolve_path(&self.db);
        let existing = file.exists().then(|| Database::create(&file)).transpose()?;
        let (tree, paths) = common.open_tree(&self.paths)?;
        let (given, stated) = paths::read_configs(
            self.configs.iter().map(|directory| common.resolve_path(directory)),
            &tree,
        )?;
        let architecture = common.select_architecture(&tree, stated)?;
        let space = common.create_config_space(common.load_project(tree), architecture)?;
        let tree = &space.project.tree;
        let settings = self.build.create_settings(common, &space)?;
        let samples = self.create_samples(&space, paths, given)?;
        let mut builder = None;
        if self.slurm {
            Slurm::check_installed()?;
        } else {
            builder = Some(Builder::open(tree, space.spec, &settings)?);
        }
        let database = existing.map_or_else(|| Database::create(&file), Ok)?;
        let config_directory =
            self.configs.as_ref().map(|directory| common.resolve_path(directory));
        let revision = InputRevision::capture(
            tree,
            &settings,
            &file,
            config_directory.as_deref(),
            &common.open_cache(),
        );
        let runner = match builder {
            Some(builder) => Backend::Local(builder.into()),
            None => Backend::Slurm(Slurm::new(&file, tree, &settings, &revision, &self.sbatch)?),
        };
        let mut executor = Executor::new(&space, self.build.resolve_targets(&space), runner);
        let setup = executor.attach_database(&database, &settings, &revision)?;
        let rows = Campaign {
            executor: &executor,
            database: &database,
            setup,
            reduces_failures: !self.no_learn,
        }
        .run(&samples)?;
        drop(executor);
        print_lines(&[crate::report::format_outcomes(&BuildRow::count_outcomes(&rows))])?;
        Ok(Exit::Clean)
    }

    fn create_samples(
        &self,
        space: &ConfigSpace,
        mut paths: Vec<String>,
        given: Vec<(String, Answers)>,
    ) -> Result<Samples> {
        if self.configs.is_some() {
            return Ok(Samples::Given(
                given
                    .into_par_iter()
                    .map(|(name, answers)| (name, space.resolve_answers(&answers)))
                    .collect(),
            ));
        }
        paths.retain(|path| !path.is_empty());
        let strategy = self.strategy.unwrap_or(if paths.is_empty() {
            Strategy::Random
        } else {
            Strategy::Blocks
        });
        if strategy == Strategy::Random {
            return Ok(Samples::Random {
                count: self.count.unwrap_or(DEFAULT_SAMPLE_COUNT),
                seed: self.seed,
            });
        }
        let plan = SamplingPlan { strategy, t: self.t.into(), limit: self.count, seed: self.seed };
        let scope = Scope::new(&space.project.tree, paths, &[])?;
        let subject = SamplingDomain::from_scope(
            space.project,
            &scope,
            space.architecture,
            (strategy == Strategy::TWise).then_some(plan.t),
        )?;
        let chosen = Sampler::new(space, &subject).sample_configs(&plan)?;
        Ok(Samples::Given(
            chosen
                .into_iter()
                .zip(1..)
                .map(|(values, number)| (format!("cover #{number}"), values))
                .collect(),
        ))
    }
}
