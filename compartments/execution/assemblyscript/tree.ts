// The map's storage: a B+ tree outside the collector's heap. The collector never sees the
// millions of entries, so its pauses and its spare room do not grow with the state.
//
// Addresses pass 2 GiB, so each is a `usize`, and none is ever compared as a signed number.

import { Writer } from "../../support/assemblyscript/encoding";
import { Block, allocate, release } from "./heap";

/** A node that reaches this many slots is split. */
const CAPACITY: i32 = 64;
/** A node that falls below this many is merged with a neighbour, or refilled from it. */
const MIN_SLOTS: i32 = CAPACITY / 4;
const MAX_MERGED: i32 = CAPACITY - MIN_SLOTS;

/** A key and its value in one block. It never changes: a put makes another. */
@unmanaged
export class Entry {
  keyLength: i32;
  valueLength: i32;

  static create(key: Uint8Array, value: Uint8Array): Entry {
    const block = allocate(offsetof<Entry>() + key.length + value.length);
    const entry = changetype<Entry>(block.contents);
    entry.keyLength = key.length;
    entry.valueLength = value.length;
    memory.copy(entry.keyStart, key.dataStart, key.length);
    memory.copy(entry.valueStart, value.dataStart, value.length);
    return entry;
  }

  get keyStart(): usize {
    return changetype<usize>(this) + offsetof<Entry>();
  }

  get valueStart(): usize {
    return this.keyStart + usize(this.keyLength);
  }

  /** The key's first byte. Only a faulty import has the empty key, which counts as 0. */
  get table(): u8 {
    return this.keyLength > 0 ? load<u8>(this.keyStart) : 0;
  }

  /** A copy of the key, without its first `skipped` bytes. */
  key(skipped: i32 = 0): Uint8Array {
    assert(skipped <= this.keyLength);
    return copyOut(this.keyStart + usize(skipped), this.keyLength - skipped);
  }

  /** A copy of the value, cut to `limit` bytes. */
  value(limit: u32 = u32.MAX_VALUE): Uint8Array {
    return copyOut(this.valueStart, min(u32(this.valueLength), limit));
  }

  /** One field of the value, for a search that could not afford to copy each. */
  numberAt(offset: i32): u64 {
    assert(offset + 8 <= this.valueLength);
    return load<u64>(this.valueStart + usize(offset));
  }

  /** Encodes the key as `bytes`, without its first `skipped`. */
  writeKey(writer: Writer, skipped: i32 = 0): void {
    const length = this.keyLength - skipped;
    memory.copy(writer.u32(length).extend(length), this.keyStart + usize(skipped), length);
  }

  /** Encodes the value as `bytes`, cut to `limit`. */
  writeValue(writer: Writer, limit: u32 = u32.MAX_VALUE): void {
    const length = min(u32(this.valueLength), limit);
    memory.copy(writer.u32(length).extend(length), this.valueStart, length);
  }

  isBelow(key: Uint8Array): bool {
    return this.compareTo(key.dataStart, key.length) < 0;
  }

  /** Orders this entry's key against another, as unsigned bytes (R21). */
  compareTo(key: usize, length: i32): i32 {
    const own = this.keyStart;
    const common = usize(min(this.keyLength, length));
    let offset: usize = 0;
    for (; offset + 8 <= common; offset += 8) {
      const left = load<u64>(own + offset);
      const right = load<u64>(key + offset);
      if (left != right) return bswap(left) < bswap(right) ? -1 : 1;
    }
    for (; offset < common; offset++) {
      const order = i32(load<u8>(own + offset)) - i32(load<u8>(key + offset));
      if (order != 0) return order;
    }
    return this.keyLength - length;
  }

  free(): void {
    release(Block.holding(changetype<usize>(this)));
  }
}

function copyOut(start: usize, length: i32): Uint8Array {
  const bytes = new Uint8Array(length);
  memory.copy(bytes.dataStart, start, length);
  return bytes;
}

/** In a leaf, an entry. In a branch, a child and the least entry under it, so no key is copied. */
@unmanaged
class Slot {
  entry: Entry;
  child: Node;
}

/** A header, followed by `CAPACITY` slots. */
@unmanaged
class Node {
  count: i32;
  isLeaf: bool;
  /** The neighbours on this level. */
  previous: Node | null;
  next: Node | null;

  static create(isLeaf: bool): Node {
    const block = allocate(offsetof<Node>() + CAPACITY * offsetof<Slot>());
    const node = changetype<Node>(block.contents);
    node.count = 0;
    node.isLeaf = isLeaf;
    node.previous = null;
    node.next = null;
    return node;
  }

