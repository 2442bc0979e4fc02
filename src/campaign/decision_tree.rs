//! Decision trees: CART with entropy, on bit sets of builds. The numeric matrix that libraries
//! require would need 12 GB for 100,000 builds of Linux.

use super::feature_matrix::{BuildSet, Feature, FeatureMatrix};
use crate::base::Name;
use serde::Serialize;

/// The limits keep a tree readable.
const MAX_DEPTH: usize = 8;
const MAX_LEAF_COUNT: usize = 24;

/// The minimum information gain of a split, and the relative tolerance between equal gains.
const GAIN_EPSILON: f64 = 1e-9;

#[derive(Serialize)]
pub(crate) struct DecisionNode {
    /// The number of the node's builds that belong to the cluster.
    pub(crate) failing: usize,
    /// The number of the node's other builds.
    pub(crate) others: usize,
    #[serde(flatten)]
    pub(crate) split: Option<Box<Split>>,
}

#[derive(Serialize)]
pub(crate) struct Split {
    #[serde(rename = "option")]
    pub(crate) symbol: Name,
    /// The values of the symbol that lead to `then`.
    pub(crate) values: &'static [&'static str],
    pub(crate) then: DecisionNode,
    pub(crate) otherwise: DecisionNode,
}

/// The number of builds in a set that belong to the cluster, and of those that do not.
#[derive(Clone, Copy)]
pub(crate) struct ClassCounts {
    pub(crate) failing: usize,
    pub(crate) others: usize,
}

impl ClassCounts {
    /// Returns the entropy of the set, multiplied by its size.
    fn weighted_entropy(self) -> f64 {
        let compute_term =
            |count: usize| if count == 0 { 0.0 } else { count as f64 * (count as f64).log2() };
        compute_term(self.failing + self.others)
            - compute_term(self.failing)
            - compute_term(self.others)
    }

    /// Returns the decrease in weighted entropy from splitting `subset` off the set.
    pub(crate) fn compute_information_gain(self, subset: ClassCounts) -> f64 {
        let complement = ClassCounts {
            failing: self.failing - subset.failing,
            others: self.others - subset.others,
        };
        self.weighted_entropy() - subset.weighted_entropy() - complement.weighted_entropy()
    }
}

pub(crate) struct DecisionTree {
    pub(crate) root: DecisionNode,
    /// The cluster's builds in each leaf in which they are the majority.
    pub(crate) failing_leaves: Vec<BuildSet>,
    /// Whether no leaf has builds of both classes.
    pub(crate) is_pure: bool,
}

impl DecisionTree {
    /// Among features with equal gain, the first in `features` is used.
    pub(crate) fn fit(
        matrix: &FeatureMatrix,
        features: &[Feature],
        failing: &BuildSet,
        others: &BuildSet,
    ) -> DecisionTree {
        let mut builder = DecisionTreeBuilder {
            matrix,
            features,
            failing_leaves: Vec::new(),
            is_pure: true,
            leaf_count: 1,
        };
        let root = builder.build_node(failing.clone(), others, 0);
        DecisionTree { root, failing_leaves: builder.failing_leaves, is_pure: builder.is_pure }
    }
}

struct DecisionTreeBuilder<'a> {
    matrix: &'a FeatureMatrix,
    features: &'a [Feature],
    failing_leaves: Vec<BuildSet>,
    is_pure: bool,
    leaf_count: usize,
}

impl DecisionTreeBuilder<'_> {
    fn build_node(&mut self, failing: BuildSet, others: &BuildSet, depth: usize) -> DecisionNode {
        let counts = ClassCounts { failing: failing.count_ones(..), others: others.count_ones(..) };
        let mut node = DecisionNode { failing: counts.failing, others: counts.others, split: None };
        let is_mixed = counts.failing > 0 && counts.others > 0;
        if is_mixed
            && depth < MAX_DEPTH
            && self.leaf_count < MAX_LEAF_COUNT
            && let Some(feature) = self.find_best_feature(&failing, others, counts)
        {
            self.leaf_count += 1;
            let matrix = self.matrix;
            let mut build_child = |is_true| {
                let child_failing = matrix.filter_builds(&failing, feature, is_true);
                let child_others = matrix.filter_builds(others, feature, is_true);
                self.build_node(child_failing, &child_others, depth + 1)
            };
            node.split = Some(Box::new(Split {
                symbol: matrix.symbols[feature.symbol_index],
                values: matrix.get_symbol_values(feature, true),
                then: build_child(true),
                otherwise: build_child(false),
            }));
        } else {
            self.is_pure &= !is_mixed;
            if counts.failing > counts.others {
                self.failing_leaves.push(failing);
            }
        }
        node
    }

    fn find_best_feature(
        &self,
        failing: &BuildSet,
        others: &BuildSet,
        counts: ClassCounts,
    ) -> Option<Feature> {
        let mut best_gain = GAIN_EPSILON;
        let mut best_feature = None;
        for &feature in self.features {
            let column = self.matrix.column(feature);
            let gain = counts.compute_information_gain(ClassCounts {
                failing: failing.intersection_count(column),
                others: others.intersection_count(column),
            });
            if gain > best_gain * (1.0 + GAIN_EPSILON) {
                best_gain = gain;
                best_feature = Some(feature);
            }
        }
        best_feature
    }
}
