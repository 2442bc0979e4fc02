//! Kconfig input that is invalid, unreadable, version-specific or very large.

use crate::support::*;
use coroner::base::{Atom, Condition, DiagnosticKind, Tool};
use coroner::kconfig::Kconfig;
use coroner::logic::Bit;
use coroner::model::{Model, Stance};
use coroner::project::Project;
use coroner::rules;
use coroner::tree::Scope;
use coroner::tree::Tree;
use std::collections::BTreeSet;
use std::path::Path;

const SYNTAX_ERROR: DiagnosticKind = DiagnosticKind::SyntaxError(Tool::Conf);

fn load_kconfig(files: &[(&str, &str)]) -> Kconfig {
    Kconfig::load(&Tree::open(tree(files).path()).unwrap())
}

/// The line and kind of each diagnostic.
fn list_diagnostics(files: &[(&str, &str)]) -> Vec<(u32, DiagnosticKind)> {
    load_kconfig(files)
        .diagnostics
        .iter()
        .map(|diagnostic| (diagnostic.location.line, diagnostic.kind))
        .collect()
}

#[test]
fn invalid_input_is_one_syntax_error_at_its_line() {
    for (text, line) in [
        ("config A\n\tbool\n\tdepend on B\n", 3),
        ("confg A\n\tbool \"a\"\n\tdefault y\n", 1),
        ("config A\n\tbool\n\thepl\n\t  Some text\n\t  if you like\n", 3),
        ("config A\n\tbool\nsource \"missing/Kconfig\"\n", 3),
        ("source \"Kconfig\"\n", 1),
        ("if A\nconfig B\n\tbool\n", 1),
        ("if A\nendiff\n", 2),
        ("menu \"m\"\nif A\nendmenu\n", 2),
        ("endchoice\n", 1),
        ("menu \"m\"\n\tselect A\nendmenu\n", 2),
        ("a = $(a)\nconfig A\n\tdef_bool $(a)\n", 3),
    ] {
        assert_eq!(list_diagnostics(&[("Kconfig", text)]), [(line, SYNTAX_ERROR)], "{text}");
    }
}

#[test]
fn input_that_conf_may_accept_is_skipped() {
    let source = ("Kconfig", "source \"build/Kconfig.boards\"\n");
    for files in [
        &[source, ("Makefile", "build/Kconfig.boards:\n\t./list-boards >$@\n")][..],
        &[source, (".gitignore", "/build/\n")],
        &[("Kconfig", "source \"$(EXTERNAL)/Kconfig\"\n")],
        &[("Kconfig", "if $(EMPTY) A\nendif\n")],
        &[("Kconfig", "extension A\n"), ("coroner.toml", "dialect = \"zephyr\"\n")],
    ] {
        assert_eq!(list_diagnostics(files), [(1, DiagnosticKind::Skipped)], "{files:?}");
    }
}

#[test]
fn the_sources_of_conf_decide_which_syntax_is_valid() {
    let text = "config A\n\tbool\n\tdepends on B if C\n\timply D\n\treset\n";
    let list_with = |keywords: &str, production: &str| {
        let rules = keywords.split(' ').map(|keyword| format!("\"{keyword}\" return T_X;\n"));
        list_diagnostics(&[
            ("Kconfig", text),
            ("scripts/kconfig/lexer.l", &String::from_iter(rules)),
            ("scripts/kconfig/parser.y", production),
        ])
    };
    let old = list_with("config endmenu bool depends", "depends: T_DEPENDS T_ON expr T_EOL");
    assert_eq!(old, [(3, SYNTAX_ERROR), (4, SYNTAX_ERROR)]);
    let production = "depends: T_DEPENDS T_ON expr if_expr T_EOL";
    assert_eq!(list_with("config endmenu bool depends imply", production), [(5, SYNTAX_ERROR)]);
    let fork = list_with("config endmenu bool depends imply reset", production);
    assert_eq!(fork, [(5, DiagnosticKind::Skipped)]);
    assert_eq!(list_diagnostics(&[("Kconfig", text)]), [(5, SYNTAX_ERROR)]);
}

#[test]
fn a_diagnostic_belongs_to_the_architectures_that_source_its_file() {
    let kconfig = load_kconfig(&[
        ("Kconfig", "source \"arch/$(SRCARCH)/Kconfig\"\n"),
        ("arch/arm/Kconfig", ""),
        ("arch/x86/Kconfig", "endif\n"),
    ]);
    assert_eq!(kconfig.find_architectures_with_diagnostic(&kconfig.diagnostics[0]), [1]);
}

