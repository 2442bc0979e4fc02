//! Compares the analysis of directives with `cc -E`.

use crate::support::*;
use coroner::base::{Atom, DiagnosticKind, Name, Tool};
use coroner::cpp::{self, BranchTree, MacroEnvironment, MacroOverride};
use fastrand::Rng;
use std::collections::BTreeSet;

/// A C file in which each `CONFIG_` macro belongs to a symbol.
struct PlainFile;

impl MacroEnvironment for PlainFile {
    fn resolve_symbol(&self, macro_name: Name) -> Option<(Name, MacroOverride)> {
        Some((macro_name.strip_prefix("CONFIG_")?.into(), MacroOverride::default()))
    }

    fn is_also_unconfigured(&self) -> bool {
        false
    }

    fn is_assembly(&self) -> bool {
        false
    }
}

fn read_branches(source: &str) -> BranchTree {
    BranchTree::from_scan("a.c".into(), &cpp::scan_source(source.as_bytes(), "CONFIG_"), &PlainFile)
}

fn preprocess(source: &str) -> Run {
    let directory = tree(&[("a.c", source)]);
    let mut command = isolated("cc");
    command.args(["-E", "-P", "-w", "-DCONFIG_A=1", "a.c"]).current_dir(directory.path());
    command.output().unwrap().into()
}

/// Returns the location and the rule of each finding.
fn check_tree(directory: &std::path::Path) -> Vec<String> {
    let run = coroner(directory, &["check", "--no-confirm", "--format=json"]);
    let format_finding = |finding: &serde_json::Value| {
        let [path, rule] = ["path", "rule"].map(|key| finding[key].as_str().unwrap());
        format!("{path}:{} {rule}", finding["line"])
    };
    run.findings().iter().map(format_finding).collect()
}

#[test]
fn directives_that_cc_rejects_are_syntax_errors_at_their_line() {
    let conditions = [
        "",
        "/* empty */",
        "CONFIG_A &&",
        "|| OTHER",
        "OTHER || || CONFIG_A",
        "CONFIG_A CONFIG_B",
        "defined(CONFIG_A) defined(CONFIG_B)",
        "(defined(CONFIG_A) && OTHER",
        "OTHER)",
        "defined(CONFIG_A",
        "defined",
        "CONFIG_A = 1",
        "OTHER == \"text\"",
        "CONFIG_A ? 1",
        "1.5",
        "08",
        "1ux",
        "--1",
        "''",
        "()",
        "CONFIG_A / 0",
    ];
    let invalid_conditions = conditions.map(|condition| (format!("#if {condition}\n#endif\n"), 1));
    let others = [
        ("#ifdef CONFIG_A\n", 1),
        ("int a;\n#endif\n", 2),
        ("#else\n", 1),
        ("#if 0\n#else\n#else\n#endif\n", 3),
        ("#if 0\n#if 1\n#else\n#elif 1\n#endif\n#endif\n", 4),
        ("#if 0\n#elif\n#endif\n", 2),
        ("#ifdef\n#endif\n", 1),
        ("#ifndef 1\n#endif\n", 1),
        ("#ifdef CONFIG_A\n#elsif 1\n#endif\n", 2),
        ("#endfi\n", 1),
        ("%:inclde <a.h>\n", 1),
        ("#defined A\n", 1),
        ("#define\n", 1),
        ("#define 1 2\n", 1),
        ("#include\n", 1),
        ("#include <stddef.h\n", 1),
        ("#ifdef CONFIG_A\n/* open\n#endif\n", 2),
        ("/* closed */\nint a; /*/\n", 2),
    ];
    let others = others.map(|(source, line)| (source.to_owned(), line));
    for (source, line) in invalid_conditions.into_iter().chain(others) {
        assert_ne!(preprocess(&source).status, 0, "{source}");
        let diagnostics = read_branches(&source).diagnostics;
        let actual = Vec::from_iter(
            diagnostics.iter().map(|diagnostic| (diagnostic.location.line, diagnostic.kind)),
        );
        assert_eq!(actual, [(line, DiagnosticKind::SyntaxError(Tool::Preprocessor))], "{source}");
    }
}

