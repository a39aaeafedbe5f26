//! The one contract that parties call. It checks their roles, and drives the other two.

use splitbft_app::{Application, Context, Response, method, results};

const ACCOUNTS: &str = "accounts";
const RECEIVABLES: &str = "receivables";

pub struct Finance;

splitbft_app::export_application!(Finance);

impl Application for Finance {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        let party = party(context)?;
        match method::split(input) {
            ("issue", argument) => {
                let [_, holder, _] = method::words(argument, "ID SUPPLIER AMOUNT")?;
                if role(context, &party)? != b"buyer" || role(context, holder)? != b"supplier" {
                    return Err("a buyer issues a receivable to a supplier".into());
                }
                context.call(RECEIVABLES, input)
            }
            ("split", _) => context.call(RECEIVABLES, input),
            ("transfer", argument) => {
                let [_, holder] = method::words(argument, "ID PARTY")?;
                role(context, holder)?;
                context.call(RECEIVABLES, input)
            }
            ("settle", _) => {
                let payment = context.call(RECEIVABLES, input)?;
                // If the debtor lacks the cash, passing that on undoes the settlement too.
                context.call(ACCOUNTS, &method::join("pay", &payment))
            }
            ("statement", id) => {
                let statement = context.query(RECEIVABLES, &method::join("show", id))?;
                Ok(results::keep(context, &statement).into())
            }
            _ => Self::query(context, input),
        }
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        let party = party(context)?;
        match method::split(input).0 {
            "show" => context.query(RECEIVABLES, input),
            "account" => context.query(ACCOUNTS, &method::join("show", party.as_bytes())),
            _ => results::serve(context, input).unwrap_or_else(|| {
                Err("the methods are issue, split, transfer, settle, statement, show and account".into())
            }),
        }
    }
}

/// The others act for the origin, so no application may call this one in a party's name.
fn party(context: &mut impl Context) -> Result<String, &'static str> {
    let caller = context.caller();
    let name = Some(caller.name).filter(|name| *name == caller.origin);
    name.and_then(|name| name.try_into().ok()).ok_or("parties call this contract themselves")
}

fn role(context: &mut impl Context, party: &str) -> Response {
    context.query(ACCOUNTS, &method::join("role", party.as_bytes()))
}
