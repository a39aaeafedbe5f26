//! Reading what the nodes' disks hold (R20).

use crate::survey::Survey;
use crate::{Audit, Error, Event, Link, Owner, Reach, Report};
use futures_util::future::join_all;
use splitbft_evidence::Replica;
use splitbft_wire::chain::Chain;
use splitbft_wire::history::{Fetch, Served};

impl Owner {
    /// The best history on the disks that answer, of which there must be a quorum.
    pub(crate) async fn best_history(
        &self,
        survey: &Survey,
        without: &[u16],
        report: Report<'_>,
    ) -> Result<Reach, Error> {
        let chain = self.chain()?;
        let warn = |text| report(Event::Warning(text));
        let rules = chain.last().roster().rules();
        let seats = (0..rules.replicas).filter(|seat| !without.contains(&survey.replica(*seat).id));
        let disks = join_all(seats.map(|seat| async move {
            let read = async {
                let replica = survey.replica(seat);
                survey.sight(seat)?.check_waiting(&replica.address, chain.last())?;
                self.read_disk(replica, chain, report).await
            };
            (survey.replica(seat).id, read.await)
        }))
        .await;

        let (mut read, mut empty, mut best) = (0, Vec::new(), None);
        for (id, disk) in disks {
            match disk {
                Err(Error::NotOwner) => return Err(Error::NotOwner),
                Err(error) => warn(format!("replica {id}'s disk was not read: {error}")),
                Ok(reach) => {
                    read += 1;
                    // Before its restore, a cluster's chain is another cluster's history.
                    let reach = reach.filter(|reach| {
                        let epoch = chain.find(&reach.roster);
                        epoch.is_some_and(|epoch| epoch.roster().cluster_id() == chain.cluster_id())
                    });
                    if reach.is_none_or(|reach| reach.height == 0) {
                        empty.push(id);
                    }
                    best = best.max(reach);
                }
            }
        }
        if read < rules.quorum {
            return Err(Error::TooFewDisks { read, quorum: rules.quorum });
        }
        let best = best.ok_or(Error::NoHistory)?;
        let known = chain.last().start();
        if !empty.is_empty() && best.height.max(known) > 0 {
            warn(format!(
                "the disks of replicas {empty:?} are blank or hold nothing usable. Acknowledged \
                 writes may be lost if more than {} disks were lost or put back",
                2 * rules.quorum - rules.replicas - 1
            ));
        }
        if best.height < known {
            warn(format!(
                "the best disk ends at height {}, but the cluster had reached {known} or more. \
                 This is a rollback, and clients that saw more will stop",
                best.height
            ));
        }
        Ok(best)
    }

    /// How far one disk's history verifies under `chain`, if it does at all.
    pub(crate) async fn read_disk(
        &self,
        replica: &Replica,
        chain: &Chain,
        report: Report<'_>,
    ) -> Result<Option<Reach>, Error> {
        let mut link = Link::open(&replica.address).await?;
        self.pass_on(chain, &mut link).await?;
        let Served::History(history) = link.fetch(Fetch::History).await? else {
            return Err(link.failed("it answered another question"));
        };
        let Some(mut audit) = Audit::begin(chain, &history) else { return Ok(None) };
        while let Some(fetch) = audit.wanted() {
            let done = audit.reach().height - history.head();
            let what = format!("checking replica {}'s batches", replica.id);
            report(Event::Progress { what, done, total: history.top - history.head() });
            match link.fetch(fetch).await? {
                Served::Batches(batches) => audit.take(&batches),
                _ => audit.take(&[]),
            }
        }
        Ok(Some(audit.reach()))
    }
}
