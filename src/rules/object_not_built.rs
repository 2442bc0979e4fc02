use crate::base::{ArchitectureId, Atom, Condition, FileId, Map, Name, Set, path};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, Cause, Claim, RuleMetadata, Severity};
use crate::kbuild::{BuildVariant, Linkage};
use crate::kconfig::RequiredSymbols;
use crate::logic::Bit;
use crate::model::{Model, Note};
use crate::project::Project;
use rayon::prelude::*;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Makefiles(check_object_not_built),
    metadata: RuleMetadata {
        name: "object-not-built",
        severity: Severity::Warning,
        is_default: true,
        manual: "\
An enabled option whose object kbuild silently drops.

kbuild ignores `obj-y` in a directory that it enters only for modules, `lamp-m` while `lamp.o` is
built in, and every line in a directory that it does not enter.

    obj-$(CONFIG_HWMON) += hwmon/           # drivers/Makefile, with HWMON=m
    obj-$(CONFIG_LAMP_TEMP) += temp.o       # a bool, so obj-y

Make the option depend on `HWMON=y`, make it a tristate, or enter the directory with `obj-y`. An
object is not reported if the same configuration builds its source in another way, if its option
belongs to other code, or if the code around it tests the option with `IS_REACHABLE`, `IS_BUILTIN`
or `#ifdef`.

The check has `conf` enable the option, and asks make for its evaluated object lists.",
        ..RuleMetadata::DEFAULT
    },
};

/// Why kbuild ignores a line that lists an object.
#[derive(Clone, Copy, PartialEq)]
enum DropReason {
    /// The object is in `obj-y`, and make enters its directory only for modules.
    ModularDirectory,
    /// make does not enter its directory.
    SkippedDirectory,
    /// The object is in `name-m`, and `name.o` is built in.
    BuiltinComposite,
}

/// A query whether kbuild drops the object of `variant` while `symbol` is enabled.
struct DropQuery<'a> {
    file: FileId,
    variant: &'a BuildVariant,
    symbol: Name,
    reason: DropReason,
    /// True where the Makefile lists the object, and kbuild ignores that for `reason`.
    condition: Condition,
    architectures: Vec<ArchitectureId>,
}

fn check_object_not_built(context: &CheckContext) -> Vec<Candidate> {
    let mut queries = collect_directory_queries(context);
    let mut cache = Map::default();
    for query in &mut queries {
        remove_refuted_architectures(context.project, query, &mut cache);
    }
    queries.extend(collect_composite_queries(context));
    queries.retain(|query| !query.architectures.is_empty());
    if queries.is_empty() {
        return Vec::new();
    }
    let specs = &context.project.kconfig.specs;
    let results: Vec<Set<usize>> = specs
        .par_indices()
        .with_max_len(1)
        .map(|architecture| find_satisfiable_queries(context, architecture, &queries))
        .collect();
    let mut candidates = Vec::new();
    let mut reported = Set::default();
    for (index, query) in queries.iter().enumerate() {
        if reported.contains(&(query.variant.makefile, query.symbol)) {
            continue;
        }
        let mut architectures = query.architectures.clone();
        architectures.retain(|architecture| results[architecture.index()].contains(&index));
        if !architectures.is_empty() && !is_deliberate(context.project, query) {
            reported.insert((query.variant.makefile, query.symbol));
            let create = || create_candidate(context, query, architectures);
            candidates.extend(context.try_solve(query.variant.location, create));
        }
    }
    candidates
}

fn is_in_scope(context: &CheckContext, file: FileId, variant: &BuildVariant) -> bool {
    let may_differ = context.scope.may_differ(|impact| {
        let is_named = |symbol: &Name| impact.named_symbols.contains(symbol);
        (impact.has_kconfig_changes || impact.has_makefile_changes)
            && (impact.files.contains(&context.project.path(file))
                || variant.list_enabling_symbols().iter().any(is_named))
    });
    may_differ && context.scope.has_path(&variant.location.path)
}

/// Returns the selected architectures that may run the Makefile of `variant`, by their priority.
fn list_architectures(context: &CheckContext, variant: &BuildVariant) -> Vec<ArchitectureId> {
    let CheckContext { project, scope, .. } = *context;
    let makefile = project.kbuild.makefiles[variant.makefile].files[0];
    let owner = project.tree.dialect.find_file_architecture(&makefile);
    let mut architectures = Vec::from_iter(project.kconfig.specs.indices());
    architectures.retain(|&id| scope.has_architecture(id) && owner.is_none_or(|owner| owner == id));
    architectures.sort_by_cached_key(|&id| scope.architecture_priority(&project.tree, id));
    architectures
}

