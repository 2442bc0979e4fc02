//! Typed indices. Each is valid only for the tree or the [`crate::kconfig::Spec`] that issued it.

use oxc_index::{Idx, IndexVec, define_index_type};
use rayon::iter::Map;
use rayon::prelude::*;
use rayon::range::Iter as Range;

define_index_type! {
    /// A file of a [`crate::tree::Tree`].
    pub struct FileId = u32;
    DEFAULT = FileId::new(0);
}

define_index_type! {
    /// An architecture of a [`crate::tree::Dialect`].
    pub struct ArchitectureId = u32;
    DEFAULT = ArchitectureId::new(0);
}

define_index_type! {
    /// A Kconfig symbol of one architecture.
    pub struct SymbolId = u32;
}

define_index_type! {
    /// An entry in the menu tree of one architecture.
    pub struct NodeId = u32;
}

define_index_type! {
    /// A choice of one architecture.
    pub struct ChoiceId = u32;
}

/// The parallel counterparts of `IndexVec::indices` and `IndexVec::iter_enumerated`.
pub(crate) trait ParallelIndices<I: Idx + Send, T: Sync> {
    fn par_indices(&self) -> Map<Range<usize>, fn(usize) -> I>;

    fn par_iter_enumerated<'a>(&'a self) -> impl IndexedParallelIterator<Item = (I, &'a T)>
    where
        T: 'a;
}

impl<I: Idx + Send, T: Sync> ParallelIndices<I, T> for IndexVec<I, T> {
    fn par_indices(&self) -> Map<Range<usize>, fn(usize) -> I> {
        (0..self.len()).into_par_iter().map(I::from_usize)
    }

    fn par_iter_enumerated<'a>(&'a self) -> impl IndexedParallelIterator<Item = (I, &'a T)>
    where
        T: 'a,
    {
        self.par_indices().zip(&self.raw)
    }
}
