//! The Watch service: many watches on one stream.

use super::pb::{self, watch_create::Filter, watch_request::Kind};
use super::status::cancel_reason;
use super::transport::Messages;
use crate::budget::Charge;
use crate::call::Call;
use crate::failure::Failure;
use crate::watch::{Batch, WatchId, Watchers, send_in_time};
use futures_util::{StreamExt, stream};
use splitbft_client::kv::api::{Error, Events, KeyRange, Position, Revision};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, sleep};
use tonic::Status;

/// Stands for no watch in a refusal, and for all of them in a report of progress.
const NO_WATCH: WatchId = -1;
const PROGRESS_PERIOD: Duration = Duration::from_secs(5);
/// The shared poll passes a quiet watch by without waking it, so a wait for progress looks again.
const PROGRESS_RECHECK: Duration = Duration::from_millis(10);

struct Watch {
    start: Revision,
    wants_progress: bool,
    /// Whether it had no event in this period.
    is_quiet: bool,
}

struct Session {
    call: Call,
    watchers: Watchers,
    watches: BTreeMap<WatchId, Watch>,
    next_id: WatchId,
    /// The highest revision that the store is known to have reached.
    known: Revision,
    owes_progress: bool,
    responses: mpsc::Sender<(pb::WatchResponse, Option<Charge>)>,
}

pub fn watch(call: Call, requests: Messages<pb::WatchRequest>) -> Messages<pb::WatchResponse> {
    let (responses, mut queue) = mpsc::channel(1);
    let watchers = Watchers::new(call.clone());
    let mut session = Session {
        call,
        watchers,
        watches: BTreeMap::new(),
        next_id: 0,
        known: 0,
        owes_progress: false,
        responses,
    };
    let ended = tokio::spawn(async move {
        let (client, call) = (session.responses.clone(), session.call.clone());
        tokio::select! {
            () = client.closed() => Status::cancelled("the client left"),
            () = call.shared.monitor.quorum.lost(), if call.needs_leader => Failure::NoLeader.into(),
            Err(status) = session.run(requests) => status,
        }
    });
    let responses = stream::poll_fn(move |context| queue.poll_recv(context));
    let end =
        async { Err(ended.await.unwrap_or_else(|error| Status::internal(error.to_string()))) };
    responses.map(|(response, _charge)| Ok(response)).chain(stream::once(end)).boxed()
}

fn wanted(request: &pb::WatchCreate) -> Events {
    let has = |filter: Filter| request.filters.contains(&filter.into());
    let key = if request.key.is_empty() { vec![0] } else { request.key.clone() };
    Events {
        no_put: has(Filter::Noput),
        no_delete: has(Filter::Nodelete),
        prev_kv: request.prev_kv,
        ..Events::new(KeyRange::between(key, request.range_end.clone()))
    }
}

