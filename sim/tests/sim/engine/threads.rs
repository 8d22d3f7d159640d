//! Results are the same on any number of host threads, and in compiled code.

use warplens_sim::FastPath;

use super::test;

/// Each thread does `update` 200 times, with the round in `%r1` and a number of its own in `%r2` and `%rd1`.
fn repeated(update: &str) -> String {
    format!(
        "AGAIN: mad.lo.u32 %r2, %r0, 2654435761, %r1; mul.wide.s32 %rd1, %r2, 77; {update}
         add.u32 %r1, %r1, 1; setp.lt.u32 %p, %r1, 200; @%p bra AGAIN;"
    )
}

#[test]
fn no_update_is_lost() {
    let narrow = ["add.u32", "min.s32", "max.u32", "xor.b32"].map(|form| format!("red.global.{form} [%all+8], %r2;"));
    let wide = ["add.u64", "max.s64"].map(|form| format!("red.global.{form} [%all+8], %rd1;"));
    for update in narrow.into_iter().chain(wide) {
        let words = |jobs, final_state| {
            let launch = test(&format!("{} exit;", repeated(&update))).shaped(12, 32);
            let report = launch.with(|options| (options.jobs, options.final_state) = (jobs, final_state)).report();
            report.buffers[0].buffer.words()
        };
        let in_order = words(1, true);
        assert!(in_order[2] != 0 && words(4, false) == in_order && words(4, true) == in_order, "{update}");
    }
}

#[test]
fn a_thread_reads_its_own_updates() {
    let body = repeated("red.global.add.u32 [%out], 1;") + "ld.global.u32 %x, [%out]; add.u32 %x, %x, %t;";
    test(&body).shaped(12, 32).with(|options| options.jobs = 4).gives(|thread| 200 + thread % 32);
}

#[test]
fn updates_at_both_ends_of_a_large_buffer_are_kept() {
    const THREADS: u32 = 1040 * 1024;
    let body = format!(
        "and.b32 %r1, %t, 1; mad.wide.u32 %rd1, %r1, {}, %all; red.global.add.u32 [%rd1], 1; exit;",
        4 * (THREADS - 1)
    );
    let is_an_end = |thread| thread == 0 || thread == THREADS - 1;
    let launch = test(&body).shaped(THREADS / 1024, 1024).with(|options| options.jobs = 3);
    launch.gives(|thread| if is_an_end(thread) { THREADS / 2 } else { 0 });
}

/// A warp's turn can end at a loop's branch even if no lane takes it.
#[test]
fn warps_take_the_same_turns_in_compiled_code() {
    let race = "setp.ge.u32 %q, %t, 4096; OUTER: ld.global.u32 %x, [%all]; add.u32 %x, %x, 1;
        INNER: add.u32 %r1, %r1, 1; @%q st.global.u32 [%out], %r1; @%q bra INNER;
        st.global.u32 [%all], %x; setp.lt.u32 %p, %r1, 9000; @%p bra OUTER;";
    let with = |fast_path| test(race).shaped(1, 64).with(|options| options.fast_path = fast_path).report().buffers;
    assert_eq!(with(FastPath::Always), with(FastPath::Off));
}
