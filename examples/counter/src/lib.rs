//! A counter. `increment` returns the new count as text, and `get` the present one.

use splitbft_app::{Application, Context, Response, method};

pub struct Counter;

splitbft_app::export_application!(Counter);

impl Application for Counter {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        if method::split(input).0 == "increment" {
            let next = count(context) + 1;
            context.put(b"count", &next.to_le_bytes());
            return Ok(next.to_string().into());
        }
        Self::query(context, input)
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        match method::split(input).0 {
            "get" => Ok(count(context).to_string().into()),
            _ => Err("the methods are `increment`, which is no query, and `get`".into()),
        }
    }
}

fn count(context: &mut impl Context) -> u64 {
    context.get(b"count").and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes)
}
