// The allocator under both the map's storage and the collector.
//
// The standard one cannot hold a full quota within the keep's memory. It doubles the memory
// each time that it grows. It also looks for a hole one size class above the request, so the hole
// that an entry leaves never takes another of the same size. This one grows by what it needs, and
// rounds each block up to its class. Neighbouring holes are merged, and each call takes constant
// time.

/** Blocks are multiples of this, and their contents are aligned to it. */
const GRAIN: usize = 16;
const HEADER: usize = 4;
const PAGE: usize = 1 << 16;
const MIN_GROWTH: usize = 16 * PAGE;

/** Each doubling of size has 2⁴ classes, so rounding wastes at most a sixteenth. */
const CLASS_BITS: usize = 4;
/** Enough for any size, and a multiple of the bits in a word of `OCCUPIED`. */
const CLASSES: usize = 416;
const WORD_BITS: usize = 32;

/** The low bits of a header. */
const IS_HOLE: usize = 1;
const FOLLOWS_HOLE: usize = 2;

/** The first hole of each class, and one bit for each class that has any. */
const HOLES: usize = memory.data(i32(CLASSES) * 4, 4);
const OCCUPIED: usize = memory.data(i32(CLASSES) / 8, 4);

/** A hole also has the links below, and ends with its own address. */
@unmanaged
export class Block {
  /** The size of the contents, and the two flags. */
  header: usize;
  previousHole: Block | null;
  nextHole: Block | null;

  static holding(contents: usize): Block {
    return changetype<Block>(contents - HEADER);
  }

  get contents(): usize {
    return changetype<usize>(this) + HEADER;
  }

  get size(): usize {
    return HEADER + (this.header & ~(IS_HOLE | FOLLOWS_HOLE));
  }

  get above(): Block {
    return changetype<Block>(changetype<usize>(this) + this.size);
  }

  get holeBelow(): Block | null {
    return this.header & FOLLOWS_HOLE ? load<Block>(changetype<usize>(this) - HEADER) : null;
  }
}

/** The address of the empty block that ends the heap, or 0 before the first allocation. */
let top: usize = 0;

/** How many of the low bits of this size its class ignores. */
function slackBits(size: usize): usize {
  return WORD_BITS - 1 - clz(size | (GRAIN << CLASS_BITS)) - CLASS_BITS;
}

/** The highest class whose size is at most `size`. */
function classOf(size: usize): usize {
  const slack = slackBits(size);
  return ((slack - ctz(GRAIN)) << CLASS_BITS) + (size >> slack);
}

function firstHole(sizeClass: usize): Block | null {
  return load<Block | null>(HOLES + sizeClass * 4);
}

function setFirstHole(sizeClass: usize, hole: Block | null): void {
  store<Block | null>(HOLES + sizeClass * 4, hole);
  const word = OCCUPIED + (sizeClass / WORD_BITS) * 4;
  const bit: u32 = 1 << u32(sizeClass % WORD_BITS);
  store<u32>(word, hole ? load<u32>(word) | bit : load<u32>(word) & ~bit);
}

/** A hole of the least class that is sure to fit `size`, which is a class's own size. */
function findHole(size: usize): Block | null {
  for (let from = classOf(size); from < CLASSES; from += WORD_BITS - (from % WORD_BITS)) {
    const bits = load<u32>(OCCUPIED + (from / WORD_BITS) * 4) >> u32(from % WORD_BITS);
    if (bits != 0) return firstHole(from + ctz(bits));
  }
  return null;
}

/** Neither of its neighbours may be a hole. */
function addHole(hole: Block, size: usize): void {
  hole.header = (size - HEADER) | IS_HOLE;
  hole.above.header |= FOLLOWS_HOLE;
  store<Block>(changetype<usize>(hole.above) - HEADER, hole);
  const sizeClass = classOf(size);
  const next = firstHole(sizeClass);
  hole.previousHole = null;
  hole.nextHole = next;
  if (next) next.previousHole = hole;
  setFirstHole(sizeClass, hole);
}

/** Gives its size. */
function removeHole(hole: Block): usize {
  const previous = hole.previousHole;
  const next = hole.nextHole;
  if (next) next.previousHole = previous;
  if (previous) previous.nextHole = next;
  else setFirstHole(classOf(hole.size), next);
  return hole.size;
}

export function release(block: Block): void {
  let size = block.size;
  if (block.above.header & IS_HOLE) size += removeHole(block.above);
  const below = block.holeBelow;
  if (below) addHole(below, size + removeHole(below));
  else addHole(block, size);
}

/** Running out of memory halts the keep, and never becomes a reply (R21). */
function grow(size: usize): Block {
  if (top == 0) top = (__heap_base | (GRAIN - 1)) + 1 + GRAIN - HEADER;
  assert(memory.grow(i32(max(size, MIN_GROWTH) / PAGE) + 2) >= 0);
  const added = changetype<Block>(top);
  top = usize(memory.size()) * PAGE - HEADER;
  added.header |= top - added.contents;
  release(added);
  return findHole(size)!;
}

/** The size of the block that holds `length` bytes. */
function roundToClass(length: usize): usize {
  const slack = (usize(1) << slackBits(length + HEADER)) - 1;
  return (length + HEADER + slack) & ~slack;
}

export function allocate(length: usize): Block {
  const size = roundToClass(length);
  const found = findHole(size);
  const hole = found ? found : grow(size);
  const spare = removeHole(hole) - size;
  hole.header = size - HEADER;
  if (spare > 0) addHole(hole.above, spare);
  else hole.above.header &= ~FOLLOWS_HOLE;
  return hole;
}
