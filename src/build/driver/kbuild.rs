//! Drives the `conf` and the Makefiles of Linux, and of projects that use Kbuild, such as BusyBox
//! and U-Boot.

use super::{BuildDriver, ConfError, ConfOutput, ConfigTarget, MakeOptions};
use crate::base::{Map, Name, path};
use crate::build::build_directory::BuildDirectory;
use crate::build::probe_commands::{self, EnvironmentVariables};
use crate::build::process::ProcessOutput;
use crate::build::source_overlay::{self, FileOverrides, read_regular_file, replace_file};
use crate::build::trace::{self, BuildTrace, TraceRequest};
use crate::kconfig::dotconfig::{self, Answers};
use crate::model::{Configuration, Probes};
use crate::tree::Tree;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

/// These build host programs that only linking and installing need, and that take seconds to build.
const EMPTIED_MAKEFILES: [&str; 5] = [
    "scripts/mod/Makefile",
    "scripts/dtc/Makefile",
    "scripts/genksyms/Makefile",
    "scripts/gcc-plugins/Makefile",
    "scripts/gdb/Makefile",
];

/// Each Makefile, with the text that is appended to it.
const MAKEFILE_SUFFIXES: [(&str, &str); 3] = [
    ("Makefile", include_str!("trace_root.mk")),
    ("scripts/Makefile.build", include_str!("trace_subdir.mk")),
    ("scripts/Makefile", "\nhostprogs-always-y := $(filter asn1_compiler,$(hostprogs-always-y))\n"),
];

pub(crate) struct KbuildDriver;

fn create_make_command(directory: &BuildDirectory) -> Command {
    let mut command = directory.create_command("make");
    command.arg("-s").arg("-C").arg(&directory.environment.shared_source_directory);
    command.arg(format!("O={}", directory.path.display())).args(list_make_variables(directory));
    command
}

fn add_targets(directory: &BuildDirectory, make: &mut Command, targets: &[String]) {
    make.arg("--").args(targets);
    if targets.is_empty() {
        return;
    }
    make.env("MAKEFILES", &directory.environment.single_target_makefile);
    // Without vmlinux, modpost reports every symbol that a module imports from it as undefined.
    if targets.iter().all(|target| target.contains('/')) {
        make.env("KBUILD_MODPOST_WARN", "1");
    }
}

/// Returns a make command that accepts the default at every prompt of `conf`.
fn create_noninteractive_make_command(directory: &BuildDirectory) -> Command {
    let make = create_make_command(directory);
    let mut command = directory.create_command("sh");
    command.args(["-c", "yes '' | make \"$@\"", "sh"]).args(make.get_args());
    command
}

fn list_make_variables(directory: &BuildDirectory) -> Vec<String> {
    let mut variables = Vec::new();
    if directory.tree().dialect.is_linux() {
        variables.push(format!("ARCH={}", directory.toolchain.alias));
    }
    variables.extend(directory.toolchain.variables.iter().cloned());
    variables
}

/// Removes all files that depend on the configuration, so that no job depends on the previous one.
fn clean_directory(directory: &BuildDirectory) -> Result<()> {
    let script = "for entry in * .config* arch/*/*; do case $entry in scripts | tools | arch | arch/*/tools | arch/*/include) ;; \
                  *) rm -rf \"$entry\" ;; esac; done";
    directory.run_command(directory.create_command("sh").args(["-c", script]))?;
    Ok(())
}

fn run_conf(directory: &BuildDirectory, command: &mut Command) -> Result<ConfOutput> {
    let output = directory.run_command(command)?;
    match read_regular_file(&directory.path.join(".config")) {
        Ok(text) if output.succeeded => Ok(ConfOutput {
            values: Answers::parse(&text, directory.tree().dialect.prefix),
            log: output.stderr,
        }),
        _ => {
            let summary = format!("the tree's conf failed: {}", output.first_error_line());
            Err(ConfError { summary, log: output.stderr }.into())
        }
    }
}

/// Evaluates the probes with what the tree's make exports, given `variables` in its environment.
pub(crate) fn evaluate_probes(
    directory: &BuildDirectory,
    variables: &EnvironmentVariables,
) -> Result<Probes> {
    let mut probes = Probes::default();
    if directory.tree().contains_file("scripts/kconfig/preprocess.c") {
        let environment = query_conf_environment(directory, variables)?;
        probes = directory.spec.evaluate_probes(environment.clone(), |commands: &[String]| {
            probe_commands::run_commands(directory, &directory.path, &environment, commands)
        })?;
    }
    probe_commands::add_architecture(&mut probes, directory.spec, directory.toolchain);
    Ok(probes)
}

