//! Selects the configurations in which to compile the subjects of a change.
//!
//! Most build failures need something to be disabled, so the minimal configuration comes first. It
//! is built in, and 32-bit where the architecture can be. The second is modular and 64-bit with
//! everything enabled. Then come the changed branches, and other architectures.

use super::builder::{BuildConfig, InstalledToolchain, TreeBuilder};
use super::include_order::IncludeWalker;
use super::portability::find_architecture_requirements;
use super::subjects::Subject;
use crate::base::path::SourceKind;
use crate::base::{ArchitectureId, Atom, Condition, FileId, Location, Map, Name};
use crate::build::{ConfigTarget, Toolchain};
use crate::kconfig::ast::Tristate;
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::{Configuration, Model, Stance, try_solve};
use crate::project::{IncludePath, Project};
use crate::tree::Scope;
use itertools::Itertools;

/// The number of translation units that are searched for one that can compile a header.
const MAX_INCLUDE_PATHS: usize = 64;

/// The number of toolchains that are tried for one goal.
const MAX_TOOLCHAINS: usize = 4;

/// The number of configurations of a subject for branches in which no line changed.
const MAX_OPTIONAL_BRANCHES: usize = 4;

/// For a header that lost an `#include`: the number of architectures, and of includers that are
/// compiled in each configuration.
const MAX_ARCHITECTURES: usize = 3;
const MAX_INCLUDERS: usize = 4;

/// Goals are compiled in this order until the budget is spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    Minimal,
    Maximal,
    ChangedBranch,
    WordSize,
    Portability,
    OtherBranch,
}

/// One translation unit in one configuration.
#[derive(Clone)]
pub(super) struct Compilation {
    pub(super) priority: Priority,
    pub(super) config: BuildConfig,
    pub(super) unit: FileId,
    /// The condition that the configuration was chosen for. It implies that `unit` is built.
    pub(super) condition: Condition,
    /// The changed line that stays unchecked without it.
    pub(super) required_by: Option<Location>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) compilations: Vec<Compilation>,
    /// The changed lines that no installed toolchain can compile, with the reason.
    pub(super) omissions: Vec<(Location, String)>,
    /// The changed files that no configuration compiles.
    pub(super) unbuilt_files: Vec<Name>,
}

/// Why a goal has no configuration.
enum Obstacle {
    /// No toolchain could compile it.
    Unsatisfiable,
    Machine(String),
}

pub(super) struct Planner<'a> {
    builder: &'a TreeBuilder<'a>,
    project: &'a Project,
    /// The architectures in scope, the preferred one first.
    architectures: Vec<ArchitectureId>,
    /// Without a toolchain, the probes are free.
    models: Map<(ArchitectureId, Option<&'a Toolchain>), Model<'a>>,
    include_paths: Map<(FileId, ArchitectureId), Vec<IncludePath>>,
}

pub(super) fn create_64_bit_condition() -> Condition {
    Atom::Yes("64BIT".into()).into()
}

