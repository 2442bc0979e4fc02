//! Changes to real Linux.

use crate::support::*;

#[test]
fn hook_rejects_an_incomplete_rename_and_accepts_a_valid_commit() {
    let copy = linked_copy_of(&linux("6.12"));
    let tree = copy.path();
    // This directory is half of Linux by size, and the test does not need it.
    std::fs::remove_dir_all(tree.join("drivers/gpu/drm/amd/include/asic_reg")).unwrap();
    git(tree, &["init", "-q"]);
    commit(tree, "Linux");
    let hook = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("hooks/pre-commit");
    run(isolated("install").arg("-D").arg(hook).arg(tree.join(".git/hooks/pre-commit")));
    let try_commit = || {
        Run::from(in_repository("git", tree).args(["commit", "-qam", "Change"]).output().unwrap())
    };

    append(tree, "kernel/crash_core.c", "#ifdef CONFIG_SMP\nint harmless;\n#endif\n");
    let harmless = try_commit();
    assert_eq!((harmless.status, harmless.stdout + &harmless.stderr), (0, String::new()));

    replace(tree, "fs/ufs/Kconfig", "config UFS_DEBUG", "config UFS_FS_DEBUG");
    replace(tree, "fs/ufs/Makefile", "CONFIG_UFS_DEBUG", "CONFIG_UFS_FS_DEBUG");
    let rejected = try_commit();
    let line = line_of(tree, "fs/ufs/ufs.h", "CONFIG_UFS_DEBUG");
    assert!(
        rejected.status != 0 && rejected.stderr.contains(&format!("fs/ufs/ufs.h:{line}: ERROR")),
        "{}",
        rejected.stderr
    );
}

#[test]
fn malicious_patch_cannot_write_outside_the_build_directory() {
    let outside = tree(&[("protected", "text")]);
    let source = linux("6.12");
    let outside_path = outside.path().display();
    let format_prepend_diff = |file: &str, line: &str| {
        format!(
            "--- a/{file}\n+++ b/{file}\n@@ -1 +1,2 @@\n+{line}\n {}\n",
            read(&source, file).lines().next().unwrap()
        )
    };
    let format_new_file_diff = |file: &str, mode: &str, line: &str| {
        format!(
            "diff --git a/{file} b/{file}\nnew file mode {mode}\n--- /dev/null\n+++ b/{file}\n@@ -0,0 +1 @@\n+{line}\n"
        )
    };
    let payload = format!("touch {outside_path}/ran {}/ran", source.display());
    let patch = [
        format_prepend_diff("fs/ext2/Kconfig", &format!("harm := $(shell,{payload})")),
        format_prepend_diff("fs/ext2/Makefile", &format!("$(shell {payload})")),
        format_prepend_diff("fs/ext2/dir.c", "int planted = IS_ENABLED(CONFIG_NO_SUCH_OPTION);"),
        format_new_file_diff("link", "120000", &outside_path.to_string()),
        format_new_file_diff("link/protected", "100644", "overwritten"),
    ];
    let directory = tree(&[("patch", &patch.concat())]);
    let before = snapshot(outside.path());
    let run = coroner(
        &source,
        &[
            "check",
            "--format=short",
            "--rule=undefined-symbol",
            "--patch",
            directory.path().join("patch").to_str().unwrap(),
        ],
    );
    assert_eq!(
        run.status, 1,
        "the patched tree must really have been built: {}{}",
        run.stdout, run.stderr
    );
    assert!(snapshot(outside.path()) == before && !source.join("ran").exists());
}
