//! Finds a minimal change to a configuration that satisfies some requests.

use super::request::{ConfigRequest, Requirement};
use crate::base::{Name, SymbolId, format_list};
use crate::kconfig::Spec;
use crate::kconfig::ast::Attribute;
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::{ConfigFragment, Configuration, Explainer, Model, Note, Probes, Stance};
use std::mem::discriminant;

/// The labels of requests that are unsatisfiable together, and the source lines that cause it.
pub(crate) struct RequestConflict {
    pub(crate) requests: Vec<String>,
    pub(crate) reasons: Vec<Note>,
}

pub(crate) struct SolvedConfig {
    /// Every value of the new configuration.
    pub(crate) answers: Answers,
    /// The settings that the solver changed.
    pub(crate) fragment: ConfigFragment,
    /// The symbols that are selected with unmet dependencies.
    pub(crate) unmet_symbols: Vec<Name>,
}

pub(crate) struct ConfigSolver<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) probes: &'a Probes,
    /// The complete configuration to change.
    pub(crate) start: &'a Answers,
}

impl<'a> ConfigSolver<'a> {
    pub(crate) fn create_model(&self) -> Model<'a> {
        Model::new(self.spec).with_probes(Some(self.probes)).with_start(self.start)
    }

    pub(crate) fn solve_requests(
        &self,
        requests: &[ConfigRequest],
    ) -> Result<SolvedConfig, RequestConflict> {
        let mut model = self.create_model();
        let goals = ConfigRequest::build_goals(requests, &mut model);
        let Some(change) = model.find_minimal_change(&goals) else {
            let indices =
                model.find_minimal_conflict(&[], &goals, Stance::Ordinary).unwrap_or_default();
            return Err(
                self.explain_conflict(indices.into_iter().map(|index| &requests[index]).collect())
            );
        };
        let mut answers = self.start.clone();
        change.fragment.apply_to(&mut answers);
        let answers = Configuration::compute_fixed_point(
            self.spec,
            self.probes,
            &Configuration::complete_answers(self.spec, &answers),
        );
        let unmet_symbols = change.unmet.iter().map(|&id| self.spec.symbols[id].name).collect();
        Ok(SolvedConfig { answers, fragment: change.fragment, unmet_symbols })
    }

    /// Restores the values of `input` that `self.start` lacks, where the requests have met their
    /// dependencies: `--set PM=y` keeps a `LAMP=y` that depends on `PM`.
    pub(crate) fn restore_values(
        &self,
        solution: &mut SolvedConfig,
        input: &Answers,
        requests: &[ConfigRequest],
    ) {
        let mut answers = solution.answers.clone();
        let changed_answers = solution.fragment.answers();
        for setting in input.settings() {
            let is_dropped = self.start.get_raw_value(setting.name) != Some(&setting.value);
            let is_requested = |request: &ConfigRequest| {
                request.symbol().is_some_and(|id| self.spec.symbols[id].name == setting.name)
            };
            if is_dropped
                && changed_answers.get_rank(setting.name).is_none()
                && !requests.iter().any(is_requested)
            {
                answers.set(setting.name, &setting.value);
            }
        }
        let answers = Configuration::compute_fixed_point(self.spec, self.probes, &answers);
        let mut before = Configuration::new(self.spec, self.probes, &solution.answers);
        let mut after = Configuration::new(self.spec, self.probes, &answers);
        let keeps_requests = requests.iter().all(|request| {
            discriminant(&request.verify(&mut before)) == discriminant(&request.verify(&mut after))
        });
        if keeps_requests && before.find_unmet() == after.find_unmet() {
            drop((before, after));
            solution.answers = answers;
        }
    }

    fn explain_conflict(&self, requests: Vec<&ConfigRequest>) -> RequestConflict {
        let spec = self.spec;
        let mut explainer = Explainer::new(Model::new(spec).with_probes(Some(self.probes)));
        let encode_request = |request: &&ConfigRequest| match &request.requirement {
            Requirement::Compiled(condition) => {
                explainer.model.start_next_unit();
                explainer.translate_assumption(condition)
            }
            Requirement::Value(..) => request.build_may_bit(&mut explainer.model),
        };
        let goals: Vec<Bit> = requests.iter().map(encode_request).collect();
        let mut reasons = explainer.explain_conflict(&goals, Stance::Ordinary);
        for reason in reasons.iter_mut().filter(|reason| reason.text.is_empty()) {
            reason.text = if reason.symbols.is_empty() {
                "the code is compiled only under this condition".into()
            } else {
                format!("compiling the code depends on {}", format_list(&reason.symbols))
            };
        }
        // The explainer does not report the properties of int, hex and string symbols.
        for id in requests.iter().filter_map(|request| request.symbol()) {
            if explainer.model.holds_text(id) {
                reasons.extend(describe_scalar_constraints(spec, id));
            }
        }
        RequestConflict {
            requests: requests.iter().map(|request| request.label.clone()).collect(),
            reasons,
        }
    }
}

/// Returns a note for each property that restricts the value of the int, hex or string symbol `id`.
fn describe_scalar_constraints(spec: &Spec, id: SymbolId) -> Vec<Note> {
    let name = spec.symbols[id].name;
    let mut notes = Vec::new();
    for (node, property) in spec.list_properties(&spec.symbols[id].definitions) {
        let text = match &property.attribute {
            Attribute::Range(low, high) => format!("{name} must be between {low} and {high}"),
            Attribute::Depends(expr) => format!("{name} depends on {expr}"),
            Attribute::Default(expr) if !spec.has_attribute(id, &Attribute::Prompt) => {
                format!("{name} has no prompt, and defaults to {expr}")
            }
            _ => continue,
        };
        let location = Some(spec.entry(node).get_property_location(property));
        notes.push(Note { location, text, symbols: vec![name] });
    }
    notes
}
