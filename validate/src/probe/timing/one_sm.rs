//! The studies of one SM. Each kernel is a body in one frame, which times it.

use std::rc::Rc;

use super::study::{Kernel, Part, Reading, Statistic, Study, looped};

/// How often a kernel repeats what it measures.
const REPEATS: usize = 32;
/// Independent values, for kernels that measure a rate.
const CHAINS: usize = 4;

/// The function that `CALL` calls, and the table of constants.
pub const PRELUDE: &str = ".const .align 4 .b32 table[4];
.func (.param .b32 result) square(.param .b32 value) {
    .reg .b32 %value;
    ld.param.b32 %value, [value];
    mul.lo.u32 %value, %value, %value;
    st.param.b32 [result], %value;
    ret;
}";

const LOGIC: &str = "shf.l.wrap.b32 %x$, %x$, %lane, %x$;";
const MULTIPLY: &str = "mad.lo.u32 %x$, %x$, %x$, %x$;";
pub const FLOAT: &str = "fma.rn.f32 %x$, %x$, %x$, %x$;";
const HALF: &str = "fma.rn.f16x2 %x$, %x$, %x$, %x$;";
const DOUBLE: &str = "fma.rn.f64 %d$, %d$, %d$, %d$;";
const COUNT: &str = "popc.b32 %x$, %x$;";
const LOAD: &str = "add.u32 %t, %x$, %cell; ld.volatile.shared.u32 %x$, [%t];";
const CONFLICTING_LOAD: &str = "add.u32 %t, %x$, %column; ld.volatile.shared.u32 %x$, [%t];";
const CALL: &str = "{ .param .b32 value; .param .b32 result; st.param.b32 [value], %x0;
    call.uni (result), square, (value); ld.param.b32 %x0, [result]; }";
const STORE: &str = "st.volatile.shared.u32 [%cell], %zero;";
const WIDE_STORE: &str = "st.volatile.shared.v4.u32 [%wide_cell], {%x0, %x1, %x2, %x3};";
/// In a body, this stops the clock early. Otherwise it stops once the body's results have come.
const STOP: &str = "mov.u32 %stop, %clock;";

/// `instruction`, with `$` for its value, on one value over and over.
pub fn chain(instruction: &str) -> String {
    format!("{}\n", instruction.replace('$', "0")).repeat(REPEATS)
}

/// Likewise so many times, on several values in turn.
pub fn run_of(count: usize, instruction: &str) -> String {
    (0..count).map(|index| instruction.replace('$', &(index % CHAINS).to_string()) + "\n").collect()
}

pub fn stream(instruction: &str) -> String {
    run_of(2 * REPEATS, instruction)
}

/// Only lanes from `first` to before `end` go round an inner loop, which keeps the branch from becoming predicates.
fn for_lanes(label: &str, [first, end]: [u32; 2], body: &str) -> String {
    format!(
        "sub.u32 %t, %lane, {first};
        setp.ge.u32 %p, %t, {};
        @%p bra {label}_joined;
        {}{body}
        {label}_joined: mad.lo.u32 %x0, %x0, %x0, %x0;\n",
        end - first,
        looped(label, "1", "mad.lo.u32 %x0, %x0, %x0, %zero;")
    )
}

