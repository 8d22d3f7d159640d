//! Atomics: lane by lane, in the order that the chooser gives.

use super::address::{Located, Region};
use super::commuting::commuting_identity;
use crate::engine::state::executor::Executor;
use crate::engine::state::stop::Stop;
use crate::observe::{AccessKind, Question};
use crate::program::{Adder, AtomicFunction, LaneMask, MemoryOperand, Operation, Reg, Space};

impl Executor<'_, '_> {
    pub fn atomic(&mut self, operation: &Operation, result_used: bool, lanes: LaneMask) -> Result<(), Stop> {
        let Operation::Atomic { access, function, first, second, results } = operation else { return Ok(()) };
        self.each_region(access, AccessKind::Update, lanes, |this, located| {
            if located.region == Region::Local {
                return Err(this.local_atomic(located.lanes));
            }
            let mut function = *function;
            if let (AtomicFunction::AddFloat { adder, .. }, Region::Shared | Region::Peer(_), Space::Generic) =
                (&mut function, located.region, access.space)
            {
                *adder = Adder::Core;
            }
            let ordered = result_used || !function.commutes();
            if this.is_weak(located.region) {
                return this.update_weakly(operation, function, ordered, located);
            }
            if let Some(identity) = commuting_identity(function, located.bytes)
                && !ordered
                && !this.hooks.is_observed()
                && !this.machine.options.final_state
            {
                this.accumulate(function, identity, first, located);
                return Ok(());
            }
            let are_apart = || this.machine.rows.run_start(&located.offsets, located.lanes, located.bytes).is_some();
            if let (4, &[first], [], true) = (located.bytes, &first[..], &second[..], !ordered || are_apart()) {
                this.update_words(function, first, results, located);
                this.report(operation, access, AccessKind::Update, located);
                return Ok(());
            }
            this.update(operation, access, located, ordered, |this, lane, old| {
                let new = function.apply(located.bytes, old, this.read_wide(first, lane), this.read_wide(second, lane));
                this.write_wide(results, lane, old);
                Ok(new)
            })
        })
    }

    /// [`Self::update`] for the usual case: one word each, in any order.
    fn update_words(&mut self, function: AtomicFunction, operand: Reg, results: &[Reg], located: &Located) {
        let (machine, operands) = (self.machine, self.warp.registers[operand]);
        let _exclusive = located.region.allocation().map(|_| machine.atomics.lock());
        self.preserve(located);
        let mut transfer = self.hooks.transfer.take().unwrap_or_default();
        let (mut cells, old, new) = (self.cells(located.region), &mut transfer.previous[0], &mut transfer.values[0]);
        for lane in located.lanes.iter() {
            old[lane] = cells.get(lane, located.offsets[lane], 4);
            new[lane] = function.apply(4, old[lane].into(), operands[lane].into(), 0) as u32;
            if new[lane] != old[lane] {
                cells.set(lane, located.offsets[lane], 4, new[lane]);
            }
        }
        self.block.activity.changed_memory |= machine.rows.differing(old, new).overlaps(located.lanes);
        results.iter().for_each(|&result| self.write(result, located.lanes, old));
        transfer.order.clear();
        transfer.order.extend(located.lanes.iter().map(|lane| lane as u8));
        self.hooks.transfer = Some(transfer);
    }

    /// Replaces each lane's value in memory with what `change` makes of it. If the order matters and lanes share an
    /// address, the chooser gives it.
    pub fn update(
        &mut self,
        operation: &Operation,
        operand: &MemoryOperand,
        located: &Located,
        ordered: bool,
        mut change: impl FnMut(&mut Self, usize, u128) -> Result<u128, Stop>,
    ) -> Result<(), Stop> {
        let machine = self.machine;
        let _exclusive = located.region.allocation().map(|_| machine.atomics.lock());
        self.preserve(located);
        self.hooks.transfer().order.clear();
        let (space, bytes) = (located.region.space(), located.bytes);
        for (_, mut pending) in located.lanes.group_by(|lane| if ordered { located.offsets[lane] } else { 0 }) {
            while let Some(lowest) = pending.lowest() {
                let lane = if ordered { self.ask(Question::NextAtomic { space }, pending) } else { lowest };
                pending -= LaneMask::only(lane);
                let old = self.cells(located.region).get_wide(lane, located.offsets[lane], bytes);
                let new = change(self, lane, old)? & u128::MAX >> (128 - 8 * bytes);
                if new != old {
                    self.cells(located.region).set_wide(lane, located.offsets[lane], bytes, new);
                    self.block.activity.changed_memory = true;
                }
                if self.hooks.is_observed() {
                    let transfer = self.hooks.transfer();
                    transfer.order.push(lane as u8);
                    for word in 0..bytes.div_ceil(4) as usize {
                        transfer.previous[word][lane] = (old >> (32 * word)) as u32;
                        transfer.values[word][lane] = (new >> (32 * word)) as u32;
                    }
                }
            }
        }
        self.report(operation, operand, AccessKind::Update, located);
        Ok(())
    }
}
