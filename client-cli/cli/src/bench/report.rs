//! A run's figures, as text or JSON.

use super::options::{Settings, Workload};
use super::tally::Counts;
use crate::exit;
use serde_json::json;

pub fn print(settings: &Settings, counts: &Counts, json: bool) -> anyhow::Result<()> {
    let Settings { workload, length, in_flight, .. } = *settings;
    let Counts { operations, unsent, reads, conflicts, errors, .. } = *counts;
    let reached = operations as f64 / length.as_secs_f64();
    let [p50, p99] =
        [0.5, 0.99].map(|rank| counts.microseconds.value_at_quantile(rank) as f64 / 1e3);
    let mut object = json!({
        "workload": workload,
        "in_flight": in_flight,
        "clients": settings.clients,
        "seconds": length.as_secs_f64(),
        "operations": operations,
        "ops_per_second": reached,
        "p50_ms": p50,
        "p99_ms": p99,
        "errors": errors,
    });
    for (field, setting) in [
        ("value_size", settings.value_size),
        ("keys", settings.keys),
        ("rate", settings.rate),
        ("read_percent", settings.read_percent),
        ("warehouses", settings.warehouses),
    ] {
        if let Some(setting) = setting {
            object[field] = setting.into();
        }
    }
    let mut text = format!(
        "{reached:.0} operations a second with {in_flight} in flight, {operations} in {length:?}\n\
         p50 {p50:.2} ms, p99 {p99:.2} ms, {errors} errors"
    );
    match workload {
        Workload::Mix => {
            let share = conflicts as f64 / reads.max(1) as f64;
            object["conflict_rate"] = share.into();
            text += &format!("\n{:.1}% of {reads} reads were ordered", share * 100.0);
        }
        Workload::Ycsb | Workload::Tpcc => {
            object["retries"] = conflicts.into();
            text += &format!("\n{conflicts} retries");
        }
        _ => {}
    }
    if let Some(rate) = settings.rate {
        object["unsent"] = unsent.into();
        text += &format!("\n{rate} a second were offered, and {unsent} were never sent");
        if unsent > 0 {
            text += ": it did not keep up, so the latencies are lower bounds";
        }
    }
    Ok(exit::print(if json { object.to_string() } else { text })?)
}
