//! Sends a request as it is, over HTTP/1.1 or gRPC. Each must get an answer.

use prost::encoding::encode_varint;
use serde_json::Value;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// A watch never ends, so it is left once it has been silent for this long.
const SILENCE: Duration = Duration::from_millis(3);

pub struct Request {
    pub method: String,
    pub target: Vec<u8>,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn parse(sample: &str) -> Self {
        let parts: Vec<_> = sample.split(" | ").collect();
        let [line, headers @ .., body] = &parts[..] else { panic!("{sample} has no body") };
        let (method, target) = line.split_once(' ').expect("it has a target");
        let host = (!sample.contains("host: ")).then_some(&"host: localhost");
        let headers = headers.iter().chain(host).filter_map(|header| header.split_once(": "));
        let headers = headers.map(|(name, value)| (name.into(), value.into())).collect();
        Self { method: method.into(), target: target.into(), headers, body: (*body).into() }
    }

    pub fn needs_credentials(&self) -> bool {
        let routes = ["/v1/kv", "/v1/txn", "/v1/watch", "/v1/status", "/v3/kv", "/v3/lease"];
        routes.iter().any(|route| self.target.starts_with(route.as_bytes()))
    }

    /// The lines and the length are always right: hyper reads those, and would wait for more.
    pub fn bytes(&self) -> Vec<u8> {
        let first = [self.method.as_bytes(), b" ", &self.target, b" HTTP/1.1"].concat();
        let length = format!("content-length: {}", self.body.len()).into_bytes();
        let headers = self.headers.iter().map(|(name, it)| [name.as_bytes(), b": ", it].concat());
        let mut bytes = Vec::new();
        for line in [first, length].into_iter().chain(headers).chain([Vec::new()]) {
            bytes.extend(line.iter().filter(|byte| !b"\r\n".contains(byte)).chain(b"\r\n"));
        }
        [bytes, self.body.clone()].concat()
    }

    /// Returns the status, and the body unless it is a stream. One that says it is JSON must be.
    pub async fn send(&self, address: SocketAddr) -> (u16, Vec<u8>) {
        let socket = TcpStream::connect(address).await.expect("the gateway listens");
        // Otherwise each request would hold a port for a minute.
        socket.set_zero_linger().expect("it is a socket");
        let mut socket = BufReader::new(socket);
        // The gateway may refuse a request and hang up before it has all of it.
        let _ = socket.write_all(&self.bytes()).await;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let read = socket.read_line(&mut head).await;
            assert!(matches!(read, Ok(1..)), "the gateway hung up after {head:?}: {read:?}");
        }
        let field = |name| Some(head.split_once(name)?.1.split_once('\r')?.0);
        let length = field("\ncontent-length: ").filter(|_| self.method != "HEAD");
        let mut body = vec![0; length.map_or(0, |it| it.parse().expect("it is a number"))];
        socket.read_exact(&mut body).await.expect("the body is whole");
        if !body.is_empty() && field("\ncontent-type: ").is_some_and(|it| it.ends_with("json")) {
            let unread = serde_json::from_slice::<&serde_json::value::RawValue>(&body).err();
            assert!(unread.is_none(), "{unread:?} in {}", body.escape_ascii());
        }
        if field("\ntransfer-encoding: ").is_some() {
            while let Ok(Ok(1..)) = timeout(SILENCE, socket.read(&mut [0; 4096])).await {}
        }
        (head["HTTP/1.1 ".len()..][..3].parse().expect("it has a status"), body)
    }
}

pub struct Grpc(h2::client::SendRequest<std::io::Cursor<Vec<u8>>>);

impl Grpc {
    pub async fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).await.expect("the gateway listens");
        socket.set_nodelay(true).expect("it is a socket");
        let handshake = h2::client::Builder::new().handshake(socket).await;
        let (sender, connection) = handshake.expect("it speaks HTTP/2");
        tokio::spawn(connection);
        Self(sender)
    }

    /// Returns whether a message came back.
    pub async fn call(&mut self, method: &str, token: Option<&String>, body: Vec<u8>) -> bool {
        let request = http::Request::post(format!("http://localhost/etcdserverpb.{method}"))
            .header("content-type", "application/grpc")
            .header("token", token.map_or("", String::as_str));
        let mut sender = self.0.clone().ready().await.expect("the connection lasts");
        let sent = sender.send_request(request.body(()).expect("it is well formed"), false);
        let (response, mut stream) = sent.expect("the connection lasts");
        stream.send_data(std::io::Cursor::new(body), true).expect("the stream is open");
        let mut answer = response.await.expect("the gateway answers").into_body();
        let mut has_message = false;
        while let Ok(Some(Ok(data))) = timeout(SILENCE, answer.data()).await {
            has_message |= !data.is_empty();
            answer.flow_control().release_capacity(data.len()).expect("it was received");
        }
        has_message
    }
}

/// Encodes an object whose names are field numbers. A list is a repeated field.
pub fn protobuf(message: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, field) in message.as_object().into_iter().flatten() {
        let tag = name.parse::<u64>().unwrap_or(0) << 3;
        for value in field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice) {
            let number = value.as_u64().or(value.as_i64().map(i64::cast_unsigned));
            if let Some(number) = number.or(value.as_bool().map(u64::from)) {
                [tag, number].into_iter().for_each(|it| encode_varint(it, &mut bytes));
            } else {
                let content = value.as_str().map_or_else(|| protobuf(value), Vec::from);
                [tag | 2, content.len() as u64]
                    .into_iter()
                    .for_each(|it| encode_varint(it, &mut bytes));
                bytes.extend(content);
            }
        }
    }
    bytes
}
