//! Measures the numbers of the timing model. Each is in a study, whose kernels read the clock, and takes the value
//! with which the simulator reads most nearly what the device did.

mod code;
mod fit;
mod one_sm;
mod study;
mod tensor;
#[cfg(test)]
mod tests;
mod whole_gpu;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use warplens_sim::{Chip, Level, Profile};

pub use self::fit::Standing;
use self::fit::{Fitter, Miss};
use self::study::{Part, Study};
use super::lab::{Conclusion, Lab, Sample, Setup, Status};
use crate::case::Case;
use crate::progress::Progress;
use crate::suite::Experiment;

/// A reading depends a little on numbers that are fitted after its own, so fitting is repeated.
const MAX_SWEEPS: usize = 3;

/// The numbers that have no study, with their rules and the reasons.
const UNSEEN: [(&str, &[&str], &str); 5] = [
    ("timing-branches", &["not_taken"], "it stands in for a stall count that machine code states"),
    ("timing-blocks", &["start", "drain", "warp_hundredths"], "only a profiler's active cycles show it"),
    ("timing-global", &["l2_kib"], "the driver reports it"),
    (
        "timing-l2",
        &[
            "request_hundredths",
            "write_hundredths",
            "sector_hundredths",
            "flits_in_flight",
            "flits_per_100_sms",
            "slices_per_100_sms",
            "group_sms",
            "group_bytes_per_cycle",
        ],
        WHOLE_LAUNCHES,
    ),
    ("timing-dram", &["open_row_hundredths", "write_burst", "refresh", "refresh_interval"], WHOLE_LAUNCHES),
];
/// On an H100, short bursts gave such numbers values that were out by up to three times for whole launches.
const WHOLE_LAUNCHES: &str = "it must be fitted to whole launches, under a profiler";

fn unseen() -> impl Iterator<Item = ((&'static str, &'static str), &'static str)> {
    UNSEEN.into_iter().flat_map(|(rule, names, reason)| names.iter().map(move |&name| ((rule, name), reason)))
}

/// The PTX targets at which the kernels' instructions appear, each with a version that has it.
const TARGETS: [(u32, &str); 7] =
    [(90, "8.0"), (80, "7.0"), (75, "6.5"), (70, "6.4"), (53, "6.0"), (50, "6.0"), (32, "6.0")];

/// What became of one number.
#[derive(Clone, Debug, Serialize)]
pub struct Number {
    pub name: &'static str,
    pub was: u64,
    pub value: u64,
    pub standing: Standing,
    /// How near the simulator comes, or why the number is not measured.
    pub note: String,
}

impl Number {
    pub fn is_known(&self) -> bool {
        matches!(self.standing, Standing::Measured | Standing::Fitted)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, was, value, standing, note } = self;
        let standing = match standing {
            Standing::Measured => "measured",
            Standing::Fitted => "fitted",
            Standing::AtLeast => "or more",
            Standing::AtMost => "or less",
            Standing::NoFit => "kept, though no value fits",
            Standing::NotMeasured => "not measured",
        };
        let was = if was == value { String::new() } else { format!(" (was {was})") };
        write!(f, "{name}: {value}{was}, {standing}: {note}")
    }
}

/// In the order in which they are fitted, the quickest first. No stage's readings depend on a later one's numbers.
fn stages(chip: &Chip) -> [Vec<Study>; 4] {
    let capability = chip.capability;
    let stages = [
        vec![one_sm::latencies(capability), one_sm::rates(capability), one_sm::queues(), one_sm::branches()],
        vec![tensor::studies(capability), code::studies()],
        vec![whole_gpu::latencies(), one_sm::loads()],
        vec![whole_gpu::rates(chip), whole_gpu::blocks(chip)],
    ];
    stages.map(|groups| groups.into_iter().flatten().collect())
}

/// Why a device can't run a study.
fn obstacle(study: &Study, capability: u32, has_machine_code: bool) -> Option<String> {
    match () {
        () if capability < study.since => Some(format!("its kernel needs sm_{} or later", study.since)),
        () if study.part() == Part::Warpgroup && capability != 90 => Some("only sm_90 has wgmma".into()),
        () if study.needs_machine_code && !has_machine_code => Some("it needs an assembler for this GPU".into()),
        () => None,
    }
}

