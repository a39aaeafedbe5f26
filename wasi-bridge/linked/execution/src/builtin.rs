//! The built-in application, whose code is part of the linked module.

use crate::execution::Linked;
use crate::or_halt;
use splitbft_bridge::Region::Builtin;
use splitbft_runner::abi::{Invocation, Outcome, Span, Step};
use std::cell::Cell;

#[link(wasm_import_module = "builtin")]
unsafe extern "C" {
    safe fn splitbft_app_1(entry: u32, input_length: u32) -> u32;
}

#[link(wasm_import_module = "linker")]
unsafe extern "C" {
    /// Writes its data segments and globals again, and ends any unwinding.
    safe fn initialize_builtin();
    /// Has each of its functions return as soon as its current call does.
    safe fn unwind_builtin();
}

thread_local! {
    /// There is one of each, since an application that is running cannot be run again.
    static INVOCATION: Cell<Invocation> = Cell::default();
    static UNWOUND: Cell<Option<Outcome>> = const { Cell::new(None) };
}

pub struct Instance(());

impl Instance {
    pub fn fresh() -> Self {
        Builtin.clear();
        initialize_builtin();
        Self(())
    }

    pub fn run(&mut self, invocation: Invocation, entry: u32, input_length: u32) -> Outcome {
        INVOCATION.set(invocation);
        let status = splitbft_app_1(entry, input_length);
        UNWOUND.take().unwrap_or(Outcome::of_status(status))
    }
}

fn import(step: impl FnOnce(&mut Invocation) -> Step) -> i32 {
    let mut invocation = INVOCATION.get();
    let step = step(&mut invocation);
    INVOCATION.set(invocation);
    match step {
        Step::Resume(result) => result,
        Step::Unwind(outcome) => {
            UNWOUND.set(Some(outcome));
            unwind_builtin();
            0
        }
    }
}

#[unsafe(export_name = "splitbft_app_1.call")]
extern "C" fn call(service: u32, a: u32, a_length: u32, b: u32, b_length: u32) -> i32 {
    let (a, b) = (Span::new(a, a_length), Span::new(b, b_length));
    import(|invocation| {
        // SAFETY: passing arguments only copies bytes.
        let early = unsafe { Builtin.with(|memory| invocation.pass(&mut Linked, memory, a, b)) };
        or_halt(early)
            .unwrap_or_else(|| or_halt(invocation.serve(&mut Linked, service, a_length, b_length)))
    })
}

#[unsafe(export_name = "splitbft_app_1.take")]
extern "C" fn take(destination: u32) {
    import(|invocation| {
        // SAFETY: taking a result only copies bytes.
        or_halt(unsafe { Builtin.with(|memory| invocation.take(&mut Linked, memory, destination)) })
    });
}
