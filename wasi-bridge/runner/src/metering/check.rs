//! Decides whether a module may be deployed, and measures what rewriting it needs.
//!
//! Each limit is checked as the bytes go by, so that it also bounds the work of checking.

use super::Reason::{self, Complexity, Feature, InitialSize};
use super::{INITIALIZE_EXPORT, Refusal, cost, limits};
use crate::APPLICATION_INTERFACE;
use wasmparser::ValType::{self, I32};
use wasmparser::types::{EntityType, TypesRef};
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, FuncValidator, FunctionBody, Operator,
    OperatorsReader, Parser, Payload, ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

/// What the compilers of Rust, C and AssemblyScript use unless told otherwise.
const FEATURES: WasmFeatures = WasmFeatures::FLOATS
    .union(WasmFeatures::MUTABLE_GLOBAL)
    .union(WasmFeatures::SIGN_EXTENSION)
    .union(WasmFeatures::SATURATING_FLOAT_TO_INT)
    .union(WasmFeatures::MULTI_VALUE)
    .union(WasmFeatures::BULK_MEMORY)
    .union(WasmFeatures::CALL_INDIRECT_OVERLONG);

#[derive(Default)]
pub struct Survey {
    /// One for each function body.
    pub frames: Vec<Frame>,
    /// How many pages memory may grow by.
    pub spare_pages: i64,
    pub instance_cost: i64,
}

#[derive(Clone, Copy)]
pub struct Frame {
    /// Parameters included.
    pub locals: u32,
    pub slots: i64,
}

/// What the sections so far have declared.
#[derive(Default)]
struct Totals {
    pages: u64,
    most_pages: u64,
    table_elements: u64,
    segment_elements: u64,
    data_bytes: u64,
    complexity: u64,
}

pub fn parser() -> Parser {
    let mut parser = Parser::new(0);
    parser.set_features(FEATURES);
    parser
}

pub fn module(wasm: &[u8]) -> Result<Survey, Refusal> {
    Complexity.limit(wasm.len(), limits::MODULE_BYTES, "bytes")?;
    // The parser's verdict on a component would depend on how this crate was built.
    if !Parser::is_core_wasm(wasm) {
        return Err(Reason::Invalid.because("it does not start as a .wasm module does"));
    }
    let mut validator = Validator::new_with_features(FEATURES);
    let (mut survey, mut totals) = (Survey::default(), Totals::default());
    for payload in parser().parse_all(wasm) {
        let payload = payload?;
        // The validator would call these invalid, without naming a feature.
        match &payload {
            Payload::TableSection(it) if it.count() > 1 => Err(Feature.because("multiple tables")),
            Payload::MemorySection(it) if it.count() > 1 => {
                Err(Feature.because("multiple memories"))
            }
            _ => Ok(()),
        }?;
        match validator.payload(&payload)? {
            ValidPayload::Func(function, body) => {
                let validator = function.into_validator(Default::default());
                survey.frames.push(totals.function(validator, &body)?);
            }
            ValidPayload::End(types) => exports(types.as_ref())?,
            _ => totals.section(payload, &validator)?,
        }
    }
    let elements = totals.table_elements + totals.segment_elements;
    survey.instance_cost = cost::instance(totals.pages, elements, totals.data_bytes);
    survey.spare_pages = (totals.most_pages - totals.pages) as i64;
    Ok(survey)
}

