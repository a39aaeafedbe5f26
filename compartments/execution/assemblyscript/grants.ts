// One right of a principal.

import {
  EMPTY, compare, equal, equalOptions, prefixEnd, startsWith,
} from "../../support/assemblyscript/bytes";
import { Reader, Writer } from "../../support/assemblyscript/encoding";

export const enum Right {
  Admin = 0,
  Read = 1,
  Write = 2,
  Call = 3,
  Deploy = 4,
  Delegate = 5,
}

const RIGHTS: u8 = 6;

export class Grant {
  static read(reader: Reader): Grant {
    const right: Right = reader.tag(RIGHTS);
    if (right == Right.Admin) return new Grant(right);
    if (isOnKeys(right)) return new Grant(right, reader.bytes(), reader.bytes());
    return new Grant(right, reader.optionalBytes());
  }

  constructor(
    readonly right: Right,
    /** An application, or for Delegate a principal. Null stands for every one. */
    readonly name: Uint8Array | null = null,
    readonly prefix: Uint8Array = EMPTY
  ) {}

  equals(other: Grant): bool {
    const isAlike = this.right == other.right && equalOptions(this.name, other.name);
    return isAlike && equal(this.prefix, other.prefix);
  }

  gives(right: Right, name: Uint8Array): bool {
    const own = this.name;
    return this.right == right && (!own || equal(own, name));
  }

  /** Whether all keys from `start` up to `end` begin with the prefix. An empty `end` names none. */
  spans(start: Uint8Array, end: Uint8Array | null): bool {
    if (end && end.length == 0) return true;
    if (!startsWith(start, this.prefix)) return false;
    const limit = prefixEnd(this.prefix);
    if (!limit) return true;
    return end ? compare(end, limit) <= 0 : false;
  }

  write(writer: Writer): void {
    const name = this.name;
    writer.u8(this.right);
    if (isOnKeys(this.right)) writer.bytes(name!).bytes(this.prefix);
    else if (name) writer.flag(true).bytes(name);
    else if (this.right != Right.Admin) writer.flag(false);
  }
}

function isOnKeys(right: Right): bool {
  return right == Right.Read || right == Right.Write;
}
