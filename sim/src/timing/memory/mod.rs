//! Global memory: each SM's `port` with its L1, `groups` of SMs, a crossbar, the slices of `l2`, and `dram`.
//!
//! An SM only queues its requests. Between the SMs' turns, all requests are served in the order in which they leave
//! their SMs, so the answers don't depend on which host thread ran which SM. Each part serves in that order too, and a
//! request waits as long as the busiest part on its way makes it.

mod cache;
mod dram;
mod groups;
mod l2;
mod port;
mod rehearsal;
mod tournament;

pub(super) use self::cache::Cache;
use self::groups::Groups;
use self::l2::L2;
pub(super) use self::port::{PENDING, Port};
use self::tournament::Tournament;
use super::lines::Line;
use super::tally::Tally;
use crate::engine::state::machine::Machine;
use crate::program::Pc;
use crate::types::Resource;

/// The memory system counts in hundredths of a cycle.
pub(super) type Ticks = u64;
pub(super) const TICKS: Ticks = 100;

/// A part that does one thing at a time.
#[derive(Clone, Copy, Default)]
struct Server {
    free: Ticks,
}

impl Server {
    /// When it has done a job that came at `now`.
    #[inline]
    fn serve(&mut self, now: Ticks, cost: Ticks) -> Ticks {
        self.free = self.free.max(now) + cost;
        self.free
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    Write,
    Atomic {
        /// Packets beyond one for each sector.
        repeats: u8,
        is_float: bool,
        is_wide: bool,
        fetches: bool,
    },
}

#[derive(Clone, Copy)]
struct Request {
    line: Line,
    kind: Kind,
    pc: Pc,
    /// The cycle from which it can leave its SM.
    ready: u64,
}

impl Request {
    /// Its size on the way to L2. A flit is a sector, or a header with an address and a mask.
    #[inline]
    fn flits(&self) -> u64 {
        let (sectors, is_full) = (u64::from(self.line.words.sector_count()), self.line.words.0 == u32::MAX);
        match self.kind {
            Kind::Read => 1,
            Kind::Write => sectors + u64::from(!is_full),
            Kind::Atomic { repeats, fetches, .. } => sectors + u64::from(repeats) + u64::from(fetches),
        }
    }

    /// The flits that it fills in the crossbar's buffers, where every packet has a header, and a store its mask too.
    #[inline]
    fn room(&self) -> u64 {
        let sectors = u64::from(self.line.words.sector_count());
        match self.kind {
            Kind::Read => 2,
            Kind::Write => 2 + sectors,
            Kind::Atomic { repeats, .. } => 1 + sectors + 2 * u64::from(repeats),
        }
    }
}

/// How long one instruction has kept each part busy, summed over the part's units.
#[derive(Clone, Copy, Default)]
struct Load {
    crossbar: Ticks,
    ports: Ticks,
    l2: Ticks,
    atomics: Ticks,
    dram: Ticks,
}

/// What all SMs share.
pub(super) struct MemorySystem {
    /// Empty between rounds.
    heads: Tournament,
    /// A copy of each port's first request, since the ports outgrow the host's nearest cache.
    firsts: Vec<Option<Request>>,
    crossbar: Server,
    flit_ticks: f64,
    /// The part of a tick that the last flit left over.
    carried: f64,
    groups: Groups,
    l2: L2,
    loads: Vec<Load>,
}

impl MemorySystem {
    /// L2 starts as a run of the same launch would leave it.
    pub fn new(machine: &Machine, sms: usize) -> Self {
        let flits = machine.profile.rules.timing_l2.rule.flits_per_100_sms * u64::from(machine.profile.chip().sm_count);
        Self {
            heads: Tournament::new(sms),
            firsts: vec![None; sms],
            crossbar: Server::default(),
            flit_ticks: (100 * TICKS) as f64 / flits as f64,
            carried: 0.0,
            groups: Groups::new(machine),
            l2: rehearsal::warm_l2(machine),
            loads: vec![Load::default(); machine.program().instructions.len()],
        }
    }

    /// Answers the requests that leave before `horizon`. No SM may yet make one that could.
    pub fn serve(&mut self, ports: &mut [&mut Port], horizon: u64) {
        let heads = ports.iter_mut().enumerate().filter_map(|(sm, port)| Some((sm, self.line_up(port, sm, horizon)?)));
        let heads = Vec::from_iter(heads);
        self.heads.start(&heads);
        while let Some((departure, sm)) = self.heads.first() {
            let port = &mut *ports[sm];
            let Some(request) = self.firsts[sm] else { break };
            let load = &mut self.loads[request.pc as usize];
            let exact = f64::from(request.flits() as u32) * self.flit_ticks + self.carried;
            // The host converts signed numbers faster.
            let whole = exact as i64;
            let crossing = whole as Ticks;
            self.carried = exact - whole as f64;
            let now = self.crossbar.serve(departure, crossing);
            let served = self.groups.send(sm, &request, now, || self.l2.serve(&request, sm, now, load));
            load.crossbar += crossing;
            load.ports += port.answer(departure, served);
            let next = self.line_up(port, sm, horizon);
            self.heads.set(sm, next);
        }
    }

    /// When a port's first request leaves, if that is before `horizon`.
    #[inline(always)]
    fn line_up(&mut self, port: &mut Port, sm: usize, horizon: u64) -> Option<Ticks> {
        let departure = port.next_departure().filter(|&departure| departure / TICKS < horizon)?;
        let request = *self.firsts[sm].insert(port.head()?);
        self.groups.prefetch(sm, &request);
        self.l2.prefetch(&request);
        Some(departure)
    }

    /// Says for how many of the launch's cycles each instruction kept each part busy.
    pub fn account(&self, tally: &mut Tally, sms: usize) {
        let cycles = |ticks: Ticks, units: f64| (ticks as f64 / TICKS as f64 / units) as f32;
        let slices = self.l2.slices() as f64;
        // Atomics queue at the busiest slice, however idle the others are.
        let atomics: Ticks = self.loads.iter().map(|load| load.atomics).sum();
        let sharing = atomics.max(1) as f64 / self.l2.most_atomic_ticks().max(1) as f64;
        for (pc, load) in (0..).zip(&self.loads) {
            let busy = &mut tally.at(pc).busy;
            busy[Resource::Crossbar as usize] = cycles(load.crossbar, 1.0).max(cycles(load.ports, sms as f64));
            busy[Resource::L2 as usize] = cycles(load.l2, slices);
            busy[Resource::Atomics as usize] = cycles(load.atomics, sharing);
            busy[Resource::Dram as usize] = cycles(load.dram, slices);
        }
    }
}
