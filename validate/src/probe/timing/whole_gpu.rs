//! The studies of the block scheduler and the memory system.
//!
//! SMs' clocks don't agree, so each reading is a difference on one SM. The memory kernels work on a variable of their
//! module, which costs a recording nothing, and they start with none of it in L2: the device sees to that, and so does
//! the timing model, for a kernel whose blocks poll global memory.

use std::rc::Rc;

use warplens_sim::Chip;

use super::study::{Kernel, Part, Reading, Statistic, Study, looped};

const KIB: u32 = 1 << 10;
/// The accesses that each thread of a sweep has in flight.
const AT_ONCE: u32 = 4;
/// Enough to keep one slice busy.
const FEW_SMS: u32 = 8;

/// Some chips' profiles don't know their L2, and a reading's offsets have 32 bits.
fn l2_bytes(chip: &Chip) -> u32 {
    chip.l2_bytes.clamp(256 * KIB, 1 << 30)
}

pub fn prelude(chip: &Chip) -> String {
    let bytes = (u64::from(l2_bytes(chip)) * 5 / 2).max(u64::from(chip.sm_count) * 512 * 1024).max(4 << 20);
    format!(".global .align 128 .b32 gates[64];\n.global .align 4096 .b8 arena[{bytes}];")
}

/// A kernel with these parameters after `cycles`, each in a register of its name. `%address` starts at the arena.
fn kernel(name: &str, parameters: &[&str], body: &str) -> Rc<Kernel> {
    let declared: String = parameters.iter().map(|name| format!(", .param .u32 {name}")).collect();
    let loaded: String =
        parameters.iter().map(|it| format!(".reg .b32 %{it}; ld.param.u32 %{it}, [{it}];\n")).collect();
    let entry = format!(
        ".visible .entry {name}(.param .u64 cycles{declared}) {{
        .shared .align 128 .b32 cells[64];
        .reg .b32 %v<16>, %t, %zero, %thread, %block, %start, %stop, %sum;
        .reg .b64 %arena, %address, %out, %wide;
        .reg .pred %p;
        {loaded}
        ld.param.u64 %out, [cycles];
        cvta.to.global.u64 %out, %out;
        mov.u64 %arena, arena;
        mov.u32 %thread, %tid.x;
        mov.u32 %block, %ctaid.x;
        mov.u32 %zero, %ctaid.y;
        mov.u32 %sum, 0;
        {body}
        ret;
        }}\n"
    );
    Rc::new(Kernel { name: name.into(), part: Part::Memory, entry })
}

/// Waits for the grid's other blocks to come as far, but only for a while. `gate` is 0 or 1.
fn meeting(gate: &str) -> String {
    let poll = "ld.volatile.global.u32 %t, [%wide]; setp.ge.u32 %p, %t, %v0; @%p bra met;";
    format!(
        "setp.ne.u32 %p, %thread, 0;
        @%p bra met;
        mov.u64 %wide, gates;
        mad.wide.u32 %wide, {gate}, 128, %wide;
        mov.u32 %v0, %nctaid.x;
        red.global.add.u32 [%wide], 1;
        {}
        met: bar.sync 0;\n",
        looped("tries", "64", poll)
    )
}

/// One thread times each of `count` accesses, `stride` bytes apart. Unless `lead` is all ones, it first loads a word
/// untimed, and the timed access is `lead` bytes past that.
fn chase(name: &str, setup: &str, access: &str) -> impl Fn(u32, u32, Option<u32>) -> Reading + use<> {
    let step = format!(
        "mov.u32 %t, 0;
        setp.ne.u32 %p, %lead, -1;
        @%p ld.global.cg.u32 %t, [%arena];
        @%p add.u32 %t, %t, %lead;
        mad.wide.u32 %address, %t, 1, %arena;
        st.volatile.shared.u64 [cells], %address;
        mov.u32 %start, %clock;
        {access}
        st.volatile.shared.u32 [cells], %t;
        mov.u32 %stop, %clock;
        sub.u32 %t, %stop, %start;
        st.global.u32 [%out], %t;
        add.u64 %out, %out, 4;
        mad.wide.u32 %arena, %stride, 1, %arena;"
    );
    let body = format!("{}{setup}{}", meeting("%zero"), looped("steps", "%count", &step));
    let kernel = kernel(name, &["count", "stride", "lead"], &body);
    move |count, stride, lead| {
        let (buffers, values) = (vec![count], vec![count, stride, lead.unwrap_or(u32::MAX)]);
        Reading {
            kernel: kernel.clone(),
            blocks: 1,
            threads: 1,
            shared: 0,
            buffers,
            values,
            statistic: Statistic::MEDIAN,
        }
    }
}

const BULK_SETUP: &str = "mov.u32 %v1, cells; mbarrier.init.shared.b64 [%v1 + 8], 1; fence.proxy.async;\n";

