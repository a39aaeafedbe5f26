// Counts a visit in a transaction, and sees that change arrive through a watch.
// Beside a running `splitbft dev`, give it the cluster's directory: visits .splitbft/dev

use splitbft_client::kv::Kv;
use splitbft_client::kv::api::{Events, KeyRange};
use splitbft_client::{Client, Config};
use std::error::Error;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let directory = std::env::args_os().nth(1).ok_or("name a cluster's directory")?;
    let kv = Kv::new(Client::connect(&Config::load(directory)?).await?);

    let revision = kv.put("greeting", "hello").await?;
    let found = kv.get("greeting").await?.ok_or("someone deleted the greeting")?;
    println!("{}, written at revision {revision}", String::from_utf8(found.value)?);

    let mut watch = kv.watch(Events::new(KeyRange::key("visits"))).await?;

    // If another client changes the key meanwhile, this runs again, so no visit is lost.
    kv.transact(|txn| async move {
        let visits: u64 = match txn.get("visits").await? {
            Some(text) => String::from_utf8(text)?.parse()?,
            None => 0,
        };
        txn.put("visits", (visits + 1).to_string());
        Ok::<_, Box<dyn Error>>(())
    })
    .await?;

    for event in watch.next().await?.into_iter().flatten() {
        println!("visits is now {}", String::from_utf8(event.kv.value)?);
    }
    Ok(())
}
