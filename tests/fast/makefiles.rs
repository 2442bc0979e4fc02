//! Makefile constructs, compared with GNU make.

use crate::support::*;
use coroner::base::{Atom, Condition, DiagnosticKind, Location, Tool, WithSharedConditions};
use coroner::kbuild::{Kbuild, Linkage};
use coroner::project::Project;
use coroner::tree::Tree;
use itertools::Itertools;
use std::collections::BTreeSet;
use std::path::Path;

/// Prints the objects of `$(directory)/Makefile` as kbuild computes them, and visits subdirectories.
const ORACLE: &str = "\
space := $(subst ,, )
obj-y :=
obj-m :=
include $(directory)/Makefile
get_parts = $(strip $(foreach suffix,$2,$($(1:.o=$(suffix)))))
get_objects = $(foreach o,$(filter %.o,$1),$(if $(call get_parts,$o,$2 -),$(call get_parts,$o,$2),$o))
$(foreach o,$(call get_objects,$(obj-y),-objs -y),$(info y $(directory)/$o))
$(foreach o,$(call get_objects,$(filter-out $(obj-y),$(obj-m)),-objs -y -m),$(info m $(directory)/$o))
.DEFAULT_GOAL := descend
descend: ; @$(foreach d,$(filter %/,$(obj-y)),$(MAKE) -f oracle.mk directory=$(directory)/$(d:/=))
";

/// The values of `CONFIG_A` and `CONFIG_B`.
#[derive(Clone, Copy, Debug)]
struct Configuration {
    a: char,
    b: char,
}

impl Configuration {
    fn enumerate() -> impl Iterator<Item = Configuration> {
        itertools::iproduct!("nmy".chars(), "nmy".chars()).map(|(a, b)| Configuration { a, b })
    }

    /// Returns `None` if `condition` depends on an unknown.
    fn evaluate(self, condition: &Condition) -> Option<bool> {
        let get_value = |symbol: &str| if symbol == "A" { self.a } else { self.b };
        condition.evaluate(&|atom| match atom {
            Atom::Yes(symbol) => Some(get_value(symbol) == 'y'),
            Atom::Mod(symbol) => Some(get_value(symbol) == 'm'),
            _ => None,
        })
    }

    fn run_make(self, root: &Path, directory: &str) -> Run {
        let mut make = isolated("make");
        make.args(["-srR", "-f", "oracle.mk", &format!("directory={directory}")]).current_dir(root);
        for (name, value) in [("CONFIG_A", self.a), ("CONFIG_B", self.b)] {
            if value != 'n' {
                make.env(name, value.to_string());
            }
        }
        make.output().unwrap().into()
    }
}

fn load_kbuild(root: &Path) -> Kbuild {
    Kbuild::load(&Tree::open(root).unwrap(), &Default::default(), &Default::default())
}

/// Creates a tree whose root descends into `d`, which has `makefile` and the empty `files`.
fn create_tree(makefile: &str, files: &[&str]) -> tempfile::TempDir {
    let root =
        tree(&[("Makefile", "obj-y += d/\n"), ("oracle.mk", ORACLE), ("d/Makefile", makefile)]);
    for file in files {
        write(root.path(), &format!("d/{file}"), "");
    }
    root
}

fn assert_agrees_with_make(root: &Path) {
    let kbuild = load_kbuild(root);
    let makefile = read(root, "d/Makefile");
    assert_eq!(kbuild.diagnostics, [], "{makefile}");
    let present = kbuild
        .variants
        .iter()
        .flatten()
        .map(|variant| (variant.target, variant.linkage, &variant.presence_condition));
    let missing = kbuild
        .missing_sources
        .iter()
        .map(|entry| (entry.target, entry.linkage, &entry.presence_condition));
    let objects = present.chain(missing).collect_vec();
    for configuration in Configuration::enumerate() {
        let make = configuration.run_make(root, "d");
        assert_eq!(make.status, 0, "{}\n{makefile}", make.stderr);
        let expected: BTreeSet<String> = make.stdout.lines().map(String::from).collect();
        let mut actual = BTreeSet::new();
        for (target, linkage, condition) in &objects {
            let is_built = configuration.evaluate(condition);
            if is_built.unwrap_or_else(|| panic!("{target} is unknown in\n{makefile}")) {
                actual.insert(format!(
                    "{} {target}",
                    if *linkage == Linkage::Module { 'm' } else { 'y' }
                ));
            }
        }
        assert_eq!(actual, expected, "{configuration:?}\n{makefile}");
    }
}

