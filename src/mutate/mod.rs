//! Mutation testing: injects faults, and scores configurations or a test by the faults they detect.

mod directive;
mod guards;
mod interactions;
mod kconfig;
mod score;

pub(crate) use score::{MutantScorer, MutantStatus};

use crate::base::{Condition, FileId, Location};
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::{Model, Stance};
use crate::sample::{ConfigSpace, coverage_targets};
use crate::tree::{Overlay, Scope, Tree};
use bstr::ByteSlice;
use serde::Serialize;
use std::collections::VecDeque;

/// Files are read until there are this many candidates for each requested mutant.
const CANDIDATES_PER_MUTANT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum MutationKind {
    /// Negate an #if, remove it, or swap its option
    Ifdef,
    /// Drop a select or a dependency
    Kconfig,
    /// Remove a used definition, only when two options are both enabled
    Interaction,
}

/// How a mutant differs from the original tree.
enum MutantEffect {
    /// Different code is compiled under this condition.
    Code(Condition),
    Kconfig(kconfig::RemovedProperty),
}

struct LineEdit {
    /// Line numbers start at 1. A range beyond the end of the file appends `replacement`.
    lines: std::ops::Range<u32>,
    replacement: String,
}

/// A mutant that may be equivalent to the original tree.
struct MutantCandidate {
    location: Location,
    description: String,
    /// Sorted by line.
    edits: Vec<LineEdit>,
    /// If `None`, the effect is computed from the file's preprocessor branches.
    effect: Option<MutantEffect>,
}

pub(crate) struct Mutant {
    pub(crate) kind: MutationKind,
    pub(crate) location: Location,
    pub(crate) description: String,
    /// The content of the mutated file.
    content: Vec<u8>,
    /// The condition under which different code is compiled. `None` for a Kconfig mutant.
    difference: Option<Condition>,
    /// The answers for a configuration under which the mutant differs from the original tree.
    witness: Answers,
}

pub(crate) struct MutantSet {
    /// Sorted by file and line.
    pub(crate) mutants: Vec<Mutant>,
    /// The number of candidates that no configuration distinguishes from the original tree.
    pub(crate) equivalent_count: usize,
}

/// Generates up to `max_count` mutants of the files in `scope`, alternating between `kinds`.
#[tracing::instrument(skip_all)]
pub(crate) fn generate_mutants(
    space: &ConfigSpace,
    scope: &Scope,
    kinds: &[MutationKind],
    max_count: usize,
    random_seed: u64,
) -> MutantSet {
    let mut random = fastrand::Rng::with_seed(random_seed);
    let mut model = space.create_model();
    let mut files: Vec<FileId> =
        coverage_targets::collect_targets(space.project, scope, space.architecture)
            .iter()
            .filter(|target| target.parent.is_none() && !target.file_condition.is_false())
            .map(|target| target.file)
            .collect();
    random.shuffle(&mut files);
    let mut queues = VecDeque::new();
    for &kind in kinds {
        let mut candidates = match kind {
            MutationKind::Kconfig => kconfig::find_candidates(space, scope),
            MutationKind::Ifdef => collect_candidates(&files, max_count, |file| {
                guards::find_candidates(space, file, &mut random)
            }),
            MutationKind::Interaction => collect_candidates(&files, max_count, |file| {
                interactions::find_candidates(space, &mut model, file)
            }),
        };
        random.shuffle(&mut candidates);
        queues.push_back((kind, candidates));
    }
    let mut mutants = Vec::<Mutant>::new();
    let mut equivalent_count = 0;
    while mutants.len() < max_count
        && let Some((kind, mut candidates)) = queues.pop_front()
    {
        let Some(candidate) = candidates.pop() else { continue };
        match create_mutant(space, &mut model, kind, candidate) {
            Some(mutant) if mutants.iter().any(|other| other.content == mutant.content) => {}
            Some(mutant) => mutants.push(mutant),
            None => equivalent_count += 1,
        }
        queues.push_back((kind, candidates));
    }
    mutants.sort_by(|a, b| (a.location, &a.description).cmp(&(b.location, &b.description)));
    MutantSet { mutants, equivalent_count }
}

