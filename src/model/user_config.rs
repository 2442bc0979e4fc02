//! A configuration file that the user supplies.

use super::Model;
use super::configuration::Configuration;
use super::inputs::Probes;
use crate::base::{ArchitectureId, Name};
use crate::kconfig::Spec;
use crate::kconfig::dotconfig::Answers;

/// A user's configuration as `conf` would read it on the machine that wrote it.
pub(crate) struct UserConfig<'a> {
    pub(crate) file: String,
    pub(crate) architecture: ArchitectureId,
    pub(crate) spec: &'a Spec,
    pub(crate) probes: Probes,
    /// The settings as the file contains them.
    pub(crate) written: Answers,
    /// The settings after `conf` has resolved them.
    pub(crate) resolved: Answers,
}

impl<'a> UserConfig<'a> {
    pub(crate) fn new(
        file: String,
        architecture: ArchitectureId,
        spec: &'a Spec,
        alias: Name,
        written: Answers,
    ) -> UserConfig<'a> {
        let probes = Model::infer_probes(spec, alias, &written);
        let fixed_point = Configuration::compute_fixed_point(spec, &probes, &written);
        UserConfig { file, architecture, spec, probes, written, resolved: fixed_point }
    }

    pub(crate) fn to_configuration(&self) -> Configuration<'_> {
        Configuration::new(self.spec, &self.probes, &self.resolved)
    }
}
