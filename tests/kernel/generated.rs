//! Generates small Kconfig trees, enumerates their configurations with the real `conf`, and
//! compares coroner's results with those that follow from the enumeration.

use crate::support::*;
use coroner::kconfig::{Kconfig, dotconfig::Answers};
use coroner::model::{Configuration, Probes};
use coroner::tree::Tree;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const SYMBOL_COUNT: usize = 5;

type SymbolValues = BTreeMap<String, String>;

/// The symbol `O<i>` references only earlier symbols, and is selected only by earlier ones.
struct KconfigGenerator {
    random: Rng,
    kinds: Vec<&'static str>,
    has_old_choices: bool,
}

impl KconfigGenerator {
    fn pick_random<T: Copy>(&mut self, candidates: &[T]) -> T {
        candidates[self.random.usize(..candidates.len())]
    }

    /// Generates an expression over the symbols whose index is below `symbol_limit`.
    fn generate_expr(&mut self, symbol_limit: usize, depth: u32) -> String {
        if symbol_limit == 0 {
            return self.pick_random(&["y", "m", "MODULES", "!MODULES"]).into();
        }
        let id = self.random.usize(..symbol_limit);
        let other = self.random.usize(..symbol_limit);
        match self.random.u32(..if depth == 0 { 6 } else { 9 }) {
            6 => format!("!({})", self.generate_expr(symbol_limit, depth - 1)),
            7 => format!(
                "({} && {})",
                self.generate_expr(symbol_limit, depth - 1),
                self.generate_expr(symbol_limit, depth - 1)
            ),
            8 => format!(
                "({} || {})",
                self.generate_expr(symbol_limit, depth - 1),
                self.generate_expr(symbol_limit, depth - 1)
            ),
            _ if self.kinds[id] == "int" => {
                format!(
                    "O{id} {} {}",
                    self.pick_random(&["<", ">=", "=", "!="]),
                    self.random.u32(1..3)
                )
            }
            0 if self.kinds[id] == "tristate" => {
                format!(
                    "O{id} {} {}",
                    self.pick_random(&["=", "!="]),
                    self.pick_random(&["y", "m", "n"])
                )
            }
            1 if self.kinds[other] != "int" => format!("O{id} >= O{other}"),
            2 => format!("!O{id}"),
            _ => format!("O{id}"),
        }
    }

    /// Returns an expression between `prefix` and `suffix` with probability 1/3, and otherwise an
    /// empty string.
    fn generate_optional_clause(
        &mut self,
        prefix: &str,
        symbol_limit: usize,
        suffix: &str,
    ) -> String {
        if self.random.u32(..3) == 0 {
            format!("{prefix} {}{suffix}", self.generate_expr(symbol_limit, 1))
        } else {
            String::new()
        }
    }

    fn generate_symbol(&mut self, id: usize, symbol_limit: usize, is_member: bool) -> String {
        let mut text = format!("config O{id}\n\t{}", self.kinds[id]);
        if is_member || self.random.u32(..4) != 0 {
            text +=
                &format!(" \"prompt\"{}", self.generate_optional_clause(" if", symbol_limit, ""));
        }
        text += &format!(
            "\n{}{}",
            self.generate_optional_clause("\tdepends on", symbol_limit, "\n"),
            self.generate_optional_clause("\tdepends on", symbol_limit, "\n")
        );
        let default_count = if is_member { 0 } else { self.random.u32(..3) };
        for _ in 0..default_count {
            let value = if self.kinds[id] == "int" {
                self.random.u32(..4).to_string()
            } else {
                self.generate_expr(symbol_limit, 1)
            };
            text += &format!(
                "\tdefault {value}{}\n",
                self.generate_optional_clause(" if", symbol_limit, "")
            );
        }
        if self.kinds[id] == "int" {
            return text + &self.generate_optional_clause("\trange 1 2 if", symbol_limit, "\n");
        }
        let first_target = if is_member { id + 2 } else { id + 1 };
        for target in first_target..SYMBOL_COUNT {
            if self.kinds[target] != "int" && self.random.u32(..4) == 0 {
                text += &format!(
                    "\t{} O{target}{}\n",
                    self.pick_random(&["select", "select", "imply"]),
                    self.generate_optional_clause(" if", symbol_limit, "")
                );
            }
        }
        text
    }

