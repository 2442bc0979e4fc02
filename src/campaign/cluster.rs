//! A cluster is the set of builds that fail with one message, together with its causes.

use super::candidate_symbols::DISTANCE_CONTROLS_LINE;
use super::cause_inference::CauseInference;
use super::decision_tree::DecisionNode;
use super::feature_matrix::BuildSet;
use super::record::{BuildRow, Label, Outcome};
use crate::base::{Map, Name, deduplicate};
use crate::reduce::FailureCause;
use serde::Serialize;

pub(crate) struct Cluster {
    pub(crate) message: String,
    /// The most frequent outcome among `builds`.
    pub(crate) outcome: Outcome,
    pub(crate) builds: Vec<i64>,
    /// Whether the user has labelled all of `builds` illegal.
    pub(crate) is_illegal: bool,
    /// Each cause is sufficient. Verified causes come first, then those that explain more builds.
    pub(crate) causes: Vec<Explanation>,
    pub(crate) tree: DecisionNode,
}

/// A cause with the evidence for it.
#[derive(Serialize)]
pub(crate) struct Explanation {
    pub(crate) settings: FailureCause,
    /// Whether a reduction found the cause, and no passing build matches it.
    pub(crate) verified: bool,
    /// The number of the cluster's builds that match the cause.
    #[serde(rename = "explains")]
    pub(crate) explained_count: usize,
    /// The number of passing builds that match the cause.
    #[serde(rename = "passing")]
    pub(crate) passing_count: usize,
    #[serde(skip)]
    pub(super) matching_builds: BuildSet,
}

/// The stored data about the failures with one message.
pub(crate) struct ClusterInput<'a> {
    pub(crate) message: &'a str,
    pub(crate) row_indices: &'a [usize],
    /// The causes that reductions found, each with the builds that match it.
    pub(crate) reduced_causes: Vec<(FailureCause, BuildSet)>,
    pub(crate) symbol_distances: Map<Name, u8>,
}

pub(crate) struct ClusterAnalyzer<'a> {
    pub(crate) rows: &'a [BuildRow],
    pub(crate) inference: &'a CauseInference<'a>,
    /// The builds that the user has labelled bugs, whose configurations are therefore legal.
    pub(crate) labelled_bugs: BuildSet,
}

impl ClusterAnalyzer<'_> {
    /// Returns the cluster, and the illegal combinations that follow from the labels of its builds.
    pub(crate) fn analyze_cluster(&self, input: ClusterInput) -> (Cluster, Vec<FailureCause>) {
        let ClusterInput { message, row_indices, reduced_causes, symbol_distances } = input;
        let rows = self.rows;
        let matrix = self.inference.matrix;
        let outcome = BuildRow::count_outcomes(row_indices.iter().map(|&index| &rows[index]))
            .into_iter()
            .max_by_key(|(_, count)| *count)
            .map_or(Outcome::Flaky, |(outcome, _)| outcome);
        let passing = self.find_passing_builds(row_indices, outcome);
        let failing = matrix.create_set(row_indices.iter().copied());

        // The tree must prefer the symbols of a reduced cause to those that only correlate with it.
        let mut adjusted_distances = symbol_distances.clone();
        for name in reduced_causes.iter().flat_map(|(cause, _)| cause.0.keys()) {
            let distance = adjusted_distances.entry(*name).or_insert(DISTANCE_CONTROLS_LINE);
            *distance = DISTANCE_CONTROLS_LINE.min(*distance);
        }
        let (tree, inferred_causes) =
            self.inference.infer_causes(&failing, &passing, &adjusted_distances);

        let create_explanation = |settings, matching_builds: BuildSet, is_reduced: bool| {
            let passing_count = matching_builds.intersection_count(&passing);
            Explanation {
                settings,
                verified: is_reduced && passing_count == 0,
                explained_count: matching_builds.intersection_count(&failing),
                passing_count,
                matching_builds,
            }
        };
        let verified = reduced_causes
            .into_iter()
            .map(|(cause, builds)| create_explanation(cause, builds, true))
            .filter(|explanation| explanation.verified);
        let statistical = inferred_causes.into_iter().filter_map(|cause| {
            let builds = matrix.find_matching_builds(&cause)?;
            Some(create_explanation(cause, builds, false))
        });
        let mut causes = Vec::new();
        let mut unexplained = failing.clone();
        for explanation in verified.chain(statistical) {
            if !unexplained.is_disjoint(&explanation.matching_builds) {
                unexplained.difference_with(&explanation.matching_builds);
                causes.push(explanation);
            }
        }
        causes.sort_by_key(|cause| (!cause.verified, std::cmp::Reverse(cause.explained_count)));

        let is_labelled_illegal = |&index: &usize| rows[index].label == Some(Label::Illegal);
        let labelled = matrix.create_set(row_indices.iter().copied().filter(is_labelled_illegal));
        let illegal_combinations =
            self.infer_illegal_combinations(&labelled, &causes, &passing, &symbol_distances);
        let cluster = Cluster {
            message: message.into(),
            outcome,
            builds: row_indices.iter().map(|&index| rows[index].id).collect(),
            is_illegal: labelled == failing,
            causes,
            tree,
        };
        (cluster, illegal_combinations)
    }

    /// Returns the builds that passed the step at which the builds in `row_indices` fail. A build
    /// with another setup, such as other targets or a fixed tree, is no evidence against a cause.
    fn find_passing_builds(&self, row_indices: &[usize], cluster_outcome: Outcome) -> BuildSet {
        let setups = deduplicate(row_indices.iter().map(|&index| self.rows[index].setup));
        let is_passing = |&index: &usize| {
            let row = &self.rows[index];
            let has_passed_step = match row.outcome {
                Outcome::Passed | Outcome::Skipped => true,
                Outcome::TestFailed | Outcome::Untestable => {
                    cluster_outcome == Outcome::BuildFailed
                }
                _ => false,
            };
            has_passed_step && setups.contains(&row.setup)
        };
        self.inference.matrix.create_set((0..self.rows.len()).filter(is_passing))
    }

    /// The label of a build in `labelled` extends to all builds that fail for the same cause,
    /// unless one of those is labelled a bug.
    fn infer_illegal_combinations(
        &self,
        labelled: &BuildSet,
        causes: &[Explanation],
        passing: &BuildSet,
        symbol_distances: &Map<Name, u8>,
    ) -> Vec<FailureCause> {
        let mut combinations = Vec::new();
        let mut unexplained = labelled.clone();
        for cause in causes {
            if cause.passing_count == 0
                && cause.matching_builds.is_disjoint(&self.labelled_bugs)
                && !unexplained.is_disjoint(&cause.matching_builds)
            {
                unexplained.difference_with(&cause.matching_builds);
                combinations.push(cause.settings.clone());
            }
        }
        if !unexplained.is_clear() {
            let legal = passing | &self.labelled_bugs;
            let (_, inferred) = self.inference.infer_causes(&unexplained, &legal, symbol_distances);
            combinations.extend(inferred);
        }
        combinations.retain(|combination| !combination.0.is_empty());
        combinations
    }
}
