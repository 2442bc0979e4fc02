use crate::base::{Location, Name, Set, deduplicate};
use crate::check::passes::{missing_prefix, undefined_references};
use crate::check::{BlockAnalysis, CheckContext, Pass, Rule, UndefinedReference};
use crate::finding::{
    Candidate, Cause, Claim, ConfCheck, ConfVerdict, RuleMetadata, Severity, SubjectKind,
};
use crate::model::Note;

pub(crate) static RULE: Rule = Rule {
    pass: Pass::References(check_undefined_symbol),
    metadata: RuleMetadata {
        name: "undefined-symbol",
        severity: Severity::Warning,
        is_default: true,
        identifying_symbol_count: usize::MAX,
        subject_kind: SubjectKind::SymbolList,
        manual: "\
A name that no Kconfig file defines, in C code, a Makefile, a Kconfig expression or a defconfig.

An undefined name silently evaluates to `n`, so a typo or an incomplete rename changes what is built.

    if (IS_ENABLED(CONFIG_CPU_HOTPLUG))     /* the option is HOTPLUG_CPU */

Correct the name or remove the use. Comments, macros and enumerators that the code defines, and
lines that a block finding reports for the same name are not reported. A defconfig gets one finding
for all its stale lines.

It also finds a prefix that is doubled or misplaced, as in `depends on CONFIG_LAMP`, and one that
is missing, as in `#ifdef LAMP`, `IS_ENABLED(LAMP)` or `obj-$(LAMP)`, if nothing in the tree defines
a macro or variable `LAMP`.

The check asks `conf` whether the name is defined, or, in C code, the compiler.",
        ..RuleMetadata::DEFAULT
    },
};

fn check_undefined_symbol(
    context: &CheckContext,
    analyses: &[BlockAnalysis],
    earlier_candidates: &[Candidate],
) -> Vec<Candidate> {
    let mut reported: Set<(Location, Name)> = Set::default();
    for candidate in earlier_candidates {
        reported.extend(candidate.symbols.iter().map(|&name| (candidate.location, name)));
    }
    let mut references = undefined_references::find_in_code(context, analyses);
    references.extend(undefined_references::find_in_kconfig(context));
    references.extend(undefined_references::find_in_makefiles(context));
    references.retain(|reference| {
        context.scope.has_path(&reference.location.path)
            && !reported.contains(&(reference.location, reference.name))
    });
    references.sort_by_key(|reference| reference.location);
    let lines = references.chunk_by(|left, right| left.location == right.location);
    let mut candidates = Vec::from_iter(lines.filter_map(|line| create_candidate(context, line)));

    let mut unprefixed_references = missing_prefix::find_in_code(context, analyses);
    unprefixed_references.extend(missing_prefix::find_in_makefiles(context));
    for reference in unprefixed_references {
        candidates.extend(create_missing_prefix_candidate(context, reference));
    }

    let stale_settings = undefined_references::find_in_defconfigs(context);
    let defconfigs =
        stale_settings.chunk_by(|left, right| left.location.path == right.location.path);
    candidates
        .extend(defconfigs.filter_map(|settings| create_defconfig_candidate(context, settings)));
    candidates
}

fn create_missing_prefix_candidate(
    context: &CheckContext,
    reference: UndefinedReference,
) -> Option<Candidate> {
    let name = reference.name;
    let prefix = context.project.tree.dialect.prefix;
    let mut candidate = create_candidate(context, &[reference])?;
    candidate.message = format!("nothing defines {name}; did you mean {prefix}{name}?");
    candidate.help = Some(format!("add the prefix {prefix}"));
    candidate.fingerprint.subject = name.to_string();
    Some(candidate)
}

/// Returns one candidate for all `settings` of a defconfig, with a note for each but the first.
fn create_defconfig_candidate(
    context: &CheckContext,
    settings: &[UndefinedReference],
) -> Option<Candidate> {
    let mut candidate = create_candidate(context, settings)?;
    for &UndefinedReference { name, location, .. } in &settings[1..] {
        let text = context.format_undefined_symbols(&[name], location.path);
        candidate.notes.push(Note { location: Some(location), text, symbols: vec![name] });
    }
    candidate.help = Some("remove the stale lines, or give the options' new names".into());
    Some(candidate)
}

/// Returns one candidate for all `references`, or `None` if the first is on no selected architecture.
fn create_candidate(
    context: &CheckContext,
    references: &[UndefinedReference],
) -> Option<Candidate> {
    let first = &references[0];
    let mut architectures = first.architectures.clone();
    architectures.retain(|&architecture| context.scope.has_architecture(architecture));
    if architectures.is_empty() {
        return None;
    }
    let names = deduplicate(references.iter().map(|reference| reference.name));
    let claim = first.claim.clone().unwrap_or_else(|| Claim::Conf(create_conf_check(&names)));
    let mut candidate = Candidate::new(&RULE, first.location, claim);
    candidate.cause = Cause::Missing;
    candidate.primary_architecture = context.select_primary_architecture(&architectures, &[]);
    candidate.architectures = architectures;
    candidate.message = context.format_undefined_symbols(&names, first.location.path);
    candidate.label = "undefined".into();
    candidate.help = Some("correct the name, or remove the use".into());
    candidate.symbols = names;
    Some(candidate)
}

/// `conf` evaluates an undefined symbol to its own name, which the marker tests for each of `names`.
fn create_conf_check(names: &[Name]) -> ConfCheck {
    let conf_check = ConfCheck::new(|run| match run.values {
        Some(_) if run.is_marker_true => {
            ConfVerdict::Confirmed("conf has no definition of the option".into())
        }
        Some(_) => ConfVerdict::Refuted("conf has a definition of the option".into()),
        None => ConfVerdict::Inconclusive,
    });
    let comparisons = Vec::from_iter(names.iter().map(|name| format!("{name} = \"{name}\"")));
    ConfCheck { marker: Some(comparisons.join(" && ")), ..conf_check }
}
