//! The one program form that PTX and machine code both lower to. The engine never sees text.

pub(crate) mod analysis;
mod builder;
mod bulk;
mod data;
pub(crate) mod fragment;
pub(crate) mod headers;
mod matrix;
pub(crate) mod names;
mod operands;
mod operation;
mod ordering;
mod texture;
mod work;

use std::sync::Arc;

pub(crate) use builder::Builder;
pub(crate) use bulk::*;
pub(crate) use data::*;
pub(crate) use matrix::*;
pub(crate) use names::RegisterName;
pub(crate) use operands::{Role, unnegated};
pub(crate) use operation::*;
pub(crate) use ordering::*;
pub(crate) use texture::*;
pub(crate) use warplens_lanes::{Adder, AtomicFunction, Function, LANES, LaneMask, Place, Pred, Reg, Registers, Row};
pub(crate) use work::{SourceRegister, Usage, Work};

pub(crate) use crate::types::{Level, Pc};
use crate::types::{Location, Notation};

/// How much of the reserved part of shared memory an H100's driver says that it uses.
pub(crate) const RESERVED_SHARED_IN_USE: u32 = 288;

/// One kernel, with every function that it can call, lowered for one architecture.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub level: Level,
    pub address_size: AddressSize,
    pub instructions: Vec<Instruction>,
    /// One for each row.
    pub register_names: Vec<RegisterName>,
    /// Likewise for predicates; index 0 is [`Pred::TRUE`].
    pub predicate_names: Vec<RegisterName>,
    /// Rows that hold one value in every lane for a whole launch, and that nothing writes.
    pub presets: Vec<(Reg, Preset)>,
    /// Shared variables. The first `Chip::reserved_shared` bytes of shared memory belong to the system.
    pub shared_variables: Vec<Variable>,
    /// The presets that [`Builder::variable_address`] made: each with its variable's space and offset.
    pub variable_addresses: Vec<(Reg, Space, u32)>,
    /// Where dynamic shared memory starts: past the reserved part and the static variables.
    pub dynamic_shared_offset: u32,
    /// The kernel's own local variables, at fixed offsets.
    pub local_variables: Vec<Variable>,
    pub depots: Depots,
    /// The variables of `constant_banks`, each with its bank. The device fills this in.
    pub constant_variables: Vec<(u8, Variable)>,
    /// Each thread's local memory: an access at or past this offset faults. It is allocated as it is touched.
    pub local_bytes: u32,
    /// Present if the compiler can't bound the stack.
    pub stack: Option<Stack>,
    /// The branches and loads that promise to be the same in all their lanes, in ascending order.
    pub uniform_claims: Vec<Pc>,
    /// Where the parameters start in constant bank 0.
    pub parameter_offset: u32,
    /// The kernel's mangled name, and each parameter's bytes from there. The device fills these in.
    pub name: String,
    pub parameters: Vec<std::ops::Range<u32>>,
    /// The module's data segment behind each constant bank other than 0.
    pub constant_banks: Vec<(u8, SegmentId)>,
    /// Hardware registers per thread, where known.
    pub registers_per_thread: Option<u32>,
    /// Whether a shared address says in its top byte which block of the cluster it is in. Otherwise that byte is 0.
    pub addresses_name_blocks: bool,
    /// In PTX: the products that an assembler is free to fuse into a sum.
    pub fusable_products: Vec<Pc>,
    /// The whole matrices of each `wmma` instruction, which its operations take apart, in ascending order.
    pub fragments: Vec<(Pc, fragment::HeldMatrix)>,
    /// The rules of the profile that decided what some instruction means.
    pub rules: Vec<crate::profile::RuleName>,
}

impl Program {
    /// How many of a block's barriers the assembler sets aside: all 16 if a register names one.
    pub fn barriers(&self) -> u32 {
        let needed = |operation: &Operation| {
            let Operation::Barrier { id, .. } = operation else { return 0 };
            match self.presets.iter().find(|preset| preset.0 == *id) {
                Some(&(_, Preset::Immediate(id @ ..16))) => id + 1,
                _ => 16,
            }
        };
        self.operations().map(needed).max().unwrap_or(0)
    }

    /// The first line of the kernel itself that has code.
    pub fn start(&self) -> Option<&Position> {
        self.instructions.iter().find_map(|instruction| instruction.origin.users_lines().last())
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.instructions.iter().flat_map(|instruction| &instruction.operations)
    }
}

/// nvcc and clang put all of a function's local arrays into one variable, and take each one's address as that
/// variable's plus a constant.
#[derive(Clone, Debug, Default)]
pub(crate) struct Depots {
    /// The offsets of those local variables.
    pub starts: Vec<u32>,
    /// The rows that get their addresses.
    pub pointers: Vec<Reg>,
}

/// On a GPU, a lane's stack would take `to - from` bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stack {
    pub from: Reg,
    pub to: Reg,
    /// The most of that which the compiler could have foreseen.
    pub fixed_bytes: u32,
    /// Otherwise it takes at least that.
    pub is_exact: bool,
}

/// One issue slot.
#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    /// The operations apply in the active lanes where this holds. It is read once, before the first.
    pub guard: Pred,
    /// They run in order. One that moves lanes or makes them wait ([`Operation::is_control`]) comes last.
    pub operations: Vec<Operation>,
    /// Writes uniform registers: if any lane executes it, its operations apply in all 32.
    pub uniform: bool,
    /// Lanes that diverged towards this instruction wait for one another before it issues. See [`Operation::Branch`].
    pub is_join: bool,
    /// It does nothing, but is what `ptxas` leaves of a `__syncwarp()` where lanes are sure to be converged.
    pub marks_warp_sync: bool,
    pub schedule: Option<ControlBits>,
    /// For machine code. The timing model estimates it for PTX.
    pub usage: Option<Usage>,
    pub origin: Origin,
}

