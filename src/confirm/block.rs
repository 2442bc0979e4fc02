//! Verifies a claim about a conditional block by preprocessing the instrumented source.

use super::instrument;
use super::observation::Observation;
use super::plan::{TestPlan, get_reference_source};
use crate::base::{FileId, Map, Name, path};
use crate::build::{
    BuildDirectory, BuildDriver, BuildTrace, CompileCommand, ErrorLine, PreprocessorOutput,
};
use crate::finding::{BlockDefect, Evidence};
use crate::kbuild::Linkage;
use crate::project::Project;
use anyhow::Result;

#[derive(Clone, Copy)]
struct BlockClaim<'a> {
    plan: &'a TestPlan,
    file: FileId,
    defect: BlockDefect,
}

/// Verifies blocks against one traced build.
pub(crate) struct BlockVerifier<'a> {
    project: &'a Project,
    driver: &'a dyn BuildDriver,
    directory: &'a BuildDirectory<'a>,
    trace: &'a BuildTrace,
    config_name: &'a str,
    /// The preprocessor's results, by index into `trace.compile_commands`.
    output_cache: Map<usize, Result<PreprocessorOutput>>,
}

impl<'a> BlockVerifier<'a> {
    pub(crate) fn new(
        project: &'a Project,
        driver: &'a dyn BuildDriver,
        directory: &'a BuildDirectory<'a>,
        trace: &'a BuildTrace,
        config_name: &'a str,
    ) -> Self {
        let output_cache = Map::default();
        BlockVerifier { project, driver, directory, trace, config_name, output_cache }
    }

    pub(crate) fn verify_block(
        &mut self,
        plan: &TestPlan,
        file: FileId,
        defect: BlockDefect,
        is_control: bool,
    ) -> Observation {
        let claim = BlockClaim { plan, file, defect };
        let mut commands = Vec::new();
        for &unit in &plan.translation_units {
            commands.extend(self.trace.find_commands(self.project.path(unit)));
        }
        let mut decisive = Observation::Inconclusive(None);
        for &(index, command) in &commands {
            self.output_cache
                .entry(index)
                .or_insert_with(|| command.preprocess(self.directory, &[]));
            let output = &self.output_cache[&index];
            decisive = decisive.max(self.interpret_output(claim, command.source, output));
        }
        if is_control && !decisive.is_conclusive() {
            decisive = decisive.max(self.retry_with_fallback_flags(claim, &commands));
        }
        decisive
    }

    /// Tries to reach the control marker with the macros that the witness requires, and then with
    /// the flags of another file.
    fn retry_with_fallback_flags(
        &self,
        claim: BlockClaim,
        commands: &[(usize, &CompileCommand)],
    ) -> Observation {
        if !claim.plan.fragment.macros.is_empty() {
            let decisive = commands
                .iter()
                .map(|(_, command)| self.preprocess_with_macros(claim, command, command.source))
                .max();
            if let Some(observation) = decisive.filter(Observation::is_conclusive) {
                return observation;
            }
        }
        let path = self.project.path(claim.file);
        let variants = &self.project.kbuild.variants[claim.file];
        let is_regular_unit = !variants.is_empty()
            && variants.iter().all(|variant| variant.linkage != Linkage::CustomRule)
            && claim.plan.translation_units == [claim.file];
        let error_suffix = self.trace.format_error_suffix();
        if is_regular_unit && !self.trace.builds_unit(self.project, claim.file) {
            return Observation::from_reason(format!(
                "make did not build {path} in a configuration that enables it{error_suffix}"
            ));
        }
        let own_command = commands.first().map(|&(_, command)| command);
        let Some(template) = own_command.or_else(|| self.find_fallback_command()) else {
            return Observation::from_reason(format!(
                "the build compiled no translation unit that includes {path}{error_suffix}"
            ));
        };
        let source_directory = self.driver.get_source_directory(self.directory);
        let command = template.with_source(&source_directory.join(path.as_str()));
        match self.preprocess_with_macros(claim, &command, path) {
            Observation::Confirms(_, observed) => {
                Observation::Confirms(Evidence::Preprocessor, observed)
            }
            // Outside its translation unit, a file can take branches that no build takes.
            Observation::Refutes(_) => Observation::from_reason(format!(
                "no build of {path} reached the code around the block"
            )),
            inconclusive => inconclusive,
        }
    }

    /// Returns the command of the dialect's reference source, or else the first recorded command.
    fn find_fallback_command(&self) -> Option<&'a CompileCommand> {
        let reference = get_reference_source(self.project);
        let commands = &self.trace.compile_commands;
        commands.iter().find(|command| Some(command.source) == reference).or(commands.first())
    }

    fn preprocess_with_macros(
        &self,
        claim: BlockClaim,
        command: &CompileCommand,
        source: Name,
    ) -> Observation {
        let output = command.preprocess(self.directory, &claim.plan.fragment.macros);
        self.interpret_output(claim, source, &output)
    }

    fn interpret_output(
        &self,
        claim: BlockClaim,
        source: Name,
        output: &Result<PreprocessorOutput>,
    ) -> Observation {
        let PreprocessorOutput { markers, error_lines, is_exact } = match output {
            Ok(output) => output,
            Err(error) => return Observation::from_error(error),
        };
        let finding_index = claim.plan.finding_index;
        let evidence = if *is_exact { Evidence::Build } else { Evidence::Preprocessor };
        let is_reached = markers.contains(&instrument::format_control_marker(finding_index));
        let (expected, opposite, subject) = match claim.defect {
            BlockDefect::Rejected => {
                let path = self.project.path(claim.file);
                return verify_rejection(path, error_lines, evidence, is_reached);
            }
            BlockDefect::Dead => ("without", "with", "the block".into()),
            BlockDefect::Undead => ("with", "without", "the block".into()),
            BlockDefect::Undefined(name) => ("without", "with", format!("a macro for {name}")),
            BlockDefect::Unprefixed(name) => ("without", "with", format!("a macro {name}")),
            BlockDefect::ModuleIgnored(name) => {
                let prefix = self.project.tree.dialect.prefix;
                ("without", "with", format!("{prefix}{name} while {name}=m"))
            }
        };
        if markers.contains(&instrument::format_refutation_marker(finding_index)) {
            let config_name = self.config_name;
            Observation::Refutes(format!(
                "{source} was compiled {opposite} {subject} under {config_name}"
            ))
        } else if is_reached {
            Observation::Confirms(evidence, format!("{source} was compiled {expected} {subject}"))
        } else {
            Observation::from_reason("no build reached the code around the block")
        }
    }
}

/// Searches the preprocessor's `error_lines` for an error in `file`. Line numbers are not compared,
/// because the markers shift them.
fn verify_rejection(
    file: Name,
    error_lines: &[String],
    evidence: Evidence,
    is_reached: bool,
) -> Observation {
    let location = format!("{}:", path::file_name(&file));
    let mut errors = error_lines.iter().filter_map(|line| ErrorLine::parse(line));
    match errors.find(|error| error.prefix.contains(&location)) {
        Some(ErrorLine { message, .. }) => {
            Observation::Confirms(evidence, format!("the preprocessor says \"{message}\""))
        }
        None if is_reached => Observation::Refutes(format!("the preprocessor accepts {file}")),
        None => Observation::from_reason("no build reached the line"),
    }
}