fn bulk_copy() -> String {
    let wait = "mbarrier.try_wait.parity.shared.b64 %p, [%v1 + 8], %sum; @%p bra copied;";
    format!(
        "mbarrier.arrive.expect_tx.shared.b64 _, [%v1 + 8], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%v1 + 128], [%address], 16, [%v1 + 8];
        {}
        copied: xor.b32 %sum, %sum, 1;",
        looped("waits", "10000", wait)
    )
}

/// Where a sweep's threads go: so many bytes on for each lane, warp, block and access, and for the second pass.
#[derive(Clone, Copy)]
struct Pattern {
    blocks: u32,
    warps: u32,
    lane: u32,
    warp: u32,
    block: u32,
    step: u32,
    rounds: u32,
    advance: u32,
}

impl Pattern {
    /// All of them go to the same place each time.
    fn in_place(blocks: u32, warps: u32, lane: u32, rounds: u32) -> Self {
        Self { blocks, warps, lane, warp: 0, block: 0, step: 0, rounds, advance: 0 }
    }

    /// No warp goes where any has been in that pass.
    fn through(blocks: u32, warps: u32, lane: u32, rounds: u32) -> Self {
        let warp = (32 * lane).max(128);
        Self { blocks, warps, lane, warp, block: warps * warp, step: blocks * warps * warp, rounds, advance: 0 }
    }

    /// Nor where the first pass went.
    fn cold(self) -> Self {
        Self { advance: self.step * AT_ONCE * self.rounds, ..self }
    }
}

/// Each block times the second of two passes, up to `ending`. In `access`, `$` numbers the four that are in flight.
/// Loads need no fence at their end, and one would empty L1.
fn sweep(name: &str, access: &str, ending: &str) -> impl Fn(Pattern) -> Reading + use<> {
    let each = |text: &str| String::from_iter((0..AT_ONCE).map(|index| text.replace('$', &index.to_string()) + "\n"));
    let round =
        each(&format!("{access} mad.wide.u32 %address, %step, 1, %address;")) + &each("xor.b32 %sum, %sum, %v$;");
    let pass = format!(
        "sub.u32 %v1, %pass, 1;
        {}
        and.b32 %t, %thread, 31;
        mad.wide.u32 %address, %t, %lane, %arena;
        shr.u32 %t, %thread, 5;
        mad.wide.u32 %address, %t, %warp, %address;
        mad.wide.u32 %address, %block, %block_bytes, %address;
        mad.wide.u32 %arena, %advance, 1, %arena;
        {}
        ld.volatile.shared.u32 %t, [cells];
        mov.u32 %start, %clock;
        {}
        {ending}
        st.volatile.shared.u32 [cells + 4], %sum;
        bar.sync 0;
        ld.volatile.shared.u32 %t, [cells];
        mov.u32 %stop, %clock;",
        meeting("%v1"),
        each("mov.u32 %v$, 0;"),
        looped("round", "%rounds", &round),
    );
    let body = format!(
        "{}
        sub.u32 %t, %stop, %start;
        mad.wide.u32 %out, %block, 4, %out;
        setp.eq.u32 %p, %thread, 0;
        @%p st.global.u32 [%out], %t;",
        looped("pass", "2", &pass)
    );
    let kernel = kernel(name, &["lane", "warp", "block_bytes", "step", "rounds", "advance"], &body);
    move |Pattern { blocks, warps, lane, warp, block, step, rounds, advance }| {
        let (buffers, values) = (vec![blocks], vec![lane, warp, block, step, rounds, advance]);
        Reading {
            kernel: kernel.clone(),
            blocks,
            threads: 32 * warps,
            shared: 0,
            buffers,
            values,
            statistic: Statistic::MEDIAN,
        }
    }
}

/// Single accesses, from the nearest slices to the furthest.
pub fn latencies() -> Vec<Study> {
    use Statistic::{Between, Percentile};
    // Each is in another page, and at another place in it.
    const APART: u32 = 4 * KIB + 256;
    let load = chase("load_latency", "", "ld.global.cg.u32 %t, [%address];");
    let atomic = chase("atomic_latency", "", "atom.global.add.u32 %t, [%address], %zero;")(128, APART, Some(0));
    let bulk = chase("bulk_latency", BULK_SETUP, &bulk_copy())(128, APART, Some(0));
    let (hits, misses) = (load(128, APART, Some(0)), load(1024, 640, None));
    let near_and_far = [10, 30, 70, 90].map(|percent| atomic.taking(Percentile(percent)));
    vec![
        Study::new("timing-l2", &["latency_spread"], [hits.taking(Between(10, 90))]),
        Study::new("timing-global", &["l2_latency"], [hits]),
        Study::new("timing-l2", &["partitions", "far_latency", "atomic_latency"], near_and_far),
        Study::new("timing-l1", &["bulk_latency"], [bulk]).since(90).indirect(),
        Study::new("timing-global", &["dram_latency"], [misses.taking(Percentile(25))]),
        Study::new("timing-dram", &["fetch_sectors"], [32, 96].map(|lead| load(32, APART, Some(lead)))),
    ]
}

