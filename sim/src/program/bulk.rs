//! Bulk and tensor copies, which one thread hands to the SM's copy unit.

use warplens_lanes::Type;

use super::{Adder, AtomicFunction, Completion, MemoryOperand, Queue, Reg};
use crate::types::TensorElement;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BulkCopy {
    pub cargo: Cargo,
    /// How it combines with what is there, if it doesn't replace that.
    pub reduction: Option<Reduction>,
    /// The `mbarrier` that counts its bytes. Without one it joins the thread's next bulk group.
    pub barrier: Option<MemoryOperand>,
    /// The ranks of the blocks that each get the bytes and the count, in the low 16 bits.
    pub multicast: Option<Reg>,
    /// Machine code makes one copy for all the lanes that execute it.
    pub once_per_warp: bool,
}

impl BulkCopy {
    pub fn completion(&self) -> Completion {
        if self.barrier.is_some() { Completion::Mbarrier } else { Completion::Group(Queue::BulkCopies) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cargo {
    Bytes {
        to: MemoryOperand,
        from: MemoryOperand,
        bytes: Reg,
        /// What a reduction works on.
        element: TensorElement,
        /// Which of each 16 bytes are copied.
        byte_mask: Option<Reg>,
    },
    Tensor(TensorCopy),
}

/// A box of a tensor, from or to shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TensorCopy {
    pub map: MemoryOperand,
    pub shared: MemoryOperand,
    pub stores: bool,
    pub coordinates: Vec<Reg>,
    pub mode: TensorMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TensorMode {
    Tile,
    /// The coordinates are a column and four rows.
    FourRows,
    /// The filter's offsets along W, H and D share the low 16 bits of a word.
    Im2col {
        offsets: Option<Reg>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
}

impl Reduction {
    /// `None` if the hardware has no such reduction.
    pub fn of(self, element: TensorElement) -> Option<AtomicFunction> {
        use AtomicFunction as Atomic;
        use TensorElement::*;
        let adder = Adder::Memory { flush: element == F32Flushed };
        let half = if element == F16 { Type::F16 } else { Type::Bf16 };
        Some(match (self, element) {
            (Self::Add, U32 | S32 | U64) => Atomic::Add,
            (Self::Add, F16 | Bf16) => Atomic::AddFloat { element: half, adder },
            (Self::Add, F32 | F32Flushed) => Atomic::AddFloat { element: Type::F32, adder },
            (Self::Add, F64) => Atomic::AddFloat { element: Type::F64, adder },
            (Self::Min, U32 | U64) => Atomic::MinUnsigned,
            (Self::Max, U32 | U64) => Atomic::MaxUnsigned,
            (Self::Min, S32 | S64) => Atomic::MinSigned,
            (Self::Max, S32 | S64) => Atomic::MaxSigned,
            (Self::Min, F16 | Bf16) => Atomic::MinFloat { element: half },
            (Self::Max, F16 | Bf16) => Atomic::MaxFloat { element: half },
            (Self::Increment, U32) => Atomic::Increment,
            (Self::Decrement, U32) => Atomic::Decrement,
            (Self::And, U32 | S32 | U64 | S64) => Atomic::And,
            (Self::Or, U32 | S32 | U64 | S64) => Atomic::Or,
            (Self::Xor, U32 | S32 | U64 | S64) => Atomic::Xor,
            _ => return None,
        })
    }
}
