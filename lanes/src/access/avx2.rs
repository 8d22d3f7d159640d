//! The row operations in AVX2, eight lanes to a vector.
//!
//! Simulated memory is reached in assembly. Another thread may be using it, which only an atomic access may overlap,
//! and a vector access of aligned words is as good as a relaxed access of each.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::atomic::AtomicU32;

use super::{Addresses, WordLoad, Words, portable};
use crate::{LANES, LaneMask, Registers, Row};

type Vectors = [__m256i; 4];

/// One expression for each of a row's four vectors.
macro_rules! each {
    (|$part:ident| $vector:expr) => {
        [
            {
                let $part: usize = 0;
                $vector
            },
            {
                let $part: usize = 1;
                $vector
            },
            {
                let $part: usize = 2;
                $vector
            },
            {
                let $part: usize = 3;
                $vector
            },
        ]
    };
}

#[inline(always)]
fn vectors(row: &Row) -> Vectors {
    // SAFETY: both are 128 bytes of plain integers.
    unsafe { transmute(*row) }
}

#[inline(always)]
fn row(vectors: Vectors) -> Row {
    // SAFETY: as above.
    unsafe { transmute(vectors) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn splat(word: u32) -> __m256i {
    _mm256_set1_epi32(word as i32)
}

/// Each lane's membership, in its sign bit.
#[inline]
#[target_feature(enable = "avx2")]
fn signs(lanes: LaneMask) -> Vectors {
    let to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    each!(|part| _mm256_sllv_epi32(splat(lanes.0), _mm256_sub_epi32(to_sign, splat(8 * part as u32))))
}

#[inline]
#[target_feature(enable = "avx2")]
fn zero_lanes(words: Vectors) -> LaneMask {
    let [a, b, c, d] = each!(|part| {
        let is_zero = _mm256_cmpeq_epi32(words[part], splat(0));
        (_mm256_movemask_ps(_mm256_castsi256_ps(is_zero)) as u32) << (8 * part)
    });
    LaneMask(a | b | c | d)
}

#[inline]
#[target_feature(enable = "avx2")]
fn all_zero([a, b, c, d]: Vectors) -> bool {
    let any = _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d));
    _mm256_testz_si256(any, any) != 0
}

/// `new` where `chosen` has its sign bit set, else `old`. Given the intrinsic, LLVM turns a blend and a store into a
/// masked store, which is many times slower on AMD processors.
#[inline]
#[target_feature(enable = "avx2")]
fn pick(old: __m256i, new: __m256i, chosen: __m256i) -> __m256i {
    let picked;
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "vblendvps {}, {}, {}, {}",
            lateout(ymm_reg) picked, in(ymm_reg) old, in(ymm_reg) new, in(ymm_reg) chosen,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    picked
}

/// Writes vectors into a row, in some lanes. As a function it would take them through memory.
macro_rules! write {
    ($target:expr, $new:expr, $lanes:expr) => {{
        let (new, target): (Vectors, &mut Row) = ($new, $target);
        *target = row(if $lanes == LaneMask::ALL {
            new
        } else {
            let (old, chosen) = (vectors(target), signs($lanes));
            each!(|part| pick(old[part], new[part], chosen[part]))
        });
    }};
}

/// Runs one load instruction on an address.
macro_rules! vector_from {
    ($instruction:literal, $address:expr) => {{
        let loaded;
        asm!(concat!($instruction, " {}, [{}]"), out(ymm_reg) loaded, in(reg) $address, options(nostack, readonly, preserves_flags));
        loaded
    }};
}

/// Each address less the first of its eight.
#[inline]
#[target_feature(enable = "avx2")]
fn steps(addresses: &Row) -> Vectors {
    each!(|part| _mm256_sub_epi32(vectors(addresses)[part], splat(addresses[8 * part])))
}

