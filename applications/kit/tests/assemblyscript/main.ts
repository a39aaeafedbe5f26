// Uses all of the AssemblyScript kit, for ../test.toml.

import {
  Access, Application, Entry, Fields, Page, Request, Response, StoredRecord,
  bytes, cluster, enter, escape, list, results, store, text, words,
} from "../../assemblyscript";

class Note extends StoredRecord {
  constructor(public id: string = "", public text: string = "", public size: u64 = 0, public most: u64 = 0) {
    super();
  }

  kind(): string {
    return "Note";
  }

  describe(fields: Fields): void {
    this.id = fields.publicText("id", this.id);
    this.text = fields.text("text", this.text);
    this.size = fields.publicNumber("size", this.size);
    this.most = fields.number("most", this.most);
  }
}

function crash(argument: Uint8Array): Response {
  assert(argument.length > 0);
  return new Response(false, argument);
}

function tell(method: string, key: Uint8Array): Response {
  if (method == "get") {
    const value = store.get(key);
    return value ? new Response(false, value) : Response.refuse("none");
  }
  if (method == "list") {
    const pairs = store.scanPrefix(key).map<string>((it: Entry) => `${text(it.key)}=${text(it.value)} `);
    return Response.done(pairs.join(""));
  }
  if (method == "last") return new Response(false, store.scan(bytes(""), key, true, 1)[0].key);
  if (method == "count") return Response.done(store.scanPrefix(bytes("f/")).length.toString());
  if (method == "who") return Response.done(`${cluster.caller().name} ${cluster.caller().origin}`);
  if (method == "may") {
    if (cluster.coversKey(Access.Write, key)) return Response.done("write");
    return Response.done(cluster.coversKey(Access.Read, key) ? "read" : "nothing");
  }
  if (method == "relay") return cluster.call("counter", text(key));
  if (method == "ask") return cluster.query("counter", text(key));
  if (method == "quota") return Response.done(cluster.usage().quota.toString());
  if (method == "load") {
    const note = new Note();
    return note.load(text(key)) ? Response.done(note.toJson()) : Response.refuse("none");
  }
  if (method == "notes") {
    return Response.done(list<Note>(text(key)).map<string>((it: Note) => it.text + " ").join(""));
  }
  if (method == "keep") return Response.done(results.keep(key));
  return method == "crash" ? crash(key) : Response.refuse("no such method");
}

class Kit extends Application {
  execute(method: string, argument: Uint8Array): Response {
    return this.query(method, argument);
  }

  query(method: string, argument: Uint8Array): Response {
    const request = Request.parse(method, argument);
    if (request) {
      if (request.path == "/away") return Page.redirect("/");
      return Page.html(200, `${request.method} ${request.path} ${escape(request.field("x"))}`);
    }
    const given = words(text(argument));
    if (method == "put") {
      if (given.length != 2) return Response.refuse("give KEY VALUE");
      store.put(bytes(given[0]), bytes(given[1]));
    } else if (method == "delete") {
      store.remove(argument);
    } else if (method == "fill") {
      for (let number = 0; number < 20; number++) store.put(bytes(`f/${number}`), new Uint8Array(30_000));
    } else if (method == "wake") {
      cluster.wakeAt(cluster.time() + 2500);
    } else if (method == "save") {
      new Note(given[0], given[1], given[1].length, u64.MAX_VALUE).save(given[0]);
    } else if (method == "remove") {
      new Note().remove(given[0]);
    } else if (method == "spin") {
      while (true) cluster.reclaim();
    } else {
      const served = results.serve(method, argument);
      return served ? served : tell(method, argument);
    }
    return Response.done("");
  }

  tick(): void {
    cluster.publish(bytes(`tick at ${cluster.time()}`));
  }

  migrate(argument: Uint8Array): Response {
    store.put(bytes("migrated"), argument);
    return Response.done("");
  }
}

export function splitbft_app_1(entry: u32, inputLength: u32): u32 {
  return enter(new Kit(), entry, inputLength);
}
