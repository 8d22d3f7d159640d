//! The observer that hands a launch's events to every check.

use std::ops::Range;
use std::sync::mpsc::Receiver;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::asynchronous::Asynchronous;
use super::banks::Banks;
use super::context::Context;
use super::findings::Findings;
use super::footprint::Footprint;
use super::illegal::{self, Illegal};
use super::meetings::Meetings;
use super::origins::Origins;
use super::race::{BlockRaces, Races};
use super::stale::StaleReads;
use super::undefined::{BlockValues, Undefined, Unwritten};
use super::{bounds, conflicts, stack};
use crate::engine::state::barriers::CLUSTER_BARRIER;
use crate::engine::state::machine::Machine;
use crate::memory::{Allocation, Claim, Heap, Quota};
use crate::observe::{Access, AccessKind, BlockId, Exchange, Observer, PrintedByte, Site, Stage};
use crate::program::analysis::Reach;
use crate::program::{Collective, Fence, Instruction, LaneMask, Operation, Proxy, Registers, Space};
use crate::types::{Finding, Report, Status};

/// The checks add up their memory after this many accesses, or more if there is much to add up.
const ACCESSES_PER_AUDIT: usize = 512;
/// An access that makes a local shadow grow counts once more for each so many bytes.
const BYTES_PER_ACCESS: usize = 4096;

/// What the checks know of one run of one launch, under any schedule.
pub(crate) struct Checks {
    findings: Findings,
    blocks: InFlight,
    /// By instruction, that of its last access.
    footprints: Vec<Option<Footprint>>,
    /// Whether any instruction stands for a `__syncwarp()` without being one, and so must be seen to issue.
    has_marks: bool,
    origins: Origins,
    reach: Reach,
    races: Races,
    banks: Banks,
    undefined: Undefined,
    stale: Option<StaleReads>,
    illegal: Illegal,
    asynchronous: Option<Box<Asynchronous>>,
    claim: Claim,
    /// The accesses before the next audit; 0 once there is no room.
    until_audit: usize,
}

/// Watches one slice of that run.
pub(crate) struct Checker<'a> {
    cx: Context<'a>,
    checks: &'a mut Checks,
    /// The global memory that nothing has written, which the launch's stores update.
    unwritten: &'a mut Unwritten,
    heap: &'a Mutex<Heap>,
    heap_address: u64,
    quota: &'a Quota,
}

struct Block {
    races: BlockRaces,
    meetings: Meetings,
    values: BlockValues,
}

/// The state of the blocks that have started and not ended. That of an ended block is used again.
#[derive(Default)]
struct InFlight {
    slots: Vec<Block>,
    free: Vec<usize>,
    by_index: FxHashMap<u64, usize>,
    /// The block that was last asked for, and its slot.
    last: (u64, usize),
}

impl InFlight {
    #[inline]
    fn slot(&self, block: u64) -> usize {
        if self.last.0 == block { self.last.1 } else { self.by_index[&block] }
    }

    #[inline]
    fn get(&mut self, block: u64) -> &mut Block {
        self.last = (block, self.slot(block));
        &mut self.slots[self.last.1]
    }
}

impl Checks {
    pub fn new(machine: &Machine) -> Self {
        let cx = Context::of(machine);
        Self {
            findings: Findings::default(),
            blocks: InFlight::default(),
            footprints: vec![None; cx.program.instructions.len()],
            has_marks: cx.program.instructions.iter().any(|instruction| instruction.marks_warp_sync),
            origins: Origins::new(cx),
            reach: Reach::default(),
            races: Races::new(cx),
            banks: Banks::new(cx),
            undefined: Undefined::new(cx),
            stale: StaleReads::new(cx),
            illegal: Illegal::default(),
            asynchronous: Asynchronous::new(cx),
            claim: Claim::default(),
            until_audit: ACCESSES_PER_AUDIT,
        }
    }

    /// Gets each finding at the event that first shows it.
    pub fn subscribe(&mut self) -> Receiver<Finding> {
        self.findings.subscribe()
    }

    pub fn watch<'a>(&'a mut self, machine: &'a Machine<'a>, unwritten: &'a mut Unwritten) -> Checker<'a> {
        let (heap, heap_address) = (machine.heap, machine.heap().address);
        Checker { cx: Context::of(machine), checks: self, unwritten, heap, heap_address, quota: machine.memory.quota() }
    }

