use crate::base::{ArchitectureId, Atom, Location, Name, Set, path};
use crate::check::{CheckContext, Pass, Rule};
use crate::finding::{Candidate, Cause, Claim, MakeError, RuleMetadata, Severity};
use crate::kbuild::MissingSource;
use crate::model::Model;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::Makefiles(check_missing_source),
    metadata: RuleMetadata {
        name: "missing-source",
        severity: Severity::Error,
        breaks_build: true,
        manual:
            "\
An object or a directory that a Makefile lists and that nothing can build.

    obj-$(CONFIG_LAMP) += lamp.o    # there is no lamp.c, and no rule makes one

Add the source file, which `git add` may have missed, or correct the line.

The check configures the tree so that the line applies, and runs make, which must report the error.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_missing_source(context: &CheckContext) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut reported: Set<(Location, Name)> = Set::default();
    for missing in &context.project.kbuild.missing_sources {
        if is_in_scope(context, missing) && !reported.contains(&(missing.location, missing.target))
        {
            let candidate =
                context.try_solve(missing.location, || find_candidate(context, missing));
            if let Some(candidate) = candidate.flatten() {
                reported.insert((missing.location, missing.target));
                candidates.push(candidate);
            }
        }
    }
    candidates
}

fn is_in_scope(context: &CheckContext, missing: &MissingSource) -> bool {
    let scope = context.scope;
    let may_differ = scope.may_differ(|impact| {
        impact.has_makefile_changes
            || missing
                .presence_condition
                .collect_symbols()
                .iter()
                .any(|symbol| impact.symbols.contains(symbol))
    });
    // The source may exist in a directory that could not be listed.
    let mut diagnostics = context.project.tree.diagnostics().iter();
    let may_be_unlisted = diagnostics.any(|diagnostic| {
        path::is_within(&missing.target, &diagnostic.location.path)
            || path::parent_directory(&missing.target)
                == path::parent_directory(&diagnostic.location.path)
    });
    may_differ && scope.has_path(&missing.location.path) && !may_be_unlisted
}

/// Returns the candidate for the most common architecture on which make must list the target.
fn find_candidate(context: &CheckContext, missing: &MissingSource) -> Option<Candidate> {
    let CheckContext { project, scope, .. } = *context;
    let mut architectures =
        project.list_architectures(project.tree.find_file(&missing.location.path)?);
    architectures.retain(|&architecture| scope.has_architecture(architecture));
    architectures
        .sort_by_key(|&architecture| scope.architecture_priority(&project.tree, architecture));
    for architecture in architectures {
        let mut model = context.lock_model(architecture);
        let as_module = model.translate_atom(Atom::AsModule);
        let assumptions = [
            model.must_hold(&missing.presence_condition, as_module),
            scope.translate_architectures(&mut model),
        ];
        if model.has_reliable_witness(&assumptions) {
            drop(model);
            return Some(create_candidate(context, missing, architecture));
        }
    }
    None
}

fn create_candidate(
    context: &CheckContext,
    missing: &MissingSource,
    architecture: ArchitectureId,
) -> Candidate {
    let target = missing.target;
    let is_directory = target.ends_with('/');
    // make prints the path as the Makefile spells it, so only its last component is compared.
    let expected_substrings = if is_directory {
        let name = path::file_name(path::parent_directory(&target));
        vec![format!("{name}/Makefile"), format!("{name}/Kbuild"), format!("{name}/built-in")]
    } else {
        let name = path::file_name(&target);
        vec![format!("/{name}'"), format!("'{name}'"), format!("`{name}'")]
    };
    let claim = Claim::Make(MakeError {
        directory: context.project.kbuild.makefiles[missing.makefile].directory,
        target: Some(target),
        condition: missing.presence_condition.clone(),
        expected_substrings,
    });
    let mut candidate = Candidate::new(&RULE, missing.location, claim);
    candidate.cause = Cause::Kbuild;
    candidate.set_architecture(architecture);
    candidate.symbols = missing.presence_condition.collect_symbols();
    candidate.symbols.reverse();
    candidate.fingerprint.subject = target.to_string();
    if is_directory {
        candidate.message = format!("the Makefile lists {target}, which has no Makefile");
        candidate.label = "make cannot enter this directory".into();
        candidate.help = Some("add the directory with its Makefile, or correct the name".into());
    } else {
        candidate.message = format!("the Makefile lists {target}, which has no source file");
        candidate.label = "no rule builds this object".into();
        candidate.help = Some("add the source file, or correct the name".into());
    }

    let mut model = Model::new(&context.project.kconfig.specs[architecture]);
    let assumptions =
        [model.bit(&missing.presence_condition), context.scope.translate_architectures(&mut model)];
    if let Some(witness) = model.find_witness(&assumptions) {
        candidate.config = model.build_fragment(&witness).settings;
    }
    candidate
}
