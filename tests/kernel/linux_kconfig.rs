//! The Kconfig rules on real Linux, confirmed by its `conf`.

use crate::support::*;
use std::collections::BTreeSet;

#[test]
fn known_select_defects_of_6_12_are_confirmed() {
    let paths = ["drivers/video/backlight", "security/keys", "drivers/usb/musb"];
    let arguments =
        ["check", "--arch=x86", "--format=json", "--rule=unmet-dependency,select-of-choice"];
    let findings = coroner(&linux("6.12"), &[&arguments[..], &paths].concat()).findings();
    let summary = findings.iter().map(|finding| {
        [&finding["rule"], &finding["symbols"][0], &finding["symbols"][1], &finding["status"]]
            .map(|value| value.as_str().unwrap())
    });
    let expected = [
        ["select-of-choice", "USB_MUSB_POLARFIRE_SOC", "USB_MUSB_DUAL_ROLE", "confirmed"],
        ["unmet-dependency", "BACKLIGHT_KTD2801", "LEDS_EXPRESSWIRE", "confirmed"],
    ];
    assert_eq!(Vec::from_iter(summary), expected);

    let kernel = Kernel::new(&linux("6.12"), &[]);
    kernel.allnoconfig_with(&findings[1]["config"]);
    assert!(
        kernel
            .make(&["olddefconfig"])
            .stderr
            .contains("unmet direct dependencies detected for LEDS_EXPRESSWIRE")
    );
}

#[test]
fn every_warning_of_randconfig_is_a_finding() {
    let tree = linux("6.12");
    let findings =
        coroner(&tree, &["check", "--no-confirm", "--format=json", "--rule=unmet-dependency"])
            .findings();
    let mut warned_symbols = BTreeSet::new();
    for architecture in ["x86", "arm", "powerpc", "sh"] {
        let kernel = Kernel::new(&tree, &[("ARCH", architecture)]);
        for seed in 0..=rounds(2) {
            // Warnings are rare, so the run with seed 0 forces a known one.
            let forced_settings = "CONFIG_BACKLIGHT_CLASS_DEVICE=y\nCONFIG_BACKLIGHT_KTD2801=y\nCONFIG_NEW_LEDS=n\nCONFIG_GPIOLIB=n\n";
            write(kernel.build.path(), "given", if seed == 0 { forced_settings } else { "" });
            let log = kernel
                .make(&[
                    if seed == 0 { "allnoconfig" } else { "randconfig" },
                    "KCONFIG_ALLCONFIG=given",
                    &format!("KCONFIG_SEED={seed}"),
                ])
                .stderr;
            for warning in log.split("unmet direct dependencies detected for ").skip(1) {
                let target = warning.lines().next().unwrap();
                let matches_warning = |finding: &serde_json::Value| {
                    let selector = finding["symbols"][0].as_str().unwrap();
                    let architectures = finding["arches"].as_array().unwrap();
                    finding["symbols"][1] == target
                        && warning.contains(&format!("- {selector} ["))
                        && architectures.contains(&architecture.into())
                };
                assert!(
                    findings.iter().any(matches_warning),
                    "{architecture}, seed {seed}: {warning}"
                );
                warned_symbols.insert(target.to_owned());
            }
        }
    }
    println!("conf warned of {warned_symbols:?}");
    assert!(!warned_symbols.is_empty());
}

/// The corpus trees for the Kconfig rules, sourced by Linux so that its `conf` can read them.
#[test]
fn conf_confirms_each_kind_of_finding() {
    let copy = linked_copy_of(&linux("6.12"));
    let tree = copy.path();
    let kconfig_text = read(&corpus("kconfig-rules"), "Kconfig");
    let kconfig_text = kconfig_text[kconfig_text.find("config GPIO").unwrap()..]
        .replace("config COUNT\n", "config COUNT\n\tdepends on !OLD_NAME\n");
    let dependent_symbols = "config PROBE\n\tbool \"Probe\"\n\tdepends on GPIO && REGMAP_MMIO\n";
    write(tree, "injected/Kconfig", kconfig_text + dependent_symbols);
    append(tree, "Kbuild", "obj-$(CONFIG_GPIO) += injected/\n");
    write(tree, "injected/Makefile", "obj-$(CONFIG_PROBE) += probe.o\n");
    write(tree, "injected/probe.c", "#ifdef CONFIG_COMPARED\nint compared;\n#endif\n");
    write(tree, "injected/unlisted.c", "int unlisted;\n");
    append(tree, "Kconfig", "source \"injected/Kconfig\"\n");
    write(tree, "arch/x86/configs/injected_defconfig", "CONFIG_CAREFUL=y\nCONFIG_LONG_GONE=y\n");
    append(tree, "init/version.c", "int injected = IS_ENABLED(CONFIG_CPU_HOTPLUG);\n");
    let rule_listing = coroner(tree, &["rules"]).stdout;
    let mut rules: BTreeSet<&str> =
        rule_listing.lines().map(|line| line.split(' ').next().unwrap()).collect();
    // No build can confirm this rule.
    rules.remove("unused-option");
    let rule_flag = format!("--rule={}", Vec::from_iter(rules.iter().copied()).join(","));
    let list_confirmed_rules = |paths: &[&str]| {
        let run = coroner(
            tree,
            &[&["check", "--arch=x86", "--format=json", "--show-refuted", &rule_flag], paths]
                .concat(),
        );
        assert_eq!(run.json()["refuted"], 0, "{}", run.stderr);
        let findings = run.findings();
        assert!(findings.iter().all(|finding| finding["status"] == "confirmed"), "{}", run.stdout);
        Vec::from_iter(findings.iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()))
    };
    let mut confirmed = list_confirmed_rules(&[
        "injected",
        "arch/x86/configs/injected_defconfig",
        "init/version.c",
    ]);
    assert_eq!(confirmed.iter().filter(|rule| *rule == "undefined-symbol").count(), 3);
    for file in ["Makefile", "probe.c", "unlisted.c"] {
        std::fs::remove_file(tree.join("injected").join(file)).unwrap();
    }
    write(
        tree,
        "injected/Kconfig",
        "config EGG\n\tbool \"egg\"\n\tdepends on HEN\n\tselect HEN\nconfig HEN\n\tbool\n",
    );
    confirmed.extend(list_confirmed_rules(&["injected"]));
    let unconfirmed_rules: Vec<_> = rules
        .iter()
        .filter(|rule| !confirmed.iter().any(|name| name == *rule) && !BLOCK_RULES.contains(**rule))
        .filter(|rule| !::coroner::rules::find_rule(rule).unwrap().needs_identifier_index())
        // The tests in exit_status.rs and build_regression.rs confirm these.
        .filter(|rule| !["missing-source", "syntax-error", "build-regression"].contains(*rule))
        .collect();
    assert_eq!(unconfirmed_rules, Vec::<&&str>::new());
}
