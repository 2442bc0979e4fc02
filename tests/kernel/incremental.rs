//! The incremental check of a change reports the difference between two full runs.

use crate::support::incremental::*;
use crate::support::*;
use coroner::base::Name;
use coroner::check::Rule;
use coroner::project::Project;
use coroner::tree::Overlay;
use fastrand::Rng;
use std::cmp::Ordering;
use std::collections::BTreeSet;

/// Deletes, negates, misspells or replaces a symbol or directive on one random line. `kind` selects
/// Kconfig, Makefile or C. Returns the change and its description.
fn create_random_edit(project: &Project, random: &mut Rng, kind: u64) -> (Overlay, String) {
    let (suffix, line_prefixes): (&str, &[&str]) = match kind % 3 {
        0 => ("Kconfig", &["config ", "\tselect ", "\tdepends on ", "\tdefault "]),
        1 => ("Makefile", &["obj-$(CONFIG_", "ifdef CONFIG_"]),
        _ => (
            if random.bool() { ".c" } else { ".h" },
            &[
                "#ifdef CONFIG_",
                "#include \"",
                "#if IS_ENABLED(CONFIG_",
                "#undef CONFIG_",
                "#define CONFIG_",
            ],
        ),
    };
    let files: Vec<&Name> = project
        .tree
        .files()
        .iter()
        .filter(|file| file.ends_with(suffix) && !project.tree.dialect.is_foreign(file))
        .collect();
    let symbols = &project.kconfig.specs.iter().last().unwrap().symbols;
    loop {
        let file = *files[random.usize(..files.len())];
        let mut lines: Vec<String> =
            project.tree.read_text(&file).unwrap().lines().map(String::from).collect();
        let candidate_indexes = (0..lines.len()).filter(|&index| {
            line_prefixes.iter().any(|prefix| lines[index].starts_with(prefix))
                && !lines[index].ends_with('\\')
        });
        let Some(line_index) = random.choice(Vec::from_iter(candidate_indexes)) else { continue };
        let old = lines[line_index].clone();
        let other = symbols.raw[random.usize(..symbols.len())].name;
        lines[line_index] = match (old.split(['_', ' ']).next().unwrap(), random.bool()) {
            ("config", _) => format!("{old}_X"),
            ("\tdepends", true) => format!("\tdepends on {other}"),
            ("\tselect", true) => format!("{old}\n\tselect {other}"),
            ("#include", true) => format!("#undef CONFIG_SMP\n{old}"),
            ("#ifdef", true) => format!("#ifndef CONFIG_{other}"),
            (_, true) | ("#ifdef" | "#if" | "ifdef", _) => old.replacen("CONFIG_", "CONFIG_X", 1),
            ("obj-$(CONFIG", _) => format!("obj-y{}", &old[old.find(')').unwrap() + 1..]),
            _ => String::new(),
        };
        let description = format!("{file}:{}: {old:?} to {:?}", line_index + 1, lines[line_index]);
        return (
            Overlay::from([(file, Some((lines.join("\n") + "\n").into_bytes().into()))]),
            description,
        );
    }
}

/// Returns the paths of the defconfig files that `findings` are in.
fn list_defconfigs(findings: &ChangedFindings) -> BTreeSet<String> {
    let descriptions = findings.new.iter().chain(&findings.fixed);
    let paths = descriptions.filter_map(|description| description.split(' ').next());
    paths.filter(|path| path.contains("configs/")).map(String::from).collect()
}

#[test]
fn random_edits_to_linux_match_full_runs() {
    // A full run of the link rules, or of the rules for changes, takes long.
    let with_links = std::env::var_os("CORONER_TEST_LINKS").is_some();
    let base = BaseProject::load(&linux("6.12"), |rule| {
        with_links || !rule.needs_identifier_index() && !rule.is_for_changes
    });
    let mut failures = Vec::new();
    let mut effective_edit_count = 0;
    let batch_size = if rounds(1) > 1 { 20 } else { 9 };
    for round in 0..rounds(1) {
        // A full run is slow, so one checks many edits, each of which was checked by itself.
        let mut all_changes = Overlay::new();
        let mut descriptions = Vec::new();
        let mut incremental = ChangedFindings::default();
        for seed in batch_size * round..batch_size * (round + 1) {
            let (changes, description) =
                create_random_edit(&base.project, &mut Rng::with_seed(seed), seed);
            if changes.keys().any(|file| all_changes.contains_key(file)) {
                continue;
            }
            let actual = base.check_incrementally(&changes);
            // A defconfig has one finding for all its stale lines, whichever edits they come from.
            if !list_defconfigs(&actual).is_disjoint(&list_defconfigs(&incremental)) {
                continue;
            }
            effective_edit_count += usize::from(!actual.is_empty());
            incremental.new.extend(actual.new);
            incremental.fixed.extend(actual.fixed);
            all_changes.extend(changes);
            descriptions.push(description);
        }
        let expected = base.diff_full_runs(&all_changes);
        if incremental != expected {
            let extra = incremental.subtract(&expected);
            let missed = expected.subtract(&incremental);
            failures.push(format!(
                "round {round}: adds {extra:#?}, and misses {missed:#?} after {descriptions:#?}"
            ));
        }
        let new_count = expected.new.len();
        let fixed_count = expected.fixed.len();
        println!(
            "round {round}: {} edits, {new_count} new, {fixed_count} fixed",
            descriptions.len()
        );
    }
    assert!(failures.is_empty() && effective_edit_count >= 2, "{}", failures.concat());
}

