//! Runs the `$(shell,…)` commands of Kconfig files in a build directory.

use super::build_directory::BuildDirectory;
use super::source_overlay;
use super::toolchain::Toolchain;
use crate::base::Map;
use crate::kconfig::Spec;
use crate::model::Probes;
use crate::tree::Tree;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::path::Path;

pub(crate) type EnvironmentVariables = BTreeMap<String, String>;

/// Evaluates the probes of a tree whose Makefile cannot be queried for the environment of `conf`.
/// The commands run at the root of a source overlay, in which they may create files.
pub(crate) fn evaluate_without_make(
    directory: &BuildDirectory,
    variables: &EnvironmentVariables,
) -> Result<Probes> {
    let tree = directory.tree();
    let environment = build_environment(tree, directory.spec, directory.toolchain, variables);
    let mut has_overlay = false;
    let mut probes = directory.spec.evaluate_probes(environment.clone(), |commands| {
        if !has_overlay {
            source_overlay::create_full_overlay(
                tree,
                &directory.recreate_subdirectory("probe-source")?,
            )?;
            has_overlay = true;
        }
        run_commands(directory, &directory.path.join("probe-source"), &environment, commands)
    })?;
    add_architecture(&mut probes, directory.spec, directory.toolchain);
    Ok(probes)
}

/// Returns the variables that a typical Makefile exports to `conf`, overridden by `variables`.
pub(crate) fn build_environment(
    tree: &Tree,
    spec: &Spec,
    toolchain: &Toolchain,
    variables: &EnvironmentVariables,
) -> Map<String, String> {
    let prefix = std::env::var("CROSS_COMPILE").unwrap_or_default();
    let defaults = [
        ("srctree", ".".into()),
        ("SRCARCH", spec.architecture.name.to_string()),
        ("ARCH", toolchain.alias.to_string()),
        ("HOSTCC", "cc".into()),
        ("LD", format!("{prefix}ld")),
        ("CROSS_COMPILE", prefix),
    ];
    let mut environment = Map::from_iter(defaults.map(|(name, value)| (name.to_owned(), value)));
    environment.extend(variables.clone());
    environment.extend(tree.dialect.variables.clone());
    environment.insert("CC".into(), toolchain.compiler.clone());
    environment
}

pub(crate) fn add_architecture(probes: &mut Probes, spec: &Spec, toolchain: &Toolchain) {
    let architecture = &spec.architecture;
    probes.insert("ARCH".into(), toolchain.alias);
    probes.insert("SUBARCH".into(), architecture.header_fallback.unwrap_or(architecture.name));
}

/// Runs `commands` concurrently in `working_directory`, and returns the stdout of each.
pub(crate) fn run_commands(
    directory: &BuildDirectory,
    working_directory: &Path,
    environment: &Map<String, String>,
    commands: &[String],
) -> Result<Vec<Vec<u8>>> {
    let output_directory = directory.recreate_subdirectory("coroner-probes")?;
    let get_output_path = |index: usize| output_directory.join(index.to_string());
    let mut arguments = String::new();
    for (index, command) in commands.iter().enumerate() {
        arguments += &format!("{}\0{command}\0", get_output_path(index).display());
    }
    let arguments_path = output_directory.join("commands");
    source_overlay::replace_file(&arguments_path, arguments.as_bytes())?;
    // One sandboxed shell runs all commands, because entering the sandbox is slower than most probes.
    let script = r#"xargs -0 -n2 -P"$0" sh -c '(eval "set --; $1") >"$0"; true' <"$1""#;
    let mut shell = directory.create_command_in("sh", working_directory);
    shell.envs(environment).args(["-c", script, &rayon::current_num_threads().to_string()]);
    let output = directory.run_command(shell.arg(arguments_path))?;
    ensure!(output.succeeded, "the probes cannot be run: {}", output.first_error_line());
    let read_output = |index| Ok(source_overlay::read_regular_file(&get_output_path(index))?);
    (0..commands.len()).map(read_output).collect()
}
