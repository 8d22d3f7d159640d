//! Recognises four faults of ptxas 13.0's optimiser in a kernel's machine code.

use std::collections::{BTreeMap, HashMap};

use warplens_sim::trace::{self, Step, Trace, Window};
use warplens_sim::{Launch, Level, Options, Profile};

use crate::code::Program;

/// Where the launch meets one of them, and what goes wrong there.
pub fn find(program: &Program, launch: &Launch, profile: &Profile) -> Option<String> {
    let module = program.module(launch, profile, Some(Level::Sass)).ok()?;
    let trace = trace::record(&module, launch.clone(), profile, &Options::default(), &Window::default()).ok()?;
    let mut warps: BTreeMap<_, Vec<&Step>> = BTreeMap::new();
    for step in trace.steps.iter().filter(|step| step.lanes != 0) {
        warps.entry((step.block, step.warp)).or_default().push(step);
    }
    let code = Code(&trace);
    let faults = [Code::overwritten_uniform, Code::lost_product, Code::negated_pair, Code::lost_constant];
    warps.values().find_map(|steps| faults.iter().find_map(|fault| fault(&code, steps)))
}

struct Code<'a>(&'a Trace);

impl Code<'_> {
    fn text(&self, step: &Step) -> &str {
        &self.0.instructions[step.instruction as usize].text
    }

    /// Each instruction has 16 bytes.
    fn place(&self, step: &Step) -> String {
        format!("`{}` at {:#06x}", self.text(step), step.instruction * 16)
    }

    fn name(&self, register: u32) -> &str {
        &self.0.registers[register as usize].name
    }

    fn reads(&self, step: &Step) -> impl Iterator<Item = &str> {
        self.0.instructions[step.instruction as usize].reads.iter().map(|&register| self.name(register))
    }

    fn writes(&self, step: &Step, name: &str) -> bool {
        step.writes.iter().any(|write| self.name(write.register) == name)
    }

    /// A warp has one copy of a uniform register. ptxas keeps one alive across a branch whose other side uses it too.
    fn overwritten_uniform(&self, steps: &[&Step]) -> Option<String> {
        let mut history: HashMap<&str, Vec<(&Step, u32)>> = HashMap::new();
        for &step in steps {
            for (name, writes) in self.reads(step).filter_map(|name| history.get_key_value(name)) {
                let &(latest, held) = writes.last()?;
                let own = writes.iter().rfind(|(writer, _)| writer.active & step.lanes != 0);
                if let Some((writer, _)) = own.filter(|&&(_, meant)| meant != held) {
                    let [writer, reader, rival] = [writer, step, latest].map(|step| self.place(step));
                    return Some(format!("{writer} sets {name} for {reader}, but other lanes run {rival} in between"));
                }
            }
            for write in step.writes.iter().filter(|write| self.name(write.register).starts_with('U')) {
                history.entry(self.name(write.register)).or_default().push((step, write.words[0].0[0]));
            }
        }
        None
    }

    /// Of two guarded `IMAD.HI` that read alike, ptxas drops the second, though the upper word of its addend is new.
    /// What computes that word is still there, and nothing reads it.
    fn lost_product(&self, steps: &[&Step]) -> Option<String> {
        (0..steps.len()).find_map(|index| {
            let (product, later) = (steps[index], &steps[index + 1..]);
            let (guard, rest) = self.text(product).split_once(" IMAD.HI")?;
            let addend: u32 = rest.rsplit_once(" R")?.1.trim_end_matches(".reuse").parse().ok()?;
            let (upper, result) = (format!("R{}", addend + 1), self.name(product.writes.first()?.register));
            let mut unread = None;
            for step in later.iter().filter(|step| step.lanes & product.lanes != 0) {
                let reads = |wanted: &str| self.reads(step).any(|name| name == wanted);
                match (self.writes(step, &upper), self.text(step).starts_with(guard)) {
                    (true, true) if reads(result) => unread = Some(step),
                    _ if reads(&upper) => return None,
                    (true, false) => break,
                    _ => {}
                }
            }
            Some(format!("{} is not repeated after {}, whose sum is lost", self.place(product), self.place(unread?)))
        })
    }

    /// ptxas writes a word whose top bit is flipped as a negated register, but `HMMA` negates both of its halves.
    fn negated_pair(&self, steps: &[&Step]) -> Option<String> {
        let is_faulty = |text: &str| text.contains("HMMA") && !text.contains("TF32") && text.contains("-R");
        let step = steps.iter().find(|step| is_faulty(self.text(step)))?;
        Some(format!("{} negates two 16-bit elements in place of one", self.place(step)))
    }

    /// ptxas adds 0 in place of a constant, where `cvt.pack` takes a sum of halves.
    fn lost_constant(&self, steps: &[&Step]) -> Option<String> {
        let is_faulty = |text: &str| text.contains("VIADD.16x2") && text.ends_with(", 0x0");
        Some(format!("{} has lost its constant", self.place(steps.iter().find(|step| is_faulty(self.text(step)))?)))
    }
}

#[cfg(test)]
mod tests;
