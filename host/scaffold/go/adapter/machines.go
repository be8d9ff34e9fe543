package adapter

import (
	"cloudplug.dev/sdk"

	"provider/bindings/machines"
	"provider/bindings/types"
	"provider/bindings/wit"
)

var _ sdk.Machines = (*provider)(nil)

type created = wit.Tuple2[types.Machine, types.Progress]

func CreateMachine(launch machines.Launch) types.Outcome[created] {
	var progress sdk.Progress
	create := func(p *provider) (made sdk.Machine, err error) {
		made, progress, err = p.CreateMachine(toLaunch(launch))
		return made, err
	}
	return call(create, func(m sdk.Machine) created { return created{F0: fromMachine(m), F1: fromProgress(progress)} })
}

func GetMachine(id string) types.Outcome[machines.OwnedMachine] {
	return call(func(p *provider) (sdk.Machine, error) { return p.GetMachine(id) }, fromOwned)
}

func ListMachines() types.Outcome[[]machines.OwnedMachine] {
	return call((*provider).ListMachines, each(fromOwned))
}

func DeleteMachine(id string) types.Outcome[types.Progress] {
	return call(func(p *provider) (sdk.Progress, error) { return p.DeleteMachine(id) }, fromProgress)
}

func toLaunch(l machines.Launch) sdk.Launch {
	extra := toMap(l.Extra)
	_, inDoubt := extra["in-doubt"]
	return sdk.Launch{
		Key:              l.Key,
		IdempotencyToken: l.IdempotencyToken,
		Name:             l.Name,
		Placement:        toPlacement(l.Placement),
		Labels:           toMap(l.Labels),
		Annotations:      toMap(l.Annotations),
		Taints:           sdk.Map(l.Taints, toTaint),
		StartupTaints:    sdk.Map(l.StartupTaints, toTaint),
		DiskGiB:          toSize(l.DiskGib),
		UserData:         l.UserData.SomeOr(nil),
		Parameters:       sdk.Parameters(l.Parameters),
		Made:             extra["made"],
		InDoubt:          inDoubt,
	}
}

func fromOwned(m sdk.Machine) machines.OwnedMachine {
	return machines.OwnedMachine{
		Machine:   fromMachine(m),
		Key:       unlessZero(m.Key),
		Placement: fromPlacement(m.Placement),
		Labels:    fromMap(m.Labels),
		Image:     unlessZero(m.Image),
	}
}
