//! The commonest global load: a whole warp reads 32 consecutive words. The code finds them without a call, in the
//! allocations that it has lately read. It moves such a run to and from shared memory by itself too.

use std::mem::offset_of;
use std::ptr::null;
use std::sync::atomic::AtomicU32;

use dynasmrt::x64::Assembler;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::frame;
use super::registers::{Storage, VECTOR_BYTES};
use crate::engine::state::executor::Executor;
use crate::engine::state::hooks::Hooks;
use crate::engine::state::recent::{Readable, SLOT_SHIFT, SLOTS};
use crate::program::{MemoryOperand, Operation, Reg, Row, Space};

const RUN_BYTES: u64 = size_of::<Row>() as u64;

/// Notes the allocation that holds a run, and returns the run; or else null.
extern "C" fn find(executor: &mut Executor, address: u64) -> *const AtomicU32 {
    let Some(index) = executor.machine.memory.index_at(address) else { return null() };
    let allocation = executor.allocation(index);
    let (offset, fitting) = (address - allocation.address, (allocation.bytes + 1).saturating_sub(RUN_BYTES));
    executor.hooks.recent.slots[(address >> SLOT_SHIFT) as usize % SLOTS] =
        Readable { address: allocation.address, fitting, words: allocation.words().as_ptr() };
    if offset < fitting { allocation.words()[offset as usize / 4..].as_ptr() } else { null() }
}

/// Writes the subroutine that takes the low and high rows of the addresses in `rsi` and `rdx`, and an offset in `rcx`.
/// It returns in `rax` the run that they point at, or null.
pub(super) fn subroutine(assembler: &mut Assembler, storage: &mut Storage) -> DynamicLabel {
    let start = assembler.new_dynamic_label();
    x86!(assembler; =>start; vpbroadcastd ymm0, DWORD [rsi]; vpbroadcastd ymm1, DWORD [rdx]; vpxor ymm4, ymm4, ymm4);
    for offset in (0..RUN_BYTES as i32).step_by(VECTOR_BYTES as usize) {
        let steps = steps(storage, offset);
        x86!(assembler
            ; vpaddd ymm2, ymm0, [r13 + steps]; vpxor ymm2, ymm2, [rsi + offset]
            ; vpxor ymm3, ymm1, [rdx + offset]
            ; vpor ymm2, ymm2, ymm3; vpor ymm4, ymm4, ymm2
        );
    }
    const { assert!(size_of::<Readable>() == 3 * 8) };
    x86!(assembler
        ; vptest ymm4, ymm4; jnz >none
        ; mov eax, [rsi]; cmp eax, [rsi + RUN_BYTES as i32 - 4]; ja >none
        ; mov esi, [rdx]; shl rsi, 32; or rsi, rax; add rsi, rcx
        ; test esi, 3; jnz >none
        ; mov rdi, [r12 + frame::EXECUTOR]; mov rax, [rdi + offset_of!(Executor, hooks) as i32]
        ; mov rdx, rsi; shr rdx, SLOT_SHIFT as i8; and edx, SLOTS as i32 - 1
        ; lea rdx, [rdx + rdx * 2]; lea rdx, [rax + rdx * 8 + offset_of!(Hooks, recent.slots) as i32]
        ; mov rax, rsi; sub rax, [rdx + offset_of!(Readable, address) as i32]
        ; cmp rax, [rdx + offset_of!(Readable, fitting) as i32]; jae >unknown
        ; add rax, [rdx + offset_of!(Readable, words) as i32]
        // Later warps mostly read on from here.
        ; prefetcht0 [rax + 1024]; prefetcht0 [rax + 1088]
        ; ret
        ; unknown:
        ; mov rax, QWORD find as *const () as i64; vzeroupper; jmp rax
        ; none:
        ; xor eax, eax; ret
    );
    start
}

/// For a whole warp: does the load and jumps to `done`, if it is of a run.
pub(super) fn try_load(
    assembler: &mut Assembler,
    storage: &Storage,
    operation: &Operation,
    [subroutine, done]: [DynamicLabel; 2],
) {
    let Operation::Load { access, ref results, .. } = *operation else { return };
    let MemoryOperand { space: Space::Global | Space::Generic, low, high: Some(high), offset, bytes: 4, .. } = access
    else {
        return;
    };
    let [low, high, result] = [low, high, results[0]].map(|reg: Reg| storage.row(reg).offset);
    x86!(assembler
        ; lea rsi, [rbx + low]; lea rdx, [rbx + high]; mov rcx, offset
        ; call =>subroutine
        ; test rax, rax; jz >other
    );
    for part in (0..RUN_BYTES as i32).step_by(VECTOR_BYTES as usize) {
        x86!(assembler; vmovups ymm0, [rax + part]; vmovaps [rbx + result + part], ymm0);
    }
    x86!(assembler; jmp =>done; other:);
}

/// For the lanes in `edx`: does the load or the store and jumps to `done`, if all 32 addresses make a run in shared
/// memory. Such low addresses are the block's own, in a cluster too.
pub(super) fn try_shared(assembler: &mut Assembler, storage: &mut Storage, operation: &Operation, done: DynamicLabel) {
    let (access, words, is_load) = match operation {
        Operation::Load { access, results, .. } => (access, results, true),
        Operation::Store { access, values } => (access, values, false),
        _ => return,
    };
    let (&MemoryOperand { space: Space::Shared, low, high: None, offset, bytes: 4, .. }, &[word]) =
        (access, &words[..])
    else {
        return;
    };
    let [low, word] = [low, word].map(|reg: Reg| storage.row(reg).offset);
    let parts = || (0..RUN_BYTES as i32).step_by(VECTOR_BYTES as usize);
    x86!(assembler; vpbroadcastd ymm0, DWORD [rbx + low]; vpxor ymm2, ymm2, ymm2);
    for part in parts() {
        let steps = steps(storage, part);
        x86!(assembler; vpaddd ymm1, ymm0, [r13 + steps]; vpxor ymm1, ymm1, [rbx + low + part]; vpor ymm2, ymm2, ymm1);
    }
    x86!(assembler
        ; vptest ymm2, ymm2; jnz >other
        ; mov eax, [rbx + low]; add eax, offset
        ; test al, 3; jnz >other
        ; lea rcx, [rax + RUN_BYTES as i32]; mov esi, [r12 + frame::SHARED_BYTES]; cmp rcx, rsi; ja >other
        ; add rax, [r12 + frame::SHARED]
        ; lea rsi, [rbx + word]
    );
    if is_load {
        x86!(assembler; xchg rax, rsi);
    }
    x86!(assembler; cmp edx, -1; jne >some_lanes);
    parts().for_each(|part| x86!(assembler; vmovups ymm0, [rsi + part]; vmovups [rax + part], ymm0));
    x86!(assembler; jmp =>done; some_lanes:; vmovd xmm2, edx; vpbroadcastd ymm2, xmm2);
    for part in parts() {
        let to_sign = storage.constant(std::array::from_fn(|lane| 31 - part as u32 / 4 - lane as u32)).offset;
        x86!(assembler
            ; vpsllvd ymm1, ymm2, [r13 + to_sign]
            ; vmovups ymm0, [rax + part]; vblendvps ymm0, ymm0, [rsi + part], ymm1; vmovups [rax + part], ymm0
        );
    }
    x86!(assembler; jmp =>done; other:);
}

/// The constant that says how far from a run's start eight of its lanes are.
fn steps(storage: &mut Storage, part: i32) -> i32 {
    storage.constant(std::array::from_fn(|lane| part as u32 + 4 * lane as u32)).offset
}
