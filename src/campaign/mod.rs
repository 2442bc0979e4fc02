//! Build campaigns: builds many configurations, stores the results, and finds the cause of each
//! failure, by delta debugging during the campaign and by statistics afterwards.

pub(crate) mod analysis;
mod build_oracle;
mod candidate_symbols;
mod cause_inference;
mod cluster;
mod command_oracle;
mod database;
mod decision_tree;
mod executor;
mod feature_matrix;
mod merge;
mod random;
mod record;
mod retry;
mod revision;
mod run;
pub(crate) mod slurm;
mod targets;

pub(crate) use build_oracle::ReductionReport;
pub(crate) use cluster::{Cluster, Explanation};
pub use database::Database;
pub(crate) use decision_tree::DecisionNode;
pub(crate) use executor::{Backend, Executor};
pub(crate) use record::{BuildRow, Label};
pub use record::{Outcome, Record, Role, Setup};
pub(crate) use revision::InputRevision;
pub(crate) use run::{Campaign, Samples};
pub(crate) use slurm::task::run_task;
pub(crate) use targets::MakeTargets;
