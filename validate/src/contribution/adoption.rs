//! Decides which of a device's findings go into the built-in profiles, and into which file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use warplens_sim::{Profile, Reliance};

use super::Agreement;
use super::profile_text::{self, Entry};
use crate::code::Program;
use crate::device::Identity;
use crate::parallel;
use crate::probe::{Conclusion, Status};
use crate::recording::{RecordedModule, Recording};

/// The rules that differ between GPUs of one compute capability.
const OF_THE_WHOLE_GPU: [&str; 4] = ["timing-global", "timing-blocks", "timing-l2", "timing-dram"];
/// The weakest first.
const EVIDENCE: [&str; 4] = ["assumed", "inferred", "published", "measured"];
/// The tests replay no more than this of one experiment, kernel or kind of random kernel.
const LAUNCHES_PER_GROUP: usize = 20;
/// Nor more of one module's launches than it takes to reach this size, since the recording stays in the repository.
const BYTES_PER_MODULE: usize = 128 << 10;

pub struct Adoption {
    /// The device's built-in profile, as it is after the changes.
    pub profile: Profile,
    /// The rules that change, under the name of the chip or the product that they are for.
    changes: BTreeMap<String, Vec<Entry>>,
    /// What becomes of each rule that was fitted.
    pub decisions: Vec<String>,
}

/// Why a built-in rule stays as it is.
fn objection(ours: &Reliance, theirs: &Reliance) -> Option<String> {
    let [our_rank, their_rank] = [ours, theirs].map(|rule| EVIDENCE.iter().position(|&kind| kind == rule.evidence));
    match (ours.evidence == "measured", ours.statement == theirs.statement) {
        (true, false) => Some("IT DIFFERS from an earlier measurement, so compare the two".into()),
        (true, true) => Some("it is measured already".into()),
        (false, true) if their_rank < our_rank => Some(format!("it is {} already", ours.evidence)),
        (false, _) => None,
    }
}

impl Adoption {
    pub fn decide(device: &Identity, learned: &Profile, conclusions: &[Conclusion]) -> Result<Self> {
        let (built_in, chip) = (device.profile()?, format!("sm_{}", device.chip.capability));
        let has_its_size = |name: &&str| Profile::named(name).is_ok_and(|profile| device.has_size_of(profile.chip()));
        let product = Profile::products().map(|name| -> &str { name }).find(has_its_size);
        let whole_gpu = Some(&*chip).filter(has_its_size).or(product);
        let (mut changes, mut decisions) = (BTreeMap::<_, Vec<_>>::new(), vec![]);
        for (ours, theirs) in built_in.rules().iter().zip(learned.rules()) {
            let rule = &*ours.rule;
            let is_found =
                |it: &Conclusion| it.status == Status::Fitted || it.numbers.iter().any(|it| it.value != it.was);
            if !conclusions.iter().any(|conclusion| conclusion.rule == rule && is_found(conclusion)) {
                continue;
            }
            let owner = if OF_THE_WHOLE_GPU.contains(&rule) { whole_gpu } else { Some(&*chip) };
            decisions.push(match (objection(ours, &theirs), owner) {
                (Some(objection), _) => format!("{rule} stays: {objection}"),
                (None, None) => format!("{rule} stays: no built-in GPU has this one's SMs, L2 and memory bus"),
                (None, Some(owner)) => {
                    changes.entry(owner.to_owned()).or_default().push(Entry::of(learned, rule)?);
                    let verb = if ours.statement == theirs.statement { "keeps its value" } else { "changes" };
                    format!("{rule} {verb} for {owner}, and is now {}", theirs.evidence)
                }
            });
        }
        let text = profile_text::with_entries(built_in.to_ron(), &Vec::from_iter(changes.values().flatten()))?;
        Ok(Self { profile: Profile::from_ron("the adopted profile", &text)?, changes, decisions })
    }