    fn generate_kconfig(&mut self) -> String {
        self.kinds = (0..SYMBOL_COUNT)
            .map(|_| self.pick_random(&["bool", "bool", "tristate", "tristate", "tristate", "int"]))
            .collect();
        let choice = self.random.usize(..2 * SYMBOL_COUNT);
        let choice_kind =
            if self.has_old_choices { self.pick_random(&["bool", "tristate"]) } else { "bool" };
        for kind in self.kinds.iter_mut().skip(choice).take(2) {
            *kind = choice_kind;
        }
        let mut text = String::from("config MODULES\n\tbool \"modules\"\n\tmodules\n");
        for id in (0..SYMBOL_COUNT).filter(|&id| id != choice + 1 || choice + 1 == SYMBOL_COUNT) {
            let mut entry = self.generate_symbol(id, id, id == choice && id + 1 < SYMBOL_COUNT);
            if id == choice && id + 1 < SYMBOL_COUNT {
                let optional =
                    if self.has_old_choices && self.random.bool() { "\toptional\n" } else { "" };
                let lines = self.generate_optional_clause("\tdepends on", id, "\n")
                    + &self.generate_optional_clause(
                        &format!("\tdefault O{} if", id + 1),
                        id,
                        "\n",
                    );
                entry = format!(
                    "choice\n\tprompt \"choice\"\n{optional}{lines}{entry}{}endchoice\n",
                    self.generate_symbol(id + 1, id, true)
                );
            } else if self.random.u32(..6) == 0 {
                entry += &self.generate_symbol(id, id, false);
            }
            text += &match self.random.u32(..6) {
                0 => format!("if {}\n{entry}endif\n", self.generate_expr(id, 1)),
                1 => format!(
                    "menu \"menu\"\n\tvisible if {}\n{entry}endmenu\n",
                    self.generate_expr(id, 1)
                ),
                _ => entry,
            };
        }
        text
    }

    /// Returns a `.config` for each assignment of values to the symbols.
    fn enumerate_inputs(&self) -> Vec<String> {
        let start =
            vec!["CONFIG_MODULES=y\n".to_owned(), "# CONFIG_MODULES is not set\n".to_owned()];
        self.kinds.iter().enumerate().fold(start, |texts, (id, kind)| {
            let values: &[&str] = match *kind {
                "bool" => &["n", "y"],
                "tristate" => &["n", "m", "y"],
                _ => &["0", "1", "2", "3"],
            };
            texts
                .iter()
                .flat_map(|text| {
                    values.iter().map(move |value| format!("{text}CONFIG_O{id}={value}\n"))
                })
                .collect()
        })
    }
}

struct Enumeration {
    tree: tempfile::TempDir,
    kconfig: String,
    kinds: Vec<&'static str>,
    configurations: BTreeSet<SymbolValues>,
    /// The concatenated standard error of all runs of `conf`.
    conf_stderr: String,
}

/// Runs `conf` on each input, and asserts that coroner computes a byte-identical `.config`.
fn enumerate_configurations(kernel: &Kernel, version: &str, seed: u64) -> Enumeration {
    let mut generator = KconfigGenerator {
        random: Rng::with_seed(seed),
        kinds: Vec::new(),
        has_old_choices: version == "6.1",
    };
    let kconfig = generator.generate_kconfig();
    let work = tree(&[("Kconfig", &kconfig)]);
    let tree = tree(&[("Kconfig", &kconfig)]);
    for file in ["scripts/kconfig/symbol.c", "scripts/kconfig/confdata.c"] {
        // coroner detects the version of `conf` from these files. Removing `#` disables their
        // conditional blocks, which are not under test.
        write(tree.path(), file, read(&kernel.tree, file).replace('#', ""));
    }
    let loaded = Kconfig::load(&Tree::open(tree.path()).unwrap());
    assert_eq!(loaded.diagnostics, [], "{kconfig}");
    let mut configurations = BTreeSet::new();
    let mut conf_stderr = String::new();
    for input in generator.enumerate_inputs() {
        write(work.path(), ".config", &input);
        let mut conf = isolated(kernel.build.path().join("scripts/kconfig/conf"));
        let stderr = run(conf.current_dir(work.path()).args(["--olddefconfig", "Kconfig"])).stderr;
        // `conf` never writes a configuration that mixes `y` and `m` in one choice.
        if stderr.contains("choice state") {
            continue;
        }
        let expected = read(work.path(), ".config");
        let answers = Answers::parse(input.as_bytes(), "CONFIG_");
        let actual =
            Configuration::new(&loaded.specs[0], &Probes::default(), &answers).to_text("CONFIG_");
        assert_eq!(actual, expected, "Linux {version}, seed {seed}\n{kconfig}\n{input}");
        let values =
            expected.lines().filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='));
        configurations.insert(values.map(|(name, value)| (name.into(), value.into())).collect());
        conf_stderr += &stderr;
    }
    Enumeration { tree, kconfig, kinds: generator.kinds, configurations, conf_stderr }
}

fn for_each_enumeration(check: impl Fn(&Enumeration) + Sync) {
    for version in ["6.12", "6.1"] {
        let kernel = Kernel::new(&linux(version), &[]);
        kernel.make(&["allnoconfig"]);
        for seed in 0..rounds(40) {
            check(&enumerate_configurations(&kernel, version, seed));
        }
    }
}

