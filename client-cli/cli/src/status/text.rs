//! A report as tables and sentences.

use super::diversity::{Diversity, Verdict};
use super::health::Health;
use super::report::{Importing, Keep, Replica, Report};
use std::collections::BTreeMap;

/// The digits of a hash that the table shows.
pub const SHORT: usize = 12;

impl Report {
    pub fn to_text(&self) -> String {
        let mut heading = format!("cluster {}", self.cluster_id);
        if let (Some(epoch), Some(recoveries), Some(quorum)) =
            (self.epoch, self.recoveries, self.quorum)
        {
            let replicas = self.replicas.len();
            heading +=
                &format!("\nepoch {epoch}, recoveries {recoveries}, quorum {quorum} of {replicas}");
        }
        if let Some(gateway) = &self.gateway {
            heading += &format!("\ngateway {gateway}");
        }
        let mut sections: Vec<_> = self.health.iter().map(Health::to_text).collect();
        sections.extend([heading, self.replica_table()]);
        if self.replicas.iter().any(|replica| replica.up) {
            sections.push(self.keep_table());
        }
        sections.extend(self.diversity.as_ref().map(Diversity::to_text));
        let troubles = self.replicas.iter().filter_map(Replica::trouble);
        let notes: Vec<_> = troubles.chain(self.warning.map(String::from)).collect();
        sections.push(notes.join("\n"));
        sections.join("\n\n")
    }

    fn replica_table(&self) -> String {
        let number = |value: Option<u64>| value.map_or("-".into(), |value| value.to_string());
        let rows = self.replicas.iter().map(|replica| {
            [
                replica.id.to_string(),
                replica.address.clone(),
                replica.state().into(),
                number(replica.pid.map(u64::from)),
                number(replica.epoch),
                number(replica.view),
                number(replica.executed),
                number(replica.checkpoint),
                replica.state_digest.as_ref().map_or("-", |digest| &digest[..SHORT]).into(),
            ]
        });
        table(
            ["ID", "ADDRESS", "STATE", "PID", "EPOCH", "VIEW", "EXECUTED", "CHECKPOINT", "DIGEST"],
            rows,
        )
    }

    /// One row for each kind of keep, with the replicas that run it.
    fn keep_table(&self) -> String {
        let mut holders = BTreeMap::<&Keep, Vec<String>>::new();
        for replica in &self.replicas {
            for keep in &replica.keeps {
                holders.entry(keep).or_default().push(replica.id.to_string());
            }
        }
        let rows = holders.into_iter().map(|(keep, replicas)| {
            let (measurement, replicas) = (&keep.measurement[..SHORT], replicas.join(","));
            [
                keep.compartment,
                &keep.language.escape_debug().to_string(),
                keep.backend,
                keep.protection,
                measurement,
                &replicas,
            ]
            .map(String::from)
        });
        table(["KEEP", "LANGUAGE", "BACKEND", "PROTECTION", "MEASUREMENT", "REPLICAS"], rows)
    }
}

impl Diversity {
    /// Whole languages only. The JSON also has each compartment's.
    fn to_text(&self) -> String {
        let word = |verdict| match verdict {
            Verdict::Survives => "survives".into(),
            Verdict::ExposedEarlier => "exposed earlier".into(),
            Verdict::Lost => "LOST".into(),
        };
        let rows = self.failures.iter().filter(|it| it.compartment.is_none()).map(|failure| {
            let names = failure.languages.join(" and ").escape_debug().to_string();
            let ids: Vec<_> = failure.replicas.iter().map(u16::to_string).collect();
            [
                if failure.languages.len() > 1 { format!("LLVM ({names})") } else { names },
                if ids.is_empty() { "-".into() } else { ids.join(",") },
                word(failure.correctness),
                word(failure.progress),
                word(failure.secrecy),
            ]
        });
        let table =
            table(["IF THIS FAILS", "REPLICAS", "CORRECTNESS", "PROGRESS", "SECRECY"], rows);
        let caveat = if self.whole_history { "" } else { " Earlier rosters could not be counted." };
        format!("{table}\nAll seats share {}.{caveat}", self.shared.join(", "))
    }
}

impl Replica {
    fn state(&self) -> &'static str {
        match self {
            Self { waiting: true, .. } => "waiting",
            Self { up: false, .. } => "down",
            Self { importing: Some(_), .. } => "importing",
            Self { cut_off: true, .. } => "cut off",
            Self { ready: false, .. } => "behind",
            Self { primary: true, .. } => "primary",
            _ => "backup",
        }
    }

    /// Why it is not ready, as a sentence.
    pub fn trouble(&self) -> Option<String> {
        let trouble = match self {
            Self { ready: true, .. } => return None,
            Self { waiting: true, .. } => "is waiting for admission; see `splitbft admit`".into(),
            Self { error: Some(cause), .. } => format!("is down: {cause}"),
            Self { importing: Some(Importing { done, total }), .. } => {
                format!("is importing the state: {done} of {total} records")
            }
            _ => "is catching up".into(),
        };
        Some(format!("Replica {} {trouble}", self.id))
    }
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(header.map(String::from)).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; N]| {
        let cells = (0..N).map(|column| format!("{:1$}  ", row[column], width(column)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
