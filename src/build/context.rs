//! Sets up the sandbox, the source overlay and the driver for the builds of one tree, and keeps a
//! pool of build directories.

use super::build_directory::{BuildDirectory, BuildEnvironment};
use super::cache::{BuildCache, LayerSource};
use super::driver::BuildDriver;
use super::driver::command::CommandDriver;
use super::driver::instrument::instrument_sources;
use super::driver::kbuild::KbuildDriver;
use super::machine_failure;
use super::sandbox::{Sandbox, Trust};
use super::shared_overlay::{OverlayContents, SharedOverlay, get_time_before_modifications};
use super::source_overlay::{self, FileOverrides, write_script};
use super::temp_directory::TempDirectory;
use super::toolchain::Toolchain;
use crate::base::{Set, format_list};
use crate::kconfig::Spec;
use crate::tree::Tree;
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const OVERLAY_ERROR: &str = "cannot create the source overlay";

/// Selects the sources that builds read.
pub(crate) enum SourceMode<'a> {
    /// The tree with `markers` in place of its files, and with the driver's tracing rules.
    Instrumented { markers: FileOverrides, cache: &'a Arc<BuildCache> },
    /// Only the files of the base tree from which the layers of this cache are built.
    LayerInputs(&'a BuildCache),
    /// The tree as its users build it.
    Unmodified,
}

pub(crate) struct BuildContext {
    pub(crate) driver: &'static dyn BuildDriver,
    environment: BuildEnvironment,
    temp_directory: TempDirectory,
    _overlay: Option<SharedOverlay>,
    idle_directories: Mutex<Vec<PathBuf>>,
    directory_count: AtomicUsize,
}

/// The sources of a context.
#[derive(Default)]
struct Sources {
    overlay: Option<SharedOverlay>,
    /// The files that a driver without a shared overlay replaces.
    overrides: FileOverrides,
    layers: Option<LayerSource>,
}

impl BuildContext {
    /// Builds may also execute `extra_program`. An error message states what the user must do.
    pub(crate) fn open(
        tree: &Tree,
        source_mode: SourceMode,
        toolchains: &[&Toolchain],
        extra_program: Option<PathBuf>,
    ) -> Result<Self> {
        Self::open_with_trust(tree, source_mode, toolchains, extra_program, Trust::Untrusted)
            .inspect_err(|_| machine_failure::record())
    }

    /// Opens a context for running Kconfig probes. If `tree` has no overlay, it is the user's own
    /// working tree, and this also succeeds on a host without Landlock.
    pub(crate) fn open_for_probes(tree: &Tree, toolchain: &Toolchain) -> Result<Self> {
        Self::open_with_trust(tree, SourceMode::Unmodified, &[toolchain], None, Trust::OwnProbes)
    }

    /// Returns why coroner cannot build `tree` on any machine, as a clause of a sentence.
    pub(crate) fn find_missing_driver(tree: &Tree) -> Option<String> {
        select_driver(tree, false).err().map(|error| error.to_string())
    }

    #[tracing::instrument(name = "open_build_context", skip_all)]
    fn open_with_trust(
        tree: &Tree,
        source_mode: SourceMode,
        toolchains: &[&Toolchain],
        extra_program: Option<PathBuf>,
        working_tree_trust: Trust,
    ) -> Result<Self> {
        let has_overlay = tree.overlay_files().next().is_some();
        let trust = if has_overlay { Trust::Untrusted } else { working_tree_trust };
        let is_for_probes = working_tree_trust == Trust::OwnProbes;
        let driver = select_driver(tree, is_for_probes)?;
        let mut tools = find_required_tools(driver, is_for_probes)?;
        let toolchains = crate::base::deduplicate(toolchains.iter().copied());
        tools.extend(toolchains.iter().flat_map(|toolchain| toolchain.find_programs()));
        tools.extend(which::which("gcc"));
        tools.extend(extra_program);

        let temp_directory =
            TempDirectory::new().context("cannot create a temporary directory; set TMPDIR")?;
        // Builds may write only below `work`, so that none can modify the sources of another.
        let work_directory = temp_directory.path().join("work");
        std::fs::create_dir(&work_directory)?;
        let restoration_time = get_time_before_modifications();
        let Sources { overlay, overrides, layers } =
            open_sources(tree, source_mode, &toolchains, temp_directory.path())
                .context(OVERLAY_ERROR)?;
        let shared_source_directory =
            overlay.as_ref().map_or(tree.root(), SharedOverlay::source_directory).to_owned();

        let external_sources = source_overlay::find_external_sources(tree);
        let mut readable_paths: Vec<&Path> =
            external_sources.iter().map(PathBuf::as_path).collect();
        readable_paths.extend([tree.root(), temp_directory.path(), &shared_source_directory]);
        let sandbox = Sandbox::new(&readable_paths, &work_directory, &tools, trust)
            .context("no sandbox is available, so nothing is built")?;

        let compiler_wrapper = temp_directory.path().join("record");
        write_script(&compiler_wrapper, include_str!("driver/cc_wrapper.sh"))?;
        let single_target_makefile = temp_directory.path().join("prelude.mk");
        std::fs::write(&single_target_makefile, include_str!("driver/single_target.mk"))?;
        let environment = BuildEnvironment {
            tree: tree.clone(),
            sandbox,
            overrides,
            shared_source_directory,
            compiler_wrapper,
            single_target_makefile,
            layers,
            restoration_time,
            compilation_count: AtomicUsize::new(0),
        };
        Ok(BuildContext {
            driver,
            environment,
            temp_directory,
            _overlay: overlay,
            idle_directories: Mutex::default(),
            directory_count: AtomicUsize::new(0),
        })
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.environment.tree
    }

    /// Returns the number of compiler runs on translation units.
    pub(crate) fn compilation_count(&self) -> usize {
        self.environment.compilation_count.load(Relaxed)
    }

    /// Runs `job` in a directory of the pool. Without layers, later jobs reuse its host tools.
    pub(crate) fn with_build_directory<T>(
        &self,
        spec: &Spec,
        toolchain: &Toolchain,
        job: impl FnOnce(&BuildDirectory) -> Result<T>,
    ) -> Result<T> {
        let idle_path = self.idle_directories.lock().ok().and_then(|mut paths| paths.pop());
        let path = idle_path.unwrap_or_else(|| {
            let index = self.directory_count.fetch_add(1, Relaxed);
            self.temp_directory.path().join(format!("work/{index}"))
        });
        let directory = BuildDirectory::create(&self.environment, toolchain, spec, path)?;
        let result = job(&directory);
        if let Ok(mut paths) = self.idle_directories.lock() {
            paths.push(directory.path);
        }
        result
    }
}

fn open_sources(
    tree: &Tree,
    source_mode: SourceMode,
    toolchains: &[&Toolchain],
    temp_directory: &Path,
) -> Result<Sources> {
    let has_own_command = tree.settings.build.is_some();
    let mut contents = OverlayContents {
        kind: "build",
        tree,
        files: Vec::new(),
        overrides: tree.overlay_files().map(|(file, content)| (file, content.to_vec())).collect(),
        modified_files: Set::default(),
    };
    let mut layers = None;
    let storage = match source_mode {
        SourceMode::Instrumented { markers, .. } if has_own_command => {
            return Ok(Sources { overrides: markers, ..Sources::default() });
        }
        SourceMode::Unmodified if has_own_command || source_overlay::is_clean_source_tree(tree) => {
            return Ok(Sources::default());
        }
        SourceMode::Unmodified => {
            let overlay = SharedOverlay::create_complete(tree, temp_directory)?;
            return Ok(Sources { overlay: Some(overlay), ..Sources::default() });
        }
        SourceMode::LayerInputs(cache) => {
            contents.kind = "layers";
            contents.files = cache.list_inputs().to_vec();
            contents.overrides.retain(|file, _| contents.files.binary_search(file).is_ok());
            cache.storage()
        }
        SourceMode::Instrumented { markers, cache } => {
            contents.files = source_overlay::list_compiled_inputs(tree);
            if tree.dialect.is_linux() {
                let source = LayerSource::new(cache, tree, &markers, toolchains);
                contents.modified_files = source.modified_files.clone();
                layers = Some(source);
            }
            // Only a copy can have another modification time than the user's file.
            for &file in contents.modified_files.iter().filter(|file| tree.contains_file(file)) {
                contents.overrides.insert(file, tree.read(&file)?);
            }
            contents.overrides.extend(markers);
            cache.storage()
        }
    };
    instrument_sources(tree, &mut contents.overrides)?;
    let overlay = SharedOverlay::open(&contents, storage, temp_directory)?;
    Ok(Sources { overlay: Some(overlay), layers, ..Sources::default() })
}

fn select_driver(tree: &Tree, is_for_probes: bool) -> Result<&'static dyn BuildDriver> {
    match &tree.settings.build {
        Some(_) => Ok(&CommandDriver),
        None if tree.dialect.kbuild.is_some() => Ok(&KbuildDriver),
        None if is_for_probes => Ok(&CommandDriver),
        None => bail!(
            "the tree does not say how it is built; name its command under [build] in coroner.toml"
        ),
    }
}

fn find_required_tools(driver: &dyn BuildDriver, is_for_probes: bool) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let mut missing_tools = Vec::new();
    for tool in driver.required_tools() {
        // Probes build no `conf`, so they need no parser generator.
        if is_for_probes && ["flex", "bison"].contains(tool) {
            continue;
        }
        match which::which(tool) {
            Ok(path) => paths.push(path),
            Err(_) => missing_tools.push(tool),
        }
    }
    ensure!(missing_tools.is_empty(), "install {}", format_list(missing_tools));
    Ok(paths)
}
