//! One keep process, and the frames on its pipes.

use super::Error;
use super::driver::{Inbound, Inbox};
use crate::event::Event;
use futures_util::future::{self, BoxFuture};
use futures_util::stream::BoxStream;
use futures_util::{Sink, SinkExt, Stream, StreamExt, sink};
use splitbft_channels::TlsKey;
use splitbft_evidence::{Evidence, Opening};
use splitbft_wire::Signature;
use splitbft_wire::frame::{self, Hello, Input, Output};
use splitbft_wire::limits::MAX_FRAME;
use splitbft_wire::roster::Compartment;
use std::io;
use std::pin::Pin;
use std::process::Stdio;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::codec::LengthDelimitedCodec;

/// Execution's frames are large, and each time its pipe fills costs two context switches.
#[cfg(target_os = "linux")]
const EXECUTION_PIPE: usize = 1 << 20;

type Inputs = Pin<Box<dyn Sink<Vec<u8>, Error = io::Error> + Send>>;
type Outputs = BoxStream<'static, io::Result<Output>>;

/// Takes runs of encoded input frames.
pub type KeepSender = mpsc::UnboundedSender<Vec<u8>>;

/// How to start a keep.
pub struct Launch(BoxFuture<'static, io::Result<(Evidence, Inputs, Outputs)>>);

impl Launch {
    /// `module` is for a keep that takes it as its first frame.
    pub fn process(compartment: Compartment, command: Command, module: Option<Vec<u8>>) -> Self {
        Self(Box::pin(start_process(compartment, command, module)))
    }

    /// A compartment that the caller runs itself, as only the benchmark's unsplit replica does.
    #[doc(hidden)]
    pub fn running(
        evidence: Evidence,
        inputs: impl Sink<Vec<u8>, Error = io::Error> + Send + 'static,
        outputs: impl Stream<Item = Output> + Send + 'static,
    ) -> Self {
        let inputs: Inputs = Box::pin(inputs);
        Self(Box::pin(future::ok((evidence, inputs, outputs.map(Ok).boxed()))))
    }
}

async fn start_process(
    compartment: Compartment,
    mut command: Command,
    module: Option<Vec<u8>>,
) -> io::Result<(Evidence, Inputs, Outputs)> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    #[cfg(target_os = "linux")]
    if compartment == Compartment::Execution {
        // The kernel may refuse a user who has many large pipes, which costs only speed.
        let _ = rustix::pipe::fcntl_setpipe_size(&stdin, EXECUTION_PIPE);
        let _ = rustix::pipe::fcntl_setpipe_size(&stdout, EXECUTION_PIPE);
    }
    let mut frames = LengthDelimitedCodec::builder()
        .little_endian()
        .max_frame_length(MAX_FRAME)
        .new_read(stdout);
    if let Some(module) = module {
        // A keep that has ended says why in its first frame, or on stderr.
        let _ = stdin.write_all(&splitbft_wire::encode(&module)).await;
    }
    let opening: Opening = borsh::from_slice(&receive(&mut frames).await?)?;
    let origin = opening.map_err(io::Error::other)?;
    let hello: Hello = borsh::from_slice(&receive(&mut frames).await?)?;
    if hello.compartment != compartment {
        return Err(io::Error::other(format!("its module is a {}", hello.compartment.name())));
    }
    // This holds the child, so dropping it kills the keep.
    let inputs = sink::unfold((child, stdin), |(child, mut stdin), run: Vec<u8>| async move {
        stdin.write_all(&run).await.map(|()| (child, stdin))
    });
    let outputs = frames.map(|frame| borsh::from_slice(&frame?));
    Ok((origin.with(hello), Box::pin(inputs), outputs.boxed()))
}

async fn receive<T>(from: &mut (impl Stream<Item = io::Result<T>> + Unpin)) -> io::Result<T> {
    from.next().await.ok_or_else(|| io::Error::other("its process ended"))?
}

pub struct Keep {
    pub evidence: Evidence,
    pub binding: Signature,
    compartment: Compartment,
    inputs: Inputs,
    outputs: Outputs,
}

impl Keep {
    /// Launches a keep, and has it tie `key` to its evidence.
    pub async fn start(
        compartment: Compartment,
        launch: Launch,
        key: &TlsKey,
    ) -> Result<Self, Error> {
        let failed = |cause| Error::Keep { compartment, cause };
        let (evidence, inputs, outputs) = launch.0.await.map_err(failed)?;
        let mut keep = Self { evidence, binding: [0; 64], compartment, inputs, outputs };
        keep.bind(key).await.map_err(failed)?;
        Ok(keep)
    }

    async fn bind(&mut self, key: &TlsKey) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, &Input::Bind(key.binding_digest(&self.evidence)));
        self.inputs.send(bytes).await?;
        self.binding = match receive(&mut self.outputs).await? {
            Output::Bound(signature) => signature,
            other => return Err(io::Error::other(format!("it answered {other:?}"))),
        };
        Ok(())
    }

    /// Hands the pipes to a task. Reads and writes go on side by side, or full pipes would deadlock.
    pub fn spawn(self, tasks: &mut JoinSet<()>, inbox: Inbox) -> KeepSender {
        let Self { compartment, mut inputs, mut outputs, .. } = self;
        let (sender, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        tasks.spawn(async move {
            let write = async {
                while let Some(frames) = queue.recv().await {
                    inputs.send(frames).await?;
                }
                Ok(())
            };
            let read = async {
                loop {
                    let event = Event::Keep(compartment, receive(&mut outputs).await?);
                    if inbox.send(Inbound::Event(event)).await.is_err() {
                        return Ok(());
                    }
                }
            };
            if let Err(cause) = tokio::try_join!(write, read) {
                let _ = inbox.send(Inbound::Failed(Error::Keep { compartment, cause })).await;
            }
        });
        sender
    }
}
