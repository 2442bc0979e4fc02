//! Tests of `reduce` and `mutate`.

use crate::support::reduction::*;
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

const KCONFIG: &str = "config MODULES\n\tbool \"Modules\"\n\tmodules\nconfig BUS\n\ttristate \"Bus\"\n\
    config DEV\n\ttristate \"Device\"\n\tdepends on BUS\n\tselect LIB\nconfig OTHER\n\tbool \"Other\"\n\tselect LIB\n\
    config LIB\n\ttristate\nconfig PM\n\tbool \"PM\"\nconfig SMP\n\tbool \"SMP\"\nconfig CPUS\n\tint \"CPUs\"\n\tdepends on SMP\n\tdefault 2\n\
    config DEBUG\n\tbool \"Debug\"\nchoice\n\tprompt \"Mode\"\nconfig X\n\tbool \"X\"\nconfig Y\n\tbool \"Y\"\nconfig Z\n\tbool \"Z\"\nendchoice\n";
const FAILING_CONFIG: &str = "CONFIG_MODULES=y\nCONFIG_BUS=y\nCONFIG_DEV=m\nCONFIG_SMP=y\nCONFIG_CPUS=8\nCONFIG_DEBUG=y\nCONFIG_Y=y\n";

#[test]
fn cause_is_minimal_and_omits_dependencies() {
    let source = "#if defined(CONFIG_SMP)\nint a;\n#endif\n#ifdef CONFIG_PM\nint b;\n#endif\n#ifdef CONFIG_SMP\nint c;\n#endif\n";
    let directory = tree(&[("Kconfig", KCONFIG), ("failing", FAILING_CONFIG), ("main.c", source)]);
    for (script, expected_cause) in [
        ("! { has BUS= && has DEV=; }", json!({"DEV": "m"})),
        ("! { has LIB= && ! has PM=; }", json!({"LIB": "m", "PM": "n"})),
        ("! { has BUS=y && has DEV=m && has Y=; }", json!({"BUS": "y", "DEV": "m", "Y": "y"})),
        ("! has CPUS=8", json!({"CPUS": "8"})),
        ("! { has DEBUG= && ! has Z=; }", json!({"DEBUG": "y", "Z": "n"})),
        ("has PM= && exit 125; ! has DEBUG=", json!({"DEBUG": "y"})),
        ("has OTHER= && exit 127; has DEBUG= && kill -SEGV $$; true", json!({"DEBUG": "y"})),
        ("! { has DEBUG= || ! has SMP=; }", json!({"DEBUG": "y"})),
        ("false", json!({})),
    ] {
        let report = run_reduce(directory.path(), "failing", script).json();
        assert_eq!(
            (&report["cause"], &report["t"]),
            (&expected_cause, &json!(expected_cause.as_object().unwrap().len())),
            "{script}"
        );
    }
    let regions = json!([{"turned": "on", "places": ["main.c:1", "main.c:7"]}, {"turned": "off", "places": ["main.c:4"]}]);
    assert_eq!(
        run_reduce(directory.path(), "failing", "! { has SMP= && ! has PM=; }").json()["regions"],
        regions
    );

    assert!(run_reduce(directory.path(), "failing", "true").stderr.contains("does not fail"));
    for period in [2, 3, 5] {
        let flaky = run_reduce(
            directory.path(),
            "failing",
            &format!("echo >> count{period}; [ $(($(wc -l < count{period}) % {period})) = 0 ]"),
        );
        assert_eq!((flaky.status, &flaky.json()["flaky"]), (1, &json!(true)), "{period}");
    }
}

#[test]
fn random_conjunctions_are_reduced_exactly() {
    use ::coroner::model::Configuration;
    use ::coroner::reduce::{FailureCause, ReductionOutcome, TestResult};
    let directory = tree(&[("Kconfig", KCONFIG)]);
    let source_tree = ::coroner::tree::Tree::open(directory.path()).unwrap();
    let project = ::coroner::project::Project::load(source_tree, &Default::default());
    let space = ::coroner::sample::ConfigSpace::new(
        &project,
        0.into(),
        "default".into(),
        Default::default(),
    );
    let configs = Vec::from_iter((0..3000).map(|seed| {
        space.resolve_answers(&Configuration::create_random_answers(space.spec, seed))
    }));
    for (failing, seed) in configs.iter().zip(0..rounds(200)) {
        let mut expected_cause = FailureCause::default();
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(1..=3);
        for id in random.choose_multiple(space.spec.list_boolean_symbols(), size) {
            let name = space.spec.symbols[id].name;
            match failing.get_raw_value_or_no(name) {
                "y" | "m" if random.bool() => expected_cause.restrict_values(name, &["y", "m"]),
                value => expected_cause.restrict_values(name, &[value]),
            }
        }
        let mut oracle = |values: &_| {
            Ok(if expected_cause.matches(values) { TestResult::Fails } else { TestResult::Passes })
        };
        let reduced = ::coroner::reduce::reduce(&space, failing, &Default::default(), &mut oracle);
        let ReductionOutcome::Cause(reduction) = reduced.unwrap() else {
            panic!("seed {seed}: {expected_cause}")
        };
        let is_equivalent = configs
            .iter()
            .all(|values| reduction.cause.matches(values) == expected_cause.matches(values));
        assert!(
            is_equivalent && reduction.cause.0.len() <= size,
            "seed {seed}: {} for {expected_cause}",
            reduction.cause
        );
    }
}

