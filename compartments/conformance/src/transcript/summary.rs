//! An Output as a transcript shows it.
//!
//! A signature or checkpoint gets its short form only if it is the one that the pages give.

use super::outcomes::{self, abridged, typed};
use crate::harness::*;
use crate::notation::{Shaped, Term};
use crate::observer::Observer;

pub struct Summary {
    pub term: Term,
    /// Whether the frame, or some request or operation in it, was turned down.
    pub is_refusal: bool,
}

/// What a summary is made from. The observer has seen the frame.
pub struct Context<'a> {
    pub observer: &'a Observer,
    pub compartment: Compartment,
    pub identity: u8,
    /// The writes to show, if the transcript asks for any.
    pub journal: Option<Vec<Item>>,
    /// Leaves out what would keep the outputs of a loop from being equal.
    pub in_loop: bool,
}

impl Context<'_> {
    pub fn summary(&self, input: Option<&Input>, output: &Output) -> Summary {
        let mut is_refusal = matches!(output, Output::Refused(_));
        let term = match (input, output) {
            (Some(&Input::Bind(digest)), Output::Bound(signature)) => {
                let binding =
                    statement(Kind::Binding, [0; 32], 0, Claim { view: 0, slot: 0, digest });
                let expected = signing_key(self.compartment, self.identity).sign(&binding);
                let shown = if *signature == expected { digest.term() } else { signature.term() };
                Term::named("Bound", [("", shown)])
            }
            (_, Output::Voted(vote)) => Term::named("Voted", [("", self.vote(vote))]),
            (_, Output::Started(top, votes)) => {
                let votes = abridged(votes.iter().map(|vote| self.vote(vote)).collect());
                Term::named("Started", [("top", top.term()), ("", votes)])
            }
            (_, Output::ViewChange(change)) => self.view_change(change),
            (_, Output::Imported(deadline, vote)) => {
                let vote = vote.as_ref().map_or(Term::word("none"), |vote| self.vote(vote));
                Term::named("Imported", [("deadline", deadline.term()), ("vote", vote)])
            }
            (Some(Input::Read(request)), Output::Answered(answer)) => {
                let reply = outcomes::reply(request, answer, self.identity, &mut is_refusal);
                let height = (!self.in_loop).then(|| ("height", answer.header.height.term()));
                Term::named("Answered", height.into_iter().chain([("", reply)]))
            }
            (Some(input), Output::Executed(executed)) => {
                self.executed(input, executed, &mut is_refusal)
            }
            _ => output.term(),
        };
        Summary { term, is_refusal }
    }

    fn vote(&self, vote: &Vote) -> Term {
        let (cluster, Vote { claim, signer }) = (&self.observer.cluster, vote);
        let kind = [Kind::Prepare, Kind::Commit, Kind::Checkpoint][self.compartment as usize];
        if *vote != cluster.vote(kind, signer.seat, *claim) {
            return vote.term();
        }
        let mut fields = vec![("seat", signer.seat.term())];
        fields.extend(match kind {
            Kind::Checkpoint => vec![("slot", claim.slot.term())],
            _ => claim_fields(claim).into(),
        });
        Term::named(&kind.term().to_string(), fields)
    }

    fn view_change(&self, change: &ViewChange) -> Term {
        let (cluster, ViewChange { view, checkpoint, prepared, signer }) =
            (&self.observer.cluster, change.clone());
        let certificate = |name, kind, it: &Certificate| {
            let signed =
                cluster.certificate_by(kind, it.claim, it.signers.iter().map(|it| it.seat));
            if signed == *it { Term::named(name, claim_fields(&it.claim)) } else { it.term() }
        };
        let stable = checkpoint.as_ref().map(|it| certificate("Checkpoints", Kind::Checkpoint, it));
        let listed = prepared.iter().map(|it| certificate("Prepares", Kind::Prepare, it)).collect();
        if *change != cluster.view_change(signer.seat, view, checkpoint, prepared) {
            return change.term();
        }
        let stable = stable.unwrap_or(Term::word("none"));
        let (seat, view) = (("seat", signer.seat.term()), ("view", view.term()));
        Term::named("ViewChange", [seat, view, ("", stable), ("", abridged(listed))])
    }

    fn executed(&self, input: &Input, executed: &Executed, is_refusal: &mut bool) -> Term {
        let mut fields = Vec::new();
        if !self.in_loop {
            fields.push(("height", executed.height.term()));
            fields.extend(executed.changed.then(|| ("", Term::word("changed"))));
            let checkpoint = executed.checkpoint.as_ref();
            fields.extend(
                checkpoint.map(|(checkpoint, vote)| ("", self.checkpoint(checkpoint, vote))),
            );
        }
        fields.extend(executed.deadline.map(|deadline| ("deadline", deadline.term())));
        match input {
            _ if !executed.wraps.is_empty() => {
                fields.push(("wraps", Term::Number(executed.wraps.len() as i128)));
            }
            Input::Execute(_, batch) => {
                let mut answers = executed.answers.iter().peekable();
                let replies = batch.requests.iter().map(|request| {
                    let digest = request_digest(request);
                    let answer = answers.next_if(|answer| answer.header.request == digest);
                    *is_refusal |= answer.is_none();
                    let reply = |it| outcomes::reply(request, it, self.identity, is_refusal);
                    answer.map_or(Term::word("unanswered"), reply)
                });
                match abridged(replies.collect()) {
                    Term::List(few) if few.len() < 2 => {
                        fields.extend(few.into_iter().map(|it| ("", it)))
                    }
                    many => fields.push(("replies", many)),
                }
            }
            _ => {}
        }
        let leaves = executed.leaves.iter().filter_map(|leaf| decode::<Leaf>(leaf));
        let published: Vec<_> = leaves.flat_map(|leaf| leaf.published).collect();
        fields.extend((!published.is_empty()).then(|| ("published", published.term())));
        let journal = self.journal.as_ref().map(|items| abridged(items.iter().map(item).collect()));
        fields.extend(journal.map(|journal| ("journal", journal)));
        Term::named("Executed", fields)
    }

    fn checkpoint(&self, checkpoint: &Checkpoint, vote: &Vote) -> Term {
        let expected = self.observer.snapshot(checkpoint.head.height);
        let signed = |claim| self.observer.cluster.vote(Kind::Checkpoint, vote.signer.seat, claim);
        if expected.is_none_or(|(it, by)| it != *checkpoint || signed(by.claim) != *vote) {
            return (*checkpoint, vote.clone()).term();
        }
        let fields = [("slot", vote.claim.slot.term()), ("base", checkpoint.base.height.term())];
        let closing = checkpoint.next.map(|_| ("", Term::word("closing")));
        Term::named("Checkpoint", fields.into_iter().chain(closing))
    }
}

