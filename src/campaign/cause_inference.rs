//! Infers causes statistically from the stored builds.
//!
//! A decision tree against all other builds also learns what masks a failure, because masked builds
//! are among the others. A cause therefore consists of the settings that the failures in a leaf
//! share, and only builds that passed the failing step count as evidence against it.

use super::candidate_symbols::{DISTANCE_BUILDS_FILE, DISTANCE_CONTROLS_LINE, DISTANCE_REMOTE};
use super::decision_tree::{ClassCounts, DecisionNode, DecisionTree};
use super::feature_matrix::{BuildSet, Feature, FeatureMatrix};
use crate::base::{Map, Name};
use crate::reduce::FailureCause;

/// A tree uses at most this many features: those with the highest individual information gain.
const MAX_FEATURE_COUNT: usize = 512;

const MAX_SETTING_COUNT: usize = 8;

pub(crate) struct CauseInference<'a> {
    pub(crate) matrix: &'a FeatureMatrix,
    /// Each feature, with the number of builds in `population` in which it is true.
    feature_counts: Vec<(Feature, usize)>,
    population: BuildSet,
}

/// A feature and its truth value.
type FeatureValue = (Feature, bool);

/// Settings that all builds in a set of failing builds share.
struct Conjunction {
    cause: FailureCause,
    /// Whether no passing build matches `cause`.
    is_sufficient: bool,
}

impl<'a> CauseInference<'a> {
    pub(crate) fn new(matrix: &'a FeatureMatrix, population: BuildSet) -> Self {
        let count_builds =
            |feature| (feature, population.intersection_count(matrix.column(feature)));
        let feature_counts = matrix.list_features().into_iter().map(count_builds).collect();
        CauseInference { matrix, feature_counts, population }
    }

    /// Returns a decision tree and the causes of `failing`. It uses the nearest symbols in
    /// `symbol_distances` that separate `failing` from `passing`, so that few examples suffice.
    pub(crate) fn infer_causes(
        &self,
        failing: &BuildSet,
        passing: &BuildSet,
        symbol_distances: &Map<Name, u8>,
    ) -> (DecisionNode, Vec<FailureCause>) {
        let get_distance = |feature: &Feature| {
            let name = &self.matrix.symbols[feature.symbol_index];
            symbol_distances.get(name).copied().unwrap_or(u8::MAX)
        };
        let mut ranked = self.rank_features(failing);
        if symbol_distances.is_empty() {
            ranked.truncate(MAX_FEATURE_COUNT);
        }
        let select_features = |max_distance: u8| {
            let nearby =
                ranked.iter().copied().filter(|feature| get_distance(feature) <= max_distance);
            let mut features = Vec::from_iter(nearby.take(MAX_FEATURE_COUNT));
            features.sort_by_key(|feature| (get_distance(feature), feature.tests_yes));
            features
        };
        let find_conjunction = |features: &[Feature], builds: &BuildSet| {
            self.find_conjunction(features, builds, passing, &get_distance)
        };
        let features = (DISTANCE_CONTROLS_LINE..=DISTANCE_REMOTE)
            .map(select_features)
            .find(|features| find_conjunction(features, failing).is_sufficient)
            .unwrap_or_else(|| select_features(u8::MAX));
        let tree =
            DecisionTree::fit(self.matrix, &features, failing, &(&self.population ^ failing));
        let common = find_conjunction(&features, failing);
        let mut causes = Vec::new();
        if !common.is_sufficient && tree.is_pure {
            let mut leaves = tree.failing_leaves;
            leaves.sort_by_key(|leaf| std::cmp::Reverse(leaf.count_ones(..)));
            let mut unexplained = failing.clone();
            for leaf in leaves {
                if leaf.is_disjoint(&unexplained) {
                    continue;
                }
                let cause = find_conjunction(&features, &leaf).cause;
                if let Some(matching) = self.matrix.find_matching_builds(&cause) {
                    unexplained.difference_with(&matching);
                }
                causes.push(cause);
            }
        } else if common.is_sufficient || !common.cause.0.is_empty() {
            causes.push(common.cause);
        }
        (tree.root, causes)
    }

