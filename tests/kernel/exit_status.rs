//! Input errors in Linux, confirmed by its own tools.

use crate::support::*;

/// Checks a patch to Linux 6.12 that appends `line` to `file`, and asserts that the only finding
/// is of `rule`, and is confirmed with a message that contains `observed`.
fn assert_confirmed(file: &str, line: &str, rule: &str, observed: &str) {
    let root = linux("6.12");
    let original = read(&root, file);
    let modified = format!("{original}{line}\n");
    let patch = similar::TextDiff::from_lines(&original, &modified)
        .unified_diff()
        .header(&format!("a/{file}"), &format!("b/{file}"))
        .to_string();
    let directory = tree(&[("patch", &patch)]);
    let argument = format!("--patch={}/patch", directory.path().display());
    let run = coroner(&root, &["check", &argument, "--format=json", "--fail-on=error"]);
    let [finding] = &run.findings()[..] else { panic!("{line}: {}{}", run.stdout, run.stderr) };
    assert_eq!((run.status, &finding["rule"], &finding["path"]), (1, &rule.into(), &file.into()));
    assert_eq!(finding["line"], modified.lines().count());
    assert!(
        finding["observed"].as_str().is_some_and(|text| text.contains(observed)),
        "{finding:#}"
    );
}

#[test]
fn conf_confirms_a_kconfig_syntax_error() {
    let file = "fs/ext2/Kconfig";
    assert_confirmed(file, "source \"fs/ext2/acl/Kconfig\"", "syntax-error", "can't open file");
    assert_confirmed(file, "confg EXT2_FS_DEBUG", "syntax-error", "syntax error");
}

#[test]
fn make_confirms_a_makefile_error() {
    let file = "fs/ext2/Makefile";
    assert_confirmed(file, "ifdef CONFIG_EXT2_FS_XATTR", "syntax-error", "missing 'endif'");
    assert_confirmed(file, "ext2-$(CONFIG_EXT2_FS_XATTR) += new.o", "missing-source", "No rule");
    assert_confirmed(file, "obj-y += new/", "missing-source", "new/Makefile");
}

#[test]
fn the_compiler_confirms_a_directive_error() {
    assert_confirmed("fs/ext2/dir.c", "#ifdef CONFIG_SMP", "syntax-error", "unterminated");
    assert_confirmed("fs/ext2/ext2.h", "#endif", "syntax-error", "#endif without #if");
}
