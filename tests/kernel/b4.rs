//! The b4 setup that the manual documents.

use crate::support::changes::*;
use crate::support::*;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

#[test]
fn documented_setup_runs_coroner_and_checkpatch_with_its_default_arguments() {
    let demo = create_demo_repository();
    let root = demo.path();
    let home = tree(&[]);
    let run_b4 = |arguments: &[&str]| {
        let output = run(in_repository("b4", root)
            .env("XDG_CACHE_HOME", home.path())
            .env("XDG_DATA_HOME", home.path())
            .arg("--offline-mode")
            .args(arguments));
        (output.stdout + &output.stderr).replace(" --codespell", "")
    };
    let find_checkpatch_report = |output: &str| {
        Some(output.lines().find(|line| line.contains("WARNING: checkpatch"))?.to_owned())
    };
    let checkpatch = "scripts/checkpatch.pl";
    write(root, checkpatch, "#!/bin/sh\ncat >/dev/null\necho \"WARNING: checkpatch $*\"\n");
    std::fs::set_permissions(root.join(checkpatch), PermissionsExt::from_mode(0o755)).unwrap();
    commit(root, "Add checkpatch");
    git(root, &["config", "user.name", "Test"]);
    git(root, &["config", "user.email", "test@example.org"]);
    run_b4(&["prep", "-n", "series", "-f", "main"]);
    rename_lamp(root);
    commit(root, "Rename");
    let default_report = find_checkpatch_report(&run_b4(&["prep", "--check"])).unwrap();

    let manual = read(Path::new(env!("CARGO_MANIFEST_DIR")), "docs/maintainers.md");
    for line in manual.lines().filter(|line| line.starts_with("git config --add b4.")) {
        run(in_repository("sh", root).args(["-c", line]));
    }
    let output = run_b4(&["prep", "--check"]);
    assert_eq!(find_checkpatch_report(&output), Some(default_report), "{output}");
    assert!(output.contains("main.c:10: ERROR"), "{output}");
}
