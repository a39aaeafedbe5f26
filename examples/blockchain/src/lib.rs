//! A chain of blocks of five messages. The messages are confidential, and the headers are public.

use sha2::{Digest, Sha256};
use splitbft_app::{Application, Context, Field, Record, Response, method, record};

const MESSAGES_PER_BLOCK: usize = 5;
const MAX_MESSAGE: usize = 16 * 1024;

record! {
    struct Block {
        #[public]
        number: u64,
        #[public]
        previous: [u8; 32],
        #[public]
        hash: [u8; 32],
        salt: [u8; 32],
        messages: Vec<String>,
    }
}

record! {
    /// The block that is being filled.
    struct Tip { number: u64, previous: [u8; 32], messages: Vec<String> }
}

pub struct Blockchain;

splitbft_app::export_application!(Blockchain);

impl Application for Blockchain {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        let ("append", message) = method::split(input) else { return Self::query(context, input) };
        let message = str::from_utf8(message).ok().filter(|text| text.len() <= MAX_MESSAGE);
        let mut tip = Tip::load(context, "").unwrap_or_default();
        tip.messages.push(message.ok_or("a message is text of up to 16 KiB")?.into());
        let place = format!("block {}, message {}", tip.number, tip.messages.len());
        if tip.messages.len() == MESSAGES_PER_BLOCK {
            tip = seal(context, tip);
        }
        tip.save(context, "");
        Ok(place.into())
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        let ("block", argument) = method::split(input) else {
            return Err("the methods are `append MESSAGE`, which is no query, and `block N`".into());
        };
        let [number] = method::words(argument, "a block's number")?;
        Ok(Block::load(context, number).ok_or("there is no such block yet")?.to_json().into())
    }
}

/// Returns the next tip.
fn seal(context: &mut impl Context, Tip { number, previous, messages }: Tip) -> Tip {
    // Without it, a reader of the ledger could test guesses at the messages against the hash.
    let salt = context.random();
    let mut hashed = [&number.to_le_bytes()[..], &previous, &salt].concat();
    messages.write(&mut hashed);
    let hash = Sha256::digest(hashed).into();
    Block { number, previous, hash, salt, messages }.save(context, &number.to_string());
    Tip { number: number + 1, previous: hash, messages: Vec::new() }
}
