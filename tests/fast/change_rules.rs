//! The rules that are on by default only for changes, with each kind of edit that causes a finding.

use crate::support::*;
use std::path::Path;

fn list_new_findings(tree: &Path, arguments: &[&str]) -> Vec<String> {
    let run = coroner(tree, &[&["check", "--format=json", "--no-confirm"], arguments].concat());
    let mut findings = run.findings();
    findings.retain(|finding| finding["change"] != "fixed");
    let describe_finding = |finding: &serde_json::Value| {
        format!("{} {}", finding["rule"].as_str().unwrap(), finding["path"].as_str().unwrap())
    };
    findings.iter().map(describe_finding).collect()
}

/// Returns the findings of a change to `corpus/change-rules` that replaces `from` by `to` in `file`.
fn check_edit(file: &str, from: &str, to: &str) -> Vec<String> {
    let copy = copy_of(&corpus("change-rules"));
    git(copy.path(), &["init", "-qb", "main"]);
    commit(copy.path(), "Start");
    replace(copy.path(), file, from, to);
    list_new_findings(copy.path(), &["--uncommitted", "--skip-rule=missing-dependency"])
}

#[test]
fn a_whole_tree_is_checked_only_if_the_rule_is_named() {
    let tree = corpus("change-rules");
    assert_eq!(
        list_new_findings(&tree, &["--skip-rule=missing-dependency"]),
        ["undead-block bell.c"]
    );
    assert_eq!(list_new_findings(&tree, &["--rule=unused-source"]), ["unused-source forgotten.c"]);
}

#[test]
fn an_unrelated_edit_has_no_finding() {
    assert_eq!(check_edit("main.c", "int color = 1", "int color = 2"), Vec::<String>::new());
}

#[test]
fn removing_the_last_reader_makes_an_option_unused() {
    let expected = ["unused-option Kconfig"];
    assert_eq!(check_edit("Makefile", "CONFIG_METER_PROBE", "CONFIG_METER"), expected);
    assert_eq!(check_edit("generate.sh", "CONFIG_IN_SCRIPT", "CONFIG_FAN"), expected);
    assert_eq!(check_edit("glue.rs", "#[cfg(CONFIG_IN_RUST)]\n", ""), expected);
    assert_eq!(check_edit("main.c", " + HAS(AS_ARGUMENT)", ""), expected);
    assert_eq!(check_edit("Kconfig", "\tselect FAN\n", ""), expected);
}

#[test]
fn removing_the_last_use_makes_a_source_unused() {
    assert_eq!(check_edit("Makefile", " aware.o", ""), ["unused-source aware.c"]);
    assert_eq!(check_edit("main.c", "#include \"included.c\"", ""), ["unused-source included.c"]);
}

#[test]
fn an_edit_to_code_kconfig_or_a_makefile_exposes_an_ifdef() {
    assert_eq!(
        check_edit("main.c", "#if IS_ENABLED(CONFIG_METER)", "#ifdef CONFIG_METER"),
        ["ifdef-on-tristate main.c"]
    );
    assert_eq!(check_edit("Kconfig", "FAN=y", "FAN"), ["ifdef-on-tristate bell.c"]);
    assert_eq!(
        check_edit("Makefile", "+= bell.o", "+= bell.o\nobj-y += bell.o"),
        ["ifdef-on-tristate bell.c"]
    );
}

#[test]
fn a_new_dependency_on_a_selected_symbol_is_reported() {
    assert_eq!(check_edit("Kconfig", "FAN=y", "FAN=y && RING"), ["depends-on-promptless Kconfig"]);
}

#[test]
fn a_select_in_another_file_makes_a_tristate_never_a_module() {
    let selector = "config ALWAYS\n\tdef_bool y\n\tselect LAMP_B\n\nconfig BUS_A\n";
    assert_eq!(
        check_edit("bus/Kconfig", "config BUS_A\n", selector),
        ["tristate-never-module Kconfig"]
    );
}
