//! Shadow memory: for each word, handles to the few accesses that a later one could race with.

use std::ops::Range;

use super::record::Record;
use super::spill::Spill;
use super::zeroed::Zeroed;
use crate::program::LaneMask;

/// Cells are allocated for this many bytes of memory at a time.
const LINE_BYTES: u32 = 32;
/// Marks a directory entry whose line has a cell for each byte.
const SPLIT: u32 = 1 << 31;
/// Marks an entry whose line has one cell, for the word in the bits from [`SINGLE_WORD_SHIFT`] up.
const SINGLE: u32 = 1 << 30;
const SINGLE_WORD_SHIFT: u32 = 27;
/// The directory entries in a page of the host.
const PAGE_ENTRIES: usize = 1024;
const LANE_BITS: u32 = 5;
const MAX_RECORDS: usize = 1 << (u32::BITS - LANE_BITS);

/// A record's number and one of its lanes, or [`Handle::NONE`]. Later records have higher numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Handle(pub u32);

impl Handle {
    pub const NONE: Self = Self(0);

    /// The same record, for another lane.
    #[inline]
    pub fn for_lane(self, lane: usize) -> Self {
        Self(self.0 >> LANE_BITS << LANE_BITS | lane as u32)
    }

    #[inline]
    fn lane(self) -> usize {
        (self.0 % (1 << LANE_BITS)) as usize
    }

    fn index(self) -> usize {
        (self.0 >> LANE_BITS) as usize - 1
    }
}

/// A word's cell takes 16 bytes. A byte's takes 12, and its last handle is always empty.
pub(super) type Cell = [Handle; 4];
pub(super) const BYTE_WAYS: usize = 3;

/// A cell without its handles' lanes, except for whether each is `lane`.
#[inline(always)]
pub(super) fn seen_from(cell: &Cell, lane: usize) -> Cell {
    let mut seen = *cell;
    for handle in &mut seen {
        let is_own = (handle.0 % (1 << LANE_BITS) == lane as u32) & (handle.0 != 0);
        handle.0 = handle.0 >> LANE_BITS << LANE_BITS | u32::from(is_own);
    }
    seen
}

#[derive(Debug, Default)]
pub(super) struct Records(Vec<Record>);

impl Records {
    /// A record with no lanes stands for whichever single lane its handle names.
    pub fn add(&mut self, record: Record) -> Handle {
        if self.0.last() != Some(&record) {
            self.0.push(record);
        }
        Handle((self.0.len() as u32) << LANE_BITS)
    }

    #[inline]
    pub fn get(&self, handle: Handle) -> Option<Record> {
        let mut record = (handle != Handle::NONE).then(|| self.0[handle.index()])?;
        if record.threads.lanes.is_empty() {
            record.threads.lanes = LaneMask::only(handle.lane());
        }
        Some(record)
    }
}

#[derive(Debug, Default)]
pub(super) struct Cells {
    /// For each line: 0, its place in `words` or `bytes` counted from 1, or its place in `singles`.
    directory: Zeroed<u32>,
    /// The lines that have an entry.
    lines: Vec<u32>,
    /// The pages of the directory that have had one, and so take memory.
    is_page_touched: Zeroed<u8>,
    pages: usize,
    singles: Vec<Cell>,
    words: Vec<[Cell; LINE_BYTES as usize / 4]>,
    bytes: Vec<[[Handle; BYTE_WAYS]; LINE_BYTES as usize]>,
    /// Places in `words` whose lines were split.
    free: Vec<u32>,
}

