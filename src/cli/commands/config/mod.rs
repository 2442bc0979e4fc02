//! The `config` command.

pub(crate) mod input;
mod output;

pub(crate) use input::ConfigFile;

use crate::base::atomic_write::is_stream;
use crate::base::{FileId, format_list};
use crate::change::TreeDiff;
use crate::cli::args::paths;
use crate::cli::output::{print_lines, stdout};
use crate::cli::{ChangeArguments, Common, Exit, find_symbol};
use crate::kconfig::ast::Tristate;
use crate::kconfig::dotconfig::Answers;
use crate::kconfig::{Kconfig, Spec, dotconfig};
use crate::model::{Configuration, Model};
use crate::project::Project;
use crate::query::{
    ConfigRequest, ConfigSolver, Fulfillment, PatchCoverage, cover_lines, list_symbol_changes,
};
use crate::report::{
    print_diagnostics, sanitize_text, write_changes, write_conflict, write_objections,
};
use crate::tree::Tree;
use anyhow::{Result, ensure};
use clap::Args;
use codespan_reporting::term::termcolor::{BufferedStandardStream, ColorChoice};
use itertools::Itertools;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Write a configuration that meets some requests, or verify one
#[derive(Args)]
#[command(after_help = "Examples:
  coroner config --from .config --set EXT4_FS=m --set NR_CPUS=8 -o .config
  coroner config --include fs/f2fs/compress.c:100 -o small.config
  ARCH=arm64 LLVM=1 coroner config --random --seed 7 -o random.config
  coroner config --from .config --git HEAD~3.. -o test.config
  coroner config --verify .config")]
pub(crate) struct Config {
    /// Start from this configuration or defconfig [default: allnoconfig]
    #[arg(long, value_name = "FILE", conflicts_with = "random")]
    from: Option<PathBuf>,
    /// Give an option this value
    #[arg(long, value_name = "OPTION=VALUE")]
    set: Vec<String>,
    /// Compile this file or line
    #[arg(long, value_name = "FILE[:LINE]")]
    include: Vec<String>,
    #[command(flatten)]
    change: ChangeArguments,
    /// Start from a random configuration, like randconfig
    #[arg(long)]
    random: bool,
    /// The same seed gives the same configuration
    #[arg(long, value_name = "N", default_value = "0", requires = "random")]
    seed: u64,
    /// Check whether the Kconfig files allow this file's values
    #[arg(long, value_name = "FILE", conflicts_with_all = ["random", "output", "from", "set", "include", "patch", "git", "staged"])]
    verify: Option<PathBuf>,
    /// Where to write the configuration; the previous content is kept as FILE.old
    #[arg(short, long, value_name = "FILE", required_unless_present = "verify")]
    output: Option<PathBuf>,
}

impl Config {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let places = self.include.iter().map(|index| paths::split_line(index));
        let (paths, lines): (Vec<_>, Vec<_>) =
            places.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let (root, paths) = common.locate_tree(&paths)?;
        let mut is_change_complete = true;
        let (tree, mut changed) = match self.change.read_series(common, &root)? {
            None => (Tree::open(&root)?, Vec::new()),
            Some(series) => {
                print_diagnostics(&series.diagnostics);
                is_change_complete = series.diagnostics.is_empty();
                let last = series.build_trees().pop().unwrap_or_else(|| series.start.clone());
                let changed = TreeDiff::compare_trees(&series.start, &last)
                    .lines
                    .iter()
                    .map(|line| line.location)
                    .collect();
                (last, changed)
            }
        };
        changed.sort();
        if let Some(file) = &self.verify {
            return verify(common, &tree, file);
        }
        let from =
            self.from.as_ref().map(|file| ConfigFile::read(&common.resolve_path(file), &tree));
        let from = from.transpose()?;
        let stated = from.as_ref().and_then(|file| file.architecture);
        let (architecture, alias) = common.select_architecture(&tree, stated)?;
        let sources =
            paths.iter().zip(&lines).map(|(path, line)| paths::find_source(&tree, path, *line));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let touched = changed
            .iter()
            .filter(|location| crate::base::path::is_c_source(&location.path))
            .filter_map(|location| tree.find_file(&location.path));
        let around: Vec<FileId> = sources.iter().copied().chain(touched).collect();
        let project =
            &*Box::leak(Box::new(Project::load_for_files(tree, &around, &common.open_cache())));
        print_diagnostics(&project.collect_diagnostics());
        let tree = &project.tree;
        let spec = &project.kconfig.specs[architecture];
        require_model(tree, &project.kconfig, spec)?;
        let space = common.create_config_space(project, (architecture, alias))?;
        let mut requests = self
            .set
            .iter()
            .map(|text| parse_setting(project, spec, text))
            .collect::<Result<Vec<_>>>()?;
        requests.extend(
            sources
                .iter()
                .zip(lines)
                .map(|(&file, line)| ConfigRequest::from_line(project, architecture, file, line)),
        );

