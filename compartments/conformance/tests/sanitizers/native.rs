//! A natively compiled compartment as a subject. A proxy module in a real keep makes its calls.

use splitbft_conformance::{Instance, Subject};
use splitbft_keep::{Module, Runtime};
use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Most imports cost a round trip between two processes.
const SLOWER: u32 = 20;

static PROXY: LazyLock<Module> = LazyLock::new(|| {
    let proxy = wat::parse_str(include_str!("proxy.wat")).unwrap();
    Runtime::new(&splitbft_modules::BUILTINS).unwrap().compile(&proxy).unwrap()
});

pub struct Native(pub PathBuf);

impl Subject for Native {
    fn boot(&self, seed: [u8; 32]) -> Result<Box<dyn Instance>, String> {
        let (frames, their_frames) = UnixStream::pair().unwrap();
        let (imports, their_imports) = UnixStream::pair().unwrap();
        let child = Command::new(&self.0)
            .stdin(OwnedFd::from(their_frames))
            .stdout(OwnedFd::from(their_imports))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let link = Link { socket: BufReader::new(imports), unsent: Vec::new() };
        // If the proxy halts, the link closes, and the process says so.
        let proxy = thread::spawn(move || drop(PROXY.run(seed, link)));
        Ok(Box::new(Process { child, frames, proxy: Some(proxy) }))
    }
}

/// The proxy's stdio. It holds back replies until the proxy has to wait, to save system calls.
struct Link {
    socket: BufReader<UnixStream>,
    unsent: Vec<u8>,
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.socket.buffer().is_empty() {
            self.socket.get_mut().write_all(&self.unsent)?;
            self.unsent.clear();
        }
        self.socket.read(buffer)
    }
}

impl Write for Link {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.unsent.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Process {
    child: Child,
    frames: UnixStream,
    proxy: Option<JoinHandle<()>>,
}

impl Process {
    fn read_frames(&self, count: usize) -> io::Result<Vec<u8>> {
        let mut written = Vec::new();
        for _ in 0..count {
            let mut length = [0; 4];
            (&self.frames).read_exact(&mut length)?;
            written.extend(length);
            let body = written.len();
            written.resize(body + u32::from_le_bytes(length) as usize, 0);
            (&self.frames).read_exact(&mut written[body..])?;
        }
        Ok(written)
    }

    fn wait_at_most(&self, patience: Duration) {
        self.frames.set_read_timeout(Some(patience.saturating_mul(SLOWER))).unwrap();
    }

    /// Ends it, and adds any sanitizer's report to the problem.
    fn explain(&mut self, problem: impl ToString) -> String {
        self.child.kill().unwrap();
        let mut report = problem.to_string() + "\n";
        self.child.stderr.as_mut().unwrap().read_to_string(&mut report).unwrap();
        report
    }
}

impl Instance for Process {
    fn exchange(
        &mut self,
        input: &[u8],
        frames: usize,
        patience: Duration,
    ) -> Result<Vec<u8>, String> {
        self.wait_at_most(patience);
        let written = thread::scope(|scope| {
            let writer = scope.spawn(|| (&self.frames).write_all(input));
            let written = self.read_frames(frames);
            if written.is_err() {
                // Frees the writer, if the process has stopped reading.
                let _ = self.frames.shutdown(Shutdown::Both);
            }
            writer.join().unwrap().and(written)
        });
        written.map_err(|error| self.explain(error))
    }

    fn close(&mut self, patience: Duration) -> Result<Vec<u8>, String> {
        self.wait_at_most(patience);
        let mut written = Vec::new();
        let status = (self.frames.shutdown(Shutdown::Write))
            .and_then(|()| self.frames.read_to_end(&mut written))
            .and_then(|_| self.child.wait());
        match status {
            Ok(status) if status.success() => Ok(written),
            Ok(status) => Err(self.explain(status)),
            Err(error) => Err(self.explain(error)),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.proxy.take().map(JoinHandle::join);
    }
}
