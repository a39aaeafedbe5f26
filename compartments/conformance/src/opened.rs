//! Frames as terms, with all that is sealed in them opened, for a failure to show.

use crate::harness::*;
use crate::notation::{Shaped, Term};

pub fn input(body: &[u8]) -> Term {
    let Some(input) = decode::<Input>(body) else { return undecodable(body) };
    match &input {
        Input::Execute(certificate, batch) => {
            let requests = Term::List(batch.requests.iter().map(|it| request(it)).collect());
            let batch = Term::named("", [("stamp", batch.stamp.term()), ("requests", requests)]);
            Term::named("Execute", [("", certificate.term()), ("", batch)])
        }
        Input::Read(bytes) => Term::named("Read", [("", request(bytes))]),
        Input::ImportRecord(sealed) => Term::named("ImportRecord", [("", record(sealed))]),
        _ => input.term(),
    }
}

/// What the keep of this identity wrote for `input`, which should be one frame.
pub fn output(written: &[u8], input: &[u8], identity: u8) -> Term {
    let Some(body) = decode::<Bytes>(written) else { return not_one_frame(written) };
    let Some(output) = decode::<Output>(&body) else { return undecodable(&body) };
    let requests = decode(input).map(|input| requests_in(&input)).unwrap_or_default();
    let answer = |answer: &Answer| {
        let request = requests.iter().find(|(digest, _)| *digest == answer.header.request);
        let reply = request.and_then(|(_, request)| request.reply(identity, answer));
        let reply = reply.map_or_else(|| sealed(&answer.ciphertext), |reply| reply.term());
        Term::named("", [("header", answer.header.term()), ("reply", reply)])
    };
    match &output {
        Output::Answered(answered) => Term::named("Answered", [("", answer(answered))]),
        Output::Executed(executed) => {
            let leaf =
                |it: &Bytes| decode::<Leaf>(it).map_or_else(|| undecodable(it), |it| it.term());
            let mut term = executed.term();
            for (label, opened) in [
                ("answers", Term::List(executed.answers.iter().map(answer).collect())),
                ("leaves", Term::List(executed.leaves.iter().map(leaf).collect())),
                ("record", record(&executed.record)),
            ] {
                *term.part(label).expect("a field of Executed") = opened;
            }
            Term::named("Executed", [("", term)])
        }
        _ => output.term(),
    }
}

pub fn hello(written: &[u8]) -> Term {
    let Some(body) = decode::<Bytes>(written) else { return not_one_frame(written) };
    decode::<Hello>(&body).map_or_else(|| undecodable(&body), |hello| hello.term())
}

/// The requests that decode, each with its digest.
pub fn requests_in(input: &Input) -> Vec<(Digest, Request)> {
    let requests = match input {
        Input::Execute(_, batch) => batch.requests.as_slice(),
        Input::Read(request) => std::slice::from_ref(request),
        _ => &[],
    };
    requests.iter().filter_map(|bytes| Some((request_digest(bytes), decode(bytes)?))).collect()
}

fn request(bytes: &[u8]) -> Term {
    if let Some(decision) = Decision::in_request(bytes) {
        return Term::named("Replace", [("", decision.term())]);
    }
    let Some(request) = decode::<Request>(bytes) else { return undecodable(bytes) };
    let mut term = request.term();
    if let Some(operations) = request.operations() {
        let brief = |operation: &Operation| match operation {
            Operation { acting_as: None, idempotency_key: None, action } => action.term(),
            _ => operation.term(),
        };
        *term.part("ciphertext").expect("a field of Request") =
            Term::List(operations.iter().map(brief).collect());
    }
    term
}

fn record(record: &Record) -> Term {
    let items = open_record(record).map_or_else(|| sealed(&record.ciphertext), |it| it.term());
    Term::named("", [("header", record.header.term()), ("items", items)])
}

fn sealed(bytes: &[u8]) -> Term {
    Term::named("does not unseal and decode", [("", Term::Bytes(bytes.into()))])
}

fn undecodable(bytes: &[u8]) -> Term {
    let start = hex::encode(&bytes[..bytes.len().min(40)]);
    Term::word(format!("{} bytes that do not decode, starting 0x{start}", bytes.len()))
}

fn not_one_frame(written: &[u8]) -> Term {
    let start = hex::encode(&written[..written.len().min(40)]);
    Term::word(match written.len() {
        0 => "nothing".into(),
        length => format!("{length} bytes that are not one frame, starting 0x{start}"),
    })
}
