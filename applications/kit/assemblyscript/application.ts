// What an application is, and how the module's export runs it.

import { EMPTY, bytes, text } from "./encoding";
import { Service, ask, take } from "./imports";

const enum EntryPoint { Execute, Query, Tick, Migrate }

/** A refusal undoes the operation's writes. */
export class Response {
  constructor(readonly refused: bool, readonly output: Uint8Array) {}

  static done(output: string): Response {
    return new Response(false, bytes(output));
  }

  static refuse(reason: string): Response {
    return new Response(true, bytes(reason));
  }
}

/** Memory may be reset between any two operations, so all state lives in the store. */
export abstract class Application {
  abstract execute(method: string, argument: Uint8Array): Response;
  /** It cannot write. */
  abstract query(method: string, argument: Uint8Array): Response;

  /** Runs when `cluster.wakeAt` asked for it. */
  tick(): void {}

  /** Runs at each deploy. A refusal cancels that. */
  migrate(argument: Uint8Array): Response {
    if (argument.length == 0) return Response.done("");
    return Response.refuse("this application's migrate takes no argument");
  }
}

/** The body of the module's export, `splitbft_app_1`. */
export function enter(application: Application, entry: u32, inputLength: u32): u32 {
  const input = take(inputLength);
  if (entry == EntryPoint.Tick) {
    application.tick();
    return 0;
  }
  const zero = input.indexOf(0);
  const method = text(zero < 0 ? input : input.subarray(0, zero));
  const argument = zero < 0 ? EMPTY : input.subarray(zero + 1);
  const response =
    entry == EntryPoint.Execute ? application.execute(method, argument)
    : entry == EntryPoint.Query ? application.query(method, argument)
    : application.migrate(input);
  ask(Service.Reply, response.output);
  return u32(response.refused);
}