impl Cells {
    /// The cell of the word at `offset`, unless its line is split. With `scattered`, a new line gets only that cell.
    #[inline(always)]
    pub fn word(&mut self, offset: u32, scattered: bool) -> Option<&mut Cell> {
        let (line, word) = ((offset / LINE_BYTES) as usize, offset % LINE_BYTES / 4);
        let (mut entry, single) = (self.directory[line], SINGLE | word << SINGLE_WORD_SHIFT);
        if entry.wrapping_sub(1) >= SINGLE - 1 {
            if entry == 0 && scattered {
                self.list(line);
                entry = single | self.singles.len() as u32;
                self.directory[line] = entry;
                self.singles.push(Cell::default());
            }
            match entry >> SINGLE_WORD_SHIFT << SINGLE_WORD_SHIFT {
                kind if kind == single => return Some(&mut self.singles[(entry - single) as usize]),
                SPLIT.. => return None,
                _ => entry = self.widen(line, true),
            }
        }
        Some(&mut self.words[entry as usize - 1][word as usize])
    }

    /// Visits the cells of `range`, with the bytes that each stands for and the number of handles that it can hold.
    #[inline(never)]
    pub fn update(&mut self, range: Range<u32>, scattered: bool, mut visit: impl FnMut(&mut Cell, Range<u32>, usize)) {
        let whole_words = (range.start | range.end).is_multiple_of(4);
        let mut offset = range.start;
        while offset < range.end {
            if whole_words && let Some(cell) = self.word(offset, scattered) {
                visit(cell, offset..offset + 4, 4);
                offset += 4;
                continue;
            }
            let line = (offset / LINE_BYTES) as usize;
            let entry = Some(self.directory[line]).filter(|&entry| entry >= SPLIT);
            let entry = entry.unwrap_or_else(|| self.widen(line, false));
            let stored = &mut self.bytes[(entry - SPLIT) as usize - 1][(offset % LINE_BYTES) as usize];
            let mut cell = [stored[0], stored[1], stored[2], Handle::NONE];
            visit(&mut cell, offset..offset + 1, BYTE_WAYS);
            *stored = [cell[0], cell[1], cell[2]];
            offset += 1;
        }
    }

    /// Empties the cells of `range`, which starts at a word, without making any.
    pub fn forget(&mut self, range: Range<u32>) {
        for line in range.start / LINE_BYTES..range.end.div_ceil(LINE_BYTES) {
            if self.directory[line as usize] != 0 {
                let end = range.end.next_multiple_of(4).min((line + 1) * LINE_BYTES);
                self.update(range.start.max(line * LINE_BYTES)..end, false, |cell, _, _| *cell = Cell::default());
            }
        }
    }

    fn list(&mut self, line: usize) {
        self.lines.push(line as u32);
        self.pages += usize::from(std::mem::replace(&mut self.is_page_touched[line / PAGE_ENTRIES], 1) == 0);
    }

    /// Gives a line a cell for each word, or for each byte, and returns its new entry.
    fn widen(&mut self, line: usize, whole_words: bool) -> u32 {
        let mut cells = [Cell::default(); LINE_BYTES as usize / 4];
        match self.directory[line] {
            0 => self.list(line),
            single @ SINGLE.. => {
                let (word, place) = ((single - SINGLE) >> SINGLE_WORD_SHIFT, single % (1 << SINGLE_WORD_SHIFT));
                cells[word as usize] = std::mem::take(&mut self.singles[place as usize]);
            }
            words => {
                cells = std::mem::take(&mut self.words[words as usize - 1]);
                self.free.push(words);
            }
        }
        self.directory[line] = if !whole_words {
            cells.iter_mut().for_each(|cell| cell.sort_unstable_by(|a, b| b.cmp(a)));
            self.bytes.push(std::array::from_fn(|byte| std::array::from_fn(|way| cells[byte / 4][way])));
            self.bytes.len() as u32 | SPLIT
        } else if let Some(free) = self.free.pop() {
            self.words[free as usize - 1] = cells;
            free
        } else {
            self.words.push(cells);
            self.words.len() as u32
        };
        self.directory[line]
    }

    fn handles(&mut self) -> impl Iterator<Item = &mut Handle> {
        let words = self.words.as_flattened_mut().iter_mut().chain(&mut self.singles).flatten();
        let all = words.chain(self.bytes.as_flattened_mut().as_flattened_mut());
        all.filter(|handle| **handle != Handle::NONE)
    }
}

