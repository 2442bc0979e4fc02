//! Which files belong to a tree.
