use super::campaign_run;
use crate::base::format_count;
use crate::campaign::analysis::CampaignAnalysis;
use crate::campaign::{Database, Label};
use crate::cli::output::{print_json, print_lines, stdout};
use crate::cli::{Common, Exit};
use crate::report;
use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

/// Build many configurations, and trace each failure to the options that cause it
#[derive(Args)]
#[command(after_help = "Examples:
  coroner campaign run --db builds.db -n 200 --seed 1
  coroner campaign report --db builds.db")]
pub(crate) struct CampaignArguments {
    #[command(subcommand)]
    command: CampaignCommand,
}

#[derive(Args)]
struct DatabaseArgument {
    /// The campaign's database
    #[arg(long, value_name = "FILE")]
    db: PathBuf,
}

#[derive(Subcommand)]
enum CampaignCommand {
    Run(campaign_run::Run),
    /// Cluster the failures, and give their causes and which masks which
    #[command(after_help = "Examples:
  coroner campaign report --db builds.db
  coroner campaign report --db builds.db --format html > report.html")]
    Report {
        #[command(flatten)]
        argument: DatabaseArgument,
        #[arg(long, value_enum, default_value = "human")]
        format: CampaignFormat,
    },
    /// Print one build's log, or its configuration
    #[command(after_help = "Examples:
  coroner campaign show --db builds.db 17
  coroner campaign show --db builds.db 17 --config > .config")]
    Show {
        #[command(flatten)]
        argument: DatabaseArgument,
        build: i64,
        /// Print the configuration
        #[arg(long)]
        config: bool,
    },
    /// Label failures as bugs or as illegal configurations, which later samples then avoid
    #[command(after_help = "Examples:
  coroner campaign label --db builds.db --as illegal --cluster 2
  coroner campaign label --db builds.db --as bug 17 23")]
    Label {
        #[command(flatten)]
        argument: DatabaseArgument,
        #[arg(required_unless_present = "cluster")]
        builds: Vec<i64>,
        /// All builds of this cluster, by its number in the report
        #[arg(long, value_name = "N")]
        cluster: Vec<usize>,
        #[arg(long = "as", value_enum, required_unless_present = "clear")]
        label: Option<Label>,
        /// Remove the labels
        #[arg(long, conflicts_with = "label")]
        clear: bool,
    },
    /// Add other databases to this one, which is created if it does not exist
    #[command(after_help = "Example:\n  coroner campaign merge --db all.db monday.db tuesday.db")]
    Merge {
        #[command(flatten)]
        argument: DatabaseArgument,
        #[arg(required = true)]
        others: Vec<PathBuf>,
    },
    /// Print the builds as CSV
    #[command(
        after_help = "Example:\n  coroner campaign export --db builds.db --options > builds.csv"
    )]
    Export {
        #[command(flatten)]
        argument: DatabaseArgument,
        /// Add a column for each bool and tristate option
        #[arg(long)]
        options: bool,
    },
    /// Run one Slurm task
    #[command(hide = true)]
    Work {
        task: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum CampaignFormat {
    Human,
    Json,
    Html,
}

impl CampaignArguments {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let open = |argument: DatabaseArgument| Database::open(&common.resolve_path(&argument.db));
        let mut out = stdout();
        match self.command {
            CampaignCommand::Run(run) => return run.run(common),
            CampaignCommand::Work { task } => crate::campaign::run_task(&task)?,
            CampaignCommand::Report { argument, format } => {
                let analysis = CampaignAnalysis::from_database(&open(argument)?)?;
                match format {
                    CampaignFormat::Human => {
                        print_lines(&report::format_campaign_lines(&analysis))?
                    }
                    CampaignFormat::Json => print_json(&report::format_campaign_json(&analysis))?,
                    CampaignFormat::Html => {
                        writeln!(out, "{}", report::format_campaign_page(&analysis))?
                    }
                }
            }
            CampaignCommand::Show { argument, build, config } => {
                let database = open(argument)?;
                let text = if config {
                    database.read_config(build)?
                } else {
                    database.read_record(build)?.log
                };
                if config && !std::io::stdout().is_terminal() {
                    out.write_all(&crate::kconfig::dotconfig::encode(&text))?;
                } else {
                    print_lines(&Vec::from_iter(text.lines().map(String::from)))?;
                }
            }
            CampaignCommand::Label { argument, builds, cluster, label, .. } => {
                let count = set_labels(&open(argument)?, builds, &cluster, label)?;
                writeln!(out, "changed the label of {}", format_count(count, "build"))?;
            }
            CampaignCommand::Merge { argument, others } => {
                let others = others
                    .into_iter()
                    .map(|db| open(DatabaseArgument { db }))
                    .collect::<Result<Vec<_>>>()?;
                let database = Database::create(&common.resolve_path(&argument.db))?;
                let added =
                    others.iter().map(|other| database.merge(other)).sum::<Result<usize>>()?;
                writeln!(out, "added {}", format_count(added, "build"))?;
            }
            CampaignCommand::Export { argument, options } => {
                report::write_campaign_csv(&open(argument)?, options, &mut out)?
            }
        }
        out.flush()?;
        Ok(Exit::Clean)
    }
}

fn set_labels(
    database: &Database,
    mut builds: Vec<i64>,
    clusters: &[usize],
    label: Option<Label>,
) -> Result<usize> {
    for &build in &builds {
        ensure!(database.read_record(build)?.outcome.is_failure(), "build {build} did not fail");
    }
    let known = if clusters.is_empty() {
        Vec::new()
    } else {
        CampaignAnalysis::from_database(database)?.clusters
    };
    for number in clusters {
        let cluster = known.get(number.wrapping_sub(1));
        builds.extend(
            &cluster.with_context(|| format!("the report has no cluster {number}"))?.builds,
        );
    }
    database
        .atomically(|| builds.iter().try_for_each(|&build| database.set_label(build, label)))?;
    Ok(builds.len())
}
