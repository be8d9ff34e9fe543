package provider

import "cloudplug.dev/sdk"

var codes = sdk.Codes{
	"no_such_server": {Kind: sdk.NotFound},
	"out_of_stock":   {Kind: sdk.InsufficientCapacity},
	"quota_exceeded": {Kind: sdk.Quota, AccountWide: true},
}

var states = map[string]sdk.State{"active": sdk.Running, "deleting": sdk.Deleting, "error": sdk.Broken}

type serverType struct {
	Name                           string
	CPUs, MemoryMib, DiskGib, GPUs int
	Zones                          []struct {
		Name        string
		HourlyPrice float64
		InStock     bool
	}
}

type server struct {
	ID, Type, Zone, Status string
	Fault                  sdk.Fault
	Tags                   sdk.Labels
}

// The host checks each request against the Provider's grants, and adds the token.
func (p Provider) api() sdk.API {
	return sdk.API{URL: p.Endpoint, Prefix: "/v1", Codes: codes, Error: "error", Next: "next", Cursor: "cursor"}
}

func (p Provider) types() ([]serverType, error) {
	return sdk.List[serverType](p.api().Get("types"), "types")
}

func (t serverType) instanceType() sdk.InstanceType {
	return sdk.InstanceType{Name: t.Name, Shape: sdk.Shape{
		Labels:   sdk.Linux("amd64", t.Name),
		Capacity: sdk.Resources{CPUs: t.CPUs, MemoryMiB: t.MemoryMib, DiskGiB: t.DiskGib, NvidiaGPUs: t.GPUs, Pods: 110},
		Reserved: sdk.Resources{MilliCPUs: 100, MemoryMiB: 512},
	}}
}

func (s server) machine() sdk.Machine {
	return sdk.Machine{
		ID: s.ID, ProviderID: "mini://" + s.ID, State: states[s.Status], Failure: codes.Classify(s.Fault, 0),
		Key: s.Tags[sdk.KeyTag], Placement: sdk.Placement{InstanceType: s.Type, Zone: s.Zone},
	}
}
