//! The dialling end. Each call takes a `host:port`, and gives up after five seconds.

use crate::codec::{self, FROM_NODE, TO_CLIENT, TO_HOST, TO_NODE, TO_PEER, next_frame};
use crate::verifier::{Verifier, accepted_node, presented_evidence};
use crate::{Channel, Error, Identity, Node, Trust, tls};
use futures_util::SinkExt;
use splitbft_evidence::Evidence;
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
        let roster = trust.chain().last().hash;
        // In TLS 1.3 the dialler finishes first. This frame tells it that it has passed.
        let theirs = next_frame(&mut channel).await?;
        channel.send(roster.to_vec().into()).await?;
        if theirs[..] == roster { Ok((node, channel)) } else { Err(Error::OtherRoster) }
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

/// Opens a channel to any node, seated or not, for `ToNode` and `FromNode`.
///
/// The evidence is bound to this channel, but no policy has judged it.
pub async fn connect_owner(address: &str) -> Result<([Evidence; 3], Channel), Error> {
    tls::in_time(async {
        let stream = dial(address, tls::OWNER, None, Verifier::Bound).await?;
        let evidence = presented_evidence(stream.get_ref().1)?;
        Ok((evidence, codec::channel(stream, FROM_NODE, TO_NODE)))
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
