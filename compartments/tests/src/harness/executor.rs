//! An Execution keep. Each record, checkpoint and answer header is checked against the page.

use super::*;
use splitbft_primitives::{SigningKey, sha256};

pub struct Executor {
    pub keep: Keep,
    pub cluster: Cluster,
    pub seat: u8,
    pub model: Model,
    pub slot: u64,
    /// What the next batch is stamped with.
    pub stamp: u64,
    pub history: Vec<(Batch, Executed)>,
    /// The last batch's.
    pub journal: Vec<Item>,
    /// Has the next batch expect a checkpoint, whatever its slot, that names this next roster.
    pub extra_checkpoint: Option<Option<Digest>>,
    pub answers_made: u64,
}

impl Executor {
    pub fn new(cluster: &Cluster, seat: u8) -> Self {
        Self {
            keep: cluster.seated(Execution, seat),
            cluster: cluster.clone(),
            seat,
            model: Model::new(cluster),
            slot: 0,
            stamp: 0,
            history: Vec::new(),
            journal: Vec::new(),
            extra_checkpoint: None,
            answers_made: 0,
        }
    }

    /// Seat 1 of 4, after a batch that opened the client's session.
    pub fn with_client() -> (Self, Client) {
        let mut executor = Self::new(&Cluster::new(4), 1);
        let client = executor.open(1);
        (executor, client)
    }

    pub fn last(&self) -> &Executed {
        &self.history.last().unwrap().1
    }

    pub fn run(&mut self, requests: Vec<Bytes>) -> Executed {
        let batch = Batch { stamp: self.stamp, requests };
        self.take(self.cluster.commit(self.slot + 1, batch.clone()), batch)
    }

    /// Checks the record that `input` makes for the next slot.
    pub fn take(&mut self, input: Input, batch: Batch) -> Executed {
        self.slot += 1;
        let executed = match self.keep.ask(input) {
            Output::Executed(executed) => *executed,
            other => panic!("not executed: {other:?}"),
        };
        self.journal = self.model.follow(&executed.record);
        self.model.leaves.extend(executed.leaves.clone());
        assert_eq!(executed.height, self.model.head.height);
        assert_eq!(executed.ledger_size, self.model.leaves.len() as u64);
        let due =
            self.extra_checkpoint.take().or(self.slot.is_multiple_of(INTERVAL).then_some(None));
        let checkpoint = due.map(|next| {
            let checkpoint = Checkpoint { next, ..self.model.checkpoint() };
            let claim = checkpoint.claim(self.slot);
            (checkpoint, self.cluster.vote(Kind::Checkpoint, self.seat, claim))
        });
        assert_eq!(executed.checkpoint, checkpoint);
        let mut digests = batch.requests.iter().map(|request| request_digest(request));
        for answer in &executed.answers {
            let request = digests.find(|digest| *digest == answer.header.request);
            self.check(answer, request.expect("answers are in the order of their requests"));
        }
        self.history.push((batch, executed.clone()));
        executed
    }

    fn check(&mut self, answer: &Answer, request: Digest) {
        let (roster, seat) = (self.cluster.hash(), self.seat);
        let (height, counter) = (self.model.head.height, self.answers_made);
        let expected = AnswerHeader { version: 1, roster, seat, request, height, counter };
        assert_eq!(answer.header, expected);
        self.answers_made += 1;
    }

    pub fn order(&mut self, client: &Client, request: &[u8]) -> Option<Reply> {
        self.run(vec![request.to_vec()]).answers.first().map(|answer| client.reply(answer))
    }

    /// Orders a request that must write nothing.
    #[track_caller]
    pub fn order_in_vain(&mut self, client: &Client, request: &[u8], expected: Option<Reply>) {
        assert_eq!(self.order(client, request), expected);
        assert_eq!(self.journal, [Item::Put(b"c".to_vec(), self.model.map[&b"c"[..]].clone())]);
    }

    pub fn session_id(&self, index: u32) -> [u8; 16] {
        let position = encode(&(self.cluster.hash(), self.slot, index));
        *sha256(&[b"splitbft session", &position]).first_chunk().unwrap()
    }