/// Generates Makefiles. The deferred text of `vN` refers only to variables with a lower index.
struct Generator {
    random: fastrand::Rng,
    object_count: usize,
}

impl Generator {
    const VARIABLE_COUNT: usize = 4;

    fn choose(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn generate_text(&mut self, variable_count: usize, depth: usize) -> String {
        let mut text = self.generate_segment(variable_count, depth);
        while self.random.usize(..3) == 0 {
            text += self.choose(&["", " ", " ", "  ", " \\\n\t"]);
            text += &self.generate_segment(variable_count, depth);
        }
        text
    }

    fn generate_segment(&mut self, variable_count: usize, depth: usize) -> String {
        let template = match self.random.usize(..if depth == 0 { 4 } else { 7 }) {
            0 => self.choose(&["y", "m", "a", "b.c", ""]),
            1 | 2 if variable_count > 0 => {
                let suffix = self.choose(&["", "", "", ":m=y", ":%=x%"]);
                return format!("$(v{}{suffix})", self.random.usize(..variable_count));
            }
            1..4 => self.choose(&["$(CONFIG_A)", "$(CONFIG_B)"]),
            _ => self.choose(&[
                "$(sort @)",
                "$(strip @)",
                "$(if @,@)",
                "$(if @,@,@)",
                "$(or @,@)",
                "$(and @,@)",
                "$(filter y a,@)",
                "$(filter-out @,@)",
                "$(subst y,,@)",
                "$(subst m,y,@)",
                "$(patsubst %.c,%,@)",
                "$(addprefix p,@)",
                "$(addsuffix $(CONFIG_A),@)",
                "$(firstword @)",
                "$(lastword @)",
                "$(words @)",
                "$(word 2,@)",
                "$(findstring y,@)",
                "$(foreach i,@,$(filter y,$i))",
                "$(call pair,@,@)",
                "$(call reverse,@)",
                "$(basename @)",
                "$(suffix @)",
                "$(join @,@)",
            ]),
        };
        let mut parts = template.split('@');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| text + &self.generate_text(variable_count, depth - 1) + part)
    }

    fn generate_block(&mut self, depth: usize) -> String {
        (0..self.random.usize(1..4)).map(|_| self.generate_statement(depth)).collect()
    }

    fn generate_statement(&mut self, depth: usize) -> String {
        let index = self.random.usize(..Self::VARIABLE_COUNT);
        let text = self.generate_text(index, 2);
        let any_text = self.generate_text(Self::VARIABLE_COUNT, 1);
        let operator = self.choose(&["=", ":=", "+=", "+=", "?="]);
        let modifier = self.choose(&["", "", "", "", "", "", "", "override ", "export "]);
        self.object_count += 1;
        let object = format!("o{}", self.object_count);
        match self.random.usize(..if depth == 0 { 11 } else { 15 }) {
            0..3 => format!(
                "{modifier}v{index} {operator} {text}{}\n",
                self.choose(&["", "", " # comment"])
            ),
            3 => format!("v{index} := $(v{index}) {any_text}\n"),
            4 => format!("{modifier}define v{index} {operator}\n{}\nendef\n", text.trim_start()),
            5 => format!("undefine v{index}\n"),
            6 => format!("obj-$(v{index}) += {object}.o\n"),
            7 => format!(
                "$(eval v{index} {operator} {})\n",
                text.replace('$', self.choose(&["$", "$$"]))
            ),
            8 => format!("$(foreach name,{any_text},$(eval $(call add_object,{object}$(name))))\n"),
            9 => format!("$(eval $(foreach name,{any_text},$(call add_object,{object}$(name))))\n"),
            10 => format!("composite-{} += part.o\n", self.choose(&["$(CONFIG_A)", "$(CONFIG_B)"])),
            _ => {
                let test = match self.random.usize(..4) {
                    0 => format!("ifdef v{index}"),
                    1 => format!("ifndef CONFIG_{}", self.choose(&["A", "B"])),
                    2 => {
                        format!("ifeq ({any_text},{})", self.choose(&["", "y", " y", "y ", "y y"]))
                    }
                    _ => format!("ifneq ({text},{any_text})"),
                };
                let then = self.generate_block(depth - 1);
                let otherwise = self.generate_block(depth - 1);
                format!("{test}\n{then}obj-y += {object}.o\nelse\n{otherwise}endif\n")
            }
        }
    }