    /// Returns all features, sorted by descending information gain about `failing`.
    fn rank_features(&self, failing: &BuildSet) -> Vec<Feature> {
        let failing_indices = Vec::from_iter(failing.ones());
        let counts = ClassCounts {
            failing: failing_indices.len(),
            others: self.population.count_ones(..) - failing_indices.len(),
        };
        let is_sparse = failing_indices.len() < self.matrix.row_count / 256;
        let score_feature = |&(feature, true_count): &(Feature, usize)| {
            let column = self.matrix.column(feature);
            let failing_count = if is_sparse {
                failing_indices.iter().filter(|&&index| column[index]).count()
            } else {
                failing.intersection_count(column)
            };
            let subset = ClassCounts { failing: failing_count, others: true_count - failing_count };
            (counts.compute_information_gain(subset), feature)
        };
        let mut scored = Vec::from_iter(self.feature_counts.iter().map(score_feature));
        scored.sort_by(|(first_gain, _), (second_gain, _)| second_gain.total_cmp(first_gain));
        scored.into_iter().map(|(_, feature)| feature).collect()
    }

    /// Greedily selects a few settings that all of `failing` share and few of `passing` match.
    fn find_conjunction(
        &self,
        features: &[Feature],
        failing: &BuildSet,
        passing: &BuildSet,
        get_distance: &impl Fn(&Feature) -> u8,
    ) -> Conjunction {
        let matrix = self.matrix;
        let mut shared: Vec<FeatureValue> = Vec::new();
        for &feature in features {
            if failing.is_subset(matrix.column(feature)) {
                shared.push((feature, true));
            } else if failing.is_disjoint(matrix.column(feature)) {
                shared.push((feature, false));
            }
        }
        let find_counterexamples = |conjunction: &[FeatureValue]| {
            conjunction.iter().fold(passing.clone(), |builds, &(feature, is_true)| {
                matrix.filter_builds(&builds, feature, is_true)
            })
        };
        // The failure requires that the file is built, even if no stored build shows that.
        let is_required = |&(feature, is_true): &FeatureValue| {
            get_distance(&feature) == DISTANCE_BUILDS_FILE && is_true && !feature.tests_yes
        };
        let mut selected = Vec::from_iter(shared.iter().copied().filter(is_required));
        let required_count = selected.len();
        while selected.len() < MAX_SETTING_COUNT {
            let counterexamples = find_counterexamples(&selected);
            let total_count = counterexamples.count_ones(..);
            let count_remaining = |&(feature, is_true): &FeatureValue| {
                let true_count = counterexamples.intersection_count(matrix.column(feature));
                if is_true { true_count } else { total_count - true_count }
            };
            match shared.iter().copied().min_by_key(count_remaining) {
                Some(best) if count_remaining(&best) < total_count => selected.push(best),
                _ => break,
            }
        }
        let counterexample_count = find_counterexamples(&selected).count_ones(..);
        for index in (required_count..selected.len()).rev() {
            let reduced = [&selected[..index], &selected[index + 1..]].concat();
            if find_counterexamples(&reduced).count_ones(..) == counterexample_count {
                selected = reduced;
            }
        }
        let (required, others) = selected.split_at(required_count);
        Conjunction {
            cause: self.create_cause(required, others),
            is_sufficient: counterexample_count == 0,
        }
    }

    /// Omits each of the `required` features, which build the file, if one of `others` implies it.
    fn create_cause(&self, required: &[FeatureValue], others: &[FeatureValue]) -> FailureCause {
        let matrix = self.matrix;
        let is_implied = |feature: Feature| {
            let column = matrix.column(feature);
            !self.population.is_subset(column)
                && others
                    .iter()
                    .any(|&(other, is_true)| is_true && matrix.column(other).is_subset(column))
        };
        let independent = required.iter().filter(|(feature, _)| !is_implied(*feature));
        let mut cause = FailureCause::default();
        for &(feature, is_true) in independent.chain(others) {
            let name = matrix.symbols[feature.symbol_index];
            cause.restrict_values(name, matrix.get_symbol_values(feature, is_true));
        }
        cause
    }
}
