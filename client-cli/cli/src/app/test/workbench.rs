//! One real Execution in this process, under a made-up roster whose keys are all at hand.

use anyhow::{Context, bail};
use splitbft_client::Error;
use splitbft_conformance::harness::{self, Cluster, Compartment, Input, Output, Reply};
use splitbft_keep::{Runtime, Stepped};
use splitbft_modules::{BUILTINS, Language, compartments};
use splitbft_runner::native::Run;
use splitbft_wire::ledger::Leaf;
use splitbft_wire::limits::MAX_CLOCK_STEP;
use splitbft_wire::operation::Operation;
use splitbft_wire::{decode, encode, frame};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

const SEAT: u8 = 0;

pub struct Workbench {
    execution: Stepped,
    cluster: Cluster,
    client: harness::Client,
    runs: Receiver<Run>,
    slot: u64,
    now: u64,
    /// How long after `now` the next tick is due.
    deadline: Option<u64>,
    published: Vec<Vec<u8>>,
}

/// What one step did.
pub struct Ran {
    pub result: Result<Vec<u8>, Error>,
    pub published: Vec<Vec<u8>>,
    /// In the order in which they ended.
    pub runs: Vec<Run>,
}

impl Ran {
    pub fn without_output(self) -> Self {
        Self { result: self.result.map(|_| Vec::new()), ..self }
    }
}

impl Workbench {
    pub fn new() -> anyhow::Result<Self> {
        let (sender, runs) = channel();
        let observer = Arc::new(move |run| drop(sender.send(run)));
        let runtime = Runtime::observed(&BUILTINS, observer)?;
        let module =
            runtime.compile(compartments(Language::Rust)[Compartment::Execution as usize])?;
        let (execution, _) = Stepped::start(&module, harness::seed(Compartment::Execution, SEAT))?;
        let cluster = Cluster::new(4);
        let client = harness::Client::new(&cluster, 1);
        let (slot, now, deadline, published) = Default::default();
        let mut it = Self { execution, cluster, client, runs, slot, now, deadline, published };
        it.ask(&it.cluster.seating(Compartment::Execution, SEAT))?;
        let Some(Reply::Opened(session)) = it.order(Some(it.client.open()))? else {
            bail!("Execution opened no session")
        };
        it.client.session = session;
        Ok(it)
    }

    /// In a batch of its own, and so on a fresh instance.
    pub fn perform(&mut self, operation: Operation) -> anyhow::Result<Ran> {
        let operation =
            decode(&encode(&operation)).context("the harness reads no such operation")?;
        let bundle = self.client.next_bundle(&[operation]);
        if bundle.len() > splitbft_wire::limits::MAX_REQUEST {
            return Ok(self.ran(Err(Error::TooLarge)));
        }
        let Some(Reply::Outcomes(_, outcomes, _)) = self.order(Some(bundle))? else {
            bail!("Execution gave no outcome")
        };
        let outcome = outcomes.first().and_then(|outcome| decode(&encode(outcome)));
        Ok(self.ran(splitbft_client::result_of(outcome.context("Execution gave no outcome")?)))
    }

    /// Moves the clock, stopping at each deadline on the way, as a primary would.
    pub fn wait(&mut self, milliseconds: u64) -> anyhow::Result<Ran> {
        let end = self.now + milliseconds;
        while self.now < end {
            let step = self.deadline.unwrap_or(u64::MAX).clamp(1, MAX_CLOCK_STEP);
            self.now = end.min(self.now + step);
            self.order(None)?;
        }
        Ok(self.ran(Ok(Vec::new())))
    }

    fn ran(&mut self, result: Result<Vec<u8>, Error>) -> Ran {
        let published = std::mem::take(&mut self.published);
        Ran { result, published, runs: self.runs.try_iter().collect() }
    }

    fn order(&mut self, request: Option<Vec<u8>>) -> anyhow::Result<Option<Reply>> {
        self.slot += 1;
        let batch = harness::Batch { stamp: self.now, requests: request.into_iter().collect() };
        let Output::Executed(executed) = self.ask(&self.cluster.commit(self.slot, batch))? else {
            bail!("Execution refused a batch")
        };
        self.deadline = executed.deadline;
        let leaves = executed.leaves.iter().filter_map(|leaf| decode::<Leaf>(leaf));
        self.published.extend(leaves.flat_map(|leaf| leaf.published).map(|it| it.bytes));
        Ok(executed.answers.first().map(|answer| self.client.reply(answer)))
    }

    fn ask(&mut self, input: &Input) -> anyhow::Result<Output> {
        let written = self.execution.step(harness::frame(&encode(input)))?;
        frame::take(&written).and_then(|(body, _)| decode(body)).context("Execution wrote no frame")
    }
}
