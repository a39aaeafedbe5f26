// Command history reads, writes and watches through the gateways that it is given, until its
// stdin closes. Then it checks that the history is linearizable, and that every watch saw each
// write once and in order.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	workersPerGateway = 6
	keyCount          = 4
	prefix            = "history/"
	patience          = time.Minute
)

// A call is a get if it has no value, and a compare-and-swap if it is guarded.
type call struct {
	key, value, expected string
	guarded              bool
}

type result struct {
	value          string
	wrote, unknown bool
	revision       int64
}

// Each key is a register of its own, which starts empty.
var register = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[string][]porcupine.Operation{}
		for _, operation := range history {
			key := operation.Input.(call).key
			byKey[key] = append(byKey[key], operation)
		}
		for _, part := range byKey {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		asked, got := input.(call), output.(result)
		switch {
		case asked.value == "":
			return got.unknown || got.value == state, state
		case asked.guarded && asked.expected != state:
			return !got.wrote, state
		default:
			return got.unknown || got.wrote, asked.value
		}
	},
}

func perform(client *clientv3.Client, asked call) result {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if asked.value == "" {
		found, err := client.Get(ctx, asked.key)
		if err != nil || len(found.Kvs) == 0 {
			return result{unknown: err != nil}
		}
		return result{value: string(found.Kvs[0].Value)}
	}
	txn := client.Txn(ctx)
	if asked.guarded {
		txn = txn.If(clientv3.Compare(clientv3.Value(asked.key), "=", asked.expected))
	}
	done, err := txn.Then(clientv3.OpPut(asked.key, asked.value)).Commit()
	if err != nil {
		return result{unknown: true}
	}
	return result{wrote: done.Succeeded, revision: done.Header.Revision}
}

func work(running context.Context, client *clientv3.Client, id int, start time.Time) (history []porcupine.Operation) {
	random, seen := rand.New(rand.NewPCG(1, uint64(id))), map[string]string{}
	for count := 0; running.Err() == nil; count++ {
		asked := call{key: fmt.Sprint(prefix, random.IntN(keyCount))}
		if kind := random.IntN(4); kind < 2 {
			// The lying Execution changes this text in its answers.
			asked.value = fmt.Sprintf("balance=7 %d %d", id, count)
			asked.expected = seen[asked.key]
			asked.guarded = kind == 0 && asked.expected != ""
		}
		sent := int64(time.Since(start))
		got := perform(client, asked)
		answered := int64(time.Since(start))
		if got.unknown {
			answered = math.MaxInt64
		}
		seen[asked.key] = got.value
		history = append(history, porcupine.Operation{ClientId: id, Input: asked, Call: sent, Output: got, Return: answered})
	}
	return history
}

// watch returns the value of each revision from 2, up to the last write, which has an empty one.
func watch(client *clientv3.Client) (values []string) {
	for response := range client.Watch(context.Background(), prefix, clientv3.WithPrefix(), clientv3.WithRev(2)) {
		must(response.Err())
		for _, event := range response.Events {
			if due := int64(len(values) + 2); event.Kv.ModRevision != due {
				log.Fatalf("a watch got revision %d when %d was due", event.Kv.ModRevision, due)
			}
			if len(event.Kv.Value) == 0 {
				return values
			}
			values = append(values, string(event.Kv.Value))
		}
	}
	log.Fatal("a watch ended")
	return nil
}

func check(history []porcupine.Operation, watched [][]string) (unknown int, err error) {
	writes := 0
	for _, operation := range history {
		asked, got := operation.Input.(call), operation.Output.(result)
		if got.unknown {
			unknown++
		} else if got.wrote {
			writes++
			if watched[0][got.revision-2] != asked.value {
				return 0, fmt.Errorf("revision %d is not the write that was told so", got.revision)
			}
		}
	}
	if len(watched[0]) > writes+unknown {
		return 0, errors.New("there are more events than writes")
	}
	if slices.ContainsFunc(watched, func(values []string) bool { return !slices.Equal(values, watched[0]) }) {
		return 0, errors.New("two watches differ")
	}
	if verdict := porcupine.CheckOperationsTimeout(register, history, patience); verdict != porcupine.Ok {
		return 0, fmt.Errorf("the history's verdict is %s", verdict)
	}
	// The checker must notice one stale read: the last one, given the first value.
	stale := slices.Clone(history)
	for i := len(stale) - 1; i >= 0; i-- {
		if stale[i].Output.(result).value != "" {
			stale[i].Output = result{value: watched[0][0]}
			break
		}
	}
	if porcupine.CheckOperationsTimeout(register, stale, patience) != porcupine.Illegal {
		return 0, errors.New("the checker accepts a stale read")
	}
	return unknown, nil
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var clients []*clientv3.Client
	for _, url := range os.Args[1:] {
		client, err := clientv3.NewFromURL(url)
		must(err)
		clients = append(clients, client)
	}
	running, stop := context.WithCancel(context.Background())
	start := time.Now()
	var workers, watchers sync.WaitGroup
	histories := make([][]porcupine.Operation, workersPerGateway*len(clients))
	for id := range histories {
		workers.Go(func() { histories[id] = work(running, clients[id%len(clients)], id, start) })
	}
	// The later ones start behind, and catch up.
	watched := make([][]string, 3*len(clients))
	for id := range watched {
		watchers.Go(func() {
			time.Sleep(time.Duration(id/len(clients)) * 2 * time.Second)
			watched[id] = watch(clients[id%len(clients)])
		})
	}

	_, err := io.Copy(io.Discard, os.Stdin)
	must(err)
	stop()
	workers.Wait()
	_, err = clients[0].Put(context.Background(), prefix+"end", "")
	must(err)
	watchers.Wait()
	history := slices.Concat(histories...)
	unknown, err := check(history, watched)
	must(err)
	report := map[string]int{"operations": len(history), "events": len(watched[0]), "watches": len(watched), "errors": unknown}
	must(json.NewEncoder(os.Stdout).Encode(report))
}
