//! Counts blocks and defects by subsystem, and measures the model. `docs/research.md` says exactly
//! what is counted.

mod branches;
mod size;

pub(crate) use branches::find_branch_defects;
pub(crate) use size::ModelSize;

use crate::base::{Location, Name, path};
use crate::cpp::DirectiveKind;
use crate::finding::{BlockDefect, Cause, Claim, Finding};
use crate::project::Project;
use crate::tree::Scope;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Counting {
    /// The findings of dead-block and undead-block
    Findings,
    /// Every branch that is dead or undead on all architectures, as undertaker counts
    Arms,
    /// Every branch that is dead or undead on at least one architecture that builds its file
    Architectures,
}

pub(crate) struct Defect {
    pub(crate) location: Location,
    pub(crate) is_dead: bool,
    pub(crate) cause: Cause,
    pub(crate) is_confirmed: bool,
}

impl From<&Finding> for Defect {
    fn from(finding: &Finding) -> Defect {
        let is_dead = matches!(finding.claim, Claim::Branch { defect: BlockDefect::Dead, .. });
        Defect {
            location: finding.location,
            is_dead,
            cause: finding.cause,
            is_confirmed: finding.is_confirmed(),
        }
    }
}

pub(crate) const COLUMNS: [&str; 11] = [
    "blocks",
    "logic",
    "symbolic",
    "dead",
    "undead",
    "code",
    "kconfig",
    "kbuild",
    "missing",
    "confirmed",
    "unconfirmed",
];

#[derive(Clone, Default)]
pub(crate) struct Row {
    pub(crate) subsystem: String,
    /// One count for each of [`COLUMNS`].
    pub(crate) counts: [usize; COLUMNS.len()],
}

impl Row {
    fn add(&mut self, column: &str, count: usize) {
        if let Some(index) = COLUMNS.iter().position(|name| *name == column) {
            self.counts[index] += count;
        }
    }
}

impl Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let counts = COLUMNS.into_iter().zip(self.counts.map(serde_json::Value::from));
        serializer
            .collect_map([("subsystem", self.subsystem.as_str().into())].into_iter().chain(counts))
    }
}

/// A finding that a revision adds or removes.
#[derive(Serialize)]
pub(crate) struct FindingChange {
    pub(crate) rule: &'static str,
    #[serde(flatten)]
    pub(crate) location: Location,
    pub(crate) message: String,
}

/// The statistics of one revision.
#[derive(Serialize)]
pub(crate) struct RevisionStats {
    /// Empty for the working tree.
    pub(crate) revision: String,
    pub(crate) counting: Counting,
    pub(crate) rows: Vec<Row>,
    pub(crate) total: Row,
    pub(crate) refuted: usize,
    pub(crate) model: ModelSize,
    #[serde(rename = "came")]
    pub(crate) added: Vec<FindingChange>,
    #[serde(rename = "went")]
    pub(crate) removed: Vec<FindingChange>,
}

/// Returns a row for each subsystem, and the total. With `depth`, subsystems are the directories at
/// that depth. Otherwise the dialect defines them.
pub(crate) fn count_by_subsystem(
    project: &Project,
    scope: &Scope,
    defects: &[Defect],
    depth: Option<usize>,
) -> (Vec<Row>, Row) {
    let subsystems = &project.tree.dialect.subsystems;
    let uses_subsystems = !subsystems.is_empty() && depth.is_none();
    // The key sorts the row "other" last.
    let get_row_key = |file: Name| {
        let mut directory = path::parent_directory(file.as_str());
        let separator_index = depth.unwrap_or(1).saturating_sub(1);
        if let Some((end, _)) = directory.match_indices('/').nth(separator_index) {
            directory = &directory[..end];
        }
        let is_other = directory.is_empty()
            || uses_subsystems && !subsystems.iter().any(|name| name == directory);
        (is_other, if is_other { "other" } else { directory })
    };
    let mut rows = BTreeMap::<_, Row>::new();
    let mut total = Row { subsystem: "total".into(), ..Row::default() };
    let mut add = |file: Name, column: &str, count: usize| {
        let key = get_row_key(file);
        rows.entry(key)
            .or_insert_with(|| Row { subsystem: key.1.into(), ..Row::default() })
            .add(column, count);
        total.add(column, count);
    };
    for (file, scan) in
        project.scans.iter_enumerated().filter(|(_, scan)| !scan.directives.is_empty())
    {
        let is_in_scope = scope.architectures.is_empty()
            || project.list_architectures(file).iter().any(|&id| scope.has_architecture(id));
        if scope.has_path(&project.path(file)) && is_in_scope {
            let branches = scan.directives.iter().filter(|directive| {
                matches!(
                    directive.kind,
                    DirectiveKind::If(_) | DirectiveKind::Elif(_) | DirectiveKind::Else
                )
            });
            add(project.path(file), "blocks", branches.count());
        }
    }
    for defect in defects {
        let class = if defect.cause == Cause::Missing { "symbolic" } else { "logic" };
        let kind = if defect.is_dead { "dead" } else { "undead" };
        let cause = format!("{:?}", defect.cause).to_lowercase();
        let status = if defect.is_confirmed { "confirmed" } else { "unconfirmed" };
        for column in [class, kind, &cause, status] {
            add(defect.location.path, column, 1);
        }
    }
    (rows.into_values().collect(), total)
}
