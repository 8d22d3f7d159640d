use std::ops::RangeInclusive;
use std::path::Path;

use super::*;
use crate::bench::Bench;
use crate::code::Code;
use crate::device::Simulated;
use crate::fuzz::{Fuzzer, Kernel, Kind};
use crate::recording::Recording;
use crate::simulate;
use crate::verdict::Judge;

fn faults_in(recording: &str) -> Vec<Option<String>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("recordings").join(recording);
    let recording = Recording::open(&path).unwrap().unwrap();
    let (profile, mut faults) = (recording.device.profile().unwrap(), vec![]);
    for module in recording.modules {
        let program = Program::new(module.code);
        faults.extend(module.launches.iter().map(|it| find(&program, &it.trial().unwrap().case.launch, &profile)));
    }
    faults
}

#[test]
fn only_what_a_gpu_ran_wrongly_has_a_fault() {
    assert!(matches!(&faults_in("h200-miscompiled.ron.gz")[..], [Some(_), Some(_)]));
    assert!(matches!(&faults_in("h100-miscompiled.ron.gz")[..], [Some(fault)] if fault.contains("negates two")));
    assert_eq!(faults_in("h200-fuzz-defined.ron.gz"), vec![None; 12]);
}

/// A change to a listing, at these addresses.
enum Repair {
    /// Gives a value a uniform register that nothing else uses.
    Rename(RangeInclusive<u32>, &'static str, &'static str),
    /// Puts back an instruction after this one.
    Restore(u32, &'static str),
}

use Repair::{Rename, Restore};

/// The assembler whose addresses these are.
const ASSEMBLER: &str = "CUDA 13.0.88";
const REPAIRS: [(u64, &[Repair]); 8] = [
    (88000112, &[Rename(0x250..=0x2a0, "UR4", "UR60"), Rename(0x4f0..=0x4f0, "UR4", "UR60")]),
    (
        88000938,
        &[
            Rename(0x150..=0x780, "UR6", "UR58"),
            Rename(0x150..=0x780, "UR7", "UR59"),
            Rename(0x360..=0xad0, "UR4", "UR60"),
            Rename(0x1120..=0x1160, "UR4", "UR60"),
        ],
    ),
    (88002654, &[Rename(0xc40..=0xc40, "UR5", "UR60"), Rename(0x1570..=0x16d0, "UR5", "UR60")]),
    (88002731, &[Rename(0x180..=0xa00, "UR4", "UR60"), Rename(0x180..=0xa00, "UR5", "UR61")]),
    (88000756, &[Restore(0x1320, "@P1 IMAD.HI R6, R4, R4, R10")]),
    (88000884, &[Restore(0xd90, "@!P1 IMAD.HI.U32 R23, R19, R0, R6")]),
    (88001530, &[Restore(0x2c30, "@!P2 IMAD.HI.U32 R12, R0, R19, R6")]),
    (92001214, &[Restore(0xc60, "@!P1 IMAD.HI.U32 R19, R22, -0x54ead773, R8")]),
];

fn repaired(listing: &str, repairs: &[Repair]) -> String {
    let repair_line = |line: &str| {
        let address = line.trim_start().strip_prefix("/*").and_then(|it| u32::from_str_radix(it.get(..4)?, 16).ok());
        repairs.iter().fold(line.to_owned(), |line, repair| match (repair, address) {
            (Rename(range, from, to), Some(address)) if range.contains(&address) => line.replace(from, to),
            (Restore(after, text), Some(address)) if *after == address => {
                format!("{line}/*{:04x}*/ {text} ;\n", after + 8)
            }
            _ => line,
        })
    };
    listing.split_inclusive('\n').map(repair_line).collect()
}

/// Mending the fault that is found, and nothing else, gives the PTX's words. So we read the rest of the code rightly.
#[test]
#[ignore = "needs nvcc"]
fn a_fault_is_the_whole_cause_of_its_kernel_s_difference() {
    let profile = Profile::named("hopper").unwrap();
    let bench = Bench::new(Box::new(Simulated::new(profile.clone())), 1, None).unwrap();
    let fuzzer = Fuzzer { bench: &bench, judge: Judge { profile: profile.clone(), level: None }, deadline: None };
    for (seed, repairs) in REPAIRS {
        let kernel = Kernel::generate(Kind::Defined, seed, 90);
        let (launch, (program, _)) = (kernel.launch(), fuzzer.try_out(&[kernel]).unwrap());
        let output = |program: &Program, level| simulate::output(program, &launch, &profile, Some(level));
        let (wanted, fault) = (Ok(output(&program, Level::Ptx).unwrap()), find(&program, &launch, &profile));
        assert!(output(&program, Level::Sass) == wanted || fault.is_some(), "{seed} is unexplained");
        if program.code.compiler.as_deref() == Some(ASSEMBLER) {
            let cause = if matches!(repairs[0], Rename(..)) { "other lanes run" } else { "sum is lost" };
            assert!(output(&program, Level::Sass) != wanted && fault.unwrap().contains(cause), "{seed}");
            let listing = program.code.listing.as_deref().map(|listing| repaired(listing, repairs));
            assert!(output(&Program::new(Code { listing, ..program.code }), Level::Sass) == wanted, "{seed}");
        }
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_lost_constant_is_found_where_the_two_forms_differ() {
    let profile = Profile::named("hopper").unwrap();
    let bench = Bench::new(Box::new(Simulated::new(profile.clone())), 1, None).unwrap();
    let fuzzer = Fuzzer { bench: &bench, judge: Judge { profile: profile.clone(), level: None }, deadline: None };
    for seed in [96005116, 96005185, 96048205, 96051959, 96071939] {
        let kernel = Kernel::generate(Kind::Cooperative, seed, 90);
        let (launch, (program, _)) = (kernel.launch(), fuzzer.try_out(&[kernel]).unwrap());
        let output = |level| simulate::output(&program, &launch, &profile, Some(level));
        let is_found = find(&program, &launch, &profile).is_some_and(|fault| fault.contains("lost its constant"));
        assert_eq!(is_found, output(Level::Sass) != output(Level::Ptx), "{seed}");
    }
}
