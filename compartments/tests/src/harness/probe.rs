//! An application that makes whatever service calls a test scripts, which `kv` would not.

use super::*;

pub const REPLY: u32 = 0;
pub const GET: u32 = 1;
pub const PUT: u32 = 2;
pub const DELETE: u32 = 3;
pub const SCAN: u32 = 4;
pub const TIME: u32 = 5;
pub const WAKE_AT: u32 = 6;
pub const RECLAIM: u32 = 7;

pub const REFUSE: Step = bare(100);
pub const ECHO: Step = bare(101);
pub const COUNT_RUNS: Step = bare(102);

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

pub fn execute(steps: &[Step]) -> Operation {
    Operation::Execute(b"probe".to_vec(), script(steps))
}

pub fn query(steps: &[Step]) -> Operation {
    Operation::Query(b"probe".to_vec(), script(steps))
}

pub fn done() -> Outcome {
    Outcome::Done(vec![])
}

/// What [`ECHO`] gives.
pub fn echoed(result: Option<&[u8]>) -> Outcome {
    Outcome::Done(result.map_or(encode(&-1i32), encode))
}

pub fn entry(wake_at: Option<u64>) -> Bytes {
    encode(&(1u32, 0u8, 1u32, wake_at))
}

pub fn data_key(key: &[u8]) -> Bytes {
    [b"d\0\0\0\x01", key].concat()
}

/// An Execution that has the probe as application 1.
pub fn installed(quota: u64) -> (Executor, Client) {
    let mut executor = Executor::new(&Cluster::new(4).with(|roster| roster.quota = quota), 1);
    let client = executor.open(1);
    executor.plant(|map| drop(map.insert(b"aprobe".to_vec(), entry(None))));
    (executor, client)
}
