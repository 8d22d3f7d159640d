use std::fs;
use std::path::Path;

use crate::{Folder, RACE};

fn recorded(body: &str) -> Folder {
    let folder = Folder::new();
    folder.write_launch("k", body);
    folder.run("record k.ron --device sim:kepler --runs 3 --out recording.ron").exits(0);
    fs::remove_file(folder.path("k.ptx")).unwrap();
    folder
}

#[test]
fn a_recording_replays_with_no_device_and_no_module_file() {
    let folder = recorded(RACE);
    folder.run("replay recording.ron").exits(0).says("simulated Kepler (sm_30)").says("1 the same");
    folder.run("replay recording.ron --arch fermi").exits(1).says("lane 0: device 15, simulator 31");
    assert!(folder.read("recording.ron").contains("runs: 3"));
}

#[test]
fn a_recording_saved_on_windows_reads_the_same() {
    let folder = recorded(RACE);
    folder.write("saved.ron", &format!("\u{feff}{}", folder.read("recording.ron").replace('\n', "\r\n")));
    folder.run("replay saved.ron").exits(0).says("1 the same");
}

#[test]
fn a_damaged_recording_names_the_cause() {
    let folder = recorded(RACE);
    for (good, bad, cause) in [
        ("version: 1", "version: 2, novelty: true", "version 2 recording"),
        ("\"0f000000", "\"", "argument 0 is no buffer of 124 bytes"),
        ("\"0f000000", "\"0g000000", "bad.ron:"),
    ] {
        folder.write("bad.ron", &folder.read("recording.ron").replacen(good, bad, 1));
        folder.run("replay bad.ron").exits(2).says(cause);
    }
}

#[test]
fn the_simulator_returns_what_real_gpus_did() {
    let folder = Folder::new();
    let recordings = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("recordings")).unwrap();
    let mut replayed = 0;
    for recording in recordings {
        fs::copy(recording.unwrap().path(), folder.path("recording.ron.gz")).unwrap();
        let run = folder.run("replay recording.ron.gz --json").exits(0);
        assert!(
            run.json()["devices"][0]["device"].as_str().unwrap().contains(", driver "),
            "only a GPU's results count"
        );
        replayed += run.verdicts().len();
    }
    assert!(replayed > 100);
}

#[test]
fn matrix_instructions_give_an_h100_s_words_from_ptx_and_from_machine_code() {
    let folder = Folder::new();
    let recording = Path::new(env!("CARGO_MANIFEST_DIR")).join("recordings/h100-fuzz-matrix.ron.gz");
    fs::copy(recording, folder.path("recording.ron.gz")).unwrap();
    for level in ["ptx", "sass"] {
        assert_eq!(folder.run(&format!("replay recording.ron.gz --level {level} --json")).verdicts(), ["same"; 95]);
    }
}

#[test]
fn ptx_gives_an_h100_s_video_results_and_atomic_nans() {
    let folder = Folder::new();
    for (file, launch) in [("h100-video.ron.gz", "video0"), ("h100-nans-and-negations.ron.gz", "f64")] {
        fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("recordings").join(file), folder.path(file)).unwrap();
        assert_eq!(folder.run(&format!("replay {file} --only {launch} --level ptx --json")).verdicts(), ["same"]);
    }
}

#[test]
fn an_output_that_no_schedule_gives_is_not_legal() {
    let folder = recorded("mov.u32 %value, 15;");
    folder.write("wrong.ron", &folder.read("recording.ron").replacen("\"0f000000", "\"0e000000", 1));
    folder.run("replay wrong.ron").exits(1).says("k: not legal").says("lane 0: device 14, simulator 15");
}

#[test]
fn a_winner_that_no_rule_picks_is_legal_only_if_it_stored() {
    let folder = recorded(RACE);
    let with_winner = |lane: &str| folder.write("edited.ron", &folder.read("recording.ron").replace("0f000000", lane));
    with_winner("09000000");
    folder.run("replay edited.ron").exits(1).says("k: different but legal").says("--replay");
    with_winner("20000000");
    folder.run("replay edited.ron").exits(1).says("k: not legal");
}

#[test]
#[ignore = "needs nvcc"]
fn source_is_recorded_with_its_architectures_suffix_and_the_flags_of_ptxas() {
    let folder = Folder::new();
    let source = r#"__global__ void k(float *v) {
        asm("{ .reg .f32 p; mul.f32 p, %1, %1; add.f32 %0, p, %2; }" : "=f"(v[2]) : "f"(v[0]), "f"(v[1]));
    }"#;
    folder.write("k.cu", source);
    folder.write(
        "k.ron",
        r#"(module: "k.cu", arch: "sm_90a", block: 1, args: ["f32[]:1.000244140625,-1.00048828125,7"])"#,
    );
    let mut record = folder.command("record k.ron --device sim:hopper --runs 1 --out gpu.ron");
    record.env("NVCC_APPEND_FLAGS", "--fmad=false");
    crate::Run::of(record).exits(0);
    assert!(folder.read("gpu.ron").contains(".target sm_90a"));
    // The device ran machine code that keeps the product and the sum apart, and so must the recording's PTX.
    folder.run("replay gpu.ron --level ptx").exits(0);
}
