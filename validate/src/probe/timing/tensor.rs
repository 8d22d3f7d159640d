//! The studies of the tensor cores.

use super::one_sm::timed;
use super::study::{Part, Reading, Study};

const PRODUCTS: usize = 16;

fn list(registers: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", Vec::from_iter(registers).join(", "))
}

/// An `mma`, and the registers of its A, its B and its sums.
struct Form {
    opcode: String,
    registers: [usize; 3],
    is_double: bool,
}

impl Form {
    /// The largest with `f16` factors.
    fn of_halves(capability: u32, sum: &str) -> Self {
        let (shape, a, b, halves) = match capability {
            ..75 => ("m8n8k4", 2, 2, 4),
            75..80 => ("m16n8k8", 2, 1, 2),
            _ => ("m16n8k16", 4, 2, 2),
        };
        let registers = [a, b, if sum == "f32" { 2 * halves } else { halves }];
        Self { opcode: format!("{shape}.row.col.{sum}.f16.f16.{sum}"), registers, is_double: false }
    }

    /// Each warp adds products to so many sums in turn.
    fn reading(&self, part: Part, name: &str, warps: u32, sums: usize) -> Reading {
        let (bits, value) = if self.is_double { (64, "%d") } else { (32, "%x") };
        let [a, b, each] = self.registers;
        let [a, b] = [a, b].map(|count| list((0..count).map(|index| format!("{value}{index}"))));
        let product = |index: usize| {
            let sum = list((0..each).map(|register| format!("%c{}", index % sums * each + register)));
            format!("mma.sync.aligned.{} {sum}, {a}, {b}, {sum};\n", self.opcode)
        };
        let all = 0..sums * each;
        let start: String = all.clone().map(|index| format!("add.u{bits} %c{index}, {value}3, {index};\n")).collect();
        let keep: String = all.clone().map(|index| format!("xor.b{bits} {value}0, {value}0, %c{index};\n")).collect();
        let products: String = (0..PRODUCTS).map(product).collect();
        timed(part, name, warps, &format!("{{ .reg .b{bits} %c<{}>; {start}{products}{keep} }}", all.end))
    }
}

/// So many `wgmma` of 64 columns, `times` over, with a wait after each batch. A and B are in the frame's shared memory.
fn warpgroup(batch: usize, times: usize) -> Reading {
    let sums = list((0..32).map(|index| format!("%c{index}")));
    let product =
        format!("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {sums}, %address, %address, 1, 1, 1, 0, 0;\n");
    let batches = format!(
        "wgmma.fence.sync.aligned;\n{}wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n",
        product.repeat(batch)
    );
    let start: String = (0..32).map(|index| format!("mov.b32 %c{index}, %zero;\n")).collect();
    let keep: String = (0..32).map(|index| format!("xor.b32 %v0, %v0, %c{index};\n")).collect();
    let body = format!(
        "{{ .reg .b32 %c<32>;
        mov.u32 %t, cells; bfe.u32 %t, %t, 4, 14; or.b32 %t, %t, 0x80000;
        mov.u32 %v0, 16; mov.b64 %address, {{%t, %v0}};
        {start}{}{keep}mov.b32 %x0, %v0; }}",
        batches.repeat(times)
    );
    timed(Part::Warpgroup, &format!("warpgroup_{batch}"), 4, &body)
}

pub fn studies(capability: u32) -> Vec<Study> {
    let [halves, floats] = ["f16", "f32"].map(|sum| Form::of_halves(capability, sum));
    let (shape, registers) = if capability == 90 { ("m16n8k4", [2, 1, 4]) } else { ("m8n8k4", [1, 1, 2]) };
    let doubles = Form { opcode: format!("{shape}.row.col.f64.f64.f64.f64"), registers, is_double: true };
    let study = |number, reading| Study::new("timing-tensor", number, [reading]);
    vec![
        study(&["products"], halves.reading(Part::Tensor, "half_sums", 16, 4)).since(70),
        study(&["f32_slowdown"], floats.reading(Part::Tensor, "float_sums", 16, 4)).since(70),
        study(&["latency"], halves.reading(Part::Unassembled, "dependent_sums", 1, 1)).since(70),
        study(&["double_products"], doubles.reading(Part::Tensor, "double_sums", 16, 4)).since(80),
        study(&["group_products"], warpgroup(2 * PRODUCTS, 1)).since(90),
        study(&["group_latency"], warpgroup(1, PRODUCTS)).since(90),
    ]
}
