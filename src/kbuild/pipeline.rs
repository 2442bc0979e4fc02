//! Evaluates all Makefiles of a tree.

use super::context::EvalContext;
use super::directory::{evaluate_directory, is_directory_makefile};
use super::scripts::BuildSystem;
use super::storage::InheritedVariable;
use super::value::MakeValue;
use super::variants::Kbuild;
use super::{exports, link, parse, scripts, top_makefile};
use crate::base::{Condition, Name, Set};
use crate::tree::Tree;
use rayon::prelude::*;

impl Kbuild {
    #[tracing::instrument(skip_all)]
    pub(super) fn evaluate(tree: &Tree, scalar_symbols: &Set<Name>) -> Kbuild {
        if tree.dialect.makefiles.is_empty() {
            return Kbuild::empty(tree);
        }
        let context =
            EvalContext { tree, scalar_symbols, build_system: BuildSystem::from_tree(tree) };
        let mut top = parse::ParsedMakefile::default();
        if tree.contains_file("Makefile") {
            top = scripts::parse_file(tree, "Makefile".into());
            top.diagnostics = scripts::find_diagnostics(&top);
        }
        let architectures = tree.dialect.architectures.par_iter();
        let (mut makefiles, exported): (Vec<_>, Vec<_>) = architectures
            .map(|arch| top_makefile::evaluate_architecture(&context, &top, arch))
            .unzip();
        let root_count = makefiles.len();

        let mut inherited = top_makefile::create_base_environment();
        for (name, variable) in exported.into_iter().flatten() {
            // The architectures' conditions are mutually exclusive.
            let undefined =
                InheritedVariable { is_defined: Condition::FALSE, value: MakeValue::EMPTY };
            let merged = inherited.entry(name).or_insert(undefined);
            merged.is_defined = merged.is_defined.or(&variable.is_defined);
            merged.value.is_exclusive &= variable.value.is_exclusive;
            merged.value.items.extend(variable.value.items);
        }
        inherited.extend(top_makefile::create_phase_variables(&tree.dialect));
        let files = tree.files().par_iter().filter(|file| is_directory_makefile(tree, file));
        makefiles
            .par_extend(files.map(|&file| evaluate_directory(&context, &inherited, &[], file)));
        exports::propagate_exports(&context, &inherited, &mut makefiles[root_count..]);
        link::link_makefiles(&context, makefiles, root_count)
    }
}
