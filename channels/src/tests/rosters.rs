use super::fixture::*;
use crate::codec::{self, STEP, next_frame};
use crate::*;
use futures_util::SinkExt;
use rustls::server::NoClientAuth;
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::encode;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// Fetches from a node that is on `line` and holds no seat.
async fn fetch(line: &Chain, known: Option<&Chain>) -> Chain {
    let (address, accepted) = listen(&identity(keeps(9)), &Trust::new(line.clone()).unwrap()).await;
    let fetched = fetch_chain(&address, known).await.unwrap();
    assert!(matches!(accepted.await.unwrap(), Ok(Accepted::RosterServed)));
    fetched
}

/// Fetches from a node that sends these steps, whatever it is asked.
async fn fetch_steps(steps: &[&Step]) -> Result<Chain, Error> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let config = tls::server(&[tls::ROSTER], &identity(keeps(9)), Arc::new(NoClientAuth)).unwrap();
    let serve = async {
        let stream = TlsAcceptor::from(config).accept(listener.accept().await?.0).await?;
        let mut channel = codec::channel(stream, STEP, STEP);
        next_frame(&mut channel).await?;
        for frame in steps.iter().map(encode).chain([Vec::new()]) {
            channel.send(frame.into()).await?;
        }
        Ok::<_, Error>(channel)
    };
    tokio::join!(serve, fetch_chain(&address, None)).1
}

#[tokio::test]
async fn a_caller_gets_the_whole_line_or_only_what_follows_its_last_roster() {
    let second = recovered(&genesis(&policy()), 5);
    let line = recovered(&recovered(&second, 6), 7);
    assert_eq!(fetch(&line, None).await, line);
    let anchor = Chain::anchored(second.last().step.clone()).unwrap();
    assert_eq!(fetch(&line, Some(&anchor)).await.epochs(), &line.epochs()[1..]);
    assert_eq!(fetch(&line, Some(&line)).await, line);
}

#[tokio::test]
async fn a_node_that_is_behind_or_on_another_line_gives_its_own() {
    let first = genesis(&policy());
    let (known, rival) = (recovered(&first, 5), recovered(&first, 4));
    assert_eq!(fetch(&first, Some(&known)).await, first);
    assert_eq!(fetch(&rival, Some(&known)).await, rival);
}

#[tokio::test]
async fn a_blank_node_says_so() {
    let (address, _accepted) = listen(&identity(keeps(9)), None).await;
    let error = fetch_chain(&address, None).await.unwrap_err();
    assert!(matches!(error, Error::Blank) && !error.is_trust_failure(), "{error}");
}

#[tokio::test]
async fn a_line_that_is_altered_rootless_or_repeats_itself_is_refused() {
    let chain = genesis(&policy());
    let (first, second) = (&*chain.first().step, &recovery(&chain, 5));
    assert_eq!(fetch_steps(&[first, second]).await.unwrap().rank(), (1, 1));

    let (mut unapproved, mut other_policy) = (second.clone(), first.clone());
    unapproved.decision.roster.quota += 1;
    other_policy.decision.policy.push(b' ');
    let lines: [&[&Step]; 4] =
        [&[first, &unapproved], &[&other_policy], &[second], &[first, second, second]];
    for line in lines {
        let fetched = fetch_steps(line).await;
        assert!(matches!(fetched, Err(Error::Distrusted(Distrust::Roster(_)))), "{fetched:?}");
    }
}
