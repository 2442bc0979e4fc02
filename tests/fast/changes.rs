//! Patches, commits, the index, baselines and settings, on the demo tree.

use crate::support::changes::*;
use crate::support::*;
use std::path::Path;

const RENAME_FINDING: [&str; 1] = ["new dead-block main.c:10"];

fn summarize_findings(run: &Run) -> Vec<String> {
    let get_text = |value: &serde_json::Value| value.as_str().unwrap_or("-").to_owned();
    run.findings()
        .iter()
        .map(|finding| {
            format!(
                "{} {} {}:{}",
                get_text(&finding["change"]),
                get_text(&finding["rule"]),
                get_text(&finding["path"]),
                finding["line"]
            )
        })
        .collect()
}

fn run_check(tree: &Path, arguments: &[&str]) -> Run {
    coroner(tree, &[&["check", "--format=json", "--no-confirm"], arguments].concat())
}

fn check_patch(tree: &Path, patch: impl AsRef<[u8]>) -> Run {
    let directory = crate::support::tree(&[]);
    write(directory.path(), "patch", patch);
    let input = std::fs::File::open(directory.path().join("patch")).unwrap();
    command(tree)
        .args(["check", "--format=json", "--no-confirm", "--patch=-"])
        .stdin(input)
        .output()
        .unwrap()
        .into()
}

#[test]
fn index_commit_and_patch_give_the_same_findings() {
    let demo = create_demo_repository();
    let tree = demo.path();
    rename_lamp(tree);
    let patch = git(tree, &["diff"]);
    assert_eq!(run_check(tree, &["--staged"]).status, 0);
    assert_eq!(
        summarize_findings(&check_patch(tree, &patch)),
        RENAME_FINDING,
        "a patch that is already applied"
    );
    git(tree, &["add", "-A"]);
    // Unstaged edits and untracked files are ignored.
    replace(tree, "main.c", "CONFIG_LAMP\n", "CONFIG_LAMPS\n");
    write(tree, "Kconfig.old", "config LAMP\n\tbool\n");
    let before = snapshot(tree);
    let staged = coroner(tree, &["check", "--staged", "--format=json"]);
    assert_eq!(
        (staged.status, summarize_findings(&staged)),
        (1, RENAME_FINDING.map(String::from).into())
    );
    assert_eq!(
        staged.findings()[0]["caused_by"]["message"],
        "the change removes `config LAMP` here"
    );
    assert!(snapshot(tree) == before, "the tree or git's state was changed");

    git(tree, &["commit", "-qm", "Rename"]);
    assert_eq!(summarize_findings(&run_check(tree, &["--git=HEAD"])), RENAME_FINDING);
    assert_eq!(summarize_findings(&check_patch(&corpus("demo"), &patch)), RENAME_FINDING);
    let reverted = check_patch(tree, git(tree, &["diff", "--", "main.c"]));
    assert_eq!(reverted.status, 0, "{}", reverted.stdout);
}

#[test]
fn mail_encodings_of_a_patch_give_the_same_findings() {
    let demo = create_demo_repository();
    rename_lamp(demo.path());
    commit(demo.path(), "Rename");
    let diff = git(demo.path(), &["diff", "HEAD^"]);
    let mbox = git(demo.path(), &["format-patch", "--stdout", "--cover-letter", "-1"]);
    let format_mail = |encoding: &str, body: &str| {
        format!(
            "From: a@example.org\nSubject: [PATCH] Rename\nContent-Transfer-Encoding: {encoding}\n\n{body}"
        )
    };
    write(demo.path(), "diff", &diff);
    let forms = [
        mbox.replace('\n', "\r\n"),
        mbox,
        format_mail("base64", &run(isolated("base64").arg(demo.path().join("diff"))).stdout),
        format_mail(
            "quoted-printable",
            &diff.replace('=', "=3D").replace("\n \n", "\n=20\n").replace("config", "con=\nfig"),
        ),
        diff.replace("\n \n", "\n\n").replace('\t', "        "),
        git(demo.path(), &["diff", "--no-prefix", "-U0", "HEAD^"]),
        diff.lines()
            .filter(|line| !line.starts_with("diff") && !line.starts_with("index"))
            .map(|line| format!("{line}\n"))
            .collect(),
    ];
    for form in forms {
        assert_eq!(
            summarize_findings(&check_patch(&corpus("demo"), &form)),
            RENAME_FINDING,
            "{form}"
        );
    }
    let invalid_patches = [
        (diff.replace("Lamp driver", "Other driver"), "hunk 1 of Kconfig does not apply"),
        (diff.replace("Lamp driver", "Lamp\ndriver"), "wrapped"),
        (diff.replace("/Kconfig", "/../Kconfig"), "outside the tree"),
        ("not a patch\n".into(), "no unified diff"),
    ];
    for (patch, text) in invalid_patches {
        let run = check_patch(&corpus("demo"), patch);
        assert!(run.status == 2 && run.stderr.contains(text), "{text}: {}", run.stderr);
    }
    assert_eq!(
        [
            check_patch(demo.path(), "").status,
            run_check(demo.path(), &["--git=HEAD..HEAD"]).status,
            run_check(demo.path(), &["--git=nope"]).status
        ],
        [2, 0, 2]
    );
}

