//! Races, by happens-before as PTX's memory model defines it: between lanes, warps and blocks, in shared and global
//! memory.

mod advice;
mod clock;
mod copies;
mod extent;
mod history;
mod intent;
mod knowledge;
mod moment;
mod order;
mod reason;
mod record;
mod report;
mod scoped;
mod shadow;
mod sightings;
mod signals;
mod spill;
mod updates;
mod zeroed;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::clock::Realm;
pub(crate) use self::clock::{Clock, Depth, Threads, Time};
use self::history::History;
use self::knowledge::Knowledge;
pub(super) use self::moment::Moment;
use self::order::BlockOrder;
use self::reason::{Insights, Reason};
use self::record::{Distance, Memory, Record, Spot, Strength};
use self::report::Search;
pub(crate) use self::scoped::Scopes;
use self::sightings::Sightings;
use self::signals::{Patterns, Phases, Signalling, Signals};
pub(super) use self::updates::Update;
use super::context::Context;
use super::findings::Findings;
use super::footprint::Footprint;
use super::meetings::Arrival;
use crate::memory::Allocation;
use crate::observe::{Access, AccessKind, Site};
use crate::program::{
    AtomicFunction, ClusterStep, Covers, Fence, LaneMask, Level, MbarrierAction, Operation, Order, Proxy, Scope, Space,
};

/// The highest [rank](crate::types::Finding::rank) of a race that a write conflict on its line says all about.
pub(super) fn rank_of_conflicts() -> u8 {
    Reason::LostUpdate.rank(Distance::Lanes)
}

/// A buffer, or a block's shared memory.
#[derive(Debug)]
struct Region {
    history: History,
    signals: Signals,
}

impl Region {
    fn new(bytes: u64, is_for_one_block: bool, orders_in_part: bool) -> Self {
        let extent = if is_for_one_block { Distance::Warps } else { Distance::Blocks };
        Self { history: History::new(bytes, extent, orders_in_part), signals: Signals::default() }
    }

    fn size(&self) -> usize {
        self.history.size() + self.signals.size()
    }
}

/// What the search for races keeps for a whole launch.
pub(super) struct Races {
    depth: Depth,
    scopes: Scopes,
    has_clusters: bool,
    /// The buffers, and the shared memory of blocks that have others in their cluster.
    regions: FxHashMap<Memory, Region>,
    /// By cluster.
    cluster_barriers: FxHashMap<u64, Phases>,
    insights: Insights,
    /// Whether any strong write can release anything,
    releases: bool,
    /// and whether any read acquires.
    acquires: bool,
    /// Whether a thread can come after some of a block's or a grid's warps, and not the others.
    orders_in_part: bool,
}

/// What it keeps for a block in flight.
pub(super) struct BlockRaces {
    order: BlockOrder,
    shared: Region,
    /// For each barrier, what the threads that arrived without waiting knew.
    arrived: FxHashMap<u32, Knowledge>,
    patterns: Patterns,
    sightings: Sightings,
}

impl Races {
    pub fn new(cx: Context) -> Self {
        let has_order = |wanted: fn(Order) -> bool| {
            cx.program.operations().any(|operation| match operation {
                Operation::Load { access, .. } | Operation::Store { access, .. } | Operation::Atomic { access, .. } => {
                    wanted(access.order)
                }
                _ => false,
            })
        };
        let has_realms = cx.program.operations().any(|operation| match operation {
            Operation::Fence(fence) => fence.covers != Covers::All,
            Operation::ProxyFence(fence) => matches!(fence.proxy, Proxy::Alias | Proxy::Async),
            Operation::ClusterBarrier(_) => cx.program.level == Level::Sass,
            _ => false,
        });
        let releases =
            has_order(Order::releases) || cx.program.operations().any(|it| matches!(it, Operation::Fence(_)));
        let has_partial_barriers = cx.program.operations().any(|it| {
            matches!(
                it,
                Operation::Barrier { threads: Some(_), .. } | Operation::Mbarrier { .. } | Operation::ClusterBarrier(_)
            )
        });
        let scopes = Scopes::of(cx.shape);
        Self {
            depth: Depth::for_blocks(cx.shape.blocks()).with_realms(has_realms),
            scopes,
            has_clusters: scopes.has_clusters(),
            regions: FxHashMap::default(),
            cluster_barriers: FxHashMap::default(),
            insights: Insights::default(),
            releases,
            orders_in_part: releases || has_partial_barriers,
            acquires: has_order(Order::acquires),
        }
    }

    /// The host memory that it takes.
    pub fn size(&self) -> usize {
        self.regions.values().map(Region::size).sum()
    }

    pub fn buffer_count(&self) -> usize {
        self.regions.len()
    }

    pub fn new_block(&self, cx: Context) -> BlockRaces {
        let (order, arrived, patterns, sightings) = Default::default();
        BlockRaces {
            order,
            shared: Region::new(cx.shared_bytes().into(), true, self.orders_in_part),
            arrived,
            patterns,
            sightings,
        }
    }

