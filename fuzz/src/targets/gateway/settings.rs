//! The users file, and URLs. What is read must mean the same once it is written and read again.

use crate::mutation::garble_text;
use crate::{Dice, Tally};
use argon2::password_hash::PasswordHasher;
use argon2::{Argon2, Params};
use splitbft_gateway::{Url, Users};
use splitbft_wire::crypto::sha256;

pub const USER: &str = "ann";
pub const PASSWORD: &str = "hunter2";
pub const TOKEN: &str = "splitbft_0123456789abcdef";
const TEXTS: usize = 100;

/// The password's hash is the cheapest that Argon2 has.
pub fn users_file() -> String {
    let cheap = Argon2::from(Params::new(8, 1, 1, None).expect("they are in range"));
    let hash = cheap.hash_password_with_salt(PASSWORD.as_bytes(), b"sixteen bytes ok");
    let (hash, token) = (hash.expect("it hashes"), hex::encode(sha256(&[TOKEN.as_bytes()])));
    format!(
        "version = 1\n[users.{USER}]\npassword = '{hash}'\ntokens = [\"{token}\"]\n[users.'b@c']\n"
    )
}

fn spoilt(dice: &mut Dice, tally: &mut Tally, sample: &str) -> String {
    let mut text = sample.into();
    (0..dice.changes()).for_each(|_| garble_text(dice, &mut text));
    tally.trying(&text);
    String::from_utf8_lossy(&text).into()
}

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    let file = users_file();
    for _ in 0..TEXTS {
        let rewritten = |text: &str| Users::parse(text).map(|users| users.to_text());
        let text = rewritten(&spoilt(dice, tally, &file));
        tally.count("users files", text.is_ok());
        assert!(text.iter().all(|text| rewritten(text).as_ref() == Ok(text)));

        let sample =
            dice.pick(&["https://store.example:2379/", "http://[::1]:80", "http://10.0.0.1"]);
        let url = spoilt(dice, tally, sample).parse::<Url>();
        tally.count("URLs", url.is_ok());
        if let Ok(url) = url {
            let again: Url = url.to_string().parse().expect("it reads what it writes");
            assert_eq!((again.host(), again.port(), &again), (url.host(), url.port(), &url));
        }
    }
}
