//! The block rules on real Linux, without builds.

use crate::support::*;

#[test]
fn known_blocks_of_6_12_have_the_expected_findings() {
    let tree = linux("6.12");
    let run =
        coroner(&tree, &["check", "--no-confirm", "--no-cache", "--format=json", BLOCK_RULES]);
    assert_eq!((run.status, run.stderr.as_str()), (3, ""));
    let findings = run.findings();
    let classify_block = |file: &str, text: &str| {
        let line = line_of(&tree, file, text);
        let finding =
            findings.iter().find(|finding| finding["path"] == file && finding["line"] == line);
        finding
            .map(|finding| ["rule", "class", "cause"].map(|field| finding[field].as_str().unwrap()))
    };
    let symbolic = Some(["dead-block", "symbolic", "missing"]);
    assert_eq!(classify_block("fs/nilfs2/super.c", "#ifdef CONFIG_NILFS_XATTR"), symbolic);
    assert_eq!(classify_block("fs/bcachefs/varint.c", "#ifdef CONFIG_VALGRIND"), symbolic);
    assert_eq!(
        classify_block("kernel/crash_core.c", "#ifdef CONFIG_CRASH_DUMP"),
        Some(["undead-block", "logic", "kbuild"])
    );
    assert_eq!(classify_block("drivers/crypto/caam/ctrl.c", "#ifdef CONFIG_CAAM_QI"), None);
    assert_eq!(
        classify_block(
            "drivers/net/ethernet/broadcom/sb1250-mac.c",
            "#ifdef CONFIG_SBMAC_COALESCE"
        ),
        None
    );
    assert_eq!(classify_block("net/dccp/sysctl.c", "#ifndef CONFIG_SYSCTL"), None);
    assert!(findings.iter().filter(|finding| finding["class"] == "symbolic").count() >= 49);

    let single_threaded_run = coroner(
        &tree,
        &["check", "--no-confirm", "--no-cache", "--format=json", BLOCK_RULES, "-j1"],
    );
    assert!(
        single_threaded_run.stdout == run.stdout,
        "the result depends on the number of threads"
    );
}

#[test]
fn linux_6_1_has_no_input_diagnostic() {
    let run = coroner(&linux("6.1"), &["check", "--no-confirm", "--format=short", BLOCK_RULES]);
    assert_eq!((run.status, run.stderr.as_str()), (3, ""));
}

#[test]
fn the_arch_flag_filters_findings_and_adds_none() {
    let tree = linux("6.12");
    let list_locations =
        |extra_arguments: &[&str]| {
            let arguments = [
                "check",
                "--no-confirm",
                "--format=json",
                BLOCK_RULES,
                "kernel",
                "arch/x86",
                "arch/arm64",
            ];
            let findings = coroner(&tree, &[&arguments, extra_arguments].concat()).findings();
            Vec::from_iter(findings.iter().map(|finding| {
                format!("{}:{}", finding["path"].as_str().unwrap(), finding["line"])
            }))
        };
    let all = list_locations(&[]);
    let x86 = list_locations(&["--arch=x86"]);
    let i386 = list_locations(&["--arch=i386"]);
    assert!(
        x86.iter().all(|location| all.contains(location) && !location.starts_with("arch/arm64"))
    );
    assert!(i386.iter().all(|location| x86.contains(location)));
    assert!(!i386.is_empty() && i386.len() < x86.len() && x86.len() < all.len());
}
