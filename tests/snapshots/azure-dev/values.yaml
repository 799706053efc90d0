configuration:
  inline:
    plugins:
      k8s:
        default-tolerations:
        - key: flyte-fleet/role
          operator: Equal
          value: task
          effect: NoSchedule
        interruptible-tolerations:
        - key: flyte-fleet/capacity
          operator: Equal
          value: spot
          effect: NoSchedule
        - key: kubernetes.azure.com/scalesetpriority
          operator: Equal
          value: spot
          effect: NoSchedule
        resource-tolerations:
        - nvidia.com/gpu:
          - key: flyte-fleet/accelerator
            operator: Equal
            value: nvidia-tesla-t4
            effect: NoSchedule
          - key: nvidia.com/gpu
            operator: Equal
            value: present
            effect: NoSchedule
        default-node-selector:
        - flyte-fleet/role: task
        gpu-device-node-label: flyte-fleet/accelerator
        gpu-partition-size-node-label: flyte-fleet/partition
        accelerator-devices:
        - A10: nvidia-a10
        - A100: nvidia-tesla-a100
        - A100 80G: nvidia-a100-80gb
        - A100G: nvidia-a100g
        - A10G: nvidia-a10g
        - B200: nvidia-b200
        - GAUDI1: habana-gaudi-dl1
        - GB200: nvidia-gb200
        - H100: nvidia-h100
        - H100 80G: nvidia-h100-80gb
        - H100 MEGA 80G: nvidia-h100-mega-80gb
        - H200: nvidia-h200
        - INF1: aws-neuron-inf1
        - INF2: aws-neuron-inf2
        - K80: nvidia-tesla-k80
        - L4: nvidia-l4
        - L40S: nvidia-l40s
        - L4_VWS: nvidia-l4-vws
        - M60: nvidia-tesla-m60
        - MI100: amd-mi100
        - MI210: amd-mi210
        - MI250: amd-mi250
        - MI250X: amd-mi250x
        - MI300A: amd-mi300a
        - MI300X: amd-mi300x
        - MI325X: amd-mi325x
        - MI350X: amd-mi350x
        - MI355X: amd-mi355x
        - NVIDIA-TESLA-H100: nvidia-h100
        - P100: nvidia-tesla-p100
        - P4: nvidia-tesla-p4
        - RTX PRO 6000: nvidia-rtx-pro-6000
        - T4: nvidia-tesla-t4
        - TRN1: aws-neuron-trn1
        - TRN1N: aws-neuron-trn1n
        - TRN2: aws-neuron-trn2
        - TRN2U: aws-neuron-trn2u
        - V100: nvidia-tesla-v100
        - V5E: tpu-v5-lite-podslice
        - V5P: tpu-v5p-slice
        - V6E: tpu-v6e-slice
        default-labels:
        - azure.workload.identity/use: "true"
        default-env-vars:
        - AZURE_STORAGE_ACCOUNT_NAME: acmemldev
        - _U_EP_OVERRIDE: flyte-binary-http.flyte:8090
        - _U_INSECURE: "true"
        - _U_USE_ACTIONS: "1"
    executor:
      defaultK8sServiceAccount: flyte-tasks
flyte-core-components:
  actions:
    kubernetes:
      namespace: flyte
