//! The gateway's bounds. `docs/gateway.md` says what happens past each.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const MAX_CONNECTIONS: usize = 4096;
/// From one address that is not loopback.
pub const MAX_CONNECTIONS_PER_ADDRESS: usize = 1024;
/// Requests at once on one HTTP/2 connection.
pub const MAX_STREAMS: u32 = 4096;
/// One principal may have half of these, and half of [`MEMORY`].
pub const MAX_WATCHERS: usize = 16_384;

/// A request's line and headers: the longest key, with every byte escaped, fits twice.
pub const MAX_HEAD: usize = 32 * KIB;
/// The largest request that the cluster takes, in base64.
pub const MAX_BODY: usize = 3 * MIB;
/// One message of a stream, and the body of a request that needs no credentials.
pub const MAX_SMALL_BODY: usize = 32 * KIB;
/// The keys and values of one etcd Range.
pub const MAX_RANGE: usize = 64 * MIB;
pub const MAX_PAGE_KEYS: i64 = 5000;
pub const MAX_PAGE_LEAVES: usize = 1000;
/// The body of a request to a site, and the fields of its query and form together.
pub const MAX_SITE_BODY: usize = MIB;
pub const MAX_SITE_FIELDS: usize = 1024;
/// The content type or location that a site answers with.
pub const MAX_SITE_HEADER: usize = 8 * KIB;

/// What all requests and unsent responses may hold, and what those of one connection may.
pub const MEMORY: usize = 512 * MIB;
pub const MEMORY_PER_CONNECTION: usize = 160 * MIB;
/// The same for connections that have shown no credentials.
pub const STRANGERS_MEMORY: usize = 64 * MIB;
pub const STRANGERS_MEMORY_PER_ADDRESS: usize = 4 * MIB;
/// What a request counts as before its body.
pub const REQUEST_COST: usize = 16 * KIB;
/// The changes that are kept for all watchers. One that falls further behind reads by itself.
pub const RECENT_EVENTS: usize = 16 * MIB;
/// Watchers that read from the cluster at one time.
pub const CATCH_UPS: usize = 32;

/// Passwords that are checked at once.
pub const PASSWORD_CHECKS: usize = 2;
pub const MAX_PASSWORD: usize = KIB;
pub const MAX_USERS_FILE: usize = 4 * MIB;
/// How long the token from a password lasts.
pub const LOGIN_TIME: Duration = Duration::from_secs(3600);

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// How long a client may take to send a head or a body, or go without reading.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long requests get to finish once their connection is to close.
pub const GRACE: Duration = Duration::from_secs(2);
