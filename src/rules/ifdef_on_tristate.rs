use crate::base::{ArchitectureId, Atom, Condition, Location, Name, Set};
use crate::check::{BlockAnalysis, CheckContext, Pass, Rule};
use crate::finding::{BlockDefect, BranchLines, Candidate, Claim, RuleMetadata, Severity};
use crate::logic::Bit;
use crate::model::{Model, Note};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::References(check_ifdef_on_tristate),
    metadata: RuleMetadata {
        name: "ifdef-on-tristate",
        severity: Severity::Warning,
        is_for_changes: true,
        manual: "\
An `#ifdef` of a tristate option, in code that can be compiled while the option is `m`.

`LAMP=m` defines `CONFIG_LAMP_MODULE` and not `CONFIG_LAMP`, so the test treats the module as absent.

    #ifdef CONFIG_LAMP      /* false with LAMP=m */
        reserve_lamp_memory();
    #endif

Use `IS_ENABLED`, or `IS_REACHABLE` if the block calls into the module, or `IS_BUILTIN` if only `y`
counts. A test is not reported if its file tells `y` from `m` elsewhere, if a comment beside it
mentions built-in or modular code, if it is in the option's own code, or if it guards a reference
from built-in code to the module.

The check preprocesses the file with the option at `m`.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_ifdef_on_tristate(
    context: &CheckContext,
    analyses: &[BlockAnalysis],
    earlier_candidates: &[Candidate],
) -> Vec<Candidate> {
    let reported: Set<Location> =
        earlier_candidates.iter().map(|candidate| candidate.location).collect();
    let mut candidates = Vec::new();
    for analysis in analyses {
        let tests = context.project.list_builtin_tests(analysis.file);
        if tests.is_empty() {
            continue;
        }
        let path = context.project.path(analysis.file);
        for index in analysis.list_reportable_branches(context) {
            let location = Location { path, line: analysis.branch_tree.branches[index].line };
            if reported.contains(&location) {
                continue;
            }
            let mut line_tests = tests.iter().filter(|test| test.line == location.line);
            candidates.extend(line_tests.find_map(|test| {
                let check = || check_test(context, analysis, index, test.symbol);
                context.try_solve(location, check).flatten()
            }));
        }
    }
    candidates
}

/// Returns whether the file of `analysis` shows that its test of `symbol` at `line` is meant for `y`.
fn is_deliberate(
    context: &CheckContext,
    analysis: &BlockAnalysis,
    symbol: Name,
    line: u32,
) -> bool {
    let project = context.project;
    let file = analysis.file;
    let module_macro = format!("{}{symbol}_MODULE", project.tree.dialect.prefix);
    context.list_enabled_sources(symbol).contains(&file)
        || project.contains_word(file, &module_macro)
        || project.has_predicate_call(file, symbol, &["IS_BUILTIN", "IS_MODULE"])
        || project.has_linkage_comment(file, line)
}

/// Returns a candidate if the branch `branch_index` can be decided wrongly because `symbol` is `m`.
fn check_test(
    context: &CheckContext,
    analysis: &BlockAnalysis,
    branch_index: usize,
    symbol: Name,
) -> Option<Candidate> {
    let project = context.project;
    let file = analysis.file;
    let branch = &analysis.branch_tree.branches[branch_index];
    if is_deliberate(context, analysis, symbol, branch.line) {
        return None;
    }
    let actual = &branch.local_condition;
    let intended = assume_defined(actual, symbol);
    let mut condition = analysis
        .branch_tree
        .get_branch_condition(branch.parent)
        .and(&Atom::Mod(symbol).into())
        .and(&actual.if_then_else(&intended.not(), &intended));
    let sources = context.list_enabled_sources(symbol);
    let calls_module = project.names_definition_of(file, branch.line..=branch.end_line, sources);
    // Built-in code cannot refer to a module, so its test is right.
    if calls_module && !project.is_header(file) {
        condition = condition.and(&Atom::AsModule.into());
    }
    let reached_condition = analysis.presence_condition.and(&condition);
    let architecture = context.list_selected_architectures(file).into_iter().find(|&id| {
        let mut model = context.lock_model(id);
        let assumptions = build_assumptions(context, &mut model, &reached_condition);
        model.has_reliable_witness(&assumptions)
    })?;

    let first_branch = &analysis.branch_tree.branches[branch.first_branch];
    let claim = Claim::Branch {
        file,
        lines: BranchLines {
            opening: first_branch.line,
            directive_end: branch.last_line,
            closing: first_branch.closing_line,
        },
        defect: BlockDefect::ModuleIgnored(symbol),
        enclosing_condition: condition,
        target_condition: Condition::TRUE,
    };
    let location = Location { path: project.path(file), line: branch.line };
    let mut candidate = Candidate::new(&RULE, location, claim);
    let macro_name = format!("{}{symbol}", project.tree.dialect.prefix);
    let predicate = if calls_module { "IS_REACHABLE" } else { "IS_ENABLED" };
    candidate.set_architecture(architecture);
    candidate.symbols = vec![symbol];
    candidate.config = find_config(context, architecture, &reached_condition);
    candidate.message = format!("this test treats {symbol}=m as disabled");
    candidate.label = format!("{macro_name} is undefined with {symbol}=m");
    candidate.notes.push(Note {
        location: Some(project.kconfig.definitions()[&symbol].location),
        text: "a tristate".into(),
        symbols: vec![symbol],
    });
    candidate.help =
        Some(format!("use `{predicate}({macro_name})`, or `IS_BUILTIN` if only y counts"));
    Some(candidate)
}

/// Returns `condition` with the macro of `symbol` defined as 1.
fn assume_defined(condition: &Condition, symbol: Name) -> Condition {
    condition.replace_atoms(&|atom| match *atom {
        Atom::Defined(name) if name == symbol => Condition::TRUE,
        Atom::Compare(name, relation, bound) if name == symbol => {
            Condition::constant(relation.is_satisfied_by(1.cmp(&bound)))
        }
        atom => atom.into(),
    })
}

fn build_assumptions(context: &CheckContext, model: &mut Model, condition: &Condition) -> [Bit; 2] {
    let as_module = model.translate_atom(Atom::AsModule);
    [model.must_hold(condition, as_module), context.scope.translate_architectures(model)]
}

fn find_config(
    context: &CheckContext,
    architecture: ArchitectureId,
    condition: &Condition,
) -> Vec<(Name, String)> {
    let mut model = Model::new(&context.project.kconfig.specs[architecture]);
    let assumptions = build_assumptions(context, &mut model, condition);
    let witness = model.find_witness(&assumptions);
    witness.map(|witness| model.build_fragment(&witness).settings).unwrap_or_default()
}
