//! How the lanes of a collective find one another. `exchange` says what they then compute.

use std::mem::discriminant;

use crate::engine::state::executor::Executor;
use crate::engine::state::flow::{Group, Wait};
use crate::engine::state::stop::Stop;
use crate::observe::Party;
use crate::program::{Collective, LaneMask, Operation};
use crate::types::FindingKind;

impl<'a> Executor<'a, '_> {
    pub fn collective(&mut self, operation: &Operation, lanes: LaneMask) -> Result<(), Stop> {
        let Operation::Collective { members, collective } = operation else { return Ok(()) };
        let pc = self.site.pc;
        let party = |lanes| [Party { pc, lanes, operation, collective }];
        let Some(members) = *members else {
            self.exchange(&party(lanes), None);
            return Ok(());
        };
        let masks = self.warp.registers[members];
        let mut must_wait = false;
        for (mask, lanes) in lanes.group_by(|lane| LaneMask(masks[lane])) {
            if self.machine.rotates && !mask.covers(lanes) {
                let what = format!("gave WARPSYNC the mask {mask:?}, which leaves the caller out");
                return Err(self.fault(FindingKind::MaskMismatch, lanes - mask, &what));
            }
            if !self.machine.independent || lanes.covers(mask & self.warp.flow.live) {
                self.exchange(&party(lanes), Some(mask));
            } else {
                self.warp.flow.park(pc, lanes, Wait::Collective(mask));
                must_wait = true;
            }
        }
        if must_wait {
            self.complete_collectives();
        }
        Ok(())
    }

    /// Carries out each collective whose live members all wait at instructions of one kind, with one mask.
    pub fn complete_collectives(&mut self) {
        let mut index = 0;
        while let Some(&first) = self.warp.flow.parked.get(index) {
            index += 1;
            let (Wait::Collective(mask), Some(leader)) = (first.wait, self.party(first.group)) else { continue };
            let mut parties = [leader; 32];
            let (mut count, mut lanes) = (0, LaneMask::NONE);
            let waiting = self.warp.flow.parked.iter().filter(|parked| parked.wait == first.wait);
            for party in waiting.filter_map(|parked| self.party(parked.group)) {
                if are_alike(party.collective, leader.collective) {
                    parties[count] = party;
                    count += 1;
                    lanes |= party.lanes;
                }
            }
            if lanes.covers(mask & self.warp.flow.live) {
                self.exchange(&parties[..count], Some(mask));
                let last = parties[count - 1];
                self.end_wait(lanes, Group { pc: last.pc, lanes: last.lanes });
                index = 0;
            }
        }
    }

    fn party(&self, group: Group) -> Option<Party<'a>> {
        let operation = self.waiting_operation(group.pc)?;
        let Operation::Collective { collective, .. } = operation else { return None };
        Some(Party { pc: group.pc, lanes: group.lanes, operation, collective })
    }
}

/// Whether two collectives have the same qualifiers, so that their lanes can meet.
fn are_alike(a: &Collective, b: &Collective) -> bool {
    use Collective::*;
    match (a, b) {
        (Shuffle { mode: a, .. }, Shuffle { mode: b, .. }) => a == b,
        (Vote { mode: a, .. }, Vote { mode: b, .. }) => a == b,
        (Match { all: a, .. }, Match { all: b, .. }) => a == b,
        (Reduce { function: a, .. }, Reduce { function: b, .. }) => a == b,
        _ => discriminant(a) == discriminant(b),
    }
}
