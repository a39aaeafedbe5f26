// What an application may ask of the cluster, besides its store.

import { Response } from "./application";
import { EMPTY, Reader, Writer, bytes, text } from "./encoding";
import { Service, ask, writeRange } from "./imports";

export enum Access { Read, Write }

/** Whose grants apply, and who began the operation. They differ when an application calls. */
export class Caller {
  constructor(readonly name: string, readonly origin: string) {}
}

export class Usage {
  constructor(readonly held: u64, readonly quota: u64) {}
}

export function caller(): Caller {
  const names = new Reader(ask(Service.Caller)!);
  const name = text(names.bytes());
  return new Caller(name, text(names.bytes()));
}

/** Whether one of the caller's grants covers the keys from `start` to before `end`. */
export function covers(access: Access, start: Uint8Array, end: Uint8Array | null): bool {
  const range = writeRange(new Writer().integer(access, 1), start, end);
  return ask(Service.Covers, range.finish()) != null;
}

export function coversKey(access: Access, key: Uint8Array): bool {
  return covers(access, key, new Writer().raw(key).integer(0, 1).finish());
}

/** Milliseconds of the cluster's clock. */
export function time(): u64 {
  return new Reader(ask(Service.Time)!).integer(8);
}

export function wakeAt(time: u64): void {
  ask(Service.WakeAt, new Writer().integer(time, 8).finish());
}

/** 32 bytes that only the cluster's secret predicts. */
export function random(): Uint8Array {
  return ask(Service.Random)!;
}

function askApplication(service: Service, name: string, method: string, argument: Uint8Array): Response {
  const input = new Writer().raw(bytes(method));
  if (argument.length > 0) input.integer(0, 1).raw(argument);
  const result = ask(service, bytes(name), input.finish())!;
  return new Response(result[0] != 0, result.subarray(1));
}

export function call(application: string, method: string, argument: Uint8Array = EMPTY): Response {
  return askApplication(Service.Call, application, method, argument);
}

export function query(application: string, method: string, argument: Uint8Array = EMPTY): Response {
  return askApplication(Service.Query, application, method, argument);
}

/** Adds bytes to the ledger, which anyone can read. */
export function publish(entry: Uint8Array): void {
  ask(Service.Publish, entry);
}

export function usage(): Usage {
  const numbers = new Reader(ask(Service.Usage)!);
  const held = numbers.integer(8);
  return new Usage(held, numbers.integer(8));
}

/** Lets an operation that frees space pass the quota. */
export function reclaim(): void {
  ask(Service.Reclaim);
}
