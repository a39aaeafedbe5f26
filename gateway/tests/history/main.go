// Command history reads, writes and watches through the gateways that it is given, until its
// stdin closes. Then it checks that no acknowledged write is lost, that the history is
// linearizable, and that every watch saw each write once and in order.
//
// It prints lines of JSON: every so often the writes that each gateway has acknowledged, and at
// the end a report, if every check passed.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

const (
	workersPerGateway = 6
	hastyPerGateway   = 2
	watchesPerGateway = 3
	progressPeriod    = 500 * time.Millisecond
	patience          = 3 * time.Minute
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func show(line any) {
	must(json.NewEncoder(os.Stdout).Encode(line))
}

func showProgress(running context.Context, load *workload) {
	for ; running.Err() == nil; time.Sleep(progressPeriod) {
		var writes []int64
		for gateway := range load.acknowledged {
			writes = append(writes, load.acknowledged[gateway].Load())
		}
		show(map[string]any{"acknowledged": writes})
	}
}

// observe runs the load until stdin closes or a watch fails. With an error it still returns what
// it saw.
func observe(load *workload) (seen record, err error) {
	watching, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	running, stop := context.WithCancel(watching)
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		must(err)
		stop()
	}()

	var workers, watchers sync.WaitGroup
	gateways := len(load.gateways)
	histories := make([][]operation, workersPerGateway*gateways)
	for id := range histories {
		workers.Go(func() { histories[id] = load.work(running, id) })
	}
	seen.Watches = make([][]event, watchesPerGateway*gateways)
	for id := range seen.Watches {
		watchers.Go(func() {
			// The later ones start behind, and catch up.
			time.Sleep(time.Duration(id/gateways) * 2 * time.Second)
			var err error
			if seen.Watches[id], err = load.watch(watching, id%gateways); err != nil {
				fail(err)
			}
		})
	}
	showProgress(running, load)
	workers.Wait()
	seen.History = slices.Concat(histories...)

	defer time.AfterFunc(patience, func() { fail(errors.New("a watch never got the last write")) }).Stop()
	if seen.Stored, err = load.finish(watching); err != nil {
		fail(err)
	}
	watchers.Wait()
	return seen, context.Cause(watching)
}

func save(seen record, path string) error {
	text, err := json.Marshal(seen)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

func main() {
	pause := flag.Duration("pause", 0, "a worker's mean pause between calls")
	haste := flag.Duration("haste", patience, "how soon two workers of each gateway give up on a call")
	padding := flag.Int("padding", 0, "bytes to add to each value")
	path := flag.String("save", "", "a file for all that was seen, as JSON")
	flag.Parse()

	load := workload{
		pause:        *pause,
		haste:        *haste,
		padding:      strings.Repeat(".", *padding),
		start:        time.Now(),
		acknowledged: make([]atomic.Int64, flag.NArg()),
	}
	for _, url := range flag.Args() {
		// The history has each call's error, and logging them too would bury the verdict.
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
		must(err)
		load.gateways = append(load.gateways, client)
	}
	seen, err := observe(&load)
	if *path != "" {
		must(save(seen, *path))
	}
	must(err)
	must(check(seen))
	must(checkTheChecker(seen))
	show(seen.counts())
}
