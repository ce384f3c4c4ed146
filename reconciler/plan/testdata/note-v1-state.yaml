state: Failed
reason: 'a.bu:3:1: unknown field'
plan: 7d75fb67944d
branch: main
path: clusters/edge
started: 2026-03-01T02:00:00Z
since: 2026-03-01T02:01:00Z
updated: 2026-03-01T02:01:00Z
lastPools:
  - name: worker
    config: rendered-worker-5c1e
    nodes: 5
    updated: 2
    waiting: 2
    held: 1
    pending: Reboot
    pendingFrom:
      - nodes: 1
        disruption: Reboot
        unadopted: true
      - config: rendered-worker-40ac
        nodes: 2
        disruption: Restart
        owing: true
knownPools:
  default: implied
  worker: declared
interrupted:
  state: Succeeded
  reason: 5 nodes up to date
  since: 2026-03-01T02:00:30Z
cycles:
  worker: 2
dropped:
  - w9
formatVersion: 1
