// The work of one batch or Read, and the attempts in it, each of which takes effect whole or not
// at all.
#pragma once

#include "ledger.h"
#include "map.h"
#include "outcome.h"
#include "roster.h"

enum { OPERATION_FUEL = 100000000, FUEL_PER_BYTE = 8 };

typedef struct {
    const Roster *roster;
    u64 height, slot, stamp, now;
    u64 burnt, published, randoms;
    bool changed, wants_checkpoint;
    Frontier frontier;
    Leaf leaf;
    List answers, leaves;
} Work;

// There is one Work at a time, and this ends the last.
Work *work_begin(const Roster *roster, u64 height);

// Whether it has done so much that further operations must wait for another (R4).
bool is_spent(const Work *work);

void work_add_leaf(Work *work);

typedef struct {
    MapMark map;
    size_t publications_length;
    u32 publications_count;
} Savepoint;

Savepoint work_save(const Work *work);
void work_undo(Work *work, Savepoint savepoint);

// An operation or a tick, with all the applications that it calls.
typedef struct {
    Work *work;
    i64 fuel;
    u64 bound, held_before;
    u64 written, published;
    Savepoint start;
} Attempt;

Attempt attempt_begin(Work *work, i64 fuel, u64 bound);
void attempt_charge(Attempt *attempt, u64 fuel);

// Undoes the attempt unless it is Done and within its bound, and returns the final outcome.
Outcome attempt_end(Attempt *attempt, Outcome outcome);
