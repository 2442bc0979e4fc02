//! Name resolution and the link model: computes the configurations in which a translation unit
//! fails to compile or link, or draws a warning about an unused name.
//!
//! A unit is analyzed once for all architectures. Conditions are bits of a circuit over the
//! symbols' values, and only the oracle applies the Kconfig models to them.
//!
//! A reference counts only where it must be compiled, and an identifier is missing only where
//! nothing may provide it. For an unused name, the polarities are the opposite. So unknown input
//! can hide a defect, and never produces one.

mod circuit;
mod conflicts;
mod const_eval;
mod error;
mod expansion;
mod exports;
mod fingerprint;
mod include_closure;
mod linkage;
mod locals;
mod members;
mod oracle;
mod propagation;
mod reachability;
mod removed;
mod resolve;
mod root_cause;
mod unit;
mod unused;
mod validation;
mod visibility;

pub(crate) use error::{BuildError, BuildErrorKind, EntityKind, ErrorDetail, StubMismatch};
pub(crate) use fingerprint::filter_changed_summaries;
pub(crate) use oracle::encode_error_condition;
pub(crate) use root_cause::{CauseFinder, ErrorReason, RootCause};

use crate::base::{FileId, Map, ensure_stack};
use crate::c::TokenKey;
use crate::logic::Bit;
use crate::project::{LinkTarget, Project};
use crate::tree::Scope;
use circuit::SymbolicCircuit;
use std::rc::Rc;

/// The declarations that name resolution considers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LookupScope {
    /// Those of the public headers, which any file may include. Results hold for all units.
    Global,
    /// Also those of the current unit and of its private headers.
    TranslationUnit,
}

/// Through how many macros and functions in a row a name is followed.
pub(crate) const MAX_DEPTH: usize = 10_000;

/// A file, and the index of one of its items.
type ItemId = (FileId, usize);

/// The memoized queries of one [`LookupScope`].
#[derive(Default)]
struct QueryCache {
    resolutions: Map<TokenKey, Rc<resolve::Resolution>>,
    errors: Map<TokenKey, Option<Rc<[error::PendingError]>>>,
    values: Map<TokenKey, const_eval::ConditionalValue>,
    /// By file and by the token of the declaration.
    local_values: Map<(FileId, u32), const_eval::ConditionalValue>,
    passed_arguments: Map<(TokenKey, u8, reachability::UseKind), Bit>,
    dropped_arguments: Map<(TokenKey, u8), Bit>,
    guards: Map<(ItemId, u32), reachability::GuardState>,
    pastes: Map<TokenKey, Rc<[expansion::Paste]>>,
    generated_names: Map<FileId, Rc<Map<TokenKey, Bit>>>,
}

impl QueryCache {
    fn clear(&mut self) {
        self.resolutions.clear();
        self.errors.clear();
        self.values.clear();
        self.local_values.clear();
        self.passed_arguments.clear();
        self.dropped_arguments.clear();
        self.guards.clear();
        self.pastes.clear();
        self.generated_names.clear();
    }
}

/// Analyzes translation units one at a time, and shares the results for public headers among them.
pub(crate) struct UnitAnalyzer<'a> {
    project: &'a Project,
    circuit: SymbolicCircuit,
    oracle: oracle::Oracle<'a>,
    /// True where the current unit is compiled into a module.
    as_module: Bit,
    unit: unit::TranslationUnit,
    closure: include_closure::IncludeClosure,
    /// Indexed by [`LookupScope`].
    caches: [QueryCache; 2],
    providers: Map<TokenKey, Rc<linkage::GlobalDefinitions>>,
    links: Map<FileId, Rc<[LinkTarget]>>,
    inclusions: Map<FileId, Bit>,
    member_lists: Map<(FileId, u32), Rc<crate::c::MemberList>>,
    /// The result for the many names that no header declares.
    empty_resolution: Rc<resolve::Resolution>,
    depth: usize,
    /// Whether the analysis of the current unit exceeded [`MAX_DEPTH`].
    pub(crate) is_past_depth_limit: bool,
}

impl<'a> UnitAnalyzer<'a> {
    /// Returns an analyzer for the architectures that `scope` selects.
    pub(crate) fn new(project: &'a Project, scope: &'a Scope) -> Self {
        let mut circuit = SymbolicCircuit::new(&project.tree.dialect);
        UnitAnalyzer {
            project,
            as_module: circuit.translate_atom(crate::base::Atom::AsModule),
            circuit,
            oracle: oracle::Oracle::new(project, scope),
            unit: Default::default(),
            closure: include_closure::IncludeClosure::new(project),
            caches: Default::default(),
            providers: Map::default(),
            links: Map::default(),
            inclusions: Map::default(),
            member_lists: Map::default(),
            empty_resolution: Rc::new(resolve::Resolution::EMPTY),
            depth: 0,
            is_past_depth_limit: false,
        }
    }

    fn cache(&mut self, scope: LookupScope) -> &mut QueryCache {
        &mut self.caches[scope as usize]
    }

    /// Calls `analyze` on a definition. Returns `default`, which must not produce a finding, when
    /// the depth exceeds [`MAX_DEPTH`].
    fn recurse<T>(&mut self, default: T, analyze: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth > MAX_DEPTH {
            self.is_past_depth_limit = true;
            return default;
        }
        self.depth += 1;
        let result = ensure_stack(|| analyze(self));
        self.depth -= 1;
        result
    }

    fn and(&mut self, left: Bit, right: Bit) -> Bit {
        self.circuit.and(left, right)
    }

    fn or(&mut self, left: Bit, right: Bit) -> Bit {
        self.circuit.or(left, right)
    }

    /// Returns whether some selected architecture has a configuration that satisfies `condition`,
    /// and that builds the current unit if `scope` is that of the unit.
    fn can_happen(&mut self, condition: Bit, scope: LookupScope) -> bool {
        if scope == LookupScope::Global {
            return self.oracle.is_possible(&self.circuit, condition);
        }
        let both = self.and(condition, self.unit.built_with_implied);
        both != Bit::FALSE && self.oracle.is_possible(&self.circuit, both)
    }

    fn get_link_targets(&mut self, file: FileId) -> Rc<[LinkTarget]> {
        self.links
            .entry(file)
            .or_insert_with(|| self.project.find_link_targets(file).into())
            .clone()
    }
}
