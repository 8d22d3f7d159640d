//! Finds the values with which the simulator reads most nearly what the device did.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use warplens_sim::{Evidence, Profile};

use super::study::{Part, Statistic, Study};
use crate::probe::lab::Sample;
use crate::progress::Progress;

/// A number is known if a value this many times smaller than it makes a difference, added or taken away.
const RESOLUTION: u64 = 4;
/// A miss is weighed against no fewer cycles than this.
const LEAST_READING: f64 = 20.0;
const MAX_REFINEMENTS: usize = 12;

/// How well a number is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Measured,
    /// The best value for readings in which it is one cause among others.
    Fitted,
    /// Larger values do as well.
    AtLeast,
    AtMost,
    /// No value explains the readings.
    NoFit,
    NotMeasured,
}

/// How far the simulator is from the device, as shares of the readings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Miss {
    pub size: f64,
    /// Positive if it reads more.
    signed: f64,
}

/// A study, with what the device returned.
pub struct Fitter<'a> {
    study: &'a Study,
    samples: Vec<&'a Sample>,
    measured: Vec<u64>,
    /// How much the device's readings vary from run to run.
    noise: f64,
    /// The numbers show only through the model, or the simulator has only imitated the code that the device ran.
    is_indirect: bool,
    progress: Progress,
}

/// The median of a statistic over the runs, and half the distance between its quartiles.
fn median_and_spread(sample: &Sample, statistic: Statistic) -> (u64, f64) {
    let mut values = Vec::from_iter(sample.outcomes.iter().map(|it| (statistic.of(&it.changed), u64::from(it.runs))));
    values.sort_unstable();
    let runs: u64 = values.iter().map(|value| value.1).sum();
    let quartile = |quarters: u64| {
        let mut seen = 0;
        values.iter().find(|value| (seen += value.1, seen > runs * quarters / 4).1).map_or(0, |value| value.0)
    };
    (quartile(2), (quartile(3) - quartile(1)) as f64 / 2.0)
}

fn value(profile: &Profile, rule: &str, number: &str) -> Result<u64> {
    let found = profile.timing_numbers(rule).into_iter().find(|it| it.0 == number);
    found.map(|it| it.1).with_context(|| format!("{rule} has no number {number}"))
}

/// `None` if the number can't have that value.
fn with_value(profile: &Profile, rule: &str, number: &str, value: u64) -> Option<Profile> {
    profile.clone().with_timing_number(rule, number, value, Evidence::Assumed("a trial".into())).ok()
}

/// What 0 stands for, in the numbers that leave it to the chip.
fn chip_s_own(profile: &Profile, number: &str) -> Option<u64> {
    let chip = profile.chip();
    match number {
        "l2_kib" => Some(u64::from(chip.l2_bytes) >> 10),
        "dram_bytes_per_cycle" => {
            Some(u64::from(chip.memory_clock_mhz) * u64::from(chip.memory_bus_bits) / 4 / u64::from(chip.clock_mhz))
        }
        _ => None,
    }
}

impl<'a> Fitter<'a> {
    /// `samples` has one for each reading.
    pub fn new(study: &'a Study, samples: Vec<&'a Sample>, is_machine_code: bool, progress: Progress) -> Self {
        let readings = study.readings.iter().zip(&samples);
        let (measured, spreads): (Vec<_>, Vec<_>) =
            readings.map(|(it, sample)| median_and_spread(sample, it.statistic)).unzip();
        let shares = measured.iter().zip(spreads).map(|(&median, spread)| spread / LEAST_READING.max(median as f64));
        let is_indirect = study.is_indirect || !is_machine_code && study.part() != Part::Unassembled;
        Self { study, noise: shares.sum::<f64>() / samples.len() as f64, samples, measured, is_indirect, progress }
    }

    /// A miss of no more than this says nothing against a value.
    fn slack(&self) -> f64 {
        self.noise + self.study.part().vagueness()
    }

    fn holds(&self, miss: Miss) -> bool {
        miss.size <= self.study.part().tolerance() + self.noise
    }

