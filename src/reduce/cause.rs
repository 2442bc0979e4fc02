//! A cause is a partial configuration that is sufficient for a failure.

use crate::base::Name;
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::Model;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The allowed values of each symbol, in `.config` syntax. The first one occurred in a failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureCause(pub BTreeMap<Name, Vec<String>>);

impl FailureCause {
    /// Intersects the allowed values of the symbol `name` with `values`.
    pub fn restrict_values(&mut self, name: Name, values: &[&str]) {
        let allowed = self
            .0
            .entry(name)
            .or_insert_with(|| values.iter().map(|&value| value.into()).collect());
        allowed.retain(|value| values.contains(&value.as_str()));
    }

    /// Moves `observed_value` to the front of the allowed values of the symbol `name`.
    pub(crate) fn prefer_value(&mut self, name: Name, observed_value: &str) {
        if let Some(allowed) = self.0.get_mut(&name) {
            allowed.sort_by_key(|value| value != observed_value);
        }
    }

    /// Returns whether each symbol has an allowed value in the configuration `values`.
    pub fn matches(&self, values: &Answers) -> bool {
        self.0.iter().all(|(name, allowed)| {
            allowed.iter().any(|value| value == values.get_raw_value_or_no(*name))
        })
    }

    /// Returns a bit that is true in the configurations of `model` that match the cause.
    pub(crate) fn encode(&self, model: &mut Model) -> Bit {
        let mut conjunction = Bit::TRUE;
        for (name, values) in &self.0 {
            let encode_value = |value: &String| match model.spec.id(*name) {
                Some(id) => model.has_value(id, value).unwrap_or(Bit::FALSE),
                None => Bit::constant(value == "n"),
            };
            let value_bits = Vec::from_iter(values.iter().map(encode_value));
            let disjunction = model.circuit.any(value_bits);
            conjunction = model.circuit.and(conjunction, disjunction);
        }
        conjunction
    }

    /// The first allowed value of each symbol. Together they are sufficient for the failure.
    pub(crate) fn settings(&self) -> BTreeMap<Name, &str> {
        self.0.iter().filter_map(|(name, values)| Some((*name, values.first()?.as_str()))).collect()
    }
}

impl std::fmt::Display for FailureCause {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.0.is_empty() {
            return formatter.write_str("any configuration");
        }
        let settings = self.0.iter().map(|(name, values)| format!("{name}={}", values.join("|")));
        formatter.write_str(&Vec::from_iter(settings).join(" "))
    }
}
