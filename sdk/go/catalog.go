package sdk

import (
	"fmt"
	"maps"
	"time"
)

// Well-known labels of Nodes.
const (
	ArchLabel         = "kubernetes.io/arch"
	OSLabel           = "kubernetes.io/os"
	InstanceTypeLabel = "node.kubernetes.io/instance-type"
	RegionLabel       = "topology.kubernetes.io/region"
	ZoneLabel         = "topology.kubernetes.io/zone"
)

// Labels are those of a Node, or a cloud's tags.
type Labels = map[string]string

// Linux gives the labels that every Linux Node has, over any others.
func Linux(arch, instanceType string, others ...Labels) Labels {
	labels := Labels{}
	for _, other := range others {
		maps.Copy(labels, other)
	}
	labels[OSLabel], labels[ArchLabel], labels[InstanceTypeLabel] = "linux", arch, instanceType
	return labels
}

// Effect is a taint's.
type Effect string

// The effects, as Kubernetes spells them.
const (
	NoSchedule       Effect = "NoSchedule"
	PreferNoSchedule Effect = "PreferNoSchedule"
	NoExecute        Effect = "NoExecute"
)

// Taint has Kubernetes' JSON.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect Effect `json:"effect"`
}

// Resources are those of a Node. One that is zero is left out.
type Resources struct {
	// The CPU is the sum of these two.
	CPUs, MilliCPUs          int
	MemoryMiB, DiskGiB, Pods int
	NvidiaGPUs               int
	// Other has Kubernetes quantities by name.
	Other map[string]string
}

// Quantities gives them as Kubernetes writes them.
func (r Resources) Quantities() map[string]string {
	all := map[string]string{}
	set := func(name string, amount int, unit string) {
		if amount != 0 {
			all[name] = fmt.Sprintf("%d%s", amount, unit)
		}
	}
	if milli := r.CPUs*1000 + r.MilliCPUs; milli%1000 == 0 {
		set("cpu", milli/1000, "")
	} else {
		set("cpu", milli, "m")
	}
	set("memory", r.MemoryMiB, "Mi")
	set("ephemeral-storage", r.DiskGiB, "Gi")
	set("pods", r.Pods, "")
	set("nvidia.com/gpu", r.NvidiaGPUs, "")
	maps.Copy(all, r.Other)
	return all
}

// Shape is the Node that a machine will become.
type Shape struct {
	Labels, Annotations Labels
	Taints              []Taint
	// Capacity needs at least CPU, memory and pods. Pods cannot use what is Reserved of it.
	Capacity, Reserved Resources
}

// InstanceType is one size of machine.
type InstanceType struct {
	Name  string
	Shape Shape
}

// The ways in which a machine is bought.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
	Reserved = "reserved"
)

// Placement is where and how an instance type is bought, in the cloud's own names.
type Placement struct {
	InstanceType, Zone string
	// CapacityType is OnDemand if it is empty.
	CapacityType string
}

// Offering is a placement that the cloud sells.
type Offering struct {
	Placement Placement
	// Labels depend on the placement. If there are none, Nodes have the zone's name as their ZoneLabel.
	Labels Labels
	// Taints are those that the cloud puts on Nodes bought this way.
	Taints      []Taint
	HourlyPrice *float64
	// PricePending says that more calls will find the price.
	PricePending bool
	Available    bool
	// ProvisionTimeout is for machines that take unusually long to join.
	ProvisionTimeout time.Duration
}
