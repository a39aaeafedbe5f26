//! The C and AssemblyScript modules. The Rust ones are what they are compared with, and are
//! themselves held by the tests of the transcripts and of the traffic's reach.

use splitbft_conformance::harness::*;
use splitbft_conformance::{DEFAULT_SEEDS, Wasm, identify, judge};
use splitbft_modules::{Language, compartments};

fn conforms(language: Language, compartment: Compartment) {
    let module = Wasm::compile(compartments(language)[compartment as usize]).unwrap();
    assert_eq!(identify(&module).unwrap(), compartment);
    judge(&module, 0..DEFAULT_SEEDS).unwrap_or_else(|failure| panic!("{failure}"));
}

macro_rules! conform {
    ($($name:ident: $language:ident $compartment:ident,)*) => {
        $(#[test] fn $name() { conforms(Language::$language, $compartment) })*
    };
}

conform! {
    c_preparation_conforms: C Preparation,
    c_confirmation_conforms: C Confirmation,
    c_execution_conforms: C Execution,
    assemblyscript_preparation_conforms: AssemblyScript Preparation,
    assemblyscript_confirmation_conforms: AssemblyScript Confirmation,
    assemblyscript_execution_conforms: AssemblyScript Execution,
}
