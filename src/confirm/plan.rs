//! Selects the configurations that test findings, and merges compatible ones into one build.

use crate::base::{
    ArchitectureId, Atom, Condition, FileId, Map, Name, SymbolId, strip_module_suffix,
};
use crate::build::ConfigTarget;
use crate::finding::{BlockDefect, Claim};
use crate::kconfig::ast::{Attribute, Expr};
use crate::logic::{Bit, InputId, Witness};
use crate::model::{ConfigFragment, Input, Model, Stance, try_solve};
use crate::project::{MAX_INCLUDE_PATHS, Project};

/// The number of translation units in which a block is tested.
const MAX_TRANSLATION_UNITS: usize = 2;

/// The number of selecting symbols that are enabled in an attempt to enable a symbol.
const MAX_SELECTORS: usize = 3;

/// Describes how one finding is tested with one toolchain.
pub(crate) struct TestPlan {
    pub(crate) finding_index: usize,
    /// The source files to compile.
    pub(crate) translation_units: Vec<FileId>,
    /// The assignments and macros under which the control marker must be defined.
    pub(crate) fragment: ConfigFragment,
    /// A configuration that reaches the code around the finding.
    control_config: Witness,
    /// `control_config` with the values forced that the model considers unsatisfiable.
    refutation_config: Option<Witness>,
    /// Symbols that are undefined in the model. They are set to `y` in case `conf` defines them.
    undefined_symbols: Vec<Name>,
    /// Whether the claim is about all configurations, so that any of them can refute it.
    is_universal: bool,
    defconfig: Option<Name>,
}

/// The use of one [`TestPlan`] in one build.
#[derive(Clone, Copy)]
pub(crate) struct PlannedTest {
    pub(crate) plan_index: usize,
    /// Whether the build has the control configuration of the plan.
    pub(crate) is_control: bool,
}

/// One configuration, and the tests that are evaluated in it.
pub(crate) struct PlannedBuild {
    pub(crate) config_target: ConfigTarget,
    pub(crate) tests: Vec<PlannedTest>,
}

/// Returns the source file whose compiler flags are the fallback for files without a command.
pub(crate) fn get_reference_source(project: &Project) -> Option<Name> {
    Some(project.tree.dialect.kbuild.as_ref()?.reference_source)
}

/// Returns `None` if no configuration of `model` reaches the finding.
pub(crate) fn plan_test(
    project: &Project,
    model: &mut Model,
    architecture: ArchitectureId,
    finding_index: usize,
    claim: &Claim,
) -> Option<TestPlan> {
    let mut assumptions = Vec::new();
    let mut translation_units = Vec::new();
    let refuting_condition = match claim {
        Claim::Branch {
            file, enclosing_condition, target_condition: refuting_condition, ..
        } => {
            let enclosing = model.bit(enclosing_condition);
            let mut include_paths =
                project.find_include_paths(*file, architecture, MAX_INCLUDE_PATHS);
            include_paths.retain(|include_path| {
                let presence = model.bit(&include_path.presence_condition);
                model.is_possible(&[enclosing, presence], Stance::Ordinary)
            });
            let presence_condition = match include_paths.first() {
                Some(include_path) => include_path.presence_condition.clone(),
                None => project.presence(*file),
            };
            assumptions.extend([enclosing, model.bit(&presence_condition)]);
            let units = include_paths.iter().map(|include_path| include_path.unit);
            translation_units.extend(units.take(MAX_TRANSLATION_UNITS));
            refuting_condition.clone()
        }
        Claim::DeadFile { file } => {
            translation_units.push(*file);
            let makefile = project.kbuild.find_makefile(&project.tree, *file)?;
            let is_visited = model.bit(&makefile.entry_condition);
            model.add_if_possible(&mut assumptions, is_visited);
            let variant = project.kbuild.variants[*file].first();
            variant.map_or(Condition::TRUE, |variant| variant.presence_condition.clone())
        }
        Claim::DroppedObject { file, symbol, condition } => {
            translation_units.push(*file);
            assumptions.push(model.must_hold(condition, Bit::FALSE));
            assumptions.push(model.has_met_dependencies(*symbol));
            Condition::TRUE
        }
        Claim::Make(error) => {
            assumptions.push(model.bit(&error.condition));
            Condition::TRUE
        }
        Claim::BuildErrors(_) | Claim::Observed | Claim::Untestable => return None,
        Claim::Conf(check) => {
            assumptions.push((check.build_assumption)(model)?);
            check.unsatisfiable_condition.clone().unwrap_or(Condition::TRUE)
        }
    };
    let witness = model.find_witness(&assumptions)?;
    let fragment = model.build_fragment(&witness);
    let (forced_inputs, undefined_symbols) =
        assume_or_force(model, &mut assumptions, &refuting_condition);
    let control_config = model.find_witness(&assumptions)?;
    let mut refutation_config = None;
    if !forced_inputs.is_empty() {
        let is_forced = |input: &InputId| forced_inputs.iter().any(|(other, _)| other == input);
        let unforced_inputs = control_config.iter().filter(|(input, _)| !is_forced(input));
        refutation_config = Some(unforced_inputs.chain(&forced_inputs).copied().collect());
    }
    let (is_universal, defconfig) = match claim {
        Claim::Conf(check) => (check.unsatisfiable_condition.is_some(), check.defconfig),
        Claim::Make(_)
        | Claim::DroppedObject { .. }
        | Claim::Branch { defect: BlockDefect::Rejected | BlockDefect::ModuleIgnored(_), .. } => {
            (false, None)
        }
        _ => (true, None),
    };
    Some(TestPlan {
        finding_index,
        translation_units,
        fragment,
        control_config,
        refutation_config,
        undefined_symbols,
        is_universal,
        defconfig,
    })
}

