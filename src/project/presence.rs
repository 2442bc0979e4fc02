//! The conditions under which a file is compiled and linked.

use super::Project;
use crate::base::{
    ArchitectureId, Atom, Condition, FileId, FreeVariable, InputDiagnostic, Location, MAX_NESTING,
    Name, Set, path,
};
use crate::kbuild::{BuildVariant, Linkage};
use crate::kconfig::undertaker::format_file_symbol;
use std::collections::VecDeque;

/// The maximum number of include chains that are followed upward from one source file.
const MAX_INCLUDE_CHAINS: usize = 4096;

/// The maximum number of files that are searched for the translation units that include a header.
pub(super) const MAX_SEARCHED_FILES: usize = 300;

/// The default number of translation units that are considered for a header.
pub(crate) const MAX_INCLUDE_PATHS: usize = 16;

/// The state of a depth-first search through the includers of a source file.
#[derive(Default)]
struct IncluderSearch {
    /// The files on the current chain, starting with the included one.
    stack: Vec<FileId>,
    is_past_limit: bool,
}

/// An `#include` of a source file.
struct Inclusion {
    includer: FileId,
    condition: Condition,
    /// The includer's share of [`MAX_INCLUDE_CHAINS`].
    chain_budget: usize,
}

/// A translation unit that compiles a file.
#[derive(Clone)]
pub(crate) struct IncludePath {
    pub(crate) unit: FileId,
    /// True if `unit` is built and each `#include` between it and the file is active.
    pub(crate) presence_condition: Condition,
}

/// The image or a module, with the condition under which the code of a file is linked into it.
#[derive(Clone)]
pub(crate) struct LinkTarget {
    pub(crate) module: Option<Name>,
    pub(crate) presence_condition: Condition,
    /// The Makefile line, or `None` if no Makefile names the file.
    pub(crate) location: Option<Location>,
    /// Whether the file may be linked elsewhere or not at all, like boot code, a library, or a
    /// file that no Makefile names.
    pub(crate) is_uncertain: bool,
    /// Whether the file is in none of Kbuild's object lists, so that its link target is unknown.
    pub(crate) is_unlisted: bool,
}

impl LinkTarget {
    fn from_variant(variant: &BuildVariant) -> LinkTarget {
        LinkTarget {
            module: (variant.linkage == Linkage::Module).then_some(variant.link_target),
            presence_condition: variant.presence_condition.clone(),
            location: Some(variant.location),
            is_uncertain: matches!(variant.linkage, Linkage::Library | Linkage::CustomRule),
            is_unlisted: variant.linkage == Linkage::CustomRule,
        }
    }
}

impl Project {
    /// Returns the condition under which `file` is compiled. For a header, that is the condition
    /// under which it could be included.
    pub fn presence(&self, file: FileId) -> Condition {
        self.compute_presence_with_diagnostic(file).0
    }

    /// Returns [`Project::presence`], and a diagnostic if the `#include`s of `file` exceed a limit.
    pub fn compute_presence_with_diagnostic(
        &self,
        file: FileId,
    ) -> (Condition, Option<InputDiagnostic>) {
        let mut search = IncluderSearch::default();
        let mut presence = self.compute_presence(file, MAX_INCLUDE_CHAINS, &mut search);
        let diagnostic = search.is_past_limit.then(|| {
            let message = format!(
                "this source file is included in more than {MAX_INCLUDE_CHAINS} ways, or through more than {MAX_NESTING} files"
            );
            InputDiagnostic::skipped(Location { path: self.path(file), line: 1 }, message)
        });
        if self.kconfig.user_constraints().undertaker_model.is_some() {
            let symbol = format_file_symbol(&self.path(file));
            if self.kconfig.specs[0].id(symbol).is_some() {
                presence = presence.and(&Atom::Yes(symbol).into());
            }
        }
        (presence, diagnostic)
    }

