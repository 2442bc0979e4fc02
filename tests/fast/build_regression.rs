//! `build-regression` on a tree with its own build command, and the options that select it.

use crate::support::*;
use serde_json::Value;
use std::path::Path;
use tempfile::TempDir;

const MAKEFILE: &str = "\
-include .config
CFLAGS = -Wall -Werror=implicit-function-declaration -include config.h
obj-y += main.o
obj-$(CONFIG_LAMP) += lamp.o
obj-$(CONFIG_CRC) += crc.o
image: $(obj-y)
\t$(CC) -o $@ $^
";

const HEADER: &str = "\
struct device {
\tint id;
#ifdef CONFIG_PM
\tint state;
#endif
};
int compute_crc(int value);
";

const LAMP: &str = "\
#include \"device.h\"
int probe(struct device *device)
{
\treturn device->id;
}
";

/// This rule predicts the use of `state` without a compiler.
const SKIP_STATIC_RULE: &str = "--skip-rule=missing-declaration";

fn create_repository() -> TempDir {
    let symbols = ["LAMP", "PM", "CRC", "FAST"];
    let kconfig = symbols.map(|name| format!("config {name}\n\tbool \"{name}\"\n")).concat();
    let directory = tree(&[
        ("Kconfig", &kconfig),
        ("Makefile", MAKEFILE),
        ("coroner.toml", "[build]\ncommand = \"make\"\nheader = \"config.h\"\n"),
        ("device.h", HEADER),
        ("lamp.c", LAMP),
        ("crc.c", "int compute_crc(int value) { return value; }\n"),
        ("main.c", "int main(void) { return 0; }\n"),
    ]);
    git(directory.path(), &["init", "-qb", "main"]);
    commit(directory.path(), "Start");
    directory
}

fn commit_edit(tree: &Path, file: &str, from: &str, to: &str, subject: &str) {
    replace(tree, file, from, to);
    commit(tree, subject);
}

fn check(tree: &Path, arguments: &[&str]) -> Run {
    coroner(tree, &[&["check", "--format=json"], arguments].concat())
}

fn list_fields(run: &Run, field: &str) -> Vec<String> {
    let get_field = |finding: &Value| finding[field].as_str().unwrap_or("none").to_owned();
    run.findings().iter().map(get_field).collect()
}

fn get_compilation_count(run: &Run) -> u64 {
    run.json()["checked"]["compilation_count"].as_u64().unwrap()
}

#[test]
fn an_error_is_reported_with_the_symbol_that_causes_it() {
    let repository = create_repository();
    let tree = repository.path();
    commit_edit(tree, "lamp.c", "->id", "->state", "Read the state");
    let run = check(tree, &["--git=HEAD"]);
    assert_eq!((run.status, list_fields(&run, "rule")), (1, vec!["missing-declaration".into()]));
    let run = check(tree, &["--git=HEAD", SKIP_STATIC_RULE]);
    assert_eq!((run.status, list_fields(&run, "rule")), (1, vec!["build-regression".into()]));
    let finding = &run.findings()[0];
    assert_eq!(finding["config"], serde_json::json!({"LAMP": "y", "PM": "n"}));
    assert_eq!((&finding["identifier"], &finding["line"]), (&"state".into(), &4.into()));
    let saved = std::fs::read_to_string(finding["config_file"].as_str().unwrap()).unwrap();
    assert!(saved.contains("CONFIG_LAMP=y") && saved.contains("# CONFIG_PM is not set"), "{saved}");

    for flag in ["--no-confirm", "--skip-rule=build-regression"] {
        let run = check(tree, &["--git=HEAD", SKIP_STATIC_RULE, flag]);
        assert_eq!((run.status, get_compilation_count(&run)), (0, 0), "{flag}");
    }
    assert_eq!(check(tree, &["--git=HEAD", "--no-confirm", "--rule=build-regression"]).status, 2);
    assert_eq!(check(tree, &["--rule=dead-file", "--skip-rule=dead-file"]).status, 2);
    assert_eq!(check(tree, &["--skip-rule=no-such-rule"]).status, 2);
    assert_eq!(check(tree, &["lamp.c", "--rule=build-regression"]).status, 1);
}

