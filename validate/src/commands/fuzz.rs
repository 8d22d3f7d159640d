//! `fuzz`: random kernels on the GPU against the simulator.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::value_parser;
use warplens_launch::FileUse;
use warplens_sim::Level;

use super::flags::{DeviceFlags, VerdictFlags, seconds};
use crate::case::Trial;
use crate::code::{Code, Program};
use crate::fuzz::{self, Fuzzer, Kernel, Kind};
use crate::keep::Folder;
use crate::recording::{self, Recording};
use crate::report::Summary;
use crate::verdict::Judgement;
use crate::{matrix, parallel};

/// Kernels in one module. Starting the compiler and the disassembler costs as much as ten kernels.
const BATCH: usize = 50;
/// Likewise for cooperative kernels, which are smaller.
const COOPERATIVE_BATCH: usize = 250;
/// Likewise for launches of matrix instructions, several of which share a kernel.
const MATRIX_BATCH: usize = 125;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// Kernels with one legal result: arithmetic, divergence, calls, collectives, barriers
    Defined,
    /// One-warp kernels whose result is the hardware's choice: racy stores, atomic order, __activemask()
    Racy,
    /// Nests of branches, loops and breaks in 32 warps, whose result is the order in which their lanes run
    Order,
    /// Small defined kernels of up to 16 warps: named barriers, mbarriers, asynchronous copies, clusters, mma
    Cooperative,
    /// Every wmma, mma, wgmma, ldmatrix, stmatrix and movmatrix that the device has, on edge-heavy operands
    #[value(alias = "tensor")]
    Matrix,
}

