//! Each top-level module uses only the modules that this table allows.

use regex::Regex;
use std::collections::BTreeSet;
use std::path::Path;

/// Each module with those that it may use besides `base`. These must precede it.
const ALLOWED_DEPENDENCIES: [(&str, &str); 28] = [
    ("base", ""),
    ("cache", ""),
    ("logic", ""),
    ("tree", "cache"),
    ("vcs", "tree"),
    ("kconfig", "cache tree"),
    ("kbuild", "cache tree"),
    ("cpp", "tree"),
    ("c", "cache cpp"),
    ("model", "cache kconfig logic tree"),
    ("project", "c cache cpp kbuild kconfig tree"),
    ("sema", "c cpp kconfig logic model project tree"),
    ("finding", "c kconfig logic model project sema"),
    ("check", "c cpp finding kbuild kconfig logic model project sema tree"),
    ("rules", "c check finding kbuild kconfig logic model project sema tree"),
    ("change", "c cache check cpp finding kconfig logic model project rules sema tree vcs"),
    ("build", "cache kbuild kconfig model project tree"),
    ("confirm", "build c cache finding kbuild kconfig logic model project sema tree"),
    (
        "regression",
        "build c change check confirm cpp finding kbuild kconfig logic model project rules sema tree vcs",
    ),
    ("export", "kconfig logic model project tree"),
    ("stats", "cpp finding kconfig logic model project tree"),
    ("sample", "cpp kconfig logic model project tree"),
    ("query", "c cpp kconfig logic model project sample tree"),
    ("reduce", "kconfig logic model project sample tree"),
    ("campaign", "build c cache kbuild kconfig logic model project reduce sample tree"),
    ("mutate", "build c campaign cpp kconfig logic model sample tree"),
    (
        "report",
        "campaign check export finding kconfig model mutate query reduce regression rules stats tree",
    ),
    (
        "cli",
        "build cache campaign change check confirm export finding kconfig logic model mutate \
         project query reduce regression report rules sample stats tree vcs",
    ),
];

/// Returns each pair of a module and another module that its code names.
fn list_dependencies() -> BTreeSet<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let comment = Regex::new("//.*").unwrap();
    let path = Regex::new(r"crate::(?:([a-z]+)|\{([a-z, ]+)\})").unwrap();
    let mut dependencies = BTreeSet::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        if entry.path().extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let component = entry.path().strip_prefix(&root).unwrap().iter().next().unwrap();
        let module = component.to_str().unwrap().trim_end_matches(".rs");
        let source = std::fs::read_to_string(entry.path()).unwrap();
        for captures in path.captures_iter(&comment.replace_all(&source, "")) {
            let (_, [names]) = captures.extract();
            for name in names.split(", ").filter(|name| *name != module && *name != "base") {
                dependencies.insert((module.to_owned(), name.to_owned()));
            }
        }
    }
    dependencies
}

#[test]
fn modules_use_only_the_allowed_dependencies() {
    let mut dependencies = list_dependencies();
    assert!(dependencies.contains(&("cli".into(), "stats".into())));
    for (module, allowed) in ALLOWED_DEPENDENCIES {
        for dependency in allowed.split_whitespace() {
            dependencies.remove(&(module.into(), dependency.into()));
        }
    }
    assert_eq!(dependencies, BTreeSet::new());
}

#[test]
fn the_allowed_dependencies_have_no_cycle() {
    let mut earlier_modules = BTreeSet::new();
    for (module, allowed) in ALLOWED_DEPENDENCIES {
        for dependency in allowed.split_whitespace() {
            assert!(earlier_modules.contains(dependency), "{module} precedes {dependency}");
        }
        earlier_modules.insert(module);
    }
}
