//! The modules that `dev` is asked to run, and on what.

use crate::exit::Usage;
use crate::node::named_choice;
use anyhow::Context;
use splitbft_evidence::{Backend, Mix, Replica};
use splitbft_owner::{Choice, Layout, measure, read_module};
use splitbft_wire::roster::Compartment;
use std::path::{Path, PathBuf};

type Exception = ((Option<u16>, Compartment), Choice);

#[derive(clap::Args)]
#[group(id = "layout")]
pub struct Options {
    /// The compartments' language: rust, c, assemblyscript, or diverse for each in turn
    /// [default: diverse]
    #[arg(long)]
    mix: Option<Mix>,
    /// A language or a module file for one seat, like 2:execution=mine.wasm. I may be `all`
    #[arg(long, value_name = "I:COMPARTMENT=MODULE", value_parser = exception)]
    module: Vec<Exception>,
    /// What runs the keeps: wasmtime or enarx. With I: in front, for that replica
    /// [default: wasmtime]
    #[arg(long, value_name = "[I:]BACKEND", value_parser = backend)]
    backend: Vec<(Option<u16>, Backend)>,
}

fn backend(text: &str) -> Result<(Option<u16>, Backend), &'static str> {
    let (id, name) = text.split_once(':').map_or((None, text), |(id, name)| (Some(id), name));
    let id = id.map(|id| id.trim().parse()).transpose().map_err(|_| "I is a replica's id")?;
    match name.parse::<Backend>() {
        Ok(backend) if !backend.needs_sgx() => Ok((id, backend)),
        _ => Err("give wasmtime or enarx; a cluster on SGX is made by `init` or `deploy`"),
    }
}

fn check_id(flag: &str, id: Option<u16>, replicas: u16) -> Result<(), Usage> {
    id.filter(|id| *id >= replicas).map_or(Ok(()), |id| {
        Err(Usage(format!("{flag} names replica {id}, but they are 0 to {}", replicas - 1)))
    })
}

fn exception(text: &str) -> Result<Exception, String> {
    let malformed = "it starts with a replica's id or `all`, and a colon";
    let (scope, rest) = text.split_once(':').ok_or(malformed)?;
    let all = scope.trim().eq_ignore_ascii_case("all");
    let id = if all { None } else { Some(scope.trim().parse().map_err(|_| malformed)?) };
    named_choice(rest).map(|(compartment, choice)| ((id, compartment), choice))
}

/// Where a module is kept in `folder`. Its name says what it holds.
fn copy_of(module: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    Ok(folder.join(format!("{}.wasm", hex::encode(measure(module)?))))
}

impl Options {
    fn backend_of(&self, id: u16) -> Option<Backend> {
        let given = |scope| self.backend.iter().rfind(|(named, _)| *named == scope);
        given(Some(id)).or(given(None)).map(|(_, backend)| *backend)
    }

    /// By replica id.
    pub fn backends(&self, replicas: u16) -> Result<Vec<Backend>, Usage> {
        self.backend.iter().try_for_each(|(id, _)| check_id("--backend", *id, replicas))?;
        Ok((0..replicas).map(|id| self.backend_of(id).unwrap_or_default()).collect())
    }

    /// A replica that has another backend than is asked for.
    pub fn on_other_backend<'a>(&self, replicas: &'a [Replica]) -> Option<&'a Replica> {
        replicas.iter().find(|it| self.backend_of(it.id).is_some_and(|asked| asked != it.backend))
    }

    /// Copies the module files into `folder`, so that the cluster outlives the originals.
    pub fn install(&self, replicas: u16, folder: &Path) -> anyhow::Result<Layout> {
        let mut layout = Layout { mix: self.mix.unwrap_or_default(), ..Layout::default() };
        for (seat, mut choice) in self.module.iter().cloned() {
            check_id("--module", seat.0, replicas)?;
            if let Choice::File(path) = &mut choice {
                let copy = copy_of(path, folder)?;
                let module = read_module(path)?;
                splitbft_durable::create_directory(folder, 0o777)
                    .and_then(|()| splitbft_durable::write(&copy, &module, true))
                    .with_context(|| format!("cannot write {}", copy.display()))?;
                *path = copy;
            }
            layout.exceptions.insert(seat, choice);
        }
        Ok(layout)
    }

    /// The flag that asks for something else than `layout`, if one does.
    pub fn conflict(&self, layout: &Layout, folder: &Path) -> anyhow::Result<Option<&'static str>> {
        for (seat, choice) in &self.module {
            let installed = match choice {
                Choice::File(path) => Choice::File(copy_of(path, folder)?),
                builtin => builtin.clone(),
            };
            if layout.exceptions.get(seat) != Some(&installed) {
                return Ok(Some("--module"));
            }
        }
        Ok(self.mix.filter(|mix| *mix != layout.mix).map(|_| "--mix"))
    }
}