impl<'a> Planner<'a> {
    pub(super) fn new(builder: &'a TreeBuilder<'a>, scope: &Scope) -> Planner<'a> {
        let project = builder.project;
        let all = project.tree.dialect.architectures.indices();
        let architectures = all
            .filter(|&id| scope.has_architecture(id))
            .sorted_by_key(|&id| scope.architecture_priority(&project.tree, id))
            .collect();
        Planner {
            builder,
            project,
            architectures,
            models: Map::default(),
            include_paths: Map::default(),
        }
    }

    /// Plans `subjects` in order, until the plan has `budget` compilations of the first priority.
    #[tracing::instrument(skip_all)]
    pub(super) fn plan_subjects(&mut self, subjects: &[Subject], budget: usize) -> Plan {
        let mut plan = Plan::default();
        let mut planned_count = 0;
        for subject in subjects {
            if planned_count >= budget {
                plan.omissions.push((subject.origin, super::series::BUDGET_EXCEEDED.into()));
                continue;
            }
            let previous_length = plan.compilations.len();
            if let Err(error) = try_solve(|| self.plan_subject(subject, &mut plan)) {
                plan.omissions.push((subject.origin, error.to_string()));
            }
            planned_count += usize::from(plan.compilations.len() > previous_length);
        }
        plan.compilations.sort_by_key(|compilation| compilation.priority);
        plan
    }

    fn plan_subject(&mut self, subject: &Subject, plan: &mut Plan) {
        let Subject { file, origin, condition, .. } = subject;
        let all = self.architectures.clone();
        let is_changed = self.project.path(*file) == origin.path;
        // The users of a header are a sample, so one that needs another toolchain is no omission.
        let required_by = (is_changed || subject.new_lines.is_none()).then_some(*origin);
        let result = self.solve_goal(*file, condition, &all);
        if is_changed && matches!(result, Err(Obstacle::Unsatisfiable)) {
            plan.unbuilt_files.push(origin.path);
        }
        let Some(minimal) = plan.record(result, Priority::Minimal, required_by) else { return };
        let primary = minimal.config.toolchain.architecture;
        let preferred = Vec::from_iter([primary].into_iter().chain(all.iter().copied()).unique());

        let is_64_bit = create_64_bit_condition();
        let (maximal, is_maximal_64_bit) = self.create_maximal(&minimal);
        plan.compilations.extend(maximal);
        let result = self.solve_goal(*file, &condition.and(&is_64_bit.not()), &preferred);
        plan.record(result, Priority::WordSize, None);
        if !is_maximal_64_bit {
            let result = self.solve_goal(*file, &condition.and(&is_64_bit), &preferred);
            plan.record(result, Priority::WordSize, None);
        }

        let mut optional_count = 0;
        for branch in &subject.branches {
            let is_optional = branch.changed_line.is_none();
            if is_optional && optional_count >= MAX_OPTIONAL_BRANCHES {
                continue;
            }
            let priority =
                if is_optional { Priority::OtherBranch } else { Priority::ChangedBranch };
            let result = self.solve_goal(*file, &condition.and(&branch.condition), &preferred);
            let previous_length = plan.compilations.len();
            plan.record(result, priority, branch.changed_line);
            optional_count += usize::from(is_optional && plan.compilations.len() > previous_length);
        }

        let others = &preferred[1..];
        for requirement in find_architecture_requirements(self.project, subject) {
            let lacking = others.iter().copied().filter(|id| !requirement.providers.contains(id));
            let condition = condition.and(&requirement.condition);
            let result = self.solve_goal(*file, &condition, &Vec::from_iter(lacking));
            plan.record(result, Priority::Portability, requirement.is_certain.then_some(*origin));
        }
        if subject.may_lose_portability {
            let result = self.solve_goal(*file, condition, others);
            plan.record(result, Priority::Portability, None);
        }
        if !subject.lost_includes.is_empty() {
            self.plan_includers(subject, &preferred, plan);
        }
    }

    /// Adds the includers of the header of `subject` that do not include first what it lost.
    /// That differs between architectures, and any branch of the header may need it.
    fn plan_includers(
        &mut self,
        subject: &Subject,
        architectures: &[ArchitectureId],
        plan: &mut Plan,
    ) {
        let project = self.project;
        let branches = subject.branches.iter().map(|branch| branch.condition.clone());
        let conditions = Vec::from_iter([Condition::TRUE].into_iter().chain(branches));
        let has_toolchain = |id: &&ArchitectureId| !self.builder.toolchains[**id].is_empty();
        let architectures = architectures.iter().filter(has_toolchain).take(MAX_ARCHITECTURES);
        for &architecture in architectures.collect_vec() {
            let solve = |condition| self.solve_goal(subject.file, condition, &[architecture]).ok();
            let goals = conditions
                .iter()
                .filter_map(solve)
                .unique_by(|goal| goal.config.target.compute_cache_key());
            for goal in goals.take(MAX_OPTIONAL_BRANCHES).collect_vec() {
                let ConfigTarget::Minimal(answers) = &goal.config.target else { continue };
                let Some((_, probes)) = self.get_probes(&goal.config.toolchain) else { continue };
                let spec = &project.kconfig.specs[architecture];
                let answers = Configuration::create_uniform_answers(spec, Tristate::No)
                    .with_overrides(answers);
                let mut model = Model::new(spec).with_probes(Some(probes)).with_answers(&answers);
                let mut walker = IncludeWalker::new(project, architecture, &mut model);
                for unit in
                    walker.find_exposed_units(subject.file, &subject.lost_includes, MAX_INCLUDERS)
                {
                    let condition = project.compute_build_condition(unit);
                    let compilation = Compilation { unit, condition, ..goal.clone() };
                    plan.record(Ok(compilation), Priority::Portability, None);
                }
            }
        }
    }

    /// Returns the smallest configuration that compiles `file` under `condition`, on the first of
    /// `architectures` that has one and a toolchain for it.
    fn solve_goal(
        &mut self,
        file: FileId,
        condition: &Condition,
        architectures: &[ArchitectureId],
    ) -> Result<Compilation, Obstacle> {
        let project = self.project;
        let own_architectures = project.list_architectures(file);
        let mut obstacle = None;
        let mut attempt_count = 0;
        for &architecture in architectures.iter().filter(|id| own_architectures.contains(id)) {
            let paths = self.include_paths.entry((file, architecture)).or_insert_with(|| {
                let mut paths = project.find_include_paths(file, architecture, MAX_INCLUDE_PATHS);
                // Assembly skips most of a header.
                paths.sort_by_key(|path| SourceKind::Assembly.matches(&project.path(path.unit)));
                paths
            });
            let mut goals = Vec::from_iter(
                paths.iter().map(|path| (path.unit, path.presence_condition.and(condition))),
            );
            let model = self
                .models
                .entry((architecture, None))
                .or_insert_with(|| Model::new(&project.kconfig.specs[architecture]));
            let first_possible = goals.iter().position(|(_, goal)| {
                let bit = model.bit(goal);
                model.is_possible(&[bit], Stance::Ordinary)
            });
            let Some(first_possible) = first_possible else { continue };
            goals.drain(..first_possible);
            let name = project.tree.dialect.architectures[architecture].name;
            let mut reason =
                format!("install {}", Toolchain::suggest_compiler(&project.tree, &name));
            let toolchains = self.builder.toolchains[architecture].iter();
            for installed in toolchains.take(MAX_TOOLCHAINS.saturating_sub(attempt_count)) {
                attempt_count += 1;
                match self.solve_with_toolchain(installed, &goals) {
                    Ok(Some(compilation)) => return Ok(compilation),
                    Ok(None) => reason = crate::confirm::UNSUPPORTED_BY_TOOLCHAIN.into(),
                    Err(error) => reason = error,
                }
            }
            obstacle.get_or_insert(Obstacle::Machine(reason));
        }
        Err(obstacle.unwrap_or(Obstacle::Unsatisfiable))
    }

    fn solve_with_toolchain(
        &mut self,
        installed: &'a InstalledToolchain,
        goals: &[(FileId, Condition)],
    ) -> Result<Option<Compilation>, String> {
        self.builder.load_probes(installed)?;
        // User-mode Linux needs the host's C library, which is rarely installed for 32 bits.
        let architecture =
            &self.project.tree.dialect.architectures[installed.toolchain.architecture];
        let is_64_bit = create_64_bit_condition();
        let preferences =
            [if architecture.header_fallback.is_some() { is_64_bit } else { is_64_bit.not() }];
        for (unit, condition) in goals {
            if let Some(config) = self.find_config(&installed.toolchain, condition, &preferences) {
                let priority = Priority::Minimal;
                let condition = condition.clone();
                return Ok(Some(Compilation {
                    priority,
                    config,
                    unit: *unit,
                    condition,
                    required_by: None,
                }));
            }
        }
        Ok(None)
    }

    fn get_probes(
        &self,
        toolchain: &Toolchain,
    ) -> Option<(&'a Toolchain, &'a crate::model::Probes)> {
        let mut candidates = self.builder.toolchains[toolchain.architecture].iter();
        let installed = candidates.find(|installed| installed.toolchain == *toolchain)?;
        Some((&installed.toolchain, self.builder.load_probes(installed).ok()?))
    }

    /// Returns a minimal configuration that satisfies `condition`, and as many of `preferences` as
    /// possible, in order.
    pub(super) fn find_config(
        &mut self,
        toolchain: &Toolchain,
        condition: &Condition,
        preferences: &[Condition],
    ) -> Option<BuildConfig> {
        let (toolchain, probes) = self.get_probes(toolchain)?;
        let spec = &self.project.kconfig.specs[toolchain.architecture];
        let model = self
            .models
            .entry((toolchain.architecture, Some(toolchain)))
            .or_insert_with(|| Model::new(spec).with_probes(Some(probes)));
        let mut assumptions: Vec<Bit> = vec![model.bit(condition)];
        if !model.is_possible(&assumptions, Stance::Ordinary) {
            return None;
        }
        for preference in preferences {
            let bit = model.bit(preference);
            model.add_if_possible(&mut assumptions, bit);
        }
        let target = ConfigTarget::Minimal(model.smallest(&assumptions)?.answers());
        Some(BuildConfig { toolchain: toolchain.clone(), target })
    }

    /// Returns the compilation of the unit of `minimal` under `allmodconfig`, or else as a module
    /// with the symbols that it tests. Also returns whether that is 64-bit.
    fn create_maximal(&mut self, minimal: &Compilation) -> (Option<Compilation>, bool) {
        let toolchain = &minimal.config.toolchain;
        let Some((_, probes)) = self.get_probes(toolchain) else { return (None, false) };
        let spec = &self.project.kconfig.specs[toolchain.architecture];
        let answers: Answers = Configuration::create_uniform_answers(spec, Tristate::Mod);
        let mut model = Model::new(spec).with_probes(Some(probes)).with_answers(&answers);
        let is_64_bit = create_64_bit_condition();
        let [is_built, is_allmod_64_bit] = [&minimal.condition, &is_64_bit].map(|condition| {
            let bit = model.bit(condition);
            model.is_possible(&[bit], Stance::AllowBroken)
        });
        let target =
            if spec.modules.is_some() { ConfigTarget::AllMod } else { ConfigTarget::AllYes };
        let mut config = Some(BuildConfig { toolchain: toolchain.clone(), target });
        if !is_built || !spec.forced_symbols.is_empty() {
            let mut preferences = vec![is_64_bit, Atom::AsModule.into()];
            let references = self.project.scans[minimal.unit].references.iter();
            let symbols = references.map(|reference| reference.name).unique();
            preferences.extend(symbols.map(Condition::from_enabled_symbol));
            config = self.find_config(toolchain, &minimal.condition, &preferences);
        }
        let priority = Priority::Maximal;
        let create =
            |config| Compilation { priority, config, required_by: None, ..minimal.clone() };
        (config.map(create), is_built && is_allmod_64_bit)
    }
}

impl Plan {
    /// Adds the compilation of `result` unless the plan has it, and returns it. Records an obstacle
    /// if a changed line requires the compilation.
    fn record(
        &mut self,
        result: Result<Compilation, Obstacle>,
        priority: Priority,
        required_by: Option<Location>,
    ) -> Option<Compilation> {
        let compilation = match result {
            Ok(compilation) => Compilation { priority, required_by, ..compilation },
            Err(Obstacle::Unsatisfiable) => return None,
            Err(Obstacle::Machine(reason)) => {
                tracing::info!("no configuration for a goal of priority {priority:?}: {reason}");
                self.omissions.extend(required_by.map(|location| (location, reason)));
                return None;
            }
        };
        let is_same = |other: &&mut Compilation| {
            other.unit == compilation.unit && other.config.is_same(&compilation.config)
        };
        match self.compilations.iter_mut().find(is_same) {
            Some(other) => {
                other.priority = other.priority.min(priority);
                other.required_by = other.required_by.or(required_by);
            }
            None => self.compilations.push(compilation.clone()),
        }
        Some(compilation)
    }
}
