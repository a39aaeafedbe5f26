use crate::ask;
use crate::machine::Machine;
use splitbft_kv::api::limits::*;
use splitbft_kv::api::*;

fn with_large_values(count: u8) -> Machine {
    let mut machine = Machine::default();
    for index in 0..count {
        machine.put([b'k', index], vec![index; MAX_VALUE]);
    }
    machine
}

fn txn(operation: Operation, count: usize) -> Txn {
    Txn { success: vec![operation; count], ..Txn::default() }
}

fn get() -> Operation {
    Operation::Range(Range::new(KeyRange::key("a")))
}

/// The store and a client that checks first must refuse alike.
#[track_caller]
fn refusal(request: Request) -> Option<Error> {
    let error = Machine::default().send(&request).err();
    assert_eq!(request.check().err(), error);
    error
}

#[test]
fn the_limits_are_inside_executions() {
    assert_eq!(MAX_REQUEST, splitbft_wire::limits::MAX_INPUT);
    assert_eq!(MAX_RESPONSE, splitbft_wire::limits::MAX_OUTPUT);
}

#[test]
fn the_longest_key_and_value_come_back_whole() {
    let (key, value) = (vec![0; 4096], vec![0xab; 1536 * 1024]);
    let mut machine = Machine::default();
    machine.put(key.clone(), value.clone());
    machine.put(key.clone(), value.clone());
    assert!(ask!(machine, Range(Range::new(KeyRange::key(key.clone())))).kvs[0].value == value);
    let from = Position::start_of(3);
    let events =
        ask!(machine, Events(Events { from, prev_kv: true, ..Events::new(KeyRange::all()) }));
    assert!(events.events[0].prev_kv.as_ref().unwrap().value == value);
    let next_page = KeyRange::from_key([key, vec![0]].concat());
    assert_eq!(ask!(machine, Range(Range::new(next_page))).kvs, []);
}

#[test]
fn one_byte_more_is_refused_with_the_limit_named() {
    let error = refusal(Request::Put(Put::new("a", vec![0; MAX_VALUE + 1]))).unwrap();
    assert!(error.to_string().contains("1.5 MiB"));
    let error = refusal(Request::Put(Put::new([1; MAX_KEY + 1], ""))).unwrap();
    assert!(error.to_string().contains("4 KiB"));
    assert_eq!(refusal(Request::Range(Range::new(KeyRange::key([1; MAX_KEY + 1])))), Some(error));
    assert_eq!(refusal(Request::Put(Put::new("", ""))), Some(Error::EmptyKey));
}

#[test]
fn transactions_are_bounded_in_length_depth_and_size() {
    let refusal = |txn| refusal(Request::Txn(txn));
    let nested = |inner, count| txn(Operation::Txn(inner), count);
    assert_eq!(refusal(txn(get(), 128)), None);
    assert_eq!(refusal(txn(get(), 129)), Some(Error::TooManyOperations));
    assert_eq!(refusal(nested(txn(get(), 127), 1)), None);
    assert_eq!(refusal(nested(txn(get(), 128), 1)), Some(Error::TooManyOperations));
    assert_eq!(refusal(nested(txn(get(), 31), 32)), None);
    assert_eq!(refusal(nested(txn(get(), 32), 32)), Some(Error::TooManyNestedOperations));
    let deep = |levels| (1..levels).fold(Txn::default(), |inner, _| nested(inner, 1));
    assert_eq!(refusal(deep(16)), None);
    assert_eq!(refusal(deep(17)), Some(Error::NestedTooDeeply));
    let success = ["a", "b"].map(|key| Operation::Put(Put::new(key, vec![0; MAX_VALUE]))).into();
    assert_eq!(refusal(Txn { success, ..Txn::default() }), Some(Error::RequestTooLarge));
}

#[test]
fn a_range_too_large_for_a_response_comes_back_short_only_where_it_can_be_resumed() {
    let mut machine = with_large_values(12);
    let all = Range { total_count: true, ..Range::new(KeyRange::all()) };
    let page = ask!(machine, Range(all.clone()));
    assert_eq!((page.kvs.len(), page.more, page.count), (2, true, Some(12)));

    let sorted = |sort_target| Range { sort_target, ..all.clone() };
    for (request, error) in [
        (Request::Range(sorted(SortTarget::Mod)), Error::ResponseTooLarge),
        (Request::Range(sorted(SortTarget::Value)), Error::SortsTooMuch),
        (Request::Txn(txn(Operation::Range(all.clone()), 1)), Error::ResponseTooLarge),
        (
            Request::DeleteRange(DeleteRange {
                prev_kv: true,
                ..DeleteRange::new(KeyRange::all())
            }),
            Error::ResponseTooLarge,
        ),
    ] {
        assert_eq!(machine.send(&request).err(), Some(error));
    }
    let greatest = Range { limit: 1, sort_order: SortOrder::Descend, ..sorted(SortTarget::Value) };
    assert_eq!(ask!(machine, Range(greatest)).kvs[0].key, [b'k', 11]);
}

