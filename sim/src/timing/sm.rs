//! One SM: its resident blocks, and the loop over its cycles.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use warplens_lanes::prefetch;

use super::Launch;
use super::fetch::CodeCaches;
use super::memory::{Port, TICKS};
use super::spin::SpinWatch;
use super::sub_core::{Candidate, NEVER, SubCore, soonest};
use super::units::Units;
use super::warp::WarpTimer;
use crate::engine::grid::block::Block;
use crate::engine::state::machine::Machine;
use crate::engine::state::stop::Stop;
use crate::engine::state::warp::Warp;
use crate::profile::Rules;
use crate::program::{LANES, LaneMask};

pub(super) struct Resident {
    pub block: Block,
    pub watch: SpinWatch,
}

pub(super) struct Sm {
    pub index: u32,
    /// The cycle of its last issue.
    pub now: u64,
    /// Its turn ends before this cycle.
    until: u64,
    /// A block that has ended stays in its slot until the next takes it over.
    pub slots: Vec<Resident>,
    /// The warps of slot 0, then those of slot 1, and so on.
    pub warps: Vec<WarpTimer>,
    pub sub_cores: Vec<SubCore>,
    /// The sub-core and the position of each warp that can issue in a turn, or whose answers have come.
    due: Vec<(usize, usize)>,
    pub units: Units,
    pub code: CodeCaches,
    pub port: Port,
    /// For each slot and offset of an `mbarrier`, when the copies that count on it are complete.
    pub copies_at: FxHashMap<(usize, u32), u64>,
    /// When it can take each further block, until the dealer has heard; then when each comes, and its index.
    pub vacancies: VecDeque<u64>,
    pub arrivals: VecDeque<(u64, u64)>,
    pub is_dealt_to: bool,
    /// When it has set up the last warp, in ticks.
    set_up: u64,
    /// The cycles so far in which it had no block and nothing to send.
    idle: u64,
    /// Instructions and blocks, since they were last counted.
    pub issued: u64,
    pub ended: u64,
}

impl Sm {
    pub fn new(machine: &Machine, index: u32, is_dealt_to: bool) -> Self {
        Self {
            index,
            now: 0,
            until: 0,
            slots: vec![],
            warps: vec![],
            sub_cores: (0..machine.profile.rules.timing_issue.rule.sub_cores).map(|_| SubCore::default()).collect(),
            due: vec![],
            units: Units::default(),
            code: CodeCaches::new(machine),
            port: Port::new(machine),
            copies_at: FxHashMap::default(),
            vacancies: VecDeque::new(),
            arrivals: VecDeque::new(),
            is_dealt_to,
            set_up: 0,
            idle: 0,
            issued: 0,
            ended: 0,
        }
    }

    pub fn running(&self) -> impl Iterator<Item = &Block> {
        self.slots.iter().map(|slot| &slot.block).filter(|block| !block.live.is_empty())
    }

    /// Takes in, at `cycle`, the block that `start` puts into the first vacant slot.
    pub fn admit(&mut self, launch: &mut Launch, cycle: u64, start: impl FnOnce(&mut Block, &mut Launch)) {
        let (machine, rule) = (launch.machine, &launch.rules.timing_blocks.rule);
        if let Some(sent) = self.port.emptied().filter(|_| self.running().next().is_none()) {
            self.idle += cycle.saturating_sub(self.now.max(sent));
        }
        self.now = self.now.max(cycle);
        let warps = machine.shape.warps_per_block() as usize;
        let slot = self.slots.iter().position(|slot| slot.block.live.is_empty()).unwrap_or_else(|| {
            let slot = self.slots.len();
            self.slots.push(Resident { block: Block::new(machine), watch: SpinWatch::default() });
            let timer = |warp| WarpTimer::new(launch.costs, slot, warp, (slot * warps + warp) % self.sub_cores.len());
            self.warps.extend((0..warps).map(timer));
            slot
        });
        let resident = &mut self.slots[slot];
        start(&mut resident.block, launch);
        resident.block.state.sm = self.index;
        resident.watch = SpinWatch::new(machine);
        self.set_up = self.set_up.max(self.now * TICKS) + warps as u64 * rule.warp_hundredths;
        let ready = self.set_up / TICKS + rule.start;
        for warp in (slot * warps..(slot + 1) * warps).rev() {
            self.warps[warp].restart(self.now, ready);
            let sub_core = &mut self.sub_cores[self.warps[warp].sub_core];
            let port = launch.costs.at(0).port;
            sub_core.candidates.push(Candidate { ready, counted_down: 0, port, warp: warp as u16, slot: slot as u16 });
            sub_core.wake(ready);
        }
    }

    /// The first cycle at which something that it doesn't know of yet could reach it.
    fn limit(&mut self) -> u64 {
        self.port.surprise().unwrap_or(NEVER).min(self.vacancies.front().copied().unwrap_or(NEVER))
    }

    /// Call after a request.
    pub fn heed_port(&mut self) {
        self.until = self.until.min(self.port.surprise().unwrap_or(NEVER));
    }

