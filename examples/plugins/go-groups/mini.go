package provider

import "cloudplug.dev/sdk"

var codes = sdk.Codes{
	"no_such_group":  {Kind: sdk.NotFound},
	"out_of_stock":   {Kind: sdk.InsufficientCapacity},
	"quota_exceeded": {Kind: sdk.Quota, AccountWide: true},
}

var states = map[string]sdk.State{"active": sdk.Running, "deleting": sdk.Deleting, "error": sdk.Broken}

type serverType struct {
	Name                           string
	CPUs, MemoryMib, DiskGib, GPUs int
}

type server struct {
	ID, Status string
	Fault      sdk.Fault
}

type group struct {
	ID, Name, Type, Zone   string
	Size, MinSize, MaxSize int
	Busy                   bool
	Fault                  sdk.Fault
	NodeLabels             sdk.Labels
}

// The host checks each request against the Provider's grants, and adds the token.
func (p Provider) api() sdk.API {
	return sdk.API{URL: p.Endpoint, Prefix: "/v1", Codes: codes, Error: "error", Next: "next", Cursor: "cursor"}
}

func (t serverType) shape(labels ...sdk.Labels) sdk.Shape {
	return sdk.Shape{
		Labels:   sdk.Linux("amd64", t.Name, labels...),
		Capacity: sdk.Resources{CPUs: t.CPUs, MemoryMiB: t.MemoryMib, DiskGiB: t.DiskGib, NvidiaGPUs: t.GPUs, Pods: 110},
		Reserved: sdk.Resources{MilliCPUs: 100, MemoryMiB: 512},
	}
}

func (s server) machine() sdk.Machine {
	return sdk.Machine{ID: s.ID, ProviderID: "mini://" + s.ID, State: states[s.Status], Failure: codes.Classify(s.Fault, 0)}
}

// The labels are its details, so that the host reads the template again when they change.
func (g group) record() sdk.Group {
	return sdk.Group{
		Name: g.Name, ID: g.ID, Placement: sdk.Placement{InstanceType: g.Type, Zone: g.Zone},
		MinSize: &g.MinSize, MaxSize: &g.MaxSize, TargetSize: g.Size,
		Busy: g.Busy, Problem: codes.Classify(g.Fault, 0), Details: g.NodeLabels,
	}
}