        let start = match &from {
            Some(file) => space.resolve_answers(&file.answers),
            None if self.random => {
                space.resolve_answers(&Configuration::create_random_answers(spec, self.seed))
            }
            None => space.resolve_answers(space.get_uniform_answers(Tristate::No)),
        };
        let solver = ConfigSolver { spec, probes: &space.probes, start: &start };
        let coverage = cover_lines(project, &solver, architecture, &changed, &requests);
        let exit = self.write(common, tree, &solver, &coverage, &from.unwrap_or_default())?;
        Ok(if exit == Exit::Clean && !is_change_complete { Exit::Unconfirmed } else { exit })
    }

    /// Writes one configuration for each group of requests, or none if a request is not met.
    fn write(
        &self,
        common: &Common,
        tree: &Tree,
        solver: &ConfigSolver,
        coverage: &PatchCoverage,
        input: &ConfigFile,
    ) -> Result<Exit> {
        let spec = solver.spec;
        let output = self.output.clone().unwrap_or_default();
        // The report must not mix with a configuration on standard output.
        let mut report =
            if is_stream(&common.resolve_path(&output)) && output != Path::new("/dev/null") {
                BufferedStandardStream::stderr(ColorChoice::Never)
            } else {
                stdout()
            };
        let mut results = Vec::new();
        let mut contents = Vec::new();
        let mut caveats = describe_omitted_lines(spec, coverage);
        for requests in &coverage.groups {
            let mut solved = match solver.solve_requests(requests) {
                Ok(solved) => solved,
                Err(conflict) => {
                    write_conflict(tree, &conflict, &mut report)?;
                    report.flush()?;
                    return Ok(Exit::Defect);
                }
            };
            if self.from.is_some() && !requests.is_empty() {
                solver.restore_values(&mut solved, &input.answers, requests);
            }
            let prefix = tree.dialect.prefix;
            let text = Configuration::new(spec, solver.probes, &solved.answers).to_text(prefix);
            let content = dotconfig::encode(&text);
            // The requests are verified against the bytes that `conf` will read.
            let written = Answers::parse_with(&content, prefix, Some(&spec.behavior));
            let mut configuration = Configuration::new(spec, solver.probes, &written);
            for request in requests {
                let label = &request.label;
                match request.verify(&mut configuration) {
                    Fulfillment::Met => {}
                    Fulfillment::Conditional(condition) => {
                        caveats.push(format!("{label}: compiled only if {condition}"));
                    }
                    Fulfillment::Unmet(reason) => {
                        let message = format!("error: the request {label} is not met: {reason}");
                        writeln!(report, "{}", sanitize_text(&message))?;
                        report.flush()?;
                        return Ok(Exit::Defect);
                    }
                }
            }
            results.push(solved);
            contents.push(content);
        }

        let files = output::write_configurations(common, &output, &contents)?;
        for line in input.describe_ignored_lines() {
            writeln!(report, "{}", sanitize_text(&line))?;
        }
        for ((requests, solved), file) in coverage.groups.iter().zip(&results).zip(&files) {
            if !self.random || !requests.is_empty() {
                let changes = list_symbol_changes(solver, requests, solved, &input.answers);
                write_changes(&changes, &file.to_string_lossy(), &mut report)?;
            }
            if !solved.unmet_symbols.is_empty() {
                writeln!(
                    report,
                    "conf will warn of unmet dependencies for {}, which the request forces",
                    format_list(&solved.unmet_symbols)
                )?;
            }
        }
        for caveat in caveats.iter().unique() {
            writeln!(report, "{}", sanitize_text(caveat))?;
        }
        report.flush()?;
        Ok(if caveats.is_empty() { Exit::Clean } else { Exit::Unconfirmed })
    }
}

/// One message for each changed line that no configuration of `coverage` compiles.
fn describe_omitted_lines(spec: &Spec, coverage: &PatchCoverage) -> Vec<String> {
    let mut messages = Vec::new();
    for (location, architectures) in &coverage.omitted_lines {
        let reason = if architectures.is_empty() {
            "no configuration compiles it".into()
        } else if architectures.contains(&spec.architecture.name.as_str()) {
            "it needs another toolchain, or goes against the requests".into()
        } else {
            format!("it needs another architecture: {}", architectures.join(" "))
        };
        messages.push(format!("{location}: left out: {reason}"));
    }
    messages
}

fn require_model(tree: &Tree, kconfig: &Kconfig, spec: &Spec) -> Result<()> {
    kconfig.check_model_is_loaded(tree)?;
    let root = spec.architecture.root_kconfig;
    ensure!(spec.has_model, "the tree has no {root}, so it has no configuration");
    Ok(())
}

fn parse_setting(project: &Project, spec: &Spec, text: &str) -> Result<ConfigRequest> {
    let (name, value) = text.split_once('=').unwrap_or((text, "y"));
    let name = find_symbol(&project.tree, &project.kconfig, name.trim())?;
    match spec.id(name) {
        Some(id) => ConfigRequest::from_value(spec, id, value),
        None => Ok(ConfigRequest::from_absent_symbol(&project.kconfig, name, value)),
    }
}

fn verify(common: &Common, tree: &Tree, file: &Path) -> Result<Exit> {
    let config = ConfigFile::read(&common.resolve_path(file), tree)?;
    let (architecture, alias) = common.select_architecture(tree, config.architecture)?;
    let kconfig = Kconfig::load(tree);
    print_diagnostics(&kconfig.diagnostics);
    let spec = &kconfig.specs[architecture];
    require_model(tree, &kconfig, spec)?;
    common.validate_model(&kconfig, architecture)?;
    let settings = config.answers.all_settings();
    ensure!(
        settings.is_empty() || settings.iter().any(|setting| spec.id(setting.name).is_some()),
        "{} sets no option of this tree and architecture",
        file.display()
    );
    let assignments = Model::find_invalid_assignments(spec, alias, &config.answers);
    print_lines(&config.describe_ignored_lines())?;
    let mut out = stdout();
    write_objections(tree, spec, &file.to_string_lossy(), &assignments, &mut out)?;
    out.flush()?;
    let is_valid = assignments.is_empty() && config.malformed_lines.is_empty();
    Ok(if is_valid { Exit::Clean } else { Exit::Defect })
}
