//! Variables and buffers, by the names that the source gives them.

use std::ops::Range;

use super::machine::Machine;
use crate::memory::Allocation;
use crate::program::names::function_identifier;
use crate::program::{Pc, Preset, Space, Variable};
use crate::source::{Declaration, Element};

/// A variable or a buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Object {
    /// As it stands in a sentence: `` `tile` `` or `argument 1`.
    pub name: String,
    pub range: Range<u32>,
    /// Its name in the source, if it has one there.
    pub identifier: Option<String>,
    pub element: Element,
    /// The offset of its element 0, unless it is only known to be somewhere in `range`.
    zero: Option<i64>,
    /// For an array of several dimensions, each one's size if that is known.
    dimensions: Vec<Option<u32>>,
}

impl Object {
    /// One that has no name in the source.
    pub fn described(words: &str, range: Range<u32>) -> Self {
        Self { name: words.into(), zero: Some(range.start.into()), range, ..Self::default() }
    }

    fn called(self, identifier: &str) -> Self {
        Self { name: format!("`{identifier}`"), identifier: Some(identifier.into()), ..self }
    }

    /// Names `bytes` at `offset`. Where the element's type isn't known, an index counts in the access's width.
    pub fn element(&self, offset: u32, bytes: u32) -> String {
        self.element_at(offset.into(), bytes)
    }

    /// The same for an offset that may be far outside it.
    pub fn element_at(&self, offset: i64, bytes: u32) -> String {
        let (name, bytes) = (&self.name, i64::from(bytes));
        let Some(within) = self.zero.map(|zero| offset.wrapping_sub(zero)) else { return name.clone() };
        let size = match self.element {
            Element::Unknown => Some(bytes).filter(|bytes| (1..=8).contains(bytes) && within % bytes == 0),
            known => known.bytes().map(i64::from),
        };
        if within == 0 && bytes == self.range.len() as i64 && size.is_none_or(|size| size == bytes) {
            return name.clone();
        }
        let end = within.saturating_add(bytes - 1);
        let Some(size) = size else { return format!("bytes {within} to {end} of {name}") };
        let (first, last) = (within.div_euclid(size), end.div_euclid(size));
        let subscripted = self.identifier.as_ref().zip(self.subscripts(first, size));
        match subscripted {
            Some((variable, (rows, column))) if first == last => format!("`{variable}{rows}[{column}]`"),
            Some((variable, (rows, column))) => format!("`{variable}{rows}[{column}..{}]`", column + last - first),
            None if first == last => format!("element {first} of {name}"),
            None => format!("elements {first} to {last} of {name}"),
        }
    }

    pub fn zero(&self) -> Option<i64> {
        self.zero
    }

    pub fn is_array(&self) -> bool {
        !self.dimensions.is_empty()
    }

    /// The sizes of all dimensions but the first. They were read from the source, so are trusted only if they add up.
    pub fn inner_dimensions(&self, element_bytes: i64) -> Option<Vec<u32>> {
        let bytes = self.dimensions.iter().try_fold(element_bytes, |bytes, &size| bytes.checked_mul(size?.into()));
        let inner = self.dimensions.iter().skip(1).flatten().copied();
        (bytes == Some(self.range.len().max(1) as i64)).then(|| inner.collect())
    }

    /// All but the last subscript of an element, and the last.
    fn subscripts(&self, index: i64, element_bytes: i64) -> Option<(String, i64)> {
        if self.dimensions.len() < 2 {
            return Some((String::new(), index));
        }
        let mut inner = self.inner_dimensions(element_bytes).filter(|_| index >= 0)?;
        let columns = i64::from(inner.pop()?);
        let (mut rows, mut rest) = (String::new(), index / columns);
        for size in inner.into_iter().rev().map(i64::from) {
            (rows, rest) = (format!("[{}]{rows}", rest % size), rest / size);
        }
        Some((format!("[{rest}]{rows}"), index % columns))
    }
}

/// An address among a launch's parameters.
pub(crate) struct Pointer {
    pub address: u64,
    /// Its parameter's place in the list.
    pub position: usize,
    /// The parameter, if the source gives it.
    pub declaration: Option<Declaration>,
    /// It is only a part of that.
    pub is_member: bool,
    /// The address in question was computed from it.
    pub is_base: bool,
}

