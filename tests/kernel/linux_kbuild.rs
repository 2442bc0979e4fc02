//! Compares the computed presence conditions with the object lists that make evaluates.

use crate::support::*;
use coroner::base::{Atom, FileId, path};
use coroner::kbuild::Linkage;
use coroner::kconfig::dotconfig::Answers;
use coroner::logic::Bit;
use coroner::model::{Model, Stance};
use coroner::project::Project;
use coroner::tree::Tree;
use std::collections::BTreeSet;

const PRINT_LISTS: &str = "
ifdef listing
$(foreach o,$(if $(need-builtin),$(real-obj-y)) $(lib-y),$(info builtin $(o)))
$(foreach o,$(real-obj-m),$(info module $(o)))
.DEFAULT_GOAL := lists
lists: $(subdir-ym) ; @:
endif
";

#[test]
fn build_conditions_match_make_under_allmodconfig() {
    let copy = linked_copy_of(&linux("6.12"));
    let project = Project::load(Tree::open(copy.path()).unwrap(), &Default::default());
    append(copy.path(), "scripts/Makefile.build", PRINT_LISTS);
    append(
        copy.path(),
        "Makefile",
        "\nifneq ($(need-sub-make),1)\nlists:\n\t@$(MAKE) $(build)=. need-builtin=1 need-modorder=1 listing=1\nendif\n",
    );
    let kernel = Kernel::new(copy.path(), &[("ARCH", "x86_64")]);
    kernel.make(&["allmodconfig"]);
    let parse_list_entry = |line: &str| {
        let (linkage, object) = line.split_once(' ')?;
        let base = path::join("", object.strip_suffix(".o")?)?;
        Some((
            project
                .tree
                .find_file(&format!("{base}.c"))
                .or(project.tree.find_file(&format!("{base}.S")))?,
            linkage == "module",
        ))
    };
    let expected: BTreeSet<(FileId, bool)> = kernel
        .make(&["lists", "--output-sync"])
        .stdout
        .lines()
        .filter_map(parse_list_entry)
        .collect();

    let answers = Answers::parse(kernel.config().as_bytes(), "CONFIG_");
    let spec = &project.kconfig.specs[project.tree.dialect.find_architecture("x86").unwrap()];
    let mut model = Model::new(spec);
    // The symbols' values come from conf, so that only the Makefile evaluation is tested.
    let tristate_symbols = spec
        .symbols
        .iter_enumerated()
        .filter(|(_, symbol)| symbol.kind.is_some_and(|kind| !kind.is_scalar()));
    let assumptions: Vec<Bit> = tristate_symbols
        .filter_map(|(id, symbol)| {
            model.has_value(id, answers.get_raw_value(symbol.name).unwrap_or("n"))
        })
        .collect();
    let evaluate_atom = |atom: &Atom| match *atom {
        Atom::Yes(name) => Some(answers.get_raw_value(name) == Some("y")),
        Atom::Mod(name) => Some(answers.get_raw_value(name) == Some("m")),
        Atom::Arch(name) => Some(name == "x86"),
        Atom::AssumedFalse(_) => Some(false),
        _ => None,
    };
    assert!(model.is_possible(&assumptions, Stance::Ordinary));
    let mut actual = BTreeSet::new();
    for (file, variants) in project.kbuild.variants.iter_enumerated() {
        let kbuild_variants = variants.iter().filter(|variant| {
            !matches!(variant.linkage, Linkage::CustomRule | Linkage::HostProgram)
        });
        actual.extend(
            kbuild_variants
                .filter(|variant| variant.presence_condition.evaluate(&evaluate_atom) == Some(true))
                .map(|variant| (file, variant.linkage == Linkage::Module)),
        );
    }
    let format_entry = |&(file, is_module): &(FileId, bool)| {
        format!("{} ({})", project.path(file), if is_module { "module" } else { "built in" })
    };
    let missed_files = Vec::from_iter(expected.difference(&actual).map(format_entry));
    let extra_files = Vec::from_iter(actual.difference(&expected).map(format_entry));
    assert!(expected.len() > 15_000, "make lists only {} files", expected.len());
    assert_eq!(missed_files, Vec::<String>::new(), "make builds these, but no condition is true");
    assert_eq!(extra_files, Vec::<String>::new(), "a condition is true, but make omits these");
}
