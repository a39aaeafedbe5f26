//! A real gateway on loopback, in front of a real cluster, and the files and URLs that set one up.

mod exchange;
mod hosts;
mod samples;
mod settings;

use crate::mutation::{garble, garble_text, mutate_json, spoiled};
use crate::samples::founding::ROOT;
use crate::samples::requests::store_request;
use crate::{Dice, Tally};
use exchange::{Grpc, Request};
use serde_json::Value;
use settings::{PASSWORD, TOKEN, USER};
use splitbft_client::{Client, Config, Error};
use splitbft_gateway::{Gateway, Settings, StatusSource, Users};
use splitbft_kv::api;
use splitbft_wire::operation::{Action, Grant};
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

const REQUESTS: usize = 300;
const PATIENCE: Duration = Duration::from_secs(60);

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    settings::case(dice, tally);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime starts").block_on(async {
        let (cluster_id, addresses, hosts) = hosts::start(dice);
        let config = Config { timeout: PATIENCE, ..Config::new(cluster_id, addresses, ROOT) };
        tokio::select! {
            () = hosts => {}
            () = converse(dice, tally, &config) => {}
        }
    });
}

fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
    listener.set_nonblocking(true).expect("it is a socket");
    let address = listener.local_addr().expect("it is bound");
    (listener, address)
}

async fn converse(dice: &mut Dice, tally: &mut Tally, config: &Config) {
    let client = Client::connect(config).await.expect("the cluster is up");
    let (name, application) = (|| USER.into(), || api::APPLICATION.into());
    for action in [
        Action::AddPrincipal { name: name(), key: None },
        Action::Grant {
            name: name(),
            grant: Grant::Read { application: application(), prefix: vec![] },
        },
        Action::Grant {
            name: name(),
            grant: Grant::Write { application: application(), prefix: vec![] },
        },
    ] {
        client.perform(action.into()).await.expect("root may do it");
    }
    let users = Users::parse(&settings::users_file()).expect("the sample is read");
    let (users, (listener, address)) = (dice.percent(50).then_some(users), listen());
    let mut tokens = Vec::from_iter(users.as_ref().map(|_| TOKEN.to_owned()));
    let settings = Settings { tls: None, users, advertise: Vec::new(), sites: None };
    let status: StatusSource = Box::new(|| Box::pin(async { Ok(serde_json::json!({})) }));
    let gateway = Gateway::new(listener, settings, (client.clone(), config), status);
    let gateway = gateway.expect("it is on loopback");
    let talk = async {
        if !tokens.is_empty() {
            tokens.push(log_in(address).await);
        }
        let mut grpc = Grpc::connect(address).await;
        for _ in 0..REQUESTS {
            match dice.below(10) {
                0..7 => over_http(dice, tally, address, &tokens).await,
                7 | 8 => over_grpc(dice, tally, &mut grpc, tokens.first()).await,
                _ => to_the_store(dice, tally, &client).await,
            }
        }
    };
    tokio::select! {
        () = gateway.serve(std::future::pending()) => {}
        () = talk => {}
    }
}

async fn log_in(address: SocketAddr) -> String {
    let line =
        format!(r#"POST /v3/auth/authenticate | {{"name":"{USER}","password":"{PASSWORD}"}}"#);
    let (_, body) = Request::parse(&line).send(address).await;
    let answer: Value = serde_json::from_slice(&body).expect("it is JSON");
    answer["token"].as_str().expect("the password is right").into()
}

async fn over_http(dice: &mut Dice, tally: &mut Tally, address: SocketAddr, tokens: &[String]) {
    let (parser, samples) = dice.pick(&samples::HTTP);
    let mut request = Request::parse(dice.pick(samples));
    if !tokens.is_empty() {
        let (name, scheme) = dice.pick(&[("authorization", "Bearer "), ("token", "")]);
        request.headers.push((name.into(), format!("{scheme}{}", dice.pick(tokens)).into()));
    }
    // The others give the store something to find.
    let is_spoilt = dice.percent(90);
    (0..usize::from(is_spoilt) * dice.changes()).for_each(|_| spoil(dice, &mut request));
    tally.trying(&request.bytes());
    let (status, body) = request.send(address).await;
    if is_spoilt {
        tally.count(parser, status < 400);
    }
    assert_ne!(status, 500, "{}", body.escape_ascii());
    if !tokens.is_empty() && request.needs_credentials() {
        let shown = String::from_utf8_lossy(&request.bytes()).to_lowercase();
        if !tokens.iter().any(|token| shown.contains(token)) {
            assert!(status >= 400, "it served a request that has no token");
            tally.note("altered tokens refused");
        }
    }
}

fn spoil(dice: &mut Dice, request: &mut Request) {
    let header = dice.below(request.headers.len());
    match (dice.below(20), serde_json::from_slice(&request.body)) {
        (0, _) => request.method = dice.pick(&["GET", "HEAD", "PUT", "POST", "DELETE", "X"]).into(),
        (1, _) => {
            let (name, value) = dice.pick(&samples::HEADERS);
            request.headers.push((name.into(), value.into()));
        }
        (2..6, _) => garble_text(dice, &mut request.headers[header].1),
        (6..16, Ok(mut body)) => {
            mutate_json(dice, &mut body);
            request.body = body.to_string().into();
        }
        (14..18, _) if !request.body.is_empty() => garble_text(dice, &mut request.body),
        _ => {
            // Mostly the route is kept, and the key or the query is changed.
            let slashes = (1..).zip(&request.target).filter(|(_, byte)| **byte == b'/');
            let route = slashes.map(|(after, _)| after).nth(2).filter(|_| dice.percent(85));
            let mut rest = request.target.split_off(route.unwrap_or(0));
            garble_text(dice, &mut rest);
            request.target.extend(rest);
        }
    }
}

async fn over_grpc(dice: &mut Dice, tally: &mut Tally, grpc: &mut Grpc, token: Option<&String>) {
    let (method, sample) = dice.pick(&samples::GRPC);
    let mut messages: Vec<Value> = serde_json::from_str(sample).expect("the sample is JSON");
    for _ in 0..dice.changes() {
        let at = dice.below(messages.len());
        mutate_json(dice, &mut messages[at]);
    }
    let mut body = Vec::new();
    for mut message in messages.iter().map(exchange::protobuf) {
        if dice.percent(15) {
            garble(dice, &mut message);
        }
        body.extend([&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat());
    }
    if dice.percent(5) {
        garble(dice, &mut body);
    }
    tally.trying(&[method.as_bytes(), b" ", &body].concat());
    tally.count("gRPC calls", grpc.call(method, token, body).await);
}

/// The decoder runs natively, where it is fast, and then in the store itself.
async fn to_the_store(dice: &mut Dice, tally: &mut Tally, client: &Client) {
    let mut input = Vec::new();
    for _ in 0..30 {
        let sample = store_request(dice);
        input = [api::VERSION.to_le_bytes().into(), spoiled(dice, &sample)].concat();
        tally.trying(&input);
        let request = api::Request::decode(&input);
        assert!(request.iter().all(|request| request.encode() == input));
        tally.count("the store's requests", request.and_then(|it| it.check()).is_ok());
    }
    match client.execute(api::APPLICATION, input).await {
        Ok(response) => drop(api::Response::decode(&response.output).expect("it is the store's")),
        Err(Error::Refused(_)) => {}
        Err(error) => panic!("the store neither served nor refused it: {error}"),
    }
}
