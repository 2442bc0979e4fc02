//! Confirmation of a finding by the tree's own `conf`.

use crate::base::{Condition, Location, Name};
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::Model;
use std::sync::Arc;

/// The output of `conf` for one input configuration.
pub(crate) struct ConfRun<'a> {
    /// The resulting `.config`, or `None` if `conf` rejected the Kconfig files.
    pub(crate) values: Option<&'a Answers>,
    pub(crate) log: &'a str,
    /// Whether [`ConfCheck::marker`] evaluated to `m` or `y`.
    pub(crate) is_marker_true: bool,
    /// Whether the input configuration was generated for this check's assumption.
    pub(crate) is_targeted: bool,
}

impl ConfRun<'_> {
    /// Returns the value of the symbol `name` in the `.config`, or `n` if it is absent.
    pub(crate) fn get_value(&self, name: Name) -> &str {
        self.values.and_then(|values| values.get_raw_value(name)).unwrap_or("n")
    }
}

/// The result of a check on one run of `conf`. A string describes the observation.
pub(crate) enum ConfVerdict {
    Confirmed(String),
    Refuted(String),
    Inconclusive,
}

type AssumptionBuilder = dyn Fn(&mut Model) -> Option<Bit> + Send + Sync;
type ConfPredicate = dyn Fn(&ConfRun) -> ConfVerdict + Send + Sync;

#[derive(Clone)]
pub(crate) struct ConfCheck {
    /// Returns the assumption that the targeted configuration must satisfy, or `None` if the
    /// model's architecture lacks the symbols for it.
    pub(crate) build_assumption: Arc<AssumptionBuilder>,
    /// A condition that the finding claims to be unsatisfiable. The input configuration requests
    /// it regardless, and configurations that are independent of the model are tested too.
    pub(crate) unsatisfiable_condition: Option<Condition>,
    /// A Kconfig expression for `conf` to evaluate.
    pub(crate) marker: Option<String>,
    /// A file of the tree to use as the input, in place of a generated configuration.
    pub(crate) defconfig: Option<Name>,
    pub(crate) predicate: Arc<ConfPredicate>,
}

impl ConfCheck {
    pub(crate) fn new(
        predicate: impl Fn(&ConfRun) -> ConfVerdict + Send + Sync + 'static,
    ) -> ConfCheck {
        ConfCheck {
            build_assumption: Arc::new(|_: &mut Model| Some(Bit::TRUE)),
            unsatisfiable_condition: None,
            marker: None,
            defconfig: None,
            predicate: Arc::new(predicate),
        }
    }

    pub(crate) fn with_assumption(
        self,
        build_assumption: impl Fn(&mut Model) -> Option<Bit> + Send + Sync + 'static,
    ) -> ConfCheck {
        ConfCheck { build_assumption: Arc::new(build_assumption), ..self }
    }

    /// Returns a check that `conf` prints a line that contains `expected_text`.
    pub(crate) fn from_message(expected_text: String) -> ConfCheck {
        ConfCheck::new(move |run| {
            match run.log.lines().find(|line| line.contains(&expected_text)) {
                Some(line) => ConfVerdict::Confirmed(format!("conf prints \"{}\"", line.trim())),
                None if run.values.is_some() => {
                    ConfVerdict::Refuted("conf prints no such diagnostic".into())
                }
                None => ConfVerdict::Inconclusive,
            }
        })
    }

    /// Returns a check that `conf` prints a warning with `expected_text` for the line at `location`.
    pub(crate) fn from_warning(location: Location, expected_text: String) -> ConfCheck {
        let file_prefix = format!("{}:", location.path);
        let line_prefix = format!("{file_prefix}{}:", location.line);
        ConfCheck::new(move |run| {
            // Old versions of `conf` can be off by one line.
            let warnings = run.log.lines().filter(|line| line.contains(&expected_text));
            let warning = warnings
                .filter(|line| line.contains(&file_prefix))
                .min_by_key(|line| !line.contains(&line_prefix));
            match warning {
                Some(line) => ConfVerdict::Confirmed(format!("conf prints \"{}\"", line.trim())),
                None if run.values.is_some() => {
                    ConfVerdict::Refuted("conf prints no such diagnostic".into())
                }
                None => ConfVerdict::Inconclusive,
            }
        })
    }

    /// Returns a check that the targeted configuration has a value for `symbol` and none for `source`.
    pub(crate) fn from_absent_value(symbol: Name, source: Name) -> ConfCheck {
        ConfCheck::new(move |run| match (run.get_value(symbol), run.get_value(source)) {
            ("n", _) => ConfVerdict::Inconclusive,
            (value, "n") => ConfVerdict::Confirmed(format!(
                "conf sets {symbol}={value}, and gives {source} no value"
            )),
            (_, value) => ConfVerdict::Refuted(format!("conf sets {source}={value}")),
        })
    }

    /// Returns a check that `marker` is false in every configuration, including the targeted one,
    /// which requests `condition`. `observation` is the text of the confirmation.
    pub(crate) fn from_unsatisfiable_marker(
        marker: String,
        condition: Condition,
        observation: &'static str,
    ) -> ConfCheck {
        let refutation = format!("conf produced a configuration in which {marker} is true");
        let check = ConfCheck::new(move |run| {
            if run.is_marker_true {
                ConfVerdict::Refuted(refutation.clone())
            } else if run.is_targeted && run.values.is_some() {
                ConfVerdict::Confirmed(observation.into())
            } else {
                ConfVerdict::Inconclusive
            }
        });
        ConfCheck { marker: Some(marker), unsatisfiable_condition: Some(condition), ..check }
    }
}

impl std::fmt::Debug for ConfCheck {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("ConfCheck").field("marker", &self.marker).finish_non_exhaustive()
    }
}
