//! Drives a tree that has no `conf`, with the command under `[build]` in its `coroner.toml`.

use super::{BuildDriver, ConfOutput, ConfigTarget, MakeOptions};
use crate::base::{Set, path};
use crate::build::build_directory::BuildDirectory;
use crate::build::probe_commands;
use crate::build::source_overlay::{self, write_script};
use crate::build::trace::{self, BuildTrace, TraceRequest};
use crate::kconfig::ast::Tristate;
use crate::kconfig::dotconfig::{self, Answers};
use crate::model::{Configuration, Probes};
use crate::tree::CustomBuild;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::Command;

/// The configuration header defines this macro, which shows that a compiler read the header.
pub(crate) const HEADER_MARKER: &str = "CORONER_CONFIGURATION";

/// Removes its own directory from `PATH`, and runs the compiler of its name through the wrapper.
const COMPILER_SHIM: &str =
    "#!/bin/sh\nPATH=${PATH#*:} exec \"$CORONER_RECORD\" \"${0##*/}\" \"$@\"\n";

pub(crate) struct CommandDriver;

fn get_settings<'a>(directory: &BuildDirectory<'a>) -> Result<&'a CustomBuild> {
    directory.tree().settings.build.as_ref().context("coroner.toml has no [build]")
}

impl BuildDriver for CommandDriver {
    fn required_tools(&self) -> &'static [&'static str] {
        &["sh"]
    }

    fn evaluate_probes(&self, directory: &BuildDirectory) -> Result<Probes> {
        probe_commands::evaluate_without_make(directory, &Default::default())
    }

    fn configure(&self, directory: &BuildDirectory, target: &ConfigTarget) -> Result<ConfOutput> {
        let tree = directory.tree();
        let settings = get_settings(directory)?;
        let set_all_to = |value| Configuration::create_uniform_answers(directory.spec, value);
        let answers = match target {
            ConfigTarget::Minimal(answers) => set_all_to(Tristate::No).with_overrides(answers),
            ConfigTarget::AllYes => set_all_to(Tristate::Yes),
            ConfigTarget::AllMod => set_all_to(Tristate::Mod),
            ConfigTarget::Default | ConfigTarget::File(_) => Answers::default(),
        };
        let probes = self.evaluate_probes(directory)?;
        let mut configuration = Configuration::new(directory.spec, &probes, &answers);
        let prefix = tree.dialect.prefix;
        let config_text = configuration.to_text(prefix);
        let header_text =
            format!("{}#define {HEADER_MARKER}\n", configuration.format_header(prefix));
        let mut overrides = directory.environment.overrides.clone();
        for (file, text) in [(&settings.config, config_text), (&settings.header, header_text)] {
            let file = path::join("", file)
                .with_context(|| format!("coroner.toml names {file}, which is outside the tree"))?;
            overrides.insert(file.into(), dotconfig::encode(&text));
        }
        let overlay = directory.recreate_subdirectory("source")?;
        source_overlay::create_overlay(tree, &overrides, &overlay)?;
        Ok(ConfOutput { values: configuration.compute_answers(), log: String::new() })
    }

    fn trace_build(
        &self,
        directory: &BuildDirectory,
        request: &TraceRequest,
    ) -> Result<BuildTrace> {
        let shim_directory = directory.recreate_subdirectory("shims")?;
        let compiler = directory.toolchain.compiler.as_str();
        // A shim can intercept the compiler only if it is looked up in `PATH`.
        let compiler_name = compiler.split_whitespace().next().filter(|name| !name.contains('/'));
        for name in ["cc", "gcc", "clang"].into_iter().chain(compiler_name) {
            write_script(&shim_directory.join(name), COMPILER_SHIM)?;
        }
        let mut search_path = vec![shim_directory];
        search_path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let source_directory = self.get_source_directory(directory);
        let mut command = directory.create_command_in("sh", &source_directory);
        command.args(["-c", &get_settings(directory)?.command]);
        command.env("PATH", std::env::join_paths(search_path)?);
        // With `-k`, a file that does not compile hides no other file.
        command.env("MAKEFLAGS", "-k");
        command.env("CC", if compiler_name.is_some() { compiler } else { "cc" });
        trace::enable_recording(directory, &mut command, request)?;
        let output = directory.run_command(&mut command)?;

        // Only a successful build shows which files are not built.
        let mut entered_directories = Set::default();
        let mut error = None;
        if output.succeeded {
            entered_directories.extend(request.directories.iter().map(ToString::to_string));
            entered_directories.insert(String::new());
        } else {
            error = Some(output.first_error_line());
        }
        let compile_commands = trace::read_recorded_commands(directory, &source_directory)?;
        directory.count_compilations(compile_commands.len());
        Ok(BuildTrace {
            entered_directories,
            compile_commands,
            error,
            log: output.stderr,
            is_complete_build: true,
            ..BuildTrace::default()
        })
    }

    fn format_user_commands(&self, directory: &BuildDirectory, _: &[&str]) -> Vec<String> {
        let Ok(settings) = get_settings(directory) else { return Vec::new() };
        vec![
            format!("cp \"$FILE\" {}  # and make {} from it", settings.config, settings.header),
            settings.command.clone(),
        ]
    }

    fn add_object_targets(
        &self,
        directory: &BuildDirectory,
        make: &mut Command,
        objects: &[String],
    ) {
        make.args(["-Bk", "-C"]).arg(self.get_source_directory(directory)).args(objects);
    }

    fn install_config(&self, directory: &BuildDirectory, config: &str) -> Result<PathBuf> {
        let values = Answers::parse(&dotconfig::encode(config), directory.tree().dialect.prefix);
        self.configure(directory, &ConfigTarget::Minimal(values))?;
        Ok(self.get_source_directory(directory).join(&get_settings(directory)?.config))
    }

    /// Ignores `options.job_count`, because the build may not be safe to run in parallel.
    fn create_build_command(
        &self,
        directory: &BuildDirectory,
        targets: &[String],
        options: MakeOptions,
    ) -> Command {
        let mut script =
            get_settings(directory).map_or("", |settings| settings.command.trim_end()).to_owned();
        if !targets.is_empty() {
            script += " \"$@\"";
        }
        let mut command = directory.create_command_in("sh", &self.get_source_directory(directory));
        command.args(["-c", &script, "sh"]).args(targets).env("CC", &directory.toolchain.compiler);
        if options.keeps_going {
            command.env("MAKEFLAGS", "-k");
        }
        command
    }

    fn get_output_directory(&self, directory: &BuildDirectory) -> PathBuf {
        self.get_source_directory(directory)
    }

    fn get_source_directory(&self, directory: &BuildDirectory) -> PathBuf {
        directory.path.join("source")
    }
}