#[derive(Debug, Default)]
pub(super) struct Shadow {
    pub cells: Cells,
    pub records: Records,
    pub spill: Option<Spill>,
    /// How many records the last collection kept.
    survivors: usize,
}

impl Shadow {
    /// For `bytes` of memory.
    pub fn new(bytes: u64) -> Self {
        let directory = Zeroed::new(bytes.div_ceil(LINE_BYTES.into()) as usize);
        let is_page_touched = Zeroed::new(directory.len().div_ceil(PAGE_ENTRIES));
        Self { cells: Cells { directory, is_page_touched, ..Cells::default() }, ..Self::default() }
    }

    /// The host memory that it has touched.
    pub fn size(&self) -> usize {
        let Cells { lines, pages, singles, words, bytes, .. } = &self.cells;
        let cells = size_of_val(&singles[..]) + size_of_val(&words[..]) + size_of_val(&bytes[..]);
        let cells = cells + self.spill.as_ref().map_or(0, Spill::size);
        cells + size_of_val(&lines[..]) + size_of_val(&self.records.0[..]) + pages * PAGE_ENTRIES * size_of::<u32>()
    }

    pub fn clear(&mut self) {
        let Cells { directory, lines, singles, words, bytes, free, .. } = &mut self.cells;
        lines.drain(..).for_each(|line| directory[line as usize] = 0);
        singles.clear();
        words.clear();
        bytes.clear();
        free.clear();
        self.records.0.clear();
        self.spill.iter_mut().for_each(Spill::clear);
        self.survivors = 0;
    }

    /// Drops the records that no cell holds, once there are enough of them to pay for the search.
    #[inline]
    pub fn make_room(&mut self) {
        let due = (self.survivors + self.survivors / 2 + 2 * self.cells.lines.len() + 1024).min(MAX_RECORDS / 8 * 7);
        if self.records.0.len() > due {
            self.collect();
        }
    }

    fn handles(&mut self) -> impl Iterator<Item = &mut Handle> {
        self.cells.handles().chain(self.spill.iter_mut().flat_map(Spill::handles))
    }

    fn collect(&mut self) {
        let mut moved = vec![Handle::NONE; self.records.0.len()];
        self.handles().for_each(|handle| moved[handle.index()] = *handle);
        self.survivors = 0;
        for (index, moved) in moved.iter_mut().enumerate().filter(|(_, moved)| **moved != Handle::NONE) {
            self.records.0[self.survivors] = self.records.0[index];
            self.survivors += 1;
            *moved = Handle((self.survivors as u32) << LANE_BITS);
        }
        self.records.0.truncate(self.survivors);
        self.handles().for_each(|handle| *handle = moved[handle.index()].for_lane(handle.lane()));
        // Handles are running out. Forgetting can hide a race, but invents none.
        if self.survivors > MAX_RECORDS / 4 * 3 {
            self.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Shadow {
        fn write(&mut self, range: Range<u32>, pc: u32) {
            self.make_room();
            let handle = self.records.add(Record { pc, ..Record::default() });
            self.cells.update(range, true, |cell, _, _| cell[0] = handle);
        }

        fn writers(&mut self, range: Range<u32>) -> Vec<u32> {
            let mut writers = vec![];
            self.cells
                .update(range, true, |cell, _, _| writers.extend(self.records.get(cell[0]).map(|record| record.pc)));
            writers
        }
    }

    #[test]
    fn a_word_splits_into_bytes_that_keep_its_history() {
        let mut shadow = Shadow::new(64);
        shadow.write(4..8, 1);
        shadow.write(5..6, 2);
        assert_eq!(shadow.writers(4..8), [1, 2, 1, 1]);
        shadow.write(32..36, 3);
        assert_eq!(shadow.writers(32..64), [3]);
    }

    #[test]
    fn a_long_loop_keeps_few_records() {
        let mut shadow = Shadow::new(64);
        shadow.write(0..4, 7);
        (0..100_000).for_each(|pc| shadow.write(4..8, pc));
        assert!(shadow.records.0.len() < 2000);
        assert_eq!(shadow.writers(0..8), [7, 99_999]);
    }
}
