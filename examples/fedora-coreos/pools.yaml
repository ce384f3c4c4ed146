apiVersion: simmer.dev/v1
kind: Pool
metadata:
  name: web
spec:
  configs: [common/*.bu, web/*.bu]
  nodeSelector:
    matchLabels: {role: web}
  vars:
    ntp: time.example.com
  maxUnavailable: 25%
  checks:
    - http: http://localhost:8080/
---
apiVersion: simmer.dev/v1
kind: Pool
metadata:
  name: database
spec:
  configs: [common/*.bu, database/*.bu]
  nodeSelector:
    matchLabels: {role: database}
  vars:
    ntp: time.example.com
  # A shared change reaches the databases only once the web servers have taken it.
  after: [web]
  drift: Report