    /// The next cycle in which anything is known to happen.
    fn next_cycle(&self) -> u64 {
        let arrival = self.arrivals.front().map_or(NEVER, |arrival| arrival.0);
        self.sub_cores.iter().fold(arrival, |soonest, sub_core| soonest.min(sub_core.next_cycle))
    }

    /// It does nothing more before this cycle.
    pub fn reached(&mut self) -> u64 {
        self.next_cycle().min(self.limit())
    }

    pub fn can_move(&mut self, until: u64) -> bool {
        self.port.is_awaited() || self.next_cycle() < self.limit().min(until)
    }

    /// Runs as far as it can before `until`, and hands each block that ends to `retire`.
    pub fn turn(&mut self, launch: &mut Launch, until: u64, mut retire: impl FnMut(&mut Block)) -> Result<(), Stop> {
        let has_answers = self.port.deliver();
        let limit = self.limit().min(until);
        self.find_due_warps(launch, limit);
        if has_answers {
            self.wake_waiting_warps(launch);
        }
        loop {
            let limit = self.limit().min(until);
            let arrival = self.arrivals.front().copied().filter(|arrival| arrival.0 < limit);
            self.until = arrival.map_or(limit, |arrival| arrival.0);
            if let Some(slot) = self.run(launch)? {
                retire(&mut self.slots[slot].block);
                self.ended += 1;
                self.vacancies.extend(self.is_dealt_to.then_some(self.now + launch.rules.timing_blocks.rule.restart));
                launch.spinners.forget();
            } else if let Some((cycle, index)) = arrival.filter(|arrival| arrival.0 == self.until) {
                self.arrivals.pop_front();
                self.admit(launch, cycle, |vacant, launch| vacant.start(launch.machine, index, launch.hooks));
            } else {
                return Ok(());
            }
        }
    }

    /// It also brings them back into the host's cache, after other SMs have had their turns. Here the misses overlap;
    /// left to the issue loop, they would come one at a time.
    fn find_due_warps(&mut self, launch: &Launch, limit: u64) {
        self.due.clear();
        for (index, sub_core) in self.sub_cores.iter().enumerate() {
            // A branch for each warp would often be mispredicted.
            let is_due = |it: &Candidate| (it.ready < limit) | self.port.is_delivered(it.ready);
            for (first, candidates) in (0..).step_by(LANES).zip(sub_core.candidates.chunks(LANES)) {
                let due = LaneMask(candidates.iter().rfold(0, |due, it| due << 1 | u32::from(is_due(it))));
                for position in due.iter() {
                    let candidate = &candidates[position];
                    prefetch(&self.warps[usize::from(candidate.warp)]);
                    let warp = warp_of(&self.slots, candidate);
                    prefetch(&warp.registers);
                    prefetch(&warp.flow.joins);
                    self.due.push((index, first + position));
                }
            }
        }
        for &(index, position) in &self.due {
            let candidate = &self.sub_cores[index].candidates[position];
            let (timer, warp) = (&self.warps[usize::from(candidate.warp)], warp_of(&self.slots, candidate));
            timer.prefetch_scoreboard();
            prefetch(&warp.registers.predicates[0]);
            let next_in_engine = launch.costs.get(warp.flow.running.pc + timer.computed);
            next_in_engine
                .map_or(&[][..], |cost| launch.costs.rows(cost))
                .iter()
                .for_each(|&row| prefetch(&warp.registers.rows[row as usize]));
        }
    }

    fn wake_waiting_warps(&mut self, launch: &Launch) {
        for place in 0..self.due.len() {
            let (index, position) = self.due[place];
            let Candidate { ready, warp, .. } = self.sub_cores[index].candidates[position];
            if self.port.is_delivered(ready) {
                self.prepare(launch, warp.into(), position, Some(self.next_of(warp.into())));
                let sub_core = &mut self.sub_cores[index];
                sub_core.wake(sub_core.candidates[position].ready.max(self.now));
            }
        }
    }

    /// Runs until its turn is over, or until a block ends. Then it returns that one's slot.
    fn run(&mut self, launch: &mut Launch) -> Result<Option<usize>, Stop> {
        loop {
            let (index, now) = soonest(&self.sub_cores);
            if now >= self.until {
                return Ok(None);
            }
            let Some(position) = self.sub_cores[index].select() else { continue };
            self.now = now;
            self.issued += 1;
            let ended = self.issue(launch, index, position)?;
            let sub_core = &mut self.sub_cores[index];
            sub_core.plan(sub_core.free.max(now));
            if ended.is_some() {
                return Ok(ended);
            }
        }
    }

    /// The cycles in which it had a block, or something to send.
    pub fn active_cycles(&self, rules: &Rules) -> u64 {
        let sent =
            self.port.emptied().filter(|&sent| sent != 0).map_or(0, |sent| sent + rules.timing_blocks.rule.drain);
        (self.now + 1).max(sent) - self.idle
    }
}

#[inline(always)]
fn warp_of<'a>(slots: &'a [Resident], &Candidate { warp, slot, .. }: &Candidate) -> &'a Warp {
    let warps = &slots[usize::from(slot)].block.warps;
    &warps[usize::from(warp) - usize::from(slot) * warps.len()]
}
