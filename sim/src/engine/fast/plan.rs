//! Cuts a program into the pieces that compiled code is made of.

use rustc_hash::FxHashSet;

use super::graph::{Node, Slot};
use super::routines::Call;
use super::strip::{StripBuilder, Window, coordinate, window};
use crate::engine::state::code::{Code, Looping};
use crate::program::{BranchKind, Operation, Pc, Pred, Role, Target};

pub(super) enum Piece<'c> {
    /// An instruction begins here, and no strip is open.
    Start(Pc),
    Strip(Vec<Node>),
    /// A strip that loads from shared memory. Where its windows don't hold, or its loads are watched, the same
    /// instructions run as `plain` has them.
    Loading {
        nodes: Vec<Node>,
        windows: Vec<Window>,
        plain: Plan<'c>,
    },
    /// For one operation of an instruction, in the lanes that execute it.
    Call(Pc, Call<'c>),
    /// It is taken if `condition` and the guard hold in all the running lanes, and passed if they do in none.
    Jump {
        pc: Pc,
        condition: Pred,
        target: Pc,
    },
    /// The general path issues this instruction, unless no lane executes it and nobody watches.
    Leave(Pc),
}

pub(super) struct Plan<'c> {
    pub pieces: Vec<Piece<'c>>,
    /// The slots that are read outside the strip that wrote them.
    lasting: FxHashSet<Slot>,
    /// A probe of a loop that polls compares whole register files, and replay tokens count its rounds.
    keeps_all: bool,
}

impl<'c> Plan<'c> {
    pub fn new(code: &'c Code) -> Self {
        let mut plan = Self { pieces: vec![], lasting: FxHashSet::default(), keeps_all: code.polls };
        let mut strip = StripBuilder::new(&code.program);
        let mut pc = 0;
        while (pc as usize) < code.steps.len() {
            pc = plan.add_loading(code, pc, &mut strip).unwrap_or_else(|| {
                plan.add(code, pc, &mut strip);
                pc + 1
            });
        }
        plan
    }

    /// The instructions at which compiled code can begin.
    pub fn starts(&self) -> Vec<Pc> {
        let starts = |piece: &Piece| match piece {
            Piece::Start(pc) => vec![*pc],
            Piece::Loading { plain, .. } => plain.starts(),
            _ => vec![],
        };
        self.pieces.iter().flat_map(starts).collect()
    }

    /// Whether compiled code writes it as the general path does. The others it never writes.
    pub fn keeps(&self, slot: Slot) -> bool {
        self.keeps_all || self.lasting.contains(&slot)
    }

    /// Adds as long a strip as can be made from a load at `start`, and returns the instruction after it.
    fn add_loading(&mut self, code: &'c Code, start: Pc, strip: &mut StripBuilder) -> Option<Pc> {
        let first = code.instruction(start);
        window(first, first.operations.first()?)?;
        self.end(strip);
        let mut build = |end: Pc| {
            strip.windows = Some(vec![]);
            let fits = |&pc: &Pc| {
                let instruction = code.instruction(pc);
                (pc == start || !instruction.is_join && !code.analysis.blocks.starts_at(pc))
                    && is_compiled(code, pc)
                    && (code.steps[pc as usize].is_fixed
                        || instruction.operations.iter().all(|operation| {
                            !strip.must_end_before(operation, instruction.uniform)
                                && strip.add(instruction, operation).is_some()
                        }))
            };
            (start + (start..end).take_while(fits).count() as Pc, strip.finish(), strip.windows.take())
        };
        // The first try leaves a part of the instruction that didn't fit.
        let end = Some(build(code.steps.len() as Pc).0).filter(|&end| end > start)?;
        let (_, nodes, windows) = build(end);
        let mut plain = Self { pieces: vec![], lasting: FxHashSet::default(), keeps_all: self.keeps_all };
        (start..end).for_each(|pc| plain.add(code, pc, strip));
        plain.end(strip);
        self.keep_reads(&nodes);
        self.pieces.extend([plain.pieces.remove(0), Piece::Loading { nodes, windows: windows?, plain }]);
        Some(end)
    }

