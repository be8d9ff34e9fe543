package provider

import (
	"cmp"
	"slices"

	"cloudplug.dev/sdk"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	defaultDiskGiB = 20
	maxDiskGiB     = 16384
	// The kernel sees less memory than EC2 advertises. A low guess costs a little room, and a high one strands pods.
	usableMemory = 0.925
)

// shape estimates a Node of EKS's own image, with the VPC's network plugin and its default settings.
func (p Provider) shape(info types.InstanceTypeInfo, diskGiB int) sdk.Shape {
	arch := "amd64"
	if supports(info, types.ArchitectureTypeArm64) {
		arch = "arm64"
	}
	cpus := int(aws.ToInt32(cmp.Or(info.VCpuInfo, &types.VCpuInfo{}).DefaultVCpus))
	memory := float64(aws.ToInt64(cmp.Or(info.MemoryInfo, &types.MemoryInfo{}).SizeInMiB))
	pods := maxPods(cmp.Or(info.NetworkInfo, &types.NetworkInfo{}))
	return sdk.Shape{
		Labels: sdk.Linux(arch, string(info.InstanceType), sdk.Labels{sdk.RegionLabel: p.Region}),
		Capacity: sdk.Resources{
			CPUs:       cpus,
			MemoryMiB:  int(memory * usableMemory),
			DiskGiB:    diskGiB,
			Pods:       pods,
			NvidiaGPUs: nvidiaGPUs(cmp.Or(info.GpuInfo, &types.GpuInfo{})),
		},
		// The last 100 MiB are the kubelet's eviction threshold.
		Reserved: sdk.Resources{MilliCPUs: reservedMilliCPUs(cpus), MemoryMiB: 11*pods + 255 + 100},
	}
}

func supports(info types.InstanceTypeInfo, arch types.ArchitectureType) bool {
	return info.ProcessorInfo != nil && slices.Contains(info.ProcessorInfo.SupportedArchitectures, arch)
}

// maxPods gives each pod an address. An interface keeps one for itself, and two pods use the host's network.
func maxPods(network *types.NetworkInfo) int {
	interfaces := aws.ToInt32(network.MaximumNetworkInterfaces)
	if len(network.NetworkCards) > 0 {
		interfaces = aws.ToInt32(network.NetworkCards[0].MaximumNetworkInterfaces)
	}
	return int(interfaces*(aws.ToInt32(network.Ipv4AddressesPerInterface)-1)) + 2
}

// reservedMilliCPUs is 6% of the first CPU, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedMilliCPUs(cpus int) int {
	between := func(from, to int) int { return max(min(cpus, to)-from, 0) }
	return 60*between(0, 1) + 10*between(1, 2) + 5*between(2, 4) + 5*between(4, cpus)/2
}

func nvidiaGPUs(info *types.GpuInfo) (count int) {
	for _, gpu := range info.Gpus {
		if aws.ToString(gpu.Manufacturer) == "NVIDIA" {
			count += int(aws.ToInt32(gpu.Count))
		}
	}
	return count
}