/// Returns whether `architecture` can build a translation unit that includes `header`.
pub(crate) fn is_header_included(
    project: &Project,
    header: FileId,
    architecture: ArchitectureId,
) -> bool {
    let mut model = Model::new(&project.kconfig.specs[architecture]);
    let is_included = model.bit(&project.compute_compile_condition(header, architecture));
    try_solve(|| model.is_possible(&[is_included], Stance::Ordinary)).unwrap_or(true)
}

/// Adds each literal of `condition` to `assumptions` if they stay satisfiable. Returns the input
/// values that request the other literals, and the required symbols that the model does not define.
fn assume_or_force(
    model: &mut Model,
    assumptions: &mut Vec<Bit>,
    condition: &Condition,
) -> (Witness, Vec<Name>) {
    let spec = model.spec;
    let mut forced_inputs = Map::default();
    let mut undefined_symbols = Vec::new();
    let mut visited_symbols = Vec::new();
    for (atom, value) in condition.collect_literals() {
        let Some(name) = atom.symbol_name() else { continue };
        let module_symbol = if spec.id(name).is_none() { strip_module_suffix(&name) } else { None };
        let symbol_name = module_symbol.unwrap_or(name);
        // `y` and `m` are alternatives, and one configuration can request only the first.
        if value && visited_symbols.contains(&symbol_name) {
            continue;
        }
        visited_symbols.push(symbol_name);
        let literal = model.translate_atom(atom).negated_if(!value);
        if model.add_if_possible(assumptions, literal) {
            continue;
        }
        match spec.id(symbol_name) {
            Some(symbol) if !model.holds_text(symbol) => {
                let is_module = module_symbol.is_some() || matches!(atom, Atom::Mod(_));
                force_symbol(model, &mut forced_inputs, symbol, value, is_module && value);
                if value {
                    enable_dependencies(model, assumptions, &mut forced_inputs, symbol);
                }
            }
            None if value => undefined_symbols.push(name),
            _ => {}
        }
    }
    let mut forced_inputs: Witness = forced_inputs.into_iter().collect();
    forced_inputs.sort_unstable();
    (forced_inputs, undefined_symbols)
}

/// Sets the user value of `symbol`, if it has a prompt. Enabling a member of a choice disables the
/// other members.
fn force_symbol(
    model: &mut Model,
    forced_inputs: &mut Map<InputId, bool>,
    symbol: SymbolId,
    is_enabled: bool,
    is_module: bool,
) {
    let spec = model.spec;
    if !spec.has_attribute(symbol, &Attribute::Prompt) {
        return;
    }
    if is_enabled {
        for &choice in spec.symbols[symbol].choice.iter() {
            for &member in &spec.choices[choice].members {
                forced_inputs.insert(model.get_input_id(Input::Answer(member)), false);
            }
        }
    }
    forced_inputs.insert(model.get_input_id(Input::Answer(symbol)), is_enabled);
    forced_inputs.insert(model.get_input_id(Input::AsModule(symbol)), is_module);
}

