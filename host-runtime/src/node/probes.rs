//! `/metrics`, `/livez` and `/readyz`, in plain HTTP on the node's one port.

use super::driver::{Inbound, Inbox};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::io;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

/// For a connection's first byte, and again for the one exchange in HTTP.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_HEAD: usize = 8 << 10;
const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Whether the caller begins as GET or HEAD does. TLS never begins with a letter.
pub async fn speaks_http(socket: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    timeout(PATIENCE, socket.peek(&mut first)).await??;
    Ok(matches!(&first, b"G" | b"H"))
}

pub async fn serve(socket: TcpStream, inbox: &Inbox) {
    let service = service_fn(|request| answer(request, inbox));
    let exchange = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(socket), service);
    let _ = timeout(PATIENCE, exchange).await;
}

/// Every answer comes from the driver's loop, so a node that is stuck is not live.
async fn answer(request: Request<Incoming>, inbox: &Inbox) -> Result<Response<String>, Infallible> {
    let (reply, reading) = oneshot::channel();
    let _ = inbox.send(Inbound::Probe(reply)).await;
    let Ok(reading) = reading.await else {
        return Ok(line(StatusCode::SERVICE_UNAVAILABLE, "restarting its keeps"));
    };
    Ok(match (request.uri().path(), reading.readiness()) {
        ("/metrics", _) => respond(StatusCode::OK, OPEN_METRICS, reading.to_open_metrics()),
        ("/livez", _) | ("/readyz", Ok(())) => line(StatusCode::OK, "ok"),
        ("/readyz", Err(cause)) => line(StatusCode::SERVICE_UNAVAILABLE, cause),
        _ => line(
            StatusCode::NOT_FOUND,
            "a node serves /metrics, /livez and /readyz; for the store, run `splitbft gateway`",
        ),
    })
}

fn line(status: StatusCode, text: &str) -> Response<String> {
    respond(status, TEXT, format!("{text}\n"))
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