impl Pointer {
    pub fn name(&self) -> Option<&str> {
        self.declaration.as_ref().filter(|_| !self.is_member).map(|declaration| &*declaration.name)
    }
}

impl Machine<'_> {
    /// The shared, local or constant variables. No source is read.
    pub fn variables(&self, space: Space) -> impl Iterator<Item = Object> {
        let program = self.program();
        let listed = match space {
            Space::Shared => &program.shared_variables[..],
            Space::Local => &program.local_variables,
            _ => &[],
        };
        let constants = program.constant_variables.iter().filter(move |one| space == Space::Constant(one.0));
        listed.iter().chain(constants.map(|one| &one.1)).map(move |&Variable { ref name, offset, bytes }| {
            let whole =
                Object::described(space.name(), offset..bytes.map_or(self.shared_bytes, |bytes| offset + bytes));
            let holds_several = name.is_empty() || space == Space::Local && program.depots.starts.contains(&offset);
            if holds_several { whole } else { whole.called(name) }
        })
    }

    /// The one that holds `offset`.
    pub fn variable(&self, space: Space, offset: u32) -> Option<Object> {
        self.variables(space).find(|object| object.range.contains(&offset))
    }

    /// What the instruction at `pc` finds at `offset` of shared, local or constant memory.
    pub fn variable_or_space(&self, space: Space, offset: u32, pc: Pc) -> Object {
        let object = self.variable(space, offset).unwrap_or_else(|| Object::described(space.name(), 0..u32::MAX));
        let is_placed = object.identifier.is_some();
        match self.declared(object, space, pc) {
            object if !is_placed && object.identifier.is_some() => Object { zero: None, ..object },
            object => object,
        }
    }

    /// Adds the type that the source gives a variable. One with no name gets that of the one array that the line of
    /// `pc` can mean.
    pub fn declared(&self, mut object: Object, space: Space, pc: Pc) -> Object {
        let origin = &self.code.instruction(pc).origin;
        if object.identifier.is_none() && matches!(space, Space::Shared | Space::Local) {
            let file = self.source_of(pc);
            let is_here = |name: &str| {
                let declaration = file.as_ref().and_then(|file| file.declaration(name, origin.position().line));
                declaration.is_some_and(|it| it.is_array() && it.is_shared == (space == Space::Shared))
            };
            if let [first, rest @ ..] = &self.accesses_on_line(pc, |mention| is_here(&mention.name))[..]
                && rest.iter().all(|other| other.name == first.name)
            {
                object = object.called(&first.name);
            }
        }
        let found = origin.users_lines().find_map(|position| {
            let file = self.memory.sources.get(&position.file)?;
            let declaration = file.declaration(object.identifier.as_ref()?, position.line)?;
            let is_it = !declaration.is_pointer && declaration.is_shared == (space == Space::Shared);
            is_it.then(|| (declaration.element, file.dimensions(declaration)))
        });
        (object.element, object.dimensions) = found.unwrap_or_default();
        object
    }

    /// Every word of the parameters that could be an address, for the access at `pc`.
    pub fn pointers(&self, pc: Pc) -> Vec<Pointer> {
        let (program, width) = (self.program(), self.memory.address_size().bytes());
        let Some(bank) = self.bank(0).map(|index| self.memory.allocations()[index].address) else { return vec![] };
        let (mut pointers, bases) = (vec![], self.code.address_bases(pc));
        let bases = Vec::from_iter(program.presets.iter().filter(|it| bases.contains(&it.0)).map(|it| it.1));
        for (position, (bytes, declaration)) in program.parameters.iter().zip(self.declared_parameters()).enumerate() {
            let is_number = declaration.as_ref().is_some_and(|it| !it.is_pointer && it.element.bytes().is_some());
            let starts = bytes.clone().filter(|start| start % width == 0 && start + width <= bytes.end && !is_number);
            pointers.extend(starts.filter_map(|start| {
                let value = self.memory.load(bank + u64::from(program.parameter_offset + start), width.into())?;
                let address = value.iter().rfold(0, |address, &byte| address << 8 | u64::from(byte));
                let is_struct = declaration.as_ref().is_some_and(|it| !it.is_pointer && it.element == Element::Struct);
                let is_member = is_struct || bytes.len() != width as usize;
                let is_base = bases.contains(&Preset::Constant { bank: 0, offset: program.parameter_offset + start });
                Some(Pointer { address, position, declaration: declaration.clone(), is_member, is_base })
            }));
        }
        pointers
    }

    /// One for each parameter.
    fn declared_parameters(&self) -> Vec<Option<Declaration>> {
        let (program, given) = (self.program(), &self.memory.parameter_names);
        if !given.is_empty() {
            return (0..program.parameters.len()).map(|it| given.get(&it).map(|it| Declaration::named(it))).collect();
        }
        let find = || {
            let start = self.code.start().filter(|start| !start.is_in_library())?;
            let declared =
                self.memory.sources.get(&start.file)?.parameters(&function_identifier(&program.name), start.line)?;
            // Triton adds parameters of its own at the end, and drops any integer that is 1.
            let leading = program.parameters.iter().take_while(|bytes| bytes.len() == 8).count();
            match start.file.ends_with(".py") {
                true => Some(declared.into_iter().take(leading).collect()),
                false => Some(declared).filter(|declared| declared.len() == program.parameters.len()),
            }
        };
        let mut declared = find().unwrap_or_default();
        declared.resize(program.parameters.len(), None);
        declared
    }

    /// What the instruction at `pc` calls the buffer in which it accesses `offset`.
    pub fn buffer(&self, part: &Allocation, offset: u32, pc: Pc) -> Object {
        let (whole, address) = (part.whole(), part.address + u64::from(offset));
        let mentions = self.accesses_on_line(pc, |_| true);
        let rank = |pointer: &Pointer| {
            let is_mentioned = mentions.iter().any(|mention| Some(&*mention.name) == pointer.name());
            (!pointer.is_base, pointer.is_member, !is_mentioned, address.wrapping_sub(pointer.address))
        };
        let pointers = self.pointers(pc).into_iter().filter(|pointer| whole.contains(&pointer.address));
        self.buffer_through(part, pointers.min_by_key(rank).as_ref(), pc)
    }

    /// A buffer, as a parameter that points into it names it.
    pub fn buffer_through(&self, part: &Allocation, pointer: Option<&Pointer>, pc: Pc) -> Object {
        let start = part.whole().start;
        let mut object = Object::described(&part.name, 0..part.bytes.min(u32::MAX.into()) as u32);
        let from = |address: u64| Some(address.wrapping_sub(part.address) as i64);
        let on_host = self.memory.name_in_source(start);
        match (pointer.and_then(|pointer| Some((pointer, pointer.declaration.as_ref()?))), on_host) {
            (Some((pointer, parameter)), on_host) if !pointer.is_member => {
                object = Object { zero: from(pointer.address), element: parameter.element, ..object };
                object = object.called(&parameter.name);
                let other = on_host.filter(|name| **name != *parameter.name);
                object.name.extend(other.map(|name| format!(" (the host's `{name}`)")));
            }
            (_, Some(name)) => {
                object = Object { zero: from(start), ..object.called(&name) };
                if self.memory.provenances.get(start).is_some_and(|it| it.variable.is_some()) {
                    object = self.declared(object, Space::Global, pc);
                }
            }
            (Some((_, parameter)), None) => object.name = format!("a buffer that `{}` points to", parameter.name),
            (None, None) => {}
        }
        object
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::ElementType::F32;

    #[test]
    fn an_element_is_named_as_far_as_its_type_is_known() {
        let untyped = Object::described("", 16..416).called("a");
        let floats = Object { element: Element::Numbers(F32, 1), ..untyped.clone() };
        let tile = Object { dimensions: vec![Some(5), Some(2), Some(10)], ..floats.clone() };
        let misread = Object { dimensions: vec![Some(5), Some(10)], ..floats.clone() };
        let structs = Object { element: Element::Struct, ..untyped.clone() };
        assert_eq!([untyped.element(32, 8), floats.element(32, 8)], ["`a[2]`", "`a[4..5]`"]);
        assert_eq!([tile.element(16 + 4 * 33, 4), tile.element(12, 4)], ["`a[1][1][3]`", "element -1 of `a`"]);
        assert_eq!([misread.element(20, 4), structs.element(20, 4)], ["element 1 of `a`", "bytes 4 to 7 of `a`"]);
    }
}
