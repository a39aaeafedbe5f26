//! The wasi-crypto provider, working on copies of the compartment's bytes.

use crate::Region;
use splitbft_provider::{Errno, Memory, Provider};
use splitbft_runner::abi::Span;
use std::borrow::Cow;
use std::cell::RefCell;

thread_local! {
    static PROVIDER: RefCell<Provider> = RefCell::default();
}

struct Compartment;

impl Memory for Compartment {
    fn read(&self, pointer: u32, length: u32) -> Result<Cow<'_, [u8]>, Errno> {
        let copy = Region::Compartment.copy(Span::new(pointer, length));
        copy.map(Cow::Owned).ok_or(Errno::GuestError)
    }

    fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<(), Errno> {
        Region::Compartment.store(pointer, bytes).ok_or(Errno::GuestError)
    }

    fn transform(
        &mut self,
        source: (u32, u32),
        target: (u32, u32),
        change: impl FnOnce(&mut [u8]) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        let region = Region::Compartment;
        let mut bytes = region.copy(Span::new(target.0, target.1)).ok_or(Errno::GuestError)?;
        region.read_into(source.0, &mut bytes[..source.1 as usize]).ok_or(Errno::GuestError)?;
        let outcome = change(&mut bytes);
        self.write(target.0, &bytes).and(outcome)
    }
}

macro_rules! export {
    ($($module:literal { $($name:ident($($argument:ident),*);)* })*) => {$($(
        #[unsafe(export_name = concat!($module, ".", stringify!($name)))]
        extern "C" fn $name($($argument: u32),*) -> u32 {
            Errno::code(PROVIDER.with_borrow_mut(|it| it.$name(&mut Compartment, $($argument),*)))
        }
    )*)*};
}

splitbft_provider::with_functions!(export);
