//! Checks each tree under `corpus/`, with all rules, against the expectations in its comments.

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// These run only on a tree that expects them, since most trees are fragments.
const RULES_FOR_COMPLETE_TREES: [&str; 2] = ["unused-option", "unused-source"];

/// One item of an `expect:` or `problem:` comment.
struct Expectation {
    path: String,
    line: u64,
    text: String,
}

impl Expectation {
    fn has_location_of(&self, item: &Value) -> bool {
        item["path"] == *self.path && item["line"] == self.line
    }

    fn matches_finding(&self, finding: &Value) -> bool {
        let prefix = format!("{} {}", get_string(finding, "rule"), get_string(finding, "cause"));
        let Some(substring) = self.text.strip_prefix(&prefix) else { return false };
        self.has_location_of(finding) && get_string(finding, "message").contains(substring.trim())
    }

    fn matches_diagnostic(&self, diagnostic: &Value) -> bool {
        self.has_location_of(diagnostic) && get_string(diagnostic, "message").contains(&self.text)
    }
}

fn get_string<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

fn list_files(tree: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(tree).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// Returns the `;`-separated items of each comment in `tree` that starts with `keyword`.
fn parse_expectations(tree: &Path, keyword: &str) -> Vec<Expectation> {
    let mut expectations = Vec::new();
    for file in list_files(tree) {
        let path = file.strip_prefix(tree).unwrap().to_str().unwrap();
        for (line_text, line) in read(tree, path).lines().zip(1..) {
            let Some((_, rest)) = line_text.split_once(keyword) else { continue };
            let comment = rest.split("*/").next().unwrap().split(" # ").next().unwrap();
            for item in comment.split(';') {
                expectations.push(Expectation {
                    path: path.into(),
                    line,
                    text: item.trim().into(),
                });
            }
        }
    }
    expectations
}

fn format_item(item: &Value) -> String {
    let [path, rule, cause, message] =
        ["path", "rule", "cause", "message"].map(|key| get_string(item, key));
    format!("{path}:{}: {rule} {cause} {message}", item["line"])
}

/// Pairs `items` with `expectations`, and returns a message for each unpaired element of either.
fn find_mismatches(
    items: &[Value],
    mut expectations: Vec<Expectation>,
    is_match: fn(&Expectation, &Value) -> bool,
) -> Vec<String> {
    let mut mismatches = Vec::new();
    for item in items {
        match expectations.iter().position(|expectation| is_match(expectation, item)) {
            Some(index) => {
                expectations.remove(index);
            }
            None => mismatches.push(format!("unexpected: {}", format_item(item))),
        }
    }
    for Expectation { path, line, text } in expectations {
        mismatches.push(format!("not reported: {path}:{line}: {text}"));
    }
    mismatches
}

/// Returns the static rules whose input `tree` has, including those that are off by default.
fn list_applicable_rules(tree: &Path) -> Vec<&'static str> {
    let tree = ::coroner::tree::Tree::open(tree).unwrap();
    let project = ::coroner::project::Project::load(tree, &::coroner::cache::Cache::default());
    let rules = ::coroner::rules::RULES.iter().filter(|rule| rule.name != "build-regression");
    rules.filter(|rule| rule.find_missing_input(&project).is_none()).map(|rule| rule.name).collect()
}

fn is_buildable(tree: &Path) -> bool {
    tree.join("coroner.toml").exists()
}

/// Checks `tree` against the comments in `original_tree`, which is `tree` or its source.
fn assert_meets_expectations(tree: &Path, original_tree: &Path) {
    let expectations = parse_expectations(original_tree, "expect: ");
    let mut rules = list_applicable_rules(tree);
    rules.retain(|rule| {
        !RULES_FOR_COMPLETE_TREES.contains(rule)
            || expectations.iter().any(|expectation| expectation.text.starts_with(rule))
    });
    let rule_flag = format!("--rule={}", rules.join(","));
    let confirm_flag = if is_buildable(tree) { "--show-refuted" } else { "--no-confirm" };
    let run = coroner(tree, &["check", "--format=json", &rule_flag, confirm_flag]);
    let report = run.json();
    let mut findings = run.findings();
    // The report lists each syntax error under `problems` too.
    findings.retain(|finding| finding["rule"] != "syntax-error");

    let mut mismatches = find_mismatches(&findings, expectations, Expectation::matches_finding);
    mismatches.extend(find_mismatches(
        report["problems"].as_array().unwrap(),
        parse_expectations(original_tree, "problem: "),
        Expectation::matches_diagnostic,
    ));
    if report["refuted"] != 0 {
        mismatches.push(format!("{} refuted: {}", report["refuted"], run.stderr));
    }
    for finding in &findings {
        if (finding["class"] == "symbolic") != (finding["cause"] == "missing") {
            mismatches.push(format!("class {}: {}", finding["class"], format_item(finding)));
        }
        if (finding["status"] == "confirmed") != is_buildable(tree) {
            mismatches.push(format!("status {}: {}", finding["status"], format_item(finding)));
        }
    }
    assert!(mismatches.is_empty(), "{}:\n{}", tree.display(), mismatches.join("\n"));
}