#[test]
fn a_changed_branch_and_the_users_of_a_header_are_compiled() {
    let repository = create_repository();
    let tree = repository.path();
    append(
        tree,
        "lamp.c",
        "#if defined(CONFIG_FAST) && !defined(CONFIG_CRC)\nint speed = ;\n#endif\n",
    );
    commit(tree, "Add a branch");
    let run = check(tree, &["--git=HEAD", "--skip-rule=unused-option"]);
    assert_eq!(run.findings().len(), 1, "{}", run.stdout);
    assert_eq!(run.findings()[0]["config"]["FAST"], "y");

    commit_edit(tree, "device.h", "int id;", "int number;", "Rename a member");
    let run = check(tree, &["--git=HEAD"]);
    assert_eq!([list_fields(&run, "path"), list_fields(&run, "identifier")], [["lamp.c"], ["id"]]);
}

#[test]
fn only_the_warnings_that_the_base_lacks_are_reported() {
    let repository = create_repository();
    let tree = repository.path();
    append(tree, "lamp.c", "static int old_count;\n");
    commit(tree, "Add an unused variable");
    commit_edit(tree, "lamp.c", "int probe", "\n\nint probe", "Move it");
    let run = check(tree, &["--git=HEAD"]);
    assert_eq!((run.status, &run.json()["checked"]["compiled"]["files"][0]), (0, &"lamp.c".into()));

    append(tree, "lamp.c", "static int new_count;\n");
    commit(tree, "Add another");
    let run = check(tree, &["--git=HEAD"]);
    assert_eq!((run.status, list_fields(&run, "identifier")), (1, vec!["new_count".into()]));
    assert_eq!(check(tree, &["--git=HEAD", "--fail-on=error"]).status, 0);
}

#[test]
fn a_finding_names_the_commit_that_first_builds_it_and_the_one_that_fixes_it() {
    let repository = create_repository();
    let tree = repository.path();
    write(tree, "fan.c", "int speed = missing;\n");
    commit(tree, "Add the fan");
    commit_edit(tree, "Makefile", "main.o", "main.o fan.o", "Build the fan");
    commit_edit(tree, "fan.c", "missing", "1", "Set the speed");
    let run = check(tree, &["--git=HEAD~3.."]);
    assert_eq!(run.findings().len(), 1, "{}", run.stdout);
    assert!(list_fields(&run, "commit")[0].contains("Build the fan"));
    assert!(list_fields(&run, "mended_by")[0].contains("Set the speed"));
}

#[test]
fn a_defect_that_a_static_rule_finds_is_one_finding() {
    let repository = create_repository();
    let tree = repository.path();
    commit_edit(tree, "lamp.c", "device->id", "compute_crc(device->id)", "Use the CRC");
    assert_eq!(list_fields(&check(tree, &["--git=HEAD"]), "rule"), ["missing-dependency"]);
    let alone = check(tree, &["--git=HEAD", "--skip-rule=missing-dependency"]);
    assert_eq!(list_fields(&alone, "identifier"), ["compute_crc"]);
}

#[test]
fn an_error_that_confirmation_meets_is_reported_beside_the_finding() {
    let repository = create_repository();
    let tree = repository.path();
    replace(tree, "lamp.c", "device->id", "compute_crc(device->state)");
    git(tree, &["add", "-A"]);
    for arguments in [&["--staged"][..], &[]] {
        let run = check(tree, arguments);
        let mut identifiers = list_fields(&run, "identifier");
        identifiers.sort();
        assert_eq!((run.status, identifiers), (1, vec!["compute_crc".into(), "state".into()]));
    }
}

