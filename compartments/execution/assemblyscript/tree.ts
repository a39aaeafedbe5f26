// The map's storage: a B+ tree outside the collector's heap. The collector never sees the
// millions of entries, so its pauses and its spare room do not grow with the state.
//
// Addresses pass 2 GiB, so each is a `usize`, and none is ever compared as a signed number.

import { commonLength, compareRanges, copy } from "../../support/assemblyscript/bytes";
import { Entry } from "./entry";
import { Block, allocate, release } from "./heap";

/** A node that reaches this many slots is split. */
const CAPACITY: i32 = 64;
/** A node that falls below this many is merged with a neighbour, or refilled from it. */
const MIN_SLOTS: i32 = CAPACITY / 4;
const MAX_MERGED: i32 = CAPACITY - MIN_SLOTS;
/** Keys that share more than this have like heads, which only slows a search. */
const MAX_PREFIX: i32 = 96;
/** The first byte of an application's own key, by which most divide their data into parts. */
const PART_OFFSET: i32 = 5;
/** Takes a result that no one needs, so that the compiler keeps the reads that made it. */
const SINK: usize = memory.data(4, 4);

/** In a leaf, an entry. In a branch, a child and the least entry under it, so no key is copied. */
@unmanaged
class Slot {
  /** The key's first 8 bytes after its node's prefix. Most comparisons end here, in the node. */
  head: u64;
  entry: Entry;
  child: Node;
}

/** The first 8 bytes, padded with zeros. Keys whose heads differ are in the order of those. */
@inline
function headOf(start: usize, length: i32): u64 {
  if (length >= 8) return bswap(load<u64>(start));
  // Memory may end where the key does, but always begins well before it.
  return length == 0 ? 0 : bswap(load<u64>(start + usize(length) - 8)) << u64(64 - 8 * length);
}

/** A header, followed by a prefix that all its keys begin with, and `CAPACITY` slots. */
@unmanaged
class Node {
  count: i32;
  prefixLength: u16;
  isLeaf: bool;
  /** The neighbours on this level. */
  previous: Node | null;
  next: Node | null;

  static create(isLeaf: bool): Node {
    const block = allocate(offsetof<Node>() + MAX_PREFIX + CAPACITY * offsetof<Slot>());
    const node = changetype<Node>(block.contents);
    node.count = 0;
    node.prefixLength = 0;
    node.isLeaf = isLeaf;
    node.previous = null;
    node.next = null;
    return node;
  }

  slot(index: i32): Slot {
    return changetype<Slot>(this.prefix + MAX_PREFIX + usize(index) * offsetof<Slot>());
  }

  /** The slot that has the key, or else the complement of how many slots are below it. */
  search(key: usize, length: i32): i32 {
    const skipped = i32(this.prefixLength);
    if (!this.hasPrefixOf(key, length)) {
      return compareRanges(key, length, this.prefix, skipped) < 0 ? ~0 : ~this.count;
    }
    const head = headOf(key + usize(skipped), length - skipped);
    let low = 0;
    let high = this.count;
    while (low < high) {
      const middle = (low + high) >> 1;
      const slot = this.slot(middle);
      let isBelow = slot.head < head;
      if (slot.head == head) {
        const order = slot.entry.compareTo(key, length);
        if (order == 0) return middle;
        isBelow = order < 0;
      }
      if (isBelow) low = middle + 1;
      else high = middle;
    }
    return ~low;
  }

  /** The slot of the child in which the key belongs. */
  childFor(key: usize, length: i32): i32 {
    const found = this.search(key, length);
    return found >= 0 ? found : max(~found - 1, 0);
  }

  /** Whether a key surely belongs in this leaf, given what `search` found for it. */
  spans(found: i32, key: usize, length: i32): bool {
    if (found != ~this.count) return found != ~0;
    // The next leaf is slow to reach, so it is asked only about a key that is near.
    if (!this.hasPrefixOf(key, length)) return false;
    const next = this.next;
    return !next || next.slot(0).entry.compareTo(key, length) > 0;
  }

  /** Puts an entry in a leaf, where `search` found its place. Gives the one that had its key. */
  putAt(found: i32, entry: Entry): Entry | null {
    if (found < 0) {
      this.openSlots(~found, 1);
      this.setEntry(~found, entry);
      return null;
    }
    const displaced = this.slot(found).entry;
    this.slot(found).entry = entry;
    return displaced;
  }

