use warplens_sim::Module;
use warplens_toolchain::Toolchain;

use super::*;

#[test]
fn each_number_has_one_study_or_a_reason() {
    let hopper = Profile::named("hopper").unwrap();
    let studies = Vec::from_iter(stages(hopper.chip()).into_iter().flatten());
    let studied = studies.iter().flat_map(|study| study.numbers.iter().map(|&name| (study.rule, name)));
    let mut covered = Vec::from_iter(studied.chain(unseen().map(|(number, _)| number)));
    let rules = hopper.rules();
    let numbers =
        rules.iter().flat_map(|it| hopper.timing_numbers(&it.rule).into_iter().map(|(name, _)| (&*it.rule, name)));
    let mut all = Vec::from_iter(numbers);
    covered.sort_unstable();
    all.sort_unstable();
    assert_eq!(covered, all);
}

#[test]
fn older_gpus_have_the_instructions_of_their_studies() {
    for profile in ["fermi", "volta", "turing"].map(|name| Profile::named(name).unwrap()) {
        let (chip, stages) = (profile.chip(), stages(profile.chip()));
        let can_run =
            |study: &&Study| study.part() != Part::LongCode && obstacle(study, chip.capability, true).is_none();
        let studies = Vec::from_iter(stages.iter().flatten().filter(can_run));
        for Experiment { name, ptx, cases } in Part::ALL.map(|part| experiment(part, chip, &studies)) {
            let mut kernels = Vec::from_iter(cases.iter().map(|case| case.launch.kernel.as_deref()));
            kernels.dedup();
            let module = Module::from_ptx(&name, &ptx).unwrap();
            for kernel in kernels {
                module.supports(kernel, &profile).unwrap_or_else(|error| panic!("{}: {error}", profile.arch()));
            }
        }
    }
}

/// The simulator takes PTX that an assembler would refuse.
#[test]
#[ignore = "needs nvcc"]
fn an_assembler_takes_the_kernels_for_a_t4() {
    let (toolchain, t4) = (Toolchain::find().unwrap(), Profile::named("t4").unwrap());
    let (chip, stages) = (t4.chip(), stages(t4.chip()));
    let studies = Vec::from_iter(stages.iter().flatten().filter(|it| obstacle(it, chip.capability, true).is_none()));
    for Experiment { name, ptx, cases } in Part::ALL.map(|part| experiment(part, chip, &studies)) {
        if !cases.is_empty() {
            toolchain.assemble(&ptx, chip.capability).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}
