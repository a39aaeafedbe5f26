use crate::machine::Machine;
use crate::random::Requests;
use rand::RngExt;
use splitbft_kv::api::*;

#[test]
fn no_bytes_panic_the_store_or_damage_it() {
    let mut accepted = 0;
    for seed in 0..50 {
        let (mut machine, mut requests) = (Machine::default(), Requests::new(seed));
        for _ in 0..2000 {
            let mut input = requests.request().encode();
            let rng = &mut requests.rng;
            let at = rng.random_range(2..input.len());
            match rng.random_range(0..5) {
                0 => input.truncate(at),
                1 => rng.fill(&mut input[at..]),
                2 => input[at] = rng.random(),
                3 => {
                    let extreme = [i64::MIN, i64::MAX, -1][rng.random_range(0..3)].to_le_bytes();
                    input[at..].iter_mut().zip(extreme).for_each(|(byte, new)| *byte = new);
                }
                _ => {}
            }
            let result = machine.send_bytes(&input, rng.random_ratio(1, 4));
            assert_ne!(result, Err(Error::UnreadableState), "seed {seed}");
            accepted += usize::from(result.is_ok());
            machine.now += rng.random_range(0..100);
            machine.tick();
        }
    }
    assert!(accepted > 10_000, "only {accepted} inputs got past the decoder");
}

#[test]
fn endless_nesting_is_refused_while_decoding() {
    let mut input = Request::Txn(Txn::default()).encode()[..3].to_vec();
    // No comparisons, and one operation, which is a transaction.
    input.extend([0, 0, 0, 0, 1, 0, 0, 0, 3].repeat(200_000));
    assert_eq!(Machine::default().send_bytes(&input, false), Err(Error::NestedTooDeeply));
}

#[test]
fn another_format_version_is_named() {
    let mut input = Request::LeaseList.encode();
    input[0] = 2;
    assert_eq!(
        Machine::default().send_bytes(&input, true),
        Err(Error::UnknownVersion { found: 2 })
    );
}

#[test]
fn a_query_cannot_write() {
    let input = Request::Put(Put::new("a", "b")).encode();
    assert_eq!(Machine::default().send_bytes(&input, true), Err(Error::NotReadOnly));
}