/// Times `body`, which works on `%x0` to `%x3`. They start as zeros that the compiler can't see, as does `%zero`. It
/// runs three times, and the last, with warm caches, counts. `%knob` is the reading's value.
pub fn timed(part: Part, name: &str, warps: u32, body: &str) -> Reading {
    let keep = "mov.b64 {%v0, %v1}, %d0; mov.b64 {%v2, %t}, %d1; xor.b32 %v0, %v0, %v2; mov.b64 {%v2, %t}, %d2;
        xor.b32 %v0, %v0, %v2; mov.b64 {%v2, %t}, %d3; xor.b32 %v0, %v0, %v2;";
    let start_value =
        |index| format!("ld.volatile.shared.u32 %x{index}, [%cell]; mov.b64 %d{index}, {{%x{index}, %x{index}}};\n");
    let pass = format!(
        "bar.sync 0;
        ld.volatile.shared.u32 %t, [%cell];
        mov.u32 %start, %clock;
        {}{body}
        {}
        xor.b32 %v0, %v0, %x0; xor.b32 %v0, %v0, %x1; xor.b32 %v0, %v0, %x2; xor.b32 %v0, %v0, %x3;
        st.volatile.shared.u32 [%cell + 4096], %v0;
        bar.sync 0;
        ld.volatile.shared.u32 %t, [%cell];
        {}",
        (0..CHAINS).map(start_value).collect::<String>(),
        if body.contains("%d") { keep } else { "mov.u32 %v0, 0;" },
        if body.contains(STOP) { "" } else { STOP },
    );
    let entry = format!(
        ".visible .entry {name}(.param .u64 cycles, .param .u64 input, .param .u32 knob) {{
        .shared .align 128 .b32 cells[1056];
        .reg .b32 %x<4>, %v<4>, %t, %zero, %knob, %thread, %lane, %hidden_lane, %cell, %wide_cell, %column;
        .reg .b32 %start, %stop;
        .reg .b64 %d<4>, %input, %address;
        .reg .pred %p, %never;
        ld.param.u32 %knob, [knob];
        ld.param.u64 %input, [input];
        cvta.to.global.u64 %input, %input;
        ld.global.u32 %zero, [%input];
        setp.ne.u32 %never, %zero, 0;
        mov.u32 %stop, 0;
        mov.u32 %thread, %tid.x;
        and.b32 %lane, %thread, 31;
        add.u32 %hidden_lane, %lane, %zero;
        mov.u32 %t, cells;
        mad.lo.u32 %cell, %lane, 4, %t;
        mad.lo.u32 %wide_cell, %lane, 16, %t;
        mad.lo.u32 %column, %lane, 128, %t;
        st.shared.u32 [%cell], %zero;
        st.shared.u32 [%column], %zero;
        {}
        ld.param.u64 %address, [cycles];
        cvta.to.global.u64 %address, %address;
        sub.u32 %t, %stop, %start;
        setp.eq.u32 %p, %thread, 0;
        @%p st.global.u32 [%address], %t;
        ret;
        }}\n",
        looped("pass", "3", &pass)
    );
    let kernel = Rc::new(Kernel { name: name.into(), part, entry });
    let (threads, buffers) = (32 * warps, vec![1, 2048]);
    Reading { kernel, blocks: 1, threads, shared: 0, buffers, values: vec![0], statistic: Statistic::MEDIAN }
}

fn on_sm(name: &str, warps: u32, body: &str) -> Reading {
    timed(Part::OneSm, name, warps, body)
}

/// The reading once for each value of its `%knob`.
pub fn with_knobs(reading: &Reading, knobs: &[u32]) -> Vec<Reading> {
    knobs.iter().map(|&knob| Reading { values: vec![knob], ..reading.clone() }).collect()
}

