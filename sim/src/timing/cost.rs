//! What the timing model needs to know of each instruction, worked out once for a launch.
//!
//! From PTX it imitates an assembler: copies and parameter loads are free, arithmetic moves down to where its operands are
//! ready, and a warp catches up at each branch, barrier and clock read.

use std::ops::Range;

use warplens_lanes::{BitFunction, IntegerFunction, Type, Unit};

use super::scoreboard::{self, Operands};
use super::sub_core::Port;
use crate::engine::state::code::Code;
use crate::profile::{RuleName, Rules};
use crate::program::{
    BarrierAction, BranchKind, ClusterStep, Collective, ControlBits, Function, GroupWait, Instruction, Level,
    MemoryOperand, Operation, Pc, Place, Pred, Queue, Reg, Role, Space, SpecialRegister, Target, Usage, Work,
};

const PREFETCHED_ROWS: usize = 8;

pub(super) struct Costs {
    each: Vec<Cost>,
    /// Entries of a warp's scoreboard, and rows.
    places: Vec<u32>,
    /// Whether control bits say what each instruction waits for.
    pub is_scheduled: bool,
    /// If not, the size of a warp's scoreboard.
    pub scoreboard: usize,
    has_products: bool,
}

pub(super) struct Cost {
    pub usage: Usage,
    pub port: Port,
    pub guard: Pred,
    /// `None` where the compiler's schedule is unknown, and registers are tracked one by one instead.
    pub control: Option<ControlBits>,
    /// Until a fixed-latency result.
    pub latency: u64,
    pub subject: Subject,
    /// Its subject is a temporary that the instruction computes first.
    pub computes_subject: bool,
    pub uniform_result: bool,
    /// It starts an asynchronous operation, or may wait for one.
    pub is_asynchronous: bool,
    /// It touches only the warp's registers, so it can run while the warp waits at a barrier.
    pub runs_ahead: bool,
    /// The time of the arithmetic from here on depends on no register, so the engine can do it all at once.
    pub leads_arithmetic: bool,
    /// A compiler would move it down to where its operands are ready.
    pub can_sink: bool,
    /// Nothing is moved past it.
    pub ends_region: bool,
    pub waits_at_barrier: bool,
    /// A barrier that only waits, and gives no result.
    pub defers_blocking: bool,
    /// The target of a jump that all the lanes which pass its guard take.
    pub jump: Option<Pc>,
    /// The target of the first unconditional jump from here to the end of the instruction cache's line.
    pub jump_in_line: Option<Pc>,
    sources: Range<u32>,
    results: Range<u32>,
    rows: Range<u32>,
}

/// The values that an instruction's time depends on.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    None,
    Access(MemoryOperand, Access),
    /// One round for each different value.
    Distinct(Reg, Option<Reg>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Load,
    Store,
    Atomic,
    /// `ldmatrix` or `stmatrix`, of this many matrices.
    Matrices(u8),
}

