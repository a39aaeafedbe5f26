// The module's runtime: the standard incremental collector, over our own heap.
//
// Nearly all managed objects are small and die within their frame. They are cut in order from one
// hole, and the collector frees them in that order, so they go back to the heap in long runs.

import "rt/itcms";
import { Block, allocate, claimHole, release, roundToClass } from "./heap";

const MAX_SMALL: usize = 512;
/** A hole this large lasts a while. Using a smaller one is still better than growing the heap. */
const ROOMY: usize = 2 * MAX_SMALL;
/** The most that is cut from or gathered at once, since the heap cannot use it meanwhile. */
const MAX_RUN: usize = 32 * 1024;

/** What is left of the hole. */
let rest: Block | null = null;
/** Neighbouring blocks that were freed one after another, and that the heap has yet to get. */
let freed: Block | null = null;

@global
function __alloc(length: usize): usize {
  const size = roundToClass(length);
  if (size > MAX_SMALL) return allocate(length).contents;
  let block = rest;
  if (!block || block.size < size) {
    if (block) release(block);
    block = claimRun(size);
  }
  rest = block.size > size ? block.split(size) : null;
  return block.contents;
}

function claimRun(size: usize): Block {
  let block = claimHole(ROOMY, MAX_RUN);
  if (!block) block = claimHole(size, MAX_RUN);
  return block ? block : allocate(MAX_RUN);
}

@global
function __free(address: usize): void {
  const block = Block.holding(address);
  const run = freed;
  if (block.size > MAX_SMALL) {
    release(block);
  } else if (run && run.above == block && run.size < MAX_RUN) {
    run.absorb(block);
  } else {
    if (run) release(run);
    freed = block;
  }
}
