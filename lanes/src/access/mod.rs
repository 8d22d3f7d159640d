//! The row operations behind loads and stores, in vector instructions where this processor has them.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod portable;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Isa, LANES, LaneMask, Reg, Registers, Row};

/// Where a warp's lanes point, and the range that they should point into.
pub struct Addresses<'a> {
    pub low: &'a Row,
    /// Without it, addresses wrap at 32 bits.
    pub high: Option<&'a Row>,
    /// The address that has offset 0.
    pub base: u64,
    /// The last offset at which an access fits.
    pub last: u32,
    /// The bits that must be zero in an offset plus `start`, which is where the range lies in memory.
    pub alignment_bits: u32,
    pub start: u32,
}

/// Memory to read.
#[derive(Clone, Copy)]
pub enum Words<'a> {
    Private(&'a [u32]),
    /// Other threads may be writing it, word by word.
    Contended(&'a [AtomicU32]),
}

impl<'a> From<&'a [u32]> for Words<'a> {
    #[inline(always)]
    fn from(words: &'a [u32]) -> Self {
        Self::Private(words)
    }
}

impl<'a> From<&'a [AtomicU32]> for Words<'a> {
    #[inline(always)]
    fn from(words: &'a [AtomicU32]) -> Self {
        Self::Contended(words)
    }
}

impl Words<'_> {
    #[inline(always)]
    fn get(self, index: usize) -> Option<u32> {
        match self {
            Self::Private(words) => words.get(index).copied(),
            Self::Contended(words) => words.get(index).map(|word| word.load(Relaxed)),
        }
    }

    /// The first word, and how many there are.
    #[inline(always)]
    fn span(self) -> (*const u32, usize) {
        match self {
            Self::Private(words) => (words.as_ptr(), words.len()),
            Self::Contended(words) => (words.as_ptr().cast(), words.len()),
        }
    }
}

/// A load of whole words, with one result for each: 1, 2, 4 or 8.
#[derive(Clone, Copy)]
pub struct WordLoad<'a> {
    pub low: Reg,
    pub high: Option<Reg>,
    pub results: &'a [Reg],
}

/// Row operations for one instruction set that this processor is known to have.
#[derive(Clone, Copy)]
pub struct RowOps(Isa);

impl RowOps {
    pub fn detect() -> Self {
        Self(Isa::detect())
    }

    #[inline(always)]
    pub fn are_portable(self) -> bool {
        self.0 == Isa::Portable
    }
}

macro_rules! row_operations {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        impl RowOps {$(
            $(#[$doc])*
            #[inline(always)]
            pub fn $name(self, $($argument: $type),*) $(-> $result)? {
                #[cfg(target_arch = "x86_64")]
                if !self.are_portable() {
                    // SAFETY: `Isa::detect` found AVX2 and BMI.
                    return unsafe { avx2::$name($($argument),*) };
                }
                portable::$name($($argument),*)
            }
        )*}
    };
}

row_operations! {
    /// Copies `values` into `row`, in `lanes`.
    fn blend(row: &mut Row, values: &Row, lanes: LaneMask);

    /// Writes one word into `row`, in `lanes`.
    fn fill(row: &mut Row, word: u32, lanes: LaneMask);

    /// The lanes in which a row holds `word`.
    fn holding(row: &Row, word: u32) -> LaneMask;

    /// The lanes in which two rows differ.
    fn differing(a: &Row, b: &Row) -> LaneMask;

    /// Works out each lane's offset, and returns those of `lanes` whose access is aligned and in range.
    fn offsets(addresses: &Addresses, lanes: LaneMask, row: &mut Row) -> LaneMask;

    /// If each lane's offset is `stride` past the one before: the offset that lane 0 has or would have.
    fn run_start(offsets: &Row, lanes: LaneMask, stride: u32) -> Option<u32>;

    /// Whether the 32 lanes point at consecutive words.
    fn are_consecutive(low: &Row, high: Option<&Row>) -> bool;

    fn are_zero(words: &[AtomicU32]) -> bool;

    /// Stores each lane's word.
    fn write_run(words: &[AtomicU32; LANES], row: &Row);

    /// Loads into `row` the word that is `word` past each lane's byte offset, which must be in range.
    fn gather(words: Words, offsets: &Row, word: usize, lanes: LaneMask, row: &mut Row);

    /// A whole load from aligned memory that starts at address `base`. It does nothing, and returns false, unless
    /// all of `lanes` are aligned and in range.
    fn load(words: Words, base: u64, load: WordLoad, registers: &mut Registers, lanes: LaneMask) -> bool;

    /// A whole store of consecutive words to memory that starts at address `base`. It does nothing, and returns
    /// false, unless the addresses are consecutive, aligned and in range.
    fn store_run(words: &mut [u32], base: u32, addresses: &Row, values: &Row, lanes: LaneMask) -> bool;
}

impl WordLoad<'_> {
    #[inline(always)]
    fn addresses<'a>(&self, words: Words, base: u64, registers: &'a Registers) -> Option<Addresses<'a>> {
        Some(Addresses {
            low: &registers[self.low],
            high: self.high.map(|high| &registers[high]),
            base,
            last: u32::try_from(4 * words.span().1.checked_sub(self.results.len())?).ok()?,
            alignment_bits: 4 * self.results.len() as u32 - 1,
            start: 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Broadcasts, runs and scattered words, some misaligned or out of range.
    fn addresses() -> impl Strategy<Value = Row> {
        let pattern =
            (0..300u32, prop::sample::select(vec![0, 4, 8, 16]), 0..5u32, prop::sample::select(vec![1, 4, 16]));
        (pattern, 0..64usize, 0..600u32).prop_map(|((start, stride, jump, unit), stray, to)| {
            Row::from_fn(|lane| {
                let regular = start / unit * unit + lane as u32 * stride + lane as u32 / 8 * (jump / 3) * 32;
                if lane == stray { to / unit * unit } else { regular }
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn one_word_anywhere_is_not_zero(length in 0..100_usize, place in 0..100_usize) {
            let words = Vec::from_iter((0..length).map(|index| AtomicU32::new((index == place).into())));
            prop_assert_eq!(RowOps::detect().are_zero(&words), place >= length);
        }

        #[test]
        fn vector_accesses_agree_with_portable_ones(
            low in addresses(),
            lanes in prop_oneof![Just(u32::MAX), 1..u32::MAX, (0..32).prop_map(|lane| u32::MAX >> lane)],
            base in prop::sample::select(vec![0, 16, (1 << 32) - 64, 1 << 32]),
            (width, has_high) in (0..3u32, any::<bool>()),
        ) {
            let outcome = |rows: RowOps| {
                let mut memory: Vec<u32> = (1000..1130).collect();
                let mut registers = Registers::new(6, 1);
                (registers[Reg(0)], registers[Reg(5)]) = (low, Row::splat(1));
                let results: Vec<_> = (0..1 << width).map(Reg).collect();
                let load = WordLoad { low: Reg(0), high: has_high.then_some(Reg(5)), results: &results };
                let loaded = rows.load(memory[..].into(), base, load, &mut registers, LaneMask(lanes));
                let stored = rows.store_run(&mut memory, base as u32, &low, &Row::from_fn(|lane| lane as u32), LaneMask(lanes));
                (loaded, stored, rows.are_consecutive(&low, has_high.then_some(&registers[Reg(5)])), registers, memory)
            };
            prop_assert_eq!(outcome(RowOps::detect()), outcome(RowOps(Isa::Portable)));
        }
    }
}
