// Principals, what they may do, and the tables that hold them. All is denied unless granted (R11).

import { EMPTY, equal } from "../../support/assemblyscript/bytes";
import { KEY_LENGTH } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Entry } from "./entry";
import { Grant, Right } from "./grants";
import { map } from "./map";
import { ROOT, STORE } from "./names";
import { DecodedTable, Table, keyIn } from "./tables";

/** It never changes, since `principals` shares it among all who ask. */
export class Principal {
  readonly isAdmin: bool;

  constructor(
    readonly name: Uint8Array, readonly key: Uint8Array | null = null, readonly grants: Grant[] = []
  ) {
    this.isAdmin = grants.some((grant: Grant): bool => grant.right == Right.Admin);
  }

  /** The store checks ranges itself, so any right to its keys lets a call through. */
  mayCall(application: Uint8Array): bool {
    if (this.has(Right.Call, application)) return true;
    const isStore = equal(application, STORE);
    return isStore && (this.has(Right.Read, STORE) || this.has(Right.Write, STORE));
  }

  mayDeploy(application: Uint8Array): bool {
    return this.has(Right.Deploy, application);
  }

  /** A grant for every name leaves out admins, or each gateway would be one. */
  mayActAs(other: Principal): bool {
    if (this.isAdmin || equal(this.name, other.name)) return true;
    for (let index = 0; index < this.grants.length; index++) {
      const grant = this.grants[index];
      const isBarred = other.isAdmin && !grant.name;
      if (grant.gives(Right.Delegate, other.name) && !isBarred) return true;
    }
    return false;
  }

  covers(right: Right, application: Uint8Array, start: Uint8Array, end: Uint8Array | null): bool {
    if (this.isAdmin) return true;
    for (let index = 0; index < this.grants.length; index++) {
      const grant = this.grants[index];
      if (grant.gives(right, application) && grant.spans(start, end)) return true;
    }
    return false;
  }

  /** The position of exactly this grant, or -1. */
  indexOf(grant: Grant): i32 {
    for (let index = 0; index < this.grants.length; index++) {
      if (this.grants[index].equals(grant)) return index;
    }
    return -1;
  }

  withGrants(grants: Grant[]): Principal {
    return new Principal(this.name, this.key, grants);
  }

  write(writer: Writer): Writer {
    writer.bytes(this.name).optionalFixed(this.key).u32(this.grants.length);
    for (let index = 0; index < this.grants.length; index++) this.grants[index].write(writer);
    return writer;
  }

  save(): void {
    map.put(keyIn(Table.PRINCIPALS, this.name), this.write(new Writer()).view());
  }

  rekey(key: Uint8Array | null): void {
    this.releaseKey();
    if (key) map.put(keyIn(Table.KEYS, key), new Writer().bytes(this.name).view());
    new Principal(this.name, key, this.grants).save();
  }

  remove(): void {
    this.releaseKey();
    map.delete(keyIn(Table.PRINCIPALS, this.name));
  }

  private releaseKey(): void {
    const key = this.key;
    if (key) map.delete(keyIn(Table.KEYS, key));
  }

  private has(right: Right, name: Uint8Array): bool {
    if (this.isAdmin) return true;
    for (let index = 0; index < this.grants.length; index++) {
      if (this.grants[index].gives(right, name)) return true;
    }
    return false;
  }
}

function decodePrincipal(entry: Entry): Principal {
  const reader = new Reader(entry.value());
  const name = reader.bytes();
  const key = reader.optionalFixed(KEY_LENGTH);
  const grants: Grant[] = [];
  for (let left = reader.u32(); left > 0 && reader.ok; left--) grants.push(Grant.read(reader));
  assert(reader.finished);
  return new Principal(name, key, grants);
}

/** For whom a tick runs. */
export const NOBODY: Principal = new Principal(EMPTY);

export const principals: DecodedTable<Principal> = new DecodedTable<Principal>(
  Table.PRINCIPALS, decodePrincipal
);

const namesByKey: DecodedTable<Uint8Array> = new DecodedTable<Uint8Array>(
  Table.KEYS, (entry: Entry): Uint8Array => new Reader(entry.value()).bytes()
);

export function holderOf(key: Uint8Array): Principal | null {
  const name = namesByKey.find(key);
  return name ? principals.find(name) : null;
}

/** The owners' choice always holds, even if some principal has taken that key. */
export function setRootKey(key: Uint8Array): void {
  const holder = holderOf(key);
  if (holder) holder.rekey(null);
  const root = principals.find(ROOT);
  new Principal(ROOT, root ? root.key : null, [new Grant(Right.Admin)]).rekey(key);
}
