apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: every-kind}
spec: {kernelType: realtime, extensions: [usbguard], osImageURL: a.test/os, fips: true}
