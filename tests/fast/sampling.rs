//! `cover` and `diff`, with the real preprocessor and `conf` as oracles.

use crate::support::sampling::*;
use crate::support::*;

#[test]
fn cover_replaces_only_its_own_files_and_measure_lists_uncovered_blocks() {
    let directory = tree(&[("Kconfig", KCONFIG), ("main.c", SOURCE), ("out/001.config", "mine")]);
    let tree = directory.path();
    let output_directory = tree.join("out");
    coroner(tree, &["cover", "-o", "out"]);
    append(&output_directory, "002.config", "# edited\n");
    coroner(tree, &["cover", "-o", "out", "--limit=1"]);
    assert!(
        list_config_files(&output_directory).len() == 3
            && read(&output_directory, "001.config") == "mine"
            && read(&output_directory, "002.config").ends_with("# edited\n")
    );

    write(tree, "a.config", "CONFIG_A=y\nCONFIG_X=y\n");
    let output = coroner(tree, &["cover", "--measure", "a.config"]).stdout;
    assert!(
        output.contains("main.c:4: left out: none of these") && output.contains("blocks: 2 of 7 "),
        "{output}"
    );
}

#[test]
fn checker_runs_once_per_variant_and_warnings_are_deduplicated() {
    let settings = "[build]\ncommand = \"make\"\nheader = \"config.h\"\n";
    let makefile = "obj-y := main.o plain.o\nCPPFLAGS := -include config.h\nall: $(obj-y)\n";
    let directory = tree(&[
        ("Kconfig", KCONFIG),
        ("main.c", SOURCE),
        ("plain.c", "static int idle;\n"),
        ("Makefile", makefile),
        ("coroner.toml", settings),
    ]);
    for command in [&["make", "CFLAGS=-Wall"][..], &["cc", "-Wall", "-S", "-o", "/dev/null"]] {
        let run = coroner(directory.path(), &[&["cover", "-o", "out", "--"], command].concat());
        let counts = Vec::from_iter(
            run.stdout
                .lines()
                .filter(|line| line.contains("warning:"))
                .map(|line| (line.split(": ").next().unwrap(), line.matches(".config").count())),
        );
        assert_eq!(
            (run.status, counts),
            (1, vec![("main.c:10", 1), ("plain.c:1", 3)]),
            "{}{}",
            run.stdout,
            run.stderr
        );
        assert!(run.stdout.contains("from 4 checks; 2 more"), "{}", run.stdout);
    }
}

#[test]
fn diff_reports_additions_and_replacements_with_paired_functions() {
    let makefile = "obj-y := main.o\nobj-$(CONFIG_X) += fast.o\nobj-$(CONFIG_Y) += small.o\nobj-$(CONFIG_C) += extra.o\n";
    let files = [
        ("Kconfig", KCONFIG),
        ("Makefile", makefile),
        ("main.c", SOURCE),
        ("fast.c", "int take(void) { return 1; }\nint take_many(void) { return 1; }\n"),
        ("small.c", "int take(void) { return 2; }\n"),
        ("extra.c", "int extra;\n"),
        ("a.config", "CONFIG_A=y\nCONFIG_X=y\n"),
        ("b.config", "CONFIG_A=y\nCONFIG_C=y\nCONFIG_Y=y\n"),
    ];
    let expected = "added +extra.c  (C n→y)\nreplaced -fast.c +small.c  (X y→n, Y n→y)\n    on both sides: take\n    only in the first: take_many\n\
        replaced -main.c:8 +main.c:13  (X y→n)\n    on both sides: x\n    only in the first: x_only\nadded +main.c:16  (C n→y, D n→y)\n4 differences: 2 added, 0 removed, 2 replaced\n";
    assert_eq!(coroner(tree(&files).path(), &["diff", "a.config", "b.config"]).stdout, expected);
}

fn run_checker(makefile: &str, checker: &[&str]) -> Run {
    let directory = tree(&[
        ("Kconfig", "config A\n\tbool \"A\"\n"),
        ("first.c", "int first(void) { int unused; return 0; }\n"),
        ("second.c", "int second;\n"),
        ("Makefile", makefile),
        ("coroner.toml", "[build]\ncommand = \"make\"\n"),
    ]);
    coroner(directory.path(), &[&["cover", "-o", "out", "--"], checker].concat())
}

#[test]
fn checker_status_reflects_colored_warnings_and_failures() {
    let makefile = "obj-y := first.o second.o\nall: $(obj-y)\n";
    assert_eq!(run_checker(makefile, &["cc", "-fsyntax-only"]).status, 0);
    assert_eq!(run_checker(makefile, &["false"]).status, 1);
    for checker in [
        &["cc", "-fsyntax-only", "-Wall", "-fdiagnostics-color=always"][..],
        &["make", "CFLAGS=-Wall -fdiagnostics-color=always"],
    ] {
        let run = run_checker(makefile, checker);
        assert!(run.stdout.contains("\nfirst.c:1: warning: unused variable"), "{}", run.stdout);
        assert_eq!(run.status, 1);
    }
}

#[test]
fn checker_that_misses_a_file_is_an_error() {
    let compiler = which::which("cc").unwrap().display().to_string();
    let listed = "obj-y := first.o second.o\nall: $(obj-y)\n";
    for (makefile, expected) in [
        (format!("CC = {compiler}\n{listed}"), "2 files (first.c and second.c)"),
        (format!("{listed}second.o: CC = {compiler}\n"), "1 file (second.c)"),
        (format!("{listed}second.o: absent.h\n"), "1 file (second.c)"),
        ("all:\n\t$(CC) -c first.c second.c\n".into(), "1 file (first.c)"),
    ] {
        let run = run_checker(&makefile, &["cc", "-fsyntax-only"]);
        assert!(
            run.stderr.contains(&format!("cc did not run on {expected}")),
            "{makefile}{}",
            run.stderr
        );
        assert_eq!(run.status, 2);
    }
}
