//! The dialling end. Each call takes a `host:port`, and gives up after five seconds.

use crate::codec::{self, CHAIN, TO_CLIENT, TO_HOST, TO_PEER};
use crate::verifier::{Verifier, accepted_node};
use crate::{Channel, Error, Identity, Node, Trust, tls};
use bytes::BytesMut;
use futures_util::StreamExt;
use splitbft_wire::Digest;
use std::io;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

/// Opens a channel between two nodes. It returns once each has accepted the other.
pub async fn connect_peer(
    address: &str,
    identity: &Identity,
    trust: &Trust,
) -> Result<(Node, Channel), Error> {
    tls::in_time(async {
        let verifier = Verifier::Seated(trust.clone());
        let stream = dial(address, tls::PEER, Some(identity), verifier).await?;
        let node = accepted_node(stream.get_ref().1, trust)?;
        let mut channel = codec::channel(stream, TO_PEER, TO_PEER);
        if !first_frame(&mut channel).await?.is_empty() {
            return Err(Error::Protocol);
        }
        Ok((node, channel))
    })
    .await
}

pub async fn connect_client(address: &str, trust: &Trust) -> Result<(Node, Channel), Error> {
    tls::in_time(async {
        let stream = dial(address, tls::CLIENT, None, Verifier::Seated(trust.clone())).await?;
        let node = accepted_node(stream.get_ref().1, trust)?;
        Ok((node, codec::channel(stream, TO_CLIENT, TO_HOST)))
    })
    .await
}

/// Fetches the roster and policy from any node, and checks them against `cluster_id`.
pub async fn fetch_trust(address: &str, cluster_id: &Digest) -> Result<Trust, Error> {
    tls::in_time(async {
        let stream = dial(address, tls::ROSTER, None, Verifier::Anyone).await?;
        let chain = first_frame(&mut codec::channel(stream, CHAIN, 0)).await?;
        Trust::from_chain(&chain, cluster_id)
    })
    .await
}

pub(crate) async fn dial(
    address: &str,
    protocol: &[u8],
    identity: Option<&Identity>,
    verifier: Verifier,
) -> Result<TlsStream<TcpStream>, Error> {
    let connector = TlsConnector::from(tls::client(protocol, identity, verifier)?);
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    // rustls wants a name, but a node is known by its evidence alone.
    let stream = connector.connect(socket.peer_addr()?.ip().into(), socket).await?;
    if stream.get_ref().1.alpn_protocol() != Some(protocol) {
        return Err(Error::Protocol);
    }
    Ok(stream)
}

async fn first_frame(channel: &mut Channel) -> io::Result<BytesMut> {
    channel.next().await.ok_or(io::ErrorKind::UnexpectedEof)?
}
