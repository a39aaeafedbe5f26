// Standard input, standard output and the seed.

const STDIN: u32 = 0;
const STDOUT: u32 = 1;

@unmanaged
class IoVector {
  start: usize;
  length: u32;
}

@external("wasi_snapshot_preview1", "fd_read")
declare function fdRead(descriptor: u32, vectors: IoVector, count: u32, read: usize): u32;
@external("wasi_snapshot_preview1", "fd_write")
declare function fdWrite(descriptor: u32, vectors: IoVector, count: u32, written: usize): u32;
@external("wasi_snapshot_preview1", "random_get")
declare function randomGet(buffer: usize, length: u32): u32;

const VECTOR: IoVector = changetype<IoVector>(memory.data(offsetof<IoVector>(), 4));
const MOVED: usize = memory.data(4, 4);

/** Blocks for some input, and gives its length, which is 0 once the input has ended. */
export function read(buffer: usize, capacity: i32): i32 {
  VECTOR.start = buffer;
  VECTOR.length = capacity;
  assert(fdRead(STDIN, VECTOR, 1, MOVED) == 0);
  return load<i32>(MOVED);
}

export function writeAll(bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length; written += load<i32>(MOVED)) {
    VECTOR.start = bytes.dataStart + usize(written);
    VECTOR.length = bytes.length - written;
    assert(fdWrite(STDOUT, VECTOR, 1, MOVED) == 0);
  }
}

export function drawSeed(): Uint8Array {
  const seed = new Uint8Array(32);
  assert(randomGet(seed.dataStart, seed.length) == 0);
  return seed;
}
