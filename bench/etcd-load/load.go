package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	maxWarmUp = 2 * time.Second
	// Those that write the keys to be read.
	fillers = 1024
)

type loadReport struct {
	OpsPerSecond float64 `json:"ops_per_second"`
	P50          float64 `json:"p50_ms"`
	P99          float64 `json:"p99_ms"`
}

// A load stops at its first error, which would void the comparison.
type load struct {
	// It has no deadline, which would travel with each request and cost etcd a timer.
	ctx     context.Context
	fail    context.CancelCauseFunc
	clients []*clientv3.Client
	keys    []string
	value   string
}

func measure(members []string, prefix string) (*loadReport, error) {
	leader, err := findLeader(members)
	if err != nil {
		return nil, err
	}
	l := load{value: strings.Repeat("x", *valueSize)}
	l.ctx, l.fail = context.WithCancelCause(context.Background())
	defer l.fail(nil)
	for range *connections {
		client, err := connect(leader)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		l.clients = append(l.clients, client)
	}
	for _, i := range rand.Perm(*keyCount) {
		l.keys = append(l.keys, fmt.Sprintf("%s%06d", prefix, i))
	}

	operate := l.put
	if *workload == "get" {
		l.fill()
		operate = l.get
	}
	finished, latencies := l.repeat(operate)
	// A refused load leaves no keys either, since the next one would be measured among them.
	if err := errors.Join(context.Cause(l.ctx), deleteKeys(l.clients[0], prefix)); err != nil {
		return nil, err
	}
	if finished == 0 || len(latencies) == 0 {
		return nil, errors.New("no operation finished in time; raise -seconds")
	}
	slices.Sort(latencies)
	quantile := func(q float64) float64 {
		return latencies[int(math.Ceil(q*float64(len(latencies))))-1].Seconds() * 1000
	}
	return &loadReport{float64(finished) / *seconds, quantile(0.5), quantile(0.99)}, nil
}

func (l *load) put(client *clientv3.Client, key string) error {
	_, err := client.Put(l.ctx, key, l.value)
	return err
}

// get is linearizable, which is etcd's default.
func (l *load) get(client *clientv3.Client, key string) error {
	found, err := client.Get(l.ctx, key)
	if err == nil && (len(found.Kvs) != 1 || string(found.Kvs[0].Value) != l.value) {
		return fmt.Errorf("%s lost its value", key)
	}
	return err
}

// together runs workers until all return, or one fails, or they overrun the time expected.
func (l *load) together(count int, expected time.Duration, work func(int, *clientv3.Client) error) {
	watchdog := time.AfterFunc(expected+timeout, func() { l.fail(errors.New("timed out")) })
	defer watchdog.Stop()
	var workers sync.WaitGroup
	for worker := range count {
		workers.Go(func() {
			if err := work(worker, l.clients[worker%len(l.clients)]); err != nil {
				l.fail(err)
			}
		})
	}
	workers.Wait()
}

func (l *load) fill() {
	expected := time.Duration(len(l.keys)) * time.Millisecond
	l.together(fillers, expected, func(worker int, client *clientv3.Client) error {
		for i := worker; i < len(l.keys); i += fillers {
			if err := l.put(client, l.keys[i]); err != nil {
				return fmt.Errorf("writing the keys to be read: %w", err)
			}
		}
		return nil
	})
}

// repeat counts the operations that finished between the warm-up and the end. A closed loop gives
// their latencies. An open loop gives those of all that fell due in that time, from when they did,
// so that a wait for a free worker shows.
func (l *load) repeat(operate func(*clientv3.Client, string) error) (int64, []time.Duration) {
	length := time.Duration(*seconds * float64(time.Second))
	origin := time.Now()
	start := origin.Add(min(length/5, maxWarmUp))
	end := start.Add(length)
	isMeasured := func(moment time.Time) bool { return !moment.Before(start) && moment.Before(end) }
	isOpen := *rate > 0
	dueAt := func(turn int64) time.Time {
		return origin.Add(time.Duration(float64(turn) / float64(*rate) * float64(time.Second)))
	}

	var next, finished atomic.Int64
	latencies := make([][]time.Duration, *inFlight)
	l.together(*inFlight, time.Until(end), func(worker int, client *clientv3.Client) error {
		for now := time.Now(); now.Before(end); {
			turn, due := next.Add(1)-1, now
			if isOpen {
				if due = dueAt(turn); !due.Before(end) {
					break
				}
				time.Sleep(time.Until(due))
			}
			if err := operate(client, l.keys[turn%int64(len(l.keys))]); err != nil {
				return fmt.Errorf("%s: %w", *workload, err)
			}
			if now = time.Now(); isMeasured(now) {
				finished.Add(1)
			}
			if isOpen && isMeasured(due) || !isOpen && isMeasured(now) {
				latencies[worker] = append(latencies[worker], now.Sub(due))
			}
		}
		return nil
	})
	all := slices.Concat(latencies...)
	// Those that never found a worker have waited at least until the end.
	for turn := next.Load(); isOpen && dueAt(turn).Before(end); turn++ {
		if due := dueAt(turn); isMeasured(due) {
			all = append(all, end.Sub(due))
		}
	}
	return finished.Load(), all
}
