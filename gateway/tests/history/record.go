package main

// The revision of the first write to an empty store.
const firstRevision = 2

// A call is a get if it has no value, and a compare-and-swap if it expects one. No two calls have
// the same value.
type call struct {
	Key      string
	Value    string `json:",omitempty"`
	Expected string `json:",omitempty"`
}

// A result with an error says nothing: the call may have run, or may yet.
type result struct {
	Value    string `json:",omitempty"`
	Wrote    bool   `json:",omitempty"`
	Revision int64  `json:",omitempty"`
	Error    string `json:",omitempty"`
	// The value that a write replaced, which the checker takes from the watches.
	replaced string
}

// An operation's times are nanoseconds since the start.
type operation struct {
	Worker         int
	Asked          call
	Got            result
	Sent, Answered int64
}

type event struct {
	Key, Value string
}

// An entry's version counts the writes to its key.
type entry struct {
	Value             string
	Revision, Version int64
}

// A record is all that the clients saw.
type record struct {
	History []operation
	// Each has one event for each revision, from the first.
	Watches [][]event
	// What the store held at the end.
	Stored map[string]entry
}

func (seen record) counts() map[string]int {
	counts := map[string]int{
		"operations": len(seen.History), "events": len(seen.Watches[0]), "watches": len(seen.Watches),
		"errors": 0, "reads": 0, "puts": 0, "swaps": 0, "refused_swaps": 0,
	}
	for _, done := range seen.History {
		switch {
		case done.Got.Error != "":
			counts["errors"]++
		case done.Asked.Value == "":
			counts["reads"]++
		case done.Asked.Expected == "":
			counts["puts"]++
		case done.Got.Wrote:
			counts["swaps"]++
		default:
			counts["refused_swaps"]++
		}
	}
	return counts
}
