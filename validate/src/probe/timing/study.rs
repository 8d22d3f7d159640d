//! What it takes to measure some of the timing model's numbers: launches, and what to make of their clock readings.

use std::rc::Rc;

use warplens_sim::{Argument, Buffer, Launch, Level};

use crate::case::Output;

/// Numbers of one rule, and readings that depend on them. Otherwise they depend only on earlier studies' numbers.
pub struct Study {
    pub rule: &'static str,
    pub numbers: &'static [&'static str],
    pub readings: Vec<Reading>,
    /// The first compute capability that can run it.
    pub since: u32,
    /// Only machine code shows these numbers.
    pub needs_machine_code: bool,
    /// The numbers are a small part of the readings, or show only through the model. They are inferred at best.
    pub is_indirect: bool,
}

impl Study {
    pub fn new(
        rule: &'static str,
        numbers: &'static [&'static str],
        readings: impl IntoIterator<Item = Reading>,
    ) -> Self {
        let readings = Vec::from_iter(readings);
        Self { rule, numbers, readings, since: 0, needs_machine_code: false, is_indirect: false }
    }

    pub fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    pub fn indirect(self) -> Self {
        Self { is_indirect: true, ..self }
    }

    /// Such numbers need chosen registers or addresses to show alone, and an assembler chooses its own.
    pub fn of_machine_code(self) -> Self {
        Self { needs_machine_code: true, ..self.indirect() }
    }

    pub fn part(&self) -> Part {
        self.readings[0].kernel.part
    }
}

/// Kernels that share a module, so that one which a driver refuses costs few of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// For the numbers that stand in for an assembler's schedule. It is never assembled here.
    Unassembled,
    OneSm,
    LongCode,
    Tensor,
    Warpgroup,
    Blocks,
    Memory,
}

impl Part {
    pub const ALL: [Self; 7] =
        [Self::Unassembled, Self::OneSm, Self::LongCode, Self::Tensor, Self::Warpgroup, Self::Blocks, Self::Memory];

    pub fn name(self) -> String {
        let name = match self {
            Self::Unassembled => "ptx",
            Self::OneSm => "one_sm",
            Self::LongCode => "long_code",
            Self::Tensor => "mma",
            Self::Warpgroup => "wgmma",
            Self::Blocks => "blocks",
            Self::Memory => "memory",
        };
        format!("timing_{name}")
    }

    pub fn level(self) -> Option<Level> {
        (self == Self::Unassembled).then_some(Level::Ptx)
    }

    /// The share of a reading that can't be held against a number. One SM's cycles can be predicted exactly, given
    /// its machine code.
    pub fn vagueness(self) -> f64 {
        if matches!(self, Self::Unassembled | Self::Blocks | Self::Memory) { 0.02 } else { 0.0 }
    }

    /// The share by which the right values may miss the readings, on average. The model doesn't know which slice has
    /// an address, how far an SM is from it, or which SM gets a block.
    pub fn tolerance(self) -> f64 {
        if matches!(self, Self::Blocks | Self::Memory) { 0.15 } else { 0.1 }
    }
}

pub struct Kernel {
    pub name: String,
    pub part: Part,
    /// Its `.entry`, whose first parameter receives the clock readings.
    pub entry: String,
}

/// A launch, and the one figure that is taken from its output.
#[derive(Clone)]
pub struct Reading {
    pub kernel: Rc<Kernel>,
    pub blocks: u32,
    pub threads: u32,
    pub shared: u32,
    /// The words of each buffer parameter, which start as zeros.
    pub buffers: Vec<u32>,
    /// The parameters that follow those.
    pub values: Vec<u32>,
    pub statistic: Statistic,
}

impl Reading {
    /// Two readings of one launch have one name.
    pub fn name(&self) -> String {
        let numbers = [self.blocks, self.threads, self.shared].into_iter().chain(self.values.iter().copied());
        numbers.fold(self.kernel.name.clone(), |name, number| format!("{name}_{number}"))
    }

    pub fn launch(&self) -> Launch {
        let mut launch = Launch::default();
        launch.kernel = Some(self.kernel.name.clone());
        (launch.shape.grid[0], launch.shape.block[0], launch.shape.shared) = (self.blocks, self.threads, self.shared);
        let buffers = self.buffers.iter().map(|&words| Argument::Buffer(Buffer::from_words(&vec![0; words as usize])));
        let values = self.values.iter().map(|&value| Argument::Value(Buffer::from_words(&[value])));
        launch.arguments = buffers.chain(values).collect();
        launch
    }

    pub fn taking(&self, statistic: Statistic) -> Self {
        Self { statistic, ..self.clone() }
    }
}

#[derive(Clone, Copy)]
pub enum Statistic {
    /// Of the words, each a count of cycles.
    Percentile(usize),
    /// From one percentile to another.
    Between(usize, usize),
    /// The median, over the SMs, of the cycles from the first block's start to the last's.
    Span,
}

impl Statistic {
    pub const MEDIAN: Self = Self::Percentile(50);
    /// The words that each SM has for a span: its latest clock reading, the complement of its earliest, and padding.
    pub const SPAN_WORDS: usize = 8;

    pub fn of(self, output: &Output) -> u64 {
        let bytes = output.0.get(&0).map_or(&[][..], |bytes| &bytes.0);
        let mut words = Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        if let Self::Span = self {
            let used = words.as_chunks::<{ Self::SPAN_WORDS }>().0.iter().filter(|sm| sm[..2] != [0, 0]);
            words = used.map(|sm| sm[0].wrapping_sub(!sm[1])).collect();
        }
        words.sort_unstable();
        let at = |percent: usize| words.get(words.len() * percent / 100).map_or(0, |&word| u64::from(word));
        match self {
            Self::Percentile(percent) => at(percent),
            Self::Between(low, high) => at(high) - at(low),
            Self::Span => at(50),
        }
    }
}

/// A loop that the compiler can't unroll or count. `%zero` must hold a zero that it can't see.
pub fn looped(label: &str, trips: &str, body: &str) -> String {
    format!(
        "{{ .reg .b32 %{label}; .reg .pred %{label}_again;
        add.u32 %{label}, %zero, {trips};
        {label}: .pragma \"nounroll\";
        {body}
        sub.u32 %{label}, %{label}, 1;
        setp.gt.s32 %{label}_again, %{label}, 0;
        @%{label}_again bra {label}; }}\n"
    )
}
