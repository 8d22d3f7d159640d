//! Which variable each register points into, found from the program alone.
//!
//! PTX gives nearly every value a register of its own, so the order of instructions can be ignored. A register may
//! point into any of several variables. If it may also hold something else, it is not checked.

use warplens_lanes::{BitFunction, IntegerFunction};

use super::context::{Context, Object};
use crate::program::{Function, Operation, Place, Preset, Reg, Role, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    /// Nothing that writes the register has been looked at.
    Unwritten,
    /// An index, or a pointer that came from memory.
    Number,
    Variable(usize),
    /// A bit for each of two or more variables.
    Among(u64),
    Unknown,
}

impl Origin {
    fn either(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unwritten, any) | (any, Self::Unwritten) => any,
            _ if self == other => self,
            _ => self.bits().zip(other.bits()).map_or(Self::Unknown, |(ours, theirs)| Self::Among(ours | theirs)),
        }
    }

    fn bits(self) -> Option<u64> {
        match self {
            Self::Variable(index) => 1_u64.checked_shl(index as u32),
            Self::Among(bits) => Some(bits),
            _ => None,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unwritten, _) | (_, Self::Unwritten) => Self::Unwritten,
            (Self::Number, any) | (any, Self::Number) => any,
            _ => Self::Unknown,
        }
    }
}

pub(super) struct Origins {
    variables: Vec<(Space, Object)>,
    by_register: Vec<Origin>,
}

impl Origins {
    pub fn new(cx: Context) -> Self {
        let program = cx.program;
        let mut origins =
            Self { variables: vec![], by_register: vec![Origin::Unwritten; program.register_names.len()] };
        if program.variable_addresses.is_empty() {
            return origins;
        }
        program.presets.iter().for_each(|&(reg, _)| origins.by_register[reg.0 as usize] = Origin::Number);
        for &(reg, space, start) in &program.variable_addresses {
            if let Some(object) = cx.machine.variable(space, start).filter(|object| object.range.start == start) {
                origins.by_register[reg.0 as usize] = origins.variable(space, object);
            }
        }
        let operations: Vec<_> = program.operations().collect();
        let arrays = origins.split_depot(cx, &operations);
        origins.propagate(&operations, &arrays);
        origins
    }

    /// The variable that `reg` points into.
    #[inline]
    pub fn of(&self, reg: Reg) -> Option<&(Space, Object)> {
        match self.by_register[reg.0 as usize] {
            Origin::Variable(index) => Some(&self.variables[index]),
            _ => None,
        }
    }

    /// The variables of `space` that `reg` may point into, if it has more than one in all.
    #[inline]
    pub fn among(&self, reg: Reg, space: Space) -> Option<impl Iterator<Item = &Object> + Clone> {
        let Origin::Among(bits) = self.by_register[reg.0 as usize] else { return None };
        let possible = self.variables.iter().take(64).enumerate().filter(move |(index, _)| bits >> index & 1 != 0);
        Some(possible.filter_map(move |(_, (its_space, object))| (*its_space == space).then_some(object)))
    }

    fn variable(&mut self, space: Space, object: Object) -> Origin {
        let variable = (space, object);
        Origin::Variable(self.variables.iter().position(|known| *known == variable).unwrap_or_else(|| {
            self.variables.push(variable);
            self.variables.len() - 1
        }))
    }