#[test]
fn default_oracle_requires_the_same_build_error() {
    let work_directory = tree(&[(
        "all",
        "CONFIG_BUS=y\nCONFIG_DISPLAY=y\nCONFIG_BACKLIGHT=y\nCONFIG_SOLAR=y\nCONFIG_RADIO=y\nCONFIG_RADIO_RETRY=y\n",
    )]);
    let output = coroner(
        &corpus("campaign"),
        &["reduce", "--config", work_directory.path().join("all").to_str().unwrap()],
    )
    .stdout;
    assert!(
        output.contains("cause: BACKLIGHT=y SOLAR=y\nt = 2, an interaction fault")
            && output.contains("display.c:5"),
        "{output}"
    );
}

fn run_mutate(tree: &Path, arguments: &[&str]) -> (Vec<Value>, Value) {
    let summary = coroner(tree, &[&["mutate", "--format=json", "-n99"], arguments].concat()).json();
    (summary["mutants"].as_array().unwrap().clone(), summary)
}

#[test]
fn mutants_are_non_equivalent_patches_and_are_scored_by_real_builds() {
    let kconfig = "config A\n\tbool \"A\"\n\tselect LIB\nconfig B\n\tbool \"B\"\nconfig LIB\n\tbool\n\
        config C\n\tbool \"C\"\n\tdepends on A\n\tdepends on LIB\n";
    let main = "int lib(void);\nint main(void)\n{\n#if defined(CONFIG_A) && /* both */ \\\n defined(CONFIG_B)\n\treturn lib();\n#endif\n\treturn 0;\n}";
    let files = [
        ("Kconfig", kconfig),
        (
            "Makefile",
            "-include .config\nobj-y += main.o\nobj-$(CONFIG_LIB) += lib.o\nCPPFLAGS += -include config.h\nimage: $(obj-y)\n\t$(CC) -o $@ $^\n",
        ),
        ("coroner.toml", "[build]\ncommand = \"make\"\nheader = \"config.h\"\n"),
        ("main.c", main),
        ("lib.c", "int lib(void)\n{\n#ifdef CONFIG_LIB\n\treturn 0;\n#endif\n\treturn 1;\n}"),
    ];
    let directory = tree(&files);
    let output_directory = tree(&[
        ("none.config", ""),
        ("a.config", "CONFIG_A=y\n"),
        ("both.config", "CONFIG_A=y\nCONFIG_B=y\n"),
    ]);
    let get_path = |name: &str| output_directory.path().join(name).display().to_string();
    let (mutants, summary) = run_mutate(directory.path(), &["-o", &get_path("patches")]);
    let descriptions =
        Vec::from_iter(mutants.iter().map(|mutant| mutant["description"].as_str().unwrap()));
    for expected in [
        "drop `select LIB` from A",
        "negate defined(CONFIG_LIB)",
        "with A and B, remove the definition of lib that is used at main.c:6",
    ] {
        assert!(descriptions.contains(&expected), "{descriptions:?}");
    }
    // lib.c is built only with LIB, and only A selects that.
    assert!(summary["equivalent"].as_u64().unwrap() >= 3);
    assert!(
        !descriptions.iter().any(|description| *description == "remove defined(CONFIG_LIB)"
            || description.contains("depends on")),
        "{descriptions:?}"
    );
    for mutant in &mutants {
        let copy = tree(&files);
        run(isolated("git")
            .current_dir(copy.path())
            .arg("apply")
            .arg(get_path(&format!("patches/{}", mutant["patch"].as_str().unwrap()))));
        run(isolated("cc").current_dir(copy.path()).args(["-fsyntax-only", "main.c", "lib.c"]));
    }

    let get_status = |arguments: &[&str]| {
        run_mutate(directory.path(), &[&["--kind=interaction"], arguments].concat()).0[0]["result"]
            ["fate"]
            .clone()
    };
    assert_eq!(
        get_status(&["--configs", &get_path("none.config"), &get_path("a.config")]),
        "survived"
    );
    assert_eq!(get_status(&["--configs", &get_path("both.config")]), "killed");
    assert_eq!(get_status(&["--build", "--configs", &get_path("both.config")]), "killed");
    let count_killed = |test: &str| {
        run_mutate(directory.path(), &["lib.c", "--configs", &get_path("both.config"), "--", test])
            .1["killed"]
            .as_u64()
            .unwrap()
    };
    assert!(count_killed("true") < count_killed("./image"));
}
