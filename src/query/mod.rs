//! The queries behind `why`, `config` and `diff`: why a symbol has its value or a line is compiled,
//! and which settings change that. Like the rules, they open no file themselves and run no process.

pub(crate) mod code_diff;
mod explain_line;
mod explain_symbol;
mod patch_coverage;
mod request;
mod solve_config;
pub(crate) mod symbol_diff;

pub(crate) use explain_line::explain_line;
pub(crate) use explain_symbol::explain_symbol;
pub(crate) use patch_coverage::{PatchCoverage, cover_lines};
pub(crate) use request::{ConfigRequest, Fulfillment};
pub(crate) use solve_config::{ConfigSolver, RequestConflict};
pub(crate) use symbol_diff::{SymbolChange, list_symbol_changes};

use crate::base::{Location, Name};
use crate::kconfig::{Kconfig, Spec};
use crate::model::UserConfig;

/// A heading and the lines under it.
pub(crate) type Section = (String, Vec<String>);

fn format_settings(settings: &[(Name, String)]) -> String {
    let settings: Vec<String> =
        settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
    if settings.is_empty() { "nothing".into() } else { settings.join(" ") }
}

fn prefix_location(location: Option<Location>, text: String) -> String {
    match location {
        Some(location) => format!("{location}: {text}"),
        None => text,
    }
}

/// Returns " on ARCH" for `spec`, or an empty string if `kconfig` has only one architecture.
fn format_architecture_suffix(kconfig: &Kconfig, spec: &Spec) -> String {
    if kconfig.specs.len() > 1 { format!(" on {}", spec.architecture.name) } else { String::new() }
}

/// Returns the settings that make `config` satisfy `request`, or the reasons why none do.
fn suggest_settings(config: &UserConfig, request: ConfigRequest) -> Vec<String> {
    let solver =
        ConfigSolver { spec: config.spec, probes: &config.probes, start: &config.resolved };
    match solver.solve_requests(&[request]) {
        Ok(solution) => vec![format_settings(&solution.fragment.settings)],
        Err(conflict) => {
            let mut lines = vec!["it is impossible with this architecture and toolchain".into()];
            for reason in conflict.reasons {
                lines.push(prefix_location(reason.location, reason.text));
            }
            lines
        }
    }
}