    fn add(&mut self, code: &'c Code, pc: Pc, strip: &mut StripBuilder) {
        let (instruction, is_compiled) = (code.instruction(pc), is_compiled(code, pc));
        if instruction.is_join || !is_compiled || code.analysis.blocks.starts_at(pc) {
            self.end(strip);
        }
        if strip.is_empty() {
            self.pieces.push(Piece::Start(pc));
        }
        if code.steps[pc as usize].is_fixed {
            return;
        }
        if is_compiled {
            self.add_operations(code, pc, strip);
        } else {
            self.pieces.push(Piece::Leave(pc));
        }
        // Wherever compiled code gives up, the general path issues the instruction from its start.
        if !is_compiled || instruction.operations.iter().any(may_give_up) {
            self.keep_sources(instruction.guard, &instruction.operations);
            self.end(strip);
        }
    }

    fn add_operations(&mut self, code: &'c Code, pc: Pc, strip: &mut StripBuilder) {
        let instruction = code.instruction(pc);
        let mut kernels = code.kernels[code.steps[pc as usize].first_kernel as usize..].iter();
        let mut condition = Pred::TRUE;
        for operation in &instruction.operations {
            let call = match operation {
                Operation::Compute { .. } => kernels.next().map(Call::Kernel),
                _ => Call::attempt(operation),
            };
            if strip.must_end_before(operation, instruction.uniform) {
                self.end(strip);
            }
            let piece = match *operation {
                _ if strip.add(instruction, operation).is_some() => continue,
                Operation::Restrict(restriction) => {
                    condition = restriction;
                    continue;
                }
                Operation::Branch { target: Target::Direct(target), .. } => Piece::Jump { pc, condition, target },
                _ => Piece::Call(pc, call.expect("`is_compiled` allows no other operation")),
            };
            self.keep_sources(instruction.guard, std::slice::from_ref(operation));
            self.end(strip);
            self.pieces.push(piece);
        }
    }

    fn keep_sources(&mut self, guard: Pred, operations: &[Operation]) {
        self.lasting.insert(Slot::Predicate(guard.index));
        for operation in operations {
            operation
                .each_operand(|role, place| self.lasting.extend((role != Role::Result).then(|| Slot::from(place))));
        }
    }

    fn keep_reads(&mut self, nodes: &[Node]) {
        self.lasting
            .extend(nodes.iter().filter_map(|node| if let &Node::Read(slot) = node { Some(slot) } else { None }));
    }

    fn end(&mut self, strip: &mut StripBuilder) {
        if !strip.is_empty() {
            let nodes = strip.finish();
            self.keep_reads(&nodes);
            self.pieces.push(Piece::Strip(nodes));
        }
    }
}

/// A jump may diverge, and an attempt may fail.
fn may_give_up(operation: &Operation) -> bool {
    !matches!(operation, Operation::Compute { .. } | Operation::Special { .. } | Operation::Restrict(_))
}

fn is_compiled(code: &Code, pc: Pc) -> bool {
    let (instruction, step) = (code.instruction(pc), &code.steps[pc as usize]);
    let operations = &instruction.operations[..];
    let has_piece = |(index, operation): (usize, &Operation)| match *operation {
        Operation::Compute { .. } => true,
        Operation::Special { register, .. } => {
            coordinate(register).is_some() && (!instruction.uniform || instruction.guard == Pred::TRUE)
        }
        Operation::Restrict(_) => matches!(operations[index + 1..], [Operation::Branch { .. }]),
        Operation::Branch { kind: BranchKind::Jump, target: Target::Direct(_), .. } => {
            matches!(step.looping, Looping::No | Looping::Plain)
        }
        Operation::Atomic { .. } if step.result_used => false,
        Operation::Load { .. } => Call::attempt(operation).is_some(),
        _ if instruction.uniform => false,
        _ => Call::attempt(operation).is_some(),
    };
    let Some((_, all_but_last)) = operations.split_last() else { return false };
    let repeated = &operations[..operations.iter().rposition(may_give_up).unwrap_or(0)];
    operations.iter().enumerate().all(has_piece)
        && !writes(all_but_last, Slot::Predicate(instruction.guard.index))
        && !repeated.iter().any(may_give_up)
        && can_repeat(repeated)
}

fn writes(operations: &[Operation], slot: Slot) -> bool {
    let mut found = false;
    for operation in operations {
        operation.each_operand(|role, place| found |= role == Role::Result && Slot::from(place) == slot);
    }
    found && slot != Slot::Predicate(Pred::TRUE.index)
}

/// Whether doing these again gives the same results: none overwrites what they started from.
fn can_repeat(operations: &[Operation]) -> bool {
    let mut can = true;
    for (index, operation) in operations.iter().enumerate() {
        let (before, rest) = operations.split_at(index);
        operation.each_operand(|role, place| {
            can &= role == Role::Result || writes(before, place.into()) || !writes(rest, place.into());
        });
    }
    can
}
