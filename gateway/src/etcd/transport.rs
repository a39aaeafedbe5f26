//! Runs one method for a gRPC or a JSON client.

use crate::call::Call;
use crate::failure::Failure;
use crate::limits::MAX_SMALL_BODY;
use crate::monitor::OpenStream;
use crate::route::{self, Protocol, Request, Response};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt, future};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::marker::PhantomData;
use tonic::Status;
use tonic::codec::{BufferSettings, Codec};
use tonic::server::Grpc;
use tonic_prost::ProstCodec;
use tower::service_fn;

/// The messages in the JSON body of one stream.
const MAX_JSON_MESSAGES: usize = 1024;

pub type Messages<T> = BoxStream<'static, Result<T, Status>>;

pub trait Message: prost::Message + Default + Serialize + DeserializeOwned + 'static {}
impl<T: prost::Message + Default + Serialize + DeserializeOwned + 'static> Message for T {}

pub struct Exchange {
    pub call: Call,
    pub request: Request,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Chunk<T> {
    Result(T),
    Error(Value),
}

/// tonic would give every request and every response 8 KiB to start with, and most are far shorter.
struct SmallBuffers<R, Q>(PhantomData<(R, Q)>);

fn small_buffers() -> BufferSettings {
    BufferSettings::new(256, 32 * 1024)
}

impl<R: Message, Q: Message> Codec for SmallBuffers<R, Q> {
    type Encode = R;
    type Decode = Q;
    type Encoder = <ProstCodec<R, Q> as Codec>::Encoder;
    type Decoder = <ProstCodec<R, Q> as Codec>::Decoder;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<R, Q>::raw_encoder(small_buffers())
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstCodec::<R, Q>::raw_decoder(small_buffers())
    }
}

impl Exchange {
    pub async fn unary<Q: Message, R: Message, F: Future<Output = Result<R, Failure>>>(
        self,
        method: fn(Call, Q) -> F,
    ) -> Result<Response, Failure> {
        let Self { call, request } = self;
        let (head, body) = request.into_parts();
        let body = call.read_body(body).await?;
        if call.visit.protocol == Protocol::Grpc {
            let service = service_fn(|request: tonic::Request<Q>| {
                let result = method(call.clone(), request.into_inner());
                async { Ok::<_, Status>(tonic::Response::new(result.await?)) }
            });
            let request = http::Request::from_parts(head, route::whole(body));
            return Ok(Grpc::new(SmallBuffers(PhantomData)).unary(service, request).await);
        }
        let request = parse_json(&body, 1)?.pop().unwrap_or_default();
        drop(body);
        Ok(route::respond_json(&method(call, request).await?))
    }

    /// A JSON client sends all its messages first.
    pub async fn streaming<Q: Message, R: Message>(
        self,
        method: fn(Call, Messages<Q>) -> Messages<R>,
    ) -> Result<Response, Failure> {
        let Self { call, request } = self;
        let method = move |call: Call, requests: Messages<Q>| {
            let mut open = OpenStream::new(&call);
            method(call, requests).inspect_err(move |status| open.end_with(status))
        };
        if call.visit.protocol == Protocol::Grpc {
            let service = service_fn(|request: tonic::Request<tonic::Streaming<Q>>| {
                let responses = method(call.clone(), request.into_inner().boxed());
                future::ok::<_, Status>(tonic::Response::new(responses))
            });
            let grpc = Grpc::new(ProstCodec::default());
            return Ok(grpc
                .max_decoding_message_size(MAX_SMALL_BODY)
                .streaming(service, request)
                .await);
        }
        let requests = parse_json(&call.read_body(request.into_body()).await?, MAX_JSON_MESSAGES)?;
        let responses = method(call, stream::iter(requests).map(Ok).boxed()).map(|response| {
            let error = |status| Chunk::Error(super::status::to_json(&status));
            route::json_line(&response.map_or_else(error, Chunk::Result))
        });
        Ok(route::respond("application/json", route::chunks(responses)))
    }
}

fn parse_json<Q: Message>(body: &[u8], limit: usize) -> Result<Vec<Q>, Failure> {
    let values = serde_json::Deserializer::from_slice(route::without_bom(body)).into_iter();
    let messages = values.take(limit + 1).map(|value| {
        let mut value = value?;
        drop_nulls(&mut value);
        serde_json::from_value(value)
    });
    match messages.collect::<Result<Vec<Q>, _>>() {
        Ok(all) if all.len() <= limit => Ok(all),
        Ok(_) => Err(Failure::BadRequest(format!(
            "the body has more than its limit of {limit} messages"
        ))),
        Err(error) => {
            Err(Failure::BadRequest(format!("the body is not valid: {:.500}", error.to_string())))
        }
    }
}

/// Protobuf's JSON takes null for a field that is absent. The parser has bounded the depth.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
