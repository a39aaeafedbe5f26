//! What passes between Execution and an application, on any engine.

use std::ops::Range;

/// A breach of the ABI. It halts the keep, since no reply could be the same everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the application passed a range outside its memory")]
    ApplicationPointer,
    #[error("Execution passed a range outside its memory")]
    ExecutionPointer,
    #[error("Execution's service returned {0}, which is neither -1, -2 nor a range")]
    ServiceResult(i64),
    #[error("Execution ran application {0}, which `builtin` never returned")]
    UnknownHandle(i32),
    #[error("Execution ran an application that is already running")]
    Reentered,
}

/// What `run` returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Outcome {
    Done = 0,
    Refused = 1,
    Stopped = 2,
    ArgumentsTooLarge = 3,
}

impl Outcome {
    /// The outcome of an entry point that returned `status`.
    pub fn of_status(status: u32) -> Self {
        if status == 0 { Self::Done } else { Self::Refused }
    }

    /// An application that was cut short may have left its memory in any state.
    pub fn keeps_instance(self) -> bool {
        matches!(self, Self::Done | Self::Refused)
    }
}

/// How an application's `call` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// `call` returns this.
    Resume(i32),
    /// The engine unwinds the application, and `run` returns this.
    Unwind(Outcome),
}

/// A range of some module's memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub pointer: u32,
    pub length: u32,
}

impl Span {
    pub fn new(pointer: u32, length: u32) -> Self {
        Self { pointer, length }
    }

    /// The range, if a memory of `size` bytes holds all of it.
    pub fn within(self, size: usize) -> Option<Range<usize>> {
        let start = self.pointer as usize;
        let end = start.checked_add(self.length as usize)?;
        (end <= size).then_some(start..end)
    }
}

/// The Execution module that called `run`. Its memory may grow during a service.
pub trait Execution {
    type Error: From<Fault>;

    fn read(&mut self, pointer: u32, bytes: &mut [u8]) -> Result<(), Fault>;
    fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<(), Fault>;
    fn service(&mut self, service: u32, a_length: u32, b_length: u32) -> Result<i64, Self::Error>;
}

/// One `run`, and the two imports that the application has during it.
#[derive(Clone, Copy, Default)]
pub struct Invocation {
    scratch: Span,
    /// What `take` would copy, in Execution's memory.
    result: Span,
}

impl Invocation {
    pub fn new(input: Span, scratch: Span) -> Self {
        Self { scratch, result: input }
    }

    pub fn call<E: Execution + ?Sized>(
        &mut self,
        execution: &mut E,
        memory: &[u8],
        service: u32,
        a: Span,
        b: Span,
    ) -> Result<Step, E::Error> {
        let a_bytes = &memory[a.within(memory.len()).ok_or(Fault::ApplicationPointer)?];
        let b_bytes = &memory[b.within(memory.len()).ok_or(Fault::ApplicationPointer)?];
        if u64::from(a.length) + u64::from(b.length) > self.scratch.length.into() {
            return Ok(Step::Unwind(Outcome::ArgumentsTooLarge));
        }
        let after_a = self.scratch.pointer.checked_add(a.length).ok_or(Fault::ExecutionPointer)?;
        execution.write(self.scratch.pointer, a_bytes)?;
        execution.write(after_a, b_bytes)?;
        self.result = Span::default();
        match execution.service(service, a.length, b.length)? {
            -1 => Ok(Step::Resume(-1)),
            -2 => Ok(Step::Unwind(Outcome::Stopped)),
            packed @ 0.. => {
                self.result = Span::new(packed as u32, (packed >> 32) as u32);
                Ok(Step::Resume(self.result.length as i32))
            }
            other => Err(Fault::ServiceResult(other).into()),
        }
    }

    pub fn take<E: Execution + ?Sized>(
        &self,
        execution: &mut E,
        memory: &mut [u8],
        destination: u32,
    ) -> Result<(), Fault> {
        if self.result.length == 0 {
            return Ok(());
        }
        let range = Span::new(destination, self.result.length).within(memory.len());
        execution.read(self.result.pointer, &mut memory[range.ok_or(Fault::ApplicationPointer)?])
    }
}

/// The live instance of each application, by handle.
pub struct Instances<T> {
    slots: Vec<Slot<T>>,
}

enum Slot<T> {
    Fresh,
    Live(T),
    /// A service may call `run` and `reset`, so the instance is out on loan meanwhile.
    Running {
        reset: bool,
    },
}

impl<T> Instances<T> {
    pub fn new(applications: usize) -> Self {
        Self { slots: (0..applications).map(|_| Slot::Fresh).collect() }
    }

    /// Starts a run. Returns the live instance, if there is one.
    pub fn begin(&mut self, handle: i32) -> Result<Option<T>, Fault> {
        match std::mem::replace(self.slot(handle)?, Slot::Running { reset: false }) {
            Slot::Fresh => Ok(None),
            Slot::Live(instance) => Ok(Some(instance)),
            Slot::Running { .. } => Err(Fault::Reentered),
        }
    }

    pub fn end(&mut self, handle: i32, instance: T, outcome: Outcome) -> Result<(), Fault> {
        let slot = self.slot(handle)?;
        let keep = outcome.keeps_instance() && matches!(slot, Slot::Running { reset: false });
        *slot = if keep { Slot::Live(instance) } else { Slot::Fresh };
        Ok(())
    }

    pub fn reset(&mut self) {
        for slot in &mut self.slots {
            match slot {
                Slot::Running { reset } => *reset = true,
                _ => *slot = Slot::Fresh,
            }
        }
    }

    fn slot(&mut self, handle: i32) -> Result<&mut Slot<T>, Fault> {
        let index = usize::try_from(handle).ok();
        index.and_then(|index| self.slots.get_mut(index)).ok_or(Fault::UnknownHandle(handle))
    }
}
