//! SARIF, baselines and the other output files.

use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

const KCONFIG: &str = "config A\n\tbool \"A\"\n";
const DEAD_BLOCK: &str = "#if defined(CONFIG_A) && !defined(CONFIG_A)\nint dead;\n#endif\n";

fn get_sarif_run(directory: &Path, arguments: &[&str]) -> Value {
    let arguments = [&["check", "--no-confirm", "--format=sarif"], arguments].concat();
    coroner(directory, &arguments).json()["runs"][0].take()
}

#[test]
fn sarif_has_the_fields_that_github_requires_and_no_fixed_finding() {
    let repository = tree(&[("firm ware/Kconfig", KCONFIG), ("firm ware/a#é.c", DEAD_BLOCK)]);
    let directory = repository.path().join("firm ware");
    git(repository.path(), &["init", "-q"]);
    commit(repository.path(), "Add a defect");

    let run = get_sarif_run(&directory, &[]);
    let result = &run["results"][0];
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "firm%20ware/a%23%C3%A9.c");
    assert_eq!(location["region"]["startLine"], 1);
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        let description = rule["fullDescription"]["text"].as_str().unwrap();
        assert!((1..=1024).contains(&description.chars().count()), "{rule}");
        assert!(rule["help"]["text"].is_string(), "{rule}");
    }

    write(&directory, "a#é.c", format!("int first;\n{DEAD_BLOCK}"));
    let moved = get_sarif_run(&directory, &[]);
    let fingerprints = &moved["results"][0]["partialFingerprints"];
    assert_eq!(fingerprints, &result["partialFingerprints"]);
    assert!(
        fingerprints["primaryLocationLineHash"].is_string()
            && fingerprints["coroner/v1"].is_string()
    );

    write(&directory, "a#é.c", "int first;\n");
    commit(repository.path(), "Fix the defect");
    assert_eq!(
        get_sarif_run(&directory, &["--git=HEAD", "--skip-rule=unused-option"])["results"],
        json!([])
    );
}

#[test]
fn sarif_reports_skipped_input_as_a_notification() {
    let nested = "#ifdef CONFIG_A\n".repeat(300) + &"#endif\n".repeat(300);
    let directory = tree(&[("Kconfig", KCONFIG), ("nested.c", &nested)]);
    let run = get_sarif_run(directory.path(), &[]);
    let notification = &run["invocations"][0]["toolExecutionNotifications"][0];
    let location = &notification["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "nested.c", "{run:#}");
    assert!(location["region"]["startLine"].as_u64().unwrap() >= 1);
}

#[test]
fn exports_escape_file_names() {
    let hostile_name = "a\x1b[31m\n\t\u{9b}\x7f\".c";
    let files = [("Kconfig", KCONFIG), (hostile_name, ""), ("b c.c", ""), ("b_c.c", "")];
    let directory = tree(&files);
    let export =
        |format: &str| coroner(directory.path(), &["model", "--format", format, "--presence"]);
    for format in ["undertaker", "implications", "json"] {
        let text = export(format).stdout.replace('\n', "");
        assert!(!text.contains(char::is_control), "{format}: {text:?}");
    }
    assert_eq!(export("json").json()["files"][0]["path"], hostile_name);
    let implications = export("implications").stdout;
    assert_eq!(implications, "a%1B[31m%0A%09%C2%9B%7F\".c → y\nb%20c.c → y\nb_c.c → y\n");
    let undertaker = export("undertaker").stdout;
    assert!(undertaker.ends_with("\nFILE_a__31m_____.c\nFILE_b_c.c\n"), "{undertaker}");
}

#[test]
fn state_directory_trim_removes_only_saved_configurations() {
    let directory = tree(&[("Kconfig", KCONFIG)]);
    let state_home = tree(&[]);
    let state_directory = state_home.path().join("coroner");
    let saved_text = "CONFIG_A=y\n";
    let saved_name =
        format!("dead-block-{:08x}.config", coroner::cache::compute_digest(&saved_text) as u32);
    let names = [&saved_name, "builds.db", "board-20270101.config"];
    for (name, modified_seconds) in names.into_iter().zip(0..) {
        write(&state_directory, name, saved_text);
        let file = std::fs::File::options().write(true).open(state_directory.join(name)).unwrap();
        if name != saved_name {
            file.set_len(65 << 20).unwrap();
        }
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(modified_seconds))
            .unwrap();
    }
    run(command(directory.path()).arg("check").env("XDG_STATE_HOME", state_home.path()));
    assert_eq!(names.map(|name| state_directory.join(name).exists()), [false, true, true]);
}