/// One part's kernels in a module, with a case for each launch.
fn experiment(part: Part, chip: &Chip, studies: &[&Study]) -> Experiment {
    let (target, version) = TARGETS.into_iter().find(|target| target.0 <= chip.capability).unwrap_or((20, "6.0"));
    let (suffix, prelude) = match part {
        Part::Warpgroup => ("a", String::new()),
        Part::Memory => ("", whole_gpu::prelude(chip)),
        Part::OneSm => ("", one_sm::PRELUDE.into()),
        _ => ("", String::new()),
    };
    let (mut entries, mut cases) = (BTreeMap::new(), BTreeMap::new());
    for study in studies.iter().filter(|study| study.part() == part) {
        for reading in &study.readings {
            entries.insert(&reading.kernel.name, &*reading.kernel.entry);
            cases.insert(
                reading.name(),
                Case { group: study.rule.into(), name: reading.name(), launch: reading.launch() },
            );
        }
    }
    let entries: String = entries.into_values().collect();
    let ptx = format!(".version {version}\n.target sm_{target}{suffix}\n.address_size 64\n{prelude}\n{entries}");
    Experiment { name: part.name(), ptx, cases: cases.into_values().collect() }
}

/// What the device returned for each launch, by its part and its name.
struct Readings(BTreeMap<(String, String), Result<Sample>>);

impl Readings {
    fn take(lab: &mut Lab, studies: &[&Study]) -> Self {
        let (chip, mut samples) = (lab.device().chip.clone(), BTreeMap::new());
        for part in Part::ALL {
            let experiment = experiment(part, &chip, studies);
            let names = Vec::from_iter(experiment.cases.iter().map(|case| (part.name(), case.name.clone())));
            if !names.is_empty() {
                lab.progress.begin(&format!("reading the clock in {}", part.name()));
                let setup = Setup { level: part.level(), reads_clock: true, starts_cold: part == Part::Memory };
                samples.extend(names.into_iter().zip(lab.observe_each(setup, experiment)));
            }
        }
        Self(samples)
    }

    fn fitter<'a>(&'a self, study: &'a Study, profile: &Profile, progress: Progress) -> Result<Fitter<'a>> {
        let sample = |reading: &study::Reading| {
            let sample = self.0.get(&(study.part().name(), reading.name())).context("it was not run")?;
            sample.as_ref().map_err(|cause| anyhow!("{cause:#}"))
        };
        let samples = study.readings.iter().map(sample).collect::<Result<Vec<_>>>()?;
        let is_machine_code = samples.iter().all(|sample| sample.level(profile) == Some(Level::Sass));
        ensure!(is_machine_code || !study.needs_machine_code, "the simulator can't run its machine code");
        Ok(Fitter::new(study, samples, is_machine_code, progress))
    }
}

/// How well each number is known, and a note on that, by its rule and its name.
type Found = BTreeMap<(&'static str, &'static str), (Standing, String)>;

