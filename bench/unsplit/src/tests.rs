//! The benchmark compares like with like only if the native Execution does the module's work.

use crate::machines::{Running, on_thread};
use splitbft_conformance::harness::*;
use splitbft_conformance::{Instance, Subject, Wasm};
use splitbft_kv::api as kv;
use std::time::Duration;

const SEAT: u8 = 1;

/// The native Execution and the Rust module, which must write the same bytes.
struct Twins {
    native: Running,
    module: Box<dyn Instance>,
    cluster: Cluster,
    slot: u64,
}

impl Twins {
    fn seated() -> Self {
        let seed = seed(Execution, SEAT);
        let native = on_thread::<splitbft_execution::Execution>(seed).unwrap();
        let mut module = Wasm::reference(Execution).boot(seed).unwrap();
        assert_eq!(module.exchange(&[], 1, Duration::MAX).unwrap(), frame(&encode(&native.hello)));
        let mut twins = Self { native, module, cluster: Cluster::new(4), slot: 0 };
        assert_eq!(twins.ask(twins.cluster.seating(Execution, SEAT)), Output::Accepted);
        twins
    }

    fn ask(&mut self, input: Input) -> Output {
        let input = frame(&encode(&input));
        let expected = self.module.exchange(&input, 1, Duration::MAX).unwrap();
        (self.native.give)(input);
        let output = encode(&self.native.outputs.blocking_recv().unwrap()[0]);
        assert_eq!(frame(&output), expected, "after slot {}", self.slot);
        decode(&output).unwrap()
    }

    /// A second passes between batches.
    fn order(&mut self, request: Bytes) -> Answer {
        self.slot += 1;
        let batch = Batch { stamp: 1000 * self.slot, requests: vec![request] };
        match self.ask(self.cluster.commit(self.slot, batch)) {
            Output::Executed(mut executed) => executed.answers.remove(0),
            other => panic!("not executed: {other:?}"),
        }
    }
}

fn outcomes(reply: Reply) -> Vec<Outcome> {
    let Reply::Outcomes(_, outcomes, _) = reply else { panic!("no outcomes: {reply:?}") };
    outcomes
}

#[test]
fn the_native_execution_writes_what_the_module_does_and_refuses_a_deploy() {
    let mut twins = Twins::seated();
    let mut client = Client::new(&twins.cluster, 1);
    let Reply::Opened(session) = client.reply(&twins.order(client.open())) else { panic!() };
    client.session = session;

    let lease = || store(kv::Request::LeaseGrant { id: 7, ttl: 2 });
    let leased = store(kv::Request::Put(kv::Put { lease: 7, ..kv::Put::new("leased", "a") }));
    let answer = twins.order(client.next_bundle(&[lease(), leased, lease()]));
    let granted = outcomes(client.reply(&answer));
    assert!(matches!(granted[..], [Outcome::Done(_), Outcome::Done(_), Outcome::Refused(_)]));
    // These batches pass a checkpoint, and the lease's end.
    for round in 0..5 {
        let (key, usage) = (format!("key{round}"), store(kv::Request::Usage));
        let writes = [put(&key, [round; 10]), put("key0", [round; 1024]), delete("key1"), usage];
        twins.order(client.next_bundle(&writes));
    }
    let all = store(kv::Request::Range(kv::Range::new(kv::KeyRange::prefix(""))));
    let Output::Answered(answer) = twins.ask(Input::Read(client.read(&[all]))) else { panic!() };
    let [Outcome::Done(listed)] = &outcomes(client.reply(&answer))[..] else { panic!() };
    let Ok(kv::Response::Range(range)) = kv::Response::decode(listed) else { panic!() };
    let keys: Vec<_> = range.kvs.iter().map(|entry| entry.key.as_slice()).collect();
    assert_eq!(keys, [b"key0", b"key2", b"key3", b"key4"]);

    // Natively any module is refused. This one has a shared memory, so a keep refuses it too.
    let module = b"\0asm\x01\0\0\0\x05\x04\x01\x03\x01\x01";
    let deploy = Action::Deploy(b"shared".into(), module.into(), Vec::new());
    let answer = twins.order(client.next_bundle(&[deploy.into()]));
    assert_eq!(outcomes(client.reply(&answer)), [Outcome::BadModule(2)]);
}
