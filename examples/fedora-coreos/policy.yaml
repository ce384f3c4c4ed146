# Simmer works out the actions for the container, chrony and sysctl by itself. It would also restart web.service for
# each edit to a page, as the container mounts the folder. nginx reads a page at each request, so that is not needed.
apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata:
  name: web
spec:
  pools: [web]
  files:
    - path: /var/srv/web
      actions: [{type: None}]
