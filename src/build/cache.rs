//! The build cache: snapshots of Linux's build directory in three layers, each on top of the last.
//!
//! 1. The host programs that every architecture needs, such as `conf`.
//! 2. For one toolchain, its generated headers and the results of its probes.
//! 3. For one configuration, the output of `conf` and of `make prepare0`.
//!
//! A layer is built from the base tree, in a sandbox and an overlay of its own. A patched build gets
//! a private copy, which make then updates as it does in any incremental build.

use super::build_directory::BuildDirectory;
use super::context::{BuildContext, SourceMode};
use super::driver::{ConfigTarget, kbuild, kbuild_probes};
use super::machine_failure;
use super::preparation_inputs::{InputSet, Invalidation, classify_input, list_inputs};
use super::snapshot::Snapshot;
use super::source_overlay::FileOverrides;
use super::toolchain::Toolchain;
use crate::base::{Map, Name, Set};
use crate::cache::{Cache, compute_digest};
use crate::kconfig::{Kconfig, Spec, UserConstraints};
use crate::tree::{ContentDigest, Tree};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// The layers of one base tree. All builds of a run share it.
pub(crate) struct BuildCache {
    storage: Cache,
    base: Tree,
    inputs: OnceLock<Vec<Name>>,
    /// One for each [`InputSet`]. `None` keeps the layers in memory only.
    input_digests: [OnceLock<Option<ContentDigest>>; 2],
    kconfig: OnceLock<Kconfig>,
    /// The layers that this run has requested, by the digest of their key.
    layers: Mutex<Map<u128, Arc<LayerSlot>>>,
}

/// `None` stands for a layer that cannot be built.
type LayerSlot = OnceLock<Option<Arc<Layer>>>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Layer {
    pub(super) files: Snapshot,
    /// The stderr of `conf`.
    pub(super) log: String,
    /// Whether `make prepare0` succeeded.
    pub(super) is_prepared: bool,
}

impl BuildCache {
    /// `base` is the tree before the change, or the checked tree if there is no change.
    pub(crate) fn new(base: &Tree, storage: &Cache) -> Arc<BuildCache> {
        Arc::new(BuildCache {
            storage: storage.clone(),
            base: base.clone(),
            inputs: OnceLock::new(),
            input_digests: Default::default(),
            kconfig: OnceLock::new(),
            layers: Mutex::default(),
        })
    }

    pub(crate) fn storage(&self) -> &Cache {
        &self.storage
    }

    pub(super) fn list_inputs(&self) -> &[Name] {
        self.inputs.get_or_init(|| list_inputs(&self.base))
    }

    fn digest_inputs(&self, set: InputSet) -> Option<ContentDigest> {
        if !self.storage.is_enabled() {
            return None;
        }
        let mut files = self.list_inputs().to_vec();
        files.retain(|file| set.contains(&self.base, file));
        self.base.digest_contents(&files, &format!("{set:?}"), &self.storage)
    }

    /// Returns the layer `key` from memory or from disk, or else builds it from the files of `set`.
    fn get_layer(
        &self,
        set: InputSet,
        key: impl Hash,
        build: impl FnOnce() -> Result<Layer>,
    ) -> Option<Arc<Layer>> {
        let key = compute_digest(&key);
        let mut layers = self.layers.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = layers.entry(key).or_default().clone();
        drop(layers);
        let load_or_build = || {
            let digest = *self.input_digests[set as usize].get_or_init(|| self.digest_inputs(set));
            if let Some(layer) = digest.and_then(|_| self.storage.load("layer", &(digest, key))) {
                return Some(Arc::new(layer));
            }
            let layer = build().inspect_err(|error| tracing::info!("no layer: {error:#}")).ok()?;
            // The user may have edited an input during the build.
            if digest.is_some()
                && !machine_failure::has_occurred()
                && self.digest_inputs(set) == digest
            {
                self.storage.store("layer", &(digest, key), &layer);
            }
            Some(Arc::new(layer))
        };
        slot.get_or_init(load_or_build).clone()
    }
}

/// The view of a [`BuildCache`] from the builds of one tree.
pub(super) struct LayerSource {
    cache: Arc<BuildCache>,
    /// The files in which those builds differ from the cache's base.
    pub(super) modified_files: Set<Name>,
    /// What `modified_files` invalidate.
    pub(super) invalidation: Invalidation,
    toolchains: Vec<Toolchain>,
    /// Builds the missing layers.
    base_context: OnceLock<Option<Box<BuildContext>>>,
}

