//! The details of exports that the index omits.

use crate::base::{FileId, Map};
use crate::c::{ExportRestriction, IndexEntry, ItemKind, ParsedFile, TokenKey};
use crate::project::Project;

pub(crate) struct ExportDetails {
    /// The macro that exports the name.
    pub(crate) macro_name: TokenKey,
    pub(crate) restrictions: Vec<ExportRestriction>,
}

/// The exports of one file, by name and line.
pub(super) type ExportTable = Map<(TokenKey, u32), ExportDetails>;

impl Project {
    /// Returns the details of the export `entry` of `file`. The first call parses the file.
    pub(crate) fn describe_export(
        &self,
        file: FileId,
        entry: IndexEntry,
    ) -> Option<&ExportDetails> {
        let parse_exports = || {
            let source =
                ParsedFile::parse_top_level(self.tree.read(&self.path(file)).unwrap_or_default());
            let mut table = ExportTable::default();
            for (index, item) in
                source.items.iter().enumerate().filter(|(_, item)| item.kind == ItemKind::Export)
            {
                let details = ExportDetails {
                    macro_name: source.get_token_key(item.heading.start),
                    restrictions: source.list_export_restrictions(index),
                };
                table.insert((item.name, source.get_token_line(item.condition_token)), details);
            }
            Box::new(table)
        };
        self.index().files[file].exports.get_or_init(parse_exports).get(&(entry.name, entry.line))
    }

    /// Returns whether some export of `name` has a namespace, or uses another macro than
    /// `EXPORT_SYMBOL` and `EXPORT_SYMBOL_GPL`.
    pub(crate) fn has_restricted_export(&self, name: TokenKey) -> bool {
        self.index()
            .find_entries(crate::c::Namespace::RestrictedExport.qualify(name))
            .next()
            .is_some()
    }
}
