//! Ranges, merges, clones, submodules and hook environments, on the demo tree.

use crate::support::changes::*;
use crate::support::*;
use std::path::Path;

const NO_FINDINGS: [&str; 0] = [];

fn check(root: &Path, argument: &str) -> Run {
    coroner(root, &["check", "--no-confirm", "--format=json", argument])
}

/// Returns the path of each new finding, with the last word of its commit's subject.
fn list_new_findings(root: &Path, argument: &str) -> Vec<String> {
    let mut findings = check(root, argument).findings();
    findings.retain(|finding| finding["change"] == "new");
    let describe = |finding: &serde_json::Value| {
        let subject = finding["commit"].as_str().and_then(|label| label.rsplit(' ').next());
        format!("{} {}", finding["path"].as_str().unwrap(), subject.unwrap_or("-"))
    };
    findings.iter().map(describe).collect()
}

fn add_dead_block(root: &Path, file: &str, symbol: &str) {
    append(root, file, &format!("#ifdef CONFIG_{symbol}\nint {symbol};\n#endif\n"));
}

fn assert_refused(run: Run, cause: &str) {
    assert!(run.status == 2 && run.stderr.contains(cause), "{}: {}", run.status, run.stderr);
}

#[test]
fn branch_reports_only_the_findings_of_its_commits_and_merges() {
    let demo = create_demo_repository();
    let root = demo.path();
    git(root, &["checkout", "-qb", "topic"]);
    add_dead_block(root, "drivers/dimmer.c", "OWN");
    commit(root, "Own");
    git(root, &["checkout", "-q", "main"]);
    add_dead_block(root, "main.c", "UPSTREAM");
    commit(root, "Upstream");
    git(root, &["checkout", "-q", "topic"]);
    git(root, &["merge", "-q", "--no-commit", "main"]);
    assert_eq!(list_new_findings(root, "--staged"), NO_FINDINGS);
    add_dead_block(root, "drivers/lamp.c", "RESOLUTION");
    commit(root, "Merge");
    assert_eq!(list_new_findings(root, "--git=HEAD"), ["drivers/lamp.c Merge"]);
    assert_eq!(
        list_new_findings(root, "--git=main...topic"),
        ["drivers/dimmer.c Own", "drivers/lamp.c Merge"]
    );
    assert_refused(check(root, "--git=topic..main"), "reversed");
}

