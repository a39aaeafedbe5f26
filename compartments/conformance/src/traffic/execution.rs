//! Traffic for Execution: a host that serves, restarts, changes rosters and recovers.

use super::mutation::{garbled, mutated, sign_again};
use super::requests::{Clients, PRINCIPALS};
use super::{Host, Sent};
use crate::harness::*;
use crate::observer::Phase;

/// A hostile frame that was taken can leave the keep where no valid one leads on. After this many
/// refusals in a row, the host founds another cluster.
const MAX_REFUSALS: usize = 3;

pub fn drive(host: &mut Host) -> Sent {
    let mut refusals = 0;
    found(host)?;
    while !host.is_done() {
        let Some(input) = next(host)?.filter(|_| refusals < MAX_REFUSALS) else {
            refusals = 0;
            found(host)?;
            continue;
        };
        // Each spoiled record starts an import again.
        let hostility = match host.observer.phase {
            Phase::Importing(_) => 5,
            Phase::Serving => 20,
            _ => 45,
        };
        if host.dice.percent(hostility) {
            let body =
                if host.dice.percent(25) { host.stray() } else { host.spoiled(&input, mend) };
            host.send(body)?;
        } else {
            let is_refused = matches!(host.send(encode(&input))?.1, Output::Refused(_));
            refusals = if is_refused { refusals + 1 } else { 0 };
        }
    }
    Ok(())
}

fn found(host: &mut Host) -> Sent {
    let quota = host.dice.pick(&[0, 6000, 20_000, 100_000, 4 << 20, 1 << 29, 1 << 30, 1 << 30]);
    let genesis = Cluster::new(4).with(|roster| roster.quota = quota);
    host.observer.history.clear();
    let genesis = host.dice.reshuffled(&genesis, host.pair.identity);
    restart(host, genesis)
}

/// Boots a keep for some seat of `cluster`.
fn restart(host: &mut Host, cluster: Cluster) -> Sent {
    let seat = host.dice.below(cluster.replicas().into()) as u8;
    host.reboot(cluster.identity(Execution, seat))?;
    host.observer.cluster = cluster;
    Ok(())
}

/// What a correct host could send now, if anything.
fn next(host: &mut Host) -> Sent<Option<Input>> {
    let observer = &host.observer;
    let (cluster, height) = (observer.cluster.clone(), observer.model.head.height);
    let following = observer.history.get(&height.wrapping_add(1));
    let logged = following.filter(|step| step.cluster == *observer.committing());
    let logged =
        logged.map(|step| step.input.clone()).filter(|it| matches!(it, Input::Execute(..)));
    Ok(match (observer.phase, host.dice.below(200)) {
        (Phase::Unseated, _) => Some(cluster.seating(Execution, host.pair.identity)),
        (Phase::Blank, _) | (Phase::Importing(_) | Phase::Replaying, 0..4) => import(host, 0),
        (Phase::Importing(_), 4..12) if height < u64::MAX => Some(false_record(host)),
        (Phase::Importing(_), _) => following.map(|it| Input::ImportRecord(it.record.clone())),
        (Phase::Replaying, _) if cluster.roster.kept.is_some_and(|kept| kept.0 == height) => {
            Some(Input::Reopen)
        }
        (Phase::Replaying, 4..14) => Some(replace(host)),
        (Phase::Replaying, _) => logged.or_else(|| Some(batch(host))),
        (Phase::Closed, 0..50) => {
            let closed = observer.history.get(&height).and_then(|step| step.next.clone());
            restart(host, closed.unwrap_or(cluster))?;
            return next(host);
        }
        (Phase::Closed, 50..80) | (Phase::Serving, 0..3) => {
            let recovery = recovery(host);
            restart(host, recovery)?;
            return next(host);
        }
        (Phase::Closed, _) => advance(host),
        (Phase::Serving, 3..20) if following.is_some() => advance(host).or(logged),
        (Phase::Serving, 20..90) if following.is_some() => import(host, height + 1).or(logged),
        (Phase::Serving, _) if logged.is_some() => logged,
        (Phase::Serving, 3..6) => {
            let earlier = observer.history.get(&host.dice.up_to(height));
            let earlier = earlier.filter(|_| host.dice.percent(30)).map(|it| it.cluster.clone());
            restart(host, earlier.unwrap_or(cluster))?;
            return next(host);
        }
        (Phase::Serving, 6..14) => Some(replace(host)),
        (Phase::Serving, 14) if height > 0 && host.dice.percent(25) => {
            let [begin, record] = crowd(host);
            host.send(encode(&begin))?;
            host.send(encode(&record))?;
            return next(host);
        }
        (Phase::Serving, 15..50) => Some(Input::Read(Clients::new(observer).read(&mut host.dice))),
        (Phase::Serving, _) => Some(batch(host)),
    })
}

