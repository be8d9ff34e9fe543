// Package provider is a provider for Mini's single servers.
package provider

import (
	"cmp"
	"slices"
	"time"

	"cloudplug.dev/sdk"
)

const example = `config: {endpoint: "https://mini.example"}
egress:
  - url: https://mini.example/v1/
    credential: {scheme: header, secret: mini-token, prefix: "Bearer "}
`

// Provider has the config as its fields, and the functions of its world as its methods.
type Provider struct {
	Endpoint string `json:"endpoint" description:"Mini's origin, without /v1"`
}

func (Provider) Describe() sdk.Info {
	return sdk.Info{Name: "mini-go", Version: "0.1.0", Example: example}
}

func (p Provider) Probe() (sdk.Traits, error) {
	_, err := p.types()
	return sdk.Traits{Currency: "EUR", Settle: 10 * time.Second}, err
}

func (p Provider) ListInstanceTypes(sdk.Parameters) ([]sdk.InstanceType, error) {
	types, err := p.types()
	return sdk.Map(types, serverType.instanceType), err
}

func (p Provider) ListOfferings(sdk.Parameters) (list []sdk.Offering, err error) {
	types, err := p.types()
	for _, t := range types {
		for _, zone := range t.Zones {
			at := sdk.Placement{InstanceType: t.Name, Zone: zone.Name}
			list = append(list, sdk.Offering{Placement: at, HourlyPrice: &zone.HourlyPrice, Available: zone.InStock})
		}
	}
	return list, err
}

func (p Provider) CreateMachine(l sdk.Launch) (sdk.Machine, sdk.Progress, error) {
	if l.Placement.CapacityType != sdk.OnDemand {
		return sdk.Machine{}, sdk.Done, sdk.Invalid.Errorf("OnDemandOnly", "Mini sells only on-demand servers")
	}
	if made, found, err := l.Find(p.ListMachines); found || err != nil {
		return made, sdk.Done, err
	}
	order := sdk.Fields{
		"name": l.Name, "type": l.Placement.InstanceType, "zone": l.Placement.Zone, "diskGib": l.DiskGiB,
		"tags": l.Marks(), "userData": l.UserData, "nodeLabels": l.Labels, "nodeTaints": l.AllTaints(),
	}
	// A new server may not be listed yet. Then the token keeps Mini from making a second one.
	s, err := sdk.Fetch[server](p.api().Post("servers").Header("Idempotency-Key", l.IdempotencyToken).JSON(order))
	return s.machine(), sdk.Done, err
}

func (p Provider) GetMachine(id string) (sdk.Machine, error) {
	s, err := sdk.Fetch[server](p.api().Get("servers", id))
	return s.machine(), cmp.Or(err, sdk.CheckOwner(id, s.Tags))
}

func (p Provider) ListMachines() ([]sdk.Machine, error) {
	servers, err := sdk.List[server](p.api().Get("servers").Query("limit", "1000"), "servers")
	ours := slices.DeleteFunc(servers, func(s server) bool { return !sdk.Owns(s.Tags) })
	return sdk.Map(ours, server.machine), err
}

func (p Provider) DeleteMachine(id string) (sdk.Progress, error) {
	if _, err := p.GetMachine(id); err != nil {
		return sdk.Done, err
	}
	return sdk.Done, p.api().Delete("servers", id).Send()
}