  slot(index: i32): Slot {
    const slots = changetype<usize>(this) + offsetof<Node>();
    return changetype<Slot>(slots + usize(index) * offsetof<Slot>());
  }

  /** How many slots have an entry below the key. */
  countBelow(key: usize, length: i32): i32 {
    let low = 0;
    let high = this.count;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.slot(middle).entry.compareTo(key, length) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  holdsAt(index: i32, key: usize, length: i32): bool {
    return index < this.count && this.slot(index).entry.compareTo(key, length) == 0;
  }

  /** The slot of the child in which the key belongs. */
  childFor(key: usize, length: i32): i32 {
    const index = this.countBelow(key, length);
    return index == 0 || this.holdsAt(index, key, length) ? index : index - 1;
  }

  /** Gives the entry that had the same key. */
  insert(entry: Entry): Entry | null {
    if (this.isLeaf) {
      const index = this.countBelow(entry.keyStart, entry.keyLength);
      const isNew = !this.holdsAt(index, entry.keyStart, entry.keyLength);
      const displaced: Entry | null = isNew ? null : this.slot(index).entry;
      if (isNew) this.openSlots(index, 1);
      this.slot(index).entry = entry;
      return displaced;
    }
    const index = this.childFor(entry.keyStart, entry.keyLength);
    const child = this.slot(index).child;
    const displaced = child.insert(entry);
    this.adopt(index, child);
    if (child.count == CAPACITY) this.splitChild(index);
    return displaced;
  }

  remove(key: usize, length: i32): Entry | null {
    if (this.isLeaf) {
      const index = this.countBelow(key, length);
      if (!this.holdsAt(index, key, length)) return null;
      const removed = this.slot(index).entry;
      this.closeSlots(index, 1);
      return removed;
    }
    const index = this.childFor(key, length);
    const child = this.slot(index).child;
    const removed = child.remove(key, length);
    this.adopt(index, child);
    if (child.count < MIN_SLOTS) this.mendChildren(max(index - 1, 0));
    return removed;
  }

  adopt(index: i32, child: Node): void {
    this.slot(index).child = child;
    this.slot(index).entry = child.slot(0).entry;
  }

  splitChild(index: i32): void {
    const left = this.slot(index).child;
    const right = Node.create(left.isLeaf);
    right.link(left.next);
    left.link(right);
    left.shareWith(right, CAPACITY / 2);
    this.openSlots(index + 1, 1);
    this.adopt(index + 1, right);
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

  /** Merges the child at `index` with the next, or evens them out. */
  private mendChildren(index: i32): void {
    const left = this.slot(index).child;
    const right = this.slot(index + 1).child;
    const total = left.count + right.count;
    if (total > MAX_MERGED) {
      left.shareWith(right, total / 2);
      this.adopt(index + 1, right);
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
  memory.copy(changetype<usize>(target), changetype<usize>(source), count * offsetof<Slot>());
}

/** A place between two entries. Any write to the tree makes it void. */
export class Cursor {
  constructor(private leaf: Node, private index: i32) {}

  /** Steps over the entry above, and gives it. */
  next(): Entry | null {
    if (this.index == this.leaf.count) {
      const next = this.leaf.next;
      if (!next) return null;
      this.leaf = next;
      this.index = 0;
    }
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

  find(key: Uint8Array): Entry | null {
    const leaf = this.leafFor(key.dataStart, key.length);
    const index = leaf.countBelow(key.dataStart, key.length);
    return leaf.holdsAt(index, key.dataStart, key.length) ? leaf.slot(index).entry : null;
  }

  /** The place above all entries that are below `key`. */
  seek(key: Uint8Array): Cursor {
    const leaf = this.leafFor(key.dataStart, key.length);
    return new Cursor(leaf, leaf.countBelow(key.dataStart, key.length));
  }

  /** Gives the entry that had the same key. */
  insert(entry: Entry): Entry | null {
    const displaced = this.root.insert(entry);
    if (this.root.count == CAPACITY) {
      const root = Node.create(false);
      root.count = 1;
      root.adopt(0, this.root);
      root.splitChild(0);
      this.root = root;
    }
    return displaced;
  }

  remove(key: usize, length: i32): Entry | null {
    const root = this.root;
    const removed = root.remove(key, length);
    if (!root.isLeaf && root.count == 1) {
      this.root = root.slot(0).child;
      root.free();
    }
    return removed;
  }

  clear(): void {
    this.root.freeWithContents();
    this.root = Node.create(true);
  }

  private leafFor(key: usize, length: i32): Node {
    let node = this.root;
    while (!node.isLeaf) node = node.slot(node.childFor(key, length)).child;
    return node;
  }
}
