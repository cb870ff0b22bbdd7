# Accepts one node: the Job fails after any warning or fault. See docs/clusters.md.
# Replace gpu-node-1 (twice), the image, and the number of GPUs.
apiVersion: batch/v1
kind: Job
metadata:
  # The results call the host by its pod's name, which begins with this one.
  name: accept-gpu-node-1
  labels:
    app.kubernetes.io/name: commroof
spec:
  # A second try that passes would hide a fault that comes and goes.
  backoffLimit: 0
  activeDeadlineSeconds: 1800
  template:
    spec:
      restartPolicy: Never
      # This bypasses the scheduler, so the node may stay cordoned until it has passed.
      nodeName: gpu-node-1
      automountServiceAccountToken: false
      containers:
        - name: commroof
          image: commroof:0.2.0
          command: [bash, -c]
          args:
            - |
              # Without --backend nccl, a pod that sees no GPU would measure host memory, and could pass.
              status=0
              commroof run --backend nccl --strict -o "/results/$HOSTNAME/run" || status=$?
              commroof run --backend nccl --strict --pairs -o "/results/$HOSTNAME/pairs" || status=$?
              exit "$status"
          resources:
            limits:
              nvidia.com/gpu: 8
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: results, mountPath: /results}
      volumes:
        # A container's own /dev/shm has 64 MiB, which is too little for NCCL.
        - name: shm
          emptyDir: {medium: Memory}
        # To keep the reports, replace emptyDir with a persistentVolumeClaim.
        - name: results
          emptyDir: {}
