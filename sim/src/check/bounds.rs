//! Accesses that leave their variable but stay in memory that the block or the thread has, so that no GPU faults.

use super::context::{Context, Object};
use super::findings::Findings;
use super::footprint::Footprint;
use super::words;
use crate::memory::Heap;
use crate::observe::{Access, AccessKind};
use crate::program::{LaneMask, Operation};
use crate::types::{Finding, FindingKind, Severity};

/// For an access through a pointer into one of `variables`.
#[inline]
pub(super) fn check<'a>(
    cx: Context,
    access: &Access,
    footprint: &Footprint,
    variables: impl Iterator<Item = &'a Object> + Clone,
    findings: &mut Findings,
) {
    let range = footprint.range();
    if !variables.clone().any(|variable| variable.range.start <= range.start && range.end <= variable.range.end) {
        report(cx, access, &Vec::from_iter(variables), findings);
    }
}

/// How far into each lane's bytes a variable must reach. Compilers widen a load of three elements to four, and throw
/// the last away.
fn needed_bytes(cx: Context, access: &Access) -> u32 {
    match access.operation {
        Operation::Load { results, .. } if access.bytes > 4 => {
            let last_used = results.iter().rposition(|result| cx.code.analysis.is_read[result.0 as usize]);
            4 * last_used.unwrap_or(0) as u32 + 1
        }
        _ if access.kind == AccessKind::Read && access.bytes > 4 => 1,
        _ => access.bytes,
    }
}

#[cold]
fn report(cx: Context, access: &Access, variables: &[&Object], findings: &mut Findings) {
    let needed = needed_bytes(cx, access);
    let distance = |variable: &Object, lane: usize| {
        let offset = access.offsets[lane];
        variable.range.start.saturating_sub(offset).max((offset + needed).saturating_sub(variable.range.end))
    };
    let stray = access.lanes.filter(|lane| variables.iter().all(|variable| distance(variable, lane) != 0));
    let (Some(first), Some(last)) = (stray.lowest(), stray.highest()) else { return };
    let Some(&variable) = variables.iter().min_by_key(|variable| distance(variable, first)) else { return };
    findings.count((FindingKind::OutOfBounds, [access.site.pc; 2], 0), || {
        let variable = &cx.machine.declared(variable.clone(), access.space, access.site.pc);
        let (name, offset, bytes) = (&variable.name, access.offsets[first], access.bytes);
        let side = if offset < variable.range.start { "before the start" } else { "past the end" };
        let verb = words::access_verb(access.kind, stray);
        let mut label = format!("{} {verb} {}", cx.who(access.site, stray), variable.element(offset, bytes));
        if access.offsets[last] != offset {
            label += &format!(" to {}", variable.element(access.offsets[last], bytes));
        }
        let (size, each) = (variable.range.len() as u32, variable.element.bytes().unwrap_or(bytes));
        let neighbour = match cx.machine.variable(access.space, offset.max(variable.range.end.min(offset + bytes - 1)))
        {
            Some(other) if other.range.contains(&variable.range.start) => "another local variable".into(),
            Some(other) => cx.machine.declared(other, access.space, access.site.pc).element(offset, bytes),
            None => "memory that belongs to no variable".into(),
        };
        let message = format!("{} {verb} {side} of {name}", cx.threads(access.site.warp, stray));
        let thread = cx.threads(access.site.warp, LaneMask::only(first));
        let finding = Finding::new(FindingKind::OutOfBounds, Severity::Error, message)
            .at(cx.at_access(access.site.pc, variable, label).by(access.site, stray))
            .with_note(format!("{name} has {size} bytes, which is {} elements of {each}", size / each))
            .with_note(format!("a GPU doesn't fault here: with this layout {thread} lands in {neighbour}"))
            .with_help("guard the access with a test of the index, or make the array larger");
        (String::new(), finding)
    });
}

/// For an access to the heap behind device `malloc`.
#[cold]
pub(super) fn check_heap(cx: Context, access: &Access, heap: &Heap, findings: &mut Findings) {
    let address = |lane: usize| heap.address + u64::from(access.offsets[lane]);
    let stray = access.lanes.filter(|lane| !heap.holds(address(lane), access.bytes.into()));
    let Some(first) = stray.lowest() else { return };
    let (kind, what, help) = match heap.was_freed(address(first)) {
        true => {
            (FindingKind::UseAfterFree, "that has been freed", "call `free` only after every thread's last use of it")
        }
        false => {
            (FindingKind::OutOfBounds, "that is not allocated", "keep the index within the size given to `malloc`")
        }
    };
    findings.count((kind, [access.site.pc; 2], 0), || {
        let verb = words::access_verb(access.kind, stray);
        let message = format!("{} {verb} heap memory {what}", cx.threads(access.site.warp, stray));
        let thread = cx.threads(access.site.warp, LaneMask::only(first));
        let finding = Finding::new(kind, Severity::Error, message)
            .at(cx.at(access.site.pc, format!("{} {verb} here", cx.who(access.site, stray))).by(access.site, stray))
            .with_note(format!("a GPU doesn't fault here; the address in {thread} is {:#x}", address(first)))
            .with_help(help);
        (String::new(), finding)
    });
}
