//! Which failures of a whole implementation a cluster survives, worked out from its rosters.

use serde::Serialize;
use splitbft_evidence::{Backend, Policy};
use splitbft_wire::chain::{Chain, Epoch};
use splitbft_wire::roster::Compartment;
use std::collections::BTreeSet;

/// These languages' compilers have LLVM as their back end.
const LLVM: [&str; 2] = ["c", "rust"];
const ALWAYS_SHARED: [&str; 4] =
    ["the protocol", "the crypto provider", "the application runner", "the applications"];

#[derive(Serialize)]
pub struct Diversity {
    pub failures: Vec<Failure>,
    pub shared: Vec<String>,
    /// Whether every roster since genesis was counted.
    pub whole_history: bool,
}

/// Every seat that may run these languages turns hostile.
#[derive(Serialize)]
pub struct Failure {
    pub languages: Vec<String>,
    /// Null for all three.
    pub compartment: Option<&'static str>,
    pub replicas: Vec<u16>,
    pub correctness: Verdict,
    pub progress: Verdict,
    pub secrecy: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Survives,
    /// This roster would survive, but an earlier one would not.
    ExposedEarlier,
    Lost,
}

/// All that counts of a roster.
#[derive(PartialEq)]
struct Layout {
    quorum: usize,
    /// Each replica's id, and by compartment the languages that its seat allows.
    replicas: Vec<(u16, [BTreeSet<String>; 3])>,
}

impl Layout {
    fn of(epoch: &Epoch) -> Option<Self> {
        let roster = epoch.roster();
        let policy = Policy::parse_for(roster, &epoch.step.decision.policy).ok()?;
        let replicas = roster.members.iter().zip(&policy.replicas).map(|(member, replica)| {
            let languages = |it| policy.languages(it, member.holder(it)).map(Into::into).collect();
            (replica.id, Compartment::ALL.map(languages))
        });
        Some(Self { quorum: roster.rules().quorum, replicas: replicas.collect() })
    }

    fn languages(&self, compartments: &[Compartment]) -> BTreeSet<&String> {
        let seats = self.replicas.iter().map(|(_, seats)| seats);
        seats.flat_map(|seats| compartments.iter().flat_map(|it| &seats[*it as usize])).collect()
    }

    /// The replicas on which one of `compartments` may run one of `languages`.
    fn hit(&self, languages: &[String], compartments: &[Compartment]) -> Vec<u16> {
        let is_hit = |seat: &BTreeSet<String>| languages.iter().any(|name| seat.contains(name));
        let hit = self.replicas.iter().filter(|(_, seats)| {
            compartments.iter().any(|compartment| is_hit(&seats[*compartment as usize]))
        });
        hit.map(|(id, _)| *id).collect()
    }

    fn stays_correct(&self, languages: &[String], compartments: &[Compartment]) -> bool {
        let budget = 2 * self.quorum - self.replicas.len() - 1;
        compartments.iter().all(|it| self.hit(languages, &[*it]).len() <= budget)
    }

    /// Access rules guard secrets too, and they rest on correctness.
    fn stays_secret(&self, languages: &[String], compartments: &[Compartment]) -> bool {
        let execution = Compartment::Execution;
        self.stays_correct(languages, compartments)
            && (!compartments.contains(&execution) || self.hit(languages, &[execution]).is_empty())
    }
}

impl Diversity {
    pub fn of(chain: &Chain) -> Option<Self> {
        let layouts = chain.epochs().iter().map(Layout::of);
        let mut layouts: Vec<_> = layouts.collect::<Option<_>>()?;
        layouts.dedup();
        let mut diversity = Self::assess(&layouts)?;
        let policy = Policy::parse(&chain.last().step.decision.policy).ok()?;
        // Enarx has an older wasmtime inside.
        diversity.shared.push("wasmtime".into());
        let all = |holds: fn(Backend) -> bool| policy.replicas.iter().all(|it| holds(it.backend));
        for (name, is_shared) in [
            ("Enarx", all(|it| matches!(it, Backend::Enarx | Backend::EnarxSgx))),
            ("Gramine", all(|it| it == Backend::GramineSgx)),
            ("SGX", all(Backend::needs_sgx)),
        ] {
            diversity.shared.extend(is_shared.then(|| name.into()));
        }
        Some(Self { whole_history: chain.first().roster().is_genesis(), ..diversity })
    }

