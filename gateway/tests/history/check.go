package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

var (
	errLost      = errors.New("a write is lost")
	errInvented  = errors.New("a write ran that should not have")
	errWatches   = errors.New("two watches differ")
	errIllegal   = errors.New("the history is not linearizable")
	errUndecided = errors.New("Porcupine reached no verdict in time")
)

// Each key is a register of its own, which starts empty.
var register = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, done := range history {
			key := done.Input.(call).Key
			byKey[key] = append(byKey[key], done)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		asked, got := input.(call), output.(result)
		switch {
		case asked.Value == "":
			return got.Value == state, state
		case asked.Expected != "" && asked.Expected != state:
			return !got.Wrote, state
		default:
			return got.Wrote && got.replaced == state, asked.Value
		}
	},
}

func check(seen record) error {
	events := seen.Watches[0]
	if slices.ContainsFunc(seen.Watches, func(other []event) bool { return !slices.Equal(other, events) }) {
		return errWatches
	}
	return errors.Join(
		checkKept(seen.History, events, seen.Stored),
		checkAsked(seen.History, events),
		checkLinearizable(settle(seen.History, events), patience),
	)
}

// checkKept requires each acknowledged write to be the event at its revision, and the store to
// end as the sum of the events. A key's version also counts the writes that were overwritten.
func checkKept(history []operation, events []event, stored map[string]entry) error {
	for _, done := range history {
		if !done.Got.Wrote {
			continue
		}
		index := int(done.Got.Revision - firstRevision)
		if index < 0 || index >= len(events) || events[index] != (event{done.Asked.Key, done.Asked.Value}) {
			return fmt.Errorf("%w: revision %d is not %+v", errLost, done.Got.Revision, done.Asked)
		}
	}
	due := map[string]entry{}
	for index, written := range events {
		due[written.Key] = entry{written.Value, int64(index + firstRevision), due[written.Key].Version + 1}
	}
	for key := range due {
		if stored[key] != due[key] {
			return fmt.Errorf("%w: %s ends as %+v, and not %+v", errLost, key, stored[key], due[key])
		}
	}
	if len(stored) > len(due) {
		return fmt.Errorf("%w: the store has a key that no watch saw", errInvented)
	}
	return nil
}

// checkAsked requires each event to be another write that was acknowledged, or may have run.
func checkAsked(history []operation, events []event) error {
	open := map[event]bool{}
	for _, done := range history {
		if done.Asked.Value != "" && (done.Got.Wrote || done.Got.Error != "") {
			open[event{done.Asked.Key, done.Asked.Value}] = true
		}
	}
	for index, written := range events {
		if !open[written] {
			return fmt.Errorf("%w: %+v, at revision %d", errInvented, written, index+firstRevision)
		}
		delete(open, written)
	}
	return nil
}

// settle narrows Porcupine's search, which an outage's pile of failed calls would make endless.
// A failed write ran if it is among the events, any other failed call never ran, and a key's writes
// ran in the order of the events. The history allowed each of these choices, so wrong events can
// fail a good history, but cannot pass a bad one.
func settle(history []operation, events []event) (settled []operation) {
	replaced, latest := map[event]string{}, map[string]string{}
	for _, written := range events {
		replaced[written], latest[written.Key] = latest[written.Key], written.Value
	}
	for _, done := range history {
		previous, ran := replaced[event{done.Asked.Key, done.Asked.Value}]
		if done.Got.Error != "" {
			if !ran {
				continue
			}
			done.Got, done.Answered = result{Wrote: true}, math.MaxInt64
		}
		done.Got.replaced = previous
		settled = append(settled, done)
	}
	return settled
}

func checkLinearizable(settled []operation, limit time.Duration) error {
	var history []porcupine.Operation
	for _, done := range settled {
		history = append(history, porcupine.Operation{
			ClientId: done.Worker, Input: done.Asked, Call: done.Sent, Output: done.Got, Return: done.Answered,
		})
	}
	switch porcupine.CheckOperationsTimeout(register, history, limit) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return errIllegal
	default:
		return errUndecided
	}
}

// checkTheChecker gives the last read the run's first value, which Porcupine must notice.
func checkTheChecker(seen record) error {
	doctored := settle(seen.History, seen.Watches[0])
	for index, done := range slices.Backward(doctored) {
		if done.Got.Value != "" {
			doctored[index].Got.Value = seen.Watches[0][0].Value
			break
		}
	}
	if checkLinearizable(doctored, patience) != errIllegal {
		return errors.New("the checker does not refuse a stale read")
	}
	return nil
}
