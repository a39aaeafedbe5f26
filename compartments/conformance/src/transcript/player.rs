//! Plays the lines of one case.

use super::outcomes::abridged;
use super::scope::{Locals, Scope};
use super::summary::{Context, Summary};
use super::syntax::{Expression, Statement};
use crate::harness::*;
use crate::notation::{Shaped, Term};
use crate::observer::Phase;
use crate::pair::Pair;
use crate::{Failure, Subject};
use std::collections::BTreeMap;

/// Each case begins with a fresh keep of this identity.
const FIRST_IDENTITY: u8 = 1;

type Played<T> = Result<T, Box<Failure>>;

pub struct Player<'a> {
    subject: &'a dyn Subject,
    pair: Pair,
    scope: Scope,
    setups: BTreeMap<String, Vec<Expression>>,
    /// The tables whose writes are shown.
    shown: Bytes,
    pub frames: usize,
}

impl<'a> Player<'a> {
    pub fn new(subject: &'a dyn Subject, compartment: Compartment) -> Played<Self> {
        let pair = Pair::boot(subject, compartment, FIRST_IDENTITY)?;
        let scope = Scope::new(compartment, FIRST_IDENTITY);
        Ok(Self { subject, pair, scope, setups: BTreeMap::new(), shown: Vec::new(), frames: 0 })
    }

    /// Returns the summary of each frame that an input line sent.
    pub fn play(&mut self, statement: &Statement) -> Played<Vec<Summary>> {
        let mut summaries = Vec::new();
        match statement {
            Statement::Boot(identity) => {
                self.scope.identity = self.value(identity)?;
                self.scope.observer.phase = Phase::Unseated;
                let fresh = Pair::boot(self.subject, self.scope.compartment, self.scope.identity)?;
                std::mem::replace(&mut self.pair, fresh).close()?;
            }
            Statement::Show(tables) => self.shown = self.value(tables)?,
            Statement::Let(name, value) => {
                let value = self.scope.evaluate(value, &Locals::new()).map_err(mistake)?;
                self.scope.values.insert(name.clone(), value);
            }
            Statement::Define(name, parameters, body) => {
                let definition = (parameters.clone(), body.clone());
                self.scope.definitions.insert(name.clone(), definition.into());
            }
            Statement::Setup(name, frames) => {
                drop(self.setups.insert(name.clone(), frames.clone()))
            }
            Statement::Given(frames) => self.arrange(frames)?,
            Statement::Input(loops, frame) => {
                self.repeat(loops, frame, &Locals::new(), &mut summaries)?;
            }
            _ => {}
        }
        Ok(summaries)
    }

    pub fn close(self) -> Played<()> {
        self.pair.close()
    }

    fn value<T: Shaped>(&mut self, expression: &Expression) -> Played<T> {
        let term = self.scope.evaluate(expression, &Locals::new());
        term.and_then(|term| T::from_term(&term)).map_err(mistake)
    }

    fn arrange(&mut self, frames: &[Expression]) -> Played<()> {
        for frame in frames {
            if let Expression::Name(name) = frame
                && let Some(setup) = self.setups.get(name).cloned()
            {
                self.arrange(&setup)?;
                continue;
            }
            let mut summaries = Vec::new();
            self.repeat(&[], frame, &Locals::new(), &mut summaries)?;
            if let Some(refused) = summaries.iter().find(|summary| summary.is_refusal) {
                return Err(mistake(format!("what is given must be taken: {}", refused.term)));
            }
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        loops: &[(String, Expression)],
        frame: &Expression,
        locals: &Locals,
        summaries: &mut Vec<Summary>,
    ) -> Played<()> {
        if let Some(((name, list), inner)) = loops.split_first() {
            let all = self.scope.bindings(name, list, locals).map_err(mistake)?;
            return all.iter().try_for_each(|locals| self.repeat(inner, frame, locals, summaries));
        }
        let frames = match self.scope.evaluate(frame, locals).map_err(mistake)? {
            Term::List(frames) => frames,
            frame => vec![frame],
        };
        for frame in frames {
            let mut body = Vec::new();
            match frame {
                Term::Bytes(bytes) => body = bytes,
                input => Input::SHAPE.write(&input, &mut body).map_err(mistake)?,
            }
            summaries.push(self.send(&body, !locals.is_empty())?);
        }
        Ok(())
    }

    fn send(&mut self, body: &[u8], in_loop: bool) -> Played<Summary> {
        self.frames += 1;
        let output = self.pair.ask(body)?;
        // A frame that claims millions of items would take us as much memory to decode.
        let input = (output != Output::Refused(Refusal::Malformed)).then(|| decode(body)).flatten();
        let journal = self.journal(&output);
        let Scope { observer, compartment, identity, last, .. } = &mut self.scope;
        input.iter().for_each(|input| observer.see(input, &output));
        let (compartment, identity) = (*compartment, *identity);
        *last = output;
        let context = Context { observer, compartment, identity, journal, in_loop };
        Ok(context.summary(input.as_ref(), last))
    }

    fn journal(&self, output: &Output) -> Option<Vec<Item>> {
        let Output::Executed(executed) = output else { return None };
        let mut items = (!self.shown.is_empty()).then(|| open_record(&executed.record))??;
        items.truncate(self.scope.observer.model.journal_length(&items));
        items.retain(|item| match item {
            Item::Put(key, _) | Item::Delete(key) => self.shown.contains(&key[0]),
            Item::End(_) => false,
        });
        Some(items)
    }
}

/// What an output line says of these frames.
pub fn shown(summaries: Vec<Summary>) -> String {
    match abridged(summaries.into_iter().map(|summary| summary.term).collect()) {
        Term::List(one) if one.len() == 1 => one[0].to_string(),
        several => several.to_string(),
    }
}

pub fn mistake(problem: String) -> Box<Failure> {
    Failure::new(format!("the transcript is wrong: {problem}"))
}
