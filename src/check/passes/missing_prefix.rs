//! Finds the symbols that C code and Makefiles name without their prefix.

use super::blocks::BlockAnalysis;
use super::undefined_references::{UndefinedReference, list_architectures};
use crate::base::{Atom, Condition, Location, Name, deduplicate};
use crate::check::CheckContext;
use crate::cpp::DirectiveKind;
use crate::finding::{BlockDefect, BranchLines, Claim};
use crate::kbuild::{find_switch_variables, may_assign_variable};
use crate::model::Stance;
use rayon::prelude::*;

/// Returns whether `name` is a symbol, and the checked change, if any, has it in one of its lines.
fn is_named_symbol(context: &CheckContext, name: Name) -> bool {
    context.project.kconfig.definitions().contains_key(&name)
        && context.scope.may_differ(|impact| impact.named_symbols.contains(&name))
}

/// Returns the bare names of symbols that the file of `analysis` tests, with their line numbers.
fn list_tested_names(context: &CheckContext, analysis: &BlockAnalysis) -> Vec<(Name, u32)> {
    let project = context.project;
    let path = project.path(analysis.file);
    // Programs define the macros that a header for user space tests.
    if !analysis.is_built
        || !context.scope.has_path(&path)
        || project.tree.dialect.is_uapi_header(&path)
    {
        return Vec::new();
    }
    let scan = &project.scans[analysis.file];
    let arguments = scan.unprefixed_arguments.iter();
    let mut names = Vec::from_iter(arguments.map(|argument| (argument.name, argument.line)));
    for directive in &scan.directives {
        if let DirectiveKind::If(Some(test)) | DirectiveKind::Elif(Some(test)) = &directive.kind {
            test.visit_names(&mut |name| names.push((name, directive.line)));
        }
    }
    names.retain(|&(name, _)| {
        !name.starts_with(project.tree.dialect.prefix) && is_named_symbol(context, name)
    });
    if !names.is_empty() {
        let tested_names = deduplicate(names.iter().map(|(name, _)| *name));
        let local_macros = project.find_defined_macros(&[path], &tested_names);
        names.retain(|(name, _)| !local_macros.contains(name));
    }
    deduplicate(names)
}

pub(crate) fn find_in_code(
    context: &CheckContext,
    analyses: &[BlockAnalysis],
) -> Vec<UndefinedReference> {
    let project = context.project;
    let mut tests = Vec::new();
    for analysis in analyses {
        tests.extend(list_tested_names(context, analysis).into_iter().map(|test| (analysis, test)));
    }
    let names = deduplicate(tests.iter().map(|(_, (name, _))| *name));
    let defined_macros = project.find_macros_defined_anywhere(&names);
    tests.retain(|(_, (name, _))| !defined_macros.contains(name));
    let references = tests.into_iter();
    references
        .filter_map(|(analysis, (name, line))| create_code_reference(context, analysis, name, line))
        .collect()
}

/// Returns `None` if the test of `name` at `line` is in code that no ordinary build compiles.
fn create_code_reference(
    context: &CheckContext,
    analysis: &BlockAnalysis,
    name: Name,
    line: u32,
) -> Option<UndefinedReference> {
    let branch_tree = &analysis.branch_tree;
    let branch_index = branch_tree.find_branch_at_line(line);
    let tested_branch =
        branch_index.map(|index| &branch_tree.branches[index]).filter(|branch| branch.line == line);
    if tested_branch.is_some_and(|branch| branch.is_deliberate) {
        return None;
    }
    let enclosing_condition = branch_tree
        .get_branch_condition(tested_branch.map_or(branch_index, |branch| branch.parent));
    let location = Location { path: context.project.path(analysis.file), line };
    let architecture =
        context.list_selected_architectures(analysis.file).into_iter().find(|&id| {
            let mut model = context.lock_model(id);
            let assumptions = [
                model.bit(&analysis.presence_condition),
                model.bit(&enclosing_condition),
                context.scope.translate_architectures(&mut model),
            ];
            // The name of a symbol that this architecture cannot enable is a coincidence.
            let is_enabled = Condition::from_enabled_symbol(name).or(&Atom::Defined(name).into());
            let is_enabled = model.bit(&is_enabled);
            let solve =
                || model.is_possible(&[&assumptions[..], &[is_enabled]].concat(), Stance::Ordinary);
            context.try_solve(location, solve).unwrap_or(false)
        })?;
    let opening =
        tested_branch.map_or(line, |branch| branch_tree.branches[branch.first_branch].line);
    let claim = Claim::Branch {
        file: analysis.file,
        lines: BranchLines { opening, directive_end: line, closing: line },
        defect: BlockDefect::Unprefixed(name),
        enclosing_condition,
        target_condition: Atom::Defined(name).into(),
    };
    Some(UndefinedReference {
        name,
        location,
        architectures: vec![architecture],
        claim: Some(claim),
    })
}

pub(crate) fn find_in_makefiles(context: &CheckContext) -> Vec<UndefinedReference> {
    let CheckContext { project, scope, .. } = *context;
    let prefix = project.tree.dialect.prefix;
    if prefix.is_empty() || !scope.may_differ(|impact| impact.has_makefile_changes) {
        return Vec::new();
    }
    let makefiles = project.list_makefiles();
    let scan_makefile = |&path: &Name| {
        let variables = find_switch_variables(&project.read_makefile(&path), prefix).into_iter();
        variables.map(move |(name, line)| (name, Location { path, line }))
    };
    let mut variables: Vec<(Name, Location)> = makefiles
        .par_iter()
        .filter(|path| scope.has_path(path) && !project.tree.dialect.is_foreign(path))
        .filter(|path| scope.may_differ(|impact| impact.files.contains(path)))
        .flat_map_iter(scan_makefile)
        .collect();
    variables.retain(|&(name, _)| {
        let may_assign = |path: &Name| may_assign_variable(&project.read_makefile(path), &name);
        is_named_symbol(context, name) && !makefiles.par_iter().any(may_assign)
    });
    let create_reference = |(name, location): (Name, Location)| {
        // make can confirm that it builds no object of a source that only this line lists.
        let file = project.kbuild.variants.position(|variants| {
            !variants.is_empty() && variants.iter().all(|variant| variant.location == location)
        });
        let claim = file.map_or(Claim::Untestable, |file| Claim::DeadFile { file });
        let architectures = list_architectures(project, &location.path);
        UndefinedReference { name, location, architectures, claim: Some(claim) }
    };
    variables.into_iter().map(create_reference).collect()
}