fn query_conf_environment(
    directory: &BuildDirectory,
    variables: &EnvironmentVariables,
) -> Result<Map<String, String>> {
    clean_directory(directory)?;
    let mut command = create_make_command(directory);
    command.envs(variables);
    add_targets(directory, &mut command, &["coroner-config".into()]);
    let output = directory.run_command(&mut command)?;
    ensure!(output.succeeded, "the tree's make failed: {}", output.first_error_line());
    let listing = read_regular_file(&directory.path.join("coroner-environment"))?;
    let listing = String::from_utf8_lossy(&listing);
    let variables = listing.split('\0').filter_map(|variable| variable.split_once('='));
    Ok(variables.map(|(name, value)| (name.into(), value.into())).collect())
}

/// Sets each int or hex symbol without a value to 0, because `conf` would prompt for it forever.
fn fill_empty_numbers(directory: &BuildDirectory, values: &mut Answers) -> Result<()> {
    let empty_settings = values.settings().filter(|setting| setting.value.is_empty());
    let names: Vec<Name> = empty_settings.map(|setting| setting.name).collect();
    if names.is_empty() {
        return Ok(());
    }
    for name in names {
        values.set(name, "0");
    }
    let text = values.to_text(directory.tree().dialect.prefix);
    Ok(replace_file(&directory.path.join(".config"), &dotconfig::encode(&text))?)
}

/// Returns an assignment of `paths` to `coroner-NAME`. Omits paths that make would parse as code.
fn format_path_list<'a>(name: &str, paths: impl Iterator<Item = &'a str>) -> String {
    let is_plain = |path: &&str| path.chars().all(|c| c.is_alphanumeric() || "_-+,./@".contains(c));
    let paths: Vec<&str> = paths.filter(is_plain).collect();
    format!("coroner-{name} := {}\n", paths.join(" "))
}

fn quote_shell_word(word: &str) -> String {
    if word.chars().all(|c| c.is_alphanumeric() || "_-+=./".contains(c)) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', "'\\''"))
    }
}

