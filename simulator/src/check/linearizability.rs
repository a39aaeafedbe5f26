//! Users' calls fit one order that respects real time, in which each took effect at most once.
//!
//! A key's version numbers its writes and its value names the writer, so the only possible
//! order can be read off the answers, and there is nothing to search. The counter is a key
//! whose version is its count, and whose value names nobody.

use super::Violation;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Put,
    Get,
    /// A put, if the version is as expected.
    Swap {
        expected: i64,
    },
    /// Touches no key. It makes the cluster tick.
    Lease,
    /// Touches no key. It installs the counter.
    Deploy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub version: i64,
    /// The call that wrote the value.
    pub writer: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Saw(State),
    Replaced(State),
    Elsewhere,
    NotRun,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub key: usize,
    pub action: Action,
    /// Positions in the order of all beginnings and endings.
    pub began: u64,
    pub ended: u64,
    pub ending: Ending,
}

impl Call {
    fn may_write(&self, version: i64) -> bool {
        let allowed = match self.action {
            Action::Put => true,
            Action::Swap { expected } => expected + 1 == version,
            Action::Get | Action::Lease | Action::Deploy => false,
        };
        allowed && matches!(self.ending, Ending::Replaced(_) | Ending::Unknown)
    }

    /// The version that it left the key at, if it is known to have run.
    pub fn version(&self) -> Option<i64> {
        match self.ending {
            Ending::Saw(state) => Some(state.version),
            Ending::Replaced(state) => Some(state.version + 1),
            _ => None,
        }
    }
}

pub fn check(calls: &[Call], keys: usize) -> Result<(), Violation> {
    (0..keys).try_for_each(|key| {
        let calls = calls.iter().copied().enumerate().filter(|(_, call)| call.key == key);
        check_key(&calls.collect())
            .map_err(|cause| Violation::Linearizability(format!("key {key}: {cause}")))
    })
}

fn check_key(calls: &BTreeMap<usize, Call>) -> Result<(), String> {
    let writers = writers(calls)?;
    let mut versions: BTreeMap<usize, i64> =
        calls.iter().filter_map(|(id, call)| Some((*id, call.version()?))).collect();
    for (version, id) in &writers {
        if !calls.get(id).is_some_and(|call| call.may_write(*version)) {
            return Err(format!(
                "version {version} holds call {id}'s value, which it cannot have written"
            ));
        }
        if *versions.entry(*id).or_insert(*version) != *version {
            return Err(format!("call {id} took effect twice"));
        }
    }

    // A write sits just before the reads of its version.
    let place = |id: &usize, version: i64| {
        2 * version + i64::from(matches!(calls[id].ending, Ending::Saw(_)))
    };
    let finished = || versions.iter().filter(|(id, _)| calls[*id].ending != Ending::Unknown);
    for (earlier, version) in finished() {
        let overtakes = |(later, theirs): &(&usize, &i64)| {
            calls[earlier].ended < calls[*later].began
                && place(later, **theirs) < place(earlier, *version)
        };
        if let Some((later, _)) = versions.iter().find(overtakes) {
            return Err(format!(
                "call {later} began after call {earlier} ended, but is ordered before it"
            ));
        }
    }

    // Each version that nobody saw needs a write of unknown outcome that had begun by then.
    // A swap fits one version only, so swaps are used up first.
    let mut spare: Vec<&Call> =
        calls.iter().filter(|(id, _)| !versions.contains_key(id)).map(|(_, call)| call).collect();
    spare.sort_by_key(|call| call.action == Action::Put);
    let last = versions.values().copied().max().unwrap_or(0);
    for version in (1..=last).filter(|version| !writers.contains_key(version)) {
        let known_by = finished()
            .filter(|(_, theirs)| **theirs >= version)
            .map(|(id, _)| calls[id].ended)
            .min();
        let fits = |call: &&Call| call.may_write(version) && Some(call.began) < known_by;
        let index = spare
            .iter()
            .position(fits)
            .ok_or_else(|| format!("no call can have written version {version}"))?;
        spare.remove(index);
    }
    Ok(())
}

/// The call that wrote each version, by all that users saw.
fn writers(calls: &BTreeMap<usize, Call>) -> Result<BTreeMap<i64, usize>, String> {
    let mut writers = BTreeMap::new();
    for (id, call) in calls {
        let (Ending::Saw(state) | Ending::Replaced(state)) = call.ending else { continue };
        let wrote = matches!(call.ending, Ending::Replaced(_));
        if matches!(call.action, Action::Swap { expected } if wrote != (expected == state.version))
        {
            return Err(format!("call {id} compared wrongly"));
        }
        let before = state.writer.map(|writer| (state.version, writer));
        for (version, writer) in before.into_iter().chain(wrote.then_some((state.version + 1, *id)))
        {
            if *writers.entry(version).or_insert(writer) != writer {
                return Err(format!("version {version} has two values"));
            }
        }
    }
    Ok(writers)
}

#[cfg(test)]
mod tests {
    use super::Ending::*;
    use super::*;

    fn at(version: i64, writer: usize) -> State {
        State { version, writer: Some(writer) }
    }

    /// The verdict on calls that follow one another.
    fn verdict(calls: &[(Action, Ending)]) -> String {
        let calls = (0..).zip(calls).map(|(time, &(action, ending))| Call {
            key: 0,
            action,
            began: 2 * time,
            ended: 2 * time + 1,
            ending,
        });
        check_key(&calls.enumerate().collect()).err().unwrap_or_default()
    }

    const FIRST: (Action, Ending) = (Action::Put, Replaced(State { version: 0, writer: None }));
    const LOST: (Action, Ending) = (Action::Put, Unknown);

    #[test]
    fn a_write_of_unknown_outcome_may_run_late_unseen_or_never() {
        assert_eq!(
            verdict(&[FIRST, LOST, (Action::Get, Saw(at(1, 0))), (Action::Get, Saw(at(2, 1)))]),
            ""
        );
        assert_eq!(verdict(&[LOST, LOST, LOST, (Action::Get, Saw(at(2, 0)))]), "");
    }

    #[test]
    fn each_kind_of_wrong_answer_is_named() {
        let get = |state| (Action::Get, Saw(state));
        assert!(verdict(&[FIRST, get(State::default())]).contains("ordered before"));
        assert!(verdict(&[get(at(1, 1)), LOST]).contains("ordered before"));
        assert!(verdict(&[FIRST, get(State { version: 2, writer: None })]).contains("no call can"));
        assert!(verdict(&[FIRST, FIRST]).contains("two values"));
        assert!(verdict(&[FIRST, get(at(2, 0))]).contains("twice"));
        assert!(verdict(&[(Action::Put, NotRun), get(at(1, 0))]).contains("cannot have written"));
        assert!(
            verdict(&[LOST, get(at(2, 0)), LOST]).contains("no call can have written version 1")
        );
        assert!(
            verdict(&[FIRST, (Action::Swap { expected: 1 }, Saw(at(1, 0)))])
                .contains("compared wrongly")
        );
    }
}
