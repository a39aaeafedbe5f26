use super::fixture::*;
use crate::codec::{TO_CLIENT, TO_HOST, TO_NODE};
use crate::connect::dial;
use crate::verifier::Verifier;
use crate::*;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

#[tokio::test]
async fn peers_learn_each_others_seats_and_exchange_frames() {
    let trust = trust(&policy());
    let (address, accepted) = listen(&identity(keeps(1)), &trust).await;
    let (listener, mut near) = connect_peer(&address, &identity(keeps(3)), &trust).await.unwrap();
    let Ok(Accepted::Peer(dialler, mut far)) = accepted.await.unwrap() else { panic!() };
    assert_eq!((listener.seat, dialler.seat), (1, 3));
    assert_eq!(dialler.evidence, keeps(3).map(|keep| keep.evidence));

    near.send(Bytes::from("ping")).await.unwrap();
    assert_eq!(far.next().await.unwrap().unwrap(), "ping");
    far.send(Bytes::from("pong")).await.unwrap();
    assert_eq!(near.next().await.unwrap().unwrap(), "pong");
}

#[tokio::test]
async fn a_host_sends_larger_frames_than_it_takes() {
    let trust = trust(&policy());
    let (address, accepted) = listen(&identity(keeps(2)), &trust).await;
    let (node, mut client) = connect_client(&address, &trust).await.unwrap();
    let Ok(Accepted::Client(mut host)) = accepted.await.unwrap() else { panic!() };
    assert_eq!(node.seat, 2);

    let (sent, answer) = tokio::join!(host.send(vec![7; TO_CLIENT].into()), client.next());
    sent.unwrap();
    assert_eq!(answer.unwrap().unwrap().len(), TO_CLIENT);
    let (sent, request) = tokio::join!(client.send(vec![7; TO_HOST].into()), host.next());
    sent.unwrap();
    assert_eq!(request.unwrap().unwrap().len(), TO_HOST);

    client.get_mut().write_u32_le(TO_HOST as u32 + 1).await.unwrap();
    client.get_mut().flush().await.unwrap();
    assert!(host.next().await.unwrap().is_err());
}

#[tokio::test]
async fn peers_on_different_rosters_do_not_connect() {
    let old = trust(&policy());
    let new = Trust::new(recovered(old.chain(), 0)).unwrap();
    let (address, accepted) = listen(&identity(keeps(1)), &new).await;
    let dialled = connect_peer(&address, &identity(keeps(3)), &old).await;
    for error in [dialled.unwrap_err(), accepted.await.unwrap().unwrap_err()] {
        assert!(matches!(error, Error::OtherRoster) && !error.is_trust_failure(), "{error}");
    }
}

#[tokio::test]
async fn a_blank_node_takes_no_peer() {
    let (address, accepted) = listen(&identity(keeps(1)), None).await;
    assert!(connect_peer(&address, &identity(keeps(3)), &trust(&policy())).await.is_err());
    assert!(matches!(accepted.await.unwrap(), Err(Error::OtherRoster)));
}

#[tokio::test]
async fn an_owner_gets_a_blank_nodes_evidence_and_may_send_only_bounded_frames() {
    let (address, accepted) = listen(&identity(keeps(9)), None).await;
    let (evidence, mut owner) = connect_owner(&address).await.unwrap();
    let Ok(Accepted::Owner(mut node)) = accepted.await.unwrap() else { panic!() };
    assert_eq!(evidence, keeps(9).map(|keep| keep.evidence));

    let (sent, offer) = tokio::join!(owner.send(vec![7; TO_NODE].into()), node.next());
    sent.unwrap();
    assert_eq!(offer.unwrap().unwrap().len(), TO_NODE);
    owner.get_mut().write_u32_le(TO_NODE as u32 + 1).await.unwrap();
    owner.get_mut().flush().await.unwrap();
    assert!(node.next().await.unwrap().is_err());
}

#[tokio::test]
async fn an_unknown_protocol_version_is_no_trust_failure() {
    let (address, accepted) = listen(&identity(keeps(0)), &trust(&policy())).await;
    let dialled = dial(&address, b"splitbft-client/2", None, Verifier::Anyone).await;
    for error in [dialled.unwrap_err(), accepted.await.unwrap().unwrap_err()] {
        assert!(matches!(error, Error::Protocol) && !error.is_trust_failure(), "{error}");
    }
}

#[tokio::test]
async fn bytes_that_are_not_tls_end_the_connection() {
    let (address, accepted) = listen(&identity(keeps(0)), &trust(&policy())).await;
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    assert!(matches!(accepted.await.unwrap(), Err(Error::Tls(_))));
}

#[tokio::test]
async fn silence_times_out_at_both_ends() {
    let trust = trust(&policy());
    let (address, accepted) = listen(&identity(keeps(0)), &trust).await;
    let _silent_dialler = TcpStream::connect(address).await.unwrap();
    let silent_listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let dialled = connect_client(&silent_listener.local_addr().unwrap().to_string(), &trust).await;
    for error in [dialled.unwrap_err(), accepted.await.unwrap().unwrap_err()] {
        assert!(matches!(error, Error::TimedOut) && !error.is_trust_failure(), "{error}");
    }
}
