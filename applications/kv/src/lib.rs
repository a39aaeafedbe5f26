//! The key-value store: etcd's data model as an application.
//!
//! It runs unmetered, and a panic here would halt every replica. So no input may
//! panic it, and every request and tick keeps within [`api::limits`].

mod access;
pub mod api;
mod compaction;
mod events;
mod layout;
mod leases;
mod map;
mod range;
mod state;
mod txn;
mod versions;
mod write;

use api::limits::MAX_FLOOR;
use api::{Error, Request, Response, Revision, UsageResponse};
use splitbft_app::{Application, Context, Usage};
use state::State;

pub struct Store;

splitbft_app::export_application!(Store);

impl Application for Store {
    fn execute(context: &mut impl Context, input: &[u8]) -> splitbft_app::Response {
        encode(Request::decode(input).and_then(|request| answer(context, request)))
    }

    fn query(context: &mut impl Context, input: &[u8]) -> splitbft_app::Response {
        encode(Request::decode(input).and_then(|request| {
            if request.is_read_only() { answer(context, request) } else { Err(Error::NotReadOnly) }
        }))
    }

    fn tick(context: &mut impl Context) {
        // Only unreadable state can fail a tick, and every request that meets it reports that.
        let Ok(mut state) = State::open(context) else { return };
        let _ = tick(&mut state);
        state.save();
    }

    /// Takes a restored backup's revision floor, as a little-endian `u64`.
    fn migrate(context: &mut impl Context, floor: &[u8]) -> Result<(), Vec<u8>> {
        migrate(context, floor).map_err(|error| error.encode())
    }
}

fn migrate(context: &mut impl Context, floor: &[u8]) -> Result<(), Error> {
    let floor = floor.try_into().map(Revision::from_le_bytes).ok();
    let floor = floor.filter(|floor| (0..=MAX_FLOOR).contains(floor)).ok_or(Error::Malformed)?;
    let mut state = State::open(context)?;
    state.map.reclaim();
    state.skip_to(floor);
    state.collect(0)?;
    state.save();
    Ok(())
}

fn tick(state: &mut State<impl Context>) -> Result<(), Error> {
    state.measure_room();
    state.collect(compaction::TICK_ALLOWANCE)?;
    // Expiry adds history, faster than a tick collects it. Waiting
    // keeps a mass expiry inside the reserve above the quota.
    if state.is_far_over_retention() {
        state.map.wake_at(0);
        return Ok(());
    }
    state.expire_leases()?;
    state.collect(0)?;
    state.fit_in_reserve()
}

fn encode(result: Result<Response, Error>) -> splitbft_app::Response {
    result.map(|response| response.encode()).map_err(|error| error.encode())
}

fn answer(context: &mut impl Context, request: Request) -> Result<Response, Error> {
    request.check()?;
    let mut state = State::open(context)?;
    state.authorize(&request)?;
    let response = match request {
        Request::Range(range) => Response::Range(state.range(&range, range::Overflow::Page)?),
        Request::Put(put) => Response::Put(state.put(&put)?),
        Request::DeleteRange(delete) => {
            state.map.reclaim();
            Response::DeleteRange(state.delete_range(&delete)?)
        }
        Request::Txn(txn) => Response::Txn(state.txn(&txn)?),
        Request::Compact { revision } => Response::Compact { revision: state.compact(revision)? },
        Request::Events(events) => Response::Events(state.events(&events)?),
        Request::LeaseGrant { id, ttl } => Response::LeaseGrant(state.grant(id, ttl)?),
        Request::LeaseRevoke { id } => Response::LeaseRevoke { revision: state.revoke(id)? },
        Request::LeaseKeepAlive { id } => Response::LeaseKeepAlive(state.keep_alive(id)?),
        Request::LeaseTimeToLive { id, keys } => {
            Response::LeaseTimeToLive(state.time_to_live(id, keys)?)
        }
        Request::LeaseList => Response::LeaseList(state.list_leases()?),
        Request::Usage => {
            let Usage { held, quota } = state.map.usage();
            Response::Usage(UsageResponse { revision: state.revision(), held, quota })
        }
    };
    state.pay_for_writes()?;
    state.save();
    Ok(response)
}
