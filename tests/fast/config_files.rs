//! `config`: reading and writing configuration files, requests, probes and witnesses.

use crate::support::*;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::TempDir;

const KCONFIG: &str = "\
config PM
\tbool \"PM\"
config LAMP
\tbool \"Lamp\"
\tdepends on PM
config FAN
\tbool \"Fan\"
config NAME
\tstring \"Name\"
config COUNT
\tint \"Count\"
\trange 1 8
\tdefault 2
";

fn create_tree() -> TempDir {
    tree(&[
        ("Kconfig", KCONFIG),
        ("Makefile", "obj-y += main.o\n"),
        ("main.c", "int main(void) { return 0; }\n"),
    ])
}

fn create_tree_with_architectures() -> TempDir {
    tree(&[
        ("Kconfig", "source \"arch/$(SRCARCH)/Kconfig\"\nconfig FAN\n\tbool \"Fan\"\n"),
        (
            "arch/x86/Kconfig",
            "config 64BIT\n\tbool \"64-bit\" if \"$(ARCH)\" = \"x86\"\n\tdefault \"$(ARCH)\" != \"i386\"\n",
        ),
        ("arch/mips/Kconfig", "config BOARD\n\tbool \"Board\"\n"),
        ("arch/mips/configs/board_defconfig", "CONFIG_BOARD=y\n"),
    ])
}

fn run_config(tree: &Path, arguments: &str) -> Run {
    command(tree).arg("config").args(arguments.split(' ')).output().unwrap().into()
}

#[track_caller]
fn assert_output(run: &Run, status: i32, expected: &[&str]) {
    let output = format!("{}{}", run.stdout, run.stderr);
    assert_eq!(run.status, status, "{output}");
    for text in expected {
        assert!(output.contains(text), "{text:?} is not in\n{output}");
    }
}

/// Returns the lines of `file` that set a symbol to anything but `n`, without the prefix.
fn read_values(tree: &Path, file: &str) -> String {
    let text = read(tree, file);
    Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("CONFIG_"))).join(" ")
}

fn get_mode(file: &Path) -> u32 {
    file.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn the_header_or_the_path_selects_the_architecture() {
    let directory = create_tree_with_architectures();
    let root = directory.path();
    write(root, "header", "#\n# Linux/mips 6.12.0 Kernel Configuration\n#\nCONFIG_BOARD=y\n");
    for input in ["header", "arch/mips/configs/board_defconfig"] {
        assert_output(&run_config(root, &format!("--from {input} --set FAN -o out")), 0, &[]);
        assert_eq!(read_values(root, "out"), "BOARD=y FAN=y");
        let run = run_config(root, &format!("--from {input} --arch x86 -o other"));
        assert_output(&run, 2, &["made for mips, but --arch x86"]);
    }
    write(root, "i386", "# Linux/i386 6.12.0 Kernel Configuration\nCONFIG_FAN=y\n");
    assert_output(&run_config(root, "--from i386 --arch x86 -o out"), 0, &[]);
    assert_eq!(read_values(root, "out"), "FAN=y");
    assert_output(&run_config(root, "--from i386 --arch x86_64 -o other"), 2, &["made for i386"]);
    write(root, "ia64", "# Linux/ia64 6.1.0 Kernel Configuration\nCONFIG_FAN=y\n");
    assert_output(&run_config(root, "--from ia64 -o other"), 2, &["made for ia64"]);
    assert!(!root.join("other").exists());
}

#[test]
fn the_previous_output_its_mode_and_its_bytes_are_kept() {
    let directory = create_tree();
    let root = directory.path();
    let line = b"CONFIG_NAME=\"caf\xe9 \xc3\xa9 \xf4\x8f\xb9\x81 \\\"\"\n";
    write(root, ".config", line);
    fs::set_permissions(root.join(".config"), fs::Permissions::from_mode(0o662)).unwrap();
    // The second run changes nothing, so it must keep the backup.
    for _ in 0..2 {
        assert_output(&run_config(root, "--from .config --set FAN=y -o .config"), 0, &[]);
        assert_eq!(fs::read(root.join(".config.old")).unwrap(), line);
    }
    let written = fs::read(root.join(".config")).unwrap();
    assert!(written.windows(line.len()).any(|window| window == line));
    assert_eq!(get_mode(&root.join(".config")), 0o662);
    assert_eq!(get_mode(&root.join(".config.old")), 0o662);
}

#[test]
fn standard_output_is_appended_to_and_gets_only_the_configuration() {
    let directory = create_tree();
    let root = directory.path();
    write(root, "log", "earlier line\n");
    let log = fs::File::options().append(true).open(root.join("log")).unwrap();
    run(command(root).args(["config", "--set=FAN", "-o", "/dev/stdout"]).stdout(log));
    run_config(root, "--set=FAN -o out");
    assert_eq!(read(root, "log"), format!("earlier line\n{}", read(root, "out")));
}

#[test]
fn gzip_is_read_and_other_kinds_of_file_are_refused() {
    let directory = create_tree();
    let root = directory.path();
    let text = "CONFIG_PM=y\nCONFIG_LAMP=y\n";
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    let compressed = encoder.finish().unwrap();
    write(root, "config.gz", &compressed);
    assert_output(&run_config(root, "--from config.gz -o out"), 0, &[]);
    assert_eq!(read_values(root, "out"), "PM=y LAMP=y NAME=\"\" COUNT=2");

    let utf16 = format!("\u{feff}{text}");
    write(root, "utf16", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)));
    write(root, "truncated.gz", &compressed[..compressed.len() - 9]);
    write(root, "binary", b"\x7fELF\0\nCONFIG_PM=y\n");
    write(root, "autoconf.h", "#define CONFIG_PM 1\n");
    for (file, cause) in [
        ("utf16", "UTF-16"),
        ("truncated.gz", "cannot read"),
        ("binary", "NUL bytes"),
        ("main.c", "line 1 is 'int main"),
        ("autoconf.h", "line 1 is '#define"),
    ] {
        assert_output(&run_config(root, &format!("--from {file} -o other")), 2, &[cause]);
        assert_output(&coroner(root, &["why", "PM", "--config", file]), 2, &[cause]);
    }
    assert!(!root.join("other").exists());
}

