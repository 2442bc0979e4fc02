//! Tests of `reduce` and `mutate`.

use crate::support::reduction::*;
use crate::support::*;
use serde_json::json;

#[test]
fn three_symbol_cause_in_a_random_linux_configuration_takes_at_most_80_runs() {
    let kernel = Kernel::new(&linux("6.12"), &[]);
    for seed in 0..rounds(1) {
        kernel.make(&["randconfig", &format!("KCONFIG_SEED={}", seed + 1)]);
        let config = kernel.config();
        let mut random = fastrand::Rng::with_seed(seed);
        // The symbols come from separate subsystems, so that none of the three depends on another.
        let mut choose_symbol = |prefix: &str, suffix: &str| {
            let lines = Vec::from_iter(
                config.lines().filter(|line| line.contains(prefix) && line.ends_with(suffix)),
            );
            let line = random.choice(lines).unwrap();
            line.trim_start_matches("# ").split([' ', '=']).next().unwrap()["CONFIG_".len()..]
                .to_owned()
        };
        let [a, b, c] = [
            choose_symbol("CONFIG_CRYPTO_", " is not set"),
            choose_symbol("CONFIG_DEBUG_", "=y"),
            choose_symbol("CONFIG_X86_", " is not set"),
        ];
        let log = kernel.build.path().join(format!("runs-{seed}"));
        let script =
            format!("echo >> {}; ! {{ ! has {a}= && has {b}= && ! has {c}=; }}", log.display());
        let report = run_reduce(&kernel.tree, &kernel.config_path(), &script).json();
        assert_eq!(report["cause"], json!({a: "n", b: "y", c: "n"}));
        assert_eq!(report["runs"], std::fs::read(log).unwrap().len());
        assert!(report["runs"].as_u64().unwrap() <= 80, "{}", report["runs"]);
    }
}
