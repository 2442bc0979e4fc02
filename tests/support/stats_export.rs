//! Fixtures that the fast and the kernel tests of `stats` and `model` share.

use super::*;

pub(crate) const KCONFIG: &str = "config A\n\tbool \"A\"\nconfig B\n\tbool \"B\"\n\tdepends on A\n";
pub(crate) const NESTED: &str =
    "#if defined(CONFIG_B) && !defined(CONFIG_A)\n#ifdef CONFIG_A\n#endif\n#else\n#endif\n";

pub(crate) fn run_stats(tree: &Path, extra_arguments: &[&str]) -> Run {
    coroner(tree, &[&["stats", "--no-confirm"], extra_arguments].concat())
}
