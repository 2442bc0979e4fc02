use crate::base::path::{self, SourceKind};
use crate::base::{FileId, Location, Name};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, Cause, Claim, RuleMetadata, Severity};
use crate::kbuild::Linkage;
use crate::project::Project;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Makefiles(check_unused_source),
    metadata: RuleMetadata {
        name: "unused-source",
        severity: Severity::Warning,
        is_for_changes: true,
        manual: "\
A C or assembly file that no Makefile builds and no file includes.

Its object is in no list that kbuild reads, or no Makefile descends into its directory.

    obj-$(CONFIG_LAMP) += lamp.o
    lamps-y := lamp_core.o      # should be lamp-y, so nothing builds lamp_core.c

Add the object or the directory to the Makefile, or remove the file. A file is not reported if a
recipe, a wildcard, a script or a string may name it.

The check asks make for its evaluated object lists, from the root down.",
        ..RuleMetadata::DEFAULT
    },
};

/// Why the Makefiles do not build a source.
enum Omission {
    Unlisted,
    /// The source is listed in this directory, into which no Makefile descends.
    UnreachedDirectory(Name),
}

fn check_unused_source(context: &CheckContext) -> Vec<Candidate> {
    let CheckContext { project, scope, .. } = *context;
    // An unread file may list or include any source.
    if !project.kbuild.diagnostics.is_empty() || !project.tree.diagnostics().is_empty() {
        return Vec::new();
    }
    let mut omissions = Vec::new();
    for (file, path) in project.tree.files().iter_enumerated() {
        if scope.may_differ(|impact| impact.files.contains(path))
            && matches!(SourceKind::from_path(path), Some(SourceKind::C | SourceKind::Assembly))
            && scope.has_path(path)
            && !project.tree.dialect.is_foreign(path)
            && let Some(omission) = find_omission(project, file)
            && project.find_direct_includers(file).next().is_none()
        {
            omissions.push((file, omission));
        }
    }
    omissions.retain(|(file, omission)| !is_mentioned(project, *file, omission));
    let omissions = omissions.into_iter();
    omissions.filter_map(|(file, omission)| create_candidate(context, file, &omission)).collect()
}

fn find_omission(project: &Project, file: FileId) -> Option<Omission> {
    let kbuild = &project.kbuild;
    let is_listed_for_kbuild = |file: FileId| {
        let mut variants = kbuild.variants[file].iter();
        variants.any(|variant| matches!(variant.linkage, Linkage::Builtin | Linkage::Module))
    };
    if kbuild.variants[file].is_empty() {
        let lists_sources = project.tree.dialect.names_all_sources
            || project.list_sibling_files(file).into_iter().any(is_listed_for_kbuild);
        let is_reached = kbuild.find_makefile(&project.tree, file)?.is_reached;
        return (lists_sources && is_reached).then_some(Omission::Unlisted);
    }
    let mut makefiles =
        kbuild.variants[file].iter().map(|variant| &kbuild.makefiles[variant.makefile]);
    let is_unreached =
        makefiles.all(|makefile| !makefile.is_reached && makefile.parents.is_empty());
    // In a tree with other builds, the board's configuration names directories.
    let dialect = &project.tree.dialect;
    let lists_directories = dialect.names_all_sources && !dialect.has_other_builds;
    if !is_unreached || !is_listed_for_kbuild(file) || !lists_directories {
        return None;
    }
    Some(Omission::UnreachedDirectory(kbuild.find_makefile(&project.tree, file)?.directory))
}

/// Returns whether a recipe, a script or a computed `#include` may use `file` despite `omission`.
fn is_mentioned(project: &Project, file: FileId, omission: &Omission) -> bool {
    let source = project.path(file);
    let architecture = path::get_architecture_name(&source);
    let is_nearby = |other: &Name| {
        let directory = path::parent_directory(other);
        directory.is_empty()
            || path::is_within(&source, directory)
            || project.tree.dialect.is_foreign(other)
            || architecture.is_some() && path::get_architecture_name(other) == architecture
    };
    let mut files = project.list_makefiles();
    files.retain(is_nearby);
    if let Omission::UnreachedDirectory(directory) = omission {
        files.retain(|makefile| !path::is_within(makefile, directory));
        let names = [path::file_name(directory).into()];
        return !project.find_mentioned_names(&files, &names).is_empty();
    }
    let dialect = &project.tree.dialect;
    let siblings = project.list_sibling_files(file).into_iter().map(|other| project.path(other));
    files.extend(siblings.filter(|other| *other != source && dialect.is_build_input(other)));
    // A string option may hold the path for an `#include`.
    let all_files = project.tree.files().iter();
    files.extend(all_files.filter(|other| dialect.is_kconfig(other) && is_nearby(other)));
    let file_name = path::file_name(&source);
    let (stem, suffix) = file_name.rsplit_once('.').unwrap_or((file_name, ""));
    let names = [file_name.into(), format!("$(obj)/{stem}.o").into()];
    let has_wildcard = project.kbuild.find_makefile(&project.tree, file).is_some_and(|makefile| {
        project.read_makefile(&makefile.files[0]).contains(&format!("*.{suffix})"))
    });
    has_wildcard || !project.find_mentioned_names(&files, &names).is_empty()
}

/// Returns `None` if no selected architecture may build `file`.
fn create_candidate(
    context: &CheckContext,
    file: FileId,
    omission: &Omission,
) -> Option<Candidate> {
    let path = context.project.path(file);
    let claim = match omission {
        Omission::Unlisted => Claim::DeadFile { file },
        // A traced build enters such a directory on its own, as a recipe might.
        Omission::UnreachedDirectory(_) => Claim::Untestable,
    };
    let mut candidate = Candidate::new(&RULE, Location { path, line: 1 }, claim);
    candidate.cause = Cause::Kbuild;
    candidate.architectures = context.list_selected_architectures(file);
    candidate.primary_architecture = *candidate.architectures.first()?;
    candidate.architectures.sort_unstable();
    candidate.label = "never built".into();
    match omission {
        Omission::Unlisted => {
            candidate.message = format!("no Makefile builds {path}, and no file includes it");
            candidate.help = Some("add its object to the Makefile, or remove the file".into());
        }
        Omission::UnreachedDirectory(directory) => {
            candidate.message =
                format!("{path} is not built: no Makefile descends into {directory}/");
            candidate.help = Some("add the directory to the Makefile above it".into());
        }
    }
    Some(candidate)
}
