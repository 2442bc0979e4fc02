//! Tests of `stats`, the HTML report and the exported models.

use crate::support::stats_export::*;
use crate::support::*;
use serde_json::json;

fn collect_finding_lines(run: &Run) -> Vec<u64> {
    run.findings().iter().map(|finding| finding["line"].as_u64().unwrap()).collect()
}

#[test]
fn count_modes_give_different_totals() {
    let files = [
        ("Kconfig", &*format!("{KCONFIG}source \"arch/$(SRCARCH)/Kconfig\"\n")),
        ("arch/one/Kconfig", "config WIDE\n\tbool \"Wide\"\n"),
        ("arch/two/Kconfig", ""),
        ("fs/a.c", NESTED),
        ("net_&_%/b.c", "#ifdef CONFIG_GONE\n#elif defined(CONFIG_WIDE)\n#endif\n#if 0\n#endif\n"),
    ];
    let tree = tree(&files);
    let total = |count: &str| {
        let total = run_stats(tree.path(), &["--format=json", count]).json()["total"].clone();
        ["blocks", "logic", "symbolic", "dead", "undead"]
            .map(|column| total[column].as_u64().unwrap())
    };
    assert_eq!(total("--count=findings"), [6, 1, 1, 2, 0]);
    assert_eq!(total("--count=arms"), [6, 3, 1, 3, 1]);
    assert_eq!(total("--count=architectures"), [6, 4, 1, 4, 1]);
    let model = &run_stats(tree.path(), &["--format=json"]).json()["model"];
    assert_eq!([&model["options"], &model["dependencies"], &model["implications"]], [3, 1, 1]);
    assert!(
        run_stats(tree.path(), &["--format=latex"])
            .stdout
            .contains("\nnet\\_\\&\\_\\% & 3 & 0 & 1 &")
    );
    assert!(run_stats(tree.path(), &["--format=csv"]).stdout.contains("\nfs,3,1,0,"));
    assert_eq!(
        coroner(&corpus("demo"), &["stats", "--format=json"]).json()["total"]["unconfirmed"],
        0
    );
}

#[test]
fn check_accepts_an_external_model_or_no_model() {
    let model = "UNDERTAKER_SET ALWAYS_ON \"CORE\"\nUNDERTAKER_SET CONFIGURATION_SPACE_REGEX \"^HAVE_\"\n\
                 HAVE_A \"HAVE_B && HAVE_X\"\nHAVE_B \"HAVE_C\"\nHAVE_C \"(HAVE_A)\"\nHAVE_X\nHAVE_Y\nCORE \"!HAVE_Y\"\nFILE_main.c \"CORE\"\n";
    let conditions = [
        "defined(HAVE_C) && !defined(HAVE_X)",
        "defined(HAVE_Y)",
        "defined(HAVE_Z)",
        "defined(OTHER) && !defined(OTHER)",
        "defined(HAVE_X)",
        "defined(OTHER)",
    ];
    let source =
        String::from_iter(conditions.map(|condition| format!("#if {condition}\n#endif\n")));
    let tree = tree(&[
        ("main.c", &source),
        ("m.model", model),
        ("off", "HAVE_X\n"),
        ("bad.model", "A\nB \"A &&\"\n"),
    ]);
    let check = |extra_arguments: &[&str]| {
        coroner(
            tree.path(),
            &[&["check", "--no-confirm", "--format=json", BLOCK_RULES], extra_arguments].concat(),
        )
    };
    assert_eq!(collect_finding_lines(&check(&[])), [7]);
    let run = check(&["--model=m.model"]);
    assert_eq!(
        Vec::from_iter(run.findings().iter().map(|finding| finding["cause"].clone())),
        ["kconfig", "kconfig", "missing", "code"]
    );
    assert_eq!(
        collect_finding_lines(&check(&["--model=m.model", "--blacklist=off"])),
        [1, 3, 5, 7, 9]
    );
    let broken = check(&["--model=bad.model"]);
    assert!(broken.status == 2 && broken.stderr.contains("bad.model:2"), "{}", broken.stderr);
}

#[test]
fn whitelist_applies_to_confirmation_builds() {
    let copy = copy_of(&corpus("demo"));
    write(copy.path(), "on", "CONFIG_PM\n");
    write(copy.path(), "main.c", "#ifndef CONFIG_PM\n#endif\nint main(void) { return 0; }\n");
    let check = |extra_arguments: &[&str]| {
        coroner(copy.path(), &[&["check", "main.c", "--format=json"], extra_arguments].concat())
    };
    assert_eq!(check(&[]).status, 0);
    assert_eq!(check(&["--whitelist=on"]).status, 1);
}

#[test]
fn unknown_dialect_error_gives_the_line() {
    let run = coroner(tree(&[("coroner.toml", "\ndialect = \"bussybox\"\n")]).path(), &["check"]);
    assert!(
        run.status == 2
            && run.stderr.contains("line 2")
            && run.stderr.contains("busybox, coreboot"),
        "{}",
        run.stderr
    );
}

#[test]
fn exported_model_and_conditions_match_the_tree() {
    let demo = corpus("demo");
    let exported =
        coroner(&demo, &["model", "--format=json", "--presence", "drivers/lamp.c"]).json();
    assert_eq!(
        [&exported["files"][0]["condition"], &exported["files"][0]["blocks"][0]["condition"]],
        ["LAMP", "!PM"]
    );
    assert!(
        exported["options"]
            .as_array()
            .unwrap()
            .iter()
            .any(|symbol| symbol["name"] == "LAMP" && symbol["implication"] == json!("PM"))
    );

    let directory = tree(&[(
        "demo.model",
        &coroner(&demo, &["model", "--format=undertaker", "--presence"]).stdout,
    )]);
    let check = |extra_arguments: &[&str]| {
        collect_finding_lines(&coroner(
            &demo,
            &[&["check", "--no-confirm", "--format=json", BLOCK_RULES], extra_arguments].concat(),
        ))
    };
    assert_eq!(
        check(&["--model", directory.path().join("demo.model").to_str().unwrap()]),
        check(&[])
    );
}
