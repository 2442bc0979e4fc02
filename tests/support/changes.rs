//! Fixtures that the fast and the kernel tests of `changes` share.

use crate::support::*;
use std::path::Path;

/// Creates a git repository with the demo tree as its only commit.
pub(crate) fn create_demo_repository() -> tempfile::TempDir {
    let demo = copy_of(&corpus("demo"));
    git(demo.path(), &["init", "-qb", "main"]);
    commit(demo.path(), "Start");
    demo
}

/// Renames LAMP, which makes `#ifdef CONFIG_LAMP` in the unchanged main.c a dead block.
pub(crate) fn rename_lamp(tree: &Path) {
    replace(tree, "Kconfig", "config LAMP\n", "config LAMPS\n");
    replace(tree, "Makefile", "CONFIG_LAMP)", "CONFIG_LAMPS)");
}
