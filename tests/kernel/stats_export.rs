//! Tests of `stats`, the HTML report and the exported models.

use crate::support::stats_export::*;
use crate::support::*;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// Returns the DOM that Chromium renders for `page` with the URL fragment `filters`, without
/// scripts.
fn render_page(page: &str, filters: &str) -> String {
    let directory = tree(&[("page.html", page)]);
    let mut browser = isolated("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-first-run",
        "--dump-dom",
    ]);
    if run(isolated("id").arg("-u")).stdout.trim() == "0" {
        browser.arg("--no-sandbox");
    }
    browser.arg(format!("--user-data-dir={}", directory.path().join("profile").display()));
    let dom =
        run(browser.arg(format!("file://{}/page.html#{filters}", directory.path().display())))
            .stdout;
    dom.split("<script id=\"data\"").next().unwrap().into()
}

#[test]
fn revisions_are_counted_without_a_checkout() {
    let directory =
        tree(&[("Kconfig", KCONFIG), ("a.c", NESTED), ("b.c", "#ifdef CONFIG_GONE\n#endif\n")]);
    let tree = directory.path();
    git(tree, &["init", "-q"]);
    commit(tree, "First");
    git(tree, &["mv", "a.c", "moved.c"]);
    write(tree, "b.c", "\n#ifdef CONFIG_OTHER\nint other;\n#endif\n#ifdef CONFIG_A\n#endif\n");
    commit(tree, "Second");
    write(tree, "uncommitted.c", NESTED);
    let before = snapshot(tree);
    let revisions =
        run_stats(tree, &["--git=HEAD~,HEAD", "--format=json"]).json()["revisions"].clone();
    assert_eq!([&revisions[0]["total"]["blocks"], &revisions[1]["total"]["blocks"]], [4, 5]);
    let collect_locations =
        |key: &str| {
            Vec::from_iter(revisions[1][key].as_array().unwrap().iter().map(|finding| {
                format!("{}:{}", finding["path"].as_str().unwrap(), finding["line"])
            }))
        };
    assert_eq!([collect_locations("went"), collect_locations("came")], [["b.c:1"], ["b.c:2"]]);
    assert!(snapshot(tree) == before);
    assert!(
        render_page(&run_stats(tree, &["--git=HEAD~..", "--format=html"]).stdout, "")
            .contains("Second: 1 came, 1 went")
    );
}

#[test]
fn html_report_filters_ten_thousand_findings_and_escapes_source() {
    let many = String::from_iter(
        (0..10_000).map(|number| format!("#ifdef CONFIG_GONE_{number}\n#endif\n")),
    );
    let hostile = "#ifdef CONFIG_EVIL /* </script><img src=x> */\n#endif\n";
    let tree = tree(&[
        ("Kconfig", KCONFIG),
        ("drivers/many.c", &many),
        ("fs/<b>.c", hostile),
        ("fs/a.c", NESTED),
    ]);
    let page = coroner(tree.path(), &["check", "--no-confirm", "--format=html"]).stdout;
    let unfiltered = render_page(&page, "");
    assert!(
        unfiltered.contains("10002 of 10002 findings")
            && unfiltered.matches("class=\"finding\"").count() == 100
    );
    assert!(render_page(&page, "text=gone_999").contains("11 of 10002 findings"));
    let filtered = render_page(&page, "subsystem=fs&class=symbolic");
    assert!(
        filtered.contains("1 of 10002")
            && filtered.contains("&lt;/script&gt;&lt;img src=x&gt;")
            && !filtered.contains("<b>")
    );
}

/// A DIMACS file, solved with picosat.
pub(crate) struct Dimacs {
    text: String,
    pub(crate) names: BTreeMap<i64, String>,
}

impl Dimacs {
    pub(crate) fn parse(text: String) -> Dimacs {
        let name = |line: &str| {
            line.strip_prefix("c ")?
                .split_once(' ')
                .and_then(|(number, name)| Some((number.parse().ok()?, name.into())))
        };
        let names: BTreeMap<i64, String> = text.lines().filter_map(name).collect();
        let projection = text
            .lines()
            .filter_map(|line| line.strip_prefix("c ind "))
            .flat_map(str::split_whitespace);
        assert!(
            projection
                .map(|number| number.parse::<i64>().unwrap())
                .filter(|&number| number != 0)
                .eq(names.keys().copied())
        );
        Dimacs { text, names }
    }