impl BuildDriver for KbuildDriver {
    fn required_tools(&self) -> &'static [&'static str] {
        &["make", "flex", "bison"]
    }

    fn prepare_sources(
        &self,
        tree: &Tree,
        overrides: &mut FileOverrides,
        overlay: &Path,
    ) -> Result<()> {
        for file in EMPTIED_MAKEFILES {
            if tree.dialect.is_linux() && tree.contains_file(file) {
                overrides.insert(file.into(), Vec::new());
            }
        }
        let top_directories = tree.dialect.kbuild.as_ref().map_or("", |kbuild| &kbuild.directories);
        for (file, suffix) in MAKEFILE_SUFFIXES {
            if tree.contains_file(file) {
                let suffix = suffix.replace("@DIRECTORIES@", top_directories);
                overrides.insert(file.into(), [&tree.read(file)?, suffix.as_bytes()].concat());
            }
        }
        Ok(source_overlay::create_overlay(tree, overrides, overlay)?)
    }

    fn evaluate_probes(&self, directory: &BuildDirectory) -> Result<Probes> {
        evaluate_probes(directory, &EnvironmentVariables::new())
    }

    fn configure(&self, directory: &BuildDirectory, target: &ConfigTarget) -> Result<ConfOutput> {
        clean_directory(directory)?;
        let dialect = &directory.tree().dialect;
        let completion_target =
            dialect.kbuild.as_ref().and_then(|kbuild| kbuild.completion.as_deref());
        let config_path = directory.path.join(".config");
        let mut command = create_make_command(directory);
        match target {
            ConfigTarget::Minimal(answers) if completion_target.is_some() => {
                let full_config = Configuration::complete_answers(directory.spec, answers);
                replace_file(&config_path, full_config.to_text(dialect.prefix).as_bytes())?;
                command = create_noninteractive_make_command(directory);
                command.args(completion_target)
            }
            ConfigTarget::Minimal(answers) => {
                let text = answers.to_text(dialect.prefix);
                replace_file(&directory.path.join("given"), text.as_bytes())?;
                command.args(["KCONFIG_ALLCONFIG=given", "allnoconfig"])
            }
            ConfigTarget::AllYes => command.arg("allyesconfig"),
            ConfigTarget::AllMod => command.arg("allmodconfig"),
            ConfigTarget::Default => command.arg("defconfig"),
            ConfigTarget::File(file) => {
                replace_file(&config_path, &directory.tree().read(file)?)?;
                command = create_noninteractive_make_command(directory);
                command.arg(completion_target.unwrap_or("olddefconfig"))
            }
        };
        let mut output = run_conf(directory, &mut command)?;
        fill_empty_numbers(directory, &mut output.values)?;
        Ok(output)
    }

    fn trace_build(
        &self,
        directory: &BuildDirectory,
        request: &TraceRequest,
    ) -> Result<BuildTrace> {
        let lists = [
            format_path_list("targets", request.targets.iter().map(String::as_str)),
            format_path_list("custom-targets", request.custom_targets.iter().map(String::as_str)),
            format_path_list("directories", request.directories.iter().map(Name::as_str)),
            format_path_list("entries", request.entry_directories.iter().map(Name::as_str)),
        ];
        let lists_path = directory.path.join("lists");
        replace_file(&lists_path, lists.concat().as_bytes())?;
        let run_make = |goal: &str| -> Result<ProcessOutput> {
            let mut command = create_make_command(directory);
            trace::enable_recording(directory, &mut command, request)?;
            command.env("CORONER_STOP", "1").env("CORONER_LISTS", &lists_path);
            directory.run_command(command.args(["-k", goal]))
        };
        let mut trace = BuildTrace::default();
        let mut output = run_make("coroner-prepared")?;
        // Without a compiler for the architecture, `prepare` generates only some of the headers.
        if !output.stdout.contains("coroner-started") {
            trace.error = Some(output.first_error_line());
            trace.log += &output.stderr;
            output = run_make("coroner-unprepared")?;
        }
        trace.log += &output.stderr;
        for line in output.stdout.lines() {
            if let Some(file) = line.strip_prefix("coroner-entered ") {
                trace.entered_directories.insert(path::parent_directory(file).into());
            } else if let Some(linker) = line.strip_prefix("coroner-started ") {
                trace.linker_command.extend(linker.split_whitespace().map(String::from));
            } else if let Some(target) = line.strip_prefix("coroner-listed ") {
                trace.listed_targets.insert(target.into());
            }
        }
        let source_directory = self.get_source_directory(directory);
        trace.compile_commands = trace::read_recorded_commands(directory, &source_directory)?;
        Ok(trace)
    }

    fn format_user_commands(&self, directory: &BuildDirectory, target: &str) -> Vec<String> {
        let mut make = String::from("make O=\"$out\" ");
        for variable in list_make_variables(directory) {
            make += &format!(" {}", quote_shell_word(&variable));
        }
        vec![
            "out=$(mktemp -d) && cp \"$FILE\" \"$out/.config\"".into(),
            format!("{make} olddefconfig"),
            format!("{make} {}", quote_shell_word(target)),
        ]
    }

    fn add_object_targets(
        &self,
        directory: &BuildDirectory,
        make: &mut Command,
        objects: &[String],
    ) {
        make.args(create_make_command(directory).get_args()).arg("-k");
        add_targets(directory, make, objects);
    }

    fn install_config(&self, directory: &BuildDirectory, config: &str) -> Result<PathBuf> {
        clean_directory(directory)?;
        let config_path = directory.path.join(".config");
        replace_file(&config_path, &dotconfig::encode(&config.replace("=\n", "=0\n")))?;
        Ok(config_path)
    }

    fn create_build_command(
        &self,
        directory: &BuildDirectory,
        targets: &[String],
        options: MakeOptions,
    ) -> Command {
        let mut command = create_make_command(directory);
        command.arg(format!("-j{}", options.job_count));
        if options.keeps_going {
            command.arg("-k");
        }
        add_targets(directory, &mut command, targets);
        command
    }

    fn get_output_directory(&self, directory: &BuildDirectory) -> PathBuf {
        directory.path.clone()
    }

    fn get_source_directory(&self, directory: &BuildDirectory) -> PathBuf {
        directory.environment.shared_source_directory.clone()
    }
}
