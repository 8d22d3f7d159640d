//! One SM's side of global memory: its L1, the requests that wait to leave, and the instructions that wait for them.
//!
//! What has no answer yet gets a ticket in place of a cycle: a number past any cycle, to which delays can be added
//! and of which the greater is the later, as for cycles. [`Port::settle`] turns it into the cycle, once that is known.

use std::collections::VecDeque;

use warplens_lanes::prefetch;

use super::cache::Cache;
use super::l2::Served;
use super::{Kind, Request, Server, TICKS, Ticks};
use crate::engine::state::machine::Machine;
use crate::program::Pc;
use crate::timing::lines::{LINE_BYTES, Line, Lines, Sectors, Words};

/// Tickets start here.
pub(in crate::timing) const PENDING: u64 = 1 << 55;
/// The low bits of a ticket hold what has been added to it.
const DELAY_BITS: u32 = 16;

/// So many of the latest answers, and of the latest tickets' cycles, are kept. Older ones have long since arrived.
const REMEMBERED: u64 = 1024;

/// Flits that can wait to leave before the memory pipeline stops.
const QUEUE_FLITS: u64 = 64;
/// How far back among them a store looks for one to its line.
const MERGED_STORES: u64 = 8;

#[derive(Clone, Copy, Default)]
struct Held {
    sectors: Sectors,
    /// One more than the number of the request that brings the last of them.
    request: u64,
}

/// An instruction that needs the answers to some requests.
struct Waiter {
    /// Each owner's waiters end in order.
    owner: usize,
    earliest: u64,
    requests: usize,
}

/// The cycles of a growing list of events.
#[derive(Default)]
struct Recent {
    cycles: Vec<u64>,
    count: u64,
}

impl Recent {
    #[inline]
    fn push(&mut self, cycle: u64) {
        match self.cycles.get_mut((self.count % REMEMBERED) as usize) {
            Some(slot) => *slot = cycle,
            None => self.cycles.push(cycle),
        }
        self.count += 1;
    }

    #[inline]
    fn get(&self, number: u64) -> Option<u64> {
        let age = self.count.checked_sub(number + 1)?;
        Some(if age < REMEMBERED { self.cycles[(number % REMEMBERED) as usize] } else { 0 })
    }
}

pub(in crate::timing) struct Port {
    /// `None` if loads aren't cached.
    l1: Option<Cache<Held, 8>>,
    latency: u64,
    sector_ticks: Ticks,
    most_misses: u64,
    most_flits: u64,
    queue: VecDeque<Request>,
    /// The latest stores, and when each is acknowledged at the earliest.
    stored: VecDeque<(Line, u64)>,
    /// The flits in the queue, and the cycle by which they could all have left.
    queued_flits: u64,
    drains: u64,
    outward: Server,
    inward: Server,
    /// For the requests in the crossbar: when L2 takes each, and its room.
    crossing: VecDeque<(Ticks, u64)>,
    crossing_flits: u64,
    answers: Recent,
    /// The latest of them.
    last_answer: u64,
    waiters: VecDeque<Waiter>,
    /// The waiters' requests, by number.
    awaited: VecDeque<u64>,
    /// How many of the last of those belong to the instruction that is being issued.
    unclaimed: usize,
    tickets: Recent,
    owners: Vec<u64>,
}

impl Port {
    pub fn new(machine: &Machine) -> Self {
        let rules = &machine.profile.rules;
        let (global, l1) = (rules.timing_global.rule, rules.timing_l1.rule);
        let taken = carve_out(machine).saturating_sub(l1.shared_kib);
        let l1_kib = global.l1_kib.saturating_sub(taken).max(global.l1_kib.min(16));
        Self {
            l1: (l1_kib != 0).then(|| Cache::new((l1_kib << 10) / LINE_BYTES)),
            latency: global.l2_latency,
            sector_ticks: 32 * TICKS / global.l2_bytes_per_cycle,
            most_misses: l1.misses,
            most_flits: rules.timing_l2.rule.flits_in_flight,
            queue: VecDeque::new(),
            stored: VecDeque::new(),
            queued_flits: 0,
            drains: 0,
            outward: Server::default(),
            inward: Server::default(),
            crossing: VecDeque::new(),
            crossing_flits: 0,
            answers: Recent::default(),
            last_answer: 0,
            waiters: VecDeque::new(),
            awaited: VecDeque::new(),
            unclaimed: 0,
            tickets: Recent::default(),
            owners: vec![],
        }
    }