    /// The names of the last objects contain the exact text of each variable.
    fn generate_makefile(&mut self) -> String {
        let mut makefile = String::from(
            "pair = $(2)$(1)\n\
             reverse = $(if $(strip $1),$(call reverse,$(wordlist 2,999,$1)) $(firstword $1))\n\
             define add_object\nifdef CONFIG_A\nobj-$(CONFIG_B) += $(1).o\nelse\nobj-y += $(1).o\nendif\n\nendef\n\
             obj-$(CONFIG_A) += composite.o\n",
        );
        for _ in 0..6 {
            makefile += &self.generate_statement(2);
        }
        for index in 0..Self::VARIABLE_COUNT {
            makefile += &format!("obj-y += v{index}_$(subst $(space),_,$(v{index})).o\n");
        }
        makefile
    }
}

#[test]
fn random_makefiles_agree_with_make() {
    let root = create_tree("", &["composite.c", "part.c"]);
    for seed in 0..rounds(20) {
        let mut generator = Generator { random: fastrand::Rng::with_seed(seed), object_count: 0 };
        write(root.path(), "d/Makefile", generator.generate_makefile());
        assert_agrees_with_make(root.path());
    }
}

#[test]
fn definitions_and_exports_agree_with_make() {
    let makefile = "\
override define never_called
obj-y += body.o
  define nested
  endef
endef
define template
obj-$$(CONFIG_B) += literal.o
endef
$(eval $(value template:unused))
$(if $(CONFIG_A),$(eval $(template)))
obj-y += $(flavor template).o $(origin never_called).o
ifdef CONFIG_A
rule: ; @:
endif
\tobj-y += indented.o
export exported := $(CONFIG_A)
export replaced = first
hidden := y
ifdef CONFIG_B
export hidden
endif
obj-y += child/
";
    let root = create_tree(makefile, &[]);
    let child = "obj-$(exported) += a.o\nobj-$(hidden) += b.o\nreplaced += second\nunexport hidden\nobj-y += leaf/\n";
    write(root.path(), "d/child/Makefile", child);
    let leaf = "obj-$(exported) += c.o\nobj-$(hidden) += d.o\nobj-y += $(replaced:=.o)\n";
    write(root.path(), "d/child/leaf/Makefile", leaf);
    assert_agrees_with_make(root.path());
}

#[test]
fn an_object_that_no_configuration_lists_is_not_built() {
    let makefile = "ifdef unset\nobj-y += a.o\nendif\nobj-$(unset) += b.o\ndefine unused\nobj-y += c.o\nendef\n";
    let kbuild = load_kbuild(create_tree(makefile, &["a.c", "b.c", "c.c"]).path());
    let get_ordinary_value = |atom: &Atom| matches!(atom, Atom::AssumedFalse(_)).then_some(false);
    let values = kbuild
        .variants
        .iter()
        .flatten()
        .map(|variant| variant.presence_condition.evaluate(&get_ordinary_value));
    assert_eq!(values.collect_vec(), [Some(false); 3]);
}

#[test]
fn eval_of_many_independent_conditions_is_exact() {
    let lists = (0..40).map(|index| format!("list-$(CONFIG_S{index}) += s{index}.o\n")).join("");
    let makefile = lists + "$(eval obj-y += $(list-y))\n$(eval unrelated := $(shell true))\n";
    let kbuild = load_kbuild(create_tree(&makefile, &[]).path());
    assert_eq!(kbuild.diagnostics, []);
    let is_enabled = |atom: &Atom| Some(matches!(atom, Atom::Yes(name) if name.ends_with('7')));
    let built = kbuild
        .missing_sources
        .iter()
        .filter(|entry| entry.presence_condition.evaluate(&is_enabled) == Some(true));
    let built = built.map(|entry| entry.target.as_str()).sorted().collect_vec();
    assert_eq!(built, ["d/s17.o", "d/s27.o", "d/s37.o", "d/s7.o"]);
}