impl Totals {
    /// `validator` has accepted the section.
    fn section(&mut self, payload: Payload, validator: &Validator) -> Result<(), Refusal> {
        match payload {
            Payload::TypeSection(types) => {
                Complexity.limit(types.count(), limits::TYPES, "types")?;
                for function in types.into_iter_err_on_gc_types() {
                    let function = function?;
                    let values = function.params().len() + function.results().len();
                    let what = "parameters and results in one type";
                    Complexity.limit(values, limits::TYPE_VALUES, what)?;
                }
            }
            Payload::ImportSection(section) => {
                Complexity.limit(section.count(), limits::IMPORTS, "imports")?;
                validator.types(0).map_or(Ok(()), imports)?;
            }
            Payload::FunctionSection(functions) => {
                Complexity.limit(functions.count(), limits::FUNCTIONS, "functions")?;
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.table_elements = table?.ty.initial;
                    let what = "table entries";
                    InitialSize.limit(self.table_elements, limits::TABLE_ELEMENTS, what)?;
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    let (memory, most) = (memory?, limits::MEMORY_BYTES / limits::PAGE_BYTES);
                    InitialSize.limit(memory.initial, most, "pages of 64 KiB")?;
                    self.pages = memory.initial;
                    self.most_pages = memory.maximum.unwrap_or(u64::MAX).min(most as u64);
                }
            }
            Payload::GlobalSection(globals) => {
                Complexity.limit(globals.count(), limits::GLOBALS, "globals")?;
            }
            Payload::StartSection { .. } => {
                return Err(Reason::Start.because(format!(
                    "export it as `{INITIALIZE_EXPORT}` instead; in AssemblyScript, pass \
                     `--exportStart {INITIALIZE_EXPORT}`"
                )));
            }
            Payload::ElementSection(segments) => {
                Complexity.limit(segments.count(), limits::ELEMENT_SEGMENTS, "element segments")?;
                for segment in segments {
                    let segment = segment?;
                    let ElementItems::Functions(functions) = segment.items else {
                        return Err(Feature.because("an element segment of expressions"));
                    };
                    if let ElementKind::Active { offset_expr, .. } = segment.kind {
                        fits(&offset_expr, functions.count().into(), self.table_elements, "table")?;
                    }
                    self.segment_elements += u64::from(functions.count());
                }
                let what = "entries in its element segments";
                InitialSize.limit(self.segment_elements, limits::TABLE_ELEMENTS, what)?;
            }
            Payload::DataSection(segments) => {
                Complexity.limit(segments.count(), limits::DATA_SEGMENTS, "data segments")?;
                for segment in segments {
                    let segment = segment?;
                    let length = segment.data.len() as u64;
                    if let DataKind::Active { offset_expr, .. } = segment.kind {
                        let size = self.pages * limits::PAGE_BYTES as u64;
                        fits(&offset_expr, length, size, "memory")?;
                    }
                    self.data_bytes += length;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn function(
        &mut self,
        mut validator: FuncValidator<ValidatorResources>,
        body: &FunctionBody,
    ) -> Result<Frame, Refusal> {
        let index = validator.index();
        let limit = |count: usize, limit, what| {
            Complexity.limit(count, limit, format_args!("{what} in function {index}"))
        };
        let mut reader = body.get_binary_reader();
        validator.read_locals(&mut reader)?;
        let locals = validator.len_locals() as usize;
        limit(locals, limits::LOCALS, "locals")?;

        let mut reader = OperatorsReader::new(reader);
        let (mut instructions, mut operands, mut jumps) = (0, 0, 0);
        while !reader.eof() {
            let (operator, offset) = reader.read_with_offset()?;
            validator.op(offset, &operator)?;
            instructions += 1;
            operands = operands.max(validator.operand_stack_height() as usize);
            jumps += cost::jumps(&operator);
            limit(instructions, limits::INSTRUCTIONS, "instructions")?;
            limit(operands, limits::OPERANDS, "operands")?;
            limit(validator.control_stack_height() as usize, limits::NESTING, "nested blocks")?;
        }
        reader.finish()?;

        let complexity = cost::complexity(locals, operands, instructions, jumps);
        self.complexity += complexity;
        let what = format_args!("units of complexity in function {index}; split that function");
        Complexity.limit(complexity, limits::FUNCTION_COMPLEXITY, what)?;
        let what = "units of complexity in all; build it with optimization";
        Complexity.limit(self.complexity, limits::MODULE_COMPLEXITY, what)?;
        Ok(Frame { locals: locals as u32, slots: cost::frame(locals, operands, instructions) })
    }
}

/// A segment that does not fit is valid WebAssembly, but could never be instantiated.
fn fits(offset: &ConstExpr, length: u64, size: u64, place: &str) -> Result<(), Refusal> {
    match offset.get_operators_reader().read()? {
        Operator::I32Const { value } if u64::from(value as u32) + length <= size => Ok(()),
        _ => Err(Reason::Invalid.because(format!("a segment lies outside its initial {place}"))),
    }
}

fn imports(types: TypesRef) -> Result<(), Refusal> {
    for (module, name, entity) in types.core_imports().into_iter().flatten() {
        let fits = match (module, name) {
            (APPLICATION_INTERFACE, "call") => is_function(types, entity, &[I32; 5], &[I32]),
            (APPLICATION_INTERFACE, "take") => is_function(types, entity, &[I32], &[]),
            _ => false,
        };
        if !fits {
            let hint = match (module, name) {
                (APPLICATION_INTERFACE, "call" | "take") => " with the wrong type",
                ("env", "abort") => "; in AssemblyScript, pass `--use abort=`",
                _ => "",
            };
            let (module, name) = (module.escape_debug(), name.escape_debug());
            return Err(Reason::Import.because(format!("it imports `{module}.{name}`{hint}")));
        }
    }
    Ok(())
}

fn exports(types: TypesRef) -> Result<(), Refusal> {
    let find = |name| Some(types.core_exports()?.find(|(it, _)| *it == name)?.1);
    let wanted = if !matches!(find("memory"), Some(EntityType::Memory(_))) {
        "its memory as `memory`".into()
    } else if !find(APPLICATION_INTERFACE)
        .is_some_and(|it| is_function(types, it, &[I32; 2], &[I32]))
    {
        format!("`u32 {APPLICATION_INTERFACE}(u32, u32)`")
    } else if !find(INITIALIZE_EXPORT).is_none_or(|it| is_function(types, it, &[], &[])) {
        format!("`{INITIALIZE_EXPORT}` as `void (void)`, or not at all")
    } else {
        return Ok(());
    };
    Err(Reason::Export.because(format!("it must export {wanted}")))
}

fn is_function(types: TypesRef, entity: EntityType, takes: &[ValType], gives: &[ValType]) -> bool {
    let EntityType::Func(id) = entity else { return false };
    let function = types[id].unwrap_func();
    function.params() == takes && function.results() == gives
}
