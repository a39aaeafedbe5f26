//! The applications that one Execution can run, and their live instances, on any engine.

use crate::abi::Fault;

/// How many modules one Execution may have loaded: 64 deployed, and some in flight.
pub const MAX_LOADED: usize = 80;
/// How many runs may be in progress inside the first.
pub const MAX_NESTING: usize = 8;

/// Modules `M` and their instances `I`, by handle. The builtins come first.
pub struct Handles<M, I> {
    slots: Vec<Option<(M, State<I>)>>,
    builtins: usize,
    running: usize,
}

enum State<I> {
    Fresh,
    Live(I),
    /// A service may call `run` and `reset`, so the instance is out on loan meanwhile.
    Running {
        reset: bool,
    },
}

impl<M, I> Handles<M, I> {
    pub fn new(builtins: impl IntoIterator<Item = M>) -> Self {
        let slots: Vec<_> = builtins.into_iter().map(|it| Some((it, State::Fresh))).collect();
        Self { builtins: slots.len(), slots, running: 0 }
    }

    /// Returns the lowest free handle.
    pub fn load(&mut self, module: M) -> Result<i32, Fault> {
        let index = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        if index == self.builtins + MAX_LOADED {
            return Err(Fault::TooManyLoaded);
        }
        if index == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[index] = Some((module, State::Fresh));
        Ok(index as i32)
    }

    pub fn unload(&mut self, handle: i32) -> Result<(), Fault> {
        if matches!(self.slot(handle)?, (_, State::Running { .. })) {
            return Err(Fault::Reentered);
        }
        if (handle as usize) < self.builtins {
            return Err(Fault::UnknownHandle(handle));
        }
        self.slots[handle as usize] = None;
        Ok(())
    }

    pub fn module(&mut self, handle: i32) -> Result<&M, Fault> {
        Ok(&self.slot(handle)?.0)
    }

    /// Starts a run. Returns the module, and its live instance if there is one.
    pub fn begin(&mut self, handle: i32) -> Result<(&M, Option<I>), Fault> {
        if self.running > MAX_NESTING {
            return Err(Fault::TooDeep);
        }
        self.running += 1;
        let (module, state) = self.slot(handle)?;
        match std::mem::replace(state, State::Running { reset: false }) {
            State::Fresh => Ok((module, None)),
            State::Live(instance) => Ok((module, Some(instance))),
            State::Running { .. } => Err(Fault::Reentered),
        }
    }

    /// Ends a run, whose instance may have survived it.
    pub fn end(&mut self, handle: i32, instance: Option<I>) -> Result<(), Fault> {
        self.running -= 1;
        let (_, state) = self.slot(handle)?;
        *state = match (instance, &state) {
            (Some(instance), State::Running { reset: false }) => State::Live(instance),
            _ => State::Fresh,
        };
        Ok(())
    }

    pub fn reset(&mut self) {
        for (_, state) in self.slots.iter_mut().flatten() {
            match state {
                State::Running { reset } => *reset = true,
                _ => *state = State::Fresh,
            }
        }
    }

    fn slot(&mut self, handle: i32) -> Result<&mut (M, State<I>), Fault> {
        let index = usize::try_from(handle).ok();
        let slot = index.and_then(|index| self.slots.get_mut(index)?.as_mut());
        slot.ok_or(Fault::UnknownHandle(handle))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_application_cannot_be_unloaded() {
        let mut handles = Handles::<(), ()>::new([]);
        let handle = handles.load(()).unwrap();
        handles.begin(handle).unwrap();
        assert_eq!(handles.unload(handle), Err(Fault::Reentered));
        handles.end(handle, None).unwrap();
        assert_eq!(handles.unload(handle), Ok(()));
    }
}
