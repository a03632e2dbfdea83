# Runs `useq watch` on every node, and keeps each node's history in its /var/lib/useq.
# Push the image that scripts/release builds to a registry of yours, and put its name below.
#
#   kubectl apply -f useq-watch.yaml
#   kubectl -n kube-system exec POD -- useq report /var/lib/useq
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: useq-watch
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: useq-watch}
  template:
    metadata:
      labels: {app: useq-watch}
    spec:
      hostPID: true
      hostNetwork: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: useq
          image: localhost/useq:latest
          imagePullPolicy: IfNotPresent
          args: [watch, /var/lib/useq, --keep, 7d, --max-size, 1GiB]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: true # Kubernetes refuses false beside SYS_ADMIN
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, SYS_ADMIN]
          volumeMounts:
            - {name: history, mountPath: /var/lib/useq}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - {name: history, hostPath: {path: /var/lib/useq, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
