//! Atomics.

use warplens_lanes::{BitFunction, Comparison, Relation, Type};

use super::context::{Context, places, spread};
use super::memory::{access, is_in, space};
use super::{Lowered, unsupported};
use crate::program::{
    Adder, AtomicFunction, Collective, Function, MemoryOperand, Operation, Order, Pred, Reg, Scope, Space,
    SpecialRegister,
};

/// Each operand type, with its size.
const TYPES: [(&str, (Type, u32)); 17] = [
    ("32", (Type::U32, 4)),
    ("U32", (Type::U32, 4)),
    ("S32", (Type::S32, 4)),
    ("64", (Type::U64, 8)),
    ("U64", (Type::U64, 8)),
    ("S64", (Type::S64, 8)),
    ("128", (Type::U64, 16)),
    ("F32", (Type::F32, 4)),
    ("F64", (Type::F64, 8)),
    ("F16x2", (Type::F16, 4)),
    ("BF16x2", (Type::Bf16, 4)),
    ("F16x4", (Type::F16, 8)),
    ("BF16x4", (Type::Bf16, 8)),
    ("F32x2", (Type::F32, 8)),
    ("F16x8", (Type::F16, 16)),
    ("BF16x8", (Type::Bf16, 16)),
    ("F32x4", (Type::F32, 16)),
];

pub(super) fn operand_type(cx: &mut Context) -> (Type, u32) {
    cx.choose(&TYPES).unwrap_or((Type::U32, 4))
}

pub(super) fn function(cx: &mut Context, ty: Type) -> Lowered<AtomicFunction> {
    use AtomicFunction::*;
    if !ty.is_integer() {
        cx.ignore(&["RN"]);
        let add = AddFloat { element: ty, adder: Adder::Memory { flush: cx.take("FTZ") } };
        let functions = [("ADD", add), ("MIN", MinFloat { element: ty }), ("MAX", MaxFloat { element: ty })];
        return cx.expect(if ty.bits() == 16 { &functions } else { &functions[..1] });
    }
    let [min, max] = if ty.is_signed() { [MinSigned, MaxSigned] } else { [MinUnsigned, MaxUnsigned] };
    cx.expect(&[
        ("ADD", Add),
        ("MIN", min),
        ("MAX", max),
        ("INC", Increment),
        ("DEC", Decrement),
        ("AND", And),
        ("OR", Or),
        ("XOR", Xor),
        ("EXCH", Exchange),
        ("CAS", CompareAndSwap),
    ])
}

/// `ATOM [p,] d, [address], a[, b]` and `RED [address], a`
pub(super) fn atomic(cx: &mut Context) -> Lowered {
    let (ty, bytes) = operand_type(cx);
    let (words, space) = ((bytes / 4) as u8, space(cx));
    let (counts_lanes, tries) = (cx.take("POPC"), cx.take("CAST"));
    let function = if tries { AtomicFunction::CompareAndSwap } else { function(cx, ty)? };
    let (done, mut results) = match cx.opcode {
        "RED" | "REDG" => (Pred::TRUE, vec![]),
        _ => (cx.optional_result_flag()?, if cx.next_is_word() || !tries { cx.results(words)? } else { vec![] }),
    };
    let mut access = MemoryOperand { order: Order::Relaxed, ..access(cx, space, bytes)? };
    if space == Space::Shared {
        access.scope = Scope::Block;
    }
    if results.iter().all(|&row| cx.is_discarded(row)) {
        results.clear();
    }
    if counts_lanes {
        if function != AtomicFunction::Increment || !results.is_empty() || bytes != 4 {
            return unsupported("this form of .POPC");
        }
        let first = vec![cx.word(1)];
        return cx.emit(Operation::Atomic { access, function: AtomicFunction::Add, first, second: vec![], results });
    }
    let first = cx.sources(words)?;
    let second = if function == AtomicFunction::CompareAndSwap { cx.sources(words)? } else { vec![] };
    if tries {
        if !cx.take("SPIN") || bytes > 8 || (done == Pred::TRUE) == results.is_empty() {
            return unsupported("this form of .CAST");
        }
        return try_swap(cx, access, first, second, &results, done);
    }
    if done != Pred::TRUE {
        // Compilers ask whether a generic atomic was done where only global memory has it, and loop otherwise.
        let is_global = if space == Space::Generic { is_in(cx, &access, Space::Global) } else { Pred::TRUE };
        cx.copy_flag(done, is_global)?;
        cx.restrict(is_global);
    }
    cx.emit(Operation::Atomic { access, function, first, second, results })
}

/// `ATOMS.CAST.SPIN` gives 1 where its swap was made, or on Blackwell sets `done`. In each pass over the banks, only the lowest lane of each
/// address tries; the others fail, and go round their loop again.
fn try_swap(
    cx: &mut Context,
    access: MemoryOperand,
    expected: Vec<Reg>,
    new: Vec<Reg>,
    results: &[Reg],
    done: Pred,
) -> Lowered {
    let [lane, lower_lanes, rivals] = [cx.temporary(), cx.temporary(), cx.temporary()];
    cx.emit(Operation::Special { result: lane, register: SpecialRegister::Lane })?;
    cx.emit(Operation::Special { result: lower_lanes, register: SpecialRegister::LaneMaskLt })?;
    let pass = cx.derive_bits(BitFunction::ShiftRight, lane, (128 / access.bytes).ilog2());
    let collective =
        Collective::Match { all: false, low: access.low, high: Some(pass), mask: Some(rivals), result: None };
    cx.emit(Operation::Collective { members: None, collective })?;
    let beaten_by = cx.derive(Function::Bits(BitFunction::And, Type::U32), places![rivals, lower_lanes]);
    let is_beaten = cx.derive_flag(Function::TestBits { bits: u32::MAX }, places![beaten_by]);

    let mut hold = |row: Reg| if results.contains(&row) { cx.held(row) } else { row };
    let [expected, new] = [expected, new].map(|rows| rows.into_iter().map(&mut hold).collect::<Vec<_>>());
    let access = MemoryOperand { low: hold(access.low), high: access.high.map(hold), ..access };
    let (zero, old) = (cx.word(0), expected.iter().map(|_| cx.temporary()).collect::<Vec<_>>());
    results.iter().try_for_each(|&result| cx.copy(result, zero))?;
    cx.copy_flag(done, Pred::FALSE)?;
    cx.restrict(!is_beaten);
    let sources = [spread(&[&old, &expected]), places![Pred::TRUE].into()].concat();
    let function = AtomicFunction::CompareAndSwap;
    cx.emit(Operation::Atomic { access, function, first: expected, second: new, results: old })?;
    let comparison = Comparison::new(Relation::Eq, if access.bytes == 8 { Type::U64 } else { Type::U32 });
    match results.first() {
        Some(&result) => cx.compute(Function::Set { comparison, truth: 1 }, places![result], sources),
        None => cx.compute(Function::Compare(comparison), places![done], sources),
    }
}
