//! Exit status 0 means that everything in scope was checked and nothing was found.

use crate::support::*;
use serde_json::json;
use std::path::Path;
use tempfile::TempDir;

const MAKEFILE: &str = "-include .config\nobj-y += main.o\nobj-$(CONFIG_FAN) += fan.o\n\
    CPPFLAGS += -include config.h\nimage: $(obj-y)\n\t$(CC) -o $@ $^\n";
const DEAD_BLOCK: &str = "#ifndef CONFIG_PM\nint dead;\n#endif\n";

/// Returns a repository without findings, which make can build.
fn create_repository() -> TempDir {
    let directory = tree(&[
        ("Kconfig", "config PM\n\tbool \"PM\"\nconfig FAN\n\tbool \"Fan\"\n\tdepends on PM\n"),
        ("Makefile", MAKEFILE),
        ("coroner.toml", "[build]\ncommand = \"make\"\nheader = \"config.h\"\n"),
        ("main.c", "int main(void) { return 0; }\n"),
        ("fan.c", "int fan;\n"),
    ]);
    git(directory.path(), &["init", "-q"]);
    commit(directory.path(), "Add the tree");
    directory
}

fn check(root: &Path, arguments: &[&str]) -> Run {
    coroner(root, &[&["check", "--format=json"], arguments].concat())
}

fn check_staged(root: &Path, arguments: &[&str]) -> Run {
    git(root, &["add", "-A"]);
    check(root, &[&["--staged"], arguments].concat())
}

/// Returns "RULE PATH:LINE STATUS" for each finding.
fn list_findings(run: &Run) -> Vec<String> {
    let describe = |finding: &serde_json::Value| {
        let text = |field: &str| finding[field].as_str().unwrap().to_owned();
        let status = if finding["change"] == "fixed" { "fixed".into() } else { text("status") };
        format!("{} {}:{} {status}", text("rule"), text("path"), finding["line"])
    };
    run.findings().iter().map(describe).collect()
}

#[test]
fn a_syntax_error_fails_at_every_level() {
    let repository = create_repository();
    let root = repository.path();
    for (file, text, expected, observed) in [
        ("Kconfig", "\tdepend on PM\n", "Kconfig:6 unconfirmed", None),
        ("Kconfig", "source \"fan/Kconfig\"\n", "Kconfig:6 unconfirmed", None),
        ("main.c", "#ifdef CONFIG_PM\n", "main.c:2 confirmed", Some("unterminated")),
        ("Makefile", "ifdef CONFIG_PM\n", "Makefile:7 confirmed", Some("missing 'endif'")),
    ] {
        append(root, file, text);
        let run = check_staged(root, &["--fail-on=error", "--rule=dead-block"]);
        assert_eq!(list_findings(&run), [format!("syntax-error {expected}")]);
        assert_eq!((run.status, run.stderr.as_str()), (1, ""));
        assert_eq!(run.json()["checked"]["skipped_file_count"], 1);
        if let Some(observed) = observed {
            assert!(run.findings()[0]["observed"].as_str().unwrap().contains(observed));
        }
        assert_eq!(check(root, &["--no-confirm", "--fail-on=error"]).status, 1, "{text}");
        git(root, &["reset", "-q", "--hard"]);
    }
}

#[test]
fn an_invalid_directive_is_an_error_only_where_it_can_be_compiled() {
    let source = "#ifdef CONFIG_OFF\n#bogus\n#endif\n#ifdef CONFIG_ON\n#bogus\n#endif\n";
    let kconfig = "config OFF\n\tbool\nconfig ON\n\tbool \"On\"\n";
    let directory = tree(&[("Kconfig", kconfig), ("a.c", source)]);
    let run = check(directory.path(), &["--rule=syntax-error"]);
    assert_eq!(list_findings(&run), ["syntax-error a.c:5 unconfirmed"]);
}

#[test]
fn a_syntax_error_outside_the_scope_is_only_a_warning() {
    let repository = create_repository();
    let root = repository.path();
    append(root, "Kconfig", "\tdepend on PM\n");
    let run = check(root, &["main.c"]);
    assert_eq!((run.status, run.findings().len()), (0, 0));
    assert!(run.stderr.starts_with("Kconfig:6: warning: "), "{}", run.stderr);
}