impl Costs {
    pub fn new(code: &Code, rules: &Rules) -> Self {
        let program = &code.program;
        let mut listed = program.instructions.iter().filter(|instruction| instruction.usage.is_some());
        let is_scheduled = program.level == Level::Sass && listed.all(|instruction| instruction.schedule.is_some());
        let mut is_preset = vec![false; program.register_names.len()];
        program.presets.iter().for_each(|(reg, _)| is_preset[reg.0 as usize] = true);
        let operands = Vec::from_iter(program.instructions.iter().map(|instruction| operands(instruction, &is_preset)));
        let (entries, scoreboard) = if is_scheduled { (vec![], 0) } else { scoreboard::assign(code, &operands) };
        let line = rules.timing_fetch.rule.line_instructions as usize;
        let pipes = &rules.timing_pipes.rule;
        let has_products = program.operations().any(|operation| matches!(operation, Operation::MatrixProduct(_)));
        let mut costs = Self { each: vec![], places: vec![], is_scheduled, scoreboard, has_products };
        for (pc, instruction) in program.instructions.iter().enumerate() {
            let following = program.instructions.get(pc + 1);
            let sources = &operands[pc].sources;
            let mut usage = instruction.usage.unwrap_or_else(|| estimate_usage(instruction, sources, &is_preset));
            // NVIDIA's table of throughputs gives such conversions the rate of f64 arithmetic, where that is low.
            if pipes.double > pipes.special && instruction.operations.iter().any(converts_doubles) {
                usage.work = Work::Double;
            }
            let subject = instruction.operations.iter().find_map(subject_of).unwrap_or(Subject::None);
            let has = |wanted: fn(&Operation) -> bool| instruction.operations.iter().any(wanted);
            let reads_clock = has(|operation| {
                use SpecialRegister::{Clock, Nanoseconds};
                matches!(operation, Operation::Special { register: Clock(_) | Nanoseconds(_), .. })
            });
            let is_private = !has(|operation| !is_private(operation));
            let port = Port::of(usage.work);
            let cost = Cost {
                usage,
                port,
                guard: instruction.guard,
                control: is_scheduled.then(|| instruction.schedule.unwrap_or_default()),
                latency: latency(usage.work, rules),
                subject,
                computes_subject: computes_subject(instruction, subject),
                uniform_result: instruction.uniform || has(is_reduction),
                is_asynchronous: has(is_asynchronous),
                runs_ahead: is_private && !instruction.is_join && following.is_some_and(|next| !next.is_join),
                leads_arithmetic: false,
                can_sink: is_private && !reads_clock,
                ends_region: reads_clock || has(Operation::is_control) && usage.work != Work::Shuffle,
                waits_at_barrier: usage.work == Work::Barrier && !has(only_arrives),
                defers_blocking: rules.timing_warp_wide.rule.barrier_shadow != 0
                    && has(|operation| matches!(operation, Operation::Barrier { action: BarrierAction::Sync, .. })),
                jump: jump_target(instruction),
                jump_in_line: (program.instructions[pc..].iter().take(line - pc % line))
                    .find_map(|later| jump_target(later).filter(|_| later.guard == Pred::TRUE)),
                sources: costs.add_places(entries.get(pc).map_or(&[], |entries| &entries.sources)),
                results: costs.add_places(entries.get(pc).map_or(&[], |entries| &entries.results)),
                rows: costs.add_places(&rows_of(instruction)),
            };
            costs.each.push(cost);
        }
        let mut rest_is_plain = true;
        for (cost, instruction) in costs.each.iter_mut().zip(&program.instructions).rev() {
            let is_arithmetic =
                |operation: &_| matches!(operation, Operation::Compute { .. } | Operation::Special { .. });
            let is_plain = cost.guard == Pred::TRUE && cost.usage.work < Work::Barrier;
            cost.leads_arithmetic = instruction.operations.iter().all(is_arithmetic);
            rest_is_plain = !cost.leads_arithmetic || is_plain && rest_is_plain;
            cost.leads_arithmetic &= rest_is_plain;
        }
        costs
    }

    /// The rules that the program's time rests on.
    pub fn rules(&self) -> impl Iterator<Item = RuleName> {
        RuleName::TIMING.iter().copied().filter(|&rule| rule != RuleName::TimingTensor || self.has_products)
    }

    fn add_places(&mut self, places: &[u32]) -> Range<u32> {
        let first = self.places.len() as u32;
        self.places.extend(places);
        first..self.places.len() as u32
    }

    #[inline]
    pub fn at(&self, pc: Pc) -> &Cost {
        &self.each[pc as usize]
    }

    #[inline]
    pub fn get(&self, pc: Pc) -> Option<&Cost> {
        self.each.get(pc as usize)
    }

    #[inline]
    pub fn sources(&self, cost: &Cost) -> &[u32] {
        &self.places[cost.sources.start as usize..cost.sources.end as usize]
    }

    /// The first registers that it touches.
    #[inline]
    pub fn rows(&self, cost: &Cost) -> &[u32] {
        &self.places[cost.rows.start as usize..cost.rows.end as usize]
    }

    #[inline]
    pub fn results(&self, cost: &Cost) -> &[u32] {
        &self.places[cost.results.start as usize..cost.results.end as usize]
    }
}

fn rows_of(instruction: &Instruction) -> Vec<u32> {
    let mut rows = vec![];
    for operation in &instruction.operations {
        operation.each_operand(|_, place| rows.extend(if let Place::Reg(reg) = place { Some(reg.0) } else { None }));
    }
    rows.truncate(PREFETCHED_ROWS);
    rows
}