    pub fn start_block(&self, cx: Context, index: u64, block: &mut BlockRaces) {
        block.order = BlockOrder::new(index as u32, self.depth, self.scopes, cx.shape.warps_per_block());
        block.shared.history.clear();
        block.shared.signals.clear();
        block.arrived.clear();
        block.patterns.clear();
        block.sightings.clear();
    }

    /// The rest of its cluster has ended too.
    pub fn end_block(&mut self, cx: Context, index: u64) {
        if self.has_clusters {
            self.regions.remove(&Memory::Shared(index));
        }
        self.cluster_barriers.remove(&cx.shape.cluster_of(index));
    }

    /// For an access to shared or global memory.
    #[inline]
    pub fn accessed(
        &mut self,
        cx: Context,
        block: &mut BlockRaces,
        access: &Access,
        footprint: &Footprint,
        findings: &mut Findings,
    ) {
        let record = describe(cx, &block.order, access);
        let memory = access.allocation.map_or(Memory::Shared(access.owner), |buffer| Memory::Buffer(buffer.physical));
        let region = match access.allocation {
            None if !self.has_clusters => &mut block.shared,
            buffer => self.regions.entry(memory).or_insert_with(|| {
                let bytes = buffer.map_or(cx.shared_bytes().into(), |buffer| buffer.bytes);
                Region::new(bytes, cx.shape.blocks() == 1, self.orders_in_part)
            }),
        };
        let fetches = || record.kind == AccessKind::Update && cx.code.is_result_used(record.pc);
        if !region.history.defer(record, footprint) {
            let (order, sightings, insights) = (&block.order, &mut block.sightings, &mut self.insights);
            let mut search =
                Search { cx, access, memory, order, sightings, insights, fetches: fetches(), races: vec![], gap: None };
            region.history.access(record, footprint, &mut search);
            search.report(findings);
        }
        if let Operation::Mbarrier { action, .. } = access.operation {
            footprint.groups().for_each(|(_, lanes)| region.signals.mbarrier(access, action, lanes, &mut block.order));
        } else if record.strength != Strength::Plain && self.releases {
            let (order, patterns, spot) = (&mut block.order, &mut block.patterns, Spot { memory, offset: 0 });
            let by = Signalling { order, patterns, spot, warp: access.site.warp, scope: record.scope };
            signal(cx, by, &mut region.signals, access, footprint, self.acquires);
        }
    }

    /// `free` and `malloc` order the old owner's accesses before the new one's.
    pub fn reallocated(&mut self, heap: &Allocation, bytes: Range<u32>) {
        if let Some(region) = self.regions.get_mut(&Memory::Buffer(heap.physical)) {
            region.history.forget(bytes);
        }
    }

    pub fn passed_cluster_barrier(
        &mut self,
        cx: Context,
        block: &mut BlockRaces,
        site: Site,
        lanes: LaneMask,
        step: ClusterStep,
    ) {
        let (barrier, order) =
            (self.cluster_barriers.entry(cx.shape.cluster_of(site.block)).or_default(), &mut block.order);
        match step {
            ClusterStep::Arrive { releases: true } => barrier.arrived.join(&order.release(site.warp, lanes)),
            ClusterStep::Arrive { releases: false } => {
                barrier.arrived.join(&order.release_fenced(site.warp, lanes));
                // `fence.mbarrier_init` leaves no trace in machine code.
                if cx.program.level == Level::Sass {
                    barrier.arrived.known.join(&order.release(site.warp, lanes).known.narrowed(Realm::MbarrierInit));
                }
            }
            ClusterStep::Wait => order.learn(site.warp, lanes, &barrier.completed),
        }
    }

    pub fn cluster_barrier_completed(&mut self, cx: Context, block: u64) {
        let barrier = self.cluster_barriers.entry(cx.shape.cluster_of(block)).or_default();
        barrier.completed = barrier.arrived.clone();
    }
}

#[inline(always)]
fn describe(cx: Context, order: &BlockOrder, access: &Access) -> Record {
    let Site { warp, pc, .. } = access.site;
    let (threads, time, alias) =
        (order.threads(warp, access.lanes), order.epoch(warp), access.allocation.map_or(0, |it| it.alias));
    let plain = Record { threads, time, pc, kind: access.kind, scope: Scope::System, alias, ..Record::default() };
    // Machine code has no marks for strong shared accesses.
    let is_unmarked = cx.program.level == Level::Sass && access.space == Space::Shared;
    if access.operand.is_coherent() || is_unmarked || access.kind == AccessKind::Update {
        strengthened(cx, order, access, plain, is_unmarked)
    } else {
        plain
    }
}

