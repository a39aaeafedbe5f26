// Running a committed batch, and answering an unordered Read.

import { EMPTY, MIB, ascii, equal } from "../../support/assemblyscript/bytes";
import { hash, hmac } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Seat } from "../../support/assemblyscript/seat";
import { Operation } from "./actions";
import { Answer, Answerer, Reply, SessionKeys } from "./answers";
import { purge } from "./applications";
import { Work } from "./attempts";
import { Scope } from "./collector";
import { forgetExpired } from "./idempotency";
import { Frontier, commit, encodeLeaf } from "./ledger";
import { runOperations } from "./operations";
import { Principal, holderOf } from "./principals";
import { MAX_REQUEST, Purpose, Request, requestDigest } from "./requests";
import * as runner from "./runner";
import { NUMBER_WINDOW, SESSION_ID_LENGTH, Session, UsedNumber } from "./sessions";
import { runTicks } from "./ticks";

const MAX_REQUESTS: i32 = 256;
const MAX_REQUEST_BYTES: i32 = 4 * MIB;
/** Past this much ciphertext a batch repeats no more replies: small retries fetch large ones. */
const MAX_ANSWERED: i32 = 4 * MIB;
const SESSION_LABEL: Uint8Array = ascii("splitbft session");
const CHECKPOINT_REQUEST: Uint8Array = ascii("splitbft checkpoint");

export class Batch {
  readonly stamp: u64;
  readonly requests: Uint8Array[];

  constructor(reader: Reader) {
    this.stamp = reader.u64();
    const requests: Uint8Array[] = [];
    let total = 0;
    for (let left = reader.count(MAX_REQUESTS); left > 0; left--) {
      const request = reader.bytes();
      total += request.length;
      if (request.length > MAX_REQUEST || total > MAX_REQUEST_BYTES) reader.fail(); // R4
      requests.push(request);
    }
    this.requests = requests;
  }

  requestDigests(): Uint8Array[] {
    return this.requests.map((request: Uint8Array): Uint8Array => requestDigest(request));
  }
}

/** One batch being run, once the clock has moved. A null reply skips its request (R11). */
export class BatchRun {
  readonly answers: Answer[] = [];
  readonly leaves: Uint8Array[] = [];
  private readonly frontier: Frontier = Frontier.load();
  private answered: i32 = 0;

  constructor(
    private readonly work: Work,
    private readonly batch: Batch,
    private readonly slot: u64,
    private readonly seat: Seat,
    private readonly answerer: Answerer
  ) {}

  run(requestDigests: Uint8Array[]): void {
    purge();
    forgetExpired(this.work.now);
    runner.reset();
    runTicks(this.work);
    if (this.work.publications.length > 0) this.addLeaf(EMPTY);
    const scope = new Scope();
    for (let index = 0; index < requestDigests.length; index++) {
      scope.tidy();
      this.order(index, requestDigests[index]);
    }
    if (this.leaves.length > 0) this.frontier.save();
  }

  private order(index: i32, digest: Uint8Array): void {
    if (equal(this.batch.requests[index], CHECKPOINT_REQUEST)) this.work.wantsCheckpoint = true;
    const request = Request.decode(this.batch.requests[index], digest, this.work.roster.clusterId);
    if (!request || request.purpose == Purpose.Read) return;
    const keys = this.answerer.keysFor(request.sessionKey);
    if (!keys) return;
    const isOpen = request.purpose == Purpose.Open;
    const reply = isOpen ? this.onOpen(request, index) : this.onBundle(request, keys);
    if (!reply) return;
    const answer = this.answerer.answer(this.seat, keys, digest, this.work.height, reply);
    this.answers.push(answer);
    this.answered += answer.ciphertext.length;
  }

  /** R12. */
  private onOpen(request: Request, index: i32): Uint8Array | null {
    if (!request.isSignedBy(request.principal)) return null;
    if (!holderOf(request.principal)) return Reply.denied();
    const live = Session.find(request.sessionKey);
    if (live) {
      return equal(live.principal, request.principal) ? Reply.opened(live.id) : Reply.unknown();
    }
    const position = new Writer().fixed(this.work.roster.hash).u64(this.slot).u32(index);
    const id = hash(SESSION_LABEL, position.view()).subarray(0, SESSION_ID_LENGTH);
    // A replayed Open is as old as when it was signed, so such replays evict each other first.
    Session.open(request.sessionKey, id, request.principal, min(request.seen, this.work.height));
    return Reply.opened(id);
  }

  /** R11, R14. */
  private onBundle(request: Request, keys: SessionKeys): Uint8Array | null {
    const session = request.findSession();
    if (!session) return Reply.unknown();
    if (!request.isSignedBy(session.principal)) return null;
    const number = request.number;
    if (number < session.floor) return Reply.unknown();
    const used = session.findUsed(number);
    if (used) return this.onRetry(request, session, used);
    if (number < request.floor || number - request.floor >= u64(NUMBER_WINDOW)) return null;
    const operations = request.unsealOperations(keys);
    if (!operations) return null;

    // A denial uses up the number too, or these bytes could run once the key is restored.
    const signer = holderOf(session.principal);
    const reply = signer ? this.runBundle(request, signer, operations) : Reply.denied();
    session.raiseFloor(request.floor);
    session.use(number, request.digest, reply);
    session.save(this.work.height);
    return reply;
  }

  private onRetry(request: Request, session: Session, used: UsedNumber): Uint8Array | null {
    const cached = used.replyTo(request.digest);
    if (!cached) return Reply.unknown();
    if (this.answered > MAX_ANSWERED) return null;
    // A revoked key gets no results, and Denied would say that the bundle never ran.
    return holderOf(session.principal) || cached.isDenied ? cached.bytes() : Reply.unknown();
  }

  private runBundle(request: Request, signer: Principal, operations: Operation[]): Uint8Array {
    const outcomes = runOperations(this.work, operations, signer.key!, false);
    const saltSeed = hmac(this.work.keys.salt, request.digest);
    const ticket = new Writer().u64(this.frontier.size).bytes(signer.name).fixed(saltSeed).view();
    this.addLeaf(commit(saltSeed, signer.name, operations, outcomes));
    return Reply.outcomes(this.work.height, outcomes, ticket);
  }

  private addLeaf(commitments: Uint8Array): void {
    const publications = this.work.publications;
    const leaf = encodeLeaf(this.work.height, this.batch.stamp, commitments, publications);
    publications.length = 0;
    this.frontier.add(leaf);
    this.leaves.push(leaf);
  }
}

/** Null for a bad request. It needs no signature, since it changes nothing (R15). */
export function answerRead(
  work: Work, bytes: Uint8Array, seat: Seat, answerer: Answerer
): Answer | null {
  if (bytes.length > MAX_REQUEST) return null;
  const request = Request.decode(bytes, requestDigest(bytes), work.roster.clusterId);
  if (!request || request.purpose != Purpose.Read) return null;
  const keys = answerer.keysFor(request.sessionKey);
  if (!keys) return null;
  const reply = replyToRead(work, request, keys);
  return reply ? answerer.answer(seat, keys, request.digest, work.height, reply) : null;
}

function replyToRead(work: Work, request: Request, keys: SessionKeys): Uint8Array | null {
  const session = request.findSession();
  if (!session) return Reply.unknown();
  const operations = request.unsealOperations(keys);
  if (!operations) return null;
  if (!holderOf(session.principal)) return Reply.denied();
  runner.reset();
  const outcomes = runOperations(work, operations, session.principal, true);
  return Reply.outcomes(work.height, outcomes, null);
}
