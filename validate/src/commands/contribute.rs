//! `contribute`: probes, replays and fuzzes, and writes one file to send.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::value_parser;
use warplens_launch::FileUse;
use warplens_sim::Profile;

use super::flags::{DeviceFlags, ProbeFlags, seconds};
use crate::bench::{Bench, Vetting};
use crate::case::Trial;
use crate::code::Program;
use crate::contribution::findings::Findings;
use crate::contribution::{Agreement, privacy};
use crate::fuzz::{self, Fuzzer, Kernel, Kind};
use crate::probe::{self, Extras, Lab, Source};
use crate::progress::Progress;
use crate::recording::{self, Recording};
use crate::suite::{self, Experiment};
use crate::verdict::Judge;
use crate::{matrix, parallel};

/// The share of the time after which no more kernels are compiled. The rest is for timing.
const SHARE_BEFORE_TIMING: f64 = 0.5;
/// Launches in one module of random kernels.
const BATCH: usize = 25;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write [default: warplens-sm_NN.ron.gz]
    #[arg(long, short, value_name = "FILE", value_parser = recording::parse_path)]
    out: Option<PathBuf>,
    /// Fuzzing and fitting stop in time for this. Every experiment of `probe` runs, and some of each kind of random kernel
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    time_limit: Duration,
    /// Launches of each example kernel, and the most of each kind of random kernel
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(1..=10_000))]
    count: u32,
    #[command(flatten)]
    probes: ProbeFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

/// A module's launches, and how each compares with the simulator.
type Compared = (Program, Vec<Trial>, Vec<Agreement>);

