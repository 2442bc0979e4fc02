use crate::base::Condition;
use crate::check::{BlockAnalysis, CheckContext, Pass, Rule, UnsatCandidate};
use crate::finding::{Candidate, Claim, RuleMetadata, Severity};
use crate::kbuild::Linkage;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Files(check_dead_file),
    metadata: RuleMetadata {
        name: "dead-file",
        severity: Severity::Error,
        is_default: true,
        manual: "\
A source file that the Makefiles name but no configuration builds.

    obj-$(CONFIG_LAMP_DEBUG) += lamp_debug.o    # no Kconfig file defines LAMP_DEBUG

Correct the name, add the option, or remove the file. Blocks inside it are not reported again.

The check asks make for its evaluated object lists, from the root down.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_dead_file(context: &CheckContext, analysis: &BlockAnalysis) -> Vec<UnsatCandidate> {
    let project = context.project;
    let file = analysis.file;
    if analysis.is_built || context.scope.ignored.is_match(project.path(file).as_str()) {
        return Vec::new();
    }
    let mut variants = project.kbuild.variants[file].iter();
    let Some(variant) = variants.find(|variant| variant.linkage != Linkage::HostProgram) else {
        return Vec::new();
    };
    let mut candidate = Candidate::new(&RULE, variant.location, Claim::DeadFile { file });
    candidate.message = format!("no configuration builds {}", project.path(file));
    candidate.label = "never built".into();
    candidate.help = Some("remove the file, or fix the dependency".into());
    vec![UnsatCandidate {
        candidate,
        eligible_architectures: project.list_architectures(file),
        presence_condition: analysis.presence_condition.clone(),
        enclosing_condition: Condition::TRUE,
        target_condition: Condition::TRUE,
    }]
}
