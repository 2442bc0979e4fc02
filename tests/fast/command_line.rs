//! The command line's contract: streams, formats, exit statuses and messages.

use crate::support::*;

#[test]
fn the_human_report_shows_the_chain_on_its_lines() {
    let run = coroner(&corpus("demo"), &["check", "drivers/lamp.c", "--rule=dead-block"]);
    assert_eq!((run.status, run.stderr.as_str()), (1, ""));
    for text in [
        "error[dead-block]",
        "drivers/lamp.c:5:1",
        "obj-$(CONFIG_LAMP)",
        "LAMP depends on PM",
        "confirmed: cc",
        "1 finding: 0 symbolic, 1 logic",
    ] {
        assert!(run.stdout.contains(text), "{text} is not in\n{}", run.stdout);
    }
}

#[test]
fn short_has_one_line_for_each_finding() {
    let levels = |more: &[&str]| {
        let run = coroner(
            &corpus("demo"),
            &[&["check", "--format=short", "drivers/lamp.c"], more].concat(),
        );
        Vec::from_iter(run.stdout.lines().map(|line| {
            format!("{} {}", line.split(' ').nth(1).unwrap(), line.rsplit(' ').next().unwrap())
        }))
    };
    assert_eq!(levels(&[]), ["ERROR: [dead-block]", "WARNING: [undead-block]"]);
    assert_eq!(levels(&["--no-confirm"]), ["WARNING: [dead-block]", "WARNING: [undead-block]"]);
}

#[test]
fn the_exit_status_depends_on_the_findings() {
    let status =
        |arguments: &[&str]| coroner(&corpus("demo"), &[&["check"], arguments].concat()).status;
    assert_eq!(status(&["drivers/dimmer.c"]), 0);
    assert_eq!(status(&["--rule=undead-block"]), 1);
    assert_eq!(status(&["--rule=undead-block", "--fail-on=error"]), 0);
    assert_eq!(status(&["--no-confirm"]), 3);
    assert_eq!(status(&["--no-confirm", "--fail-on=warning"]), 0);
}

#[test]
fn an_invalid_request_exits_2_and_suggests_valid_values() {
    let (empty, tree) = (tree(&[]), corpus("architectures"));
    let cases: [(&std::path::Path, &[&str], &str); 5] = [
        (empty.path(), &["check"], "Kconfig"),
        (&tree, &["check", "--arch=gamma"], "alpha, beta"),
        (&tree, &["check", "--rule=dead"], "dead-block"),
        (&tree, &["check", "nowhere.c"], "nowhere.c"),
        (&tree, &["model", "--slice=CONFIG_MMV"], "did you mean MMU?"),
    ];
    for (tree, arguments, text) in cases {
        let run = coroner(tree, arguments);
        assert!(
            run.status == 2 && run.stdout.is_empty() && run.stderr.contains(text),
            "{arguments:?}: {}",
            run.stderr
        );
    }
}

#[test]
fn the_root_is_found_from_a_path_or_the_working_directory() {
    let check = |directory: &str, path: &str| {
        let mut command = isolated(env!("CARGO_BIN_EXE_coroner"));
        Run::from(
            command
                .current_dir(corpus(directory))
                .args(["check", "--no-confirm", "--format=short", path])
                .output()
                .unwrap(),
        )
        .stdout
    };
    assert!(check("", "architectures/arch/alpha/setup.c").starts_with("arch/alpha/setup.c:1:"));
    assert_eq!(
        check("architectures/arch/alpha", "setup.c"),
        check("", "architectures/arch/alpha/setup.c")
    );
}

#[test]
fn implications_list_their_source_lines() {
    let run =
        coroner(&corpus("demo"), &["model", "--format=implications", "--slice=CONFIG_DIMMER"]);
    let expected = "DIMMER → LAMP\t# Kconfig:14 Kconfig:12\nLAMP → PM\t# Kconfig:9 Kconfig:11 Kconfig:10\nPM → y\t# Kconfig:3 Kconfig:4\n";
    assert_eq!(run.stdout, expected);
}

#[test]
fn control_characters_are_not_printed() {
    let tree = tree(&[
        ("Kconfig", ""),
        ("a\x1b[2J.c", "#ifdef CONFIG_X /* \x1b]0;title\x07 */\n#endif\n"),
    ]);
    for format in ["--format=human", "--format=short", "--format=json"] {
        let run = coroner(tree.path(), &["check", "--no-confirm", format]);
        assert!(run.status == 3 && !run.stdout.contains(['\x1b', '\x07']), "{:?}", run.stdout);
    }
}

#[test]
fn each_command_has_examples_a_manual_page_and_completions() {
    let (pages, demo) = (tree(&[]), corpus("demo"));
    assert_eq!(coroner(&demo, &["man", "-o", pages.path().to_str().unwrap()]).status, 0);
    let completions = coroner(&demo, &["completions", "bash"]).stdout;
    write(pages.path(), "completions", &completions);
    run(isolated("bash").arg("-n").arg(pages.path().join("completions")));
    let mut pending = vec![Vec::<String>::new()];
    while let Some(words) = pending.pop() {
        let help = run(command(&demo).args(&words).arg("--help")).stdout;
        assert!(
            help.contains("\nExample") && help.contains(&format!("  coroner {}", words.join(" "))),
            "{words:?}"
        );
        assert!(
            read(
                pages.path(),
                &format!("{}.1", [&["coroner".into()], &words[..]].concat().join("-"))
            )
            .contains(".TH")
        );
        assert!(words.iter().all(|word| completions.contains(word)));
        let listed = help
            .split_once("Commands:\n")
            .map_or("", |(_, rest)| rest.split("\n\n").next().unwrap());
        let names = listed
            .lines()
            .filter_map(|line| line.split_whitespace().next())
            .filter(|name| *name != "help");
        pending.extend(names.map(|name| [&words[..], &[name.into()]].concat()));
    }
}

#[test]
fn the_manual_page_and_the_completions_name_the_rules() {
    let page = coroner(&corpus("demo"), &["man"]).stdout;
    for text in
        [".SH RULES", "stub\\-mismatch", ".SH \"EXIT STATUS\"", ".SH ENVIRONMENT", ".SH FILES"]
    {
        assert!(page.contains(text), "{text}");
    }
    let completions = coroner(&corpus("demo"), &["completions", "bash"]).stdout;
    assert!(completions.contains("dead-block undead-block") && completions.contains("arm arm64"));
}

#[test]
fn color_quiet_and_verbose_change_only_the_presentation() {
    let check =
        |flag: &str| coroner(&corpus("demo"), &["check", "--no-confirm", "--no-cache", flag]);
    let plain = check("--color=never");
    let colored = check("--color=always");
    assert!(colored.stdout.contains('\x1b'));
    assert_eq!(strip_ansi_escapes::strip_str(&colored.stdout), plain.stdout);

    let quiet = check("-q");
    let summary = plain.stdout.strip_prefix(&quiet.stdout).unwrap();
    assert!(summary.starts_with("rule ") && quiet.stdout.contains("[dead-block]"));

    let verbose = check("-v");
    assert_eq!((verbose.status, &verbose.stdout), (plain.status, &plain.stdout));
    assert!(plain.stderr.is_empty() && verbose.stderr.contains("time.busy"), "{}", verbose.stderr);
}
