//! The listening end. One port serves peers, clients and the roster fetch.

use crate::codec::{self, CHAIN, TO_CLIENT, TO_HOST, TO_PEER};
use crate::verifier::{Verifier, accepted_node};
use crate::{Channel, Error, Identity, Node, Trust, tls};
use bytes::Bytes;
use futures_util::SinkExt;
use rustls::ServerConfig;
use rustls::server::NoClientAuth;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "each is matched once, right after a handshake")]
pub enum Accepted {
    Peer(Node, Channel),
    /// Anyone at all: Execution authenticates each request.
    Client(Channel),
    RosterServed,
}

#[derive(Clone, Debug)]
pub struct Acceptor {
    /// Demands a certificate, and is the only one that offers the peer protocol.
    peers: Arc<ServerConfig>,
    public: Arc<ServerConfig>,
    trust: Trust,
    chain: Bytes,
}

impl Acceptor {
    pub fn new(identity: &Identity, trust: &Trust) -> Result<Self, Error> {
        Ok(Self {
            peers: tls::server(&[tls::PEER], identity, Arc::new(Verifier::Seated(trust.clone())))?,
            public: tls::server(&[tls::CLIENT, tls::ROSTER], identity, Arc::new(NoClientAuth))?,
            trust: trust.clone(),
            chain: trust.to_chain().into(),
        })
    }

    /// Runs one handshake, for at most five seconds.
    pub async fn accept(&self, socket: TcpStream) -> Result<Accepted, Error> {
        tls::in_time(self.handshake(socket)).await
    }

    async fn handshake(&self, socket: TcpStream) -> Result<Accepted, Error> {
        socket.set_nodelay(true)?;
        let start = LazyConfigAcceptor::new(Default::default(), socket).await?;
        let is_peer =
            start.client_hello().alpn().into_iter().flatten().any(|name| name == tls::PEER);
        let config = if is_peer { &self.peers } else { &self.public };
        let stream = start.into_stream(config.clone()).await?;
        match stream.get_ref().1.alpn_protocol() {
            Some(tls::PEER) => {
                let node = accepted_node(stream.get_ref().1, &self.trust)?;
                let mut channel = codec::channel(stream, TO_PEER, TO_PEER);
                // In TLS 1.3 the dialler finishes first. This tells it that it has passed.
                channel.send(Bytes::new()).await?;
                Ok(Accepted::Peer(node, channel))
            }
            Some(tls::CLIENT) => Ok(Accepted::Client(codec::channel(stream, TO_HOST, TO_CLIENT))),
            Some(tls::ROSTER) => {
                let mut channel = codec::channel(stream, 0, CHAIN);
                // A client hangs up as soon as any node has answered, which is no fault.
                let _ = channel.send(self.chain.clone()).await;
                let _ = channel.close().await;
                Ok(Accepted::RosterServed)
            }
            _ => Err(Error::Protocol),
        }
    }
}
