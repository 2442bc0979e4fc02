//! The tristate values of all builds, as one bit set of builds for each feature.

use super::database::Database;
use super::record::BuildRow;
use crate::base::{Map, Name};
use crate::reduce::FailureCause;
use anyhow::Result;
use fixedbitset::{Block, FixedBitSet};
use rayon::prelude::*;

/// A set of row indices.
pub(crate) type BuildSet = FixedBitSet;

/// A predicate on one symbol: that it is `y` if `tests_yes`, and otherwise that it is enabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Feature {
    pub(crate) symbol_index: usize,
    pub(crate) tests_yes: bool,
}

/// One value for each of a symbol's two features.
#[derive(Clone)]
struct FeaturePair<T> {
    enabled: T,
    yes: T,
}

pub(crate) struct FeatureMatrix {
    pub(crate) symbols: Vec<Name>,
    symbol_indices: Map<Name, usize>,
    /// Indexed like `symbols`.
    columns: Vec<FeaturePair<BuildSet>>,
    pub(crate) row_count: usize,
}

impl FeatureMatrix {
    /// `rows` must be sorted by id.
    pub(crate) fn load(database: &Database, rows: &[BuildRow]) -> Result<FeatureMatrix> {
        const BLOCK_BITS: usize = Block::BITS as usize;
        let symbols = database.read_symbols()?;
        let row_count = rows.len();
        // A band holds one block of each column contiguously, for cache locality while reading.
        let empty_band: FeaturePair<Vec<Block>> =
            FeaturePair { enabled: vec![0; symbols.len()], yes: vec![0; symbols.len()] };
        let mut bands = vec![empty_band; row_count.div_ceil(BLOCK_BITS)];
        database.visit_levels(|build, levels| {
            if let Ok(row_index) = rows.binary_search_by_key(&build, |row| row.id) {
                let FeaturePair { enabled, yes } = &mut bands[row_index / BLOCK_BITS];
                let shift = row_index % BLOCK_BITS;
                for ((enabled, yes), &letter) in enabled.iter_mut().zip(yes).zip(levels) {
                    *enabled |= Block::from(letter == b'y' || letter == b'm') << shift;
                    *yes |= Block::from(letter == b'y') << shift;
                }
            }
            Ok(())
        })?;
        let collect_columns = |symbol_index: usize| {
            let enabled_blocks = bands.iter().map(|band| band.enabled[symbol_index]);
            let yes_blocks = bands.iter().map(|band| band.yes[symbol_index]);
            FeaturePair {
                enabled: BuildSet::with_capacity_and_blocks(row_count, enabled_blocks),
                yes: BuildSet::with_capacity_and_blocks(row_count, yes_blocks),
            }
        };
        let columns = (0..symbols.len()).into_par_iter().map(collect_columns).collect();
        let symbol_indices = symbols.iter().copied().zip(0..).collect();
        Ok(FeatureMatrix { symbols, symbol_indices, columns, row_count })
    }

    /// The builds in which `feature` is true.
    pub(crate) fn column(&self, feature: Feature) -> &BuildSet {
        let pair = &self.columns[feature.symbol_index];
        if feature.tests_yes { &pair.yes } else { &pair.enabled }
    }

    /// A symbol has the feature with `tests_yes` only if it is `m` in some build.
    pub(crate) fn list_features(&self) -> Vec<Feature> {
        let mut features = Vec::new();
        for (symbol_index, pair) in self.columns.iter().enumerate() {
            features.push(Feature { symbol_index, tests_yes: false });
            if pair.enabled != pair.yes {
                features.push(Feature { symbol_index, tests_yes: true });
            }
        }
        features
    }

    /// Returns the symbol values for which `feature` equals `is_true`.
    pub(crate) fn get_symbol_values(
        &self,
        feature: Feature,
        is_true: bool,
    ) -> &'static [&'static str] {
        let FeaturePair { enabled, yes } = &self.columns[feature.symbol_index];
        match (feature.tests_yes, is_true) {
            (false, false) => &["n"],
            (true, false) => &["n", "m"],
            (false, true) if yes.is_clear() => &["m"],
            (false, true) if enabled != yes => &["y", "m"],
            (_, true) => &["y"],
        }
    }

    pub(crate) fn create_set(&self, row_indices: impl Iterator<Item = usize>) -> BuildSet {
        let mut builds = BuildSet::with_capacity(self.row_count);
        builds.extend(row_indices);
        builds
    }

    fn create_full_set(&self) -> BuildSet {
        let mut builds = BuildSet::with_capacity(self.row_count);
        builds.insert_range(..);
        builds
    }

    /// Returns the subset of `builds` in which `feature` equals `is_true`.
    pub(crate) fn filter_builds(
        &self,
        builds: &BuildSet,
        feature: Feature,
        is_true: bool,
    ) -> BuildSet {
        let mut subset = builds.clone();
        if is_true {
            subset.intersect_with(self.column(feature));
        } else {
            subset.difference_with(self.column(feature));
        }
        subset
    }

    /// Returns `None` if `cause` has an int, hex or string value, which the matrix does not load.
    pub(crate) fn find_matching_builds(&self, cause: &FailureCause) -> Option<BuildSet> {
        let mut matching = self.create_full_set();
        let empty = BuildSet::with_capacity(self.row_count);
        for (name, values) in &cause.0 {
            let pair = self.symbol_indices.get(name).map(|&index| &self.columns[index]);
            let enabled = pair.map_or(&empty, |pair| &pair.enabled);
            let yes = pair.map_or(&empty, |pair| &pair.yes);
            let mut allowed = empty.clone();
            for value in values {
                allowed |= match value.as_str() {
                    "y" => yes.clone(),
                    "m" => enabled ^ yes,
                    "n" => enabled ^ &self.create_full_set(),
                    _ => return None,
                };
            }
            matching &= allowed;
        }
        Some(matching)
    }
}
