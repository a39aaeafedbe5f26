//! The bounds on a deployed application.

pub const PAGE_BYTES: usize = 1 << 16;
pub const MEMORY_BYTES: usize = 32 << 20;
/// The most entries in a module's table of functions, and in all its element segments.
pub const TABLE_ELEMENTS: usize = 1 << 16;
/// The sum of the frames of one run.
pub const STACK_SLOTS: i64 = 1 << 16;

// The rest bound the time and memory that compiling takes.

pub const MODULE_BYTES: usize = 2 << 20;
pub const MODULE_COMPLEXITY: usize = 1 << 23;
pub const TYPES: usize = 1024;
/// The parameters and results of one type.
pub const TYPE_VALUES: usize = 64;
pub const IMPORTS: usize = 16;
pub const FUNCTIONS: usize = 16_384;
pub const GLOBALS: usize = 1024;
pub const ELEMENT_SEGMENTS: usize = 64;
pub const DATA_SEGMENTS: usize = 8192;

/// In one function, as are the next four. Parameters count.
pub const LOCALS: usize = 4096;
pub const OPERANDS: usize = 1024;
pub const NESTING: usize = 1024;
pub const INSTRUCTIONS: usize = 1 << 16;
pub const FUNCTION_COMPLEXITY: usize = 1 << 20;