/// Calls `find_in_file` on `files` until there are enough candidates for `mutant_count` mutants.
fn collect_candidates(
    files: &[FileId],
    mutant_count: usize,
    mut find_in_file: impl FnMut(FileId) -> Vec<MutantCandidate>,
) -> Vec<MutantCandidate> {
    let mut candidates = Vec::new();
    for &file in files {
        if candidates.len() / CANDIDATES_PER_MUTANT >= mutant_count {
            break;
        }
        candidates.extend(find_in_file(file));
    }
    candidates
}

/// Returns `None` if no configuration distinguishes `candidate` from the original tree.
fn create_mutant(
    space: &ConfigSpace,
    model: &mut Model,
    kind: MutationKind,
    candidate: MutantCandidate,
) -> Option<Mutant> {
    let MutantCandidate { location, description, edits, effect } = candidate;
    let tree = &space.project.tree;
    let content = apply_edits(&tree.read(&location.path).ok()?, &edits);
    let effect = match effect {
        Some(effect) => effect,
        None => {
            let file = tree.find_file(&location.path)?;
            MutantEffect::Code(guards::compute_difference(space, file, &content))
        }
    };
    let mut mutant = Mutant {
        kind,
        location,
        description,
        content,
        difference: None,
        witness: Answers::default(),
    };
    match effect {
        MutantEffect::Kconfig(removed) => {
            mutant.witness = removed.find_witness(space, &mutant.apply_to_tree(tree))?;
        }
        MutantEffect::Code(difference) => {
            let bit = encode_must_hold(model, &difference);
            mutant.witness = solve_witness(model, bit)?;
            mutant.difference = Some(difference);
        }
    }
    Some(mutant)
}

/// Returns a bit that is true only in configurations in which `condition` must hold.
fn encode_must_hold(model: &mut Model, condition: &Condition) -> Bit {
    coverage_targets::encode_compiled(model, condition, &Condition::TRUE, true)
}

/// Returns the answers for a configuration that satisfies `assumption`.
fn solve_witness(model: &mut Model, assumption: Bit) -> Option<Answers> {
    if !model.is_possible(&[assumption], Stance::Ordinary) {
        return None;
    }
    Some(model.start_config(&[assumption])?.finish(|_| false).answers)
}

fn apply_edits(content: &[u8], edits: &[LineEdit]) -> Vec<u8> {
    let mut lines = Vec::from_iter(content.lines_with_terminator());
    let line_count = lines.len();
    let appends_to_unterminated_line = !content.ends_with(b"\n")
        && edits.iter().any(|edit| edit.lines.start as usize > line_count);
    let to_index = |line: u32| (line as usize - 1).min(line_count);
    for edit in edits.iter().rev() {
        let start = to_index(edit.lines.start);
        let separator: &[u8] =
            if appends_to_unterminated_line && start == line_count { b"\n" } else { b"" };
        lines.splice(start..to_index(edit.lines.end), [separator, edit.replacement.as_bytes()]);
    }
    lines.concat()
}

impl Mutant {
    fn apply_to_tree(&self, original: &Tree) -> Tree {
        original.with_overlay(&Overlay::from([(self.location.path, Some(self.content[..].into()))]))
    }

    /// Returns the mutant as a patch against `tree`, for `git apply` and `patch -p1`.
    pub(crate) fn format_patch(&self, tree: &Tree) -> std::io::Result<Vec<u8>> {
        let path = self.location.path;
        let original = tree.read(&path)?;
        let mut patch = format!("{}: {}\n\n", self.location, self.description).into_bytes();
        let diff = similar::TextDiff::from_lines(&original[..], &self.content[..]);
        patch.extend(
            format!("diff --git a/{path} b/{path}\n--- a/{path}\t\n+++ b/{path}\t\n").bytes(),
        );
        for hunk in diff.unified_diff().iter_hunks() {
            hunk.to_writer(&mut patch)?;
        }
        Ok(patch)
    }
}
