//! An application that makes whatever service calls its input scripts, which `kv` would not.

use super::*;
use borsh::BorshDeserialize;
use std::sync::LazyLock;

pub static MODULE: LazyLock<Bytes> =
    LazyLock::new(|| wat::parse_str(include_str!("probe.wat")).unwrap());

pub const REPLY: u32 = 0;
pub const GET: u32 = 1;
pub const PUT: u32 = 2;
pub const DELETE: u32 = 3;
pub const SCAN: u32 = 4;
pub const TIME: u32 = 5;
pub const WAKE_AT: u32 = 6;
pub const RECLAIM: u32 = 7;
pub const CALLER: u32 = 8;
pub const COVERS: u32 = 9;
pub const RANDOM: u32 = 10;
pub const CALL: u32 = 11;
pub const QUERY: u32 = 12;
pub const PUBLISH: u32 = 13;
pub const USAGE: u32 = 14;

pub const REFUSE: Step = bare(100);
pub const ECHO: Step = bare(101);
pub const COUNT_RUNS: Step = bare(102);
pub const LOOP: Step = bare(103);
pub const TRAP: Step = bare(104);
pub const RECURSE: Step = bare(105);
pub const GROW: Step = bare(106);
pub const STRAY: Step = bare(107);
pub const NO_SERVICE: Step = bare(15);

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Text(&'a [u8]),
    /// Takes no room in the request.
    Zeros(usize),
}
pub use Argument::*;

#[derive(Clone, Copy)]
pub struct Step<'a>(pub u32, pub Argument<'a>, pub Argument<'a>);

pub const fn bare(service: u32) -> Step<'static> {
    Step(service, Zeros(0), Zeros(0))
}

pub fn call(service: u32, a: &[u8]) -> Step<'_> {
    Step(service, Text(a), Zeros(0))
}

pub fn set<'a>(key: &'a [u8], value: &'a [u8]) -> Step<'a> {
    Step(PUT, Text(key), Text(value))
}

pub fn script(steps: &[Step]) -> Bytes {
    let mut texts = Vec::new();
    let mut place = |argument| match argument {
        Zeros(length) => (8 * MIB as u32, length as u32),
        Text(text) => {
            let address = 4 + 20 * steps.len() + texts.len();
            texts.extend(text);
            (address as u32, text.len() as u32)
        }
    };
    let table: Vec<_> = steps.iter().map(|step| (step.0, place(step.1), place(step.2))).collect();
    [encode(&table), texts].concat()
}

/// A script of services and their arguments. One that is all zeros takes no room.
pub fn script_of(calls: &[(u32, Bytes, Bytes)]) -> Bytes {
    fn argument(bytes: &[u8]) -> Argument<'_> {
        if bytes.iter().all(|byte| *byte == 0) { Zeros(bytes.len()) } else { Text(bytes) }
    }
    let steps = calls.iter().map(|(service, a, b)| Step(*service, argument(a), argument(b)));
    script(&steps.collect::<Vec<_>>())
}

/// The steps of a script, or none if it is not one. An argument of zeros comes back empty.
pub fn calls_in(script: &[u8]) -> Vec<(u32, &[u8], &[u8])> {
    let table = Vec::<(u32, (u32, u32), (u32, u32))>::deserialize(&mut &script[..]);
    let text = |(address, length): (u32, u32)| {
        script.get(address as usize..).and_then(|it| it.get(..length as usize)).unwrap_or_default()
    };
    table.into_iter().flatten().map(|(service, a, b)| (service, text(a), text(b))).collect()
}

pub fn execute_on(name: &str, steps: &[Step]) -> Operation {
    Action::Execute(name.into(), script(steps)).into()
}

pub fn execute(steps: &[Step]) -> Operation {
    execute_on("probe", steps)
}

pub fn query(steps: &[Step]) -> Operation {
    Action::Query(b"probe".to_vec(), script(steps)).into()
}

/// Deploys the probe, which migrates by these steps.
pub fn deploy(name: &str, steps: &[Step]) -> Operation {
    Action::Deploy(name.into(), MODULE.clone(), script(steps)).into()
}

/// What the probe's code counts toward the quota.
pub fn code_size() -> usize {
    5 + MODULE.len() + 128
}
