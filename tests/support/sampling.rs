//! Fixtures that the fast and the kernel tests of `sampling` share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(crate) const KCONFIG: &str = "config MODULES\n\tbool \"Modules\"\n\tmodules\n\
    config A\n\ttristate \"A\"\nconfig B\n\ttristate \"B\"\n\tdepends on A\nconfig C\n\tbool \"C\"\n\tselect D\nconfig D\n\tbool \"D\"\n\
    choice\n\tprompt \"Mode\"\nconfig X\n\tbool \"X\"\nconfig Y\n\tbool \"Y\"\nconfig Z\n\tbool \"Z\"\n\tdepends on C\nendchoice\n";

pub(crate) const SOURCE: &str = "int always;\n#ifdef CONFIG_A\nint a;\n#ifdef CONFIG_B_MODULE\nint b;\n#endif\n#endif\n\
    #if defined(CONFIG_X)\nint x(void) { return 1; }\nint x_only(void) { int unused; return 1; }\n#elif defined(CONFIG_Z)\nint z;\n#else\nint x(void) { return 0; }\n#endif\n\
    #if defined(CONFIG_C) || defined(CONFIG_D)\nint d;\n#endif\n#if defined(CONFIG_C) && !defined(CONFIG_D)\nint dead;\n#endif\n\
    #ifdef CONFIG_MODULES\n#endif\n";

pub(crate) fn list_config_files(directory: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    Vec::from_iter(BTreeSet::from_iter(
        files.filter(|file| file.extension().is_some_and(|suffix| suffix == "config")),
    ))
}
