//! A set of architectures in one machine word.

use super::ArchitectureId;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ArchitectureSet(u64);

impl ArchitectureSet {
    /// No set contains an architecture whose index is this or higher.
    pub(crate) const CAPACITY: usize = u64::BITS as usize;
    pub(crate) const EMPTY: ArchitectureSet = ArchitectureSet(0);

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub(crate) fn contains(self, architecture: ArchitectureId) -> bool {
        !(self & architecture.into()).is_empty()
    }

    pub(crate) fn is_subset(self, other: ArchitectureSet) -> bool {
        (self - other).is_empty()
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = ArchitectureId> {
        (0..Self::CAPACITY).map(ArchitectureId::new).filter(move |&id| self.contains(id))
    }
}

impl From<ArchitectureId> for ArchitectureSet {
    fn from(architecture: ArchitectureId) -> ArchitectureSet {
        ArchitectureSet(1u64.unbounded_shl(architecture.raw()))
    }
}

impl FromIterator<ArchitectureId> for ArchitectureSet {
    fn from_iter<I: IntoIterator<Item = ArchitectureId>>(architectures: I) -> ArchitectureSet {
        architectures.into_iter().fold(ArchitectureSet::EMPTY, |set, id| set | id.into())
    }
}

impl BitAnd for ArchitectureSet {
    type Output = ArchitectureSet;

    fn bitand(self, other: ArchitectureSet) -> ArchitectureSet {
        ArchitectureSet(self.0 & other.0)
    }
}

impl BitOr for ArchitectureSet {
    type Output = ArchitectureSet;

    fn bitor(self, other: ArchitectureSet) -> ArchitectureSet {
        ArchitectureSet(self.0 | other.0)
    }
}

impl BitOrAssign for ArchitectureSet {
    fn bitor_assign(&mut self, other: ArchitectureSet) {
        self.0 |= other.0;
    }
}

impl Sub for ArchitectureSet {
    type Output = ArchitectureSet;

    fn sub(self, other: ArchitectureSet) -> ArchitectureSet {
        ArchitectureSet(self.0 & !other.0)
    }
}
