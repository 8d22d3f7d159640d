//! Rows of 32 lanes, and the arithmetic of NVIDIA GPUs over them, bit for bit.
//!
//! This crate is a part of warplens and has no stable interface of its own.

mod access;
mod atomic;
mod float;
mod function;
mod isa;
mod kernel;
mod mask;
pub mod matrix;
mod meaning;
mod prefetch;
mod ranges;
mod registers;
mod special;
#[cfg(test)]
mod testing;
mod types;
mod unit;

pub use access::{Addresses, RowOps, WordLoad, Words};
pub use atomic::{Adder, AtomicFunction};
pub use function::*;
pub use isa::Isa;
pub use kernel::{Kernel, SignatureMismatch};
pub use mask::{LANES, LaneMask};
pub use prefetch::prefetch;
pub use ranges::Ranges;
pub use registers::{Place, Pred, Reg, Registers, Row};
pub use types::*;
pub use unit::Unit;
