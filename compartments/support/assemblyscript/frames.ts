// The loop of every compartment: a Hello, and then one output for each input.

import { KIB, MIB, copy, unfilled } from "./bytes";
import { DIGEST_LENGTH } from "./crypto";
import { Reader, Writer } from "./encoding";
import { Input, Output, Refusal } from "./messages";
import { Identity } from "./seat";
import { Claim, Kind } from "./votes";
import { read, writeAll } from "./wasi";

const READ_BUFFER: i32 = 256 * KIB;
/** Small inputs can ask for large outputs, which therefore wait only up to this size (R4). */
const MAX_OWED: i32 = MIB;
const LENGTH_PREFIX: i32 = 4;
/** Not an array, which would be zeroed, so that an idle keep touches little of it. */
const BUFFER: usize = memory.data(READ_BUFFER);

export abstract class Compartment {
  constructor(
    readonly identity: Identity, readonly exchangeKey: Uint8Array, readonly frameLimit: u32
  ) {}

  /** Decodes the rest of an input. It then either writes one output, or gives a refusal. */
  abstract handle(tag: Input, reader: Reader, output: Writer): Refusal | null;
}

/** The refusal of an input that fails a check which comes before all others. */
export function refuseEarly(reader: Reader): Refusal {
  return reader.finished ? Refusal.NOT_SEATED : Refusal.MALFORMED;
}

class Pipe {
  readonly output: Writer = new Writer();
  private start: i32 = 0;
  private end: i32 = 0;

  get isDrained(): bool {
    return this.start == this.end;
  }

  /** Fills `target` with `length` bytes of input, or drops them. False if the input ends first. */
  take(length: u32, target: Uint8Array | null): bool {
    for (let taken: u32 = 0; taken < length; ) {
      if (this.isDrained && !this.refill()) return false;
      const end = this.start + i32(min(length - taken, u32(this.end - this.start)));
      if (target) copy(target.dataStart + taken, BUFFER + usize(this.start), end - this.start);
      taken += end - this.start;
      this.start = end;
    }
    return true;
  }

  /** Gives the position to pass to `endFrame`. */
  beginFrame(): i32 {
    return this.output.u32(0).length;
  }

  endFrame(body: i32): void {
    this.output.setU32(body - LENGTH_PREFIX, this.output.length - body);
  }

  flush(): void {
    writeAll(this.output.view());
    this.output.clear();
  }

  private refill(): bool {
    this.flush();
    this.start = 0;
    this.end = read(BUFFER, READ_BUFFER);
    return this.end > 0;
  }
}

const pipe: Pipe = new Pipe();

/**
 * Runs a compartment until its input ends. A global must hold the compartment, as one holds
 * `pipe`, since Execution's collector sees no locals.
 */
export function serve(compartment: Compartment): void {
  const identity = compartment.identity;
  const hello = pipe.beginFrame();
  pipe.output.version().u8(identity.role);
  pipe.output.fixed(identity.signingKey.publicKey).fixed(compartment.exchangeKey);
  pipe.endFrame(hello);
  while (serveFrame(compartment)) {
    if (pipe.isDrained || pipe.output.length > MAX_OWED) pipe.flush();
    // Few objects outlive a frame, so a full collection is cheap here. It keeps one frame's
    // garbage from adding to the next one's (R4).
    __collect();
  }
}

function serveFrame(compartment: Compartment): bool {
  const prefix = new Uint8Array(LENGTH_PREFIX);
  if (!pipe.take(LENGTH_PREFIX, prefix)) return false;
  const length = new Reader(prefix).u32();
  // Each frame has an array of its own, so whatever is decoded from it may be kept.
  const frame = length <= compartment.frameLimit ? unfilled(length) : null;
  if (!pipe.take(length, frame)) return false;

  const body = pipe.beginFrame();
  const refusal = frame ? dispatch(compartment, new Reader(frame), pipe.output) : Refusal.MALFORMED;
  if (refusal) refusal.write(pipe.output);
  pipe.endFrame(body);
  return true;
}

function dispatch(compartment: Compartment, reader: Reader, output: Writer): Refusal | null {
  const tag: Input = reader.u8();
  if (tag != Input.Bind) return compartment.handle(tag, reader, output);
  const claim = new Claim(0, 0, reader.fixed(DIGEST_LENGTH));
  if (!reader.finished) return Refusal.MALFORMED;
  const statement = claim.statement(Kind.Binding, new Uint8Array(DIGEST_LENGTH), 0);
  output.u8(Output.Bound).fixed(compartment.identity.signingKey.sign(statement));
  return null;
}
