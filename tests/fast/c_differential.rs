//! Compares the predicted diagnostics of generated C projects with those of gcc and the linker, in
//! every configuration.

use crate::support::*;
use coroner::base::{Atom, Condition};
use coroner::cache::Cache;
use coroner::project::Project;
use coroner::rules::{self, RULES};
use coroner::tree::{Scope, Tree};
use fastrand::Rng;
use rayon::prelude::*;
use regex::Regex;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

const OPTIONS: [&str; 3] = ["ALPHA", "BETA", "GAMMA"];

/// The text of a unit, of its header, and of a second unit that is linked with it. `NAME` is the
/// identifier under test. `«` and `»` enclose code that gets a random `#if`, and `ENABLED` becomes
/// a test of a random option.
const SCENARIOS: [[&str; 3]; 31] = [
    [
        "int USER(struct lamp *p) { «return p->NAME;» return !p; }",
        "struct lamp { int id; «int NAME;» };",
        "",
    ],
    [
        "int USER(struct outer *p) { «return p->items[1].NAME;» return !p; }",
        "typedef struct { int id; union { long other; «int NAME;» }; } inner_t; struct outer { inner_t *items; };",
        "",
    ],
    [
        "int USER(void) { «return get()->NAME + ((struct other *)get())->NAME;» return 0; }",
        "struct lamp { int id; «int NAME;» }; struct other { int NAME; }; static inline struct lamp *get(void) { return 0; }",
        "",
    ],
    [
        "int USER(struct other *p) { «return p->NAME;» return !p; }",
        "struct lamp { int id; «int NAME;» }; struct other { int NAME; };",
        "",
    ],
    [
        "struct lamp USER_lamps[] = { { .id = 1, «.NAME = 2,» } };",
        "struct lamp { int id; «int NAME;» };",
        "",
    ],
    [
        "int USER(void) { «return sizeof(struct NAME);» return 0; }",
        "«struct NAME { int id; };»",
        "",
    ],
    ["int USER(void) { «NAME value = 1; return value;» return 0; }", "«typedef int NAME;»", ""],
    [
        "int USER(int x) { switch (x) { «case NAME: return 1;» } return 0; }",
        "enum mode { FIRST, «NAME,» };",
        "",
    ],
    [
        "int USER(void) { «return TWICE;» return 0; }",
        "«\n#define NAME 4\n»\n#define TWICE (2 * NAME)\n",
        "",
    ],
    [
        "int USER(void) { «return NAME();» return 0; }",
        "«static inline int NAME(void) { return 1; }»",
        "",
    ],
    [
        "int USER(void) { TRACE(NAME); return 0; }",
        "«enum { NAME };»\n#ifdef CONFIG_BETA\n#define TRACE(x) (void)(x)\n#else\n#define TRACE(x)\n#endif\n",
        "",
    ],
    ["int USER(int x) { «int NAME = x;» «x += NAME;» return x; }", "", ""],
    ["int USER(int x) { int NAME; NAME = x; «x += NAME;» return x; }", "", ""],
    ["int USER(int x) { «if (x) goto NAME;» x++; «NAME:» return x; }", "", ""],
    ["«static int NAME(void) { return 1; }» int USER(void) { «return NAME();» return 0; }", "", ""],
    ["«static int NAME = 3;» int USER(void) { «return sizeof(NAME);» return 0; }", "", ""],
    [
        "static const int NAME[] = { 1 }; const int *USER_table = OPTIONAL(NAME);",
        "#ifdef CONFIG_GAMMA\n#define OPTIONAL(x) (x)\n#else\n#define OPTIONAL(x) 0\n#endif\n",
        "",
    ],
    [
        "static int NAME(void) { return 1; } int USER(void) { if (ENABLED) return NAME(); return 0; }",
        "",
        "",
    ],
    [
        "«static int NAME_show(void) { return 1; }» «ATTRIBUTE(NAME);»",
        "#define ATTRIBUTE(name) int (*name##_attribute)(void) = name##_show\n",
        "",
    ],
    [
        "static __attribute__((unused)) int NAME(void) { return 1; } int USER(void) { «return NAME();» return 0; }",
        "",
        "",
    ],
    ["«int NAME(void) { return 1; }» int USER(void) { return 0; }", "«int NAME(void);»", ""],
    ["«int NAME = 1;» «int NAME = 2;» int USER(void) { return 0; }", "extern int NAME;", ""],
    ["«enum { NAME };» int USER(void) { return 0; }", "«enum { NAME };»", ""],
    ["«\n#include \"INNER\"\n» int USER(void) { «return NAME;» return 0; }", "", ""],
    ["«int NAME = 1;» int USER(void) { return 0; }", "", "«int NAME = 2;»"],
    ["«int NAME = 1;» int USER(void) { return 0; }", "", "«__attribute__((weak)) int NAME = 2;»"],
    [
        "int USER(void) { «return NAME();» return 0; }",
        "int NAME(void);",
        "«int NAME(void) { return 1; }»",
    ],
    [
        "int USER(void) { if (ENABLED) return NAME(); return 0; }",
        "int NAME(void);",
        "«int NAME(void) { return 1; }»",
    ],
    [
        "int USER(void) { int is_on = HAS_FEATURE; if (is_on) return NAME(); return 0; }",
        "int NAME(void);\n#define HAS_FEATURE ENABLED\n",
        "«int NAME(void) { return 1; }»",
    ],
    [
        "int USER(void) { if (HAS_FEATURE) NAME(); return 0; }",
        "int NAME(void);\n#define HAS_FEATURE 0\n",
        "«int NAME(void) { return 1; }»",
    ],
    [
        "int USER(void) { DECLARE(NAME); return NAME; }",
        "«extern int NAME;»\n#define DECLARE(name) int name = 1\n",
        "",
    ],
];

