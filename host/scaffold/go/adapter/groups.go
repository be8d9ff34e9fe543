package adapter

import (
	"cloudplug.dev/sdk"

	"provider/bindings/groups"
	"provider/bindings/types"
	"provider/bindings/wit"
)

var _ sdk.Groups = (*provider)(nil)

const unreadable = "unreadable"

func ListGroups() types.Outcome[[]groups.Group] { return call((*provider).ListGroups, each(fromGroup)) }

func GetGroup(id string) types.Outcome[groups.Group] {
	return call(func(p *provider) (sdk.Group, error) { return p.GetGroup(id) }, fromGroup)
}

func ListMembers(group groups.Group) types.Outcome[[]types.Machine] {
	return call(func(p *provider) ([]sdk.Machine, error) { return p.ListMembers(toGroup(group)) }, each(fromMachine))
}

func Template(group groups.Group) types.Outcome[types.NodeShape] {
	return call(func(p *provider) (sdk.Shape, error) { return p.Template(toGroup(group)) }, fromShape)
}

func Resize(group groups.Group, size uint32) types.Outcome[types.Progress] {
	return call(func(p *provider) (sdk.Progress, error) { return p.Resize(toGroup(group), int(size)) }, fromProgress)
}

func RemoveMembers(group groups.Group, members []types.Machine) types.Outcome[types.Progress] {
	remove := func(p *provider) (sdk.Progress, error) {
		return p.RemoveMembers(toGroup(group), sdk.Map(members, toMachine))
	}
	return call(remove, fromProgress)
}

func fromGroup(g sdk.Group) groups.Group {
	group := groups.Group{
		Name:        g.Name,
		Id:          g.ID,
		Key:         unlessZero(g.Key),
		MinSize:     fromSize(g.MinSize),
		MaxSize:     fromSize(g.MaxSize),
		TargetSize:  size(g.TargetSize),
		InitialSize: fromSize(g.InitialSize),
		Busy:        g.Busy,
		Frozen:      unlessZero(g.Frozen),
		Options:     fromMap(g.Options),
		Extra:       fromMap(g.Details),
	}
	if g.Placement.InstanceType != "" {
		group.Placement = wit.Some(fromPlacement(g.Placement))
	}
	if g.Problem != nil {
		group.Problem = wit.Some(fromError(g.Problem))
	}
	if g.Unreadable {
		group.Extra = wit.Pairs(unreadable, "")
	}
	return group
}

func toGroup(g groups.Group) sdk.Group {
	group := sdk.Group{
		Name:        g.Name,
		ID:          g.Id,
		Key:         g.Key.SomeOr(""),
		Placement:   toPlacement(g.Placement.SomeOr(types.Placement{})),
		MinSize:     toSize(g.MinSize),
		MaxSize:     toSize(g.MaxSize),
		TargetSize:  int(g.TargetSize),
		InitialSize: toSize(g.InitialSize),
		Busy:        g.Busy,
		Frozen:      g.Frozen.SomeOr(""),
		Options:     toMap(g.Options),
		Details:     toMap(g.Extra),
	}
	_, group.Unreadable = group.Details[unreadable]
	if g.Problem.IsSome() {
		group.Problem = toError(g.Problem.Some())
	}
	return group
}
