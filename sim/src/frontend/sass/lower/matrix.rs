//! The instructions of tensor cores, and those that move matrices.

use warplens_lanes::{BitFunction, Rounding};

use super::context::Context;
use super::memory::access;
use super::{Lowered, malformed, unsupported};
use crate::frontend::sass::syntax::{Register, Value};
use crate::program::{
    Arrangement, Element, Factor, GroupWait, MatrixProduct, Method, Operation, Pred, Product, Queue, Reg, SharedMatrix,
    Space, Sparsity,
};

const SUMS: [(&str, Element); 2] = [("F16", Element::F16), ("F32", Element::F32)];

/// Rows and depth, for eight columns.
const SHAPES: [(&str, (usize, usize)); 15] = [
    ("884", (8, 4)),
    ("8x8x4", (8, 4)),
    ("8816", (8, 16)),
    ("8832", (8, 32)),
    ("88128", (8, 128)),
    ("1684", (16, 4)),
    ("16x8x4", (16, 4)),
    ("1688", (16, 8)),
    ("16x8x8", (16, 8)),
    ("16816", (16, 16)),
    ("16x8x16", (16, 16)),
    ("16832", (16, 32)),
    ("16864", (16, 64)),
    ("168128", (16, 128)),
    ("168256", (16, 256)),
];

/// `LDSM d, [address]` and `STSM [address], a`
pub(super) fn load_or_store(cx: &mut Context) -> Lowered {
    let store = cx.opcode == "STSM";
    let element_bits = cx.expect(&[("16", 16), ("8", 8), ("U6x16P32TO8", 6), ("U4x16P64TO8", 4)])?;
    let (transpose, per_matrix) = cx.expect(match (element_bits, store) {
        (16, _) => &[("M88", (false, 1)), ("MT88", (true, 1))],
        (8, true) => &[("MT168", (true, 1))],
        (_, true) => return unsupported("a store of packed elements"),
        (_, false) => &[("MT1616", (true, 2)), ("M816", (false, 1))],
    })?;
    let count = per_matrix * cx.choose(&[("2", 2), ("4", 4)][..2 / usize::from(per_matrix)]).unwrap_or(1);
    let results = if store { None } else { Some(cx.results(count)?) };
    let access = access(cx, Space::Shared, 16)?;
    let registers = results.map_or_else(|| cx.sources(count), Ok)?;
    cx.emit(Operation::Matrix { access, store, transpose, element_bits, registers })
}

/// `MOVM d, a`
pub(super) fn transpose(cx: &mut Context) -> Lowered {
    if cx.take("U4TO8") {
        return widen_nibbles(cx);
    }
    cx.require("16")?;
    cx.require("MT88")?;
    let (result, value) = (cx.result()?, cx.source()?);
    cx.emit(Operation::MatrixTranspose { result, value })
}

/// `MOVM.U4TO8.M832 d, a` gives each 4-bit element a byte. Which one is unknown, and changes no result: the assembler
/// does this to both factors of a product of bits.
fn widen_nibbles(cx: &mut Context) -> Lowered {
    cx.require("M832")?;
    let (results, value) = (cx.results(2)?, cx.source()?);
    let halves = [value, cx.derive_bits(BitFunction::ShiftRight, value, 4)];
    let bytes = halves.map(|nibbles| cx.derive_bits(BitFunction::And, nibbles, 0x0f0f_0f0f));
    results.into_iter().zip(bytes).try_for_each(|(result, bytes)| cx.copy(result, bytes))
}

