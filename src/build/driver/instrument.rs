//! Adds coroner's rules to the Makefiles of a Kbuild tree, in the source overlay.

use crate::build::source_overlay::FileOverrides;
use crate::tree::Tree;
use bstr::ByteSlice;
use std::io;

/// These build host programs that only linking and installing need, and that take seconds to build.
const EMPTIED_MAKEFILES: [&str; 4] = [
    "scripts/dtc/Makefile",
    "scripts/genksyms/Makefile",
    "scripts/gcc-plugins/Makefile",
    "scripts/gdb/Makefile",
];

/// Each file, with the texts that are put before and after it.
const WRAPPED_FILES: [(&str, &str, &str); 3] = [
    ("Makefile", "", include_str!("trace_root.mk")),
    ("scripts/Makefile.build", "", include_str!("trace_subdir.mk")),
    (
        "scripts/Makefile",
        "",
        "\nhostprogs-always-y := $(filter asn1_compiler,$(hostprogs-always-y))\n",
    ),
];

const WRAPPED_FILES_OF_LINUX: [(&str, &str, &str); 3] = [
    ("scripts/Makefile.compiler", "", include_str!("replay_options.mk")),
    ("scripts/kconfig/preprocess.c", include_str!("replay_probes.h"), ""),
    ("scripts/mod/Makefile", "ifdef coroner-modpost\n", "\nendif\n"),
];

/// Each source of `conf`, with a text and its replacement. They change its speed, and no value.
const CONF_REPLACEMENTS: [(&str, &str, &str); 2] = [
    // It hashes aligned pointers modulo a power of two, and the collisions take half of its time.
    ("scripts/kconfig/internal.h", "EXPR_HASHSIZE\t\t(1U << 14)", "EXPR_HASHSIZE 32749"),
    // It creates a file for each symbol, which only a build after a change of `.config` needs.
    ("scripts/kconfig/confdata.c", "conf_touch_dep(sym->name)", "0"),
];

pub(crate) fn instrument_sources(tree: &Tree, overrides: &mut FileOverrides) -> io::Result<()> {
    let mut wrapped_files = WRAPPED_FILES.to_vec();
    if tree.dialect.is_linux() {
        wrapped_files.extend(WRAPPED_FILES_OF_LINUX);
        for (file, from, to) in CONF_REPLACEMENTS {
            if let Ok(content) = tree.read(file) {
                overrides.insert(file.into(), content.replace(from, to));
            }
        }
        for file in EMPTIED_MAKEFILES.into_iter().filter(|file| tree.contains_file(file)) {
            overrides.insert(file.into(), Vec::new());
        }
    }
    let top_directories = tree.dialect.kbuild.as_ref().map_or("", |kbuild| &kbuild.directories);
    for (file, prefix, suffix) in wrapped_files {
        if tree.contains_file(file) {
            let suffix = suffix.replace("@DIRECTORIES@", top_directories);
            let content = [prefix.as_bytes(), &tree.read(file)?, suffix.as_bytes()].concat();
            overrides.insert(file.into(), content);
        }
    }
    Ok(())
}