/// Returns the queries for the objects that depend on how make enters their directory.
fn collect_directory_queries<'a>(context: &CheckContext<'a>) -> Vec<DropQuery<'a>> {
    let kbuild = &context.project.kbuild;
    let mut architectures_by_makefile: Map<usize, Vec<ArchitectureId>> = Map::default();
    let mut queries = Vec::new();
    for (file, variants) in kbuild.variants.iter_enumerated() {
        for variant in variants.iter().filter(|variant| is_in_scope(context, file, variant)) {
            for (symbol, reason, condition) in list_directory_conditions(context, variant) {
                let condition = variant.local_condition.and(&condition);
                let architectures = architectures_by_makefile
                    .entry(variant.makefile)
                    .or_insert_with(|| list_architectures(context, variant))
                    .clone();
                queries.push(DropQuery { file, variant, symbol, reason, condition, architectures });
            }
        }
    }
    queries
}

/// Returns each way in which the descent of make can drop the object of `variant`, with the symbol
/// that should build it and the condition of the descent.
fn list_directory_conditions(
    context: &CheckContext,
    variant: &BuildVariant,
) -> Vec<(Name, DropReason, Condition)> {
    let makefile = &context.project.kbuild.makefiles[variant.makefile];
    let mut conditions = Vec::new();
    if !makefile.is_reached
        || makefile.directory.is_empty()
        || !matches!(variant.linkage, Linkage::Builtin | Linkage::Module | Linkage::Library)
    {
        return conditions;
    }
    let is_entered = &makefile.entry_condition;
    let is_ignored = is_entered.and(&variant.presence_condition.not());
    let is_builtin = variant.linkage == Linkage::Builtin;
    let mut symbols = variant.list_enabling_symbols().into_iter();
    if let Some(owner) = symbols.rfind(|&symbol| is_owner(context, symbol, makefile.directory)) {
        // A symbol without a prompt often means only that the code may be used.
        if context.find_symbol_usage(owner).is_some_and(|usage| usage.has_prompt) {
            conditions.push((owner, DropReason::SkippedDirectory, is_entered.not()));
        }
        if is_builtin {
            conditions.push((owner, DropReason::ModularDirectory, is_ignored));
        }
    } else if is_builtin
        && variant.local_condition.is_true()
        && let Some(&symbol) = is_entered.collect_positive_symbols().last()
    {
        let condition = is_ignored.and(&Atom::Mod(symbol).into());
        conditions.push((symbol, DropReason::ModularDirectory, condition));
    }
    conditions
}

/// Returns whether `symbol` exists to build code in `directory`, unlike a platform or a general
/// option such as `PCI`, on which some of that code also depends.
fn is_owner(context: &CheckContext, symbol: Name, directory: Name) -> bool {
    let project = context.project;
    let Some(definition) = project.kconfig.definitions().get(&symbol) else { return false };
    if definition.is_scalar {
        return false;
    }
    if path::is_within(&definition.location.path, &directory) {
        return true;
    }
    let kconfig_directory = path::parent_directory(&definition.location.path);
    let is_in_directory = |&source: &FileId| path::is_within(&project.path(source), &directory);
    (kconfig_directory.is_empty() || path::is_within(&directory, kconfig_directory))
        && context.list_enabled_sources(symbol).iter().all(is_in_directory)
        && context.find_symbol_usage(symbol).is_none_or(|usage| !usage.is_read)
}

/// Removes the architectures of `query` on which the dependencies of its symbol plainly refute it.
/// `cache` maps each symbol to its requirements on the first architecture that defines it.
fn remove_refuted_architectures(
    project: &Project,
    query: &mut DropQuery,
    cache: &mut Map<Name, Option<RequiredSymbols>>,
) {
    let required_symbols = cache.entry(query.symbol).or_insert_with(|| {
        let mut specs = query.architectures.iter().map(|&id| &project.kconfig.specs[id]);
        specs.find_map(|spec| Some(RequiredSymbols::new(spec, spec.id(query.symbol)?)))
    });
    let Some(required_symbols) = required_symbols else { return };
    if required_symbols.refutes(&query.condition, None) {
        query.architectures.clear();
    }
    let architectures = &project.tree.dialect.architectures;
    let is_refuted = |id: ArchitectureId| {
        required_symbols.refutes(&query.condition, Some(architectures[id].name))
    };
    query.architectures.retain(|&id| !is_refuted(id));
}

/// Returns the queries for the modular parts of built-in composite objects.
fn collect_composite_queries<'a>(context: &CheckContext<'a>) -> Vec<DropQuery<'a>> {
    let CheckContext { project, scope, .. } = *context;
    let mut queries = Vec::new();
    for (file, variant) in &project.kbuild.ignored_parts {
        let literals = variant.local_condition.collect_literals();
        let symbol = literals.iter().rev().find_map(|literal| match *literal {
            (Atom::Mod(symbol), true) => Some(symbol),
            _ => None,
        });
        let Some(symbol) = symbol else { continue };
        // An edit to C code can remove the test that makes the omission deliberate.
        let may_have_other_tests = || {
            scope.has_path(&variant.location.path)
                && scope.may_differ(|impact| {
                    let directory = project.kbuild.makefiles[variant.makefile].directory;
                    impact.named_symbols.contains(&symbol)
                        && impact.files.iter().any(|file| path::is_within(file, &directory))
                })
        };
        if is_in_scope(context, *file, variant) || may_have_other_tests() {
            queries.push(DropQuery {
                file: *file,
                variant,
                symbol,
                reason: DropReason::BuiltinComposite,
                condition: variant.presence_condition.clone(),
                architectures: list_architectures(context, variant),
            });
        }
    }
    queries
}

