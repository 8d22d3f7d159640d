//! Launches with what a device returned, and their modules, in one RON file. A name that ends in `.gz` compresses it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use ron::extensions::Extensions;
use serde::{Deserialize, Serialize};
use warplens_launch::{FileUse, LaunchFile, write_atomically};
use warplens_sim::Options;

use crate::case::{Case, Outcome, Trial, buffers};
use crate::code::Code;
use crate::device::Identity;

const VERSION: u32 = 1;
/// What the recording in a folder of results is called.
pub const FILE_NAME: &str = "recording.ron.gz";
/// The most text that a recording may hold.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    version: u32,
    pub device: Identity,
    /// For people: what made it, and which launches have no outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// In each experiment, if it holds those of `probe`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patterns: Option<u16>,
    pub modules: Vec<RecordedModule>,
    /// Launches that read the clock. Timing numbers are fitted to them, and they are not replayed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<RecordedModule>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedModule {
    pub code: Code,
    pub launches: Vec<RecordedLaunch>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedLaunch {
    pub group: String,
    pub name: String,
    launch: LaunchFile,
    outcomes: Vec<Outcome>,
}

fn syntax() -> ron::Options {
    ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME)
}

fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

fn may_be_recording(path: &Path) -> bool {
    is_compressed(path) || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ron"))
}

/// For clap: a path under which `replay` will recognize a recording.
pub fn parse_path(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| may_be_recording(path)).ok_or("the name must end in .ron or .ron.gz")
}

/// Declares a recording to write. Launch files and profiles have its extension too, so it replaces only a recording.
pub fn declare(flag: &'static str, path: &Path, files: &mut FileUse) -> Result<()> {
    files.writes_ron(flag, path);
    let has_text = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    let is_other = has_text && !matches!(Recording::open(path), Ok(Some(_)));
    ensure!(!is_other, "{flag} would replace {}, which is not a recording", path.display());
    Ok(())
}

impl Recording {
    pub fn new(device: &Identity) -> Self {
        Self {
            version: VERSION,
            device: device.clone(),
            notes: vec![],
            patterns: None,
            modules: vec![],
            readings: vec![],
        }
    }

    /// Adds those of `trials` that have an outcome.
    pub fn add(&mut self, code: Code, trials: &[Trial]) {
        self.modules.extend(RecordedModule::of(code, trials));
    }

    pub fn add_readings(&mut self, code: Code, trials: &[Trial]) {
        self.readings.extend(RecordedModule::of(code, trials));
    }

    pub fn note_failures(&mut self, trials: &[Trial]) {
        let note = |trial: &Trial| Some(format!("{}: {}", trial.case.name, trial.observed.as_ref().err()?.cause()));
        self.notes.extend(trials.iter().filter_map(note));
    }

    pub fn launch_count(&self) -> usize {
        self.modules.iter().map(|module| module.launches.len()).sum()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        // Unescaped, PTX and listings keep their lines.
        let layout = ron::ser::PrettyConfig::new().depth_limit(5).escape_strings(false).new_line("\n");
        let text = syntax().to_string_pretty(self, layout)? + "\n";
        ensure!(text.len() as u64 <= MAX_BYTES, "the recording is larger than the limit of 1 GiB");
        let write = |file: &mut dyn Write| {
            if !is_compressed(path) {
                return file.write_all(text.as_bytes());
            }
            let mut encoder = GzEncoder::new(file, Compression::default());
            encoder.write_all(text.as_bytes())?;
            encoder.try_finish()
        };
        Ok(write_atomically(path, write)?)
    }

    /// `None` if the file is no recording, and so may be a launch file or a module.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        /// Enough of any version's fields to tell a recording from a launch file.
        #[derive(Deserialize)]
        #[serde(rename = "Recording")]
        struct Outline {
            version: u32,
            #[serde(rename = "device")]
            _device: serde::de::IgnoredAny,
        }

        if !may_be_recording(path) {
            return Ok(None);
        }
        let bytes = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "{} is larger than the limit of 1 GiB", path.display());
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let parsed = syntax().from_str::<Self>(text);
        let version = match &parsed {
            Ok(recording) => Some(recording.version),
            Err(_) => syntax().from_str::<Outline>(text).ok().map(|outline| outline.version),
        };
        match (version, parsed) {
            (Some(version), _) if version != VERSION => {
                bail!("{} is a version {version} recording, and this program reads version {VERSION}", path.display())
            }
            (_, Ok(recording)) => Ok(Some(recording)),
            (None, Err(_)) if !is_compressed(path) && !text.contains("modules:") => Ok(None),
            (_, Err(error)) => bail!("{}:{}: {}", path.display(), error.span.start, error.code),
        }
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let reader: Box<dyn Read> = if is_compressed(path) { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = vec![];
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl RecordedModule {
    /// `None` if no trial has an outcome.
    fn of(code: Code, trials: &[Trial]) -> Option<Self> {
        let recorded = |Trial { case, observed }: &Trial| {
            let (launch, outcomes) = (case.launch_file(&code.name), observed.clone().ok()?);
            Some(RecordedLaunch { group: case.group.clone(), name: case.name.clone(), launch, outcomes })
        };
        let launches: Vec<_> = trials.iter().filter_map(recorded).collect();
        (!launches.is_empty()).then_some(Self { code, launches })
    }
}

impl RecordedLaunch {
    /// As they are written.
    pub fn input_bytes(&self) -> usize {
        self.launch.args.iter().map(|spec| spec.to_string().len()).sum()
    }

    pub fn trial(&self) -> Result<Trial> {
        // It may be a stranger's, and what it reads here could end up in a file that is shared.
        let names_file = self.launch.args.iter().any(|spec| spec.file().is_some());
        ensure!(!names_file, "the recording of {} takes an argument from another file", self.name);
        let launch = self.launch.build(Options::default().max_memory)?;
        ensure!(!self.outcomes.is_empty(), "the recording of {} has no outcome", self.name);
        for (&arg, after) in self.outcomes.iter().flat_map(|outcome| &outcome.changed.0) {
            let fits =
                buffers(&launch).any(|(position, before)| (position, before.bytes.len()) == (arg, after.0.len()));
            ensure!(fits, "in the recording of {}, argument {arg} is no buffer of {} bytes", self.name, after.0.len());
        }
        let case = Case { group: self.group.clone(), name: self.name.clone(), launch };
        Ok(Trial { case, observed: Ok(self.outcomes.clone()) })
    }
}
