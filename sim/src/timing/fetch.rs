//! A sub-core's instruction cache. It is small, but it reads ahead: the next two lines, and the target of a jump that
//! is sure to be taken. So misses come from conditional branches, calls, returns and switches between lanes.

use std::collections::VecDeque;

use super::memory::Cache;
use crate::engine::state::machine::Machine;
use crate::profile::TimingFetch;
use crate::program::Pc;

#[derive(Default)]
pub(super) struct InstructionCache {
    /// Each line and when it arrives. The oldest is replaced, however much it is used.
    lines: VecDeque<(u32, u64)>,
    /// The line that was last read ahead for a jump.
    jump_target: Option<u32>,
    /// When the last warp that jumped could go on.
    refilled: u64,
}

impl InstructionCache {
    /// When a warp that would reach `pc` at `cycle` can issue it, having come from another line or by a jump.
    /// `jump` is the target of an unconditional jump in the rest of the line.
    pub fn enter(&mut self, rule: &TimingFetch, pc: Pc, jump: Option<Pc>, cycle: u64) -> u64 {
        let line = rule.line_of(pc);
        // A line comes two instructions a cycle.
        let arrives =
            self.request(rule, line, cycle + rule.miss + u64::from(pc) % rule.line_instructions / 2).max(cycle);
        if arrives > cycle {
            // The next line was asked for while this one was on its way.
            self.request(rule, line + 1, arrives + rule.read_ahead.saturating_sub(rule.miss + 1));
        }
        self.read_ahead(rule, line, arrives);
        let is_still_reading = self.jump_target == Some(line) && arrives > cycle;
        if let Some(target) = jump.map(|target| rule.line_of(target)).filter(|_| !is_still_reading) {
            let late = if arrives > cycle { rule.next_line } else { 0 };
            self.request(rule, target, arrives + late + rule.jump_ahead);
            self.jump_target = Some(target);
        }
        arrives
    }

    pub fn read_ahead(&mut self, rule: &TimingFetch, line: u32, cycle: u64) {
        self.request(rule, line + 1, cycle + rule.miss + 2);
        self.request(rule, line + 2, cycle + rule.read_ahead);
    }

    /// When a warp that would land from a jump at `cycle` does so, given that one warp's buffer is filled at a time.
    pub fn refill(&mut self, rule: &TimingFetch, cycle: u64) -> u64 {
        let apart = cycle.abs_diff(self.refilled);
        self.refilled = cycle + (2 * rule.contention).saturating_sub(apart).min(rule.contention);
        self.refilled
    }

    fn request(&mut self, rule: &TimingFetch, line: u32, would_arrive: u64) -> u64 {
        if let Some(&(_, arrives)) = self.lines.iter().rfind(|cached| cached.0 == line) {
            return arrives;
        }
        if self.lines.len() as u64 >= rule.lines {
            self.lines.pop_front();
        }
        self.lines.push_back((line, would_arrive));
        would_arrive
    }
}

/// The two larger caches behind it, which its SM shares. They start as a run of the same program would leave them.
pub(super) struct CodeCaches {
    /// For each that is smaller than the program: the lines that it holds, and the cycles between those that it lacks.
    levels: Vec<(Cache<bool, 8>, u64)>,
    /// When the last missing line came.
    free: u64,
}

impl CodeCaches {
    pub fn new(machine: &Machine) -> Self {
        const LINES_PER_KIB: u32 = 8;
        let (rules, instructions) = (&machine.profile.rules, machine.program().instructions.len());
        let (rule, lines) = (&rules.timing_l1.rule, rules.timing_fetch.rule.line_of(instructions as Pc) + 1);
        let level = |(kib, miss): (u64, u64)| {
            let places = kib as u32 * LINES_PER_KIB;
            (places < lines).then(|| {
                let mut cache = Cache::new(places.into());
                (lines - places..lines).for_each(|line| *cache.touch(line.into()).0 = true);
                (cache, miss)
            })
        };
        let levels = [(rule.code_kib, rule.code_miss), (rule.outer_code_kib, rule.outer_code_miss)];
        Self { levels: levels.into_iter().filter_map(level).collect(), free: 0 }
    }

    /// When a line that a warp comes to at `now` is there.
    #[inline]
    pub fn fetch(&mut self, line: u32, now: u64) -> u64 {
        let is_missing = |cache: &mut Cache<bool, 8>| !std::mem::replace(cache.touch(line.into()).0, true);
        let misses = self.levels.iter_mut().map_while(|(cache, miss)| is_missing(cache).then_some(*miss));
        misses.last().map_or(0, |miss| {
            self.free = (self.free + miss).max(now);
            self.free
        })
    }
}

impl TimingFetch {
    pub(super) fn line_of(&self, pc: Pc) -> u32 {
        pc / self.line_instructions as u32
    }
}