  takeAt(index: i32): Entry {
    const removed = this.slot(index).entry;
    this.closeSlots(index, 1);
    return removed;
  }

  /** Gives the entry that had the same key. */
  insert(entry: Entry): Entry | null {
    if (this.isLeaf) return this.putAt(this.search(entry.keyStart, entry.keyLength), entry);
    const index = this.childFor(entry.keyStart, entry.keyLength);
    const child = this.slot(index).child;
    const displaced = child.insert(entry);
    this.follow(index);
    if (child.count == CAPACITY) this.splitChild(index);
    return displaced;
  }

  /** The key must be present. */
  remove(key: usize, length: i32): Entry {
    if (this.isLeaf) return this.takeAt(this.search(key, length));
    const index = this.childFor(key, length);
    const child = this.slot(index).child;
    const removed = child.remove(key, length);
    this.follow(index);
    if (child.count < MIN_SLOTS) this.mendChildren(max(index - 1, 0));
    return removed;
  }

  /** Reads from all entries at once, so that a walk does not wait for each one's memory in turn. */
  prefetch(): void {
    let sum = 0;
    for (let index = 0; index < this.count; index++) {
      const entry = this.slot(index).entry;
      sum += load<u8>(entry.valueStart + usize(entry.valueLength) - 1);
    }
    store<i32>(SINK, sum);
  }

  addChild(index: i32, child: Node): void {
    this.openSlots(index, 1);
    this.slot(index).child = child;
    this.setEntry(index, child.slot(0).entry);
  }

  splitChild(index: i32): void {
    const left = this.slot(index).child;
    const right = Node.create(left.isLeaf);
    right.link(left.next);
    left.link(right);
    left.shareWith(right, CAPACITY / 2);
    this.addChild(index + 1, right);
  }

  free(): void {
    release(Block.holding(changetype<usize>(this)));
  }

  freeWithContents(): void {
    for (let index = 0; index < this.count; index++) {
      if (this.isLeaf) this.slot(index).entry.free();
      else this.slot(index).child.freeWithContents();
    }
    this.free();
  }

  private get prefix(): usize {
    return changetype<usize>(this) + offsetof<Node>();
  }

  @inline
  private hasPrefixOf(key: usize, length: i32): bool {
    const own = i32(this.prefixLength);
    return length >= own && commonLength(key, this.prefix, own) == own;
  }

  /** Every other slot must have its entry, and all must be in order. */
  private setEntry(index: i32, entry: Entry): void {
    this.slot(index).entry = entry;
    if (this.hasPrefixOf(entry.keyStart, entry.keyLength)) this.setHead(this.slot(index));
    else this.choosePrefix();
  }

  @inline
  private setHead(slot: Slot): void {
    const skipped = i32(this.prefixLength);
    slot.head = headOf(slot.entry.keyStart + usize(skipped), slot.entry.keyLength - skipped);
  }

  /** What the first and last keys share, all between them do. */
  private choosePrefix(): void {
    const first = this.slot(0).entry;
    const last = this.slot(this.count - 1).entry;
    const limit = min(min(first.keyLength, last.keyLength), MAX_PREFIX);
    const length = commonLength(first.keyStart, last.keyStart, limit);
    copy(this.prefix, first.keyStart, length);
    this.prefixLength = u16(length);
    for (let index = 0; index < this.count; index++) this.setHead(this.slot(index));
  }

  /** Takes up any change of a child's least entry. */
  @inline
  private follow(index: i32): void {
    const least = this.slot(index).child.slot(0).entry;
    if (least != this.slot(index).entry) this.setEntry(index, least);
  }

  /** Merges the child at `index` with the next, or evens them out. */
  private mendChildren(index: i32): void {
    const left = this.slot(index).child;
    const right = this.slot(index + 1).child;
    const total = left.count + right.count;
    if (total > MAX_MERGED) {
      left.shareWith(right, total / 2);
      this.follow(index + 1);
    } else {
      left.shareWith(right, total);
      left.link(right.next);
      right.free();
      this.closeSlots(index + 1, 1);
    }
  }

