groups:
  - name: splitbft
    rules:
      - alert: SplitBFTNoQuorum
        expr: >-
          sum by (cluster) (splitbft_node_ready) < max by (cluster) (splitbft_node_quorum)
          or sum by (cluster) (up{job="splitbft"}) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Too few replicas serve, so the cluster answers nothing"
          description: "Run `splitbft status`, whose first line gives the next step."

      - alert: SplitBFTStalled
        expr: >-
          min_over_time(splitbft_node_pending_bundles[1m]) > 0
          and changes(splitbft_node_executed[1m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has requests, and executes none"
          description: "Read its log, and check that the hosts' clocks agree."

      - alert: SplitBFTDiverged
        expr: splitbft_node_divergences_total > 0
        labels: {severity: critical}
        annotations:
          summary: "The Execution on {{ $labels.instance }} differs from a quorum"
          description: "Keep a copy of its directory for `splitbft ledger audit`, then restart and admit it."

      - alert: SplitBFTDiskFull
        expr: splitbft_node_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no room on its disk"
          description: "Make room, but delete nothing in its log. It then catches up by itself."

      - alert: SplitBFTReplicaDown
        expr: up{job="splitbft"} == 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "The replica at {{ $labels.instance }} does not answer"
          description: "Start its node, and run `splitbft admit`."

      - alert: SplitBFTAwaitsAdmission
        expr: splitbft_node_seated == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The keeps on {{ $labels.instance }} hold no seats"
          description: "Run `splitbft admit`, or see why `admit --watch` holds back."

      - alert: SplitBFTReplicaNotReady
        expr: splitbft_node_ready == 0 and splitbft_node_seated == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds seats, and does not serve"
          description: "Its /readyz gives the cause."

      - alert: SplitBFTNoSpare
        expr: sum by (cluster) (splitbft_node_ready) == max by (cluster) (splitbft_node_quorum)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One more failed replica will stop the cluster"
          description: "Stop nothing. Run `splitbft status`, and bring the missing replicas back."

      - alert: SplitBFTKeepsRestart
        expr: increase(splitbft_node_keep_starts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The keeps on {{ $labels.instance }} restart again and again"
          description: "Its log gives the cause. A lack of memory is the usual one."

      - alert: SplitBFTPrimaryChanges
        expr: max by (cluster) (changes(splitbft_node_view[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The primary changes again and again"
          description: "Look for a slow disk, a busy processor or a lossy network."

      - alert: SplitBFTSlowDisk
        expr: histogram_quantile(0.99, rate(splitbft_node_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 250 ms to sync its log"
          description: "Give it a faster disk, or one of its own. `splitbft doctor` measures one."

      - alert: SplitBFTGatewayDown
        expr: up{job="splitbft-gateway"} == 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "The gateway at {{ $labels.instance }} does not answer"
          description: "Start it, or check the token that Prometheus shows it."

      - alert: SplitBFTGatewayFails
        expr: >-
          sum without (protocol, outcome) (rate(splitbft_gateway_requests_total{outcome="failed"}[5m]))
          / sum without (protocol, outcome) (rate(splitbft_gateway_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests to {{ $labels.instance }} fail"
          description: "Read its log, and run `splitbft status` on its machine."
