//! Identifiers whose declaration, definition or export differs between the old and the new tree.

use super::impact::{ConditionDigestCache, ProjectDiff};
use crate::base::{Name, Set, split_words};
use crate::c::{IndexEntry, ItemKind, Namespace, TokenKey, compute_token_key};
use crate::cache::compute_digest;
use crate::project::Project;
use itertools::Itertools;

/// A name that one file declares, defines or exports otherwise.
#[derive(Clone, Copy)]
pub(crate) struct ChangedDeclaration {
    pub(crate) name: Name,
    pub(crate) file: Name,
    /// Whether there may be something else to link to.
    pub(crate) is_linked: bool,
}

/// Whether the names of `file` are unknown in one of the two trees and known in the other, as
/// after a change that adds or repairs a syntax error.
pub(crate) fn is_unknown_on_one_side(projects: [&Project; 2], file: Name) -> bool {
    let [old, new] =
        projects.map(|project| Some(project.has_unknown_names(project.tree.find_file(&file)?)));
    old.zip(new).is_some_and(|(old, new)| old != new)
}

pub(crate) fn find_changed_declarations(
    projects: [&Project; 2],
    comparison: &ProjectDiff,
    file: Name,
    has_changed_guard: bool,
    summaries: &mut ConditionDigestCache,
) -> Vec<ChangedDeclaration> {
    let (ids, is_header) =
        (projects.map(|project| project.tree.find_file(&file)), file.ends_with(".h"));
    let (is_built_otherwise, is_influenced) = match ids {
        [Some(old), Some(new)] => comparison.compare_build_conditions([old, new], summaries),
        _ => (true, false),
    };
    let (mut changed, mut linked) = (Set::<TokenKey>::default(), Set::<TokenKey>::default());
    let mut offers = |side: usize| -> Set<(TokenKey, u128)> {
        let (project, Some(id)) = (projects[side], ids[side]) else { return Set::default() };
        let code = is_header.then(|| project.analyze_file(id));
        let arms = project.get_cached_branches(id);
        let mut offers = Set::default();
        let is_offered = |entry: &&IndexEntry| is_header || entry.kind != ItemKind::Declaration;
        for entry in project.index().outlines[id].iter().filter(is_offered) {
            let source =
                code.as_ref().and_then(|code| Some((&code.source, code.source.find_item(entry)?)));
            let (text, lines) = source.map_or((0, 0..0), |(source, item)| source.digest_item(item));
            let inside = arms.branches.iter().filter(|arm| lines.contains(&arm.line));
            // A macro call may generate a stub for it, under another condition.
            let (mut call_conditions, mut macro_digests) = (Vec::new(), Vec::new());
            if let Some((source, item)) = source {
                let identifier = source.get_token_text(source.items[item].name_token);
                for token in source.find_generating_macro_calls(identifier) {
                    call_conditions.push(arms.get_line_condition(source.get_token_line(token)));
                    let definitions = source.items.iter().positions(|other| {
                        other.kind == ItemKind::Macro && other.name == source.get_token_key(token)
                    });
                    macro_digests.extend(definitions.map(|index| source.digest_item(index).0));
                }
            }
            let tests = inside.map(|arm| arm.local_condition.clone()).chain(call_conditions);
            let tests = tests.chain([arms.get_line_condition(entry.line)]);
            let tests =
                Vec::from_iter(tests.map(|test| comparison.digest_condition(&test, summaries)));
            let mut mentions =
                project.scans[id].references.iter().filter(|mention| lines.contains(&mention.line));
            if is_built_otherwise
                || has_changed_guard
                || is_influenced
                || tests.iter().any(|test| test.1)
                || mentions.any(|m| comparison.is_influenced(m.name))
            {
                changed.insert(entry.name);
            }
            if !is_header || matches!(entry.kind, ItemKind::Global | ItemKind::Export) {
                linked.insert(entry.name);
            }
            offers.insert((
                entry.name,
                compute_digest(&(entry.kind as u8, text, tests, macro_digests)),
            ));
        }
        offers
    };
    let (old, new) = (offers(0), offers(1));
    let is_unknown = |side: usize| ids[side].is_some_and(|id| projects[side].has_unknown_names(id));
    if is_unknown(0) == is_unknown(1) {
        changed.extend(old.symmetric_difference(&new).map(|(name, _)| name));
    } else {
        // A name that occurs in the unknown version may be offered there as in the other.
        let (known, unknown) = if is_unknown(0) { (new, old) } else { (old, new) };
        let unknown = Set::from_iter(unknown.into_iter().map(|(name, _)| name));
        changed = known
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| !unknown.contains(name))
            .collect();
    }
    // Of a file that cannot be followed, only the words that are defined somewhere matter.
    changed.retain(|&name| {
        projects
            .iter()
            .any(|project| project.index().find_entries(name).any(|(_, entry)| entry.line > 0))
    });
    let texts = projects
        .iter()
        .filter(|_| !changed.is_empty())
        .filter_map(|project| project.tree.read_text(&file).ok());
    let offer = |text: &str| ChangedDeclaration {
        name: text.into(),
        file,
        is_linked: linked.contains(&compute_token_key(text)),
    };
    Vec::from_iter(texts)
        .iter()
        .flat_map(|text| split_words(text))
        .filter(|text| {
            let name = compute_token_key(text);
            Namespace::ALL.map(|namespace| changed.remove(&namespace.qualify(name))).contains(&true)
        })
        .map(offer)
        .collect()
}
