# Everything that ./dev needs. The Kubernetes servers and etcd run the tests and the demo on loopback.
name: cloudplug
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rust=1.96.0
  - rust-std-wasm32-unknown-unknown=1.96.0
  - binaryen=121
  - etcd=3.4.16
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
  - kubernetes-helm=3.19.0
  - prometheus=2.34.0
  - lua=5.1.5
  - cargo-deny=0.19.0
  - shellcheck=0.11.0
  - patchelf=0.19.2
  # Runs the image in a test, with no container engine.
  - bubblewrap=0.11.1
  # Karpenter, the example plugins, and the tools that ship one.
  - go-nocgo=1.26.3
  - staticcheck=2026.1
  - nodejs=22.22.3
  - cosign=3.0.4
  - oras=1.2.3
  # Python also runs the vendors' own SDKs against the simulators.
  - python=3.12
  - ruff=0.16.9
  - pip
  - pip:
      - componentize-py==0.25.1
      - mypy==2.5.0
      - moto[ec2,autoscaling,iam]==5.2.7
      - flask==3.1.3
      - flask-cors==6.1.0
      - pytest==9.2.0
      - httpx==0.29.0
      - requests==2.34.2
      - ovh==1.2.0
      - botocore==1.45.11
      - google-auth==2.63.7
      - keystoneauth1==5.20.0
      - azure-identity==1.27.1
      - azure-mgmt-compute==39.1.0
      - azure-mgmt-containerservice==41.9.0
      - alibabacloud-cs20151215==7.2.3
      - alibabacloud-ecs20140526==7.11.8
      - alibabacloud-ess20220222==1.13.3
      - alibabacloud-vpc20160428==7.2.2
      - tencentcloud-sdk-python-autoscaling==3.1.169
      - tencentcloud-sdk-python-common==3.1.195
      - tencentcloud-sdk-python-cvm==3.1.178
      - tencentcloud-sdk-python-tke==3.1.193
      - tencentcloud-sdk-python-vpc==3.1.193
