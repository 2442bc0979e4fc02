//! The output of a rule, before confirmation.

use super::fingerprint::Fingerprint;
use super::{Claim, ErrorSite, RuleMetadata};
use crate::base::{ArchitectureId, Condition, Location, Name};
use crate::model::Note;
use serde::Serialize;

/// The smallest set of constraints that proves a finding. Each variant adds to the previous one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    /// The `#if` conditions alone.
    Code,
    /// Adds the Kconfig model.
    Kconfig,
    /// Adds the file's presence condition.
    Kbuild,
    /// Adds that undefined symbols are disabled.
    Missing,
}

/// A defect that a rule has derived statically, and that no build has tested yet.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub rule: &'static RuleMetadata,
    pub(crate) cause: Cause,
    /// Whether it has the level of a warning, whatever its rule's is.
    pub(crate) is_warning: bool,
    pub location: Location,
    pub(crate) symbols: Vec<Name>,
    /// The C identifier that the finding concerns.
    pub(crate) identifier: Option<Name>,
    /// The affected architectures, in ascending order.
    pub(crate) architectures: Vec<ArchitectureId>,
    /// The element of `architectures` that the explanation and the confirmation prefer.
    pub(crate) primary_architecture: ArchitectureId,
    /// The assignments that expose the defect, with values in `.config` syntax.
    pub(crate) config: Vec<(Name, String)>,
    pub message: String,
    /// The text that is printed under the source line at `location`.
    pub(crate) label: String,
    /// The other source lines that contribute to the defect.
    pub(crate) notes: Vec<Note>,
    pub(crate) help: Option<String>,
    pub(crate) claim: Claim,
    pub(crate) fingerprint: Fingerprint,
}

impl Candidate {
    pub(crate) fn new(rule: &'static RuleMetadata, location: Location, claim: Claim) -> Candidate {
        Candidate {
            rule,
            cause: Cause::Kconfig,
            is_warning: false,
            location,
            symbols: Vec::new(),
            identifier: None,
            architectures: Vec::new(),
            primary_architecture: ArchitectureId::default(),
            config: Vec::new(),
            message: String::new(),
            label: String::new(),
            notes: Vec::new(),
            help: None,
            claim,
            fingerprint: Fingerprint::default(),
        }
    }

    /// Returns whether the defect is due to an undefined symbol.
    pub(crate) fn is_symbolic(&self) -> bool {
        self.cause == Cause::Missing
    }

    pub(crate) fn class(&self) -> &'static str {
        if self.is_symbolic() { "symbolic" } else { "logic" }
    }

    /// Returns an empty slice unless the candidate predicts a build error.
    pub(crate) fn get_error_sites(&self) -> &[ErrorSite] {
        match &self.claim {
            Claim::BuildErrors(sites) => sites,
            _ => &[],
        }
    }

    /// Returns the identifier of each diagnostic that the candidate predicts, with the condition
    /// under which a build prints it.
    pub fn list_predicted_diagnostics(&self) -> Vec<(Name, &Condition)> {
        self.get_error_sites().iter().map(|site| (site.identifier, &site.condition)).collect()
    }

    /// Makes `architecture` the only affected architecture.
    pub(crate) fn set_architecture(&mut self, architecture: ArchitectureId) {
        self.architectures = vec![architecture];
        self.primary_architecture = architecture;
    }

    /// Takes the location, the identifier and the texts from `site`.
    pub(crate) fn set_error_site(&mut self, site: ErrorSite) {
        self.location = site.location;
        self.identifier = Some(site.identifier);
        self.message = site.message;
        self.label = site.label;
        self.notes = site.notes;
    }
}
