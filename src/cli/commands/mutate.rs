use crate::cli::args::build::BuildArguments;
use crate::cli::args::paths;
use crate::cli::output::{PlainFormat, print_json, print_lines};
use crate::cli::{Common, Exit, output_directory};
use crate::mutate::{MutantScorer, MutantStatus, MutationKind, generate_mutants};
use crate::report::{format_mutants_json, format_mutants_lines};
use crate::tree::Scope;
use anyhow::Result;
use clap::Args;
use std::path::PathBuf;

/// Generate mutants as patches, and score configurations or a test by those that they kill
#[derive(Args)]
#[command(after_help = "Examples:
  coroner mutate fs/ext4 -n 50 -o mutants
  coroner mutate fs/ext4 --configs configs                   which compile other code?
  coroner mutate fs/ext4 --configs configs --target fs/ext4/  which fail to build?
  coroner mutate --kind interaction -- ./run-tests.sh")]
pub(crate) struct Mutate {
    /// The files and directories to mutate [default: the whole tree]
    paths: Vec<PathBuf>,
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        value_name = "K,…",
        default_value = "ifdef,kconfig,interaction"
    )]
    kind: Vec<MutationKind>,
    /// At most this many mutants
    #[arg(short = 'n', long, value_name = "N", default_value = "30")]
    count: usize,
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Output directory
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Score these configurations, or the ones in these directories
    #[arg(long, value_name = "CONFIG", num_args = 1..)]
    configs: Vec<PathBuf>,
    /// A mutant is killed only if its build fails, as with --target or a command
    #[arg(long)]
    build: bool,
    #[arg(long, value_enum, default_value = "human")]
    format: PlainFormat,
    #[command(flatten)]
    building: BuildArguments,
}

impl Mutate {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let (tree, paths) = common.open_tree(&self.paths)?;
        let scope = Scope::new(&tree, paths, &[])?;
        let (configs, stated) =
            paths::read_configs(self.configs.iter().map(|path| common.resolve_path(path)), &tree)?;
        let architecture = common.select_architecture(&tree, stated)?;
        let space = common.create_config_space(common.load_project(tree), architecture)?;
        let settings = self.building.create_settings(common, &space)?;
        let targets = self.building.resolve_targets(&space);
        let mutant_set = generate_mutants(&space, &scope, &self.kind, self.count, self.seed);
        let patches =
            mutant_set.mutants.iter().map(|mutant| mutant.format_patch(&space.project.tree));
        let patches = match &self.output {
            Some(directory) => output_directory::write_files(
                &common.resolve_path(directory),
                "patch",
                &patches.collect::<Result<Vec<_>, _>>()?,
            )?,
            None => Vec::new(),
        };
        let builds = self.build || self.building.has_targets() || settings.test.is_some();
        let mut scorer =
            MutantScorer::new(&space, &configs, builds.then_some((&settings, &targets)))?;
        let scored = mutant_set.mutants.iter().filter(|_| builds || !configs.is_empty());
        let statuses: Vec<MutantStatus> =
            scored.map(|mutant| scorer.score_mutant(mutant)).collect::<Result<_>>()?;
        match self.format {
            PlainFormat::Human => {
                print_lines(&format_mutants_lines(&mutant_set, &patches, &statuses))?
            }
            PlainFormat::Json => {
                print_json(&format_mutants_json(&mutant_set, &patches, &statuses))?
            }
        }
        Ok(Exit::Clean)
    }
}
