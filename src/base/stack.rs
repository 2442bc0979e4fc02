//! Limits on recursion depth and stack size.

/// The maximum nesting depth of brackets, blocks, macros and included files. Linux stays below 20.
pub(crate) const MAX_NESTING: usize = 200;

/// The stack size of a worker thread, equal to the default stack size of a main thread.
pub const STACK_BYTES: usize = 8 << 20;

/// Calls `function`, on a new stack segment if the current one is nearly full. Mutually recursive
/// functions whose depth [`MAX_NESTING`] does not bound call it once on each level.
pub(crate) fn ensure_stack<T>(function: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 2 << 20, function)
}
