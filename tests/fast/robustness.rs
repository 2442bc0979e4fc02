//! Input at and past the limits, unusual paths, I/O errors and unprivileged users.

#[path = "../../fuzz/targets.rs"]
mod fuzz_targets;

use crate::support::*;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

fn run_short_check(tree: &Path) -> Run {
    coroner(tree, &["check", "--no-confirm", "--format=short"])
}

/// Concatenates `text(index)` for each index below `count`.
fn concat_indexed(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

#[test]
fn fuzzer_regression_cases_cause_no_panic() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/cases");
    let files = Vec::from_iter(walkdir::WalkDir::new(cases).min_depth(2).into_iter().flatten());
    assert!(files.len() >= 5);
    for file in files.iter().map(walkdir::DirEntry::path) {
        println!("{}", file.display());
        let target = file.parent().unwrap().file_name().unwrap().to_str().unwrap();
        fuzz_targets::run_target(target, &std::fs::read(file).unwrap());
    }
}

#[test]
fn input_past_a_limit_is_reported_with_its_location() {
    let define_symbol = |index: usize| format!("config O{index}\n\tbool \"O\"\n");
    let chain = concat_indexed(21_000, |index| {
        format!("{}\tdepends on O{}\n", define_symbol(index), index + 1)
    });
    let choice =
        format!("choice\n\tprompt \"C\"\n{}endchoice\n", concat_indexed(2_001, define_symbol));
    let exponential_macro = "a := x\n".to_owned() + &"a += $(a)\n".repeat(40);
    let mut exponential_sources = Vec::from_iter((0..40).map(|index| {
        (format!("Kconfig.{index}"), format!("source \"Kconfig.{}\"\n", index + 1).repeat(2))
    }));
    exponential_sources.push(("Kconfig.40".into(), String::new()));
    exponential_sources.push(("Kconfig".into(), "source \"Kconfig.0\"\n".into()));
    let branches = concat_indexed(2_001, |index| format!("#elif X{index}\n"));
    let nested_blocks = "#ifdef X\n".repeat(300) + &"#endif\n".repeat(300);
    let exponential_variables =
        concat_indexed(40, |index| format!("a{index} = $(a{0}) $(a{0})\n", index + 1));
    let single_file = |file: &str, text: String| vec![(file.to_owned(), text)];
    for (files, expected_message) in [
        (single_file("Kconfig", chain), "dependency chain"),
        (single_file("Kconfig", choice), "members"),
        (single_file("Kconfig", exponential_macro), "1 MiB"),
        (exponential_sources, "200000 files"),
        (single_file("a.c", format!("#if X\n{branches}#endif\n")), "2000 branches"),
        (single_file("a.c", nested_blocks), "deeper than 200"),
        (single_file("Makefile", exponential_variables + "obj-y += $(a0)\n"), "words"),
    ] {
        let directory = tree(&[("Kconfig", "")]);
        for (file, text) in &files {
            write(directory.path(), file, text);
        }
        let run = coroner(directory.path(), &["check", "--no-confirm", "--rule=dead-block"]);
        let first_line = run.stderr.lines().next().unwrap_or_default();
        assert_eq!(run.status, 3, "{expected_message}: {first_line}");
        assert!(first_line.contains(expected_message), "{expected_message}: {first_line}");
        let line_number = first_line.split(':').nth(1).unwrap();
        assert!(line_number.parse::<u32>().is_ok(), "{first_line}");
    }
}

#[test]
fn exponential_expansion_and_mutual_includes_terminate() {
    let makefile = format!("a := x\n{}obj-y += a0.o $(a).o\n", "a := $(a)$(a)\n".repeat(90));
    let directory = tree(&[("Kconfig", ""), ("Makefile", &makefile)]);
    let source = concat_indexed(30, |index| format!("#include \"a{index}.c\"\n"))
        + "#ifdef CONFIG_GONE\n#endif\n";
    for index in 0..30 {
        write(directory.path(), &format!("a{index}.c"), &source);
    }
    assert_eq!(run_short_check(directory.path()).stdout.matches("[dead-block]").count(), 30);
}

#[test]
fn unusual_paths_and_symlinks_give_the_same_findings() {
    let expected = coroner(&corpus("demo"), &["check", "--format=short"]);
    let parent = tree(&[]);
    let root = parent.path().join("my café tree");
    let drivers = parent.path().join("elsewhere");
    run(isolated("cp").arg("-r").arg(corpus("demo")).arg(&root));
    symlink(&root, parent.path().join("link")).unwrap();
    for (target, link) in
        [(".", "itself"), ("..", "up"), ("round", "round"), ("gone.c", "dangling")]
    {
        symlink(target, root.join(link)).unwrap();
    }
    std::fs::rename(root.join("drivers"), &drivers).unwrap();
    symlink(&drivers, root.join("drivers")).unwrap();
    symlink(&root, drivers.join("back")).unwrap();
    for path in [&root, &parent.path().join("link")] {
        let run = coroner(path, &["check", "--format=short"]);
        assert_eq!((run.status, &run.stdout, &run.stderr), (1, &expected.stdout, &expected.stderr));
    }
}