#[test]
fn syntax_errors_agree_with_make() {
    let configuration = Configuration { a: 'y', b: 'n' };
    for (text, expected_line) in [
        ("ifdef CONFIG_A\n", Some(2)),
        ("endif\n", Some(2)),
        ("else\n", Some(2)),
        ("ifdef CONFIG_A\nelse\nelse\nendif\n", Some(4)),
        ("define x\n", Some(2)),
        ("endef\n", Some(2)),
        ("ifeq ($(CONFIG_A) y)\nendif\n", Some(2)),
        ("ifeq($(CONFIG_A),y)\nendif\n", Some(2)),
        ("ifdef CONFIG_A CONFIG_B\nendif\n", Some(2)),
        ("obj-y b.o\n", Some(2)),
        ("obj-y + = b.o\n", Some(2)),
        ("ifdef CONFIG_A\nobj-$(CONFIG_A) b.o\nendif\n", Some(3)),
        ("obj-y += b.o\n\tc.o\n", Some(3)),
        ("<<<<<<< HEAD\n", Some(2)),
        ("obj-$(CONFIG_A += b.o\n", Some(2)),
        ("obj-y += $(if y,b.o\n", Some(2)),
        ("obj-y += $(subst a,b)\n", Some(2)),
        ("x = $(x) b.o\nobj-y += $(x)\n", Some(2)),
        ("$(eval ifdef CONFIG_A)\n", Some(2)),
        ("include d/absent.mk\n", Some(2)),
        ("= b.o\n", Some(2)),
        ("-include d/absent.mk\n", None),
        ("include d/made.mk\nd/made.mk: ; @:\n", None),
        ("ifdef never\nprose\nifeq (x\nendif\nendif\n", None),
        ("unused = $(x\n", None),
        ("\tobj-y += b.o\n\t# comment\n", None),
        ("rule:\nifdef CONFIG_A\n\tendif\nendif\n\techo\n", None),
        ("line = target: other\n$(line)\n\techo\n", None),
        ("x := $(if y,#,)\nifdef = 1\n", None),
        ("ifdef CONFIG_A\nx = $(y)\nelse\ny = $(x)\nendif\nobj-y += $(x)\n", None),
    ] {
        let root = create_tree(&format!("obj-y += a.o\n{text}"), &["a.c", "sub/unlisted.c"]);
        let make = configuration.run_make(root.path(), "d");
        assert_eq!(make.status != 0, expected_line.is_some(), "{text}{}", make.stderr);
        let kbuild = load_kbuild(root.path());
        let actual =
            kbuild.diagnostics.iter().map(|diagnostic| (diagnostic.kind, diagnostic.location.line));
        let expected = expected_line.map(|line| (DiagnosticKind::SyntaxError(Tool::Make), line));
        assert_eq!(actual.collect_vec(), Vec::from_iter(expected), "{text}");
        let listed = kbuild.variants.iter().positions(|variants| !variants.is_empty());
        let values = listed
            .map(|file| configuration.evaluate(&kbuild.get_build_condition(file.into(), |_| true)));
        let expected_values = if expected.is_some() { vec![None, None] } else { vec![Some(true)] };
        assert_eq!(values.collect_vec(), expected_values, "{text}");
    }
}

#[test]
fn a_makefile_that_make_does_not_read_has_no_syntax_error() {
    let root = create_tree("endif\n", &["Kbuild"]);
    assert_eq!(load_kbuild(root.path()).diagnostics, []);
    write(root.path(), "other/Makefile", "!IF 1\n");
    let kinds =
        load_kbuild(root.path()).diagnostics.iter().map(|diagnostic| diagnostic.kind).collect_vec();
    assert_eq!(kinds, [DiagnosticKind::Skipped]);
}

#[test]
fn exceeded_limits_yield_skipped_diagnostics() {
    for (makefile, expected) in [
        (format!("obj-y += {}.o\n", "x".repeat(5000)), "4096 bytes"),
        (format!("obj-y += {}{}\n", "$(".repeat(300), ")".repeat(300)), "references nest"),
        ("f = $(call f)\nobj-y += $(call f)\n".into(), "functions nest"),
        ("f = $(eval $$(call f))\n$(call f)\n".into(), "$(eval …) nests"),
        ("include d/Makefile\n".into(), "include each other recursively"),
    ] {
        let diagnostics = load_kbuild(create_tree(&makefile, &[]).path()).diagnostics;
        assert_eq!(diagnostics.len(), 1, "{diagnostics:?}");
        assert!(
            diagnostics[0].kind == DiagnosticKind::Skipped
                && diagnostics[0].message.contains(expected),
            "{diagnostics:?}"
        );
    }
}

