//! Cheap summaries of the bytes that some accesses touch. Each may hold more than was added, and never less.

use std::ops::Range;

use super::zeroed::Zeroed;
use crate::check::footprint::Footprint;

/// The smallest range that holds all that were added.
#[derive(Debug, Default)]
pub(super) struct Span(pub Range<u32>);

impl Span {
    #[inline]
    pub fn add(&mut self, range: Range<u32>) {
        self.0 = if self.0.is_empty() { range } else { self.0.start.min(range.start)..self.0.end.max(range.end) };
    }

    #[inline]
    pub fn overlaps(&self, range: &Range<u32>) -> bool {
        self.0.start < range.end && range.start < self.0.end
    }
}

/// A few ranges that hold all that were added: enough for arrays that are each filled from one end.
#[derive(Debug, Default)]
struct Spans {
    hull: Span,
    pieces: [Span; 4],
}

impl Spans {
    pub fn add(&mut self, range: Range<u32>) {
        self.hull.add(range.clone());
        // One that it touches, or else an empty one, or else the nearest.
        let gap = |piece: &&mut Span| match piece.0.is_empty() {
            true => 1,
            false => {
                2 * u64::from(range.start.saturating_sub(piece.0.end).max(piece.0.start.saturating_sub(range.end)))
            }
        };
        self.pieces.iter_mut().min_by_key(gap).into_iter().for_each(|piece| piece.add(range.clone()));
    }

    #[inline]
    pub fn overlaps(&self, range: &Range<u32>) -> bool {
        self.hull.overlaps(range) && self.pieces.iter().any(|piece| piece.overlaps(range))
    }
}

/// The words that have been written, exactly where each warp writes its own side by side, as for a tile of a matrix.
#[derive(Debug)]
pub(super) struct Written {
    all: Spans,
    scattered: Span,
    /// A bit for each word of the others.
    bits: Zeroed<u64>,
}

const CHUNK_WORDS: u32 = u64::BITS;

/// The chunks of bits that stand for a range of bytes, and which of their bits do.
#[inline]
fn chunks(bytes: Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    let words = bytes.start / 4..bytes.end.div_ceil(4);
    (words.start / CHUNK_WORDS..words.end.div_ceil(CHUNK_WORDS)).map(move |chunk| {
        let from = |word: u32| u64::MAX.unbounded_shl(word.saturating_sub(chunk * CHUNK_WORDS));
        (chunk as usize, from(words.start) & !from(words.end))
    })
}

impl Written {
    pub fn new(bytes: u64) -> Self {
        let bits = Zeroed::new(bytes.div_ceil(4 * u64::from(CHUNK_WORDS)) as usize);
        Self { all: Spans::default(), scattered: Span::default(), bits }
    }

    pub fn size(&self) -> usize {
        self.all.hull.0.len() / size_of::<u32>() / 8
    }

    pub fn clear(&mut self) {
        chunks(self.all.hull.0.clone()).for_each(|(chunk, _)| self.bits[chunk] = 0);
        (self.all, self.scattered) = Default::default();
    }

    #[inline]
    pub fn add(&mut self, footprint: &Footprint) {
        self.all.add(footprint.range());
        match footprint.is_dense() {
            true => chunks(footprint.range()).for_each(|(chunk, bits)| self.bits[chunk] |= bits),
            false => self.scattered.add(footprint.range()),
        }
    }

    #[inline]
    pub fn overlaps(&self, footprint: &Footprint) -> bool {
        let range = footprint.range();
        self.all.overlaps(&range)
            && (!footprint.is_dense()
                || self.scattered.overlaps(&range)
                || chunks(range).any(|(chunk, bits)| self.bits[chunk] & bits != 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_takes_every_word_that_it_touches() {
        assert_eq!(Vec::from_iter(chunks(5..9)), [(0, 0b110)]);
        assert_eq!(Vec::from_iter(chunks(252..516)), [(0, 1 << 63), (1, u64::MAX), (2, 1)]);
        assert_eq!(chunks(0..0).count(), 0);
    }
}
