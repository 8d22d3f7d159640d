//! Machine code against what real GPUs did with it.

use std::collections::BTreeMap;

use warplens_sim::{Argument, Buffer, ElementType, Module, Shape, Status};

use super::{buffer, run, run_listing};

fn lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with('#')).collect()
}

fn hex_words(text: &str) -> Vec<u32> {
    text.split(' ').map(|word| u32::from_str_radix(word, 16).unwrap()).collect()
}

#[test]
fn kernels_give_the_recorded_words() {
    for line in lines(include_str!("recorded.txt")) {
        let [name, grid, block, words] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let path = format!("{}/tests/sim/sass/{name}.sass", env!("CARGO_MANIFEST_DIR"));
        let module = Module::from_sass(name, &std::fs::read_to_string(path).unwrap()).unwrap();
        let mut shape = Shape::default();
        (shape.grid[0], shape.block[0]) = (grid.parse().unwrap(), block.parse().unwrap());
        let (input, words) = (Buffer::new(ElementType::U32, include_bytes!("input.bin").into()), hex_words(words));
        let arguments = vec![Argument::Buffer(input), buffer(&vec![0; words.len()])];
        let report = run(&module, &format!("sm_{}", module.target().unwrap()), shape, arguments).unwrap();
        assert_eq!((report.status, report.buffers[1].buffer.words()), (Status::Finished, words), "{name}");
    }
}

const LOG_WORDS: usize = 64;

/// Puts the lane's decision bits in `R4`, and the address of its log in `R2`.
const PROLOGUE: &str = "S2R R0, SR_TID.X; LDC.64 R4, c[0x0][0x210]; LDC.64 R2, c[0x0][0x218];
    IMAD.WIDE R4, R0, 0x4, R4; LDG.E R4, [R4.64]; IMAD.WIDE R2, R0, 0x100, R2;\n";

#[test]
fn groups_of_lanes_run_in_the_recorded_order() {
    for &[code, decisions, order] in lines(include_str!("order.txt")).as_chunks().0 {
        let code = code
            .replace("LOG", "CS2R.32 R8, SR_CLOCKLO; STG.E [R2.64], R8; VIADD R2, R2, 0x4")
            .replace("TEST", "LOP3.LUT P0, RZ, R4, 0x1, RZ, 0xc0, !PT; SHF.R.U32.HI R4, RZ, 0x1, R4")
            .replace("SWITCH", "LOP3.LUT R6, R4, 0x30, RZ, 0xc0, !PT; SHF.R.U32.HI R4, RZ, 0x2, R4; BRX R6");
        let listing = PROLOGUE.to_owned() + &code.replace(';', ";\n").replace(':', ":\n");
        let arguments = vec![buffer(&hex_words(decisions)), buffer(&[0; 32 * LOG_WORDS])];
        let report = run_listing(&listing, "sm_90", arguments).unwrap();
        let mut lanes_by_time = BTreeMap::new();
        for (index, time) in report.buffers[1].buffer.words().into_iter().enumerate().filter(|entry| entry.1 != 0) {
            *lanes_by_time.entry(time).or_insert(0u32) |= 1 << (index / LOG_WORDS);
        }
        assert_eq!(Vec::from_iter(lanes_by_time.into_values()), hex_words(order), "{code}");
    }
}
