//! The first line of `status`: whether the cluster serves, what more it can lose, and what to do.

use super::report::Replica;
use serde::Serialize;
use splitbft_client::Error;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Healthy,
    Degraded,
    Unavailable,
    Untrusted,
}

#[derive(Serialize)]
pub struct Health {
    state: State,
    /// How many more replicas may fail while the cluster goes on serving.
    spare: usize,
    summary: String,
    advice: Option<String>,
}

impl Health {
    /// Without a roster the quorum is unknown, and no replica is up.
    pub fn of(replicas: &[Replica], quorum: Option<usize>, verdict: &Result<(), Error>) -> Self {
        let halted = |state, summary, advice: &str| Self {
            state,
            spare: 0,
            summary,
            advice: Some(advice.into()),
        };
        let quorum = match (verdict, quorum) {
            (Err(Error::Rollback(_)), _) => {
                let summary = "untrusted: the cluster has lost history that this client saw";
                let advice = "Ask the owners why, and go on with --accept-rollback if they agree";
                return halted(State::Untrusted, summary.into(), advice);
            }
            (Err(Error::Trust(cause)), _) => {
                let advice =
                    "Check what those nodes run, and this client's cluster id and endpoints";
                return halted(State::Untrusted, format!("untrusted: {cause}"), advice);
            }
            (_, Some(quorum)) => quorum,
            (_, None) => {
                let advice = "Start the cluster, or check this client's endpoints and the network";
                return halted(State::Unavailable, "unavailable: no node answers".into(), advice);
            }
        };
        let serving = replicas.iter().filter(|it| it.ready && !it.cut_off).count();
        let (state, word, rest) = match serving.checked_sub(quorum) {
            None => (State::Unavailable, "unavailable", format!("the cluster needs {quorum}")),
            Some(0) => (State::Degraded, "degraded", "no more may fail".into()),
            Some(spare) if serving < replicas.len() => {
                (State::Degraded, "degraded", format!("{spare} more may fail"))
            }
            Some(spare) => (State::Healthy, "healthy", format!("{spare} may fail")),
        };
        Self {
            state,
            spare: serving.saturating_sub(quorum),
            summary: format!("{word}: {serving} of {} replicas serve, and {rest}", replicas.len()),
            advice: advice(replicas, quorum),
        }
    }

    pub fn to_text(&self) -> String {
        let advice = self.advice.iter().map(|advice| format!(". {advice}"));
        std::iter::once(self.summary.clone()).chain(advice).collect()
    }
}

/// The one next step. `admit` needs a quorum of seated replicas, and seats one at a time.
fn advice(replicas: &[Replica], quorum: usize) -> Option<String> {
    let count = |is: fn(&Replica) -> bool| replicas.iter().filter(|it| is(it)).count();
    let first = |is: fn(&Replica) -> bool| replicas.iter().find(|it| is(it)).map(|it| it.id);
    if replicas.len() - count(|it| it.waiting) < quorum {
        Some("Too few keeps hold seats: start every node, and run `splitbft recover`".into())
    } else if count(|it| it.up) < quorum {
        let advice = "Mend the network. If the nodes have stopped, start them and run \
                      `splitbft recover`, or run `splitbft dev` again";
        Some(advice.into())
    } else if let Some(id) = first(|it| it.waiting) {
        Some(format!("Run `splitbft admit {id}`"))
    } else if let Some(id) = first(|it| it.refused) {
        Some(format!("Restart replica {id} on modules and a backend that the roster allows"))
    } else if let Some(id) = first(|it| !it.up) {
        Some(format!(
            "Check replica {id}. If it has stopped, start it and run `splitbft admit {id}`"
        ))
    } else if let Some(id) = first(|it| it.cut_off) {
        Some(format!("Mend the network between replica {id} and the others"))
    } else {
        first(|it| !it.ready).map(|id| format!("Wait for replica {id} to catch up"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each replica: serving, behind, cut off, waiting, refused or down.
    fn health(letters: &str, quorum: usize) -> Health {
        let replica = |(id, letter)| Replica {
            id,
            up: "sbc".contains(letter),
            ready: "sc".contains(letter),
            cut_off: letter == 'c',
            waiting: letter == 'w',
            refused: letter == 'r',
            ..Replica::default()
        };
        Health::of(
            &(0..).zip(letters.chars()).map(replica).collect::<Vec<_>>(),
            Some(quorum),
            &Ok(()),
        )
    }

    #[test]
    fn each_state_has_its_margin_and_its_next_step() {
        use State::*;
        assert_eq!(health("ssss", 3).to_text(), "healthy: 4 of 4 replicas serve, and 1 may fail");
        for (letters, quorum, state, spare, step) in [
            ("ssdssss", 5, Degraded, 1, "1 more may fail. Check replica 2"),
            ("ssssw", 4, Degraded, 0, "no more may fail. Run `splitbft admit 4`"),
            ("srss", 3, Degraded, 0, "Restart replica 1 on"),
            ("sbss", 3, Degraded, 0, "Wait for replica 1"),
            ("sssc", 3, Degraded, 0, "between replica 3"),
            ("cccc", 3, Unavailable, 0, "between replica 0"),
            ("ssbw", 3, Unavailable, 0, "`splitbft admit 3`"),
            ("ccdw", 3, Unavailable, 0, "needs 3. Mend the network. If"),
            ("ccww", 3, Unavailable, 0, "Too few keeps"),
        ] {
            let health = health(letters, quorum);
            assert_eq!((health.state, health.spare), (state, spare), "{letters}");
            assert!(health.to_text().contains(step), "{letters}: {}", health.to_text());
        }
    }

    #[test]
    fn a_trust_failure_outweighs_the_count() {
        let health = Health::of(&[], Some(0), &Err(Error::Trust("forged".into())));
        assert_eq!((health.state, &*health.summary), (State::Untrusted, "untrusted: forged"));
    }
}