/// Takes the types, which the opcode's first letter says the kind of, and what goes with them.
fn form(cx: &mut Context, rows: usize, depth: usize) -> Lowered<Product> {
    use Element::*;
    let (sum, [a, b], method) = match cx.opcode.as_bytes()[0] {
        b'H' => (cx.expect(&SUMS)?, [cx.choose(&[("BF16", Bf16), ("TF32", Tf32)]).unwrap_or(F16); 2], None),
        b'Q' => {
            let factors = [("E4M3", E4m3), ("E5M2", E5m2), ("E3M2", E3m2), ("E2M3", E2m3), ("E2M1", E2m1)];
            (cx.expect(&SUMS)?, [cx.expect(&factors)?, cx.expect(&factors)?], None)
        }
        b'I' => {
            let factors = [("U8", U8), ("S8", S8), ("U4", U4), ("S4", S4)];
            (S32, [cx.expect(&factors)?, cx.expect(&factors)?], Some(Method::Integer { saturate: cx.take("SAT") }))
        }
        b'B' => {
            cx.require("POPC")?;
            (S32, [B1; 2], Some(cx.choose(&[("AND", Method::And), ("XOR", Method::Xor)]).unwrap_or(Method::Xor)))
        }
        _ => {
            let rounding = cx.choose(&[("RZ", Rounding::Zero), ("RM", Rounding::Down), ("RP", Rounding::Up)]);
            (F64, [F64; 2], rounding.map(Method::Double))
        }
    };
    let mut form = Product::new(rows, depth, [sum, a, b, sum]);
    form.method = method.unwrap_or(form.method);
    if cx.take("SP") {
        form.arrangement = Arrangement::Sparse { selector: 0 };
    }
    let is_sparse = form.arrangement != Arrangement::Dense;
    let fits = match (a, rows, form.terms() * a.bits()) {
        (B1 | F64, ..) if is_sparse => false,
        (F64, _, bits) => (256..=1024).contains(&bits),
        (F16, 8, 64) => !is_sparse,
        (_, 8, bits) => bits == 128 && sum == S32 && !is_sparse,
        (_, _, bits) => bits == 128 || bits == 256,
    };
    if fits && a.bits() == b.bits() { Ok(form) } else { unsupported("this shape with these types") }
}

/// `metadata[, selector]`
fn sparsity(cx: &mut Context, form: &mut Product) -> Lowered<Option<Sparsity>> {
    if !matches!(form.arrangement, Arrangement::Sparse { .. }) {
        return Ok(None);
    }
    let metadata = cx.source()?;
    if let Some(Value::Number(_)) = cx.peek() {
        form.arrangement = Arrangement::Sparse { selector: cx.field(form.selectors() as i64)? };
    }
    Ok(Some(Sparsity { metadata, ordered: false }))
}

fn registers(cx: &mut Context, count: usize) -> Lowered<Vec<Reg>> {
    let first = cx.register("a register", Register::is_word)?;
    Ok((0..count as u8).map(|n| cx.row(first.plus(n))).collect())
}

/// A `-` negates every element in a register, though ptxas 13.0 also uses it to flip only the top bit.
fn factor(cx: &mut Context, element: Element, count: usize) -> Lowered<Vec<Reg>> {
    let signs = match element {
        Element::Tf32 if cx.take_negation() => Some(0x8000_0000),
        Element::F16 | Element::Bf16 if cx.take_negation() => Some(0x8000_8000),
        _ => None,
    };
    let rows = registers(cx, count)?.into_iter();
    Ok(rows.map(|row| signs.map_or(row, |signs| cx.derive_bits(BitFunction::Xor, row, signs))).collect())
}

/// `HMMA`, `QMMA`, `IMMA`, `BMMA` and `DMMA d, a, b, c[, metadata, selector]`
pub(super) fn multiply(cx: &mut Context) -> Lowered {
    let (rows, depth) = cx.expect(&SHAPES)?;
    let mut form = form(cx, rows, depth)?;
    if rows == 8 && form.a == Element::F16 {
        return multiply_in_quads(cx, form);
    }
    let results = cx.results(form.sum_registers(form.d) as u8)?;
    cx.take_suffix(&[("ROW", ())]);
    let a = factor(cx, form.a, form.a_registers())?;
    cx.take_suffix(&[("COL", ())]);
    let sources = [a, factor(cx, form.b, form.b_registers())?, registers(cx, results.len())?];
    let sparsity = sparsity(cx, &mut form)?;
    cx.emit(MatrixProduct { sparsity, ..MatrixProduct::new(form, results, sources) }.into())
}

