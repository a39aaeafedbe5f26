// The module's collector, which `asconfig.json` puts in place of the stub runtime. It also
// takes away the stub's `__alloc`, which would hand out the memory that is `heap.ts`'s.
//
// The standard one may run at any allocation, so the compiler copies each reference that a function
// touches to a shadow stack, which costs more than the work itself. This one cannot see locals. It
// runs only between frames, when all that lives is reachable from a global, and in a `Scope`.
//
// Nearly all objects are small and die within their frame. So they are cut in order from chunks,
// and a chunk goes back to the heap whole, once none of its objects lives.

import { OBJECT_MAXSIZE } from "rt/common";
import { Block, allocate, release } from "./heap";

/** With its header it fills a block of 4 KiB. That is the most that one survivor can hold back. */
const SHARED_ROOM: usize = 4072;
/** A larger object gets a chunk to itself, unless it fits in the shared one. */
const MAX_SHARED: usize = 512;
const ALIGNMENT: usize = 8;
/** How much a scope lets the chunks grow before it collects. */
const MAX_GROWTH: usize = 4 << 20;

/** What lies before each object. The compiler fixes its size and its last two fields. */
@unmanaged
class Header {
  /** The last collection that reached the object, or that came before its making. */
  mark: u64;
  /** Null for an object in the module's data. */
  chunk: Chunk | null;
  classId: u32;
  length: u32;

  static of(object: usize): Header {
    return changetype<Header>(object - offsetof<Header>());
  }

  get object(): usize {
    return changetype<usize>(this) + offsetof<Header>();
  }
}

/** A header, followed by objects. Its size leaves them aligned. */
@unmanaged
class Chunk {
  /** The last collection that reached any of its objects. */
  mark: u64;
  older: Chunk | null;
  /** Where its objects end, and where they must. */
  end: usize;
  limit: usize;

  get start(): usize {
    return changetype<usize>(this) + offsetof<Chunk>();
  }

  get block(): Block {
    return Block.holding(changetype<usize>(this));
  }
}

// Other files make objects while they start, so each of these must begin as a constant.
let youngest: Chunk | null = null;
/** The chunk that takes the next small object. */
let shared: Chunk | null = null;
/** The bytes of all chunks. */
let total: usize = 0;
/**
 * In the module's data, `mark` lies over the compiler's `mmInfo` and `gcInfo`, so this begins above
 * those. `chunk` lies over `gcInfo2`, which must be 0. Check both when the compiler changes.
 */
let collection: u64 = 1 << 32;

@inline
function footprint(length: usize): usize {
  return (offsetof<Header>() + length + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
}

/** The contents are not zeroed: under the stub runtime, whoever needs zeros writes them. */
export function create(length: usize, classId: u32): usize {
  assert(length <= OBJECT_MAXSIZE);
  const size = footprint(length);
  let chunk = shared;
  if (!chunk || size > chunk.limit - chunk.end) chunk = addChunk(size);
  const header = changetype<Header>(chunk.end);
  chunk.end += size;
  header.mark = collection;
  header.chunk = chunk;
  header.classId = classId;
  header.length = u32(length);
  return header.object;
}

function addChunk(size: usize): Chunk {
  const room = size > MAX_SHARED ? size : SHARED_ROOM;
  const chunk = changetype<Chunk>(allocate(offsetof<Chunk>() + room).contents);
  chunk.mark = collection;
  chunk.older = youngest;
  chunk.end = chunk.start;
  chunk.limit = chunk.start + room;
  youngest = chunk;
  if (size <= MAX_SHARED) shared = chunk;
  total += chunk.block.size;
  return chunk;
}

export function resize(object: usize, length: usize): usize {
  const old = Header.of(object);
  const resized = create(length, old.classId);
  memory.copy(resized, object, min(length, old.length));
  return resized;
}

/** It recurses, since no object here begins a long chain of others. */
export function visit(object: usize, cookie: u32): void {
  const header = Header.of(object);
  if (object == 0 || header.mark == collection) return;
  header.mark = collection;
  const chunk = header.chunk;
  if (chunk) chunk.mark = collection;
  __visit_members(object, cookie);
}

/** Frees what no global reaches. No local may be the only reference to an object. */
export function collect(): void {
  collectAfter(null);
}

/** Keeps what a global reaches, or an object in `last` or an older chunk. */
function collectAfter(last: Chunk | null): void {
  const previous = collection++;
  __visit_globals(0);
  for (let chunk = last; chunk; chunk = chunk!.older) {
    for (let at = chunk.start; at < chunk.end; ) {
      const header = changetype<Header>(at);
      // One with an earlier mark is dead already, and what it refers to may be gone.
      if (header.mark == previous) visit(header.object, 0);
      at += footprint(header.length);
    }
  }

  let younger: Chunk | null = null;
  for (let chunk = youngest; chunk && chunk != last; ) {
    const older = chunk.older;
    if (chunk.mark == collection || chunk == shared) {
      younger = chunk;
    } else {
      if (younger) younger.older = older;
      else youngest = older;
      total -= chunk.block.size;
      release(chunk.block);
    }
    chunk = older;
  }
}

/**
 * Bounds the garbage of a loop that an input can make long (R4). Make one just before the loop.
 * It keeps every object that is older than itself, and so all that the loop's callers hold.
 *
 * Never tidy an outer scope while an inner one is in use, since its `last` could be freed. Nor tidy
 * inside `map` or an array literal, whose unfilled places would be taken for references.
 */
export class Scope {
  private readonly last: Chunk | null = youngest;
  private limit: usize = total + MAX_GROWTH;

  /** Call it between rounds, when no local is the only reference to an object of a past round. */
  @inline
  tidy(): void {
    if (total <= this.limit) return;
    collectAfter(this.last);
    this.limit = total + MAX_GROWTH;
  }
}
