//! Reads from an architecture's linker scripts whether built-in `__exit` code is linked.

use crate::base::{Name, path};
use crate::tree::Tree;
use regex::Regex;
use std::sync::LazyLock;

/// Matches the macro that removes `EXIT_TEXT` from `DISCARDS`, or an output section that takes
/// `EXIT_TEXT` unconditionally before `DISCARDS` can.
static KEEPS_EXIT_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?m)^\s*#\s*define\s+RUNTIME_DISCARD_EXIT\b|\.exit\.text\s*:[^{]*\{[^}(]*\bEXIT_TEXT\b";
    Regex::new(pattern).expect("the pattern is valid")
});

pub(crate) fn is_linker_script(file: &str) -> bool {
    path::file_name(file).contains(".lds")
}

/// Returns whether vmlinux keeps `.exit.text`. Without a linker script, nothing discards it.
pub(crate) fn keeps_exit_code(tree: &Tree, architecture: Name) -> bool {
    let directory = format!("arch/{architecture}/kernel");
    let is_vmlinux_script = |file: &&Name| {
        path::parent_directory(file) == directory
            && path::file_name(file).starts_with("vmlinux")
            && is_linker_script(file)
    };
    let scripts = Vec::from_iter(tree.files().iter().filter(is_vmlinux_script));
    scripts.is_empty()
        || scripts
            .iter()
            .any(|script| tree.read_text(script).is_ok_and(|text| KEEPS_EXIT_TEXT.is_match(&text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linker_script_decides_whether_exit_code_is_kept() {
        for (script, expected) in [
            (None, true),
            (Some("#define RUNTIME_DISCARD_EXIT\nSECTIONS { DISCARDS }"), true),
            (Some(".exit.text : AT(ADDR(.exit.text)) {\n\tEXIT_TEXT\n}"), true),
            (Some(".exit.text : {\n\tKEEP_IF_SMP(EXIT_TEXT)\n}"), false),
            (Some("/* No RUNTIME_DISCARD_EXIT. */\n/DISCARD/ : { EXIT_TEXT }"), false),
        ] {
            let root = tempfile::tempdir().unwrap();
            let directory = root.path().join("arch/demo/kernel");
            std::fs::create_dir_all(&directory).unwrap();
            std::fs::write(root.path().join("Kconfig"), "").unwrap();
            if let Some(script) = script {
                std::fs::write(directory.join("vmlinux.lds.S"), script).unwrap();
            }
            let tree = Tree::open(root.path()).unwrap();
            assert_eq!(keeps_exit_code(&tree, "demo".into()), expected, "{script:?}");
        }
    }
}
