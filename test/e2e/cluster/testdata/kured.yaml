# Only carries the lock: its pods go to no node.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kured, namespace: kube-system}
spec:
  selector: {matchLabels: {name: kured}}
  template:
    metadata: {labels: {name: kured}}
    spec:
      nodeSelector: {nowhere: ""}
      containers: [{name: kured, image: localhost/kured}]