    pub fn miss(&self, profile: &Profile) -> Result<Miss> {
        let (mut miss, mut last) = (Miss { size: 0.0, signed: 0.0 }, None::<(&Sample, _)>);
        for ((reading, &sample), &measured) in self.study.readings.iter().zip(&self.samples).zip(&self.measured) {
            ensure!(self.progress.has_time(), "there was no time to fit it; its readings are recorded");
            let output = match last.take() {
                Some((previous, output)) if std::ptr::eq(previous, sample) => output,
                _ => sample.simulate_timed(profile)?,
            };
            let excess = reading.statistic.of(&output) as f64 - measured as f64;
            let share = excess / LEAST_READING.max(measured as f64) / self.samples.len() as f64;
            (miss.size, miss.signed, last) = (miss.size + share.abs(), miss.signed + share, Some((sample, output)));
        }
        Ok(miss)
    }

    /// Starts again from the values of `base`, since what an earlier sweep changed may have been another number's
    /// doing. `miss` is that of `profile`.
    pub fn fit_afresh(&self, profile: &Profile, base: &Profile, miss: Miss) -> Result<(Profile, Miss)> {
        let rule = self.study.rule;
        let afresh = self.study.numbers.iter().try_fold(profile.clone(), |afresh, name| {
            with_value(&afresh, rule, name, value(base, rule, name)?).context("the base's value is in range")
        })?;
        let is_same = afresh.timing_numbers(rule) == profile.timing_numbers(rule);
        let at_first = if is_same { miss } else { self.miss(&afresh)? };
        // Other kernels measured these numbers, and readings that they explain are no reason to change them.
        let is_measured = base.rules().iter().any(|it| it.rule == rule && it.evidence == "measured");
        if is_measured && self.holds(at_first) { Ok((afresh, at_first)) } else { self.fit(afresh, at_first) }
    }

    /// Changes as few of the study's numbers as it can, the one that helps most first. `profile` stays as it is unless
    /// the changes explain most of its miss, since otherwise they would only soak up a fault of the model.
    fn fit(&self, profile: Profile, at_first: Miss) -> Result<(Profile, Miss)> {
        let (mut best, mut miss) = (profile.clone(), at_first);
        let mut last_changed = None;
        for _ in 0..2 * self.study.numbers.len() - 1 {
            let (from, from_miss, skipped) = (best.clone(), miss, last_changed);
            for &number in self.study.numbers.iter().filter(|&&number| Some(number) != skipped) {
                if miss.size <= self.noise || from_miss.size <= self.slack() {
                    break;
                }
                let (value, its_miss) = self.search(&from, number, from_miss)?;
                // Of two numbers that explain about as much, the one that is listed first is the likelier cause.
                let margin = if miss == from_miss { 0.0 } else { self.slack() };
                if its_miss.size + margin < miss.size {
                    best = with_value(&from, self.study.rule, number, value)
                        .context("a value that was tried is in range")?;
                    (miss, last_changed) = (its_miss, Some(number));
                }
            }
            if miss == from_miss {
                break;
            }
        }
        let enough = if self.study.is_indirect { 3.0 } else { 2.0 };
        Ok(if self.holds(miss) && miss.size * enough < at_first.size { (best, miss) } else { (profile, at_first) })
    }

    fn current(&self, profile: &Profile, number: &str) -> Result<u64> {
        let stated = value(profile, self.study.rule, number)?;
        Ok(chip_s_own(profile, number).filter(|_| stated == 0).unwrap_or(stated))
    }

    fn supposing(&self, profile: &Profile, number: &str, value: u64) -> Option<Profile> {
        with_value(profile, self.study.rule, number, value)
            .filter(|_| value != 0 || chip_s_own(profile, number).is_none())
    }

