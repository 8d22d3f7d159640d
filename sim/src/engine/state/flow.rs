//! Where each of a warp's lanes is in the program, and what it waits for.

use super::rotation::Rotation;
use crate::program::{LANES, LaneMask, Pc};

/// Lanes that are at one instruction and move together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Group {
    pub pc: Pc,
    pub lanes: LaneMask,
}

/// Why a group isn't running. One that waits at an instruction of its own keeps that instruction's `pc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Wait {
    /// The other side of a branch is running.
    Ready,
    /// It gave way, and runs again when nothing else in the warp can.
    Yielded,
    /// For the other members of the [`Join`] at its `pc`.
    Join,
    /// At a convergence barrier of machine code.
    Convergence(u8),
    /// At a collective, for the lanes in its member mask.
    Collective(LaneMask),
    /// At a block barrier.
    Barrier(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Parked {
    pub group: Group,
    pub wait: Wait,
}

/// Lanes that parted and are to meet at `pc`, at the same call depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Join {
    pub pc: Pc,
    pub depth: u32,
    pub members: LaneMask,
}

pub(crate) const CONVERGENCE_BARRIERS: usize = 16;

#[derive(Clone, Debug, Default, Hash)]
#[repr(C)]
pub(crate) struct Flow {
    /// The group that issues next; it has no lanes while the warp is blocked or has ended.
    pub running: Group,
    /// Every other group. Those that are ready form a stack, whose top is last.
    pub parked: Vec<Parked>,
    /// Lanes that were launched and have not exited.
    pub live: LaneMask,
    /// The innermost is last.
    pub joins: Vec<Join>,
    /// Each convergence barrier's members.
    pub convergence: [LaneMask; CONVERGENCE_BARRIERS],
    pub rotation: Rotation,
    pub call_depth: [u32; LANES],
    /// A loop that reads the clock may be waiting for it, though its registers come back to the same values.
    pub clock_reads: u32,
}

impl Flow {
    pub fn restart(&mut self, live: LaneMask) {
        self.running = Group { pc: 0, lanes: live };
        self.live = live;
        self.parked.clear();
        self.joins.clear();
        self.convergence = Default::default();
        self.rotation = Rotation::default();
        self.call_depth = [0; LANES];
    }

    /// Takes `lanes` out of the running group, to wait at `pc`.
    #[inline]
    pub fn park(&mut self, pc: Pc, lanes: LaneMask, wait: Wait) {
        self.running.lanes -= lanes;
        self.parked.push(Parked { group: Group { pc, lanes }, wait });
    }

    /// The lanes that wait at any convergence barrier.
    pub fn converging(&self) -> LaneMask {
        self.lanes_where(|parked| matches!(parked.wait, Wait::Convergence(_)))
    }

    /// The lanes that wait in this way.
    #[inline]
    pub fn waiting(&self, wait: Wait) -> LaneMask {
        self.lanes_where(|parked| parked.wait == wait)
    }

    #[inline]
    pub fn lanes_where(&self, wanted: impl Fn(&Parked) -> bool) -> LaneMask {
        let matching = self.parked.iter().filter(|parked| wanted(parked));
        matching.fold(LaneMask::NONE, |lanes, parked| lanes | parked.group.lanes)
    }

    /// Removes `lanes` from the parked groups.
    pub fn unpark(&mut self, lanes: LaneMask) {
        self.parked.retain_mut(|parked| {
            parked.group.lanes -= lanes;
            !parked.group.lanes.is_empty()
        });
    }

    /// Lets waiting lanes go on, each group `advance` instructions further, and merges the groups that are then at one
    /// instruction. The last one parked runs first. Calls `merged` for each group that was several.
    pub fn wake(&mut self, mut lanes: LaneMask, advance: Pc, mut merged: impl FnMut(Group)) {
        while let Some(first) = self.parked.iter().find(|parked| parked.group.lanes.overlaps(lanes)).copied() {
            let together = lanes & self.lanes_where(|parked| parked.group.pc == first.group.pc);
            let group = Group { pc: first.group.pc + advance, lanes: together };
            self.unpark(together);
            self.parked.push(Parked { group, wait: Wait::Ready });
            lanes -= together;
            if !first.group.lanes.covers(together) {
                merged(group);
            }
        }
    }

    /// The call depth of a group.
    #[inline]
    pub fn depth(&self, lanes: LaneMask) -> u32 {
        self.call_depth[lanes.lowest().unwrap_or(0)]
    }
}