impl Session {
    /// As in etcd, the watches go on after the client has sent its last request.
    async fn run(&mut self, requests: Messages<pb::WatchRequest>) -> Result<(), Status> {
        let mut requests = requests.fuse();
        let mut periods = interval_at(Instant::now() + PROGRESS_PERIOD, PROGRESS_PERIOD);
        periods.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(request) = requests.next() => match request?.kind {
                    Some(Kind::CreateRequest(create)) => self.create(create).await?,
                    Some(Kind::CancelRequest(cancel)) => self.cancel(cancel.watch_id).await?,
                    Some(Kind::ProgressRequest(_)) if !self.watches.is_empty() => {
                        self.refresh().await?;
                        self.owes_progress = true;
                    }
                    _ => {}
                },
                id = self.watchers.next_due() => self.deliver(id).await?,
                _ = periods.tick() => self.notify_quiet().await?,
                () = sleep(PROGRESS_RECHECK), if self.owes_progress => {}
            }
            self.report_progress().await?;
        }
    }

    async fn refresh(&mut self) -> Result<(), Failure> {
        self.known = self.known.max(self.call.kv().revision().await?);
        Ok(())
    }

    fn response(&self, watch_id: WatchId, revision: Revision) -> pb::WatchResponse {
        pb::WatchResponse { header: self.call.header(revision), watch_id, ..Default::default() }
    }

    async fn send(
        &self,
        response: pb::WatchResponse,
        charge: Option<Charge>,
    ) -> Result<(), Status> {
        match send_in_time(&self.responses, (response, charge)).await {
            true => Ok(()),
            false => Err(Status::unavailable("splitbft: the client stopped reading its watches")),
        }
    }

    async fn create(&mut self, request: pb::WatchCreate) -> Result<(), Status> {
        let wanted = wanted(&request);
        let end = match self.watchers.check(&wanted).await {
            Ok(end) => end,
            // It may pass, and a client tries again only when its stream ends.
            Err(failure) if failure.is_unanswered() => return Err(failure.into()),
            Err(failure) => return self.refuse(cancel_reason(failure)).await,
        };
        self.known = self.known.max(end.revision);
        let start =
            if request.start_revision == 0 { end.next.revision } else { request.start_revision };
        let id = match self.start(&request, wanted, start) {
            Ok(id) => id,
            Err(reason) => return self.refuse(reason).await,
        };
        self.send(pb::WatchResponse { created: true, ..self.response(id, end.revision) }, None)
            .await?;
        if start < end.compacted {
            self.fail(id, Error::Compacted { compacted: end.compacted }.into()).await?;
        }
        Ok(())
    }

    async fn refuse(&self, cancel_reason: String) -> Result<(), Status> {
        let refusal = self.response(NO_WATCH, self.known);
        self.send(
            pb::WatchResponse { created: true, canceled: true, cancel_reason, ..refusal },
            None,
        )
        .await
    }

    /// Returns the watch's id, or why it is refused in etcd's words.
    fn start(
        &mut self,
        request: &pb::WatchCreate,
        wanted: Events,
        start: Revision,
    ) -> Result<WatchId, String> {
        let keys = &wanted.keys;
        if start < 0 {
            let compacted = Failure::from(Error::Compacted { compacted: 0 });
            return Err(Status::from(compacted).message().into());
        } else if !keys.is_one_key() && !keys.is_endless() && keys.range_end <= keys.key {
            return Err("mvcc: watcher range is empty".into());
        } else if request.watch_id != 0 && self.watches.contains_key(&request.watch_id) {
            return Err("mvcc: duplicate watch ID provided on the WatchStream".into());
        }
        let id = if request.watch_id == 0 { self.draw_id() } else { request.watch_id };
        if let Err(failure) =
            self.watchers.add(id, Events { from: Position::start_of(start), ..wanted })
        {
            self.call.shared.monitor.notice(&failure);
            return Err(cancel_reason(failure));
        }
        self.watches
            .insert(id, Watch { start, wants_progress: request.progress_notify, is_quiet: true });
        Ok(id)
    }

    fn draw_id(&mut self) -> WatchId {
        while self.watches.contains_key(&self.next_id) {
            self.next_id += 1;
        }
        self.next_id += 1;
        self.next_id - 1
    }

    fn remove(&mut self, id: WatchId) -> bool {
        self.watchers.remove(id);
        self.watches.remove(&id).is_some()
    }

    async fn cancel(&mut self, id: WatchId) -> Result<(), Status> {
        if self.remove(id) {
            self.send(pb::WatchResponse { canceled: true, ..self.response(id, self.known) }, None)
                .await?;
        }
        Ok(())
    }

    async fn fail(&mut self, id: WatchId, failure: Failure) -> Result<(), Status> {
        self.remove(id);
        let canceled = pb::WatchResponse { canceled: true, ..self.response(id, 0) };
        let response = match failure {
            Failure::Store(Error::Compacted { compacted }) => {
                pb::WatchResponse { compact_revision: compacted, ..canceled }
            }
            failure => pb::WatchResponse { cancel_reason: cancel_reason(failure), ..canceled },
        };
        self.send(response, None).await
    }

    /// The parts of a large revision go as fragments, which nothing may come between.
    async fn deliver(&mut self, id: WatchId) -> Result<(), Status> {
        let mut is_open = false;
        loop {
            let Batch { events, revision, is_partial, charge } = match self.watchers.read(id).await
            {
                Ok(batch) => batch,
                Err(failure) => return self.fail(id, failure).await,
            };
            self.known = self.known.max(revision);
            if is_open || !events.is_empty() {
                self.watches.entry(id).and_modify(|watch| watch.is_quiet = false);
                let events = events.into_iter().map(Into::into).collect();
                let response = self.response(id, revision);
                self.send(
                    pb::WatchResponse { events, fragment: is_partial, ..response },
                    Some(charge),
                )
                .await?;
                is_open = is_partial;
            }
            if !is_open {
                return Ok(());
            }
        }
    }

    /// A client resumes after the revision of a report, so no report may pass an event by, come
    /// before one that was sent, or come before a watch's start.
    async fn report_progress(&mut self) -> Result<(), Status> {
        if !self.owes_progress {
            return Ok(());
        }
        let revision = self.known;
        if self.watches.is_empty() || self.watches.values().any(|watch| watch.start - 1 > revision)
        {
            self.owes_progress = false;
        } else if self.watches.keys().all(|id| self.watchers.progress(*id) >= Some(revision)) {
            self.owes_progress = false;
            self.send(self.response(NO_WATCH, revision), None).await?;
        }
        Ok(())
    }

    async fn notify_quiet(&mut self) -> Result<(), Status> {
        let mut quiet = Vec::new();
        for (id, watch) in &mut self.watches {
            if std::mem::replace(&mut watch.is_quiet, true) && watch.wants_progress {
                quiet.push((*id, watch.start));
            }
        }
        if quiet.is_empty() || self.refresh().await.is_err() {
            return Ok(());
        }
        for (id, start) in quiet {
            if let Some(progress) = self.watchers.progress(id).filter(|_| start - 1 <= self.known) {
                self.send(self.response(id, progress), None).await?;
            }
        }
        Ok(())
    }
}