#[test]
fn missing_sources_are_the_targets_that_nothing_builds() {
    let makefile = "\
obj-y += c.o assembly.o rust.o shipped.o tree.dtb.o key.asn1.o absent.o
obj-$(CONFIG_A) += composite.o empty_composite.o
composite-y += c.o absent_part.o
empty_composite-$(CONFIG_B) += c.o
lib-y += absent_library.o
obj-y += explicit.o generated.o lib-shared.o lib-absent.o no_recipe.o $(shell echo unknown.o)
obj-y += present/ absent/ no_makefile/
obj- += disabled.o
$(obj)/explicit.o: ; @:
$(obj)/generated.c:
\t@:
$(obj)/lib-%.o: $(src)/lib/%.c
\t@:
$(obj)/no_recipe.o: $(src)/c.c
";
    let files = [
        "c.c",
        "assembly.S",
        "rust.rs",
        "shipped.c_shipped",
        "tree.dts",
        "key.asn1",
        "lib/shared.c",
        "present/Kbuild",
        "no_makefile/a.c",
    ];
    let root = create_tree(makefile, &files);
    let list_missing = |a| {
        let entries = load_kbuild(root.path()).missing_sources.into_iter();
        let entries = entries.filter(|entry| {
            Configuration { a, b: 'n' }.evaluate(&entry.presence_condition) != Some(false)
        });
        entries.map(|entry| format!("{}:{}", entry.target, entry.location.line)).sorted().join(" ")
    };
    let expected = "d/absent.o:1 d/absent/:7 d/absent_library.o:5 d/absent_part.o:3 d/lib-absent.o:6 \
                    d/no_makefile/:7 d/no_recipe.o:6";
    assert_eq!(list_missing('m'), expected);
    assert_eq!(list_missing('n'), expected.replace(" d/absent_part.o:3", ""));
    for provider in
        ["VPATH = other", "vpath %.c other", "include $(shell echo x)", "$(eval $(shell cat x))"]
    {
        write(root.path(), "d/Makefile", format!("{makefile}{provider}\n"));
        assert_eq!(list_missing('m'), "", "{provider}");
    }
}

#[test]
fn sequences_of_conditionals_do_not_grow_exponentially() {
    for step in [
        "ifdef CONFIG_A\nifneq ($(x),)\nx := $(x)\nelse\nx := a.o\nendif\nelse\nx := $(if $(x),,a.o)\nendif\n",
        "ifdef CONFIG_A\nx := $(x) b@.o\nelse\nx := c@.o $(filter-out b%,$(x))\nendif\n",
        "x := $(if $(CONFIG_B),$(x),$(x) d@.o)\n",
    ] {
        let steps = (0..60).map(|index| step.replace('@', &index.to_string())).join("");
        assert_agrees_with_make(
            create_tree(&format!("x := a.o\n{steps}obj-y += $(x)\n"), &[]).path(),
        );
    }
    let chain = (0..60)
        .map(|index| format!("x{} = $(if $(CONFIG_A),$(x{index}),$(x{index}) b.o)\n", index + 1));
    let makefile = format!("x0 = a.o\n{}obj-y += $(x60)\n", chain.format(""));
    assert_agrees_with_make(create_tree(&makefile, &[]).path());
}

#[test]
fn deep_and_shared_conditions_are_evaluated_stored_printed_and_dropped() {
    let location = Location { path: "Makefile".into(), line: 1 };
    let create_atom =
        |index: usize| Condition::from(Atom::Yes(format!("S{index}").as_str().into()));
    let deep = (1..100_000)
        .fold(create_atom(0), |any, index| any.or(&create_atom(index)).with_location(location));
    let parity = (1..60)
        .fold(create_atom(0), |odd, index| create_atom(index).if_then_else(&odd.not(), &odd));
    let bytes = postcard::to_vec(&WithSharedConditions([&deep, &parity])).unwrap();
    let WithSharedConditions(stored): WithSharedConditions<[Condition; 2]> =
        postcard::from_bytes(&bytes).unwrap();
    let root = tree(&[("Kconfig", "")]);
    let project = Project::load(Tree::open(root.path()).unwrap(), &Default::default());
    for condition in [&deep, &parity, &stored[0], &stored[1]] {
        assert_eq!(condition.evaluate(&|_| Some(false)), Some(false));
        assert_eq!(condition.evaluate(&|atom| Some(*atom == Atom::Yes("S59".into()))), Some(true));
        assert_eq!(
            condition.evaluate(&|atom| (*atom != Atom::Yes("S0".into())).then_some(false)),
            None
        );
    }
    let render_condition = |condition| {
        coroner::project::format_condition(&project.kconfig, condition, &[0.into()]).to_string()
    };
    assert!(
        render_condition(&stored[0]).starts_with("S0=y || S1=y"),
        "{}",
        &render_condition(&stored[0])[..40]
    );
    assert!(render_condition(&stored[1]).contains('…'));
}