#[test]
fn every_dropped_value_is_listed() {
    let directory = create_tree();
    let root = directory.path();
    let input = "CONFIG_LAMP=y\nCONFIG_GONE=m\nCONFIG_COUNT=99\nCONFIG_NAME=bare\n CONFIG_PM=y\n\
                 CONFIG_FAN=n\nCONFIG_FAN=yes\n# CONFIG_FAN is not set \n# CONFIG_OLD is not set\n";
    write(root, "input", input);
    let run = run_config(root, "--from input -o out");
    let expected = "\
input:5: ignored, as by conf: ' CONFIG_PM=y'
input:8: ignored, as by conf: '# CONFIG_FAN is not set '
input:6: FAN=n is overridden by line 7
LAMP: y → n  (it depends on PM, which is n)
NAME: bare → \"\"  (bare is not a valid string value)
COUNT: 99 → 8  (99 is outside its range)
GONE: m → n  (no Kconfig file defines it)
wrote out; 4 options changed
";
    assert_eq!(run.stdout.replace(&format!("{}/", root.display()), ""), expected);
    assert_eq!(read_values(root, "out"), "FAN=y NAME=\"\" COUNT=8");

    write(root, "typo", "# CONFIG_FAN is not set \n# CONFIG_PM\u{a0}is not set\n");
    let run = run_config(root, "--from typo -o out");
    assert_output(&run, 0, &["typo:1: ignored", "typo:2: ignored"]);
    assert_output(&run_config(root, "--verify typo"), 1, &["typo:1: ignored"]);

    assert_output(&run_config(root, "--from input --set PM=y -o out"), 0, &[]);
    assert_eq!(read_values(root, "out"), "PM=y LAMP=y FAN=y NAME=\"\" COUNT=8");
}

#[test]
fn the_tree_s_conf_decides_the_syntax_of_a_configuration() {
    let directory = create_tree();
    let root = directory.path();
    write(root, "scripts/kconfig/symbol.c", "");
    let parser = "strncmp(p, \"is not set\", 10); p[strlen(p) - 1] = 0;";
    write(root, "scripts/kconfig/confdata.c", parser);
    write(root, "scripts/kconfig/Makefile", "%_defconfig:\n\t$(CPP) $@\n");
    write(root, "configs/base", "CONFIG_PM=y\nCONFIG_FAN=y\nCONFIG_NAME=\"echo \"a\" \\; b\"\n");
    write(root, "configs/board", "#include <configs/base>\n# CONFIG_FAN is not set (noisy)\n");
    assert_output(&run_config(root, "--from configs/board -o out"), 0, &["0 options changed"]);
    assert_eq!(read_values(root, "out"), "PM=y NAME=\"echo \"a\" \\; b\" COUNT=2");
    write(root, "configs/loop", "#include \"loop\"\n");
    assert_output(&run_config(root, "--from configs/loop -o out"), 2, &["files are included"]);
}

#[test]
fn a_range_saturates_as_in_conf() {
    let kconfig = "config BASE\n\thex \"Base\"\n\trange 0x8000000000000000 0xffff000000000000\n\
                   \tdefault 0xffffffff80000000\n";
    let directory = tree(&[("Kconfig", kconfig)]);
    assert_output(&run_config(directory.path(), "-o out"), 0, &[]);
    assert_eq!(read_values(directory.path(), "out"), "BASE=0xffffffff80000000");
}

