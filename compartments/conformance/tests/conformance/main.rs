//! Judges the built-in modules, and holds the transcripts and the judge to their word.

mod faulty;
mod modules;
mod transcripts;

/// The largest cases copy hundreds of mebibytes, which the system's allocator maps anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
