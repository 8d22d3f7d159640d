//! Which group of a warp's lanes runs next in machine code, from Volta on.
//!
//! At a branch the side with fewer lanes runs first, or on a tie the side that falls through, and the other goes on a
//! stack. Among several targets, as at `BRX`, the lowest lane's group comes next, unless it holds more than half of the
//! lanes that are left. When the running group blocks, yields or exits, the first of these applies:
//!
//! 1. The lanes that the latest branch left behind run, if they haven't yet.
//! 2. The group on top of the stack runs.
//! 3. The lane whose turn it is runs, whether it has yielded or waits at a `BSYNC`.
//!
//! In cases 2 and 3 the hardware knows only one lane, and all the lanes at its instruction run with it. If some wait at
//! a `BSYNC` there and the stack is now empty, the barrier is cleared, and they go on without the other members.
//!
//! `warplens-validate fuzz --kind order` tests these rules. `NANOSLEEP` counts as a `YIELD`, though the order after it
//! varies on a GPU.

use std::cmp::Reverse;

use super::flow::{Flow, Group, Parked, Wait};
use crate::program::{LaneMask, Pc};

/// What the hardware remembers of earlier switches. The stack is the parked groups that are ready and not overtaken.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Rotation {
    /// The lanes that the latest branch left behind. They run next.
    stash: LaneMask,
    /// The lane whose turn it is once no lanes are left behind. It moves on when that lane gets to run.
    turn: usize,
    /// Lanes that a barrier went on without. They can run, but must wait for their turn.
    overtaken: LaneMask,
    /// For each indirect branch, the lanes that it has yet to send on. They join no others on their way.
    scattered: Vec<LaneMask>,
}

/// The first of `lanes` from `start` on, going round.
#[inline]
fn first_from(start: usize, lanes: LaneMask) -> Option<usize> {
    (lanes - LaneMask::below(start)).lowest().or_else(|| lanes.lowest())
}

impl Parked {
    /// A wait at a convergence barrier is no obstacle: lanes that are picked there go on without the others.
    fn can_be_picked(&self) -> bool {
        matches!(self.wait, Wait::Ready | Wait::Yielded | Wait::Convergence(_))
    }
}

impl Flow {
    /// Notes that `behind` has just been parked, to run as soon as the running lanes stop.
    #[inline]
    pub fn leave_behind(&mut self, behind: LaneMask) {
        self.rotation.stash = behind;
    }

    /// The running lanes and the last groups parked, `active` in all, have parted at an indirect branch.
    pub fn scatter(&mut self, active: LaneMask) {
        self.park(self.running.pc, self.running.lanes, Wait::Ready);
        let (mut left, mut top) = (active, self.parked.len());
        while !left.is_empty() {
            let lane = self.smaller_part(left);
            let Some(next) = self.parked.iter().position(|parked| parked.group.lanes.contains(lane)) else { break };
            (left, top) = (left - self.parked[next].group.lanes, top - 1);
            self.parked.swap(next, top);
        }
        self.rotation.scattered.push(active);
        self.leave_behind(LaneMask::NONE);
        self.resume(self.parked.last().map_or(active, |first| first.group.lanes));
    }

    /// The waits of `woken` have ended. Those with the last to arrive go on first, and the others by their lowest lanes.
    pub fn order_woken(&mut self, woken: LaneMask, last: LaneMask) {
        let place = |lanes: LaneMask| (lanes.overlaps(woken)).then(|| (lanes.overlaps(last), Reverse(lanes.lowest())));
        self.parked.sort_by_key(|parked| place(parked.group.lanes));
        self.leave_behind(last);
    }

    /// A barrier goes on without these members, which ends their waits. Lanes beside them that aren't members wait on.
    pub fn overtake(&mut self, members: LaneMask) {
        for index in 0..self.parked.len() {
            let parked = &mut self.parked[index];
            let Group { pc, lanes } = parked.group;
            if parked.can_be_picked() && lanes.overlaps(members) {
                self.rotation.overtaken |= lanes & members;
                if members.covers(lanes) {
                    parked.wait = Wait::Ready;
                } else {
                    parked.group.lanes -= members;
                    self.park(pc, lanes & members, Wait::Ready);
                }
            }
        }
    }

