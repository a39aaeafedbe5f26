//! Log segments in memory, which know what has been synced.

use splitbft_host::log::{Entry, Files, format};
use splitbft_wire::Height;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

#[derive(Default)]
pub struct Platter {
    pub segments: BTreeMap<u64, Vec<u8>>,
    /// The highest batch or checkpoint that would survive a power cut.
    pub durable: Height,
    /// How much of the last segment is synced.
    synced: usize,
}

#[derive(Clone, Default)]
pub struct Disk(pub Rc<RefCell<Platter>>);

impl Files for Disk {
    fn create(&mut self, segment: u64) -> io::Result<()> {
        let mut platter = self.0.borrow_mut();
        platter.segments.insert(segment, Vec::new());
        platter.synced = format::MAGIC.len();
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut platter = self.0.borrow_mut();
        platter.segments.last_entry().ok_or(io::ErrorKind::NotFound)?.get_mut().extend(bytes);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let Platter { segments, durable, synced } = &mut *self.0.borrow_mut();
        let (_, segment) = segments.last_key_value().ok_or(io::ErrorKind::NotFound)?;
        let mut fresh = &segment[*synced..];
        while let Some((entry, rest)) = format::take(fresh) {
            match entry {
                Entry::Batch(height, _) => *durable = height,
                Entry::Checkpoint(stable) => *durable = stable.checkpoint.head.height.max(*durable),
                _ => {}
            }
            fresh = rest;
        }
        *synced = segment.len();
        Ok(())
    }

    fn read(&mut self, segment: u64, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let platter = self.0.borrow();
        let bytes = platter
            .segments
            .get(&segment)
            .and_then(|bytes| bytes.get(offset as usize..)?.get(..length));
        Ok(bytes.ok_or(io::ErrorKind::NotFound)?.to_vec())
    }

    fn remove(&mut self, segment: u64) -> io::Result<()> {
        self.0
            .borrow_mut()
            .segments
            .remove(&segment)
            .map(drop)
            .ok_or(io::ErrorKind::NotFound.into())
    }
}
