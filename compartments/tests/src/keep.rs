//! One running module.

use splitbft_conformance::harness::*;
use splitbft_conformance::{Instance, Subject, Wasm};
use splitbft_modules::{Language, compartments};
use std::sync::OnceLock;
use std::time::Duration;

pub struct Keep {
    instance: Box<dyn Instance>,
    pub hello: Bytes,
}

impl Keep {
    /// Starts the keep whose keys a [`Cluster`] lists for this seat.
    pub fn boot(language: Language, compartment: Compartment, seat: u8) -> Self {
        static MODULES: [[OnceLock<Wasm>; 3]; 3] = [const { [const { OnceLock::new() }; 3] }; 3];
        // A failing test's output then says which language it had come to.
        println!("booting {language:?} {compartment:?}");
        let module = MODULES[language as usize][compartment as usize]
            .get_or_init(|| Wasm::compile(compartments(language)[compartment as usize]).unwrap());
        let mut instance = module.boot(seed(compartment, seat)).unwrap();
        Self { hello: instance.exchange(&[], 1, Duration::MAX).unwrap(), instance }
    }

    pub fn ask(&mut self, input: Input) -> Output {
        let written = self.instance.exchange(&frame(&encode(&input)), 1, Duration::MAX).unwrap();
        decode(&decode::<Bytes>(&written).expect("exactly one frame")).expect("an Output")
    }

    #[track_caller]
    pub fn gives(&mut self, input: Input, output: Output) {
        assert_eq!(self.ask(input), output);
    }
}