#[test]
fn incomplete_clones_are_refused_without_fetching() {
    let demo = create_demo_repository();
    rename_lamp(demo.path());
    commit(demo.path(), "Rename");
    git(demo.path(), &["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", demo.path().display());
    for (flag, cause) in [("--depth=1", "shallow clone"), ("--filter=blob:none", "partial clone")] {
        let clone = tree(&[]);
        git(clone.path(), &["clone", "-q", flag, &url, "."]);
        let before = snapshot(clone.path());
        assert_refused(check(clone.path(), "--git=HEAD"), cause);
        assert_eq!(snapshot(clone.path()), before);
    }
}

#[test]
fn files_that_git_does_not_compare_come_from_the_revision() {
    let demo = create_demo_repository();
    let root = demo.path();
    let expected = check(root, BLOCK_RULES).findings();
    git(root, &["sparse-checkout", "set", "--sparse-index", "other"]);
    assert_eq!(check(root, BLOCK_RULES).findings(), expected);
    git(root, &["update-index", "--assume-unchanged", "main.c"]);
    replace(root, "main.c", "CONFIG_LAMP\n", "CONFIG_LAMPS\n");
    rename_lamp(root);
    git(root, &["add", "Kconfig", "Makefile"]);
    // Expanding a sparse index makes git write the trees of the staged files.
    let object_count = git(root, &["count-objects"]);
    assert_eq!(list_new_findings(root, "--staged"), ["main.c -"]);
    assert_eq!(git(root, &["count-objects"]), object_count);
}

#[test]
fn configured_programs_do_not_run() {
    let demo = create_demo_repository();
    let root = demo.path();
    rename_lamp(root);
    git(root, &["add", "-A"]);
    write(root, ".git/info/attributes", "* filter=marker\n");
    git(root, &["config", "filter.marker.clean", "touch executed; cat"]);
    git(root, &["config", "filter.marker.required", "true"]);
    git(root, &["config", "core.fsmonitor", "touch executed; false"]);
    // git compares the content of files that are newer than the index.
    run(isolated("touch").args(["-d", "2001-01-01"]).arg(root.join(".git/index")));
    assert_eq!(list_new_findings(root, "--staged"), ["main.c -"]);
    assert!(!root.join("executed").exists());
}

#[test]
fn submodule_update_is_followed_or_skipped() {
    let library = tree(&[("part.c", "int part;\n")]);
    git(library.path(), &["init", "-q"]);
    commit(library.path(), "Start");
    let demo = create_demo_repository();
    let root = demo.path();
    let url = library.path().to_str().unwrap();
    git(root, &["-c", "protocol.file.allow=always", "submodule", "-q", "add", url, "library"]);
    commit(root, "Add");
    add_dead_block(root, "library/part.c", "TYPO");
    commit(&root.join("library"), "Defect");
    commit(root, "Update");
    assert_eq!(list_new_findings(root, "--git=HEAD"), ["library/part.c Update"]);
    git(root, &["submodule", "-q", "deinit", "library"]);
    let run = check(root, "--git=HEAD");
    assert!(run.status == 3 && run.stderr.contains("submodule"), "{}", run.stderr);
}

#[test]
fn hook_finds_a_subdirectory_of_a_linked_worktree() {
    let outer = tree(&[("main/README", "")]);
    let main = outer.path().join("main");
    run(isolated("cp").arg("-r").arg(corpus("demo")).arg(main.join("firmware")));
    git(&main, &["init", "-q"]);
    commit(&main, "Start");
    git(&main, &["worktree", "add", "-q", "../linked"]);
    let hook =
        "#!/bin/sh\ncd firmware && exec coroner check --staged --no-confirm --format short\n";
    write(&main, ".git/hooks/pre-commit", hook);
    run(isolated("chmod").arg("+x").arg(main.join(".git/hooks/pre-commit")));
    for directory in [main, outer.path().join("linked")] {
        rename_lamp(&directory.join("firmware"));
        let output = in_repository("git", &directory).args(["commit", "-qam", "Rename"]).output();
        let stderr = Run::from(output.unwrap()).stderr;
        assert!(stderr.contains("main.c:10: WARNING"), "{stderr}");
    }
}

#[test]
fn root_commit_and_symbolic_link_are_checked() {
    let demo = create_demo_repository();
    let root = demo.path();
    assert_eq!(coroner(root, &["check", "--git=HEAD"]).status, 1);
    write(root, "template.txt", read(root, "drivers/dimmer.c"));
    add_dead_block(root, "template.txt", "TYPO");
    commit(root, "Template");
    run(isolated("ln").args(["-sf", "../template.txt"]).arg(root.join("drivers/dimmer.c")));
    commit(root, "Link");
    assert_eq!(list_new_findings(root, "--git=HEAD"), ["drivers/dimmer.c Link"]);
}

#[test]
fn invalid_settings_stop_the_change_that_introduces_them() {
    let demo = create_demo_repository();
    let root = demo.path();
    let valid = read(root, "coroner.toml");
    for line in ["rules = ['typo']", "arch = ['typo']", "ignore = ['[']"] {
        write(root, "coroner.toml", format!("\n{line}\n{valid}"));
        git(root, &["add", "-A"]);
        assert_refused(check(root, "--staged"), "coroner.toml:2");
    }
    write(root, "coroner.toml", format!("typo = 1\n{valid}"));
    commit(root, "Break");
    write(root, "coroner.toml", valid);
    let patch = tree(&[("repair", &git(root, &["diff"]))]);
    git(root, &["add", "-A"]);
    assert_eq!(check(root, "--staged").status, 0);
    assert_eq!(check(root, &format!("--patch={}/repair", patch.path().display())).status, 0);
}
