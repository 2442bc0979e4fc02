//! The SQLite file of a campaign. Each result is one transaction, and storing it is idempotent.

use super::record::{BuildRow, Label, Outcome, Record, Role, Setup};
use crate::base::{Map, Name};
use crate::build::{BuildStep, ExitReason};
use crate::kconfig::dotconfig;
use crate::kconfig::dotconfig::Answers;
use crate::reduce::FailureCause;
use anyhow::{Context, Result, ensure};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, Transaction, TransactionBehavior, params};
use std::cell::RefCell;
use std::io::Read;
use std::path::Path;

const APPLICATION_ID: [u8; 4] = *b"CRNR";
const FORMAT_VERSION: u32 = 1;

/// Stores each enum as the name of its variant in JSON.
macro_rules! impl_sql_as_variant_name {
    ($($enum_type:ty),*) => {$(
        impl ToSql for $enum_type {
            fn to_sql(&self, destination: Assign) -> rusqlite::Result<()> {
                crate::base::get_variant_name(self).to_sql(destination)
            }
        }

        impl FromSql for $enum_type {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                serde_json::from_value(value.as_str()?.into()).map_err(FromSqlError::other)
            }
        }
    )*};
}
impl_sql_as_variant_name!(Role, Outcome, Label, BuildStep);

pub struct Database {
    pub(super) connection: Connection,
    symbol_cache: RefCell<SymbolTableCache>,
}

/// A prefix of the table `options`, which is append-only.
#[derive(Default)]
struct SymbolTableCache {
    names: Vec<Name>,
    indices: Map<Name, usize>,
}

/// The result of reducing one build's failure.
pub(crate) struct ReductionRecord {
    pub(crate) build: i64,
    pub(crate) setup: i64,
    pub(crate) message: String,
    /// `None` if the reduction found no exact cause.
    pub(crate) cause: Option<FailureCause>,
    pub(crate) completion_count: i64,
}

pub(super) fn has_campaign_header(content: &[u8]) -> bool {
    content.starts_with(b"SQLite format 3\0") && content.get(68..72) == Some(&APPLICATION_ID)
}

/// Reads only the header, because opening `file` with SQLite can modify it.
fn check_header(file: &Path) -> Result<()> {
    let mut header = Vec::new();
    std::fs::File::open(file)?.take(100).read_to_end(&mut header)?;
    ensure!(has_campaign_header(&header) || header.is_empty(), "it is not a campaign database");
    let format = header
        .get(60..64)
        .map_or(Ok(FORMAT_VERSION), |bytes| bytes.try_into().map(u32::from_be_bytes))?;
    ensure!(
        format == FORMAT_VERSION,
        "it has format {format}, and this coroner reads format {FORMAT_VERSION}; use a newer release"
    );
    Ok(())
}

impl Database {
    pub(crate) fn open(file: &Path) -> Result<Database> {
        Database::connect(file, false).with_context(|| format!("cannot open {}", file.display()))
    }

    /// Opens `file`, and creates it if it does not exist.
    pub fn create(file: &Path) -> Result<Database> {
        Database::connect(file, true).with_context(|| format!("cannot open {}", file.display()))
    }

