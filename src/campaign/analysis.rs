//! Computes the clusters of failures, their causes and the masking between them from a database.
//! It reads neither the tree nor the logs.

use super::cause_inference::CauseInference;
use super::cluster::{Cluster, ClusterAnalyzer, ClusterInput};
use super::database::Database;
use super::feature_matrix::{BuildSet, FeatureMatrix};
use super::record::{BuildRow, Label, Outcome, Role};
use crate::base::Map;
use crate::reduce::FailureCause;
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

pub(crate) struct CampaignAnalysis {
    /// The builds that the user requested, in order of completion.
    pub(crate) samples: Vec<BuildRow>,
    /// The number of reduction and masking builds.
    pub(crate) experiment_count: usize,
    pub(crate) experiment_seconds: f64,
    /// Sorted by descending size.
    pub(crate) clusters: Vec<Cluster>,
    pub(crate) masking: Vec<Masking>,
    pub(crate) illegal_combinations: Vec<FailureCause>,
    /// Sorted by [`Assessment`].
    pub(crate) unexplained: Vec<UnexplainedFailures>,
}

/// The builds that match the causes of two clusters, and fail with the message of `first`.
/// Clusters are numbered from 1.
#[derive(Serialize)]
pub(crate) struct Masking {
    pub(crate) first: usize,
    pub(crate) masked: usize,
    #[serde(rename = "builds")]
    pub(crate) build_count: usize,
    /// Whether `masked` never masks `first`.
    pub(crate) dominates: bool,
}

/// The failures of one cluster that have no verified cause and the same assessment.
#[derive(Serialize)]
pub(crate) struct UnexplainedFailures {
    pub(crate) cluster: usize,
    pub(crate) count: usize,
    /// The id of one of the builds, as an example.
    pub(crate) build: i64,
    pub(crate) assessment: Assessment,
}

/// Ordered by descending probability of a real bug.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Assessment {
    LabelledBug,
    LikelyBug,
    UnmetDependencies,
    Flaky,
    LikelyIllegal,
    Environment,
}

/// The sample and masking builds of a database.
struct BuildTable<'a> {
    database: &'a Database,
    rows: Vec<BuildRow>,
    matrix: FeatureMatrix,
}

/// A failure message, and the row indices of the samples that have it.
type FailureGroup<'a> = (&'a str, Vec<usize>);

/// Returns the combinations that Kconfig allows and that the user's labels mark as illegal.
pub(crate) fn infer_illegal_combinations(database: &Database) -> Result<Vec<FailureCause>> {
    if !database.read_rows()?.iter().any(|row| row.label == Some(Label::Illegal)) {
        return Ok(Vec::new());
    }
    Ok(CampaignAnalysis::from_database(database)?.illegal_combinations)
}

impl CampaignAnalysis {
    #[tracing::instrument(skip_all, name = "analyze_campaign")]
    pub(crate) fn from_database(database: &Database) -> Result<CampaignAnalysis> {
        let (reduction_rows, rows): (Vec<BuildRow>, Vec<BuildRow>) =
            database.read_rows()?.into_iter().partition(|row| row.role == Role::Reduction);
        let table = BuildTable { database, matrix: FeatureMatrix::load(database, &rows)?, rows };
        let population = table.select_builds(|row| row.role == Role::Sample);
        let inference = CauseInference::new(&table.matrix, population);
        let groups = table.group_failures();
        let (clusters, illegal_combinations) = table.analyze_clusters(&inference, &groups)?;
        let masking = table.find_masking(&clusters);
        let unexplained = table.rank_unexplained(&clusters, &groups, &illegal_combinations);
        let (samples, masking_rows): (Vec<BuildRow>, Vec<BuildRow>) =
            table.rows.into_iter().partition(|row| row.role == Role::Sample);
        let experiment_seconds =
            reduction_rows.iter().chain(&masking_rows).map(|row| row.seconds).sum();
        Ok(CampaignAnalysis {
            samples,
            experiment_count: reduction_rows.len() + masking_rows.len(),
            experiment_seconds,
            clusters,
            masking,
            illegal_combinations,
            unexplained,
        })
    }

    pub(crate) fn count_failures(&self) -> usize {
        self.clusters.iter().map(|cluster| cluster.builds.len()).sum()
    }

    pub(crate) fn count_outcomes(&self) -> BTreeMap<Outcome, usize> {
        BuildRow::count_outcomes(&self.samples)
    }
}

