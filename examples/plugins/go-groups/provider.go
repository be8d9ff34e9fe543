// Package provider is a provider for Mini's scaling groups.
package provider

import (
	"cmp"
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
	return sdk.Info{Name: "mini-go-groups", Version: "0.1.0", Example: example}
}

func (p Provider) Probe() (sdk.Traits, error) {
	_, err := p.ListGroups()
	return sdk.Traits{Settle: 10 * time.Second}, err
}

func (p Provider) ListGroups() ([]sdk.Group, error) {
	groups, err := sdk.List[group](p.api().Get("groups").Query("limit", "1000"), "groups")
	return sdk.Map(groups, group.record), err
}

func (p Provider) GetGroup(id string) (sdk.Group, error) {
	g, err := sdk.Fetch[group](p.api().Get("groups", id))
	return g.record(), err
}

func (p Provider) ListMembers(g sdk.Group) ([]sdk.Machine, error) {
	servers, err := sdk.List[server](p.api().Get("servers").Query("group", g.ID).Query("limit", "1000"), "servers")
	return sdk.Map(servers, server.machine), err
}

func (p Provider) Template(g sdk.Group) (sdk.Shape, error) {
	types, err := sdk.List[serverType](p.api().Get("types"), "types")
	for _, t := range types {
		if t.Name == g.Placement.InstanceType {
			return t.shape(g.Details, sdk.Labels{sdk.ZoneLabel: g.Placement.Zone}), nil
		}
	}
	return sdk.Shape{}, cmp.Or(err, sdk.Invalid.Errorf("UnknownType", "Mini does not sell the type of %s", g.Name))
}

func (p Provider) Resize(g sdk.Group, size int) (sdk.Progress, error) {
	change := sdk.Fields{"size": size, "expectedSize": g.TargetSize}
	return sdk.Done, p.api().Patch("groups", g.ID).JSON(change).Send()
}

func (p Provider) RemoveMembers(g sdk.Group, members []sdk.Machine) (sdk.Progress, error) {
	change := sdk.Fields{"servers": sdk.IDs(members), "expectedSize": g.TargetSize}
	return sdk.Done, p.api().Post("groups", g.ID, "remove").JSON(change).Send()
}