#[test]
fn kconfig_files_without_a_root_are_an_error_that_names_the_setting() {
    let check_model = |files: &[(&str, &str)]| {
        let directory = tree(files);
        let tree = Tree::open(directory.path()).unwrap();
        Kconfig::load(&tree).check_model_is_loaded(&tree).map_err(|error| error.to_string())
    };
    let nested = [("src/Kconfig", ""), ("src/led/Kconfig", "")];
    let message = check_model(&nested).unwrap_err();
    assert!(message.contains("src/Kconfig and src/led/Kconfig"), "{message}");
    let settings = &message[message.find("[dialect]").unwrap()..];
    assert_eq!(check_model(&[nested[0], nested[1], ("coroner.toml", settings)]), Ok(()));
    assert_eq!(check_model(&[("main.c", "")]), Ok(()));
}

/// The findings of all rules but `syntax-error`, and whether the tree has a Kconfig diagnostic.
fn list_findings(directory: &Path) -> (BTreeSet<String>, bool) {
    let project = Project::load(Tree::open(directory).unwrap(), &Default::default());
    let output =
        rules::check(&project, &Scope::default(), &Vec::from_iter(rules::RULES.iter().copied()));
    let findings = output.findings.iter().filter(|finding| finding.rule.name != "syntax-error");
    let findings = findings.map(|finding| format!("{} {}", finding.location, finding.rule.name));
    (findings.collect(), !project.kconfig.diagnostics.is_empty())
}

const ROOT_KCONFIG: &str = "\
config MODULES
\tbool \"modules\"
\tmodules
source \"Kconfig.board\"
config SUM
\ttristate
config LAMP
\ttristate \"lamp\"
\tdepends on PM
\tselect SUM
\tselect DIMMER
config DIMMER
\tbool
\tdepends on PM && GPIO
if LAMP
config FAN
\tbool \"fan\"
\tselect DIMMER
endif
choice
\tprompt \"mode\"
config SLOW
\tbool \"slow\"
config FAST
\tbool \"fast\"
endchoice
config SIZE
\tint
\tdefault 8 if FAST
\tdefault 4
";

const BOARD_KCONFIG: &str = "\
config BOARD
\tdef_bool y
\tselect GPIO
config GPIO
\tbool
config PM
\tbool \"pm\"
";

