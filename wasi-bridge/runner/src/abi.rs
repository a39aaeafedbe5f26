//! What passes between Execution and an application, on any engine.

use crate::handles::{MAX_LOADED, MAX_NESTING};
use crate::metering::cost;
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
    #[error("Execution named application {0}, which is not loaded")]
    UnknownHandle(i32),
    #[error("Execution ran or unloaded an application that is running")]
    Reentered,
    #[error("Execution loaded more than {MAX_LOADED} applications")]
    TooManyLoaded,
    #[error("Execution nested runs more than {MAX_NESTING} deep")]
    TooDeep,
}

/// What `run` returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Outcome {
    Done = 0,
    Refused = 1,
    Stopped = 2,
    ArgumentsTooLarge = 3,
    Trap = 4,
    OutOfFuel = 5,
    StackOverflow = 6,
    OutOfMemory = 7,
    BadPointer = 8,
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

/// How an application's `call` or `take` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The application goes on, and a `call` returns this.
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

/// The fuel of a metered run.
#[derive(Clone, Copy)]
pub struct Fuel {
    /// Where Execution keeps it.
    address: u32,
    /// The engine copies this to the module's global when it enters the module, and back when
    /// it leaves.
    pub left: i64,
}

impl Fuel {
    pub fn load<E: Execution + ?Sized>(execution: &mut E, address: u32) -> Result<Self, Fault> {
        let mut bytes = [0; 8];
        execution.read(address, &mut bytes)?;
        Ok(Self { address, left: i64::from_le_bytes(bytes) })
    }

    /// Metered code overdraws before it notices. Storing -1 keeps that out of every result.
    fn store<E: Execution + ?Sized>(self, execution: &mut E) -> Result<(), Fault> {
        execution.write(self.address, &self.left.max(-1).to_le_bytes())
    }
}

/// One `run`, and the two imports that the application has during it.
#[derive(Clone, Copy, Default)]
pub struct Invocation {
    scratch: Span,
    /// What `take` would copy, in Execution's memory.
    result: Span,
    /// A builtin has none.
    pub fuel: Option<Fuel>,
}

impl Invocation {
    pub fn new(input: Span, scratch: Span, fuel: Option<Fuel>) -> Self {
        Self { scratch, result: input, fuel }
    }

    /// Returns whether the run may go on.
    pub fn charge(&mut self, cost: i64) -> bool {
        self.fuel.as_mut().is_none_or(|fuel| {
            fuel.left = fuel.left.saturating_sub(cost);
            fuel.left >= 0
        })
    }

    pub fn call<E: Execution + ?Sized>(
        &mut self,
        execution: &mut E,
        memory: &[u8],
        service: u32,
        a: Span,
        b: Span,
    ) -> Result<Step, E::Error> {
        match self.pass(execution, memory, a, b)? {
            Some(early) => Ok(early),
            None => self.serve(execution, service, a.length, b.length),
        }
    }

    /// The first half of a `call`: copies its arguments, unless it ends early.
    pub fn pass<E: Execution + ?Sized>(
        &mut self,
        execution: &mut E,
        memory: &[u8],
        a: Span,
        b: Span,
    ) -> Result<Option<Step>, Fault> {
        let Some((a_range, b_range)) = a.within(memory.len()).zip(b.within(memory.len())) else {
            return self.bad_pointer().map(Some);
        };
        let length = a.length.checked_add(b.length).filter(|sum| *sum <= self.scratch.length);
        let Some(length) = length else {
            return Ok(Some(Step::Unwind(Outcome::ArgumentsTooLarge)));
        };
        if !self.charge(cost::import(length)) {
            return Ok(Some(Step::Unwind(Outcome::OutOfFuel)));
        }
        let after_a = self.scratch.pointer.checked_add(a.length).ok_or(Fault::ExecutionPointer)?;
        execution.write(self.scratch.pointer, &memory[a_range])?;
        execution.write(after_a, &memory[b_range])?;
        Ok(None)
    }

    /// The second half of a `call`, which needs nothing of the application's memory.
    pub fn serve<E: Execution + ?Sized>(
        &mut self,
        execution: &mut E,
        service: u32,
        a_length: u32,
        b_length: u32,
    ) -> Result<Step, E::Error> {
        self.result = Span::default();
        let length = match self.ask(execution, service, a_length, b_length)? {
            -1 => -1,
            -2 => return Ok(Step::Unwind(Outcome::Stopped)),
            packed @ 0.. => {
                self.result = Span::new(packed as u32, (packed >> 32) as u32);
                self.result.length as i32
            }
            other => return Err(Fault::ServiceResult(other).into()),
        };
        Ok(if self.is_spent() { Step::Unwind(Outcome::OutOfFuel) } else { Step::Resume(length) })
    }

    pub fn take<E: Execution + ?Sized>(
        &mut self,
        execution: &mut E,
        memory: &mut [u8],
        destination: u32,
    ) -> Result<Step, Fault> {
        if !self.charge(cost::import(self.result.length)) {
            return Ok(Step::Unwind(Outcome::OutOfFuel));
        }
        if self.result.length > 0 {
            let Some(range) = Span::new(destination, self.result.length).within(memory.len())
            else {
                return self.bad_pointer();
            };
            execution.read(self.result.pointer, &mut memory[range])?;
        }
        Ok(Step::Resume(0))
    }

    /// Hands back the fuel. Returns what `run` does, given how the application ended.
    pub fn finish<E: Execution + ?Sized>(
        self,
        execution: &mut E,
        ending: Outcome,
    ) -> Result<Outcome, Fault> {
        self.fuel.map_or(Ok(()), |fuel| fuel.store(execution))?;
        // Whatever the application did on overdrawn fuel does not count.
        Ok(if self.is_spent() && ending != Outcome::Stopped { Outcome::OutOfFuel } else { ending })
    }

    fn is_spent(&self) -> bool {
        self.fuel.is_some_and(|fuel| fuel.left < 0)
    }

    fn ask<E: Execution + ?Sized>(
        &mut self,
        execution: &mut E,
        service: u32,
        a_length: u32,
        b_length: u32,
    ) -> Result<i64, E::Error> {
        self.fuel.map_or(Ok(()), |fuel| fuel.store(execution))?;
        let result = execution.service(service, a_length, b_length)?;
        if let Some(fuel) = &mut self.fuel {
            *fuel = Fuel::load(execution, fuel.address)?;
        }
        Ok(result)
    }

    fn bad_pointer(&self) -> Result<Step, Fault> {
        self.fuel.map(|_| Step::Unwind(Outcome::BadPointer)).ok_or(Fault::ApplicationPointer)
    }
}