/// Returns the condition of `query`, restricted to where its symbol is enabled and nothing else
/// compiles its source.
fn build_complete_condition(project: &Project, query: &DropQuery) -> Condition {
    let presence = project.presence(query.file);
    let assume_linkage = |is_module: bool| {
        presence.replace_atoms(&|atom| match atom {
            Atom::AsModule => Condition::constant(is_module),
            atom => Condition::from(*atom),
        })
    };
    let is_built = assume_linkage(false).or(&assume_linkage(true));
    query.condition.and(&Condition::from_enabled_symbol(query.symbol)).and(&is_built.not())
}

fn build_assumptions(context: &CheckContext, model: &mut Model, query: &DropQuery) -> [Bit; 3] {
    [
        model.must_hold(&build_complete_condition(context.project, query), Bit::FALSE),
        model.has_met_dependencies(query.symbol),
        context.scope.translate_architectures(model),
    ]
}

/// Returns the indices of the `queries` that are satisfiable on `architecture`.
fn find_satisfiable_queries(
    context: &CheckContext,
    architecture: ArchitectureId,
    queries: &[DropQuery],
) -> Set<usize> {
    let mut indices = Set::default();
    for (index, query) in queries.iter().enumerate() {
        if !query.architectures.contains(&architecture) {
            continue;
        }
        let mut model = context.lock_model(architecture);
        let solve = || {
            // Most queries are unsatisfiable without the other assumptions, which are larger.
            let is_dropped = model.must_hold(&query.condition, Bit::FALSE);
            if !model.has_reliable_witness(&[is_dropped]) {
                return false;
            }
            let assumptions = build_assumptions(context, &mut model, query);
            model.has_reliable_witness(&assumptions)
        };
        if context.try_solve(query.variant.location, solve) == Some(true) {
            indices.insert(index);
        }
    }
    indices
}

/// Returns whether the code beside the object of `query` expects it only for `symbol=y`.
fn is_deliberate(project: &Project, query: &DropQuery) -> bool {
    if query.reason != DropReason::BuiltinComposite {
        return false;
    }
    let mut files = project.list_sibling_files(query.file);
    for include in &project.scans[query.file].includes {
        files.extend(project.includes.resolve_include(&project.tree, query.file, include));
    }
    files.retain(|&file| path::is_c_source(&project.path(file)));
    files.into_iter().any(|file| {
        let module_macro = format!("{}{}_MODULE", project.tree.dialect.prefix, query.symbol);
        let has_ifdef =
            project.list_builtin_tests(file).iter().any(|test| test.symbol == query.symbol);
        has_ifdef && !project.contains_word(file, &module_macro)
            || project.has_predicate_call(file, query.symbol, &["IS_REACHABLE", "IS_BUILTIN"])
    })
}

/// `architectures` are those on which `query` is satisfiable, in the order of their priority.
fn create_candidate(
    context: &CheckContext,
    query: &DropQuery,
    mut architectures: Vec<ArchitectureId>,
) -> Candidate {
    let project = context.project;
    let DropQuery { file, variant, symbol, .. } = *query;
    let condition = build_complete_condition(project, query);
    let claim = Claim::DroppedObject { file, symbol, condition };
    let mut candidate = Candidate::new(&RULE, variant.location, claim);
    candidate.cause = Cause::Kbuild;
    candidate.primary_architecture = architectures[0];
    architectures.sort_unstable();
    candidate.architectures = architectures;
    candidate.symbols = vec![symbol];

    let object = path::file_name(&variant.target);
    let directory = project.kbuild.makefiles[variant.makefile].directory;
    let explanation = match query.reason {
        DropReason::ModularDirectory => format!("make enters {directory}/ only for modules"),
        DropReason::SkippedDirectory => format!("make does not enter {directory}/"),
        DropReason::BuiltinComposite => {
            format!("it is m and {} is built in", path::file_name(&variant.link_target))
        }
    };
    candidate.message = format!("{symbol} does not build {object} if {explanation}");
    candidate.label = "kbuild can ignore this line".into();
    candidate.help = Some(match query.reason {
        DropReason::BuiltinComposite => {
            format!("forbid {symbol}=m in that case, or list the object with `$(subst m,y,…)`")
        }
        _ => format!("add the missing dependency to {symbol}, or enter the directory with `obj-y`"),
    });
    candidate.notes.push(Note {
        location: project.kconfig.definitions().get(&symbol).map(|definition| definition.location),
        text: "can be enabled without its object".into(),
        symbols: vec![symbol],
    });

    let mut model = Model::new(&project.kconfig.specs[candidate.primary_architecture]);
    let assumptions = build_assumptions(context, &mut model, query);
    if let Some(witness) = model.find_witness(&assumptions) {
        candidate.config = model.build_fragment(&witness).settings;
    }
    candidate
}