impl Instruction {
    pub fn new(guard: Pred, operations: Vec<Operation>, origin: Origin) -> Self {
        Self {
            guard,
            operations,
            uniform: false,
            is_join: false,
            marks_warp_sync: false,
            schedule: None,
            usage: None,
            origin,
        }
    }
}

/// Where an instruction came from. Only reports read it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// The instruction as the module spells it, on one line.
    pub text: Box<str>,
    /// Its line in the PTX or the listing.
    pub module: Position,
    /// Its source line, then the lines that it was inlined at, outermost last. Empty without line information.
    pub source: Arc<[Position]>,
    pub notation: Notation,
}

/// A place in a file, counted from 1; column 0 is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub fn is_in_library(&self) -> bool {
        headers::is_librarys(&self.file)
    }

    fn location(&self) -> Location {
        Location::new(&*self.file, self.line, (self.column != 0).then_some(self.column))
    }
}

impl Origin {
    /// The lines that the user wrote, innermost first: in the kernel's own file, or in a header that is no library's.
    pub fn users_lines(&self) -> impl Iterator<Item = &Position> {
        let known = self.source.iter().filter(|position| position.line != 0);
        let kernels_file = known.clone().next_back().map(|outermost| &outermost.file);
        known.filter(move |position| Some(&position.file) == kernels_file || headers::is_users(&position.file))
    }

    pub fn position(&self) -> &Position {
        self.users_lines().next().unwrap_or(&self.module)
    }

    /// Whether it is the work of CUB, Thrust or cooperative groups, and not of a function that the user gave them.
    pub fn is_in_algorithm(&self) -> bool {
        let files = self.source.iter().filter(|position| position.line != 0).map(|position| &position.file);
        files.take_while(|file| headers::is_librarys(file)).any(|file| headers::is_algorithms(file))
    }

    /// Whether the whole kernel is theirs too, so that no line of the user's leads here.
    pub fn has_no_caller(&self) -> bool {
        headers::is_algorithms(&self.position().file)
    }

    pub fn location(&self) -> Location {
        let callers = self.users_lines().skip(1).filter(|caller| !caller.is_in_library()).map(Position::location);
        Location { instruction: Some(self.text.to_string()), callers: callers.collect(), ..self.position().location() }
    }
}

/// The scheduling fields of a machine instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ControlBits {
    pub stall: u8,
    /// The encoded bit is 0.
    pub yields: bool,
    pub write_barrier: Option<u8>,
    pub read_barrier: Option<u8>,
    pub wait_mask: u8,
    pub reuse: u8,
}

/// The width of a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AddressSize {
    Bits32,
    #[default]
    Bits64,
}

impl AddressSize {
    /// The size of the shared and the local window in the generic address space.
    pub const WINDOW_BYTES: u64 = 1 << 24;

    pub fn bytes(self) -> u32 {
        if self == Self::Bits32 { 4 } else { 8 }
    }

    /// The generic address of shared offset 0.
    pub fn shared_window(self) -> u64 {
        match self {
            Self::Bits32 => 0xf000_0000,
            Self::Bits64 => 0x0100_0000_0000,
        }
    }

    /// The size of the window in which each block of a cluster has its shared window, in the order of their ranks.
    pub fn cluster_window_bytes(self) -> u64 {
        match self {
            Self::Bits32 => Self::WINDOW_BYTES,
            Self::Bits64 => 1 << 32,
        }
    }

    /// The generic address of local offset 0.
    pub fn local_window(self) -> u64 {
        self.shared_window() + self.cluster_window_bytes() + Self::WINDOW_BYTES
    }
}

/// A word that is fixed once a launch starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Immediate(u32),
    /// The aligned word at a byte offset of a constant bank.
    Constant {
        bank: u8,
        offset: u32,
    },
    /// Half of the generic address of a data segment, plus an offset.
    SegmentAddress {
        segment: SegmentId,
        offset: i64,
        half: Half,
    },
    /// Half of the generic address of constant bank 0.
    ParameterAddress(Half),
    /// Likewise of the first parameter in it.
    FirstParameterAddress(Half),
    /// Half of the address of the workspace that a cooperative launch's grid barrier uses; 0 in other launches.
    GridWorkspace(Half),
    BlockSize(Axis),
    GridSize(Axis),
    DynamicSharedBytes,
    /// All of a block's shared memory, with the reserved part. An SM hands it out in whole units.
    SharedBytes {
        in_whole_units: bool,
    },
    /// The number of SMs.
    SmCount,
    Cluster(ClusterWord),
}

/// What a launch says of its clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ClusterWord {
    /// 1 if it has any.
    IsExplicit,
    /// Blocks in each.
    Blocks,
    Size(Axis),
    /// Its inverse, as an `f32`, by which machine code finds a block's cluster.
    InverseSize(Axis),
    /// Clusters in the grid.
    Count(Axis),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Half {
    Low,
    High,
}

impl Half {
    pub fn of(self, value: u64) -> u32 {
        match self {
            Self::Low => value as u32,
            Self::High => (value >> 32) as u32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Axis {
    X,
    Y,
    Z,
}

/// A named range of shared or local memory.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    /// As the source spells it, where that can be recovered. Empty if it stands for several.
    pub name: String,
    pub offset: u32,
    /// `None` for dynamic shared memory, whose size the launch gives.
    pub bytes: Option<u32>,
}
