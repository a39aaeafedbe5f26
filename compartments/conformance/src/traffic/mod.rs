//! Seeded valid and hostile frames, whose outputs must be the reference's, byte for byte.

mod agreement;
mod dice;
mod execution;
mod mutation;
mod operations;
mod requests;
mod scripts;
#[cfg(test)]
mod tests;

use crate::harness::*;
use crate::notation::Term;
use crate::observer::{Observer, Phase};
use crate::pair::Pair;
use crate::{Failure, Subject};
pub(crate) use dice::Dice;
use mutation::{garbled, mutated};

/// A seed stops once it has sent this many.
const FRAMES: usize = 500;

type Sent<T = ()> = Result<T, Box<Failure>>;

/// Runs one seed, and returns how many frames that was.
pub fn run(subject: &dyn Subject, compartment: Compartment, seed: u64) -> Sent<usize> {
    run_watched(subject, compartment, seed, &mut |_, _, _| {})
}

/// `watcher` sees each input that decodes, its output, and the keep's identity.
#[doc(hidden)]
pub fn run_watched(
    subject: &dyn Subject,
    compartment: Compartment,
    seed: u64,
    watcher: &mut dyn FnMut(&Input, &Output, u8),
) -> Sent<usize> {
    let placed = |failure: Box<Failure>, frame: usize| {
        let failure = failure.during(format!("seed {seed} of the traffic, frame {frame}"));
        Box::new(Failure { seed: Some(seed), ..*failure })
    };
    let mut dice = Dice::new(seed);
    let identity = dice.below(IDENTITIES.into()) as u8;
    let pair = Pair::boot(subject, compartment, identity).map_err(|it| placed(it, 0))?;
    let observer = Observer::new(Cluster::new(4));
    let (life, sent) = (Vec::new(), 0);
    let mut host = Host { subject, compartment, dice, pair, observer, life, sent, watcher };
    let drive = if compartment == Execution { execution::drive } else { agreement::drive };
    let outcome = drive(&mut host).and_then(|()| host.stream());
    let sent = host.sent;
    outcome.and_then(|()| host.pair.close()).map(|()| sent).map_err(|it| placed(it, sent))
}

/// A hostile host that holds every key.
struct Host<'a> {
    subject: &'a dyn Subject,
    compartment: Compartment,
    dice: Dice,
    pair: Pair,
    observer: Observer,
    /// Every frame that the present keep got.
    life: Vec<Bytes>,
    sent: usize,
    watcher: &'a mut dyn FnMut(&Input, &Output, u8),
}

impl Host<'_> {
    fn is_done(&self) -> bool {
        self.sent >= FRAMES
    }

    fn reboot(&mut self, identity: u8) -> Sent {
        let fresh = Pair::boot(self.subject, self.compartment, identity)?;
        self.life.clear();
        self.observer.phase = Phase::Unseated;
        std::mem::replace(&mut self.pair, fresh).close()
    }

    /// Returns the input, if it decodes, and its output.
    fn send(&mut self, body: Bytes) -> Sent<(Option<Input>, Output)> {
        self.sent += 1;
        let (input, output) = (decode(&body), self.pair.ask(&body)?);
        if let Some(input) = &input {
            self.observer.see(input, &output);
            (self.watcher)(input, &output, self.pair.identity);
        }
        self.life.push(body);
        Ok((input, output))
    }

    /// A hostile form of `input`. `mend` makes its signatures and digests right again, or the
    /// checks that come after those would never be reached.
    fn spoiled(&mut self, input: &Input, mend: impl FnOnce(&mut Self, &mut Input)) -> Bytes {
        if self.dice.percent(20) {
            return garbled(&mut self.dice, encode(input));
        }
        let mut input = mutated(&mut self.dice, input);
        if self.dice.percent(65) {
            mend(self, &mut input);
        }
        encode(&input)
    }

    /// A frame that is out of its time or place.
    fn stray(&mut self) -> Bytes {
        let (cluster, dice) = (&self.observer.cluster, &mut self.dice);
        let claim = Claim { view: dice.up_to(1), slot: dice.up_to(3), digest: dice.digest() };
        encode(&match dice.below(20) {
            0..8 if !self.life.is_empty() => return dice.pick(&self.life),
            0..9 => return dice.bytes(3),
            9 => Input::Bind(claim.digest),
            10 => cluster.seating(dice.pick(&COMPARTMENTS), self.pair.identity),
            11 => Input::Stable(cluster.certificate(Kind::Checkpoint, claim)),
            12 => Input::Propose(claim),
            13 => Input::NewView(cluster.empty_view_changes(claim.view)),
            14 => Input::Prepared(cluster.certificate(Kind::Prepare, claim)),
            15 => Input::Timeout(claim.view),
            16 => cluster.commit(claim.slot, Batch { stamp: 0, requests: vec![] }),
            17 => Input::Read(Client::new(cluster, 1).read(&[])),
            18 => Input::ImportBegin(vec![cluster.roster.clone(); dice.below(4)], None),
            _ => Input::Reopen,
        })
    }

    /// Gives a fresh keep the last one's frames again, cut at any place and not at their ends.
    fn stream(&mut self) -> Sent {
        let frames: Vec<_> = self.life.iter().map(|body| frame(body)).collect();
        self.reboot(self.pair.identity)?;
        let mut end = 0;
        let ends = frames.iter().map(|frame| {
            end += frame.len();
            end
        });
        let ends: Vec<_> = ends.collect();
        // The last frame is never whole, so it must get no Output.
        let stream = [frames.concat(), vec![9, 0, 0, 0, 1]].concat();
        let mut at = 0;
        while at < stream.len() {
            let most = self.dice.pick(&[3, 100, 5000, 200_000]);
            let until = stream.len().min(at + 1 + self.dice.below(most));
            let owed = ends.iter().filter(|end| (at + 1..=until).contains(end)).count();
            let what = format!("bytes {at}..{until} of earlier frames again, which end {owed}");
            self.pair
                .exchange(&stream[at..until], owed, |written| Term::Bytes(written.into()))
                .map_err(|failure| failure.on(&Term::word(what)))?;
            at = until;
        }
        Ok(())
    }
}
