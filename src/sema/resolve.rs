//! Resolves a name to its declarations and definitions, each with its presence condition.

use super::circuit::Truth;
use super::{LookupScope, UnitAnalyzer};
use crate::base::{ArchitectureSet, FileId, Location};
use crate::c::{IndexEntry, Item, ItemKind, TokenKey};
use crate::logic::Bit;
use crate::project::AnalyzedFile;
use std::rc::Rc;
use std::sync::Arc;

/// A line that declares or defines a name.
#[derive(Clone, Copy)]
pub(super) struct DeclarationSite {
    pub(super) file: FileId,
    pub(super) entry: IndexEntry,
    pub(super) scope: LookupScope,
    /// The condition of the line within its file.
    pub(super) line: Truth,
    /// True where the line may be compiled.
    pub(super) may_hold: Bit,
}

/// A definition whose text the compiler sees.
#[derive(Clone)]
pub(super) struct Definition {
    pub(super) code: Arc<AnalyzedFile>,
    pub(super) item: usize,
    pub(super) site: DeclarationSite,
    /// True where it may be compiled, and no other definition may be.
    pub(super) is_unrivaled: Bit,
    /// True where it must be compiled, and no other definition may be.
    pub(super) is_unique: Bit,
}

impl Definition {
    pub(super) fn get_item(&self) -> &Item {
        &self.code.source.items[self.item]
    }
}

pub(super) struct Resolution {
    /// `Global` if the current unit adds no site.
    pub(super) scope: LookupScope,
    pub(super) sites: Vec<DeclarationSite>,
    /// Omits constants and enumerators, which reference nothing that can be missing.
    pub(super) definitions: Vec<Definition>,
    pub(super) may_be_declared: Bit,
    pub(super) may_be_defined: Bit,
    /// The entries of the headers that are not public.
    private_entries: Vec<(FileId, IndexEntry)>,
}

impl Resolution {
    pub(super) const EMPTY: Resolution = Resolution {
        scope: LookupScope::Global,
        sites: Vec::new(),
        definitions: Vec::new(),
        may_be_declared: Bit::FALSE,
        may_be_defined: Bit::FALSE,
        private_entries: Vec::new(),
    };

    pub(super) fn has_site(&self, is_expected: impl Fn(ItemKind) -> bool) -> bool {
        self.sites.iter().any(|site| is_expected(site.entry.kind))
    }

    pub(super) fn list_macros(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|definition| definition.site.entry.kind == ItemKind::Macro)
    }
}

impl DeclarationSite {
    /// A file that could not be parsed may define anything.
    fn may_define(&self) -> bool {
        !matches!(self.entry.kind, ItemKind::Declaration | ItemKind::Unknown)
            || self.entry.line == 0
    }
}

