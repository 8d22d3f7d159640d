//! The row operations lane by lane, which is also their definition.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::{Addresses, WordLoad, Words};
use crate::{LANES, LaneMask, Registers, Row};

pub fn blend(row: &mut Row, values: &Row, lanes: LaneMask) {
    *row = Row::from_fn(|lane| if lanes.contains(lane) { values[lane] } else { row[lane] });
}

pub fn fill(row: &mut Row, word: u32, lanes: LaneMask) {
    blend(row, &Row::splat(word), lanes);
}

pub fn holding(row: &Row, word: u32) -> LaneMask {
    LaneMask::ALL.filter(|lane| row[lane] == word)
}

pub fn are_zero(words: &[AtomicU32]) -> bool {
    words.iter().fold(0, |any, word| any | word.load(Relaxed)) == 0
}

pub fn differing(a: &Row, b: &Row) -> LaneMask {
    LaneMask::ALL.filter(|lane| a[lane] != b[lane])
}

pub fn offsets(addresses: &Addresses, lanes: LaneMask, offsets: &mut Row) -> LaneMask {
    let &Addresses { low, high, base, last, alignment_bits, start } = addresses;
    *offsets = Row::from_fn(|lane| low[lane].wrapping_sub(base as u32));
    lanes.filter(|lane| {
        let is_near = |high: &Row| (u64::from(high[lane]) << 32 | u64::from(low[lane])).wrapping_sub(base) >> 32 == 0;
        offsets[lane] <= last && offsets[lane].wrapping_add(start) & alignment_bits == 0 && high.is_none_or(is_near)
    })
}

pub fn run_start(offsets: &Row, lanes: LaneMask, stride: u32) -> Option<u32> {
    let leader = lanes.lowest()?;
    let start = offsets[leader].wrapping_sub(leader as u32 * stride);
    lanes.iter().all(|lane| offsets[lane] == start.wrapping_add(lane as u32 * stride)).then_some(start)
}

pub fn are_consecutive(low: &Row, high: Option<&Row>) -> bool {
    let address = |lane: usize| u64::from(high.map_or(0, |high| high[lane])) << 32 | u64::from(low[lane]);
    (0..LANES).all(|lane| address(lane) == address(0).wrapping_add(4 * lane as u64)) && low[0] < low[LANES - 1]
}

pub fn write_run(words: &[AtomicU32; LANES], row: &Row) {
    (0..LANES).for_each(|lane| words[lane].store(row[lane], Relaxed));
}

pub fn gather(words: Words, offsets: &Row, word: usize, lanes: LaneMask, row: &mut Row) {
    lanes.iter().for_each(|lane| row[lane] = words.get(offsets[lane] as usize / 4 + word).unwrap_or(0));
}

pub fn load(words: Words, base: u64, load: WordLoad, registers: &mut Registers, lanes: LaneMask) -> bool {
    let mut at = Row::ZERO;
    let fits =
        load.addresses(words, base, registers).is_some_and(|addresses| offsets(&addresses, lanes, &mut at) == lanes);
    if fits {
        load.results
            .iter()
            .enumerate()
            .for_each(|(word, &result)| gather(words, &at, word, lanes, &mut registers[result]));
    }
    fits
}

pub fn store_run(words: &mut [u32], base: u32, addresses: &Row, values: &Row, lanes: LaneMask) -> bool {
    let offset = |lane: usize| addresses[lane].wrapping_sub(base) as usize;
    let fits = |lane| offset(lane) % 4 == 0 && offset(lane) / 4 < words.len();
    let is_run = run_start(addresses, lanes, 4).is_some() && lanes.iter().all(fits);
    if is_run {
        lanes.iter().for_each(|lane| words[offset(lane) / 4] = values[lane]);
    }
    is_run
}
