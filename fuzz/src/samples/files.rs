//! A log's files, in memory.

use splitbft_host::log::{Command, Files, Log, Report};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;

/// Small, so that a few entries fill several segments.
const SEGMENT_BYTES: u64 = 2000;

pub type Image = BTreeMap<String, Vec<u8>>;

/// Clones share the files.
#[derive(Clone, Default)]
pub struct Disk(pub Rc<RefCell<Image>>);

impl Disk {
    pub fn open(&self) -> io::Result<Log<Self>> {
        Log::open(self.clone(), SEGMENT_BYTES)
    }
}

pub fn work(log: &mut Log<Disk>, command: Command) -> Vec<Report> {
    let mut reports = Vec::new();
    log.submit([command]);
    log.work(|report| reports.push(report)).expect("a log works while its disk does");
    reports
}

impl Files for Disk {
    fn list(&mut self) -> io::Result<BTreeMap<String, u64>> {
        Ok(self.0.borrow().iter().map(|(name, file)| (name.clone(), file.len() as u64)).collect())
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut image = self.0.borrow_mut();
        let (file, start) = (image.entry(name.into()).or_default(), offset as usize);
        file.resize(file.len().max(start + bytes.len()), 0);
        file[start..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()> {
        self.0.borrow_mut().entry(name.into()).or_default().resize(length as usize, 0);
        Ok(())
    }

    fn sync(&mut self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn read(&mut self, name: &str, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let image = self.0.borrow();
        let rest = image.get(name).ok_or(ErrorKind::NotFound)?.get(offset as usize..);
        Ok(rest.and_then(|rest| rest.get(..length)).ok_or(ErrorKind::UnexpectedEof)?.into())
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.0.borrow_mut().remove(name).map(drop).ok_or(ErrorKind::NotFound.into())
    }
}
