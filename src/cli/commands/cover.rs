use crate::base::{Condition, Set, deduplicate, format_count, format_list};
use crate::cache::Cache;
use crate::cli::args::paths;
use crate::cli::output::print_lines;
use crate::cli::{Common, Exit, output_directory};
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::Model;
use crate::project::Project;
use crate::report::print_diagnostics;
use crate::sample::{ConfigSpace, Sampler, SamplingDomain, SamplingPlan, Strategy};
use crate::tree::Scope;
use anyhow::{Result, bail, ensure};
use clap::Args;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Choose the few configurations worth building, or score those that you have
#[derive(Args)]
#[command(after_help = "Examples:
  coroner cover fs/ext4 -o configs
  coroner cover fs/ext4 -o configs -- make W=1
  coroner cover kernel/sched --strategy t-wise -t 2 -o configs
  coroner cover mm --measure .config allyes.config")]
pub(crate) struct Cover {
    /// The files and directories to cover [default: the whole tree]
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "blocks")]
    strategy: Strategy,
    /// How many options are combined, for t-wise and --measure
    #[arg(short, default_value = "2", value_parser = clap::value_parser!(u8).range(1..=3))]
    t: u8,
    /// Write at most this many configurations
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// For random and t-wise
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Score these configurations, and write none
    #[arg(long, value_name = "CONFIG", num_args = 1.., conflicts_with_all = ["output", "strategy"])]
    measure: Vec<PathBuf>,
    /// Output directory
    #[arg(short, long, value_name = "DIR", required_unless_present = "measure")]
    output: Option<PathBuf>,
    /// make with its arguments, or a checker that takes a compiler's, to run under each configuration
    #[arg(last = true)]
    command: Vec<String>,
}

impl Cover {
    pub(crate) fn run(self, common: &Common) -> Result<Exit> {
        let (tree, paths) = common.open_tree(&self.paths)?;
        let given =
            self.measure.iter().map(|file| paths::read_config(&common.resolve_path(file), &tree));
        let (given, stated): (Vec<_>, Vec<_>) = given.collect::<Result<_>>()?;
        let (architecture, alias) =
            common.select_architecture(&tree, stated.first().copied().flatten())?;
        for (file, stated) in self.measure.iter().zip(stated) {
            let (file_architecture, _) = common.select_architecture(&tree, stated)?;
            ensure!(
                stated.is_none() || file_architecture == architecture,
                "{} is not a configuration of {alias}; measure one architecture at a time",
                file.display()
            );
        }
        let scope =
            Scope::new(&tree, paths.into_iter().filter(|path| !path.is_empty()).collect(), &[])?;
        let needs_code = !scope.paths.is_empty()
            || !self.command.is_empty()
            || matches!(self.strategy, Strategy::Blocks | Strategy::Variants);
        let project = &*Box::leak(Box::new(if needs_code {
            Project::load(tree, &common.open_cache())
        } else {
            Project::load_for_files(tree, &[], &common.open_cache())
        }));
        print_diagnostics(&project.collect_diagnostics());
        let plan = SamplingPlan {
            strategy: self.strategy,
            t: self.t.into(),
            limit: self.limit,
            seed: self.seed,
        };
        let counts_tuples = self.strategy == Strategy::TWise || !given.is_empty();
        let subject = SamplingDomain::from_scope(
            project,
            &scope,
            architecture,
            counts_tuples.then_some(plan.t),
        )?;
        let space = common.create_config_space(project, (architecture, alias))?;
        let mut sampler = Sampler::new(&space, &subject);
        let (configurations, names) = match &self.output {
            Some(directory) => {
                let directory = common.resolve_path(directory);
                let chosen = sampler.sample_configs(&plan)?;
                let texts: Vec<String> =
                    chosen.par_iter().map(|values| space.format_config(values)).collect();
                let names = output_directory::write_files(&directory, "config", &texts)?;
                let count = format_count(names.len(), "configuration");
                sampler.report_lines.push(format!("wrote {count} to {}", directory.display()));
                (chosen, names)
            }
            None => (sampler.measure_coverage(given, plan.t), self.measure.clone()),
        };
        let mut lines = sampler.report_lines;
        if self.command.is_empty() {
            print_lines(&lines)?;
            return Ok(Exit::Clean);
        }
        let has_warnings = self.check(
            &space,
            &subject,
            (&configurations, &names),
            &common.open_cache(),
            &mut lines,
        );
        print_lines(&lines)?;
        Ok(if has_warnings? {
            Exit::Defect
        } else if project
            .collect_diagnostics()
            .iter()
            .any(|diagnostic| scope.has_path(&diagnostic.location.path))
        {
            Exit::Unconfirmed
        } else {
            Exit::Clean
        })
    }

