//! Explains why a file or a line is compiled or not.

use super::request::{ConfigRequest, describe_macros};
use super::{
    Section, format_architecture_suffix, format_settings, prefix_location, suggest_settings,
};
use crate::base::path::SourceKind;
use crate::base::{ArchitectureId, Condition, FileId, deduplicate, format_list};
use crate::kconfig::Spec;
use crate::kconfig::ast::Expr;
use crate::logic::Bit;
use crate::model::{Explainer, Model, Stance, UserConfig};
use crate::project::{Project, format_condition};
use crate::tree::Scope;
use rayon::prelude::*;

/// A file, or one line of it, with its presence condition.
struct LineQuery<'a> {
    project: &'a Project,
    file: FileId,
    line: Option<u32>,
    condition: Condition,
}

/// Returns the explanation, and whether `config` compiles `line` of `file`. Without `config`, the
/// flag tells whether any configuration does.
#[tracing::instrument(skip_all)]
pub(crate) fn explain_line(
    project: &Project,
    scope: &Scope,
    file: FileId,
    line: Option<u32>,
    config: Option<&UserConfig>,
) -> (Vec<Section>, bool) {
    let specs = &project.kconfig.specs;
    let line_condition =
        line.map_or(Condition::TRUE, |line| project.arms(file).get_line_condition(line));
    let condition = project.presence(file).and(&line_condition);
    let is_satisfiable = |&id: &ArchitectureId| {
        let mut model = Model::new(&specs[id]);
        let assumptions = [scope.translate_architectures(&mut model), model.bit(&condition)];
        model.is_possible(&assumptions, Stance::Ordinary)
    };
    let mut candidates = project.list_architectures(file);
    candidates.retain(|&id| scope.has_architecture(id));
    let satisfiable: Vec<ArchitectureId> =
        candidates.par_iter().copied().filter(is_satisfiable).collect();
    let architectures = if satisfiable.is_empty() { &candidates } else { &satisfiable };
    let expression = format_condition(&project.kconfig, &condition, architectures);
    let mut sections = vec![("compiled when".into(), vec![expression.to_string()])];
    if specs.len() > 1 {
        let names =
            Vec::from_iter(satisfiable.iter().map(|&id| specs[id].architecture.name.as_str()));
        let names = if names.is_empty() { "none".into() } else { names.join(" ") };
        sections.push(("architectures".into(), vec![names]));
    }
    let query = LineQuery { project, file, line, condition };
    let find_preferred = |ids: &[ArchitectureId]| {
        scope.order_architectures(specs.len()).into_iter().find(|id| ids.contains(id))
    };
    if let Some(id) = find_preferred(&satisfiable) {
        sections.push(query.describe_minimal_config(scope, id));
    } else if let Some(id) = find_preferred(&candidates) {
        sections.push(query.explain_unsatisfiability(&specs[id]));
    }
    let is_compiled = match config {
        Some(config) => query.explain_in_config(config, &mut sections),
        None => !satisfiable.is_empty(),
    };
    (sections, is_compiled)
}

impl LineQuery<'_> {
    fn describe_minimal_config(&self, scope: &Scope, architecture: ArchitectureId) -> Section {
        let kconfig = &self.project.kconfig;
        let spec = &kconfig.specs[architecture];
        let mut model = Model::new(spec);
        let scope_bit = scope.translate_architectures(&mut model);
        let request = ConfigRequest::from_line(self.project, architecture, self.file, self.line);
        let goals = [request.build_may_bit(&mut model), model.bit(&self.condition)];
        let fragment = goals
            .into_iter()
            .find_map(|goal| model.smallest(&[goal, scope_bit]))
            .unwrap_or_default();
        let mut lines = vec![format_settings(&fragment.settings)];
        for (name, value) in &fragment.macros {
            if let Some(value) = value {
                lines.push(format!("and the macro {name}={value}"));
            }
        }
        let suffix = format_architecture_suffix(kconfig, spec);
        (format!("smallest settings{suffix}, over allnoconfig"), lines)
    }

    fn explain_unsatisfiability(&self, spec: &Spec) -> Section {
        let mut explainer = Explainer::new(Model::new(spec));
        let goal = explainer.translate_assumption(&self.condition);
        let mut lines = Vec::new();
        for reason in explainer.explain_conflict(&[goal], Stance::Ordinary) {
            let text = if reason.text.is_empty() {
                format!("it depends on {}", format_list(&reason.symbols))
            } else {
                reason.text
            };
            lines.push(prefix_location(reason.location, text));
        }
        ("no configuration compiles it".into(), lines)
    }

    /// Appends the explanation to `sections`, and returns whether `config` compiles the line.
    fn explain_in_config(&self, config: &UserConfig, sections: &mut Vec<Section>) -> bool {
        let mut configuration = config.to_configuration();
        let request =
            ConfigRequest::from_line(self.project, config.architecture, self.file, self.line);
        let model = &mut configuration.model;
        // A header may have more includers than `request` considers.
        let goal = if SourceKind::Header.matches(&self.project.path(self.file)) {
            model.bit(&self.condition)
        } else {
            request.build_may_bit(model)
        };
        let witness = model.find_witness(&[goal]);
        let is_compiled = witness.is_some();
        let macros =
            witness.map(|witness| model.build_fragment(&witness).macros).unwrap_or_default();
        let expression =
            format_condition(&self.project.kconfig, &self.condition, &[config.architecture]);
        let is_decisive = |conjunct: &&Expr| {
            is_compiled || configuration.model.translate_condition(conjunct).on == Bit::FALSE
        };
        let symbols: Vec<_> = expression
            .collect_conjuncts()
            .into_iter()
            .filter(is_decisive)
            .flat_map(Expr::collect_symbols)
            .collect();
        let mut lines = Vec::new();
        for id in deduplicate(symbols).into_iter().filter_map(|name| config.spec.id(name)) {
            let name = config.spec.symbols[id].name;
            lines.push(format!(
                "{name}={}: {}",
                configuration.evaluate_symbol(id),
                configuration.explain_value(id)
            ));
        }
        let result = if !is_compiled {
            "does not compile it".into()
        } else if macros.is_empty() {
            "compiles it".into()
        } else {
            format!("compiles it if {}", describe_macros(&macros))
        };
        sections.push((format!("{} {result}", config.file), lines));
        if !is_compiled {
            sections.push(("to compile it, set".into(), suggest_settings(config, request)));
        }
        is_compiled
    }
}