impl BuildTable<'_> {
    fn select_builds(&self, predicate: impl Fn(&BuildRow) -> bool) -> BuildSet {
        self.matrix.create_set((0..self.rows.len()).filter(|&index| predicate(&self.rows[index])))
    }

    /// Groups the failed samples by message, largest group first.
    fn group_failures(&self) -> Vec<FailureGroup<'_>> {
        let mut indices_by_message = BTreeMap::<&str, Vec<usize>>::new();
        for (index, row) in self.rows.iter().enumerate() {
            if row.role == Role::Sample
                && let Some(message) = &row.message
            {
                indices_by_message.entry(message).or_default().push(index);
            }
        }
        let mut groups = Vec::from_iter(indices_by_message);
        groups.sort_by_key(|(_, row_indices)| std::cmp::Reverse(row_indices.len()));
        groups
    }

    /// Reads configurations from the database if `cause` has an int, hex or string value.
    fn find_matching_builds(&self, cause: &FailureCause) -> Result<BuildSet> {
        if let Some(builds) = self.matrix.find_matching_builds(cause) {
            return Ok(builds);
        }
        let mut tristate_settings = cause.clone();
        tristate_settings.0.retain(|_, values| {
            values.iter().all(|value| ["y", "m", "n"].contains(&value.as_str()))
        });
        let mut builds = self.matrix.find_matching_builds(&tristate_settings).unwrap_or_default();
        for index in Vec::from_iter(builds.ones()) {
            let record = self.database.read_record(self.rows[index].id)?;
            builds.set(index, cause.matches(&record.values));
        }
        Ok(builds)
    }

    /// Returns one cluster for each of `groups`, and the illegal combinations of all clusters.
    fn analyze_clusters(
        &self,
        inference: &CauseInference,
        groups: &[FailureGroup],
    ) -> Result<(Vec<Cluster>, Vec<FailureCause>)> {
        let reductions = self.database.read_reductions()?;
        let mut inputs = Vec::new();
        for (message, row_indices) in groups {
            let mut reduced_causes = Vec::new();
            for reduction in &reductions {
                if reduction.message == *message
                    && let Some(cause) = &reduction.cause
                {
                    reduced_causes.push((cause.clone(), self.find_matching_builds(cause)?));
                }
            }
            let symbol_distances = self.database.read_symbol_distances(message)?;
            inputs.push(ClusterInput { message, row_indices, reduced_causes, symbol_distances });
        }
        let analyzer = ClusterAnalyzer {
            rows: &self.rows,
            inference,
            labelled_bugs: self.select_builds(|row| row.label == Some(Label::Bug)),
        };
        let (clusters, illegal_combinations): (Vec<Cluster>, Vec<Vec<FailureCause>>) =
            inputs.into_par_iter().map(|input| analyzer.analyze_cluster(input)).unzip();
        Ok((clusters, illegal_combinations.concat()))
    }

    fn find_masking(&self, clusters: &[Cluster]) -> Vec<Masking> {
        let cluster_numbers: Map<&str, usize> =
            clusters.iter().map(|cluster| cluster.message.as_str()).zip(1..).collect();
        let mut build_counts = BTreeMap::<(usize, usize), usize>::new();
        for (cluster, masked) in clusters.iter().zip(1..) {
            // A statistical cause is unreliable if a passing build matches it, or only one failure.
            let reliable_causes = cluster.causes.iter().filter(|cause| {
                cause.verified || cause.passing_count == 0 && cause.explained_count > 1
            });
            let row_indices = reliable_causes.flat_map(|cause| cause.matching_builds.ones());
            for index in self.matrix.create_set(row_indices).ones() {
                if let Some(message) = &self.rows[index].message
                    && let Some(&first) = cluster_numbers.get(message.as_str())
                    && first != masked
                {
                    *build_counts.entry((first, masked)).or_default() += 1;
                }
            }
        }
        let create_masking = |(&(first, masked), &build_count)| Masking {
            first,
            masked,
            build_count,
            dominates: !build_counts.contains_key(&(masked, first)),
        };
        build_counts.iter().map(create_masking).collect()
    }

    fn rank_unexplained(
        &self,
        clusters: &[Cluster],
        groups: &[FailureGroup],
        illegal_combinations: &[FailureCause],
    ) -> Vec<UnexplainedFailures> {
        let illegal_builds = Vec::from_iter(
            illegal_combinations.iter().filter_map(|cause| self.matrix.find_matching_builds(cause)),
        );
        let mut ranked = BTreeMap::<(Assessment, usize), Vec<i64>>::new();
        for ((cluster, (_, row_indices)), cluster_number) in clusters.iter().zip(groups).zip(1..) {
            for &index in row_indices {
                if cluster.causes.iter().any(|cause| cause.verified && cause.matching_builds[index])
                {
                    continue;
                }
                let row = &self.rows[index];
                let assessment = match row.label {
                    Some(Label::Illegal) => continue,
                    Some(Label::Bug) => Assessment::LabelledBug,
                    None if row.outcome.is_environment() => Assessment::Environment,
                    None if illegal_builds.iter().any(|builds| builds[index]) => {
                        Assessment::LikelyIllegal
                    }
                    None if row.outcome == Outcome::Flaky => Assessment::Flaky,
                    None if row.has_unmet_dependencies => Assessment::UnmetDependencies,
                    None => Assessment::LikelyBug,
                };
                ranked.entry((assessment, cluster_number)).or_default().push(row.id);
            }
        }
        let summarize_group = |((assessment, cluster), builds): (_, Vec<i64>)| {
            UnexplainedFailures { cluster, count: builds.len(), build: builds[0], assessment }
        };
        ranked.into_iter().map(summarize_group).collect()
    }
}