    /// Returns the named variables that are true in a solution of the file and `extra_clauses`.
    pub(crate) fn solve(&self, extra_clauses: &[Vec<i64>], seed: u64) -> Option<BTreeSet<i64>> {
        let clause = |clause: &Vec<i64>| {
            String::from_iter(clause.iter().map(|literal| format!("{literal} "))) + "0\n"
        };
        let directory = tree(&[(
            "cnf",
            &(self.text.clone() + &String::from_iter(extra_clauses.iter().map(clause))),
        )]);
        let mut solver = isolated("picosat");
        let output = Run::from(
            solver
                .args(["-f", "-i", "3", "-s", &seed.to_string()])
                .arg(directory.path().join("cnf"))
                .output()
                .unwrap(),
        );
        assert!([10, 20].contains(&output.status), "{}{}", output.stdout, output.stderr);
        let literals = output
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("v "))
            .flat_map(str::split_whitespace);
        (output.status == 10).then(|| {
            literals
                .map(|literal| literal.parse().unwrap())
                .filter(|literal| self.names.contains_key(literal))
                .collect()
        })
    }

    pub(crate) fn collect_true_variables(&self, config: &str) -> BTreeSet<i64> {
        let set: BTreeSet<String> = config
            .lines()
            .filter_map(|line| {
                line.strip_suffix("=y")
                    .map(String::from)
                    .or_else(|| Some(format!("{}_MODULE", line.strip_suffix("=m")?)))
            })
            .collect();
        self.names
            .iter()
            .filter(|(_, name)| set.contains(*name))
            .map(|(variable, _)| *variable)
            .collect()
    }

    pub(crate) fn literals(&self, solution: &BTreeSet<i64>) -> impl Iterator<Item = i64> {
        self.names
            .keys()
            .map(move |&variable| if solution.contains(&variable) { variable } else { -variable })
    }
}

#[test]
fn picosat_and_conf_agree_on_the_dimacs_of_linux() {
    let kernel = Kernel::new(&linux("6.12"), &[]);
    let dimacs =
        Dimacs::parse(kernel.coroner(&["model", "--format=dimacs", "--pin-probes"]).stdout);
    let symbols: Value = kernel.coroner(&["model", "--format=json"]).json()["options"].clone();
    let symbol_names: BTreeSet<String> = symbols
        .as_array()
        .unwrap()
        .iter()
        .map(|symbol| format!("CONFIG_{}", symbol["name"].as_str().unwrap()))
        .collect();
    for seed in 1..=rounds(2) {
        kernel.make(&["randconfig", &format!("KCONFIG_SEED={seed}")]);
        let random = dimacs.collect_true_variables(&kernel.config());
        assert!(
            random.len() > 100
                && dimacs
                    .solve(
                        &Vec::from_iter(dimacs.literals(&random).map(|literal| vec![literal])),
                        0
                    )
                    .is_some(),
            "seed {seed}"
        );

        let solution = dimacs.solve(&[], seed).unwrap();
        let off = dimacs
            .names
            .values()
            .filter(|name| symbol_names.contains(*name))
            .map(|name| format!("# {name} is not set\n"));
        let on = solution.iter().map(|variable| &dimacs.names[variable]).map(|name| {
            match name.strip_suffix("_MODULE") {
                Some(stem) if !symbol_names.contains(name) => format!("{stem}=m\n"),
                _ => format!("{name}=y\n"),
            }
        });
        write(kernel.build.path(), ".config", String::from_iter(off.chain(on)));
        kernel.make(&["olddefconfig"]);
        let changed = || {
            Vec::from_iter(
                solution
                    .symmetric_difference(&dimacs.collect_true_variables(&kernel.config()))
                    .map(|variable| (&dimacs.names[variable], solution.contains(variable))),
            )
        };
        // Strings and numbers have no variables, and a few symbols depend on them.
        assert!(changed().len() < 20, "seed {seed}: {:?}", changed());
        let requests = changed()
            .into_iter()
            .map(|(name, is_on)| format!("--set={name}={}", if is_on { "y" } else { "n" }));
        let config = kernel.config_path();
        run(command(&kernel.tree)
            .args(["config", "--from", &config, "-o", &config])
            .args(requests));
        kernel.assert_olddefconfig_changes_nothing();
        let changed = changed();
        assert!(changed.is_empty(), "seed {seed}: {changed:?}");
    }
}