/// Converts each file of `tree` to CRLF, with a byte order mark and a Latin-1 comment.
fn convert_to_windows_encoding(tree: &Path) {
    for file in list_files(tree) {
        let text = std::fs::read_to_string(&file).unwrap().replace('\n', "\r\n");
        let is_c = file.extension().is_some_and(|suffix| suffix == "c" || suffix == "h");
        let latin1_comment: &[u8] = if is_c { b"/* caf\xe9 */" } else { b"# caf\xe9" };
        std::fs::write(&file, [b"\xef\xbb\xbf", text.as_bytes(), latin1_comment].concat()).unwrap();
    }
}

/// Checks the tree `corpus/{name}`, and, unless it is built, a copy in Windows encoding.
fn check_corpus_tree(name: &str) {
    let tree = corpus(name);
    assert_meets_expectations(&tree, &tree);
    if !is_buildable(&tree) {
        let copy = copy_of(&tree);
        convert_to_windows_encoding(copy.path());
        assert_meets_expectations(copy.path(), &tree);
    }
}

/// Defines one test for each tree, and `TEST_NAMES`. A `_` in a test's name is `-` in the tree's.
macro_rules! define_corpus_tests {
    ($($name:ident),* $(,)?) => {
        const TEST_NAMES: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                check_corpus_tree(&stringify!($name).replace('_', "-"));
            }
        )*
    };
}

define_corpus_tests! {
    architectures, bad_input, buildroot, busybox, c_architectures, c_errors, change_impact, change_rules, coreboot, demo,
    dropped_objects, includes, kbuild, kconfig, kconfig_rules, link_errors, links, missing_source, module_imports,
    own_dialect, prefixes, preprocessor, u_boot, undefined_symbols, zephyr,
}

#[test]
fn each_corpus_tree_has_a_test() {
    let mut directories = BTreeSet::new();
    for entry in std::fs::read_dir(corpus("")).unwrap().map(Result::unwrap) {
        // `campaign` has injected build failures and no expectations.
        if entry.path().is_dir() && entry.file_name() != "campaign" {
            directories.insert(entry.file_name().into_string().unwrap());
        }
    }
    assert_eq!(
        BTreeSet::from_iter(TEST_NAMES.iter().map(|name| name.replace('_', "-"))),
        directories
    );
}

/// Checks `corpus/links`, which has one `stub-mismatch` finding, with `arguments`.
fn check_stub_mismatch(arguments: &[&str]) -> Run {
    let common_arguments = ["check", "--no-confirm", "--format=json", "--rule=stub-mismatch"];
    coroner(&corpus("links"), &[&common_arguments, arguments].concat())
}

/// Returns the `stub-mismatch` findings of `run`.
fn list_stub_mismatches(run: &Run) -> Vec<Value> {
    run.findings().into_iter().filter(|finding| finding["rule"] == "stub-mismatch").collect()
}

#[test]
fn stub_mismatch_fingerprints_hash_the_former_rule_name() {
    let findings = list_stub_mismatches(&check_stub_mismatch(&[]));
    // The rule name, the subject, and the hash of the empty context.
    let hashed_text = format!("arm-mismatch clock_set {}", 0x38d3_94c2_u32);
    let digest = xxhash_rust::xxh3::xxh3_64(hashed_text.as_bytes());
    assert_eq!(findings.len(), 1);
    assert_eq!(findings[0]["fingerprint"], format!("{digest:016x}:1"));
}

#[test]
fn baseline_accepts_stub_mismatch_under_its_current_and_former_name() {
    for (rule_name, expected_count) in [("arm-mismatch", 0), ("stub-mismatch", 0), ("unknown", 1)] {
        let text = format!("# coroner baseline 1\n*\t{rule_name}\tlogic\tclock_set\t38d394c2\n");
        let directory = tree(&[("baseline", &text)]);
        let baseline_path = directory.path().join("baseline");
        let run = check_stub_mismatch(&["--baseline", baseline_path.to_str().unwrap()]);
        assert_eq!(list_stub_mismatches(&run).len(), expected_count, "{rule_name}");
    }
}

#[test]
fn former_rule_name_is_an_error_that_gives_the_current_name() {
    let run = coroner(&corpus("links"), &["check", "--no-confirm", "--rule=arm-mismatch"]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("renamed to 'stub-mismatch'"), "{}", run.stderr);
}
