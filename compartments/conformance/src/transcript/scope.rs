//! Gives a transcript's expressions their values.

use super::functions;
use super::syntax::{Expression, Labelled};
use crate::harness::*;
use crate::notation::{Shaped, Term};
use crate::observer::Observer;
use std::collections::BTreeMap;
use std::rc::Rc;

pub type Evaluated<T = Term> = Result<T, String>;
pub type Locals = Vec<(String, Term)>;

/// All that an expression can refer to. Each case has its own.
pub struct Scope {
    pub compartment: Compartment,
    pub identity: u8,
    pub observer: Observer,
    pub last: Output,
    pub values: BTreeMap<String, Term>,
    pub definitions: BTreeMap<String, Rc<(Vec<String>, Expression)>>,
    /// The next bundle number of each session key.
    pub numbers: BTreeMap<Digest, u64>,
    /// Set inside `under`.
    signing: Option<Cluster>,
}

impl Scope {
    pub fn new(compartment: Compartment, identity: u8) -> Self {
        Self {
            compartment,
            identity,
            observer: Observer::new(Cluster::new(4)),
            last: Output::Accepted,
            values: BTreeMap::new(),
            definitions: BTreeMap::new(),
            numbers: BTreeMap::new(),
            signing: None,
        }
    }

    /// The roster that signatures and requests name.
    pub fn cluster(&self) -> &Cluster {
        self.signing.as_ref().unwrap_or(self.observer.committing())
    }

    pub fn evaluate(&mut self, expression: &Expression, locals: &Locals) -> Evaluated {
        Ok(match expression {
            Expression::Value(term) => term.clone(),
            Expression::Name(name) => {
                let local = locals.iter().rfind(|(local, _)| local == name).map(|(_, term)| term);
                match local.or(self.values.get(name)) {
                    Some(term) => term.clone(),
                    None => self.call(name, Vec::new())?,
                }
            }
            Expression::Call(name, arguments) if name == "under" => {
                let [(_, roster), (_, inner)] = arguments.as_slice() else {
                    return Err("`under` takes a roster and a value".into());
                };
                let roster = Roster::from_term(&self.evaluate(roster, locals)?)?;
                let outer = self.signing.replace(Cluster { roster });
                let value = self.evaluate(inner, locals);
                self.signing = outer;
                value?
            }
            Expression::Call(name, arguments) => {
                let arguments = self.labelled(arguments, locals)?;
                self.call(name, arguments)?
            }
            Expression::List(items) => {
                let items = items.iter().map(|item| self.evaluate(item, locals));
                Term::List(items.collect::<Evaluated<_>>()?)
            }
            Expression::Each(item, name, list) => {
                let items = self.bindings(name, list, locals)?.into_iter();
                Term::List(items.map(|it| self.evaluate(item, &it)).collect::<Evaluated<_>>()?)
            }
            Expression::Part(whole, path) => {
                let mut whole = self.evaluate(whole, locals)?;
                std::mem::replace(part(&mut whole, path)?, Term::Number(0))
            }
            Expression::Changed(whole, changes) => {
                let mut whole = self.evaluate(whole, locals)?;
                for (path, value) in self.labelled(changes, locals)? {
                    *part(&mut whole, &path)? = value;
                }
                whole
            }
            Expression::Operator(operator, left, right) => {
                operate(operator, self.evaluate(left, locals)?, self.evaluate(right, locals)?)?
            }
        })
    }

    /// `locals`, with `name` as each item of `list` in turn.
    pub fn bindings(
        &mut self,
        name: &str,
        list: &Expression,
        locals: &Locals,
    ) -> Evaluated<Vec<Locals>> {
        let Term::List(items) = self.evaluate(list, locals)? else {
            return Err(format!("`{name}` must go through a list"));
        };
        let bound = |item| locals.iter().cloned().chain([(name.to_owned(), item)]).collect();
        Ok(items.into_iter().map(bound).collect())
    }

    fn labelled(&mut self, all: &Labelled, locals: &Locals) -> Evaluated<Locals> {
        all.iter().map(|(label, it)| Ok((label.clone(), self.evaluate(it, locals)?))).collect()
    }

    fn call(&mut self, name: &str, arguments: Locals) -> Evaluated {
        if !name.starts_with(char::is_lowercase) || matches!(name, "none" | "true" | "false") {
            return Ok(Term::Named(name.into(), arguments));
        }
        let Some(definition) = self.definitions.get(name).cloned() else {
            let arguments = arguments.into_iter().map(|(_, term)| term).collect();
            return functions::call(self, name, arguments).map_err(|it| format!("{name}: {it}"));
        };
        let (parameters, body) = &*definition;
        let fits =
            |((label, _), name): (&(String, Term), &String)| label.is_empty() || label == name;
        if arguments.len() != parameters.len() || !arguments.iter().zip(parameters).all(fits) {
            return Err(format!("`{name}` takes ({})", parameters.join(", ")));
        }
        let values = arguments.into_iter().map(|(_, term)| term);
        self.evaluate(body, &parameters.iter().cloned().zip(values).collect())
    }
}

fn part<'a>(whole: &'a mut Term, path: &str) -> Evaluated<&'a mut Term> {
    whole.part(path).ok_or_else(|| format!("the value has no part `{path}`"))
}

fn operate(operator: &str, left: Term, right: Term) -> Evaluated {
    use Term::{Bytes, List, Number};
    Ok(match (operator, left, right) {
        ("+", Number(a), Number(b)) => Number(a + b),
        ("-", Number(a), Number(b)) => Number(a - b),
        ("*", Number(a), Number(b)) => Number(a * b),
        ("..", Number(a), Number(b)) => List((a..b).map(Number).collect()),
        ("+", Bytes(a), Bytes(b)) => Bytes([a, b].concat()),
        ("+", List(a), List(b)) => List([a, b].concat()),
        ("*", Bytes(a), Number(b @ 0..)) => Bytes(a.repeat(b as usize)),
        ("*", List(a), Number(b @ 0..)) => List(vec![a; b as usize].concat()),
        (_, left, right) => return Err(format!("{left} {operator} {right} has no value")),
    })
}
