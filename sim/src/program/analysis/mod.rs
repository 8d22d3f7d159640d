//! What is worked out once from a program. All of it starts from [`successors`], and takes near-linear time.

mod bases;
mod blocks;
mod dominators;
mod exposed;
mod fixed;
pub(super) mod joins;
mod loops;
mod reach;
mod sharing;
mod successors;
#[cfg(test)]
mod tests;

pub(crate) use bases::{Bases, address_bases};
pub(crate) use blocks::Blocks;
pub(crate) use loops::Looping;
pub(crate) use reach::Reach;
pub(crate) use successors::{Calls, successors};

use self::blocks::Graph;
use self::dominators::DominatorTree;
use self::exposed::{Exposed, Lanes};
use super::{Operation, Pc, Place, Program, Role, SystemCall};

pub(crate) struct Analysis {
    pub blocks: Blocks,
    /// By block.
    in_loop: Vec<bool>,
    /// By instruction.
    looping: Vec<Looping>,
    /// By instruction.
    result_used: Vec<bool>,
    /// By register: whether any instruction reads it.
    pub is_read: Vec<bool>,
    exposed: Exposed,
    pub uses_heap: bool,
    /// Whether blocks could tell in which order they run, so that they must run in index order.
    pub orders_blocks: bool,
}

impl Analysis {
    /// The program has at least one instruction.
    pub fn new(program: &Program) -> Self {
        let blocks = Blocks::new(&program.instructions);
        let graph = Graph::new(&program.instructions, &blocks, Calls::OverAndInto);
        let dominators = DominatorTree::new(&graph.successors, &graph.predecessors);
        let is_read = read_registers(program);
        let result_used = used_atomic_results(program, &is_read);
        let uses_heap = program.operations().any(|operation| {
            matches!(operation, Operation::System { call: SystemCall::Malloc | SystemCall::Free, .. })
        });
        Self {
            in_loop: loops::on_cycles(&graph),
            looping: loops::turning_points(program, &result_used),
            exposed: Exposed::new(program, &blocks, &graph, &dominators, Lanes::Any),
            orders_blocks: uses_heap || sharing::blocks_see_one_another(program, &result_used),
            blocks,
            result_used,
            is_read,
            uses_heap,
        }
    }

    /// Whether a lane can come back to `pc` without returning from its function.
    pub fn is_in_loop(&self, pc: Pc) -> bool {
        self.in_loop[self.blocks.of(pc) as usize]
    }

    pub fn looping(&self, pc: Pc) -> Looping {
        self.looping[pc as usize]
    }

    /// Whether anything reads the result of the atomic at `pc`.
    pub fn is_result_used(&self, pc: Pc) -> bool {
        self.result_used[pc as usize]
    }

    /// Whether a block could read it in a lane that has not written it. Only those need clearing when a block starts.
    pub fn is_read_before_written(&self, place: Place) -> bool {
        self.exposed.contains(place)
    }

    /// Of those, the named ones that a lane could read, in its own lane, with no write before.
    pub fn unassigned(&self, program: &Program, exposed: &[Place]) -> Vec<Place> {
        let is_named = |place: &Place| match *place {
            Place::Reg(reg) => !program.register_names[reg.0 as usize].is_empty(),
            Place::Pred(pred) => !program.predicate_names[pred.index as usize].is_empty(),
        };
        let mut places = Vec::from_iter(exposed.iter().copied().filter(is_named));
        if !places.is_empty() {
            let graph = Graph::new(&program.instructions, &self.blocks, Calls::OverAndInto);
            let dominators = DominatorTree::new(&graph.successors, &graph.predecessors);
            let own = Exposed::new(program, &self.blocks, &graph, &dominators, Lanes::Own);
            places.retain(|&place| own.contains(place));
        }
        places
    }
}

fn read_registers(program: &Program) -> Vec<bool> {
    let mut is_read = vec![false; program.register_names.len()];
    for operation in program.operations() {
        operation.each_operand(|role, place| match place {
            Place::Reg(reg) if role != Role::Result => is_read[reg.0 as usize] = true,
            _ => {}
        });
    }
    is_read
}

fn used_atomic_results(program: &Program, is_read: &[bool]) -> Vec<bool> {
    let is_used = |operation: &Operation| match operation {
        Operation::Atomic { results, .. } => results.iter().any(|result| is_read[result.0 as usize]),
        _ => false,
    };
    program.instructions.iter().map(|instruction| instruction.operations.iter().any(is_used)).collect()
}