#[test]
fn corrupting_any_line_adds_no_finding() {
    let conditions = [
        "defined(CONFIG_SUM_MODULE)",
        "defined(CONFIG_DIMMER)",
        "defined(CONFIG_PM) && !defined(CONFIG_FAN)",
        "defined(CONFIG_SLOW)",
        "CONFIG_SIZE > 4",
        "defined(UNKNOWN) && !defined(UNKNOWN)",
    ];
    let directory = tree(&[
        ("Kconfig", ROOT_KCONFIG),
        ("Kconfig.board", BOARD_KCONFIG),
        ("Makefile", "obj-y += main.o\nobj-$(CONFIG_SUM) += sum.o\nobj-$(CONFIG_LAMP) += lamp.o\n"),
        (
            "main.c",
            &String::from_iter(
                conditions.map(|condition| format!("#if {condition}\nint a;\n#endif\n")),
            ),
        ),
        ("sum.c", "int sum(void) { return 0; }\n"),
        ("lamp.c", "int sum(void);\nint lamp(void) { return sum(); }\n"),
    ]);
    let (expected, has_diagnostic) = list_findings(directory.path());
    assert!(!has_diagnostic && expected.contains("main.c:16 dead-block"), "{expected:?}");
    let mutations: [fn(&str) -> String; 3] = [
        |line| format!("x{}", line.trim_start()),
        |line| format!("{line} ("),
        |line| format!("garbage {line}"),
    ];
    let mut differences = Vec::new();
    let mut compare_findings = |description: String| {
        let (findings, has_diagnostic) = list_findings(directory.path());
        assert!(has_diagnostic && findings.contains("main.c:16 dead-block"), "{description}");
        differences
            .extend(findings.difference(&expected).map(|new| format!("{description}: {new}")));
    };
    for (file, text) in [("Kconfig", ROOT_KCONFIG), ("Kconfig.board", BOARD_KCONFIG)] {
        for (index, line) in text.lines().enumerate() {
            for mutate in mutations {
                let mut lines = Vec::from_iter(text.lines().map(String::from));
                lines[index] = mutate(line);
                write(directory.path(), file, lines.join("\n"));
                compare_findings(format!("{file}:{} {}", index + 1, lines[index]));
            }
        }
        write(directory.path(), file, text);
    }
    std::fs::remove_file(directory.path().join("Kconfig.board")).unwrap();
    compare_findings("missing file".into());
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn only_kconfig_expressions_see_a_transitional_symbol() {
    let directory = tree(&[
        ("Kconfig", "config OLD\n\tbool\n\ttransitional\nconfig NEW\n\tdef_bool OLD\n"),
        ("Makefile", "obj-y += main.o\nobj-$(CONFIG_OLD) += old.o\nobj-$(CONFIG_NEW) += new.o\n"),
        ("main.c", "#ifdef CONFIG_OLD\nint a;\n#endif\n#ifdef CONFIG_NEW\nint b;\n#endif\n"),
        ("old.c", "int old;\n"),
        ("new.c", "int new;\n"),
    ]);
    let run = coroner(directory.path(), &["check", "--no-confirm", "--format=json", BLOCK_RULES]);
    let findings = run.findings();
    let rules = Vec::from_iter(findings.iter().map(|finding| finding["rule"].as_str().unwrap()));
    assert_eq!(BTreeSet::from_iter(&rules), BTreeSet::from([&"dead-block", &"dead-file"]));
    assert_eq!(rules.len(), 2);
    assert!(run.stdout.contains("OLD is transitional"), "{}", run.stdout);
    assert_ne!(coroner(directory.path(), &["config", "--include", "old.c"]).status, 0);
}

#[test]
fn a_negated_condition_of_a_dependency_does_not_apply_to_a_module() {
    let kconfig = load_kconfig(&[(
        "Kconfig",
        "config MODULES\n\tdef_bool y\n\tmodules\nconfig A\n\tbool \"a\"\nconfig T\n\ttristate \"t\"\n\
         config S\n\tbool \"s\"\n\tdepends on A if !T\n",
    )]);
    let mut model = Model::new(&kconfig.specs[0]);
    let [a, t, s] = ["A", "T", "S"].map(|name| model.level_of(name.into()));
    assert!(model.is_possible(&[s.on, !a.on, t.on, !t.yes], Stance::Ordinary));
    assert!(!model.is_possible(&[s.on, !a.on, !t.on], Stance::Ordinary));
}

#[test]
fn a_loop_is_no_diagnostic_and_simplification_can_remove_it() {
    let load_with_type = |kind: &str| {
        let pump = "config PUMP\n\tbool \"p\"\n\tdepends on VALVE || !VALVE\n";
        load_kconfig(&[(
            "Kconfig",
            &format!("{pump}config VALVE\n\t{kind} \"v\"\n\tdepends on PUMP\n"),
        )])
    };
    let with_tristate = load_with_type("tristate");
    assert!(with_tristate.has_loops() && with_tristate.diagnostics.is_empty());
    let with_bool = load_with_type("bool");
    assert!(!with_bool.has_loops());
    let mut model = Model::new(&with_bool.specs[0]);
    let [pump, valve] = ["PUMP", "VALVE"].map(|name| model.level_of(name.into()).on);
    let assignments = [[!pump, !valve], [pump, !valve], [pump, valve], [!pump, valve]];
    let is_possible =
        assignments.map(|assumptions| model.is_possible(&assumptions, Stance::AllowBroken));
    assert_eq!(is_possible, [true, true, true, false]);
}

fn run_on_small_stack(function: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(function).unwrap().join().unwrap();
}

#[test]
fn long_chains_and_expressions_fit_on_a_small_stack() {
    run_on_small_stack(|| {
        let entries = (0..19_998).map(|index| match index % 3 {
            0 => format!("config S{index}\n\tdef_bool S{}\n", index + 1),
            1 => format!("config S{index}\n\tdef_bool y\n\tdepends on S{}\n", index + 1),
            _ => format!("config S{index}\n\tbool\nconfig S{}\n\tselect S{index}\n", index + 1),
        });
        let operands = vec!["S0"; 100_000].join(" || ");
        let end = format!("config S19998\n\tbool \"s\"\nconfig ANY\n\tdef_bool {operands}\n");
        let kconfig = load_kconfig(&[("Kconfig", &(String::from_iter(entries) + &end))]);
        assert_eq!(kconfig.diagnostics, []);
        let mut model = Model::new(&kconfig.specs[0]);
        let [first, last] = ["ANY", "S19998"].map(|name| model.level_of(name.into()).on);
        assert!(first == last && first != Bit::FALSE && first != Bit::TRUE);
    });
}

#[test]
fn a_deep_condition_is_translated_on_a_small_stack() {
    run_on_small_stack(|| {
        let kconfig =
            load_kconfig(&[("Kconfig", "config A\n\tbool \"a\"\nconfig ON\n\tdef_bool y\n")]);
        let [a, on] = ["A", "ON"].map(|name| Condition::from(Atom::Yes(name.into())));
        let condition = (0..100_001).fold(a.clone(), |inner, _| inner.and(&on).not());
        let mut model = Model::new(&kconfig.specs[0]);
        let expected = !model.bit(&a);
        assert_eq!(model.bit(&condition), expected);
        assert_eq!(model.must_hold(&condition, Bit::FALSE), expected);
        assert_eq!(model.may_hold(&condition, Bit::FALSE), expected);
    });
}