    /// `layouts` end with the current one.
    fn assess(layouts: &[Layout]) -> Option<Self> {
        let current = layouts.last()?;
        let failure = |languages: Vec<String>, only: Option<Compartment>| {
            let compartments = only.map_or(Compartment::ALL.to_vec(), |it| vec![it]);
            let verdict = |holds: fn(&Layout, &[String], &[Compartment]) -> bool| {
                let holds = |layout| holds(layout, &languages, &compartments);
                match (holds(current), layouts.iter().all(holds)) {
                    (false, _) => Verdict::Lost,
                    (true, false) => Verdict::ExposedEarlier,
                    (true, true) => Verdict::Survives,
                }
            };
            let replicas = current.hit(&languages, &compartments);
            let stalls = replicas.len() > current.replicas.len() - current.quorum
                || !current.stays_correct(&languages, &compartments);
            Failure {
                correctness: verdict(Layout::stays_correct),
                progress: if stalls { Verdict::Lost } else { Verdict::Survives },
                secrecy: verdict(Layout::stays_secret),
                compartment: only.map(Compartment::name),
                replicas,
                languages,
            }
        };
        let ever = |compartments: &[Compartment]| -> BTreeSet<_> {
            layouts.iter().flat_map(|layout| layout.languages(compartments)).cloned().collect()
        };

        let all = ever(&Compartment::ALL);
        let mut failures: Vec<_> = all.iter().map(|it| failure(vec![it.clone()], None)).collect();
        if LLVM.iter().all(|language| all.contains(*language)) {
            failures.push(failure(LLVM.map(Into::into).into(), None));
        }
        let mut shared = Vec::new();
        for compartment in Compartment::ALL {
            let used = ever(&[compartment]).into_iter();
            failures.extend(used.map(|language| failure(vec![language], Some(compartment))));
            if let [only] = Vec::from_iter(current.languages(&[compartment]))[..] {
                shared.push(format!("the {} {}", only.escape_debug(), compartment.name()));
            }
        }
        shared.extend(ALWAYS_SHARED.map(Into::into));
        Some(Self { failures, shared, whole_history: true })
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{ExposedEarlier, Lost, Survives};
    use super::*;

    /// One word for each replica, and in it one letter for each compartment's language.
    fn assess(history: &[&str]) -> Diversity {
        let name = |letter| match letter {
            b'r' => "rust",
            b'c' => "c",
            _ => "assemblyscript",
        };
        let layout = |words: &&str| {
            let seats = |word: &str| [0, 1, 2].map(|at| [name(word.as_bytes()[at]).into()].into());
            let replicas: Vec<_> = (0..).zip(words.split(' ').map(seats)).collect();
            Layout { quorum: [3, 4, 4, 5][replicas.len() - 4], replicas }
        };
        Diversity::assess(&history.iter().map(layout).collect::<Vec<_>>()).unwrap()
    }

    fn verdicts(history: &[&str], languages: &[&str], only: Option<&str>) -> [Verdict; 3] {
        let mut failures = assess(history).failures.into_iter();
        let it = failures.find(|it| it.languages == languages && it.compartment == only).unwrap();
        [it.correctness, it.progress, it.secrecy]
    }

    #[test]
    fn five_diverse_replicas_keep_answers_right_through_any_one_language_and_four_do_not() {
        let (four, five) = (["rrr ccc aaa rrr"], ["rrr ccc aaa rrr ccc"]);
        assert_eq!(verdicts(&four, &["rust"], None), [Lost; 3]);
        assert_eq!(verdicts(&four, &["c"], None), [Survives, Survives, Lost]);
        assert_eq!(verdicts(&five, &["rust"], None), [Survives, Lost, Lost]);
        assert_eq!(verdicts(&five, &["assemblyscript"], None), [Survives, Survives, Lost]);
        assert_eq!(verdicts(&five, &["c"], Some("preparation")), [Survives, Lost, Survives]);
        assert_eq!(verdicts(&five, &["c", "rust"], None), [Lost; 3]);
    }

    #[test]
    fn progress_means_nothing_once_correctness_is_lost() {
        assert_eq!(verdicts(&["rrr ccc aaa rrr ccc aaa"], &["c"], None), [Lost; 3]);
    }

    #[test]
    fn one_language_for_execution_keeps_secrets_from_the_others_and_is_shared() {
        let layout = ["rrr ccr aar rrr ccr"];
        assert_eq!(verdicts(&layout, &["c"], None), [Survives, Lost, Survives]);
        assert_eq!(verdicts(&layout, &["rust"], None), [Lost; 3]);
        assert_eq!(assess(&layout).shared[..2], ["the rust execution", "the protocol"]);
    }

    #[test]
    fn seats_count_by_compartment_for_correctness_and_by_replica_for_progress() {
        assert_eq!(verdicts(&["crr rcr rrr rrr"], &["c"], None), [Survives, Lost, Survives]);
    }

    #[test]
    fn earlier_rosters_count_against_correctness_and_secrecy_but_not_progress() {
        let history = ["ccc ccc ccc ccc", "rrr aaa rrr aaa"];
        assert_eq!(verdicts(&history, &["c"], None), [ExposedEarlier, Survives, ExposedEarlier]);
    }
}