    /// Call some time before an access through L1: all the SMs' tags outgrow the host's caches.
    #[inline]
    pub fn prefetch(&self, lines: &Lines) {
        if let Some(l1) = &self.l1 {
            lines.iter().for_each(|line| l1.prefetch(line.number));
        }
    }

    /// Sends what L1 lacks of a load, or all of anything else, from cycle `ready` on. With no `cached`, it passes L1 by.
    /// Returns the sectors that L1 had. Call [`Self::completion`] next.
    pub fn access(&mut self, lines: &Lines, mut kind: Kind, cached: bool, pc: Pc, ready: u64) -> u32 {
        let mut hits = 0;
        for (index, mut line) in lines.iter().enumerate() {
            let number = self.answers.count + self.queue.len() as u64;
            if let Some(l1) = self.l1.as_mut().filter(|_| cached) {
                let (held, wanted) = (l1.touch(line.number).0, line.words.sectors());
                let missing = wanted & !held.sectors;
                hits += (wanted & held.sectors).count_ones();
                held.sectors |= wanted;
                if kind == Kind::Read {
                    if missing != wanted && held.request != 0 {
                        self.awaited.push_back(held.request - 1);
                        self.unclaimed += 1;
                    }
                    if missing == 0 {
                        continue;
                    }
                    held.request = number + 1;
                    line = Line { words: Words(line.words.0 & words_of(missing)), ..line };
                }
            }
            if let Kind::Atomic { repeats, .. } = &mut kind {
                *repeats = lines.repeats(index) as u8;
            }
            if kind == Kind::Write && cached && (self.merge_store(line, ready) || self.repeats_store(line, ready)) {
                continue;
            }
            let request = Request { line, kind, pc, ready };
            self.queued_flits += request.flits();
            self.drains = self.drains.max(ready) + request.flits();
            self.queue.push_back(request);
            self.awaited.push_back(number);
            self.unclaimed += 1;
        }
        hits
    }

    /// A store joins one to the same line that is still waiting to leave.
    fn merge_store(&mut self, line: Line, ready: u64) -> bool {
        let mut waiting =
            self.queue.iter_mut().rev().take(self.drains.saturating_sub(ready).min(MERGED_STORES) as usize);
        let Some(other) = waiting.find(|other| (other.line.number, other.kind) == (line.number, Kind::Write)) else {
            return false;
        };
        self.queued_flits -= other.flits();
        other.line.words.0 |= line.words.0;
        self.queued_flits += other.flits();
        true
    }

    /// A store is absorbed by one of the same words that is still under way.
    fn repeats_store(&mut self, line: Line, ready: u64) -> bool {
        let covers = |other: &Line| other.number == line.number && line.words.0 & !other.words.0 == 0;
        if self.stored.iter().any(|(other, acknowledged)| covers(other) && ready < *acknowledged) {
            return true;
        }
        self.stored.truncate(MERGED_STORES as usize - 1);
        self.stored.push_front((line, ready + self.latency));
        false
    }

    /// When the access just made is complete, and not before `earliest`: a cycle or a ticket.
    pub fn completion(&mut self, owner: usize, mut earliest: u64) -> u64 {
        let requests = std::mem::take(&mut self.unclaimed);
        let first = self.awaited.len() - requests;
        if self.awaited.range(first..).all(|&request| request < self.answers.count) {
            self.awaited.drain(first..).for_each(|it| earliest = earliest.max(self.answers.get(it).unwrap_or(0)));
            return earliest;
        }
        self.waiters.push_back(Waiter { owner, earliest, requests });
        PENDING + ((self.tickets.count + self.waiters.len() as u64 - 1) << DELAY_BITS)
    }

    /// Nothing waits for the access just made.
    pub fn forget(&mut self) {
        self.awaited.truncate(self.awaited.len() - std::mem::take(&mut self.unclaimed));
    }

    /// When all that the SM has sent so far is complete, and not before `earliest`.
    pub fn fence(&mut self, owner: usize, earliest: u64) -> u64 {
        if !self.queue.is_empty() {
            self.awaited.push_back(self.answers.count + self.queue.len() as u64 - 1);
            self.unclaimed += 1;
        }
        self.completion(owner, earliest.max(self.last_answer))
    }

    /// The cycle that a ticket stands for, if that is known. A cycle stays as it is.
    #[inline(always)]
    pub fn settle(&self, cycle: u64) -> u64 {
        let Some(ticket) = cycle.checked_sub(PENDING) else { return cycle };
        self.tickets.get(ticket >> DELAY_BITS).map_or(cycle, |known| known + ticket % (1 << DELAY_BITS))
    }