    /// What it found in the run that `report` is of. A fault or a deadlock moves from there to the findings.
    pub fn finish(mut self, machine: &Machine, report: &mut Report) -> Findings {
        let cx = Context::of(machine);
        if report.status == Status::Deadlocked {
            let mut blocks: Vec<_> = self.blocks.by_index.into_iter().collect();
            blocks.sort_unstable();
            for (_, slot) in blocks {
                self.blocks.slots[slot].meetings.explain_deadlock(cx, &mut self.reach, &mut self.findings);
            }
        }
        if report.status == Status::Finished {
            self.undefined.finish(cx, &mut self.findings);
        }
        if let Some(asynchronous) = self.asynchronous {
            asynchronous.finish(cx, report, &mut self.findings);
        }
        self.banks.finish(cx, &mut self.findings);
        report.findings.drain(..).for_each(|finding| self.findings.add(finding));
        self.findings
    }
}

impl Checker<'_> {
    /// Counts some accesses, and now and then claims the memory that the checks have come to hold.
    #[inline]
    fn count_towards_audit(&mut self, accesses: usize) {
        self.checks.until_audit = self.checks.until_audit.saturating_sub(accesses);
        if self.checks.until_audit == 0 {
            self.audit();
        }
    }

    #[cold]
    fn audit(&mut self) {
        let Checks { blocks, races, stale, asynchronous, claim, until_audit, .. } = &mut *self.checks;
        let size = races.size()
            + asynchronous.as_deref().map_or(0, Asynchronous::size)
            + stale.as_ref().map_or(0, StaleReads::size)
            + blocks.slots.iter().map(|block| block.races.size() + block.values.size()).sum::<usize>();
        if self.quota.claim(claim, "the checks' shadow memory", size as u64) {
            *until_audit = ACCESSES_PER_AUDIT + races.buffer_count() + 8 * blocks.slots.len();
        }
    }

    /// Values go between one block's registers and the shared memory of another in its cluster.
    #[cold]
    fn accessed_remotely(&mut self, access: &Access) {
        let Checks { blocks, footprints, undefined, findings, .. } = &mut *self.checks;
        let slots = [access.site.block, access.owner].map(|block| blocks.slot(block));
        let Ok([issuer, owner]) = blocks.slots.get_disjoint_mut(slots) else { return };
        let footprint = Footprint::of(access, &mut footprints[access.site.pc as usize]);
        issuer.values.swap_shared(&mut owner.values);
        undefined.accessed(self.cx, &mut issuer.values, self.unwritten, access, footprint, findings);
        issuer.values.swap_shared(&mut owner.values);
    }

    /// Operation `index` of an instruction is about to run.
    #[inline]
    fn before(&mut self, site: Site, instruction: &Instruction, index: usize, registers: &Registers) {
        let (cx, block, lanes) = (self.cx, self.checks.blocks.get(site.block), self.checks.undefined.issuing_lanes());
        if let Some(asynchronous) = &mut self.checks.asynchronous
            && let Some(operation) = instruction.operations.get(index).filter(|_| !lanes.is_empty())
        {
            asynchronous.before(cx, (site, lanes), operation, registers, &mut self.checks.findings);
        }
        match instruction.operations.get(index) {
            Some(Operation::Collective { members: Some(members), .. }) if !lanes.is_empty() => {
                block.meetings.called(cx, site, lanes, &registers[*members], &mut self.checks.findings);
            }
            Some(Operation::Atomic { function, first, .. }) => {
                self.checks.undefined.before_atomic(*function, first, registers);
            }
            Some(&Operation::Barrier { id, threads: Some(threads), action, .. }) if !lanes.is_empty() => {
                let operands = [id, threads].map(|reg| registers[reg][lanes.lowest().unwrap_or(0)]);
                self.checks.illegal.counted_arrival(cx, (site, lanes), operands, action, &mut self.checks.findings);
            }
            Some(Operation::Store { .. }) => {
                if let Some(stack) = &cx.program.stack {
                    stack::check(cx, site, lanes, stack, registers, &mut self.checks.findings);
                }
            }
            Some(operation) if lanes == LaneMask::ALL && operation.needs_whole_warp() => {
                super::matrices::Operands { cx, site, registers, findings: &mut self.checks.findings }.check(operation);
            }
            _ => {}
        }
        if block.values.holds_any(site.warp) {
            self.checks.undefined.before(cx, &mut block.values, site, index, registers, &mut self.checks.findings);
        }
    }
}

