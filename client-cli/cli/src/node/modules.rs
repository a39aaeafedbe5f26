//! The modules that a node is told to run, by its flags or its file.

use crate::owners::pair;
use splitbft_evidence::Language;
use splitbft_owner::{Choice, parse_compartment};
use splitbft_wire::roster::Compartment;

#[derive(Default, clap::Args)]
pub struct Modules {
    /// The language of its three keeps: rust, c or assemblyscript
    #[arg(long, value_name = "LANGUAGE")]
    pub mix: Option<Language>,
    /// Another language for one keep, or a module file of your own, like execution=mine.wasm
    #[arg(long, value_name = "COMPARTMENT=MODULE", value_parser = named_choice)]
    pub module: Vec<(Compartment, Choice)>,
}

impl Modules {
    pub fn choice(&self, compartment: Compartment) -> Option<Choice> {
        let named = self.module.iter().rfind(|(named, _)| *named == compartment);
        named.map(|(_, choice)| choice.clone()).or(self.mix.map(Choice::Builtin))
    }
}

pub fn named_choice(text: &str) -> Result<(Compartment, Choice), String> {
    let (compartment, module) = pair(text)?;
    Ok((
        parse_compartment(&compartment).map_err(|error| error.to_string())?,
        Choice::parse(&module),
    ))
}
