//! `cover` and `diff`, with the real preprocessor and `conf` as oracles.

use crate::support::sampling::*;
use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Values = BTreeMap<String, String>;

fn parse_values(config: &str) -> Values {
    config
        .lines()
        .filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// Runs `cover`, and returns the configurations that it writes and its standard output.
fn run_cover(tree: &Path, arguments: &[&str]) -> (Vec<Values>, String) {
    let output_directory = crate::support::tree(&[]);
    let run = coroner(
        tree,
        &[&["cover", "-o", output_directory.path().to_str().unwrap()], arguments].concat(),
    );
    assert_eq!(run.status, 0, "{}", run.stderr);
    (
        list_config_files(output_directory.path())
            .iter()
            .map(|file| parse_values(&std::fs::read_to_string(file).unwrap()))
            .collect(),
        run.stdout,
    )
}

/// Every configuration of [`KCONFIG`], from the real `conf`.
fn enumerate_configurations(tree: &Path) -> BTreeSet<Values> {
    let kernel = Kernel::new(&linux("6.12"), &[]);
    let copy = copy_of(tree);
    kernel.make(&["allnoconfig"]);
    let domains = [("MODULES", "ny"), ("A", "nmy"), ("B", "nmy"), ("C", "ny"), ("D", "ny")];
    let mut all_configs =
        Vec::from_iter(["X", "Y", "Z"].map(|member| format!("CONFIG_{member}=y\n")));
    for (name, letters) in domains {
        all_configs = all_configs
            .iter()
            .flat_map(|text| {
                letters.chars().map(move |letter| format!("{text}CONFIG_{name}={letter}\n"))
            })
            .collect();
    }
    let run_conf = |text: &String| {
        write(copy.path(), ".config", text);
        run(isolated(kernel.build.path().join("scripts/kconfig/conf"))
            .current_dir(copy.path())
            .args(["--olddefconfig", "Kconfig"]));
        parse_values(&read(copy.path(), ".config"))
    };
    all_configs.iter().map(run_conf).collect()
}

fn preprocess_source(tree: &Path, values: &Values) -> String {
    let macros = values.iter().map(|(name, value)| {
        format!("-DCONFIG_{name}{}", if value == "m" { "_MODULE" } else { "" })
    });
    run(isolated("cc").args(["-E", "-P"]).args(macros).arg(tree.join("main.c"))).stdout
}

fn collect_tuples<'a>(
    configurations: impl IntoIterator<Item = &'a Values>,
    t: u32,
) -> BTreeSet<Vec<(&'static str, String)>> {
    let names = ["MODULES", "A", "B", "C", "D", "X", "Y", "Z"];
    let build_tuple = |values: &Values, subset: u32| {
        let chosen = names.into_iter().zip(0..).filter(|(_, index)| subset >> index & 1 == 1);
        chosen.map(|(name, _)| (name, values.get(name).cloned().unwrap_or_default())).collect()
    };
    configurations
        .into_iter()
        .flat_map(|values| {
            (0..256u32)
                .filter(move |subset| subset.count_ones() == t)
                .map(move |subset| build_tuple(values, subset))
        })
        .collect()
}

#[test]
fn each_strategy_reaches_its_coverage_on_a_tree_that_conf_enumerates() {
    let directory = tree(&[
        ("Kconfig", KCONFIG),
        (
            "main.c",
            &SOURCE.replace("#ifdef CONFIG_MODULES\n", "#ifdef CONFIG_MODULES\nint modules;\n"),
        ),
    ]);
    let tree = directory.path();
    let all_configs = enumerate_configurations(tree);
    let sample_valid_configs = |arguments: &[&str]| {
        let (sample, output) = run_cover(tree, arguments);
        assert!(
            !sample.is_empty() && sample.iter().all(|values| all_configs.contains(values)),
            "{arguments:?}: {sample:?}"
        );
        (sample, output)
    };
    for t in 1..=3 {
        let (sample, output) = sample_valid_configs(&["--strategy=t-wise", "-t", &t.to_string()]);
        assert_eq!(collect_tuples(&sample, t), collect_tuples(&all_configs, t));
        assert!(
            sample.len() < all_configs.len()
                && output.contains(&format!(
                    "{0} of {0} (100.00%)",
                    collect_tuples(&all_configs, t).len()
                )),
            "{output}"
        );
    }

    let expected_variants =
        BTreeSet::from_iter(all_configs.iter().map(|values| preprocess_source(tree, values)));
    let mut variants = Vec::from_iter(
        sample_valid_configs(&["--strategy=variants"])
            .0
            .iter()
            .map(|values| preprocess_source(tree, values)),
    );
    variants.sort();
    assert_eq!(variants, Vec::from_iter(expected_variants.clone()));
    assert_eq!(sample_valid_configs(&["--strategy=variants", "--limit=2"]).0.len(), 2);

    let (blocks, output) = sample_valid_configs(&[]);
    let collect_lines =
        |texts: Vec<String>| BTreeSet::from_iter(texts.concat().lines().map(String::from));
    assert_eq!(
        collect_lines(blocks.iter().map(|values| preprocess_source(tree, values)).collect()),
        collect_lines(Vec::from_iter(expected_variants))
    );
    assert!(
        blocks.len() == 3
            && output.contains("fewer than 3 ")
            && output.contains("main.c:19: left out: no configuration compiles it"),
        "{output}"
    );

    assert!(
        sample_valid_configs(&["--strategy=one-enabled"])
            .0
            .iter()
            .any(
                |values| values.keys().eq(["A", "Y"].iter()) || values.keys().eq(["A", "X"].iter())
            )
    );
    assert!(
        sample_valid_configs(&["--strategy=one-disabled"])
            .0
            .iter()
            .any(|values| !values.contains_key("B")
                && ["A", "C", "MODULES"].iter().all(|name| values.contains_key(*name)))
    );
    assert_eq!(
        Vec::from_iter(
            sample_valid_configs(&["--strategy=most-enabled-disabled"]).0.iter().map(Values::len)
        ),
        [6, 1]
    );
    sample_valid_configs(&["--strategy=random"]);
}