#[test]
fn directives_that_cc_accepts_have_no_diagnostic() {
    let source = r#"
#
# 7 "a.c"
#pragma pack()
#ident "a"
#warning don't
#define EMPTY
#define AND(operand) && operand
#define $dollar 1
#if CONFIG_A EMPTY AND(')')
#elif 0 && 1 / 0
#endif trailing
#if 1
#elif &&
#endif
#if 0
#endfi
#if
#endif
#endif
#if (1, 2) && L'a' && '\'' == 39 && 'ab' && __has_include(<stddef.h>) && 99999999999999999999
#endif
#ifdef __ASSEMBLER__
# an assembler comment
#endif
# /* comment */ if\
def CONFIG_A
#endif
#define STRING(endif) \
    #endif
const char *raw = R"(
#endif /*
)", *plain = "/*"; // /*
"#;
    let run = preprocess(source);
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert_eq!(read_branches(source).diagnostics, []);
}

#[test]
fn an_unknown_directive_is_an_error_in_c_and_a_comment_in_assembly() {
    let directory = tree(&[
        ("Kconfig", ""),
        ("Makefile", "obj-y += entry.o main.o\n"),
        ("entry.S", "#include \"assembly.h\"\n# save the registers\n"),
        ("assembly.h", "# restore the registers\n"),
        ("main.c", "#include \"c.h\"\n"),
        ("c.h", "int a;\n# restore the registers\n"),
    ]);
    assert_eq!(check_tree(directory.path()), ["c.h:2 syntax-error"]);
}

#[test]
fn a_directive_may_be_a_digraph_or_follow_comments() {
    for opening in ["%:", "/* a /* b */ #", "/* a\n */ /**/ #", "\\\n#", "\x0b#"] {
        let source = format!("int a;\n{opening}ifdef CONFIG_B\nskipped\n#endif\n");
        assert_eq!(preprocess(&source).stdout.trim(), "int a;");
        let branches = read_branches(&source);
        assert_eq!(branches.diagnostics, [], "{source}");
        assert_eq!(branches.branches[0].presence_condition.collect_symbols(), ["B"], "{source}");
    }
    assert!(read_branches("int a; /* b\n */ #ifdef CONFIG_B\n").branches.is_empty());
}

#[test]
fn the_rest_of_a_file_is_checked_after_a_limit() {
    let many_branches = format!("#if X == 0\n{}#else\n#endif\n", "#elif X\n".repeat(2_001));
    let deep_branches = "#ifdef X\n".repeat(300) + &"#else\n#endif\n".repeat(300);
    let long_condition = format!("#if {}1\n#endif\n", "X+".repeat(40_000));
    let deep_condition = format!("#if {}1{}\n#endif\n", "(".repeat(300), ")".repeat(300));
    for source in [many_branches, deep_branches, long_condition, deep_condition] {
        let branches = read_branches(&format!("{source}#ifdef CONFIG_A\n#endif\n"));
        let kinds = Vec::from_iter(branches.diagnostics.iter().map(|diagnostic| diagnostic.kind));
        assert_eq!(kinds, [DiagnosticKind::Skipped]);
        let last = branches.branches.last().unwrap();
        assert_eq!((last.parent, last.is_deliberate), (None, false));
        assert_eq!(last.presence_condition.collect_symbols(), ["A"]);
    }
}

#[test]
fn the_branch_limit_diagnostic_names_the_limit() {
    let source = format!("#if X\n{}#endif\n", "#elif X\n".repeat(2_000));
    let diagnostics = read_branches(&source).diagnostics;
    assert_eq!(diagnostics.len(), 1);
    assert_eq!(diagnostics[0].location.line, 2_001);
    assert_eq!(diagnostics[0].message, "this #if exceeds the limit of 2000 branches");
}

#[test]
fn a_condition_at_the_size_limit_is_evaluated_on_a_small_stack() {
    let sum = format!("#if {}0 == 32000\n#endif\n", "1+".repeat(32_000));
    assert!(read_branches(&sum).branches[0].presence_condition.is_true());
    let nested = format!("#if {}1{}\n#endif\n", "(".repeat(199), ")".repeat(199));
    assert!(read_branches(&nested).branches[0].presence_condition.is_true());
    let disjunction = format!("#if {}CONFIG_A\n#endif\n", "X||".repeat(21_000));
    assert_eq!(read_branches(&disjunction).branches[0].presence_condition.collect_symbols(), ["A"]);
}

const SYMBOL_VALUES: [(&str, &str, i128); 6] = [
    ("ZERO", "0", 0),
    ("COUNT", "4", 4),
    ("OFFSET", "-1", -1),
    ("LARGEST", "0x7fffffffffffffff", i64::MAX as i128),
    ("BASE", "0xffff800000000000", 0xffff_8000_0000_0000),
    ("MASK", "0xffffffffffffffff", u64::MAX as i128),
];

const RELATIONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

