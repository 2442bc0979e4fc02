//! Witnesses, toolchain selection and `config --from`, against the kernel's own make and `conf`.

use crate::support::*;
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;

/// Formats a finding's `config` in the order of the JSON, with quotes around strings.
fn format_witness(finding: &Value, spec: &coroner::kconfig::Spec) -> String {
    let settings = finding["config"].as_object().unwrap();
    let format_setting = |(name, value): (&String, &Value)| {
        let kind = spec.find_symbol(name.as_str().into()).unwrap().kind.unwrap();
        let value = coroner::kconfig::dotconfig::format_value(value.as_str().unwrap(), kind);
        format!("CONFIG_{name}={value}\n")
    };
    settings.iter().map(format_setting).collect()
}

/// Linux has few unmet dependencies of its own, so each of some random symbols gets one.
#[test]
fn random_witnesses_reproduce_with_conf() {
    let copy = linked_copy_of(&linux("6.12"));
    let kernel = Kernel::new(copy.path(), &[("ARCH", "x86")]);
    // The installed toolchain supports whatever this enables.
    kernel.make(&["allyesconfig"]);
    let config = kernel.config();
    let mut names: Vec<&str> = config
        .lines()
        .filter_map(|line| line.strip_prefix("CONFIG_")?.strip_suffix("=y"))
        .collect();
    fastrand::Rng::with_seed(14).shuffle(&mut names);
    names.truncate(rounds(6) as usize);
    append(copy.path(), "Kconfig", "config NEVER\n\tbool\n");
    for name in &names {
        let selector = format!("config FROM_{name}\n\tdef_bool y\n\tdepends on {name}\n");
        let target = format!("config TO_{name}\n\tbool\n\tdepends on NEVER\n");
        append(copy.path(), "Kconfig", &format!("{selector}\tselect TO_{name}\n{target}"));
    }

    let tree = coroner::tree::Tree::open(copy.path()).unwrap();
    let kconfig = coroner::kconfig::Kconfig::load(&tree);
    let spec = &kconfig.specs[tree.dialect.find_architecture("x86").unwrap()];
    let check = "check Kconfig --no-confirm --rule=unmet-dependency --arch=x86 --format=json";
    let findings = kernel.coroner(&Vec::from_iter(check.split(' '))).findings();
    assert_eq!(findings.len(), names.len());
    for finding in &findings {
        let witness = format_witness(finding, spec);
        write(kernel.build.path(), "given", &witness);
        let log = kernel.make(&["allnoconfig", "KCONFIG_ALLCONFIG=given"]).stderr;
        let selected = finding["symbols"][1].as_str().unwrap();
        let warning = format!("unmet direct dependencies detected for {selected}\n");
        assert!(log.contains(&warning), "{selected}\n{witness}\n{log}");
    }
}

#[test]
fn config_selects_the_compiler_that_make_selects() {
    for (variable, value, expected) in
        [("CC", "clang", "CONFIG_CC_IS_GCC=y"), ("MAKEFLAGS", "CC=clang", "CONFIG_CC_IS_CLANG=y")]
    {
        let kernel = Kernel::new(&linux("6.12"), &[(variable, value)]);
        let run = kernel.coroner(&["config", "-o", &kernel.config_path()]);
        assert_eq!(run.status, 0, "{}", run.stderr);
        assert!(kernel.config().contains(expected), "{variable}={value}");
        kernel.assert_olddefconfig_changes_nothing();
    }
}

#[test]
fn cross_compile_applies_to_the_architecture_that_it_targets() {
    let copy = linked_copy_of(&linux("6.12"));
    append(copy.path(), "lib/bcd.c", "#ifdef CONFIG_MISSPELLED\nint unreachable;\n#endif\n");
    // This prefix names no architecture, so the compiler must be queried for its target.
    let tools = tree(&[]);
    for tool in ["gcc", "ld", "ar", "nm", "objcopy"] {
        let file = format!("bin/vendor-{tool}");
        write(tools.path(), &file, format!("#!/bin/sh\nexec aarch64-linux-gnu-{tool} \"$@\"\n"));
        std::fs::set_permissions(tools.path().join(file), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    let prefix = format!("{}/bin/vendor-", tools.path().display());
    let mut check = command(copy.path());
    check.args(["check", "lib/bcd.c", "--rule=dead-block", "--arch=arm64", "--format=json"]);
    let findings = Run::from(check.env("CROSS_COMPILE", &prefix).output().unwrap()).findings();
    let observed = findings[0]["observed"].as_str().unwrap_or_default();
    assert!(observed.starts_with(&format!("arm64, {prefix}gcc;")), "{findings:?}");
}
