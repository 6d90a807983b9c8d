# An AWS cluster for sweeps: an on-demand head, and spot GPU workers that scale from zero.
# Run `python -m sweeps.cluster.set_up` once, and then `ray up cluster.yaml`, from this folder.
# docs/cluster.md is the manual.
cluster_name: uda-sweep
max_workers: 4
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2
  # Ray then only stops the head, whose disk has the records. Spot workers are terminated all the same.
  cache_stopped_nodes: true

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  # If this type's node_config changes, `ray up` stops the head and starts another, without its records.
  head:
    # No CPUs for Ray to hand out, which keeps runs off the head.
    resources: {CPU: 0}
    max_workers: 0
    node_config:
      InstanceType: m6i.2xlarge
      # Made by set_up. Without one, Ray would give the head every instance and bucket in the account.
      IamInstanceProfile: {Name: uda-sweep-head}
      # EC2 looks up the region's newest Deep Learning Base image. PyTorch needs its NVIDIA driver (580+).
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 500, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
      MetadataOptions: &imdsv2 {HttpTokens: required, HttpPutResponseHopLimit: 1}
      UserData: |
        #cloud-config
        ssh_pwauth: false

  gpu:
    # Keep these in step with InstanceType.
    resources: {CPU: 8, GPU: 1}
    min_workers: 0
    priority: 2
    node_config: &worker
      InstanceType: g5.2xlarge
      InstanceInitiatedShutdownBehavior: terminate
      InstanceMarketOptions:
        MarketType: spot
        SpotOptions: {SpotInstanceType: one-time, InstanceInterruptionBehavior: terminate}
      ImageId: *image
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 250, VolumeType: gp3, Throughput: 500, Encrypted: true, DeleteOnTermination: true}
      MetadataOptions: *imdsv2
      # A worker's Ray ends when its head is gone. The worker then ends too, 30 minutes later.
      UserData: |
        #cloud-config
        ssh_pwauth: false
        runcmd:
          - - systemd-run
            - sh
            - -c
            - |
              alone=0
              until [ $alone -ge 30 ]; do
                sleep 60
                if pgrep -x raylet; then alone=0; else alone=`expr $alone + 1`; fi
              done
              shutdown -h now

  # For when EC2 has no spot capacity of the first kind. Each has one GPU of 24 GB too.
  # Ray goes by priority only among types whose resources are the same.
  gpu_l4:
    priority: 1
    resources: {CPU: 8, GPU: 1}
    node_config: {<<: *worker, InstanceType: g6.2xlarge}
  gpu_large:
    resources: {CPU: 8, GPU: 1}
    node_config: {<<: *worker, InstanceType: g5.4xlarge}

# Not the whole folder: Ray reads every file under a mount to hash it, even those that rsync excludes.
file_mounts:
  ~/uda-sweep/uda_core: uda_core
  ~/uda-sweep/sweeps: sweeps
  ~/uda-sweep/search_spaces: search_spaces
  ~/uda-sweep/pyproject.toml: pyproject.toml
  ~/uda-sweep/constraints.txt: constraints.txt
  ~/uda-sweep/README.md: README.md
rsync_exclude: [__pycache__]

# Left out, this would install a nightly Ray. Filled in, it would run twice on each worker.
setup_commands: []

head_setup_commands:
  - bash ~/uda-sweep/sweeps/cluster/install.sh
  - &pin_image ~/venv/bin/python -m sweeps.cluster.pin_image ~/ray_bootstrap_config.yaml

worker_setup_commands:
  - bash ~/uda-sweep/sweeps/cluster/install.sh

head_start_ray_commands:
  # Again, because `ray up --restart-only` skips set-up, as `--no-restart` skips this list.
  - *pin_image
  - ~/venv/bin/ray stop
  - >-
    source ~/uda-sweep/sweeps/cluster/environment.sh && ulimit -n 65536 &&
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats

worker_start_ray_commands:
  - ~/venv/bin/ray stop
  - >-
    source ~/uda-sweep/sweeps/cluster/environment.sh && ulimit -n 65536 &&
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