fn generate_constant(random: &mut Rng, depth: usize) -> String {
    const LITERALS: [&str; 16] = [
        "0",
        "1",
        "4",
        "63",
        "017",
        "0U",
        "1u",
        "4UL",
        "5ll",
        "0b11",
        "'a'",
        "'\\n'",
        "0x7fffffffffffffff",
        "0x8000000000000000",
        "0xffff800000000000",
        "18446744073709551615ULL",
    ];
    const OPERATORS: [&str; 8] = ["+", "-", "*", "&", "|", "^", "&&", "||"];
    if depth == 0 {
        return random.choice(LITERALS).unwrap().into();
    }
    let [a, b, c] = [(); 3].map(|()| {
        let depth = random.usize(..depth);
        generate_constant(random, depth)
    });
    match random.usize(..7) {
        0 | 1 => format!("{} {a}", random.choice(["-", "~", "!", "+"]).unwrap()),
        2 => format!("({a} ? {b} : {c})"),
        3 => format!("(({a}) {} (({b}) | 1))", random.choice(["/", "%"]).unwrap()),
        4 => format!("(({a}) {} {}u)", random.choice(["<<", ">>"]).unwrap(), random.usize(..64)),
        5 => format!("{a} {} {b}", random.choice(RELATIONS).unwrap()),
        _ => format!("{a} {} {b}", random.choice(OPERATORS).unwrap()),
    }
}

fn generate_condition(random: &mut Rng) -> String {
    let relation = random.choice(RELATIONS).unwrap();
    let symbol = random.choice(SYMBOL_VALUES).unwrap().0;
    let [a, b] = [(); 2].map(|()| {
        let depth = random.usize(..4);
        generate_constant(random, depth)
    });
    match random.usize(..5) {
        0 => format!("CONFIG_{symbol} {relation} ({a})"),
        1 => format!("({a}) {relation} CONFIG_{symbol}"),
        2 => format!("(CONFIG_{symbol} ? {a} : {b}) {relation} 0"),
        _ => format!("({a}) {relation} ({b})"),
    }
}

#[test]
fn random_conditions_have_the_value_that_cc_computes() {
    let mut random = Rng::with_seed(1);
    let conditions = Vec::from_iter((0..rounds(4_000)).map(|_| generate_condition(&mut random)));
    let mut source = String::new();
    for (index, condition) in conditions.iter().enumerate() {
        source += &format!("#if {condition}\n{index}\n#endif\n");
    }
    let header = SYMBOL_VALUES.map(|(name, text, _)| format!("#define CONFIG_{name} {text}\n"));
    let run = preprocess(&(header.concat() + &source));
    assert_eq!(run.status, 0, "{}", run.stderr);
    let compiled: BTreeSet<usize> =
        run.stdout.split_whitespace().map(|index| index.parse().unwrap()).collect();

    let evaluate_atom = |atom: &Atom| {
        let Atom::Compare(name, relation, bound) = *atom else { return None };
        let (.., value) = SYMBOL_VALUES.iter().find(|(symbol, ..)| name == *symbol)?;
        Some(relation.is_satisfied_by(value.cmp(&bound)))
    };
    let branches = read_branches(&source);
    assert_eq!(branches.diagnostics, []);
    for (index, condition) in conditions.iter().enumerate() {
        let actual = branches.branches[index].presence_condition.evaluate(&evaluate_atom);
        // The signedness of a character constant depends on `-funsigned-char`.
        if actual.is_some() || !condition.contains('\'') {
            assert_eq!(actual, Some(compiled.contains(&index)), "{condition}");
        }
    }
}

#[test]
fn symbols_are_compared_with_unsigned_bounds_after_conversion() {
    let kconfig = "config COUNT\n\tint \"count\"\n\trange 1 8\n\tdefault 4\n\
        config MASK\n\thex\n\tdefault 0xffffffffffffffff\nconfig OFFSET\n\tint\n\tdefault -1\n";
    let source = "#if CONFIG_COUNT < ~0UL\n#endif\n#if CONFIG_MASK != ~0ULL\n#endif\n\
        #if CONFIG_OFFSET < 0U\n#endif\n#if CONFIG_MASK > -2\n#endif\n#if CONFIG_COUNT > 4U\n#endif\n";
    let directory = tree(&[("Kconfig", kconfig), ("a.c", source)]);
    assert_eq!(
        check_tree(directory.path()),
        ["a.c:1 undead-block", "a.c:3 dead-block", "a.c:5 dead-block", "a.c:7 undead-block"]
    );
}
