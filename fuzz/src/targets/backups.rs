//! Backups that are damaged, forged, or forged and then signed by an owner.

use crate::mutation::{framed, garble};
use crate::samples::founding::owner;
use crate::samples::history::History;
use crate::{Dice, Tally};
use splitbft_owner::backup::{Contents, Flaw, Part, Reader, read_opening, read_part};
use splitbft_owner::backup_statement;
use splitbft_wire::crypto::sha256;
use splitbft_wire::decision::Approval;
use splitbft_wire::{Digest, Version, encode};

const FILES: usize = 100;

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    let history = History::new(dice);
    let header = encode(&(b"splitbft backup", Version::<1>));
    let unsigned = [vec![header], parts(dice, &history).iter().map(encode).collect()].concat();
    let whole = framed::join(&signed(unsigned.clone()));
    assert_eq!(read(&whole).expect("the sample verifies").0.top(), history.height());
    for _ in 0..FILES {
        let is_signed_again = dice.percent(60);
        let mut payloads = if is_signed_again { unsigned.clone() } else { framed::split(&whole) };
        (0..dice.changes()).for_each(|_| framed::mutate::<Part>(dice, &mut payloads));
        let mut file = framed::join(&if is_signed_again { signed(payloads) } else { payloads });
        if dice.percent(10) {
            file.clone_from(&whole);
            garble(dice, &mut file);
        }
        if file == whole {
            continue;
        }
        tally.trying(&file);
        let verdict = read(&file).inspect_err(|flaw| drop(flaw.to_string()));
        tally.count("backups", verdict.is_ok());
        match verdict {
            Ok((contents, parts)) => {
                assert!(is_signed_again, "an altered backup verifies");
                check(&history, &contents, &parts);
            }
            Err(Flaw::Altered(..)) => tally.note("refused for what they hold"),
            Err(_) => tally.note("refused for their framing"),
        }
    }
}

fn parts(dice: &mut Dice, history: &History) -> Vec<Part> {
    let snapshot = history.checkpoints.last().expect("each epoch has one");
    let [base, head] = [snapshot.checkpoint.base, snapshot.checkpoint.head].map(|it| it.height);
    let (size, page) = (snapshot.checkpoint.ledger.size, 1 + dice.below(3));
    let batches: Vec<_> = history.batches.range(head + 1..).map(|(_, it)| it.clone()).collect();
    let records = &history.records[base as usize..head as usize];
    let leaves = |from: u64| history.stretch(from..size.min(from + 8 * page as u64), size);
    let rosters = history.chain.epochs().iter().map(|epoch| Part::Roster(epoch.step.clone()));
    rosters
        .chain([Part::Snapshot(Some(snapshot.clone().into()))])
        .chain(batches.chunks(page).map(|page| Part::Batches(page.into())))
        .chain(records.chunks(page).map(|page| Part::Records(page.into())))
        .chain((0..size).step_by(8 * page).map(leaves).map(Part::Leaves))
        .collect()
}

fn signed(mut payloads: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let link = |digest: Digest, payload: &Vec<u8>| sha256(&[&digest, &framed::frame(payload)]);
    let signature = owner().sign(&backup_statement(&payloads.iter().fold([0; 32], link)));
    payloads.push(encode(&Part::End(Approval { owner: 0, signature })));
    payloads
}

fn read(file: &[u8]) -> Result<(Contents, Vec<Part>), Flaw> {
    let mut reader = Reader::new(file, file.len() as u64)?;
    let (mut contents, mut parts) = (read_opening(&mut reader)?, Vec::new());
    while !matches!(parts.last(), Some(Part::End(_))) {
        parts.push(read_part(&mut reader, &mut contents)?);
    }
    Ok((contents, parts))
}

/// An owner can sign a backup of an earlier time, but of nothing that the cluster did not do.
fn check(history: &History, contents: &Contents, parts: &[Part]) {
    assert!(contents.snapshot.iter().all(|snapshot| history.checkpoints.contains(snapshot)));
    let Contents { link, leaves, .. } = contents;
    assert_eq!(*link, contents.checkpoint().head);
    assert_eq!(leaves.head(), history.tree(0..contents.checkpoint().ledger.size));
    for part in parts {
        let is_true = match part {
            Part::Batches(all) => {
                all.iter().all(|it| history.batches.values().any(|own| own == it))
            }
            Part::Records(all) => all.iter().all(|record| history.records.contains(record)),
            Part::Leaves(it) => history.leaves[it.from as usize..].starts_with(&it.leaves),
            Part::Roster(_) | Part::Snapshot(_) => false,
            Part::End(_) => true,
        };
        assert!(is_true, "it took a part that is not the cluster's");
    }
}
