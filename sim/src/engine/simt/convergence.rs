//! The convergence barriers of machine code, from Volta on.
//!
//! `BSSY` adds lanes to a barrier's members, and `BREAK` and `EXIT` take them out. At `BSYNC` members wait for one
//! another, other lanes pass, and passing clears the barrier. Blackwell's `.RECONVERGENT` and `.RELIABLE` are assumed to
//! change none of this.

use crate::engine::state::executor::Executor;
use crate::engine::state::flow::{CONVERGENCE_BARRIERS, Wait};
use crate::observe::Site;
use crate::program::{ConvergenceAction, LaneMask, Operation, Pred, Reg, Row};

impl Executor<'_, '_> {
    pub fn convergence(&mut self, barrier: u8, action: ConvergenceAction, lanes: LaneMask) {
        let barrier = barrier % CONVERGENCE_BARRIERS as u8;
        let flow = &mut self.warp.flow;
        let members = &mut flow.convergence[usize::from(barrier)];
        match action {
            ConvergenceAction::Set => *members |= lanes,
            ConvergenceAction::Wait => self.wait_for_members(barrier, lanes),
            ConvergenceAction::Leave => {
                *members -= lanes;
                let left = *members & flow.live;
                if !left.is_empty() && flow.converging().covers(left) {
                    self.release_after_break(barrier, left);
                }
            }
            ConvergenceAction::Save { result, clear } => {
                let saved = Row::splat(members.0);
                if clear {
                    *members = LaneMask::NONE;
                }
                self.write(result, lanes, &saved);
            }
            ConvergenceAction::Restore { value } => {
                *members = LaneMask(self.warp.registers[value][lanes.lowest().unwrap_or(0)]);
            }
        }
    }

    pub fn test_convergence(&mut self, members: Reg, agree: Pred, result: Pred, lanes: LaneMask) {
        let registers = &mut self.warp.registers;
        let members = LaneMask(registers[members][lanes.lowest().unwrap_or(0)]) & self.warp.flow.live;
        let converged = lanes == members && registers.test(agree).covers(lanes);
        registers.assign(result, lanes, if converged { LaneMask::ALL } else { LaneMask::NONE });
    }

    /// The lanes that go on with the instruction after a `Restrict` or an `Isolate`.
    #[inline]
    pub fn narrow(&mut self, operation: &Operation, lanes: LaneMask) -> LaneMask {
        match *operation {
            Operation::Restrict(condition) => lanes & self.warp.registers.test(condition),
            Operation::Isolate { key } => {
                let keys = &self.warp.registers[key];
                let first = lanes.group_by(|lane| keys[lane]).next().map_or(lanes, |(_, group)| group);
                if first != lanes {
                    self.hooks.notify(|observer| observer.diverged(self.site, first, lanes - first));
                    self.warp.flow.park(self.site.pc, lanes - first, Wait::Ready);
                    self.warp.flow.leave_behind(lanes - first);
                }
                first
            }
            _ => lanes,
        }
    }

    /// `BSYNC`. It waits for members that could still come, but not if they have all yielded and nothing else can run.
    #[inline]
    fn wait_for_members(&mut self, barrier: u8, lanes: LaneMask) {
        let (flow, pc) = (&mut self.warp.flow, self.site.pc);
        let members = flow.convergence[usize::from(barrier)] & flow.live;
        if !lanes.overlaps(members) {
            return;
        }
        let wait = Wait::Convergence(barrier);
        let arrived = flow.lanes_where(|parked| parked.wait == wait && parked.group.pc == pc);
        let is_complete = (lanes | arrived).covers(members);
        let could_come =
            flow.lanes_where(|parked| matches!(parked.wait, Wait::Ready | Wait::Yielded)).overlaps(members);
        let others_can_run = !members.covers(flow.running.lanes) || !flow.waiting(Wait::Ready).is_empty();
        if could_come && others_can_run || (flow.running.lanes - lanes).overlaps(members) {
            return flow.park(pc, lanes & members, wait);
        }
        flow.convergence[usize::from(barrier)] = LaneMask::NONE;
        let joining = arrived & members;
        if !is_complete {
            flow.overtake(members - joining);
        }
        flow.pass_turn(lanes);
        flow.pass_turn(lanes | joining);
        if !joining.is_empty() {
            flow.unpark(joining);
            flow.running.lanes |= joining;
            let site = Site { pc: pc + 1, ..self.site };
            self.hooks.notify(|observer| observer.reconverged(site, lanes | joining));
        }
    }

    /// The members that are left all wait, if only at other barriers. As at a branch, the smaller side runs first.
    #[cold]
    fn release_after_break(&mut self, barrier: u8, members: LaneMask) {
        let flow = &mut self.warp.flow;
        let (running, released) = (flow.running, flow.release(barrier));
        if members.len() >= running.lanes.len() {
            return flow.stack(released);
        }
        flow.park(running.pc, running.lanes, Wait::Ready);
        flow.leave_behind(running.lanes);
        flow.pass_turn(released.lanes);
        self.resume(released.lanes);
    }

    pub fn release_after_exit(&mut self) {
        let flow = &mut self.warp.flow;
        let is_complete = |&barrier: &u8| {
            let members = flow.convergence[usize::from(barrier)] & flow.live;
            !members.is_empty() && flow.waiting(Wait::Convergence(barrier)).covers(members)
        };
        if self.machine.rotates
            && flow.running.lanes.is_empty()
            && let Some(barrier) = (0..CONVERGENCE_BARRIERS as u8).find(is_complete)
        {
            let released = flow.release(barrier);
            flow.pass_turn(released.lanes);
            self.resume(released.lanes);
        }
    }
}