#[test]
fn a_numbered_file_is_replaced_only_if_coroner_wrote_it() {
    let directory = create_tree();
    let root = directory.path();
    let patch = "--- a/main.c\n+++ b/main.c\n@@ -1 +1,6 @@\n int main(void) { return 0; }\n\
                 +#ifdef CONFIG_FAN\n+int on;\n+#else\n+int off;\n+#endif\n";
    write(root, "patch", patch);
    write(root, "out.2", "# a backup\n");
    for _ in 0..2 {
        assert_output(&run_config(root, "--patch patch -o out"), 0, &["wrote out.3;"]);
    }
    append(root, "out.3", "# an edit\n");
    assert_output(&run_config(root, "--patch patch -o out"), 0, &["wrote out.4;"]);
    assert_eq!(read(root, "out.2"), "# a backup\n");
    assert!(read(root, "out.3").ends_with("# an edit\n"));
}

#[test]
fn a_request_that_is_not_met_does_not_exit_0() {
    let directory = create_tree();
    let root = directory.path();
    let code = "#if defined(DEBUG) || defined(CONFIG_FAN)\nint either;\n#endif\n\
                #if defined(DEBUG) && defined(CONFIG_PM)\nint both;\n#endif\n";
    write(root, "main.c", code);
    write(root, "unused.h", "int unused;\n");
    append(root, "Kconfig", "config LEGACY\n\tbool\n\ttransitional\n");
    assert_output(&run_config(root, "--include main.c:2 -o out"), 0, &["FAN: n → y"]);
    let run = run_config(root, "--include main.c:5 -o out");
    assert_output(&run, 3, &["PM: n → y", "main.c:5: compiled only if DEBUG is defined"]);
    assert_output(&run_config(root, "--include unused.h -o out"), 3, &["cannot evaluate"]);
    assert_output(&run_config(root, "--set LEGACY=y -o other"), 1, &["LEGACY=y"]);
    assert!(!root.join("other").exists());
}

#[test]
fn a_kconfig_syntax_error_stops_the_commands_of_its_architecture() {
    let directory = create_tree_with_architectures();
    let root = directory.path();
    append(root, "arch/mips/Kconfig", "\tdepends on (FAN\n");
    for arguments in [&["config", "-o", "out"][..], &["cover", "-o", "out"], &["why", "FAN"]] {
        let run = coroner(root, &[arguments, &["--arch=mips"]].concat());
        assert_output(&run, 2, &["conf rejects arch/mips/Kconfig:3"]);
    }
    assert!(!root.join("out").exists());
    assert_output(&run_config(root, "--arch x86 -o out"), 0, &[]);
}

#[test]
fn probes_run_in_a_tree_without_kbuild() {
    let kconfig = "\
config HAS_FEATURE
\tdef_bool $(shell,touch temporary && cat $(srctree)/answer)
config FEATURE
\tbool \"Feature\"
\tdepends on HAS_FEATURE
config VENDOR
\tstring
\tdefault \"$(VENDOR_NAME)\"
comment \"Answer: $(shell,cat answer)\"
";
    let directory =
        tree(&[("Kconfig", kconfig), ("answer", "y\n"), ("input", "CONFIG_FEATURE=y\n")]);
    let root = directory.path();
    run(command(root).args(["config", "--from=input", "-o", "out"]).env("VENDOR_NAME", "acme"));
    assert_eq!(read_values(root, "out"), "HAS_FEATURE=y FEATURE=y VENDOR=\"acme\"");
    assert!(read(root, "out").ends_with("# Answer: y\n#\n"));
    assert!(!root.join("temporary").exists());
}

#[test]
fn a_witness_enables_one_member_of_a_choice() {
    let mut kconfig = String::from("choice\n\tprompt \"CPU\"\n");
    for (name, selected) in [("A", "SERIAL"), ("B", "UART"), ("C", "OTHER"), ("D", "SERIAL")] {
        kconfig += &format!("config CPU_{name}\n\tbool \"{name}\"\n\tselect {selected}\n");
    }
    kconfig += "endchoice\nconfig SERIAL\n\tbool \"Serial\"\nconfig OTHER\n\tbool\n\
                config UART\n\tbool\n\tdepends on SERIAL\n";
    let directory = tree(&[("Kconfig", &kconfig)]);
    let arguments = ["check", "--no-confirm", "--rule=unmet-dependency", "--format=json"];
    let findings = coroner(directory.path(), &arguments).findings();
    assert_eq!(findings[0]["config"], serde_json::json!({"CPU_B": "y"}));
}

#[test]
fn a_witness_avoids_relying_on_clang() {
    let kconfig = "\
config IS_CLANG
\tdef_bool $(shell,$(CC) --version | grep -q clang && echo y)
config PLUGIN
\tbool \"Plugin\"
config HARDENING
\tbool \"Hardening\"
\tdepends on IS_CLANG || PLUGIN
\tselect HELPER
config HELPER
\tbool
\tdepends on !PLUGIN && !IS_CLANG
";
    let directory = tree(&[("Kconfig", kconfig)]);
    let arguments = ["check", "--no-confirm", "--rule=unmet-dependency", "--format=json"];
    let findings = coroner(directory.path(), &arguments).findings();
    assert_eq!(findings[0]["config"], serde_json::json!({"HARDENING": "y", "PLUGIN": "y"}));
}