    /// Returns whether the command gave a warning. Fails if it did not run on each file that it should.
    fn check(
        &self,
        space: &ConfigSpace,
        subject: &SamplingDomain,
        (configurations, names): (&[Answers], &[PathBuf]),
        cache: &Cache,
        lines: &mut Vec<String>,
    ) -> Result<bool> {
        let ConfigSpace { project, architecture, alias, .. } = *space;
        let files = subject
            .targets
            .iter()
            .filter(|piece| piece.parent.is_none() && !piece.file_condition.is_false());
        let include_paths =
            files.flat_map(|piece| project.find_include_paths(piece.file, architecture, 1));
        let units = deduplicate(include_paths.map(|include_path| include_path.unit));
        let checked = crate::build::run_checker(
            project,
            (architecture, alias),
            configurations,
            &units,
            &self.command,
            cache,
        )?;
        for (warning, positions) in &checked.warnings {
            let names =
                Vec::from_iter(positions.iter().map(|&index| names[index].display().to_string()));
            lines.push(format!(
                "{}: {} (with {})",
                warning.location,
                warning.message,
                names.join(" ")
            ));
        }
        lines.push(format!(
            "{} from {}; {} more would have read the same text",
            format_count(checked.warnings.len(), "warning"),
            format_count(checked.run_count, "check"),
            checked.duplicate_count
        ));
        let mut unchecked = BTreeSet::new();
        let has_object_lists = project.kbuild.variants.iter().any(|variants| !variants.is_empty());
        let mut unlisted = Set::from_iter(units.iter().copied());
        unlisted.retain(|&unit| project.kbuild.variants[unit].is_empty());
        let mut never_checked = unlisted.clone();
        for (values, coverage) in configurations.iter().zip(&checked.coverage) {
            let mut model = space.create_model().with_answers(values);
            for &unit in units.iter().filter(|unit| !coverage.checked_units.contains(unit)) {
                let is_expected = if unlisted.contains(&unit) {
                    coverage.built_units.contains(&unit)
                } else {
                    must_hold(&mut model, &project.compute_build_condition(unit))
                };
                if is_expected {
                    unchecked.insert(unit);
                }
            }
            never_checked.retain(|unit| !coverage.checked_units.contains(unit));
        }
        // A file that is absent from the object lists of a successful build is not part of it.
        let build_error =
            checked.coverage.iter().find_map(|coverage| coverage.build_error.as_ref());
        if !has_object_lists || build_error.is_some() {
            unchecked.extend(never_checked);
        }
        if !unchecked.is_empty() {
            let cause = match build_error {
                Some(error) => format!("the build failed: {error}"),
                None => "the build must compile each file separately, with cc, gcc, clang or $CC from PATH".into(),
            };
            bail!(
                "{} did not run on {} ({}), because no compiler command was recorded; {cause}",
                self.command[0],
                format_count(unchecked.len(), "file"),
                format_list(unchecked.iter().map(|&unit| project.path(unit)))
            );
        }
        ensure!(
            checked.run_count > 0,
            "{} ran on no file, because the configurations compile none under these paths",
            self.command[0]
        );
        Ok(!checked.warnings.is_empty())
    }
}

/// Whether `condition` holds for a built-in object or for a module, whatever its unknowns are.
fn must_hold(model: &mut Model, condition: &Condition) -> bool {
    [Bit::FALSE, Bit::TRUE]
        .into_iter()
        .any(|as_module| model.must_hold(condition, as_module) == Bit::TRUE)
}
