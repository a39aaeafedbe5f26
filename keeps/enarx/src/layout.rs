//! Where each part's functions, globals, table and memory go in the linked module.

use crate::glue::Glue;
use crate::part::{Import, Part};
use crate::{Error, relocate};
use splitbft_runner::metering::limits::TABLE_ELEMENTS;
use splitbft_runner::{APPLICATION_INTERFACE, EXECUTION_MEMORY, SERVICE_EXPORT};
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ElementSection, Elements, EntityType,
    ExportKind, ExportSection, FunctionSection, GlobalSection, GlobalType, ImportSection,
    MemorySection, MemoryType, Module, RefType, TableSection, TableType, TypeSection, ValType,
};
use wasmparser::FuncType;

const WASI: &str = "wasi_snapshot_preview1";

/// In the order of their regions of the memory. The bridge knows them by the same numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Bridge,
    Builtin,
    Compartment,
}

const ROLES: [Role; 3] = [Role::Bridge, Role::Builtin, Role::Compartment];

// The globals that linking adds, which come first.
pub const BUILTIN_BASE: u32 = 0;
pub const COMPARTMENT_BASE: u32 = 1;
/// Set while the builtin's functions must return.
pub const UNWINDING: u32 = 2;

/// The first index or address that a part has of each kind.
#[derive(Clone, Copy, Default)]
pub struct Offsets {
    pub types: u32,
    pub bodies: u32,
    pub globals: u32,
    pub table: u32,
    pub pages: u32,
    pub data: u32,
}

pub struct Layout<'a> {
    parts: [Part<'a>; 3],
    offsets: [Offsets; 3],
    /// Past the last part, where the glue goes.
    end: Offsets,
    /// The bridge's own imports from WASI, by their index there.
    kept: Vec<u32>,
    /// What stands in for each part's imports.
    resolved: [Vec<u32>; 3],
}

impl<'a> Layout<'a> {
    pub fn new(parts: [Part<'a>; 3]) -> Result<Self, Error> {
        let [bridge, _, compartment] = &parts;
        if compartment.pages as usize > EXECUTION_MEMORY >> 16
            || compartment.table_size as usize > TABLE_ELEMENTS
        {
            return Err(Error::Unsupported("an initial memory or table above a keep's limit"));
        }
        let imports = (0..).zip(&bridge.imports);
        let kept: Vec<_> = imports.filter(|(_, it)| it.module == WASI).map(|it| it.0).collect();
        let mut end =
            Offsets { bodies: kept.len() as u32, globals: UNWINDING + 1, ..Offsets::default() };
        let offsets = parts.each_ref().map(|part| {
            let start = end;
            end.types += part.types.len() as u32;
            end.bodies += part.bodies.len() as u32;
            end.globals += part.globals.len() as u32;
            end.table += part.table_size;
            end.pages += part.pages;
            end.data += part.data.len() as u32;
            start
        });
        let mut layout = Self { parts, offsets, end, kept, resolved: Default::default() };
        for role in ROLES {
            let imports = 0..layout.part(role).imports.len() as u32;
            let resolved = imports.map(|index| layout.resolve(role, index));
            layout.resolved[role as usize] = resolved.collect::<Result<_, _>>()?;
        }
        Ok(layout)
    }

    pub fn part(&self, role: Role) -> &Part<'a> {
        &self.parts[role as usize]
    }

    pub fn offsets(&self, role: Role) -> Offsets {
        self.offsets[role as usize]
    }

    /// A part's function, in the linked module.
    pub fn function(&self, role: Role, index: u32) -> u32 {
        match index.checked_sub(self.part(role).imports.len() as u32) {
            Some(body) => self.offsets(role).bodies + body,
            None => self.resolved[role as usize][index as usize],
        }
    }

    /// A function that a part defines and exports.
    pub fn export(&self, role: Role, name: &str, signature: &FuncType) -> Result<u32, Error> {
        let part = self.part(role);
        let index = part.exports.get(name).copied();
        let index = index.filter(|it| *it as usize >= part.imports.len());
        let index = index.filter(|it| part.signature(*it) == signature);
        index.map(|it| self.function(role, it)).ok_or_else(|| Error::Export(name.into()))
    }