    fn connect(file: &Path, may_create: bool) -> Result<Database> {
        if !may_create || file.exists() {
            check_header(file)?;
        }
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, may_create);
        // An absolute path keeps SQLite from interpreting a name such as `:memory:`.
        let connection = Connection::open_with_flags(std::path::absolute(file)?, flags)?;
        connection.busy_timeout(std::time::Duration::from_secs(3600))?;
        let database = Database { connection, symbol_cache: Default::default() };
        let is_new = || {
            database
                .connection
                .pragma_query_value(None, "user_version", |row| Ok(row.get::<_, u32>(0)? == 0))
        };
        if is_new()? {
            ensure!(may_create, "it is empty, and not a campaign database");
            database.atomically(|| {
                if is_new()? {
                    database.connection.execute_batch(include_str!("schema.sql"))?;
                    database.connection.pragma_update(
                        None,
                        "application_id",
                        i32::from_be_bytes(APPLICATION_ID),
                    )?;
                    database.connection.pragma_update(None, "user_version", FORMAT_VERSION)?;
                }
                Ok(())
            })?;
        }
        Ok(database)
    }

    /// Runs `operation` in a transaction. A nested call joins the outer transaction.
    pub fn atomically<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return operation();
        }
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let result = operation().and_then(|result| Ok(transaction.commit().map(|()| result)?));
        if result.is_err() {
            // The rollback may have removed cached symbols.
            self.symbol_cache.take();
        }
        result.context("cannot write to the database")
    }

    pub(super) fn query_rows<T>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        parse_row: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(query)?;
        Ok(statement.query_map(parameters, parse_row)?.collect::<Result<_, _>>()?)
    }

    /// Returns the id of `setup`, and inserts it if it is new.
    pub fn setup_id(&self, setup: &Setup) -> Result<i64> {
        let Setup { revision, architecture, toolchain, targets, command, prefix } = setup;
        let query = "INSERT INTO setups VALUES (NULL, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET revision = revision RETURNING id";
        let values = [revision, architecture, toolchain, targets, command, prefix];
        self.atomically(|| Ok(self.connection.query_row(query, values, |row| row.get(0))?))
    }

    pub(crate) fn read_setups(&self) -> Result<Vec<(i64, Setup)>> {
        self.query_rows("SELECT * FROM setups ORDER BY id", [], |row| {
            let [revision, architecture, toolchain, targets, command, prefix] =
                [1, 2, 3, 4, 5, 6].map(|column| row.get(column).unwrap_or_default());
            Ok((row.get(0)?, Setup { revision, architecture, toolchain, targets, command, prefix }))
        })
    }

    /// Loads the symbols that were added since the last call, also by other processes.
    fn refresh_symbol_cache(&self) -> Result<()> {
        let SymbolTableCache { names, indices } = &mut *self.symbol_cache.borrow_mut();
        let query = "SELECT name FROM options WHERE position > ? ORDER BY position";
        for name in self.query_rows(query, [names.len() as i64], |row| {
            Ok(Name::from(row.get_ref(0)?.as_str()?))
        })? {
            indices.insert(name, names.len());
            names.push(name);
        }
        Ok(())
    }

    /// Returns the symbols in the order of the letters in the column `levels`.
    pub(crate) fn read_symbols(&self) -> Result<Vec<Name>> {
        self.refresh_symbol_cache()?;
        Ok(self.symbol_cache.borrow().names.clone())
    }

    pub(super) fn intern_symbol(&self, name: Name) -> Result<usize> {
        if let Some(&index) = self.symbol_cache.borrow().indices.get(&name) {
            return Ok(index);
        }
        self.connection
            .prepare_cached("INSERT OR IGNORE INTO options (name) VALUES (?)")?
            .execute([name.as_str()])?;
        self.refresh_symbol_cache()?;
        Ok(self.symbol_cache.borrow().indices[&name])
    }

    /// Returns the build's id, and whether it is new.
    pub fn add(
        &self,
        setup: i64,
        role: Role,
        origin: &str,
        record: &Record,
    ) -> Result<(i64, bool)> {
        self.atomically(|| {
            let digest = format!("{:032x}", record.values.compute_digest());
            let query = "SELECT id FROM builds WHERE (setup, role, origin, digest) = (?, ?, ?, ?)";
            let existing =
                self.query_rows(query, params![setup, role, origin, digest], |row| row.get(0))?;
            match existing.first() {
                Some(&id) => Ok((id, false)),
                None => Ok((self.insert_build(None, setup, role, origin, record)?, true)),
            }
        })
    }

    /// Stores a build under a new id, or overwrites the result of the build `id`. Returns the id.
    pub(super) fn insert_build(
        &self,
        id: Option<i64>,
        setup: i64,
        role: Role,
        origin: &str,
        record: &Record,
    ) -> Result<i64> {
        let mut levels = Vec::new();
        let mut scalar_values = Answers::default();
        for setting in record.values.settings() {
            match *setting.value.as_bytes() {
                [letter @ (b'y' | b'm' | b'n')] => {
                    let index = self.intern_symbol(setting.name)?;
                    levels.resize(levels.len().max(index + 1), b'-');
                    levels[index] = letter;
                }
                _ => scalar_values.set(setting.name, &setting.value),
            }
        }
        let status = match record.exit_reason {
            ExitReason::Exit(status) => Some(status),
            ExitReason::Signal(number) => Some(-number),
            ExitReason::TimedOut => None,
        };
        // A label applies to one failure, so it is kept only if the message is unchanged.
        let insert = "INSERT OR REPLACE INTO builds (id, setup, role, origin, digest, outcome, message, step, \
                      status, seconds, image_bytes, has_unmet, label) \
                      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, \
                      (SELECT label FROM builds WHERE id = ?1 AND message = ?7))";
        let columns = params![
            id,
            setup,
            role,
            origin,
            format!("{:032x}", record.values.compute_digest()),
            record.outcome,
            record.message,
            record.step,
            status,
            record.seconds,
            record.image_bytes.map(|bytes| bytes as i64),
            record.log.contains("unmet direct dependencies"),
        ];
        self.connection.execute(insert, columns)?;
        let id = self.connection.last_insert_rowid();
        let configuration = params![id, String::from_utf8(levels)?, scalar_values.to_text("")];
        self.connection
            .execute("INSERT OR REPLACE INTO configurations VALUES (?, ?, ?)", configuration)?;
        self.connection
            .execute("INSERT OR REPLACE INTO logs VALUES (?, ?)", params![id, record.log])?;
        Ok(id)
    }

    pub(crate) fn read_rows(&self) -> Result<Vec<BuildRow>> {
        let query = "SELECT id, setup, role, origin, outcome, message, label, seconds, image_bytes, has_unmet FROM builds ORDER BY id";
        self.query_rows(query, [], |row| {
            Ok(BuildRow {
                id: row.get(0)?,
                setup: row.get(1)?,
                role: row.get(2)?,
                origin: row.get(3)?,
                outcome: row.get(4)?,
                message: row.get(5)?,
                label: row.get(6)?,
                seconds: row.get(7)?,
                image_bytes: row.get(8)?,
                has_unmet_dependencies: row.get(9)?,
            })
        })
    }

    pub(crate) fn find_build(&self, setup: i64, role: Role, origin: &str) -> Result<Option<i64>> {
        let query = "SELECT id FROM builds WHERE (setup, role, origin) = (?, ?, ?) LIMIT 1";
        Ok(self.query_rows(query, params![setup, role, origin], |row| row.get(0))?.pop())
    }

    pub(crate) fn read_record(&self, build: i64) -> Result<Record> {
        let query = "SELECT levels, texts, outcome, message, step, status, seconds, image_bytes, log FROM builds \
                     JOIN configurations ON configurations.build = id JOIN logs ON logs.build = id WHERE id = ?";
        let names = self.read_symbols()?;
        let parse_row = |row: &rusqlite::Row| {
            let mut values = Answers::parse(&dotconfig::encode(row.get_ref(1)?.as_str()?), "");
            for (&name, letter) in names.iter().zip(row.get_ref(0)?.as_str()?.chars()) {
                if letter != '-' {
                    values.set(name, letter);
                }
            }
            let exit_reason = match row.get::<_, Option<i32>>(5)? {
                Some(status @ 0..) => ExitReason::Exit(status),
                Some(negative) => ExitReason::Signal(negative.saturating_neg()),
                None => ExitReason::TimedOut,
            };
            let image_bytes = row.get::<_, Option<i64>>(7)?.map(|bytes| bytes as u64);
            Ok(Record {
                values,
                outcome: row.get(2)?,
                message: row.get(3)?,
                step: row.get(4)?,
                exit_reason,
                seconds: row.get(6)?,
                image_bytes,
                log: row.get(8)?,
            })
        };
        self.query_rows(query, [build], parse_row)?
            .pop()
            .with_context(|| format!("there is no build {build}"))
    }

    /// Returns the `.config` of `build`.
    pub(crate) fn read_config(&self, build: i64) -> Result<String> {
        let query =
            "SELECT prefix FROM setups JOIN builds ON setup = setups.id WHERE builds.id = ?";
        let prefix: Vec<String> = self.query_rows(query, [build], |row| row.get(0))?;
        Ok(self.read_record(build)?.values.to_text(&prefix.concat()))
    }

    /// Calls `visit` with the id and the column `levels` of each build, in order of id.
    pub(crate) fn visit_levels(
        &self,
        mut visit: impl FnMut(i64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut statement =
            self.connection.prepare("SELECT build, levels FROM configurations ORDER BY build")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            visit(row.get(0)?, row.get_ref(1)?.as_bytes()?)?;
        }
        Ok(())
    }

    pub(crate) fn add_reduction(
        &self,
        build: i64,
        cause: Option<&FailureCause>,
        completion_count: i64,
    ) -> Result<()> {
        let values =
            params![build, cause.map(serde_json::to_string).transpose()?, completion_count];
        self.atomically(|| {
            self.connection.execute("INSERT OR IGNORE INTO causes VALUES (?, ?, ?)", values)?;
            Ok(())
        })
    }

    pub(crate) fn read_reductions(&self) -> Result<Vec<ReductionRecord>> {
        let query = "SELECT id, setup, message, cause, completions FROM causes JOIN builds ON id = build ORDER BY message, origin";
        self.query_rows(query, [], |row| {
            let cause = row.get_ref(3)?.as_str_or_null()?.map(serde_json::from_str).transpose();
            let cause = cause.map_err(FromSqlError::other)?;
            Ok(ReductionRecord {
                build: row.get(0)?,
                setup: row.get(1)?,
                message: row.get(2)?,
                cause,
                completion_count: row.get(4)?,
            })
        })
    }

    pub(crate) fn add_symbol_distances(
        &self,
        message: &str,
        distances: &Map<Name, u8>,
    ) -> Result<()> {
        let query = "INSERT INTO suspects VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET distance = min(distance, excluded.distance)";
        self.atomically(|| {
            let mut insert = self.connection.prepare_cached(query)?;
            for (name, distance) in distances {
                insert.execute(params![message, name.as_str(), distance])?;
            }
            Ok(())
        })
    }

    pub(crate) fn read_symbol_distances(&self, message: &str) -> Result<Map<Name, u8>> {
        let parse_row =
            |row: &rusqlite::Row| Ok((Name::from(row.get_ref(0)?.as_str()?), row.get(1)?));
        Ok(Map::from_iter(self.query_rows(
            "SELECT option, distance FROM suspects WHERE message = ?",
            [message],
            parse_row,
        )?))
    }

    pub(crate) fn set_label(&self, build: i64, label: Option<Label>) -> Result<()> {
        self.connection
            .execute("UPDATE builds SET label = ? WHERE id = ?", params![label, build])?;
        Ok(())
    }

    pub(crate) fn set_outcome(&self, build: i64, outcome: Outcome) -> Result<()> {
        self.connection
            .execute("UPDATE builds SET outcome = ? WHERE id = ?", params![outcome, build])?;
        Ok(())
    }
}
