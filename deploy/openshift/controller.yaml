apiVersion: apps/v1
kind: Deployment
metadata:
  name: simmer-openshift
  namespace: simmer-system
  labels: {app.kubernetes.io/name: simmer, app.kubernetes.io/component: openshift}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: simmer, app.kubernetes.io/component: openshift}
  template:
    metadata:
      labels: {app.kubernetes.io/name: simmer, app.kubernetes.io/component: openshift}
    spec:
      serviceAccountName: simmer-openshift
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      # A change that breaks the workers must not stop its own revert.
      tolerations:
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      enableServiceLinks: false
      # OpenShift's restricted security context constraint chooses the user and the group.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: localhost/simmer
        imagePullPolicy: IfNotPresent
        args: [run, --fleet=openshift, --cache-dir=/var/cache/simmer/repository, --listen=:8080]
        envFrom:
        - configMapRef: {name: simmer-openshift-settings}
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        ports:
        - {name: http, containerPort: 8080}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources:
          requests: {cpu: 20m, memory: 128Mi}
          limits: {memory: 1Gi}
        livenessProbe:
          httpGet: {port: http, path: /healthz}
          periodSeconds: 30
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {port: http, path: /readyz}
          timeoutSeconds: 10
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: cache, mountPath: /var/cache/simmer}
        - {name: tmp, mountPath: /tmp}
        - {name: credentials, mountPath: /etc/simmer/credentials, readOnly: true}
      volumes:
      - {name: cache, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
      # The files that the settings in kustomization.yaml name.
      - name: credentials
        secret: {secretName: simmer-credentials, optional: true, defaultMode: 0440}
