//! Rewrites a part's code for its place in the linked module.

use crate::Error;
use crate::layout::{BUILTIN_BASE, COMPARTMENT_BASE, Layout, Offsets, Role, UNWINDING};
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Function, InstructionSink, MemArg, ValType};
use wasmparser::{FuncType, FunctionBody, Operator};

/// The locals that each function gains, to reach an address that lies under other operands.
const SPARE: [ValType; 6] =
    [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128, ValType::I32];

pub struct Relocator<'a> {
    layout: &'a Layout<'a>,
    role: Role,
    offsets: Offsets,
    /// The bridge's functions that stand in for `memory.size` and `memory.grow`.
    size: u32,
    grow: u32,
    /// Whether the instruction that was just copied is a load or a store.
    accessed: bool,
}

type Index = Result<u32, reencode::Error>;

impl Reencode for Relocator<'_> {
    type Error = Infallible;

    fn type_index(&mut self, index: u32) -> Index {
        Ok(self.offsets.types + index)
    }

    fn function_index(&mut self, index: u32) -> Index {
        Ok(self.layout.function(self.role, index))
    }

    fn global_index(&mut self, index: u32) -> Index {
        Ok(self.offsets.globals + index)
    }

    fn data_index(&mut self, index: u32) -> Index {
        Ok(self.offsets.data + index)
    }

    fn mem_arg(&mut self, argument: wasmparser::MemArg) -> Result<MemArg, reencode::Error> {
        self.accessed = true;
        RoundtripReencoder.mem_arg(argument)
    }
}

impl<'a> Relocator<'a> {
    pub fn new(layout: &'a Layout<'a>, role: Role) -> Result<Self, Error> {
        let word = wasmparser::ValType::I32;
        let bridge = |name, count| {
            layout.export(Role::Bridge, name, &FuncType::new(vec![word; count], [word]))
        };
        let (size, grow) = (bridge("linker.size", 1)?, bridge("linker.grow", 2)?);
        Ok(Self { layout, role, offsets: layout.offsets(role), size, grow, accessed: false })
    }

    pub fn body(&mut self, signature: &FuncType, body: &FunctionBody) -> Result<Function, Error> {
        use Operator::*;
        let (mut locals, mut spare) = (Vec::new(), signature.params().len() as u32);
        for declaration in body.get_locals_reader()? {
            let (count, kind) = declaration?;
            locals.push((count, self.val_type(kind)?));
            spare += count;
        }
        let base = match self.role {
            Role::Bridge => None,
            Role::Builtin => Some(BUILTIN_BASE),
            Role::Compartment => Some(COMPARTMENT_BASE),
        };
        locals.extend(base.iter().flat_map(|_| SPARE.map(|kind| (1, kind))));

        let mut function = Function::new(locals);
        for operator in body.get_operators_reader()? {
            let (operator, mut code) = (operator?, function.instructions());
            match operator {
                MemorySize { .. } => _ = code.i32_const(self.role as i32).call(self.size),
                MemoryGrow { .. } => _ = code.i32_const(self.role as i32).call(self.grow),
                TableGet { .. }
                | TableSet { .. }
                | TableSize { .. }
                | TableGrow { .. }
                | TableFill { .. }
                | TableCopy { .. }
                | TableInit { .. }
                | ElemDrop { .. } => {
                    return Err(Error::Unsupported("an instruction that reads or changes a table"));
                }
                _ => {
                    let instruction = self.instruction(operator.clone())?;
                    let accessed = std::mem::take(&mut self.accessed);
                    if let Some(base) = base {
                        rebase(&mut code, &operator, accessed, base, spare);
                        if let CallIndirect { .. } = operator {
                            code.i32_const(self.offsets.table as i32).i32_add();
                        }
                    }
                    function.instruction(&instruction);
                }
            }
            if self.role == Role::Builtin && matches!(operator, Call { .. } | CallIndirect { .. }) {
                return_if_unwinding(&mut function.instructions(), signature)?;
            }
        }
        Ok(function)
    }
}

/// Adds the global `base` to each address among the operands. `spare` is the first of [`SPARE`].
fn rebase(code: &mut InstructionSink, operator: &Operator, accessed: bool, base: u32, spare: u32) {
    use Operator::*;
    let [word, long, float, double, vector, length] = [0, 1, 2, 3, 4, 5].map(|it| spare + it);
    let above: &[u32] = match operator {
        I32Store { .. } | I32Store8 { .. } | I32Store16 { .. } => &[word],
        I64Store { .. } | I64Store8 { .. } | I64Store16 { .. } | I64Store32 { .. } => &[long],
        F32Store { .. } => &[float],
        F64Store { .. } => &[double],
        V128Store { .. }
        | V128Store8Lane { .. }
        | V128Store16Lane { .. }
        | V128Store32Lane { .. }
        | V128Store64Lane { .. }
        | V128Load8Lane { .. }
        | V128Load16Lane { .. }
        | V128Load32Lane { .. }
        | V128Load64Lane { .. } => &[vector],
        MemoryFill { .. } | MemoryInit { .. } | MemoryCopy { .. } => &[word, length],
        _ if accessed => &[],
        _ => return,
    };
    above.iter().rev().for_each(|local| _ = code.local_set(*local));
    code.global_get(base).i32_add();
    for local in above {
        code.local_get(*local);
        if matches!(operator, MemoryCopy { .. }) && *local == word {
            code.global_get(base).i32_add();
        }
    }
}

/// A service can stop the builtin, and without exceptions only returning leaves a function.
fn return_if_unwinding(code: &mut InstructionSink, signature: &FuncType) -> Result<(), Error> {
    use wasmparser::ValType::*;
    code.global_get(UNWINDING).if_(BlockType::Empty);
    for result in signature.results() {
        match result {
            I32 => code.i32_const(0),
            I64 => code.i64_const(0),
            F32 => code.f32_const(0.0.into()),
            F64 => code.f64_const(0.0.into()),
            V128 => code.v128_const(0),
            Ref(_) => return Err(Error::Unsupported("a function that returns a reference")),
        };
    }
    code.return_().end();
    Ok(())
}