#[test]
fn a_syntax_error_in_a_symbol_that_the_scope_uses_gives_status_3() {
    let repository = create_repository();
    let root = repository.path();
    append(root, "Kconfig", "config DAMAGED\n\tbool \"Damaged\"\n\tdepend on PM\n");
    append(root, "main.c", "#ifdef CONFIG_DAMAGED\nint damaged;\n#endif\n");
    let run = check(root, &["--no-confirm", "main.c"]);
    assert_eq!((run.status, run.findings().len()), (3, 0));
}

#[test]
fn a_missing_kconfig_file_outside_the_scope_gives_status_3() {
    let repository = create_repository();
    let root = repository.path();
    assert_eq!(check(root, &["--no-confirm", "main.c"]).status, 0);
    append(root, "Kconfig", "source \"missing/Kconfig\"\n");
    let run = check(root, &["--no-confirm", "main.c"]);
    assert_eq!((run.status, run.findings().len()), (3, 0));
    assert!(run.stderr.contains("missing/Kconfig"), "{}", run.stderr);
}

#[test]
fn a_syntax_error_makes_no_other_finding_new_or_fixed() {
    for (file, text) in [("Kconfig", "\tdepend on PM\n"), ("fan.c", "#if 1\n")] {
        let repository = create_repository();
        let root = repository.path();
        append(root, "fan.c", DEAD_BLOCK);
        commit(root, "Add a dead block");
        let original = read(root, file);
        let broken =
            if file == "fan.c" { format!("{text}{original}") } else { original.clone() + text };
        write(root, file, broken);
        let findings = list_findings(&check_staged(root, &["--no-confirm"]));
        assert!(findings.len() == 1 && findings[0].starts_with("syntax-error"), "{findings:?}");

        commit(root, "Break the syntax");
        write(root, file, original);
        let run = check_staged(root, &["--no-confirm"]);
        let findings = list_findings(&run);
        assert!(findings.len() == 1 && findings[0].ends_with("fixed"), "{findings:?}");
        assert_eq!(run.status, 0);
    }
}

#[test]
fn a_changed_file_with_an_old_syntax_error_counts_as_skipped() {
    let repository = create_repository();
    let root = repository.path();
    append(root, "fan.c", "#if 1\n");
    commit(root, "Break the syntax");
    append(root, "main.c", "int added;\n");
    assert_eq!(check_staged(root, &[]).status, 0);
    append(root, "fan.c", DEAD_BLOCK);
    let run = check_staged(root, &[]);
    assert_eq!((run.status, run.findings().len()), (3, 0));
    assert!(run.stderr.starts_with("fan.c:2: warning: "), "{}", run.stderr);
    assert_eq!(check_staged(root, &["--fail-on=warning"]).status, 0);
}

#[test]
fn an_object_without_a_source_is_confirmed_by_make() {
    let repository = create_repository();
    let root = repository.path();
    replace(root, "Makefile", "main.o", "main.o new.o");
    let run = check_staged(root, &[]);
    assert_eq!(list_findings(&run), ["missing-source Makefile:2 confirmed"]);
    git(root, &["reset", "-q", "--hard"]);

    git(root, &["rm", "-q", "fan.c"]);
    let run = check_staged(root, &[]);
    assert_eq!(list_findings(&run), ["missing-source Makefile:3 confirmed"]);
    assert_eq!(run.findings()[0]["config"], json!({"FAN": "y", "PM": "y"}));
    assert_eq!(run.status, 1);

    // Only the build knows that the command generates the source.
    replace(root, "coroner.toml", "\"make\"", "\"echo 'int fan;' >fan.c; make\"");
    let run = check(root, &[]);
    assert_eq!((run.status, &run.json()["refuted"]), (0, &json!(1)));
}

#[test]
fn the_report_counts_what_was_checked() {
    let repository = create_repository();
    let root = repository.path();
    let summarize = |arguments: &[&str]| coroner(root, &[&["check"], arguments].concat()).stdout;
    assert_eq!(summarize(&[]), "checked 4 files\nno findings\n");
    assert_eq!(summarize(&["--staged"]), "checked nothing: the change is empty\nno findings\n");
    assert_eq!(summarize(&["--format=short"]), "");

    write(root, "README", "Notes\n");
    write(root, "fan.rs", "fn main() {}\n");
    commit(root, "Add other files");
    assert_eq!(
        summarize(&["--git=HEAD"]),
        "checked nothing: no file that coroner reads is changed in 1 commit; \
         did not read 1 file in other languages\nno findings\n"
    );

    append(root, "fan.c", DEAD_BLOCK);
    commit(root, "Add a dead block");
    let document = check(root, &["--git=HEAD~2..", "--no-confirm"]).json();
    assert_eq!(
        document["checked"],
        json!({"commit_count": 2, "file_count": 1, "skipped_file_count": 0, "compilation_count": 0})
    );
    assert_eq!(document["not_checked"]["unsupported_language_file_count"], 1);
    assert!(check(root, &["--git=HEAD"]).json()["checked"]["compilation_count"].as_u64() > Some(0));
}

