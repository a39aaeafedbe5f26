//! Copies a checked module, adding the gauges and metering each function.

use super::check::{Survey, parser};
use super::{GAUGE_EXPORTS, INITIALIZE_EXPORT, Reason, Refusal, function};
use crate::APPLICATION_INTERFACE;
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ConstExpr, ExportKind, ExportSection, GlobalSection, GlobalType, Module,
    RawSection, ValType,
};
use wasmparser::Payload;

pub fn module(wasm: &[u8], survey: &Survey) -> Result<Vec<u8>, Refusal> {
    copy(wasm, survey).map_err(|error| Reason::Invalid.because(error.to_string()))
}

fn copy(wasm: &[u8], survey: &Survey) -> Result<Vec<u8>, Error> {
    let mut module = Module::new();
    let (mut globals, mut code) = (GlobalSection::new(), CodeSection::new());
    let mut first_gauge = 0;
    for payload in parser().parse_all(wasm) {
        match payload? {
            Payload::GlobalSection(section) => {
                RoundtripReencoder.parse_global_section(&mut globals, section)?;
            }
            // A checked module has this section, which comes right after the globals.
            Payload::ExportSection(section) => {
                let mut exports = ExportSection::new();
                for export in section {
                    let export = export?;
                    if ["memory", APPLICATION_INTERFACE, INITIALIZE_EXPORT].contains(&export.name) {
                        RoundtripReencoder.parse_export(&mut exports, export)?;
                    }
                }
                // Validation has shown that the module's own code names no index this high.
                first_gauge = globals.len();
                let gauge = GlobalType { val_type: ValType::I64, mutable: true, shared: false };
                for (name, value) in GAUGE_EXPORTS.into_iter().zip([0, 0, survey.spare_pages]) {
                    exports.export(name, ExportKind::Global, globals.len());
                    globals.global(gauge, &ConstExpr::i64_const(value));
                }
                module.section(&globals).section(&exports);
            }
            Payload::CodeSectionEntry(body) => {
                let frame = survey.frames[code.len() as usize];
                code.function(&function::meter(wasm, &body, frame, first_gauge)?);
                if code.len() as usize == survey.frames.len() {
                    module.section(&code);
                }
            }
            Payload::CodeSectionStart { .. } | Payload::CustomSection(_) => {}
            other => {
                if let Some((id, range)) = other.as_section() {
                    module.section(&RawSection { id, data: &wasm[range] });
                }
            }
        }
    }
    Ok(module.finish())
}
