//! When a campaign reuses a stored result, and when it builds again.

use crate::support::campaigns::*;
use crate::support::*;

const ONE_BUILD: [&str; 2] = ["-n1", "--no-learn"];
const PASSED: &str = "1 build: 1 passed";
const BUILD_FAILED: &str = "1 build: 1 build-failed";
const TEST_FAILED: &str = "1 build: 1 test-failed";

#[test]
fn editing_a_data_file_or_a_build_tool_invalidates_the_results() {
    let fixture = CampaignFixture::new(". ./table.inc && example-generator");
    write(fixture.root(), "table.inc", "true\n");
    fixture.install("example-generator", "#!/bin/sh\nexec example-backend\n");
    fixture.install("example-backend", "#!/bin/sh\nexit 0\n");
    assert_eq!(fixture.run(&ONE_BUILD), PASSED);
    write(fixture.root(), "table.inc", "false\n");
    assert_eq!(fixture.run(&ONE_BUILD), BUILD_FAILED);
    write(fixture.root(), "table.inc", "true\n");
    assert_eq!(fixture.run(&ONE_BUILD), PASSED);
    assert_eq!(fixture.count_rows(), 2);
    fixture.install("example-backend", "#!/bin/sh\nexit 1\n");
    assert_eq!(fixture.run(&ONE_BUILD), BUILD_FAILED);
}

#[test]
fn changing_the_test_scripts_or_their_variables_invalidates_the_results() {
    let fixture = CampaignFixture::new("true");
    write(fixture.external(), "boot test.sh", ". \"$(dirname \"$0\")/library.sh\"\n");
    write(fixture.external(), "library.sh", "[ \"$BOARD\" = good ]\n");
    let script = fixture.external().join("boot test.sh");
    let run_on = |board: &str, unrelated: &str| {
        let mut command = fixture.command(&ONE_BUILD);
        command.args(["--", "sh"]).arg(&script).env("BOARD", board).env("UNRELATED", unrelated);
        run(&mut command).stdout.trim_end().to_owned()
    };
    assert_eq!(run_on("good", "1"), PASSED);
    assert_eq!(run_on("bad", "1"), TEST_FAILED);
    assert_eq!(run_on("good", "2"), PASSED);
    assert_eq!(fixture.count_rows(), 2);
    write(fixture.external(), "library.sh", "[ \"$BOARD\" != good ]\n");
    assert_eq!(run_on("good", "1"), TEST_FAILED);
}

#[test]
fn editing_a_test_named_by_a_relative_path_or_its_directory_invalidates_the_results() {
    let fixture = CampaignFixture::new("true");
    let script = format!("../{}/boot", fixture.external().file_name().unwrap().display());
    let directory = fixture.external().to_str().unwrap();
    for (program, expected) in [("true", PASSED), ("false", TEST_FAILED)] {
        fixture.install("boot", &format!("#!/bin/sh\n{program}\n"));
        write(fixture.external(), "Makefile", format!("all:\n\t{program}\n"));
        for test in [&["--", &script][..], &["--", "make", "-C", directory]] {
            assert_eq!(fixture.run(&[&ONE_BUILD, test].concat()), expected, "{test:?}");
        }
    }
}

#[test]
fn reports_and_logs_in_the_tree_keep_the_results_and_hidden_files_do_not() {
    let fixture = CampaignFixture::new("true");
    fixture.run(&ONE_BUILD);
    for arguments in
        [&["report"][..], &["report", "--format=json"], &["report", "--format=html"], &["export"]]
    {
        let output = run_successfully(fixture.root(), &fixture.database(), arguments);
        write(fixture.root(), &arguments.concat(), output);
    }
    std::fs::copy(fixture.database(), fixture.root().join("copy.db")).unwrap();
    write(fixture.root(), "run.log", "text\n");
    fixture.run(&ONE_BUILD);
    assert_eq!(fixture.count_rows(), 1);
    write(fixture.root(), ".ci/prebuilt.a", "");
    fixture.run(&ONE_BUILD);
    assert_eq!(fixture.count_rows(), 2);
}

#[test]
fn an_edit_during_a_build_discards_its_result() {
    let fixture = CampaignFixture::new("true");
    let edit = format!("echo >>{}/build.sh", fixture.root().display());
    let mut command = fixture.command(&ONE_BUILD);
    let run = Run::from(command.args(["--", "sh", "-c", &edit]).output().unwrap());
    assert!(run.stderr.contains("build.sh changed during the run"), "{}", run.stderr);
    assert_eq!((run.status, fixture.count_rows()), (2, 0));
}

#[test]
fn installing_a_missing_tool_retries_only_the_builds_that_lacked_it() {
    let fixture = CampaignFixture::new("[ -z \"$CONFIG_A\" ] || example-generator");
    write(fixture.external(), "configs/with.config", "CONFIG_A=y\n");
    write(fixture.external(), "configs/without.config", "CONFIG_B=y\n");
    let configs = format!("--configs={}/configs", fixture.external().display());
    let arguments = ["--no-learn", &configs];
    assert_eq!(fixture.run(&arguments), "2 builds: 1 passed, 1 missing-tool");
    let get_passed_build = || {
        query_strings(
            &fixture.database(),
            "SELECT id || seconds FROM builds WHERE origin LIKE 'without%'",
        )
    };
    let passed_build = get_passed_build();
    fixture.install("example-generator", "#!/bin/sh\nexit 0\n");
    assert_eq!(fixture.run(&arguments), "2 builds: 2 passed");
    assert_eq!(get_passed_build(), passed_build);
    assert_eq!(read_report(&fixture.database())["outcomes"], serde_json::json!({"passed": 2}));
}
