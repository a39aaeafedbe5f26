//! Carries a plan out, and never costs the cluster its quorum.

use super::plan::{Plan, Step, look};
use super::{State, Target};
use crate::owners::reporter;
use crate::{exit, keep};
use anyhow::Context;
use futures_util::future::{join_all, try_join_all};
use splitbft_evidence::Replica;
use splitbft_owner::{Change, Error, Owner, Seating};
use splitbft_wire::Digest;
use splitbft_wire::crypto::sha256;
use splitbft_wire::roster::Compartment;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(200);

fn to_start<'a>(plan: &'a Plan) -> impl Iterator<Item = &'a Step<'a>> {
    plan.steps.iter().filter(|step| step.state != State::Current)
}

pub async fn prepare(target: &impl Target, plan: &Plan<'_>) -> anyhow::Result<()> {
    let all = to_start(plan).map(async |Step { placement, .. }| {
        exit::note(format_args!("preparing {}", placement.host));
        let context = || format!("cannot prepare {}, so no replica was stopped", placement.host);
        target.prepare(placement).await.with_context(context)
    });
    try_join_all(all).await.map(drop)
}

pub async fn start_all(target: &impl Target, owner: &Owner, plan: &Plan<'_>) -> anyhow::Result<()> {
    try_join_all(to_start(plan).map(|step| start(target, step, owner.patience))).await.map(drop)
}

pub async fn upgrade(
    target: &impl Target,
    owner: &mut Owner,
    plan: &Plan<'_>,
) -> anyhow::Result<()> {
    if plan.change != Change::default() {
        owner.admit(&plan.change, &reporter()).await?;
    }
    for step in &plan.steps {
        let replica = &step.placement.replica;
        let work = async {
            if step.state != State::Current {
                await_others(owner, replica.id).await?;
                start(target, step, owner.patience).await?;
            }
            admit(owner, step).await
        };
        let context = || format!("stopped at replica {}; run `deploy` again to go on", replica.id);
        work.await.with_context(context)?;
    }
    Ok(())
}

async fn until(
    what: String,
    patience: Duration,
    mut holds: impl AsyncFnMut() -> bool,
) -> Result<(), Error> {
    let began = Instant::now();
    while !holds().await {
        if began.elapsed() > patience {
            return Err(Error::TimedOut { what, seconds: patience.as_secs() });
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Waits until a quorum would serve without replica `id`.
async fn await_others(owner: &mut Owner, id: u16) -> anyhow::Result<()> {
    owner.follow().await?;
    let (replicas, roster) = (owner.policy()?.replicas, owner.chain()?.last().roster());
    let (quorum, epoch) = (roster.rules().quorum, roster.epoch);
    let serves = async |replica: &Replica| {
        let status = look(&replica.address).await.and_then(|sight| sight.status);
        status.is_some_and(|status| status.ready && status.epoch >= epoch)
    };
    let enough = async || {
        let others = join_all(replicas.iter().filter(|it| it.id != id).map(serves)).await;
        others.into_iter().filter(|serves| *serves).count() >= quorum
    };
    let what = format!("{quorum} other replicas to be ready; `splitbft status` says which are not");
    Ok(until(what, owner.patience, enough).await?)
}

/// Returns once fresh keeps answer at the replica's address.
async fn start(target: &impl Target, step: &Step<'_>, patience: Duration) -> anyhow::Result<()> {
    let (Replica { id, address, .. }, host) = (&step.placement.replica, &step.placement.host);
    let before = look(address).await.map(|sight| sight.key);
    exit::note(format_args!("starting replica {id} on {host}"));
    target.start(step.placement).await.with_context(|| format!("cannot start it on {host}"))?;
    let fresh = async || look(address).await.is_some_and(|sight| Some(sight.key) != before);
    let what = format!("the new node to answer at {address}; see its log, and any firewall");
    Ok(until(what, patience, fresh).await?)
}

/// Returns once the replica holds its seats and the state.
async fn admit(owner: &mut Owner, step: &Step<'_>) -> anyhow::Result<()> {
    let (Replica { id, address, backend }, report) = (&step.placement.replica, reporter());
    let mut seat =
        if step.listed { Seating::Restarted(*id) } else { Seating::Added(*id, address.clone()) };
    let threshold = owner.chain()?.last().roster().owner_threshold;
    if threshold > 1 {
        let add = if step.listed { String::new() } else { format!(" --add {address}") };
        let what = format!(
            "{threshold} owners to admit it, by `splitbft admit --watch` or by a proposal from \
             `splitbft admit {id}{add} --backend {backend} --propose FILE`"
        );
        exit::note(format_args!("waiting for {what}"));
        let seated = async || look(address).await.is_some_and(|sight| sight.status.is_some());
        tokio::select! {
            seated = until(what, owner.patience, seated) => seated?,
            Err(error) = owner.watch(&report) => return Err(error.into()),
        }
        seat = Seating::Restarted(*id);
    }
    let mut modules = [Digest::default(); 3];
    for ((hash, it), choice) in
        modules.iter_mut().zip(Compartment::ALL).zip(&step.placement.modules)
    {
        *hash = sha256(&[&keep::module(it, choice)?]);
    }
    let change = Change {
        seat: Some(seat),
        backend: Some(*backend),
        modules: Some(modules),
        ..Change::default()
    };
    Ok(owner.admit(&change, &report).await.map(drop)?)
}
