// The keep's application runner, and the modules that it has loaded for us.

import { equal } from "../../support/assemblyscript/bytes";
import { Application } from "./applications";
import { map } from "./map";
import { Table, numberedKey } from "./tables";

@external("splitbft_runner_1", "builtin")
declare function builtIn(name: usize, nameLength: u32, version: u32): i32;
@external("splitbft_runner_1", "load")
declare function loadModule(module: usize, length: u32): i32;
@external("splitbft_runner_1", "unload")
declare function unload(handle: i32): void;
@external("splitbft_runner_1", "run")
declare function runModule(
  handle: i32, entry: u32, input: usize, inputLength: u32, scratch: usize, scratchLength: u32,
  meter: Meter
): Status;
/** After this, every application starts from fresh memory. */
@external("splitbft_runner_1", "reset")
export declare function reset(): void;

export const enum Status {
  Done = 0,
  Refused = 1,
  Stopped = 2,
  TooLarge = 3,
  Trap = 4,
  OutOfFuel = 5,
  StackOverflow = 6,
  OutOfMemory = 7,
  BadPointer = 8,
}

/** The runner reads and writes `fuel` through this object's address, so it has no other field. */
export class Meter {
  constructor(public fuel: i64) {}
}

class Loaded {
  constructor(readonly handle: i32, readonly module: Uint8Array) {}
}

/** By application number. Two with the same code must not share an instance. */
const loaded: Map<u32, Loaded> = new Map<u32, Loaded>();

/** Gives a handle, which must be assigned, or minus the reason why the module is refused. */
export function load(code: Uint8Array): i32 {
  // The runner holds few more modules than there can be applications.
  const numbers = loaded.keys();
  for (let index = 0; index < numbers.length; index++) {
    if (!map.has(numberedKey(Table.CODE, numbers[index]))) release(numbers[index]);
  }
  return loadModule(code.dataStart, code.length);
}

/** Code changes only around a reset, so the handle that this replaces has no live instance. */
export function assign(application: Application, handle: i32): void {
  if (loaded.has(application.number)) release(application.number);
  loaded.set(application.number, new Loaded(handle, application.module!));
}

export function run(
  application: Application, entry: u32, input: Uint8Array, scratch: Uint8Array, meter: Meter
): Status {
  const handle = handleOf(application);
  // Code that was deployed has loaded before, so no outcome could be right if it is refused now.
  assert(handle >= 0);
  return runModule(
    handle, entry, input.dataStart, input.length, scratch.dataStart, scratch.length, meter
  );
}

function handleOf(application: Application): i32 {
  const module = application.module;
  if (!module) {
    return builtIn(application.name.dataStart, application.name.length, application.version);
  }
  // An import or an undone deploy can leave other code loaded under this number.
  const number = application.number;
  if (!loaded.has(number) || !equal(loaded.get(number).module, module)) {
    assign(application, load(map.find(numberedKey(Table.CODE, number))!.value()));
  }
  return loaded.get(number).handle;
}

function release(number: u32): void {
  unload(loaded.get(number).handle);
  loaded.delete(number);
}