impl UnitAnalyzer<'_> {
    pub(super) fn resolve(&mut self, name: TokenKey, scope: LookupScope) -> Rc<Resolution> {
        if let Some(known) = self.cache(scope).resolutions.get(&name) {
            return known.clone();
        }
        let resolution = match scope {
            LookupScope::Global => self.resolve_in_public_headers(name),
            LookupScope::TranslationUnit => {
                let global = self.resolve(name, LookupScope::Global);
                let mut sites = self.list_private_sites(name, &global.private_entries);
                if sites.is_empty() {
                    global
                } else {
                    let is_included = |site: &&DeclarationSite| self.closure.contains(site.file);
                    sites.extend(global.sites.iter().filter(is_included));
                    Rc::new(self.create_resolution(sites, scope))
                }
            }
        };
        self.cache(scope).resolutions.insert(name, resolution.clone());
        resolution
    }

    fn resolve_in_public_headers(&mut self, name: TokenKey) -> Rc<Resolution> {
        let project = self.project;
        let mut sites = Vec::new();
        let mut private_entries = Vec::new();
        for (file, entry) in project.index().find_entries(name) {
            if entry.kind == ItemKind::Export
                || entry.kind == ItemKind::Unknown && !project.is_header(file)
            {
                continue;
            }
            if project.get_file_architectures(file).public.is_empty() {
                if project.is_header(file) {
                    private_entries.push((file, entry));
                }
            } else {
                let is_included = self.compute_global_inclusion(file);
                sites.push(self.create_site(file, entry, LookupScope::Global, is_included));
            }
        }
        if sites.is_empty() && private_entries.is_empty() {
            return self.empty_resolution.clone();
        }
        Rc::new(Resolution {
            private_entries,
            ..self.create_resolution(sites, LookupScope::Global)
        })
    }

    /// Returns the sites in the sources and the private headers of the current unit.
    fn list_private_sites(
        &mut self,
        name: TokenKey,
        header_entries: &[(FileId, IndexEntry)],
    ) -> Vec<DeclarationSite> {
        let mut entries = self.unit.list_entries(name);
        let is_included = |(file, _): &&(FileId, IndexEntry)| self.closure.contains(*file);
        entries.extend(header_entries.iter().filter(is_included));
        let create_site = |(file, entry)| {
            let is_included = self.compute_visibility(file);
            self.create_site(file, entry, LookupScope::TranslationUnit, is_included)
        };
        entries.into_iter().map(create_site).collect()
    }

    /// Returns whether `file` is a header that the current unit includes, and that is not public.
    pub(super) fn is_private_header(&self, file: FileId) -> bool {
        self.closure.contains(file)
            && self.project.get_file_architectures(file).public.is_empty()
            && self.project.is_header(file)
    }

    fn create_site(
        &mut self,
        file: FileId,
        entry: IndexEntry,
        scope: LookupScope,
        is_included: Bit,
    ) -> DeclarationSite {
        let line = self.translate_line(file, entry.line);
        DeclarationSite {
            file,
            entry,
            scope,
            line,
            may_hold: self.and(is_included, !line.is_false),
        }
    }

    fn create_resolution(&mut self, sites: Vec<DeclarationSite>, scope: LookupScope) -> Resolution {
        let has_text = |kind| !matches!(kind, ItemKind::Constant | ItemKind::Enumerator);
        let definitions = self.list_definitions(&sites, has_text);
        let may_be_declared = self.circuit.any(sites.iter().map(|site| site.may_hold));
        let defining_sites = sites.iter().filter(|site| site.may_define());
        let may_be_defined = self.circuit.any(defining_sites.map(|site| site.may_hold));
        Resolution {
            scope,
            sites,
            definitions,
            may_be_declared,
            may_be_defined,
            private_entries: Vec::new(),
        }
    }

    /// Returns the definitions among `sites` whose kind `is_expected` accepts.
    pub(super) fn list_definitions(
        &mut self,
        sites: &[DeclarationSite],
        is_expected: impl Fn(ItemKind) -> bool,
    ) -> Vec<Definition> {
        let mut definitions = Vec::new();
        // The sites that exclude other definitions, for each scope.
        let mut rivals = [Vec::new(), Vec::new()];
        for (index, site) in sites.iter().enumerate() {
            if !site.may_define() || site.may_hold == Bit::FALSE {
                continue;
            }
            let item = if is_expected(site.entry.kind) {
                self.find_item(site.file, &site.entry)
            } else {
                None
            };
            if !item
                .as_ref()
                .is_some_and(|(code, item)| code.source.items[*item].is_tentative_definition())
            {
                rivals[site.scope as usize].push(index);
            }
            if let Some((code, item)) = item {
                definitions.push((
                    index,
                    Definition {
                        code,
                        item,
                        site: *site,
                        is_unrivaled: Bit::FALSE,
                        is_unique: Bit::FALSE,
                    },
                ));
            }
        }
        for (index, definition) in &mut definitions {
            let site = definition.site;
            let mut is_unrivaled = site.may_hold;
            // The unit's own definition hides that of a public header, or the compiler rejects both.
            for &other in rivals[site.scope as usize..].iter().flatten() {
                if is_unrivaled == Bit::FALSE {
                    break;
                }
                if other != *index {
                    is_unrivaled = self.and(is_unrivaled, !sites[other].may_hold);
                }
            }
            definition.is_unrivaled = is_unrivaled;
            definition.is_unique = if site.line.is_true == !site.line.is_false {
                is_unrivaled
            } else {
                self.and(is_unrivaled, site.line.is_true)
            };
        }
        definitions.into_iter().map(|(_, definition)| definition).collect()
    }

    /// Returns the parsed `file`, without parsing a source of the current unit again.
    pub(super) fn get_code(&self, file: FileId) -> Arc<AnalyzedFile> {
        match self.unit.sources.iter().find(|source| source.code.file == file) {
            Some(source) => source.code.clone(),
            None => self.project.analyze_file(file),
        }
    }

    pub(super) fn find_item(
        &self,
        file: FileId,
        entry: &IndexEntry,
    ) -> Option<(Arc<AnalyzedFile>, usize)> {
        let code = self.get_code(file);
        let item = code.source.find_item(entry)?;
        Some((code, item))
    }

    /// Returns a bit that is true where the current unit may see one of the `sites`.
    pub(super) fn encode_visible_declaration<'s>(
        &mut self,
        sites: impl IntoIterator<Item = &'s DeclarationSite>,
    ) -> Bit {
        let mut is_visible = Bit::FALSE;
        for site in sites {
            if is_visible == Bit::TRUE {
                break;
            }
            let is_included = self.compute_visibility(site.file);
            let is_compiled = self.and(is_included, !site.line.is_false);
            is_visible = self.or(is_visible, is_compiled);
        }
        is_visible
    }

    /// Returns whether the headers that the current unit always includes declare the name of
    /// `resolution` in every configuration. This is much faster than the exact visibility.
    pub(super) fn is_always_declared(&mut self, resolution: &Resolution) -> bool {
        let mut declaring = ArchitectureSet::EMPTY;
        for site in &resolution.sites {
            declaring |= self.closure.get_inclusion(site.file).always
                - self.circuit.get_support(site.line.is_false);
        }
        if declaring == self.unit.architectures {
            return true;
        }
        let mut is_declared = self
            .circuit
            .is_one_of(declaring | (self.circuit.get_support(Bit::TRUE) - self.unit.architectures));
        for site in &resolution.sites {
            let always = self.closure.get_inclusion(site.file).always;
            if !always.is_subset(declaring) {
                let is_included = self.circuit.is_one_of(always);
                let is_compiled = self.and(is_included, !site.line.is_false);
                is_declared = self.or(is_declared, is_compiled);
            }
        }
        !self.can_happen(!is_declared, LookupScope::Global)
    }

    /// Returns the presence condition of `line` within `file`.
    pub(super) fn translate_line(&mut self, file: FileId, line: u32) -> Truth {
        let condition = self.project.get_cached_branches(file).get_line_condition(line);
        self.circuit.translate(&condition, self.as_module)
    }

    /// Returns the presence condition of `token` within its file.
    pub(super) fn translate_token(&mut self, code: &AnalyzedFile, token: u32) -> Truth {
        if code.branch_tree.branches.is_empty() && code.branch_tree.diagnostics.is_empty() {
            return Truth::exact(Bit::TRUE);
        }
        self.circuit.translate(&code.get_token_condition(token), self.as_module)
    }

    pub(super) fn locate_token(&self, code: &AnalyzedFile, token: u32) -> Location {
        Location { path: self.project.path(code.file), line: code.source.get_token_line(token) }
    }
}
