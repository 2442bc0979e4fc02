//! The behavior in which versions of `conf` differ, detected from the sources of the tree's own
//! `conf`.

use crate::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ConfBehavior {
    /// A choice is a symbol, on which its members depend (until 6.10).
    pub(crate) choice_is_symbol: bool,
    /// A symbol that is implied to `y` cannot be `m` (4.10 to 5.6).
    pub(crate) imply_forbids_module: bool,
    /// An int or hex symbol without a value is 0, not empty.
    pub(crate) empty_number_is_zero: bool,
    /// A stored value outside its range is replaced by the default, not by the nearest bound.
    pub(crate) range_resets_value: bool,
    /// `MODULES` enables modules without the `modules` attribute (until 3.11).
    pub(crate) modules_by_name: bool,
    /// A symbol whose default is `n` is written as "is not set" even if it has no prompt.
    pub(crate) writes_default_no: bool,
    /// A `.config` has a comment at the end of each menu.
    pub(crate) writes_menu_ends: bool,
    /// `conf` warns when a `select` overrides a dependency.
    pub(crate) warns_of_unmet: bool,
    /// It also warns when `y` is selected and the dependency is `m`.
    pub(crate) warns_of_unmet_module: bool,
    /// Text may follow "is not set" in a `.config`.
    pub(crate) allows_text_after_unset: bool,
    /// A string in a `.config` has no escapes, and ends at the end of its line (U-Boot).
    pub(crate) has_raw_strings: bool,
}

impl ConfBehavior {
    /// If `tree` has no `conf`, returns the behavior of the current version.
    pub(crate) fn detect(tree: &Tree) -> ConfBehavior {
        let has_conf = tree.contains_file("scripts/kconfig/symbol.c");
        let read_source =
            |file: &str| tree.read_text(&format!("scripts/kconfig/{file}")).unwrap_or_default();
        let symbol_source = read_source("symbol.c");
        let confdata_source = read_source("confdata.c");
        let has_current_behavior =
            |source: &str, marker: &str| !has_conf || source.contains(marker);
        ConfBehavior {
            choice_is_symbol: !has_current_behavior(&symbol_source, "choice_members"),
            imply_forbids_module: symbol_source.contains("implied.tri == yes"),
            empty_number_is_zero: has_current_behavior(&symbol_source, "\"0x0\""),
            range_resets_value: confdata_source.contains("sym_string_within_range"),
            modules_by_name: read_source("zconf.y").contains("\"MODULES\""),
            writes_default_no: !has_current_behavior(&symbol_source, "newval.tri != no"),
            writes_menu_ends: has_current_behavior(&confdata_source, "end of"),
            warns_of_unmet: has_current_behavior(&symbol_source, "unmet direct dependencies"),
            warns_of_unmet_module: has_current_behavior(
                &symbol_source,
                "dir_dep.tri < sym->rev_dep.tri",
            ),
            allows_text_after_unset: confdata_source.contains("strncmp(p, \"is not set\""),
            has_raw_strings: !confdata_source.contains("memmove(p2")
                && confdata_source.contains("strlen(p) - 1"),
        }
    }
}
