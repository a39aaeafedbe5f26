//! The one memory of a linked module, shared out among the modules that it was made from.
//!
//! Each has a region, which it addresses from 0. When one outgrows its room, those after it move
//! up. The bridge's own comes first, so it never moves and the bridge's pointers are absolute.
//! Any allocation can move the others.

use crate::halt;
use splitbft_runner::abi::Span;
use splitbft_runner::metering::limits::PAGE_BYTES;
use splitbft_runner::{AGREEMENT_MEMORY, BUILTIN_MEMORY, EXECUTION_MEMORY};
use std::cell::Cell;
use std::ptr;

#[link(wasm_import_module = "linker")]
unsafe extern "C" {
    /// The engine's `memory.grow`. Every other one has become a call of [`grow`].
    safe fn grow_memory(pages: usize) -> isize;
    fn set_bases(builtin: usize, compartment: usize);
}

/// In the order of their addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Region {
    Bridge,
    Builtin,
    Compartment,
}

/// In pages.
#[derive(Clone, Copy)]
struct Extent {
    base: usize,
    /// What its module takes for the size of its memory.
    size: usize,
    initial: usize,
    room: usize,
}

thread_local! {
    static EXTENTS: [Cell<Extent>; 3] =
        const { [const { Cell::new(Extent { base: 0, size: 0, initial: 0, room: 0 }) }; 3] };
}

fn address(page: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(page * PAGE_BYTES)
}

impl Region {
    fn extent(self) -> Extent {
        EXTENTS.with(|extents| extents[self as usize].get())
    }

    fn set(self, extent: Extent) {
        EXTENTS.with(|extents| extents[self as usize].set(extent));
    }

    /// Lends the region's bytes.
    ///
    /// # Safety
    /// `work` must not allocate or call a module, since either may move or change them. It is
    /// not for the compartment's region, which can be larger than a slice may be.
    pub unsafe fn with<T>(self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        let Extent { base, size, .. } = self.extent();
        // SAFETY: the region lies inside the memory, and nothing else uses it meanwhile.
        work(unsafe { std::slice::from_raw_parts_mut(address(base), size * PAGE_BYTES) })
    }

    /// Where `span` is for now, if the region holds it.
    pub fn locate(self, span: Span) -> Option<*mut u8> {
        let Extent { base, size, .. } = self.extent();
        span.within(size * PAGE_BYTES).map(|range| address(base).wrapping_add(range.start))
    }

    pub fn read_into(self, pointer: u32, bytes: &mut [u8]) -> Option<()> {
        let source = self.locate(Span::new(pointer, bytes.len() as u32))?;
        // SAFETY: the range is inside this region, and `bytes` is in another.
        unsafe { ptr::copy_nonoverlapping(source, bytes.as_mut_ptr(), bytes.len()) };
        Some(())
    }

    pub fn copy(self, span: Span) -> Option<Vec<u8>> {
        self.locate(span)?;
        let mut bytes = vec![0; span.length as usize];
        self.read_into(span.pointer, &mut bytes).map(|()| bytes)
    }

    pub fn store(self, pointer: u32, bytes: &[u8]) -> Option<()> {
        let target = self.locate(Span::new(pointer, bytes.len() as u32))?;
        // SAFETY: the range is inside this region, and `bytes` is in another.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), target, bytes.len()) };
        Some(())
    }

    /// Leaves it all zeros, at the size that it began with.
    pub fn clear(self) {
        let extent = self.extent();
        self.set(Extent { size: extent.initial, ..extent });
        // SAFETY: filling neither allocates nor calls a module.
        unsafe { self.with(|bytes| bytes.fill(0)) }
    }

    fn most_pages(self) -> usize {
        let is_execution = Self::Builtin.extent().initial > 0;
        let bytes = match self {
            Self::Bridge => usize::MAX,
            Self::Builtin => BUILTIN_MEMORY,
            Self::Compartment if is_execution => EXECUTION_MEMORY,
            Self::Compartment => AGREEMENT_MEMORY,
        };
        bytes / PAGE_BYTES
    }

    /// Growth is by a share of the size, since each costs a copy: of the later regions here,
    /// and of the whole memory in Enarx.
    fn make_room(self, needed: usize) {
        let extent = self.extent();
        let ample = needed.max(extent.room / 2).min(self.most_pages() - extent.room);
        let Some(added) = [ample, needed].into_iter().find(|pages| grow_memory(*pages) >= 0) else {
            halt("the keep's memory could not grow")
        };
        self.set(Extent { room: extent.room + added, ..extent });
        for later in [Self::Compartment, Self::Builtin].into_iter().take_while(|it| *it != self) {
            let Extent { base, size, .. } = later.extent();
            // SAFETY: the memory has grown by `added` pages, and what lay there has moved.
            unsafe { ptr::copy(address(base), address(base + added), size * PAGE_BYTES) };
            later.set(Extent { base: base + added, ..later.extent() });
        }
        let [builtin, compartment] =
            [Self::Builtin, Self::Compartment].map(|region| region.extent().base * PAGE_BYTES);
        // SAFETY: that is where their bytes now are.
        unsafe { set_bases(builtin, compartment) };
    }
}

/// Runs before all else, with each module's initial pages.
#[unsafe(export_name = "linker.begin")]
extern "C" fn begin(bridge: usize, builtin: usize, compartment: usize) {
    let extent = |base, size| Extent { base, size, initial: size, room: size };
    Region::Bridge.set(extent(0, bridge));
    Region::Builtin.set(extent(bridge, builtin));
    Region::Compartment.set(extent(bridge + builtin, compartment));
}

#[unsafe(export_name = "linker.size")]
extern "C" fn size(region: Region) -> usize {
    region.extent().size
}

/// The bridge's allocator calls this too, so it allocates nothing. It never returns -1 (R21).
#[unsafe(export_name = "linker.grow")]
extern "C" fn grow(pages: usize, region: Region) -> usize {
    let Extent { size, room, .. } = region.extent();
    let wanted = size.saturating_add(pages);
    if wanted > region.most_pages() {
        halt("a module asked for memory above its cap");
    }
    if wanted > room {
        region.make_room(wanted - room);
    }
    let extent = Extent { size: wanted, ..region.extent() };
    region.set(extent);
    // Beyond the last region the memory is still as the engine gave it.
    if region != Region::Compartment {
        // SAFETY: these pages are within the region's room, and were not yet in use.
        unsafe { ptr::write_bytes(address(extent.base + size), 0, pages * PAGE_BYTES) };
    }
    size
}