impl LayerSource {
    /// `markers` replace files of `tree` in its builds.
    pub(super) fn new(
        cache: &Arc<BuildCache>,
        tree: &Tree,
        markers: &FileOverrides,
        toolchains: &[&Toolchain],
    ) -> LayerSource {
        let classify_all = |files: &Set<Name>| {
            let classes = files.iter().map(|file| classify_input(tree, file));
            classes.max().unwrap_or(Invalidation::Nothing)
        };
        let mut cache = cache.clone();
        let mut modified_files: Set<Name> = tree.list_differing_files(&cache.base).collect();
        if classify_all(&modified_files) == Invalidation::Everything {
            // The layers are then built from `tree`, and serve only this run.
            cache = BuildCache::new(tree, &Cache::default());
            modified_files.clear();
        }
        modified_files.extend(markers.keys());
        LayerSource {
            cache,
            invalidation: classify_all(&modified_files),
            modified_files,
            toolchains: toolchains.iter().map(|&toolchain| toolchain.clone()).collect(),
            base_context: OnceLock::new(),
        }
    }

    /// Runs `job` in a build directory of the base tree that contains `lower_layers`.
    fn build_layer(
        &self,
        spec: &Spec,
        toolchain: &Toolchain,
        lower_layers: &[&Snapshot],
        job: impl FnOnce(&BuildDirectory) -> Result<Layer>,
    ) -> Result<Layer> {
        let cache = &self.cache;
        let toolchains = Vec::from_iter(&self.toolchains);
        let source_mode = SourceMode::LayerInputs(cache);
        let open_context = || BuildContext::open(&cache.base, source_mode, &toolchains, None).ok();
        let context = self.base_context.get_or_init(|| open_context().map(Box::new));
        let context = context.as_ref().context("the base tree cannot be built")?;
        context.with_build_directory(spec, toolchain, |directory| {
            directory.restore(lower_layers)?;
            job(directory)
        })
    }

    #[tracing::instrument(skip_all)]
    fn get_host_layer(&self, spec: &Spec, toolchain: &Toolchain) -> Option<Arc<Layer>> {
        // Any other difference between toolchains is rare, and make then rebuilds the programs.
        let llvm = toolchain.variables.iter().find(|variable| variable.starts_with("LLVM="));
        self.cache.get_layer(
            InputSet::BuildSystem,
            ("host", llvm, super::installation::get_installation_stamp()),
            || {
                self.build_layer(spec, toolchain, &[], |directory| {
                    kbuild::build_conf(directory)?;
                    let files = Snapshot::capture(directory, |file| file.starts_with("scripts/"))?;
                    Ok(Layer { files, ..Layer::default() })
                })
            },
        )
    }

    /// Returns the first two layers as one.
    #[tracing::instrument(skip_all)]
    pub(super) fn get_toolchain_layer(&self, toolchain: &Toolchain) -> Option<Arc<Layer>> {
        self.cache.get_layer(InputSet::All, ("toolchain", toolchain.compute_cache_key()), || {
            // The probes that run here must be those of the base tree.
            let BuildCache { base, storage, kconfig, .. } = &*self.cache;
            let kconfig = kconfig
                .get_or_init(|| Kconfig::load_with(base, UserConstraints::default(), storage));
            let spec = &kconfig.specs[base.dialect.find_architecture(&toolchain.alias)?];
            let host = self.get_host_layer(spec, toolchain).context("conf cannot be built")?;
            self.build_layer(spec, toolchain, &[&host.files], |directory| {
                kbuild_probes::record_probes(directory, &Default::default())?;
                kbuild::run_conf(directory, &ConfigTarget::Minimal(Default::default()))?;
                kbuild::prepare(directory)?;
                let files = Snapshot::capture(directory, kbuild::is_independent_of_config)?;
                Ok(Layer { files, ..Layer::default() })
            })
        })
    }

    /// Returns `None` if the configuration may differ from that of the base tree.
    #[tracing::instrument(skip_all)]
    pub(super) fn get_config_layer(
        &self,
        spec: &Spec,
        toolchain: &Toolchain,
        target: &ConfigTarget,
    ) -> Option<Arc<Layer>> {
        if self.invalidation >= Invalidation::Configuration {
            return None;
        }
        let key = ("config", toolchain.compute_cache_key(), target.compute_cache_key());
        self.cache.get_layer(InputSet::All, key, || {
            let lower = self.get_toolchain_layer(toolchain).context("conf cannot be run")?;
            self.build_layer(spec, toolchain, &[&lower.files], |directory| {
                let log = kbuild::run_conf(directory, target)?.log;
                let is_prepared = kbuild::prepare(directory)?;
                let files = Snapshot::capture(directory, |_| true)?.subtract(&lower.files);
                Ok(Layer { files, log, is_prepared })
            })
        })
    }
}