/// A study of one number by one kernel.
fn single(rule: &'static str, number: &'static [&'static str; 1], warps: u32, body: &str) -> Study {
    Study::new(rule, number, [on_sm(&format!("{rule}_{}", number[0]).replace('-', "_"), warps, body)])
}

/// Likewise for a number that stands in for the compiler's own schedule.
fn unassembled(rule: &'static str, number: &'static [&'static str; 1], body: &str) -> Study {
    Study::new(rule, number, [timed(Part::Unassembled, &format!("wait_{}", number[0]), 1, body)])
}

/// The time to issue so many of an instruction, with none waiting for another. An assembler spaces one warp's out, so
/// the longest also runs in enough warps to fill a queue.
fn bursts(name: &str, lengths: &[usize], instruction: &str) -> Vec<Reading> {
    let burst = |&length: &usize| {
        let each = |index| format!("add.u32 %r{index}, %x0, {index};\n");
        let issue = |index: usize| instruction.replace('$', &index.to_string()) + "\n";
        let keep = |index| format!("xor.b32 %x1, %x1, %r{index};\n");
        let [each, issue, keep] =
            [&each as &dyn Fn(usize) -> String, &issue, &keep].map(|it| String::from_iter((0..length).map(it)));
        // The store keeps the operands ahead of the clock's new start.
        let body = format!(
            "{{ .reg .b32 %r<{length}>;\n{each}{keep}st.volatile.shared.u32 [%cell + 4096], %x1;
            mov.u32 %start, %clock;\n{issue}{STOP}\n{keep}}}"
        );
        on_sm(&format!("{name}_burst_{length}"), 1, &body)
    };
    let alone = Vec::from_iter(lengths.iter().map(burst));
    let crowds =
        alone.last().into_iter().flat_map(|last| [8, 16].map(|warps| Reading { threads: 32 * warps, ..last.clone() }));
    alone.iter().cloned().chain(crowds).collect()
}

fn logic(capability: u32) -> &'static str {
    if capability >= 32 { LOGIC } else { "shl.b32 %x$, %x$, %x$;" }
}

/// Chains of dependent instructions.
pub fn latencies(capability: u32) -> Vec<Study> {
    let latency = |number, instruction| unassembled("timing-latency", number, &chain(instruction).repeat(3));
    let warp_wide = match capability {
        70.. => "match.any.sync.b32 %x$, %x$, -1;",
        _ => "mov.u32 %t, table; add.u32 %t, %t, %x$; ld.const.u32 %x$, [%t];",
    };
    let barriers = |warps| on_sm(&format!("barriers_{warps}"), warps, &chain("bar.sync 0;"));
    let after_barrier = |sums: usize| {
        let body = format!("bar.sync 0; {}{STORE}", format!("{}\n", LOGIC.replace('$', "0")).repeat(sums));
        on_sm(&format!("after_barrier_{sums}"), 1, &chain(&body.replace("%zero", "%x0")))
    };
    vec![
        single("timing-shared", &["latency"], 1, &chain(LOAD)),
        latency(&["integer"], logic(capability)),
        latency(&["multiply"], MULTIPLY),
        latency(&["float"], FLOAT),
        latency(&["half"], HALF).since(53),
        latency(&["double"], DOUBLE),
        single("timing-latency", &["special"], 1, &chain(COUNT)),
        latency(&["emulated"], "or.b32 %t, %x$, 3; div.u32 %x$, %zero, %t;"),
        single("timing-shared", &["pass_cycles"], 1, &chain(CONFLICTING_LOAD)),
        single("timing-shared", &["pipelines"], 8, &chain(CONFLICTING_LOAD)),
        single("timing-warp-wide", &["latency"], 1, &chain(warp_wide).repeat(3)),
        single("timing-warp-wide", &["round"], 1, &chain("add.u32 %t, %x$, %lane; match.any.sync.b32 %x$, %t, -1;"))
            .since(70),
        single("timing-warp-wide", &["uniform_result"], 1, &chain("redux.sync.add.u32 %x$, %x$, -1;")).since(80),
        Study::new("timing-warp-wide", &["barrier"], [barriers(1)]),
        Study::new("timing-warp-wide", &["interval"], [barriers(16)]),
        Study::new("timing-warp-wide", &["barrier_shadow"], [0, 1, 2, 4].map(after_barrier))
            .of_machine_code()
            .since(50),
    ]
}

