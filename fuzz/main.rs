//! Runs the fuzz target that the environment variable `FUZZ_TARGET` names.

#![no_main]

mod targets;

use std::sync::LazyLock;

static FUZZ_TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is not set"));

/// A single thread makes the coverage deterministic.
static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.stack_size(coroner::base::STACK_BYTES).build().unwrap()
});

libfuzzer_sys::fuzz_target!(
    |bytes: &[u8]| POOL.install(|| targets::run_target(&FUZZ_TARGET, bytes))
);
