//! Execution under a load that leaves its state the same size, and at its quota.

use super::{Endured, IDENTITY, Run};
use crate::harness::probe::{self, PUBLISH, QUERY, RANDOM, REFUSE, SCAN, TRAP, USAGE};
use crate::harness::*;
use crate::traffic::Dice;
use splitbft_primitives::ExchangeKey;

/// The store keeps history in proportion to this, and reaches that amount early.
const STEADY_QUOTA: u64 = 2 << 20;
const MAX_SESSIONS: u64 = 4096;
const BUNDLE: usize = 200;

/// The values of the entries that fill the quota. Each key has four bytes.
pub const SMALL: usize = 1;
pub const LARGE: usize = MIB;

/// A cluster's one client, and what it needs to go on.
struct User {
    cluster: Cluster,
    client: Client,
    slot: u64,
}

impl User {
    /// Seats the keep, opens a session, and deploys the probe.
    fn new(run: &mut Run, quota: u64) -> Endured<Self> {
        let cluster = Cluster::new(4).with(|roster| roster.quota = quota);
        run.pair.ask(&encode(&cluster.seating(Execution, IDENTITY)))?;
        let mut user = Self { client: Client::new(&cluster, 1), cluster, slot: 0 };
        let answers = user.order(run, vec![user.client.open()])?;
        let Reply::Opened(id) = user.client.reply(&answers[0]) else { panic!("root is denied") };
        user.client.session = id;
        let reading = grant("app/probe", Grant::Read("kv".into(), vec![]));
        user.execute(run, &[probe::deploy("probe", &[]), reading], vec![])?;
        Ok(user)
    }

    fn order(&mut self, run: &mut Run, requests: Vec<Bytes>) -> Endured<Vec<Answer>> {
        self.slot += 1;
        let batch = Batch { stamp: 2000 * self.slot, requests };
        match run.pair.ask(&encode(&self.cluster.commit(self.slot, batch)))? {
            Output::Executed(executed) => Ok(executed.answers),
            other => panic!("the reference gave {other:?}"),
        }
    }

    /// Orders a bundle of these operations, ahead of `others`.
    fn execute(
        &mut self,
        run: &mut Run,
        operations: &[Operation],
        others: Vec<Bytes>,
    ) -> Endured<Vec<Outcome>> {
        let requests = [vec![self.client.next_bundle(operations)], others].concat();
        let answers = self.order(run, requests)?;
        match self.client.reply(&answers[0]) {
            Reply::Outcomes(_, outcomes, _) => Ok(outcomes),
            other => panic!("the reference replied {other:?}"),
        }
    }

    /// Runs one script of the probe.
    fn script(&mut self, run: &mut Run, calls: &[(u32, Bytes, Bytes)]) -> Endured<Outcome> {
        let action = Action::Execute("probe".into(), probe::script_of(calls));
        Ok(self.execute(run, &[action.into()], vec![])?.remove(0))
    }

    fn held(&mut self, run: &mut Run) -> Endured<u64> {
        let asking = [USAGE, probe::ECHO.0].map(|service| (service, vec![], vec![]));
        let Outcome::Done(echo) = self.script(run, &asking)? else { panic!("Usage failed") };
        Ok(decode::<(u32, u64, u64)>(&echo).expect("a Usage").1)
    }

    /// An Open of a session that is never used.
    fn stranger(&self, dice: &mut Dice) -> Bytes {
        let key = ExchangeKey::from_seed(&dice.digest());
        Client { key, ..Client::new(&self.cluster, 0) }.open_dated(0)
    }
}

