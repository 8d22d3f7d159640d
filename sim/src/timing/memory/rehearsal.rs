//! A launch is timed as if it had just run once before. If it may not fit in L2, it does run once, untimed and undone
//! afterwards, to learn what it leaves there.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use warplens_lanes::RowOps;

use super::Kind;
use super::l2::{L2, capacity};
use crate::engine::grid::schedule::run_in_order;
use crate::engine::state::hooks::Hooks;
use crate::engine::state::machine::Machine;
use crate::engine::state::profile_chooser::ProfileChooser;
use crate::memory::Journal;
use crate::observe::{Access, AccessKind, BlockId, Observer, Site};
use crate::program::{Operation, Space};
use crate::timing::lines::{LINE_BYTES, Line, Lines, Words};

/// The most of a thread's frame that is taken to be in use. Machine code doesn't say how deep its stack gets.
const USUAL_FRAME_BYTES: u32 = 512;

/// When an access would come on a GPU, roughly: its block's wave, how many its warp had made, and its block.
type Moment = (u32, u32, u32);

/// Neighbouring lines are kept together, since they are mostly used together.
const RUN_LINES: u64 = 16;

/// An allocation of up to this size is used as a whole, such as the bins of a histogram.
const SMALL_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, Default)]
struct Use {
    last: Moment,
    read: Words,
    written: Words,
}

struct Uses {
    /// For each run of lines and partition, its place in `uses`.
    runs: FxHashMap<(u64, u8), usize>,
    uses: Vec<[Use; RUN_LINES as usize]>,
    /// By the first line of a small allocation, its number of lines and a partition.
    small: FxHashMap<(u64, u64, u8), Use>,
    accesses: [u32; 32],
    lines: Lines,
    rows: RowOps,
    resident_blocks: u64,
    sms: u64,
    partitions: u64,
}

impl Uses {
    /// With its line and partition.
    fn each(&self) -> impl Iterator<Item = ((u64, u8), Use)> {
        let all = self.runs.iter().flat_map(|(&(run, partition), &place)| {
            (run * RUN_LINES..).zip(self.uses[place]).map(move |(line, used)| ((line, partition), used))
        });
        let small = self.small.iter().flat_map(|(&(first, lines, partition), &used)| {
            (first..first + lines).map(move |line| ((line, partition), used))
        });
        all.chain(small).filter(|(_, used)| used.read.0 | used.written.0 != 0)
    }
}

impl Observer for Uses {
    fn watches_arithmetic(&self, _: Site) -> bool {
        false
    }

    fn block_started(&mut self, _: BlockId) {
        self.accesses.fill(0);
    }

    fn accessed(&mut self, access: &Access) {
        let (Space::Global, Some(allocation)) = (access.space, access.allocation) else { return };
        let Site { block, warp, .. } = access.site;
        let accesses = &mut self.accesses[warp as usize % 32];
        *accesses = accesses.saturating_add(1);
        let (moment, partition) =
            (((block / self.resident_blocks) as u32, *accesses, block as u32), block % self.sms % self.partitions);
        let note = |used: &mut Use, words: Words| {
            used.last = used.last.max(moment);
            (if access.kind == AccessKind::Read { &mut used.read } else { &mut used.written }).0 |= words.0;
        };
        if allocation.bytes <= SMALL_BYTES {
            let key = (allocation.address / LINE_BYTES, allocation.bytes.div_ceil(LINE_BYTES), partition as u8);
            return note(self.small.entry(key).or_default(), Words(u32::MAX));
        }
        self.lines.gather(self.rows, (access.offsets, None), allocation.address, access.bytes, access.lanes);
        for Line { number, words } in self.lines.iter() {
            let run = *self.runs.entry((number / RUN_LINES, partition as u8)).or_insert_with(|| {
                self.uses.push(Default::default());
                self.uses.len() - 1
            });
            note(&mut self.uses[run][(number % RUN_LINES) as usize], words);
        }
    }
}

pub(super) fn warm_l2(machine: &Machine) -> L2 {
    let sms = u64::from(machine.profile.chip().sm_count);
    let resident_blocks = sms * u64::from(machine.blocks_per_sm());
    let is_local =
        |operation: &Operation| matches!(operation, Operation::Store { access, .. } if access.space == Space::Local);
    let frame = machine.program().local_bytes.min(USUAL_FRAME_BYTES) * machine.shape.threads_per_block();
    let frames =
        if machine.program().operations().any(is_local) { resident_blocks.min(machine.shape.blocks()) } else { 0 };
    let fits = |lines: u64| lines + frames * u64::from(frame) / LINE_BYTES <= capacity(machine).1;
    if fits(machine.memory.used() / LINE_BYTES) {
        return L2::warm(machine);
    }
    let mut uses = Uses {
        runs: FxHashMap::default(),
        uses: vec![],
        small: FxHashMap::default(),
        accesses: [0; 32],
        lines: Lines::default(),
        rows: machine.rows,
        resident_blocks,
        sms,
        partitions: machine.profile.rules.timing_l2.rule.partitions,
    };
    // Writes to the host's memory can't be undone, and a launch that waits for another would wait in vain.
    if machine.memory.has_host_memory() || machine.code.polls && machine.code.orders_blocks {
        return L2::after(machine, &[]);
    }
    rehearse(machine, &mut uses);
    let mut uses = Vec::from_iter(uses.each());
    if fits(uses.len() as u64) {
        return L2::warm(machine);
    }
    uses.sort_unstable_by_key(|(key, used)| (used.last, *key));
    // Whatever came before so many others has gone again.
    let recent = uses.drain(uses.len().saturating_sub(2 * capacity(machine).0 as usize)..);
    let accesses = recent.flat_map(|((number, partition), Use { read, written, .. })| {
        let both = [(read, Kind::Read), (written, Kind::Write)].into_iter().filter(|(words, _)| words.0 != 0);
        both.map(move |(words, kind)| (Line { number, words }, kind, partition.into()))
    });
    L2::after(machine, &Vec::from_iter(accesses))
}

fn rehearse(machine: &Machine, uses: &mut Uses) {
    let (journal, heap) = (Journal::default(), Mutex::new(machine.heap().clone()));
    let again = machine.again(machine.options, &heap);
    let mut chooser = ProfileChooser::new(&again);
    let mut hooks = Hooks::new(&mut chooser, vec![uses]);
    hooks.journal = Some(&journal);
    run_in_order(&again, &mut hooks);
    journal.undo(machine.memory);
    machine.options.progress.blocks_done.store(0, Relaxed);
    machine.options.progress.warp_instructions.store(0, Relaxed);
}
