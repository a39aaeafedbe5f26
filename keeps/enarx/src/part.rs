//! One of the modules to link, taken apart.

use crate::Error;
use std::collections::BTreeMap;
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FuncType, FunctionBody, Global,
    Operator, Parser, Payload, TypeRef, Validator, WasmFeatures,
};

pub struct Import<'a> {
    pub module: &'a str,
    pub name: &'a str,
}

#[derive(Default)]
pub struct Part<'a> {
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    /// The type of each function, the imported ones first.
    pub functions: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub globals: Vec<Global<'a>>,
    pub exports: BTreeMap<&'a str, u32>,
    pub start: Option<u32>,
    pub table_size: u32,
    /// Each with its offset in the table.
    pub elements: Vec<(u32, Vec<u32>)>,
    pub pages: u32,
    /// Each with its address, unless it is passive.
    pub data: Vec<(Option<u32>, &'a [u8])>,
}

impl<'a> Part<'a> {
    pub fn parse(wasm: &'a [u8]) -> Result<Self, Error> {
        // The engines in Enarx's releases know no later feature.
        Validator::new_with_features(WasmFeatures::WASM2).validate_all(wasm)?;
        let mut part = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            part.add(payload?)?;
        }
        Ok(part)
    }

    pub fn signature(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize] as usize]
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<(), Error> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let wasmparser::Import { module, name, ty } = import?;
                    let TypeRef::Func(signature) = ty else {
                        return Err(Error::Import(format!("{module}.{name}")));
                    };
                    self.imports.push(Import { module, name });
                    self.functions.push(signature);
                }
            }
            Payload::FunctionSection(functions) => {
                self.functions.extend(functions.into_iter().collect::<Result<Vec<_>, _>>()?);
            }
            Payload::TableSection(tables) if tables.count() > 1 => {
                return Err(Error::Unsupported("a second table"));
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.table_size = table?.ty.initial as u32;
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.pages = memory?.initial as u32;
                }
            }
            Payload::GlobalSection(globals) => {
                self.globals = globals.into_iter().collect::<Result<_, _>>()?;
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        self.exports.insert(export.name, export.index);
                    }
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(items)) =
                        (segment.kind, segment.items)
                    else {
                        return Err(Error::Unsupported("a passive or computed element segment"));
                    };
                    let offset =
                        offset(&offset_expr, items.count().into(), self.table_size.into())?;
                    self.elements.push((offset, items.into_iter().collect::<Result<_, _>>()?));
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let (length, size) = (segment.data.len() as u64, u64::from(self.pages) << 16);
                    let address = match segment.kind {
                        DataKind::Active { offset_expr, .. } => {
                            Some(offset(&offset_expr, length, size)?)
                        }
                        DataKind::Passive => None,
                    };
                    self.data.push((address, segment.data));
                }
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            _ => {}
        }
        Ok(())
    }
}

/// A segment that did not fit would land in another part.
fn offset(expression: &ConstExpr, length: u64, size: u64) -> Result<u32, Error> {
    match expression.get_operators_reader().read()? {
        Operator::I32Const { value } if u64::from(value as u32) + length <= size => {
            Ok(value as u32)
        }
        _ => Err(Error::Unsupported("a segment outside its initial memory or table")),
    }
}
