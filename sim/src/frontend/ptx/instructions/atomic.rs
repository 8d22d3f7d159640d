//! `atom` and `red`

use warplens_lanes::Type as LaneType;

use super::address::{access, take_space};
use super::emit;
use super::memory::{take_cache_hints, take_ordering};
use super::packing::{gather, receive, vector_length};
use crate::frontend::ptx::context::{Context, Result};
use crate::frontend::ptx::syntax::{Operand, Type};
use crate::program::{Adder, AtomicFunction, MemoryOperand, Operation, Order, Scope, Space};

const OPERATIONS: [&str; 10] = ["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"];

pub(super) fn atomic(cx: &mut Context) -> Result<()> {
    let has_result = cx.opcode() == "atom";
    let (order, scope) = take_ordering(cx, Order::Relaxed, Scope::Gpu);
    take_cache_hints(cx)?;
    cx.take("noftz");
    let operation = cx.expect_one_of(&OPERATIONS.map(|name| (name, name)))?;
    let (space, length, ty) = (take_space(cx), vector_length(cx), cx.take_type()?);
    let (at, bytes) = (usize::from(has_result), ty.bytes() * length as u32);
    let access = MemoryOperand { scalar_bytes: ty.bytes() as u8, order, scope, ..access(cx, at, space, bytes)? };
    let meaning = meaning(operation, ty, length > 1, access.space);
    let (function, capability) = meaning.filter(|_| bytes <= 16).ok_or_else(|| cx.unsupported_form())?;
    cx.require(if length > 1 { 90 } else { capability })?;
    if matches!(access.space, Space::Local | Space::Constant(_)) {
        return Err(cx.malformed("atomics work on global and shared memory only"));
    }
    let mut value = |index| {
        let operand = cx.operand(index)?;
        let elements = cx.elements(operand, length)?;
        gather(cx, &elements, ty)
    };
    let (first, second) = (value(at + 1)?, if operation == "cas" { value(at + 2)? } else { vec![] });
    let operation = |results| Operation::Atomic { access, function, first, second, results };
    if !has_result || cx.operand(0)? == &Operand::Sink {
        return emit(cx, operation(vec![]));
    }
    let result = cx.operand(0)?;
    let elements = cx.elements(result, length)?;
    receive(cx, &elements, ty, |cx, results| cx.emit(operation(results)))
}

/// The function, and the first compute capability that has it.
pub(super) fn meaning(operation: &str, ty: Type, is_vector: bool, space: Space) -> Option<(AtomicFunction, u32)> {
    use AtomicFunction::*;
    use Type::*;
    let half = if matches!(ty, F16 | F16x2) { LaneType::F16 } else { LaneType::Bf16 };
    let adder = if space == Space::Shared { Adder::Core } else { Adder::Memory { flush: true } };
    let by_width = if ty.bits() == 64 { 32 } else { 20 };
    Some(match (operation, ty) {
        ("add", F32) => (AddFloat { element: LaneType::F32, adder }, 20),
        ("add", F16x2) => (AddFloat { element: half, adder }, 60),
        ("add", F16) => (AddFloat { element: half, adder }, 70),
        ("add", Bf16 | Bf16x2) => (AddFloat { element: half, adder }, 90),
        ("min", F16 | F16x2 | Bf16 | Bf16x2) => (MinFloat { element: half }, 90),
        ("max", F16 | F16x2 | Bf16 | Bf16x2) => (MaxFloat { element: half }, 90),
        _ if is_vector => return None,
        ("add", F64) => (AddFloat { element: LaneType::F64, adder }, 60),
        ("add", U32 | S32 | U64 | S64) => (Add, 20),
        ("min", U32 | U64) => (MinUnsigned, by_width),
        ("max", U32 | U64) => (MaxUnsigned, by_width),
        ("min", S32 | S64) => (MinSigned, by_width),
        ("max", S32 | S64) => (MaxSigned, by_width),
        ("inc", U32) => (Increment, 20),
        ("dec", U32) => (Decrement, 20),
        ("and", B32 | B64) => (And, by_width),
        ("or", B32 | B64) => (Or, by_width),
        ("xor", B32 | B64) => (Xor, by_width),
        ("exch", B32 | B64) => (Exchange, 20),
        ("exch", B128) => (Exchange, 90),
        ("cas", B16) => (CompareAndSwap, 70),
        ("cas", B32 | B64) => (CompareAndSwap, 20),
        ("cas", B128) => (CompareAndSwap, 90),
        _ => return None,
    })
}
