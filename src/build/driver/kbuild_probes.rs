//! Evaluates Kconfig's probes in the environment that the tree's make gives `conf`, and records
//! their outputs for `replay_probes.h`.

use super::kbuild::{add_targets, create_make_command, reset_directory};
use crate::base::Map;
use crate::build::build_directory::BuildDirectory;
use crate::build::probe_commands::{self, EnvironmentVariables};
use crate::build::source_overlay::{read_regular_file, replace_file};
use crate::model::Probes;
use anyhow::{Result, ensure};
use bstr::ByteSlice;
use itertools::Itertools;

/// The environment of `conf`, as `env -0` prints it.
pub(super) const ENVIRONMENT_FILE: &str = "coroner-environment";

/// Each command and its output, terminated by NUL.
pub(super) const OUTPUTS_FILE: &str = "coroner-probe-outputs";

/// Evaluates the probes with what the tree's make exports, given `variables` in its environment.
pub(crate) fn evaluate_probes(
    directory: &BuildDirectory,
    variables: &EnvironmentVariables,
) -> Result<Probes> {
    reset_directory(directory)?;
    record_probes(directory, variables)
}

/// Runs the probes whose outputs `directory` lacks, and adds those.
pub(crate) fn record_probes(
    directory: &BuildDirectory,
    variables: &EnvironmentVariables,
) -> Result<Probes> {
    let mut probes = Probes::default();
    if directory.tree().contains_file("scripts/kconfig/preprocess.c") {
        let environment = load_environment(directory, variables)?;
        let table_path = directory.path.join(OUTPUTS_FILE);
        let mut table = read_regular_file(&table_path).unwrap_or_default();
        let mut outputs: Map<String, Vec<u8>> = Map::default();
        for (command, output) in table.split_str("\0").tuples() {
            outputs.insert(command.to_str_lossy().into(), output.into());
        }
        probes = directory.spec.evaluate_probes(environment.clone(), |commands: &[String]| {
            let mut unknown = commands.to_vec();
            unknown.retain(|command| !outputs.contains_key(command));
            if !unknown.is_empty() {
                let results = probe_commands::run_commands(
                    directory,
                    &directory.path,
                    &environment,
                    &unknown,
                )?;
                for (command, output) in unknown.into_iter().zip(results) {
                    if !output.contains(&0) {
                        table.extend([command.as_bytes(), b"\0", &output, b"\0"].concat());
                    }
                    outputs.insert(command, output);
                }
            }
            Ok(commands.iter().map(|command| outputs[command].clone()).collect())
        })?;
        replace_file(&table_path, &table)?;
    }
    probe_commands::add_architecture(&mut probes, directory.spec, directory.toolchain);
    Ok(probes)
}

fn load_environment(
    directory: &BuildDirectory,
    variables: &EnvironmentVariables,
) -> Result<Map<String, String>> {
    let path = directory.path.join(ENVIRONMENT_FILE);
    // A changed Makefile of the architecture can export other values than the recorded ones.
    if path.symlink_metadata().is_err() || directory.has_modified_makefile() {
        let mut command = create_make_command(directory);
        command.envs(variables);
        add_targets(directory, &mut command, &["coroner-config".into()]);
        let output = directory.run_command(&mut command)?;
        ensure!(output.succeeded, "the tree's make failed: {}", output.first_error_line());
    }
    let listing = read_regular_file(&path)?;
    let listing = String::from_utf8_lossy(&listing);
    let variables = listing.split('\0').filter_map(|variable| variable.split_once('='));
    Ok(variables.map(|(name, value)| (name.into(), value.into())).collect())
}
