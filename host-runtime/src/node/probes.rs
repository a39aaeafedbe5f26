//! `/metrics`, `/livez` and `/readyz`, in plain HTTP on the node's one port.

use super::driver::{Inbound, Inbox};
use super::metrics::{Reading, Tallies};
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

pub async fn serve(socket: TcpStream, driver: Option<&Inbox>, tallies: &Tallies) {
    let service = service_fn(|request| async move {
        let reading = ask(driver).await.unwrap_or_else(|| Reading::without_keeps(tallies.clone()));
        Ok::<_, Infallible>(answer(&request, &reading))
    });
    let exchange = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(socket), service);
    let _ = timeout(PATIENCE, exchange).await;
}

/// A driver that is stuck gives no answer, and its node is then not live.
async fn ask(driver: Option<&Inbox>) -> Option<Reading> {
    let (reply, reading) = oneshot::channel();
    driver?.send(Inbound::Probe(reply)).await.ok()?;
    reading.await.ok()
}

fn answer(request: &Request<Incoming>, reading: &Reading) -> Response<String> {
    match (request.uri().path(), reading.readiness()) {
        ("/metrics", _) => respond(StatusCode::OK, OPEN_METRICS, reading.to_open_metrics()),
        ("/livez", _) | ("/readyz", Ok(())) => line(StatusCode::OK, "ok"),
        ("/readyz", Err(cause)) => line(StatusCode::SERVICE_UNAVAILABLE, cause),
        _ => line(
            StatusCode::NOT_FOUND,
            "a node serves /metrics, /livez and /readyz; for the store, run `splitbft gateway`",
        ),
    }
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
