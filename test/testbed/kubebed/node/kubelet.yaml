apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: {{.Pods}}
nodeLeaseDurationSeconds: {{.LeaseSeconds}}
nodeStatusUpdateFrequency: 2s
crashLoopBackOff: {maxContainerRestartPeriod: 2s}
featureGates: {KubeletCrashLoopBackOffMax: true}
authentication:
  x509: {clientCAFile: /etc/kubernetes/ca.crt}
# The kernel, its control groups and the disk are shared with the machine that runs the tests.
protectKernelDefaults: true
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
failSwapOn: false
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%}
volumePluginDir: /var/lib/kubelet/volume-plugins
