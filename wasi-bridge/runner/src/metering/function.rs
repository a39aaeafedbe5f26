//! Rewrites one function to meter itself.
//!
//! Each block, a stretch of code with no jump into or out of it, pays for itself before it runs.
//! Code can repeat only through a loop or a call, so only those look at the balance.

use super::check::Frame;
use super::cost;
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Function, Ieee32, Ieee64, InstructionSink, ValType};
use wasmparser::{FunctionBody, Operator};

const CANONICAL_NAN_32: u32 = 0x7fc0_0000;
const CANONICAL_NAN_64: u64 = 0x7ff8_0000_0000_0000;

/// The indices of the globals and locals that metering adds.
struct Meter {
    fuel: u32,
    stack: u32,
    pages: u32,
    /// The stack that is left below this function's frame.
    own_stack: u32,
    size: u32,
    float: u32,
    double: u32,
}

/// `body` lies in `wasm`.
pub fn meter(
    wasm: &[u8],
    body: &FunctionBody,
    frame: Frame,
    first_gauge: u32,
) -> Result<Function, Error> {
    let mut locals = Vec::new();
    for declaration in body.get_locals_reader()? {
        let (count, kind) = declaration?;
        locals.push((count, RoundtripReencoder.val_type(kind)?));
    }
    locals.extend([ValType::I64, ValType::I32, ValType::F32, ValType::F64].map(|kind| (1, kind)));
    let [fuel, stack, pages] = [0, 1, 2].map(|index| first_gauge + index);
    let [own_stack, size, float, double] = [0, 1, 2, 3].map(|index| frame.locals + index);
    let meter = Meter { fuel, stack, pages, own_stack, size, float, double };

    let mut function = Function::new(locals);
    let mut block = Vec::new();
    let mut price = cost::entry(frame.locals);
    meter.enter(&mut InstructionSink::new(&mut block), frame.slots);
    let mut reader = body.get_operators_reader()?;
    while !reader.eof() {
        let (operator, start) = reader.read_with_offset()?;
        price += cost::instruction(&operator);
        meter.before(&mut InstructionSink::new(&mut block), &operator);
        block.extend(&wasm[start..reader.original_position()]);
        if ends_block(&operator) {
            meter.charge(&mut function.instructions(), std::mem::take(&mut price));
            function.raw(block.drain(..));
        }
        meter.after(&mut InstructionSink::new(&mut block), &operator);
    }
    Ok(function)
}

fn ends_block(operator: &Operator) -> bool {
    use Operator::*;
    matches!(operator, Loop { .. } | If { .. } | Else | End)
        || matches!(operator, Br { .. } | BrIf { .. } | BrTable { .. } | Return | Unreachable)
}

impl Meter {
    fn charge(&self, code: &mut InstructionSink, price: i64) {
        if price > 0 {
            code.global_get(self.fuel).i64_const(price).i64_sub().global_set(self.fuel);
        }
    }

    fn enter(&self, code: &mut InstructionSink, slots: i64) {
        code.global_get(self.stack).i64_const(slots).i64_sub();
        code.local_tee(self.own_stack).global_set(self.stack);
        trap_if_negative(code.local_get(self.own_stack).global_get(self.fuel).i64_or());
    }

    /// The size of each of these is its last operand.
    fn before(&self, code: &mut InstructionSink, operator: &Operator) {
        use Operator::*;
        match operator {
            MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => {
                self.size_from(code, self.fuel).i64_const(cost::BYTES_PER_UNIT).i64_div_u();
            }
            TableCopy { .. } | TableInit { .. } => {
                self.size_from(code, self.fuel).i64_const(cost::TABLE_ELEMENT).i64_mul();
            }
            MemoryGrow { .. } => {
                withdraw(self.size_from(code, self.pages), self.pages);
                self.size_from(code, self.fuel).i64_const(cost::PAGE).i64_mul();
            }
            _ => return,
        }
        withdraw(code, self.fuel);
    }

    /// Pushes `gauge`, and a copy of the operand that was on top.
    fn size_from<'a, 'b>(
        &self,
        code: &'a mut InstructionSink<'b>,
        gauge: u32,
    ) -> &'a mut InstructionSink<'b> {
        code.local_tee(self.size).global_get(gauge).local_get(self.size).i64_extend_i32_u()
    }

    fn after(&self, code: &mut InstructionSink, operator: &Operator) {
        use Operator::*;
        match operator {
            Loop { .. } => trap_if_negative(code.global_get(self.fuel)),
            // The caller gives the frames back, so that no way out of a function needs code.
            Call { .. } | CallIndirect { .. } => {
                code.local_get(self.own_stack).global_set(self.stack);
            }
            // WebAssembly leaves the sign and payload of these instructions' NaNs to the engine.
            F32Add | F32Sub | F32Mul | F32Div | F32Min | F32Max | F32Sqrt | F32Ceil | F32Floor
            | F32Trunc | F32Nearest | F32DemoteF64 => {
                code.local_tee(self.float).f32_const(Ieee32::new(CANONICAL_NAN_32));
                code.local_get(self.float).local_get(self.float).f32_eq().select();
            }
            F64Add | F64Sub | F64Mul | F64Div | F64Min | F64Max | F64Sqrt | F64Ceil | F64Floor
            | F64Trunc | F64Nearest | F64PromoteF32 => {
                code.local_tee(self.double).f64_const(Ieee64::new(CANONICAL_NAN_64));
                code.local_get(self.double).local_get(self.double).f64_eq().select();
            }
            _ => {}
        }
    }
}

/// Takes the gauge's value and an amount from the operand stack.
fn withdraw(code: &mut InstructionSink, gauge: u32) {
    trap_if_negative(code.i64_sub().global_set(gauge).global_get(gauge));
}

fn trap_if_negative(code: &mut InstructionSink) {
    code.i64_const(0).i64_lt_s().if_(BlockType::Empty).unreachable().end();
}