    pub fn open(&mut self, mark: u8) -> Client {
        self.open_as(mark, &ROOT)
    }

    pub fn open_as(&mut self, mark: u8, principal: &Digest) -> Client {
        let principal = SigningKey::from_seed(principal);
        let mut client = Client { principal, ..Client::new(&self.cluster, mark) };
        let reply = self.order(&client, &client.open());
        client.session = self.session_id(0);
        assert_eq!(reply, Some(Reply::Opened(client.session)));
        client
    }

    pub fn execute(&mut self, client: &mut Client, operations: &[Operation]) -> Vec<Outcome> {
        let bundle = client.next_bundle(operations);
        let reply = self.order(client, &bundle).expect("an answer");
        self.outcomes(reply)
    }

    /// Runs each operation in one bundle, and expects the outcome beside it.
    #[track_caller]
    pub fn expect(&mut self, client: &mut Client, cases: &[(Operation, Outcome)]) {
        let (operations, expected): (Vec<_>, Vec<_>) = cases.iter().cloned().unzip();
        assert_eq!(self.execute(client, &operations), expected);
    }

    /// Runs operations that must all be done.
    #[track_caller]
    pub fn arrange(&mut self, client: &mut Client, operations: &[Operation]) {
        for outcome in self.execute(client, operations) {
            assert!(matches!(outcome, Outcome::Done(_)), "{outcome:?}");
        }
    }

    /// Adds a principal, and opens its session.
    pub fn add(&mut self, root: &mut Client, name: &str, mark: u8, grants: &[Grant]) -> Client {
        let mut operations = vec![add(name, Some(public_key(mark)))];
        operations.extend(grants.iter().map(|granted| grant(name, granted.clone())));
        self.arrange(root, &operations);
        self.open_as(mark, &[mark; 32])
    }

    pub fn read(&mut self, client: &Client, request: Bytes) -> Reply {
        let digest = request_digest(&request);
        let output = self.keep.ask(Input::Read(request));
        let Output::Answered(answer) = output else { panic!("not answered: {output:?}") };
        self.check(&answer, digest);
        client.reply(&answer)
    }

    pub fn query(&mut self, client: &Client, operations: &[Operation]) -> Vec<Outcome> {
        let reply = self.read(client, client.read(operations));
        self.outcomes(reply)
    }

    /// The store's revision, and the key's value.
    pub fn value(&mut self, client: &Client, key: &str) -> (i64, Option<Bytes>) {
        found(&self.query(client, &[get(key)])[0])
    }

    fn outcomes(&self, reply: Reply) -> Vec<Outcome> {
        let Reply::Outcomes(height, outcomes, _) = reply else { panic!("no outcomes: {reply:?}") };
        assert_eq!(height, self.model.head.height);
        outcomes
    }

    /// Changes the state by importing a certified record, to reach what would take long to grow.
    /// The sweep is left in debt, so that the next records do not repeat it all.
    pub fn plant(&mut self, change: impl FnOnce(&mut Map)) {
        let model = &mut self.model;
        change(&mut model.map);
        let base = model.head;
        model.sweep =
            Sweep { cursor: vec![], balance: -(1 << 20), pass_base: base, snapshot_base: base };
        let puts = model.map.iter().map(|(key, value)| Item::Put(key.clone(), value.clone()));
        let items: Vec<_> = puts.chain([Item::End(model.sweep.clone())]).collect();
        let record = seal_record(base, &items);
        model.head = record.link();
        // Slots and heights now differ, so a test notices if one is used for the other.
        self.slot += 2;
        self.keep.accepts(self.cluster.import_begin(self.slot, model.checkpoint()));
        let imported = Output::Imported(None, Some(self.vote_for(self)));
        self.keep.gives(Input::ImportRecord(record), imported);
    }

    /// What this seat signs once it holds the state of `source`.
    pub fn vote_for(&self, source: &Self) -> Vote {
        self.cluster.vote(Kind::Checkpoint, self.seat, source.model.checkpoint().claim(source.slot))
    }
}