#[test]
fn the_real_build_of_linux_reaches_every_block_that_is_claimed() {
    let paths = std::env::var("CORONER_TEST_PATHS").unwrap_or("fs/ext2".into());
    let copy = linked_copy_of(&linux("6.12"));
    let output_directory = tree(&[]);
    let tree = copy.path();
    let kernel = Kernel::new(tree, &[]);
    let output = kernel
        .coroner(
            &[
                &["cover", "-o", output_directory.path().to_str().unwrap()],
                &paths.split(' ').collect::<Vec<_>>()[..],
            ]
            .concat(),
        )
        .stdout;
    let left_out = BTreeSet::from_iter(
        output.lines().filter_map(|line| Some(line.split_once(": left out")?.0)),
    );
    let refused = kernel.coroner(&[
        "cover",
        "--strategy=t-wise",
        "-t3",
        "-o",
        output_directory.path().to_str().unwrap(),
    ]);
    assert!(refused.status == 2 && refused.stderr.contains("triples"), "{}", refused.stderr);

    // Insert a marker into each branch that depends on symbols, unless `cover` omits it or an
    // enclosing branch.
    let exported = kernel
        .coroner(
            &[
                &["model", "--format=json", "--slice=MODULES", "--presence"],
                &paths.split(' ').collect::<Vec<_>>()[..],
            ]
            .concat(),
        )
        .json();
    let mut claimed = BTreeSet::new();
    let mut sources = BTreeSet::new();
    for file in exported["files"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|file| !left_out.contains(file["path"].as_str().unwrap()))
    {
        let path = file["path"].as_str().unwrap();
        let mut skipped_to = 0;
        let mut lines = Vec::from_iter(read(tree, path).lines().map(|line| format!("{line}\n")));
        for block in file["blocks"].as_array().unwrap() {
            let line = block["line"].as_u64().unwrap() as usize;
            let end = block["end_line"].as_u64().unwrap() as usize;
            let condition = block["condition"].as_str().unwrap();
            if left_out.contains(&*format!("{path}:{line}")) {
                skipped_to = skipped_to.max(end);
            }
            let is_error = lines[line..end - 1]
                .iter()
                .any(|line| line.trim_start_matches(['#', ' ']).starts_with("error"));
            if line >= skipped_to
                && !["y", "n"].contains(&condition)
                && !condition.contains("defined(")
                && !is_error
            {
                let marker = format!("REACHED_{}", claimed.len());
                let last = (line - 1..)
                    .find(|&last| {
                        !lines[last].ends_with("\\\n")
                            && lines[last].matches("/*").count()
                                <= lines[last].matches("*/").count()
                    })
                    .unwrap();
                lines[last] += &format!("#pragma {marker}\n");
                claimed.insert((marker, format!("{path}:{line}")));
            }
        }
        write(tree, path, lines.concat());
        sources.insert(path.to_owned());
    }
    let total = claimed.len();
    let configs = list_config_files(output_directory.path());
    let mut missed = claimed.clone();
    for config in &configs {
        std::fs::copy(config, kernel.config_path()).unwrap();
        kernel.assert_olddefconfig_changes_nothing();
        let reached = find_reached_markers(&kernel, &sources, &["./".into()]);
        missed.retain(|(marker, _)| !reached.contains(marker));
    }
    println!("{} configurations reach {} of {total} blocks", configs.len(), total - missed.len());
    if std::env::var_os("CORONER_TEST_PATHS").is_some() {
        kernel.make(&["allyesconfig"]);
        let directories = Vec::from_iter(paths.split(' ').map(|path| format!("{path}/")));
        let reached = find_reached_markers(&kernel, &sources, &directories);
        claimed.retain(|(marker, _)| reached.contains(marker));
        println!("allyesconfig reaches {}", claimed.len());
    }
    assert!(total > 20 && missed.is_empty(), "{missed:?}\n{output}");
}

/// Preprocesses the `sources` that make compiles for `goals`, and returns the markers in the output.
fn find_reached_markers(
    kernel: &Kernel,
    sources: &BTreeSet<String>,
    goals: &[String],
) -> BTreeSet<String> {
    kernel.make(&["prepare"]);
    let mut plan = isolated("make");
    let planned =
        Run::from(plan.args(["-nk", "-C"]).arg(kernel.build.path()).args(goals).output().unwrap());
    let root = format!("{}/", kernel.tree.file_name().unwrap().display());
    let mut reached = BTreeSet::new();
    for command in
        planned.stdout.split(['\n', ';']).filter(|command| command.trim_start().starts_with("gcc "))
    {
        let Some((flags, rest)) = command.split_once(" -c -o ") else { continue };
        let source = rest.split_whitespace().nth(1).unwrap_or_default();
        if source.split_once(&root).is_some_and(|(_, path)| sources.contains(path)) {
            let flags = Vec::from_iter(flags.split(' ').filter(|flag| !flag.starts_with("-Wp,")));
            let text = run(isolated("sh")
                .current_dir(kernel.build.path())
                .args(["-c", &format!("{} -E {source}", flags.join(" "))]))
            .stdout;
            reached.extend(
                text.lines().filter_map(|line| Some(line.strip_prefix("#pragma ")?.into())),
            );
        }
    }
    reached
}
