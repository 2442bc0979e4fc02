//! The rule `missing-dependency`, on small trees.

use crate::support::missing_dependency::*;
use crate::support::*;
use coroner::cache::Cache;
use coroner::check::CheckOutput;
use coroner::project::Project;
use coroner::rules;
use coroner::tree::Scope;
use coroner::tree::Tree;
use serde_json::Value;

#[test]
fn suggested_kconfig_lines_fix_the_findings_and_cause_no_new_ones() {
    let copy = copy_of(&corpus("links"));
    let rules = format!("{RULE},unmet-dependency,dependency-loop");
    let check =
        || coroner(copy.path(), &["check", "--no-confirm", "--format=json", &rules]).findings();
    let expected = [
        "CIRCULAR: select SUM",
        "FORGETS: select SUM",
        "OUTLIVES: depends on METER || !METER",
        "UNSEEN: depends on BUS",
        "WRAPS: select SUM",
    ];
    assert_eq!(apply_suggested_fixes(copy.path(), &check()), expected);
    assert_eq!(
        Vec::from_iter(check().iter().map(|finding| finding["identifier"].clone())),
        ["clock_secret"]
    );
}

#[test]
fn successful_build_refutes_and_unrelated_build_error_does_not_confirm() {
    let copy = copy_of(&corpus("link-errors"));
    let check = || coroner(copy.path(), &["check", "lamp.c", "--format=json", RULE]);
    append(
        copy.path(),
        "main.c",
        "#define DEFINE(a, b) int a##b(int value) { return value; }\n#ifndef CONFIG_SUM\nDEFINE(s, um)\n#endif\n",
    );
    assert_eq!((check().status, check().json()["refuted"].as_u64()), (0, Some(1)));

    append(copy.path(), "lamp.c", "int broken = ;\n");
    let run = check();
    let findings = run.findings();
    let statuses = findings.iter().map(|finding| [&finding["rule"], &finding["status"]]);
    let expected = [["build-regression", "confirmed"], ["missing-dependency", "unconfirmed"]];
    assert_eq!(Vec::from_iter(statuses), expected);
    assert!(
        findings[1]["reason"].as_str().unwrap().contains("expected expression"),
        "{}",
        run.stdout
    );
}

#[test]
fn change_to_a_definition_is_reported_at_its_references() {
    let copy = copy_of(&corpus("links"));
    let tree = copy.path();
    git(tree, &["init", "-q"]);
    commit(tree, "Start");
    let edits = [
        ("lib/bus.c", "EXPORT_SYMBOL(bus_send);", "", "bus_send"),
        (
            "lib/Makefile",
            "obj-y += core.o",
            "obj-$(CONFIG_CLOCK) += core.o\nobj-y +=",
            "clock_hook",
        ),
        ("include/api.h", "clock_is_on() false", "clock_is_on() true", "clock_tick"),
        ("Kconfig", "\tdepends on METER || !METER\n", "", "meter_read"),
    ];
    for (file, from, to, identifier) in edits {
        replace(tree, file, from, to);
        commit(tree, "Edit");
        let findings =
            coroner(tree, &["check", "--git=HEAD", "--no-confirm", "--format=json", RULE])
                .findings();
        let is_expected = |finding: &Value| {
            finding["identifier"] == identifier
                && finding["change"] == "new"
                && finding["caused_by"]["path"] == file
        };
        assert!(findings.iter().any(is_expected), "{file}: {findings:#?}");
        git(tree, &["reset", "-q", "--hard", "HEAD~"]);
    }
}

const MAKEFILE: &str = "-include .config
obj-y += main.o
obj-y += sum.o
obj-$(CONFIG_LAMP) += lamp.o
CPPFLAGS += -include config.h
image: $(obj-y)
\t$(CC) -o $@ $(obj-y)
";

const HEADER: &str = "int sum(int value);
extern int total;
static inline int twice(int value) { return 2 * value; }
#define HALVE(value) ((value) / 2)
#define MAX_LAMPS 4
int reset(void);
static inline int restart(void) { return reset(); }
";