    /// Calls `visit` for each `#include` of the source `file`, with `file` on the stack of `search`.
    /// Returns false, without any call, in an include cycle or past a limit.
    fn walk_includers(
        &self,
        file: FileId,
        chain_budget: usize,
        search: &mut IncluderSearch,
        mut visit: impl FnMut(Inclusion, &mut IncluderSearch),
    ) -> bool {
        if search.stack.contains(&file) {
            return false;
        }
        let includers = Vec::from_iter(
            self.find_direct_includers(file)
                .filter(|(includer, _)| !self.is_host_program(*includer)),
        );
        let chain_budget = chain_budget / includers.len().max(1);
        if chain_budget == 0 || search.stack.len() > MAX_NESTING {
            search.is_past_limit = true;
            return false;
        }
        for (includer, include) in includers {
            let condition = self.arms(includer).get_line_condition(include.line);
            search.stack.push(file);
            visit(Inclusion { includer, condition, chain_budget }, search);
            search.stack.pop();
        }
        true
    }

    fn compute_presence(
        &self,
        file: FileId,
        chain_budget: usize,
        search: &mut IncluderSearch,
    ) -> Condition {
        if self.is_header(file) {
            return self.compute_architecture_condition(file);
        }
        let mut include_conditions = Vec::new();
        let is_walked = self.walk_includers(file, chain_budget, search, |inclusion, search| {
            let presence =
                self.compute_presence(inclusion.includer, inclusion.chain_budget, search);
            include_conditions.push(presence.and(&inclusion.condition));
        });
        if !is_walked {
            return self.compute_architecture_condition(file);
        }
        if (include_conditions.is_empty() || self.tree.dialect.makefiles.is_empty())
            && self.kbuild.variants[file].is_empty()
        {
            // If the Makefiles list every source, the build condition of an unlisted one is unknown.
            let build_condition = if self.tree.dialect.names_all_sources {
                let path = self.path(file);
                Atom::Opaque(FreeVariable { valid_from: Location { path, line: 0 }, name: path })
                    .into()
            } else {
                Condition::TRUE
            };
            return self.compute_architecture_condition(file).and(&build_condition);
        }
        self.compute_build_condition(file).or(&Condition::any(&include_conditions))
    }

    /// Returns the condition under which the Makefiles compile `file` as a translation unit, with
    /// `MODULE` defined according to its linkage.
    pub fn compute_build_condition(&self, file: FileId) -> Condition {
        let as_module = Condition::from(Atom::AsModule);
        let builtin = self.kbuild.get_build_condition(file, |linkage| {
            matches!(linkage, Linkage::Builtin | Linkage::Library)
        });
        let module = self.kbuild.get_build_condition(file, |linkage| linkage == Linkage::Module);
        let custom_rule =
            self.kbuild.get_build_condition(file, |linkage| linkage == Linkage::CustomRule);
        builtin.and(&as_module.not()).or(&module.and(&as_module)).or(&custom_rule)
    }

    /// Returns the link targets of the source `file`, and those of the sources that include it.
    pub(crate) fn find_link_targets(&self, file: FileId) -> Vec<LinkTarget> {
        let mut targets =
            self.collect_link_targets(file, MAX_INCLUDE_CHAINS, &mut IncluderSearch::default());
        // If the kernel links the file, its use in boot code is ignored.
        if !targets.iter().all(|target| target.is_unlisted) {
            targets.retain(|target| !target.is_unlisted);
        }
        targets
    }

    fn collect_link_targets(
        &self,
        file: FileId,
        chain_budget: usize,
        search: &mut IncluderSearch,
    ) -> Vec<LinkTarget> {
        if self.removals().is_some_and(|removals| removals.is_unlinked(self.path(file))) {
            return Vec::new();
        }
        let mut targets: Vec<LinkTarget> = self.kbuild.variants[file]
            .iter()
            .filter(|variant| variant.linkage != Linkage::HostProgram)
            .map(LinkTarget::from_variant)
            .collect();
        let add_includer_targets = |inclusion: Inclusion, search: &mut IncluderSearch| {
            let Inclusion { includer, condition, chain_budget } = inclusion;
            for target in self.collect_link_targets(includer, chain_budget, search) {
                targets.push(LinkTarget {
                    presence_condition: target.presence_condition.and(&condition),
                    is_uncertain: true,
                    ..target
                });
            }
        };
        let is_complete = self.is_header(file)
            || self.walk_includers(file, chain_budget, search, add_includer_targets);
        if !is_complete || targets.is_empty() && !self.is_host_program(file) {
            let is_unlisted =
                is_complete && (self.tree.dialect.names_all_sources || self.is_header(file));
            targets.push(LinkTarget {
                module: None,
                presence_condition: self.compute_architecture_condition(file),
                location: None,
                is_uncertain: !is_complete || is_unlisted,
                is_unlisted,
            });
        }
        targets
    }

