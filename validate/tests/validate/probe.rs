use warplens_sim::{Evidence, Profile};

use crate::Folder;

/// Those that need no assembler.
const PROBED: [&str; 10] = [
    "shared-store-conflict",
    "global-store-conflict",
    "shared-atomic-order",
    "global-atomic-order",
    "inactive-lane-shuffle",
    "divergence",
    "branch-order",
    "reconvergence",
    "polling-loops-yield",
    "warp-order",
];

fn with_rules(profile: Profile, values: [&str; PROBED.len()]) -> Profile {
    let set =
        |profile: Profile, (rule, value)| profile.with_rule(rule, value, Evidence::Assumed("a test".into())).unwrap();
    PROBED.into_iter().zip(values).filter(|(_, value)| !value.is_empty()).fold(profile, set)
}

fn statements(profile: &Profile) -> Vec<String> {
    profile.rules().into_iter().filter(|rule| PROBED.contains(&&*rule.rule)).map(|rule| rule.statement).collect()
}

/// Probes the simulator under `device`, starting from `base`.
fn learned(device: &Profile, base: &Profile, runs: u32) -> Profile {
    let folder = Folder::new();
    folder.write("device.ron", &device.to_ron());
    folder.write("base.ron", &base.to_ron());
    folder
        .run(&format!(
            "probe --no-timing --no-tensor --device sim:device.ron --base base.ron --patterns 16 --runs {runs} --out ."
        ))
        .exits(0);
    Profile::from_ron("learned", &folder.read(&format!("{}.ron", device.arch()))).unwrap()
}

/// A profile that differs from a built-in one in every rule that can be probed there.
fn contrary(profile: &Profile) -> Profile {
    let shared = "Passes(lanes: (32, 8, 1, 4, 16), order: Descending, winner: High)";
    let global = "Passes(lanes: (2, 16, 16, 1, 4), order: Ascending, winner: Low)";
    let since = |capability, value| if profile.chip().capability >= capability { value } else { "" };
    let (down, divergence) = ("Descending", if profile.chip().capability >= 70 { "Stack" } else { "Independent" });
    let (shuffle, joins, yields) = (since(30, "Own"), since(70, "Never"), since(70, "false"));
    with_rules(profile.clone(), [shared, global, down, down, shuffle, divergence, "Taken", joins, yields, down])
}

#[test]
fn recovers_every_built_in_profile_from_a_wrong_start() {
    for profile in Profile::built_in() {
        assert_eq!(
            statements(&learned(&profile, &contrary(&profile), 1)),
            statements(&profile),
            "{}",
            profile.family()
        );
    }
}

#[test]
fn recovers_rules_that_no_gpu_has_and_calls_none_measured() {
    let hopper = Profile::named("hopper").unwrap();
    // With one program counter, the rules on joins and polling loops would decide nothing.
    let device = contrary(&hopper).with_rule("divergence", "Independent", Evidence::Assumed("a test".into())).unwrap();
    let found = learned(&device, &hopper, 1);
    assert_eq!(statements(&found), statements(&device));
    assert!(found.rules().iter().all(|rule| rule.evidence != "measured" || !PROBED.contains(&&*rule.rule)));
}

#[test]
fn recognizes_a_winner_picked_by_chance() {
    let device = Profile::named("hopper+nondeterministic").unwrap();
    assert_eq!(statements(&learned(&device, &Profile::named("hopper").unwrap(), 2)), statements(&device));
}

#[test]
fn recovers_timing_numbers_from_a_wrong_start() {
    let changes = [
        ("timing-latency", "float", 20),
        ("timing-pipes", "double", 8),
        ("timing-shared", "latency", 40),
        ("timing-warp-wide", "barrier", 31),
        ("timing-global", "l2_latency", 222),
        ("timing-global", "dram_latency", 700),
        ("timing-l2", "float_atomic_hundredths", 700),
    ];
    let change = |profile: Profile, (rule, name, value)| {
        profile.with_timing_number(rule, name, value, Evidence::Assumed("a test".into())).unwrap()
    };
    let small = r#"(version: 1, base: "kepler", chips: [(sm_count: 2, l2_bytes: 262144)])"#;
    let device = changes.into_iter().fold(Profile::from_ron("small", small).unwrap(), change);
    let folder = Folder::new();
    folder.write("device.ron", &device.to_ron());
    folder.run("probe --device sim:device.ron --base kepler --patterns 16 --runs 1 --out .").exits(0);
    let found = Profile::from_ron("learned", &folder.read("sm_30.ron")).unwrap();
    for rule in found.rules() {
        assert_eq!(found.timing_numbers(&rule.rule), device.timing_numbers(&rule.rule), "{}", rule.rule);
    }
    let global = found.rules().into_iter().find(|rule| rule.rule == "timing-global").unwrap();
    assert!(global.evidence == "assumed" && global.source.contains("dram_latency"), "{global:?}");
}