/// Defines `IS_ENABLED` as Linux does.
const PRELUDE: &str = "#define PLACEHOLDER_1 0,
#define SECOND(ignored, value, ...) value
#define IS_ONE(value) IS_PLACEHOLDER(PLACEHOLDER_##value)
#define IS_PLACEHOLDER(text) SECOND(text 1, 0)
#define IS_ENABLED(option) IS_ONE(option)
";

const COMPILER_FLAGS: [&str; 9] = [
    "-O1",
    "-fPIC",
    "-fno-diagnostics-show-caret",
    "-Wunused",
    "-Wunused-const-variable=1",
    "-Wmissing-prototypes",
    "-Werror=implicit-function-declaration",
    "-include",
    "prelude.h",
];

/// A source file, with the option that builds it.
type Unit = (String, Option<&'static str>);

/// An identifier, and whether its diagnostic is a warning.
type Diagnostics = BTreeSet<(String, bool)>;

fn generate_test(random: &mut Rng) -> String {
    let mut options = OPTIONS;
    random.shuffle(&mut options);
    let [first, second, _] = options;
    match random.u8(..6) {
        0 => "#if 1".into(),
        1 => format!("#ifdef CONFIG_{first}"),
        2 => format!("#ifndef CONFIG_{first}"),
        3 => format!("#if IS_ENABLED(CONFIG_{first}) && !IS_ENABLED(CONFIG_{second})"),
        4 => format!("#if defined(CONFIG_{first}) || defined(CONFIG_{second})"),
        _ => format!("#ifdef CONFIG_{first}\n#else"),
    }
}

fn instantiate_template(template: &str, index: usize, random: &mut Rng) -> String {
    let mut text = String::new();
    for character in template.chars() {
        match character {
            '«' => text += &format!("\n{}\n", generate_test(random)),
            '»' => text += "\n#endif\n",
            _ => text.push(character),
        }
    }
    let option = random.choice(OPTIONS).unwrap();
    let text = text
        .replace("ENABLED\n", "@\n")
        .replace("(ENABLED)", "(@)")
        .replace('@', &format!("IS_ENABLED(CONFIG_{option})"));
    text.replace("NAME", &format!("name{index}"))
        .replace("USER", &format!("user{index}"))
        .replace("INNER", &format!("inner{index}.h"))
        + "\n"
}

/// Writes a project to `root`, and returns the units of each scenario.
fn generate_project(root: &Path, random: &mut Rng) -> Vec<Vec<Unit>> {
    let kconfig = OPTIONS.map(|option| format!("config {option}\n\tbool \"{option}\"\n"));
    write(root, "Kconfig", kconfig.concat());
    write(root, "prelude.h", PRELUDE);
    let mut makefile = String::new();
    let mut scenarios = Vec::new();
    for (index, [first, header, second]) in SCENARIOS.into_iter().enumerate() {
        write(root, &format!("header{index}.h"), instantiate_template(header, index, random));
        write(root, &format!("inner{index}.h"), format!("enum {{ name{index} }};\n"));
        let mut units = Vec::new();
        for (stem, template) in [("first", first), ("second", second)]
            .into_iter()
            .filter(|(_, template)| !template.is_empty())
        {
            let source = instantiate_template(template, index, random);
            write(
                root,
                &format!("{stem}{index}.c"),
                format!("#include \"header{index}.h\"\n{source}"),
            );
            let option = OPTIONS.get(random.usize(..2 * OPTIONS.len())).copied();
            let list = option.map_or("y".into(), |option| format!("$(CONFIG_{option})"));
            makefile += &format!("obj-{list} += {stem}{index}.o\n");
            units.push((format!("{stem}{index}"), option));
        }
        scenarios.push(units);
    }
    write(root, "Makefile", makefile);
    scenarios
}

/// Builds each of `scenarios` with the options `enabled`.
fn collect_actual_diagnostics(
    root: &Path,
    scenarios: &[Vec<Unit>],
    enabled: &[&str],
) -> Diagnostics {
    let pattern = Regex::new(
        r"(warning:|error:|undefined reference|multiple definition)[^;\n]*?\b(name\d+\w*)",
    )
    .unwrap();
    let output_directory = tempfile::tempdir().unwrap();
    let mut diagnostics = Diagnostics::new();
    for units in scenarios {
        let built = units
            .iter()
            .filter(|(_, option)| option.is_none_or(|option| enabled.contains(&option)));
        let sources = Vec::from_iter(built.map(|(stem, _)| format!("{stem}.c")));
        if sources.is_empty() {
            continue;
        }
        let mut command = Command::new("gcc");
        command.current_dir(root).env("LC_ALL", "C").args(COMPILER_FLAGS).args(sources);
        command.args(enabled.iter().map(|option| format!("-DCONFIG_{option}=1")));
        command.args(if units.len() > 1 {
            &["-nostdlib", "-shared", "-Wl,-z,defs"][..]
        } else {
            &["-S"]
        });
        let output =
            command.arg("-o").arg(output_directory.path().join("output")).output().unwrap();
        for captures in pattern.captures_iter(&String::from_utf8_lossy(&output.stderr)) {
            diagnostics.insert((captures[2].into(), &captures[1] == "warning:"));
        }
    }
    diagnostics
}

fn is_satisfied(condition: &Condition, enabled: &[&str]) -> bool {
    let evaluate_atom = |atom: &Atom| match *atom {
        Atom::Yes(name) | Atom::Defined(name) => Some(enabled.contains(&name.as_str())),
        Atom::Compare(name, relation, bound) => {
            Some(relation.is_satisfied_by(i128::from(enabled.contains(&name.as_str())).cmp(&bound)))
        }
        Atom::Mod(_) | Atom::AsModule => Some(false),
        _ => None,
    };
    condition.evaluate(&evaluate_atom).unwrap()
}

#[test]
fn predicted_diagnostics_equal_those_of_gcc_and_the_linker_in_every_configuration() {
    let semantic_rules =
        Vec::from_iter(RULES.iter().copied().filter(|rule| rule.needs_identifier_index()));
    let seed_count = std::env::var("CORONER_TEST_SEEDS").map_or(3, |count| count.parse().unwrap());
    let mut diagnosed_names = BTreeSet::new();
    for seed in 0..seed_count {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        let scenarios = generate_project(root, &mut Rng::with_seed(seed));
        let project = Project::load(Tree::open(root).unwrap(), &Cache::default());
        let scope = Scope::new(&project.tree, Vec::new(), &[]).unwrap();
        let findings = rules::check(&project, &scope, &semantic_rules).findings;
        let compare_configuration = |mask: usize| {
            let enabled = Vec::from_iter(
                (0..OPTIONS.len()).filter(|bit| mask >> bit & 1 == 1).map(|bit| OPTIONS[bit]),
            );
            let mut predicted = Diagnostics::new();
            for finding in &findings {
                let is_warning =
                    matches!(finding.rule.name, "unused-definition" | "missing-prototype");
                for (identifier, condition) in finding.list_predicted_diagnostics() {
                    if is_satisfied(condition, &enabled) {
                        predicted.insert((identifier.to_string(), is_warning));
                    }
                }
            }
            let actual = collect_actual_diagnostics(root, &scenarios, &enabled);
            let differences = Vec::from_iter(predicted.symmetric_difference(&actual));
            assert!(
                differences.is_empty(),
                "seed {seed}, {enabled:?}: {differences:?}\npredicted: {predicted:?}"
            );
            actual
        };
        let diagnostics: Vec<_> =
            (0..1 << OPTIONS.len()).into_par_iter().flat_map_iter(compare_configuration).collect();
        diagnosed_names.extend(diagnostics.into_iter().map(|(name, _)| name));
    }
    assert!(diagnosed_names.len() >= 20, "{diagnosed_names:?}");
}