impl Observer for Checker<'_> {
    fn block_started(&mut self, BlockId { index, .. }: BlockId) {
        let InFlight { slots, free, by_index, last } = &mut self.checks.blocks;
        let slot = free.pop().unwrap_or_else(|| {
            slots.push(Block {
                races: self.checks.races.new_block(self.cx),
                meetings: Meetings::default(),
                values: BlockValues::default(),
            });
            slots.len() - 1
        });
        by_index.insert(index, slot);
        *last = (index, slot);
        self.checks.races.start_block(self.cx, index, &mut slots[slot].races);
        if let Some(asynchronous) = &mut self.checks.asynchronous {
            asynchronous.block_started(self.cx, index, &slots[slot].races);
        }
        slots[slot].meetings.start(self.cx, index);
        slots[slot].values.start(self.cx, &self.checks.undefined);
    }

    fn block_ended(&mut self, BlockId { index, .. }: BlockId) {
        if let Some(asynchronous) = &mut self.checks.asynchronous {
            asynchronous.block_ended(self.cx, index, &self.checks.blocks.get(index).races, &mut self.checks.findings);
        }
        self.checks.races.end_block(self.cx, index);
        self.checks.blocks.free.extend(self.checks.blocks.by_index.remove(&index));
    }

    fn watches_arithmetic(&self, site: Site) -> bool {
        self.checks.has_marks
            || self.checks.blocks.slots[self.checks.blocks.slot(site.block)].values.holds_any(site.warp)
            || self.checks.asynchronous.as_ref().is_some_and(|it| it.watches_registers(site))
    }

    fn issued(&mut self, site: Site, instruction: &Instruction, active: LaneMask, lanes: LaneMask, before: &Registers) {
        if instruction.marks_warp_sync && !lanes.is_empty() {
            let whole = lanes == self.cx.shape.lanes_of(site.warp);
            self.checks.blocks.get(site.block).races.warp_synchronised(site, lanes, whole);
        }
        self.checks.undefined.issuing(active, lanes);
        self.before(site, instruction, 0, before);
    }

    fn executed(&mut self, site: Site, operation: &Operation, lanes: LaneMask, after: &Registers) {
        match operation {
            Operation::ClusterBarrier(step) => {
                let block = &mut self.checks.blocks.get(site.block).races;
                self.checks.races.passed_cluster_barrier(self.cx, block, site, lanes, *step);
                self.checks.asynchronous.iter_mut().for_each(|it| it.passed_cluster_barrier(site, *step));
            }
            Operation::ProxyFence(fence) if fence.proxy == Proxy::Alias => {
                self.checks.blocks.get(site.block).races.fenced_aliases(site, lanes);
            }
            Operation::ProxyFence(fence) if fence.proxy == Proxy::Async => {
                self.checks.blocks.get(site.block).races.fenced_for_async(site.warp, lanes, fence.space);
            }
            _ => {}
        }
        let instruction = self.cx.instruction(site.pc);
        if let Some((_, all_but_last)) = instruction.operations.split_last()
            && let Some(index) = all_but_last.iter().position(|other| std::ptr::eq(other, operation))
        {
            self.checks.undefined.issuing(lanes, lanes);
            self.before(site, instruction, index + 1, after);
        }
    }

    fn accessed(&mut self, access: &Access) {
        if access.lanes.is_empty() || access.bytes == 0 || self.checks.until_audit == 0 {
            return;
        }
        let (cx, block, findings) = (self.cx, self.checks.blocks.get(access.site.block), &mut self.checks.findings);
        let footprint = Footprint::of(access, &mut self.checks.footprints[access.site.pc as usize]);
        if let Some((_, variable)) =
            self.checks.origins.of(access.operand.low).filter(|origin| origin.0 == access.space)
        {
            bounds::check(cx, access, footprint, [variable].into_iter(), findings);
        } else if let Some(variables) = self.checks.origins.among(access.operand.low, access.space) {
            bounds::check(cx, access, footprint, variables, findings);
        }
        if let Some(allocation) = access.allocation {
            if allocation.address == self.heap_address {
                bounds::check_heap(cx, access, &self.heap.lock().unwrap_or_else(PoisonError::into_inner), findings);
            }
            if let Some(stale) = &mut self.checks.stale {
                illegal::check_uniform_load(cx, access, footprint, findings);
                stale.accessed(cx, access, footprint, findings);
            }
            if access.kind != AccessKind::Read {
                self.checks.illegal.written(cx, access, allocation, findings);
            }
        }
        if let Some(asynchronous) = &mut self.checks.asynchronous
            && matches!(access.space, Space::Shared | Space::Global)
        {
            asynchronous.accessed(cx, &block.races, access, footprint, findings);
            if matches!(access.operation, Operation::BulkCopy(_)) {
                self.checks.races.copied(cx, &mut block.races, access, footprint, findings);
            }
        }
        if matches!(access.space, Space::Shared | Space::Global) && access.issuers.is_none() {
            if access.kind == AccessKind::Write && footprint.has_sharing() {
                conflicts::check(cx, access, footprint, findings);
            }
            match (access.space, access.kind) {
                (Space::Shared, AccessKind::Update) => illegal::check_shared_atomic(cx, access, findings),
                (Space::Shared, _) => self.checks.banks.accessed(cx, access, footprint),
                _ => {}
            }
            self.checks.races.accessed(cx, &mut block.races, access, footprint, findings);
            block.meetings.accessed(access);
        }
        let mut growth = 0;
        match access.space {
            Space::Shared if access.owner != access.site.block => self.accessed_remotely(access),
            Space::Local => {
                let before = block.values.local_size(access.site.warp);
                self.checks.undefined.accessed(cx, &mut block.values, self.unwritten, access, footprint, findings);
                growth = block.values.local_size(access.site.warp).saturating_sub(before);
            }
            _ => self.checks.undefined.accessed(cx, &mut block.values, self.unwritten, access, footprint, findings),
        }
        self.count_towards_audit(1 + growth / BYTES_PER_ACCESS);
    }

    fn heap_allocated(&mut self, _: Site, heap: &Allocation, bytes: Range<u32>) {
        self.checks.races.reallocated(heap, bytes.clone());
        self.unwritten.reallocated(heap, bytes);
    }

    fn read_for_printing(&mut self, byte: &PrintedByte) {
        let values = &self.checks.blocks.get(byte.site.block).values;
        self.checks.undefined.printed(self.cx, values, self.unwritten, byte, &mut self.checks.findings);
    }

    fn diverged(&mut self, site: Site, taken: LaneMask, _: LaneMask) {
        illegal::check_uniform_branch(self.cx, site, taken, &mut self.checks.findings);
    }

    fn advanced(&mut self, site: Site, lanes: LaneMask, stage: Stage) {
        if let Some(asynchronous) = &mut self.checks.asynchronous {
            asynchronous.advanced(self.cx, &self.checks.blocks.get(site.block).races, site, lanes, stage);
        }
    }

    fn fenced(&mut self, site: Site, lanes: LaneMask, fence: Fence) {
        self.checks.blocks.get(site.block).races.fenced(site, lanes, fence);
    }

    fn exchanged(&mut self, exchange: &Exchange) {
        let (site, block) = (exchange.site, self.checks.blocks.get(exchange.site.block));
        block.meetings.exchanged(self.cx, exchange, &mut self.checks.reach, &mut self.checks.findings);
        if exchange.parties.iter().all(|party| matches!(party.collective, Collective::Sync)) {
            // It waited for its other members to exit, so what they did comes before it too.
            let launched = self.cx.shape.lanes_of(site.warp);
            let exited = (exchange.members.unwrap_or_default() & launched) - exchange.live;
            let lanes = exchange.lanes | exited;
            block.races.warp_synchronised(site, lanes, lanes == launched);
        } else {
            block.values.exchanged(exchange);
        }
    }

    fn barrier_arrived(&mut self, site: Site, id: u32, lanes: LaneMask, _: LaneMask, waits: bool) {
        if id == CLUSTER_BARRIER {
            return;
        }
        let block = self.checks.blocks.get(site.block);
        block.meetings.arrived(self.cx, site, id, lanes, waits, &mut self.checks.findings);
        if !waits {
            block.races.arrived_without_waiting(site, id, lanes);
        }
    }

    fn barrier_released(&mut self, BlockId { index: block, .. }: BlockId, id: u32) {
        if id == CLUSTER_BARRIER {
            self.checks.asynchronous.iter_mut().for_each(|it| it.cluster_barrier_completed(block));
            return self.checks.races.cluster_barrier_completed(self.cx, block);
        }
        self.checks.illegal.barrier_released(block, id);
        let Block { races, meetings, .. } = self.checks.blocks.get(block);
        meetings.released(self.cx, id, &mut self.checks.reach, &mut self.checks.findings, |arrivals, whole| {
            races.barrier_released(id, arrivals, whole);
        });
    }

    fn exited(&mut self, site: Site, lanes: LaneMask) {
        self.checks.blocks.get(site.block).values.exited(site.warp, lanes);
        self.checks.blocks.get(site.block).meetings.exited(
            self.cx,
            site,
            lanes,
            &mut self.checks.reach,
            &mut self.checks.findings,
        );
    }
}