    fn resolve(&self, role: Role, index: u32) -> Result<u32, Error> {
        let Import { module, name } = self.part(role).imports[index as usize];
        let (signature, whole) = (self.part(role).signature(index), format!("{module}.{name}"));
        let found = match (role, module) {
            (Role::Bridge, WASI) => {
                self.kept.iter().position(|it| *it == index).map(|it| it as u32)
            }
            (Role::Bridge, "linker") => Glue::named(name).map(|it| self.end.bodies + it as u32),
            (Role::Bridge, "builtin") => Some(self.export(Role::Builtin, name, signature)?),
            (Role::Bridge, "compartment") => {
                Some(self.export(Role::Compartment, name, signature)?)
            }
            (Role::Compartment, "linker" | APPLICATION_INTERFACE) => None,
            _ => self.export(Role::Bridge, &whole, signature).ok(),
        };
        found.ok_or(Error::Import(whole))
    }

    pub fn module(&self) -> Result<Vec<u8>, Error> {
        let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
        let (mut elements, mut code) = (ElementSection::new(), CodeSection::new());
        let (mut globals, mut data) = (self.own_globals(), DataSection::new());
        for role in ROLES {
            let (part, offsets) = (self.part(role), self.offsets(role));
            let mut relocator = relocate::Relocator::new(self, role)?;
            for signature in &part.types {
                types.ty().func_type(&relocator.func_type(signature.clone())?);
            }
            for (index, body) in (part.imports.len() as u32..).zip(&part.bodies) {
                functions.function(offsets.types + part.functions[index as usize]);
                code.function(&relocator.body(part.signature(index), body)?);
            }
            for global in &part.globals {
                relocator.parse_global(&mut globals, global.clone())?;
            }
            for (offset, items) in &part.elements {
                let items = items.iter().map(|item| self.function(role, *item)).collect();
                elements.active(
                    None,
                    &constant(offsets.table + offset),
                    Elements::Functions(items),
                );
            }
            for (address, bytes) in &part.data {
                // The builtin's are written for each fresh instance.
                match address.filter(|_| role != Role::Builtin) {
                    Some(at) => {
                        data.active(0, &constant((offsets.pages << 16) + at), bytes.to_vec())
                    }
                    None => data.passive(bytes.to_vec()),
                };
            }
        }
        for glue in Glue::ALL {
            functions.function(types.len());
            types.ty().func_type(&glue.signature());
            code.function(&glue.body(self)?);
        }

        let mut module = Module::new();
        module.section(&types).section(&self.imports()).section(&functions);
        module.section(&self.table()).section(&self.memory()).section(&globals);
        module.section(&self.exports()).section(&elements);
        module.section(&DataCountSection { count: data.len() }).section(&code).section(&data);
        Ok(module.finish())
    }

    fn own_globals(&self) -> GlobalSection {
        let mut globals = GlobalSection::new();
        let kind = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        let base = |role| self.offsets(role).pages << 16;
        for value in [base(Role::Builtin), base(Role::Compartment), 0] {
            globals.global(kind, &constant(value));
        }
        globals
    }

    fn imports(&self) -> ImportSection {
        let (bridge, mut imports) = (self.part(Role::Bridge), ImportSection::new());
        for index in self.kept.iter().map(|index| *index as usize) {
            let signature = EntityType::Function(bridge.functions[index]);
            imports.import(WASI, bridge.imports[index].name, signature);
        }
        imports
    }

    fn table(&self) -> TableSection {
        let (size, mut tables) = (self.end.table.into(), TableSection::new());
        tables.table(TableType {
            element_type: RefType::FUNCREF,
            table64: false,
            minimum: size,
            maximum: Some(size),
            shared: false,
        });
        tables
    }

    fn memory(&self) -> MemorySection {
        let mut memories = MemorySection::new();
        memories.memory(MemoryType {
            minimum: self.end.pages.into(),
            maximum: None,
            memory64: false,
            shared: false,
            page_size_log2: None,
        });
        memories
    }

    fn exports(&self) -> ExportSection {
        let mut exports = ExportSection::new();
        exports.export("memory", ExportKind::Memory, 0);
        exports.export("_start", ExportKind::Func, self.end.bodies + Glue::Start as u32);
        // By this our own keep knows an Execution, when `conform` runs a linked one there.
        if let Some(service) = self.part(Role::Compartment).exports.get(SERVICE_EXPORT) {
            let service = self.function(Role::Compartment, *service);
            exports.export(SERVICE_EXPORT, ExportKind::Func, service);
        }
        exports
    }
}

fn constant(value: u32) -> ConstExpr {
    ConstExpr::i32_const(value as i32)
}
