//! Block barriers. They count warps: from Volta on a warp arrives once all its live lanes have, and before Volta as
//! soon as any of them does.

use crate::engine::state::barriers::{BARRIERS, Barrier, CLUSTER_BARRIER};
use crate::engine::state::executor::Executor;
use crate::engine::state::flow::{Parked, Wait};
use crate::engine::state::stop::Stop;
use crate::observe::Site;
use crate::program::{BarrierAction, LaneMask, Operation, Row};
use crate::types::FindingKind;

impl<'a> Executor<'a, '_> {
    pub fn arrive_at_barrier(&mut self, operation: &Operation, lanes: LaneMask) -> Result<(), Stop> {
        let &Operation::Barrier { id, threads, action, .. } = operation else { return Ok(()) };
        let leader = lanes.lowest().unwrap_or(0);
        let id = self.warp.registers[id][leader];
        let threads = threads.map(|threads| self.warp.registers[threads][leader]);
        if id as usize >= BARRIERS || threads.is_some_and(|threads| threads % 32 != 0) {
            return Err(self.bad_barrier(lanes, id, threads));
        }
        let live = self.warp.flow.live;
        let waits = !matches!(action, BarrierAction::Arrive);
        self.hooks.notify(|observer| observer.barrier_arrived(self.site, id, lanes, live, waits));
        let flow = &mut self.warp.flow;
        if !self.machine.independent && lanes != flow.running.lanes {
            // The warp is held as a whole, so lanes that the guard left out stay with it.
            flow.park(self.site.pc, flow.running.lanes, Wait::Barrier(id));
        } else {
            flow.park(self.site.pc, lanes, Wait::Barrier(id));
        }
        if !self.machine.independent || lanes == live || flow.waiting(Wait::Barrier(id)) == live {
            self.count_arrival(id, threads, waits);
        }
        Ok(())
    }

    #[cold]
    fn bad_barrier(&self, lanes: LaneMask, id: u32, threads: Option<u32>) -> Stop {
        let what = match threads.filter(|_| (id as usize) < BARRIERS) {
            Some(threads) => format!("gave a barrier {threads} threads, not a multiple of 32"),
            None => format!("named barrier {id}; a block has barriers 0 to 15"),
        };
        self.fault(FindingKind::IllegalUse, lanes, &what)
    }

    /// After lanes have exited: counts the warp in if all the rest are at one barrier.
    pub fn complete_barrier_arrival(&mut self) {
        let flow = &self.warp.flow;
        if flow.parked.first().is_some_and(|parked| parked.wait == Wait::Barrier(CLUSTER_BARRIER)) {
            self.step_at_cluster_barrier();
        } else if let Some(&Parked { group, wait: wait @ Wait::Barrier(id) }) = flow.parked.first()
            && flow.waiting(wait) == flow.live
            && let Some(&Operation::Barrier { threads, action, .. }) = self.waiting_operation(group.pc)
        {
            let threads = threads.map(|threads| self.warp.registers[threads][group.lanes.lowest().unwrap_or(0)]);
            self.count_arrival(id, threads, !matches!(action, BarrierAction::Arrive));
        }
    }

    /// The operation at which lanes parked at `pc` wait.
    #[inline]
    pub fn waiting_operation(&self, pc: u32) -> Option<&'a Operation> {
        self.machine.code.instruction(pc).operations.last()
    }

    #[inline]
    fn count_arrival(&mut self, id: u32, threads: Option<u32>, waits: bool) {
        let all_warps = self.machine.thread_ids.len() as u32;
        let expected = threads.map(|threads| threads / 32).filter(|&warps| warps != all_warps && warps != 0);
        let warp = LaneMask::only(self.site.warp as usize);
        let (waiting, passing) = if waits { (warp, LaneMask::NONE) } else { (LaneMask::NONE, warp) };
        let slot = self.block.barriers.arrive(id, expected, waiting);
        slot.passed |= passing;
        let mut barrier = *slot;
        if self.machine.code.reduces_at_barriers {
            for parked in self.warp.flow.parked.iter().filter(|parked| parked.wait == Wait::Barrier(id)) {
                use BarrierAction::{All, Any, Count};
                if let Some(&Operation::Barrier {
                    action: Count { value, .. } | All { value, .. } | Any { value, .. },
                    ..
                }) = self.waiting_operation(parked.group.pc)
                {
                    let holding = parked.group.lanes & self.warp.registers.test(value);
                    barrier.holding += holding.len();
                    barrier.failed |= holding != parked.group.lanes;
                }
            }
            self.block.barriers.slots[id as usize] = barrier;
        }
        if !waits {
            // The turn ends so that a barrier which this completes is released before the warp arrives again.
            self.turn_over = true;
            self.finish_barrier(&barrier);
        }
    }

    #[inline(always)]
    pub fn leave_barrier(&mut self, barrier: &Barrier) {
        self.finish_barrier(barrier);
        self.find_work();
    }

    #[inline(always)]
    pub fn finish_barrier(&mut self, barrier: &Barrier) {
        if self.machine.code.reduces_at_barriers || self.hooks.is_observed() {
            self.write_barrier_results(barrier);
        }
        let flow = &mut self.warp.flow;
        if let [Parked { group, .. }] = flow.parked[..] {
            flow.parked.clear();
            flow.running = group;
            flow.running.pc += 1;
        } else {
            let lanes = flow.waiting(Wait::Barrier(barrier.id));
            let last = flow.parked.last().map(|parked| parked.group).unwrap_or_default();
            self.end_wait(lanes, last);
        }
    }

    fn write_barrier_results(&mut self, barrier: &Barrier) {
        for index in 0..self.warp.flow.parked.len() {
            let Parked { group, wait: Wait::Barrier(_) } = self.warp.flow.parked[index] else { continue };
            let Some(operation) = self.waiting_operation(group.pc) else { continue };
            let action = if let Operation::Barrier { action, .. } = *operation { action } else { BarrierAction::Sync };
            let lanes = group.lanes & self.warp.registers.test(self.machine.code.instruction(group.pc).guard);
            let verdict = |holds: bool| if holds { LaneMask::ALL } else { LaneMask::NONE };
            match action {
                BarrierAction::Sync | BarrierAction::Arrive => {}
                BarrierAction::Count { result, .. } => self.write(result, lanes, &Row::splat(barrier.holding)),
                BarrierAction::All { result, .. } => {
                    self.warp.registers.assign(result, lanes, verdict(!barrier.failed))
                }
                BarrierAction::Any { result, .. } => {
                    self.warp.registers.assign(result, lanes, verdict(barrier.holding != 0));
                }
            }
            self.executed(Site { pc: group.pc, ..self.site }, operation, lanes);
        }
    }
}
