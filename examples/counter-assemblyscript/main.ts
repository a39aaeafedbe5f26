// A counter. `increment` returns the new count as text, and `get` the present one.

import { Application, Response, bytes, enter, store, text } from "../../applications/kit/assemblyscript";

function count(): u64 {
  const stored = store.get(bytes("count"));
  return stored ? u64.parse(text(stored)) : 0;
}

class Counter extends Application {
  execute(method: string, argument: Uint8Array): Response {
    if (method != "increment") return this.query(method, argument);
    const next = (count() + 1).toString();
    store.put(bytes("count"), bytes(next));
    return Response.done(next);
  }

  query(method: string, _argument: Uint8Array): Response {
    if (method == "get") return Response.done(count().toString());
    return Response.refuse("the methods are `increment`, which is no query, and `get`");
  }
}

export function splitbft_app_1(entry: u32, inputLength: u32): u32 {
  return enter(new Counter(), entry, inputLength);
}
