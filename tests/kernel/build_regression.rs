//! `build-regression` reports common mistakes in a new Linux driver, each with its cause.

use crate::support::*;
use std::path::Path;

const DRIVER: &str = include_str!("../support/regression/lamp.c");
const DRIVER_PATH: &str = "drivers/misc/lamp.c";
const LAST_STATEMENT: &str = "\tplatform_set_drvdata(pdev, lamp);\n";

const KCONFIG_ENTRY: &str = "
config LAMP
\ttristate \"Lamp\"
\tdepends on HAS_IOMEM && (X86 || COMPILE_TEST)
\tselect DMA_SHARED_BUFFER
";

/// A mistake in the driver, and the finding that it gives.
struct Mistake {
    /// Pairs of a text and its replacement.
    edits: &'static [(&'static str, &'static str)],
    /// A statement that is added to the probe function.
    statement: &'static str,
    expected_texts: [&'static str; 2],
}

const MISTAKES: [Mistake; 10] = [
    Mistake {
        edits: &[("#include <linux/io.h>\n", "")],
        statement: "",
        expected_texts: ["with ACPI=n", "writel"],
    },
    Mistake {
        edits: &[],
        statement: "lamp->hours = pdev->dev.power.runtime_status;",
        expected_texts: ["with PM=n", "runtime_status"],
    },
    Mistake {
        edits: &[("DEFINE_SIMPLE_DEV", "SIMPLE_DEV")],
        statement: "",
        expected_texts: ["with PM_SLEEP=n", "lamp_suspend"],
    },
    Mistake {
        edits: &[],
        statement: "lamp->energy /= lamp->hours;",
        expected_texts: ["with 64BIT=n", "__udivdi3"],
    },
    Mistake {
        edits: &[],
        statement: "lamp->energy = readq(lamp->registers);",
        expected_texts: ["with 64BIT=n", "readq"],
    },
    Mistake {
        edits: &[("<linux/pm.h>\n", "<linux/pm.h>\n#include <asm/msr.h>\n")],
        statement: "",
        expected_texts: ["on arm64", "asm/msr.h"],
    },
    Mistake {
        edits: &[("struct lamp {", "void lamp_calibrate(void);\n\nstruct lamp {")],
        statement: "lamp_calibrate();",
        expected_texts: ["in every configuration", "undefined reference to `lamp_calibrate'"],
    },
    Mistake {
        edits: &[("<linux/acpi.h>\n", "<linux/acpi.h>\n#include <linux/dma-buf.h>\n")],
        statement: "dma_buf_put(dma_buf_get(0));",
        expected_texts: ["as a module", "namespace DMA_BUF"],
    },
    Mistake {
        edits: &[("MODULE_LICENSE(\"GPL\");\n", "")],
        statement: "",
        expected_texts: ["as a module", "MODULE_LICENSE"],
    },
    Mistake {
        edits: &[(
            "static int lamp_probe",
            "static noinline void __init lamp_reset(struct lamp *lamp)\n\
             {\n\twritel(0, lamp->registers);\n}\n\nstatic int lamp_probe",
        )],
        statement: "lamp_reset(lamp);",
        expected_texts: ["section mismatch", "lamp_reset"],
    },
];

fn check_patch(tree: &Path, patch: &str, options: &[&str]) -> Run {
    let directory = crate::support::tree(&[("change.patch", patch)]);
    let file = directory.path().join("change.patch");
    let arguments =
        ["check", "--format=json", "--arch=x86,arm64", "--patch", file.to_str().unwrap()];
    coroner(tree, &[&arguments, options].concat())
}

#[test]
fn each_mistake_in_a_driver_is_reported_with_its_cause() {
    let copy = linked_copy_of(&linux("6.12"));
    let tree = copy.path();
    let additions = [
        (DRIVER_PATH, DRIVER),
        ("drivers/misc/Kconfig", KCONFIG_ENTRY),
        ("drivers/misc/Makefile", "obj-$(CONFIG_LAMP) += lamp.o\n"),
    ];
    let get_old_text = |file| if file == DRIVER_PATH { String::new() } else { read(tree, file) };
    let diffs = additions
        .map(|(file, text)| format_diff(file, &get_old_text(file), &(get_old_text(file) + text)));
    let run = check_patch(tree, &diffs.concat(), &[]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""), "{}", run.stdout);
    assert_eq!(run.json()["checked"]["compiled"]["arches"], serde_json::json!(["arm64", "x86"]));

    for (file, text) in additions {
        write(tree, file, get_old_text(file) + text);
    }
    for Mistake { edits, statement, expected_texts } in MISTAKES {
        let mut source =
            DRIVER.replace(LAST_STATEMENT, &format!("{LAST_STATEMENT}\t{statement}\n"));
        for (from, to) in edits {
            source = source.replacen(from, to, 1);
        }
        let patch = format_diff(DRIVER_PATH, DRIVER, &source);
        let run = check_patch(tree, &patch, &["--rule=build-regression"]);
        let findings = run.findings();
        assert_eq!((run.status, findings.len()), (1, 1), "{expected_texts:?}: {}", run.stdout);
        let message = findings[0]["message"].as_str().unwrap();
        assert!(expected_texts.iter().all(|text| message.contains(text)), "{message}");
        assert_eq!(findings[0]["path"], DRIVER_PATH);
    }
}

#[test]
fn an_architecture_without_a_toolchain_gives_status_3() {
    let tree = linux("6.12");
    let file = "arch/nios2/kernel/setup.c";
    let old_text = read(&tree, file);
    let patch = format_diff(file, &old_text, &format!("{old_text}int planted;\n"));
    let directory = crate::support::tree(&[("change.patch", &patch)]);
    let patch_file = directory.path().join("change.patch");
    let run = coroner(&tree, &["check", "--patch", patch_file.to_str().unwrap()]);
    assert_eq!(run.status, 3);
    assert!(run.stdout.contains("install nios2-linux-gcc"), "{}", run.stdout);
}