pub fn steady(run: &mut Run, operations: u64) -> Endured<u64> {
    let (mut user, mut dice, mut done) = (User::new(run, STEADY_QUOTA)?, Dice::new(0), 0);
    // At full scale this fills the table, so that each later Open evicts a session.
    for _ in 0..(operations / 200).min(MAX_SESSIONS).div_ceil(256) {
        user.order(run, (0..256).map(|_| user.stranger(&mut dice)).collect())?;
    }
    while done < operations {
        let name = format!("user{}", user.slot);
        let mut bundle: Vec<_> = (3..BUNDLE).map(|_| operation(&mut dice)).collect();
        bundle[0] = put("once", "1").keyed(name.clone());
        bundle.extend([add(&name, None), grant(&name, Grant::Admin)]);
        bundle.push(Action::RemovePrincipal(name.into()).into());
        if user.slot.is_multiple_of(50) {
            let tick = probe::script(&[probe::bare(PUBLISH)]);
            let steps = [probe::set(b"", &tick), probe::call(probe::WAKE_AT, &[0; 8])];
            bundle[1] = Action::Remove("passing".into()).into();
            bundle[2] = probe::deploy("passing", &steps);
            bundle[3] = probe::execute(&[probe::set(b"a", b"undone"), TRAP]);
        }
        let others = vec![user.stranger(&mut dice), dice.bytes(100)];
        let outcomes = user.execute(run, &bundle, others)?;
        let failed = outcomes.iter().filter(|it| !matches!(it, Outcome::Done(_))).count();
        assert!(failed < BUNDLE / 8, "the load is mostly refused: {outcomes:?}");
        run.pair.ask(&encode(&Input::Read(user.client.read(&[get("1"), put("a", "")]))))?;
        done += BUNDLE as u64;
        run.pass(done, operations);
    }
    Ok(done)
}

fn operation(dice: &mut Dice) -> Operation {
    let key = dice.below(1000).to_string();
    let value = vec![b'v'; dice.below(200)];
    let scan = encode(&(&key, None::<Bytes>, dice.percent(50), 3u32, 20u32));
    let Action::Query(_, range) = get(&key).action else { unreachable!("a get is a query") };
    let asking = probe::Step(QUERY, probe::Text(b"kv"), probe::Text(&range));
    match dice.below(100) {
        0..40 => put(&key, value),
        40..70 => get(&key),
        70..80 => delete(&key),
        80..88 => probe::execute(&[probe::set(key.as_bytes(), &value), probe::bare(RANDOM)]),
        88..92 => probe::execute(&[probe::call(probe::DELETE, key.as_bytes())]),
        92..96 => probe::query(&[probe::call(SCAN, &scan), asking, probe::ECHO]),
        96..98 => probe::execute(&[probe::call(PUBLISH, &value)]),
        _ => probe::execute(&[probe::set(key.as_bytes(), b"undone"), REFUSE]),
    }
}

/// Fills the quota to its last entry, and returns how many that is. The next must be refused until
/// others are deleted.
pub fn fill(run: &mut Run, quota: u64, value: usize) -> Endured<u64> {
    let mut user = User::new(run, quota)?;
    let size = (5 + 4 + value + 128) as u64;
    let room = (quota - user.held(run)?) / size;
    // Multiplying by an odd number scatters the keys, and repeats none.
    let key = |index: u64| (index as u32).wrapping_mul(0x9e37_79b1).to_be_bytes().to_vec();
    let putting = |index| (probe::PUT, key(index), vec![b'v'; value]);
    let at_once = (MIB as u64 / size).max(1);
    for first in (0..room).step_by(at_once as usize) {
        let calls: Vec<_> = (first..room.min(first + at_once)).map(putting).collect();
        assert_eq!(user.script(run, &calls)?, done());
        run.report(first, room);
    }
    assert!(quota - user.held(run)? < size);
    assert_eq!(user.script(run, &[putting(room)])?, Outcome::OverQuota);
    // A sixteenth is deleted and written anew, so the memory that it had must serve again.
    for first in (0..room.div_ceil(16)).step_by(at_once as usize) {
        let old = first..room.min(first + at_once);
        let deleting: Vec<_> = old.clone().map(|it| (probe::DELETE, key(it), vec![])).collect();
        let refilling: Vec<_> = old.map(|index| putting(room + index)).collect();
        assert_eq!([user.script(run, &deleting)?, user.script(run, &refilling)?], [done(), done()]);
    }
    assert_eq!(user.script(run, &[putting(2 * room)])?, Outcome::OverQuota);
    Ok(room)
}
