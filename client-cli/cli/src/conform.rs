//! The `conform` command: judges compartment modules, as `docs/conformance.md` describes.

use crate::exit;
use crate::progress::Progress;
use anyhow::Context;
use splitbft_conformance::endurance::{self, Cost, Scale, Trial};
use splitbft_conformance::{DEFAULT_SEEDS, Failure, Tally, Wasm, identify, judge_showing};
use splitbft_modules::{KV, Language, compartments};
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  splitbft conform execution.wasm
  splitbft conform --builtin --seeds 100")]
pub struct Options {
    /// A compartment's wasm file. Its Hello says which compartment it is
    #[arg(value_name = "MODULE", required_unless_present = "builtin")]
    modules: Vec<PathBuf>,
    /// Judge every built-in module
    #[arg(long)]
    builtin: bool,
    /// Link each as for Enarx first, and judge the result
    #[arg(long)]
    linked: bool,
    /// How many seeds of traffic follow the transcripts
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEEDS)]
    seeds: u64,
    /// The seed to begin with
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    first_seed: u64,
    /// Also run a million operations, and fill Execution's 1 GiB quota. It takes minutes, and up
    /// to 6 GiB of memory
    #[arg(long)]
    endurance: bool,
}

#[derive(Default, serde::Serialize)]
struct Verdict {
    module: String,
    compartment: Option<&'static str>,
    conforms: bool,
    passed: Option<Tally>,
    endurance: Vec<Trial>,
    failure: Option<Box<Failure>>,
}

pub fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let mut modules = if options.builtin { builtins() } else { Vec::new() };
    for path in &options.modules {
        modules.push((path.display().to_string(), splitbft_owner::read_module(path)?));
    }
    for (name, wasm) in modules.iter_mut().filter(|_| options.linked) {
        *wasm = splitbft_enarx::link(wasm, KV).with_context(|| format!("cannot link {name}"))?;
        *name += " (linked)";
    }
    let mut verdicts = Vec::new();
    for (module, wasm) in modules {
        let mut verdict = Verdict { module, ..Verdict::default() };
        verdict.failure = examine(&wasm, &options, &mut verdict).err();
        verdict.conforms = verdict.failure.is_none();
        if !json {
            exit::print(&verdict)?;
        }
        verdicts.push(verdict);
    }
    let conforms = verdicts.iter().all(|verdict| verdict.conforms);
    if json {
        exit::print(serde_json::json!({ "conforms": conforms, "modules": verdicts }))?;
    }
    Ok(if conforms { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn builtins() -> Vec<(String, Vec<u8>)> {
    let of = |it: Language| compartments(it).map(|wasm| (it.name().to_owned(), wasm.to_vec()));
    Language::ALL.into_iter().flat_map(of).collect()
}

fn examine(wasm: &[u8], options: &Options, verdict: &mut Verdict) -> Result<(), Box<Failure>> {
    let subject = Wasm::compile(wasm)?;
    let compartment = identify(&subject)?;
    verdict.compartment = Some(compartment.name());
    let progress = Progress::default();
    let show = |what: &str, done, total| {
        progress.update(&format!("{}, {what}", verdict.module), done, total);
    };
    let seeds = options.first_seed..options.first_seed.saturating_add(options.seeds);
    verdict.passed = Some(judge_showing(&subject, seeds, &show)?);
    if options.endurance {
        verdict.endurance = endurance::run(&subject, compartment, Scale::FULL, &show)?;
    }
    Ok(())
}

impl Display for Verdict {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let role = self.compartment.map(|name| format!(" as {name}")).unwrap_or_default();
        if let Some(failure) = &self.failure {
            write!(out, "{} fails{role}: {failure}", self.module)?;
            return match failure.seed {
                Some(seed) => write!(out, "\n  To repeat it, add --first-seed {seed} --seeds 1"),
                None => Ok(()),
            };
        }
        write!(out, "{} conforms{role}", self.module)?;
        if let Some(Tally { cases, seeds, frames }) = self.passed {
            write!(out, ": {cases} cases and {seeds} seeds, {frames} frames in all")?;
        }
        for Trial { name, count, module, reference } in &self.endurance {
            write!(out, "\n  {name}, {count}:\n    module  {}", cost(module))?;
            write!(out, "\n    Rust    {}", cost(reference))?;
        }
        Ok(())
    }
}

fn cost(cost: &Cost) -> String {
    let mebibytes = |bytes: Option<usize>| bytes.unwrap_or(0) as f64 / f64::from(1 << 20);
    let (used, size) = (mebibytes(cost.memory_used), mebibytes(cost.memory_size));
    let early =
        cost.memory_used_early.map(|it| format!(", {:.1} at a quarter", mebibytes(Some(it))));
    format!(
        "{:6.1} s, {used:.1} of {size:.1} MiB in use{}",
        cost.seconds,
        early.unwrap_or_default()
    )
}
