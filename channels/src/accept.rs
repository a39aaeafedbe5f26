//! The listening end. One port serves peers, clients, owners and the roster fetch.

use crate::codec::{self, FROM_NODE, STEP, TO_CLIENT, TO_HOST, TO_NODE, TO_PEER, next_frame};
use crate::verifier::{Verifier, accepted_node};
use crate::{Channel, Error, Identity, Node, Trust, rosters, tls};
use futures_util::SinkExt;
use rustls::ServerConfig;
use rustls::server::NoClientAuth;
use splitbft_wire::Digest;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "each is matched once, right after a handshake")]
pub enum Accepted {
    /// A node that is seated in the same roster, and is on it too.
    Peer(Node, Channel),
    /// Anyone at all: Execution authenticates each request.
    Client(Channel),
    /// Anyone at all: what an owner may do rests on its signatures.
    Owner(Channel),
    RosterServed,
}

#[derive(Clone, Debug)]
pub struct Acceptor {
    /// The only one that offers the peer protocol. With a roster, it demands a certificate.
    peers: Arc<ServerConfig>,
    public: Arc<ServerConfig>,
    trust: Option<Trust>,
}

impl Acceptor {
    /// A blank node has no `trust`. It takes no peers, and has no rosters to serve.
    pub fn new(identity: &Identity, trust: Option<&Trust>) -> Result<Self, Error> {
        let anyone = Arc::new(NoClientAuth);
        let peers = match trust {
            Some(trust) => {
                tls::server(&[tls::PEER], identity, Arc::new(Verifier::Seated(trust.clone())))
            }
            None => tls::server(&[tls::PEER], identity, anyone.clone()),
        };
        let public = tls::server(&[tls::CLIENT, tls::OWNER, tls::ROSTER], identity, anyone)?;
        Ok(Self { peers: peers?, public, trust: trust.cloned() })
    }

    /// Runs one handshake, and answers a roster fetch itself. Each step has five seconds.
    pub async fn accept(&self, socket: TcpStream) -> Result<Accepted, Error> {
        let stream = tls::in_time(self.handshake(socket)).await?;
        match stream.get_ref().1.alpn_protocol() {
            Some(tls::PEER) => tls::in_time(self.greet(stream)).await,
            Some(tls::CLIENT) => Ok(Accepted::Client(codec::channel(stream, TO_HOST, TO_CLIENT))),
            Some(tls::OWNER) => Ok(Accepted::Owner(codec::channel(stream, TO_NODE, FROM_NODE))),
            Some(tls::ROSTER) => {
                let channel = codec::channel(stream, size_of::<Digest>(), STEP);
                rosters::serve(channel, self.trust.as_ref().map(Trust::chain)).await;
                Ok(Accepted::RosterServed)
            }
            _ => Err(Error::Protocol),
        }
    }

    async fn handshake(&self, socket: TcpStream) -> Result<TlsStream<TcpStream>, Error> {
        socket.set_nodelay(true)?;
        let start = LazyConfigAcceptor::new(Default::default(), socket).await?;
        let is_peer =
            start.client_hello().alpn().into_iter().flatten().any(|name| name == tls::PEER);
        let config = if is_peer { &self.peers } else { &self.public };
        Ok(start.into_stream(config.clone()).await?)
    }

    /// Peers swap their rosters' hashes, since a seat's number means nothing under another.
    async fn greet(&self, stream: TlsStream<TcpStream>) -> Result<Accepted, Error> {
        let trust = self.trust.as_ref().ok_or(Error::OtherRoster)?;
        let node = accepted_node(stream.get_ref().1, trust)?;
        let mut channel = codec::channel(stream, TO_PEER, TO_PEER);
        let roster = trust.chain().last().hash;
        channel.send(roster.to_vec().into()).await?;
        if next_frame(&mut channel).await?[..] != roster {
            return Err(Error::OtherRoster);
        }
        Ok(Accepted::Peer(node, channel))
    }
}