#[test]
fn bare_carriage_returns_are_accepted_in_c_and_reported_in_other_files() {
    let demo = copy_of(&corpus("demo"));
    let expected = run_short_check(&corpus("demo")).stdout;
    let replace_line_feeds =
        |file: &str| write(demo.path(), file, read(demo.path(), file).replace('\n', "\r"));
    replace_line_feeds("drivers/lamp.c");
    assert_eq!(run_short_check(demo.path()).stdout, expected);
    replace_line_feeds("Makefile");
    assert!(run_short_check(demo.path()).stderr.contains("Makefile:1: warning: its lines end"));
    write(demo.path(), "old", "CONFIG_PM=y\rCONFIG_LAMP=y\r");
    for arguments in [["config", "--verify=old"], ["check", "--patch=old"]] {
        assert!(coroner(demo.path(), &arguments).stderr.contains("old:1: its lines end"));
    }
}

#[test]
fn a_closed_pipe_or_a_full_disk_is_an_error_and_no_panic() {
    let open_closed_pipe = || Stdio::from(std::io::pipe().unwrap().1);
    let open_full_device = || Stdio::from(std::fs::File::create("/dev/full").unwrap());
    for arguments in [
        &["check", "--no-confirm"][..],
        &["model"],
        &["rules"],
        &["man"],
        &["completions", "bash"],
        &["mutate"],
    ] {
        for open_stream in [open_closed_pipe, open_full_device] {
            let status = command(&corpus("bad-input"))
                .args(arguments)
                .stdout(open_stream())
                .stderr(open_stream())
                .status()
                .unwrap();
            assert_eq!(status.code(), Some(2), "{arguments:?}");
        }
    }
    // A file size limit of 0 simulates a full disk.
    let work = tree(&[("old.config", "CONFIG_PM=y\n")]);
    let mut limited = isolated("sh");
    limited
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 0; exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_coroner"),
            "-C",
        ])
        .arg(corpus("demo"));
    let status = limited
        .args(["config", "--random", "-o"])
        .arg(work.path().join("old.config"))
        .output()
        .unwrap()
        .status;
    assert_eq!(
        (status.code(), read(work.path(), "old.config").as_str()),
        (Some(2), "CONFIG_PM=y\n")
    );
    assert_eq!(std::fs::read_dir(work.path()).unwrap().count(), 1);
}

#[test]
fn an_unprivileged_user_with_a_read_only_home_confirms_and_runs_a_campaign() {
    let install_directory = tree(&[("home/.keep", "")]);
    let temp_directory = tree(&[]);
    run(isolated("cp")
        .arg("-r")
        .args([corpus("link-errors"), env!("CARGO_BIN_EXE_coroner").into()])
        .arg(install_directory.path()));
    for (directory, mode) in [
        (install_directory.path(), 0o755),
        (&install_directory.path().join("home"), 0o555),
        (temp_directory.path(), 0o777),
    ] {
        std::fs::set_permissions(directory, PermissionsExt::from_mode(mode)).unwrap();
    }
    let run_unprivileged = |arguments: &[&str]| {
        let mut command = std::process::Command::new(install_directory.path().join("coroner"));
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", install_directory.path().join("home"))
            .env("TMPDIR", temp_directory.path());
        if run(isolated("id").arg("-u")).stdout.trim() == "0" {
            command.uid(65534).gid(65534);
        }
        Run::from(
            command
                .current_dir(install_directory.path().join("link-errors"))
                .args(arguments)
                .output()
                .unwrap(),
        )
    };
    let check = run_unprivileged(&["check", "--format=short"]);
    let expected = coroner(&corpus("link-errors"), &["check", "--format=short"]);
    assert_eq!((check.status, check.stdout, check.stderr), (1, expected.stdout, String::new()));
    let campaign = run_unprivileged(&[
        "campaign",
        "run",
        "-n4",
        "--db",
        temp_directory.path().join("a.db").to_str().unwrap(),
    ]);
    assert!(
        campaign.status == 0
            && campaign.stdout.starts_with("4 builds")
            && campaign.stdout.contains("passed"),
        "{}",
        campaign.stderr
    );
    std::fs::set_permissions(
        install_directory.path().join("home"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
}
