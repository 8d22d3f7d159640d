//! Keeps what a launch overwrites, so that it can be run again: under another schedule, or, if a block of a parallel
//! launch faults, in block order, so that its report is the same on any number of host threads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use warplens_lanes::RowOps;

use super::{Allocation, Memory};
use crate::program::{LaneMask, Row};

const PAGE_WORDS: usize = 4096;
const HOST_PAGE_WORDS: usize = 1024;

/// A page's first contents; empty if it was all zero, as most output buffers are.
type Page = OnceLock<Box<[u32]>>;

/// Pages are listed for this many words at a time, so that a large allocation costs only what is written of it.
const CHUNK_WORDS: usize = 1024 * PAGE_WORDS;

/// A tree of the chunks that were written, which threads add to without a lock.
#[derive(Default)]
pub(crate) struct Journal {
    branches: [OnceLock<Box<Chunk>>; 8],
}

struct Chunk {
    /// Its allocation's address, and its first word there.
    start: (u64, usize),
    pages: Box<[Page]>,
    others: Journal,
}

impl Journal {
    /// Call before `lanes` write `bytes` each at `offsets`.
    pub fn preserve(&self, allocation: &Allocation, offsets: &Row, bytes: u32, lanes: LaneMask) {
        if allocation.words().len() <= PAGE_WORDS && !lanes.is_empty() {
            return self.preserve_page(allocation, 0);
        }
        let mut saved = usize::MAX;
        let ends = lanes.iter().flat_map(|lane| [offsets[lane], offsets[lane] + (bytes - 1)]);
        for page in ends.map(|offset| offset as usize / 4 / PAGE_WORDS) {
            if std::mem::replace(&mut saved, page) != page {
                self.preserve_page(allocation, page);
            }
        }
    }

    /// Call before writing these words of an allocation.
    #[inline]
    pub fn preserve_words(&self, allocation: &Allocation, words: Range<usize>) {
        (words.start / PAGE_WORDS..words.end.div_ceil(PAGE_WORDS))
            .for_each(|page| self.preserve_page(allocation, page));
    }

    #[inline]
    fn preserve_page(&self, allocation: &Allocation, page: usize) {
        let (words, first) = (allocation.words(), page * PAGE_WORDS);
        let start = (allocation.address, first - first % CHUNK_WORDS);
        let new = || {
            let pages = words[start.1..].chunks(PAGE_WORDS).take(CHUNK_WORDS / PAGE_WORDS);
            Box::new(Chunk { start, pages: pages.map(|_| Page::new()).collect(), others: Self::default() })
        };
        let (mut tree, mut path) = (self, (start.0 + start.1 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let chunk = loop {
            path = path.rotate_left(3);
            match tree.branches[path as usize % 8].get_or_init(new) {
                chunk if chunk.start == start => break chunk,
                other => tree = &other.others,
            }
        };
        chunk.pages[first % CHUNK_WORDS / PAGE_WORDS].get_or_init(|| {
            // Reading first would map the host's page of zeros, and replacing that stops every other thread.
            for word in page_of(allocation, page).iter().step_by(HOST_PAGE_WORDS) {
                let _ = word.compare_exchange(0, 0, Relaxed, Relaxed);
            }
            let words = page_of(allocation, page);
            if RowOps::detect().are_zero(words) {
                return Box::default();
            }
            words.iter().map(|word| word.load(Relaxed)).collect()
        });
    }

    /// Visits each page that was written, by allocation index and page number, with its first contents.
    fn each_page(&self, memory: &Memory, visit: &mut impl FnMut(usize, usize, &[u32])) {
        for chunk in self.branches.iter().filter_map(OnceLock::get) {
            let pages = chunk.pages.iter().zip(chunk.start.1 / PAGE_WORDS..);
            if let Some(index) = memory.index_of(chunk.start.0) {
                pages.for_each(|(page, number)| page.get().into_iter().for_each(|saved| visit(index, number, saved)));
            }
            chunk.others.each_page(memory, visit);
        }
    }

    /// Undoes the launch, and returns what it had done.
    pub fn take_changes(self, memory: &Memory) -> Changes {
        let mut changes = Changes::default();
        self.each_page(memory, &mut |index, page, _| {
            let words = page_of(&memory.allocations()[index], page);
            changes.0.insert((index, page), words.iter().map(|word| word.load(Relaxed)).collect());
        });
        self.undo(memory);
        changes
    }

    /// Visits the addresses of each page that was written.
    pub fn each_written(&self, memory: &Memory, mut visit: impl FnMut(&Allocation, Range<u64>)) {
        self.each_page(memory, &mut |index, page, _| {
            let (allocation, bytes) = (&memory.allocations()[index], 4 * PAGE_WORDS as u64);
            let start = allocation.address + page as u64 * bytes;
            visit(allocation, start..(start + bytes).min(allocation.address + allocation.bytes));
        });
    }

    pub fn undo(&self, memory: &Memory) {
        self.each_page(memory, &mut |index, page, saved| {
            let contents = saved.iter().copied().chain(std::iter::repeat(0));
            let words = page_of(&memory.allocations()[index], page);
            words.iter().zip(contents).for_each(|(word, value)| word.store(value, Relaxed));
        });
    }
}

fn page_of(allocation: &Allocation, page: usize) -> &[AtomicU32] {
    let words = &allocation.words()[page * PAGE_WORDS..];
    &words[..words.len().min(PAGE_WORDS)]
}

/// The pages that an undone launch wrote, as it left them, by allocation index and page number. Its methods take
/// memory as the launch found it.
#[derive(Default)]
pub(crate) struct Changes(BTreeMap<(usize, usize), Box<[u32]>>);

impl Changes {
    pub fn apply(self, memory: &Memory) {
        for ((allocation, page), contents) in self.0 {
            let words = &memory.allocations()[allocation].words()[page * PAGE_WORDS..];
            words.iter().zip(contents).for_each(|(word, value)| word.store(value, Relaxed));
        }
    }

    pub fn word(&self, memory: &Memory, allocation: usize, word: usize) -> u32 {
        match self.0.get(&(allocation, word / PAGE_WORDS)) {
            Some(page) => page[word % PAGE_WORDS],
            None => memory.allocations()[allocation].words()[word].load(Relaxed),
        }
    }

    pub fn contents(&self, memory: &Memory, allocation: usize) -> Vec<u8> {
        let bytes = memory.allocations()[allocation].bytes as usize;
        (0..bytes.div_ceil(4)).flat_map(|word| self.word(memory, allocation, word).to_le_bytes()).take(bytes).collect()
    }

    /// The words that `other` left otherwise: each one's allocation index and its own, and its value here.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
        memory: &'a Memory,
    ) -> impl Iterator<Item = ((usize, usize), u32)> + 'a {
        let pages: BTreeSet<_> = self.0.keys().chain(other.0.keys()).copied().collect();
        let pages = pages.into_iter().filter(move |page| self.0.get(page) != other.0.get(page));
        pages.flat_map(move |(allocation, page)| {
            let words = (page * PAGE_WORDS..memory.allocations()[allocation].words().len()).take(PAGE_WORDS);
            let ours = words.map(move |word| ((allocation, word), self.word(memory, allocation, word)));
            ours.filter(move |&((_, word), value)| value != other.word(memory, allocation, word))
        })
    }
}
