//! An Execution keep. Each record, checkpoint and answer header is checked against the page.

use crate::keep::Keep;
use splitbft_conformance::harness::*;
use splitbft_modules::Language;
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
    pub answers_made: u64,
}

impl Executor {
    pub fn new(language: Language, cluster: &Cluster, seat: u8) -> Self {
        let mut keep = Keep::boot(language, Execution, seat);
        keep.gives(cluster.seating(Execution, seat), Output::Accepted);
        Self {
            keep,
            cluster: cluster.clone(),
            seat,
            model: Model::new(cluster),
            slot: 0,
            stamp: 0,
            history: Vec::new(),
            journal: Vec::new(),
            answers_made: 0,
        }
    }

    /// Seat 1 of 4, after a batch that opened the client's session.
    pub fn with_client(language: Language) -> (Self, Client) {
        let mut executor = Self::new(language, &Cluster::new(4), 1);
        let client = executor.open(1);
        (executor, client)
    }

    pub fn last(&self) -> &Executed {
        &self.history.last().unwrap().1
    }

    pub fn run(&mut self, requests: Vec<Bytes>) -> Executed {
        let batch = Batch { stamp: self.stamp, requests };
        self.slot += 1;
        let executed = match self.keep.ask(self.cluster.commit(self.slot, batch.clone())) {
            Output::Executed(executed) => *executed,
            other => panic!("not executed: {other:?}"),
        };
        self.journal = self.model.follow(&executed.record);
        self.model.leaves.extend(executed.leaves.clone());
        assert_eq!(executed.height, self.model.head.height);
        assert_eq!(executed.ledger_size, self.model.leaves.len() as u64);
        let checkpoint = self.slot.is_multiple_of(INTERVAL).then(|| {
            let checkpoint = self.model.checkpoint();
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

    fn outcomes(&self, reply: Reply) -> Vec<Outcome> {
        let Reply::Outcomes(height, outcomes, _) = reply else { panic!("no outcomes: {reply:?}") };
        assert_eq!(height, self.model.head.height);
        outcomes
    }
}