fn operands(instruction: &Instruction, is_preset: &[bool]) -> Operands<Place> {
    let (mut sources, mut results) = (vec![], vec![]);
    let mut visit = |role, place| match place {
        Place::Reg(reg) if is_preset[reg.0 as usize] => {}
        Place::Pred(pred) if pred.index == Pred::TRUE.index => {}
        _ if results.contains(&place) => {}
        _ if role == Role::Result => results.push(place),
        _ if sources.contains(&place) => {}
        _ => sources.push(place),
    };
    visit(Role::Source, Place::Pred(instruction.guard));
    instruction.operations.iter().for_each(|operation| operation.each_operand(&mut visit));
    Operands { sources, results }
}

fn orders_products(operation: &Operation) -> bool {
    use Queue::Products;
    matches!(operation, Operation::Commit(Products) | Operation::AwaitGroups(GroupWait { queue: Products, .. }))
}

fn is_asynchronous(operation: &Operation) -> bool {
    use Operation::{AwaitGroups, BulkCopy, Commit, Copy, Mbarrier};
    matches!(operation, Copy { .. } | BulkCopy(_) | Mbarrier { .. } | Commit(_) | AwaitGroups(_))
}

fn is_private(operation: &Operation) -> bool {
    match operation {
        _ if orders_products(operation) => false,
        Operation::Compute { .. } | Operation::Special { .. } => true,
        Operation::Commit(_) => !operation.is_control(),
        Operation::AwaitGroups(_) | Operation::ProxyFence(_) => true,
        Operation::ProductFence | Operation::GridDependency(_) => true,
        Operation::Collective { members: None, collective } => matches!(collective, Collective::Vote { .. }),
        _ => false,
    }
}

fn converts_doubles(operation: &Operation) -> bool {
    matches!(
        operation,
        Operation::Compute {
            function: Function::Convert { to: Type::F64, .. } | Function::Convert { from: Type::F64, .. },
            ..
        }
    )
}

fn only_arrives(operation: &Operation) -> bool {
    matches!(
        operation,
        Operation::Barrier { action: BarrierAction::Arrive, .. }
            | Operation::ClusterBarrier(ClusterStep::Arrive { .. })
    )
}

fn jump_target(instruction: &Instruction) -> Option<Pc> {
    match instruction.operations[..] {
        [Operation::Branch { kind: BranchKind::Jump, target: Target::Direct(target), .. }] => Some(target),
        _ => None,
    }
}

fn is_reduction(operation: &Operation) -> bool {
    matches!(operation, Operation::Collective { collective: Collective::Reduce { .. }, .. })
}

/// What the machine code for a PTX instruction is likely to use: that of its dearest operation.
fn estimate_usage(instruction: &Instruction, sources: &[Place], is_preset: &[bool]) -> Usage {
    let works = instruction.operations.iter().map(|operation| estimate_work(operation, is_preset));
    let words = sources.iter().filter(|place| matches!(place, Place::Reg(_))).count();
    Usage {
        work: works.max().unwrap_or(Work::Slot),
        result: None,
        sources: [None; 3],
        words: words.min(u8::MAX.into()) as u8,
        wait_mask: 0,
        merges_lanes: false,
    }
}

