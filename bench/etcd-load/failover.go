package main

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

const (
	putInterval = 5 * time.Millisecond
	beforeKill  = 500 * time.Millisecond
	// The run ends when a put is acknowledged that was sent this long after the kill.
	afterKill = 500 * time.Millisecond
	patience  = 30 * time.Second
)

type failoverReport struct {
	Pause float64 `json:"pause_ms"`
}

// failOver kills a process, and reports the longest time from then on between two acknowledged
// puts. It starts puts at a steady pace whatever became of earlier ones, since etcd loses those
// that it forwarded to a dead leader, and a timeout of ours would then be what is measured.
func failOver(survivors []string, prefix string, pid int) (*failoverReport, error) {
	client, err := connect(survivors...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := client.Put(ctx, prefix, ""); err != nil {
		return nil, fmt.Errorf("a put before the kill: %w", err)
	}

	acknowledged := make(chan time.Time)
	put := func(sent time.Time) {
		if _, err := client.Put(ctx, prefix, ""); err == nil {
			select {
			case acknowledged <- sent:
			case <-ctx.Done():
			}
		}
	}
	ticks, kill := time.Tick(putInterval), time.After(beforeKill)
	var killed time.Time
	var longest time.Duration
	for last := time.Now(); ; {
		select {
		case <-ticks:
			go put(time.Now())
		case <-kill:
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				return nil, fmt.Errorf("killing process %d: %w", pid, err)
			}
			killed = time.Now()
		case sent := <-acknowledged:
			gap := time.Since(last)
			last = last.Add(gap)
			if killed.IsZero() {
				continue
			}
			longest = max(longest, gap)
			if sent.Sub(killed) > afterKill {
				cancel()
				return &failoverReport{longest.Seconds() * 1000}, deleteKeys(client, prefix)
			}
		case <-ctx.Done():
			return nil, fmt.Errorf("writes did not resume within %v", patience)
		}
	}
}
