//! Requests that a gateway serves.

/// A method and a target, any headers, and a body, with ` | ` between them.
const PLAIN: &[&str] = &[
    "PUT /v1/kv/a/1 | one",
    "PUT /v1/kv/a/%C3%A9%00?lease=0 | if-none-match: * | two",
    "PUT /v1/kv/a/2?lease=7 | idempotency-key: 12 | splitbft-receipt: later | three",
    "PUT /v1/kv/a/3 | splitbft-receipt: now | four",
    "GET /v1/kv/a/1?revision=0 | if-none-match: \"2\" | ",
    "GET /v1/kv/a/?prefix&limit=2&keys_only=1&revision=2 | splitbft-receipt: later | ",
    "GET /v1/kv/a/?prefix=true&page=1.2.YS8x | ",
    "DELETE /v1/kv/a/1 | if-match: 2 | ",
    "DELETE /v1/kv/a/2?prefix&limit=1 | ",
    "GET /v1/watch/a/?prefix&prev_kv&revision=1 | ",
    "GET /v1/watch/a/?prefix | last-event-id: 2.1 | ",
    "GET /v1/apps/counter/get?arg=a+b | ",
    "POST /v1/apps/counter/increment | 1",
    "GET /v1/status | origin: http://localhost | sec-fetch-site: same-origin | ",
    "POST /page/1?a=1 | host: wiki.localhost | content-type: application/x-www-form-urlencoded | b=%41&c",
    r#"POST /v1/txn | {"compare":[{"key":"a/1","op":"!=","value":"one"},{"key_base64":"YS8y","version":1}],
        "success":[{"put":{"key":"a/1","value_base64":"/w==","lease":"0","prev_kv":true}}],
        "failure":[{"get":{"key":"a/","prefix":true,"limit":2}},{"del":{"key":"a/2","prev_kv":true}}]}"#,
    r#"POST /v1/txn | splitbft-receipt: later | {"compare":[{"key":"a/1","op":">","mod_revision":0}],
        "success":[{"get":{"key":"a/1","keys_only":true}}]}"#,
    r#"POST /v1/receipts/complete | {"format":"splitbft reply 1",
        "cluster_id":"0000000000000000000000000000000000000000000000000000000000000000",
        "content":{"index":1,"principal":"ann","operation":"AAAL","outcome":"Ag==","before":"AAAAAA==",
        "after":"AAAAAA==","salt":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}}"#,
];

const ETCD: &[&str] = &[
    r#"POST /v3/kv/put | {"key":"YS8x","value":"b25l","lease":0,"prev_kv":true,"ignoreLease":false}"#,
    r#"POST /v3/kv/range | {"key":"YS8=","range_end":"YTA=","limit":"2","revision":0,"sort_order":"DESCEND",
        "sort_target":3,"min_mod_revision":1,"max_create_revision":99,"count_only":false}"#,
    r#"POST /v3beta/kv/deleterange | {"key":"YS8y","range_end":"AA==","prev_kv":true}"#,
    r#"POST /v3/kv/txn | {"compare":[{"key":"YS8x","result":"LESS","target":"MOD","mod_revision":9}],
        "success":[{"request_txn":{"success":[{"request_range":{"key":"YS8x"}}]}}],
        "failure":[{"request_put":{"key":"YS8x","value":"b25l"}},{"request_delete_range":{"key":"Yg=="}}]}"#,
    r#"POST /v3/kv/compaction | {"revision":2}"#,
    r#"POST /v3/watch | {"create_request":{"key":"YS8=","range_end":"YTA=","start_revision":1,
        "filters":["NODELETE"],"prev_kv":true,"progress_notify":true,"watch_id":3}}"#,
    r#"POST /v3/watch | {"create_request":{"key":"YQ=="}} {"progress_request":{}} {"cancel_request":{"watch_id":0}}"#,
    r#"POST /v3/lease/grant | {"TTL":60,"ID":7}"#,
    r#"POST /v3/lease/keepalive | {"ID":7}"#,
    r#"POST /v3/lease/timetolive | {"ID":"7","keys":true}"#,
    r#"POST /v3/lease/revoke | {"ID":7}"#,
    r#"POST /v3/maintenance/alarm | {"action":"GET","alarm":1}"#,
    r#"POST /v3/auth/authenticate | {"name":"ann","password":"hunter2"}"#,
];

pub const HTTP: [(&str, &[&str]); 2] =
    [("plain HTTP requests", PLAIN), ("etcd JSON requests", ETCD)];

/// Those that the gateway reads, to add to any request.
pub const HEADERS: [(&str, &str); 9] = [
    ("splitbft-receipt", "now"),
    ("splitbft-receipt", "later"),
    ("idempotency-key", "12"),
    ("if-match", "*"),
    ("if-none-match", "\"3\""),
    ("last-event-id", "1.0"),
    ("origin", "http://localhost"),
    ("token", "1/ann/1/00"),
    ("content-type", "application/grpc"),
];

/// Each method's messages, as JSON whose names are protobuf's field numbers.
pub const GRPC: [(&str, &str); 14] = [
    ("KV/Put", r#"[{"1":"a/1","2":"one","3":0,"4":true,"5":false,"6":false}]"#),
    ("KV/Range", r#"[{"1":"a/","2":"a0","3":2,"4":0,"5":2,"6":3,"8":true,"10":1,"13":99}]"#),
    ("KV/DeleteRange", r#"[{"1":"a/2","2":"\u0000","3":true}]"#),
    (
        "KV/Txn",
        r#"[{"1":[{"1":2,"2":2,"3":"a/1","6":9,"64":"b"}],"2":[{"4":{"2":[{"1":{"1":"a/1"}}]}}],
            "3":[{"2":{"1":"a/1","2":"one"}},{"3":{"1":"b"}}]}]"#,
    ),
    ("KV/Compact", r#"[{"1":2}]"#),
    ("Watch/Watch", r#"[{"1":{"1":"a/","2":"a0","3":1,"4":true,"5":[1],"6":true,"7":3}}]"#),
    ("Watch/Watch", r#"[{"1":{"1":"a/1","3":2}},{"3":{}},{"2":{"1":0}}]"#),
    ("Lease/LeaseGrant", r#"[{"1":60,"2":7}]"#),
    ("Lease/LeaseKeepAlive", r#"[{"1":7},{"1":8}]"#),
    ("Lease/LeaseTimeToLive", r#"[{"1":7,"2":true}]"#),
    ("Lease/LeaseRevoke", r#"[{"1":7}]"#),
    ("Maintenance/Status", "[{}]"),
    ("Maintenance/Alarm", r#"[{"1":0,"3":1}]"#),
    ("Auth/Authenticate", r#"[{"1":"ann","2":"hunter2"}]"#),
];