const LAMP_SOURCE: &str = "#include \"sum.h\"
static int dim(void) { return 1; }
int lamp(void) { return sum(total) + twice(HALVE(MAX_LAMPS)) + dim() + restart() + puts(\"\"); }
";

/// Creates a repository in which `lamp.c` uses each name of `sum.h`, and `puts` of the C library.
fn create_repository() -> tempfile::TempDir {
    let directory = tree(&[
        ("Kconfig", "config LAMP\n\tbool \"Lamp\"\n"),
        ("Makefile", MAKEFILE),
        ("coroner.toml", "[build]\ncommand = \"make\"\nheader = \"config.h\"\n"),
        ("main.c", "int main(void) { return 0; }\n"),
        ("sum.h", &format!("{HEADER}int puts(const char *text);\n")),
        (
            "sum.c",
            "int total;\nint sum(int value) { return value; }\nint reset(void) { return 0; }\n",
        ),
        ("lamp.c", LAMP_SOURCE),
    ]);
    git(directory.path(), &["init", "-q"]);
    commit(directory.path(), "Start");
    directory
}

/// A file, a text in it, and its replacement.
type Replacement<'a> = (&'a str, &'a str, &'a str);

/// Checks the staged `replacements` with `arguments`, and reverts them.
fn check_replacements(
    tree: &std::path::Path,
    replacements: &[Replacement],
    arguments: &[&str],
) -> Run {
    for (file, from, to) in replacements {
        replace(tree, file, from, to);
    }
    git(tree, &["add", "-A"]);
    let run = coroner(tree, &[&["check", "--staged", "--format=json", RULE], arguments].concat());
    git(tree, &["reset", "-q", "--hard"]);
    run
}

#[test]
fn reference_to_a_removed_identifier_is_confirmed() {
    let repository = create_repository();
    let cases: [(&[Replacement], &str); 9] = [
        (&[("sum.c", "int sum", "int sum2")], "sum"),
        (&[("sum.c", "int sum", "int sum2"), ("sum.h", "int sum", "int sum2")], "sum"),
        (&[("sum.c", "int total", "static int total")], "total"),
        (&[("Makefile", "obj-y += sum.o\n", "")], "sum"),
        (&[("sum.h", "twice", "double_value")], "twice"),
        (&[("sum.h", "HALVE", "HALF")], "HALVE"),
        (&[("sum.h", "#define MAX_LAMPS 4\n", "")], "MAX_LAMPS"),
        (&[("sum.h", "int reset(void);", ""), ("sum.c", "reset", "clear")], "reset"),
        (&[("lamp.c", "int dim", "int fade")], "dim"),
    ];
    for (replacements, identifier) in cases {
        let run = check_replacements(repository.path(), replacements, &[]);
        let findings = run.findings();
        assert_eq!((run.status, findings.len()), (1, 1), "{replacements:?}: {}", run.stdout);
        assert_eq!(findings[0]["identifier"], identifier);
        assert_eq!(findings[0]["path"], "lamp.c");
    }
    assert_eq!(coroner(repository.path(), &["check", RULE]).status, 0);
}

#[test]
fn an_old_finding_is_reported_only_if_a_change_adds_failing_configurations() {
    let copy = copy_of(&corpus("link-errors"));
    let tree = copy.path();
    let dependency = "depends on SUM || FAN\n";
    replace(tree, "Kconfig", "\"Lamp\"\n", &format!("\"Lamp\"\n\t{dependency}"));
    git(tree, &["init", "-q"]);
    commit(tree, "Start");
    let list_paths = |new_dependency| {
        let run = check_replacements(tree, &[("Kconfig", dependency, new_dependency)], &[]);
        Vec::from_iter(run.findings().iter().map(|finding| finding["path"].clone()))
    };
    assert_eq!(list_paths("depends on SUM || FAN || BELL\n"), ["lamp.c"]);
    assert_eq!(list_paths("depends on SUM || (FAN && BELL)\n"), [] as [Value; 0]);
}

#[test]
fn a_definition_that_a_change_moves_or_converts_is_not_missing() {
    let repository = create_repository();
    let definition = "int sum(int value) { return value; }";
    let generated = "#define DEFINE(name) int re##name(void) { return 0; }";
    let cases: [&[Replacement]; 8] = [
        &[("sum.c", definition, ""), ("main.c", "\n", definition)],
        &[("sum.c", "int sum", "int add"), ("sum.h", "int sum", "#define sum add\nint add")],
        &[
            ("sum.c", "int sum", "int add"),
            ("sum.h", "int sum", "int add"),
            ("lamp.c", "sum(", "add("),
        ],
        &[("sum.c", definition, &format!("{generated}\nDEFINE(sum)"))],
        &[("sum.h", "#define MAX_LAMPS 4", "enum limit { MAX_LAMPS = 4 };")],
        &[
            ("sum.h", "#define MAX_LAMPS 4", ""),
            ("lamp.c", "static", "#define MAX_LAMPS 4\nstatic"),
        ],
        &[("Makefile", "obj-y += sum.o", "obj-y += $(shell echo mus | rev).o")],
        &[("Makefile", "obj-y += sum.o\n", ""), ("main.c", "\n", "\n#include \"sum.c\"\n")],
    ];
    for replacements in cases {
        let run = check_replacements(repository.path(), replacements, &["--no-confirm"]);
        assert_eq!(run.findings(), [] as [Value; 0], "{replacements:?}");
    }
}

#[test]
fn a_file_that_cannot_be_parsed_supports_no_finding_about_its_definitions() {
    let repository = create_repository();
    for file in ["sum.c", "sum.h"] {
        for defect in ["#ifdef CONFIG_LAMP\nint ", "#endif\nint ", "{ int ", "/* int "] {
            let run =
                check_replacements(repository.path(), &[(file, "int ", defect)], &["--no-confirm"]);
            let findings = run.findings();
            assert!(
                findings.iter().all(|finding| finding["rule"] == "syntax-error"),
                "{findings:#?}"
            );
        }
    }
}

/// Checks `user.c`, which may lack the function `sum`.
fn check_user(user_source: &str, extra_files: &[(&str, &str)]) -> CheckOutput {
    let directory = tree(&[
        ("Kconfig", "config SUM\n\tbool \"Sum\"\n"),
        ("Makefile", "obj-y += user.o\nobj-$(CONFIG_SUM) += sum.o\n"),
        ("sum.c", "int sum(void) { return 1; }\n"),
        ("user.c", &format!("int sum(void);\n{user_source}")),
    ]);
    for (file, text) in extra_files {
        write(directory.path(), file, text);
    }
    let project = Project::load(Tree::open(directory.path()).unwrap(), &Cache::default());
    let scope = Scope::new(&project.tree, Vec::new(), &[]).unwrap();
    rules::check(&project, &scope, &[rules::find_rule("missing-dependency").unwrap()])
}

#[test]
fn a_symbol_that_rust_may_provide_is_unknown() {
    for (rust_source, finding_count) in [
        ("#[no_mangle]\npub extern \"C\" fn sum() -> i32 { 1 }", 0),
        ("#[unsafe(no_mangle)]\n#[inline(never)]\npub static mut sum: i32 = 1;", 0),
        ("#[export]\npub unsafe extern \"C\" fn sum() -> i32 { 1 }", 0),
        ("#[export_name = \"sum\"]\nfn add() -> i32 { 1 }", 0),
        ("macro_rules! define { ($n:ident) => { #[no_mangle] fn $n() {} } }\ndefine!(sum);", 0),
        ("// #[no_mangle]\npub fn sum() -> i32 { 1 }", 1),
        ("#[no_mangle]\nfn other() -> i32 { bindings::sum() }", 1),
    ] {
        let output = check_user("int user(void) { return sum(); }\n", &[("add.rs", rust_source)]);
        assert_eq!(output.findings.len(), finding_count, "{rust_source}");
    }
}

/// Returns a function that calls `sum` through `length` macros.
fn generate_macro_chain(length: usize) -> String {
    let mut source = String::from("#define call0() sum()\n");
    for index in 1..length {
        source += &format!("#define call{index}() call{}()\n", index - 1);
    }
    source + &format!("int user(void) {{ return call{}(); }}\n", length - 1)
}

#[test]
fn a_use_at_the_end_of_a_long_chain_is_found() {
    let format_function = |body: String| format!("int user(int a) {{ {body} }}\n");
    for source in [
        generate_macro_chain(10_000),
        format_function("if (a) a++; else ".repeat(5_000) + "return sum();"),
        format_function("if (a) return 0;".repeat(5_000) + "return sum();"),
        format_function(format!("if ({}a) return sum();", "a + ".repeat(5_000))),
    ] {
        let output = check_user(&source, &[]);
        assert_eq!((output.findings.len(), output.diagnostics), (1, vec![]), "{}", &source[..50]);
    }
}

#[test]
fn a_chain_of_macros_past_the_limit_is_reported() {
    let diagnostics = check_user(&generate_macro_chain(10_010), &[]).diagnostics;
    assert_eq!(diagnostics.len(), 1);
    assert_eq!(diagnostics[0].location.path, "user.c");
    assert!(diagnostics[0].message.contains("more than 10000 macros"));
}

#[test]
fn long_include_chain_is_followed_and_too_many_include_paths_are_reported() {
    let directory = tree(&[
        ("Kconfig", "config LAMP\n\tbool \"Lamp\"\n"),
        ("Makefile", "obj-$(CONFIG_LAMP) += chain0.o double0.o\n"),
    ]);
    for index in 0..20 {
        let include = |stem: &str| format!("#include \"{stem}{}.c\"\n", index + 1);
        write(directory.path(), &format!("chain{index}.c"), include("chain"));
        write(directory.path(), &format!("double{index}.c"), include("double").repeat(2));
    }
    let project = Project::load(Tree::open(directory.path()).unwrap(), &Cache::default());
    let analyze = |file: &str| {
        project.compute_presence_with_diagnostic(project.tree.find_file(file).unwrap())
    };
    let (presence, diagnostic) = analyze("chain19.c");
    assert_eq!((presence.collect_symbols(), diagnostic), (vec!["LAMP".into()], None));
    assert!(analyze("double13.c").1.unwrap().message.contains("more than 4096 ways"));
}
