//! The integration tests that need only cc, make and git. `cargo test` runs them.

mod build_regression;
mod c_differential;
mod campaign_results;
mod campaigns;
mod change_rules;
mod changes;
mod command_line;
mod config_files;
mod confirmation;
mod corpus;
mod exit_status;
mod file_listing;
mod git;
mod grammar;
mod incremental;
mod kconfig_syntax;
mod layering;
mod makefiles;
mod missing_dependency;
mod patch_input;
mod preprocessor;
mod query;
mod reduction;
mod reports;
mod robustness;
mod sampling;
mod sandbox;
mod snapshots;
mod stats_export;
#[path = "../support/mod.rs"]
mod support;
