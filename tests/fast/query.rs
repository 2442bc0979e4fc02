//! `why`, and `config` with requests.

use crate::support::*;

#[track_caller]
fn assert_output(run: &Run, status: i32, expected: &[&str]) {
    let output = format!("{}{}", run.stdout, run.stderr);
    assert!(
        run.status == status && expected.iter().all(|text| output.contains(text)),
        "status {}, expected {status} and {expected:?}\n{output}",
        run.status
    );
}

#[test]
fn why_prints_the_simplified_condition_of_a_line() {
    let run_why = |tree: &str, location: &str| coroner(&corpus(tree), &["why", location]);
    assert_output(
        &run_why("kbuild", "parts/second.c"),
        0,
        &["    BUS && EXTRA\n", "BUS=y EXTRA=y"],
    );
    assert_output(&run_why("kbuild", "sideways.c:1"), 0, &["    BUS=m\n", "MODULES=y BUS=m"]);
    assert_output(&run_why("kbuild", "shared.c"), 0, &["    CORE || EXTRA\n"]);
    assert_output(
        &run_why("architectures", "drivers/generic.c:3"),
        0,
        &["    !MMU\n", "architectures:\n    beta\n"],
    );
    assert_output(
        &run_why("demo", "drivers/lamp.c:6"),
        1,
        &["no configuration compiles it", "Kconfig:11: LAMP depends on PM"],
    );
    assert_output(&run_why("demo", "main.c:99"), 2, &["only 14 lines"]);
}

#[test]
fn why_explains_a_symbol_and_a_configuration() {
    let directory = tree(&[
        ("on", "CONFIG_PM=y\r\nCONFIG_STALE=y\r\nCONFIG_LAMP=yes\r\n"),
        ("off", "CONFIG_LAMP=y\n"),
    ]);
    let run_why = |subject: &str, config: &str| {
        coroner(
            &corpus("demo"),
            &["why", subject, "--config", directory.path().join(config).to_str().unwrap()],
        )
    };
    let expected = [
        "Kconfig:14: bool",
        "DIMMER is enabled only if LAMP",
        "drivers/dimmer.c",
        "drivers/lamp.c:8",
        "DIMMER=y: LAMP selects it",
        "    LAMP=n\n",
    ];
    assert_output(&run_why("CONFIG_DIMMER", "on"), 0, &expected);
    assert_output(
        &run_why("LAMP", "off"),
        0,
        &["LAMP=n: it depends on PM", "the file sets y", "PM=y LAMP=y"],
    );
    assert_output(&run_why("main.c:11", "on"), 0, &["compiles it"]);
    assert_output(
        &run_why("main.c:11", "off"),
        1,
        &["does not compile it", "LAMP=n", "PM=y LAMP=y"],
    );
    assert_output(&run_why("LAMB", "on"), 2, &["did you mean LAMP?"]);
}

#[test]
fn config_satisfies_requests_or_reports_conflicting_lines() {
    let directory = tree(&[("from", "CONFIG_COUNT=5\nCONFIG_BOARD=y\n"), ("out", "precious")]);
    let [input_path, output_path] =
        ["from", "out"].map(|name| directory.path().join(name).display().to_string());
    let run_config = |requests: &[&str]| {
        coroner(
            &corpus("kconfig-rules"),
            &[&["config", "--from", &input_path, "-o", &output_path], requests].concat(),
        )
    };
    assert_output(
        &run_config(&["--set=CAREFUL=y", "--set=GPIO=n", "--set=GENTLE=y"]),
        1,
        &["CAREFUL=y and GPIO=n together", "depends on GPIO"],
    );
    assert_output(&run_config(&["--set=COUNT=9"]), 1, &["range 1 8"]);
    assert_output(&run_config(&["--set=BOARD=m"]), 2, &["did you mean y?"]);
    assert_output(&run_config(&["--set=CARELES=y"]), 2, &["did you mean CARELESS?"]);
    assert_eq!(read(directory.path(), "out"), "precious");

    assert_output(
        &run_config(&["--set=CONFIG_CARELESS=m"]),
        0,
        &["CARELESS: n → m  (requested)", "DIMMER: n → m  (CARELESS selects it)", "GPIO: n →"],
    );
    let written = read(directory.path(), "out");
    assert!(
        ["COUNT=5", "BOARD=y", "MODULES=y", "CARELESS=m"]
            .iter()
            .all(|line| written.contains(&format!("CONFIG_{line}\n"))),
        "{written}"
    );
    assert_output(
        &run_config(&["--set=CARELESS=y", "--set=GPIO=n"]),
        0,
        &["conf will warn of unmet dependencies for DIMMER"],
    );
}

#[test]
fn one_file_may_be_a_module_while_another_is_built_in() {
    let directory = tree(&[]);
    let output_path = directory.path().join("out").display().to_string();
    let run = coroner(
        &corpus("kbuild"),
        &["config", "--include=sideways.c:1", "--include=core.c", "-o", &output_path],
    );
    assert_output(&run, 0, &["BUS: n → m", "CORE: n → y"]);
}

#[test]
fn rules_page_matches_the_generated_markdown() {
    let run = coroner(&corpus("demo"), &["rules", "--markdown"]);
    assert!(
        run.stdout == include_str!("../../docs/rules.md"),
        "run `coroner rules --markdown >docs/rules.md`"
    );
}