/// Many warps that issue as fast as they can.
pub fn rates(capability: u32) -> Vec<Study> {
    let logic = logic(capability);
    let pipe = |number, instruction| single("timing-pipes", number, 16, &stream(instruction));
    let floats = [Some(("floats", FLOAT)), (capability >= 70).then_some(("halves", HALF))];
    let floats = floats.into_iter().flatten().map(|(name, instruction)| on_sm(name, 16, &stream(instruction)));
    let mixed = stream(&format!("{logic} {FLOAT}"));
    let young_factors = |age: usize| {
        let body = format!("{logic}{} mul.hi.u32 %x0, %x0, %x0;", LOGIC.replace('$', "1").repeat(age));
        on_sm(&format!("young_factors_{age}"), 1, &chain(&body))
    };
    let race = on_sm("race", 8, &format!("{}{STOP}", run_of(REPEATS, &format!("{logic} {FLOAT}"))));
    vec![
        Study::new("timing-issue", &["sub_cores"], [1, 2, 4, 8, 16].map(|warps| on_sm("mixed", warps, &mixed))),
        pipe(&["integer"], logic),
        pipe(&["multiply"], MULTIPLY),
        pipe(&["wide_multiply"], "mul.hi.u32 %x$, %x$, %x$;"),
        Study::new("timing-pipes", &["float_pipes", "float"], floats),
        pipe(&["double"], DOUBLE),
        pipe(&["special"], COUNT),
        Study::new("timing-pipes", &["wide_factor_age"], [0, 1].map(young_factors)).of_machine_code().since(50),
        Study::new("timing-pipes", &["uniform"], [8, 16].map(|warps| on_sm("uniform", warps, &uniform_stream())))
            .of_machine_code()
            .since(75),
        Study::new("timing-issue", &["register_banks"], [2, 3].map(|sources| many_registers(sources, capability)))
            .of_machine_code()
            .since(50),
        Study::new(
            "timing-issue",
            &["yield_delay"],
            [8, 12, 16, 32].map(|warps| Reading { threads: 32 * warps, ..race.clone() }),
        )
        .of_machine_code()
        .since(50),
    ]
}

/// Arithmetic that an assembler gives to the uniform pipe, since it starts from the clock.
fn uniform_stream() -> String {
    let start = run_of(CHAINS, "add.u32 %u$, %start, $;");
    let work = run_of(REPEATS, "xor.b32 %u$, %u$, %knob; add.u32 %u$, %u$, %knob;");
    format!("{{ .reg .b32 %u<4>; {start}{work}{} }}", run_of(CHAINS, "xor.b32 %x$, %x$, %u$;"))
}

/// Instructions that each read so many different registers, none of which the last one read.
fn many_registers(sources: usize, capability: u32) -> Reading {
    const REGISTERS: usize = 13;
    let instruction = |index: usize| {
        let [a, b, c] = [0, 4, 8].map(|offset| (index + offset) % REGISTERS);
        match (sources, index.is_multiple_of(2) || capability < 70) {
            (2, true) => format!("add.rn.f32 %r{a}, %r{a}, %r{b};\n"),
            (2, false) => format!("shl.b32 %r{a}, %r{a}, %r{b};\n"),
            (_, true) => format!("fma.rn.f32 %r{a}, %r{b}, %r{c}, %r{a};\n"),
            (_, false) => format!("shf.l.wrap.b32 %r{a}, %r{b}, %r{c}, %r{a};\n"),
        }
    };
    let start: String = (0..REGISTERS).map(|index| format!("add.u32 %r{index}, %x0, {index};\n")).collect();
    let keep: String = (0..REGISTERS).map(|index| format!("xor.b32 %x1, %x1, %r{index};\n")).collect();
    let work: String = (0..8 * REGISTERS).map(instruction).collect();
    on_sm(&format!("sources_{sources}"), 8, &format!("{{ .reg .b32 %r<{REGISTERS}>; {start}{work}{keep} }}"))
}

