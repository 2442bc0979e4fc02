//! The architectures on which a change can make code compile or link differently.

use super::tree_diff::TreeDiff;
use crate::base::{
    ArchitectureId, IndexVec, Map, Name, NodeId, SymbolId, ensure_stack, index_vec, path,
};
use crate::kconfig::Spec;
use crate::kconfig::ast::Expr;
use crate::project::Project;

/// By architecture, as are `edited`, the options whose entries differ.
pub(crate) fn find_unaffected_architectures(
    projects: [&Project; 2],
    edit: &TreeDiff,
    edited: &[Vec<Name>],
) -> IndexVec<ArchitectureId, bool> {
    let mut is_untouched = index_vec![true; projects[1].kconfig.specs.len()];
    for project in projects {
        for (file, id) in
            edit.files.iter().filter_map(|file| Some((file, project.tree.find_file(file)?)))
        {
            if path::is_c_source(file) {
                project.list_architectures(id).into_iter().for_each(|id| is_untouched[id] = false);
            } else if project.kbuild.depends_on_file(file) {
                is_untouched.raw.fill(false);
            }
        }
        for (id, (is_untouched, edited)) in is_untouched.iter_mut().zip(edited).enumerate() {
            let mut known = Map::default();
            *is_untouched = *is_untouched
                && edited.iter().all(|&name| is_off(&project.kconfig.specs[id], name, &mut known));
        }
    }
    is_untouched
}

/// Whether an option is off here for want of another architecture's.
fn is_off(spec: &Spec, name: Name, known: &mut Map<SymbolId, bool>) -> bool {
    let Some(id) = spec.id(name) else { return !spec.may_be_unread(name) };
    if let Some(&is_off) = known.get(&id) {
        return is_off;
    }
    known.insert(id, false);
    let option = &spec.symbols[id];
    let is_barred = |&node: &NodeId| {
        let lines = spec.list_dependencies(node).filter(|(.., line)| line.condition.is_none());
        lines.flat_map(|(_, expr, _)| expr.collect_conjuncts()).any(|part| match part {
            Expr::Term(term) => {
                term.as_symbol().is_some_and(|name| ensure_stack(|| is_off(spec, name, known)))
            }
            _ => false,
        })
    };
    let mut selectors = option.selects.iter().map(|select| &spec.symbols[select.source]);
    let result = !option.is_unknown
        && !spec.is_incomplete
        && option.definitions.iter().all(is_barred)
        && selectors.all(|selector| ensure_stack(|| is_off(spec, selector.name, known)));
    known.insert(id, result);
    result
}
