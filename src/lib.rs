//! Finds where Kconfig, the Makefiles and the `#ifdef`s of a tree disagree.
//!
//! A [`tree::Tree`] lists a project's files. [`kconfig::Kconfig`] reads its Kconfig files into one
//! [`kconfig::Spec`] for each architecture, and a [`model::Model`] answers queries about one of
//! those. A query is a list of [`logic::Bit`]s that must be true together.
//!
//! ```
//! use coroner::model::{Model, Stance};
//! use coroner::{kconfig::Kconfig, tree::Tree};
//!
//! let kconfig = Kconfig::load(&Tree::open("corpus/demo".as_ref())?);
//! let mut model = Model::new(&kconfig.specs[0]);
//! let (lamp, pm) = (model.level_of("LAMP".into()), model.level_of("PM".into()));
//! assert!(model.is_possible(&[pm.on, !lamp.on], Stance::Ordinary));
//! assert!(!model.is_possible(&[lamp.on, !pm.on], Stance::Ordinary));
//! # anyhow::Ok(())
//! ```
//!
//! [`project::Project`] adds the Makefiles and the sources: [`project::Project::presence`] and
//! [`project::Project::arms`] return conditions that [`model::Model::bit`] converts to bits.
//! [`rules::check`] finds defects in it, and [`confirm::confirm`] builds them.
//! `examples/check.rs` shows these.
//!
//! A query that exceeds the solver limit unwinds to [`model::within_effort`].
//! The API may change in any release. `docs/architecture.md` describes the modules.

pub mod base;
pub mod cache;
pub mod campaign;
pub mod check;
pub mod cli;
pub mod confirm;
pub mod cpp;
pub mod finding;
pub mod kconfig;
pub mod logic;
pub mod model;
pub mod project;
pub mod rules;
pub mod tree;

mod c;
mod export;
mod mutate;
mod query;
mod regression;
mod report;
mod sema;
mod stats;

// These are public only for the integration tests and the fuzzer.
#[doc(hidden)]
pub mod build;
#[doc(hidden)]
pub mod change;
#[doc(hidden)]
pub mod kbuild;
#[doc(hidden)]
pub mod reduce;
#[doc(hidden)]
pub mod sample;
#[doc(hidden)]
pub mod vcs;
