//! A shop's orders. Each takes an item from the application `stock`, and is announced in the ledger.

use splitbft_app::{Application, Context, Response, method};

const STOCK: &str = "stock";

pub struct Orders;

splitbft_app::export_application!(Orders);

impl Application for Orders {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        let ("place", item) = method::split(input) else { return Self::query(context, input) };
        // Random, so that the ledger's readers learn nothing from an order's id.
        let id: String = context.random()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        let customer = context.caller().name;
        context.put(id.as_bytes(), &[item, b" for ", &customer].concat());
        context.publish(format!("order {id}").as_bytes());
        // Passing a refusal on undoes the order and its announcement too.
        context.call(STOCK, &method::join("take", item))?;
        Ok(id.into())
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        match method::split(input) {
            // Whoever may call this application can show any order, and the ledger lists the ids.
            ("show", id) => context.get(id).ok_or("there is no such order".into()),
            ("left", item) => context.query(STOCK, &method::join("count", item)),
            _ => {
                Err("the methods are `place ITEM`, which is no query, `show ID` and `left ITEM`"
                    .into())
            }
        }
    }
}
