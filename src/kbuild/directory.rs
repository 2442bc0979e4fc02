//! Evaluates the Makefile of one directory.

use super::context::EvalContext;
use super::eval::Evaluator;
use super::makefile::Makefile;
use super::objects::TargetCollector;
use super::storage::{Environment, InheritedVariable};
use crate::base::{Location, Name, path};
use crate::tree::Tree;

/// Whether `file` is the Makefile that make reads in its directory: of those that exist, the first
/// in the dialect's order.
pub(crate) fn is_directory_makefile(tree: &Tree, file: &str) -> bool {
    let names = &tree.dialect.makefiles;
    let Some(index) = names.iter().position(|name| name == path::file_name(file)) else {
        return false;
    };
    let exists = |name: &String| {
        path::join(path::parent_directory(file), name).is_some_and(|path| tree.contains_file(&path))
    };
    !tree.dialect.is_foreign(file) && !names[..index].iter().any(exists)
}

/// `parent_exports` has one environment for each Makefile that descends into the directory.
pub(crate) fn evaluate_directory(
    context: &EvalContext,
    top_exports: &Environment,
    parent_exports: &[&Environment],
    file: Name,
) -> Makefile {
    let directory = path::parent_directory(file.as_str());
    let mut inherited = Environment::default();
    for (&name, variable) in parent_exports.iter().copied().flatten() {
        // make runs once for each parent, with different values.
        let since = Location { path: file, line: 0 };
        let variable = if parent_exports.len() > 1 {
            InheritedVariable::create_unknown(name, since)
        } else {
            variable.clone()
        };
        inherited.insert(name, variable);
    }
    let mut evaluator = Evaluator::new(context, [&inherited, top_exports], file);
    for name in ["src", "obj"] {
        evaluator.preset_variable(name, if directory.is_empty() { "." } else { directory });
    }
    for name in ["obj-y", "obj-m", "lib-y", "lib-m", "targets", "subdir-y", "subdir-m"] {
        evaluator.preset_variable(name, "");
    }
    if directory.is_empty() {
        for name in ["ARCH_CORE", "ARCH_LIB", "ARCH_DRIVERS"] {
            evaluator.preset_variable(name, "");
        }
    }
    evaluator.include_file(file);
    let targets = TargetCollector::new(&mut evaluator, directory).collect_directory_targets();
    let mut exports = Environment::default();
    if !targets.subdirectory_edges.is_empty() {
        exports = inherited.clone();
        exports.extend(evaluator.collect_exports());
    }
    Makefile { exports, ..Makefile::new(directory.into(), targets, evaluator) }
}
