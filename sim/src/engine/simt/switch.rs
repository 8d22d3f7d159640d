//! Switching from one group of a warp's lanes to another.

use crate::engine::state::executor::Executor;
use crate::engine::state::flow::{Group, Parked, Wait};
use crate::observe::{Question, Site};
use crate::program::{LaneMask, Pc, Work};

impl Executor<'_, '_> {
    /// Brings the warp to an instruction that it can issue. False if it is blocked or has ended.
    #[inline(always)]
    pub fn find_work(&mut self) -> bool {
        let flow = &self.warp.flow;
        !flow.running.lanes.is_empty() && !self.is_at_join() || self.switch_groups()
    }

    fn switch_groups(&mut self) -> bool {
        loop {
            if self.warp.flow.running.lanes.is_empty() && !self.resume_group() {
                return false;
            }
            if !self.is_at_join() || self.pass_join() {
                return true;
            }
        }
    }

    /// Makes waiting lanes ready, `advance` instructions further on.
    pub fn wake(&mut self, lanes: LaneMask, advance: Pc) {
        let (hooks, site) = (&mut *self.hooks, self.site);
        self.warp.flow.wake(lanes, advance, |group| {
            hooks.notify(|observer| observer.reconverged(Site { pc: group.pc, ..site }, group.lanes));
        });
    }

    /// Lets lanes go on past the collective or the barrier at which they wait, where `last` came last.
    pub fn end_wait(&mut self, lanes: LaneMask, last: Group) {
        if !self.machine.rotates {
            return self.wake(lanes, 1);
        }
        // Only a plain `WARPSYNC` joins the last to those that were there before them.
        let joins = self.machine.code.instruction(last.pc).usage.as_ref().is_some_and(|it| it.work == Work::WarpSync);
        let apart = if joins { LaneMask::NONE } else { last.lanes };
        self.wake(lanes - apart, 1);
        self.wake(apart, 1);
        self.warp.flow.order_woken(lanes, last.lanes);
    }

    /// Makes another group the running one, if any can run.
    fn resume_group(&mut self) -> bool {
        loop {
            let parked = &self.warp.flow.parked;
            if parked.is_empty() || self.block.barriers.holds(self.site.warp) {
                return false;
            }
            if self.machine.rotates {
                return self.resume_in_rotation();
            }
            let index = match parked.iter().rposition(|parked| parked.wait == Wait::Ready) {
                Some(latest) => self.choose_group(latest),
                None if !self.machine.independent => return false,
                None if self.abandon_join() => continue,
                None => match self.warp.flow.parked.iter().position(|parked| parked.wait == Wait::Yielded) {
                    Some(oldest) => oldest,
                    None => return false,
                },
            };
            self.warp.flow.running = self.warp.flow.parked.remove(index).group;
            return true;
        }
    }

    #[inline]
    fn choose_group(&mut self, latest: usize) -> usize {
        if !self.hooks.interleaves || !self.machine.independent {
            return latest;
        }
        let leader = |parked: &Parked| parked.group.lanes.lowest().unwrap_or(0);
        let ready = self.warp.flow.parked.iter().filter(|parked| parked.wait == Wait::Ready);
        let options = ready.fold(LaneMask::NONE, |options, parked| options | LaneMask::only(leader(parked)));
        let usual = leader(&self.warp.flow.parked[latest]);
        let chosen = self.ask(Question::NextGroup { usual }, options);
        self.warp.flow.parked.iter().position(|parked| parked.group.lanes.contains(chosen)).unwrap_or(latest)
    }

    /// The next group of machine code, which has no joins.
    #[inline]
    fn resume_in_rotation(&mut self) -> bool {
        let Some(lanes) = self.warp.flow.pick() else { return false };
        self.resume(lanes);
        true
    }

    /// Runs parked lanes that are at one instruction.
    #[inline]
    pub fn resume(&mut self, lanes: LaneMask) {
        if self.warp.flow.resume(lanes) {
            let site = Site { pc: self.warp.flow.running.pc, ..self.site };
            self.hooks.notify(|observer| observer.reconverged(site, lanes));
        }
    }
}
