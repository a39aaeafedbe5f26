// Results that the application keeps for its caller, who may open them to third parties.
// They are stored under keys that start with the byte 0xff.

import { Response } from "./application";
import { caller, random } from "./cluster";
import { EMPTY, Writer, bytes, text, words } from "./encoding";
import * as store from "./store";

const ID_LENGTH: i32 = 32;
const MAX_NAME: i32 = 68;
/** One refusal for both, so that it does not tell which results exist. */
const CLOSED: string = "there is no such result, or it is not yours";

const CONTENT: string = "c";
const OWNER: string = "o";
const READER: string = "r";

function key(table: string, id: string, name: string = ""): Uint8Array {
  return new Writer().integer(0xff, 1).raw(bytes(table + id + name)).finish();
}

/** Returns its id, for the caller. */
export function keep(result: Uint8Array): string {
  const drawn = random().subarray(0, ID_LENGTH / 2);
  const id = drawn.reduce((id: string, byte: u8) => id + byte.toString(16).padStart(2, "0"), "");
  store.put(key(CONTENT, id), result);
  store.put(key(OWNER, id), bytes(caller().name));
  return id;
}

/**
 * Runs `result.open ID`, which is a query, or the owner's `result.grant ID NAME`,
 * `result.revoke ID NAME` or `result.forget ID`. It is null for any other method.
 */
export function serve(method: string, argument: Uint8Array): Response | null {
  if (method == "result.open") return open(words(text(argument)));
  if (method == "result.grant") return share(words(text(argument)), true);
  if (method == "result.revoke") return share(words(text(argument)), false);
  if (method == "result.forget") return forget(words(text(argument)));
  return null;
}

function isOwner(id: string): bool {
  const owner = id.length == ID_LENGTH ? store.get(key(OWNER, id)) : null;
  return owner != null && text(owner) == caller().name;
}

function open(given: string[]): Response {
  if (given.length != 1) return Response.refuse("give ID");
  const id = given[0];
  const isReader = id.length == ID_LENGTH && store.get(key(READER, id, caller().name)) != null;
  if (!isReader && !isOwner(id)) return Response.refuse(CLOSED);
  return new Response(false, store.get(key(CONTENT, id))!);
}

function share(given: string[], isGranted: bool): Response {
  if (given.length != 2 || String.UTF8.byteLength(given[1]) > MAX_NAME) return Response.refuse("give ID NAME");
  if (!isOwner(given[0])) return Response.refuse(CLOSED);
  const reader = key(READER, given[0], given[1]);
  if (isGranted) store.put(reader, EMPTY);
  else store.remove(reader);
  return Response.done("ok");
}

function forget(given: string[]): Response {
  if (given.length != 1) return Response.refuse("give ID");
  if (!isOwner(given[0])) return Response.refuse(CLOSED);
  const readers = store.scanPrefix(key(READER, given[0]));
  for (let index = 0; index < readers.length; index++) store.remove(readers[index].key);
  store.remove(key(CONTENT, given[0]));
  store.remove(key(OWNER, given[0]));
  return Response.done("ok");
}
