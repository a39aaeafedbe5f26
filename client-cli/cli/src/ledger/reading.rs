//! The commands that read a running cluster's ledger.

use super::files::show;
use super::source::{self, Source};
use crate::exit::{self, Untrusted};
use crate::signals;
use crate::staged::Staged;
use crate::store::output::Lines;
use splitbft_client::Error::Unavailable;
use splitbft_client::ledger::{Checkpoint, Cursor, Document, Entry, Ledger, Published, SavedReply};
use splitbft_gateway::json::ledger::published_json;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Selection {
    /// The index of the first leaf
    #[arg(long, value_name = "INDEX", default_value = "0")]
    from: u64,
    /// Only what this application published
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
}

impl Selection {
    /// Prints from `cursor` to the checkpoint's end.
    async fn print(
        &self,
        ledger: &Ledger,
        cursor: &mut Cursor,
        checkpoint: &Checkpoint,
        json: bool,
    ) -> anyhow::Result<()> {
        if cursor.index() < self.from {
            *cursor = ledger.cursor(self.from, checkpoint).await?;
        }
        while let page @ [_, ..] = &ledger.read(cursor, checkpoint).await?[..] {
            let all = page.iter().flat_map(|it| it.leaf.published.iter().map(move |one| (it, one)));
            let is_chosen = |one: &Published| {
                self.app.as_ref().is_none_or(|it| one.application == it.as_bytes())
            };
            let lines =
                all.filter(|(_, one)| is_chosen(one)).map(|(entry, one)| line(entry, one, json));
            lines.fold(Lines::default(), Lines::line).print()?;
        }
        Ok(())
    }
}

/// An application can publish any bytes, so none may end the line or steer a terminal.
fn line(entry: &Entry, published: &Published, json: bool) -> String {
    if json {
        return published_json(entry, published).to_string();
    }
    let text = match str::from_utf8(&published.bytes) {
        Ok(text) if !text.contains(char::is_control) => text.into(),
        _ => published.bytes.escape_ascii().to_string(),
    };
    format!("{}  {}  {text}", entry.index, published.application.escape_ascii())
}

pub async fn list(source: &Source, selection: &Selection, json: bool) -> anyhow::Result<()> {
    let ledger = source.connect().await?;
    let Some(checkpoint) = source.latest(&ledger).await? else { return Ok(()) };
    selection.print(&ledger, &mut Cursor::default(), &checkpoint, json).await
}

pub async fn follow(source: &Source, selection: &Selection, json: bool) -> anyhow::Result<()> {
    let (stop, ledger) = (signals::stop_requested()?, source.connect().await?);
    let following = async {
        let (mut cursor, mut seen) = (Cursor::default(), None);
        loop {
            let checkpoint = seen.insert(ledger.after(seen.as_ref()).await?);
            while let Err(error) = selection.print(&ledger, &mut cursor, checkpoint, json).await {
                if !matches!(error.downcast_ref(), Some(Unavailable(_))) {
                    return Err(error);
                }
                exit::note(format_args!("trying again: {error}"));
                // No host has these leaves any more if a recovery dropped them.
                if let Ok(Some(latest)) = ledger.latest().await
                    && let Err(fork @ splitbft_client::Error::Trust(_)) =
                        ledger.extension(checkpoint, &latest).await
                {
                    return Err(fork.into());
                }
            }
        }
    };
    tokio::select! {
        () = stop => Ok(()),
        () = exit::reader_gone() => Ok(()),
        result = following => result,
    }
}

pub async fn complete(source: &Source, path: &Path, json: bool) -> anyhow::Result<()> {
    let reply = match SavedReply::read(source::open(path)?) {
        Ok(reply) => reply,
        Err(cause) => {
            return match source.verify(path) {
                Ok(done @ Document::Receipt(_)) => show(&done, json),
                _ => Err(Untrusted(format!("{path:?} cannot be completed: {cause}")).into()),
            };
        }
    };
    let (staged, ledger) = (Staged::begin(path)?, source.connect().await?);
    if ledger.latest().await?.is_none_or(|latest| latest.head().size <= reply.index()) {
        source.ask_for_checkpoint().await?;
    }
    let receipt = ledger.complete(reply).await?;
    staged.finish(receipt.to_json())?;
    show(&Document::Receipt(receipt.into()), json)
}

pub async fn checkpoint(source: &Source, path: &Path, json: bool) -> anyhow::Result<()> {
    let staged = Staged::begin(path)?;
    let checkpoint = source.signed(&source.connect().await?).await?;
    staged.finish(checkpoint.to_json())?;
    show(&Document::Checkpoint(checkpoint), json)
}

pub async fn export(source: &Source, path: &Path, json: bool) -> anyhow::Result<()> {
    let (staged, ledger) = (Staged::begin(path)?, source.connect().await?);
    let (checkpoint, mut cursor) = (source.signed(&ledger).await?, Cursor::default());
    let mut lines = checkpoint.to_export_line();
    while let page @ [_, ..] = &ledger.read(&mut cursor, &checkpoint).await?[..] {
        staged.write(&lines)?;
        lines = page.iter().map(Entry::to_export_line).collect();
    }
    staged.finish(lines)?;
    show(&Document::Export(checkpoint), json)
}

pub async fn extends(
    source: &Source,
    earlier: &Path,
    save: Option<PathBuf>,
    json: bool,
) -> anyhow::Result<()> {
    let earlier = source.verify(earlier)?;
    let (staged, ledger) =
        (save.as_deref().map(Staged::begin).transpose()?, source.connect().await?);
    let extension = ledger.extension(earlier.checkpoint(), &source.signed(&ledger).await?).await?;
    staged.map_or(Ok(()), |staged| staged.finish(extension.to_json()))?;
    show(&Document::Extension(extension.into()), json)
}
