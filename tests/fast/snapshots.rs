//! Snapshots of the human output and of `--help`. `INSTA_UPDATE=always cargo test` rewrites them.

use crate::support::*;
use insta::assert_snapshot;

fn get_stdout(tree_name: &str, arguments: &[&str]) -> String {
    coroner(&corpus(tree_name), arguments).stdout
}

#[test]
fn help() {
    let commands = "check,why,config,model,cover,diff,campaign,campaign run,reduce,mutate,stats";
    let mut text = get_stdout("demo", &["--help"]);
    for command in commands.split(',') {
        let arguments: Vec<&str> = command.split(' ').chain(["-h"]).collect();
        let help = get_stdout("demo", &arguments);
        // The options of all commands are in the first page.
        let (own_options, _) = help.split_once("Options of all commands").unwrap();
        text += &format!("\n=== {command}\n{own_options}");
    }
    assert_snapshot!(text);
}

#[test]
fn confirmed_blocks() {
    assert_snapshot!(get_stdout("demo", &["check"]));
}

#[test]
fn kconfig_findings() {
    assert_snapshot!(get_stdout("kconfig-rules", &["check", "--no-confirm"]));
}

#[test]
fn missing_dependencies() {
    assert_snapshot!(get_stdout("link-errors", &["check", "--no-confirm"]));
}

#[test]
fn syntax_errors() {
    assert_snapshot!(get_stdout("bad-input", &["check", "--no-confirm"]));
}

#[test]
fn explanations() {
    let line = get_stdout("demo", &["why", "drivers/lamp.c:6"]);
    assert_snapshot!(line + &get_stdout("demo", &["why", "DIMMER"]));
}

#[test]
fn rule_list() {
    assert_snapshot!(get_stdout("demo", &["rules"]));
}