#[test]
fn code_that_is_not_compiled_gives_status_3() {
    let repository = create_repository();
    let tree = repository.path();
    append(tree, "crc.c", "int crc_count;\n");
    commit_edit(tree, "lamp.c", "->id", "->id + 1", "Edit two files");
    assert_eq!(check(tree, &["--git=HEAD"]).status, 0);
    let limited = coroner(tree, &["check", "--git=HEAD", "--max-compilations=1"]);
    assert_eq!(limited.status, 3);
    assert!(limited.stdout.contains("--max-compilations"), "{}", limited.stdout);

    let arguments = ["check", "--git=HEAD"];
    let run = Run::from(command(tree).env("CC", "no-such-cc").args(arguments).output().unwrap());
    assert_eq!(run.status, 3);
    assert!(run.stdout.contains("install no-such-cc"), "{}", run.stdout);
}

#[test]
fn the_rule_is_off_for_a_tree_without_a_build() {
    let repository = create_repository();
    let tree = repository.path();
    git(tree, &["rm", "-q", "coroner.toml"]);
    commit(tree, "Remove the settings");
    commit_edit(tree, "lamp.c", "->id", "->state", "Read the state");
    let run = coroner(tree, &["check", "--git=HEAD", SKIP_STATIC_RULE]);
    assert_eq!(run.status, 0);
    assert!(run.stdout.contains("not applicable here: build-regression"), "{}", run.stdout);
}

#[test]
fn uncommitted_checks_edited_and_untracked_files_but_no_ignored_one() {
    let repository = create_repository();
    let tree = repository.path();
    write(tree, ".git/info/exclude", "ignored.c\n");
    assert_eq!(check(tree, &["--uncommitted"]).json()["checked"]["file_count"], 0);
    for file in ["lamp.c", "untracked.c", "ignored.c"] {
        write(tree, file, "#ifdef CONFIG_MISSPELLED\nint dead;\n#endif\n");
    }
    let before = snapshot(tree);
    let run = check(tree, &["--uncommitted", "--no-confirm", "--rule=dead-block"]);
    assert_eq!(list_fields(&run, "path"), ["lamp.c", "untracked.c"]);
    assert_eq!(check(tree, &["--staged"]).status, 0);
    assert!(snapshot(tree) == before, "the tree or its repository was changed");

    write(tree, "lamp.c", LAMP.replace("->id", "->state"));
    let run = check(tree, &["--uncommitted", "--rule=build-regression"]);
    assert_eq!(list_fields(&run, "identifier"), ["state"]);
}

#[test]
fn a_second_run_builds_nothing_until_a_file_or_the_compiler_changes() {
    use std::os::unix::fs::PermissionsExt;

    let repository = create_repository();
    let tree = repository.path();
    commit_edit(tree, "lamp.c", "->id", "->state", "Read the state");
    let tools = TempDir::new().unwrap();
    let compiler = tools.path().join("wrapped-cc");
    let install_compiler = |flags: &str| {
        std::fs::write(&compiler, format!("#!/bin/sh\nexec /usr/bin/cc {flags} \"$@\"\n")).unwrap();
        std::fs::set_permissions(&compiler, std::fs::Permissions::from_mode(0o755)).unwrap();
    };
    let search_path = format!("{}:{}", tools.path().display(), std::env::var("PATH").unwrap());
    let check_commit = || {
        let mut command = command(tree);
        command.env("CC", "wrapped-cc").env("PATH", &search_path);
        Run::from(command.args(["check", "--format=json", "--git=HEAD"]).output().unwrap())
    };
    install_compiler("");
    let [first, second] = [check_commit(), check_commit()];
    assert_eq!((first.status, first.findings()), (1, second.findings()));
    assert_eq!((get_compilation_count(&first) > 0, get_compilation_count(&second)), (true, 0));

    install_compiler("-DCONFIG_PM");
    assert_eq!(check_commit().status, 0);
    append(tree, "lamp.c", "int broken = ;\n");
    git(tree, &["commit", "-qa", "--amend", "--no-edit"]);
    assert_eq!(check_commit().status, 1);
}

