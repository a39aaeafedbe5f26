//! Runs `ssh` or `kubectl`. What they print may come from a hostile host.

use anyhow::{anyhow, bail};
use std::io;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

const MAX_OUTPUT: u64 = 256 << 10;
const MAX_TIME: Duration = Duration::from_secs(900);

async fn text(stream: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.expect("it is piped").take(MAX_OUTPUT).read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).replace(|it: char| it.is_control() && it != '\n', " "))
}

/// Returns its stdout.
pub async fn run(command: &mut Command, input: &[u8]) -> anyhow::Result<String> {
    let name = command.as_std().get_program().display().to_string();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child =
        command.spawn().map_err(|error| anyhow!("cannot run `{name}`; install it: {error}"))?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        // If it stops reading, its status and its words say why.
        let _ = stdin.expect("it is piped").write_all(input).await;
        Ok(())
    };
    let all = async { tokio::try_join!(feed, text(stdout), text(stderr), child.wait()) };
    let Ok(ended) = tokio::time::timeout(MAX_TIME, all).await else {
        bail!(
            "`{name}` did not end in {} s; check the host, and run `deploy` again",
            MAX_TIME.as_secs()
        )
    };
    let ((), stdout, stderr, status) = ended?;
    if !status.success() {
        bail!("`{name}` ended with {status}:\n{}", (stdout + &stderr).trim_end());
    }
    Ok(stdout)
}
