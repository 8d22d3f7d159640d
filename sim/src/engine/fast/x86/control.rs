//! The code between strips: jumps, calls, and the ways in and out.

use std::num::NonZeroU32;

use dynasmrt::x64::Assembler;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use rustc_hash::FxHashMap;

use super::registers::{Storage, VECTOR_BYTES, predicate_offset};
use super::{AT_JOIN, Reach, frame, runs, vectors};
use crate::engine::fast::graph::{Node, Slot};
use crate::engine::fast::plan::{Piece, Plan};
use crate::engine::fast::routines::Call;
use crate::engine::fast::strip::last_uses;
use crate::engine::state::code::{Code, Looping};
use crate::engine::state::compiled::Compiled;
use crate::program::{Operation, Pc, Pred};

const PAGE_BYTES: i32 = 4096;

pub(super) fn assemble(code: &Code, plan: &Plan) -> Option<Compiled> {
    let mut assembler = Assembler::new().ok()?;
    let (exit, join) = (assembler.new_dynamic_label(), assembler.new_dynamic_label());
    // Nothing starts at offset 0, so that it can stand for no entry.
    x86!(assembler; int3);
    let mut storage = Storage::new(&code.program);
    let find_run = runs::subroutine(&mut assembler, &mut storage);
    let mut entries = vec![[None; 2]; code.steps.len()];
    for is_partial in [false, true] {
        let blocks = (0..code.analysis.blocks.count()).map(|_| assembler.new_dynamic_label()).collect();
        let starts = plan.starts().into_iter().map(|pc| (pc, assembler.new_dynamic_label())).collect();
        let (assembler, storage, entries) = (&mut assembler, &mut storage, &mut entries[..]);
        Writer { assembler, storage, entries, code, is_partial, blocks, starts, exit, join, find_run }
            .pieces(plan, &|slot| plan.keeps(slot));
    }
    let prologue = ends(&mut assembler, &storage, exit, join);
    assembler.commit().ok()?;
    let text = assembler.finalize().ok()?;
    let (rows, predicates) = (code.program.register_names.len(), code.program.predicate_names.len());
    let start = text.as_ptr().expose_provenance();
    Some(Compiled { start, prologue, entries, rows, predicates, _text: text, _constants: storage.constants })
}

/// Writes the way out and then the way in, and returns where the latter starts.
fn ends(assembler: &mut Assembler, storage: &Storage, exit: DynamicLabel, join: DynamicLabel) -> usize {
    // With the saved registers and the return address, the stack stays a multiple of 16.
    let room = (storage.spill_slots + 1) * VECTOR_BYTES + 8;
    x86!(assembler
        ; =>join
        ; or eax, AT_JOIN as i32
        ; =>exit
        ; mov [r12 + frame::SURPLUS], r15
        ; vzeroupper
        ; add rsp, room
        ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
        ; ret
    );
    let prologue = assembler.offset().0;
    x86!(assembler; push rbx; push rbp; push r12; push r13; push r14; push r15);
    for _ in 0..room / PAGE_BYTES {
        // Each page is touched in turn, so that a stack which overflows hits its guard.
        x86!(assembler; sub rsp, PAGE_BYTES; test [rsp], eax);
    }
    x86!(assembler
        ; sub rsp, room % PAGE_BYTES
        ; mov r12, rdi
        ; mov rbx, [rdi + frame::ROWS]
        ; mov rbp, [rdi + frame::PREDICATES]
        ; mov r13, QWORD storage.constants.as_ptr().expose_provenance() as i64
        ; lea r14, [rsp + VECTOR_BYTES - 1]
        ; and r14, -VECTOR_BYTES
        ; mov r15, [rdi + frame::SURPLUS]
        ; jmp rsi
    );
    prologue
}

/// Writes the code for whole warps, or for parts of them.
struct Writer<'a, 'c> {
    assembler: &'a mut Assembler,
    storage: &'a mut Storage<'c>,
    entries: &'a mut [[Option<NonZeroU32>; 2]],
    code: &'c Code,
    is_partial: bool,
    /// For each basic block.
    blocks: Vec<DynamicLabel>,
    starts: FxHashMap<Pc, DynamicLabel>,
    /// Both take the instruction in `eax`.
    exit: DynamicLabel,
    join: DynamicLabel,
    find_run: DynamicLabel,
}

impl Writer<'_, '_> {
    fn pieces(&mut self, plan: &Plan, keeps: &dyn Fn(Slot) -> bool) {
        for piece in &plan.pieces {
            match *piece {
                Piece::Start(pc) => self.entries[pc as usize][usize::from(self.is_partial)] = self.start(pc),
                Piece::Strip(ref nodes) => self.strip(nodes, keeps),
                Piece::Loading { ref nodes, ref windows, ref plain } => {
                    let [otherwise, after] = [(); 2].map(|()| self.assembler.new_dynamic_label());
                    x86!(self.assembler; cmp BYTE [r12 + frame::REACH], Reach::Everything as i8; jne =>otherwise);
                    windows
                        .iter()
                        .for_each(|&window| vectors::check_window(self.assembler, self.storage, window, otherwise));
                    self.strip(nodes, keeps);
                    x86!(self.assembler; jmp =>after; =>otherwise);
                    self.pieces(plain, &|slot| keeps(slot) || plain.keeps(slot));
                    x86!(self.assembler; =>after);
                }
                Piece::Call(pc, ref call) => self.call(pc, call),
                Piece::Jump { pc, condition, target } => self.jump(pc, condition, target),
                Piece::Leave(pc) => self.leave(pc),
            }
        }
    }

