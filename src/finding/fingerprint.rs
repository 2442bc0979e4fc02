//! Identifies a finding across revisions in which lines have moved or its file was renamed.

use super::{BlockDefect, Candidate, Claim, Finding, SubjectKind};
use crate::base::{Map, Name, Set, path};
use crate::project::Project;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::VecDeque;
use std::hash::Hash;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fingerprint {
    /// What the finding concerns: a directive, a file or a list of symbols.
    pub(crate) subject: String,
    /// A hash of the code at the finding, which distinguishes findings with equal subjects.
    pub(crate) context_hash: u32,
    /// Unique in its report, and independent of paths and line numbers where possible.
    pub(crate) id: String,
}

/// The fields by which a finding is matched with a baseline entry or a finding of another revision.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FindingKey {
    /// `None` matches any path.
    pub(crate) path: Option<Name>,
    pub(crate) rule: String,
    pub(crate) subject: String,
    pub(crate) context_hash: u32,
    pub(crate) is_symbolic: bool,
    pub(crate) subject_kind: SubjectKind,
}

impl Candidate {
    /// Returns the subject of a build error: the owning and the missing symbol if the rule is
    /// identified by symbols, followed by the C identifier unless both symbols are known.
    pub(crate) fn format_build_error_subject(&self) -> String {
        let mut names = Vec::new();
        if self.rule.identifying_symbol_count > 1 {
            names.extend(&self.symbols);
        }
        if names.len() < 2 {
            names.extend(&self.identifier);
        }
        names.into_iter().map(Name::as_str).join(" ")
    }

    pub fn to_key(&self) -> FindingKey {
        // A symbol keeps its identity when its definition moves to another Kconfig file.
        let file_name = path::file_name(&self.location.path);
        let matches_any_path = file_name.starts_with("Kconfig")
            || file_name.starts_with("Config.")
            || matches!(self.claim, Claim::DeadFile { .. } | Claim::BuildErrors(_));
        FindingKey {
            path: if matches_any_path { None } else { Some(self.location.path) },
            rule: self.rule.name.into(),
            subject: self.fingerprint.subject.clone(),
            context_hash: self.fingerprint.context_hash,
            is_symbolic: self.is_symbolic(),
            subject_kind: self.rule.subject_kind,
        }
    }
}

/// Returns `line` without its comment and its leading `#`, and with single spaces.
fn normalize_line(line: &str) -> String {
    let code = line.split("/*").next().unwrap_or(line).split("//").next().unwrap_or(line);
    let code = code.trim_start().strip_prefix('#').unwrap_or(code);
    code.split_whitespace().join(" ")
}

/// Returns the fingerprint of `candidate` without its `id`. `source_lines` is the text of its file.
fn compute_fingerprint(
    project: &Project,
    candidate: &Candidate,
    source_lines: &[&str],
) -> Fingerprint {
    let read_lines_from = |line_number: u32| {
        let index = (line_number as usize).saturating_sub(1);
        source_lines.iter().skip(index).map(|line| normalize_line(line))
    };
    let read_own_line = || read_lines_from(candidate.location.line).next().unwrap_or_default();
    let (subject, context_text) = match &candidate.claim {
        // The rule has set the subject.
        Claim::BuildErrors(_) if !candidate.fingerprint.subject.is_empty() => {
            (candidate.fingerprint.subject.clone(), String::new())
        }
        _ if !candidate.fingerprint.subject.is_empty() => {
            (candidate.fingerprint.subject.clone(), read_own_line())
        }
        Claim::Branch { defect: BlockDefect::Dead | BlockDefect::Undead, lines, .. } => {
            let mut subject = read_own_line();
            if lines.opening != candidate.location.line
                && let Some(opening_directive) = read_lines_from(lines.opening).next()
            {
                subject = format!("{subject} after {opening_directive}");
            }
            let body = read_lines_from(lines.directive_end + 1).filter(|line| !line.is_empty());
            (subject, body.take(2).collect())
        }
        Claim::DeadFile { file } => (project.path(*file).to_string(), String::new()),
        Claim::BuildErrors(_) => (candidate.format_build_error_subject(), String::new()),
        _ => {
            let symbols = candidate.symbols.iter().take(candidate.rule.identifying_symbol_count);
            (symbols.map(Name::as_str).join(" "), read_own_line())
        }
    };
    Fingerprint {
        subject,
        context_hash: xxh3_64(context_text.as_bytes()) as u32,
        id: String::new(),
    }
}

