// Command etcd-load loads etcd as `splitbft bench` loads SplitBFT: the same loops, keys, warm-up
// and JSON report. Change the two together.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	timeout = 10 * time.Second
	// Each operation's latency is held in memory.
	maxOffered = 100_000_000
)

var (
	endpoints   = flag.String("endpoints", "", "the members' addresses, separated by commas")
	workload    = flag.String("workload", "put", "put, or get for linearizable reads")
	connections = flag.Int("connections", 1, "connections to the leader, 1 to 64")
	inFlight    = flag.Int("in-flight", 1, "operations under way at once, 1 to 65536")
	rate        = flag.Int("rate", 0, "operations to start a second, up to 100000000 in a run; 0 for a closed loop")
	keyCount    = flag.Int("keys", 10_000, "keys to cycle through, 1 to 1000000")
	valueSize   = flag.Int("value-size", 10, "bytes in a value, 0 to 1048576")
	seconds     = flag.Float64("seconds", 10, "how long to measure, 0.1 to 3600")
	victim      = flag.Int("kill", 0, "instead of a load: kill this process, and time the pause in writes")
)

func main() {
	flag.Parse()
	// The load shares its cores with etcd, so it spends memory to save them.
	debug.SetGCPercent(400)
	report, err := run()
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(report)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() (any, error) {
	if *endpoints == "" || !within(*connections, 1, 64) || !within(*inFlight, 1, 65536) ||
		!within(*keyCount, 1, 1_000_000) || !within(*valueSize, 0, 1<<20) ||
		!within(*seconds, 0.1, 3600) || !within(float64(*rate)**seconds, 0, maxOffered) ||
		(*workload != "put" && *workload != "get") || *victim < 0 {
		return nil, errors.New("a flag is missing or out of range; see -help")
	}
	members := strings.Split(*endpoints, ",")
	prefix := fmt.Sprintf("bench-%08x/", rand.Uint32())
	if *victim != 0 {
		return failOver(members, prefix, *victim)
	}
	return measure(members, prefix)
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

func deleteKeys(client *clientv3.Client, prefix string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if _, err := client.Delete(ctx, prefix, clientv3.WithPrefix()); err != nil {
		return fmt.Errorf("deleting the keys: %w", err)
	}
	return nil
}