pub fn execute(args: Args) -> Result<ExitCode> {
    let progress = Progress::start(Some(args.time_limit));
    let bench = args.device.open()?;
    let device = bench.device.identity();
    let path = args.out.clone().unwrap_or_else(|| format!("warplens-sm_{}.ron.gz", device.chip.capability).into());
    let mut files = FileUse::default();
    args.device.declare(&mut files);
    recording::declare("--out", &path, &mut files)?;
    files.check()?;

    progress.begin(&format!("measuring {device}"));
    let mut lab = Lab::new(Source::Device(&bench), args.probes.patterns, args.probes.seed, progress);
    lab.recording.notes.push(format!("contributed with warplens-validate {}", env!("CARGO_PKG_VERSION")));
    let extras = args.probes.extras();
    let mut learned = probe::learn(&mut lab, bench.profile.clone(), Extras { timing: false, ..extras })?;
    if let (0, Some(first)) = (lab.recording.launch_count(), lab.conclusions.first()) {
        bail!("nothing ran on {device}: {}", first.text);
    }
    let comparison = Comparison { args: &args, bench: &bench, profile: &learned, progress };
    let tallies = comparison.run(&mut lab.recording)?;
    if extras.timing {
        learned = probe::learn_timing(&mut lab, learned)?;
    }

    let folders = privacy::own_folders(bench.builder.toolchain.cache_folder());
    for name in privacy::remove_mentions(&mut lab.recording, &folders) {
        super::tell(format_args!("note: {name} is left out, since the compiler put one of your folders' names in it"));
    }
    progress.begin("writing the file");
    lab.recording.save(&path)?;
    let findings = Findings { built_in: &bench.profile, learned: &learned, conclusions: &lab.conclusions };
    let launches =
        lab.recording.launch_count() + lab.recording.readings.iter().map(|it| it.launches.len()).sum::<usize>();
    let request = match device.is_gpu() {
        true => "Please attach it to a \"GPU measurements\" issue of warplens, with the text above.",
        false => "This was a rehearsal on the simulator, so it measures nothing.",
    };
    super::print(format_args!(
        "\nDevice: {device}\n\n{findings}Launches, under the rules that were found:\n{tallies}\n\
         Wrote {} ({:.1} MB).\n\
         It holds the GPU's model and limits, the versions of the driver, the compiler and warplens, and {launches} \
         launches\nof warplens's own kernels, with their inputs and results. It holds no path, user name or serial \
         number, and nothing\nhas been sent. It is text: `zless` shows it.\n{request}\n",
        path.display(),
        fs::metadata(&path)?.len() as f64 / 1e6,
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// Tests the learned profile on kernels that it wasn't fitted to.
struct Comparison<'a> {
    args: &'a Args,
    bench: &'a Bench,
    profile: &'a Profile,
    progress: Progress,
}

impl Comparison<'_> {
    /// Records the launches, and returns a line for each sort.
    fn run(&self, recording: &mut Recording) -> Result<String> {
        let Self { args, bench, progress, .. } = self;
        let (capability, mut lines) = (bench.builder.capability, String::new());
        let mut keep = |title: &str, modules: Result<Vec<Compared>, String>| {
            let record = |(program, trials, agreements): Compared| {
                recording.note_failures(&trials);
                recording.add(program.code, &trials);
                agreements
            };
            let tally = match modules.map(|modules| Vec::from_iter(modules.into_iter().flat_map(record))) {
                Ok(agreements) => Agreement::tally(&agreements),
                Err(cause) => format!("left out: {cause}"),
            };
            lines += &format!("  {title}: {tally}\n");
        };

        progress.begin("replaying the examples");
        let examples = suite::examples(capability, args.count, &mut fastrand::Rng::with_seed(args.probes.seed));
        let examples = self.compare(examples.into_iter(), |Experiment { name, ptx, cases }| {
            let program = bench.builder.assemble(&name, ptx)?;
            let trials = bench.try_out(&program, cases, Vetting::Run);
            Ok((program, trials))
        });
        keep("the examples", examples);

        let fuzzer = Fuzzer { bench, judge: Judge { profile: self.profile.clone(), level: None }, deadline: None };
        let seeds = Vec::from_iter((0..args.count).map(|index| args.probes.seed.wrapping_add(index.into())));
        // Each sort has its own part of the time, and its first batch in any case, so that a slow machine starves none.
        let batches = |nth: u32, title: &str| {
            progress.begin(&format!("fuzzing {title}"));
            let progress = progress.with_share(SHARE_BEFORE_TIMING * f64::from(nth + 4) / 8.0);
            let batches = seeds.chunks(BATCH).enumerate();
            batches.take_while(move |&(index, _)| index == 0 || progress.has_time()).map(|(_, batch)| batch)
        };
        if capability >= matrix::FIRST_CAPABILITY && args.probes.extras().tensor {
            let title = "random matrix instructions";
            let try_out = |seeds| fuzzer.try_out_matrices(&fuzz::matrix::draw(seeds, capability));
            keep(title, self.compare(batches(1, title), try_out));
        }
        for (nth, kind) in (2..).zip([Kind::Racy, Kind::Order, Kind::Defined]) {
            let title = &format!("random {} kernels", kind.name());
            let try_out = |seeds: &[u64]| {
                fuzzer.try_out(&Vec::from_iter(seeds.iter().map(|&seed| Kernel::generate(kind, seed, capability))))
            };
            match bench.builder.toolchain.compiler_for(capability) {
                Ok(_) => keep(title, self.compare(batches(nth, title), try_out)),
                Err(_) => keep(title, Err("they need an nvcc that suits this GPU and its driver".into())),
            }
        }
        Ok(lines)
    }

    /// A compiler that fails costs one sort of kernel, and not the whole contribution.
    fn compare<T>(
        &self,
        modules: impl Iterator<Item = T> + Send,
        try_out: impl Fn(T) -> Result<(Program, Vec<Trial>)> + Sync,
    ) -> Result<Vec<Compared>, String> {
        let compare = |module| {
            let (program, trials) = try_out(module)?;
            let agreements = trials.iter().map(|trial| Agreement::of(&program, trial, self.profile)).collect();
            Ok((program, trials, agreements))
        };
        parallel::map(0, modules, compare).map_err(|error| format!("{error:#}"))
    }
}
