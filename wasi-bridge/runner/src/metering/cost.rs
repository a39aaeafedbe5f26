//! What things cost, in fuel, in stack slots, and in a compiler's work.

use wasmparser::{BlockType, Operator};

/// A 64 KiB page of memory, initial or grown.
pub const PAGE: i64 = 8192;
/// How many bytes one unit of fuel copies or fills.
pub const BYTES_PER_UNIT: i64 = 8;
/// A table entry that is made or copied.
pub const TABLE_ELEMENT: i64 = 16;

pub fn instruction(operator: &Operator) -> i64 {
    use Operator::*;
    match operator {
        End | Else => 0,
        // An engine leaves its compiled code for these, whatever their size.
        MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } | DataDrop { .. } => 16,
        TableCopy { .. } | TableInit { .. } | ElemDrop { .. } | MemoryGrow { .. } => 64,
        _ => 1,
    }
}

/// Entering a function, which clears its locals.
pub fn entry(locals: u32) -> i64 {
    1 + i64::from(locals / 8)
}

/// A `call` or `take` that copies `bytes`.
pub fn import(bytes: u32) -> i64 {
    100 + i64::from(bytes) / BYTES_PER_UNIT
}

/// A fresh instance, whose data segments hold `data_bytes`.
pub fn instance(pages: u64, table_elements: u64, data_bytes: u64) -> i64 {
    20_000
        + pages as i64 * PAGE
        + table_elements as i64 * TABLE_ELEMENT
        + data_bytes as i64 / BYTES_PER_UNIT
}

/// The stack slots of a function's frame. Its length counts because a compiler may give each
/// value a place of its own.
pub fn frame(locals: usize, operands: usize, instructions: usize) -> i64 {
    (8 + locals + operands + instructions / 32) as i64
}

/// How many jumps an instruction compiles to, about.
pub fn jumps(operator: &Operator) -> u64 {
    use Operator::*;
    match operator {
        BrTable { targets } => u64::from(targets.len()) + 1,
        Loop { .. } | If { .. } | Else | Br { .. } | BrIf { .. } | Call { .. } => 1,
        // Its end has a parameter for each result, although nothing may jump there.
        Block { blockty: BlockType::FuncType(_) } => 1,
        CallIndirect { .. } | MemoryGrow { .. } => 4,
        MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => 4,
        TableCopy { .. } | TableInit { .. } => 32,
        _ => 0,
    }
}

/// The work of compiling a function, in which any value may have to be followed along any jump.
pub fn complexity(locals: usize, operands: usize, instructions: usize, jumps: u64) -> u64 {
    (8 + locals + operands) as u64 * (jumps + 1) + 4 * instructions as u64
}