fn assert_dimacs_has_the_same_solutions(
    Enumeration { tree, kconfig, configurations, .. }: &Enumeration,
) {
    let dimacs = crate::stats_export::Dimacs::parse(
        coroner(tree.path(), &["model", "--format=dimacs"]).stdout,
    );
    let format_config = |values: &SymbolValues| {
        String::from_iter(values.iter().map(|(name, value)| format!("CONFIG_{name}={value}\n")))
    };
    let solutions = BTreeSet::from_iter(
        configurations.iter().map(|values| dimacs.collect_true_variables(&format_config(values))),
    );
    let blocking_clauses = Vec::from_iter(
        solutions
            .iter()
            .map(|solution| dimacs.literals(solution).map(|literal| -literal).collect()),
    );
    assert_eq!(dimacs.solve(&blocking_clauses, 0), None, "{:?}\n{kconfig}", dimacs.names);
    for solution in &solutions {
        let unit_clauses = Vec::from_iter(dimacs.literals(solution).map(|literal| vec![literal]));
        assert!(
            dimacs.solve(&unit_clauses, 0).is_some(),
            "{solution:?} of {:?}\n{kconfig}",
            dimacs.names
        );
    }
}

type Predicate = Box<dyn Fn(&SymbolValues) -> bool>;

/// Returns conditions on the symbol `id`, each as a C expression and as a predicate of a
/// configuration.
fn create_conditions(id: usize, kind: &str) -> Vec<(String, Predicate)> {
    let name = format!("O{id}");
    let create_condition = |text: String, holds: fn(Option<&str>) -> bool| -> (String, Predicate) {
        let name = name.clone();
        (text, Box::new(move |values| holds(values.get(&name).map(String::as_str))))
    };
    match kind {
        "int" => vec![
            create_condition(format!("defined(CONFIG_{name})"), |value| value.is_some()),
            create_condition(format!("CONFIG_{name} > 1"), |value| {
                value.is_some_and(|value| value > "1")
            }),
        ],
        _ => vec![
            create_condition(format!("defined(CONFIG_{name})"), |value| value == Some("y")),
            create_condition(format!("IS_MODULE(CONFIG_{name})"), |value| value == Some("m")),
            create_condition(format!("!IS_ENABLED(CONFIG_{name})"), |value| value.is_none()),
        ],
    }
}

fn collect_findings(tree: &Path, rules: &str) -> BTreeSet<(String, u64)> {
    let findings =
        coroner(tree, &["check", "--no-confirm", "--no-cache", "--format=json", rules]).findings();
    findings
        .iter()
        .map(|finding| {
            (finding["rule"].as_str().unwrap().into(), finding["line"].as_u64().unwrap())
        })
        .collect()
}

fn assert_block_findings(enumeration: &Enumeration) {
    let conditions: Vec<_> = enumeration
        .kinds
        .iter()
        .enumerate()
        .flat_map(|(id, kind)| create_conditions(id, kind))
        .collect();
    let mut source = String::new();
    let mut expected = BTreeSet::new();
    for (index, (first, first_holds)) in conditions.iter().enumerate() {
        for (second, second_holds) in &conditions[index..] {
            let line = source.lines().count() as u64 + 1;
            source += &format!("#if {first} && {second}\n#endif\n");
            let is_satisfying =
                |values: &&SymbolValues| first_holds(values) && second_holds(values);
            let satisfying_count = enumeration.configurations.iter().filter(is_satisfying).count();
            if satisfying_count == 0 {
                expected.insert(("dead-block".to_owned(), line));
            } else if satisfying_count == enumeration.configurations.len() {
                expected.insert(("undead-block".to_owned(), line));
            }
        }
    }
    write(enumeration.tree.path(), "pairs.c", &source);
    let actual = collect_findings(enumeration.tree.path(), BLOCK_RULES);
    let differences = actual.symmetric_difference(&expected).map(|finding| {
        (finding, expected.contains(finding), source.lines().nth(finding.1 as usize - 1))
    });
    assert!(actual == expected, "{}\n{:?}", enumeration.kconfig, Vec::from_iter(differences));
}

fn assert_symbol_findings(enumeration: &Enumeration) {
    let arguments =
        ["check", "--no-confirm", "--format=json", "--rule=dead-option,unmet-dependency"];
    let findings = coroner(enumeration.tree.path(), &arguments).findings();
    let collect_symbols = |rule: &str, index: usize| {
        let rule_findings = findings.iter().filter(|finding| finding["rule"] == rule);
        BTreeSet::from_iter(
            rule_findings.map(|finding| finding["symbols"][index].as_str().unwrap().to_owned()),
        )
    };
    let is_dead =
        |name: &String| enumeration.configurations.iter().all(|values| !values.contains_key(name));
    let dead = (0..SYMBOL_COUNT).map(|id| format!("O{id}")).filter(is_dead);
    assert_eq!(collect_symbols("dead-option", 0), dead.collect(), "{}", enumeration.kconfig);
    let warned = enumeration
        .conf_stderr
        .lines()
        .filter_map(|line| line.split_once("unmet direct dependencies detected for "));
    assert_eq!(
        collect_symbols("unmet-dependency", 1),
        warned.map(|(_, name)| name.to_owned()).collect(),
        "{}",
        enumeration.kconfig
    );
}

#[test]
fn findings_match_an_enumeration_with_conf() {
    for_each_enumeration(|enumeration| {
        assert_block_findings(enumeration);
        assert_symbol_findings(enumeration);
        assert_dimacs_has_the_same_solutions(enumeration);
    });
}