/// Forces `symbol` and some of its selectors to `y`, and assumes or forces each conjunct of their
/// dependencies.
fn enable_dependencies(
    model: &mut Model,
    assumptions: &mut Vec<Bit>,
    forced_inputs: &mut Map<InputId, bool>,
    symbol: SymbolId,
) {
    let spec = model.spec;
    let selectors = spec.symbols[symbol].selects.iter().map(|select| select.source);
    for dependent in std::iter::once(symbol).chain(selectors.take(MAX_SELECTORS)) {
        force_symbol(model, forced_inputs, dependent, true, false);
        let definitions = spec.symbols[dependent].definitions.iter();
        for (_, expression, _) in definitions.flat_map(|&node| spec.list_dependencies(node)) {
            for conjunct in expression.collect_conjuncts() {
                let is_true = model.translate_condition(conjunct).on;
                if !model.add_if_possible(assumptions, is_true)
                    && let Expr::Term(term) = conjunct
                    && let Some(dependency) = term.as_symbol().and_then(|name| spec.id(name))
                {
                    force_symbol(model, forced_inputs, dependency, true, false);
                }
            }
        }
    }
}

/// Merges each witness into the first configuration that it does not conflict with. Returns each
/// configuration with the keys of its witnesses.
pub(crate) fn merge_witnesses<'w, Key>(
    model: &Model,
    witnesses: impl Iterator<Item = (Key, &'w Witness)>,
) -> Vec<(Witness, Vec<Key>)> {
    let mut configs: Vec<(Map<InputId, bool>, Vec<Key>)> = Vec::new();
    for (key, witness) in witnesses {
        let is_compatible = |inputs: &Map<InputId, bool>| {
            let mut settings = witness.iter().filter(|(input, _)| model.is_setting(*input));
            settings.all(|(input, value)| inputs.get(input).is_none_or(|other| other == value))
        };
        let index = configs.iter().position(|(inputs, _)| is_compatible(inputs));
        let index = index.unwrap_or(configs.len());
        if index == configs.len() {
            configs.push(Default::default());
        }
        let (inputs, keys) = &mut configs[index];
        inputs.extend(witness.iter().copied());
        keys.push(key);
    }
    configs.into_iter().map(|(inputs, keys)| (inputs.into_iter().collect(), keys)).collect()
}

pub(crate) fn plan_builds(model: &Model, plans: &[TestPlan]) -> Vec<PlannedBuild> {
    let mut control_configs = Vec::new();
    let mut refutation_configs = Vec::new();
    let mut universal_tests = Vec::new();
    let mut defconfig_builds = Vec::new();
    for (plan_index, plan) in plans.iter().enumerate() {
        let control_test = PlannedTest { plan_index, is_control: true };
        let refutation_test = PlannedTest { plan_index, is_control: false };
        match plan.defconfig {
            Some(path) => defconfig_builds.push(PlannedBuild {
                config_target: ConfigTarget::File(path),
                tests: vec![control_test],
            }),
            None => control_configs.push((control_test, &plan.control_config)),
        }
        if let Some(config) = &plan.refutation_config {
            refutation_configs.push((refutation_test, config));
        }
        if plan.is_universal {
            universal_tests.push(refutation_test);
        }
    }

    let mut builds = Vec::new();
    if !universal_tests.is_empty() {
        // These configurations are independent of the model, so they can expose its errors.
        for config_target in [ConfigTarget::AllYes, ConfigTarget::AllMod, ConfigTarget::Default] {
            builds.push(PlannedBuild { config_target, tests: universal_tests.clone() });
        }
    }
    let witnesses = control_configs.into_iter().chain(refutation_configs);
    for (witness, tests) in merge_witnesses(model, witnesses) {
        let mut answers = model.build_fragment(&witness).answers();
        for test in &tests {
            for &name in &plans[test.plan_index].undefined_symbols {
                answers.set(name, "y");
            }
        }
        builds.push(PlannedBuild { config_target: ConfigTarget::Minimal(answers), tests });
    }
    builds.extend(defconfig_builds);
    builds
}