pub fn queues() -> Vec<Study> {
    let narrow = "match.any.sync.b32 %r$, %r$, -1;";
    let stores = |(name, length, store)| on_sm(name, 1, &format!("{}{STOP}", run_of(length, store)));
    let conflicting = "st.volatile.shared.u32 [%column], %zero;";
    let memory = [
        ("stores_16", 16, STORE),
        ("stores_32", 32, STORE),
        ("wide_stores_8", 8, WIDE_STORE),
        ("wide_stores_32", 32, WIDE_STORE),
    ];
    let warp_wide = bursts("narrow", &[3, 5, 8, 12], narrow);
    vec![
        single("timing-queues", &["operand"], 1, &chain(STORE).repeat(2)),
        Study::new("timing-queues", &["memory_depth", "memory_release"], memory.map(stores)).indirect(),
        Study::new("timing-queues", &["memory_buffer"], [stores(("conflicting_stores", 64, conflicting))]),
        Study::new(
            "timing-queues",
            &["special_depth", "special_release"],
            bursts("special", &[2, 3, 4, 6, 12], "popc.b32 %r$, %r$;"),
        )
        .indirect(),
        Study::new("timing-queues", &["warp_wide_depth", "warp_wide_release"], warp_wide).indirect().since(70),
    ]
}

pub fn branches() -> Vec<Study> {
    let repeated = |body: &str| looped("outer", "16", body);
    let branch = |number, warps, body: &str| single("timing-branches", number, warps, &repeated(body));
    let multiply = MULTIPLY.replace('$', "0");
    let parting = |lanes: u32| {
        let body = format!("{STOP}{}", looped("side", "1", &multiply));
        let test = format!("setp.ge.u32 %p, %hidden_lane, {lanes}; mov.u32 %start, %clock;");
        on_sm(&format!("parting_{lanes}"), 1, &format!("{test} @%p bra joined; {body} joined: {multiply}"))
    };
    vec![
        branch(&["taken"], 1, &multiply),
        unassembled("timing-latency", &["predicate"], &repeated(&multiply)),
        branch(&["converge"], 1, &for_lanes("inner", [0, 32], "").replace("%lane", "%hidden_lane")),
        Study::new("timing-branches", &["diverged"], [8, 16].map(parting)).indirect(),
        branch(&["switch"], 1, &for_lanes("inner", [0, 16], "")),
        branch(&["far_switch"], 1, &for_lanes("half", [0, 16], &for_lanes("quarter", [0, 8], ""))),
        Study::new("timing-fetch", &["contention"], [8, 16].map(|warps| on_sm("loops", warps, &repeated(&multiply))))
            .of_machine_code()
            .since(70),
        branch(&["interval"], 32, &for_lanes("inner", [0, 16], "")),
        branch(&["register"], 1, CALL),
    ]
}

/// Loads that hit in L1, and loads that one SM sends to L2.
pub fn loads() -> Vec<Study> {
    let loads = |form: &str, stride: u32, apart: usize| {
        let load = |index| match form.ends_with("v4") {
            true => format!(
                "ld.global.{form}.u32 {{%v0, %v1, %v2, %v3}}, [%address + {}];
                xor.b32 %v0, %v0, %v1; xor.b32 %v2, %v2, %v3; xor.b32 %v0, %v0, %v2; xor.b32 %x0, %x0, %v0;\n",
                index * apart
            ),
            false => format!("ld.global.{form}.u32 %v0, [%address + {}]; xor.b32 %x0, %x0, %v0;\n", index * apart),
        };
        let index = if form.ends_with("v4") { "%thread" } else { "%lane" };
        let loads = String::from_iter((0..REPEATS).map(load));
        format!("add.u32 %t, {index}, %x1; mad.wide.u32 %address, %t, {stride}, %input;\n{loads}")
    };
    let wide = Reading { buffers: vec![1, 1 << 16], ..on_sm("wide_loads", 16, &loads("cg.v4", 16, 16 * 32 * 16)) };
    vec![
        single(
            "timing-global",
            &["l1_latency"],
            1,
            &chain("mad.wide.u32 %address, %x$, 4, %input; ld.global.ca.u32 %x$, [%address];"),
        ),
        single("timing-l1", &["least_passes"], 16, &loads("ca", 4, 128)),
        single("timing-l1", &["tag_banks"], 8, &loads("ca", 132, 4)),
        Study::new("timing-global", &["l2_bytes_per_cycle"], [wide]),
    ]
}
