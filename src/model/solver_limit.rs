//! A SAT query that exceeds the solver limit unwinds to the nearest [`try_solve`]. No default
//! result is safe, since "satisfiable" suppresses a block finding but produces a `select` finding.

use super::Model;
use super::inputs::Input;
use crate::base::{Location, format_list};
use crate::logic::Bit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[derive(Debug)]
pub(crate) struct SolverLimitExceeded {
    /// The symbols and macros of the query.
    subject: String,
    /// The definition of one of the symbols.
    pub(crate) location: Option<Location>,
}

impl std::fmt::Display for SolverLimitExceeded {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "undecided: a SAT query on {} exceeded the solver limit", self.subject)
    }
}

impl std::error::Error for SolverLimitExceeded {}

/// Calls `function`, and stops it at the first query that exceeds the solver limit. The models
/// that it used remain valid.
pub(crate) fn try_solve<T>(function: impl FnOnce() -> T) -> Result<T, SolverLimitExceeded> {
    catch_unwind(AssertUnwindSafe(function)).map_err(|payload| match payload.downcast() {
        Ok(error) => *error,
        Err(panic) => resume_unwind(panic),
    })
}

/// Like [`try_solve`], for a function that returns errors of its own.
pub fn within_effort<T>(function: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    try_solve(function)?
}

impl Model<'_> {
    pub(super) fn raise_limit_exceeded(&self, assumptions: &[Bit]) -> ! {
        let describe_input = |id: usize| match self.inputs[id] {
            Input::Macro(variable) | Input::Opaque(variable)
                if variable.valid_from.path.is_empty() =>
            {
                Some(variable.name.to_string())
            }
            Input::Macro(variable) => {
                Some(format!("{} in {}", variable.name, variable.valid_from.path))
            }
            input => {
                let id = input.symbol()?;
                Some(format!(
                    "{} ({})",
                    self.spec.symbols[id].name,
                    self.spec.get_symbol_location(id)
                ))
            }
        };
        let inputs = self.circuit.collect_inputs(assumptions.iter().copied());
        let symbol = inputs.iter().find_map(|&id| self.inputs[id].symbol());
        let location = symbol.map(|id| self.spec.get_symbol_location(id));
        let names =
            std::collections::BTreeSet::from_iter(inputs.into_iter().filter_map(describe_input));
        resume_unwind(Box::new(SolverLimitExceeded { subject: format_list(names), location }))
    }
}
