//! Random kernels, on the device and in the simulator.

mod assembler_faults;
mod cooperative;
mod generate;
mod grammar;
pub mod matrix;
mod order;
mod shrink;
mod syntax;

use std::fs;
use std::time::Instant;

use anyhow::Result;
use warplens_sim::Level;
use warplens_toolchain::{Scratch, Source};

pub use generate::{Kernel, Kind, source};

use crate::bench::{Bench, Vetting};
use crate::case::{Case, Failure, Trial};
use crate::code::{Builder, Code, Program};
use crate::verdict::{Judge, Judgement, Verdict};

pub struct Fuzzer<'a> {
    pub bench: &'a Bench,
    pub judge: Judge,
    /// No new work starts after this.
    pub deadline: Option<Instant>,
}

impl Fuzzer<'_> {
    pub fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    /// Compiles `kernels` as one module, named after the first, and runs each on the device.
    pub fn try_out(&self, kernels: &[Kernel]) -> Result<(Program, Vec<Trial>)> {
        let (scratch, builder) = self.scratch_builder()?;
        let path = scratch.path().join("fuzz.cu");
        fs::write(&path, source(kernels))?;
        let built = builder.toolchain.ptx(&Source::new(path), builder.capability.into())?;
        let code = Code::from_ptx(&kernels[0].name, without_source_lines(&built.ptx));
        let program = builder.add_machine_code(Code { assembler_flags: built.assembler_flags, ..code })?;
        let case = |kernel: &Kernel| Case {
            group: kernel.kind.name().into(),
            name: kernel.name.clone(),
            launch: kernel.launch(),
        };
        let trials = self.bench.try_out(&program, kernels.iter().map(case).collect(), Vetting::Run);
        Ok((program, trials))
    }

    /// Nothing here is built twice, so it stays out of the user's cache.
    fn scratch_builder(&self) -> Result<(Scratch, Builder)> {
        let scratch = Scratch::new()?;
        let toolchain = self.bench.builder.toolchain.clone().caching_in(scratch.path());
        Ok((scratch, Builder { toolchain, ..self.bench.builder }))
    }

    /// A defined kernel's PTX must give the device's words as its machine code must, so it is judged at both levels.
    pub fn judge(&self, kind: Kind, program: &Program, trial: &Trial) -> Result<Vec<Judgement>> {
        let first = self.judge.judge(program, trial);
        if !kind.has_one_result() || self.judge.level.is_some() {
            return Ok(vec![first]);
        }
        let mut from_ptx = self.judge_at(Level::Ptx).judge(program, trial);
        if !from_ptx.verdict.passes() && self.agrees_unoptimised(program, &trial.case)? {
            let fault = assembler_faults::find(program, &trial.case.launch, &self.bench.profile);
            let ran_on_gpu = self.bench.device.identity().driver.is_some()
                && matches!(trial.observed, Ok(_) | Err(Failure::Device(_)));
            if ran_on_gpu || fault.is_some() {
                (from_ptx.level, from_ptx.verdict) = (Some(Level::Ptx), Verdict::Miscompiled);
                from_ptx.notes.push("assembled with -O0, this PTX gives the simulator's output on the device".into());
                from_ptx.notes.extend(fault);
            } else {
                from_ptx
                    .notes
                    .push("it is right with -O0, so ptxas or our reading of its machine code is wrong".into());
            }
            if let Err(Failure::Unsafe(_)) = trial.observed {
                from_ptx.notes.push("the optimised code was not launched".into());
            }
        }
        Ok(if first.level == Some(Level::Sass) { vec![first, from_ptx] } else { vec![from_ptx] })
    }

    /// Whether the device agrees with the simulator's PTX once ptxas's optimiser is out of the way.
    fn agrees_unoptimised(&self, program: &Program, case: &Case) -> Result<bool> {
        let (Some(ptx), Some(_)) = (&program.code.ptx, &program.code.cubin) else { return Ok(false) };
        let (_scratch, builder) = self.scratch_builder()?;
        let plain = Builder { level: Some(Level::Ptx), ..builder }.assemble_plainly(ptx, &case.name)?;
        let trials = self.bench.try_out(&plain, vec![case.clone()], Vetting::Run);
        Ok(trials.iter().all(|trial| self.judge_at(Level::Ptx).judge(&plain, trial).verdict == Verdict::Same))
    }

    /// The smallest kernel found on which the simulator, at `level`, still disagrees with the device.
    pub fn shrink(&self, kernel: &Kernel, level: Level) -> Result<Kernel> {
        let judge = self.judge_at(level);
        let body = shrink::shrink(kernel.body.clone(), |bodies| {
            if !self.has_time() {
                return Ok(None);
            }
            let candidate = |(place, body): (usize, &syntax::Node)| Kernel {
                name: format!("cut_{place}"),
                body: body.clone(),
                ..*kernel
            };
            let (program, trials) = self.try_out(&bodies.iter().enumerate().map(candidate).collect::<Vec<_>>())?;
            Ok(trials.iter().position(|trial| judge.disagrees(&program, trial)))
        })?;
        Ok(Kernel { body, ..kernel.clone() })
    }

    fn judge_at(&self, level: Level) -> Judge {
        Judge { level: Some(level), ..self.judge.clone() }
    }
}

/// They would point into a file that is gone.
fn without_source_lines(ptx: &str) -> String {
    ptx.split_inclusive('\n').filter(|line| !matches!(line.split_whitespace().next(), Some(".loc" | ".file"))).collect()
}