/// The conclusions on the tensor rules of the simulator under `device`, starting from rules that no GPU has.
fn tensor_conclusions(device: &Profile) -> Vec<(String, String)> {
    let wrong = "(products: 2, fraction_bits: 30, least_exponent: -140, least_exponent_f16: -23, result_bits: 17)";
    let folder = Folder::new();
    folder.write("device.ron", &device.to_ron());
    folder.write("base.ron", &with_tensor_rules(device.clone(), wrong).to_ron());
    let command = "probe --no-timing --device sim:device.ron --base base.ron --patterns 16 --runs 1 --out . --json";
    let report = folder.run(command).exits(0).json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let rules = report["rules"].as_array().unwrap().iter().map(|rule| (text(&rule["rule"]), text(&rule["text"])));
    rules.filter(|(rule, _)| rule.starts_with("tensor-sum")).collect()
}

fn with_tensor_rules(profile: Profile, value: &str) -> Profile {
    let set = |profile: Profile, rule| profile.with_rule(rule, value, Evidence::Assumed("a test".into())).unwrap();
    ["tensor-sum-half", "tensor-sum-tf32", "tensor-sum-fp8"].into_iter().fold(profile, set)
}

/// Every number that has an effect must be the device's.
#[track_caller]
fn assert_tensor_rules_are_recovered(device: &Profile, count: usize) {
    let conclusions = tensor_conclusions(device);
    assert_eq!(conclusions.len(), count, "{conclusions:?}");
    for (rule, text) in conclusions {
        let expected = device.rules().into_iter().find(|it| it.rule == rule).unwrap().statement;
        // The floors are the negative numbers, in this order.
        let mut floors = ["least_exponent;", "least_exponent_f16;"].into_iter();
        for (found, expected) in text.split_whitespace().zip(expected.split_whitespace()) {
            let is_floor = expected.trim_start_matches('(').starts_with('-');
            let is_unseen = is_floor && format!("{text};").contains(floors.next().unwrap());
            assert!(found == expected || is_unseen, "{}: {rule} should have {expected}: {text}", device.arch());
        }
        assert!(rule != "tensor-sum-half" || !text.contains("least_exponent_f16"), "{text}");
    }
}

#[test]
fn recovers_the_tensor_rounding_of_every_family() {
    let families = [("sm_61", 0), ("sm_70", 1), ("sm_75", 1), ("sm_80", 2), ("sm_89", 3), ("sm_90", 3), ("sm_120", 3)];
    for (arch, count) in families {
        assert_tensor_rules_are_recovered(&Profile::named(arch).unwrap(), count);
    }
}

#[test]
fn recovers_a_tensor_rounding_that_no_gpu_has() {
    let value = "(products: 4, fraction_bits: 21, least_exponent: -135, least_exponent_f16: -18, result_bits: 20)";
    assert_tensor_rules_are_recovered(&with_tensor_rules(Profile::named("sm_80").unwrap(), value), 2);
}

#[test]
fn every_rule_has_an_experiment() {
    // Other tests count the rules of the tensor cores and of timing.
    let is_other = |rule: &&str| !rule.starts_with("tensor-sum") && !rule.starts_with("timing");
    let command = "probe --no-timing --no-tensor --device sim:hopper --patterns 16 --runs 1 --out . --json";
    let (hopper, report) = (Profile::named("hopper").unwrap(), Folder::new().run(command).exits(0).json());
    for rule in hopper.rules().iter().map(|rule| &*rule.rule).filter(is_other) {
        let conclusion = report["rules"].as_array().unwrap().iter().find(|it| it["rule"] == rule).expect(rule);
        assert!(conclusion["status"] == "fitted" || rule == "machine-code-order", "{conclusion}");
    }
}