fn estimate_work(operation: &Operation, is_preset: &[bool]) -> Work {
    match operation {
        Operation::Compute { function, results, .. } => estimate_arithmetic(*function, results.len()),
        Operation::Special { register: SpecialRegister::Thread(_) | SpecialRegister::Lane, .. } => Work::Shuffle,
        Operation::Special { register: SpecialRegister::Block(_) | SpecialRegister::Sm, .. } => Work::WarpWide,
        Operation::Special { .. } => Work::Integer,
        Operation::Load { access: MemoryOperand { space: Space::Constant(_), low, .. }, .. } => {
            if is_preset[low.0 as usize] { Work::Folded } else { Work::WarpWide }
        }
        Operation::Load { .. }
        | Operation::Store { .. }
        | Operation::Atomic { .. }
        | Operation::Copy { .. }
        | Operation::BulkCopy(_)
        | Operation::Mbarrier { .. }
        | Operation::Texture(_)
        | Operation::Matrix { .. } => Work::Memory,
        Operation::MatrixProduct(_) => Work::Tensor,
        Operation::MatrixTranspose { .. } => Work::Shuffle,
        Operation::MatrixInMemory(_) => Work::Folded,
        _ if orders_products(operation) => Work::TensorGroup,
        Operation::Fence(_) | Operation::System { .. } => Work::Fence,
        Operation::Collective { collective, .. } => match collective {
            Collective::Sync => Work::WarpSync,
            Collective::Shuffle { .. } => Work::Shuffle,
            Collective::Match { .. } | Collective::Reduce { .. } => Work::WarpWide,
            _ => Work::Integer,
        },
        Operation::Barrier { .. } | Operation::ClusterBarrier(_) => Work::Barrier,
        Operation::Branch { kind: BranchKind::Jump | BranchKind::Call, target: Target::Direct(_), .. } => Work::Jump,
        Operation::Branch { .. } => Work::IndirectJump,
        Operation::Yield => Work::Yield,
        Operation::Sleep { .. } => Work::Sleep,
        Operation::Exit | Operation::Trap => Work::Exit,
        Operation::Commit(_)
        | Operation::AwaitGroups(_)
        | Operation::ProductFence
        | Operation::GridDependency(_)
        | Operation::KeepRegisters { .. }
        | Operation::ProxyFence(_)
        | Operation::Restrict(_)
        | Operation::Isolate { .. }
        | Operation::TestConvergence { .. }
        | Operation::Convergence { .. } => Work::Slot,
    }
}

fn estimate_arithmetic(function: Function, result_words: usize) -> Work {
    match function.unit() {
        Unit::Move => Work::Folded,
        Unit::Integer if result_words == 1 && is_sum(function) => Work::Sum,
        Unit::Integer => Work::Integer,
        Unit::IntegerMultiply if result_words > 1 => Work::WideMultiply,
        Unit::IntegerMultiply => Work::Multiply,
        Unit::F16 => Work::Half,
        Unit::F32 => Work::Float,
        Unit::F64 => Work::Double,
        Unit::BitCount | Unit::SpecialFunction | Unit::Conversion => Work::SpecialFunction,
        Unit::Emulated => Work::Emulated,
    }
}

/// Whether a multiply-add can do it.
fn is_sum(function: Function) -> bool {
    use IntegerFunction::{Add, Subtract};
    matches!(function, Function::Integer(Add | Subtract, _) | Function::Bits(BitFunction::ShiftLeft, _))
}

fn latency(work: Work, rules: &Rules) -> u64 {
    let latency = &rules.timing_latency.rule;
    match work {
        Work::Folded => 0,
        Work::Multiply | Work::WideMultiply => latency.multiply,
        Work::Float => latency.float,
        Work::Half => latency.half,
        Work::Double => latency.double,
        Work::SpecialFunction => latency.special,
        Work::Emulated => latency.emulated,
        _ => latency.integer,
    }
}

fn subject_of(operation: &Operation) -> Option<Subject> {
    match *operation {
        Operation::Load { access: MemoryOperand { space: Space::Constant(_), low, .. }, .. } => {
            Some(Subject::Distinct(low, None))
        }
        Operation::Load { access, .. } | Operation::Copy { from: access, .. } | Operation::Mbarrier { access, .. } => {
            Some(Subject::Access(access, Access::Load))
        }
        Operation::Store { access, .. } => Some(Subject::Access(access, Access::Store)),
        Operation::Atomic { access, .. } => Some(Subject::Access(access, Access::Atomic)),
        Operation::Matrix { access, ref registers, .. } => {
            Some(Subject::Access(access, Access::Matrices(registers.len() as u8)))
        }
        Operation::Collective { collective: Collective::Match { all: false, low, high, .. }, .. } => {
            Some(Subject::Distinct(low, high))
        }
        _ => None,
    }
}

fn computes_subject(instruction: &Instruction, subject: Subject) -> bool {
    let (Subject::Access(MemoryOperand { low, .. }, _) | Subject::Distinct(low, _)) = subject else { return false };
    let mut leading = instruction.operations.iter().take_while(|operation| subject_of(operation).is_none());
    leading.any(|operation| match operation {
        Operation::Compute { results, .. } => results.contains(&Place::Reg(low)),
        _ => matches!(operation, Operation::Texture(_)),
    })
}
