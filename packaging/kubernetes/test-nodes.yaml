# Tests several nodes and their network, with Kubeflow's MPI Operator. See docs/clusters.md.
# Replace the image (twice), the number of workers, the number of GPUs, and the RDMA resource.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: commroof
  labels:
    app.kubernetes.io/name: commroof
spec:
  mpiImplementation: OpenMPI
  # slotsPerWorker is left out, because commroof counts the GPUs itself.
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    # A second try that passes would hide a fault that comes and goes.
    backoffLimit: 0
    activeDeadlineSeconds: 3600
    # This frees the GPUs at the end, and keeps the launcher's pod with its log.
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: commroof
              image: commroof:0.2.0
              env:
                # MPI only coordinates the ranks. Over the pod network, it cannot fail on the fabric under test.
                - {name: OMPI_MCA_pml, value: ob1}
                - {name: OMPI_MCA_btl, value: "^openib,ofi,uct"}
                - {name: OMPI_MCA_coll, value: "^hcoll,ucc"}
                - {name: OMPI_MCA_btl_tcp_if_include, value: eth0}
                - {name: OMPI_MCA_oob_tcp_if_include, value: eth0}
              command: [bash, -c]
              args:
                - |
                  echo "* $(cat /root/.ssh/id_rsa.pub)" >>/etc/ssh/ssh_known_hosts
                  hosts=$(cut -d ' ' -f 1 /etc/mpi/hostfile | paste -s -d ,)
                  # The results name pods, so print each one's node. A ready pod's name can take a while to resolve.
                  for host in ${hosts//,/ }; do
                    until ssh -o BatchMode=yes -o ConnectTimeout=5 "$host" 'echo "$HOSTNAME is on the node $NODE_NAME."'; do
                      ((SECONDS < 300)) || exit 3
                      sleep 2
                    done
                  done
                  out=/results/$(date +%Y%m%d-%H%M%S)
                  status=0
                  # Without --backend nccl, pods that see no GPU would measure host memory, and could pass.
                  commroof run --backend nccl --hosts "$hosts" --strict -o "$out/run" || status=$?
                  commroof run --backend nccl --hosts "$hosts" --strict --pairs -o "$out/pairs" || status=$?
                  exit "$status"
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            # To keep the reports, replace emptyDir with a persistentVolumeClaim. The workers do not need it.
            - name: results
              emptyDir: {}
    Worker:
      replicas: 4
      restartPolicy: Never
      template:
        metadata:
          labels:
            app.kubernetes.io/name: commroof-worker
        spec:
          automountServiceAccountToken: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          # Two workers on one node would be taken for two nodes.
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      app.kubernetes.io/name: commroof-worker
          containers:
            - name: commroof
              image: commroof:0.2.0
              env:
                # Add your NCCL_* settings here.
                - name: NODE_NAME
                  valueFrom:
                    fieldRef: {fieldPath: spec.nodeName}
              command: [bash, -c]
              args:
                - |
                  # sshd clears the environment, in which the image names its MPI, its NCCL and its network plugin.
                  export -p >/run/environment
                  # The job's key is also the host key. With many nodes, mpirun has workers start other workers.
                  echo "* $(cat /root/.ssh/id_rsa.pub)" >>/etc/ssh/ssh_known_hosts
                  mkdir -p /run/sshd
                  # StrictModes would refuse the key, because a Secret's folder is writable by all.
                  exec /usr/sbin/sshd -D -e -f /dev/null -h /root/.ssh/id_rsa -o StrictModes=no \
                    -o AuthenticationMethods=publickey \
                    -o 'ForceCommand=. /run/environment && eval "$SSH_ORIGINAL_COMMAND"'
              readinessProbe:
                tcpSocket: {port: 22}
              securityContext:
                capabilities:
                  # RDMA pins memory. sshd needs chroot, which CRI-O does not allow by default.
                  add: [IPC_LOCK, SYS_CHROOT]
              resources:
                limits:
                  nvidia.com/gpu: 8
                  # Your cluster's device plugin chooses this name. Without RDMA, remove the line.
                  rdma/rdma_shared_device_a: 1
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
          volumes:
            # A container's own /dev/shm has 64 MiB, which is too little for NCCL.
            - name: shm
              emptyDir: {medium: Memory}
