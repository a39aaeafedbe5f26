//! One keep process, and the frames on its pipes.

use super::Error;
use super::driver::{Inbound, Inbox};
use crate::event::Event;
use borsh::BorshDeserialize;
use futures_util::StreamExt;
use splitbft_channels::TlsKey;
use splitbft_evidence::{Evidence, Opening};
use splitbft_wire::Signature;
use splitbft_wire::frame::{self, Hello, Input, Output};
use splitbft_wire::limits::MAX_FRAME;
use splitbft_wire::roster::Compartment;
use std::io;
use std::process::Stdio;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

/// Execution's frames are large, and each time its pipe fills costs two context switches.
#[cfg(target_os = "linux")]
const EXECUTION_PIPE: usize = 1 << 20;

type Outputs = FramedRead<ChildStdout, LengthDelimitedCodec>;

/// Takes runs of encoded input frames.
pub type KeepSender = mpsc::UnboundedSender<Vec<u8>>;

/// How to start a keep.
pub struct Launch {
    pub command: Command,
    /// The module, for a keep that takes it as its first frame.
    pub module: Option<Vec<u8>>,
}

pub struct Keep {
    pub evidence: Evidence,
    pub binding: Signature,
    compartment: Compartment,
    child: Child,
    inputs: ChildStdin,
    outputs: Outputs,
}

async fn receive<T: BorshDeserialize>(outputs: &mut Outputs) -> io::Result<T> {
    let frame = outputs.next().await.ok_or_else(|| io::Error::other("its process ended"))?;
    borsh::from_slice(&frame?)
}

impl Keep {
    /// Launches a keep, and has it tie `key` to its evidence.
    pub async fn start(
        compartment: Compartment,
        launch: Launch,
        key: &TlsKey,
    ) -> Result<Self, Error> {
        let failed = |cause| Error::Keep { compartment, cause };
        let mut keep = Self::launch(compartment, launch).await.map_err(failed)?;
        keep.bind(key).await.map_err(failed)?;
        Ok(keep)
    }

    async fn launch(compartment: Compartment, launch: Launch) -> io::Result<Self> {
        let Launch { mut command, module } = launch;
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (mut inputs, stdout) =
            child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        #[cfg(target_os = "linux")]
        if compartment == Compartment::Execution {
            // The kernel may refuse a user who has many large pipes, which costs only speed.
            let _ = rustix::pipe::fcntl_setpipe_size(&inputs, EXECUTION_PIPE);
            let _ = rustix::pipe::fcntl_setpipe_size(&stdout, EXECUTION_PIPE);
        }
        let mut outputs = LengthDelimitedCodec::builder()
            .little_endian()
            .max_frame_length(MAX_FRAME)
            .new_read(stdout);
        if let Some(module) = module {
            // A keep that has ended says why in its first frame, or on stderr.
            let _ = inputs.write_all(&splitbft_wire::encode(&module)).await;
        }
        let origin = receive::<Opening>(&mut outputs).await?.map_err(io::Error::other)?;
        let hello: Hello = receive(&mut outputs).await?;
        let evidence = origin.with(hello);
        if hello.compartment != compartment {
            return Err(io::Error::other(format!("its module is a {}", hello.compartment.name())));
        }
        Ok(Self { evidence, binding: [0; 64], compartment, child, inputs, outputs })
    }

    async fn bind(&mut self, key: &TlsKey) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, &Input::Bind(key.binding_digest(&self.evidence)));
        self.inputs.write_all(&bytes).await?;
        self.binding = match receive(&mut self.outputs).await? {
            Output::Bound(signature) => signature,
            other => return Err(io::Error::other(format!("it answered {other:?}"))),
        };
        Ok(())
    }

    /// Hands the pipes to a task. Reads and writes go on side by side, or full pipes would deadlock.
    pub fn spawn(self, tasks: &mut JoinSet<()>, inbox: Inbox) -> KeepSender {
        let Self { compartment, child, mut inputs, mut outputs, .. } = self;
        let (sender, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        tasks.spawn(async move {
            let _killed_on_drop = child;
            let write = async {
                while let Some(frames) = queue.recv().await {
                    inputs.write_all(&frames).await?;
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
