//! Tests of `campaign`, mostly on `corpus/campaign`, which has five injected bugs.

use crate::support::campaigns::*;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Returns the message prefix and the cause of each bug, in the order in which the build fails.
fn list_injected_bugs() -> [(&'static str, Value); 5] {
    [
        ("main.c: #error", json!({"SLEEP": "y", "WATCHDOG": "y", "CLOCK": "n"})),
        ("wind.c: ", json!({"WIND": "y", "NAUTICAL": "y"})),
        ("display.c: ", json!({"BACKLIGHT": "y", "SOLAR": "y"})),
        ("undefined reference to 'checksum'", json!({"RADIO_RETRY": "y", "CHECKSUM": "n"})),
        ("station-typeset is not installed", json!({"MANUAL": "y"})),
    ]
}

#[test]
fn campaign_of_200_builds_finds_all_causes_and_masking_and_predicts_new_builds() {
    let campaign_tree = corpus("campaign");
    let work_directory = tree(&[]);
    let database = work_directory.path().join("a.db");
    let test_database = work_directory.path().join("b.db");
    let before = snapshot(&campaign_tree);
    run_successfully(&campaign_tree, &database, &["run", "-n200", "--seed=1"]);
    let reduced_report = read_report(&database);
    assert_eq!(
        (&reduced_report["builds"], reduced_report["clusters"].as_array().unwrap().len()),
        (&json!(200), 5)
    );
    assert!(reduced_report["failures"].as_u64().unwrap() < 30, "verified causes are avoided");
    for (index, (message, cause)) in list_injected_bugs().iter().enumerate() {
        let cluster = find_cluster(&reduced_report, message);
        assert_eq!((&cluster["cause"], &cluster["verified"]), (cause, &json!(true)));
        assert_eq!(cluster["kind"], if index == 4 { "environment" } else { "tree" });
        for (later, _) in &list_injected_bugs()[index + 1..] {
            let is_expected_masking = |pair: &Value| {
                pair["first"] == cluster["id"]
                    && pair["masked"] == find_cluster(&reduced_report, later)["id"]
                    && pair["dominates"] == true
            };
            assert!(
                reduced_report["masking"].as_array().unwrap().iter().any(is_expected_masking),
                "{message} masks {later}"
            );
        }
    }

    // Without experiments the same causes follow from statistics, and these builds are the test set.
    run_successfully(&campaign_tree, &test_database, &["run", "-n200", "--seed=2", "--no-learn"]);
    let statistical_report = read_report(&test_database);
    for (message, cause) in list_injected_bugs() {
        let cluster = find_cluster(&statistical_report, message);
        assert_eq!((&cluster["cause"], &cluster["verified"]), (&cause, &json!(false)), "{message}");
    }
    let csv = run_successfully(&campaign_tree, &test_database, &["export", "--options"]);
    let mut counts = [[0.0; 2]; 2];
    for row in csv::Reader::from_reader(csv.as_bytes())
        .deserialize::<std::collections::BTreeMap<String, String>>()
    {
        let row = row.unwrap();
        let matches_cause = |cluster: &Value| {
            cluster["cause"].as_object().unwrap().iter().all(|(name, value)| row[name] == *value)
        };
        let is_predicted = reduced_report["clusters"].as_array().unwrap().iter().any(matches_cause);
        counts[usize::from(row["outcome"] != "passed")][usize::from(is_predicted)] += 1.0;
    }
    let accuracy = [0, 1]
        .map(|class| counts[class][class] / counts[class].iter().sum::<f64>())
        .iter()
        .sum::<f64>()
        / 2.0;
    println!("balanced accuracy {accuracy} from {counts:?}");
    assert!(accuracy >= 0.95);

    let merged_database = work_directory.path().join("all.db");
    for _ in 0..2 {
        run_successfully(
            &campaign_tree,
            &merged_database,
            &["merge", database.to_str().unwrap(), test_database.to_str().unwrap()],
        );
        let merged = read_report(&merged_database);
        assert_eq!(
            (&merged["builds"], &merged["experiments"]),
            (&json!(400), &reduced_report["experiments"])
        );
        assert!(
            list_injected_bugs()
                .iter()
                .all(|(message, cause)| find_cluster(&merged, message)["cause"] == *cause)
        );
    }
    assert_eq!(snapshot(&campaign_tree), before);
}

#[test]
fn two_bugs_injected_into_linux_give_two_clusters_with_their_symbols() {
    let copy = linked_copy_of(&linux("6.12"));
    let work_directory = tree(&[]);
    for (file, symbol, line) in [
        ("drivers/iio/light/Kconfig", "LTRF216A", "\tselect REGMAP_I2C\n"),
        ("drivers/hwmon/Kconfig", "SENSORS_G760A", "\tdepends on I2C\n"),
    ] {
        let text = read(copy.path(), file);
        let (before, entry) = text.split_at(text.find(&format!("config {symbol}\n")).unwrap());
        write(copy.path(), file, before.to_owned() + &entry.replacen(line, "", 1));
    }
    for (name, symbols) in [
        ("fan", "HWMON SENSORS_G760A"),
        ("fan-with-bus", "HWMON SENSORS_G760A I2C"),
        ("light", "I2C IIO LTRF216A"),
        ("light-with-map", "I2C IIO LTRF216A LTR501"),
        ("neither", "HWMON IIO"),
    ] {
        let mut config = command(copy.path());
        config.args(["config", "-o"]).arg(work_directory.path().join(format!("{name}.config")));
        run(config.args(symbols.split(' ').map(|symbol| format!("--set={symbol}=y"))));
    }
    let targets = ["--target=drivers/hwmon/g760a.o", "--target=drivers/iio/light/ltrf216a.o"];
    let database_directory = tree(&[]);
    let database = database_directory.path().join("a.db");
    let output = run_successfully(
        copy.path(),
        &database,
        &[
            "run",
            "--no-learn",
            "--configs",
            work_directory.path().to_str().unwrap(),
            targets[0],
            targets[1],
        ],
    );
    assert_eq!(output, "5 builds: 2 passed, 1 skipped, 2 build-failed\n");
    let report = read_report(&database);
    let causes = BTreeSet::from_iter(
        report["clusters"].as_array().unwrap().iter().map(|cluster| cluster["cause"].to_string()),
    );
    let expected =
        [json!({"I2C": "n", "SENSORS_G760A": "y"}), json!({"LTRF216A": "y", "REGMAP": "n"})];
    assert_eq!(causes, BTreeSet::from(expected.map(|cause| cause.to_string())));
}

#[test]
fn composite_linux_targets_build_in_a_directory_that_its_parent_does_not_enter() {
    let copy = linked_copy_of(&linux("6.12"));
    let work_directory = tree(&[]);
    // drivers/Makefile enters this directory directly, not through drivers/input.
    let get_path = |name: &str| format!("drivers/input/serio/{name}");
    let object_lists = "obj-m += loose.o\nloose-y := one.o\nobj-y += fixed.o\nfixed-y := two.o\n";
    append(
        copy.path(),
        &get_path("Makefile"),
        &format!("{object_lists}ccflags-y += -DOWN_FLAG=0\n"),
    );
    let source = "#include <linux/module.h>\nMODULE_LICENSE(\"GPL\");\n\
                  static int __used use(void) { return OWN_FLAG + !try_module_get(0); }\n";
    for name in ["one.c", "two.c"] {
        write(copy.path(), &get_path(name), source);
    }
    let set_arguments =
        ["MODULES", "MODULE_UNLOAD", "INPUT", "SERIO"].map(|symbol| format!("--set={symbol}=y"));
    run(command(copy.path())
        .args(["config", "-o"])
        .arg(work_directory.path().join("a.config"))
        .args(set_arguments));

    let targets = ["loose.ko", "fixed.o"].map(|name| format!("--target={}", get_path(name)));
    let database_directory = tree(&[]);
    let configs = work_directory.path().to_str().unwrap();
    let database = database_directory.path().join("a.db");
    let arguments = ["run", "--no-learn", "--configs", configs];
    let output = run_successfully(
        copy.path(),
        &database,
        &[&arguments[..], &[&targets[0], &targets[1]]].concat(),
    );
    assert_eq!(output, "1 build: 1 passed\n", "{:#}", read_report(&database));
}

#[test]
fn resumed_campaign_equals_uninterrupted_one_and_concurrent_runs_store_no_duplicates() {
    let campaign_tree = corpus("campaign");
    let work_directory = tree(&[]);
    let [uninterrupted, killed] =
        ["whole.db", "killed.db"].map(|name| work_directory.path().join(name));
    run_successfully(&campaign_tree, &uninterrupted, &["run", "-n20", "-j1"]);
    let spawn_run = |count: &str| {
        let mut command = command(&campaign_tree);
        command
            .args(["campaign", "run", count, "--db"])
            .arg(&killed)
            .env("TMPDIR", work_directory.path());
        command.stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    for build_count in [3, 15] {
        let mut child = spawn_run("-n20");
        wait_until(|| query_strings(&killed, "SELECT origin FROM builds").len() >= build_count);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert!(spawn_run("-n20").wait().unwrap().success());
    assert_eq!(
        (read_samples(&killed).len(), read_samples(&killed)),
        (20, read_samples(&uninterrupted))
    );
    assert!(
        [spawn_run("-n40"), spawn_run("-n40")]
            .iter_mut()
            .all(|child| child.wait().unwrap().success())
    );
    assert_eq!(read_samples(&killed).len(), 40);
    let entries = Vec::from_iter(
        std::fs::read_dir(work_directory.path()).unwrap().map(|entry| entry.unwrap().file_name()),
    );
    assert_eq!(
        entries.len(),
        2,
        "the temporary directories of the killed runs must be removed: {entries:?}"
    );
}

#[test]
fn timeout_full_disk_and_flaky_test_are_not_classified_as_tree_bugs() {
    let build = "[ -z \"$CONFIG_HANG\" ] || sleep 1000\n\
        [ -z \"$CONFIG_FULL\" ] || { echo 'a.c:1:1: fatal error: error writing to x.s: No space left on device'; exit 1; }";
    let project = create_script_tree("HANG FULL FLAKY BAD", build);
    let work_directory = tree(&[]);
    for name in ["HANG", "FULL", "FLAKY", "BAD", "NONE"] {
        write(
            work_directory.path(),
            &format!("configs/{name}.config"),
            format!("CONFIG_{name}=y\r\n"),
        );
    }
    let test = format!(
        ". $KCONFIG_CONFIG; [ -z \"$CONFIG_BAD\" ] || {{ echo '=FAIL <script>'; exit 1; }}; [ -z \"$CONFIG_FLAKY\" ] || ! mkdir {}/once",
        work_directory.path().display()
    );
    let database = work_directory.path().join("a.db");
    let configs = work_directory.path().join("configs");
    let output = run_successfully(
        project.path(),
        &database,
        &["run", "--timeout=3", "--configs", configs.to_str().unwrap(), "--", "sh", "-c", &test],
    );
    assert_eq!(output, "5 builds: 1 passed, 1 test-failed, 1 flaky, 1 exhausted, 1 timed-out\n");
    let report = read_report(&database);
    assert_eq!(find_cluster(&report, "test: =FAIL")["cause"], json!({"BAD": "y"}));
    assert_eq!(find_cluster(&report, "the build was stopped")["kind"], "environment");
    let page = run_successfully(project.path(), &database, &["report", "--format=html"]);
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && page.contains("<svg"));
}

#[test]
fn illegal_label_excludes_its_combination_and_likely_bugs_rank_first() {
    let build = "[ -z \"$CONFIG_A\" ] || [ -z \"$CONFIG_B\" ] || { echo 'error: two consoles'; exit 1; }\n\
        [ -z \"$CONFIG_C\" ] || [ -n \"$CONFIG_D\" ] || { echo 'error: real'; exit 1; }";
    let project = create_script_tree("A B C D E F", build);
    let project = project.path();
    let database = &project.join("a.db");
    run_successfully(project, database, &["run", "-n60", "--no-learn"]);
    let build_id =
        find_cluster(&read_report(database), "build: error: two")["builds"][0].to_string();
    run_successfully(project, database, &["label", "--as=illegal", &build_id]);
    let report = read_report(database);
    assert_eq!(report["illegal"], json!([{"A": ["y"], "B": ["y"]}]));
    let ranked = &report["unexplained"];
    assert_eq!(
        (&ranked[0]["cluster"], &ranked[0]["assessment"]),
        (&find_cluster(&report, "build: error: real")["id"], &json!("likely-bug"))
    );
    assert_eq!(ranked[1]["assessment"], "likely-illegal");
    assert_eq!(
        run_successfully(project, database, &["run", "-n20", "--seed=9"]),
        "20 builds: 20 passed\n"
    );
}

#[test]
fn a_timed_out_build_is_retried_and_merging_prefers_the_retry() {
    let fixture = CampaignFixture::new("sleep 1.5");
    let database = fixture.database();
    assert_eq!(fixture.run(&["-n1", "--timeout=1"]), "1 build: 1 timed-out");
    let earlier = fixture.external().join("earlier.db");
    std::fs::copy(&database, &earlier).unwrap();
    assert_eq!(fixture.run(&["-n1", "--timeout=600"]), "1 build: 1 passed");
    for (target, source) in [(&database, &earlier), (&earlier, &database)] {
        run_successfully(fixture.root(), target, &["merge", source.to_str().unwrap()]);
        assert_eq!(read_report(target)["outcomes"], json!({"passed": 1}));
    }
}

#[test]
fn installing_a_tool_ends_the_avoidance_of_the_configurations_that_need_it() {
    let fixture = CampaignFixture::new("[ -z \"$CONFIG_A\" ] || example-generator");
    let count_enabled = |seed: u32| {
        let sql = format!(
            "SELECT origin FROM builds JOIN settings ON build = id \
             WHERE origin LIKE 'seed {seed} %' AND option = 'A' AND value = 'y'"
        );
        query_strings(&fixture.database(), &sql).len()
    };
    assert!(fixture.run(&["-n8"]).contains("missing-tool"));
    let failure_count = count_enabled(0);
    fixture.run(&["-n8", "--seed=1"]);
    assert_eq!(count_enabled(1), 0);
    fixture.install("example-generator", "#!/bin/sh\nexit 0\n");
    assert_eq!(fixture.run(&["-n8"]), "8 builds: 8 passed");
    assert_eq!(count_enabled(0), failure_count);
    fixture.run(&["-n8", "--seed=2"]);
    assert!(count_enabled(2) > 0);
    assert_eq!(read_report(&fixture.database())["failures"], 0);
}

#[test]
fn new_failures_cluster_with_those_of_an_existing_database() {
    let directory = tree(&[("configs/manual.config", "CONFIG_MANUAL=y\n")]);
    let database = directory.path().join("old.db");
    let dump = read(&corpus(""), "campaign-1.sql");
    rusqlite::Connection::open(&database).unwrap().execute_batch(&dump).unwrap();
    let count_failures =
        || find_cluster(&read_report(&database), "station-typeset")["count"].as_u64().unwrap();
    let old_count = count_failures();
    let configs = format!("--configs={}/configs", directory.path().display());
    run_successfully(&corpus("campaign"), &database, &["run", "--no-learn", &configs]);
    assert_eq!(read_report(&database)["builds"], 5);
    assert_eq!(count_failures(), old_count + 1);
}
