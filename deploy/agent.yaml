apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: simmer-agent
  namespace: simmer-system
  labels: {app.kubernetes.io/name: simmer, app.kubernetes.io/component: agent}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: simmer, app.kubernetes.io/component: agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: simmer, app.kubernetes.io/component: agent}
    spec:
      serviceAccountName: simmer-agent
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - operator: Exists
      # Checks, downloads and the host's own tools must see what the host sees.
      hostNetwork: true
      hostPID: true
      dnsPolicy: Default
      enableServiceLinks: false
      containers:
      - name: agent
        image: localhost/simmer
        imagePullPolicy: IfNotPresent
        args: [agent, --node=$(NODE_NAME), --root=/host, --listen=127.0.0.1:9747]
        envFrom:
        - configMapRef: {name: simmer-agent-settings}
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        securityContext:
          privileged: true
          runAsUser: 0
          runAsGroup: 0
          readOnlyRootFilesystem: true
        # No memory limit: the host's tools and the pools' checks run in this container.
        resources:
          requests: {cpu: 5m, memory: 50Mi}
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 9747, path: /healthz}
          periodSeconds: 30
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 9747, path: /readyz}
          timeoutSeconds: 10
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
      volumes:
      - name: host
        hostPath: {path: /, type: Directory}
