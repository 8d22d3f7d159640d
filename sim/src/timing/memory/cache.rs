//! Which lines a cache holds. The least recently used of a set is replaced.

use warplens_lanes::{LaneMask, prefetch};

#[derive(Clone, Copy)]
struct Set<T, const WAYS: usize> {
    latest: usize,
    /// One more than each line's number; 0 for none.
    tags: [u64; WAYS],
    used: [u32; WAYS],
    contents: [T; WAYS],
}

pub(in crate::timing) struct Cache<T, const WAYS: usize> {
    /// Empty until its first use.
    sets: Vec<Set<T, WAYS>>,
    set_count: u64,
    uses: u32,
}

/// Mixes a number's bits.
#[inline]
pub(super) fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}

/// One of `count` places. Each aligned run of `count` numbers fills them all, and no stride crowds a few.
#[inline]
pub(super) fn spread(number: u64, count: u64) -> usize {
    let place = number % count + ((scramble(number / count) * count) >> 32);
    (if place < count { place } else { place - count }) as usize
}

impl<T: Copy + Default, const WAYS: usize> Cache<T, WAYS> {
    pub fn new(lines: u64) -> Self {
        Self { sets: vec![], set_count: (lines / WAYS as u64).max(1), uses: 0 }
    }

    #[inline]
    pub fn prefetch(&self, line: u64) {
        self.sets.get(spread(line, self.set_count)).into_iter().for_each(prefetch);
    }

    /// What it holds of a line, which is the default if it is new; and the line that made room for it.
    #[inline]
    pub fn touch(&mut self, line: u64) -> (&mut T, Option<(u64, T)>) {
        if self.sets.is_empty() {
            let empty = Set { latest: 0, tags: [0; WAYS], used: [0; WAYS], contents: [T::default(); WAYS] };
            self.sets = vec![empty; self.set_count as usize];
        }
        self.uses = self.uses.wrapping_add(1);
        let (set, mut evicted) = (&mut self.sets[spread(line, self.set_count)], None);
        // A search that stopped at the line would often be mispredicted.
        let holding = || LaneMask(set.tags.iter().rfold(0, |ways, &tag| ways << 1 | u32::from(tag == line + 1)));
        let way = Some(set.latest).filter(|&way| set.tags[way] == line + 1).or_else(|| holding().lowest());
        let way = way.unwrap_or_else(|| {
            let way = (0..WAYS).max_by_key(|&way| self.uses.wrapping_sub(set.used[way])).unwrap_or(0);
            let contents = std::mem::take(&mut set.contents[way]);
            evicted = std::mem::replace(&mut set.tags[way], line + 1).checked_sub(1).map(|old| (old, contents));
            way
        });
        (set.used[way], set.latest) = (self.uses, way);
        (&mut set.contents[way], evicted)
    }
}
