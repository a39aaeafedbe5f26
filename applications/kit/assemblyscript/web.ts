// Serving a site through the gateway, which does all the parsing. A GET runs `query`, and any
// other request runs `execute`.

import { Response } from "./application";
import { EMPTY, Entry, Reader, Writer, bytes, replace, text } from "./encoding";

export class Request {
  readonly method: string;
  /** Decoded, and without its query. */
  readonly path: string;
  /** Those of the query, and then those of a form. */
  readonly fields: Entry[];
  readonly contentType: string;
  /** Empty for a form. */
  readonly body: Uint8Array;

  private constructor(reader: Reader) {
    this.method = text(reader.bytes());
    this.path = text(reader.bytes());
    this.fields = reader.entries();
    this.contentType = text(reader.bytes());
    this.body = reader.bytes();
  }

  /** Null for any other method than the gateway's. */
  static parse(method: string, argument: Uint8Array): Request | null {
    if (method != "http1") return null;
    const reader = new Reader(argument);
    const request = new Request(reader);
    return reader.failed ? null : request;
  }

  /** The first of that name, or empty. */
  field(name: string): string {
    for (let index = 0; index < this.fields.length; index++) {
      if (text(this.fields[index].key) == name) return text(this.fields[index].value);
    }
    return "";
  }
}

export namespace Page {
  export function content(status: u16, contentType: string, body: Uint8Array, location: string = ""): Response {
    const head = new Writer().integer(status, 2).bytes(bytes(contentType)).bytes(bytes(location));
    return new Response(false, head.bytes(body).finish());
  }

  /** Pass all that users wrote through `escape`. */
  export function html(status: u16, markup: string): Response {
    return content(status, "text/html; charset=utf-8", bytes(markup));
  }

  export function redirect(location: string): Response {
    return content(303, "", EMPTY, location);
  }
}

/** Makes text safe between tags, and in a quoted attribute. */
export function escape(text: string): string {
  return replace(text, (code: i32): string | null => {
    const isMarkup = code == 0x22 || code == 0x26 || code == 0x27 || code == 0x3c || code == 0x3e;
    return isMarkup ? `&#${code};` : null;
  });
}
