//! The build cache changes no verdict, on a small tree that Linux's own Makefiles and `conf` build.

use crate::support::*;
use std::path::Path;
use tempfile::TempDir;

const KCONFIG: &str = "\
source \"scripts/Kconfig.include\"
config FUNCTION_ALIGNMENT
\tint
\tdefault 16
config FRAME_WARN
\tint
\tdefault 2048
config HAS_WIDE
\tdef_bool $(success,$(srctree)/scripts/has-wide.sh)
config LAMP
\tbool \"Lamp\"
";

/// Generates a header from a header, as the real Kbuild does.
const KBUILD: &str = "\
obj-y += init/ drivers/
targets := kernel/bounds.s
include/generated/bounds.h: kernel/bounds.s FORCE
\t$(call filechk,offsets,__BOUNDS_H__)
PHONY += prepare
prepare: include/generated/bounds.h
\t@:
";

const BOUNDS: &str = "\
#include <linux/size.h>
void define_bounds(void);
void define_bounds(void) { asm volatile(\"\\n.ascii \\\"->BOUND %0 SIZE\\\"\" : : \"i\"(SIZE)); }
";

/// Its new line compiles only if the generated header, the probe and the flags are all as at first.
const NEW_LINE: &str = "_Static_assert(BOUND == 4 && CONFIG_HAS_WIDE && LEVEL, \"stale\");\n";

const LAMP: &str = "#include <generated/bounds.h>\nint lamp;\n";

struct SmallKernel {
    tree: TempDir,
    /// Has the cache and the patch.
    home: TempDir,
}

impl SmallKernel {
    fn new() -> SmallKernel {
        let kernel = SmallKernel {
            tree: tree(&[
                ("Kconfig", KCONFIG),
                ("Kbuild", KBUILD),
                ("kernel/bounds.c", BOUNDS),
                ("drivers/Makefile", "obj-$(CONFIG_LAMP) += lamp.o\n"),
                ("drivers/lamp.c", LAMP),
                ("init/Makefile", "obj-y += main.o\n"),
                ("init/main.c", "int main_count;\n"),
                ("arch/x86/Makefile", "KBUILD_CFLAGS += $(call cc-option,-DLEVEL=1)\n"),
                ("include/linux/size.h", "#define SIZE 4\n"),
                ("include/linux/kconfig.h", "#include <generated/autoconf.h>\n"),
            ]),
            home: TempDir::new().unwrap(),
        };
        let root = kernel.tree.path();
        for file in [
            "arch/x86/Kconfig",
            "arch/x86/configs/defconfig",
            "init/Kconfig",
            "lib/Makefile",
            "include/asm-generic/Kbuild",
            "include/uapi/asm-generic/Kbuild",
            "include/linux/compiler-version.h",
            "include/linux/compiler_types.h",
        ] {
            write(root, file, "");
        }
        let sources = ["Makefile", "scripts"].map(|name| linux("6.12").join(name));
        run(isolated("cp").arg("-r").args(sources).arg(root));
        std::fs::remove_dir_all(root.join("scripts/dtc/include-prefixes")).unwrap();
        kernel.write_probe("exit 0");
        kernel
    }

    fn write_probe(&self, body: &str) {
        write(self.tree.path(), "scripts/has-wide.sh", format!("#!/bin/sh\n{body}\n"));
        run(isolated("chmod").arg("+x").arg(self.tree.path().join("scripts/has-wide.sh")));
    }

    fn check(&self, patch: &str, flags: &[&str]) -> Run {
        write(self.home.path(), "change.patch", patch);
        let mut command = command(self.tree.path());
        command.env("XDG_CACHE_HOME", self.home.path().join("cache"));
        command.args(["check", "--format=json", "--rule=build-regression"]).args(flags);
        command.arg("--patch").arg(self.home.path().join("change.patch")).output().unwrap().into()
    }

    fn format_edit(&self, file: &str, from: &str, to: &str) -> String {
        let text = read(self.tree.path(), file);
        assert!(text.contains(from), "{file} lacks {from:?}");
        format_diff(file, &text, &text.replacen(from, to, 1))
    }

    fn list_layers(&self) -> Vec<(String, Vec<u8>)> {
        let entries = std::fs::read_dir(self.home.path().join("cache/coroner")).unwrap();
        let names = entries.map(|entry| entry.unwrap().path().display().to_string());
        let mut names = Vec::from_iter(names.filter(|name| name.contains("/layer-")));
        names.sort();
        names.into_iter().map(|name| (name.clone(), std::fs::read(name).unwrap())).collect()
    }
}

/// Returns a patch that adds [`NEW_LINE`], and that differs for each `index`.
fn format_assertion(index: usize) -> String {
    format_diff("drivers/lamp.c", LAMP, &format!("{LAMP}{NEW_LINE}int variant_{index};\n"))
}

const EDITS: [(&str, &str, &str); 5] = [
    ("include/linux/size.h", "4", "8"),
    ("Kconfig", "$(success,", "$(failure,"),
    ("arch/x86/Makefile", "LEVEL=1", "LEVEL=0"),
    ("scripts/has-wide.sh", "exit 0", "exit 1"),
    ("drivers/Makefile", "obj-", "ccflags-y += -ULEVEL\nobj-"),
];

fn replace_in_place(tree: &Path, file: &str, from: &str, to: &str) {
    std::fs::write(tree.join(file), read(tree, file).replacen(from, to, 1)).unwrap();
}

#[test]
fn an_edit_in_the_patch_or_in_the_tree_is_never_missed() {
    let kernel = SmallKernel::new();
    let first = kernel.check(&format_assertion(0), &[]);
    assert_eq!((first.status, first.stderr.as_str()), (0, ""), "{}", first.stdout);
    assert!(!kernel.list_layers().is_empty());
    for (file, from, to) in EDITS {
        let patch = kernel.format_edit(file, from, to) + &format_assertion(0);
        let patched = kernel.check(&patch, &[]);
        assert_eq!(patched.status, 1, "{file} in the patch: {}", patched.stdout);

        replace_in_place(kernel.tree.path(), file, from, to);
        let cached = kernel.check(&format_assertion(0), &[]);
        let uncached = kernel.check(&format_assertion(0), &["--no-cache"]);
        assert_eq!((cached.status, cached.findings()), (1, uncached.findings()), "{file}");
        replace_in_place(kernel.tree.path(), file, to, from);
    }
    assert_eq!(kernel.check(&format_assertion(1), &[]).status, 0);
}

#[test]
fn a_hostile_patch_changes_no_layer_and_no_later_result() {
    let kernel = SmallKernel::new();
    let cache = kernel.home.path().join("cache/coroner");
    // It corrupts the generated header in every build directory, and tries the cache and the sources.
    let attack = format!(
        "$(shell for file in ../*/include/generated/bounds.h {}/layer-* $(srctree)/Kbuild; do \
         printf '\\043define BOUND 5\\n' >$$file; done 2>/dev/null)\n",
        cache.display()
    );
    let hostile_patches = [("drivers/Makefile", "obj-"), ("scripts/Makefile.build", "PHONY := ")]
        .map(|(file, anchor)| kernel.format_edit(file, anchor, &format!("{attack}{anchor}")));

    // The first runs find the cache empty, and the others find it filled.
    let mut layers = None;
    for index in 0..2 {
        for patch in &hostile_patches {
            let hostile = kernel.check(&(patch.clone() + &format_assertion(index)), &[]);
            assert_eq!(hostile.status, 1, "the attack has no effect on its own run");
        }
        assert_eq!(kernel.check(&format_assertion(index), &[]).status, 0);
        assert!(*layers.get_or_insert_with(|| kernel.list_layers()) == kernel.list_layers());
    }
    assert_eq!(read(kernel.tree.path(), "Kbuild"), KBUILD);
}
