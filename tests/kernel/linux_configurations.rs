//! Compares the model with the kernel's own `conf`: each must accept the random configurations of
//! the other.

use crate::support::*;

fn assert_agrees_with_conf(version: &str, variables: &[(&'static str, &'static str)]) {
    let kernel = Kernel::new(&linux(version), variables);
    for seed in 1..=rounds(2) {
        let config_run = kernel.coroner(&[
            "config",
            "--random",
            "--seed",
            &seed.to_string(),
            "-o",
            &kernel.config_path(),
        ]);
        assert_eq!((config_run.status, config_run.stderr.as_str()), (0, ""));
        kernel.assert_olddefconfig_changes_nothing();

        kernel.make(&["randconfig", &format!("KCONFIG_SEED={seed}")]);
        let verify_run = kernel.coroner(&["config", "--verify", &kernel.config_path()]);
        assert_eq!(verify_run.status, 0, "seed {seed}: {}", verify_run.stdout);
    }
}

#[test]
fn x86_agrees_with_conf() {
    assert_agrees_with_conf("6.12", &[]);
}

#[test]
fn arm64_agrees_with_conf() {
    assert_agrees_with_conf("6.12", &[("ARCH", "arm64"), ("CROSS_COMPILE", "aarch64-linux-gnu-")]);
}

#[test]
fn powerpc_agrees_with_conf_under_clang() {
    assert_agrees_with_conf("6.12", &[("ARCH", "powerpc"), ("LLVM", "1")]);
}

#[test]
fn x86_of_6_1_agrees_with_conf() {
    assert_agrees_with_conf("6.1", &[("ARCH", "x86_64")]);
}

#[test]
fn verify_reports_the_lines_that_conf_would_change() {
    let kernel = Kernel::new(&linux("6.12"), &[]);
    kernel.make(&["defconfig"]);
    let build = kernel.build.path();
    replace(build, ".config", "CONFIG_JBD2=y", "# CONFIG_JBD2 is not set");
    replace(build, ".config", "CONFIG_LOG_BUF_SHIFT=18", "CONFIG_LOG_BUF_SHIFT=99");
    append(build, ".config", "CONFIG_LEDS_GPIO=y\nCONFIG_LONG_GONE=y\n");
    let run = kernel.coroner(&["config", "--verify", &kernel.config_path()]);
    assert_eq!((run.status, run.stdout.lines().count()), (1, 3), "{}", run.stdout);
    for expected_reason in ["EXT4_FS selects it", "outside its range", "depends on GPIOLIB"] {
        assert!(run.stdout.contains(expected_reason), "{}", run.stdout);
    }
}
