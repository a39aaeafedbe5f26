//! Who is owed what. The ledger shows each receivable's life, and neither its parties nor its amount.
//!
//! Only `finance` may call it, so it trusts the origin that `finance` passes on.

use splitbft_app::{Application, Context, Record, Response, method, record};

const MAX_ID: usize = 64;

record! {
    struct Receivable {
        #[public]
        id: String,
        #[public]
        parent: String,
        #[public]
        state: String,
        debtor: String,
        holder: String,
        amount: u64,
    }
}

pub struct Receivables;

splitbft_app::export_application!(Receivables);

impl Application for Receivables {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        match method::split(input) {
            ("issue", argument) => issue(context, method::words(argument, "ID HOLDER AMOUNT")?),
            ("split", argument) => split(context, method::words(argument, "ID NEW_ID AMOUNT")?),
            ("transfer", argument) => transfer(context, method::words(argument, "ID HOLDER")?),
            ("settle", argument) => settle(context, method::words(argument, "ID")?),
            _ => Self::query(context, input),
        }
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        let ("show", argument) = method::split(input) else {
            return Err("the methods are `issue`, `split`, `transfer`, `settle` and `show`".into());
        };
        let ([id], party) = (method::words(argument, "ID")?, party(context));
        let found =
            Receivable::load(context, id).filter(|it| it.holder == party || it.debtor == party);
        Ok(found.ok_or(format!("{party} is no party to {id}"))?.to_json().into())
    }
}

fn party(context: &mut impl Context) -> String {
    String::from_utf8_lossy(&context.caller().origin).into()
}

fn amount(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|amount| *amount > 0).ok_or("an amount is a whole number above 0")
}

fn create(context: &mut impl Context, receivable: &Receivable) -> Response {
    let id = &receivable.id;
    if id.len() > MAX_ID || Receivable::load(context, id).is_some() {
        return Err(format!("give a new id, of up to {MAX_ID} bytes").into());
    }
    receivable.save(context, id);
    Ok(id.as_str().into())
}

/// An unsettled one, in which `role` is the caller.
fn find(
    context: &mut impl Context,
    id: &str,
    role: fn(&Receivable) -> &str,
) -> Result<Receivable, String> {
    let party = party(context);
    let found =
        Receivable::load(context, id).filter(|it| role(it) == party && it.state != "settled");
    found.ok_or(format!("{party} cannot do that with {id}"))
}

fn issue(context: &mut impl Context, [id, holder, owed]: [&str; 3]) -> Response {
    let (id, holder, debtor, amount) = (id.into(), holder.into(), party(context), amount(owed)?);
    let (parent, state) = (String::new(), "issued".into());
    create(context, &Receivable { id, parent, state, debtor, holder, amount })
}

fn split(context: &mut impl Context, [id, new_id, part]: [&str; 3]) -> Response {
    let (mut whole, amount) = (find(context, id, |it| &it.holder)?, amount(part)?);
    if amount >= whole.amount {
        return Err("a part must be less than the whole".into());
    }
    (whole.amount, whole.state) = (whole.amount - amount, "split".into());
    whole.save(context, id);
    let (id, parent, state) = (new_id.into(), id.into(), "issued".into());
    create(context, &Receivable { id, parent, state, amount, ..whole })
}

fn transfer(context: &mut impl Context, [id, holder]: [&str; 2]) -> Response {
    let held = find(context, id, |it| &it.holder)?;
    Receivable { holder: holder.into(), state: "transferred".into(), ..held }.save(context, id);
    Ok(id.into())
}

/// Returns the payment that is due, as `accounts` takes it.
fn settle(context: &mut impl Context, [id]: [&str; 1]) -> Response {
    let owed = Receivable { state: "settled".into(), ..find(context, id, |it| &it.debtor)? };
    owed.save(context, id);
    Ok(format!("{} {} {}", owed.debtor, owed.holder, owed.amount).into())
}