    fn strip(&mut self, nodes: &[Node], keeps: &dyn Fn(Slot) -> bool) {
        vectors::strip(self.assembler, self.storage, nodes, &last_uses(nodes, keeps), self.is_partial);
    }

    /// Lanes that come in here have been past the join.
    fn start(&mut self, pc: Pc) -> Option<NonZeroU32> {
        let blocks = &self.code.analysis.blocks;
        x86!(self.assembler; =>self.starts[&pc]);
        if blocks.starts_at(pc) {
            x86!(self.assembler; =>self.blocks[blocks.of(pc) as usize]);
        }
        if self.code.instruction(pc).is_join {
            x86!(self.assembler; mov eax, pc as i32; cmp BYTE [r12 + frame::STOPS_AT_JOINS], 0; jne =>self.join);
        }
        NonZeroU32::new(self.assembler.offset().0 as u32)
    }

    /// Leaves in `edx` the running lanes in which the conditions hold, and sets the zero flag if there are none.
    fn lanes(&mut self, conditions: &[Pred]) {
        x86!(self.assembler; mov edx, [r12 + frame::LANES]);
        for &condition in conditions.iter().filter(|&&condition| condition != Pred::TRUE) {
            let offset = predicate_offset(&self.code.program, condition.index);
            if condition.negated {
                x86!(self.assembler; mov ecx, [rbp + offset]; andn edx, ecx, edx);
            } else {
                x86!(self.assembler; and edx, [rbp + offset]);
            }
        }
        x86!(self.assembler; test edx, edx);
    }

    /// Puts the instruction in `eax`, and goes out if it would end the warp's turn.
    fn approach(&mut self, pc: Pc) {
        x86!(self.assembler; mov eax, pc as i32);
        if self.code.steps[pc as usize].looping != Looping::No {
            x86!(self.assembler; lea rcx, [r15 + pc as i32 + 1]; cmp rcx, [r12 + frame::UNTIL]; jae =>self.exit);
        }
    }

    fn leave_if_watched(&mut self, pc: Pc) {
        self.approach(pc);
        x86!(self.assembler; cmp BYTE [r12 + frame::REACH], Reach::Everything as i8; jne =>self.exit);
    }

    fn leave(&mut self, pc: Pc) {
        let instruction = self.code.instruction(pc);
        if instruction.guard == Pred::TRUE && !instruction.operations.is_empty() {
            // To come in only to go out again is no gain.
            self.entries[pc as usize] = [None; 2];
            return x86!(self.assembler; mov eax, pc as i32; jmp =>self.exit);
        }
        self.leave_if_watched(pc);
        if !instruction.operations.is_empty() {
            self.lanes(&[instruction.guard]);
            x86!(self.assembler; jnz =>self.exit);
        }
    }

    fn call(&mut self, pc: Pc, call: &Call) {
        let (instruction, (routine, argument)) = (self.code.instruction(pc), call.addresses());
        let may_fail = matches!(call, Call::Attempt(..));
        if may_fail {
            self.leave_if_watched(pc);
        }
        let passed = self.assembler.new_dynamic_label();
        if let (&Call::Attempt(_, operation @ Operation::Load { .. }), false) = (call, self.is_partial) {
            self.lanes(&[instruction.guard]);
            x86!(self.assembler; inc edx; jnz >some_lanes);
            runs::try_load(self.assembler, self.storage, operation, [self.find_run, passed]);
            x86!(self.assembler; some_lanes:);
        }
        self.lanes(&[instruction.guard]);
        x86!(self.assembler; jz =>self.past_guard(pc).filter(|_| may_fail).unwrap_or(passed));
        if let (Call::Attempt(_, operation), false) = (call, instruction.uniform) {
            runs::try_shared(self.assembler, self.storage, operation, passed);
        }
        if instruction.uniform {
            x86!(self.assembler; mov edx, -1);
        }
        x86!(self.assembler
            ; mov rdi, [r12 + frame::EXECUTOR]
            ; mov rsi, QWORD argument as i64
            ; mov rax, QWORD routine as i64
            ; vzeroupper
            ; call rax
        );
        if may_fail {
            x86!(self.assembler; test al, al; mov eax, pc as i32; jz =>self.exit);
        }
        x86!(self.assembler; =>passed);
    }

    /// Where a warp goes on if no lane passes this guard. An assembler gives one guard to all of a short `if`.
    fn past_guard(&self, pc: Pc) -> Option<DynamicLabel> {
        const MOST_SKIPPED: Pc = 16;
        let (code, guard) = (self.code, self.code.instruction(pc).guard);
        let is_skipped = |&pc: &Pc| {
            let instruction = code.instruction(pc);
            let may_end_turn = code.steps[pc as usize].looping != Looping::No;
            instruction.guard == guard && !may_end_turn && !instruction.is_join && !code.analysis.blocks.starts_at(pc)
        };
        let skipped = (pc + 1..(pc + MOST_SKIPPED).min(code.steps.len() as Pc)).take_while(is_skipped);
        skipped.filter_map(|pc| self.starts.get(&(pc + 1))).last().copied()
    }

    fn jump(&mut self, pc: Pc, condition: Pred, target: Pc) {
        self.approach(pc);
        x86!(self.assembler; cmp BYTE [r12 + frame::REACH], Reach::Straight as i8; je =>self.exit);
        self.lanes(&[self.code.instruction(pc).guard, condition]);
        x86!(self.assembler
            ; jz >passed
            ; cmp edx, [r12 + frame::LANES]
            ; jne =>self.exit
            ; add r15, pc as i32 + 1 - target as i32
            ; jmp =>self.blocks[self.code.analysis.blocks.of(target) as usize]
            ; passed:
        );
    }
}
