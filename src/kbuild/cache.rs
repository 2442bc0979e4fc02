//! Caches the evaluated Makefiles between runs.

use super::scripts::is_makefile;
use super::variants::Kbuild;
use crate::base::{Name, Set, WithSharedConditions};
use crate::cache::{Cache, compute_digest};
use crate::tree::Tree;
use std::convert::Infallible;

impl Kbuild {
    /// Returns the cached result, or evaluates the Makefiles. `scalar_symbols` are the int, hex and
    /// string symbols.
    pub fn load(tree: &Tree, scalar_symbols: &Set<Name>, cache: &Cache) -> Kbuild {
        let key = (tree.root(), format!("{:?}", tree.dialect.profile));
        let compute_stamp = |WithSharedConditions(kbuild): &WithSharedConditions<Kbuild>| {
            let input_files = kbuild.makefiles.iter().flat_map(|makefile| &makefile.files);
            let files = tree.files().iter().filter(|file| is_makefile(file)).chain(input_files);
            let symbols_hash =
                scalar_symbols.iter().map(Name::precomputed_hash).fold(0, u64::wrapping_add);
            Some(compute_digest(&(
                tree.compute_files_stamp(files)?,
                symbols_hash,
                tree.diagnostics().len(),
            )))
        };
        let evaluate =
            || Ok::<_, Infallible>(WithSharedConditions(Kbuild::evaluate(tree, scalar_symbols)));
        let Ok(WithSharedConditions(kbuild)) =
            cache.get_or_compute(("kbuild", key), compute_stamp, evaluate);
        kbuild
    }
}