/// Every reading is taken, so that the recording has them all. They are fitted for as long as there is time.
pub fn probe(lab: &mut Lab, base: Profile) -> Result<Profile> {
    let stages = stages(&lab.device().chip);
    let (capability, has_machine_code) = (lab.device().chip.capability, lab.has_machine_code());
    let obstacle = |study: &Study| obstacle(study, capability, has_machine_code);
    let readings = Readings::take(lab, &Vec::from_iter(stages.iter().flatten().filter(|it| obstacle(it).is_none())));
    let mut found = Found::from_iter(unseen().map(|(number, reason)| (number, (Standing::NotMeasured, reason.into()))));
    let mut profile = base.clone();
    for (index, studies) in stages.iter().enumerate() {
        lab.progress.begin(&format!("fitting timing numbers, part {} of {}", index + 1, stages.len()));
        let fitter = |study| match obstacle(study) {
            Some(obstacle) => Err(anyhow!(obstacle)),
            None => readings.fitter(study, &base, lab.progress),
        };
        let mut fits = Vec::from_iter(studies.iter().map(|study| fitter(study).map(|fitter| (fitter, None))));
        profile = fit_all(profile, &mut fits);
        for (study, fit) in studies.iter().zip(&fits) {
            for &name in study.numbers {
                let judged = || -> Result<_> {
                    let (fitter, miss) = fit.as_ref().map_err(|cause| anyhow!("{cause:#}"))?;
                    let miss = miss.context("it was not fitted")?;
                    Ok(match fitter.standing(&profile, &base, name, miss)? {
                        Standing::NotMeasured => {
                            (Standing::NotMeasured, "other values give the same readings here".into())
                        }
                        standing => (standing, format!("{:.1}% off", 100.0 * miss.size)),
                    })
                };
                found.insert(
                    (study.rule, name),
                    judged().unwrap_or_else(|it| (Standing::NotMeasured, format!("{it:#}"))),
                );
            }
        }
    }
    let mut rules = base.rules().into_iter().map(|rule| rule.rule).filter(|rule| !base.timing_numbers(rule).is_empty());
    rules.try_fold(base.clone(), |learned, rule| {
        let number = |((name, was), (_, value))| {
            let found = found.iter().find(|(key, _)| **key == (&*rule, name)).map(|(_, found)| found.clone());
            let (standing, note) = found.unwrap_or((Standing::NotMeasured, "it has no study".into()));
            let is_changed = !matches!(standing, Standing::NotMeasured | Standing::NoFit);
            Number { name, was, value: if is_changed { value } else { was }, standing, note }
        };
        let numbers = base.timing_numbers(&rule).into_iter().zip(profile.timing_numbers(&rule)).map(number).collect();
        conclude(lab, learned, &rule, numbers)
    })
}

/// Fits each study in turn until none changes. Each is left with its distance from the profile, or with an error.
fn fit_all(base: Profile, fits: &mut [Result<(Fitter, Option<Miss>)>]) -> Profile {
    let mut profile = base.clone();
    // The last sweep only looks.
    for sweep in 0..=MAX_SWEEPS {
        let before = profile.clone();
        for fit in &mut *fits {
            let Ok((fitter, last)) = fit else { continue };
            let refit = || {
                let now = fitter.miss(&profile)?;
                if sweep == MAX_SWEEPS || *last == Some(now) {
                    return Ok((profile.clone(), now));
                }
                fitter.fit_afresh(&profile, &base, now)
            };
            match refit() {
                Ok((fitted, miss)) => (profile, *last) = (fitted, Some(miss)),
                Err(cause) => *fit = Err(cause),
            }
        }
        if profile.rules().iter().all(|it| profile.timing_numbers(&it.rule) == before.timing_numbers(&it.rule)) {
            break;
        }
    }
    profile
}

/// States what was found of one rule, and gives it evidence that names any number that was not measured.
fn conclude(lab: &mut Lab, mut profile: Profile, rule: &str, numbers: Vec<Number>) -> Result<Profile> {
    let names = |wanted: &dyn Fn(&Number) -> bool| {
        Vec::from_iter(numbers.iter().filter(|it| wanted(it)).map(|it| it.name)).join(", ")
    };
    let is_kept = |number: &Number| !number.is_known() && number.value == number.was;
    let groups = [
        (names(&|it| it.standing == Standing::Measured), "from clock readings"),
        (names(&|it| it.standing != Standing::Measured && !is_kept(it)), "fitted to clock readings"),
        (names(&is_kept), "kept from the base profile"),
    ];
    let status = match () {
        () if numbers.iter().any(|number| number.standing == Standing::NoFit) => Status::NoFit,
        () if numbers.iter().all(is_kept) => Status::Skipped,
        () => Status::Fitted,
    };
    if !numbers.iter().all(is_kept) {
        let method = Vec::from_iter(
            groups.iter().filter(|group| !group.0.is_empty()).map(|(names, how)| format!("{names} {how}")),
        );
        let (method, is_measured) = (method.join("; "), numbers.iter().all(|it| it.standing == Standing::Measured));
        let evidence = if is_measured { lab.evidence(&method) } else { lab.weaker_evidence(&method) };
        for number in &numbers {
            profile = profile.with_timing_number(rule, number.name, number.value, evidence.clone())?;
        }
    }
    let text = Vec::from_iter(numbers.iter().map(Number::to_string)).join("\n");
    lab.conclusions.push(Conclusion { rule: rule.into(), status, text, numbers });
    Ok(profile)
}
