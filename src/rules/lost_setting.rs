use crate::base::{Location, Name, format_count, format_list, path};
use crate::check::{ArchitectureContext, Pass, Rule, is_defconfig};
use crate::finding::{
    Candidate, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity, SubjectKind,
};
use crate::kconfig::dotconfig::Answers;
use crate::model::{InvalidAssignment, Model, Note};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Kconfig(check_lost_setting),
    metadata: RuleMetadata {
        name: "lost-setting",
        severity: Severity::Warning,
        is_default: false,
        identifying_symbol_count: usize::MAX,
        subject_kind: SubjectKind::SymbolList,
        manual: "\
A line of a defconfig whose value does not survive `make …_defconfig`.

The kernel is built without the requested value, and `conf` prints no warning.

    CONFIG_LAMP=y           # LAMP depends on GPIO, which the file leaves off

Enable its dependencies, or refresh the file with `make savedefconfig`. Each file gets one
finding. The rule is off unless named, because most of Linux's defconfigs have such lines.

The check has `conf` read the file, and compares the values.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_lost_setting(context: &mut ArchitectureContext) {
    let spec = context.model.spec;
    let scope = context.check_context.scope;
    let tree = &context.check_context.project.tree;
    // The values that `conf` would compute depend on all of its input.
    if spec.has_diagnostics() || !spec.loops.is_empty() || !context.is_selected() {
        return;
    }
    let architecture_name = spec.architecture.name;
    let belongs_to_architecture = |file: &str| match path::get_architecture_name(file) {
        Some(owner) => owner == architecture_name,
        None => tree.dialect.architectures.len() == 1,
    };
    for &file in tree.files().iter() {
        let needs_check = file.ends_with("defconfig")
            && is_defconfig(&file)
            && belongs_to_architecture(&file)
            && scope
                .may_differ(|impact| impact.has_kconfig_changes || impact.files.contains(&file))
            && scope.has_path(&file);
        if !needs_check {
            continue;
        }
        let config = Answers::parse(&tree.read(&file).unwrap_or_default(), tree.dialect.prefix);
        let lost_assignments = Model::find_invalid_assignments(spec, architecture_name, &config);
        if !lost_assignments.is_empty() {
            context.report(create_candidate(file, &lost_assignments));
        }
    }
}

fn create_candidate(file: Name, lost_assignments: &[InvalidAssignment]) -> Candidate {
    let get_location = |lost: &InvalidAssignment| Location { path: file, line: lost.setting.line };
    let first = &lost_assignments[0];
    let conf_check = create_conf_check(file, lost_assignments);
    let mut candidate = Candidate::new(&RULE, get_location(first), Claim::Conf(conf_check));
    candidate.symbols = lost_assignments.iter().map(|lost| lost.setting.name).collect();
    candidate.message =
        format!("conf does not keep this file's setting of {}", format_list(&candidate.symbols));
    candidate.label = first.reason.clone();
    for lost in &lost_assignments[1..] {
        candidate.notes.push(Note {
            location: Some(get_location(lost)),
            text: lost.reason.clone(),
            symbols: vec![lost.setting.name],
        });
    }
    candidate.help =
        Some("enable the dependencies, or refresh the file with `make savedefconfig`".into());
    candidate
}

/// Returns a check that `conf` changes each of `lost_assignments` when it reads `file`.
fn create_conf_check(file: Name, lost_assignments: &[InvalidAssignment]) -> ConfCheck {
    let settings: Vec<(Name, String)> = lost_assignments
        .iter()
        .map(|lost| (lost.setting.name, lost.setting.value.clone()))
        .collect();
    let conf_check = ConfCheck::new(move |run| {
        if run.values.is_none() {
            return ConfVerdict::Inconclusive;
        }
        match settings.iter().find(|(name, value)| run.get_value(*name) == value) {
            Some((name, _)) => ConfVerdict::Refuted(format!("conf keeps {name}")),
            None => ConfVerdict::Confirmed(format!(
                "conf changes {}",
                format_count(settings.len(), "value")
            )),
        }
    });
    ConfCheck { defconfig: Some(file), ..conf_check }
}