#[inline]
#[target_feature(enable = "avx2")]
fn are_word_steps(steps: Vectors) -> bool {
    all_zero(each!(|part| _mm256_xor_si256(steps[part], _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28))))
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn blend(target: &mut Row, values: &Row, lanes: LaneMask) {
    write!(target, vectors(values), lanes);
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn fill(target: &mut Row, word: u32, lanes: LaneMask) {
    write!(target, [splat(word); 4], lanes);
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn holding(words: &Row, word: u32) -> LaneMask {
    zero_lanes(each!(|part| _mm256_xor_si256(vectors(words)[part], splat(word))))
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn are_zero(words: &[AtomicU32]) -> bool {
    let (runs, rest) = words.as_chunks::<LANES>();
    // SAFETY: each vector is eight words of its run.
    let load = |run: &[AtomicU32; LANES]| each!(|part| unsafe { vector_from!("vmovdqu", run[8 * part..].as_ptr()) });
    runs.iter().all(|run| all_zero(load(run))) && portable::are_zero(rest)
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn differing(a: &Row, b: &Row) -> LaneMask {
    let (a, b) = (vectors(a), vectors(b));
    !zero_lanes(each!(|part| _mm256_xor_si256(a[part], b[part])))
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn offsets(addresses: &Addresses, lanes: LaneMask, offsets: &mut Row) -> LaneMask {
    let (low, base, last) = (vectors(addresses.low), splat(addresses.base as u32), splat(addresses.last));
    let at = each!(|part| _mm256_sub_epi32(low[part], base));
    *offsets = row(at);
    let mut wrong = each!(|part| {
        let beyond = _mm256_xor_si256(_mm256_max_epu32(at[part], last), last);
        let placed = _mm256_add_epi32(at[part], splat(addresses.start));
        _mm256_or_si256(beyond, _mm256_and_si256(placed, splat(addresses.alignment_bits)))
    });
    if let Some(high) = addresses.high {
        let (high, if_borrowed) = (vectors(high), splat(((addresses.base >> 32) as u32).wrapping_add(1)));
        wrong = each!(|part| {
            let no_borrow = _mm256_cmpeq_epi32(_mm256_max_epu32(low[part], base), low[part]);
            _mm256_or_si256(wrong[part], _mm256_xor_si256(high[part], _mm256_add_epi32(if_borrowed, no_borrow)))
        });
    }
    zero_lanes(wrong) & lanes
}

#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub fn run_start(offsets: &Row, lanes: LaneMask, stride: u32) -> Option<u32> {
    let leader = lanes.lowest()? % LANES;
    let start = offsets[leader].wrapping_sub(leader as u32 * stride);
    let first =
        _mm256_add_epi32(splat(start), _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), splat(stride)));
    let offsets = vectors(offsets);
    let astray =
        each!(|part| _mm256_xor_si256(offsets[part], _mm256_add_epi32(first, splat(8 * part as u32 * stride))));
    zero_lanes(astray).covers(lanes).then_some(start)
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn are_consecutive(low: &Row, high: Option<&Row>) -> bool {
    const STEPS: Row = {
        let (mut steps, mut lane) = (Row::ZERO, 0);
        while lane < LANES {
            steps.0[lane] = 4 * lane as u32;
            lane += 1;
        }
        steps
    };
    let astray =
        each!(|part| _mm256_xor_si256(vectors(low)[part], _mm256_add_epi32(splat(low[0]), vectors(&STEPS)[part])));
    all_zero(astray)
        && low[0] < low[LANES - 1]
        && high.is_none_or(|high| all_zero(each!(|part| _mm256_xor_si256(vectors(high)[part], splat(high[0])))))
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn write_run(words: &[AtomicU32; LANES], values: &Row) {
    for (eight, vector) in words.as_chunks::<8>().0.iter().zip(vectors(values)) {
        // SAFETY: it writes just these eight, and atomics may be written through a shared reference.
        unsafe {
            asm!("vmovdqu [{}], {}", in(reg) eight.as_ptr(), in(ymm_reg) vector, options(nostack, preserves_flags))
        };
    }
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn gather(words: Words, offsets: &Row, word: usize, lanes: LaneMask, target: &mut Row) {
    let (start, count) = words.span();
    let Some(last) = count.checked_sub(word + 1) else { return };
    let firsts = each!(|part| offsets[8 * part] as usize / 4);
    let furthest = firsts[0].max(firsts[1]).max(firsts[2].max(firsts[3]));
    let (starts, steps) = (each!(|part| start.wrapping_add(word + firsts[part])), steps(offsets));
    if furthest <= last && all_zero(steps) {
        // SAFETY: the word at each start is in bounds.
        return write!(target, each!(|part| unsafe { vector_from!("vpbroadcastd", starts[part]) }), lanes);
    }
    if furthest + 7 <= last && are_word_steps(steps) {
        // SAFETY: eight words from each start are in bounds.
        return write!(target, each!(|part| unsafe { vector_from!("vmovdqu", starts[part]) }), lanes);
    }
    let (last, offsets, chosen) = (splat(last.min(i32::MAX as usize) as u32), vectors(offsets), signs(lanes));
    let mut loaded = vectors(target);
    for part in (0..4).filter(|part| lanes.0 >> (8 * part) & 0xff != 0) {
        let indices = _mm256_min_epu32(_mm256_srli_epi32::<2>(offsets[part]), last);
        // SAFETY: `word` plus any of the indices is in bounds.
        unsafe {
            asm!(
                "vpgatherdd {loaded}, [{start} + 4*{indices}], {chosen}",
                loaded = inout(ymm_reg) loaded[part],
                start = in(reg) start.add(word),
                indices = in(ymm_reg) indices,
                chosen = inout(ymm_reg) chosen[part] => _,
                options(nostack, readonly, preserves_flags),
            );
        }
    }
    *target = row(loaded);
}

/// Most loads are, for each eight lanes, either one address or eight consecutive words. Those need no gather.
#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub fn load(words: Words, base: u64, load: WordLoad, registers: &mut Registers, lanes: LaneMask) -> bool {
    let Some(addresses) = load.addresses(words, base, registers) else { return false };
    let firsts = each!(|part| addresses.low[8 * part].wrapping_sub(base as u32));
    let furthest = firsts[0].max(firsts[1]).max(firsts[2].max(firsts[3]));
    let is_near = addresses.high.is_none_or(|high| {
        let high = vectors(high);
        (base as u32).checked_add(addresses.last).is_some()
            && all_zero(each!(|part| _mm256_xor_si256(high[part], splat((base >> 32) as u32))))
    });
    if is_near
        && furthest <= addresses.last
        && (firsts[0] | firsts[1] | firsts[2] | firsts[3]) & addresses.alignment_bits == 0
    {
        let starts = each!(|part| words.span().0.wrapping_byte_add(firsts[part] as usize));
        let steps = steps(addresses.low);
        if let [result] = *load.results
            && addresses.last - furthest >= 28
            && are_word_steps(steps)
        {
            // SAFETY: eight words from each start are in bounds.
            write!(&mut registers[result], each!(|part| unsafe { vector_from!("vmovdqu", starts[part]) }), lanes);
            return true;
        }
        if all_zero(steps) {
            for (word, &result) in load.results.iter().enumerate() {
                // SAFETY: the whole access from each start is in bounds.
                let loaded = each!(|part| unsafe { vector_from!("vpbroadcastd", starts[part].add(word)) });
                write!(&mut registers[result], loaded, lanes);
            }
            return true;
        }
    }
    load_scattered(words, base, load, registers, lanes)
}

#[inline(never)]
#[target_feature(enable = "avx2,bmi1")]
fn load_scattered(words: Words, base: u64, load: WordLoad, registers: &mut Registers, lanes: LaneMask) -> bool {
    let mut at = Row::ZERO;
    let fits =
        load.addresses(words, base, registers).is_some_and(|addresses| offsets(&addresses, lanes, &mut at) == lanes);
    if fits {
        for (word, &result) in load.results.iter().enumerate() {
            gather(words, &at, word, lanes, &mut registers[result]);
        }
    }
    fits
}

#[inline]
#[target_feature(enable = "avx2,bmi1")]
pub fn store_run(words: &mut [u32], base: u32, addresses: &Row, values: &Row, lanes: LaneMask) -> bool {
    let Some(start) = run_start(addresses, lanes, 4).map(|start| start.wrapping_sub(base) as usize) else {
        return false;
    };
    match words.get_mut(start / 4..).and_then(<[u32]>::first_chunk_mut) {
        Some(run) if start % 4 == 0 => {
            let mut merged = Row(*run);
            write!(&mut merged, vectors(values), lanes);
            *run = merged.0;
            true
        }
        _ => portable::store_run(words, base, addresses, values, lanes),
    }
}
