// Execution: the only compartment that sees plaintext. This file decodes its inputs and seats it.

import { MIB, equal } from "../../support/assemblyscript/bytes";
import { ExchangeKey, derive } from "../../support/assemblyscript/crypto";
import { Reader, Writer } from "../../support/assemblyscript/encoding";
import { Compartment, refuseEarly, serve } from "../../support/assemblyscript/frames";
import { Input, Output, Refusal } from "../../support/assemblyscript/messages";
import { Role, Roster } from "../../support/assemblyscript/roster";
import { Identity, Seat } from "../../support/assemblyscript/seat";
import { Certificate } from "../../support/assemblyscript/votes";
import { drawSeed } from "../../support/assemblyscript/wasi";
import { Answerer } from "./answers";
import { Batch } from "./batches";
import { Snapshot } from "./checkpoints";
import { BEHAVIOUR } from "./epoch";
import { ImportOffer } from "./import";
import { ClusterKeys } from "./key";
import { Record } from "./records";
import { Replica } from "./replica";
import { WRAP_LENGTH, unwrap } from "./wrap";

export { serve as splitbft_service } from "./services";

const FRAME_LIMIT: u32 = 96 * MIB;

class Execution extends Compartment {
  private replica: Replica | null = null;

  constructor(identity: Identity, private readonly bootKey: ExchangeKey) {
    super(identity, bootKey.publicKey, FRAME_LIMIT);
  }

  handle(tag: Input, reader: Reader, output: Writer): Refusal | null {
    const replica = this.replica;
    switch (tag) {
      case Input.Provision: {
        const roster = new Roster(reader);
        const wrapped = reader.fixed(WRAP_LENGTH);
        return reader.finished ? this.provision(roster, wrapped, output) : Refusal.MALFORMED;
      }
      case Input.Execute: {
        const certificate = new Certificate(reader);
        const batch = new Batch(reader);
        if (!reader.finished || !replica) return refuseEarly(reader);
        return replica.execute(certificate, batch, output);
      }
      case Input.Read: {
        const request = reader.bytes();
        if (!reader.finished || !replica) return refuseEarly(reader);
        return replica.read(request, output);
      }
      case Input.ImportBegin: {
        const offer = new ImportOffer(reader);
        if (!reader.finished || !replica) return refuseEarly(reader);
        return replica.beginImport(offer, output);
      }
      case Input.ImportRecord: {
        const record = Record.read(reader);
        if (!reader.finished || !replica) return refuseEarly(reader);
        return replica.importRecord(record, output);
      }
      case Input.Advance: {
        const closing = new Snapshot(reader);
        const roster = new Roster(reader);
        if (!reader.finished || !replica) return refuseEarly(reader);
        return this.advance(replica, closing, roster, output);
      }
      case Input.Reopen: {
        if (!reader.finished || !replica) return refuseEarly(reader);
        return replica.reopen(output);
      }
      default:
        return Refusal.MALFORMED;
    }
  }

  /** One wrap in a keep's life, and it must be this roster's secret (R18). */
  private provision(roster: Roster, wrapped: Uint8Array, output: Writer): Refusal | null {
    if (this.replica) return Refusal.STALE;
    const refusal = this.checkRoster(roster, null);
    if (refusal) return refusal;
    const secret = unwrap(wrapped, roster.hash, this.bootKey);
    if (!secret) return Refusal.BAD_WRAP;
    const keys = new ClusterKeys(secret, roster.secretGeneration);
    if (!equal(keys.cluster.publicKey, roster.secretCommitment)) {
      keys.cluster.close();
      return Refusal.BAD_WRAP;
    }

    const answerer = new Answerer(keys.cluster, this.bootKey);
    this.replica = new Replica(new Seat(this.identity, roster), keys, answerer);
    output.u8(Output.Accepted);
    return null;
  }

  /** No Execution goes on without a quorum's word on the next roster (R17). */
  private advance(
    replica: Replica, closing: Snapshot, roster: Roster, output: Writer
  ): Refusal | null {
    let refusal = closing.check(replica.seat, roster.hash);
    if (!refusal) refusal = this.checkRoster(roster, replica.seat);
    if (refusal) return refusal;
    replica.advance(closing, new Seat(this.identity, roster));
    output.u8(Output.Accepted);
    return null;
  }

  private checkRoster(roster: Roster, current: Seat | null): Refusal | null {
    const refusal = this.identity.checkRoster(roster, current);
    if (refusal) return refusal;
    const listed = roster.exchangeKeys[this.identity.seatIn(roster)];
    if (!equal(listed, this.bootKey.publicKey)) return Refusal.NOT_SEATED;
    return roster.behaviour == BEHAVIOUR ? null : Refusal.UNSUPPORTED;
  }
}

function boot(seed: Uint8Array): Execution {
  const bootKey = new ExchangeKey(derive(seed, "exchange key"));
  return new Execution(new Identity(Role.Execution, seed), bootKey);
}

/** A global, so that the collector keeps it. */
const execution: Execution = boot(drawSeed());
serve(execution);
