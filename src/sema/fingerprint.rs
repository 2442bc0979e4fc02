//! Summarizes what a public name does to the code that references it. Most changes to a name leave
//! that alone, and it may have ten thousand users.

use super::error::{BuildErrorKind, ErrorDetail};
use super::reachability::UseKind;
use super::{LookupScope, UnitAnalyzer};
use crate::base::{ArchitectureId, Name, Set};
use crate::c::{Namespace, TokenKey, compute_token_key};
use crate::logic::Bit;
use crate::project::Project;
use crate::tree::Scope;

/// The number of arguments that count where a macro is another name for a function.
const MAX_ALIASED_ARGUMENT_COUNT: u8 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Effect {
    Error(TokenKey, BuildErrorKind),
    Value(i64),
    MayDropArgument(u8, UseKind),
    MustDropArgument(u8),
    /// The header at this path declares the name, which is qualified by its namespace.
    Declaration(TokenKey, Name),
}

/// Returns the `names` whose references may have another result in the second project, on one of
/// `architectures`.
pub(crate) fn filter_changed_summaries(
    projects: [&Project; 2],
    architectures: &[ArchitectureId],
    names: &[Name],
) -> Vec<Name> {
    let scope = Scope::default();
    let (old, new) = rayon::join(
        || digest_summaries(projects[0], &scope, architectures, names),
        || digest_summaries(projects[1], &scope, architectures, names),
    );
    let differs = |&index: &usize| old[index].is_none() || old[index] != new[index];
    (0..names.len()).filter(differs).map(|index| names[index]).collect()
}

type SummaryDigest = Set<(ArchitectureId, Effect, u64)>;

fn digest_summaries(
    project: &Project,
    scope: &Scope,
    architectures: &[ArchitectureId],
    names: &[Name],
) -> Vec<Option<SummaryDigest>> {
    let mut analyzer = UnitAnalyzer::new(project, scope);
    let summaries = Vec::from_iter(names.iter().map(|&name| analyzer.list_effects(name)));
    let mut digests =
        Vec::from_iter(summaries.iter().map(|effects| effects.as_ref().map(|_| Set::default())));
    for &architecture in architectures {
        let interpretation = analyzer.oracle.get_interpretation(architecture);
        let mut effects = Vec::new();
        for (index, summary) in summaries.iter().enumerate() {
            for &(effect, condition) in summary.iter().flatten() {
                effects.push((
                    index,
                    effect,
                    interpretation.translate(&analyzer.circuit, condition),
                ));
            }
        }
        let compute_digest = interpretation.model.compute_digests();
        for (index, effect, condition) in effects {
            if let Some(digest) = &mut digests[index]
                && condition != Bit::FALSE
            {
                digest.insert((architecture, effect, compute_digest(condition)));
            }
        }
    }
    digests
}

impl UnitAnalyzer<'_> {
    /// Returns all that a unit learns from a reference to `identifier`, with the conditions.
    /// Returns `None` if that depends on the call.
    fn list_effects(&mut self, identifier: Name) -> Option<Vec<(Effect, Bit)>> {
        let scope = LookupScope::Global;
        let name = compute_token_key(&identifier);
        let mut effects = Vec::new();
        for error in self.find_name_errors(name, scope).iter().flat_map(|errors| errors.iter()) {
            if matches!(error.detail, ErrorDetail::Stub(_)) && error.identifier.is_none() {
                return None;
            }
            effects.push((Effect::Error(error.name, error.kind), error.condition));
        }
        for qualified_name in Namespace::ALL.map(|namespace| namespace.qualify(name)) {
            let mut sites = self.resolve(qualified_name, scope).sites.clone();
            sites.sort_by_key(|site| site.file);
            for file_sites in sites.chunk_by(|left, right| left.file == right.file) {
                let generated_names = self.list_generated_names(file_sites[0].file);
                let is_generated = generated_names.get(&qualified_name).copied();
                let is_declared = self
                    .circuit
                    .any(file_sites.iter().map(|site| site.may_hold).chain(is_generated));
                effects.push((
                    Effect::Declaration(qualified_name, self.project.path(file_sites[0].file)),
                    is_declared,
                ));
            }
        }
        for (condition, value) in self.evaluate_name(identifier, scope) {
            effects.push((Effect::Value(value), condition));
        }
        let resolution = self.resolve(name, scope);
        let arities = resolution.definitions.iter().map(|definition| {
            match definition.code.source.body(definition.item).parameters.len() {
                0 => MAX_ALIASED_ARGUMENT_COUNT,
                count => count as u8,
            }
        });
        for index in 0..arities.max().unwrap_or(0) {
            effects.push((
                Effect::MustDropArgument(index),
                self.encode_dropped_argument(name, index, scope),
            ));
            for use_kind in [UseKind::Compiled, UseKind::Called, UseKind::Referenced] {
                let is_passed = self.encode_passed_argument(name, index, use_kind, scope);
                effects.push((Effect::MayDropArgument(index, use_kind), !is_passed));
            }
        }
        Some(effects)
    }
}