fn batch(host: &mut Host) -> Input {
    let (_, highest): (u64, u64) = host.observer.model.load(b"c").unwrap_or_default();
    let dice = &mut host.dice;
    let stamp = match dice.below(20) {
        0 => dice.stray(highest),
        1 => highest.wrapping_sub(59_999 + dice.up_to(2)),
        2..8 => highest.wrapping_add(1999 + dice.up_to(2)),
        _ => highest.wrapping_add(dice.up_to(700)),
    };
    let mut clients = Clients::new(&host.observer);
    let requests = (0..dice.pick(&[0, 1, 1, 2, 3, 5])).map(|_| clients.request(dice)).collect();
    commit(host, Batch { stamp, requests })
}

fn commit(host: &mut Host, batch: Batch) -> Input {
    let slot = host.observer.slot.wrapping_add(1);
    let claim = Claim { view: host.dice.stray(0), slot, digest: batch.digest() };
    Input::Execute(host.dice.certificate(host.observer.committing(), Kind::Commit, claim), batch)
}

/// The next roster, which may change anything that it is allowed to.
fn successor(host: &mut Host, of: &Cluster) -> Cluster {
    let dice = &mut host.dice;
    let next = of.successor().with(|roster| {
        roster.quota = (roster.quota + dice.pick(&[0, 0, 3000])).min(1 << 30);
        if dice.percent(25) {
            roster.root_principal = public_key(dice.pick(&PRINCIPALS));
        }
    });
    if dice.percent(60) { dice.reshuffled(&next, host.pair.identity) } else { next }
}

fn replace(host: &mut Host) -> Input {
    let current = host.observer.committing().clone();
    let (mut next, dice) = (successor(host, &current), &mut host.dice);
    let owners = dice.rising(current.roster.owner_threshold, current.roster.owners.len() as u8);
    if dice.percent(35) {
        next.roster = mutated(dice, &next.roster);
    }
    let decision = current.decision(&next, owners);
    let requests = match dice.below(20) {
        0..3 => vec![mutated(dice, &decision).request()],
        3 => vec![garbled(dice, decision.request())],
        4 => vec![decision.request(), dice.bytes(2)],
        _ => vec![decision.request()],
    };
    let stamp = dice.up_to(1 << 20);
    commit(host, Batch { stamp, requests })
}

/// Keeps the history up to one of its last heights.
fn recovery(host: &mut Host) -> Cluster {
    let height = host.observer.model.head.height.saturating_sub(host.dice.up_to(3));
    let step = host.observer.history.get(&height);
    let kept = step.map(|step| step.next.as_ref().unwrap_or(&step.cluster));
    let kept = kept.unwrap_or(&host.observer.cluster).clone();
    successor(host, &kept).with(|roster| {
        roster.recoveries = roster.recoveries.saturating_add(1);
        roster.kept = Some((height, host.dice.pick(&[0, 0, 1, 5000, u64::MAX])));
        roster.cluster = roster.cluster.filter(|_| host.dice.percent(70));
    })
}

/// The end of the keep's epoch, if the history has it.
fn advance(host: &mut Host) -> Option<Input> {
    let observer = &host.observer;
    let mut steps = observer.history.iter().filter(|(_, step)| step.cluster == observer.cluster);
    let (height, next) = steps.find_map(|(height, step)| Some((height, step.next.as_ref()?)))?;
    Some(Input::Advance(observer.snapshot(*height)?.into(), next.roster.clone()))
}