#[test]
fn findings_survive_moved_lines_and_renamed_files() {
    let demo = create_demo_repository();
    let tree = demo.path();
    let directory = crate::support::tree(&[]);
    let list_fingerprints = || {
        Vec::from_iter(
            run_check(tree, &[]).findings().iter().map(|finding| finding["fingerprint"].clone()),
        )
    };
    let baseline = directory.path().join("baseline").display().to_string();
    let before = list_fingerprints();
    assert_eq!(run_check(tree, &["--write-baseline", &baseline]).status, 0);
    git(tree, &["mv", "drivers/lamp.c", "drivers/light.c"]);
    write(tree, "drivers/light.c", format!("/* moved */\n{}", read(tree, "drivers/light.c")));
    replace(tree, "Makefile", "lamp.o", "light.o");
    commit(tree, "Move");
    assert_eq!(list_fingerprints(), before);
    assert_eq!(summarize_findings(&run_check(tree, &["--git=HEAD"])), [""; 0]);
    assert_eq!(
        summarize_findings(&check_patch(&corpus("demo"), git(tree, &["diff", "-M", "HEAD^"]))),
        [""; 0]
    );

    replace(tree, "main.c", "CPU_HOTPLUG /*", "HOTPLUG_CPU /*");
    write(
        tree,
        "drivers/light.c",
        format!("#ifndef CONFIG_PM\nint another;\n#endif\n{}", read(tree, "drivers/light.c")),
    );
    commit(tree, "Fix one, add one");
    assert_eq!(
        summarize_findings(&run_check(tree, &["--git=HEAD"])),
        [
            "new dead-block drivers/light.c:1",
            "fixed unused-option Kconfig:6",
            "fixed dead-block main.c:7"
        ]
    );
    assert_eq!(
        summarize_findings(&run_check(tree, &["--baseline", &baseline])),
        ["- dead-block drivers/light.c:1"]
    );
}

#[test]
fn baseline_format_1_is_accepted_and_format_2_is_rejected() {
    let baseline = corpus("demo.baseline");
    assert_eq!(run_check(&corpus("demo"), &["--baseline", baseline.to_str().unwrap()]).status, 0);
    let newer = tree(&[("baseline", "# coroner baseline 2\n")]);
    assert_eq!(
        run_check(
            &corpus("demo"),
            &["--baseline", newer.path().join("baseline").to_str().unwrap()]
        )
        .status,
        2
    );
}

#[test]
fn series_attributes_findings_and_transient_failures_to_commits() {
    let demo = create_demo_repository();
    let tree = demo.path();
    append(tree, "Kconfig", "\tdepends on HOTPLUG_CPU\n");
    append(tree, "main.c", "#ifdef CONFIG_PASSING\n#endif\n");
    commit(tree, "Break");
    rename_lamp(tree);
    commit(tree, "Rename");
    replace(tree, "Kconfig", "\tdepends on HOTPLUG_CPU\n", "");
    replace(tree, "main.c", "#ifdef CONFIG_PASSING\n#endif\n", "");
    commit(tree, "Fix");
    let series = crate::support::tree(&[]);
    git(tree, &["format-patch", "--cover-letter", "-3", "-o", series.path().to_str().unwrap()]);
    for run in [
        run_check(tree, &["--git=HEAD~3.."]),
        run_check(&corpus("demo"), &["--patch", series.path().to_str().unwrap()]),
    ] {
        let get_last_word = |value: &serde_json::Value| {
            value.as_str().map_or("-", |text| text.rsplit(' ').next().unwrap()).to_owned()
        };
        let attributions = run
            .findings()
            .iter()
            .map(|finding| {
                [&finding["rule"], &finding["commit"], &finding["mended_by"]]
                    .map(get_last_word)
                    .join(" ")
            })
            .collect::<Vec<_>>();
        assert_eq!(attributions, ["unmet-dependency Break Fix", "dead-block Rename -"]);
    }
}

#[test]
fn settings_apply_but_not_those_that_the_change_adds() {
    let demo = create_demo_repository();
    let tree = demo.path();
    write(
        tree,
        "coroner.toml",
        format!("rules = [\"dead-block\"]\nignore = [\"main.c\"]\n{}", read(tree, "coroner.toml")),
    );
    assert_eq!(summarize_findings(&run_check(tree, &[])), ["- dead-block drivers/lamp.c:5"]);
    rename_lamp(tree);
    git(tree, &["add", "-A"]);
    assert_eq!(summarize_findings(&run_check(tree, &["--staged"])), RENAME_FINDING);
    write(tree, "coroner.toml", "sandbox = false\n");
    assert_eq!(run_check(tree, &[]).status, 2);

    let user =
        crate::support::tree(&[("coroner/coroner.toml", "ignore = [\"drivers\", \"Make*\"]\n")]);
    let arguments = ["check", "--no-confirm", "--format=json"];
    let run = Run::from(
        command(&corpus("demo"))
            .env("XDG_CONFIG_HOME", user.path())
            .args(arguments)
            .output()
            .unwrap(),
    );
    assert_eq!(summarize_findings(&run), ["- dead-block main.c:7"]);
}

#[test]
fn configurations_together_compile_every_changed_line() {
    let demo = create_demo_repository();
    append(demo.path(), "main.c", "#ifdef CONFIG_HOTPLUG_CPU\nint a;\n#else\nint b;\n#endif\n");
    append(demo.path(), "drivers/dimmer.c", "int c;\n");
    append(demo.path(), "drivers/strobe.c", "int d;\n");
    commit(demo.path(), "Add");
    let run = coroner(demo.path(), &["config", "--git=HEAD", "-o", "out"]);
    assert!(run.stdout.contains("drivers/strobe.c:5: left out"), "{}{}", run.stdout, run.stderr);
    let configs = read(demo.path(), "out") + &read(demo.path(), "out.2");
    assert!(
        ["CONFIG_HOTPLUG_CPU=y", "CONFIG_HOTPLUG_CPU is not set", "CONFIG_DIMMER=y"]
            .iter()
            .all(|line| configs.matches(line).count() == 1)
    );
    assert!(!demo.path().join("out.3").exists());
}
