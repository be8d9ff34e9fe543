# Replace the keys, the region, the image and the cluster's name. Keep real keys out of Git.
apiVersion: v1
kind: Secret
metadata: {name: aws-keys, namespace: cloudplug}
stringData:
  accessKeyId: ACCESS_KEY_ID
  secretAccessKey: SECRET_ACCESS_KEY
---
apiVersion: cloudplug.dev/v1alpha1
kind: Provider
metadata: {name: aws}
spec:
  plugin: {configMap: aws-plugin}
  # Marks this cluster's machines: up to 16 of a-z and 0-9. Give no other cluster the same.
  owner: dev
  config:
    region: eu-west-1
    instanceTypes: [m5.large, m5.xlarge]
    hourlyPrices: {m5.large: 0.107, m5.xlarge: 0.214}
    groupTags: {k8s.io/cluster-autoscaler/my-cluster: owned}
  egress:
    - url: https://ec2.eu-west-1.amazonaws.com/
      credential: {scheme: aws, secret: aws-keys}
      actions:
        - DescribeImages
        - DescribeInstances
        - DescribeInstanceTypeOfferings
        - DescribeInstanceTypes
        - DescribeLaunchTemplateVersions
        - DescribeSpotInstanceRequests
        - DescribeSpotPriceHistory
        - DescribeSubnets
        - RunInstances
        - TerminateInstances
    - url: https://autoscaling.eu-west-1.amazonaws.com/
      credential: {scheme: aws, secret: aws-keys}
      actions: [DescribeAutoScalingGroups, SetDesiredCapacity, TerminateInstanceInAutoScalingGroup]
---
apiVersion: cloudplug.dev/v1alpha1
kind: NodeClass
metadata: {name: aws}
spec:
  provider: aws
  parameters: {imageId: ami-00000000}
