//! What a shop has left. It checks its callers' grants item by item, as `kv` does key by key.

use splitbft_app::{Access, Application, Context, Response, method};

pub struct Stock;

splitbft_app::export_application!(Stock);

impl Application for Stock {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        let ("take", item) = method::split(input) else { return Self::query(context, input) };
        require(context, Access::Write, item)?;
        let left = count(context, item).checked_sub(1).ok_or("sold out")?;
        context.put(item, &left.to_le_bytes());
        Ok(left.to_string().into())
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        let ("count", item) = method::split(input) else {
            return Err("the methods are `take ITEM`, which is no query, and `count ITEM`".into());
        };
        require(context, Access::Read, item)?;
        Ok(count(context, item).to_string().into())
    }

    /// Each deploy adds a delivery, like `tea=3 cups=2`. A mistake in it undoes the items before.
    fn migrate(context: &mut impl Context, delivery: &[u8]) -> Result<(), Vec<u8>> {
        for word in str::from_utf8(delivery).or(Err("a delivery is text"))?.split_whitespace() {
            let mistake = || format!("`{word}` is not ITEM=COUNT");
            let (item, added) = word.split_once('=').ok_or_else(mistake)?;
            let added: u64 = added.parse().map_err(|_| mistake())?;
            let total = count(context, item.as_bytes()).saturating_add(added);
            context.put(item.as_bytes(), &total.to_le_bytes());
        }
        Ok(())
    }
}

fn require(context: &mut impl Context, access: Access, item: &[u8]) -> Result<(), Vec<u8>> {
    if context.covers_key(access, item) {
        return Ok(());
    }
    Err([&context.caller().name, &b" has no grant for "[..], item].concat())
}

fn count(context: &mut impl Context, item: &[u8]) -> u64 {
    context.get(item).and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes)
}
