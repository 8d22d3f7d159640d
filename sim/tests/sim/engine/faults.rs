use warplens_sim::{FindingKind, Status};

use super::test;

#[test]
fn a_bad_access_names_the_lane_the_line_and_the_buffer() {
    let cases = [
        ("ld.global.u32 %x, [%out+8];", "lane 30 read 4 bytes out of bounds, at offset 128 of argument 0 (128 bytes)"),
        ("st.u32 [%out-4], 1;", "lane 0 wrote 4 bytes out of bounds, at offset -4 of argument 0 (128 bytes)"),
        ("mov.u64 %rd1, 0; ld.u8 %x, [%rd1];", "lane 0 read 1 byte out of bounds, at a null pointer"),
    ];
    for (body, message) in cases {
        assert_eq!(test(body).stops(FindingKind::OutOfBounds), format!("{message}\n2:"));
    }
    assert!(test("ld.shared.u32 %x, [cell+256];").stops(FindingKind::OutOfBounds).contains("offset 256 of `cell`"));
    assert!(test("ld.global.u64 %rd1, [%out];").stops(FindingKind::Misaligned).starts_with("lane 1 read 8 bytes"));
}

#[test]
fn the_step_limit_is_exact() {
    let counted = test("AGAIN: add.u32 %x, %x, 1; bar.sync 0; setp.lt.u32 %p, %x, 50; @%p bra AGAIN;").shaped(1, 64);
    let steps = counted.report().warp_instructions;
    counted.clone().with(|options| options.max_steps = steps).gives(|_| 50);
    for limit in [1, 100, steps - 1] {
        let report = counted.clone().with(|options| options.max_steps = limit).report();
        assert_eq!((report.status, report.warp_instructions), (Status::OutOfSteps, limit));
    }
}

#[test]
fn a_loop_that_waits_for_the_clock_is_no_deadlock() {
    let body = "mov.u32 %r1, %clock; WAIT: mov.u32 %x, %clock; sub.u32 %x, %x, %r1; setp.lt.u32 %p, %x, 2000000; \
                mov.u32 %x, 7; @%p bra WAIT;";
    [false, true].into_iter().for_each(|timed| test(body).with(|options| options.timed = timed).gives(|_| 7));
}

/// `a` has 6 words, and lies before `b` and `c`, which have 8.
fn with_arrays(body: &str) -> Vec<FindingKind> {
    let arrays = ".shared .align 16 .b32 a[6]; .shared .b32 b[8], c[8];
        st.shared.v2.u32 [a + 16], {0, 0}; st.shared.u32 [b], 0; st.shared.u32 [c], 0;";
    test(&format!("{arrays} {body}")).shaped(1, 1).errors()
}

#[test]
fn a_vector_load_may_leave_its_variable_only_where_it_is_unused() {
    let using =
        |element| with_arrays(&format!("ld.shared.v4.u32 {{%r1, %r2, %r3, %r4}}, [a + 16]; mov.u32 %x, {element};"));
    assert_eq!((using("%r2"), using("%r3")), (vec![], vec![FindingKind::OutOfBounds]));
}

#[test]
fn a_pointer_into_either_of_two_variables_must_stay_in_one() {
    let either = "mov.u32 %r1, a; mov.u32 %r2, b; setp.eq.u32 %p, %t, 0; selp.u32 %r3, %r2, %r1, %p;";
    let at = |offset| with_arrays(&format!("{either} st.shared.u32 [%r3 + {offset}], 1;"));
    assert_eq!((at(28), at(32)), (vec![], vec![FindingKind::OutOfBounds]));
}
