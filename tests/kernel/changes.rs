//! Output formats, the cache and the hooks, on the demo tree.

use crate::support::changes::*;
use crate::support::*;
use std::path::Path;

#[test]
fn sarif_is_valid_and_csv_escapes_formulas() {
    let demo = create_demo_repository();
    replace(demo.path(), "main.c", "CPU_HOTPLUG /*", "HOTPLUG_CPU /*");
    write(demo.path(), "=sum {é}.c", "#ifdef CONFIG_NEW\n#endif\n");
    commit(demo.path(), "Change");
    let metadata =
        run(isolated(env!("CARGO")).args(["metadata", "--format-version=1", "--locked"])).json();
    let package = metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == "serde-sarif")
        .unwrap();
    let schema =
        Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");
    let check = |format| {
        coroner(demo.path(), &["check", "--git=HEAD", "--no-confirm", "--rule=dead-block", format])
    };
    let sarif = check("--format=sarif");
    assert_eq!(sarif.json()["runs"][0]["results"].as_array().unwrap().len(), 1);
    write(demo.path(), "log", &sarif.stdout);
    run(isolated("/usr/bin/python3")
        .args(["-m", "jsonschema", "-i"])
        .arg(demo.path().join("log"))
        .arg(schema));

    let table = check("--format=csv").stdout;
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][3], &rows[1][10]), (2, "'=sum {é}.c", "fixed"));
}

#[test]
fn both_hooks_reject_only_a_commit_with_a_confirmed_finding() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let hooks = tree(&[(".pre-commit-hooks.yaml", &read(source, ".pre-commit-hooks.yaml"))]);
    let home = tree(&[]);
    git(hooks.path(), &["init", "-q"]);
    commit(hooks.path(), "Hooks");
    for uses_pre_commit in [false, true] {
        let demo = create_demo_repository();
        let tree = demo.path();
        let run_with_home = |program: &str, arguments: &[&str]| {
            Run::from(
                in_repository(program, tree)
                    .env("PRE_COMMIT_HOME", home.path())
                    .args(arguments)
                    .output()
                    .unwrap(),
            )
        };
        if uses_pre_commit {
            let repo = hooks.path().display();
            let rev = git(hooks.path(), &["rev-parse", "HEAD"]);
            write(
                tree,
                ".pre-commit-config.yaml",
                format!("repos:\n- repo: {repo}\n  rev: {rev}  hooks:\n  - id: coroner-system\n"),
            );
            commit(tree, "Use pre-commit");
            assert_eq!(run_with_home("pre-commit", &["install"]).status, 0);
        } else {
            run(isolated("install")
                .arg("-D")
                .arg(source.join("hooks/pre-commit"))
                .arg(tree.join(".git/hooks/pre-commit")));
        }
        // The demo has no conf, so this stays unconfirmed.
        append(tree, "Kconfig", "\nconfig UNUSED\n\tbool\n");
        assert_eq!(run_with_home("git", &["commit", "-qam", "Unconfirmed"]).status, 0);
        rename_lamp(tree);
        let rejected = run_with_home("git", &["commit", "-qam", "Rename"]);
        assert!(
            rejected.status != 0 && rejected.stderr.matches("main.c:10: ERROR").count() == 1,
            "{}",
            rejected.stderr
        );
    }
}

#[test]
fn b4_checks_each_patch_against_its_own_tree() {
    let demo = create_demo_repository();
    let home = tree(&[]);
    let tree = demo.path();
    let run_b4 = |arguments: &[&str]| {
        run(in_repository("b4", tree)
            .env("XDG_CACHE_HOME", home.path())
            .env("XDG_DATA_HOME", home.path())
            .arg("--offline-mode")
            .args(arguments))
    };
    for (key, value) in [
        ("user.name", "Test"),
        ("user.email", "test@example.org"),
        ("b4.prep-perpatch-check-cmd", "coroner check --patch - --format short"),
    ] {
        git(tree, &["config", key, value]);
    }
    run_b4(&["prep", "-n", "series", "-f", "main"]);
    rename_lamp(tree);
    commit(tree, "Rename");
    replace(tree, "main.c", "CONFIG_LAMP\n", "CONFIG_LAMPS\n");
    commit(tree, "Fix");
    let checked = run_b4(&["prep", "--check"]);
    let output = checked.stdout + &checked.stderr;
    assert!(
        output.matches("main.c:10: ERROR").count() == 1
            && output.contains("Success: 1, Warning: 0, Error: 1"),
        "{output}"
    );
}

#[test]
fn corrupt_or_stale_cache_does_not_change_the_output() {
    let demo = copy_of(&corpus("demo"));
    let cache = tree(&[]);
    // Files that were written in the last two seconds are not cached.
    std::thread::sleep(std::time::Duration::from_secs(4));
    let run_check = || {
        Run::from(
            command(demo.path())
                .env("XDG_CACHE_HOME", cache.path())
                .args(["check", "--no-confirm"])
                .output()
                .unwrap(),
        )
    };
    let cold = std::thread::scope(|threads| {
        [threads.spawn(run_check), threads.spawn(run_check)]
            .map(|thread| thread.join().unwrap().stdout)
    });
    assert!(cold[0] == cold[1] && run_check().stdout == cold[0]);
    let entries: Vec<_> = std::fs::read_dir(cache.path().join("coroner"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!entries.is_empty());
    for entry in &entries {
        std::fs::write(entry, &std::fs::read(entry).unwrap()[1..]).unwrap();
    }
    let repaired = run_check();
    assert_eq!((&repaired.stdout, repaired.stderr.as_str()), (&cold[0], ""));
    replace(demo.path(), "main.c", "CPU_HOTPLUG /*", "HOTPLUG_CPU /*");
    assert!(!run_check().stdout.contains("main.c"));
    // The evaluated Makefiles are cached too.
    replace(demo.path(), "Makefile", "CONFIG_LAMP)", "CONFIG_LAMPS)");
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert!(run_check().stdout.contains("no configuration builds drivers/lamp.c"));
}