#[test]
fn line_edits_to_a_header_with_thousands_of_includers_match_full_runs() {
    let copy = copy_of(&corpus("links"));
    for number in 0..3100 {
        write(copy.path(), &format!("many/{number}.h"), "#include <api.h>\n");
    }
    let is_edited = |file: &str| file == "Kconfig" || file.starts_with(['i', 'l']);
    assert!(
        check_line_edits(BaseProject::load(copy.path(), Rule::needs_identifier_index), is_edited)
            >= 20
    );
}

/// Creates a tree with two architectures, and symbols whose files call each other. The value of a
/// symbol depends only on earlier symbols.
fn create_random_tree(random: &mut Rng) -> tempfile::TempDir {
    const SYMBOL_COUNT: usize = 9;
    let directory = tree(&[]);
    let mut kconfig = String::from("source \"arch/$(SRCARCH)/Kconfig\"\n");
    kconfig += "config MODULES\n\tbool \"Modules\"\n\tmodules\n";
    let mut makefile = String::from("obj-y += always.o\n");
    let mut header = String::new();
    let format_caller = |name: &str, callee: usize| {
        format!("#include <api.h>\nint {name}(void) {{ return f{callee}(); }}\n")
    };
    for symbol in 0..SYMBOL_COUNT {
        let kind = random.choice(["bool", "tristate", "bool \"?\"", "tristate \"?\""]).unwrap();
        kconfig += &format!("config O{symbol}\n\t{kind}\n");
        let mut callees = vec![random.usize(..SYMBOL_COUNT)];
        for _ in 0..random.usize(1..4) {
            let other = random.usize(..SYMBOL_COUNT);
            let second = random.usize(..symbol.max(1));
            callees.push(other);
            kconfig += &match (other.cmp(&symbol), random.usize(..6)) {
                (Ordering::Less, 0..3) => format!("\tdepends on O{other}\n"),
                (Ordering::Less, 3) => format!("\tdepends on O{other} || O{second}\n"),
                (Ordering::Less, 4) => format!("\tdepends on O{other} || !O{other}\n"),
                (Ordering::Less, _) => format!("\tdefault O{other}\n"),
                (Ordering::Equal, _) => "\tdefault y\n".into(),
                (_, 0) if second < symbol => format!("\tselect O{other} if O{second}\n"),
                _ => format!("\tselect O{other}\n"),
            };
        }
        let export = if random.bool() { format!("EXPORT_SYMBOL(f{symbol});\n") } else { "".into() };
        let source =
            format_caller(&format!("f{symbol}"), random.choice(callees).unwrap()) + &export;
        write(directory.path(), &format!("o{symbol}.c"), source);
        makefile += &format!("obj-$(CONFIG_O{symbol}) += o{symbol}.o\n");
        let mut declaration = format!("int f{symbol}(void);\n");
        if random.bool() {
            write(directory.path(), &format!("include/o{symbol}.h"), declaration);
            declaration = format!("#include <o{symbol}.h>\n");
        }
        let stub = format!("#else\nstatic inline int f{symbol}(void) {{ return 0; }}\n");
        header += &match random.choice([None, None, Some(""), Some(&*stub)]).unwrap() {
            Some(rest) => format!("#if IS_ENABLED(CONFIG_O{symbol})\n{declaration}{rest}#endif\n"),
            None => declaration,
        };
    }
    let selected = [(); 2].map(|()| random.usize(..SYMBOL_COUNT));
    for (name, selected) in ["alpha", "beta"].into_iter().zip(selected) {
        let entry = format!("config {}\n\tdef_bool y\n\tselect O{selected}\n", name.to_uppercase());
        write(directory.path(), &format!("arch/{name}/Kconfig"), entry);
    }
    let always = format_caller("always", random.usize(selected[0]..SYMBOL_COUNT));
    for (file, text) in [
        ("Kconfig", kconfig),
        ("Kbuild", makefile),
        ("include/api.h", header),
        ("always.c", always),
    ] {
        write(directory.path(), file, text);
    }
    directory
}

#[test]
fn line_edits_to_random_trees_match_full_runs() {
    let edit_each_line = |seed| {
        let directory = create_random_tree(&mut Rng::with_seed(seed));
        println!("seed {seed}:\n{}", read(directory.path(), "Kconfig"));
        // A file without a Makefile line counts as always built, and shares always.c's findings.
        check_line_edits(BaseProject::load(directory.path(), |_| true), |file| file != "Kbuild")
    };
    let seed_count = rounds(25);
    assert!((0..seed_count).map(edit_each_line).sum::<u64>() >= 5 * seed_count);
}

#[test]
fn line_edits_to_the_links_corpus_match_full_runs() {
    assert!(
        check_line_edits(BaseProject::load(&corpus("links"), Rule::needs_identifier_index), |_| {
            true
        }) >= 40
    );
}
