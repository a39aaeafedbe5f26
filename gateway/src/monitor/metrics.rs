//! What `/metrics` reports. Every series exists from the start, so a request only adds to atomics.

use super::Outcome;
use crate::route::Protocol;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::{Registry, Unit};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The buckets' upper bounds, in seconds.
#[rustfmt::skip]
const BOUNDS: [f64; 16] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0,
    f64::INFINITY,
];

pub struct Metrics {
    registry: Registry,
    requests: [[Counter; Outcome::ALL.len()]; Protocol::ALL.len()],
    durations: [Durations; Protocol::ALL.len()],
    pub connections: Gauge<u64, AtomicU64>,
    pub watchers: Gauge<u64, AtomicU64>,
}

impl Metrics {
    pub fn new() -> Self {
        let requests = Family::<_, Counter>::default();
        let durations = Family::<_, Durations>::default();
        let label = |protocol: Protocol| ("protocol", protocol.name());
        let mut it = Self {
            registry: Registry::with_prefix("splitbft_gateway"),
            requests: Protocol::ALL.map(|protocol| {
                let labels = Outcome::ALL.map(|it| [label(protocol), ("outcome", it.name())]);
                labels.map(|labels| requests.get_or_create_owned(&labels))
            }),
            durations: Protocol::ALL.map(|it| durations.get_or_create_owned(&[label(it)])),
            connections: Gauge::default(),
            watchers: Gauge::default(),
        };
        it.registry.register(
            "requests",
            "Requests that were answered, and streams that ended",
            requests,
        );
        let help = "The time from a request's head until its answer is ready";
        it.registry.register_with_unit("request_duration", help, Unit::Seconds, durations);
        it.registry.register("connections", "Open connections", it.connections.clone());
        it.registry.register("watchers", "Watches on keys or ranges", it.watchers.clone());
        it
    }

    pub(super) fn count(&self, protocol: Protocol, outcome: Outcome) {
        self.requests[protocol as usize][outcome as usize].inc();
    }

    pub(super) fn time(&self, protocol: Protocol, duration: Duration) {
        let Buckets { counts, microseconds } = &*self.durations[protocol as usize].0;
        let seconds = duration.as_secs_f64();
        counts[BOUNDS.partition_point(|bound| *bound < seconds)].fetch_add(1, Relaxed);
        microseconds.fetch_add(duration.as_micros() as u64, Relaxed);
    }

    /// In the OpenMetrics format.
    pub fn to_text(&self) -> String {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).expect("a string takes any text");
        page
    }
}

/// A histogram. The library's own takes a lock for each observation.
#[derive(Clone, Debug, Default)]
struct Durations(Arc<Buckets>);

#[derive(Debug, Default)]
struct Buckets {
    counts: [AtomicU64; BOUNDS.len()],
    microseconds: AtomicU64,
}

impl TypedMetric for Durations {
    const TYPE: MetricType = MetricType::Histogram;
}

impl EncodeMetric for Durations {
    fn encode(&self, mut encoder: MetricEncoder) -> std::fmt::Result {
        let counts = self.0.counts.each_ref().map(|count| count.load(Relaxed));
        let buckets: Vec<_> = BOUNDS.into_iter().zip(counts).collect();
        let seconds = self.0.microseconds.load(Relaxed) as f64 / 1e6;
        encoder.encode_histogram::<NoLabelSet>(seconds, counts.iter().sum(), &buckets, None)
    }

    fn metric_type(&self) -> MetricType {
        Self::TYPE
    }
}

#[test]
fn a_duration_is_in_every_bucket_whose_bound_it_does_not_pass() {
    let metrics = Metrics::new();
    for milliseconds in [1, 2, 60_000] {
        metrics.time(Protocol::Grpc, Duration::from_millis(milliseconds));
    }
    let page = metrics.to_text();
    for line in [
        r#"bucket{le="0.0005",protocol="grpc"} 0"#,
        r#"bucket{le="0.001",protocol="grpc"} 1"#,
        r#"bucket{le="30.0",protocol="grpc"} 2"#,
        r#"bucket{le="+Inf",protocol="grpc"} 3"#,
        r#"sum{protocol="grpc"} 60.003"#,
        r#"count{protocol="http"} 0"#,
    ] {
        let line = format!("\nsplitbft_gateway_request_duration_seconds_{line}\n");
        assert!(page.contains(&line), "{line}{page}");
    }
}