/// `HMMA.884.STEPn d, a, b, c` computes two registers of `D`, from the two of `C` that those need.
fn multiply_in_quads(cx: &mut Context, mut form: Product) -> Lowered {
    form.c = cx.expect(&SUMS)?;
    let first = cx.expect(&[("STEP0", 0), ("STEP1", 2), ("STEP2", 4), ("STEP3", 6)])?;
    if form.d == Element::F16 && first > 2 {
        return malformed("an f16 result has only two steps");
    }
    let results = cx.results(2)?;
    let mut factor = |along_depth, across| {
        let is_along = cx.take_suffix(&[(along_depth, true), (across, false)]).unwrap_or(true);
        Ok((is_along, registers(cx, 2)?))
    };
    let (a, b) = (factor("ROW", "COL")?, factor("COL", "ROW")?);
    form.arrangement = Arrangement::Quads { along_depth: [a.0, b.0], first };
    let c = registers(cx, 2)?.repeat(form.sum_registers(form.c) / 2);
    cx.emit(MatrixProduct::new(form, results, [a.1, b.1, c]).into())
}

/// `HGMMA`, `QGMMA`, `IGMMA` and `BGMMA d[, a], gdesc[descriptors], c[, adds][, metadata[, selector]][, gsb0]`
pub(super) fn multiply_in_warpgroup(cx: &mut Context) -> Lowered {
    let shape = cx.choose_with(|name| {
        let (columns, depth) = name.strip_prefix("64x")?.split_once('x')?;
        let [columns, depth] = [columns, depth].map(|number| number.parse::<u16>().ok().map(usize::from));
        columns.filter(|columns| (8..=256).contains(columns) && columns % 8 == 0).zip(depth)
    });
    let Some((columns, depth)) = shape else { return unsupported("this shape") };
    let mut form = form(cx, 16, depth)?;
    if form.terms() * form.a.bits() != 256 || form.a == Element::F64 {
        return unsupported("this shape with these types");
    }
    let results = cx.results((columns / 8 * form.sum_registers(form.d)) as u8)?;
    let mut negated = cx.next_is_word() && cx.take_negation();
    let a = cx.next_is_word().then(|| registers(cx, form.a_registers())).transpose()?;
    let operand = cx.next()?;
    let Value::Descriptors { first, flags } = operand.value else {
        return malformed(format!("expected gdesc[...], found {}", operand.text));
    };
    let mut transposed = [false; 2];
    for flag in flags.split('.').skip(1) {
        match flag {
            "negA" | "negB" => negated ^= true,
            "tnspA" | "tnspB" if form.a.bits() == 16 => transposed[usize::from(flag == "tnspB")] = true,
            _ => return unsupported(format!("the operand {}", operand.text)),
        }
    }
    match &mut form.method {
        Method::Fused { negated: flag } => *flag = negated,
        _ if negated => return unsupported("a negated integer matrix"),
        _ => {}
    }
    let mut shared = |index: u8| {
        let descriptor = [0, 1].map(|word| cx.row(first.plus(2 * index + word)));
        Factor::Shared(SharedMatrix { descriptor, transposed: transposed[usize::from(index)] })
    };
    let (a, b) = (a.map_or_else(|| shared(0), Factor::Registers), shared(1));
    let (addends, adds) = (registers(cx, results.len())?, cx.predicate_or(Pred::TRUE)?);
    let sparsity = sparsity(cx, &mut form)?;
    // To commit a group by itself, the assembler adds a product with no result.
    if !cx.is_discarded(results[0]) {
        cx.emit(MatrixProduct { form, a, b, addends, adds, sparsity, results }.into())?;
    }
    if take_scoreboard(cx) { cx.emit(Operation::Commit(Queue::Products)) } else { Ok(()) }
}

fn take_scoreboard(cx: &mut Context) -> bool {
    cx.peek() == Some(Value::Name("gsb0")) && cx.operands.pop_front().is_some()
}

/// `WARPGROUP.ARRIVE` and `WARPGROUP.DEPBAR.LE gsb0, pending`
pub(super) fn order_warpgroup(cx: &mut Context) -> Lowered {
    if cx.expect(&[("ARRIVE", true), ("DEPBAR", false)])? {
        return cx.emit(Operation::ProductFence);
    }
    cx.require("LE")?;
    if !take_scoreboard(cx) {
        return unsupported("a wait for anything but gsb0");
    }
    let pending = cx.field(256)?.into();
    cx.emit(Operation::AwaitGroups(GroupWait { queue: Queue::Products, pending, for_reads: false }))
}
