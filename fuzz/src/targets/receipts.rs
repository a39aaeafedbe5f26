//! The ledger's files, written from `docs/ledger.md` and then altered. None may prove a falsehood.

use crate::mutation::{altered, garble_text, mutate_json, rearrange, spoiled};
use crate::samples::history::{History, Opening, PRINCIPAL, certify};
use crate::{Dice, Tally};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use borsh::{BorshDeserialize, BorshSerialize};
use serde_json::{Value, json};
use splitbft_client::ledger::{Checkpoint, Document, Fork, Invalid, SavedReply};
use splitbft_gateway::json::ledger::{document_json, published_json};
use splitbft_wire::chain::Step;
use splitbft_wire::ledger::Leaf;
use splitbft_wire::vote::{Kind, StableCheckpoint};
use splitbft_wire::{decode, encode, proof};

const FILES: usize = 200;
const FORKS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Receipt,
    Reply,
    Checkpoint,
    Extension,
    Export,
}

/// A file that the history could give. Checkpoints are named by their epochs.
#[derive(Clone, Copy)]
struct Plan {
    format: Format,
    earlier: usize,
    epoch: usize,
    leaf: u64,
}

struct Writer<'a> {
    history: &'a History,
    dice: &'a mut Dice,
    /// How many in a hundred of the fields that hold Borsh are spoilt.
    spoils: usize,
}

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    let history = &History::new(dice);
    let mut writer = Writer { history, dice, spoils: 0 };
    let genuine = |(epoch, stable)| writer.verified(epoch, stable);
    let checkpoints: Vec<_> = history.checkpoints.iter().enumerate().map(genuine).collect();
    for _ in 0..FILES {
        let plan = writer.plan();
        let whole = text(&writer.lines(plan));
        let file = writer.spoilt(plan);
        if file == whole {
            continue;
        }
        tally.trying(&file);
        if plan.format == Format::Reply {
            let reply = SavedReply::read(&file[..]);
            tally.count("saved replies", reply.is_ok());
            let again = |it: &SavedReply| SavedReply::read(it.to_json().as_bytes());
            assert!(reply.iter().all(|reply| again(reply).as_ref() == Ok(reply)));
            continue;
        }
        let verdict = verify(history, &file);
        let parsers = ["receipts", "", "checkpoints", "extensions", "exports"];
        tally.count(parsers[plan.format as usize], verdict.is_ok());
        let is_true = match &verdict {
            Ok(Document::Receipt(_)) => verdict == verify(history, &whole),
            Ok(Document::Extension(it)) => {
                [it.earlier(), it.later()].iter().all(|it| checkpoints.contains(it))
                    && it.earlier().head().size <= it.later().head().size
            }
            Ok(other) => checkpoints.contains(other.checkpoint()),
            Err(cause) => {
                if !cause.to_string().contains("it is damaged") {
                    tally.note("refused for what they claim");
                }
                true
            }
        };
        assert!(is_true, "an altered file proves {verdict:?}");
    }
    (0..FORKS).for_each(|_| writer.fork(tally, &checkpoints));
    super::policy::case(dice, tally, history);
}

