//! The integration tests that need Linux or other tools, or that are slow. `tests/run.sh` runs them.

mod b4;
mod build_cache;
mod build_regression;
mod campaigns;
mod changes;
mod config_files;
mod confirmation;
mod exit_status;
mod generated;
mod incremental;
mod kconfig_syntax;
mod linux_blocks;
mod linux_changes;
mod linux_configurations;
mod linux_kbuild;
mod linux_kconfig;
mod missing_dependency;
mod query;
mod reduction;
mod sampling;
mod sandbox;
mod slow;
mod slurm;
mod stats_export;
#[path = "../support/mod.rs"]
mod support;
