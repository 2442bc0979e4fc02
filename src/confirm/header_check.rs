//! Checks that the command of `[build]` compiles with the configuration that coroner writes.
//! A build that reads another header ignores every witness, so it refutes nothing.

use crate::base::path::SourceKind;
use crate::base::{ArchitectureId, IndexVec, Name, Set};
use crate::build::{
    BuildContext, BuildDirectory, BuildDriver, ConfigTarget, HEADER_MARKER, Toolchain,
    TraceRequest, parse_macro_names,
};
use crate::finding::{BlockDefect, Claim, Finding, Status};
use crate::kconfig::dotconfig::Answers;
use crate::model::{Configuration, Probes};
use crate::project::Project;
use anyhow::Result;

/// Makes the refuted findings about C code unconfirmed, unless the build reads the configuration.
pub(crate) fn validate_refutations(
    project: &Project,
    context: &BuildContext,
    toolchains: &IndexVec<ArchitectureId, Vec<Toolchain>>,
    findings: &mut [Finding],
) {
    let Some(settings) = &project.tree.settings.build else { return };
    let mut refuted: Vec<&mut Finding> =
        findings.iter_mut().filter(|finding| is_refuted_by_compiler(finding)).collect();
    let Some(toolchain) =
        refuted.first().and_then(|finding| toolchains[finding.primary_architecture].first())
    else {
        return;
    };
    let spec = &project.kconfig.specs[toolchain.architecture];
    let result = context.with_build_directory(spec, toolchain, |directory| {
        reads_configuration(context.driver, directory)
    });
    let reason = match result {
        Ok(true) => return,
        Ok(false) => format!(
            "the build does not read {}; set `header` under [build] in coroner.toml to the file \
             that it includes",
            settings.header
        ),
        Err(error) => format!("{error:#}"),
    };
    for finding in &mut refuted {
        finding.confirmation.status = Status::Unconfirmed { reason: reason.clone() };
    }
}

fn is_refuted_by_compiler(finding: &Finding) -> bool {
    let depends_on_macros = match finding.claim {
        Claim::Branch { defect, .. } => defect != BlockDefect::Rejected,
        Claim::BuildErrors(_) => true,
        _ => false,
    };
    depends_on_macros && matches!(finding.confirmation.status, Status::Refuted { .. })
}

/// Returns true if some translation unit includes coroner's header, or if the build derives the
/// same macros from `.config` with all symbols on and with all symbols off.
fn reads_configuration(driver: &dyn BuildDriver, directory: &BuildDirectory) -> Result<bool> {
    let tree = directory.tree();
    let prefix = tree.dialect.prefix;
    let sources = tree.files().iter().copied().filter(|file| SourceKind::C.matches(file));
    let request = TraceRequest { sources: sources.collect(), ..TraceRequest::default() };
    let is_symbol = |name: &str| {
        name.strip_prefix(prefix).is_some_and(|name| directory.spec.id(Name::from(name)).is_some())
    };
    let filter_symbols = |mut macros: Set<String>| {
        macros.retain(|name| is_symbol(name));
        macros
    };
    for config_target in [ConfigTarget::AllYes, ConfigTarget::Minimal(Answers::default())] {
        let values = driver.configure(directory, &config_target)?.values;
        let header =
            Configuration::new(directory.spec, &Probes::default(), &values).format_header(prefix);
        let expected = filter_symbols(parse_macro_names(&header));
        let mut has_expected_macros = false;
        for command in driver.trace_build(directory, &request)?.compile_commands {
            let macros = command.list_macros(directory)?;
            if macros.contains(HEADER_MARKER) {
                return Ok(true);
            }
            if filter_symbols(macros) == expected {
                has_expected_macros = true;
                break;
            }
        }
        if !has_expected_macros {
            return Ok(false);
        }
    }
    Ok(true)
}
