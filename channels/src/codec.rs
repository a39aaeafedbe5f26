//! Frames on a channel: a little-endian `u32` length, and that many bytes.

use crate::Error;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use splitbft_evidence::MAX_POLICY;
use splitbft_wire::limits::{MAX_ANSWER, MAX_FRAME, MAX_REQUEST};
use std::io;
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;
use tokio_util::codec::{Decoder, Encoder, Framed, LengthDelimitedCodec};

const ENVELOPE: usize = 1024;
pub(crate) const TO_HOST: usize = MAX_REQUEST + ENVELOPE;
/// An encoded `ToClient`: an answer, or some of the ledger's leaves with their proof.
pub(crate) const TO_CLIENT: usize = 16 << 20;
const _: () = assert!(MAX_ANSWER + ENVELOPE <= TO_CLIENT);
/// An encoded `ToNode`. A long chain is offered in parts.
pub(crate) const TO_NODE: usize = MAX_REQUEST + ENVELOPE;
pub(crate) const FROM_NODE: usize = MAX_FRAME + ENVELOPE;
pub(crate) const TO_PEER: usize = MAX_FRAME + ENVELOPE;
/// The largest roster, with its proof and wraps, is under 64 KiB.
pub(crate) const STEP: usize = MAX_POLICY + 64 * 1024;

/// A stream of `BytesMut` frames, and a sink of `Bytes`.
pub type Channel = Framed<TlsStream<TcpStream>, Codec>;

/// A [`LengthDelimitedCodec`] with its own limit for each direction, so that a host
/// can send large answers without taking requests as large.
#[derive(Clone, Debug)]
pub struct Codec {
    incoming: LengthDelimitedCodec,
    outgoing: LengthDelimitedCodec,
}

pub(crate) fn channel(
    stream: impl Into<TlsStream<TcpStream>>,
    incoming: usize,
    outgoing: usize,
) -> Channel {
    let limited =
        |limit| LengthDelimitedCodec::builder().little_endian().max_frame_length(limit).new_codec();
    Framed::new(stream.into(), Codec { incoming: limited(incoming), outgoing: limited(outgoing) })
}

pub(crate) async fn next_frame(channel: &mut Channel) -> Result<BytesMut, Error> {
    Ok(channel.next().await.unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))?)
}

impl Decoder for Codec {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        self.incoming.decode(buffer)
    }
}

impl Encoder<Bytes> for Codec {
    type Error = io::Error;

    fn encode(&mut self, frame: Bytes, buffer: &mut BytesMut) -> io::Result<()> {
        self.outgoing.encode(frame, buffer)
    }
}
