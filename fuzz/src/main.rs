//! Runs each target in a process of its own, and watches that for hangs and runaway memory.

use clap::Parser;
use splitbft_fuzz::{TARGETS, Tally, Target};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

/// A case that takes longer hangs. On an idle machine the slowest take a few seconds.
const MAX_CASE_TIME: Duration = Duration::from_secs(120);
const MAX_RESIDENT_MIB: u64 = 1024;
const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Parser)]
#[command(about = "Fuzz the parsers. docs/fuzzing.md describes the targets")]
struct Options {
    /// Those to run, one after another [default: all]
    #[arg(value_parser = TARGETS.map(|target| target.name))]
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    /// Each seed has cases of its own
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Where to save a case that fails
    #[arg(long, value_name = "DIR", default_value = "target/fuzz")]
    failures: PathBuf,
    /// Run only the case that is saved in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["targets", "seconds", "seed"])]
    replay: Option<PathBuf>,
    /// Be the watched process, for the cases from the first number to the second
    #[arg(long, hide = true, num_args = 2, requires = "targets")]
    cases: Vec<u64>,
}

fn main() -> io::Result<ExitCode> {
    let options = Options::parse();
    let mut chosen: Vec<_> = options.targets.iter().filter_map(|it| Target::named(it)).collect();
    if let [first, last] = options.cases[..] {
        return Ok(work(chosen[0], first..=last, Duration::from_secs(options.seconds)));
    }
    let first = u64::from(options.seed) << 32;
    let mut cases = first..=first + u64::from(u32::MAX);
    if let Some(file) = &options.replay {
        let saved = saved_case(&fs::read_to_string(file)?);
        let (target, number) = saved.ok_or_else(|| io::Error::other("that is no saved case"))?;
        (chosen, cases) = (vec![target], number..=number);
    } else if chosen.is_empty() {
        chosen.extend(&TARGETS);
    }
    let mut code = ExitCode::SUCCESS;
    for target in chosen {
        if let Some((number, account)) = supervise(target, &cases, options.seconds)? {
            let file = options.failures.join(format!("{}-{number}.txt", target.name));
            fs::create_dir_all(&options.failures)?;
            fs::write(&file, format!("{} {number}\n{account}\n", target.name))?;
            eprintln!("{account:.4000}\nRun it again with --replay {}", file.display());
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

fn saved_case(text: &str) -> Option<(&'static Target, u64)> {
    let (name, number) = text.lines().next()?.split_once(' ')?;
    Some((Target::named(name)?, number.parse().ok()?))
}

/// Prints each case's number as it begins, and last a report.
fn work(target: &Target, cases: RangeInclusive<u64>, time: Duration) -> ExitCode {
    let (start, mut tally, mut done) = (Instant::now(), Tally::default(), 0);
    for number in cases.take_while(|_| start.elapsed() < time) {
        println!("{number}");
        if let Err(failure) = target.run(number, &mut tally) {
            eprintln!("{failure}");
            return ExitCode::FAILURE;
        }
        done += 1;
    }
    print!(
        "{}: no failure in {} executions of {done} cases; {:.0} s, {:.0} CPU s, {} MiB\n{tally}",
        target.name,
        tally.executions(),
        start.elapsed().as_secs_f64(),
        cpu_seconds().unwrap_or(f64::NAN),
        peak_mib(std::process::id()).unwrap_or(0),
    );
    ExitCode::SUCCESS
}

/// Returns the case that failed, if one did, and what is known of why.
fn supervise(
    target: &Target,
    cases: &RangeInclusive<u64>,
    seconds: u64,
) -> io::Result<Option<(u64, String)>> {
    let mut errors = tempfile::tempfile()?;
    let mut worker = Command::new(env::current_exe()?)
        .args([target.name, "--seconds", &seconds.to_string(), "--cases"])
        .args([cases.start(), cases.end()].map(u64::to_string))
        .stdout(Stdio::piped())
        .stderr(errors.try_clone()?)
        .spawn()?;
    let mut number = *cases.start();
    let excess = watch(&mut worker, &mut number);
    if excess.is_some() {
        worker.kill()?;
    }
    let status = worker.wait()?;
    let mut said = String::new();
    errors.rewind()?;
    errors.read_to_string(&mut said)?;
    let cause = excess.or_else(|| (!status.success()).then(|| format!("ended with {status}")));
    Ok(cause.map(|cause| (number, format!("{}: case {number} {cause}\n{said}", target.name))))
}

/// Follows the worker's cases until it ends, or passes a limit.
fn watch(worker: &mut Child, number: &mut u64) -> Option<String> {
    let (output, (sender, lines)) = (BufReader::new(worker.stdout.take()?), mpsc::channel());
    thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it)));
    let mut began = Instant::now();
    loop {
        match lines.recv_timeout(WATCH_INTERVAL) {
            Ok(line) => match line.parse() {
                Ok(next) => (*number, began) = (next, Instant::now()),
                Err(_) => println!("{line}"),
            },
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        if began.elapsed() > MAX_CASE_TIME {
            return Some(format!("hung for {MAX_CASE_TIME:?}"));
        } else if peak_mib(worker.id()) > Some(MAX_RESIDENT_MIB) {
            return Some(format!("took over {MAX_RESIDENT_MIB} MiB"));
        }
    }
}

fn peak_mib(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? >> 10)
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| Some(ticks.parse::<f64>().ok()? / TICKS_PER_SECOND)).sum()
}
