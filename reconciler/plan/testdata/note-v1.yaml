state: Failed
reason: w1 failed and is on its old config
plan: 7d75fb67944d
started: 2026-03-01T02:00:00Z
since: 2026-03-01T02:01:00Z
updated: 2026-03-01T02:01:00Z
pools:
  - name: worker
    config: rendered-worker-5c1e
    nodes: 5
    updated: 1
    updating: 1
    waiting: 1
    held: 1
    failed: 1
    drifted: 1
    attention:
      - node: w1
        state: Failed
        reason: chronyd.service is not active
        since: 2026-03-01T02:01:00Z
errors:
  - 'a.bu:3:1: unknown field'
formatVersion: 1