  /** Moves slots to or from the next node, until this one has `count`. */
  private shareWith(right: Node, count: i32): void {
    if (count < this.count) {
      right.openSlots(0, this.count - count);
      copySlots(right.slot(0), this.slot(count), this.count - count);
    } else {
      copySlots(this.slot(this.count), right.slot(0), count - this.count);
      right.closeSlots(0, count - this.count);
    }
    this.count = count;
    this.choosePrefix();
    if (right.count > 0) right.choosePrefix();
  }

  private link(next: Node | null): void {
    this.next = next;
    if (next) next.previous = this;
  }

  private openSlots(index: i32, count: i32): void {
    copySlots(this.slot(index + count), this.slot(index), this.count - index);
    this.count += count;
  }

  private closeSlots(index: i32, count: i32): void {
    this.count -= count;
    copySlots(this.slot(index), this.slot(index + count), this.count - index);
  }
}

function copySlots(target: Slot, source: Slot, count: i32): void {
  if (count == 0) return;
  memory.copy(changetype<usize>(target), changetype<usize>(source), count * offsetof<Slot>());
}

/** A place between two entries. Any write to the tree makes it void. */
export class Cursor {
  private isWalking: bool = false;

  constructor(private leaf: Node, private index: i32) {}

  /** Steps over the entry above, and gives it. */
  next(): Entry | null {
    if (this.index == this.leaf.count) {
      const next = this.leaf.next;
      if (!next) return null;
      if (this.isWalking) next.prefetch();
      this.leaf = next;
      this.index = 0;
    }
    this.isWalking = true;
    return this.leaf.slot(this.index++).entry;
  }

  /** Steps over the entry below, and gives it. */
  previous(): Entry | null {
    if (this.index == 0) {
      const previous = this.leaf.previous;
      if (!previous) return null;
      this.leaf = previous;
      this.index = previous.count;
    }
    return this.leaf.slot(--this.index).entry;
  }
}

/** Owns the entries that it holds. Whoever is given one that has left it must free that. */
export class Tree {
  private root: Node = Node.create(true);
  /** For each part, the last leaf that was used in it, since the next key often lies there too. */
  private readonly recent: StaticArray<Node | null> = new StaticArray<Node | null>(256);
  /** What `search` found in the leaf that `locate` gave last. */
  private found: i32 = 0;

  find(key: Uint8Array): Entry | null {
    const leaf = this.locate(key.dataStart, key.length);
    return this.found >= 0 ? leaf.slot(this.found).entry : null;
  }

  /** The place above all entries that are below `key`. */
  seek(key: Uint8Array): Cursor {
    const leaf = this.locate(key.dataStart, key.length);
    return new Cursor(leaf, this.index);
  }

  /** Gives the entry that had the same key. */
  insert(entry: Entry): Entry | null {
    const leaf = this.locate(entry.keyStart, entry.keyLength);
    // The branches change only with a leaf's least entry, or when it is split or mended.
    if (this.index > 0 && leaf.count + 1 < CAPACITY) return leaf.putAt(this.found, entry);

    const displaced = this.root.insert(entry);
    if (this.root.count == CAPACITY) {
      const root = Node.create(false);
      root.addChild(0, this.root);
      root.splitChild(0);
      this.root = root;
    }
    return displaced;
  }

  remove(key: usize, length: i32): Entry | null {
    const leaf = this.locate(key, length);
    if (this.found < 0) return null;
    // Mending may free a leaf. Without that, only the first slot concerns the branches above.
    if (leaf.count <= MIN_SLOTS) this.recent.fill(null);
    else if (this.found > 0) return leaf.takeAt(this.found);

    const root = this.root;
    const removed = root.remove(key, length);
    if (!root.isLeaf && root.count == 1) {
      this.root = root.slot(0).child;
      root.free();
    }
    return removed;
  }

  clear(): void {
    this.recent.fill(null);
    this.root.freeWithContents();
    this.root = Node.create(true);
  }

  private get index(): i32 {
    return this.found >= 0 ? this.found : ~this.found;
  }

  /** The leaf in which the key belongs. */
  private locate(key: usize, length: i32): Node {
    const part = length > PART_OFFSET ? i32(load<u8>(key, PART_OFFSET)) : 0;
    const recent = this.recent[part];
    if (recent) {
      this.found = recent.search(key, length);
      if (recent.spans(this.found, key, length)) return recent;
    }
    let node = this.root;
    while (!node.isLeaf) node = node.slot(node.childFor(key, length)).child;
    this.found = node.search(key, length);
    this.recent[part] = node;
    return node;
  }
}