    /// Gives each array in a depot its own bounds, and returns the registers that get their addresses.
    fn split_depot(&mut self, cx: Context, operations: &[&Operation]) -> Vec<Reg> {
        let immediate = |place: &Place| {
            cx.program.presets.iter().find_map(|&(reg, preset)| match preset {
                Preset::Immediate(word) if *place == reg.into() => Some(word),
                _ => None,
            })
        };
        let mut depots = vec![];
        let mut arrays = vec![];
        for operation in operations {
            let Operation::Compute { function, sources, .. } = operation else { continue };
            let (Some(result), Some(&Place::Reg(source))) = (first_result(operation), sources.first()) else {
                continue;
            };
            match (function, self.of(source)) {
                (Function::Move | Function::Move64, Some((Space::Local, depot)))
                    if cx.program.depots.pointers.contains(&result) =>
                {
                    depots.push((result, depot.range.clone()));
                }
                (Function::Integer(IntegerFunction::Add, _), _) => {
                    let Some((_, depot)) = depots.iter().find(|depot| depot.0 == source) else { continue };
                    let start = immediate(&sources[sources.len() / 2]).and_then(|start| depot.start.checked_add(start));
                    arrays.extend(start.filter(|start| depot.contains(start)).map(|start| (result, start..depot.end)));
                }
                _ => {}
            }
        }
        for (reg, range) in &arrays {
            let later = arrays.iter().map(|other| other.1.start).filter(|&start| start > range.start);
            let object = Object::described("a local array", range.start..later.fold(range.end, u32::min));
            let origin = self.variable(Space::Local, object);
            self.by_register[reg.0 as usize] = self.by_register[reg.0 as usize].either(origin);
        }
        let written_once = |reg: &Reg| operations.iter().filter(|one| first_result(one) == Some(*reg)).count() == 1;
        arrays.into_iter().map(|(reg, _)| reg).filter(written_once).collect()
    }

    fn propagate(&mut self, operations: &[&Operation], settled: &[Reg]) {
        let mut readers = vec![vec![]; self.by_register.len()];
        for (index, operation) in operations.iter().enumerate() {
            operation.each_operand(|role, place| match place {
                Place::Reg(reg) if role != Role::Result => readers[reg.0 as usize].push(index),
                _ => {}
            });
        }
        let mut pending: Vec<_> = (0..operations.len()).rev().collect();
        while let Some(index) = pending.pop() {
            // A pointer's origin is kept with its low word, which comes first.
            let mut origin = self.result(operations[index]);
            operations[index].each_operand(|role, place| {
                if let (Role::Result, Place::Reg(reg)) = (role, place) {
                    let known = &mut self.by_register[reg.0 as usize];
                    let new = known.either(std::mem::replace(&mut origin, Origin::Number));
                    if !settled.contains(&reg) && std::mem::replace(known, new) != new {
                        pending.extend(&readers[reg.0 as usize]);
                    }
                }
            });
        }
    }

    fn result(&self, operation: &Operation) -> Origin {
        use BitFunction::*;
        use IntegerFunction::*;
        let Operation::Compute { function, sources, .. } = operation else { return Origin::Number };
        let origin = |place: &Place| match place {
            Place::Reg(reg) => self.by_register[reg.0 as usize],
            Place::Pred(_) => Origin::Number,
        };
        let sum = |places: &[Place]| places.iter().map(origin).fold(Origin::Number, Origin::plus);
        let scrambled = |places| match sum(places) {
            Origin::Variable(_) | Origin::Among(_) => Origin::Unknown,
            other => other,
        };
        let half = sources.len() / 2;
        match function {
            Function::Select | Function::Select64 => origin(&sources[0]).either(origin(&sources[half])),
            Function::Move | Function::Move64 | Function::Convert { .. } => origin(&sources[0]),
            Function::Integer(Add, _) | Function::Bits(And | Or | Xor, _) => sum(sources),
            Function::Integer(Subtract, _) => sum(&sources[..half]).plus(scrambled(&sources[half..])),
            Function::Integer(MultiplyAdd | MultiplyWideAdd, of) => {
                let factors = 2 * of.bits().div_ceil(32) as usize;
                scrambled(&sources[..factors]).plus(sum(&sources[factors..]))
            }
            _ => scrambled(sources),
        }
    }
}

fn first_result(operation: &Operation) -> Option<Reg> {
    match operation {
        Operation::Compute { results, .. } => match results.first()? {
            Place::Reg(reg) => Some(*reg),
            Place::Pred(_) => None,
        },
        _ => None,
    }
}
