// Command etcd-load puts to etcd as `splitbft bench` puts to SplitBFT: the same closed loop,
// keys, warm-up and JSON report. Change the two together.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	timeout   = 10 * time.Second
	maxWarmUp = 2 * time.Second
)

var (
	endpoints   = flag.String("endpoints", "", "the members' addresses, separated by commas")
	connections = flag.Int("connections", 1, "connections to the leader, 1 to 64")
	inFlight    = flag.Int("in-flight", 1, "puts under way at once, 1 to 65536")
	keyCount    = flag.Int("keys", 10_000, "keys to cycle through, 1 to 1000000")
	valueSize   = flag.Int("value-size", 10, "bytes in a value, 0 to 1048576")
	seconds     = flag.Float64("seconds", 10, "how long to measure, 0.1 to 3600")
)

type report struct {
	OpsPerSecond float64 `json:"ops_per_second"`
	P50          float64 `json:"p50_ms"`
	P99          float64 `json:"p99_ms"`
}

func main() {
	flag.Parse()
	// The load shares its cores with etcd, so it spends memory to save them.
	debug.SetGCPercent(400)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	if *endpoints == "" || !within(*connections, 1, 64) || !within(*inFlight, 1, 65536) ||
		!within(*keyCount, 1, 1_000_000) || !within(*valueSize, 0, 1<<20) ||
		!within(*seconds, 0.1, 3600) {
		return errors.New("a flag is missing or out of range; see -help")
	}
	leader, err := findLeader(strings.Split(*endpoints, ","))
	if err != nil {
		return err
	}
	clients := make([]*clientv3.Client, *connections)
	for i := range clients {
		if clients[i], err = connect(leader); err != nil {
			return err
		}
		defer clients[i].Close()
	}

	prefix := fmt.Sprintf("bench-%08x/", rand.Uint32())
	latencies, err := load(clients, prefix)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if _, err := clients[0].Delete(ctx, prefix, clientv3.WithPrefix()); err != nil {
		return fmt.Errorf("deleting the keys: %w", err)
	}

	if len(latencies) == 0 {
		return errors.New("no put finished in time; raise -seconds")
	}
	slices.Sort(latencies)
	quantile := func(q float64) float64 {
		return latencies[int(math.Ceil(q*float64(len(latencies))))-1].Seconds() * 1000
	}
	rate := float64(len(latencies)) / *seconds
	return json.NewEncoder(os.Stdout).Encode(report{rate, quantile(0.5), quantile(0.99)})
}

func within[T int | float64](value, low, high T) bool {
	return value >= low && value <= high
}

func connect(endpoints ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, DialTimeout: timeout})
}

// findLeader gives etcd its best case: a follower would forward every put.
func findLeader(members []string) (string, error) {
	client, err := connect(members...)
	if err != nil {
		return "", err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	for _, member := range members {
		status, err := client.Status(ctx, member)
		if err != nil {
			return "", fmt.Errorf("asking %s for its status: %w", member, err)
		}
		if status.Leader == status.Header.MemberId {
			return member, nil
		}
	}
	return "", errors.New("no member is the leader")
}

// load returns the latency of each put that finished between the warm-up and the end. It stops
// at the first error, which would void the comparison.
func load(clients []*clientv3.Client, prefix string) ([]time.Duration, error) {
	keys := make([]string, *keyCount)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s%06d", prefix, i)
	}
	value := strings.Repeat("x", *valueSize)
	length := time.Duration(*seconds * float64(time.Second))
	start := time.Now().Add(min(length/5, maxWarmUp))
	end := start.Add(length)

	// A deadline on the context would travel with each put and cost etcd a timer.
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	watchdog := time.AfterFunc(time.Until(end)+timeout, func() { fail(errors.New("timed out")) })
	defer watchdog.Stop()

	var next atomic.Uint64
	var workers sync.WaitGroup
	latencies := make([][]time.Duration, *inFlight)
	for worker := range latencies {
		client := clients[worker%len(clients)]
		workers.Go(func() {
			for sent := time.Now(); sent.Before(end); {
				key := keys[next.Add(1)%uint64(len(keys))]
				if _, err := client.Put(ctx, key, value); err != nil {
					fail(fmt.Errorf("put: %w", err))
					return
				}
				answered := time.Now()
				if !answered.Before(start) && answered.Before(end) {
					latencies[worker] = append(latencies[worker], answered.Sub(sent))
				}
				sent = answered
			}
		})
	}
	workers.Wait()
	return slices.Concat(latencies...), context.Cause(ctx)
}
