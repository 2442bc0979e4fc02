//! Replaces the results that a defect of the machine caused, and the causes inferred from them.

use super::database::Database;
use super::record::{Outcome, Record, Setup};
use crate::build::parse_missing_tool;
use anyhow::Result;
use rusqlite::params;

impl Database {
    /// Returns the id of `setup`. A stored setup that lacked only programs which its builds reported
    /// as missing becomes `setup`, so that installing them keeps the other results.
    ///
    /// `get_revision_without` returns the revision that `setup` has without some programs.
    pub(crate) fn resume_setup(
        &self,
        setup: &Setup,
        get_revision_without: impl Fn(&[&str]) -> String,
    ) -> Result<i64> {
        self.atomically(|| {
            let stored_setups = self.read_setups()?;
            if let Some((id, _)) = stored_setups.iter().find(|(_, stored)| stored == setup) {
                return Ok(*id);
            }
            for (id, stored) in stored_setups {
                let query = "SELECT DISTINCT message FROM builds WHERE setup = ? AND outcome = ?";
                let messages: Vec<String> =
                    self.query_rows(query, params![id, Outcome::MissingTool], |row| row.get(0))?;
                let programs = Vec::from_iter(
                    messages.iter().filter_map(|message| parse_missing_tool(message)),
                );
                if programs.is_empty()
                    || stored
                        != (Setup { revision: get_revision_without(&programs), ..setup.clone() })
                {
                    continue;
                }
                self.connection.execute(
                    "UPDATE setups SET revision = ? WHERE id = ?",
                    params![setup.revision, id],
                )?;
                for message in &messages {
                    self.delete_causes(id, message)?;
                }
                return Ok(id);
            }
            self.setup_id(setup)
        })
    }

    /// Overwrites the result of `build` with `record`, if the stored result needs a retry.
    pub(crate) fn store_retry(&self, build: i64, record: &Record) -> Result<()> {
        self.atomically(|| {
            let stored = self.read_record(build)?;
            if !stored.needs_retry() {
                return Ok(());
            }
            let query = "SELECT setup, role, origin FROM builds WHERE id = ?";
            let (setup, role, origin): (_, _, String) =
                self.connection.query_row(query, [build], |row| row.try_into())?;
            if let Some(message) = &stored.message
                && stored.message != record.message
            {
                self.delete_causes(setup, message)?;
            }
            self.insert_build(Some(build), setup, role, &origin, record)?;
            Ok(())
        })
    }

    /// Deletes the causes of `message`, and the failed reductions that this failure may have masked.
    fn delete_causes(&self, setup: i64, message: &str) -> Result<()> {
        let delete = "DELETE FROM causes WHERE build IN \
                      (SELECT id FROM builds WHERE setup = ? AND (message = ? OR cause IS NULL))";
        self.connection.execute(delete, params![setup, message])?;
        Ok(())
    }
}
