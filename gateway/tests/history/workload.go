package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	prefix = "history/"
	endKey = prefix + "end"
	// The workers contend for a few keys, which move on through the rest. That keeps each key's
	// history short, and Porcupine's memory grows with the square of its length.
	keyCount    = 64
	busyKeys    = 4
	callsPerKey = 250
)

type workload struct {
	gateways []*clientv3.Client
	pause    time.Duration
	haste    time.Duration
	padding  string
	start    time.Time

	calls atomic.Int64
	// The writes, for each gateway.
	acknowledged []atomic.Int64
	// The value that any worker last saw under each key, which a compare-and-swap then expects.
	latest sync.Map
}

func (load *workload) unpadded(value []byte) string {
	// A copy, so that the padding is freed.
	return strings.Clone(strings.TrimSuffix(string(value), load.padding))
}

func (load *workload) perform(client *clientv3.Client, asked call, limit time.Duration) result {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if asked.Value == "" {
		found, err := client.Get(ctx, asked.Key)
		if err != nil {
			return result{Error: err.Error()}
		}
		if len(found.Kvs) == 0 {
			return result{}
		}
		return result{Value: load.unpadded(found.Kvs[0].Value)}
	}
	txn := client.Txn(ctx)
	if asked.Expected != "" {
		txn = txn.If(clientv3.Compare(clientv3.Value(asked.Key), "=", asked.Expected+load.padding))
	}
	done, err := txn.Then(clientv3.OpPut(asked.Key, asked.Value+load.padding)).Commit()
	if err != nil {
		return result{Error: err.Error()}
	}
	return result{Wrote: done.Succeeded, Revision: done.Header.Revision}
}

func (load *workload) draw(random *rand.Rand) call {
	number := load.calls.Add(1)
	asked := call{Key: fmt.Sprint(prefix, (number/callsPerKey+random.Int64N(busyKeys))%keyCount)}
	if kind := random.IntN(4); kind < 2 {
		// The lying Execution changes this text in its answers.
		asked.Value = fmt.Sprintf("balance=7 %d", number)
		if latest, known := load.latest.Load(asked.Key); known && kind == 0 {
			asked.Expected = latest.(string)
		}
	}
	return asked
}

func (load *workload) work(running context.Context, id int) (history []operation) {
	random, gateway := rand.New(rand.NewPCG(1, uint64(id))), id%len(load.gateways)
	limit := patience
	if id < hastyPerGateway*len(load.gateways) {
		limit = load.haste
	}
	for running.Err() == nil {
		asked := load.draw(random)
		sent := int64(time.Since(load.start))
		got := load.perform(load.gateways[gateway], asked, limit)
		history = append(history, operation{id, asked, got, sent, int64(time.Since(load.start))})
		if got.Wrote {
			load.acknowledged[gateway].Add(1)
			load.latest.Store(asked.Key, asked.Value)
		} else if got.Value != "" {
			load.latest.Store(asked.Key, got.Value)
		}
		time.Sleep(time.Duration(random.ExpFloat64() * float64(load.pause)))
	}
	return history
}

// watch returns each write before the one to endKey.
func (load *workload) watch(ctx context.Context, gateway int) (events []event, err error) {
	options := []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithRev(firstRevision)}
	for response := range load.gateways[gateway].Watch(ctx, prefix, options...) {
		if err := response.Err(); err != nil {
			return events, fmt.Errorf("a watch on gateway %d failed: %w", gateway, err)
		}
		for _, change := range response.Events {
			if due := int64(len(events) + firstRevision); change.Kv.ModRevision != due {
				return events, fmt.Errorf("a watch got revision %d when %d was due", change.Kv.ModRevision, due)
			}
			if string(change.Kv.Key) == endKey {
				return events, nil
			}
			events = append(events, event{string(change.Kv.Key), load.unpadded(change.Kv.Value)})
		}
	}
	return events, errors.New("a watch ended")
}

// finish ends the watches, and returns what the store holds at that very revision.
func (load *workload) finish(ctx context.Context) (map[string]entry, error) {
	read := clientv3.OpGet(prefix, clientv3.WithPrefix())
	done, err := load.gateways[0].Txn(ctx).Then(read, clientv3.OpPut(endKey, "")).Commit()
	if err != nil {
		return nil, fmt.Errorf("the last read failed: %w", err)
	}
	stored := map[string]entry{}
	for _, found := range done.Responses[0].GetResponseRange().Kvs {
		stored[string(found.Key)] = entry{load.unpadded(found.Value), found.ModRevision, found.Version}
	}
	return stored, nil
}
