//! Groups the patches of a mailbox into series, selects the latest version of each, and orders them.

use super::Patch;
use super::subject::{MailSubject, Revision};
use crate::base::{Map, Name, Set};
use crate::vcs::unified_diff::compute_patch_id;
use itertools::Itertools;

/// The patches that were submitted together, without replies.
struct MailSeries {
    revision: Revision,
    /// `None` for a single patch without a counter.
    total: Option<u32>,
    thread_id: Option<Name>,
    /// Indices of patches, ascending.
    members: Vec<usize>,
}

/// A property that two versions of one series have in common, and two different series do not.
#[derive(PartialEq, Eq, Hash)]
enum PatchIdentity<'a> {
    Title(&'a str),
    Thread(Name),
    /// The sender, and the old blobs of the first patch.
    Base(&'a str, Vec<Name>),
}

fn get_subject(patch: &Patch) -> &MailSubject {
    &patch.envelope.subject
}

fn get_index(patch: &Patch) -> Option<u32> {
    Some(get_subject(patch).counter?.index)
}

/// A patch joins the latest series of its thread, revision and length that lacks its index.
fn group_into_series(patches: &[Patch]) -> Vec<MailSeries> {
    let thread_ids: Set<_> =
        patches.iter().filter_map(|patch| patch.envelope.thread_id.as_ref()).collect();
    let mut all_series: Vec<MailSeries> = Vec::new();
    let mut latest_series = Map::default();
    let mut taken_indices = Set::default();
    for (member, patch) in patches.iter().enumerate() {
        let MailSubject { counter, revision, is_reply, .. } = *get_subject(patch);
        if is_reply {
            continue;
        }
        let own_id = patch.envelope.message_id.as_ref().filter(|id| thread_ids.contains(id));
        let thread_id = patch.envelope.thread_id.as_ref().or(own_id).map(|id| Name::from(id));
        let total = counter.map(|counter| counter.total);
        if let Some(counter) = counter {
            let key = (thread_id, revision, total);
            if let Some(&series_index) = latest_series.get(&key)
                && taken_indices.insert((series_index, counter.index))
            {
                let series: &mut MailSeries = &mut all_series[series_index];
                series.members.push(member);
                continue;
            }
            latest_series.insert(key, all_series.len());
            taken_indices.insert((all_series.len(), counter.index));
        }
        all_series.push(MailSeries { revision, total, thread_id, members: vec![member] });
    }
    all_series
}

fn list_identities<'a>(series: &MailSeries, patches: &'a [Patch]) -> Vec<PatchIdentity<'a>> {
    let members = || series.members.iter().map(|&member| &patches[member]);
    let titles =
        members().map(|patch| &*get_subject(patch).title).filter(|title| !title.is_empty());
    let mut identities: Vec<_> = titles.map(PatchIdentity::Title).collect();
    if series.total.is_some() {
        identities.extend(series.thread_id.map(PatchIdentity::Thread));
    }
    if let Some(first) = members().min_by_key(|patch| get_index(patch))
        && let Some(sender) = &first.envelope.sender
    {
        let old_ids = first.diffs.iter().filter_map(|diff| Some(diff.blob_ids?.old));
        let old_ids: Vec<_> = old_ids.filter(|id| id.bytes().any(|digit| digit != b'0')).collect();
        if !old_ids.is_empty() {
            identities.push(PatchIdentity::Base(sender, old_ids));
        }
    }
    identities
}

/// Removes second copies of a mail, and replies and notifications that repeat a patch.
fn remove_duplicates(patches: &mut Vec<Patch>) {
    let is_follow_up = |patch: &Patch| {
        let subject = get_subject(patch);
        subject.is_reply || !subject.has_patch_tag && patch.envelope.thread_id.is_some()
    };
    let submitted = patches.iter().filter(|patch| !is_follow_up(patch) && patch.error.is_none());
    let submitted_ids: Set<u128> = submitted.map(|patch| compute_patch_id(&patch.diffs)).collect();
    let mut seen_mails = Set::default();
    patches.retain(|patch| {
        let patch_id = compute_patch_id(&patch.diffs);
        let is_repetition = is_follow_up(patch) && submitted_ids.contains(&patch_id);
        let message_id = patch.envelope.message_id.clone();
        !is_repetition && message_id.is_none_or(|id| seen_mails.insert((id, patch_id)))
    });
}

