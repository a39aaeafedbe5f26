//! Clients' requests, numbered from the sessions that the records show.

use super::mutation::{garbled, mutated};
use super::{Dice, operations};
use crate::harness::*;
use crate::observer::Observer;
use splitbft_primitives::SigningKey;

/// The marks of the principals' keys. The first is root's at genesis.
pub const PRINCIPALS: [u8; 4] = [ROOT[0], 2, 3, 4];

pub struct Clients<'a> {
    observer: &'a Observer,
    /// What the batch holds so far.
    made: Vec<Bytes>,
}

impl<'a> Clients<'a> {
    pub fn new(observer: &'a Observer) -> Self {
        Self { observer, made: Vec::new() }
    }

    fn client(&self, dice: &mut Dice) -> (Client, Option<Session>) {
        let cluster = self.observer.committing();
        let is_root = |mark: &u8| public_key(*mark) == cluster.roster.root_principal;
        let root = PRINCIPALS.into_iter().find(is_root).filter(|_| dice.percent(50));
        let mut mark = root.unwrap_or_else(|| dice.pick(&PRINCIPALS));
        let mut client = Client::new(cluster, mark + 8 * dice.pick(&[0, 0, 0, 0, 0, 0, 1, 2]));
        if dice.percent(3) {
            mark = dice.pick(&PRINCIPALS);
        }
        client.principal = SigningKey::from_seed(&[mark; 32]);
        let session: Option<Session> = self.observer.model.load(&client.session_entry());
        client.session = session.as_ref().map_or([0; 16], |session| session.id);
        (client, session)
    }

    pub fn read(&self, dice: &mut Dice) -> Bytes {
        let (client, _) = self.client(dice);
        let purpose = Purpose::Read { session: client.session, nonce: [dice.below(9) as u8; 16] };
        let mut header = client.header(purpose);
        if dice.percent(3) {
            header = mutated(dice, &header);
        }
        let ciphertext = client.seal(&header, self.plaintext(dice, true));
        encode(&Request { header, ciphertext, signature: dice.maybe(5, |_| [0; 64]) })
    }

    pub fn request(&mut self, dice: &mut Dice) -> Bytes {
        let request = match dice.below(40) {
            0..4 => self.replayed(dice).unwrap_or_default(),
            4 => self.read(dice),
            5 => {
                let request = self.fresh(dice);
                garbled(dice, request)
            }
            6 => tampered(&self.fresh(dice), |request| *request = mutated(dice, request)),
            _ => self.fresh(dice),
        };
        self.made.push(request.clone());
        request
    }

    fn replayed(&self, dice: &mut Dice) -> Option<Bytes> {
        let back = dice.pick(&[0, 2, 30]);
        let height = self.observer.model.head.height.saturating_sub(dice.up_to(back));
        let requests = match &self.observer.history.get(&height)?.input {
            Input::Execute(_, batch) if self.made.is_empty() || dice.percent(70) => &batch.requests,
            _ => &self.made,
        };
        (!requests.is_empty()).then(|| dice.pick(requests))
    }

    fn fresh(&self, dice: &mut Dice) -> Bytes {
        let (client, session) = self.client(dice);
        if dice.percent(if session.is_some() { 3 } else { 90 }) {
            return client.open_dated(dice.stray(self.observer.model.head.height));
        }
        let (floor, used) = session.map_or((0, vec![]), |session| (session.floor, session.used));
        let highest = used.iter().map(|(number, _)| *number).fold(floor, u64::max);
        let number = match dice.below(20) {
            0 => floor.saturating_add(dice.up_to(4)).saturating_sub(1),
            _ => highest.saturating_add(1 + self.made.len() as u64),
        };
        let floor = number.saturating_sub(dice.pick(&[0, 0, 0, 1, 2, 3, 5, 8, 8, 15, 15]));
        let mut header = client.header(Purpose::Bundle { session: client.session, number, floor });
        if dice.percent(6) {
            header = mutated(dice, &header);
        }
        let ciphertext = client.seal(&header, self.plaintext(dice, false));
        client.sign(header, ciphertext)
    }

    fn plaintext(&self, dice: &mut Dice, is_read: bool) -> Bytes {
        let operations = operations::several(dice, &self.observer.model, is_read);
        match dice.below(25) {
            0 => garbled(dice, encode(&operations)),
            1 | 2 => encode(&mutated(dice, &operations)),
            _ => encode(&operations),
        }
    }
}
