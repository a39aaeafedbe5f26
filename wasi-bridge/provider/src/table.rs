//! The handle table.

use crate::MAX_HANDLES;
use crate::common::{ArrayOutput, Options};
use crate::errno::{Errno, Result, require};
use crate::keys::{KeyPair, PublicKey, SecretKey};
use crate::memory::{Memory, write_number};
use crate::signatures::{Signature, SignatureState, VerificationState};
use crate::symmetric::{SymmetricKey, SymmetricState, Tag};

/// A type of object that a handle can name.
pub(crate) trait Kind: Sized {
    fn wrap(self) -> Object;
    fn find(object: &mut Object) -> Option<&mut Self>;
}

macro_rules! objects {
    ($($kind:ident),*) => {
        pub(crate) enum Object {
            Closed,
            $($kind($kind)),*
        }

        $(impl Kind for $kind {
            fn wrap(self) -> Object {
                Object::$kind(self)
            }

            fn find(object: &mut Object) -> Option<&mut Self> {
                if let Object::$kind(found) = object { Some(found) } else { None }
            }
        })*
    };
}

objects!(
    ArrayOutput,
    KeyPair,
    Options,
    PublicKey,
    SecretKey,
    Signature,
    SignatureState,
    SymmetricKey,
    SymmetricState,
    Tag,
    VerificationState
);

/// A handle is a slot's index plus a multiple of [`MAX_HANDLES`] that changes at each
/// close, so that a module's use of a closed handle is caught.
#[derive(Default)]
pub(crate) struct Table {
    slots: Vec<Slot>,
    free: Vec<usize>,
}

struct Slot {
    handle: u32,
    object: Object,
}

const GENERATION: u32 = MAX_HANDLES as u32;

impl Table {
    /// Stores `object`, and writes its handle at `result`.
    pub fn open(&mut self, memory: &mut impl Memory, result: u32, object: impl Kind) -> Result {
        if self.free.is_empty() {
            let index = self.slots.len();
            require(index < MAX_HANDLES, Errno::TooManyHandles)?;
            self.slots.push(Slot { handle: GENERATION + index as u32, object: Object::Closed });
            self.free.push(index);
        }
        let slot = &mut self.slots[self.free[self.free.len() - 1]];
        write_number(memory, result, slot.handle)?;
        slot.object = object.wrap();
        self.free.pop();
        Ok(())
    }

    pub fn get<T: Kind>(&mut self, handle: u32) -> Result<&mut T> {
        self.slots
            .get_mut(handle as usize % MAX_HANDLES)
            .filter(|slot| slot.handle == handle)
            .and_then(|slot| T::find(&mut slot.object))
            .ok_or(Errno::InvalidHandle)
    }

    pub fn close<T: Kind>(&mut self, handle: u32) -> Result {
        self.get::<T>(handle)?;
        let index = handle as usize % MAX_HANDLES;
        let slot = &mut self.slots[index];
        slot.object = Object::Closed;
        // Wrapping skips the first generation, so that 0 is never a handle.
        slot.handle = handle.checked_add(GENERATION).unwrap_or(GENERATION + index as u32);
        self.free.push(index);
        Ok(())
    }
}