    /// Whether it is a ticket whose cycle is known.
    #[inline(always)]
    pub fn is_delivered(&self, cycle: u64) -> bool {
        cycle.wrapping_sub(PENDING) < self.tickets.count << DELAY_BITS
    }

    /// Works out the cycles of the tickets whose requests have been answered. Returns whether there were any.
    pub fn deliver(&mut self) -> bool {
        let before = self.tickets.count;
        while let Some(&Waiter { owner, earliest, requests }) = self.waiters.front() {
            let mut answers = self.awaited.range(..requests).map(|&request| self.answers.get(request));
            let Some(cycle) = answers.try_fold(earliest, |latest, answer| Some(latest.max(answer?))) else { break };
            self.owners.resize(self.owners.len().max(owner + 1), 0);
            self.owners[owner] = self.owners[owner].max(cycle);
            self.tickets.push(self.owners[owner]);
            self.awaited.drain(..requests);
            self.waiters.pop_front();
        }
        self.drains = self.next_departure().map_or(0, |departure| departure / TICKS + self.queued_flits);
        self.tickets.count != before
    }

    pub fn is_awaited(&self) -> bool {
        !self.waiters.is_empty()
    }

    /// The memory pipeline can't go on before this cycle.
    #[inline]
    pub fn has_room(&self) -> u64 {
        self.drains.saturating_sub(QUEUE_FLITS)
    }

    /// No answer that isn't known yet can come before this cycle.
    #[inline]
    pub fn surprise(&mut self) -> Option<u64> {
        self.next_departure().map(|departure| departure / TICKS + self.latency)
    }

    /// When the last request left, or `None` if any has yet to.
    pub fn emptied(&self) -> Option<u64> {
        self.queue.is_empty().then_some(self.outward.free / TICKS)
    }

    /// It waits for the port, for room in the crossbar, and for room among the misses in flight.
    #[inline(always)]
    pub(super) fn next_departure(&mut self) -> Option<Ticks> {
        let request = self.queue.front()?;
        while self.crossing_flits + request.room() > self.most_flits
            && let Some((accepted, flits)) = self.crossing.pop_front()
        {
            self.crossing_flits -= flits;
            self.outward.serve(accepted, 0);
        }
        let oldest = self.answers.count.checked_sub(self.most_misses).and_then(|oldest| self.answers.get(oldest));
        Some(self.outward.free.max(request.ready.max(oldest.unwrap_or(0)) * TICKS))
    }

    #[inline]
    pub(super) fn head(&self) -> Option<Request> {
        self.queue.front().copied()
    }

    /// The first request has left and been served. Returns how long it kept the port busy.
    #[inline]
    pub(super) fn answer(&mut self, departure: Ticks, Served { accepted, answered }: Served) -> Ticks {
        let Some(request) = self.queue.pop_front() else { return 0 };
        // The ports take turns, so the host doesn't see that each goes through its lists in order.
        self.queue.get(4).into_iter().for_each(prefetch);
        self.crossing.get(8).into_iter().for_each(prefetch);
        self.answers.cycles.get(((self.answers.count + 16) % REMEMBERED) as usize).into_iter().for_each(prefetch);
        let flits = request.flits();
        let sectors = if request.kind == Kind::Read { request.line.words.sector_count() } else { 0 };
        let (sending, returning) = (flits * TICKS, u64::from(sectors) * self.sector_ticks);
        let moved = self.outward.serve(departure, sending).max(self.inward.serve(departure, returning));
        self.queued_flits -= flits;
        self.crossing_flits += request.room();
        self.crossing.push_back((accepted, request.room()));
        let cycle = answered.max(moved) / TICKS + self.latency;
        self.last_answer = self.last_answer.max(cycle);
        self.answers.push(cycle);
        sending.max(returning)
    }
}

/// The KiB that the driver sets aside as shared memory: twice what the resident blocks need, if the SM has that.
fn carve_out(machine: &Machine) -> u64 {
    let needed = u64::from(machine.shared_bytes * machine.blocks_per_sm()).div_ceil(1024);
    (2 * needed).next_multiple_of(32).min(u64::from(machine.profile.chip().shared_per_sm >> 10))
}

fn words_of(sectors: Sectors) -> u32 {
    (0..4).filter(|sector| sectors >> sector & 1 != 0).fold(0, |words, sector| words | 0xff << (8 * sector))
}
