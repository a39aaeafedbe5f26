//! What a cluster lacks in hardware protection.

use splitbft_evidence::Protection;
use splitbft_wire::chain::{Chain, Epoch};

pub const NO_PROTECTION: &str = "No hardware protection: whoever controls a replica's machine \
can read its keeps' memory and forge their evidence.";
const UNVERIFIED: &str = "Unverified: no quote shows what runs on enarx-sgx, or that SGX protects \
it. The owners vouched for each launch.";
const EARLIER: &str = "Earlier rosters had keeps without verified hardware protection, or could \
not be counted. Their hosts may hold the cluster secret, which is never rotated.";

/// A replica that is down counts too: it may still hold the secret.
pub fn warning(chain: &Chain) -> Option<&'static str> {
    let weakest = |epoch: &Epoch| Protection::weakest_under(&epoch.step.decision.policy);
    let levels: Vec<_> = chain.epochs().iter().map(weakest).collect();
    words(&levels, chain.first().roster().is_genesis())
}

/// `levels` has each roster's weakest, and is `whole` if it begins at genesis.
fn words(levels: &[Protection], whole: bool) -> Option<&'static str> {
    match levels.last() {
        Some(Protection::Sgx) if whole && levels.iter().all(|it| *it == Protection::Sgx) => None,
        Some(Protection::Sgx) => Some(EARLIER),
        Some(Protection::Unverified) => Some(UNVERIFIED),
        _ => Some(NO_PROTECTION),
    }
}

#[test]
fn only_a_cluster_that_was_always_attested_has_no_warning() {
    use Protection::{Sgx, Unverified};
    assert_eq!(words(&[Sgx, Sgx], true), None);
    assert_eq!(words(&[Sgx, Sgx], false), Some(EARLIER));
    assert_eq!(words(&[Protection::None, Sgx], true), Some(EARLIER));
    assert_eq!(words(&[Sgx, Unverified], true), Some(UNVERIFIED));
    assert_eq!(words(&[Sgx, Protection::None], true), Some(NO_PROTECTION));
}
