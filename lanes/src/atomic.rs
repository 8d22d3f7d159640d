//! What atomic instructions compute.

use crate::float::{Exact, Format, Reader, Single, canonical, double_result, extreme};
use crate::{Mode, Rounding, Sign, Type};

/// What an atomic instruction does to the value in memory. Integers are as wide as the access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicFunction {
    Exchange,
    /// Stores the second operand if memory equals the first.
    CompareAndSwap,
    Add,
    MinUnsigned,
    MaxUnsigned,
    MinSigned,
    MaxSigned,
    /// Counts up to the operand, then starts again from 0.
    Increment,
    /// Counts down to 0, then starts again from the operand.
    Decrement,
    And,
    Or,
    Xor,
    /// On each `element` (`F16`, `Bf16`, `F32` or `F64`) that the access covers.
    AddFloat {
        element: Type,
        adder: Adder,
    },
    MinFloat {
        element: Type,
    },
    MaxFloat {
        element: Type,
    },
}

/// What makes a floating-point sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Adder {
    /// Global memory's own. It passes an `F64` NaN on as it is, the operand's first, and may flush `F32` subnormals.
    Memory { flush: bool },
    /// The SM's, in a loop, since shared memory has none. It makes an `F64` NaN quiet, and takes memory's first.
    Core,
}

impl AtomicFunction {
    /// The new value in memory. Values are zero-extended from `bytes` wide, and the result is truncated to it.
    #[inline(always)]
    pub fn apply(self, bytes: u32, old: u128, first: u128, second: u128) -> u128 {
        let unused = 128 - 8 * bytes;
        let signed = |value: &u128| (value << unused) as i128;
        let new = match self {
            Self::Exchange => first,
            Self::CompareAndSwap if old == first => second,
            Self::CompareAndSwap => old,
            Self::Add => old.wrapping_add(first),
            Self::MinUnsigned => old.min(first),
            Self::MaxUnsigned => old.max(first),
            Self::MinSigned => std::cmp::min_by_key(old, first, signed),
            Self::MaxSigned => std::cmp::max_by_key(old, first, signed),
            Self::Increment if old >= first => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > first => first,
            Self::Decrement => old - 1,
            Self::And => old & first,
            Self::Or => old | first,
            Self::Xor => old ^ first,
            Self::AddFloat { element: Type::F64, adder } => add_double(old as u64, first as u64, adder).into(),
            Self::AddFloat { element, adder } => {
                let flush = element == Type::F32 && adder == Adder::Memory { flush: true };
                match (element, bytes) {
                    (Type::F32, 4) => add_single(old as u32, first as u32, flush).into(),
                    _ => each_element(element, flush, bytes, [old, first], exact_sum),
                }
            }
            Self::MinFloat { element } => {
                each_element(element, false, bytes, [old, first], |a, b| extreme(a, b, false).into())
            }
            Self::MaxFloat { element } => {
                each_element(element, false, bytes, [old, first], |a, b| extreme(a, b, true).into())
            }
        };
        new & u128::MAX >> unused
    }

    /// Whether any order of such updates leaves the same value in memory.
    pub fn commutes(self) -> bool {
        use AtomicFunction::*;
        !matches!(self, Exchange | CompareAndSwap | Increment | Decrement | AddFloat { .. })
    }

    /// The value that changes nothing, for the integer functions that commute.
    pub fn identity(self, bytes: u32) -> Option<u128> {
        let ones = u128::MAX >> (128 - 8 * bytes);
        match self {
            Self::Add | Self::Or | Self::Xor | Self::MaxUnsigned => Some(0),
            Self::And | Self::MinUnsigned => Some(ones),
            Self::MinSigned => Some(ones / 2),
            Self::MaxSigned => Some(ones / 2 + 1),
            _ => None,
        }
    }
}

/// The commonest case, in the host's arithmetic. A subnormal sum is exact, so flushing it afterwards is the same.
#[inline]
fn add_single(a: u32, b: u32, flush: bool) -> u32 {
    let single = Single::new(Sign::KEEP, flush);
    canonical(single.read(single.read(f32::from_bits(a)) + single.read(f32::from_bits(b))))
}

fn add_double(old: u64, operand: u64, adder: Adder) -> u64 {
    let [old, operand] = [old, operand].map(f64::from_bits);
    match (adder, [operand, old].into_iter().find(|value| value.is_nan())) {
        (Adder::Memory { .. }, Some(nan)) => nan.to_bits(),
        _ => double_result(old + operand, [operand, old]),
    }
}

fn exact_sum(a: f64, b: f64) -> Exact {
    Exact::from(a).plus(b, Rounding::Nearest)
}

fn each_element(element: Type, flush: bool, bytes: u32, operands: [u128; 2], meaning: fn(f64, f64) -> Exact) -> u128 {
    let format = Format::of(element).expect("a floating-point atomic has floating-point elements");
    let source = Reader { format, sign: Sign::KEEP, flush };
    (0..8 * bytes).step_by(format.bits() as usize).fold(0, |result, shift| {
        let [a, b] = operands.map(|operand| source.value((operand >> shift) as u64));
        result | u128::from(format.encode(meaning(a, b), Mode { flush, ..Mode::default() })) << shift
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{CONFIG, registers};

    proptest! {
        #![proptest_config(CONFIG.clone())]

        #[test]
        fn single_sums_agree_with_exact_arithmetic(registers in registers(), flush: bool) {
            for (&a, &b) in registers.rows[0].iter().zip(registers.rows[1].iter()) {
                let exact = each_element(Type::F32, flush, 4, [a.into(), b.into()], exact_sum);
                prop_assert_eq!(u128::from(add_single(a, b, flush)), exact);
            }
        }

        #[test]
        fn an_identity_changes_nothing(value: u64) {
            use AtomicFunction::*;
            for function in [Add, MinUnsigned, MaxUnsigned, MinSigned, MaxSigned, And, Or, Xor] {
                for (bytes, value) in [(4, u128::from(value as u32)), (8, value.into())] {
                    prop_assert_eq!(function.apply(bytes, function.identity(bytes).unwrap(), value, 0), value);
                }
            }
        }
    }
}