fn claim_fields(claim: &Claim) -> [(&'static str, Term); 3] {
    let is_no_op = claim.digest == Batch { stamp: 0, requests: vec![] }.digest();
    let digest = if is_no_op { Term::word("no-op") } else { claim.digest.term() };
    [("view", claim.view.term()), ("slot", claim.slot.term()), ("", digest)]
}

fn item(item: &Item) -> Term {
    let shown = |key: &[u8]| match key {
        [table @ (b'k' | b's'), rest @ ..] => {
            Term::word(format!("\"{}\" + {}", char::from(*table), Term::Bytes(rest.into())))
        }
        [b'r', rest @ ..] if let Ok(rest) = rest.try_into() => {
            Term::word(format!("\"r\" + be64({})", u64::from_be_bytes(rest)))
        }
        _ => Term::Bytes(key.into()),
    };
    match item {
        Item::Delete(key) => Term::named("Delete", [("", shown(key))]),
        Item::Put(key, value) => {
            let value = match key.first() {
                Some(b'a') => typed::<Application>(value),
                Some(b'b') => typed::<u32>(value),
                Some(b'c') => typed::<Clock>(value),
                Some(b'k') => typed::<Bytes>(value),
                Some(b'n' | b'u') => typed::<u64>(value),
                Some(b'p') => typed::<Principal>(value),
                Some(b's') => typed::<Session>(value),
                _ => value.term(),
            };
            Term::named("Put", [("", shown(key)), ("", value)])
        }
        Item::End(_) => item.term(),
    }
}