/// One of the last snapshots from `lowest` on that the keep's roster lets it import.
fn import(host: &mut Host, lowest: u64) -> Option<Input> {
    let (observer, own) = (&host.observer, &host.observer.cluster);
    let is_kept = |cluster: &Cluster, height: u64| {
        own.roster.kept.is_some_and(|kept| height <= kept.0)
            && cluster.hash() == own.roster.predecessor
    };
    let mut choices = Vec::new();
    for (&height, step) in observer.history.range(lowest..) {
        let signing = &step.cluster;
        if height == 1 && signing.is_genesis() && is_kept(signing, 0) {
            choices.push((vec![signing], None));
        }
        let past = match &step.next {
            None if signing == own => vec![],
            None if is_kept(signing, height) => vec![signing],
            Some(next) if next == own => vec![signing],
            Some(next) if is_kept(next, height) => vec![next, signing],
            _ => continue,
        };
        choices.push((past, Some(height)));
    }
    let back = if host.dice.percent(25) { usize::MAX } else { host.dice.below(5) };
    let (past, height) = choices.get(choices.len().checked_sub(1)?.saturating_sub(back))?;
    let past = past.iter().map(|cluster| cluster.roster.clone()).collect();
    Some(Input::ImportBegin(past, height.and_then(|height| observer.snapshot(height))))
}

/// What a faulty Execution could seal. No checkpoint is ever certified for it.
fn false_record(host: &mut Host) -> Input {
    let (model, dice) = (&host.observer.model, &mut host.dice);
    let mut items = dice.several(6, |dice| {
        let key = [vec![dice.pick(b"abcdegiklmnprsux\0\xff")], dice.bytes(6)].concat();
        let key = if dice.percent(10) { vec![] } else { key };
        if dice.percent(70) { Item::Put(key, dice.bytes(20)) } else { Item::Delete(key) }
    });
    items.push(Item::End(mutated(dice, &model.sweep)));
    let plain = match dice.below(3) {
        0 => encode_items(&items),
        1 => encode_items(&mutated(dice, &items)),
        _ => garbled(dice, encode_items(&items)),
    };
    Input::ImportRecord(seal_record(model.head, plain))
}

/// Fills the table of sessions nearly to its limit, so that the next Opens evict.
fn crowd(host: &mut Host) -> [Input; 2] {
    let (model, dice) = (&host.observer.model, &mut host.dice);
    let sessions = model.map.range(b"s".to_vec()..b"t".to_vec()).count();
    let idle = (sessions..4095).map(|_| {
        let last_used = dice.up_to(2 * model.head.height);
        let session =
            Session { id: [0; 16], principal: [0; 32], last_used, floor: 0, used: vec![] };
        Item::Put(encode(&(b's', dice.digest())), encode(&session))
    });
    host.observer.planting(idle.collect())
}

fn mend(host: &mut Host, input: &mut Input) {
    let observer = &host.observer;
    let certify = |cluster: &Cluster, (checkpoint, certificate): &mut (Checkpoint, Certificate)| {
        certificate.claim.digest = checkpoint.claim(0).digest;
        sign_again(cluster, Kind::Checkpoint, certificate);
    };
    match input {
        Input::Provision(roster, ..) => {
            *input = Cluster { roster: roster.clone() }.seating(Execution, host.pair.identity);
        }
        Input::Execute(certificate, batch) => {
            certificate.claim.digest = batch.digest();
            sign_again(observer.committing(), Kind::Commit, certificate);
        }
        Input::ImportBegin(past, Some(snapshot)) => {
            let signing = past.last().unwrap_or(&observer.cluster.roster);
            certify(&Cluster { roster: signing.clone() }, snapshot);
        }
        Input::Advance(snapshot, roster) => {
            snapshot.0.next = Some(Cluster { roster: roster.clone() }.hash());
            certify(&observer.cluster, snapshot);
        }
        _ => {}
    }
}
