//! Confirmation refutes findings that the build contradicts, and needs a control to confirm one.

use crate::support::*;

#[test]
fn dead_block_is_refuted_if_the_build_defines_its_macro() {
    let demo = copy_of(&corpus("demo"));
    append(demo.path(), "Makefile", "CPPFLAGS += $(shell echo -DCONFIG_)CPU_HOTPLUG\n");
    let run = coroner(demo.path(), &["check", "main.c", "--format=json", BLOCK_RULES]);
    assert_eq!((run.status, run.findings().len(), run.json()["refuted"].as_u64()), (0, 0, Some(1)));
}

#[test]
fn dead_file_is_refuted_if_a_recipe_compiles_it() {
    let demo = copy_of(&corpus("demo"));
    append(demo.path(), "Makefile", "\t$(CC) -c drivers/strobe.c\n");
    let run = coroner(demo.path(), &["check", "--format=json", "--rule=dead-file"]);
    assert_eq!((run.status, run.json()["refuted"].as_u64()), (0, Some(1)));
}

#[test]
fn nothing_is_confirmed_without_its_control() {
    let demo = copy_of(&corpus("demo"));
    replace(demo.path(), "coroner.toml", "\"make\"", "\"false\"");
    let run = coroner(demo.path(), &["check", "--format=json"]);
    assert_eq!((run.status, run.findings().len()), (3, 4));
}
