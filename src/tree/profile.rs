//! The naming and build conventions of a project. `docs/dialects.md` describes each key.

use crate::base::{Name, path};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

/// The suffixes of build inputs other than C sources, Kconfig files and Makefiles.
const BUILD_INPUT_SUFFIXES: [&str; 12] = [
    ".mk",
    ".sh",
    ".pl",
    ".py",
    ".awk",
    ".rs",
    ".lds",
    ".dts",
    ".dtsi",
    ".l",
    ".y",
    "coroner.toml",
];

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub(crate) markers: Vec<String>,
    pub(crate) has_architectures: bool,
    pub(crate) foreign: Vec<String>,
    pub(crate) subsystems: Vec<String>,

    pub(crate) root: Name,
    pub(crate) kconfig_files: Vec<String>,
    pub(crate) prefix: Name,
    pub(crate) off_on_purpose: Vec<Name>,
    pub(crate) avoided: Vec<Name>,
    pub(crate) external: Option<ProfileRegex>,
    pub(crate) is_open_ended: bool,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) sources: BTreeMap<String, String>,
    pub(crate) generated: Vec<GeneratedFile>,

    pub(crate) has_code: bool,
    pub(crate) macros: Vec<(ProfileRegex, String)>,
    pub(crate) phases: Vec<String>,
    pub(crate) links: bool,
    pub(crate) forced_includes: Vec<Name>,
    pub(crate) compiler_symbols: Vec<Name>,
    pub(crate) generates_stubs: bool,
    pub(crate) feature_tests: Vec<Name>,
    pub(crate) host_headers: Vec<Name>,
    pub(crate) predefined_names: Option<ProfileRegex>,
    pub(crate) build_error_macros: Vec<Name>,
    pub(crate) container_macros: Vec<Name>,

    pub(crate) makefiles: Vec<String>,
    pub(crate) source_lists: bool,
    pub(crate) names_all_sources: bool,
    pub(crate) has_other_builds: bool,
    pub(crate) phase_variables: Vec<Name>,
    pub(crate) off_is_defined: bool,
    pub(crate) kbuild: Option<KbuildProfile>,
}

/// A file that the build generates from a template and from comments in the C files of its
/// directory.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GeneratedFile {
    pub(crate) file: String,
    pub(crate) template: String,
    pub(crate) comment: String,
}

/// The build settings of a project whose Makefiles and `conf` derive from Linux's.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KbuildProfile {
    /// The make expression for the directories that the top Makefile descends into.
    #[serde(rename = "folders")]
    pub(crate) directories: String,
    /// A source that every configuration builds. Its compiler flags are used for files that have
    /// none.
    #[serde(rename = "reference")]
    pub(crate) reference_source: Name,
    /// The make target that completes a `.config`, for a `conf` whose `allnoconfig` ignores preset
    /// values.
    pub(crate) completion: Option<String>,
    /// The file whose size a campaign records.
    pub(crate) image: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ProfileRegex(pub(crate) regex::bytes::Regex);

impl TryFrom<String> for ProfileRegex {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<ProfileRegex, regex::Error> {
        regex::bytes::RegexBuilder::new(&text).unicode(false).build().map(ProfileRegex)
    }
}

impl Default for Profile {
    fn default() -> Profile {
        Profile {
            markers: Vec::new(),
            has_architectures: false,
            foreign: Vec::new(),
            subsystems: Vec::new(),
            root: "Kconfig".into(),
            kconfig_files: vec!["Kconfig".into()],
            prefix: "CONFIG_".into(),
            off_on_purpose: vec!["BROKEN".into()],
            avoided: Vec::new(),
            external: None,
            is_open_ended: false,
            variables: BTreeMap::new(),
            sources: BTreeMap::new(),
            generated: Vec::new(),
            has_code: true,
            macros: Vec::new(),
            phases: Vec::new(),
            links: true,
            forced_includes: Vec::new(),
            compiler_symbols: Vec::new(),
            generates_stubs: false,
            feature_tests: Vec::new(),
            host_headers: Vec::new(),
            predefined_names: None,
            build_error_macros: vec!["BUILD_BUG".into()],
            container_macros: vec!["container_of".into()],
            makefiles: vec!["Kbuild".into(), "Makefile".into()],
            source_lists: false,
            names_all_sources: false,
            has_other_builds: false,
            phase_variables: Vec::new(),
            off_is_defined: false,
            kbuild: None,
        }
    }
}

static KNOWN_DIALECTS: LazyLock<BTreeMap<String, toml::Table>> = LazyLock::new(|| {
    toml::from_str(include_str!("dialects.toml")).expect("the tests read every dialect")
});

