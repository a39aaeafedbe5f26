package main

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

const (
	firstPut = iota
	swap
	refusedSwap
	failedPutThatRan
	failedPutThatDidNot
	lastRead
)

func goodRecord() record {
	events := []event{{"k", "a"}, {"k", "b"}, {"k", "d"}}
	return record{
		History: []operation{
			firstPut:            {0, call{"k", "a", ""}, result{Wrote: true, Revision: 2}, 10, 11},
			swap:                {0, call{"k", "b", "a"}, result{Wrote: true, Revision: 3}, 20, 21},
			refusedSwap:         {0, call{"k", "c", "a"}, result{Revision: 3}, 30, 31},
			failedPutThatRan:    {0, call{"k", "d", ""}, result{Error: "timeout"}, 40, 41},
			failedPutThatDidNot: {0, call{"k", "e", ""}, result{Error: "timeout"}, 50, 51},
			lastRead:            {0, call{Key: "k"}, result{Value: "d"}, 60, 61},
		},
		Watches: [][]event{events, slices.Clone(events)},
		Stored:  map[string]entry{"k": {"d", 4, 3}},
	}
}

// ran makes a write the record's last, in the watches and in the store.
func (seen *record) ran(value string) {
	events := append(seen.Watches[0], event{"k", value})
	seen.Watches = [][]event{events}
	seen.Stored["k"] = entry{value, int64(len(events) + 1), int64(len(events))}
}

func TestEachKindOfWrongRecordIsRefused(t *testing.T) {
	for _, trial := range []struct {
		name   string
		doctor func(*record)
		want   error
	}{
		{"nothing is wrong", func(*record) {}, nil},
		{"a failed write runs long after its error", func(seen *record) { seen.ran("e") }, nil},
		{"a read is stale", func(seen *record) { seen.History[lastRead].Got.Value = "a" }, errIllegal},
		{"a read sees a write that never ran", func(seen *record) { seen.History[lastRead].Got.Value = "e" }, errIllegal},
		{"a read sees the future", func(seen *record) { seen.History[lastRead].Sent, seen.History[lastRead].Answered = 32, 33 }, errIllegal},
		{"a swap ignores its guard", func(seen *record) { seen.History[swap].Asked.Expected = "z" }, errIllegal},
		{"a swap is refused wrongly", func(seen *record) { seen.History[refusedSwap].Asked.Expected = "b" }, errIllegal},
		{"the last write is dropped", func(seen *record) { seen.History[failedPutThatDidNot].Got = result{Wrote: true, Revision: 5} }, errLost},
		{"a revision is given twice", func(seen *record) { seen.History[firstPut].Got.Revision = 3 }, errLost},
		{"the store is rolled back", func(seen *record) { seen.Stored["k"] = entry{"b", 3, 2} }, errLost},
		{"an overwritten write is missing", func(seen *record) { seen.Stored["k"] = entry{"d", 4, 2} }, errLost},
		{"a key is missing", func(seen *record) { clear(seen.Stored) }, errLost},
		{"a key appears", func(seen *record) { seen.Stored["other"] = entry{} }, errInvented},
		{"a write runs twice", func(seen *record) { seen.ran("d") }, errInvented},
		{"a refused swap runs", func(seen *record) { seen.ran("c") }, errInvented},
		{"a watch misses a write", func(seen *record) { seen.Watches[1] = seen.Watches[1][1:] }, errWatches},
	} {
		seen := goodRecord()
		trial.doctor(&seen)
		if got := check(seen); !errors.Is(got, trial.want) {
			t.Errorf("%s: got %v, want %v", trial.name, got, trial.want)
		}
	}
}

func TestAPileOfFailedWritesIsDecided(t *testing.T) {
	seen := goodRecord()
	for number := range 200 {
		value := fmt.Sprint(number)
		// They were sent in the reverse of the order in which they ran.
		seen.History = append(seen.History, operation{0, call{"k", value, ""}, result{Error: "timeout"}, int64(300 - number), 400})
		seen.ran(value)
	}
	seen.History = append(seen.History, operation{0, call{Key: "k"}, result{Value: "199"}, 500, 501})
	if got := errors.Join(check(seen), checkTheChecker(seen)); got != nil {
		t.Errorf("got %v", got)
	}
}

func TestRunningOutOfTimeIsNoPass(t *testing.T) {
	history := []operation{{Asked: call{Key: "k"}, Got: result{Value: "unwritten"}, Sent: 2, Answered: 3}}
	for range 64 {
		history = append(history, operation{Asked: call{Key: "k"}, Answered: 1})
	}
	if got := checkLinearizable(history, 10*time.Millisecond); got != errUndecided {
		t.Errorf("got %v", got)
	}
}
