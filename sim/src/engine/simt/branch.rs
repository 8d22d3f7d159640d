//! Lanes part, give way and exit.

use crate::engine::state::code::Looping;
use crate::engine::state::executor::Executor;
use crate::engine::state::flow::{Group, Wait};
use crate::engine::state::stop::Stop;
use crate::observe::{EITHER, Question, YES};
use crate::profile::Side;
use crate::program::{BranchKind, LaneMask, Operation, Pc, Pred, Target};
use crate::types::FindingKind;

/// Passes through polling loops before lanes are taken to be waiting for others of their own warp. It is long enough
/// that a loop which merely reads volatile memory still reconverges.
pub(crate) const FIRST_PATIENCE: u32 = 2048;
const LATER_PATIENCE: u32 = 8;

impl Executor<'_, '_> {
    #[inline]
    pub fn branch(
        &mut self,
        kind: BranchKind,
        target: &Target,
        join: Option<Pc>,
        looping: Looping,
        taken: LaneMask,
    ) -> Result<(), Stop> {
        let active = self.warp.flow.running.lanes;
        if let (BranchKind::Jump, &Target::Direct(target), true) = (kind, target, taken == active) {
            self.warp.flow.running.pc = target;
            if looping != Looping::No {
                self.go_round(looping);
            }
            return Ok(());
        }
        if let Some(pc) = join {
            self.expect_at(pc, active);
        }
        if kind != BranchKind::Jump {
            self.change_depth(kind, taken)?;
        }
        match target {
            &Target::Direct(target) => self.split(target, taken),
            Target::Indirect { value, offset, table } => {
                let keys = self.warp.registers[*value];
                for (key, lanes) in taken.group_by(|lane| keys[lane].wrapping_add(*offset)) {
                    let entry = table.binary_search_by_key(&key, |entry| entry.0).ok().map(|index| table[index].1);
                    let Some(target) = entry.filter(|&pc| (pc as usize) < self.machine.code.steps.len()) else {
                        return Err(self.trap(lanes, &format!("jumped to {key:#x}, which is no target of this branch")));
                    };
                    let others = self.warp.flow.running.lanes - lanes;
                    if others.is_empty() {
                        self.warp.flow.running.pc = target;
                    } else {
                        self.hooks.notify(|observer| observer.diverged(self.site, lanes, others));
                        self.warp.flow.park(target, lanes, Wait::Ready);
                    }
                }
                if self.warp.flow.running.lanes != active {
                    self.order_targets(active);
                }
            }
        }
        Ok(())
    }

    /// `active` has parted at an indirect branch, and all its groups but the running one are parked.
    fn order_targets(&mut self, active: LaneMask) {
        let flow = &mut self.warp.flow;
        if self.machine.rotates {
            return flow.scatter(active);
        }
        // In the order of their lowest lanes.
        flow.park(flow.running.pc, flow.running.lanes, Wait::Ready);
        let first = flow.parked.iter().position(|parked| active.overlaps(parked.group.lanes));
        flow.parked[first.unwrap_or(0)..].reverse();
    }

    /// Sends `taken` to `target`, and parks whichever side runs second.
    fn split(&mut self, target: Pc, taken: LaneMask) {
        let Group { pc: next, lanes: active } = self.warp.flow.running;
        let others = active - taken;
        if others.is_empty() || target == next {
            self.warp.flow.running.pc = target;
            return;
        }
        self.hooks.notify(|observer| observer.diverged(self.site, taken, others));
        let taken_first = if self.machine.rotates {
            let smaller = if taken.len() < others.len() { Side::Taken } else { Side::FallThrough };
            self.ask(Question::FirstMachineSide { smaller }, EITHER) == Side::Taken as usize
        } else {
            // A jump to an exit is a predicated exit in machine code, so those lanes are gone before anything else runs.
            self.is_exit(target) || !self.is_exit(next) && self.ask(Question::FirstSide, EITHER) == Side::Taken as usize
        };
        self.warp.flow.leave_behind(if taken_first { others } else { taken });
        if taken_first {
            self.warp.flow.park(next, others, Wait::Ready);
            self.warp.flow.running.pc = target;
        } else {
            self.warp.flow.park(target, taken, Wait::Ready);
        }
    }

    fn is_exit(&self, pc: Pc) -> bool {
        let instruction = self.machine.code.instruction(pc);
        matches!(instruction.operations[..], [Operation::Exit]) && instruction.guard == Pred::TRUE
    }

    fn change_depth(&mut self, kind: BranchKind, lanes: LaneMask) -> Result<(), Stop> {
        let change = if kind == BranchKind::Call { 1 } else { -1 };
        let depths = &mut self.warp.flow.call_depth;
        lanes.iter().for_each(|lane| depths[lane] = depths[lane].saturating_add_signed(change));
        let limit = self.machine.options.max_call_depth;
        match lanes.filter(|lane| depths[lane] > limit) {
            LaneMask::NONE => Ok(()),
            deep => Err(self
                .fault(FindingKind::CallDepth, deep, &format!("nested calls more than {limit} deep"))
                .with_help("if the recursion is meant to be this deep, --max-call-depth raises the limit")),
        }
    }

    /// The running lanes have gone round a loop.
    #[inline]
    fn go_round(&mut self, looping: Looping) {
        let has_others = !self.warp.flow.parked.is_empty();
        if looping != Looping::Plain {
            self.block.activity.polls += 1;
            self.turn_over = true;
            self.warp.patience = self.warp.patience.saturating_sub(has_others.into());
        }
        if has_others
            && self.machine.independent
            && (self.block.activity.always_yield
                || self.warp.patience == 0 && !self.machine.rotates
                || looping == Looping::Yielding && self.ask(Question::Yield, EITHER) == YES)
        {
            self.warp.patience = self.warp.patience.max(LATER_PATIENCE);
            self.give_way();
        }
    }

    /// Lets other warps go first, and the warp's other lanes where they are scheduled independently.
    pub fn give_way(&mut self) {
        let flow = &mut self.warp.flow;
        if self.machine.independent && !flow.parked.is_empty() {
            flow.park(flow.running.pc, flow.running.lanes, Wait::Yielded);
        }
        self.turn_over = true;
    }

    pub fn exit(&mut self, lanes: LaneMask) {
        let flow = &mut self.warp.flow;
        flow.running.lanes -= lanes;
        flow.live -= lanes;
        self.hooks.notify(|observer| observer.exited(self.site, lanes));
        if !self.warp.flow.parked.is_empty() {
            // Others may have been waiting for just these lanes.
            self.leave_joins(lanes, |_| true);
            self.release_after_exit();
            self.complete_collectives();
            self.complete_barrier_arrival();
        } else {
            self.warp.flow.joins.iter_mut().for_each(|join| join.members -= lanes);
        }
    }
}
