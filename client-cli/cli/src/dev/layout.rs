//! The modules that `dev` is asked to run.

use crate::exit::Usage;
use crate::node::named_choice;
use anyhow::Context;
use splitbft_evidence::Mix;
use splitbft_owner::{Choice, Layout, measure};
use splitbft_wire::roster::Compartment;
use std::fs;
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
    /// Copies the module files into `folder`, so that the cluster outlives the originals.
    pub fn install(&self, replicas: u16, folder: &Path) -> anyhow::Result<Layout> {
        let mut layout = Layout { mix: self.mix.unwrap_or_default(), ..Layout::default() };
        for (seat, mut choice) in self.module.iter().cloned() {
            if let Some(id) = seat.0.filter(|id| *id >= replicas) {
                let last = replicas - 1;
                return Err(Usage(format!(
                    "--module names replica {id}, but they are 0 to {last}"
                ))
                .into());
            }
            if let Choice::File(path) = &mut choice {
                let copy = copy_of(path, folder)?;
                let write = || {
                    fs::create_dir_all(folder)?;
                    fs::write(&copy, fs::read(&path)?)?;
                    [&*copy, folder].into_iter().try_for_each(|it| fs::File::open(it)?.sync_all())
                };
                write().with_context(|| format!("cannot write {}", copy.display()))?;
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