#[test]
fn a_request_that_reads_or_writes_too_much_is_refused() {
    let mut machine = with_large_values(6);
    let differs = CompareTarget::Value(vec![]);
    let compare = vec![Compare::new([b'k', 0], CompareResult::NotEqual, differs); 128];
    let reads = Request::Txn(Txn { compare, ..Txn::default() });
    assert_eq!(machine.send(&reads), Err(Error::ReadsTooMuch));

    let touch = |index| Operation::Put(Put { ignore_value: true, ..Put::new([b'k', index], "") });
    let writes = Request::Txn(Txn { success: (0..6).map(touch).collect(), ..Txn::default() });
    assert_eq!(machine.send(&writes), Err(Error::WritesTooMuch));
}

#[test]
fn deleting_large_values_copies_none_and_their_events_come_in_pages() {
    let mut machine = with_large_values(9);
    let revision = ask!(machine, DeleteRange(DeleteRange::new(KeyRange::all()))).revision;
    assert!(machine.last.written < 1000 && machine.last.reclaims);

    let mut request = Events { prev_kv: true, ..Events::new(KeyRange::all()) };
    request.from = Position::start_of(revision - 1);
    let mut pages = Vec::new();
    loop {
        let page = ask!(machine, Events(request.clone()));
        pages.push(page.events.iter().map(|event| event.kv.key[1]).collect::<Vec<_>>());
        request.from = page.next;
        if !page.more {
            break;
        }
    }
    // The put before has a page to itself, so that only the one huge revision is split.
    assert_eq!(pages, [&[8][..], &[0, 1], &[2, 3], &[4, 5], &[6, 7], &[8]]);
    assert_eq!(request.from, Position::start_of(revision + 1));
}

#[test]
fn a_range_too_large_to_delete_at_once_goes_in_parts() {
    let mut machine = Machine::default();
    for index in 0..1000 {
        machine.put(format!("{index:04000}"), "");
    }
    let all = DeleteRange::new(KeyRange::all());
    assert_eq!(machine.send(&Request::DeleteRange(all.clone())), Err(Error::WritesTooMuch));
    assert_eq!(ask!(machine, DeleteRange(DeleteRange { limit: 600, ..all.clone() })).deleted, 600);
    assert_eq!(ask!(machine, DeleteRange(all)).deleted, 400);
}

#[test]
fn a_page_costs_its_own_length_whatever_the_range_and_its_history() {
    let mut machine = Machine::default();
    let listed = (0..5000).map(|index| machine.put(format!("{index:04}"), "")).last().unwrap();
    for _ in 0..5000 {
        machine.put("0005", "");
    }
    for (revision, sort_order) in
        [(0, SortOrder::None), (listed, SortOrder::None), (0, SortOrder::Descend)]
    {
        let range = Range { limit: 10, revision, sort_order, ..Range::new(KeyRange::all()) };
        assert_eq!(ask!(machine, Range(range)).kvs.len(), 10);
        assert!(machine.last.scanned < 50, "{}", machine.last.scanned);
    }
}

#[test]
fn there_are_never_more_leases_than_can_be_listed() {
    let mut machine = Machine::default();
    for id in 1..=MAX_LEASES as LeaseId {
        ask!(machine, LeaseGrant { id, ttl: if id == 1 { 2 } else { 60 } });
    }
    assert_eq!(ask!(machine, LeaseList).leases.len() as u64, MAX_LEASES);
    machine.send(&Request::LeaseRevoke { id: 2 }).unwrap();
    machine.now = 2000;
    machine.settle();
    let grant = || machine.send(&Request::LeaseGrant { id: 0, ttl: 60 }).err();
    let errors: Vec<_> = std::iter::repeat_with(grant).take(3).collect();
    assert_eq!(errors, [None, None, Some(Error::TooManyLeases)]);
}
