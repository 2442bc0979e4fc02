//! Records that a build failed because of the machine, so that no result of this run is cached.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_OCCURRED: AtomicBool = AtomicBool::new(false);

pub(super) fn record() {
    HAS_OCCURRED.store(true, Relaxed);
}

pub(crate) fn has_occurred() -> bool {
    HAS_OCCURRED.load(Relaxed)
}