#[derive(clap::Args)]
pub struct Args {
    /// What sort of kernels to generate
    #[arg(long, value_enum, default_value_t = Subject::Defined)]
    kind: Subject,
    /// How many launches. Each has a kernel of its own, but five of a matrix instruction share one
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = value_parser!(u32).range(1..=1_000_000))]
    count: u32,
    /// The first launch's seed; the others follow it
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Start no more compilers after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Compilers to run at once [default: one per core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// How many mismatches to shrink; the rest are kept whole
    #[arg(long, value_name = "N", default_value_t = 8)]
    shrink: usize,
    /// The folder for mismatches
    #[arg(long, value_name = "FOLDER", default_value = "warplens-fuzz")]
    keep: PathBuf,
    /// Record every kernel, not just the mismatches
    #[arg(long, value_name = "FILE", value_parser = recording::parse_path)]
    record: Option<PathBuf>,
    /// Leave the disassembly out of that recording, which then needs nvdisasm to replay
    #[arg(long, requires = "record")]
    without_listings: bool,
    /// Only print the kernels' source, for sm_90. This needs no GPU
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    verdicts: VerdictFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

/// What is remembered of one module's launches. `F` is what it takes to keep a mismatch.
struct Batch<F> {
    judgements: Vec<Judgement>,
    failed: Vec<F>,
    recorded: Option<(Code, Vec<Trial>)>,
}

/// What failed, with the level at which its output differs, if it ran.
type Mismatch<T> = (T, Option<Level>);

pub fn execute(args: Args) -> Result<ExitCode> {
    let kind = match args.kind {
        Subject::Defined => Some(Kind::Defined),
        Subject::Racy => Some(Kind::Racy),
        Subject::Order => Some(Kind::Order),
        Subject::Cooperative => Some(Kind::Cooperative),
        Subject::Matrix => None,
    };
    if args.print {
        let seeds = args.seeds(0, usize::MAX);
        let source = match kind {
            Some(kind) => fuzz::source(&generate(kind, &seeds, 90)),
            None => fuzz::matrix::source(&fuzz::matrix::draw(&seeds, 90)),
        };
        return super::print(source).map(|()| ExitCode::SUCCESS);
    }
    let mut files = FileUse::default();
    args.device.declare(&mut files);
    args.verdicts.declare(&mut files);
    args.record.iter().try_for_each(|path| recording::declare("--record", path, &mut files))?;
    files.writes_into("--keep", &args.keep, recording::FILE_NAME);
    files.check()?;

    let deadline = args.time_limit.and_then(|limit| Instant::now().checked_add(limit));
    let bench = args.device.open()?;
    let device = bench.device.identity();
    let (judge, arch) = args.verdicts.judge(device, args.device.level)?;
    let fuzzer = Fuzzer { bench: &bench, judge, deadline };
    let Some(kind) = kind else {
        ensure!(device.chip.capability >= matrix::FIRST_CAPABILITY, "{device} has no matrix instructions");
        let (status, failed) = args.compare(&fuzzer, arch, MATRIX_BATCH, |seeds| args.run_matrices(&fuzzer, seeds))?;
        return args.keep_matrices(&fuzzer, failed).map(|()| status);
    };
    let batch = if kind == Kind::Cooperative { COOPERATIVE_BATCH } else { BATCH };
    let (status, failed) = args.compare(&fuzzer, arch, batch, |seeds| args.run_kernels(&fuzzer, kind, seeds))?;
    args.keep_kernels(&fuzzer, failed).map(|()| status)
}

fn generate(kind: Kind, seeds: &[u64], capability: u32) -> Vec<Kernel> {
    seeds.iter().map(|&seed| Kernel::generate(kind, seed, capability)).collect()
}

/// `None` if they all pass.
fn mismatch<T>(what: T, judgements: &[Judgement]) -> Option<Mismatch<T>> {
    let failure = judgements.iter().find(|judgement| !judgement.verdict.passes())?;
    Some((what, failure.level.filter(|_| !failure.differences.is_empty())))
}

impl Args {
    fn jobs(&self) -> usize {
        self.jobs.unwrap_or(0).into()
    }

    /// At most `most` of the run's seeds, from its launch `first` on.
    fn seeds(&self, first: u32, most: usize) -> Vec<u64> {
        (first..self.count).take(most).map(|index| self.seed.wrapping_add(index.into())).collect()
    }

    /// Runs every seed, in batches of `size`, and publishes the verdicts and the recording.
    fn compare<F: Send>(
        &self,
        fuzzer: &Fuzzer,
        arch: String,
        size: usize,
        run: impl Fn(&[u64]) -> Result<Batch<F>> + Sync,
    ) -> Result<(ExitCode, Vec<F>)> {
        let progress = super::progress_bar(self.count as usize, "launches");
        let firsts = (0..self.count).step_by(size).take_while(|&first| first == 0 || fuzzer.has_time());
        let batches = parallel::map(self.jobs(), firsts, |first| {
            let seeds = self.seeds(first, size);
            run(&seeds).inspect(|_| progress.inc(seeds.len() as u64))
        })?;
        if progress.position() < self.count.into() {
            super::tell(format_args!("the time limit came after {} of {} launches", progress.position(), self.count));
        }
        drop(progress);

        let device = fuzzer.bench.device.identity();
        let (mut judgements, mut failed, mut recording) = (vec![], vec![], Recording::new(device));
        for batch in batches {
            judgements.extend(batch.judgements);
            failed.extend(batch.failed);
            batch.recorded.into_iter().for_each(|(code, trials)| recording.add(code, &trials));
        }
        let status = self.verdicts.publish(&[Summary::new(device, arch, judgements)])?;
        self.record.iter().try_for_each(|path| recording.save(path))?;
        Ok((status, failed))
    }

    fn recorded(&self, program: Program, trials: Vec<Trial>) -> Option<(Code, Vec<Trial>)> {
        let mut code = program.code;
        code.listing.take_if(|_| self.without_listings);
        self.record.is_some().then_some((code, trials))
    }

    fn run_kernels(&self, fuzzer: &Fuzzer, kind: Kind, seeds: &[u64]) -> Result<Batch<Mismatch<Kernel>>> {
        let kernels = generate(kind, seeds, fuzzer.bench.builder.capability);
        let (program, trials) = fuzzer.try_out(&kernels)?;
        let (mut judgements, mut failed) = (vec![], vec![]);
        for (kernel, trial) in kernels.into_iter().zip(&trials) {
            let own = fuzzer.judge(kind, &program, trial)?;
            failed.extend(mismatch(kernel, &own));
            judgements.extend(own);
        }
        Ok(Batch { judgements, failed, recorded: self.recorded(program, trials) })
    }

    fn run_matrices(&self, fuzzer: &Fuzzer, seeds: &[u64]) -> Result<Batch<Mismatch<u64>>> {
        let (program, trials) = fuzzer.try_out_matrices(&fuzz::matrix::draw(seeds, fuzzer.bench.builder.capability))?;
        let judgements = Vec::from_iter(trials.iter().map(|trial| fuzzer.judge_matrix(&program, trial)));
        let failed = seeds.iter().zip(&judgements).filter_map(|(&seed, own)| mismatch(seed, own)).collect();
        Ok(Batch { judgements: judgements.concat(), failed, recorded: self.recorded(program, trials) })
    }

    /// The shrunk form of the first mismatches whose outputs differ, and the others as they are.
    fn shrink<T: Send, U: Send>(
        &self,
        failed: Vec<Mismatch<T>>,
        shrink: impl Fn(T, Level) -> Result<U> + Sync,
    ) -> Result<(Vec<U>, Vec<T>)> {
        let (mut to_shrink, mut whole) = (vec![], vec![]);
        for (what, level) in failed {
            match level {
                Some(level) if to_shrink.len() < self.shrink => to_shrink.push((what, level)),
                _ => whole.push(what),
            }
        }
        let progress = super::progress_bar(to_shrink.len(), "shrunk");
        let shrink = |(what, level)| shrink(what, level).inspect(|_| progress.inc(1));
        Ok((parallel::map(self.jobs(), to_shrink.into_iter(), shrink)?, whole))
    }

    /// A shrunk kernel gets a module of its own.
    fn keep_kernels(&self, fuzzer: &Fuzzer, failed: Vec<Mismatch<Kernel>>) -> Result<()> {
        if failed.is_empty() {
            return Ok(());
        }
        let (shrunk, whole) = self.shrink(failed, |kernel, level| fuzzer.shrink(&kernel, level))?;
        let folder = Folder::create(&self.keep, fuzzer.bench.device.identity())?;
        for kernel in shrunk.iter().chain(&whole) {
            folder.write(&kernel.name, "cu", fuzz::source(std::slice::from_ref(kernel)).as_bytes())?;
        }
        let modules = shrunk.chunks(1).chain(whole.chunks(BATCH));
        self.keep(folder, parallel::map(self.jobs(), modules, |kernels| fuzzer.try_out(kernels))?, shrunk.len())
    }

    fn keep_matrices(&self, fuzzer: &Fuzzer, failed: Vec<Mismatch<u64>>) -> Result<()> {
        if failed.is_empty() {
            return Ok(());
        }
        let draw = |seeds: &[u64]| fuzz::matrix::draw(seeds, fuzzer.bench.builder.capability);
        let (mut modules, whole) = self.shrink(failed, |seed, level| fuzzer.shrink_operands(&draw(&[seed]), level))?;
        let (folder, shrunk) = (Folder::create(&self.keep, fuzzer.bench.device.identity())?, modules.len());
        let try_out = |seeds| fuzzer.try_out_matrices(&draw(seeds));
        modules.extend(parallel::map(self.jobs(), whole.chunks(MATRIX_BATCH), try_out)?);
        self.keep(folder, modules, shrunk)
    }

    fn keep(&self, mut folder: Folder, modules: Vec<(Program, Vec<Trial>)>, shrunk: usize) -> Result<()> {
        modules.iter().try_for_each(|(program, trials)| folder.add(&program.code, trials))?;
        let (kept, recording) = (modules.iter().map(|(_, trials)| trials.len()).sum::<usize>(), folder.finish()?);
        super::tell(format_args!("kept {kept} in {}, {shrunk} of them shrunk", self.keep.display()));
        super::tell(format_args!("with no GPU: warplens-validate replay {}", recording.display()));
        Ok(())
    }
}