#[test]
fn errors_of_one_build_are_grouped_only_if_they_have_the_same_cause() {
    let repository = create_repository();
    let tree = repository.path();
    append(tree, "device.h", "#ifdef CONFIG_FAST\nextern int low, high;\n#endif\n");
    commit(tree, "Declare the limits");
    let body = "int sum = low;\n\tsum += high;\n\treturn sum + nowhere";
    commit_edit(tree, "lamp.c", "return device->id", body, "Use three names");
    let messages = list_fields(&check(tree, &["--git=HEAD", "--rule=build-regression"]), "message");
    assert_eq!(messages.len(), 2, "{messages:?}");
    assert!(messages[0].contains("FAST=n") && messages[0].ends_with("also high"), "{messages:?}");
    assert!(messages[1].contains("every configuration") && messages[1].contains("nowhere"));
}

#[test]
fn a_warning_of_the_second_parent_is_not_attributed_to_the_merge() {
    let repository = create_repository();
    let tree = repository.path();
    git(tree, &["checkout", "-qb", "upstream"]);
    append(tree, "lamp.c", "static int upstream_count;\n");
    commit(tree, "Add an unused variable");
    git(tree, &["checkout", "-q", "main"]);
    commit_edit(tree, "lamp.c", "#include", "/* The lamp. */\n#include", "Add a comment");
    git(tree, &["merge", "-q", "--no-edit", "upstream"]);
    for range in ["--git=HEAD", "--git=upstream.."] {
        let run = check(tree, &[range]);
        assert_eq!((run.status, get_compilation_count(&run) > 0), (0, true), "{}", run.stdout);
    }
    let run = check(tree, &["--git=HEAD~2.."]);
    assert_eq!(list_fields(&run, "identifier"), ["upstream_count"]);
    assert_eq!(list_fields(&run, "mended_by"), ["none"]);
}

#[test]
fn one_job_runs_one_build_at_a_time() {
    let repository = create_repository();
    let tree = repository.path();
    // The home directory is common to all builds, and a build that finds the lock compiles nothing.
    let command = "'mkdir ~/lock && sleep 0.2 && make && rmdir ~/lock'";
    commit_edit(tree, "coroner.toml", "\"make\"", command, "Lock the build");
    commit_edit(tree, "lamp.c", "->id", "->id + 1", "Add one");
    let run = check(tree, &["--git=HEAD", "-j1"]);
    assert_eq!(run.json()["checked"]["compiled"]["config_count"], 2, "{}", run.stdout);
}

#[test]
fn the_other_errors_of_a_missing_dependency_are_not_reported_again() {
    let repository = create_repository();
    let tree = repository.path();
    let declarations = "struct table { int size; };\nint add_table(struct table *table);\n";
    append(tree, "device.h", &format!("#ifdef CONFIG_CRC\n{declarations}#endif\n"));
    append(
        tree,
        "crc.c",
        "#include \"device.h\"\nint add_table(struct table *table) { return 0; }\n",
    );
    commit(tree, "Add tables");
    let user = "static struct table table = {\n\t.size = 1,\n};\nint start(void) { return add_table(&table); }\n";
    append(tree, "lamp.c", user);
    commit(tree, "Use a table");
    for arguments in [&["--git=HEAD"][..], &[]] {
        assert_eq!(list_fields(&check(tree, arguments), "rule"), ["missing-dependency"]);
    }
    let messages = list_fields(&check(tree, &["--git=HEAD", "--rule=build-regression"]), "message");
    assert_eq!(messages.len(), 1, "{messages:?}");
    assert!(messages[0].contains("with CRC=n"), "{messages:?}");
}

#[test]
fn a_link_error_with_the_same_cause_as_a_warning_remains_an_error() {
    let repository = create_repository();
    let tree = repository.path();
    let body = "#ifdef CONFIG_CRC\n\tcrc_count++;\n#endif\n\treturn compute_crc(1);\n";
    append(tree, "lamp.c", &format!("static int crc_count;\nint start(void)\n{{\n{body}}}\n"));
    commit(tree, "Count the checksums");
    let run = check(tree, &["--git=HEAD", "--rule=build-regression", "--fail-on=error"]);
    assert_eq!((run.status, list_fields(&run, "identifier")), (1, vec!["compute_crc".into()]));
}
