//! `why`, and `config` with requests.

use crate::support::*;
use coroner::base::path::SourceKind;
use coroner::model::{Model, Stance};
use coroner::project::Project;
use coroner::tree::Tree;

#[test]
fn common_header_is_covered_through_a_unit_of_the_selected_architecture() {
    let output_directory = tree(&[]);
    let arguments = [
        "cover",
        "--arch=x86",
        "include/linux/sched.h",
        "-o",
        output_directory.path().to_str().unwrap(),
    ];
    let run = coroner(&linux("6.12"), &arguments);
    assert!(run.stdout.contains("files: 1 of 1"), "{}{}", run.stdout, run.stderr);
}

/// Returns the path, line and last directive line of `count` random branches that x86 can compile
/// and whose conditions contain only symbols.
fn choose_conditional_lines(count: u64) -> Vec<(String, u32, u32)> {
    let project = Project::load(Tree::open(&linux("6.12")).unwrap(), &Default::default());
    let mut model =
        Model::new(&project.kconfig.specs[project.tree.dialect.find_architecture("x86").unwrap()]);
    let is_regular = |variant: &coroner::kbuild::BuildVariant| {
        matches!(
            variant.linkage,
            coroner::kbuild::Linkage::Builtin | coroner::kbuild::Linkage::Module
        )
    };
    let files = project.scans.indices().filter(|&file| {
        SourceKind::C.matches(&project.path(file))
            && project.kbuild.variants[file].iter().all(is_regular)
    });
    let mut branches: Vec<_> = files
        .flat_map(|file| project.arms(file).branches.into_iter().map(move |branch| (file, branch)))
        .collect();
    fastrand::Rng::with_seed(5).shuffle(&mut branches);
    let is_usable = |(file, branch): &(coroner::base::FileId, coroner::cpp::Branch)| {
        let literals = branch.presence_condition.collect_literals();
        let goals = [
            model.bit(&project.compute_build_condition(*file)),
            model.bit(&branch.presence_condition),
        ];
        !literals.is_empty()
            && literals.iter().all(|(atom, _)| atom.symbol_name().is_some())
            && model.is_possible(&goals, Stance::Ordinary)
    };
    let chosen = branches.into_iter().filter(is_usable).take(count as usize);
    chosen
        .map(|(file, branch)| (project.path(file).to_string(), branch.line, branch.last_line))
        .collect()
}

#[test]
fn an_included_line_is_compiled_by_the_real_build() {
    let copy = linked_copy_of(&linux("6.12"));
    let kernel = Kernel::new(copy.path(), &[]);
    // `prepare` would build objtool and the like, which preprocessing does not need.
    replace(copy.path(), "Makefile", "$(build-dir): prepare\n", "$(build-dir): prepare0\n");
    write(copy.path(), "scripts/mod/Makefile", "");
    let mut change_counts = Vec::new();
    let mut refused = Vec::new();
    for (file, line, last_line) in choose_conditional_lines(rounds(3)) {
        let location = format!("{file}:{line}");
        let from = "--from=arch/x86/configs/x86_64_defconfig";
        let run =
            kernel.coroner(&["config", from, "--include", &location, "-o", &kernel.config_path()]);
        if run.status != 0 {
            refused.push(format!("{location}\n{}", run.stdout));
            continue;
        }
        change_counts.push(run.stdout.lines().filter(|line| line.contains(" → ")).count());
        let log = kernel.assert_olddefconfig_changes_nothing().stderr;
        assert!(
            !log.contains("unmet") || run.stdout.contains("conf will warn"),
            "{location}: {log}"
        );

        let source = read(copy.path(), &file);
        let output = file.replace(".c", ".i");
        let mut lines: Vec<&str> = source.split('\n').collect();
        lines.insert(last_line as usize, "#pragma reached_the_line");
        write(copy.path(), &file, lines.join("\n"));
        // In parallel, two Makefiles may race for a single target.
        kernel.make(&["-j1", &output]);
        assert!(read(kernel.build.path(), &output).contains("reached_the_line"), "{location}");
        write(copy.path(), &file, source);
    }
    change_counts.sort_unstable();
    println!(
        "{} compiled; options changed: {change_counts:?}; refused: {}",
        change_counts.len(),
        refused.join("\n")
    );
    assert!(refused.len() * 100 <= change_counts.len() + refused.len());
}