/// Removes duplicates, and the patches that a later version replaces, along with the replies to
/// those. Returns the labels of the replaced patches.
pub(crate) fn remove_obsolete(patches: &mut Vec<Patch>) -> Vec<String> {
    if patches.len() == 1 {
        return Vec::new();
    }
    remove_duplicates(patches);
    let mut all_series = group_into_series(patches);
    all_series.sort_by_key(|series| series.revision);
    // The patch that takes each position. A patch that is resent alone takes its predecessor's.
    let mut slots: Vec<Option<usize>> = (0..patches.len()).map(Some).collect();
    let mut latest_series: Map<PatchIdentity, &MailSeries> = Map::default();
    for series in &all_series {
        let identities = list_identities(series, patches);
        let predecessors = identities.iter().filter_map(|identity| latest_series.get(identity));
        let predecessors: Vec<&MailSeries> = predecessors
            .filter(|older| older.revision < series.revision)
            .unique_by(|older| older.members[0])
            .copied()
            .collect();
        let mut is_merged = false;
        for older in predecessors {
            let is_complete = match series.total {
                Some(total) => series.members.len() >= total as usize,
                None => older.members.len() == 1,
            };
            if is_complete {
                for &member in older.members.iter() {
                    slots[member] = None;
                }
            } else {
                is_merged |= replace_members(older, series, patches, &mut slots);
            }
        }
        if !is_merged {
            latest_series.extend(identities.into_iter().map(|identity| (identity, series)));
        }
    }
    let mut remaining: Vec<Option<Patch>> = patches.drain(..).map(Some).collect();
    patches.extend(slots.into_iter().flatten().filter_map(|index| remaining[index].take()));
    let replaced: Vec<Patch> = remaining.into_iter().flatten().collect();
    let get_key = |patch: &Patch| (get_subject(patch).revision, get_subject(patch).title.clone());
    let replaced_keys: Set<_> = replaced.iter().map(get_key).collect();
    patches
        .retain(|patch| !get_subject(patch).is_reply || !replaced_keys.contains(&get_key(patch)));
    replaced.into_iter().map(|patch| patch.label).collect()
}

/// Moves each patch of the partial resubmission `newer` to the slot of the patch of `older` that
/// has its title or its counter. Returns whether there was any.
fn replace_members(
    older: &MailSeries,
    newer: &MailSeries,
    patches: &[Patch],
    slots: &mut [Option<usize>],
) -> bool {
    let get_title = |member: usize| &get_subject(&patches[member]).title;
    let by_title: Map<_, _> = older.members.iter().map(|&old| (get_title(old), old)).collect();
    let by_index: Map<_, _> =
        older.members.iter().map(|&old| (get_index(&patches[old]), old)).collect();
    let mut is_any_replaced = false;
    for &member in &newer.members {
        let mut old = by_title.get(get_title(member));
        if old.is_none() && older.total == newer.total {
            old = by_index.get(&get_index(&patches[member]));
        }
        if let Some(&old) = old
            && slots[member].is_some()
        {
            slots[old] = slots[member].take();
            is_any_replaced = true;
        }
    }
    is_any_replaced
}

/// Returns the orders in which `patches` may be meant to apply, the most likely first: each series
/// sorted by its counters, the input order, and the first with the diffs of replies at the end.
pub(crate) fn list_orders(patches: &[Patch]) -> Vec<Vec<usize>> {
    let input_order: Vec<usize> = (0..patches.len()).collect();
    let mut sorted_order = input_order.clone();
    for series in group_into_series(patches) {
        let sorted = series.members.iter().sorted_by_key(|&&member| get_index(&patches[member]));
        for (&slot, &member) in series.members.iter().zip(sorted) {
            sorted_order[slot] = member;
        }
    }
    let mut replies_last = sorted_order.clone();
    replies_last.sort_by_key(|&index| get_subject(&patches[index]).is_reply);
    [sorted_order, input_order, replies_last].into_iter().unique().collect()
}