/// Sets the fingerprint of each of `findings`, which must be sorted by location.
#[tracing::instrument(skip_all)]
pub(crate) fn assign_fingerprints(project: &Project, findings: &mut [Finding]) {
    let files = findings.par_chunk_by_mut(|left, right| left.location.path == right.location.path);
    files.for_each(|file_findings| {
        let text = project.tree.read_text(&file_findings[0].location.path).unwrap_or_default();
        let source_lines: Vec<&str> = text.lines().collect();
        for finding in file_findings {
            finding.fingerprint = compute_fingerprint(project, finding, &source_lines);
        }
    });
    let mut occurrence_counts: Map<u64, u32> = Map::default();
    for finding in findings {
        let rule_name = finding.rule.fingerprint_name();
        let hashed_text = format!(
            "{rule_name} {} {}",
            finding.fingerprint.subject, finding.fingerprint.context_hash
        );
        let digest = xxh3_64(hashed_text.as_bytes());
        let count = occurrence_counts.entry(digest).or_default();
        *count += 1;
        finding.fingerprint.id = format!("{digest:016x}:{count}");
    }
}

impl FindingKey {
    fn has_symbol_list(&self) -> bool {
        self.subject_kind == SubjectKind::SymbolList
    }

    fn subject_names(&self) -> impl Iterator<Item = &str> {
        self.subject.split(' ')
    }

    /// Returns whether `context_hash` identifies the finding after its symbol was renamed.
    fn is_logic_block(&self) -> bool {
        self.subject_kind == SubjectKind::Directive && !self.is_symbolic
    }
}

/// Returns, for each element of both slices, whether [`find_partners`] pairs it.
pub fn mark_paired_keys(old: &[FindingKey], new: &[FindingKey]) -> (Vec<bool>, Vec<bool>) {
    let partners = find_partners(old, new);
    let mut is_old_paired = vec![false; old.len()];
    for &index in partners.iter().flatten() {
        is_old_paired[index] = true;
    }
    (is_old_paired, partners.iter().map(Option::is_some).collect())
}

/// Pairs `old` with `new` greedily, the most similar keys first, and then by old and new index.
/// Returns the index in `old` for each element of `new`.
pub(crate) fn find_partners(old: &[FindingKey], new: &[FindingKey]) -> Vec<Option<usize>> {
    let mut matcher = KeyMatcher {
        old,
        new,
        is_old_paired: vec![false; old.len()],
        partners: vec![None; new.len()],
    };
    matcher.pair_equal(|key| Some((&key.rule, key.path, &key.subject, key.context_hash)));
    matcher.pair_by(
        |key| key.path.is_none().then_some((&key.rule, &key.subject, key.context_hash)),
        |key| Some((&key.rule, &key.subject, key.context_hash)),
    );
    matcher.pair_equal(|key| Some((&key.rule, key.path, &key.subject)));
    matcher
        .pair_equal(|key| key.is_logic_block().then_some((&key.rule, key.path, key.context_hash)));
    matcher.pair_shortened_lists();
    matcher.partners
}

struct KeyMatcher<'a> {
    old: &'a [FindingKey],
    new: &'a [FindingKey],
    is_old_paired: Vec<bool>,
    /// The index in `old` for each element of `new`.
    partners: Vec<Option<usize>>,
}

