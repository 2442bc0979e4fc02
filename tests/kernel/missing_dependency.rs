//! The rule `missing-dependency`, on Linux.

use crate::support::missing_dependency::*;
use crate::support::*;
use serde_json::Value;
use std::path::Path;

/// A Kconfig line of Linux 6.12 without which a driver fails to build.
struct DeletionCase {
    symbol: &'static str,
    /// The directory of the Kconfig file and of `source_file`.
    directory: &'static str,
    source_file: &'static str,
    deleted_line: &'static str,
    /// A substring of the identifier that is then missing.
    identifier_part: &'static str,
}

const CASES: [DeletionCase; 8] = [
    DeletionCase {
        symbol: "SENSORS_G760A",
        directory: "drivers/hwmon",
        source_file: "g760a.c",
        deleted_line: "depends on I2C",
        identifier_part: "i2c_",
    },
    DeletionCase {
        symbol: "LTRF216A",
        directory: "drivers/iio/light",
        source_file: "ltrf216a.c",
        deleted_line: "select REGMAP_I2C",
        identifier_part: "regmap_",
    },
    DeletionCase {
        symbol: "DLHL60D",
        directory: "drivers/iio/pressure",
        source_file: "dlhl60d.c",
        deleted_line: "select IIO_TRIGGERED_BUFFER",
        identifier_part: "iio_",
    },
    DeletionCase {
        symbol: "SRAM",
        directory: "drivers/misc",
        source_file: "sram.c",
        deleted_line: "select GENERIC_ALLOCATOR",
        identifier_part: "gen_pool_",
    },
    DeletionCase {
        symbol: "MARVELL_88Q2XXX_PHY",
        directory: "drivers/net/phy",
        source_file: "marvell-88q2xxx.c",
        deleted_line: "depends on HWMON || HWMON=n",
        identifier_part: "hwmon_",
    },
    DeletionCase {
        symbol: "RTC_DRV_S35390A",
        directory: "drivers/rtc",
        source_file: "rtc-s35390a.c",
        deleted_line: "select BITREVERSE",
        identifier_part: "byte_rev_table",
    },
    DeletionCase {
        symbol: "W1_SLAVE_DS28E04",
        directory: "drivers/w1/slaves",
        source_file: "w1_ds28e04.c",
        deleted_line: "select CRC16",
        identifier_part: "crc16",
    },
    DeletionCase {
        symbol: "VISCONTI_WATCHDOG",
        directory: "drivers/watchdog",
        source_file: "visconti_wdt.c",
        deleted_line: "select WATCHDOG_CORE",
        identifier_part: "watchdog_",
    },
];

/// Deletes the line of `case` in `tree`, and returns the unified diff.
fn delete_kconfig_line(tree: &Path, case: &DeletionCase) -> String {
    let file = format!("{}/Kconfig", case.directory);
    let header = format!("config {}\n", case.symbol);
    let text = read(tree, &file);
    let (before, after) = text.split_once(&header).unwrap();
    let edited_rest = after.replacen(&format!("\t{}\n", case.deleted_line), "", 1);
    let edited_text = format!("{before}{header}{edited_rest}");
    let diff = similar::TextDiff::from_lines(&text, &edited_text)
        .unified_diff()
        .header(&file, &file)
        .to_string();
    write(tree, &file, edited_text);
    diff
}

/// Asserts that the commands of `finding` reproduce its build error without coroner.
fn assert_commands_reproduce_error(tree: &Path, temp_directory: &Path, finding: &Value) {
    let commands = finding["commands"].as_array().unwrap().iter();
    let script = Vec::from_iter(commands.map(|command| command.as_str().unwrap())).join("\n");
    let mut shell = isolated("sh");
    shell.args(["-ec", &script]).current_dir(tree).env("TMPDIR", temp_directory);
    shell.env("FILE", finding["config_file"].as_str().unwrap());
    let run = Run::from(shell.output().unwrap());
    let identifier = finding["identifier"].as_str().unwrap();
    assert!(run.status != 0 && run.stderr.contains(identifier), "{}", run.stderr);
}

#[test]
fn eight_deleted_kconfig_lines_of_linux_are_reported_confirmed_and_fixed() {
    let original_tree = linux("6.12");
    let copy = linked_copy_of(&original_tree);
    let tree = copy.path();
    let patch: String = CASES.iter().map(|case| delete_kconfig_line(tree, case)).collect();
    let source_paths = CASES.map(|case| format!("{}/{}", case.directory, case.source_file));
    let check_sources = |tree: &Path, extra_arguments: &[&str]| {
        command(tree)
            .args(["check", "--arch=x86", "--format=json", RULE])
            .args(extra_arguments)
            .args(&source_paths)
            .output()
            .map(Run::from)
            .unwrap()
            .findings()
    };
    assert_eq!(check_sources(&original_tree, &["--no-confirm"]), [] as [Value; 0]);

    let temp_directory = crate::support::tree(&[("patch", &patch)]);
    let patch_path = temp_directory.path().join("patch");
    let patch_arguments =
        ["check", "--no-confirm", "--format=json", RULE, "--patch", patch_path.to_str().unwrap()];
    // A symbol that selects one of the edited symbols may lose a dependency too.
    let patch_run = command(&original_tree).args(patch_arguments).args(&source_paths).output();
    let patch_findings = Run::from(patch_run.unwrap()).findings();
    let tree_findings = check_sources(tree, &["--no-confirm"]);
    for findings in [&patch_findings, &tree_findings] {
        assert_eq!(findings.len(), CASES.len(), "{findings:#?}");
        for ((finding, case), path) in findings.iter().zip(CASES).zip(&source_paths) {
            assert_eq!(finding["symbols"][0], case.symbol, "{finding:#}");
            assert_eq!(finding["path"], path.as_str(), "{finding:#}");
            let identifier = finding["identifier"].as_str().unwrap();
            assert!(identifier.contains(case.identifier_part), "{finding:#}");
        }
    }

    // The first three are a compile error, code that stubs can eliminate, and a call into a module.
    let built_paths = [0, 7, 4, 1, 2, 3, 5, 6].map(|index| source_paths[index].as_str());
    let built_paths = &built_paths[..CASES.len().min(rounds(3) as usize)];
    let built_findings =
        coroner(tree, &[&["check", "--format=json", RULE], built_paths].concat()).findings();
    assert_eq!(
        built_findings.iter().filter(|finding| finding["status"] == "confirmed").count(),
        built_paths.len(),
        "{built_findings:#?}"
    );
    assert_commands_reproduce_error(tree, temp_directory.path(), &built_findings[0]);

    assert_eq!(apply_suggested_fixes(tree, &tree_findings).len(), CASES.len());
    assert_eq!(
        check_sources(tree, &["--no-confirm", "--rule=unmet-dependency,dependency-loop"]),
        [] as [Value; 0]
    );
}
