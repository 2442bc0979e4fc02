//! Tests that need only cc, make and git, but take several seconds each.

use crate::support::*;

#[test]
fn any_change_invalidates_the_cached_report() {
    let demo = copy_of(&corpus("demo"));
    let cache = tree(&[]);
    let run_check = |extra_arguments: &[&str]| {
        let mut command = command(demo.path());
        command.env("XDG_CACHE_HOME", cache.path());
        command.args(["check", "--no-confirm"]).args(extra_arguments);
        let run = Run::from(command.output().unwrap());
        (run.status, run.stdout, run.stderr)
    };
    let changes: [&dyn Fn(); 3] = [
        &|| append(demo.path(), "Kconfig", "config NEW\n\tbool\n"),
        &|| append(demo.path(), "main.c", "#ifdef CONFIG_GONE\n#endif\n#endif\n"),
        &|| write(demo.path(), "coroner.toml", "ignore = [\"drivers\"]\n"),
    ];
    let mut previous = run_check(&[]);
    for apply_change in changes {
        apply_change();
        // Results for a file that was modified in the last 3 seconds are never cached.
        std::thread::sleep(std::time::Duration::from_millis(3100));
        let expected = run_check(&["--no-cache"]);
        assert_ne!(expected, previous);
        assert_eq!(run_check(&[]), expected, "cache miss");
        assert_eq!(run_check(&[]), expected, "cache hit");
        assert_eq!(run_check(&["--format=json"]), run_check(&["--format=json", "--no-cache"]));
        previous = expected;
    }
    assert!(snapshot(cache.path()).contains("verdict-"));
}

#[test]
fn a_query_past_the_solver_limit_keeps_the_other_findings() {
    // A resolution proof that 13 pigeons do not fit into 12 holes is exponentially long.
    let mut clauses = Vec::new();
    for pigeon in 0..13 {
        let holes: Vec<String> = (0..12).map(|hole| format!("P{pigeon}_{hole}")).collect();
        clauses.push(format!("({})", holes.join("||")));
        for other in 0..pigeon {
            clauses.extend((0..12).map(|hole| format!("!(P{pigeon}_{hole}&&P{other}_{hole})")));
        }
    }
    let source = format!("#if {}\n#endif\n#ifdef CONFIG_TYPO\n#endif\n", clauses.join("&&"));
    let directory = tree(&[("Kconfig", ""), ("a.c", &source)]);
    let run = coroner(directory.path(), &["check", "--no-confirm", "--format=json"]);
    let [finding] = &run.findings()[..] else { panic!("{}", run.stdout) };
    assert_eq!((&finding["rule"], &finding["line"]), (&"dead-block".into(), &3.into()));
    assert!(run.stderr.starts_with("a.c:1: warning: undecided"), "{}", run.stderr);
    assert_eq!((run.status, &run.json()["checked"]["skipped_file_count"]), (3, &1.into()));
}