    /// If the turn is with one of the `served` lanes, it passes to the next lane that isn't one.
    #[inline]
    pub fn pass_turn(&mut self, served: LaneMask) {
        self.rotation.turn = first_from(self.rotation.turn, self.live - served).unwrap_or(self.rotation.turn);
    }

    /// Clears a barrier whose members all wait, and returns those that are with the lowest. Each is to pass its `BSYNC`
    /// again, and the others wait for their turn.
    pub fn release(&mut self, barrier: u8) -> Group {
        let members = std::mem::take(&mut self.convergence[usize::from(barrier)]) & self.live;
        let lowest = members.lowest().unwrap_or(0);
        self.overtake(members);
        Group { pc: self.pc_of(lowest).unwrap_or(0), lanes: self.beside(lowest, members) }
    }

    /// Puts parked lanes on top of the stack, as a branch would not: others at their instruction will run with them.
    pub fn stack(&mut self, Group { pc, lanes }: Group) {
        self.unpark(lanes);
        self.park(pc, lanes, Wait::Ready);
        self.rotation.overtaken -= lanes;
        self.leave_behind(LaneMask::NONE);
    }

    fn pc_of(&self, lane: usize) -> Option<Pc> {
        self.parked.iter().find(|parked| parked.group.lanes.contains(lane)).map(|parked| parked.group.pc)
    }

    /// The lanes of `among` that are at the same instruction as `lane`.
    fn beside(&self, lane: usize, among: LaneMask) -> LaneMask {
        let pc = self.pc_of(lane);
        among & self.lanes_where(|parked| Some(parked.group.pc) == pc)
    }

    /// The lowest lane, unless more than half of `lanes` are with it; then the lowest of the rest.
    fn smaller_part(&self, lanes: LaneMask) -> usize {
        let lowest = lanes.lowest().unwrap_or(0);
        let rest = lanes - self.beside(lowest, lanes);
        if 2 * rest.len() >= lanes.len() { lowest } else { rest.lowest().unwrap_or(lowest) }
    }

    /// The parked lanes that the hardware runs next, if any can run.
    #[inline]
    pub fn pick(&mut self) -> Option<LaneMask> {
        let Rotation { stash, turn, overtaken, ref scattered } = self.rotation;
        let stacked = self.waiting(Wait::Ready) - overtaken;
        let top = self.parked.iter().map(|parked| parked.group.lanes).rfind(|&lanes| stacked.overlaps(lanes));
        let served = top.and_then(|top| scattered.iter().copied().chain([stash & top]).find(|it| it.overlaps(top)));
        if let Some(served) = served {
            self.pass_turn(served);
            return top;
        }
        let all = scattered.iter().fold(self.lanes_where(Parked::can_be_picked), |all, &lanes| all - lanes);
        if top.is_none() {
            self.rotation.turn = first_from(turn, all)?;
        }
        let lanes = self.beside(top.and_then(LaneMask::lowest).unwrap_or(self.rotation.turn), all);
        if top.is_some_and(|top| !top.covers(stacked)) {
            // Lanes that wait at a barrier here only arrive at it again, with the newcomers.
            let joined = self.parked.iter_mut().filter(|parked| lanes.covers(parked.group.lanes));
            joined.for_each(|parked| parked.wait = Wait::Ready);
        }
        self.pass_turn(lanes);
        Some(lanes)
    }

    /// Makes parked lanes, all at one instruction, the running group. Returns whether they were several groups.
    #[inline]
    pub fn resume(&mut self, lanes: LaneMask) -> bool {
        let (mut group, mut parts, mut passes_barrier) = (Group { pc: 0, lanes }, 0, false);
        for parked in self.parked.iter().filter(|parked| parked.group.lanes.overlaps(lanes)) {
            group.pc = parked.group.pc;
            parts += 1;
            if let Wait::Convergence(barrier) = parked.wait {
                self.convergence[usize::from(barrier)] = LaneMask::NONE;
                passes_barrier = true;
            }
        }
        group.pc += u32::from(passes_barrier);
        self.unpark(lanes);
        self.running = group;
        self.rotation.overtaken -= lanes;
        self.rotation.stash -= lanes;
        self.rotation.scattered.retain_mut(|left| {
            *left -= lanes;
            !left.is_empty()
        });
        parts > 1
    }
}
