//! Holds this build to what users stored and scripted with a release. See README.md.

mod api;

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

const FIRST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1.0");
const SECOND: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.2.0");
const RELEASES: [&str; 2] = [FIRST, SECOND];

fn warplens(folder: impl AsRef<Path>, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_warplens")).current_dir(folder).args(line.split(' ')).output().unwrap()
}

fn report(release: &str, line: &str) -> Value {
    let output = warplens(release, &format!("{line} --json"));
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{line}: {}", String::from_utf8_lossy(&output.stderr)))
}

fn stored(release: &str, name: &str) -> String {
    fs::read_to_string(Path::new(release).join(name)).unwrap()
}

/// Each line of a stored list, with the indented lines beneath it.
fn entries(list: &str) -> Vec<(&str, Vec<&str>)> {
    let mut entries: Vec<(_, Vec<_>)> = vec![];
    for line in list.lines().filter(|line| !line.starts_with('#')) {
        match line.strip_prefix("  ") {
            Some(item) => entries.last_mut().unwrap().1.push(item),
            None => entries.push((line, vec![])),
        }
    }
    assert!(!entries.is_empty());
    entries
}

/// Adds the path and the type of each value, such as `.buffers[].arg number`.
fn collect_fields(value: &Value, path: &str, fields: &mut HashSet<String>) {
    let kind = match value {
        Value::Object(map) => {
            return map.iter().for_each(|(name, value)| collect_fields(value, &format!("{path}.{name}"), fields));
        }
        Value::Array(list) => return list.iter().for_each(|item| collect_fields(item, &format!("{path}[]"), fields)),
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    fields.insert(format!("{path} {kind}"));
}

#[test]
fn the_launch_file_and_its_profile_give_the_same_result() {
    let report = report(FIRST, "run launch.ron");
    assert_eq!(report["arch"], "sm_86");
    assert_eq!(report["buffers"], json!([{"arg": 0, "type": "u32", "values": [0, 0, 3, 4, 5, 6, 7, 8]}]));
}

#[test]
fn a_cluster_and_a_profile_with_a_base_give_the_same_result() {
    assert_eq!(report(SECOND, "run launch.ron")["buffers"][0]["values"], json!([0, 1, 1, 3, 1, 3, 6, 7]));
}

#[test]
fn tokens_give_the_same_schedules() {
    RELEASES.into_iter().for_each(replay_tokens);
}

fn replay_tokens(release: &str) {
    for (launch, tokens) in entries(&stored(release, "tokens.txt")) {
        for expected in tokens {
            let token = expected.split(' ').next().unwrap();
            let report = report(release, &format!("run {launch} --replay {token}"));
            let (steps, values) = (&report["warp_instructions"], &report["buffers"][0]["values"]);
            assert_eq!(format!("{token} {steps} {values}"), expected, "{launch}");
        }
    }
}

#[test]
fn reports_keep_their_fields() {
    RELEASES.into_iter().for_each(find_fields);
}

fn find_fields(release: &str) {
    for (line, expected) in entries(&stored(release, "fields.txt")) {
        let (report, mut fields) = (report(release, line), HashSet::new());
        collect_fields(&report, "", &mut fields);
        let missing = Vec::from_iter(expected.into_iter().filter(|field| !fields.contains(*field)));
        assert!(missing.is_empty(), "`{line} --json` lacks {missing:#?}");
        assert_eq!(report["version"], 1, "{line}");
    }
}

#[test]
fn command_lines_keep_their_exit_statuses() {
    RELEASES.into_iter().for_each(run_commands);
}

fn run_commands(release: &str) {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(release).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    for (entry, _) in entries(&stored(release, "commands.txt")) {
        let (status, line) = entry.split_once(' ').unwrap();
        let output = warplens(&folder, line);
        assert_eq!(output.status.code(), status.parse().ok(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Running it needs a compiler, so this only holds its flags in place.
#[test]
fn exec_keeps_its_flags() {
    let line = "exec a.cu b.cu --arch kepler --check --schedules 2 --allow race --suppress a.cu:1 --sarif o.sarif \
                --json o.json --timed --level ptx -I . -D A=1 --seed 1 --jobs 1 --max-steps 9 --max-memory 1G \
                --max-call-depth 9 --max-module-size 1M --help";
    assert_eq!(warplens(FIRST, line).status.code(), Some(0));
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[ignore = "needs the CUDA toolchain"]
fn exec_keeps_its_report() {
    let folder = tempfile::tempdir().unwrap();
    let main =
        "int main() { unsigned *out; cudaMalloc(&out, 64); stores<<<1, 4>>>(out); return cudaDeviceSynchronize(); }";
    fs::write(folder.path().join("main.cu"), stored(FIRST, "questions.cu") + main).unwrap();
    for (flags, status, list) in [("", 1, "findings"), (" --allow write-conflict,race", 0, "allowed")] {
        let output = warplens(&folder, &format!("exec main.cu --check --json out.json{flags}"));
        assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
        let report: Value = serde_json::from_slice(&fs::read(folder.path().join("out.json")).unwrap()).unwrap();
        let values = ["version", "arch", "launches", "complete"].map(|field| report[field].clone());
        assert_eq!(values, [json!(1), json!("sm_90"), json!(1), json!(true)]);
        assert_eq!(report[list][0]["kind"], "write-conflict");
    }
}
