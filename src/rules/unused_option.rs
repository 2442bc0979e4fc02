use crate::base::{ArchitectureId, Name, path};
use crate::check::{BlockAnalysis, CheckContext, Pass, Rule, is_defconfig};
use crate::finding::{Candidate, Claim, RuleMetadata, Severity};

pub(crate) static RULE: Rule = Rule {
    pass: Pass::References(check_unused_option),
    metadata: RuleMetadata {
        name: "unused-option",
        severity: Severity::Warning,
        is_for_changes: true,
        manual: "\
An option that nothing reads.

No C, assembly or Rust code, Makefile, script, linker script, devicetree or other Kconfig entry
names it. Often a line names another option by mistake, or the last use was removed.

    obj-$(CONFIG_LAMP_A) += lamp_a.o
    obj-$(CONFIG_LAMP_A) += lamp_b.o    # so nothing reads LAMP_B

Correct that line, or remove the option. Defconfigs, documents and comments do not count as uses. A
member of a choice is not reported, nor is a name that a macro or a Makefile may paste together. An
option that selects others is reported only if it looks like a driver: it is a tristate that selects
only shared libraries, or a source file beside it has its name.

No build can show that an option is unused, so the finding stays unconfirmed.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_unused_option(
    context: &CheckContext,
    _: &[BlockAnalysis],
    _: &[Candidate],
) -> Vec<Candidate> {
    let CheckContext { project, scope, .. } = *context;
    let dialect = &project.tree.dialect;
    // The readers may be in unread input, or outside the tree.
    if dialect.is_open_ended
        || !project.collect_diagnostics().is_empty()
        || !project.tree.files().iter().any(|file| path::is_c_source(file))
    {
        return Vec::new();
    }
    let mut symbols = Vec::new();
    for (&name, definition) in project.kconfig.definitions() {
        let may_differ = scope.may_differ(|impact| {
            impact.named_symbols.contains(&name)
                || impact.symbols.contains(&name)
                    && impact.files.contains(&definition.location.path)
        });
        if may_differ && scope.has_path(&definition.location.path) {
            symbols.push(name);
        }
    }
    project.remove_symbols_of_code(&mut symbols);
    symbols.retain(|&name| !has_effect_in_kconfig(context, name));
    symbols.retain(|&name| context.list_enabled_sources(name).is_empty());
    if symbols.is_empty() {
        return Vec::new();
    }
    project.remove_symbols_of_files(&project.list_makefiles(), &mut symbols);
    symbols.retain(|&name| !list_architectures(context, name).is_empty());
    let mut files = project.tree.files().raw.clone();
    files.retain(|file| !is_defconfig(file));
    project.remove_symbols_of_files(&files, &mut symbols);
    symbols.into_iter().map(|name| create_candidate(context, name)).collect()
}

/// Returns whether another entry reads the symbol `name`, or its purpose may be to select others.
fn has_effect_in_kconfig(context: &CheckContext, name: Name) -> bool {
    let Some(usage) = context.find_symbol_usage(name) else { return false };
    if usage.is_read || usage.is_special {
        return true;
    }
    if usage.selected_symbols.is_empty() {
        return false;
    }
    let definition = context.project.kconfig.definitions()[&name];
    let kconfig_file = definition.location.path;
    if !usage.has_prompt || path::get_architecture_name(&kconfig_file).is_some() {
        return true;
    }
    // A driver selects what its own code needs, which is useless if that code is not built.
    let is_library = |&target: &Name| context.count_library_selectors(target).is_some();
    let is_driver = definition.is_tristate && usage.selected_symbols.iter().all(is_library);
    !is_driver && !has_namesake_source(context, name, kconfig_file)
}

/// Returns whether a C file beside `kconfig_file` is named after the symbol `name`, and is built by
/// none of the symbols that `name` selects.
fn has_namesake_source(context: &CheckContext, name: Name, kconfig_file: Name) -> bool {
    let project = context.project;
    let Some(kconfig_id) = project.tree.find_file(&kconfig_file) else { return false };
    let selected_symbols = context.find_symbol_usage(name).map(|usage| &usage.selected_symbols);
    let symbol_suffix = format!("_{}", name.to_lowercase());
    project.list_sibling_files(kconfig_id).into_iter().any(|file| {
        let source = project.path(file);
        let Some(stem) = path::file_name(&source).strip_suffix(".c") else { return false };
        let mut targets = selected_symbols.into_iter().flatten();
        symbol_suffix.ends_with(&format!("_{}", stem.replace('-', "_")))
            && !targets.any(|&target| context.list_enabled_sources(target).contains(&file))
    })
}

/// Returns the selected architectures that define the symbol `name`. Returns none for a member of a
/// choice, which has the effect of disabling the other members.
fn list_architectures(context: &CheckContext, name: Name) -> Vec<ArchitectureId> {
    let mut architectures = Vec::new();
    for (architecture, spec) in context.project.kconfig.specs.iter_enumerated() {
        let Some(symbol) = spec.find_symbol(name) else { continue };
        if symbol.choice.is_some() || spec.is_external(name) {
            return Vec::new();
        }
        if context.scope.has_architecture(architecture) {
            architectures.push(architecture);
        }
    }
    architectures
}

fn create_candidate(context: &CheckContext, name: Name) -> Candidate {
    let location = context.project.kconfig.definitions()[&name].location;
    let mut candidate = Candidate::new(&RULE, location, Claim::Untestable);
    candidate.architectures = list_architectures(context, name);
    candidate.primary_architecture =
        context.select_primary_architecture(&candidate.architectures, &[]);
    candidate.symbols = vec![name];
    candidate.message = format!("nothing reads the option {name}");
    candidate.label = "has no effect".into();
    candidate.help = Some("correct the line that should name it, or remove the option".into());
    candidate
}