impl<'a> KeyMatcher<'a> {
    /// Groups the indices of the unpaired new keys, in ascending order, by `get_group`.
    fn group_unpaired<G: Hash + Eq>(
        &self,
        get_group: impl Fn(&'a FindingKey) -> Option<G>,
    ) -> Map<G, VecDeque<usize>> {
        let mut queues = Map::<G, VecDeque<usize>>::default();
        for (index, key) in self.new.iter().enumerate() {
            if self.partners[index].is_none()
                && let Some(group) = get_group(key)
            {
                queues.entry(group).or_default().push_back(index);
            }
        }
        queues
    }

    fn pair_with_first(&mut self, old_index: usize, queue: &mut VecDeque<usize>) {
        if let Some(new_index) = queue.pop_front() {
            self.is_old_paired[old_index] = true;
            self.partners[new_index] = Some(old_index);
        }
    }

    fn pair_equal<G: Hash + Eq>(&mut self, get_group: impl Fn(&'a FindingKey) -> Option<G>) {
        self.pair_by(&get_group, &get_group);
    }

    fn pair_by<G: Hash + Eq>(
        &mut self,
        get_old_group: impl Fn(&'a FindingKey) -> Option<G>,
        get_new_group: impl Fn(&'a FindingKey) -> Option<G>,
    ) {
        let mut queues = self.group_unpaired(get_new_group);
        for (index, key) in self.old.iter().enumerate() {
            if !self.is_old_paired[index]
                && let Some(queue) = get_old_group(key).and_then(|group| queues.get_mut(&group))
            {
                self.pair_with_first(index, queue);
            }
        }
    }

    /// Pairs each old list of names with the first new list that is a subset of it.
    fn pair_shortened_lists(&mut self) {
        let groups = self.group_unpaired(|key| {
            key.has_symbol_list().then_some((&key.rule, key.path, &key.subject))
        });
        let name_counts = groups.keys().flat_map(|(_, _, subject)| subject.split(' ')).counts();
        // A superset contains the least frequent name too, so one index entry for each list suffices.
        let mut by_name = Map::<_, Vec<usize>>::default();
        let mut queues = Vec::new();
        for ((rule, path, subject), queue) in groups {
            let least_frequent_name = subject.split(' ').min_by_key(|name| name_counts[name]);
            by_name.entry((rule, path, least_frequent_name)).or_default().push(queues.len());
            queues.push(queue);
        }
        for (index, key) in self.old.iter().enumerate() {
            if self.is_old_paired[index] || !key.has_symbol_list() {
                continue;
            }
            let names = Set::from_iter(key.subject_names());
            let first_subset = names
                .iter()
                .filter_map(|&name| by_name.get(&(&key.rule, key.path, Some(name))))
                .flatten()
                .filter_map(|&queue_index| Some((*queues[queue_index].front()?, queue_index)))
                .filter(|&(new_index, _)| {
                    self.new[new_index].subject_names().all(|name| names.contains(name))
                })
                .min();
            if let Some((_, queue_index)) = first_subset {
                self.pair_with_first(index, &mut queues[queue_index]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The specification of the matcher. Returns a lower value for more similar keys, and `None`
    /// if `old` and `new` cannot be the same finding.
    fn compute_distance(old: &FindingKey, new: &FindingKey) -> Option<u8> {
        let is_same_path = old.path == new.path;
        if old.rule != new.rule || !is_same_path && old.path.is_some() {
            return None;
        }
        let is_same_subject = old.subject == new.subject;
        let is_same_context = old.context_hash == new.context_hash;
        if is_same_subject && is_same_context {
            Some(u8::from(!is_same_path))
        } else if !is_same_path {
            None
        } else if is_same_subject {
            Some(2)
        } else if is_same_context && old.is_logic_block() && new.is_logic_block() {
            // The same block, whose symbol was renamed.
            Some(3)
        } else if old.has_symbol_list()
            && new.subject_names().all(|name| old.subject_names().contains(&name))
        {
            Some(4)
        } else {
            None
        }
    }

    fn generate_key(random: &mut fastrand::Rng) -> FindingKey {
        let path = random.choice([None, Some("a.c".into()), Some("b.c".into())]).unwrap();
        let rules = [
            ("dead-block", SubjectKind::Directive),
            ("undefined-symbol", SubjectKind::SymbolList),
            ("dead-option", SubjectKind::Opaque),
        ];
        let (rule, subject_kind) = random.choice(rules).unwrap();
        FindingKey {
            path,
            rule: rule.into(),
            subject: random.choice(["", "A", "B", "A B", "B A", "B C", "A B C"]).unwrap().into(),
            context_hash: random.u32(..3),
            is_symbolic: random.bool(),
            subject_kind,
        }
    }

    fn generate_keys(random: &mut fastrand::Rng) -> Vec<FindingKey> {
        let key_count = random.usize(..24);
        (0..key_count).map(|_| generate_key(random)).collect()
    }

    #[test]
    fn matching_equals_greedy_selection_from_all_pairs() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let old = generate_keys(&mut random);
            let new = generate_keys(&mut random);
            let pairs = (0..old.len()).cartesian_product(0..new.len());
            let ranked = pairs.filter_map(|(old_index, new_index)| {
                Some((compute_distance(&old[old_index], &new[new_index])?, old_index, new_index))
            });
            let mut is_old_paired = vec![false; old.len()];
            let mut is_new_paired = vec![false; new.len()];
            for (_, old_index, new_index) in ranked.sorted() {
                if !is_old_paired[old_index] && !is_new_paired[new_index] {
                    is_old_paired[old_index] = true;
                    is_new_paired[new_index] = true;
                }
            }
            assert_eq!(
                mark_paired_keys(&old, &new),
                (is_old_paired, is_new_paired),
                "{old:?} {new:?}"
            );
        }
    }

    /// A quadratic implementation would need 10^10 pairs.
    #[test]
    fn matching_handles_100_000_equal_keys() {
        let key = FindingKey {
            path: Some("a.c".into()),
            rule: "dead-block".into(),
            subject: "ifdef CONFIG_A".into(),
            context_hash: 0,
            is_symbolic: false,
            subject_kind: SubjectKind::Directive,
        };
        let keys = vec![key; 100_001];
        let (_, is_new_paired) = mark_paired_keys(&keys[1..], &keys);
        assert_eq!(is_new_paired.iter().position(|is_paired| !is_paired), Some(100_000));
    }
}