/// Returns the name of the known project whose root is `root`.
pub(crate) fn detect_project(root: &Path) -> Option<&'static str> {
    detect_project_with(|marker| root.join(marker).exists())
}

/// Returns the name of the known project for all of whose markers `exists` is true.
pub(crate) fn detect_project_with(exists: impl Fn(&str) -> bool) -> Option<&'static str> {
    let has_all_markers = |table: &toml::Table| {
        let mut markers =
            table.get("markers").and_then(toml::Value::as_array).into_iter().flatten();
        markers.all(|marker| exists(marker.as_str().unwrap_or_default()))
    };
    KNOWN_DIALECTS.iter().find(|(_, table)| has_all_markers(table)).map(|(name, _)| name.as_str())
}

/// `dialect = "name"`, or a table whose keys replace those of its `base`.
#[derive(Clone, Debug)]
pub(crate) struct DialectSetting(pub(crate) Profile);

impl<'de> Deserialize<'de> for DialectSetting {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let profile = match toml::Value::deserialize(deserializer)? {
            toml::Value::Table(mut keys) => Profile::new(
                keys.remove("base").as_ref().map(|base| base.as_str().unwrap_or_default()),
                keys,
            ),
            name => Profile::new(Some(name.as_str().unwrap_or_default()), toml::Table::new()),
        };
        profile.map(DialectSetting).map_err(|error| serde::de::Error::custom(format!("{error:#}")))
    }
}

impl Profile {
    /// Returns the known dialect `base`, with its keys replaced by `keys`.
    pub(super) fn new(base: Option<&str>, keys: toml::Table) -> Result<Profile> {
        let find_dialect = |name| {
            let list_names =
                || Vec::from_iter(KNOWN_DIALECTS.keys().map(String::as_str)).join(", ");
            KNOWN_DIALECTS.get(name).cloned().with_context(|| {
                format!("unknown dialect '{name}'; the known ones are {}", list_names())
            })
        };
        // A plain tree may have an arch/ directory like that of Linux.
        let mut table =
            base.map_or_else(|| Ok(toml::toml! { has_architectures = true }), find_dialect)?;
        table.extend(keys);
        let profile: Profile = table.try_into()?;
        ensure!(
            path::join("", &profile.root).is_some(),
            "the root {} is outside the tree",
            profile.root
        );
        Ok(profile)
    }

    pub(crate) fn is_kconfig(&self, file: &str) -> bool {
        self.kconfig_files.iter().any(|prefix| path::file_name(file).starts_with(prefix))
    }

    pub(crate) fn is_build_input(&self, file: &str) -> bool {
        path::is_c_source(file)
            || self.is_kconfig(file)
            || self.makefiles.iter().any(|name| path::file_name(file).starts_with(name))
            || BUILD_INPUT_SUFFIXES.iter().any(|suffix| file.ends_with(suffix))
    }

    /// Returns whether the symbol `name` may be defined outside the tree.
    pub(crate) fn is_external(&self, name: &str) -> bool {
        self.external.as_ref().is_some_and(|pattern| pattern.0.is_match(name.as_bytes()))
    }

    /// Returns whether the compiler or a generated header may declare `name`.
    pub(crate) fn is_predefined_name(&self, name: &str) -> bool {
        let pattern = self.predefined_names.as_ref();
        name.starts_with("__builtin_")
            || pattern.is_some_and(|pattern| pattern.0.is_match(name.as_bytes()))
    }

    /// Rewrites the project's own macros for testing a symbol in `code` to those of Linux. Line
    /// numbers are preserved.
    pub(crate) fn normalize_macros<'a>(&self, code: &'a [u8]) -> Cow<'a, [u8]> {
        self.macros.iter().fold(Cow::Borrowed(code), |code, (pattern, replacement)| {
            let replace = |captures: &regex::bytes::Captures| {
                let mut text = Vec::new();
                captures.expand(replacement.as_bytes(), &mut text);
                let count_lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
                text.extend(
                    b"\\\n".repeat(count_lines(&captures[0]).saturating_sub(count_lines(&text))),
                );
                text
            };
            match pattern.0.replace_all(&code, replace) {
                Cow::Owned(changed) => Cow::Owned(changed),
                Cow::Borrowed(_) => code,
            }
        })
    }

    /// Returns the names that the symbol `name` has in each phase of the build.
    pub(crate) fn list_phase_names(&self, name: Name) -> impl Iterator<Item = Name> {
        let stem = self
            .phases
            .iter()
            .find_map(|phase| name.as_str().strip_prefix(phase))
            .unwrap_or(name.as_str());
        self.phases
            .iter()
            .map(move |phase| Name::from(&format!("{phase}{stem}")))
            .chain([stem.into(), name])
    }
}
