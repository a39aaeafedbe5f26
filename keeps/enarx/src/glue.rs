//! The functions that linking adds: the entry point, and what the bridge cannot say in Rust.

use crate::Error;
use crate::layout::{BUILTIN_BASE, COMPARTMENT_BASE, Layout, Role, UNWINDING};
use crate::relocate::Relocator;
use wasm_encoder::ValType::I32;
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{FuncType, Function};
use wasmparser::ValType;

#[derive(Clone, Copy)]
pub enum Glue {
    Start,
    GrowMemory,
    SetBases,
    InitializeBuiltin,
    UnwindBuiltin,
}

impl Glue {
    pub const ALL: [Self; 5] = [
        Self::Start,
        Self::GrowMemory,
        Self::SetBases,
        Self::InitializeBuiltin,
        Self::UnwindBuiltin,
    ];

    /// By the name that the bridge imports.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "grow_memory" => Some(Self::GrowMemory),
            "set_bases" => Some(Self::SetBases),
            "initialize_builtin" => Some(Self::InitializeBuiltin),
            "unwind_builtin" => Some(Self::UnwindBuiltin),
            _ => None,
        }
    }

    pub fn signature(self) -> FuncType {
        match self {
            Self::GrowMemory => FuncType::new([I32], [I32]),
            Self::SetBases => FuncType::new([I32, I32], []),
            _ => FuncType::new([], []),
        }
    }

    pub fn body(self, layout: &Layout) -> Result<Function, Error> {
        let mut function = Function::new([]);
        let mut code = function.instructions();
        match self {
            Self::Start => start(layout, &mut function)?,
            Self::GrowMemory => _ = code.local_get(0).memory_grow(0),
            Self::SetBases => {
                code.local_get(0).global_set(BUILTIN_BASE);
                code.local_get(1).global_set(COMPARTMENT_BASE);
            }
            Self::InitializeBuiltin => initialize_builtin(layout, &mut function)?,
            Self::UnwindBuiltin => _ = code.i32_const(1).global_set(UNWINDING),
        }
        function.instructions().end();
        Ok(function)
    }
}

fn start(layout: &Layout, function: &mut Function) -> Result<(), Error> {
    let mut code = function.instructions();
    for role in [Role::Bridge, Role::Builtin, Role::Compartment] {
        code.i32_const(layout.part(role).pages as i32);
    }
    let taking = |count| wasmparser::FuncType::new(vec![ValType::I32; count], []);
    code.call(layout.export(Role::Bridge, "linker.begin", &taking(3))?);
    if let Some(own) = layout.part(Role::Compartment).start {
        code.call(layout.function(Role::Compartment, own));
    }
    code.call(layout.export(Role::Compartment, "_start", &taking(0))?);
    Ok(())
}

fn initialize_builtin(layout: &Layout, function: &mut Function) -> Result<(), Error> {
    let (part, offsets) = (layout.part(Role::Builtin), layout.offsets(Role::Builtin));
    for (segment, (address, bytes)) in (offsets.data..).zip(&part.data) {
        let Some(address) = address else { return Err(Error::Unsupported("passive data")) };
        let mut code = function.instructions();
        code.global_get(BUILTIN_BASE).i32_const(*address as i32).i32_add();
        code.i32_const(0).i32_const(bytes.len() as i32).memory_init(0, segment);
    }
    let mut relocator = Relocator::new(layout, Role::Builtin)?;
    for (index, global) in (offsets.globals..).zip(&part.globals).filter(|(_, it)| it.ty.mutable) {
        let value = global.init_expr.get_operators_reader().read()?;
        function.instruction(&relocator.instruction(value)?).instructions().global_set(index);
    }
    function.instructions().i32_const(0).global_set(UNWINDING);
    Ok(())
}