    /// The new text of each file in `folder` that changes. A family's own file describes its first chip.
    pub fn edits(&self, folder: &Path) -> Result<BTreeMap<PathBuf, String>> {
        let (family, mut edits) = (self.profile.family().to_lowercase(), BTreeMap::new());
        for (owner, entries) in &self.changes {
            let is_first = *owner == Profile::named(&family)?.arch();
            let path = folder.join(if is_first { format!("{family}.ron") } else { "chips.ron".into() });
            let mut edit = || -> Result<String> {
                let text = edits.remove(&path).map_or_else(|| fs::read_to_string(&path), Ok)?;
                let entries = Vec::from_iter(entries);
                if !is_first {
                    return profile_text::with_variant(text, owner, &entries);
                }
                let text = profile_text::with_entries(text, &entries)?;
                Ok(Profile::from_ron(&family, &text).map(|_| text)?)
            };
            let text = edit().with_context(|| format!("cannot change {}", path.display()))?;
            edits.insert(path, text);
        }
        Ok(edits)
    }

    /// Some of the launches that the simulator now gets right, for the tests to replay, and how all of them compare.
    pub fn for_the_tests(&self, recording: Recording) -> Result<(Recording, Vec<Agreement>)> {
        let compare = |module: &RecordedModule| {
            let program = Program::new(module.code.clone());
            let trials = module.launches.iter().map(|launch| launch.trial());
            trials.map(|trial| Ok(Agreement::of(&program, &trial?, &self.profile))).collect::<Result<Vec<_>>>()
        };
        let agreements = parallel::map(0, recording.modules.iter(), compare)?;
        let (mut kept, mut counts) = (Recording::new(&recording.device), BTreeMap::<String, usize>::new());
        for (mut module, agreements) in recording.modules.into_iter().zip(&agreements) {
            // A listing is larger than its launches, so each group has only one module.
            counts.values_mut().filter(|count| **count != 0).for_each(|count| *count = LAUNCHES_PER_GROUP);
            let (mut agreements, mut bytes) = (agreements.iter(), 0);
            module.launches.retain(|launch| {
                let count = counts.entry(launch.group.clone()).or_default();
                let has_room = *count < LAUNCHES_PER_GROUP && bytes < BYTES_PER_MODULE;
                let is_kept = agreements.next() == Some(&Agreement::Same) && has_room;
                if is_kept {
                    *count += 1;
                    bytes += launch.input_bytes();
                }
                is_kept
            });
            kept.modules.extend(Some(module).filter(|module| !module.launches.is_empty()));
        }
        Ok((kept, agreements.concat()))
    }
}

#[cfg(test)]
mod tests {
    use warplens_sim::Evidence;

    use super::*;

    /// What becomes of one rule, which a GPU of this size was measured to have.
    fn decision(arch: &str, sm_count: u32, rule: &str, change: impl Fn(Profile, Evidence) -> Profile) -> String {
        let mut chip = Profile::named(arch).unwrap().chip().clone();
        chip.sm_count = sm_count;
        let device = Identity { driver: Some("580 (CUDA 13.0)".into()), chip };
        let learned = change(device.profile().unwrap(), Evidence::Measured("a test".into()));
        let conclusion = Conclusion { rule: rule.into(), status: Status::Fitted, text: String::new(), numbers: vec![] };
        Adoption::decide(&device, &learned, &[conclusion]).unwrap().decisions.concat()
    }

    #[test]
    fn a_measurement_replaces_anything_but_another() {
        let rule = "shared-atomic-order";
        let reversed = |profile: Profile, evidence| profile.with_rule(rule, "Descending", evidence).unwrap();
        assert!(decision("sm_86", 28, rule, reversed).ends_with("changes for sm_86, and is now measured"));
        assert!(decision("h100", 132, rule, reversed).contains("stays: IT DIFFERS"));
    }

    #[test]
    fn a_whole_gpu_s_numbers_go_only_to_one_of_its_size() {
        let rule = "timing-global";
        let slower =
            |profile: Profile, evidence| profile.with_timing_number(rule, "l2_latency", 999, evidence).unwrap();
        assert!(decision("t4", 40, rule, slower).contains("changes for sm_75"));
        assert!(decision("t4", 22, rule, slower).contains("stays: no built-in GPU"));
    }
}
