//! Merges one database into another, without duplicating the builds that both contain.

use super::database::Database;
use crate::base::{Map, Set};
use anyhow::{Context, Result};

impl Database {
    /// Adds the content of `source`, and returns the number of new builds.
    #[tracing::instrument(skip_all)]
    pub(crate) fn merge(&self, source: &Database) -> Result<usize> {
        let setups = source.read_setups()?;
        let rows = source.read_rows()?;
        let reductions = source.read_reductions()?;
        self.atomically(|| {
            // Both maps lead from an id in `source` to the id in `self`.
            let mut setup_ids = Map::default();
            let mut build_ids = Map::default();
            for (id, setup) in &setups {
                setup_ids.insert(*id, self.setup_id(setup)?);
            }
            let mut added_count = 0;
            for row in &rows {
                let setup = *setup_ids.get(&row.setup).context("a build has no setup")?;
                let record = source.read_record(row.id)?;
                let (id, is_new) = self.add(setup, row.role, &row.origin, &record)?;
                if is_new {
                    added_count += 1;
                } else if !record.needs_retry() {
                    self.store_retry(id, &record)?;
                } else if self.read_record(id)?.message != record.message {
                    // A retry has superseded the failure that the label and the cause describe.
                    continue;
                }
                let select = "SELECT finished FROM builds WHERE id = ?";
                let finished: Vec<String> =
                    source.query_rows(select, [row.id], |row| row.get(0))?;
                let update = "UPDATE builds SET label = coalesce(label, ?), \
                              finished = min(finished, ?) WHERE id = ?";
                let parameters = rusqlite::params![row.label, finished.concat(), id];
                self.connection.execute(update, parameters)?;
                build_ids.insert(row.id, id);
            }
            for reduction in &reductions {
                if let Some(&id) = build_ids.get(&reduction.build) {
                    self.add_reduction(id, reduction.cause.as_ref(), reduction.completion_count)?;
                }
            }
            for message in Set::from_iter(rows.iter().filter_map(|row| row.message.as_ref())) {
                self.add_symbol_distances(message, &source.read_symbol_distances(message)?)?;
            }
            Ok(added_count)
        })
    }
}