    /// The best value of one number. It doubles and halves while that does no harm, and then closes in.
    fn search(&self, profile: &Profile, number: &str, miss: Miss) -> Result<(u64, Miss)> {
        let start = self.current(profile, number)?;
        let mut tried = Tried { start, misses: BTreeMap::from([(start, miss)]) };
        let is_valid = |value| self.supposing(profile, number, value).is_some();
        let try_out = |tried: &mut Tried, value: u64| -> Result<()> {
            if let Some(candidate) =
                self.supposing(profile, number, value).filter(|_| !tried.misses.contains_key(&value))
            {
                tried.misses.insert(value, self.miss(&candidate)?);
            }
            Ok(())
        };
        let is_done = |tried: &Tried| tried.best().1.size <= self.noise.max(self.slack() / 8.0);
        for next in [|value: u64| (2 * value).max(1), |value| value / 2] {
            let mut at = start;
            for _ in 0..if start == 0 { 10 } else { 5 } {
                let mut to = next(at);
                while to != at && !is_valid(to) {
                    to = if to > at { at + (to - at) / 2 } else { at - (at - to) / 2 };
                }
                if to == at || is_done(&tried) {
                    break;
                }
                try_out(&mut tried, to)?;
                let (before, after) = (tried.misses[&at], tried.misses[&to]);
                if after.size > before.size + self.slack() || before.signed * after.signed < 0.0 {
                    break;
                }
                at = to;
            }
        }
        for turn in 0..MAX_REFINEMENTS {
            let Some(value) = tried.next_between(turn % 2 == 0).filter(|_| !is_done(&tried)) else { break };
            try_out(&mut tried, value)?;
        }
        // Small numbers don't always act in proportion.
        let near = if start <= 8 { start.saturating_sub(4)..start + 5 } else { 0..0 };
        for value in near {
            if !is_done(&tried) {
                try_out(&mut tried, value)?;
            }
        }
        Ok(tried.best())
    }

    /// Whether the readings tell a number's value from those on either side. `miss` is that of `profile`, which
    /// was fitted from `base`.
    pub fn standing(&self, profile: &Profile, base: &Profile, number: &str, miss: Miss) -> Result<Standing> {
        if !self.holds(miss) {
            return Ok(Standing::NoFit);
        }
        let value = self.current(profile, number)?;
        let step = (value / RESOLUTION).max(1);
        let is_ruled_out = |other: Option<u64>| match other.and_then(|other| self.supposing(profile, number, other)) {
            Some(other) => self.miss(&other).map(|other| Some(other.size > 2.0 * miss.size + self.noise)),
            None => Ok(None),
        };
        Ok(match (is_ruled_out(value.checked_sub(step))?, is_ruled_out(Some(value + step))?) {
            // The readings rule out the old value, though not the new one's neighbours.
            (None | Some(false), None | Some(false)) if value != self.current(base, number)? => Standing::Fitted,
            (None | Some(false), None | Some(false)) => Standing::NotMeasured,
            (Some(true), Some(false)) => Standing::AtLeast,
            (Some(false), Some(true)) => Standing::AtMost,
            _ if self.is_indirect => Standing::Fitted,
            _ => Standing::Measured,
        })
    }
}

/// The values of one number that have been simulated.
struct Tried {
    start: u64,
    misses: BTreeMap<u64, Miss>,
}

impl Tried {
    /// Of those that do equally well, the nearest to the start.
    fn best(&self) -> (u64, Miss) {
        let order = |a: &(&u64, &Miss), b: &(&u64, &Miss)| {
            a.1.size.total_cmp(&b.1.size).then(a.0.abs_diff(self.start).cmp(&b.0.abs_diff(self.start)))
        };
        self.misses.iter().min_by(order).map(|(&value, &miss)| (value, miss)).expect("the start has been tried")
    }

    /// A value between two on either side of the device's readings, or else in the wider gap beside the best.
    fn next_between(&self, interpolates: bool) -> Option<u64> {
        let (points, best) = (Vec::from_iter(&self.misses), self.best().0);
        let gaps = points.windows(2).map(|pair| (*pair[0].0, pair[0].1.signed, *pair[1].0, pair[1].1.signed));
        let gaps = gaps.filter(|(low, _, high, _)| high - low > 1);
        let mut crossings = gaps.clone().filter(|(_, below, _, above)| below * above < 0.0);
        if let Some((low, below, high, above)) = crossings.next() {
            let share = if interpolates { below / (below - above) } else { 0.5 };
            return Some((low + ((high - low) as f64 * share).round() as u64).clamp(low + 1, high - 1));
        }
        let beside = gaps.filter(|&(low, _, high, _)| (low == best || high == best) && high - low > best / 64);
        beside.max_by_key(|(low, _, high, _)| high - low).map(|(low, _, high, _)| low.midpoint(high))
    }
}
