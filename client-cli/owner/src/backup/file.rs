//! A backup's bytes: checksummed frames, a hash chain over them, and an owner's signature last.

use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::chain::Step;
use splitbft_wire::crypto::sha256;
use splitbft_wire::decision::Approval;
use splitbft_wire::history::{Certified, Stretch};
use splitbft_wire::limits::MAX_FRAME;
use splitbft_wire::record::Record;
use splitbft_wire::vote::StableCheckpoint;
use splitbft_wire::{Digest, decode, frame};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

const MAGIC: [u8; 15] = *b"splitbft backup";
const VERSION: u16 = 1;
const CHECKSUM: usize = 4;
/// A checksum and a length.
const PREFIX: usize = CHECKSUM + 4;
/// A page of records ends with the one that takes it past 1 MiB.
const MAX_PART: u64 = MAX_FRAME as u64 + (2 << 20);

/// In the order of the file.
#[derive(BorshSerialize, BorshDeserialize)]
pub enum Part {
    /// One for each roster, from genesis.
    Roster(Arc<Step>),
    /// Absent where the batches begin at genesis.
    Snapshot(Option<Box<StableCheckpoint>>),
    Batches(Vec<Certified>),
    Records(Vec<Arc<Record>>),
    Leaves(Stretch),
    /// An owner's signature over the digest of all that came before.
    End(Approval),
}

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error(
        "it is not a SplitBFT backup, or its header is damaged. Check that it is the right file"
    )]
    Header,
    #[error(
        "it has format version {0}, but this build reads version {VERSION}. Use a newer splitbft"
    )]
    Version(u16),
    #[error("it is cut short or damaged: the part at byte {0} runs past its end. Get another copy")]
    Short(u64),
    #[error("it is damaged: the part at byte {0} fails its checksum. Get another copy")]
    Checksum(u64),
    #[error("it was altered: at byte {0}, {1}. Get another copy")]
    Altered(u64, String),
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

/// It covers all of a frame but itself.
fn checksum(frame: &[u8]) -> [u8; CHECKSUM] {
    crc32fast::hash(&frame[CHECKSUM..]).to_le_bytes()
}

pub struct Writer<'a> {
    file: &'a File,
    pub digest: Digest,
    pub bytes: u64,
}

impl<'a> Writer<'a> {
    /// Empties `file`.
    pub fn new(mut file: &'a File) -> io::Result<Self> {
        file.set_len(0)?;
        file.rewind()?;
        let mut writer = Self { file, digest: Digest::default(), bytes: 0 };
        writer.frame(&(MAGIC, VERSION))?;
        Ok(writer)
    }

    pub fn write(&mut self, part: &Part) -> io::Result<()> {
        self.frame(part)
    }

    fn frame(&mut self, value: &impl BorshSerialize) -> io::Result<()> {
        let mut frame = vec![0; CHECKSUM];
        frame::put(&mut frame, value);
        let checksum = checksum(&frame);
        frame[..CHECKSUM].copy_from_slice(&checksum);
        self.digest = sha256(&[&self.digest, &frame]);
        self.bytes += frame.len() as u64;
        self.file.write_all(&frame)
    }
}

pub struct Reader<R> {
    file: R,
    pub digest: Digest,
    pub offset: u64,
    pub size: u64,
}

impl<R: Read> Reader<R> {
    /// `file` has `size` bytes.
    pub fn new(file: R, size: u64) -> Result<Self, Flaw> {
        let mut reader = Self { file, digest: Digest::default(), offset: 0, size };
        match reader.frame(size_of_val(&MAGIC) as u64 + 2) {
            Ok((MAGIC, VERSION)) => Ok(reader),
            Ok((MAGIC, other)) => Err(Flaw::Version(other)),
            Err(Flaw::Unreadable(error)) => Err(error.into()),
            _ => Err(Flaw::Header),
        }
    }

    /// The next part, of which only the checksum is checked.
    pub fn read(&mut self) -> Result<Part, Flaw> {
        self.frame(MAX_PART)
    }

    fn frame<T: BorshDeserialize>(&mut self, limit: u64) -> Result<T, Flaw> {
        let room = (self.size - self.offset).checked_sub(PREFIX as u64);
        let room = room.ok_or(Flaw::Short(self.offset))?;
        let mut prefix = [0; PREFIX];
        self.file.read_exact(&mut prefix)?;
        let [.., a, b, c, d] = prefix;
        let length = u64::from(u32::from_le_bytes([a, b, c, d]));
        if length > room {
            return Err(Flaw::Short(self.offset));
        } else if length > limit {
            return Err(Flaw::Checksum(self.offset));
        }
        let mut frame = vec![0; PREFIX + length as usize];
        frame[..PREFIX].copy_from_slice(&prefix);
        self.file.read_exact(&mut frame[PREFIX..])?;
        let intact = frame.starts_with(&checksum(&frame)).then(|| decode(&frame[PREFIX..]));
        let value = intact.flatten().ok_or(Flaw::Checksum(self.offset))?;
        self.digest = sha256(&[&self.digest, &frame]);
        self.offset += frame.len() as u64;
        Ok(value)
    }
}
