//! The valid configurations of one architecture with one toolchain.

use crate::base::{ArchitectureId, Condition, Name};
use crate::kconfig::Spec;
use crate::kconfig::ast::Tristate;
use crate::kconfig::dotconfig::Answers;
use crate::logic::Bit;
use crate::model::{Configuration, Model, Probes, Sample};
use crate::project::Project;
use std::sync::OnceLock;

pub struct ConfigSpace<'a> {
    pub(crate) project: &'a Project,
    pub(crate) architecture: ArchitectureId,
    /// The value of `ARCH`.
    pub(crate) alias: Name,
    pub spec: &'a Spec,
    pub(crate) probes: Probes,
    /// Indexed by `Tristate`.
    uniform_answers: [OnceLock<Answers>; 3],
}

impl<'a> ConfigSpace<'a> {
    pub fn new(
        project: &'a Project,
        architecture: ArchitectureId,
        alias: Name,
        probes: Probes,
    ) -> Self {
        let spec = &project.kconfig.specs[architecture];
        ConfigSpace {
            project,
            architecture,
            alias,
            spec,
            probes,
            uniform_answers: Default::default(),
        }
    }

    /// Returns the space of `spec` for the same architecture and toolchain.
    pub(crate) fn with_spec(&self, spec: &'a Spec) -> Self {
        ConfigSpace {
            spec,
            ..ConfigSpace::new(self.project, self.architecture, self.alias, self.probes.clone())
        }
    }

    pub(crate) fn create_model(&self) -> Model<'_> {
        Model::new(self.spec).with_probes(Some(&self.probes))
    }

    /// Returns the answers of `allnoconfig`, `allmodconfig` or `allyesconfig`, according to `level`.
    pub(crate) fn get_uniform_answers(&self, level: Tristate) -> &Answers {
        self.uniform_answers[level as usize]
            .get_or_init(|| Configuration::create_uniform_answers(self.spec, level))
    }

    /// Returns the values that `make olddefconfig` computes from `answers`.
    pub fn resolve_answers(&self, answers: &Answers) -> Answers {
        Configuration::compute_fixed_point(self.spec, &self.probes, answers)
    }

    pub(crate) fn resolve_sample(&self, sample: &Sample) -> Answers {
        self.resolve_answers(&Configuration::complete_answers(self.spec, &sample.answers))
    }

    /// Returns the `.config` text of the resolved `values`.
    pub(crate) fn format_config(&self, values: &Answers) -> String {
        Configuration::new(self.spec, &self.probes, values).to_text(&self.spec.profile.prefix)
    }

    /// Returns whether `condition` holds under `values` for some assignment of its free variables.
    pub(crate) fn may_hold(&self, values: &Answers, condition: &Condition) -> bool {
        let mut model = self.create_model().with_answers(values);
        super::coverage_targets::encode_compiled(&mut model, condition, &Condition::TRUE, false)
            != Bit::FALSE
    }
}