    /// Returns the condition that the architecture is one that may build or include `file`.
    fn compute_architecture_condition(&self, file: FileId) -> Condition {
        if path::get_architecture_name(&self.path(file)).is_none() {
            return Condition::TRUE;
        }
        let mut condition = Condition::FALSE;
        for id in self.list_architectures(file) {
            condition = condition.or(&Atom::Arch(self.tree.dialect.architectures[id].name).into());
        }
        condition
    }

    /// Returns false if the architecture atoms alone make `condition` false on `architecture`.
    pub(super) fn may_hold_on(&self, condition: &Condition, architecture: ArchitectureId) -> bool {
        let architecture_name = self.tree.dialect.architectures[architecture].name;
        let evaluate_atom = |atom: &Atom| match atom {
            Atom::Arch(name) => Some(*name == architecture_name),
            _ => None,
        };
        condition.evaluate(&evaluate_atom) != Some(false)
    }

    /// Returns the condition under which one of the [`MAX_INCLUDE_PATHS`] nearest translation units
    /// compiles `file` on `architecture`.
    pub(crate) fn compute_compile_condition(
        &self,
        file: FileId,
        architecture: ArchitectureId,
    ) -> Condition {
        self.compute_compile_condition_with_limit(file, architecture, MAX_INCLUDE_PATHS)
    }

    /// Like [`Project::compute_compile_condition`], with at most `limit` translation units.
    pub(crate) fn compute_compile_condition_with_limit(
        &self,
        file: FileId,
        architecture: ArchitectureId,
        limit: usize,
    ) -> Condition {
        let paths = self.find_include_paths(file, architecture, limit);
        Condition::any(paths.iter().map(|path| &path.presence_condition))
    }

    /// Returns up to `limit` translation units that compile `file` on `architecture`, in
    /// breadth-first order.
    pub(crate) fn find_include_paths(
        &self,
        file: FileId,
        architecture: ArchitectureId,
        limit: usize,
    ) -> Vec<IncludePath> {
        let is_in_architecture = |includer: FileId| {
            let owner = self.tree.dialect.find_file_architecture(&self.path(includer));
            !self.is_host_program(includer)
                && (owner.is_none() || self.list_architectures(includer).contains(&architecture))
        };
        let mut paths = Vec::new();
        let mut visited = Set::from_iter([file]);
        // Each file comes with the file and line of every `#include` that leads from it to `file`.
        let mut pending = VecDeque::from([(file, Vec::<(FileId, u32)>::new())]);
        while paths.len() < limit
            && let Some((unit, chain)) = pending.pop_front()
        {
            let is_listed = !self.kbuild.variants[unit].is_empty();
            if is_listed || !self.tree.dialect.names_all_sources && !self.is_header(unit) {
                let mut condition =
                    if is_listed { self.compute_build_condition(unit) } else { Condition::TRUE };
                if self.may_hold_on(&condition, architecture) {
                    for &(includer, line) in &chain {
                        condition = condition.and(&self.arms(includer).get_line_condition(line));
                    }
                    paths.push(IncludePath { unit, presence_condition: condition });
                }
            }
            let includers = self
                .find_direct_includers(unit)
                .filter(|(includer, _)| is_in_architecture(*includer))
                .take(MAX_SEARCHED_FILES.saturating_sub(visited.len()));
            for (includer, include) in includers {
                if visited.insert(includer) {
                    let longer_chain = [&chain[..], &[(includer, include.line)]].concat();
                    pending.push_back((includer, longer_chain));
                }
            }
        }
        paths
    }
}