fn strengthened(cx: Context, order: &BlockOrder, access: &Access, plain: Record, is_unmarked: bool) -> Record {
    let (scope, scalar) = (access.operand.scope, access.operand.scalar_bytes);
    match (access.operation, access.operand.order) {
        (Operation::Mbarrier { action: MbarrierAction::Init { .. }, .. }, _) => {
            Record { kind: AccessKind::Write, ..plain }
        }
        // They synchronise with one another, so they only need to come after the barrier was made. That goes for
        // `inval` too, which the last thread to leave a `cuda::pipeline` reaches by a relaxed count.
        (Operation::Mbarrier { .. }, _) => Record { kind: AccessKind::Read, strength: Strength::Atomic, ..plain },
        (_, Order::Weak | Order::Volatile) if access.kind != AccessKind::Update => {
            // Before Volta flags were made of `.cg`, and in code for those GPUs, CUB's still are.
            let is_old_flag = || cx.lockstep() || cx.is_in_algorithm(plain.pc);
            let is_copy = access.operation.completion().is_some();
            if access.operand.order == Order::Weak && (is_copy || !is_unmarked && !is_old_flag()) {
                return plain;
            }
            let is_fenced = plain.writes() && order.has_fenced(access.site.warp, access.lanes);
            Record { strength: Strength::Volatile, scalar, is_fenced, ..plain }
        }
        _ => Record { strength: Strength::Atomic, scope, scalar, ..plain },
    }
}

/// Lets a strong access take part in release and acquire patterns.
#[inline(never)]
fn signal(
    cx: Context,
    mut by: Signalling,
    signals: &mut Signals,
    access: &Access,
    footprint: &Footprint,
    has_acquires: bool,
) {
    let order = access.operand.order;
    // In machine code it takes no instruction to acquire inside a block.
    let acquires = order.acquires().then_some(by.scope).or((cx.program.level == Level::Sass).then_some(Scope::Block));
    // `red` is part of no acquire pattern, and the thread that ignores what an atomic read can't count on it.
    let (reads, swaps) = match access.operation {
        Operation::Atomic { function, results, .. } => (
            cx.code.is_result_used(access.site.pc) || order.acquires() && !results.is_empty(),
            *function == AtomicFunction::CompareAndSwap,
        ),
        _ => (access.kind == AccessKind::Read, false),
    };
    let passes_on =
        order.releases() || by.patterns.has_releases() || by.order.has_more_to_release(by.warp, access.lanes);
    if !(access.kind != AccessKind::Read && passes_on) && signals.is_unused() {
        return;
    }
    let step = Some(access.operand.scalar_bytes).filter(|&bytes| bytes != 0).map_or(access.bytes as usize, usize::from);
    for (range, lanes) in footprint.groups() {
        for offset in range.step_by(step) {
            by.spot.offset = offset;
            if access.kind == AccessKind::Read {
                signals.read(&mut by, lanes, acquires, has_acquires);
                continue;
            }
            for lane in in_order(access, lanes) {
                if reads {
                    signals.read(&mut by, LaneMask::only(lane), acquires, has_acquires);
                }
                let has_failed =
                    swaps && access.values.iter().zip(access.previous).all(|(new, old)| new[lane] == old[lane]);
                let is_update = access.kind == AccessKind::Update;
                if !has_failed && (passes_on || !is_update) {
                    signals.write(&mut by, lane, order.releases(), is_update);
                }
            }
        }
    }
}

impl BlockRaces {
    pub fn fenced(&mut self, site: Site, lanes: LaneMask, fence: Fence) {
        self.order.fence(site.warp, lanes, fence);
    }

    pub fn fenced_aliases(&mut self, site: Site, lanes: LaneMask) {
        self.order.fence_proxy(site.warp, lanes, Realm::Aliased);
    }

    pub fn size(&self) -> usize {
        self.shared.size() + self.order.size() + self.patterns.size() + self.sightings.size()
    }

    /// `__syncwarp`. `whole` says that the lanes are all that the warp was launched with.
    pub fn warp_synchronised(&mut self, site: Site, lanes: LaneMask, whole: bool) {
        self.order.meet_lanes(site.warp, lanes, whole);
    }

    pub fn arrived_without_waiting(&mut self, site: Site, id: u32, lanes: LaneMask) {
        self.arrived.entry(id).or_default().join(&self.order.release(site.warp, lanes));
    }

    /// A barrier released `arrivals`. With `whole`, every other thread of the block has exited, which it waited for.
    pub fn barrier_released(&mut self, id: u32, arrivals: &[Arrival], whole: bool) {
        if whole {
            self.order.meet_block();
            self.shared.history.clear();
            return;
        }
        let mut pooled = self.arrived.remove(&id).unwrap_or_default();
        let waiting = || arrivals.iter().filter(|arrival| arrival.waits);
        waiting().for_each(|arrival| pooled.join(&self.order.release(arrival.warp, arrival.lanes)));
        waiting().for_each(|arrival| self.order.learn(arrival.warp, arrival.lanes, &pooled));
    }
}

/// `lanes` in the order in which their updates applied.
fn in_order(access: &Access, lanes: LaneMask) -> impl Iterator<Item = usize> {
    let listed = access.order.iter().map(|&lane| usize::from(lane)).filter(move |&lane| lanes.contains(lane));
    listed.chain(lanes.iter().filter(|_| access.order.is_empty()))
}
