//! Words the finding for a diagnostic.

use super::builder::{BuildConfig, UnitResult};
use super::diagnostic::{Diagnostic, Stage};
use super::reduce::Trigger;
use crate::base::Name;
use crate::build::ConfigTarget;
use crate::finding::{Candidate, Cause, Claim, Evidence, Finding, Reproduction, Status};
use crate::project::Project;
use crate::rules::BUILD_REGRESSION;

pub(super) fn create_finding(
    project: &Project,
    unit: Name,
    diagnostic: &Diagnostic,
    (config, result): (&BuildConfig, &UnitResult),
    trigger: &Trigger,
) -> Finding {
    let toolchain = &config.toolchain;
    let architecture = result.values.architecture;
    let mut candidate = Candidate::new(&BUILD_REGRESSION, diagnostic.location, Claim::Observed);
    candidate.set_architecture(toolchain.architecture);
    candidate.identifier = diagnostic.identifier;
    candidate.is_warning = !diagnostic.is_error;
    candidate.config = config.list_settings();
    // `conf` limits a requested `y` to the `m` of a dependency.
    for (name, value) in &mut candidate.config {
        if result.values.get_value(*name) == "m" {
            *value = "m".into();
        }
    }
    candidate.fingerprint.subject = format!("{unit} {}", diagnostic.compute_key());
    let circumstance = match trigger {
        Trigger::Always => {
            candidate.cause = Cause::Code;
            " in every configuration that was built".into()
        }
        Trigger::Setting(symbol, value) => {
            candidate.symbols.push(*symbol);
            if candidate.config.iter().all(|(name, _)| name != symbol) {
                candidate.config.push((*symbol, value.clone()));
            }
            format!(" with {symbol}={value}")
        }
        Trigger::AsModule => " as a module".into(),
        Trigger::Architecture => format!(" on {architecture}"),
        Trigger::Unknown => String::new(),
    };
    let effect = match (diagnostic.stage, diagnostic.is_error) {
        (Stage::Compiler, true) => "does not compile",
        (Stage::Compiler, false) => "has a warning",
        (Stage::Linker, _) => "does not link",
        (Stage::Modpost, true) => "fails modpost",
        (Stage::Modpost, false) => "has a modpost warning",
    };
    candidate.message = format!("{unit} {effect}{circumstance}: {}", diagnostic.message);
    candidate.label = format!("{effect}{circumstance}");
    candidate.help = suggest_fix(diagnostic);

    let mut labels = vec![toolchain.compiler.as_str()];
    if project.tree.dialect.architectures.len() > 1 {
        labels.insert(0, &toolchain.alias);
    }
    let observed = format!("{}; {}", labels.join(", "), diagnostic.observed);
    let is_linked = diagnostic.stage != Stage::Compiler;
    let mut finding = Finding::from(candidate);
    finding.confirmation.status =
        Status::Confirmed { architecture, evidence: Evidence::Build, observed };
    finding.confirmation.reproduction = Some(Reproduction {
        config: result.values.answers.to_text(project.tree.dialect.prefix),
        commands: if is_linked { &result.link_commands } else { &result.compile_commands }.clone(),
        config_path: None,
        base_config: match config.target {
            ConfigTarget::Minimal(_) => None,
            ConfigTarget::AllMod => Some("allmodconfig"),
            ConfigTarget::AllYes => Some("allyesconfig"),
            _ => Some("defconfig"),
        },
    });
    finding
}

fn suggest_fix(diagnostic: &Diagnostic) -> Option<String> {
    let identifier = diagnostic.identifier?;
    let is_division = identifier.starts_with("__")
        && (identifier.contains("div") || identifier.contains("moddi"));
    match diagnostic.stage {
        Stage::Linker if is_division => Some(
            "a 32-bit kernel has no 64-bit `/` or `%`; use the functions of <linux/math64.h>"
                .into(),
        ),
        Stage::Modpost if identifier.starts_with("MODULE_") => Some(format!("add {identifier}()")),
        Stage::Modpost if diagnostic.message.contains(" from namespace ") => {
            Some("add MODULE_IMPORT_NS() for that namespace".into())
        }
        _ => None,
    }
}