#[test]
fn a_request_that_would_check_nothing_is_refused() {
    let repository = create_repository();
    let root = repository.path();
    write(root, "fix", "--- a/fan.c\n+++ b/fan.c\n@@ -1 +1 @@\n-int fan;\n+int fans;\n");
    write(root, "doc/notes.txt", "Notes\n");
    let without_kconfig = tree(&[("main.c", "#if 0\n#endif\n")]);
    let nested_kconfig = tree(&[("src/Kconfig", "config A\n\tbool\n"), ("src/a.c", "int a;\n")]);
    let cases: [(&Path, &[&str], &str); 6] = [
        (root, &["fix"], "--patch fix"),
        (root, &["main.c", "fix"], "--patch fix"),
        (root, &["doc"], "nothing to check in doc"),
        (without_kconfig.path(), &["--rule=unmet-dependency"], "the tree has no Kconfig file"),
        (&corpus("busybox"), &["--rule=missing-dependency"], "missing-dependency cannot run"),
        (nested_kconfig.path(), &[], "src/Kconfig"),
    ];
    for (root, arguments, expected) in cases {
        let run = check(root, arguments);
        assert!(run.status == 2 && run.stderr.contains(expected), "{arguments:?}: {}", run.stderr);
    }
    let run = check(without_kconfig.path(), &[]);
    assert_eq!(run.status, 0);
    assert!(run.json()["not_checked"]["rules"].as_array().unwrap().contains(&json!("dead-option")));
}

#[test]
fn a_change_cannot_accept_its_own_finding() {
    let repository = create_repository();
    let root = repository.path();
    append(root, "fan.c", DEAD_BLOCK);
    check(root, &["--no-confirm", "--write-baseline=accepted"]);
    let arguments = ["--no-confirm", "--baseline=accepted"];
    let run = check_staged(root, &arguments);
    assert_eq!(list_findings(&run), ["dead-block fan.c:2 unconfirmed"]);
    assert!(run.stderr.contains("the change edits the baseline"), "{}", run.stderr);

    git(root, &["commit", "-qm", "Accept the finding first", "accepted"]);
    let run = check_staged(root, &arguments);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
}

#[test]
fn a_baseline_outside_the_tree_is_also_read_from_before_the_change() {
    let repository = tree(&[("firmware/Kconfig", ""), ("firmware/main.c", "int value;\n")]);
    let root = repository.path().join("firmware");
    git(repository.path(), &["init", "-q"]);
    commit(repository.path(), "Add the tree");
    append(&root, "main.c", "#ifdef CONFIG_TYPO\n#endif\n");
    check(&root, &["--no-confirm", "--write-baseline=../accepted"]);
    let run = check_staged(&root, &["--no-confirm", "--baseline=../accepted"]);
    assert_eq!(list_findings(&run), ["dead-block main.c:2 unconfirmed"]);
}

#[test]
fn a_build_that_ignores_the_configuration_refutes_nothing() {
    let repository = create_repository();
    let root = repository.path();
    append(root, "fan.c", DEAD_BLOCK);
    write(root, "coroner.toml", "[build]\ncommand = \"make\"\n");
    write(root, "config.h", "#define CONFIG_FAN 1\n");
    let run = check(root, &["--rule=dead-block"]);
    assert_eq!(list_findings(&run), ["dead-block fan.c:2 unconfirmed"]);
    assert!(run.findings()[0]["reason"].as_str().unwrap().contains("set `header`"));
}

#[test]
fn a_small_tree_needs_little_memory() {
    let repository = create_repository();
    let script = "ulimit -d 2097152; ulimit -v 8000000; exec \"$@\"";
    let mut shell = isolated("sh");
    shell.args(["-c", script, "sh", env!("CARGO_BIN_EXE_coroner"), "check", "-j32"]);
    assert!(run(shell.current_dir(repository.path())).stdout.ends_with("no findings\n"));
}
