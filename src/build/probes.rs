//! Evaluates Kconfig's compiler probes for a toolchain. That takes a second, so it is cached.

use super::context::BuildContext;
use super::driver::kbuild_probes;
use super::machine_failure;
use super::probe_commands::{
    EnvironmentVariables, add_architecture, build_environment, evaluate_without_make,
};
use super::toolchain::Toolchain;
use crate::base::{ArchitectureId, Name};
use crate::cache::{Cache, compute_digest};
use crate::kconfig::{Kconfig, Spec};
use crate::model::Probes;
use crate::tree::Tree;
use anyhow::Result;
use std::cell::Cell;

/// The sandbox or the toolchain sets these variables, regardless of the user's environment.
const RESERVED_VARIABLES: [&str; 9] =
    ["PATH", "HOME", "TMPDIR", "PWD", "LC_ALL", "ARCH", "CROSS_COMPILE", "LLVM", "MAKEFLAGS"];

/// Returns the probe values for the toolchain that the user's `make` would use.
#[tracing::instrument(skip_all)]
pub(crate) fn load_probes(
    tree: &Tree,
    spec: &Spec,
    architecture: ArchitectureId,
    alias: Name,
    cache: &Cache,
) -> Result<Probes> {
    let toolchain = Toolchain::from_environment(tree, architecture, alias);
    let error = match probe_tree(tree, spec, &toolchain, cache) {
        Err(error) if tree.overlay_files().next().is_some() => error,
        result => return result,
    };
    // The code of a patch or another revision runs only in a full sandbox. Where the host has
    // none, the working tree's probes give the same values if the change does not edit them.
    let working_tree = Tree::open(tree.root())?;
    let Ok(architecture) = working_tree.dialect.find_architecture(&alias) else {
        return Err(error);
    };
    let kconfig = Kconfig::load(&working_tree);
    let working_spec = &kconfig.specs[architecture];
    if digest_sources(tree, spec) != digest_sources(&working_tree, working_spec) {
        return Err(error.context("the change edits the probes or their scripts"));
    }
    probe_tree(&working_tree, working_spec, &Toolchain { architecture, ..toolchain }, cache)
}

fn probe_tree(tree: &Tree, spec: &Spec, toolchain: &Toolchain, cache: &Cache) -> Result<Probes> {
    let variables = collect_user_variables(tree, spec);
    let has_macros = tree.contains_file("scripts/kconfig/preprocess.c");
    if tree.dialect.kbuild.is_some() && tree.settings.build.is_none() && has_macros {
        return load_or_evaluate_with_variables(tree, spec, toolchain, &variables, cache, || {
            let context = BuildContext::open_for_probes(tree, toolchain)?;
            context.with_build_directory(spec, toolchain, |directory| {
                kbuild_probes::evaluate_probes(directory, &variables)
            })
        });
    }
    // Most of these trees have no `$(shell,…)`, and need no sandbox.
    let has_commands = Cell::new(false);
    let environment = build_environment(tree, spec, toolchain, &variables);
    let result = spec.evaluate_probes(environment, |_| {
        has_commands.set(true);
        anyhow::bail!("a probe runs a command")
    });
    if has_commands.get() {
        let context = BuildContext::open_for_probes(tree, toolchain)?;
        return context.with_build_directory(spec, toolchain, |directory| {
            evaluate_without_make(directory, &variables)
        });
    }
    let mut probes = result?;
    add_architecture(&mut probes, spec, toolchain);
    Ok(probes)
}

/// Returns the environment variables that the Kconfig files reference. A patched file gets none,
/// since it could copy a secret into the configuration.
fn collect_user_variables(tree: &Tree, spec: &Spec) -> EnvironmentVariables {
    let overlay = crate::base::Set::from_iter(tree.overlay_files().map(|(file, _)| file));
    spec.list_probe_words()
        .filter(|(location, word)| {
            !overlay.contains(&location.path) && !RESERVED_VARIABLES.contains(word)
        })
        .filter_map(|(_, word)| Some((word.to_owned(), std::env::var(word).ok()?)))
        .collect()
}

/// Returns a digest of the probes, and of the Makefiles and scripts that they depend on.
fn digest_sources(tree: &Tree, spec: &Spec) -> u128 {
    let is_script = |file: &&Name| {
        file.ends_with(".sh") && file.matches('/').count() == 1
            || file.contains("Kconfig.")
            || file.contains("Makefile.")
    };
    let scripts = tree.paths_below("scripts").iter().filter(is_script).map(Name::as_str);
    let arch_makefile = Name::from(&format!("arch/{}/Makefile", spec.architecture.name));
    // Only the Makefiles of a kbuild tree are run for the probes.
    let makefiles = tree.dialect.kbuild.iter().flat_map(|_| ["Makefile", arch_makefile.as_str()]);
    let contents: Vec<_> = scripts.chain(makefiles).map(|file| tree.read(file).ok()).collect();
    compute_digest(&(spec.compute_probe_digest(), contents))
}

/// Returns the cached probe values for `toolchain`, or else the result of `evaluate`.
pub(crate) fn load_or_evaluate_probes(
    tree: &Tree,
    spec: &Spec,
    toolchain: &Toolchain,
    cache: &Cache,
    evaluate: impl FnOnce() -> Result<Probes>,
) -> Result<Probes> {
    load_or_evaluate_with_variables(
        tree,
        spec,
        toolchain,
        &EnvironmentVariables::new(),
        cache,
        evaluate,
    )
}

fn load_or_evaluate_with_variables(
    tree: &Tree,
    spec: &Spec,
    toolchain: &Toolchain,
    variables: &EnvironmentVariables,
    cache: &Cache,
    evaluate: impl FnOnce() -> Result<Probes>,
) -> Result<Probes> {
    // The probes of any other tree may depend on files that the key does not cover.
    if tree.dialect.kbuild.is_none() || tree.settings.build.is_some() {
        return evaluate();
    }
    let key = (tree.root(), digest_sources(tree, spec), toolchain.compute_cache_key(), variables);
    if let Some(probes) = cache.load("probes", &key) {
        return Ok(probes);
    }
    let probes = evaluate()?;
    // An untrusted patch to a Makefile or script could forge the values, so those are not cached.
    let is_inert =
        |file: Name| crate::base::path::is_c_source(&file) && !file.starts_with("scripts/");
    if tree.overlay_files().all(|(file, _)| is_inert(file)) && !machine_failure::has_occurred() {
        cache.store("probes", &key, &probes);
    }
    Ok(probes)
}