fn text(lines: &[Value]) -> Vec<u8> {
    lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

/// Also shows the file as the gateway and the command do.
fn verify(history: &History, file: &[u8]) -> Result<Document, Invalid> {
    let mut leaves = Vec::new();
    let document = Document::verify_with(file, &history.chain.cluster_id(), |entry| {
        entry.leaf.published.iter().for_each(|it| drop(published_json(entry, it)));
        leaves.push((entry.index, encode(&entry.leaf)));
    })?;
    if let Document::Export(checkpoint) = &document {
        let own = (0..checkpoint.head().size).zip(history.leaves.iter().cloned());
        assert!(own.eq(leaves), "an export proves other leaves");
    }
    document_json(&document);
    Ok(document)
}

impl Writer<'_> {
    fn plan(&mut self) -> Plan {
        use Format::*;
        let format = self.dice.pick(&[Receipt, Receipt, Reply, Checkpoint, Extension, Export]);
        let epoch = self.dice.below(self.history.checkpoints.len());
        let size = self.history.checkpoints[epoch].checkpoint.ledger.size;
        let (earlier, leaf) = (self.dice.below(epoch + 1), self.dice.below(size as usize) as u64);
        Plan { format, earlier, epoch, leaf }
    }

    fn spoilt(&mut self, plan: Plan) -> Vec<u8> {
        let how = self.dice.below(10);
        self.spoils = if how < 4 { 20 } else { 0 };
        let mut lines = self.lines(plan);
        self.spoils = 0;
        for _ in 0..self.dice.changes() {
            let at = self.dice.below(lines.len().max(1));
            match how {
                4..7 => mutate_json(self.dice, &mut lines[at]),
                7 if plan.format == Format::Export => rearrange(self.dice, &mut lines),
                _ => {}
            }
        }
        let mut file = text(&lines);
        if how >= 8 {
            garble_text(self.dice, &mut file);
        } else if how == 7 {
            // Another way to write the same, so that each sample is also seen to verify.
            file.insert(0, b' ');
        }
        file
    }

    /// A quorum that signs anything at all must not break the comparing of checkpoints.
    fn fork(&mut self, tally: &mut Tally, checkpoints: &[Checkpoint]) {
        let epoch = self.dice.below(checkpoints.len());
        let checkpoint = altered(self.dice, &self.history.checkpoints[epoch].checkpoint);
        tally.trying(&encode(&checkpoint));
        let signer = &self.history.chain.epochs()[epoch];
        let certificate = certify(signer, Kind::Checkpoint, checkpoint.claim(1));
        let lie = self.verified(epoch, &StableCheckpoint { checkpoint, certificate });
        let other = self.dice.pick(checkpoints);
        for (a, b) in [(&lie, &other), (&other, &lie)] {
            if Fork::between(a, b, None).is_some_and(|fork| !fork.to_string().is_empty()) {
                tally.note("forks shown");
            }
        }
    }

    fn verified(&mut self, epoch: usize, stable: &StableCheckpoint) -> Checkpoint {
        let content = self.checkpoint(epoch, stable);
        let file = text(&[self.file("checkpoint", content)]);
        verify(self.history, &file).expect("a quorum signed it").checkpoint().clone()
    }

    fn field<T: BorshSerialize + BorshDeserialize>(&mut self, value: &T) -> String {
        let spoils = self.dice.percent(self.spoils);
        BASE64_STANDARD.encode(if spoils { spoiled(self.dice, value) } else { encode(value) })
    }

    fn file(&self, format: &str, content: Value) -> Value {
        let cluster_id = hex::encode(self.history.chain.cluster_id());
        json!({"format": format!("splitbft {format} 1"), "cluster_id": cluster_id, "content": content})
    }

    fn checkpoint(&mut self, epoch: usize, stable: &StableCheckpoint) -> Value {
        let epochs = &self.history.chain.epochs()[..=epoch];
        let bare = epochs.iter().map(|it| Step { wraps: Vec::new(), ..Step::clone(&it.step) });
        let mut rosters: Vec<_> = bare.collect();
        rosters[..epoch].iter_mut().for_each(|step| step.decision.policy.clear());
        json!({"signed": self.field(stable), "rosters": self.field(&rosters)})
    }

    fn reply(&mut self, index: u64) -> Value {
        let Opening { operation, outcome, salt, neighbours: [before, after] } =
            &self.history.openings[index as usize];
        json!({
            "index": index, "principal": PRINCIPAL, "salt": self.field(salt),
            "operation": self.field(operation), "outcome": self.field(outcome),
            "before": self.field(before), "after": self.field(after),
        })
    }

    fn leaf(&self, index: u64) -> Leaf {
        decode(&self.history.leaves[index as usize]).expect("it is a leaf")
    }

    fn export_line(&self, index: u64) -> Value {
        let Leaf { height, stamp, operations, published, .. } = self.leaf(index);
        let published = published.iter().map(|it| match str::from_utf8(&it.bytes) {
            Ok(text) => json!({"application": "counter", "text": text}),
            _ => {
                json!({"application": "counter", "text_base64": BASE64_STANDARD.encode(&it.bytes)})
            }
        });
        json!({
            "index": index, "height": height, "stamp": stamp,
            "operations": BASE64_STANDARD.encode(operations), "published": Value::from_iter(published),
        })
    }

    fn lines(&mut self, Plan { format, earlier, epoch, leaf }: Plan) -> Vec<Value> {
        let history = self.history;
        let [old, size] = [earlier, epoch].map(|at| history.checkpoints[at].checkpoint.ledger.size);
        let checkpoint = self.checkpoint(epoch, &history.checkpoints[epoch]);
        let (name, content) = match format {
            Format::Receipt => {
                let path = self.field(&history.roots(proof::inclusion(leaf, size)));
                let (reply, leaf) = (self.reply(leaf), self.field(&self.leaf(leaf)));
                (
                    "receipt",
                    json!({"reply": reply, "leaf": leaf, "path": path, "checkpoint": checkpoint}),
                )
            }
            Format::Reply => ("reply", self.reply(leaf)),
            Format::Checkpoint => ("checkpoint", checkpoint),
            Format::Extension => {
                let earlier = self.checkpoint(earlier, &history.checkpoints[earlier]);
                let proof = self.field(&history.roots(proof::consistency(old, size)));
                ("extension", json!({"earlier": earlier, "later": checkpoint, "proof": proof}))
            }
            Format::Export => ("export", checkpoint),
        };
        let leaves = (0..size).filter(|_| format == Format::Export).map(|it| self.export_line(it));
        [self.file(name, content)].into_iter().chain(leaves).collect()
    }
}