/// Many accesses, which one part of the memory system holds up.
pub fn rates(chip: &Chip) -> Vec<Study> {
    let (sms, few) = (chip.sm_count, chip.sm_count.min(FEW_SMS));
    let cached = sweep("cached_loads", "ld.global.ca.u32 %v$, [%address];", "");
    let loads = sweep("loads", "ld.global.cg.u32 %v$, [%address];", "");
    let wide = "ld.global.cg.v4.u32 {%v$, %v4, %v5, %v6}, [%address];
        xor.b32 %v$, %v$, %v4; xor.b32 %v5, %v5, %v6; xor.b32 %v$, %v$, %v5;";
    let wide_loads = sweep("wide_loads", wide, "");
    let sums = sweep("sums", "red.global.add.u32 [%address], %thread;", "membar.gl;");
    let float_sums = sweep("float_sums", "red.global.add.f32 [%address], %zero;", "membar.gl;");

    // Few blocks of 32 warps fit an SM, so the driver sets little aside for their shared memory.
    let in_l1 =
        [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 15, 16, 20].map(|rounds| cached(Pattern::through(1, 32, 4, rounds)));
    let beside_shared =
        (2..=16).map(|rounds| Reading { shared: 40 * KIB, ..cached(Pattern::through(1, 1, 32, rounds)) });
    let burst = Pattern::through(1, 16, 128, 1);
    let l2 = |numbers, readings: &[Reading]| Study::new("timing-l2", numbers, readings.to_vec());
    vec![
        Study::new("timing-global", &["l1_kib"], in_l1),
        Study::new("timing-l1", &["shared_kib"], beside_shared).indirect(),
        Study::new("timing-l1", &["misses"], [burst, burst.cold()].map(&loads)).indirect(),
        l2(&["atomic_hundredths"], &[sums(Pattern::in_place(few, 1, 0, 4))]),
        l2(&["float_atomic_hundredths"], &[float_sums(Pattern::in_place(few, 1, 0, 4))]),
        Study::new("timing-global", &["dram_bytes_per_cycle"], [wide_loads(Pattern::through(sms, 16, 16, 2).cold())]),
    ]
}

/// Blocks that do nothing. Those within `edge` of either end of the grid note when they start.
pub fn blocks(chip: &Chip) -> Vec<Study> {
    const MOST_SMS: u32 = 256;
    let entry = format!(
        ".visible .entry starts(.param .u64 cycles, .param .u32 edge) {{
        .reg .b32 %t, %now, %edge, %block, %blocks;
        .reg .b64 %out;
        .reg .pred %p;
        mov.u32 %now, %clock;
        mov.u32 %t, %tid.x;
        setp.ne.u32 %p, %t, 0;
        @%p ret;
        ld.param.u32 %edge, [edge];
        mov.u32 %block, %ctaid.x;
        mov.u32 %blocks, %nctaid.x;
        sub.u32 %t, %blocks, %block;
        min.u32 %t, %t, %block;
        setp.gt.u32 %p, %t, %edge;
        @%p ret;
        ld.param.u64 %out, [cycles];
        cvta.to.global.u64 %out, %out;
        mov.u32 %t, %smid;
        and.b32 %t, %t, {};
        mad.wide.u32 %out, %t, {}, %out;
        red.global.max.u32 [%out], %now;
        not.b32 %now, %now;
        red.global.max.u32 [%out + 4], %now;
        ret;
        }}\n",
        MOST_SMS - 1,
        4 * Statistic::SPAN_WORDS,
    );
    let kernel = Rc::new(Kernel { name: "starts".into(), part: Part::Blocks, entry });
    let starts = |blocks: u32, threads, shared, edge| {
        let (kernel, buffers) = (kernel.clone(), vec![MOST_SMS * Statistic::SPAN_WORDS as u32]);
        Reading {
            kernel,
            blocks: blocks.min(chip.max_grid[0]),
            threads,
            shared,
            buffers,
            values: vec![edge],
            statistic: Statistic::Span,
        }
    };
    let (sms, wave) = (chip.sm_count, chip.sm_count * chip.max_blocks_per_sm);
    let one_at_a_time = starts(10 * sms, 32, chip.max_shared_per_block, 2 * sms);
    vec![
        Study::new("timing-blocks", &["restart"], [one_at_a_time]).indirect(),
        Study::new(
            "timing-blocks",
            &["interval_hundredths", "head_start_percent"],
            [1, 4].map(|waves| starts(waves * wave, 32, 0, wave)),
        )
        .indirect(),
    ]
}
