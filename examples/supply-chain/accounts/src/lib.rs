//! The parties and their cash. Nothing here is public, and only `finance` and admins may call it.

use splitbft_app::{Access, Application, Context, Record, Response, method, record};

record! {
    struct Account { party: String, role: String, cash: u64 }
}

pub struct Accounts;

splitbft_app::export_application!(Accounts);

impl Application for Accounts {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        match method::split(input) {
            ("open", argument) => open(context, method::words(argument, "PARTY ROLE CASH")?),
            ("pay", argument) => pay(context, method::words(argument, "FROM TO AMOUNT")?),
            _ => Self::query(context, input),
        }
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        let (name, argument) = method::split(input);
        let [party] = method::words(argument, "PARTY")?;
        match name {
            "role" => Ok(find(context, party)?.role.into()),
            "show" => Ok(find(context, party)?.to_json().into()),
            _ => Err("the methods are `open`, `pay`, `role` and `show`".into()),
        }
    }
}

fn find(context: &mut impl Context, party: &str) -> Result<Account, String> {
    Account::load(context, party).ok_or_else(|| format!("{party} has no account"))
}

/// This makes money, so it takes a grant that `finance` lacks.
fn open(context: &mut impl Context, [party, role, cash]: [&str; 3]) -> Response {
    if !context.covers_key(Access::Write, party.as_bytes()) {
        return Err("opening an account takes a grant to write it".into());
    } else if !["buyer", "supplier", "bank"].contains(&role) {
        return Err("a role is buyer, supplier or bank".into());
    } else if find(context, party).is_ok() {
        return Err(format!("{party} has an account already").into());
    }
    let cash = cash.parse().or(Err("cash is a whole number"))?;
    Account { party: party.into(), role: role.into(), cash }.save(context, party);
    Ok("opened".into())
}

fn pay(context: &mut impl Context, [from, to, amount]: [&str; 3]) -> Response {
    let amount = amount.parse().or(Err("an amount is a whole number"))?;
    let mut payer = find(context, from)?;
    payer.cash = payer.cash.checked_sub(amount).ok_or(format!("{from} lacks the cash"))?;
    payer.save(context, from);
    let mut payee = find(context, to)?;
    payee.cash = payee.cash.checked_add(amount).ok_or(format!("{to} can hold no more"))?;
    payee.save(context, to);
    Ok("paid".into())
}
