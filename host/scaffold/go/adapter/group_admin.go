package adapter

import (
	"cloudplug.dev/sdk"

	"provider/bindings/group_admin"
	"provider/bindings/groups"
	"provider/bindings/types"
)

var _ sdk.GroupAdmin = (*provider)(nil)

func CreateGroup(s group_admin.GroupSpec) types.Outcome[types.Progress] {
	spec := sdk.GroupSpec{
		Key:        s.Key,
		Name:       s.Name,
		Placement:  toPlacement(s.Placement),
		MinSize:    int(s.MinSize),
		MaxSize:    int(s.MaxSize),
		Size:       int(s.Size),
		Labels:     toMap(s.Labels),
		Taints:     sdk.Map(s.Taints, toTaint),
		Parameters: sdk.Parameters(s.Parameters),
	}
	return call(func(p *provider) (sdk.Progress, error) { return p.CreateGroup(spec) }, fromProgress)
}

func DeleteGroup(group groups.Group) types.Outcome[types.Progress] {
	return call(func(p *provider) (sdk.Progress, error) { return p.DeleteGroup(toGroup(group)) }, fromProgress)
}
